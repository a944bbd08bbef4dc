//! Kueue: suspends a job, makes its Workload, admits and evicts.

use rayform::admission::QUEUE_LABEL;
use rayform::json::{items, text};
use serde_json::{Value, json};

use super::super::{Namespace, unique};
use super::{Group, WRAPPER, condition, groups, name_of, owned_by, place, through_go_types};

/// The node label, set to `test`, and the taint of the flavor that everything is admitted to.
pub const FLAVOR_LABEL: &str = "example.com/flavor";
const CLUSTER_QUEUE: &str = "cluster-queue";
const JOB_UID: &str = "kueue.x-k8s.io/job-uid";
const SUBMITTER: &str = "/spec/submitterPodTemplate";

/// `kind` is a Ray kind or `AppWrapper`.
pub struct Kueue(Namespace);

impl Kueue {
    pub fn new(ns: &Namespace) -> Self {
        Self(ns.by("kueue"))
    }

    /// Suspends the job, and gives it a Workload that waits for quota.
    #[track_caller]
    pub fn queue(&self, kind: &str, name: &str) {
        let message = "couldn't assign flavors to pod set head: \
                       insufficient unused quota for cpu in flavor test, 1 more needed";
        self.queue_because(kind, name, message);
    }

    #[track_caller]
    pub fn queue_because(&self, kind: &str, name: &str, message: &str) {
        let job = self.change(kind, name, |job| {
            set_suspend(job, true);
            if kind != WRAPPER {
                through_go_types(job);
            }
        });
        let workload = self.find(&job).unwrap_or_else(|| self.0.create(workload_for(&job)));
        let conditions = [condition("QuotaReserved", false, "Pending", message)];
        self.0.status("Workload", name_of(&workload), json!({"conditions": conditions}));
    }

    /// Reserves quota, adds the flavor's placement and unsuspends. Queues first if need be.
    #[track_caller]
    pub fn admit(&self, kind: &str, name: &str) {
        if self.find(&self.0.get(kind, name)).is_none() {
            self.queue(kind, name);
        }
        let workload = self.workload(kind, name);
        let sets = items(&workload["spec"]["podSets"]);
        let assignment = |set: &Value| json!({"name": set["name"], "count": set["count"], "flavors": {"cpu": "test"}});
        let reserved = format!("Quota reserved in ClusterQueue {CLUSTER_QUEUE}");
        let status = json!({
            "admission": {
                "clusterQueue": CLUSTER_QUEUE,
                "podSetAssignments": sets.iter().map(assignment).collect::<Value>(),
            },
            "conditions": [
                condition("QuotaReserved", true, "QuotaReserved", &reserved),
                condition("Admitted", true, "Admitted", "The workload is admitted"),
            ],
        });
        self.0.status("Workload", name_of(&workload), status);

        let infos: Vec<Value> = sets.iter().map(|set| placement(&workload, set)).collect();
        self.change(kind, name, |job| {
            set_suspend(job, false);
            if kind == WRAPPER {
                job["spec"]["components"][0]["podSetInfos"] = infos.clone().into();
                return;
            }
            add_default_submitter(job);
            for (group, info) in pod_sets(job).iter().zip(&infos) {
                place(job.pointer_mut(&group.pointer).unwrap(), info);
            }
        });
    }

    /// Preempts: suspends the job, and puts back what the Workload kept of its templates.
    #[track_caller]
    pub fn evict(&self, kind: &str, name: &str) {
        let workload = self.workload(kind, name);
        self.change(kind, name, |job| {
            set_suspend(job, true);
            if kind == WRAPPER {
                return set(&mut job["spec"]["components"][0], "podSetInfos", &Value::Null);
            }
            for (group, kept) in pod_sets(job).iter().zip(items(&workload["spec"]["podSets"])) {
                let template = job.pointer_mut(&group.pointer).unwrap();
                for key in ["labels", "annotations"] {
                    set(&mut template["metadata"], key, &kept["template"]["metadata"][key]);
                }
                for key in ["nodeSelector", "tolerations", "schedulingGates"] {
                    set(&mut template["spec"], key, &kept["template"]["spec"][key]);
                }
            }
        });
        let message =
            "Preempted to accommodate a workload due to prioritization in the ClusterQueue";
        let conditions = [
            condition("QuotaReserved", false, "Pending", message),
            condition("Evicted", true, "Preempted", message),
            condition("Admitted", false, "NoReservation", "The workload has no reservation"),
            condition("Requeued", true, "Preempted", message),
        ];
        let status = json!({"admission": null, "conditions": conditions});
        self.0.status("Workload", name_of(&workload), status);
    }

    /// Marks the Workload of a RayJob that has ended, which frees its quota.
    #[track_caller]
    pub fn finish(&self, name: &str) {
        let workload = self.workload("RayJob", name);
        let failed = self.0.get("RayJob", name)["status"]["jobStatus"] != "SUCCEEDED";
        let mut conditions = items(&workload["status"]["conditions"]).to_vec();
        conditions.push(condition(
            "Finished",
            true,
            if failed { "Failed" } else { "Succeeded" },
            "",
        ));
        self.0.status("Workload", name_of(&workload), json!({"conditions": conditions}));
    }

    #[track_caller]
    pub fn workload(&self, kind: &str, name: &str) -> Value {
        self.find(&self.0.get(kind, name)).expect("it has no Workload")
    }

    fn find(&self, job: &Value) -> Option<Value> {
        self.0.select("Workload", &format!("{JOB_UID}={}", text(&job["metadata"]["uid"]))).pop()
    }

    /// Kueue sends a merge patch, so a list that it changes is sent, and owned, whole.
    #[track_caller]
    fn change(&self, kind: &str, name: &str, change: impl Fn(&mut Value)) -> Value {
        self.0.patch_from(kind, name, |before| {
            let mut after = before.clone();
            change(&mut after);
            merge_patch(before, &after)
        })
    }
}

fn merge_patch(before: &Value, after: &Value) -> Value {
    let (Some(before), Some(after)) = (before.as_object(), after.as_object()) else {
        return after.clone();
    };
    let removed =
        before.keys().filter(|key| !after.contains_key(*key)).map(|key| (key, Value::Null));
    let changed = after.iter().filter(|(key, value)| before.get(*key) != Some(value));
    let changed =
        changed.map(|(key, value)| (key, merge_patch(before.get(key).unwrap_or_default(), value)));
    removed.chain(changed).collect()
}

fn set(object: &mut Value, key: &str, value: &Value) {
    if !value.is_null() {
        object[key] = value.clone();
    } else if let Some(fields) = object.as_object_mut() {
        fields.remove(key);
    }
}

fn set_suspend(job: &mut Value, suspend: bool) {
    match text(&job["kind"]) {
        "RayService" => job["spec"]["rayClusterConfig"]["suspend"] = suspend.into(),
        "RayCluster" => job["spec"]["suspend"] = suspend.into(),
        // In the other kinds' Go types, false is left out.
        _ => set(&mut job["spec"], "suspend", &json!(suspend.then_some(true))),
    }
}

fn add_default_submitter(job: &mut Value) {
    if job["spec"]["submissionMode"] != "K8sJobMode" || job.pointer(SUBMITTER).is_some() {
        return;
    }
    let head = &job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"];
    job["spec"]["submitterPodTemplate"] = json!({"metadata": {}, "spec": {
        "restartPolicy": "Never",
        "containers": [{
            "name": "ray-job-submitter",
            "image": head["containers"][0]["image"],
            "resources": {
                "requests": {"cpu": "500m", "memory": "200Mi"},
                "limits": {"cpu": "1", "memory": "1Gi"},
            },
        }],
    }});
}

fn pod_sets(job: &Value) -> Vec<Group> {
    if job["kind"] == WRAPPER {
        let inner = groups(&job["spec"]["components"][0]["template"]).into_iter().enumerate();
        let wrapped = |(index, group): (usize, Group)| Group {
            name: format!("{}-{index}", name_of(job)),
            pointer: format!("/spec/components/0/template{}", group.pointer),
            ..group
        };
        return inner.map(wrapped).collect();
    }
    let submitter = Group { name: "submitter".into(), pods: 1, pointer: SUBMITTER.into() };
    groups(job).into_iter().chain(job.pointer(SUBMITTER).map(|_| submitter)).collect()
}

fn workload_for(job: &Value) -> Value {
    let mut job = job.clone();
    add_default_submitter(&mut job);
    let pod_set = |group: Group| {
        let template = job.pointer(&group.pointer);
        json!({"name": group.name.to_lowercase(), "count": group.pods, "template": template})
    };
    let kind = text(&job["kind"]).to_lowercase();
    json!({
        "kind": "Workload",
        "metadata": {
            "name": format!("{kind}-{}-{}", name_of(&job), &unique()[..5]),
            "labels": {JOB_UID: job["metadata"]["uid"]},
            "ownerReferences": owned_by(&job),
        },
        "spec": {
            "queueName": job["metadata"]["labels"][QUEUE_LABEL].as_str().unwrap_or("default"),
            "priority": 0,
            "podSets": pod_sets(&job).into_iter().map(pod_set).collect::<Value>(),
        },
    })
}

fn placement(workload: &Value, pod_set: &Value) -> Value {
    json!({
        "labels": {
            "kueue.x-k8s.io/podset": pod_set["name"],
            "kueue.x-k8s.io/local-queue-name": workload["spec"]["queueName"],
            "kueue.x-k8s.io/cluster-queue-name": CLUSTER_QUEUE,
        },
        "annotations": {"kueue.x-k8s.io/workload": name_of(workload)},
        "nodeSelector": {FLAVOR_LABEL: "test"},
        "tolerations": [{"key": FLAVOR_LABEL, "operator": "Exists", "effect": "NoSchedule"}],
    })
}
