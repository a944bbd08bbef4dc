//! The keys of a RayJob.

use crate::fixture::{cluster, job, value, workload};

#[test]
fn a_job_shuts_its_cluster_down_unless_told_not_to() {
    let spec = job("retries: 2\ndeadline: 1h30m\nttl: 60\njobId: 007").spec();
    let keys = [
        "shutdownAfterJobFinishes",
        "backoffLimit",
        "activeDeadlineSeconds",
        "ttlSecondsAfterFinished",
        "jobId",
    ];
    assert_eq!(
        value("[true, 2, 5400, 60, '007']").as_array().unwrap(),
        &keys.map(|key| spec[key].clone())
    );
    let kept = job("shutdownAfterJobFinishes: false").environment("defaults: {ttl: 60}").spec();
    assert_eq!(
        (&kept["shutdownAfterJobFinishes"], kept.get("ttlSecondsAfterFinished")),
        (&false.into(), None)
    );
}

#[test]
fn the_submitter_is_placed_like_the_head_and_gets_none_of_its_secrets() {
    let files = job("env: {A: b}\nvolumes: {/a: {claim: a}}\nhead: {gpu: 1, image: head}\nsubmitter: {cpu: 100m}")
        .environment("defaults: {nodeSelector: {pool: ml}, tolerations: [{key: spot, value: true}], imagePullSecrets: [registry]}");
    let expected = "
containers:
  - name: ray-job-submitter
    image: head
    resources: {requests: {cpu: 100m, memory: 200Mi}, limits: {cpu: 100m, memory: 1Gi}}
nodeSelector: {pool: ml}
tolerations: [{key: spot, value: 'true'}]
imagePullSecrets: [{name: registry}]
restartPolicy: Never";
    assert_eq!(files.spec()["submitterPodTemplate"]["spec"], value(expected));
    assert_eq!(job("submitter: null").spec().get("submitterPodTemplate"), None);
}

#[test]
fn only_a_submitters_shell_needs_the_entrypoint_wrapped() {
    let spec = |mode| {
        workload(&format!("kind: RayJob\nentrypoint: a && b\nsubmissionMode: {mode}")).spec()
    };
    for (mode, entrypoint, has_pod) in [
        ("K8sJobMode", "bash -c 'a && b'", true),
        ("SidecarMode", "bash -c 'a && b'", false),
        ("HTTPMode", "a && b", false),
    ] {
        let spec = spec(mode);
        assert_eq!(
            (&spec["entrypoint"], spec.get("submitterPodTemplate").is_some()),
            (&entrypoint.into(), has_pod)
        );
    }
    assert_eq!(
        workload("kind: RayJob\nsubmissionMode: InteractiveMode").spec().get("entrypoint"),
        None
    );
    job("submissionMode: HTTPMode\nsubmitter: {cpu: 1}").fails(&["no submitter pod in HTTPMode"]);
}

#[test]
fn a_dollar_in_the_runtime_environment_is_kept_from_the_submitters_shell() {
    let keys = "runtimeEnv: {env_vars: {PATH: '${PATH}:/opt'}}";
    assert_eq!(job(keys).spec()["submissionMode"], "HTTPMode");
    let found = job(&format!("{keys}\nsubmissionMode: K8sJobMode")).diagnostics();
    assert!(found[0].message.contains("shell expands") && !found[0].is_error());
}

#[test]
fn a_job_on_an_existing_cluster_skips_what_only_a_cluster_can_use() {
    let files = job("cluster: shared\nenv: {A: 1}")
        .environment("defaults: {retries: 3, ttl: 5, head: {cpu: 1}, env: {B: 2}}");
    let mut spec = files.spec();
    assert_eq!(spec["submitterPodTemplate"].take()["spec"]["containers"][0]["image"], "ray");
    let expected = "{entrypoint: python a.py, clusterSelector: {ray.io/cluster: shared}, runtimeEnvYAML: \"env_vars:\\n  A: \\\"1\\\"\\n\", submitterPodTemplate: null}";
    assert_eq!(spec, value(expected));
    job("cluster: shared\nworkers: {a: {}}").fails(&["cannot have `workers`", "w.yaml:4"]);
    job("cluster: shared\nenv: {A: {secret: s, key: k}}").fails(&["a variable from a Secret"]);
    job("cluster: shared\nnodeSelector: {a: b}\npodPatch: {hostNetwork: true}")
        .fails(&["cannot have `podPatch`"]);
}

#[test]
fn a_wrong_schedule_or_span_is_an_error() {
    job("schedule: 0 3 * *").fails(&["not a cron schedule"]);
    job("schedule: 0 0 3 * * *").fails(&["not a cron schedule"]);
    job("schedule: 0 3 * * *\ntimeZone: Europe/Berln").fails(&["did you mean `Europe/Berlin`?"]);
    job("deadline: soon").fails(&["90m, 12h or 2d"]);
    cluster("schedule: 0 3 * * *").fails(&["only a RayJob"]);
    assert!(job("schedule: '@daily'").named("w").lifecycle.schedule.is_some());
}
