//! Small valid objects, and ways to change and judge them.

use rayform::admission::{Admitted, admit};
use rayform::diagnostic::Severity;
use rayform::policy::{Choices, Policy};
use serde_json::{Value, json};

pub fn yaml(text: &str) -> Value {
    rayform::yaml::parse(text).unwrap()
}

pub fn template(limits: &str) -> Value {
    json!({"spec": {"containers": [{"name": "ray", "image": "ray:2", "resources": {"limits": yaml(limits)}}]}})
}

pub fn group(name: &str) -> Value {
    let template = template("{cpu: 4, memory: 8Gi, nvidia.com/gpu: 1}");
    json!({"groupName": name, "replicas": 2, "minReplicas": 1, "maxReplicas": 5, "rayStartParams": {}, "template": template})
}

fn object(kind: &str, spec: Value) -> Value {
    let metadata = json!({"name": "train", "namespace": "ml", "labels": {"team": "nlp"}});
    json!({"apiVersion": "ray.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
}

pub fn cluster() -> Value {
    let head = json!({"rayStartParams": {}, "template": template("{cpu: 1, memory: 2Gi}")});
    object("RayCluster", json!({"headGroupSpec": head, "workerGroupSpecs": [group("gpu")]}))
}

pub fn job() -> Value {
    let spec = json!({"entrypoint": "python a.py", "shutdownAfterJobFinishes": true, "rayClusterSpec": cluster()["spec"]});
    object("RayJob", spec)
}

pub fn job_on_cluster() -> Value {
    object(
        "RayJob",
        json!({"entrypoint": "python a.py", "clusterSelector": {"ray.io/cluster": "shared"}}),
    )
}

pub fn service() -> Value {
    let config = "applications: [{import_path: 'app:main'}]";
    object("RayService", json!({"serveConfigV2": config, "rayClusterConfig": cluster()["spec"]}))
}

pub fn cron_job() -> Value {
    object("RayCronJob", json!({"schedule": "0 3 * * *", "jobTemplate": job()["spec"]}))
}

pub trait Edit: Sized {
    /// Applies edits of the form `a.b.0 = YAML`, with ` ; ` between them. A `|` in a key stands
    /// for a dot, and `head`, `group`, `pod` and `ray` for the usual places in a cluster spec.
    fn with(self, edits: &str) -> Self;
}

impl Edit for Value {
    fn with(mut self, edits: &str) -> Self {
        let cluster = match self["kind"].as_str() {
            Some("RayJob") => "spec.rayClusterSpec",
            Some("RayService") => "spec.rayClusterConfig",
            _ => "spec",
        };
        for edit in edits.split(" ; ").filter(|edit| !edit.is_empty()) {
            let (path, value) = edit.split_once(" = ").unwrap();
            let (first, rest) = path.split_once('.').unwrap_or((path, ""));
            let start = match first {
                "cluster" => cluster.to_owned(),
                "head" => format!("{cluster}.headGroupSpec"),
                "group" => format!("{cluster}.workerGroupSpecs.0"),
                "pod" => format!("{cluster}.headGroupSpec.template.spec"),
                "ray" => format!("{cluster}.headGroupSpec.template.spec.containers.0"),
                "labels" | "annotations" => format!("metadata.{first}"),
                other => other.to_owned(),
            };
            let steps = start.split('.').chain(rest.split('.')).filter(|step| !step.is_empty());
            let place = steps.fold(&mut self, |value, step| match step.parse::<usize>() {
                Ok(index) => &mut value[index],
                Err(_) => &mut value[step.replace('|', ".")],
            });
            *place = yaml(value);
        }
        self
    }
}

pub const NONE: &str = "{}";
pub const KUEUE: &str = "{admission: kueue, queue: main}";
pub const APPWRAPPER: &str = "{admission: appwrapper, queue: main}";
pub const MCAD: &str = "{admission: mcad}";
pub const MODES: [&str; 4] = [NONE, KUEUE, APPWRAPPER, MCAD];

pub fn policy(text: &str) -> Policy {
    serde_json::from_value(yaml(text)).unwrap()
}

pub fn judge(object: Value, rules: &str) -> Admitted {
    judge_choosing(object, rules, &Choices::default())
}

pub fn judge_choosing(object: Value, rules: &str, choices: &Choices) -> Admitted {
    admit(object, choices, &policy(rules), "ml")
}

pub trait Outcome {
    /// The findings of one severity, as `pointer: message (hint)` a line.
    fn lines(&self, severity: Severity) -> String;
    #[track_caller]
    fn accepted(self) -> Value;
    #[track_caller]
    fn refused(self, reason: &str);
    #[track_caller]
    fn warned(self, reason: &str) -> Value;
}

impl Outcome for Admitted {
    fn lines(&self, severity: Severity) -> String {
        let wanted = self.findings.iter().filter(|finding| finding.severity == severity);
        let lines = wanted.map(|it| {
            format!("{}: {} ({})", it.pointer, it.message, it.hint.as_deref().unwrap_or(""))
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    fn accepted(self) -> Value {
        assert_eq!(self.lines(Severity::Error), "");
        self.manifest
    }

    fn refused(self, reason: &str) {
        let errors = self.lines(Severity::Error);
        assert!(errors.contains(reason), "expected `{reason}` in: {errors}");
    }

    fn warned(self, reason: &str) -> Value {
        let warnings = self.lines(Severity::Warning);
        assert!(warnings.contains(reason), "expected `{reason}` in: {warnings}");
        self.accepted()
    }
}
