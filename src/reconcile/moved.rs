//! An environment with no state may have left it behind, when its namespace, its project or its
//! own name changed. Starting afresh would then run every job again, and orphan what lives.

use std::collections::BTreeSet;

use crate::cluster::{Cluster, Store};
use crate::desired::{Desired, Target};
use crate::error::{Context, Error, Result};
use crate::json::Digest;
use crate::project::Project;
use crate::source::{MARKER, Source};

/// How far back git is searched for earlier settings.
const COMMITS_SEARCHED: usize = 200;
const LARGEST_SETTINGS: u64 = 1 << 20;

/// Refuses if this repository's state for the environment is in another place. Where that cannot
/// be told, it refuses only if there are jobs.
pub(super) async fn refuse_if_moved(
    cluster: &Cluster,
    source: &Source,
    desired: &Desired,
) -> Result<()> {
    let target = &desired.target;
    let unsure = |cause: Error| match desired.workloads.iter().any(|it| it.id.is_job()) {
        true => Err(doubt(target, &cause)),
        false => Ok(()),
    };
    let (history, now) = (source.clone(), target.clone());
    let reading = tokio::task::spawn_blocking(move || earlier_targets(&history, &now));
    let earlier = match reading.await.context(|| "cannot read git")? {
        Ok(earlier) => earlier,
        Err(cause) => return unsure(cause),
    };
    for place in earlier {
        match Store::new(cluster.clone(), &place).read_head().await {
            Ok(Some(head)) if head.repository.as_ref().is_none_or(|it| source.is(it)) => {
                return Err(refusal(&place, target));
            }
            Ok(_) => {}
            Err(failure) if failure.is_forbidden() => unsure(failure.into())?,
            Err(failure) => return Err(failure.into()),
        }
    }
    Ok(())
}

/// Where else the environment has been, latest first. This blocks.
fn earlier_targets(source: &Source, target: &Target) -> Result<Vec<Target>> {
    if source.ancestry().next().is_none() {
        return Ok(Vec::new());
    }
    let current = Project::load(source.tree())?;
    // Someone who has placed it with `--set` wants a copy of their own.
    if place(&current.target(&target.environment)?) != place(target) {
        return Ok(Vec::new());
    }
    let source = source.with_ancestors(COMMITS_SEARCHED)?;
    let commits = source.ancestry().take(COMMITS_SEARCHED);
    let mut seen = BTreeSet::new();
    let mut places = BTreeSet::from([place(target)]);
    let mut earlier = Vec::new();
    for then in commits.filter_map(|commit| source.at_if_present(&commit).ok()?) {
        let is_news = settings(&then).is_some_and(|digest| seen.insert(digest));
        let Some(project) = is_news.then(|| Project::load(then.tree()).ok()).flatten() else {
            continue;
        };
        for name in project.environments() {
            let Ok(was) = project.target(name) else { continue };
            let is_renamed =
                !current.environments().contains(name) && was.namespace == target.namespace;
            if (*name == target.environment || is_renamed) && places.insert(place(&was)) {
                earlier.push(was);
            }
        }
    }
    Ok(earlier)
}

fn place(target: &Target) -> [String; 3] {
    [&target.state_namespace, &target.project, &target.environment].map(String::clone)
}

/// Equal for commits whose rayform.yaml and environments are.
fn settings(source: &Source) -> Option<Digest> {
    let project = source.tree().read(MARKER, LARGEST_SETTINGS).ok()??;
    let environments = source.tree().list("environments").ok()??;
    environments.iter().try_fold(Digest::of(project), |sum, file| {
        Some(sum.and(&file.path).and(file.version?.0.to_le_bytes()))
    })
}

fn refusal(was: &Target, now: &Target) -> Error {
    let settings = [
        (
            &was.state_namespace,
            &now.state_namespace,
            format!("set `stateNamespace: {}`", was.state_namespace),
        ),
        (&was.project, &now.project, format!("keep `project: {}`", was.project)),
        (
            &was.environment,
            &now.environment,
            format!("keep the environment's name, {}", was.environment),
        ),
    ];
    let remedies =
        settings.into_iter().filter(|(was, now, _)| was != now).map(|(.., remedy)| remedy);
    Error::new(format!(
        "the state of environment {} of project {} is in namespace {}, and without it every job would run again",
        was.environment, was.project, was.state_namespace
    ))
    .hint(format!(
        "{}; or leave that state and its workloads behind, with `rayform sync --fresh`",
        remedies.collect::<Vec<_>>().join(" and ")
    ))
}

fn doubt(target: &Target, cause: &Error) -> Error {
    Error::new(format!(
        "environment {} has no state in namespace {}, and may have left it behind in a move: {cause}",
        target.environment, target.state_namespace
    ))
    .hint("if this is its first sync, run `rayform sync --fresh` once; if it has moved, set `stateNamespace` to its old namespace")
}
