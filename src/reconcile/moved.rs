//! An environment with no state may have left it behind, when its namespace, its project or its
//! own name changed. Starting afresh would then run every job again, and orphan what lives.

use std::collections::BTreeSet;

use crate::cluster::{Cluster, Store};
use crate::desired::Target;
use crate::error::{Context, Error, Result};
use crate::json::Digest;
use crate::project::Project;
use crate::source::{Identity, MARKER, Source};

/// How far back git is searched for earlier settings.
const COMMITS_SEARCHED: usize = 200;
const LARGEST_SETTINGS: u64 = 1 << 20;

/// Refuses if this repository's state for the environment is found in another place.
pub(super) async fn refuse_if_moved(
    cluster: &Cluster,
    source: &Source,
    target: &Target,
) -> Result<()> {
    let (history, now) = (source.clone(), target.clone());
    let reading =
        tokio::task::spawn_blocking(move || (earlier_targets(&history, &now), history.identity()));
    let (earlier, identity) = reading.await.context(|| "cannot read git")?;
    for place in earlier {
        // An account cannot have synced where it may not read.
        let heads = Store::new(cluster.clone(), &place).namesakes(&place.state_namespace).await?;
        if heads.iter().any(|(_, head)| head.repository.as_ref().is_none_or(|it| source.is(it))) {
            return Err(refusal(&place, target));
        }
    }
    // A shallow clone has no earlier settings to go by.
    if identity.root_commit.is_none() && identity.remote.is_some() {
        let is_ours =
            |it: Identity| (&it.remote, &it.folder) == (&identity.remote, &identity.folder);
        for (state_namespace, head) in Store::new(cluster.clone(), target).namesakes("").await? {
            if state_namespace != target.state_namespace && head.repository.is_some_and(is_ours) {
                return Err(refusal(&Target { state_namespace, ..target.clone() }, target));
            }
        }
    }
    Ok(())
}

/// Where else the environment has been, latest first. This blocks.
fn earlier_targets(source: &Source, target: &Target) -> Vec<Target> {
    let current =
        Project::load(source.tree()).map(|it| it.environments().to_vec()).unwrap_or_default();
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
            let is_renamed = !current.contains(name) && was.namespace == target.namespace;
            if (*name == target.environment || is_renamed) && places.insert(place(&was)) {
                earlier.push(was);
            }
        }
    }
    earlier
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
