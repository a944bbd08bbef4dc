//! The fields of the Ray kinds as of KubeRay 1.7, with the release that brought each.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::networking::v1 as networking;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::Shape::{AtLeast, Fields, List, OneOf};
use super::{Report, closest, entries, expect_one_of, typed};
use crate::json::items;
use crate::policy::{Version, Versions};
use crate::ray::RayKind;

#[derive(Clone, Copy)]
enum Shape {
    Typed(fn(&str, &Value, &mut Report)),
    OneOf(&'static [&'static str]),
    AtLeast(i64),
    List(&'static Shape),
    Fields(&'static [Field]),
}

struct Field {
    name: &'static str,
    shape: Shape,
    required: bool,
    since: Version,
}

const fn field(name: &'static str, shape: Shape) -> Field {
    Field { name, shape, required: false, since: Version(1, 0) }
}

impl Field {
    const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    const fn since(self, minor: u32) -> Self {
        Self { since: Version(1, minor), ..self }
    }
}

const fn like<T: DeserializeOwned>() -> Shape {
    Shape::Typed(typed::check::<T>)
}

const TEXT: Shape = like::<String>();
const TEXTS: Shape = List(&TEXT);
const TEXT_MAP: Shape = like::<BTreeMap<String, String>>();
const FLAG: Shape = like::<bool>();
const INTEGER: Shape = like::<i32>();
const POD: Shape = like::<core::PodTemplateSpec>();
const ENV: Shape = List(&like::<core::EnvVar>());
const RESOURCES: Shape = like::<core::ResourceRequirements>();
const MANAGER: Shape = OneOf(&["ray.io/kuberay-operator", "kueue.x-k8s.io/multikueue"]);

const HEAD: Shape = Fields(&[
    field("template", POD).required(),
    field("rayStartParams", TEXT_MAP),
    field("serviceType", OneOf(&["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"])),
    field("headService", like::<core::Service>()),
    field("enableIngress", FLAG),
    field("labels", TEXT_MAP).since(5),
    field("resources", TEXT_MAP).since(5),
    field("ingressOptions", INGRESS).since(7),
]);

const INGRESS: Shape = Fields(&[
    field("host", TEXT),
    field("path", TEXT),
    field("pathType", OneOf(&["Exact", "Prefix", "ImplementationSpecific"])),
    field("tls", List(&like::<networking::IngressTLS>())),
]);

const GROUP: Shape = Fields(&[
    field("groupName", TEXT).required(),
    field("template", POD).required(),
    field("replicas", AtLeast(0)),
    field("minReplicas", AtLeast(0)),
    field("maxReplicas", AtLeast(0)),
    field("numOfHosts", AtLeast(0)),
    field("rayStartParams", TEXT_MAP),
    field("scaleStrategy", Fields(&[field("workersToDelete", TEXTS)])),
    field("suspend", FLAG).since(3),
    field("idleTimeoutSeconds", AtLeast(0)).since(3),
    field("labels", TEXT_MAP).since(5),
    field("resources", TEXT_MAP).since(5),
    field("priority", INTEGER).since(7),
]);

const AUTOSCALER: Shape = Fields(&[
    field("resources", RESOURCES),
    field("image", TEXT),
    field("imagePullPolicy", TEXT),
    field("idleTimeoutSeconds", AtLeast(0)),
    field("upscalingMode", OneOf(&["Default", "Aggressive", "Conservative"])),
    field("env", ENV),
    field("envFrom", List(&like::<core::EnvFromSource>())),
    field("volumeMounts", List(&like::<core::VolumeMount>())),
    field("securityContext", like::<core::SecurityContext>()),
    field("version", OneOf(&["v1", "v2"])).since(4),
    field("command", TEXTS).since(7),
    field("args", TEXTS).since(7),
]);

const CREDENTIAL: Shape =
    Fields(&[field("value", TEXT), field("valueFrom", like::<core::EnvVarSource>())]);

const FAULT_TOLERANCE: Shape = Fields(&[
    field("redisAddress", TEXT),
    field("redisUsername", CREDENTIAL),
    field("redisPassword", CREDENTIAL),
    field("externalStorageNamespace", TEXT),
    field("backend", OneOf(&["redis", "rocksdb"])).since(7),
    field("storage", GCS_STORAGE).since(7),
]);

const GCS_STORAGE: Shape = Fields(&[
    field("claimName", TEXT),
    field("size", like::<Quantity>()),
    field("storageClassName", TEXT),
    field("accessModes", TEXTS),
    field("subPath", TEXT),
    field("deletionPolicy", OneOf(&["DeleteWithCluster", "Retain"])),
]);

const AUTH: Shape = Fields(&[
    field("mode", OneOf(&["disabled", "token"])),
    field("secretName", TEXT),
    field("enableK8sTokenAuth", FLAG),
]);

const COLLECTOR: Shape = Fields(&[
    field("image", TEXT).required(),
    field("imagePullPolicy", TEXT),
    field("env", ENV),
    field("resources", RESOURCES),
]);

const INGRESS_RULES: Field =
    field("ingressRules", List(&like::<networking::NetworkPolicyIngressRule>()));
const EGRESS_RULES: Field =
    field("egressRules", List(&like::<networking::NetworkPolicyEgressRule>()));

const NETWORK_POLICY: Shape = Fields(&[
    field("mode", OneOf(&["DenyAll", "DenyAllIngress", "DenyAllEgress"])),
    field("head", Fields(&[INGRESS_RULES, EGRESS_RULES])),
    field("worker", Fields(&[INGRESS_RULES, EGRESS_RULES])),
    field(
        "workerGroups",
        List(&Fields(&[field("groupName", TEXT).required(), INGRESS_RULES, EGRESS_RULES])),
    ),
]);

const CLUSTER: Shape = Fields(&[
    field("headGroupSpec", HEAD).required(),
    field("workerGroupSpecs", List(&GROUP)),
    field("rayVersion", TEXT),
    field("enableInTreeAutoscaling", FLAG),
    field("autoscalerOptions", AUTOSCALER),
    field("headServiceAnnotations", TEXT_MAP),
    field("suspend", FLAG),
    field("managedBy", MANAGER).since(3),
    field("gcsFaultToleranceOptions", FAULT_TOLERANCE).since(3),
    field("authOptions", AUTH).since(5),
    field("upgradeStrategy", Fields(&[field("type", OneOf(&["Recreate", "None"]))])).since(6),
    field("networkPolicy", NETWORK_POLICY).since(7),
    field("tlsOptions", Fields(&[field("enabled", FLAG)])).since(7),
    field("historyServerOptions", Fields(&[field("collectorOptions", COLLECTOR).required()]))
        .since(7),
]);

const DELETION_POLICY: Field =
    field("policy", OneOf(&["DeleteCluster", "DeleteWorkers", "DeleteSelf", "DeleteNone"]))
        .required();

const DELETION_CONDITION: Shape = Fields(&[
    field("jobStatus", OneOf(&["SUCCEEDED", "FAILED"])),
    field("jobDeploymentStatus", OneOf(&["Failed"])),
    field("ttlSeconds", AtLeast(0)),
]);

const DELETION: Shape = Fields(&[
    field("onSuccess", Fields(&[DELETION_POLICY])),
    field("onFailure", Fields(&[DELETION_POLICY])),
    field(
        "deletionRules",
        List(&Fields(&[DELETION_POLICY, field("condition", DELETION_CONDITION).required()])),
    ),
]);

const JOB: Shape = Fields(&[
    field("entrypoint", TEXT),
    field("rayClusterSpec", CLUSTER),
    field("clusterSelector", TEXT_MAP),
    field("runtimeEnvYAML", TEXT),
    field("shutdownAfterJobFinishes", FLAG),
    field("ttlSecondsAfterFinished", AtLeast(0)),
    field("activeDeadlineSeconds", AtLeast(1)),
    field("backoffLimit", AtLeast(0)),
    field("submissionMode", OneOf(&["K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode"])),
    field("submitterPodTemplate", POD),
    field("submitterConfig", Fields(&[field("backoffLimit", AtLeast(0))])),
    field("jobId", TEXT),
    field("metadata", TEXT_MAP),
    field("suspend", FLAG),
    field("entrypointNumCpus", like::<f64>()),
    field("entrypointNumGpus", like::<f64>()),
    field("entrypointResources", TEXT),
    field("managedBy", MANAGER).since(3),
    field("deletionStrategy", DELETION).since(5),
    field("preRunningDeadlineSeconds", AtLeast(1)).since(6),
]);

const INCREMENTAL_UPGRADE: Shape = Fields(&[
    field("gatewayClassName", TEXT).required(),
    field("intervalSeconds", AtLeast(1)).required(),
    field("stepSizePercent", AtLeast(0)).required(),
    field("maxSurgePercent", AtLeast(0)),
]);

const SERVICE_UPGRADE: Shape = Fields(&[
    field("type", OneOf(&["NewCluster", "NewClusterWithIncrementalUpgrade", "None"])),
    field("clusterUpgradeOptions", INCREMENTAL_UPGRADE).since(5),
]);

const SERVICE: Shape = Fields(&[
    field("rayClusterConfig", CLUSTER).required(),
    field("serveConfigV2", TEXT),
    field("serveService", like::<core::Service>()),
    field("serviceUnhealthySecondThreshold", INTEGER),
    field("deploymentUnhealthySecondThreshold", INTEGER),
    field("excludeHeadPodFromServeSvc", FLAG).since(3),
    field("upgradeStrategy", SERVICE_UPGRADE).since(3),
    field("rayClusterDeletionDelaySeconds", AtLeast(0)).since(5),
    field("managedBy", MANAGER).since(6),
    field("suspend", FLAG).since(7),
]);

const CRON_JOB: Shape = Fields(&[
    field("schedule", TEXT).required().since(6),
    field("jobTemplate", JOB).required(),
    field("suspend", FLAG),
    field("timeZone", TEXT).since(7),
]);

/// Checks the names and types of everything in a Ray object's `spec`.
pub fn check(kind: RayKind, spec: &Value, kuberay: Version, report: &mut Report) {
    let shape = match kind {
        RayKind::Cluster => &CLUSTER,
        RayKind::Job => &JOB,
        RayKind::Service => &SERVICE,
        RayKind::CronJob => &CRON_JOB,
    };
    shape.check("spec", spec, kuberay, report);
}

impl Shape {
    fn check(&self, key: &str, value: &Value, kuberay: Version, report: &mut Report) {
        match *self {
            Self::Typed(check) => check(key, value, report),
            // A newer release may have more choices.
            OneOf(_) if kuberay > Versions::default().kuberay => {
                typed::check::<String>(key, value, report)
            }
            OneOf(choices) => expect_one_of(key, value, choices, report),
            AtLeast(least) if value.as_i64().is_some_and(|number| number < least) => {
                report.error(value, format!("`{key}` must be at least {least}"));
            }
            AtLeast(_) => typed::check::<i32>(key, value, report),
            List(_) if !value.is_array() => typed::mismatch(key, value, "a list", report),
            List(shape) => {
                items(value).iter().for_each(|item| shape.check(key, item, kuberay, report))
            }
            Fields(_) if !value.is_object() => typed::mismatch(key, value, "a map", report),
            Fields(fields) => check_fields(fields, key, value, kuberay, report),
        }
    }
}

fn check_fields(fields: &[Field], owner: &str, map: &Value, kuberay: Version, report: &mut Report) {
    for (key, value) in entries(map) {
        match fields.iter().find(|field| field.name == key) {
            Some(field) if field.since > kuberay => {
                let message = format!(
                    "`{key}` came with KubeRay {}, and this environment has {kuberay}",
                    field.since
                );
                report
                    .error(value, message)
                    .hint("after an upgrade, raise `policy.versions.kuberay`");
            }
            Some(field) => field.shape.check(key, value, kuberay, report),
            None => match closest(key, fields.iter().map(|field| field.name)) {
                Some(meant) if kuberay <= Versions::default().kuberay => {
                    report
                        .error(value, format!("`{owner}` has no field `{key}`"))
                        .hint(format!("did you mean `{meant}`?"));
                }
                _ => {
                    let known = Versions::default().kuberay;
                    let message = format!("KubeRay {known} has no field `{key}` in `{owner}`");
                    report
                        .warning(value, message)
                        .hint("it is sent as written, for a newer KubeRay that knows it");
                }
            },
        }
    }
    for field in fields.iter().filter(|field| field.required && map[field.name].is_null()) {
        report.error_at(map, field.name, format!("`{owner}` needs `{}`", field.name));
    }
}
