//! Each kind of workload under each admission mode.

use rayform::admission::{self, Admission, PRIORITY_LABEL, QUEUE_LABEL};
use rayform::policy::Choices;
use serde_json::{Value, json};

use crate::fixtures::*;

const AUTOSCALING: &str = "cluster.enableInTreeAutoscaling = true";

fn setting<'a>(wrapper: &'a Value, name: &str) -> &'a Value {
    &wrapper["metadata"]["annotations"][format!("workload.codeflare.dev.appwrapper/{name}")]
}

fn pod_resources(wrapper: &Value) -> &Value {
    &wrapper["spec"]["resources"]["GenericItems"][0]["custompodresources"]
}

#[test]
fn none_changes_nothing() {
    for object in [
        cluster(),
        job(),
        job_on_cluster(),
        service(),
        cron_job(),
        job().with("spec.suspend = true"),
    ] {
        assert_eq!(judge(object.clone(), NONE).accepted(), object);
    }
}

#[test]
fn kueue_adds_only_its_labels() {
    for object in [cluster(), job()] {
        let manifest =
            judge(object.clone(), "{admission: kueue, queue: main, priority: high}").accepted();
        let labels =
            "labels.kueue|x-k8s|io/queue-name = main ; labels.kueue|x-k8s|io/priority-class = high";
        assert_eq!(manifest, object.with(labels));
    }
}

#[test]
fn queued_work_never_asserts_suspend() {
    for mode in [KUEUE, APPWRAPPER, MCAD] {
        for object in [cluster(), job()] {
            let manifest =
                judge(object.with("spec.suspend = true ; cluster.suspend = false"), mode)
                    .accepted();
            assert!(!manifest.to_string().contains("suspend"), "{manifest}");
        }
    }
}

#[test]
fn quota_is_reserved_for_the_replicas_that_will_run() {
    for mode in [KUEUE, APPWRAPPER] {
        let manifest =
            judge(cluster().with("group.replicas = null ; group.minReplicas = 3"), mode).accepted();
        assert_eq!(admission::unwrap(&manifest)["spec"]["workerGroupSpecs"][0]["replicas"], 3);
    }
}

#[test]
fn kueues_webhook_is_left_no_start_parameters_to_turn_into_null() {
    let manifest = judge(cluster().with("head.rayStartParams = null"), KUEUE).accepted();
    assert_eq!(manifest["spec"], cluster()["spec"]);
}

#[test]
fn a_wrapper_holds_the_object_and_alone_has_the_queue_label() {
    let limited = "labels.kueue|x-k8s|io/max-exec-time-seconds = '60'";
    let wrapper = judge(cluster().with(limited), APPWRAPPER).accepted();
    assert_eq!(Admission::of(&wrapper), Admission::AppWrapper);
    assert_eq!(wrapper["metadata"]["name"], "train");
    let labels =
        json!({"team": "nlp", QUEUE_LABEL: "main", "kueue.x-k8s.io/max-exec-time-seconds": "60"});
    assert_eq!(wrapper["metadata"]["labels"], labels);
    let pod_sets = json!([
        {"path": "template.spec.headGroupSpec.template", "replicas": 1},
        {"path": "template.spec.workerGroupSpecs[0].template", "replicas": 2},
    ]);
    assert_eq!(
        wrapper["spec"],
        json!({"components": [{"podSets": pod_sets, "template": cluster()}]})
    );
}

#[test]
fn a_wrapper_never_reruns_a_job_and_keeps_its_outcome() {
    let own = "annotations.workload|codeflare|dev|appwrapper/warmupGracePeriodDuration = 2h";
    let wrapper = judge(job().with(own), APPWRAPPER).accepted();
    assert_eq!(setting(&wrapper, "retryLimit"), "0");
    assert_eq!(setting(&wrapper, "deletionOnFailureGracePeriodDuration"), "24h");
    assert_eq!(setting(&wrapper, "warmupGracePeriodDuration"), "2h");
    assert_eq!(admission::unwrap(&wrapper), &job());
    let retrying = job().with("annotations.workload|codeflare|dev|appwrapper/retryLimit = '3'");
    judge(retrying, APPWRAPPER).refused("again even after it succeeded");
    judge(job().with(&own.replace("2h", "2d")), APPWRAPPER).refused("no unit for days");
}

#[test]
fn mcad_counts_the_submitter_and_every_host() {
    let wrapper =
        judge(job().with("group.numOfHosts = 4"), "{admission: mcad, priority: 7}").accepted();
    let head = json!({"cpu": "1", "memory": "2Gi"});
    let worker = json!({"cpu": "4", "memory": "8Gi", "nvidia.com/gpu": "1"});
    let expected = json!([
        {"replicas": 1, "requests": head, "limits": head},
        {"replicas": 8, "requests": worker, "limits": worker},
        {"replicas": 1, "requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}},
    ]);
    assert_eq!(pod_resources(&wrapper), &expected);
    assert_eq!(wrapper["spec"]["priority"], 7);
    let spec = &admission::unwrap(&wrapper)["spec"]["rayClusterSpec"];
    for group in [&spec["headGroupSpec"], &spec["workerGroupSpecs"][0]] {
        assert_eq!(group["template"]["metadata"]["labels"]["appwrapper.mcad.ibm.com"], "train");
    }
}

#[test]
fn mcad_needs_a_number_for_a_priority() {
    assert_eq!(
        judge(job(), "{admission: mcad, priority: high}").accepted()["spec"]["priority"],
        10
    );
    judge(job(), "{admission: mcad, priority: high, priorities: {low: 50}}")
        .refused("policy.priorities: {high: 10}");
    let wrapper =
        judge(job(), "{admission: mcad, priority: high, priorities: {high: 9}}").accepted();
    assert_eq!(wrapper["spec"]["priority"], 9);
}

#[test]
fn instance_types_go_in_the_order_of_the_pod_sets() {
    let mut choices =
        Choices { head_instance_type: Some("m5.xlarge".into()), ..Choices::default() };
    judge_choosing(cluster(), MCAD, &choices).refused("`gpu` has no `instanceType`");
    choices.group_instance_types.insert("gpu".into(), "g4dn.xlarge".into());
    let wrapper = judge_choosing(cluster(), MCAD, &choices).accepted();
    assert_eq!(wrapper["metadata"]["labels"]["orderedinstance"], "m5.xlarge_g4dn.xlarge");
    assert_eq!(judge_choosing(cluster(), NONE, &choices).accepted(), cluster());
}

#[test]
fn a_job_on_an_existing_cluster_is_plain_except_under_mcad() {
    let labelled = job_on_cluster().with("labels.kueue|x-k8s|io/queue-name = main");
    for mode in [KUEUE, APPWRAPPER] {
        assert_eq!(judge(labelled.clone(), mode).accepted(), job_on_cluster());
        judge(job().with("spec.clusterSelector = {ray.io/cluster: a}"), mode)
            .refused("both `clusterSelector`");
    }
    let wrapper = judge(job_on_cluster(), MCAD).accepted();
    assert_eq!(pod_resources(&wrapper).as_array().unwrap().len(), 1);
    assert_eq!(pod_resources(&wrapper)[0]["requests"]["cpu"], "500m");
}

#[test]
fn a_service_is_never_wrapped_and_is_queued_only_on_request() {
    for mode in MODES {
        assert_eq!(judge(service(), mode).accepted(), service());
    }
    let labelled = service().with("labels.kueue|x-k8s|io/queue-name = main");
    let by_rule = "{admission: appwrapper, queue: main, rules: [{match: {kind: RayService}, admission: kueue}]}";
    assert_eq!(judge(service(), by_rule).accepted(), labelled);
    let asking = Choices { admission: Some(Admission::Kueue), ..Choices::default() };
    assert_eq!(judge_choosing(service(), KUEUE, &asking).accepted(), labelled);
}

#[test]
fn autoscaling_is_elastic_refused_or_counted_at_its_minimum() {
    let manifest = judge(cluster().with(AUTOSCALING), KUEUE).accepted();
    assert_eq!(manifest["metadata"]["annotations"]["kueue.x-k8s.io/elastic-job"], "true");
    for group in [&manifest["spec"]["headGroupSpec"], &manifest["spec"]["workerGroupSpecs"][0]] {
        assert_eq!(
            group["template"]["spec"]["schedulingGates"],
            json!([{"name": "kueue.x-k8s.io/elastic-job"}])
        );
    }
    assert_eq!(judge(manifest.clone(), KUEUE).accepted(), manifest);
    judge(cluster().with(AUTOSCALING), APPWRAPPER).refused("use `admission: kueue`");
    let wrapper = judge(cluster().with(AUTOSCALING), MCAD).accepted();
    assert_eq!(pod_resources(&wrapper)[0]["requests"]["cpu"], "1500m");
    assert_eq!(pod_resources(&wrapper)[1]["replicas"], 1);
}

#[test]
fn an_older_kueue_needs_its_elastic_gate_declared() {
    let older = "admission: kueue\nqueue: main\nversions: {kueue: v0.15.2}\n";
    judge(job().with(AUTOSCALING), older).refused("ElasticJobsViaWorkloadSlices");
    judge(job().with(AUTOSCALING), &format!("{older}featureGates: [ElasticJobsViaWorkloadSlices]"))
        .accepted();
}

#[test]
fn what_a_queue_cannot_count_is_refused() {
    judge(cluster().with("group.numOfHosts = 2"), KUEUE).accepted();
    judge(cluster().with("group.numOfHosts = 2"), APPWRAPPER).refused("multi-host");
    judge(job().with("spec.shutdownAfterJobFinishes = false"), KUEUE)
        .refused("shutdownAfterJobFinishes");
    for mode in [KUEUE, APPWRAPPER, MCAD] {
        judge(cron_job(), mode).refused("use a RayJob with `schedule`");
    }
}

#[test]
fn the_number_of_groups_depends_on_the_mode_and_the_version() {
    let older = "{admission: kueue, queue: main, versions: {kueue: '0.17'}}";
    for (object, rules, most) in
        [(cluster(), KUEUE, 17), (job(), KUEUE, 16), (cluster(), older, 7), (job(), APPWRAPPER, 7)]
    {
        let with_groups = |count| {
            let groups: Value = (0..count).map(|index| group(&format!("g{index}"))).collect();
            object.clone().with(&format!("cluster.workerGroupSpecs = {groups}"))
        };
        judge(with_groups(most), rules).accepted();
        judge(with_groups(most + 1), rules).refused(&format!("at most {most}"));
    }
}

#[test]
fn a_wrapper_taken_apart_is_wrapped_again_the_same() {
    for mode in [APPWRAPPER, "{admission: mcad, priority: 3}"] {
        let wrapper = judge(job(), mode).accepted();
        let [part] = admission::take_apart(wrapper.clone()).unwrap().try_into().unwrap();
        assert_eq!(part.pointer, Admission::of(&wrapper).inner_pointer());
        assert_eq!(part.object["spec"], job()["spec"]);
        assert_eq!(judge_choosing(part.object, mode, &part.choices).accepted(), wrapper);
    }
}

#[test]
fn a_hand_written_wrapper_cannot_hide_anything_from_the_policy() {
    let wrapper = judge(job(), APPWRAPPER).accepted();
    let urgent =
        wrapper.clone().with(&format!("labels.{} = urgent", PRIORITY_LABEL.replace('.', "|")));
    let part = admission::take_apart(urgent).unwrap().remove(0);
    judge(part.object, APPWRAPPER).refused("does not allow the priority `urgent`");
    let nested = wrapper.clone().with(&format!("spec.components.0.template = {wrapper}"));
    assert!(admission::take_apart(nested).unwrap_err().message.contains("cannot hold another"));
    let elsewhere = wrapper.clone().with("spec.components.0.template.metadata.namespace = other");
    assert!(admission::take_apart(elsewhere).unwrap_err().message.contains("its namespace"));
    judge(wrapper, "{kinds: '*'}").refused("cannot judge what this AppWrapper holds");
}
