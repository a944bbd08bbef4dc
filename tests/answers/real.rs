//! Against the cluster that `RAYFORM_TEST_KUBECONFIG` names, where the real controllers run.

use serde_json::json;

use crate::queues::{four_jobs, has_four_explanations};
use crate::scene::{add_queue, write};
use crate::support::{Answer, Api, Lab, Verdict, path_variable, wait_until};

#[test]
#[ignore = "needs a cluster with the real controllers"]
fn real_kueue_gives_the_four_explanations_and_its_words_are_understood() {
    let kubeconfig = path_variable("RAYFORM_TEST_KUBECONFIG").expect("set RAYFORM_TEST_KUBECONFIG");
    let lab = Lab::on(&Api::new(&kubeconfig), "kueue");
    let own = &lab.ns.name;
    add_queue(&lab.ns, "main", own, 8);
    write(&lab, &[("busy", "kind: RayCluster\nworkers: {gpu: {gpu: 1, replicas: 6}}\n")]);
    lab.rayform("sync").success();
    lab.ns.wait_for("RayCluster", "busy", |cluster| cluster["status"]["state"] == "ready");
    lab.rayform("why busy").success().says("was admitted").says("7 of 7 ready");
    four_jobs(&lab);
    let says = |name: &str, text: &str| {
        wait_until(text, || lab.rayform(&format!("why {name}")).stdout.contains(text));
    };
    for name in ["disk", "huge", "picky", "patient"] {
        says(name, "couldn't assign flavors");
    }
    has_four_explanations(&lab);

    lab.proxy.intercept(|request| match request.resource.ends_with("queues") {
        true => Verdict::Instead(Answer::Status(403, "forbidden".into())),
        false => Verdict::Pass,
    });
    lab.rayform("why disk").says("its queue does not cover a resource");
    lab.rayform("why huge").says("it needs more than its queue can give");
    lab.rayform("why picky").says("no flavor suits it");
    lab.rayform("why patient").success().says("patient waits its turn in queue main");
    lab.proxy.heal();

    lab.ns
        .create(json!({"kind": "WorkloadPriorityClass", "metadata": {"name": own}, "value": 100}));
    lab.repo.append("environments/test.yaml", &format!("  allow: {{priority: [{own}]}}"));
    let urgent = format!(
        "kind: RayCluster\npriority: {own}\nimage: missing:1\nworkers: {{gpu: {{gpu: 8}}}}\n"
    );
    write(&lab, &[("urgent", &urgent)]);
    lab.repo.commit("Add an urgent cluster");
    lab.rayform("sync").success();
    says("busy", "busy was preempted, and now needs 6 nvidia.com/gpu");
    says("urgent", "urgent cannot pull the image missing:1");
    for kind in ["Namespace", "ClusterQueue", "ResourceFlavor", "WorkloadPriorityClass"] {
        lab.ns.delete(kind, own);
    }
}
