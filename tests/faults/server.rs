//! An API server that throttles, stalls, rewrites or refuses.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rayform::admission::Admission;
use rayform::ray::RayKind;
use serde_json::{Value, json};

use crate::fleet::{CLUSTER, Fleet, JOB, MODES, count, file};
use crate::support::{Answer, Lab, Namespace, Verdict};

#[test]
fn a_throttled_sync_completes() {
    let fleet = Fleet::new(Lab::new("kueue"));
    let seen = AtomicUsize::new(0);
    fleet.lab.proxy.intercept(move |_| match seen.fetch_add(1, SeqCst) % 3 {
        0 => Verdict::Instead(Answer::Status(429, "too many requests".into())),
        _ => Verdict::Pass,
    });
    fleet.lab.rayform("sync").success();
    assert_eq!(fleet.owed(), [""; 0]);
}

#[test]
fn a_creation_that_is_never_answered_is_not_repeated() {
    let lab = Lab::new("none");
    lab.repo.write(&file("train"), JOB);
    let ns = lab.ns.clone();
    lab.proxy.intercept(move |request| {
        if request.verb == "create" && request.resource == "rayjobs" && request.is_write() {
            return Verdict::After(Answer::Hang);
        }
        // The job is gone before anyone can look for it, so a second creation would succeed.
        if ns.exists("RayJob", "train") && request.resource == "rayjobs" {
            ns.delete("RayJob", "train");
        }
        Verdict::Pass
    });
    lab.rayform("sync").exits(2);
    lab.rayform("sync").exits(1).says("train");
    assert_eq!(count(&lab, "create", "train"), 1);
}

/// What a registry mirror and a sidecar injector do, on creations and updates alike.
fn mutate(object: &mut Value) -> Option<()> {
    let inner = object.pointer_mut(Admission::of(object).inner_pointer())?;
    let kind = RayKind::named(inner["kind"].as_str()?)?;
    let pod =
        inner.pointer_mut(&format!("{}/headGroupSpec/template/spec", kind.cluster_pointer()))?;
    let containers = pod["containers"].as_array_mut()?;
    let image = containers[0]["image"].as_str()?.trim_start_matches("mirror.example/");
    containers[0]["image"] = format!("mirror.example/{image}").into();
    if containers.len() == 1 {
        containers.push(json!({"name": "agent", "image": "mirror.example/agent:1"}));
    }
    pod["priorityClassName"] = "batch".into();
    Some(())
}

#[test]
fn a_mutating_webhook_causes_no_loop() {
    for mode in MODES {
        let mut fleet = Fleet::new(Lab::new(mode));
        fleet.lab.proxy.intercept(|request| {
            let mut body = request.body.clone();
            mutate(&mut body).map_or(Verdict::Pass, |()| Verdict::Rewrite(body))
        });
        assert_eq!(fleet.converge(), 0);
        fleet.run();
        assert_eq!(fleet.converge(), 0);
        fleet.lab.rayform("diff").success();
        fleet.change();
        assert_eq!(fleet.converge(), 0);
        fleet.assert_changed();
        crate::fleet::assert_has(&fleet.lab, "RayCluster", "rebuilt", "mirror.example/agent");
    }
}

#[test]
fn a_forbidden_namespace_is_not_an_empty_one() {
    let mut lab = Lab::new("none");
    let other = Namespace::fresh(&lab.ns.api);
    lab.repo.append("environments/test.yaml", &format!("  namespaces: [{}]", other.name));
    let there = |definition: &str| format!("{definition}namespace: {}\n", other.name);
    lab.repo.write(&file("train"), there(JOB)).write(&file("old"), there(CLUSTER));
    lab.rayform("sync").success();
    crate::support::standin::start(&other, "RayJob", "train");

    let admin = lab.ns.api.clone();
    lab.act_as(&lab.ns.account(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])));
    lab.repo.remove(&file("old")).write(&file("near"), CLUSTER);
    lab.rayform("sync").exits(2).says(&other.name).wrote(&["create rayclusters/near"]);

    lab.act_as(&admin);
    lab.rayform("sync").success().wrote(&["delete rayclusters/old"]);
    lab.rayform("status train").success().says("running");
}
