//! The two generations of the AppWrapper controller. Both judge a child by its pods alone.

use rayform::admission::unwrap;
use rayform::json::{items, text};
use serde_json::{Value, json};

use super::super::Namespace;
use super::{Group, WRAPPER, condition, groups, name_of, now, owned_by, place};

/// AppWrapper v1beta2.
pub struct AppWrapper(Namespace);

impl AppWrapper {
    pub fn new(ns: &Namespace) -> Self {
        Self(ns.by("manager"))
    }

    /// Creates the child, with the placement that Kueue gave it.
    #[track_caller]
    pub fn dispatch(&self, name: &str) {
        let wrapper = self.0.get(WRAPPER, name);
        assert_ne!(wrapper["spec"]["suspend"], true, "AppWrapper {name} is suspended");
        let label = "workload.codeflare.dev/appwrapper";
        let mut child = child_of(&wrapper, label);
        for (index, group) in groups(&child).iter().enumerate() {
            let template = child.pointer_mut(&group.pointer).unwrap();
            place(template, &json!({"labels": {label: name}}));
            place(template, &wrapper["spec"]["components"][0]["podSetInfos"][index]);
        }
        let pod_set = |group: Group| {
            let steps = group.pointer.split('/').skip(1).map(|step| match step.parse::<u8>() {
                Ok(index) => format!("[{index}]"),
                Err(_) => format!(".{step}"),
            });
            json!({"path": format!("template{}", steps.collect::<String>()), "replicas": group.pods})
        };
        let child = self.0.create(child);
        let status = json!({
            "phase": "Running",
            "conditions": conditions(true, "Resuming", None),
            "componentStatus": [{
                "apiVersion": child["apiVersion"],
                "kind": child["kind"],
                "name": name_of(&child),
                "podSets": groups(&child).into_iter().map(pod_set).collect::<Value>(),
                "conditions": [condition("ResourcesDeployed", true, "ComponentCreatedSuccessfully", "")],
            }],
        });
        self.0.status(WRAPPER, name, status);
    }

    /// Deletes the child, if there is one, of a wrapper that Kueue has suspended.
    #[track_caller]
    pub fn suspend(&self, name: &str) {
        let wrapper = self.0.get(WRAPPER, name);
        assert_eq!(wrapper["spec"]["suspend"], true, "AppWrapper {name} is not suspended");
        remove_child(&self.0, &wrapper);
        let status =
            json!({"phase": "Suspended", "conditions": conditions(false, "Suspended", None)});
        self.0.status(WRAPPER, name, status);
    }

    /// Takes the missing pods of a job that has shut down for a fault. While retries are left it
    /// creates the child again, which is a second run. Then it fails, and deletes the child unless
    /// it was given a grace period, during which it keeps its quota.
    #[track_caller]
    pub fn notice_shutdown(&self, name: &str) {
        let wrapper = self.0.get(WRAPPER, name);
        let setting = |key: &str| {
            let key = format!("workload.codeflare.dev.appwrapper/{key}");
            wrapper["metadata"]["annotations"][key].as_str()
        };
        let resets = wrapper["status"]["resettingCount"].as_u64().unwrap_or(0);
        if resets < setting("retryLimit").map_or(3, |limit| limit.parse().unwrap()) {
            remove_child(&self.0, &wrapper);
            self.0.status(WRAPPER, name, json!({"resettingCount": resets + 1}));
            self.dispatch(name);
        } else if setting("deletionOnFailureGracePeriodDuration").is_some_and(|grace| grace != "0s")
        {
            self.fail(name, true);
        } else {
            self.expire(name);
        }
    }

    /// Ends the grace period of a failed wrapper: the child goes, with its result.
    #[track_caller]
    pub fn expire(&self, name: &str) {
        remove_child(&self.0, &self.0.get(WRAPPER, name));
        self.fail(name, false);
    }

    #[track_caller]
    fn fail(&self, name: &str, deployed: bool) {
        let conditions = conditions(deployed, "Failed", Some("InsufficientPodsReady"));
        self.0.status(WRAPPER, name, json!({"phase": "Failed", "conditions": conditions}));
    }
}

fn conditions(deployed: bool, reason: &str, fault: Option<&str>) -> Value {
    json!([
        condition("QuotaReserved", deployed, reason, ""),
        condition("ResourcesDeployed", deployed, reason, ""),
        condition("PodsReady", deployed && fault.is_none(), reason, ""),
        condition("Unhealthy", fault.is_some(), fault.unwrap_or(reason), ""),
    ])
}

/// AppWrapper v1beta1.
pub struct Mcad(Namespace);

impl Mcad {
    pub fn new(ns: &Namespace) -> Self {
        Self(ns.by("mcad-controller"))
    }

    #[track_caller]
    pub fn queue(&self, name: &str) {
        self.enter(name, "Pending", "Backoff", "Insufficient resources to dispatch AppWrapper.");
    }

    /// Creates the child.
    #[track_caller]
    pub fn dispatch(&self, name: &str) {
        let mut child = child_of(&self.0.get(WRAPPER, name), "appwrapper.mcad.ibm.com");
        child["metadata"]["labels"]["resourceName"] = name_of(&child).into();
        self.0.create(child);
        self.enter(name, "Running", "Dispatched", "");
    }

    /// Deletes the child, and queues the wrapper again.
    #[track_caller]
    pub fn preempt(&self, name: &str) {
        remove_child(&self.0, &self.0.get(WRAPPER, name));
        self.enter(name, "Pending", "PreemptCandidate", "Insufficient number of Running pods");
    }

    /// With `minAvailable` it takes a job's shutdown for a fault, and runs the job again.
    /// Without, it does nothing, and holds its quota for ever.
    #[track_caller]
    pub fn notice_shutdown(&self, name: &str) {
        if self.0.get(WRAPPER, name)["spec"]["schedulingSpec"]["minAvailable"].as_u64() > Some(0) {
            self.preempt(name);
            self.dispatch(name);
        }
    }

    #[track_caller]
    fn enter(&self, name: &str, state: &str, step: &str, message: &str) {
        let mut conditions = items(&self.0.get(WRAPPER, name)["status"]["conditions"]).to_vec();
        let time = now().replace('Z', ".000000Z");
        conditions.push(json!({
            "type": step,
            "status": "True",
            "message": message,
            "lastUpdateMicroTime": time,
            "lastTransitionMicroTime": time,
        }));
        let status = json!({
            "state": state,
            "queuejobstate": step,
            "canrun": state == "Running",
            "conditions": conditions,
        });
        self.0.status(WRAPPER, name, status);
    }
}

fn child_of(wrapper: &Value, label: &str) -> Value {
    let mut child = unwrap(wrapper).clone();
    child["metadata"]["labels"][label] = name_of(wrapper).into();
    child["metadata"]["ownerReferences"] = owned_by(wrapper);
    child
}

fn remove_child(ns: &Namespace, wrapper: &Value) {
    let child = unwrap(wrapper);
    ns.discard(text(&child["kind"]), name_of(child));
}
