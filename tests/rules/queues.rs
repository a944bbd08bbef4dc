//! Verdicts of the queue model.

use rayform::cluster::Connection;
use rayform::queue::{
    self, CLUSTER_QUEUE, COHORT, FLAVOR, Fit, LOCAL_QUEUE, PRIORITY_CLASS, Queues,
};
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::{Api, Lab, Output};

/// With 100 CPUs, 1Ti and 8 GPUs.
pub fn cluster_queue(name: &str) -> Value {
    yaml(&format!(
        "
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {{name: {name}}}
spec:
  namespaceSelector: {{}}
  resourceGroups:
    - coveredResources: [cpu, memory, nvidia.com/gpu]
      flavors:
        - name: a100
          resources:
            - {{name: cpu, nominalQuota: 100}}
            - {{name: memory, nominalQuota: 1Ti}}
            - {{name: nvidia.com/gpu, nominalQuota: 8}}"
    ))
}

pub fn local_queue(name: &str) -> Value {
    let metadata = format!("{{name: {name}, namespace: ml}}");
    yaml(&format!(
        "{{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {metadata}, spec: {{clusterQueue: team}}}}"
    ))
}

const CPU: &str = "spec.resourceGroups.0.flavors.0.resources.0";
const GPU: &str = "spec.resourceGroups.0.flavors.0.resources.2";

fn holding(gpus: u32) -> String {
    format!(
        "status.flavorsReservation = [{{name: a100, resources: [{{name: nvidia.com/gpu, total: {gpus}}}]}}]"
    )
}

fn queues(cluster_queues: impl IntoIterator<Item = Value>) -> Queues {
    let mut queues = Queues::default();
    queues.add_all(LOCAL_QUEUE, "ml", [local_queue("main")]);
    queues.add_all(CLUSTER_QUEUE, "", cluster_queues);
    queues.add_all(FLAVOR, "", [yaml("{metadata: {name: a100}, spec: {nodeLabels: {gpu: a100}}}")]);
    queues.add_all(COHORT, "", []);
    queues
}

fn asking(gpus: u32) -> Value {
    judge(job().with(&format!("group.replicas = {gpus} ; group.maxReplicas = 99")), KUEUE)
        .accepted()
}

#[track_caller]
fn assert_verdict(queues: &Queues, manifest: &Value, fit: Fit, words: &str) {
    let verdict = queues.judge(manifest).unwrap();
    let said = format!("{} ({})", verdict.message, verdict.hint.unwrap_or_default());
    assert!(verdict.fit == fit && said.contains(words), "{:?}: {said}", verdict.fit);
}

#[test]
fn a_busy_queue_is_told_apart_from_three_ways_of_never_fitting() {
    let busy = queues([cluster_queue("team").with(&holding(5))]);
    assert_verdict(&busy, &asking(3), Fit::Now, "fits in queue main now");
    assert_verdict(&busy, &asking(4), Fit::Waits, "needs 4 nvidia.com/gpu; queue main has 3 free");
    assert_verdict(
        &busy,
        &asking(16),
        Fit::Never,
        "needs 16 nvidia.com/gpu; queue main can give 8 at most",
    );
    let storage = asking(1).with("ray.resources.limits.ephemeral-storage = 1Gi");
    assert_verdict(
        &busy,
        &storage,
        Fit::Never,
        "ephemeral-storage, which queue main does not cover",
    );
    let selective = asking(1).with("pod.nodeSelector = {gpu: h100, zone: a}");
    assert_verdict(&busy, &selective, Fit::Never, "a100 has `gpu: a100`, not `h100`");
}

#[test]
fn the_submitter_is_named_when_it_tips_the_balance() {
    let tight = queues([cluster_queue("team").with(&format!("{CPU}.nominalQuota = 9"))]);
    assert_verdict(&tight, &asking(2), Fit::Never, "needs 9.5 cpu, 0.5 of it for the submitter");
    assert_verdict(&tight, &judge(job(), APPWRAPPER).accepted(), Fit::Now, "fits");
}

#[test]
fn borrowing_and_lending_limits_bound_what_a_cohort_adds() {
    for cohort in ["spec.cohortName = all", "spec.cohort = all"] {
        let member = |name, edit: &str| cluster_queue(name).with(cohort).with(edit);
        let open = queues([member("team", ""), member("other", &holding(6))]);
        assert_verdict(&open, &asking(10), Fit::Now, "");
        assert_verdict(&open, &asking(16), Fit::Waits, "has 10 free");
        assert_verdict(&open, &asking(17), Fit::Never, "16 at most");
        let capped =
            queues([member("team", &format!("{GPU}.borrowingLimit = 2")), member("other", "")]);
        assert_verdict(&capped, &asking(11), Fit::Never, "10 at most");
        let stingy =
            queues([member("team", ""), member("other", &format!("{GPU}.lendingLimit = 3"))]);
        assert_verdict(&stingy, &asking(12), Fit::Never, "11 at most");
    }
}

#[test]
fn quota_flows_down_a_tree_of_cohorts_and_a_cycle_ends() {
    let mut tree = queues([cluster_queue("team").with("spec.cohortName = lab")]);
    tree.add(COHORT, yaml("{metadata: {name: lab}, spec: {parentName: root}}"));
    tree.add(COHORT, cluster_queue("root"));
    assert_verdict(&tree, &asking(17), Fit::Never, "16 at most");
    tree.add(COHORT, cluster_queue("root").with("spec.parentName = lab"));
    assert_verdict(&tree, &asking(1), Fit::Now, "");
}

#[test]
fn taints_and_affinity_rule_a_flavor_out() {
    let mut tainted = queues([cluster_queue("team")]);
    tainted.add(FLAVOR, yaml("{metadata: {name: a100}, spec: {nodeLabels: {gpu: a100}, nodeTaints: [{key: spot, effect: NoSchedule}]}}"));
    let cluster = judge(cluster().with("cluster.workerGroupSpecs = []"), KUEUE).accepted();
    assert_verdict(&tainted, &cluster, Fit::Never, "the taint `spot`");
    let tolerant = cluster.with("pod.tolerations = [{key: spot, operator: Exists}]");
    assert_verdict(&tainted, &tolerant, Fit::Now, "");
    let terms = "pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
    let averse = tolerant.with(&format!(
        "{terms} = [{{matchExpressions: [{{key: gpu, operator: NotIn, values: [a100]}}]}}]"
    ));
    assert_verdict(&tainted, &averse, Fit::Never, "node affinity");
}

#[test]
fn a_queue_may_be_missing_stopped_or_closed_to_the_namespace() {
    let mut known = queues([cluster_queue("team")]);
    let misspelt = judge(job(), "{admission: kueue, queue: mian}").accepted();
    assert_verdict(&known, &misspelt, Fit::Missing, "did you mean `main`?");
    known.add_all(PRIORITY_CLASS, "", [yaml("metadata: {name: low}")]);
    let urgent = judge(job(), "{admission: kueue, queue: main, priority: urgent}").accepted();
    assert_verdict(&known, &urgent, Fit::Missing, "use one of: low");
    assert_verdict(&queues([]), &asking(1), Fit::Missing, "ClusterQueue team does not exist");
    let with = |edit| queues([cluster_queue("team").with(edit)]);
    assert_verdict(&with("spec.stopPolicy = Hold"), &asking(1), Fit::Stopped, "stopPolicy: Hold");
    assert_verdict(
        &with("spec.namespaceSelector = null"),
        &asking(1),
        Fit::Never,
        "does not select",
    );
}

#[test]
fn a_default_queue_captures_plain_work() {
    let mut known = queues([cluster_queue("team")]);
    assert_eq!(known.judge(&job()), None);
    known.add(LOCAL_QUEUE, local_queue("default"));
    assert_verdict(&known, &job(), Fit::Captured, "will queue it");
    assert_verdict(&known, &job_on_cluster(), Fit::Captured, "fails a job on an existing cluster");
}

#[test]
fn what_could_not_be_read_gives_no_verdict() {
    let mut partial = Queues::default();
    assert_eq!(partial.judge(&asking(99)), None);
    partial.add_all(LOCAL_QUEUE, "ml", [local_queue("main")]);
    assert_eq!(partial.judge(&asking(99)), None);
    partial.add(CLUSTER_QUEUE, cluster_queue("team").with("spec.cohortName = unread"));
    assert_verdict(&partial, &asking(99), Fit::Waits, "");
}

#[test]
fn each_workload_of_a_batch_is_judged_after_those_before_it() {
    let mut known = queues([cluster_queue("team")]);
    let fits = [5, 5, 3].map(|gpus| known.enqueue(&asking(gpus)).unwrap().fit);
    assert_eq!(fits, [Fit::Now, Fit::Waits, Fit::Now]);
    let gpus = known.uses().pop().unwrap();
    assert_eq!(
        (gpus.resource.as_str(), gpus.fraction, gpus.local_queues),
        ("nvidia.com/gpu", 1.0, vec!["ml/main".into()])
    );
}

#[test]
fn queues_are_read_from_a_cluster_as_far_as_the_rights_go() {
    let lab = Lab::new("kueue");
    let name = &lab.ns.name;
    lab.ns.create(json!({"kind": "ResourceFlavor", "metadata": {"name": name}}));
    lab.ns.create(
        cluster_queue(name).with(&format!("spec.resourceGroups.0.flavors.0.name = {name}")),
    );
    lab.ns.create(
        local_queue("main")
            .with(&format!("metadata.namespace = {name} ; spec.clusterQueue = {name}")),
    );
    let large = asking(9).with(&format!("metadata.namespace = {name}"));
    let read_as = |api: &Api| {
        let connection = Connection { kubeconfig: Some(api.kubeconfig().into()), context: None };
        let reading =
            async { queue::read(&connection.open(None).await.unwrap(), [name.as_str()]).await };
        tokio::runtime::Runtime::new().unwrap().block_on(reading)
    };
    assert_verdict(&read_as(&lab.ns.api), &large, Fit::Never, "8 at most");

    let right =
        json!([{"apiGroups": ["kueue.x-k8s.io"], "resources": ["localqueues"], "verbs": ["list"]}]);
    let partial = read_as(&lab.ns.account(right));
    assert_eq!((partial.names(name).collect(), partial.judge(&large)), (vec!["main"], None));
}

#[test]
fn diff_says_what_fits_in_queues_that_the_same_sync_creates() {
    let lab = Lab::new("kueue");
    let name = &lab.ns.name;
    let environment =
        format!("namespace: {name}\npolicy: {{admission: kueue, queue: main, kinds: '*'}}");
    let queues = json!([
        {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ResourceFlavor", "metadata": {"name": name}},
        cluster_queue(name).with(&format!("spec.resourceGroups.0.flavors.0.name = {name}")),
        local_queue("main").with(&format!("metadata.namespace = {name} ; spec.clusterQueue = {name}")),
    ]);
    lab.repo
        .write("environments/test.yaml", environment)
        .write("workloads/queues.json", queues.to_string());
    for (workload, gpus) in [("a", 6), ("b", 6), ("c", 9)] {
        let definition = format!("kind: RayCluster\nimage: ray:2\nhead: {{gpu: {gpus}}}");
        lab.repo.write(&format!("workloads/{workload}.yaml"), definition);
    }
    let never = "needs 9 nvidia.com/gpu; queue main can give 8 at most";
    lab.rayform("diff").exits(1).says("it fits in queue main now").says("has 2 free").says(never);
    lab.rayform("check").exits(2).says(never);
}

#[test]
fn only_a_diff_that_starts_work_reads_the_queues() {
    let lab = Lab::new("kueue");
    lab.repo.write("workloads/a.yaml", "kind: RayCluster");
    let reads_queues = |output: Output| format!("{:?}", output.requests).contains("clusterqueues");
    assert!(reads_queues(
        lab.rayform("diff").exits(1).says("names the queue main, which does not exist")
    ));
    lab.rayform("sync").success();
    assert!(!reads_queues(lab.rayform("diff").success()));
}

#[test]
fn a_resource_that_kueue_may_be_set_to_ignore_does_not_fail_a_check() {
    let repo = crate::support::Repo::new();
    let policy = "{admission: kueue, queue: main, kinds: '*'}";
    repo.write("rayform.yaml", "project: demo")
        .write("environments/dev.yaml", format!("namespace: ml\npolicy: {policy}"))
        .write(
            "workloads/queues.json",
            json!([cluster_queue("team"), local_queue("main")]).to_string(),
        )
        .write(
            "workloads/a.yaml",
            "kind: RayCluster\nimage: a\nhead: {resources: {limits: {ephemeral-storage: 1Gi}}}",
        );
    repo.rayform("check").success().says("warning").says("does not cover");
}
