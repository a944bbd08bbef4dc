//! Whether a workload starts now, waits its turn or never starts, by Kueue's own reasoning.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::capacity::{Pool, Room, Slot};
use super::{CLUSTER_QUEUE, FLAVOR, LOCAL_QUEUE, PRIORITY_CLASS, Queues, flavor, stoppage};
use crate::admission::{self, Admission, PRIORITY_LABEL, QUEUE_LABEL};
use crate::id::Id;
use crate::json::{items, text};
use crate::quantity::Quantity;
use crate::quota::{self, PodSet, Role};
use crate::ray::RayKind;
use crate::validate::suggest;

/// The LocalQueue that Kueue gives to whatever names none.
const DEFAULT_QUEUE: &str = "default";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fit {
    /// The quota is free.
    Now,
    /// It fits once others have finished.
    Waits,
    Never,
    /// Its queue or its priority class does not exist.
    Missing,
    Stopped,
    /// It names no queue, and a `default` LocalQueue will take it.
    Captured,
}

impl Fit {
    /// Whether someone has to act.
    pub fn is_problem(self) -> bool {
        !matches!(self, Self::Now | Self::Waits)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub fit: Fit,
    /// The LocalQueue.
    pub queue: String,
    /// Reads on from the workload's name: "needs 100 nvidia.com/gpu; queue main can give 64 at most".
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// A verdict, before it is given its queue.
struct Reason(Fit, String, Option<String>);

/// The quota that a workload takes.
type Claim = BTreeMap<Slot, Quantity>;

impl Queues {
    /// Judges a rendered or live manifest, wrapped or not, that holds no quota yet. None if Kueue
    /// plays no part in it, or too little is known.
    pub fn judge(&self, manifest: &Value) -> Option<Verdict> {
        self.assess(manifest).map(|(verdict, _)| verdict)
    }

    /// Like [`Self::judge`], and what fits takes its quota, so that the next is judged after it.
    pub fn enqueue(&mut self, manifest: &Value) -> Option<Verdict> {
        let (verdict, claim) = self.assess(manifest)?;
        let local = self.local_queue(text(&manifest["metadata"]["namespace"]), &verdict.queue);
        let name = local.map_or("", |local| text(&local["spec"]["clusterQueue"])).to_owned();
        if let Some(queue) = self.cluster_queues.get_mut(&name) {
            for (slot, amount) in claim {
                *queue.reserved.entry(slot).or_default() += amount;
            }
        }
        Some(verdict)
    }

    fn assess(&self, manifest: &Value) -> Option<(Verdict, Claim)> {
        let kind = Id::of(admission::unwrap(manifest))
            .ray_kind()
            .filter(|_| Admission::of(manifest) != Admission::Mcad)?;
        let namespace = text(&manifest["metadata"]["namespace"]);
        let named = manifest["metadata"]["labels"][QUEUE_LABEL].as_str();
        let queue = named.unwrap_or(DEFAULT_QUEUE);
        let mut claim = Claim::new();
        let Reason(fit, message, hint) = match (named, self.local_queue(namespace, queue)) {
            (None, local) => local.map(|_| captured(kind, manifest))?,
            (Some(_), None) => self.missing_queue(namespace, queue)?,
            (Some(_), Some(local)) => self.through(queue, local, manifest, &mut claim)?,
        };
        Some((Verdict { fit, queue: queue.into(), message, hint }, claim))
    }

    fn missing_queue(&self, namespace: &str, queue: &str) -> Option<Reason> {
        let message = format!("names the queue {queue}, which does not exist in {namespace}");
        let hint =
            alternatives(queue, self.names(namespace).collect(), "create a LocalQueue there");
        self.is_listed(LOCAL_QUEUE, namespace).then_some(Reason(Fit::Missing, message, Some(hint)))
    }

    fn through(
        &self,
        name: &str,
        local: &Value,
        manifest: &Value,
        claim: &mut Claim,
    ) -> Option<Reason> {
        let metadata = &manifest["metadata"];
        if let Some(class) = metadata["labels"][PRIORITY_LABEL].as_str()
            && self.is_listed(PRIORITY_CLASS, "")
            && !self.priority_classes.contains(class)
        {
            let known = self.priority_classes.iter().map(String::as_str).collect();
            let hint = alternatives(class, known, "create a WorkloadPriorityClass");
            return Some(Reason(
                Fit::Missing,
                format!("names the priority {class}, which does not exist"),
                Some(hint),
            ));
        }
        let behind = text(&local["spec"]["clusterQueue"]);
        let queue = self.cluster_queues.get(behind);
        if queue.is_none() && self.is_listed(CLUSTER_QUEUE, "") {
            let message =
                format!("waits in queue {name}, whose ClusterQueue {behind} does not exist");
            let known = self.cluster_queues.keys().map(String::as_str).collect();
            return Some(Reason(
                Fit::Missing,
                message,
                Some(alternatives(behind, known, "create it")),
            ));
        }
        let behind_stopped = queue.and_then(|queue| stoppage(&queue.object));
        let stopped = behind_stopped.map(|why| format!("whose ClusterQueue {behind} {why}"));
        if let Some(why) = stopped.or_else(|| stoppage(local).map(|why| format!("which {why}"))) {
            let hint = "ask the queue's owner to start it, or use another".to_owned();
            return Some(Reason(Fit::Stopped, format!("waits in queue {name}, {why}"), Some(hint)));
        }
        let (queue, namespace) = (queue?, text(&metadata["namespace"]));
        if flavor::excludes_namespace(&queue.object["spec"]["namespaceSelector"], namespace) {
            let message = format!("is in {namespace}, which ClusterQueue {behind} does not select");
            return Some(Reason(
                Fit::Never,
                message,
                Some("change its `namespaceSelector`; `{}` selects all".into()),
            ));
        }
        Some(self.fit(name, queue, &quota::charged(manifest), claim))
    }

    fn fit(&self, name: &str, queue: &Pool, sets: &[PodSet], claim: &mut Claim) -> Reason {
        let shortage = match self.assign(queue, sets, |room| room.free) {
            Ok(_)
                if queue.object["spec"]["queueingStrategy"] == "StrictFIFO"
                    && queue.pending() > 0 =>
            {
                let message = format!(
                    "fits, but queue {name} is strictly in order and has {} waiting",
                    queue.pending()
                );
                return Reason(Fit::Waits, message, None);
            }
            Ok(taken) => {
                *claim = taken;
                return Reason(Fit::Now, format!("fits in queue {name} now"), None);
            }
            Err(shortage) => shortage,
        };
        match self.assign(queue, sets, |room| room.ceiling) {
            Ok(_) => shortage.explain(Fit::Waits, name, sets),
            Err(shortage) => shortage.explain(Fit::Never, name, sets),
        }
    }

    /// Gives each pod set, for each group of resources, the first flavor that suits it and has room.
    fn assign(
        &self,
        queue: &Pool,
        sets: &[PodSet],
        room: impl Fn(Room) -> Quantity,
    ) -> Result<Claim, Shortage> {
        let groups = items(&queue.object["spec"]["resourceGroups"]);
        let covers = |group: &Value, resource: &str| {
            items(&group["coveredResources"]).iter().any(|it| it == resource)
        };
        let mut claim = Claim::new();
        for set in sets.iter().filter(|set| set.count > 0) {
            if let Some((resource, _)) = set
                .requests
                .iter()
                .find(|(name, _)| !groups.iter().any(|group| covers(group, name)))
            {
                return Err(Shortage::Uncovered(resource.into()));
            }
            for group in groups {
                let per_pod = set.requests.iter().chain([(quota::PODS, Quantity::whole(1))]);
                let needs = per_pod
                    .filter(|(name, _)| covers(group, name))
                    .map(|(name, each)| (name, each * set.count));
                let needs: Vec<_> = needs.collect();
                if !needs.is_empty() {
                    let flavor = self.pick(group, set, |flavor| {
                        needs.iter().find_map(|(resource, amount)| {
                            let slot = (flavor.to_owned(), (*resource).to_owned());
                            let needed = *amount + claim.get(&slot).copied().unwrap_or_default();
                            let room = room(self.room(queue, &slot)).max(Quantity::ZERO);
                            let has_choice = items(&group["flavors"]).len() > 1;
                            (needed > room).then_some(Lack { slot, needed, room, has_choice })
                        })
                    })?;
                    for (resource, amount) in needs {
                        *claim.entry((flavor.into(), resource.into())).or_default() += amount;
                    }
                }
            }
        }
        Ok(claim)
    }

    fn pick<'a>(
        &self,
        group: &'a Value,
        set: &PodSet,
        lack: impl Fn(&str) -> Option<Lack>,
    ) -> Result<&'a str, Shortage> {
        let (mut objections, mut lacks) = (Vec::new(), Vec::new());
        for name in items(&group["flavors"]).iter().map(|flavor| text(&flavor["name"])) {
            let objection = match self.flavors.get(name) {
                Some(flavor) => flavor::objection(flavor, &set.template["spec"]),
                None => self.is_listed(FLAVOR, "").then(|| "does not exist".into()),
            };
            match (objection, lack(name)) {
                (Some(objection), _) => objections.push(format!("{name} {objection}")),
                (None, Some(lack)) => lacks.push(lack),
                (None, None) => return Ok(name),
            }
        }
        let closest = lacks.into_iter().min_by_key(|lack| lack.needed - lack.room).map(Box::new);
        Err(closest.map_or(Shortage::NoFlavor(set.name.into(), objections), Shortage::Quota))
    }
}

enum Shortage {
    /// A resource that the queue has no quota for.
    Uncovered(String),
    /// A pod set, and what rules out each flavor for it.
    NoFlavor(String, Vec<String>),
    Quota(Box<Lack>),
}

struct Lack {
    slot: Slot,
    needed: Quantity,
    room: Quantity,
    /// Whether the resource comes in other flavors too.
    has_choice: bool,
}

impl Shortage {
    fn explain(self, fit: Fit, queue: &str, sets: &[PodSet]) -> Reason {
        let (message, hint) = match self {
            Self::Uncovered(resource) => (
                format!("asks for {resource}, which queue {queue} does not cover"),
                "drop the request, or add it to the ClusterQueue's `coveredResources`",
            ),
            Self::NoFlavor(set, objections) => (
                format!("has no flavor for `{set}` in queue {queue}: {}", objections.join("; ")),
                "change its `nodeSelector`, `affinity` or `tolerations`",
            ),
            Self::Quota(lack) => {
                let Lack { slot: (flavor, resource), needed, room, has_choice } = *lack;
                // With one flavor, the later pod sets are bound for the same quota.
                let total = quota::total(sets).get(&resource);
                let needed = if has_choice { needed } else { needed.max(total) };
                let submitter = sets
                    .iter()
                    .find(|set| set.role == Role::Submitter)
                    .map(|set| set.requests.get(&resource));
                let note =
                    match submitter.filter(|share| needed == total && needed - *share <= room) {
                        Some(share) => format!(", {} of it for the submitter", share.rounded()),
                        None => String::new(),
                    };
                let flavor =
                    if has_choice { format!(" of flavor {flavor}") } else { String::new() };
                let needs = format!("needs {} {resource}{flavor}{note}", needed.rounded());
                if fit == Fit::Waits {
                    return Reason(
                        fit,
                        format!(
                            "{needs}; queue {queue} has {} free, so it waits its turn",
                            room.rounded()
                        ),
                        None,
                    );
                }
                (
                    format!("{needs}; queue {queue} can give {} at most", room.rounded()),
                    "ask for less, or use a queue with more quota",
                )
            }
        };
        Reason(fit, message, Some(hint.into()))
    }
}

fn captured(kind: RayKind, manifest: &Value) -> Reason {
    let job = quota::job_spec(kind, manifest);
    let consequence = if job.is_some_and(quota::selects_cluster) {
        "suspend it, which fails a job on an existing cluster"
    } else {
        "queue it"
    };
    let message = format!(
        "names no queue, but the LocalQueue `{DEFAULT_QUEUE}` in its namespace will {consequence}"
    );
    Reason(
        Fit::Captured,
        message,
        Some("give it a queue in `policy`, or rename that LocalQueue".into()),
    )
}

fn alternatives(wanted: &str, known: Vec<&str>, otherwise: &str) -> String {
    match suggest(wanted, known.iter().copied()) {
        _ if known.is_empty() => format!("there is none yet: {otherwise}"),
        Some(guess) => format!("{guess} (one of: {})", known.join(", ")),
        None => format!("use one of: {}", known.join(", ")),
    }
}
