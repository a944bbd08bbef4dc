//! Quantities, requests and limits.

use serde_json::Value;

use super::{Report, entries, suggest};
use crate::quantity::Quantity;
use crate::quota::{CPU, MEMORY, NVIDIA_GPU};

const NATIVE: [&str; 3] = [CPU, MEMORY, "ephemeral-storage"];
/// More cores than this is a memory unit in the wrong place.
const MOST_CORES: Quantity = Quantity::whole(100_000);

pub fn quantity(key: &str, value: &Value, report: &mut Report) {
    let amount = match Quantity::from_value(value) {
        Ok(amount) => amount,
        Err(error) => return report.error(value, error.message).hint(error.hint),
    };
    let is_bytes = matches!(key, MEMORY | "ephemeral-storage" | "storage" | "sizeLimit" | "size");
    let written = || value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if amount < Quantity::ZERO {
        report.error(value, format!("`{key}` cannot be negative"));
    } else if is_bytes && !amount.is_zero() && amount < Quantity::whole(100_000) {
        let written = written();
        let message = format!("`{key}: {written}` is {} bytes", amount.rounded());
        match written.strip_suffix('m') {
            Some(number) => report
                .error(value, message)
                .hint(format!("`m` means thousandths: write {number}Mi or {number}M")),
            None if written.parse::<f64>().is_ok() => {
                report.error(value, message).hint(format!("add a unit: {written}Mi or {written}Gi"))
            }
            None => {}
        }
    } else if key == CPU && amount > MOST_CORES {
        let message = format!("`cpu: {}` is {:.0} cores", written(), amount.as_f64());
        report.error(value, message).hint("write cores, such as 4, or thousandths, such as 500m");
    } else if value.is_f64() {
        // Ray's CRDs take a quantity as an integer or a string, never as a fraction.
        report.repair(value, amount.to_string().into());
    }
}

/// The `resources` of a container or a pod.
pub fn requirements(resources: &Value, report: &mut Report) {
    let (requests, limits) = (&resources["requests"], &resources["limits"]);
    for (name, limit) in entries(limits) {
        check_resource(name, limit, report);
    }
    for (name, request) in entries(requests) {
        let limit = &limits[name];
        if limit == request {
            continue;
        }
        check_resource(name, request, report);
        let Ok(asked) = Quantity::from_value(request) else { continue };
        let most = Quantity::from_value(limit).ok();
        if is_extended(name) && (limit.is_null() || most.is_some_and(|most| most != asked)) {
            let message = format!("the request for `{name}` needs a limit that equals it");
            report.error(request, message).hint("set only the limit: the request follows it");
        } else if let Some(most) = most.filter(|most| asked > *most) {
            report.error(
                request,
                format!("the request for `{name}`, {asked}, is above its limit, {most}"),
            );
        }
    }
}

/// Such a resource cannot be shared or overcommitted.
fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

fn check_resource(name: &str, amount: &Value, report: &mut Report) {
    if is_extended(name) {
        if Quantity::from_value(amount).is_ok_and(|amount| !amount.is_whole()) {
            report
                .error(amount, format!("`{name}` comes in whole units only"))
                .hint("Ray can share one among tasks, but a pod cannot");
        }
    } else if !NATIVE.contains(&name) && !name.contains('/') && !name.starts_with("hugepages-") {
        let hint = match name {
            "gpu" | "gpus" => Some(format!("write `{NVIDIA_GPU}`, or your vendor's name for it")),
            _ => suggest(name, NATIVE),
        };
        report.error(amount, format!("a container cannot ask for `{name}`")).maybe_hint(hint);
    }
}
