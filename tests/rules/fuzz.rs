//! Seeded random damage: nothing panics, and what passes is well formed.

use fastrand::Rng;
use rayform::admission::{self, admit};
use rayform::diagnostic::Severity;
use rayform::policy::Choices;
use rayform::{quota, redact};
use serde_json::{Value, json};

use crate::fixtures::*;

/// Replaces, removes or adds one value somewhere inside.
fn damage(value: &mut Value, random: &mut Rng) {
    let junk = json!([null, true, -1, 0.5, u64::MAX, i32::MAX, "", "é\n", "9e99", "a://b:é@", [], [null], [[]], {}, {"name": 1}]);
    let keys = [
        "metadata",
        "labels",
        "annotations",
        "spec",
        "template",
        "suspend",
        "schedulingGates",
        "initContainers",
        "submitterPodTemplate",
        "clusterSelector",
        "enableInTreeAutoscaling",
        "numOfHosts",
        "deletionStrategy",
        "x",
    ];
    let junk = junk[random.usize(..junk.as_array().unwrap().len())].clone();
    match value {
        Value::Object(fields) if !fields.is_empty() && random.u8(..8) > 0 => {
            let key = fields.keys().nth(random.usize(..fields.len())).unwrap().clone();
            match random.u8(..10) {
                0 => drop(fields.remove(&key)),
                1 => drop(fields.insert(keys[random.usize(..keys.len())].into(), junk)),
                _ if fields.contains_key("spec") && random.bool() => {
                    damage(&mut fields["spec"], random)
                }
                _ => damage(&mut fields[&key], random),
            }
        }
        Value::Array(items) if !items.is_empty() && random.u8(..8) > 0 => {
            let index = random.usize(..items.len());
            damage(&mut items[index], random);
        }
        _ => *value = junk,
    }
}

#[test]
fn no_damaged_object_panics() {
    let wrappers = [APPWRAPPER, MCAD].map(|mode| judge(job(), mode).accepted());
    let elastic = cluster().with("cluster.enableInTreeAutoscaling = true");
    let seeds = [
        [cluster(), job(), job_on_cluster(), service(), cron_job(), elastic].as_slice(),
        &wrappers,
    ]
    .concat();
    let policies = MODES.map(|mode| rayform::policy::Policy {
        limits: policy("limits: {gpu: 1e12}").limits,
        ..policy(mode)
    });
    let mut accepted = 0;
    for seed in 0..10_000 {
        let mut random = Rng::with_seed(seed);
        let mut object = random.choice(&seeds).unwrap().clone();
        (0..random.usize(1..4)).for_each(|_| damage(&mut object, &mut random));
        quota::charged(&object);
        redact::scrub("a message", &object);
        if let Ok(mut parts) = admission::take_apart(object.clone()) {
            object = parts.remove(0).object;
        }
        let admitted = admit(object, &Choices::default(), random.choice(&policies).unwrap(), "ml");
        if admitted.lines(Severity::Error).is_empty() {
            assert_eq!(
                admission::Admission::of(&admitted.manifest),
                admitted.admission,
                "seed {seed}"
            );
            accepted += 1;
        }
    }
    assert!(accepted > 500, "only {accepted} reached admission");
}
