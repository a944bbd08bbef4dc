//! Nothing gets round `allow`, `namespaces`, `kinds` or `limits`.

use rayform::admission::{Admission, QUEUE_LABEL};
use rayform::policy::Choices;

use crate::fixtures::*;

#[test]
fn the_first_matching_rule_wins() {
    let rules = "
admission: appwrapper
queue: main
rules:
  - {match: {kind: RayJob, labels: {team: vision}}, queue: vision}
  - {match: {kind: [RayJob], name: tr*}, admission: kueue, queue: batch}
  - {match: {kind: RayJob}, admission: none}";
    let admitted = judge(job(), rules);
    assert_eq!(admitted.admission, Admission::Kueue);
    assert_eq!(admitted.accepted()["metadata"]["labels"][QUEUE_LABEL], "batch");
    assert_eq!(judge(cluster(), rules).admission, Admission::AppWrapper);
}

#[test]
fn a_workload_picks_only_what_is_allowed() {
    let open = "{admission: kueue, queue: main, allow: {admission: [none], queue: [urg*], priority: [low]}}";
    for (choices, refusal) in [
        (Choices { admission: Some(Admission::None), ..Choices::default() }, "/admission: "),
        (
            Choices { queue: Some("urgent".into()), ..Choices::default() },
            "use main, or add it to `policy.allow.queue`",
        ),
        (Choices { priority: Some("low".into()), ..Choices::default() }, "/priority: "),
    ] {
        judge_choosing(job(), KUEUE, &choices).refused(refusal);
        assert_ne!(judge_choosing(job(), open, &choices).accepted(), judge(job(), open).accepted());
    }
}

#[test]
fn a_queue_that_the_environment_has_no_use_for_is_ignored() {
    let choices = Choices { queue: Some("urgent".into()), ..Choices::default() };
    assert_eq!(judge_choosing(job(), NONE, &choices).accepted(), job());
    judge_choosing(job(), MCAD, &choices).accepted();
}

#[test]
fn no_label_or_field_gets_round_the_queue() {
    for (edit, reason) in [
        (
            "labels.kueue|x-k8s|io/queue-name = urgent",
            "/metadata/labels/kueue.x-k8s.io~1queue-name: ",
        ),
        ("labels.kueue|x-k8s|io/priority-class = high", "the priority `high`"),
        ("group.template.metadata.labels.kueue|x-k8s|io/queue-name = urgent", "the queue `urgent`"),
        ("pod.priorityClassName = system-node-critical", "the priority `system-node-critical`"),
        ("labels.kueue|x-k8s|io/prebuilt-workload-name = mine", "prebuilt"),
        (
            "metadata.ownerReferences = [{name: a, uid: b, controller: true}]",
            "would skip the queue",
        ),
    ] {
        judge(job().with(edit), KUEUE).refused(reason);
        judge(job().with(edit), APPWRAPPER).refused(reason);
    }
}

#[test]
fn a_submitter_that_is_not_charged_for_gets_no_gpus() {
    let submitter = template("nvidia.com/gpu: 8").with("spec.restartPolicy = Never");
    let edit = format!("spec.submitterPodTemplate = {submitter}");
    judge(job().with(&edit), KUEUE).accepted();
    judge(job().with(&edit), APPWRAPPER).refused("cannot have GPUs");
    judge(job_on_cluster().with(&edit), KUEUE).refused("cannot have GPUs");
}

#[test]
fn a_queue_label_queues_plain_work_only_where_that_is_allowed() {
    let labelled = job().with("labels.kueue|x-k8s|io/queue-name = urgent");
    assert_eq!(judge(labelled.clone(), NONE).warned("the queue label is left out"), job());
    let open = "{allow: {admission: [kueue], queue: [urgent]}}";
    assert_eq!(judge(labelled.clone(), open).accepted(), labelled);
}

#[test]
fn namespaces_beyond_the_environments_must_be_listed() {
    let moved = |namespace| job().with(&format!("metadata.namespace = {namespace}"));
    judge(moved("ml-a"), "{namespaces: [ml-*]}").accepted();
    judge(moved("kube-system"), "{namespaces: [ml-*]}").refused("the namespace `kube-system`");
}

#[test]
fn kinds_beyond_the_companions_must_be_listed() {
    let object = |version, kind| {
        yaml(&format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: a}}}}"))
    };
    judge(object("v1", "ConfigMap"), NONE).accepted();
    judge(object("example.com/v1", "ConfigMap"), NONE).refused("the kind `ConfigMap`");
    judge(object("example.com/v1", "RayJob"), NONE).refused("the kind `RayJob`");
    judge(object("ray.io/v1", "Rayjob"), NONE).refused("did you mean `RayJob`?");
    let queue = object("kueue.x-k8s.io/v1beta2", "ClusterQueue");
    judge(queue.clone(), NONE).refused("add `ClusterQueue` to `policy.kinds`");
    judge(queue.clone(), "{kinds: [ClusterQueue]}").accepted();
    judge(queue, "{kinds: '*'}").accepted();
}

#[test]
fn limits_judge_a_workload_at_its_largest() {
    judge(cluster(), "{limits: {gpu: 2, cpu: 9, memory: 18Gi, pods: 3}}").accepted();
    for (edit, reason) in [
        (
            "group.replicas = 3",
            "/replicas: needs 3 gpu at its largest, and this environment's limit is 2",
        ),
        ("group.replicas = 0 ; group.minReplicas = 3", "needs 3 gpu"),
        ("group.numOfHosts = 2", "needs 4 gpu"),
        ("cluster.enableInTreeAutoscaling = true", "/maxReplicas: needs 5 gpu"),
        ("cluster.enableInTreeAutoscaling = true ; group.maxReplicas = null", "without bound"),
        ("ray.resources.limits.amd|com/gpu = 1", "needs 3 gpu"),
        (
            "pod.initContainers = [{name: a, image: b, resources: {limits: {nvidia.com/mig-1g.5gb: 1}}}]",
            "needs 3 gpu",
        ),
    ] {
        judge(cluster().with(edit), "{limits: {gpu: 2}}").refused(reason);
    }
    judge(cron_job(), "{limits: {cpu: 9}}").refused("needs 9.5 cpu");
    let deployment = yaml("{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}}")
        .with(&format!("spec = {}", group("a")));
    judge(deployment, "{kinds: '*', limits: {gpu: 1}}").refused("needs 2 gpu");
}

#[test]
fn a_policy_that_would_do_nothing_is_a_fault() {
    for (rules, pointer) in [
        ("{admission: kueue}", "/admission"),
        ("{limits: {gpus: 4}}", "/limits/gpus"),
        ("{rules: [{match: {kind: Job}}]}", "/rules/0/match/kind"),
        ("{versions: {kueue: 0.20}}", "/versions/kueue"),
    ] {
        assert_eq!(policy(rules).problems()[0].pointer, pointer);
    }
    assert_eq!(policy(KUEUE).problems(), []);
}
