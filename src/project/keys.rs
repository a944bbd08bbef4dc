//! Every key of every file: its name, its shape, and the words that editors show for it.

use super::shape::Shape::{
    Any, Count, Duration, Either, Flag, List, Map, OneOf, Open, Record, Text, Typed,
};
use super::shape::{Key, Shape, all, key};

use crate::ray::RayKind;

pub const KINDS: &[&str] = &["RayCluster", "RayJob", "RayService"];

/// A value of a variable or a credential: text, or where to get it.
const VALUE: Shape = Either(
    &Text,
    &Record(&[&[
        key("secret", Text, "The Secret that holds the value."),
        key("configMap", Text, "The ConfigMap that holds the value."),
        key("key", Text, "The key in the Secret or ConfigMap."),
        key("optional", Flag, "Whether the pod may start without it."),
        key("field", Text, "A field of the pod, such as status.podIP."),
        key("valueFrom", Any, "As in Kubernetes."),
        key("secretKeyRef", Any, "As in Kubernetes."),
        key("configMapKeyRef", Any, "As in Kubernetes."),
        key("fieldRef", Any, "As in Kubernetes."),
        key("resourceFieldRef", Any, "As in Kubernetes."),
    ]]),
);

const ENV_SOURCE: Shape = Record(&[&[
    key("secret", Text, "A Secret, each key of which becomes a variable."),
    key("configMap", Text, "A ConfigMap, each key of which becomes a variable."),
    key("prefix", Text, "Put before each name."),
    key("optional", Flag, "Whether the pod may start without it."),
    key("secretRef", Any, "As in Kubernetes."),
    key("configMapRef", Any, "As in Kubernetes."),
]]);

pub const MOUNT: &[Key] = &[
    key("name", Text, "The volume's name; by default made from the path."),
    key("readOnly", Flag, "Mount it read-only."),
    key("subPath", Text, "Mount only this part of the volume."),
    key("subPathExpr", Text, "Like subPath, with $(VARIABLES)."),
    key("mountPropagation", Text, "As in Kubernetes."),
];

const VOLUME: Shape = Open(&[
    MOUNT,
    &[
        key("claim", Text, "A PersistentVolumeClaim."),
        key("configMap", Either(&Text, &Any), "A ConfigMap."),
        key("secret", Either(&Text, &Any), "A Secret."),
        key("hostPath", Either(&Text, &Any), "A path on the node."),
    ],
]);

const TOLERATION: Shape =
    Open(&[&[key("key", Text, "The taint's key."), key("value", Text, "The taint's value.")]]);

pub const POD: &[Key] = &[
    key("image", Text, "The image of the Ray container."),
    key("env", Map(&VALUE), "Environment variables: text, or {secret: NAME, key: KEY}."),
    key("envFrom", List(&ENV_SOURCE), "Secrets and ConfigMaps to take all variables from."),
    key("volumes", Map(&VOLUME), "By mount path: a claim, configMap, secret or other source."),
    key("nodeSelector", Map(&Text), "Labels that the node must have."),
    key("tolerations", List(&TOLERATION), "Taints that the pod tolerates."),
    key("affinity", Map(&Any), "As in Kubernetes."),
    key("serviceAccount", Text, "The pod's service account."),
    key("imagePullSecrets", List(&Either(&Text, &Any)), "Secrets with registry credentials."),
    key("podPatch", Map(&Any), "Merged into the pod template, lists by name."),
];

pub const SIZE: &[Key] = &[
    key("profile", Text, "A profile of the environment to start from."),
    key("cpu", Text, "CPUs, as request and limit."),
    key("memory", Text, "Memory, as request and limit."),
    key("gpu", Count, "NVIDIA GPUs."),
    key("tpu", Count, "TPU chips."),
    key(
        "resources",
        Record(&[&[
            key("requests", Map(&Text), "By resource name."),
            key("limits", Map(&Text), "By resource name."),
        ]]),
        "Requests and limits, set apart or for other resources.",
    ),
];

pub const NODE: &[Key] = &[
    key("rayStartParams", Map(&Any), "Options of `ray start`, without the dashes."),
    key("rayResources", Map(&Any), "Custom Ray resources of each node, as numbers."),
    key("instanceType", Text, "The machine type for InstaScale, under mcad."),
];

const TOPOLOGY: Shape = Either(
    &Text,
    &Record(&[&[
        key("required", Text, "A node label whose value all pods must share."),
        key("preferred", Text, "A node label whose value all pods should share."),
        key("unconstrained", Flag, "Let Kueue place the pods anywhere."),
        key("sliceRequired", Text, "A node label whose value each slice must share."),
        key("sliceSize", Text, "Pods in a slice."),
        key("group", Text, "Groups of one name are placed together."),
    ]]),
);

pub const SCALE: &[Key] = &[
    key("replicas", Count, "How many workers; with autoscaling, how many at the start."),
    key("minReplicas", Count, "The fewest that the autoscaler leaves."),
    key("maxReplicas", Count, "The most that the autoscaler starts."),
    key("hosts", Count, "Pods in each replica, for multi-host TPU or GPU slices."),
    key("topology", TOPOLOGY, "Kueue's placement: a node label that the pods must share."),
];

pub const GROUP: Shape = Record(&[SIZE, SCALE, NODE, POD]);

const AUTOSCALER: Shape = Record(&[&[
    key("enabled", Flag, "false turns autoscaling off, whatever else is set here."),
    key("idleTimeoutSeconds", Duration, "How long a worker idles before it is removed."),
    key("upscalingMode", OneOf(&["Default", "Aggressive", "Conservative"]), "How fast to grow."),
    key("version", OneOf(&["v1", "v2"]), "The autoscaler's generation."),
    key("image", Text, "Of the autoscaler's container."),
    key("imagePullPolicy", Text, "Of the autoscaler's container."),
    key("command", List(&Text), "Of the autoscaler's container."),
    key("args", List(&Text), "Of the autoscaler's container."),
    key("env", Any, "Of the autoscaler's container."),
    key("envFrom", Any, "Of the autoscaler's container."),
    key("resources", Any, "Of the autoscaler's container."),
    key("securityContext", Any, "Of the autoscaler's container."),
    key("volumeMounts", Any, "Of the autoscaler's container."),
]]);

const FAULT_TOLERANCE: Shape = Record(&[&[
    key("redisAddress", Text, "The Redis that keeps the cluster's state, as host:port."),
    key("redisUsername", VALUE, "Text, or {secret: NAME, key: KEY}."),
    key("redisPassword", VALUE, "Text, or {secret: NAME, key: KEY}."),
    key("externalStorageNamespace", Text, "Keeps clusters apart in one Redis."),
    key("backend", Text, "redis or rocksdb."),
    key("storage", Map(&Any), "The volume of the rocksdb backend."),
]]);

const TEMPLATE: Shape = Either(
    &Text,
    &Record(&[&[
        key("name", Text, "A file in templates/."),
        key("params", Map(&Any), "What the template sees as `params`."),
    ]]),
);

const ADMISSION: Shape = OneOf(&["none", "kueue", "appwrapper", "mcad"]);
pub const ENVIRONMENTS: Shape = List(&Text);
pub const MATRIX: Shape = Map(&List(&Any));

/// What a full manifest can also say, in annotations.
const STEERING: &[Key] = &[
    key("environments", ENVIRONMENTS, "Where it is deployed; \"*\" for everywhere."),
    key("admission", ADMISSION, "How it is admitted, if the policy allows a choice."),
    key("queue", Text, "Its LocalQueue, if the policy allows a choice."),
    key("priority", Text, "Its priority, if the policy allows a choice."),
    key("dependsOn", List(&Text), "Jobs that must succeed and clusters that must be ready first."),
    key("onChange", OneOf(&["wait", "restart", "hold"]), "When a disruptive change takes effect."),
    key("prune", Flag, "false keeps it in the cluster when it leaves git."),
    key("suspend", Flag, "true stops its pods."),
];

pub const RUNS: &[Key] = &[
    key("run", Text, "Change this to run the job again."),
    key("schedule", Text, "When to run it, in cron syntax."),
    key("timeZone", Text, "The zone of `schedule`; by default UTC."),
];

pub const WORKLOAD: &[Key] = &[
    key("namespace", Text, "By default the environment's."),
    key("labels", Map(&Text), "Of the Ray object."),
    key("annotations", Map(&Text), "Of the Ray object."),
    key("rayVersion", Text, "The version of Ray in the image."),
    key("head", Record(&[SIZE, NODE, POD]), "The head pod."),
    key("workers", Map(&GROUP), "Worker groups, by name."),
    key("autoscaling", Either(&Flag, &AUTOSCALER), "true, or KubeRay's autoscalerOptions."),
    key("faultTolerance", FAULT_TOLERANCE, "Lets the cluster outlive its head pod."),
    key("files", Map(&Text), "By mount path: a folder or file of this repository."),
    key("matrix", MATRIX, "Lists of values; each combination becomes a workload."),
    key("template", TEMPLATE, "The template to render, in place of the kind's own."),
    key("patch", Map(&Any), "Merged into the Ray object, lists by name."),
];

const PACKAGES: Shape = Either(
    &Any,
    &Open(&[&[
        key("packages", Any, "Requirements."),
        key("pip_version", Text, "Such as ==24.0."),
        key("uv_version", Text, "Such as ==0.5.0."),
    ]]),
);

const RUNTIME_ENV: Shape = Record(&[&[
    key("working_dir", Text, "The address of an archive to run in."),
    key("py_modules", List(&Text), "Addresses of modules to import."),
    key("py_executable", Text, "The command that runs Python."),
    key("pip", PACKAGES, "Packages to install with pip."),
    key("uv", PACKAGES, "Packages to install with uv."),
    key("conda", Any, "A conda environment."),
    key("env_vars", Map(&Text), "Environment variables."),
    key("excludes", List(&Text), "Patterns to leave out of working_dir."),
    key("image_uri", Text, "An image to run workers in."),
    key("container", Any, "A container to run workers in."),
    key("config", Any, "Such as setup_timeout_seconds."),
    key("worker_process_setup_hook", Text, "A function that each worker calls first."),
    key("java_jars", List(&Text), "Addresses of jars."),
    key("nsight", Any, "Nsight profiling."),
    key("rocprof_sys", Any, "ROCm profiling."),
]]);

const SUBMISSION: Shape = OneOf(&["K8sJobMode", "HTTPMode", "SidecarMode", "InteractiveMode"]);

pub const JOB: &[Key] = &[
    key("entrypoint", Text, "The shell command to run on the cluster."),
    key("runtimeEnv", RUNTIME_ENV, "Ray's runtime environment."),
    key("cluster", Text, "An existing RayCluster to run on."),
    key("submissionMode", SUBMISSION, "How KubeRay submits the job."),
    key("submitter", Record(&[SIZE, POD]), "The pod that submits the job in K8sJobMode."),
    key("jobId", Text, "Ray's submission id."),
    key("retries", Count, "How often a failed run is tried again, on a new cluster."),
    key("deadline", Duration, "How long a run may take."),
    key("ttl", Duration, "How long the cluster stays after the run."),
    key("shutdownAfterJobFinishes", Flag, "false keeps the cluster after the run."),
    key("maxParallel", Count, "The most points of the matrix that run at once."),
];

const DEPLOYMENT: Shape = Open(&[&[
    key("name", Text, "The deployment's class or function."),
    key("num_replicas", Any, "A number, or auto."),
    key("user_config", Any, "Given to `reconfigure`."),
    key("autoscaling_config", Any, "Serve's autoscaling."),
    key(
        "ray_actor_options",
        Open(&[&[key("runtime_env", RUNTIME_ENV, "Of this deployment.")]]),
        "Resources of each replica.",
    ),
]]);

const APPLICATION: Shape = Open(&[&[
    key("name", Text, "The application's name."),
    key("import_path", Text, "Such as module:app."),
    key("route_prefix", Text, "Its HTTP path."),
    key("runtime_env", RUNTIME_ENV, "Of this application."),
    key("args", Any, "Given to the function that builds it."),
    key("deployments", List(&DEPLOYMENT), "Settings that replace those in the code."),
]]);

pub const SERVICE: &[Key] = &[
    key(
        "serve",
        Open(&[&[key("applications", List(&APPLICATION), "What to serve.")]]),
        "The Serve config.",
    ),
    key(
        "upgradeStrategy",
        Either(&OneOf(&["NewCluster", "NewClusterWithIncrementalUpgrade", "None"]), &Any),
        "How KubeRay moves to a changed cluster.",
    ),
];

const NAME: &[Key] = &[key("name", Text, "By default the file's name.")];

/// What only a document itself can say.
pub const HEADER: &[Key] = &[
    key("kind", OneOf(KINDS), "What the workload is."),
    key(
        "overrides",
        Map(&Record(&[NAME, STEERING, WORKLOAD, POD, JOB, RUNS, SERVICE])),
        "By environment: keys that differ there.",
    ),
];

pub const WORKLOAD_FILE: &[&[Key]] = &[HEADER, NAME, STEERING, WORKLOAD, POD, JOB, RUNS, SERVICE];

/// The keys of any kind, for a layer that many workloads share.
pub const SHARED: Shape = Record(&[STEERING, WORKLOAD, POD, JOB, RUNS, SERVICE]);

/// The keys of a definition besides its header.
pub fn of_kind(kind: RayKind) -> &'static [&'static [Key]] {
    match kind {
        RayKind::Job => &[NAME, WORKLOAD, POD, JOB, STEERING, RUNS],
        RayKind::Service => &[NAME, WORKLOAD, POD, SERVICE, STEERING],
        RayKind::Cluster | RayKind::CronJob => &[NAME, WORKLOAD, POD, STEERING],
    }
}

pub fn applies(name: &str, kind: RayKind) -> bool {
    all(of_kind(kind)).any(|key| key.name == name)
}

pub fn is_workload_key(name: &str) -> bool {
    RayKind::ALL.into_iter().any(|kind| applies(name, kind))
}

/// The `rayform.dev/` annotations of a full manifest.
pub fn annotations(kind: Option<RayKind>) -> Shape {
    if kind == Some(RayKind::Job) { Record(&[STEERING, RUNS]) } else { Record(&[STEERING]) }
}

const WINDOW: Shape = Record(&[&[
    key("schedule", Text, "When the window opens, in cron syntax."),
    key("duration", Duration, "How long it stays open."),
    key("timeZone", Text, "By default UTC."),
]]);

const ENVIRONMENT: &[Key] = &[
    key("namespace", Text, "Where workloads go."),
    key("context", Text, "The kubeconfig context; by default the current one."),
    key("stateNamespace", Text, "Where rayform keeps its records; by default `namespace`."),
    key("vars", Map(&Any), "Values for ${{ vars.NAME }}."),
    key("defaults", SHARED, "Any workload key; one that does not apply to a kind is skipped."),
    key("profiles", Map(&GROUP), "Named sizes and placements for a head or worker group."),
    key("policy", Typed(super::schema::policy), "How work is admitted, and what it may do."),
    key(
        "safety",
        Record(&[&[
            key("maxDisruptions", Count, "A sync that would disrupt more workloads holds them."),
            key("windows", List(&WINDOW), "When disruptive changes may happen."),
        ]]),
        "Limits on what a sync does unasked.",
    ),
];

pub const ENVIRONMENT_FILE: &[&[Key]] = &[ENVIRONMENT];
pub const PROJECT_FILE: &[&[Key]] = &[
    &[key("project", Text, "With the environment's name, the owner of what is applied.")],
    ENVIRONMENT,
];
