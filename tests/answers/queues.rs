//! Waiting one's turn, and the ways of never getting one.

use serde_json::json;

use crate::nodes::Nodes;
use crate::scene::{JOB, add_queue, job, name, occupy, synced, write};
use crate::support::{Answer, Lab, Verdict, command};

/// Three that can never fit a queue of 8 GPUs, and one that can.
pub fn four_jobs(lab: &Lab) {
    let disk = format!("{JOB}head: {{resources: {{requests: {{ephemeral-storage: 1Gi}}}}}}\n");
    let picky = format!("{JOB}nodeSelector: {{gpu-type: h100}}\n");
    write(lab, &[("disk", &disk), ("huge", &job(16)), ("picky", &picky), ("patient", &job(4))]);
    lab.repo.commit("Add four jobs");
    lab.rayform("sync").success();
}

#[track_caller]
pub fn has_four_explanations(lab: &Lab) {
    lab.rayform("why disk")
        .exits(1)
        .says("asks for ephemeral-storage, which queue main does not cover.");
    (lab.rayform("why huge").exits(1))
        .says("huge can never start: it needs 16 nvidia.com/gpu; queue main can give 8 at most.")
        .says("Next: ask for less");
    lab.rayform("why picky")
        .exits(1)
        .says("has no flavor for")
        .says("Next: change its `nodeSelector`");
    (lab.rayform("why patient").success())
        .says("patient needs 4 nvidia.com/gpu; queue main has 2 free, so it waits its turn");
}

#[test]
fn four_reasons_to_wait_get_four_explanations_and_only_one_is_normal() {
    let lab = Lab::new("kueue");
    add_queue(&lab.ns, "main", &lab.ns.name, 8);
    occupy(&lab.ns, &lab.ns.name, 6, 4);
    four_jobs(&lab);
    for name in ["disk", "huge", "picky", "patient"] {
        lab.kueue().queue("RayJob", name);
    }
    has_four_explanations(&lab);
}

#[test]
fn with_no_right_to_queues_pods_or_events_kueues_own_words_still_tell() {
    let lab = synced("kueue", &[("huge", &job(16)), ("patient", &job(4))]);
    let refusal = "couldn't assign flavors to pod set gpu: insufficient quota for nvidia.com/gpu \
        in flavor a100, current podset request (16) > maximum capacity (8)";
    lab.kueue().queue_because("RayJob", "huge", refusal);
    lab.kueue().queue("RayJob", "patient");
    let forbid = |also: &'static str| {
        lab.proxy.intercept(move |request| {
            let hidden =
                ["localqueues", "clusterqueues", "resourceflavors", "pods", "events", also];
            match hidden.contains(&&*request.resource) {
                true => Verdict::Instead(Answer::Status(403, "forbidden".into())),
                false => Verdict::Pass,
            }
        })
    };
    forbid("cohorts");
    (lab.rayform("why huge").exits(1))
        .says("huge can never start: it needs more than its queue can give")
        .says("the answer may be incomplete: you may not list pods")
        .says("you may not list events");
    lab.rayform("why patient").success().says("patient waits its turn in queue main");
    lab.rayform("status").success().says("queued");
    forbid("workloads");
    lab.rayform("why patient")
        .never_says("Kueue has made no Workload")
        .says("you may not list workloads");
}

#[test]
fn a_place_in_the_queue_goes_by_priority_and_then_by_age() {
    let lab = synced("kueue", &[("a", JOB), ("b", JOB), ("c", JOB), ("d", JOB)]);
    add_queue(&lab.ns, "main", &lab.ns.name, 8);
    for name in ["a", "b", "c", "d"] {
        lab.kueue().queue("RayJob", name);
    }
    lab.kueue().admit("RayJob", "a");
    let urgent = lab.kueue().workload("RayJob", "d");
    lab.ns.patch("Workload", name(&urgent), json!({"spec": {"priority": 100}}));
    for (name, place) in [("d", 1), ("b", 2), ("c", 3)] {
        lab.rayform(&format!("why {name}")).says(&format!("it is number {place} in queue main"));
    }
}

#[test]
fn kueues_own_count_of_the_place_is_used_where_it_is_offered() {
    let nodes = Nodes::before(synced("kueue", &[("train", JOB)]));
    add_queue(&nodes.lab.ns, "main", &nodes.lab.ns.name, 8);
    nodes.lab.kueue().queue("RayJob", "train");
    command::run(&mut nodes.command("why train")).says("number 7 in the ClusterQueue behind main");
}

#[test]
fn a_missing_queue_lists_the_valid_ones() {
    let lab = synced("kueue", &[("train", JOB)]);
    add_queue(&lab.ns, "research", &lab.ns.name, 8);
    (lab.rayform("why train").exits(1))
        .says("train names the queue main, which does not exist")
        .says("Next: use one of: research");
}

#[test]
fn preemption_is_no_failure_but_deactivation_needs_a_person() {
    let lab = synced("kueue", &[("train", JOB)]);
    add_queue(&lab.ns, "main", &lab.ns.name, 8);
    lab.start("RayJob", "train");
    lab.kueue().evict("RayJob", "train");
    lab.kuberay().suspend("RayJob", "train");
    (lab.rayform("why train").success())
        .says("Preempted to accommodate a workload")
        .says("train was preempted, and now waits its turn in queue main as number 1.");

    let workload = lab.kueue().workload("RayJob", "train");
    lab.ns.patch("Workload", name(&workload), json!({"spec": {"active": false}}));
    lab.rayform("why train").exits(1).says("train was deactivated in Kueue").says(name(&workload));
}

#[test]
fn a_wrapper_that_waits_says_for_whom() {
    let lab = synced("mcad", &[("train", JOB)]);
    lab.mcad().queue("train");
    lab.rayform("why train").success().says("train waits for MCAD to dispatch it");

    let lab = synced("appwrapper", &[("train", JOB)]);
    add_queue(&lab.ns, "main", &lab.ns.name, 8);
    lab.rayform("why train").success().says("train has not been taken up by Kueue");
    lab.kueue().queue("AppWrapper", "train");
    lab.rayform("why train").success().says("train waits its turn in queue main");
}

#[test]
fn a_resource_that_kueue_leaves_out_of_its_count_keeps_nothing_from_starting() {
    let lab = Lab::new("kueue");
    add_queue(&lab.ns, "main", &lab.ns.name, 8);
    four_jobs(&lab);
    lab.kueue().queue("RayJob", "disk");
    let counted = json!({"resourceRequests": [{"name": "head", "resources": {"cpu": "2"}}]});
    lab.ns.status("Workload", name(&lab.ns.list("Workload")[0]), counted);
    lab.rayform("why disk").success().says("disk waits its turn");
}

#[test]
fn a_queue_is_read_once_for_all_that_wait_in_it() {
    let lab = synced("kueue", &[("a", JOB), ("b", JOB), ("c", JOB)]);
    for name in ["a", "b", "c"] {
        lab.kueue().queue("RayJob", name);
    }
    let output = lab.rayform("why").says("c names the queue main");
    assert_eq!(format!("{:?}", output.requests).matches("/pendingworkloads").count(), 1);
}

#[test]
fn a_sync_warns_of_work_that_its_queue_will_not_let_through() {
    let lab = Lab::new("kueue");
    write(&lab, &[("a", JOB), ("b", JOB)]);
    lab.rayform("sync")
        .success()
        .says("warning: a, b: each names the queue main, which does not exist");
    let again = lab.rayform("sync").success().never_says("warning");
    assert!(!format!("{:?}", again.requests).contains("localqueues"));

    add_queue(&lab.ns, "main", &lab.ns.name, 8);
    write(&lab, &[("huge", &job(16)), ("small", &job(1))]);
    let output = lab.rayform("sync").success().says("warning: huge needs 16 nvidia.com/gpu");
    assert!(!output.stderr.contains("small"), "{output}");
}
