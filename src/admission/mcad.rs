//! `admission: mcad`: the Ray object as the only item of an AppWrapper v1beta1.

use serde_json::{Value, json};

use super::{Admission, appwrapper, edit, kueue};
use crate::diagnostic::Finding;
use crate::json::text;
use crate::policy::{Choices, Placement, Policy};
use crate::quota::{self, Measure};
use crate::ray::{self, RayKind};
use crate::validate::{Report, names};

/// MCAD counts a wrapper's pods by this label, and cannot find Ray's templates to add it.
pub const POD_LABEL: &str = "appwrapper.mcad.ibm.com";
/// InstaScale's machine types, in the order of `custompodresources`.
pub const INSTANCES_LABEL: &str = "orderedinstance";

pub fn dress(
    kind: RayKind,
    mut object: Value,
    placement: &Placement,
    choices: &Choices,
    policy: &Policy,
) -> Value {
    let is_kueues = |key: &str| key.starts_with(kueue::PREFIX);
    edit::take_metadata(&mut object, "labels", is_kueues);
    edit::take_metadata(&mut object, "annotations", is_kueues);
    edit::remove_suspend(kind, &mut object);
    let name = object["metadata"]["name"].clone();
    let label_pods =
        |template: &mut Value| template["metadata"]["labels"][POD_LABEL] = name.clone();
    edit::ray_groups(kind, &mut object, |group| label_pods(&mut group["template"]));
    if let Some(submitter) =
        object["spec"].get_mut("submitterPodTemplate").filter(|it| it.is_object())
    {
        label_pods(submitter);
    }

    let mut wrapper = edit::wrapper_for(&mut object, Admission::Mcad, |key| key == INSTANCES_LABEL);
    if let Ok(Some(types)) = instance_types(kind, &object, choices) {
        wrapper["metadata"]["labels"][INSTANCES_LABEL] = types.into();
    }
    if let Some(priority) = placement.priority.as_deref().and_then(|name| priority(name, policy)) {
        wrapper["spec"]["priority"] = priority.into();
    }
    if let Some(scheduling) = &choices.scheduling {
        wrapper["spec"]["schedulingSpec"] = scheduling.clone();
    }
    let sets = quota::pod_sets(&object, Measure::Smallest);
    let resources = sets
        .iter()
        .map(|set| json!({"replicas": set.count, "requests": set.requests, "limits": set.limits}));
    let resources = resources.collect();
    let item = edit::map([
        ("replicas", 1.into()),
        ("custompodresources", resources),
        ("generictemplate", object),
    ]);
    wrapper["spec"]["resources"]["GenericItems"] = vec![item].into();
    wrapper
}

pub fn check(
    kind: RayKind,
    placement: &Placement,
    choices: &Choices,
    policy: &Policy,
    report: &mut Report,
) {
    appwrapper::check_outcome_is_kept(report);
    if let Some(name) =
        placement.priority.as_deref().filter(|name| priority(name, policy).is_none())
    {
        let message = format!("MCAD's priorities are numbers, and `{name}` is not one");
        let hint = format!("write a number, or give it one: `policy.priorities: {{{name}: 10}}`");
        report.push(Finding::error("/priority", message).hint(hint));
    }
    if let Err(finding) = instance_types(kind, report.object(), choices) {
        report.push(finding);
    }
    if kind == RayKind::Job
        && choices.scheduling.as_ref().is_some_and(|it| it["minAvailable"].as_u64() > Some(0))
    {
        let message =
            "with `minAvailable`, MCAD would run this job again when its cluster shuts down";
        report.push(Finding::error("/admission", message).hint("remove it from `schedulingSpec`"));
    }
}

fn priority(name: &str, policy: &Policy) -> Option<i32> {
    // Work with no priority has 0. A policy's own scale is never mixed with this one.
    let usual = [("low", -10), ("normal", 0), ("medium", 0), ("high", 10)];
    let usual = usual.iter().find(|(word, _)| *word == name && policy.priorities.is_empty());
    let number = policy.priorities.get(name).or(usual.map(|(_, number)| number));
    number.copied().or_else(|| name.parse().ok())
}

/// InstaScale pairs types with pod sets by position, so either all have one or none has.
fn instance_types(
    kind: RayKind,
    object: &Value,
    choices: &Choices,
) -> Result<Option<String>, Finding> {
    let any_chosen =
        choices.head_instance_type.is_some() || !choices.group_instance_types.is_empty();
    let Some(cluster) = kind.cluster_spec(object).filter(|_| any_chosen) else { return Ok(None) };
    let refuse = |message: String| Finding::error("/instanceType", message);
    let workers = ray::worker_groups(cluster).iter().map(|group| {
        let name = text(&group["groupName"]);
        (name, choices.group_instance_types.get(name))
    });
    let mut types = Vec::new();
    for (name, chosen) in [("head", choices.head_instance_type.as_ref())].into_iter().chain(workers)
    {
        match chosen {
            Some(chosen) if !chosen.contains('_') => types.push(chosen.as_str()),
            Some(chosen) => {
                return Err(refuse(format!("InstaScale would split `{chosen}` at its `_`")));
            }
            None => {
                let finding = refuse(format!("`{name}` has no `instanceType`"));
                return Err(finding.hint("InstaScale needs one for the head and for every group"));
            }
        }
    }
    let label = types.join("_");
    match names::is_label_value(&label) {
        true => Ok(Some(label)),
        false => Err(refuse(format!("`{label}` does not fit InstaScale's label"))
            .hint(names::LABEL_VALUE_RULE)),
    }
}
