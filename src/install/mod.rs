//! The manifests that run the daemon in a cluster. Pure.

mod rights;

use serde_json::{Value, json};

pub use self::rights::Rights;
use crate::daemon::GRACE;
use crate::json::Digest;
use crate::source::secret;

pub const REPOSITORY: &str = "RAYFORM_REPO";
const PORT: u16 = 8080;
const SECRETS: &str = "/etc/rayform/secrets";
const TRUST: &str = "/etc/rayform/trust";
/// Under the image's `HOME`.
const DOT_SSH: &str = "/home/nonroot/.ssh";
/// The image's own user.
const USER: u32 = 65532;

pub struct Installation {
    /// Of every object, and of the Secret that the daemon mounts if there is one.
    pub name: String,
    pub namespace: String,
    pub creates_namespace: bool,
    pub image: String,
    pub replicas: u32,
    /// With none, the pod takes it from the Secret's key [`REPOSITORY`].
    pub repository: Option<String>,
    /// The daemon's other flags.
    pub flags: Vec<String>,
    /// The text of a `--signers` file.
    pub signers: Option<String>,
    pub rights: Rights,
}

/// A name that any kind accepts, and that differs for different words.
pub fn name(project: &str, environments: &[String]) -> String {
    let words: Vec<_> =
        [project].into_iter().chain(environments.iter().map(String::as_str)).collect();
    let plain = format!("rayform-{}", words.join("-"));
    let valid = plain.to_lowercase().replace(['_', '.'], "-");
    if valid == plain && valid.len() <= 52 {
        return valid;
    }
    format!("{valid:.45}-{:.6}", Digest::of(&plain).to_string())
}

impl Installation {
    /// In the order in which they can be applied.
    pub fn manifests(&self) -> Vec<Value> {
        let mut all = Vec::new();
        if self.creates_namespace {
            all.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}));
        }
        all.push(self.own("v1", "ServiceAccount", json!({})));
        for (namespace, rules) in self.rights.rules() {
            all.extend(self.grant(namespace, rules));
        }
        if let Some(signers) = &self.signers {
            all.push(self.own("v1", "ConfigMap", json!({"data": {"signers": signers}})));
        }
        let ports = [json!({"name": "http", "port": 80, "targetPort": "http"})];
        all.push(self.own(
            "v1",
            "Service",
            json!({"spec": {"selector": self.labels(), "ports": ports}}),
        ));
        all.push(self.own(
            "apps/v1",
            "Deployment",
            json!({"spec": {
                "replicas": self.replicas,
                "selector": {"matchLabels": self.labels()},
                "template": {"metadata": {"labels": self.labels()}, "spec": self.pod()},
            }}),
        ));
        all
    }

    fn labels(&self) -> Value {
        json!({"app.kubernetes.io/name": "rayform", "app.kubernetes.io/instance": self.name})
    }

    fn own(&self, api_version: &str, kind: &str, mut object: Value) -> Value {
        object["apiVersion"] = api_version.into();
        object["kind"] = kind.into();
        object["metadata"] =
            json!({"name": self.name, "namespace": self.namespace, "labels": self.labels()});
        object
    }

    /// With no namespace, for the whole cluster.
    fn grant(&self, namespace: &str, rules: Vec<Value>) -> [Value; 2] {
        const GROUP: &str = "rbac.authorization.k8s.io";
        let (kind, metadata) = match namespace {
            "" => ("ClusterRole", json!({"name": self.name, "labels": self.labels()})),
            _ => (
                "Role",
                json!({"name": self.name, "namespace": namespace, "labels": self.labels()}),
            ),
        };
        let role = json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": metadata, "rules": rules});
        let binding = json!({
            "apiVersion": format!("{GROUP}/v1"),
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": self.name},
            "subjects": [{"kind": "ServiceAccount", "name": self.name, "namespace": self.namespace}],
        });
        [role, binding]
    }

    fn pod(&self) -> Value {
        let mut args = vec!["daemon".to_owned(), format!("--listen=0.0.0.0:{PORT}")];
        // Kubernetes expands `$(NAME)` in arguments, and `$$` to `$`.
        let literal = |text: &String| text.replace('$', "$$");
        let mut env = vec![json!({"name": secret::FOLDER, "value": SECRETS})];
        if let Some(url) = &self.repository {
            args.push(format!("--repo={}", literal(url)));
        } else {
            args.push(format!("--repo=$({REPOSITORY})"));
            let key = json!({"secretKeyRef": {"name": self.name, "key": REPOSITORY}});
            env.push(json!({"name": REPOSITORY, "valueFrom": key}));
        }
        args.extend(self.flags.iter().map(literal));
        let mut volumes = vec![
            ("/tmp", json!({"name": "cache", "emptyDir": {}})),
            (
                SECRETS,
                json!({"name": "secrets", "secret": {"secretName": self.name, "optional": true}}),
            ),
        ];
        // libgit2 asks a server for the kind of host key that is listed here, and looks nowhere else.
        let items = [json!({"key": "RAYFORM_GIT_KNOWN_HOSTS", "path": "known_hosts"})];
        let hosts = json!({"secretName": self.name, "optional": true, "items": items});
        volumes.push((DOT_SSH, json!({"name": "hosts", "secret": hosts})));
        if self.signers.is_some() {
            args.push(format!("--signers={TRUST}/signers"));
            volumes.push((TRUST, json!({"name": "trust", "configMap": {"name": self.name}})));
        }
        let mounts =
            volumes.iter().map(|(path, volume)| json!({"name": volume["name"], "mountPath": path}));
        let probe = |path| json!({"httpGet": {"path": path, "port": "http"}, "timeoutSeconds": 5});
        json!({
            "serviceAccountName": self.name,
            "terminationGracePeriodSeconds": GRACE.as_secs() + 10,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [{
                "name": "rayform",
                "image": self.image,
                "args": args,
                "env": env,
                "ports": [{"name": "http", "containerPort": PORT}],
                "livenessProbe": probe("/healthz"),
                "readinessProbe": probe("/readyz"),
                "resources": {"requests": {"cpu": "50m", "memory": "96Mi"}, "limits": {"memory": "1Gi"}},
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
                "volumeMounts": mounts.collect::<Vec<_>>(),
            }],
            "volumes": volumes.iter().map(|(_, volume)| volume).collect::<Vec<_>>(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::validate::names::is_dns_label;

    #[test]
    fn names_are_valid_and_distinct() {
        assert_eq!(name("ml", &["prod".into()]), "rayform-ml-prod");
        let long = "x".repeat(62);
        let names =
            ["a-b", "a_b", "A.b", &format!("{long}1"), &format!("{long}2")].map(|it| name(it, &[]));
        assert!(names.iter().all(|name| is_dns_label(name)), "{names:?}");
        assert_eq!(names.iter().collect::<std::collections::BTreeSet<_>>().len(), names.len());
    }
}
