//! KubeRay's rules for a RayService.

use serde_json::Value;

use super::{Report, cluster, embedded, names};
use crate::json::text;
use crate::ray;

pub fn check(spec: &Value, report: &mut Report) {
    let cluster = &spec["rayClusterConfig"];
    embedded::serve_config(&spec["serveConfigV2"], report);
    cluster::needs_dashboard(cluster, report);
    let is_serve = |name: &str| name == "serve" || name.starts_with("serve-");
    if let Some(ports) =
        cluster::lacks_port(cluster, is_serve).filter(|_| spec["serveService"].is_null())
    {
        let message =
            "the head declares ports but none named `serve`, so KubeRay cannot expose the service";
        report.error(ports, message).hint("add `{name: serve, containerPort: 8000}`");
    }
    let head_service = &cluster["headGroupSpec"]["headService"]["metadata"]["name"];
    if !text(head_service).is_empty() {
        report
            .error(
                head_service,
                "a RayService cannot name its head Service: each upgrade needs a new one",
            )
            .hint("remove the name");
    }
    let timeout = &report.object()["metadata"]["annotations"]["ray.io/initializing-timeout"];
    if !text(timeout).is_empty() && !is_positive_duration(text(timeout)) {
        report
            .error(timeout, "expected a duration above zero")
            .hint("write 30m, or a number of seconds");
    }
    if spec["upgradeStrategy"]["type"] == "NewClusterWithIncrementalUpgrade" {
        check_incremental_upgrade(&spec["upgradeStrategy"], cluster, report);
    }
}

fn is_positive_duration(text: &str) -> bool {
    (names::is_go_duration(text) || text.parse::<u64>().is_ok())
        && text.contains(|digit| matches!(digit, '1'..='9'))
}

fn check_incremental_upgrade(strategy: &Value, cluster: &Value, report: &mut Report) {
    if !ray::autoscales(cluster) {
        report.error(&strategy["type"], "an incremental upgrade needs autoscaling");
    }
    let options = &strategy["clusterUpgradeOptions"];
    let surge = options["maxSurgePercent"].as_i64().unwrap_or(100);
    if options.is_null() {
        let hint = "give it `gatewayClassName`, `intervalSeconds` and `stepSizePercent`";
        report.error(strategy, "an incremental upgrade needs `clusterUpgradeOptions`").hint(hint);
    } else if surge > 100 || options["stepSizePercent"].as_i64() > Some(surge) {
        report.error(
            options,
            "`stepSizePercent` may be at most `maxSurgePercent`, and that at most 100",
        );
    }
}
