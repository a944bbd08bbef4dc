//! Decides a Ray object's admission mode, queue and priority.

use serde_json::Value;

use super::{Choices, Patterns, Policy, Rule};
use crate::admission::{Admission, PRIORITY_LABEL, QUEUE_LABEL};
use crate::diagnostic::Finding;
use crate::quota;
use crate::ray::RayKind;
use crate::validate::{self, Report, names};

/// Where a workload waits for its turn.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub admission: Admission,
    pub queue: Option<String>,
    pub priority: Option<String>,
}

/// `queue` or `priority`: a setting that a workload can also ask for with one of Kueue's labels.
struct Setting<'a> {
    key: &'static str,
    given: Option<&'a str>,
    allowed: &'a Patterns,
    chosen: Option<&'a str>,
    label: &'a Value,
}

impl Policy {
    pub fn place(&self, kind: RayKind, choices: &Choices, report: &mut Report) -> Placement {
        let object = report.object();
        let labels = &object["metadata"]["labels"];
        let rule = self.rules.iter().find(|rule| rule.matching.holds_for(object));
        let given_priority =
            rule.and_then(|rule| rule.priority.as_ref()).or(self.priority.as_ref());
        let queue = Setting {
            key: "queue",
            given: rule.and_then(|rule| rule.queue.as_deref()).or(self.queue.as_deref()),
            allowed: &self.allow.queue,
            chosen: choices.queue.as_deref(),
            label: &labels[QUEUE_LABEL],
        };
        let priority = Setting {
            key: "priority",
            given: given_priority.map(|word| word.0.as_str()),
            allowed: &self.allow.priority,
            chosen: choices.priority.as_deref(),
            label: &labels[PRIORITY_LABEL],
        };

        let admission = self.admission_of(kind, rule, choices, &queue, report);
        let uses_kueue = matches!(admission, Admission::Kueue | Admission::AppWrapper);
        if !uses_kueue && queue.label.is_string() {
            let message = "the queue label is left out: Kueue does not admit this workload here";
            let hint = "`policy.admission` in the environment decides what is queued";
            report.warning(queue.label, message).hint(hint);
        }
        for (_, template) in validate::pod_templates(kind, object) {
            queue.judge_label(&template["metadata"]["labels"][QUEUE_LABEL], report);
            priority.judge_label(&template["metadata"]["labels"][PRIORITY_LABEL], report);
        }
        let given = rule.and_then(|rule| rule.admission).unwrap_or(self.admission);
        let is_unqueued_by_choice = choices.admission == Some(Admission::None)
            && self.allow.admission.contains(&Admission::None);
        if matches!(given, Admission::Kueue | Admission::AppWrapper)
            && matches!(admission, Admission::None | Admission::AppWrapper)
            && !is_unqueued_by_choice
        {
            refuse_uncharged_gpus(&object["spec"]["submitterPodTemplate"], report);
        }
        let placement = Placement {
            admission,
            queue: uses_kueue.then(|| queue.settle(report)).flatten(),
            priority: (admission != Admission::None).then(|| priority.settle(report)).flatten(),
        };
        if uses_kueue && placement.priority.is_none() {
            // With no priority label, Kueue takes the priority from the pods.
            for (_, template) in validate::pod_templates(kind, object) {
                priority.judge_label(&template["spec"]["priorityClassName"], report);
            }
        }
        placement
    }

    /// Other kinds are not queued by rayform, but they may not queue themselves where they like.
    pub fn judge_companion_labels(&self, report: &mut Report) {
        let labels = &report.object()["metadata"]["labels"];
        let priority = self.priority.as_ref().map(|word| word.0.as_str());
        for (key, given, allowed, label) in [
            ("queue", self.queue.as_deref(), &self.allow.queue, &labels[QUEUE_LABEL]),
            ("priority", priority, &self.allow.priority, &labels[PRIORITY_LABEL]),
        ] {
            Setting { key, given, allowed, chosen: None, label }.judge_label(label, report);
        }
    }

    fn admission_of(
        &self,
        kind: RayKind,
        rule: Option<&Rule>,
        choices: &Choices,
        queue: &Setting,
        report: &mut Report,
    ) -> Admission {
        let object = report.object();
        let given = rule.and_then(|rule| rule.admission).unwrap_or(self.admission);
        let asks_for_queue = queue.chosen.is_some()
            || queue.label.is_string()
            || choices.admission == Some(Admission::Kueue)
            || rule.is_some_and(|rule| {
                rule.queue.is_some() || rule.admission == Some(Admission::Kueue)
            });
        let on_existing_cluster = kind == RayKind::Job
            && quota::selects_cluster(&object["spec"])
            && kind.cluster_spec(object).is_none();
        let in_effect = |mode| match (kind, mode) {
            (RayKind::Service, Admission::Kueue | Admission::AppWrapper) if asks_for_queue => {
                Admission::Kueue
            }
            (RayKind::Service, _) => Admission::None,
            (_, Admission::Kueue | Admission::AppWrapper) if on_existing_cluster => Admission::None,
            _ => mode,
        };
        let allows = |mode| self.allow.admission.contains(&mode);
        let by_label =
            given == Admission::None && queue.label.is_string() && allows(Admission::Kueue);
        let Some(chosen) = choices.admission.or(by_label.then_some(Admission::Kueue)) else {
            return in_effect(given);
        };
        if in_effect(chosen) == in_effect(given) || allows(chosen) {
            return in_effect(chosen);
        }
        let options = self.allow.admission.iter().map(|mode| mode.as_str());
        report.push(refusal("admission", chosen.as_str(), Some(given.as_str()), options));
        in_effect(given)
    }
}

/// Kueue does not charge for the submitter of a wrapped job, or of one on an existing cluster.
fn refuse_uncharged_gpus(submitter: &Value, report: &mut Report) {
    if !quota::plain_pod_set("submitter", 1, submitter).requests.gpus().is_zero() {
        let message = "the queue is not charged for this job's submitter, so that cannot have GPUs";
        report
            .error(submitter, message)
            .hint("the entrypoint runs on the cluster: give them to the head or a group");
    }
}

impl Setting<'_> {
    fn permits(&self, value: &str) -> bool {
        self.given == Some(value) || self.allowed.matches(value)
    }

    fn refusal(&self, value: &str) -> Finding {
        refusal(self.key, value, self.given, self.allowed.0.iter().map(|word| word.0.as_str()))
    }

    fn judge_label(&self, label: &Value, report: &mut Report) {
        if let Some(value) = label.as_str().filter(|value| !self.permits(value)) {
            let pointer = report.pointer_to(label);
            report.push(Finding { pointer, ..self.refusal(value) });
        }
    }

    fn settle(&self, report: &mut Report) -> Option<String> {
        let key = self.key;
        match (self.chosen, self.label.as_str()) {
            (Some(chosen), Some(label)) if chosen != label => {
                let message = format!("the label says `{label}`, but `{key}` says `{chosen}`");
                report.error(self.label, message).hint("remove the label");
            }
            (Some(chosen), _) if !self.permits(chosen) => report.push(self.refusal(chosen)),
            (Some(_), _) => {}
            (None, _) => self.judge_label(self.label, report),
        }
        let value = self.chosen.or(self.label.as_str()).or(self.given)?;
        // MCAD's priorities are numbers, and may be negative.
        if let Some(fault) = names::queue_fault(value).filter(|_| value.parse::<i32>().is_err()) {
            report.push(Finding::error(format!("/{key}"), fault));
        }
        Some(value.to_owned())
    }
}

fn refusal<'a>(
    key: &str,
    value: &str,
    given: Option<&'a str>,
    allowed: impl Iterator<Item = &'a str>,
) -> Finding {
    let options: Vec<_> =
        given.into_iter().chain(allowed.filter(|name| Some(*name) != given)).collect();
    let instead = match options.as_slice() {
        [] => "remove it".to_owned(),
        options => format!("use {}", options.join(" or ")),
    };
    let message = format!("this environment does not allow the {key} `{value}`");
    let hint = format!("{instead}, or add it to `policy.allow.{key}`");
    Finding::error(format!("/{key}"), message).hint(hint)
}
