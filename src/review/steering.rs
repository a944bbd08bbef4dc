//! Edits to the keys that steer a workload. They leave no mark on its manifest, and so on no diff.

use crate::desired::Lifecycle;
use crate::plan::words;

/// Each like "`prune` goes from true to false".
pub fn edits(before: &Lifecycle, after: &Lifecycle) -> Vec<String> {
    if before == after {
        return Vec::new();
    }
    let pairs = keys(before).into_iter().zip(keys(after));
    let edited = pairs.filter(|((key, old), (_, new))| {
        old != new || (*key == "dependsOn" && before.depends_on != after.depends_on)
    });
    let show = |value: Option<String>| value.unwrap_or("none".into());
    edited
        .map(|((key, old), (_, new))| format!("`{key}` goes from {} to {}", show(old), show(new)))
        .collect()
}

fn keys(lifecycle: &Lifecycle) -> [(&'static str, Option<String>); 7] {
    let schedule = lifecycle.schedule.as_ref();
    let awaited: Vec<_> = lifecycle.depends_on.iter().map(|id| id.name.clone()).collect();
    [
        ("schedule", schedule.map(|it| format!("\"{}\"", it.cron))),
        ("timeZone", schedule.and_then(|it| it.zone.iana_name()).map(Into::into)),
        ("dependsOn", (!awaited.is_empty()).then(|| words::some_of(&awaited))),
        ("maxParallel", lifecycle.max_parallel.map(|most| most.to_string())),
        ("onChange", lifecycle.on_change.map(|it| format!("{it:?}").to_lowercase())),
        ("prune", Some((!lifecycle.keep).to_string())),
        ("suspend", Some(lifecycle.suspend.to_string())),
    ]
}
