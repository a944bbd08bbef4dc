//! Whatever controllers write, an explanation is a printable sentence with no secret in it.

use jiff::Timestamp;
use rayform::explain::output::{Choice, find};
use rayform::explain::{Evidence, Setting, explain};
use rayform::health::Phase;
use rayform::id::Id;
use rayform::plan::Step;
use rayform::ray::RayKind;
use serde_json::{Value, json};

const SECRET: &str = "marker-41d8c0ffee";
const WORDS: [&str; 18] = [
    "True",
    "False",
    "Admitted",
    "Evicted",
    "QuotaReserved",
    "Finished",
    "FailedToStart",
    "Warning",
    "PodScheduled",
    "Unschedulable",
    "ErrImagePull",
    "CreateContainerError",
    "OOMKilled",
    "FailedMount",
    "head",
    "worker",
    "",
    "9999-12-30T00:00:00Z",
];

/// One object with the fields of every kind, each holding something plausible or absurd.
fn object(random: &mut fastrand::Rng) -> Value {
    let mut any = || match random.u8(..10) {
        0 => Value::Null,
        1 => json!(-1),
        2 | 3 => json!(format!("\u{1b}[2J\u{7}显存 {SECRET}\r\n> maximum capacity")),
        _ => json!(WORDS[random.usize(..WORDS.len())]),
    };
    let mut note = || json!({"type": any(), "status": "True", "reason": any(), "message": any(), "finishedAt": any(), "lastTransitionTime": any()});
    let container =
        json!({"name": "ray", "state": {"waiting": note()}, "lastState": {"terminated": note()}});
    let conditions = [note(), note(), note()];
    json!({
        "kind": "RayCluster", "type": "Warning", "reason": any(), "message": any(),
        "metadata": {"name": any(), "creationTimestamp": any(), "labels": {"ray.io/node-type": any()}},
        "spec": {"active": any(), "queueName": any(), "containers": [{"name": "ray", "image": any()}]},
        "status": {"conditions": conditions, "containerStatuses": [container], "reason": any(), "message": any()},
    })
}

#[test]
fn any_evidence_gives_a_clean_sentence() {
    let mut random = fastrand::Rng::with_seed(6);
    let (report, desired, head, queues) = Default::default();
    let setting = Setting { report: &report, desired: &desired, head: &head, queues: &queues };
    for _ in 0..2000 {
        let mut step =
            Step::unplanned(&Id::ray(random.choice(RayKind::ALL).unwrap(), "ml", "train"));
        let phases = [Phase::Queued, Phase::Starting, Phase::Running, Phase::Failed];
        step.summary.health = random.choice(phases).unwrap().into();
        let evidence = Evidence {
            desired: Some(json!({"env": [{"name": "HF_TOKEN", "value": SECRET}]})),
            ray: Some(object(&mut random)),
            kueue: Some(vec![object(&mut random)]),
            pods: Some(vec![object(&mut random), object(&mut random)]),
            events: vec![object(&mut random)],
            ..Evidence::new(setting, &step)
        };
        let why = explain(&evidence, Timestamp::UNIX_EPOCH);
        assert!(why.conclusion.starts_with("train ") && why.conclusion.ends_with('.'), "{why:?}");
        let texts =
            why.chain.iter().map(|link| &link.text).chain([&why.conclusion]).chain(&why.next);
        for text in texts {
            let has_controls = text.contains(|it: char| it.is_control() && it != '\n');
            assert!(!text.contains(SECRET) && !has_controls, "{text:?}");
        }
        let _ = find(&evidence, &Choice::default());
    }
}
