//! Whether a workload starts now, waits its turn or never starts, by Kueue's own reasoning.

use serde::Serialize;
use serde_json::Value;

use super::assign::Claim;
use super::{CLUSTER_QUEUE, LOCAL_QUEUE, PRIORITY_CLASS, Queues, flavor, stoppage};
use crate::admission::{self, Admission, PRIORITY_LABEL, QUEUE_LABEL};
use crate::id::Id;
use crate::json::text;
use crate::quota;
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
    /// The resource that it can never get. Kueue's configuration, which is not read, may have it
    /// ignore that one or count it as another.
    #[serde(skip)]
    pub uncovered: Option<String>,
}

/// A verdict, before it is given its queue.
pub(super) struct Reason {
    pub fit: Fit,
    pub message: String,
    pub hint: Option<String>,
    pub uncovered: Option<String>,
}

impl Reason {
    pub fn new(fit: Fit, message: String) -> Self {
        Self { fit, message, hint: None, uncovered: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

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
        let Reason { fit, message, hint, uncovered } =
            match (named, self.local_queue(namespace, queue)) {
                (None, local) => local.map(|_| captured(kind, manifest))?,
                (Some(_), None) => self.missing_queue(namespace, queue)?,
                (Some(_), Some(local)) => self.through(queue, local, manifest, &mut claim)?,
            };
        Some((Verdict { fit, queue: queue.into(), message, hint, uncovered }, claim))
    }

    fn missing_queue(&self, namespace: &str, queue: &str) -> Option<Reason> {
        let message = format!("names the queue {queue}, which does not exist in {namespace}");
        let hint =
            alternatives(queue, self.names(namespace).collect(), "create a LocalQueue there");
        self.is_listed(LOCAL_QUEUE, namespace)
            .then_some(Reason::new(Fit::Missing, message).hint(hint))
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
            return Some(
                Reason::new(
                    Fit::Missing,
                    format!("names the priority {class}, which does not exist"),
                )
                .hint(hint),
            );
        }
        let behind = text(&local["spec"]["clusterQueue"]);
        let queue = self.cluster_queues.get(behind);
        if queue.is_none() && self.is_listed(CLUSTER_QUEUE, "") {
            let message =
                format!("waits in queue {name}, whose ClusterQueue {behind} does not exist");
            let known = self.cluster_queues.keys().map(String::as_str).collect();
            return Some(Reason::new(Fit::Missing, message).hint(alternatives(
                behind,
                known,
                "create it",
            )));
        }
        let behind_stopped = queue.and_then(|queue| stoppage(&queue.object));
        let stopped = behind_stopped.map(|why| format!("whose ClusterQueue {behind} {why}"));
        if let Some(why) = stopped.or_else(|| stoppage(local).map(|why| format!("which {why}"))) {
            let hint = "ask the queue's owner to start it, or use another".to_owned();
            return Some(
                Reason::new(Fit::Stopped, format!("waits in queue {name}, {why}")).hint(hint),
            );
        }
        let (queue, namespace) = (queue?, text(&metadata["namespace"]));
        if flavor::excludes_namespace(&queue.object["spec"]["namespaceSelector"], namespace) {
            let message = format!("is in {namespace}, which ClusterQueue {behind} does not select");
            return Some(
                Reason::new(Fit::Never, message)
                    .hint("change its `namespaceSelector`; `{}` selects all"),
            );
        }
        Some(self.fit(name, queue, &quota::charged(manifest), claim))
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
    Reason::new(Fit::Captured, message)
        .hint("give it a queue in `policy`, or rename that LocalQueue")
}

fn alternatives(wanted: &str, known: Vec<&str>, otherwise: &str) -> String {
    match suggest(wanted, known.iter().copied()) {
        _ if known.is_empty() => format!("there is none yet: {otherwise}"),
        Some(guess) => format!("{guess} (one of: {})", known.join(", ")),
        None => format!("use one of: {}", known.join(", ")),
    }
}
