//! The stand-ins write what the real controllers write.

use std::collections::BTreeSet;

use rayform::admission::{self, Admission};
use rayform::json::{items, text};
use serde_json::Value;

use super::{PLACEMENT, Real};
use crate::manifests::{queued, ray, wrapped};
use crate::support::standin::FLAVOR_LABEL;
use crate::support::{Lab, wait_until};

#[test]
#[ignore = "needs real controllers"]
fn running_work_has_the_same_spec_and_managers() {
    let (real, lab) = (Real::new("kueue", 100), Lab::new("kueue"));
    for manifest in [
        ray("RayJob", "plain-job"),
        ray("RayService", "plain-service"),
        queued(ray("RayCluster", "queued-cluster")),
        queued(ray("RayJob", "queued-job")),
        wrapped(ray("RayCluster", "wrapped-cluster")),
        wrapped(ray("RayJob", "wrapped-job")),
    ] {
        real.ns.create(manifest.clone());
        let inner = admission::unwrap(&manifest);
        let (kind, name) = (text(&inner["kind"]), text(&inner["metadata"]["name"]));
        lab.ns.create(manifest.clone());
        lab.start(kind, name);
        real.ns.wait_for(kind, name, |object| {
            let status = &object["status"];
            status["state"] == "ready"
                || status["jobStatus"] == "RUNNING"
                || status["serviceStatus"] == "Running"
        });

        for kind in
            [kind].into_iter().chain(Admission::of(&manifest).wraps().then_some("AppWrapper"))
        {
            let (theirs, ours) = (real.ns.get(kind, name), lab.ns.get(kind, name));
            let (theirs_spec, ours_spec) = (leaves(&theirs["spec"]), leaves(&ours["spec"]));
            let differences: Vec<_> = theirs_spec.symmetric_difference(&ours_spec).collect();
            assert!(differences.is_empty(), "{kind} {name} differs: {differences:#?}");
            assert_eq!(list_owners(&theirs), list_owners(&ours), "{kind} {name}");
            let (theirs, ours) = (leaves(&theirs["status"]), leaves(&ours["status"]));
            let known: Vec<_> = theirs.iter().map(|(path, _)| path).collect();
            let invented: Vec<_> = ours.iter().filter(|(path, _)| !known.contains(&path)).collect();
            assert!(invented.is_empty(), "{kind} {name} has no such status: {invented:#?}");
        }
    }
}

#[test]
#[ignore = "needs real controllers"]
fn a_wrapped_job_that_succeeds_runs_four_times_without_rayform() {
    let real = Real::new("appwrapper", 8);
    let mut job = ray("RayJob", "j");
    job["spec"]["entrypoint"] = "sleep 1".into();
    let mut wrapper = wrapped(job);
    for period in ["admissionGracePeriod", "failureGracePeriod", "retryPausePeriod"] {
        let key = format!("workload.codeflare.dev.appwrapper/{period}Duration");
        wrapper["metadata"]["annotations"][key] = "5s".into();
    }
    real.ns.create(wrapper);
    real.ns.wait_for("AppWrapper", "j", |wrapper| wrapper["status"]["phase"] == "Failed");
    wait_until("the result to be lost", || !real.ns.exists("RayJob", "j"));
    real.assert_runs("j", 4);
}

/// Every scalar and empty map by its path, less the values that name this run's queue or flavor.
fn leaves(value: &Value) -> BTreeSet<(String, String)> {
    let under = |step: &str, child: &Value| -> Vec<_> {
        let step = step.replace(FLAVOR_LABEL, PLACEMENT);
        let varies = step == PLACEMENT
            || step == "key"
            || step.ends_with("/workload")
            || step.ends_with("/cluster-queue-name");
        let leaf =
            |(path, value)| (format!("/{step}{path}"), if varies { String::new() } else { value });
        leaves(child).into_iter().map(leaf).collect()
    };
    match value {
        Value::Object(map) if !map.is_empty() => {
            map.iter().flat_map(|(key, child)| under(key, child)).collect()
        }
        Value::Array(list) => list.iter().flat_map(|child| under("*", child)).collect(),
        leaf => [(String::new(), leaf.to_string())].into(),
    }
}

/// Who owns the atomic lists, which is what an apply conflicts over.
fn list_owners(object: &Value) -> Vec<(&str, &str)> {
    let owns_list = |entry: &&Value| {
        let fields = entry["fieldsV1"]["f:spec"].to_string();
        fields.contains("f:workerGroupSpecs") || fields.contains("f:components")
    };
    let entries = items(&object["metadata"]["managedFields"]).iter().filter(owns_list);
    entries.map(|entry| (text(&entry["manager"]), text(&entry["operation"]))).collect()
}
