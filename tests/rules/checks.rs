//! Upstream's rules, one broken at a time.

use rayform::diagnostic::Severity;
use serde_json::Value;

use crate::fixtures::*;

/// Each line is `EDITS => REASON`.
#[track_caller]
fn each_is_refused(object: &Value, rules: &str, cases: &str) {
    for case in cases.trim().lines() {
        let (edits, reason) = case.trim().split_once(" => ").unwrap();
        let errors = judge(object.clone().with(edits), rules).lines(Severity::Error);
        assert!(errors.contains(reason), "{case}\ngave: {errors}");
    }
}

#[test]
fn names_are_as_long_as_kuberay_allows() {
    for (object, limit) in [(cluster(), 53), (job(), 47), (service(), 47), (cron_job(), 36)] {
        let named =
            |length| object.clone().with(&format!("metadata.name = {}", "a".repeat(length)));
        judge(named(limit), NONE).accepted();
        judge(named(limit + 1), NONE)
            .refused(&format!("/metadata/name: the name `{}`", "a".repeat(limit + 1)));
    }
}

#[test]
fn faults_in_a_pod() {
    each_is_refused(&cluster(), NONE, "
        ray.resources.limits.memory = 512m => write 512Mi or 512M
        ray.resources.limits.memory = 8 => add a unit: 8Mi or 8Gi
        ray.resources.limits.memory = 2GB => write 2G or 2Gi
        ray.resources.limits.cpu = 2Gi => 2147483648 cores
        ray.resources.limits.cpu = -1 => cannot be negative
        ray.resources.requests.cpu = 2 => above its limit
        ray.resources.limits.gpu = 1 => write `nvidia.com/gpu`
        ray.resources.limits.pods = 1 => cannot ask for `pods`
        ray.resources.limits.nvidia|com/gpu = 500m => whole units
        ray.resources.requests.nvidia|com/gpu = 1 => needs a limit that equals it
        ray.imagePullPolcy = Always => /containers/0/imagePullPolcy: Kubernetes' Container has no field `imagePullPolcy` (did you mean `imagePullPolicy`?)
        ray.nodeSelector = {a: b} => it belongs in the pod's `spec`
        ray.livenessProbe.exec.comand = [a] => did you mean `command`?
        ray.image = null => has no image
        ray.image = 'ray:' => not the name of an image
        ray.env = [{name: A, value: 1}] => must be text, but is a number (put it in quotes)
        ray.env = [{name: A}, {name: A}] => /env/1/name: the variable `A` appears twice
        ray.env = {A: b} => must be a list
        ray.ports = [{containerPort: '80'}] => remove the quotes
        ray.volumeMounts = [{name: dta, mountPath: /a}] ; pod.volumes = [{name: data}] => did you mean `data`?
        pod.tolerations = [{key: a, effect: NoShedule}] => did you mean `NoSchedule`?
        pod.containers = [] => at least one container
        labels.team = a b => not valid for a label
    ");
}

#[test]
fn every_fault_is_found_at_once() {
    let edits =
        "ray.imag = a ; ray.stdin = 1 ; ray.resources.limits.memory = 1GB ; group.replicas = -1";
    assert_eq!(judge(cluster().with(edits), NONE).findings.len(), 4);
}

#[test]
fn what_is_valid_passes_with_no_finding() {
    for edit in [
        "ray.resources.limits.memory = 1288490188800m",
        "pod.hostnameOverride = newer-than-our-types",
        "head.template.metadata.creationTimestamp = null",
        "ray.readinessProbe.httpGet = {port: dashboard}",
        r#"head.rayStartParams.resources = '"{\"TPU\": 4}"'"#,
    ] {
        assert_eq!(judge(cluster().with(edit), NONE).findings, [], "{edit}");
    }
}

#[test]
fn spellings_that_the_crd_refuses_are_mended() {
    let manifest = judge(
        cluster().with("ray.resources.limits.cpu = 0.5 ; apiVersion = ray.io/v1alpha1"),
        NONE,
    )
    .accepted();
    assert_eq!(manifest, cluster().with("ray.resources.limits.cpu = 500m"));
}

#[test]
fn a_ray_field_that_may_be_new_passes_and_a_slip_does_not() {
    let newer = cluster().with("spec.quantumOptions = {on: true}");
    assert_eq!(judge(newer.clone(), NONE).warned("has no field `quantumOptions`"), newer);
    judge(cluster().with("group.replica = 2"), NONE).refused("did you mean `replicas`?");
    let older = "{versions: {kuberay: '1.3'}}";
    judge(cluster().with("spec.upgradeStrategy.type = Recreate"), older)
        .refused("came with KubeRay 1.6");
    judge(cluster().with("head.rayStartParams = null"), older).refused("needs `rayStartParams`");
}

#[test]
fn faults_in_a_cluster() {
    each_is_refused(
        &cluster(),
        NONE,
        r#"
        metadata.name = 1st => start with a letter
        metadata.name = a.b => not a valid name
        spec.headGroupSpec = null => needs `headGroupSpec`
        group.minReplicas = 6 => above `maxReplicas`
        group.groupName = big_gpu => cannot name a worker group
        group.resources = {GPU: '1'} ; group.rayStartParams.num-gpus = '1' => cannot be combined
        group.rayStartParams.labels = a => use the group's `labels`
        group.rayStartParams.num-cpus = 0 => must be text
        group.rayStartParams.resources = '{"TPU": 4}' => goes through a shell
        group.idleTimeoutSeconds = 60 => only under autoscaler v2
        group.priority = 1 ; spec.autoscalerOptions.version = v2 => needs Ray 2.56
        group.suspend = true ; spec.enableInTreeAutoscaling = true => cannot be suspended
        ray.env = [{name: RAY_ENABLE_AUTOSCALER_V2, value: '1'}] => autoscaling is off
        spec.enableInTreeAutoscaling = true ; spec.autoscalerOptions.version = v2 ; pod.restartPolicy = Always => Never or unset
        ray.env = [{name: RAY_REDIS_ADDRESS, value: a}] => fault tolerance is off
        ray.env = [{name: REDIS_PASSWORD, value: a}] ; spec.gcsFaultToleranceOptions.redisAddress = a => cannot be set by hand
        head.rayStartParams.redis-username = a => the Redis user
        spec.gcsFaultToleranceOptions = {backend: rocksdb, redisAddress: a} => cannot be combined
        spec.gcsFaultToleranceOptions.storage = {size: 1Gi} => `backend: rocksdb` only
        spec.authOptions.mode = token ; spec.rayVersion = 2.9.0 => needs Ray 2.52
        spec.tlsOptions.enabled = true ; ray.env = [{name: RAY_USE_TLS}] => RAY_USE_TLS
        spec.networkPolicy = {mode: DenyAllEgress, head: {ingressRules: [{}]}} => leaves this direction open
        spec.networkPolicy.workerGroups = [{groupName: gpo}] => did you mean `gpu`?
        spec.historyServerOptions.collectorOptions = {image: a, env: [{name: STORAGE_BACKEND, value: s3}]} => S3_REGION
    "#,
    );
}

#[test]
fn faults_in_a_job() {
    each_is_refused(&job(), NONE, "
        spec.entrypoint = null => no `entrypoint`
        spec.rayClusterSpec = null => needs a cluster of its own
        spec.activeDeadlineSeconds = 0 => at least 1
        spec.submissionMode = HttpMode => did you mean `HTTPMode`?
        spec.shutdownAfterJobFinishes = false ; spec.ttlSecondsAfterFinished = 5 => needs `shutdownAfterJobFinishes: true`
        spec.submissionMode = InteractiveMode ; spec.backoffLimit = 1 => cannot have retries
        spec.submissionMode = SidecarMode ; spec.submitterConfig = {} => takes no `submitterConfig`
        spec.submitterPodTemplate.spec.containers = [{name: a, image: b}] => needs a `restartPolicy`
        spec.runtimeEnvYAML = '[a]' => must be a map
        spec.runtimeEnvYAML = 'env_vars: {RATE: 1E-5}' => refuses the variable `RATE`
        spec.deletionStrategy.onSuccess.policy = DeleteSelf => both `onSuccess` and `onFailure`
        spec.deletionStrategy.deletionRules = [{policy: DeleteSelf, condition: {jobStatus: FAILED}}] => cannot be combined
        spec.deletionStrategy.deletionRules = [{policy: DeleteSelf, condition: {}}] => exactly one
        spec.deletionStrategy.deletionRules = [{policy: DeleteSelf, condition: {jobStatus: FAILED}}, {policy: DeleteCluster, condition: {jobStatus: FAILED, ttlSeconds: 9}}] => cannot fall
        cluster.upgradeStrategy.type = Recreate => cannot have an `upgradeStrategy`
        ray.ports = [{name: gcs, containerPort: 6379}] => none named `dashboard`
    ");
    each_is_refused(
        &job_on_cluster(),
        NONE,
        "
        spec.clusterSelector = {cluster: a} => needs the key `ray.io/cluster`
        spec.backoffLimit = 2 => cannot have retries
        spec.suspend = true => cannot be suspended
    ",
    );
    judge(job().with("spec.runtimeEnvYAML = 'pypi: [torch]'"), NONE).warned("did you mean `pip`?");
}

#[test]
fn faults_in_a_service_or_a_cron_job() {
    each_is_refused(
        &service(),
        NONE,
        "
        head.headService.metadata.name = a => cannot name its head Service
        ray.ports = [{name: dashboard, containerPort: 8265}] => none named `serve`
        annotations.ray|io/initializing-timeout = 0s => above zero
        spec.upgradeStrategy.type = NewClusterWithIncrementalUpgrade => needs autoscaling
        spec.serveConfigV2 = 'applications: [{name: a}]' => has no `import_path`
        spec.serveConfigV2 = 'applications: [{name: a}, {name: b}]' => the `route_prefix` `/`
    ",
    );
    each_is_refused(
        &cron_job(),
        NONE,
        "
        spec.schedule = 61 * * * * => not a cron schedule
        spec.schedule = CRON_TZ=UTC 0 3 * * * => use `timeZone`
        spec.timeZone = Mars/Olympus => not a time zone
        spec.jobTemplate.backoffLimit = -1 => at least 0
    ",
    );
    judge(cron_job(), NONE).warned("feature gate RayCronJob");
}

#[test]
fn faults_that_only_kueue_minds() {
    let cases = "
        group.groupName = Head => keeps for itself
        group.groupName = submitter => keeps for itself
        group.groupName = a.b => not a DNS label
        labels.kueue|x-k8s|io/max-exec-time-seconds = 1h => whole number above 0
        group.template.metadata.annotations = {kueue.x-k8s.io/podset-required-topology: a, kueue.x-k8s.io/podset-preferred-topology: b} => not several
        group.template.metadata.annotations = {kueue.x-k8s.io/podset-slice-required-topology: a, kueue.x-k8s.io/podset-slice-size: '3'} => from 1 to the 2 pods
        cluster.enableInTreeAutoscaling = true ; spec.managedBy = kueue.x-k8s.io/multikueue => MultiKueue
    ";
    each_is_refused(&job(), KUEUE, cases);
    for (edits, _) in cases.lines().filter_map(|case| case.trim().split_once(" => ")) {
        judge(job().with(edits), NONE).accepted();
    }
}

#[test]
fn faults_in_a_companion_never_repeat_its_values() {
    let secret = yaml(
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: marker!}, stringData: {b: 12345}}",
    );
    let errors = judge(secret, NONE).lines(Severity::Error);
    assert!(errors.contains("not base64") && errors.contains("put it in quotes"), "{errors}");
    assert!(!errors.contains("marker") && !errors.contains("12345"), "{errors}");
}
