//! How a source stands to what was synced before: its order, its approvals, and the pins.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::compare::Fingerprint;
use crate::desired::{Desired, Workload};
use crate::error::{Error, Result};
use crate::id::Id;
use crate::json::Digest;
use crate::ledger::Head;
use crate::plan::REMOVED;
use crate::project::Project;
use crate::source::{Identity, Order, Revision, Source};

pub(super) struct Standing {
    /// What git asks for, with the pins applied.
    pub desired: Arc<Desired>,
    /// A newer commit has been synced, so this one is not.
    pub overtaken_by: Option<String>,
    pub unproved: Option<String>,
    pub trailers: BTreeMap<Id, Digest>,
    /// Why there may be trailers that could not be read.
    pub unread_history: Option<Error>,
    /// Pinned workloads whose commit could not be rendered.
    pub failed: BTreeMap<Id, Error>,
    /// What to record, where that differs from what is recorded.
    pub commit: Option<String>,
    pub repository: Option<Identity>,
}

/// Earlier commits as rendered, which never change.
pub(super) type Renders = BTreeMap<String, Arc<Desired>>;

/// Reads git, and so blocks.
pub(super) fn judge(
    source: &Source,
    revision: &Revision,
    desired: Arc<Desired>,
    head: &Head,
    renders: &mut Renders,
) -> Result<Standing> {
    let target = &desired.target;
    if let Some(other) = head.repository.as_ref().filter(|recorded| !source.is(recorded)) {
        let other = other.remote.as_ref().map(|remote| format!(" ({remote})")).unwrap_or_default();
        return Err(Error::new(format!(
            "environment {} of project {} is deployed from another repository{other}",
            target.environment, target.project
        ))
        .hint("syncing this one would prune its workloads; give this one another `project` in rayform.yaml"));
    }

    let order = match (&head.commit, &revision.commit) {
        (None, _) => Order::Newer,
        (Some(recorded), Some(commit)) if recorded == commit => Order::Same,
        (Some(recorded), _) => source.order(recorded),
    };
    let is_exact = !revision.dirty && !desired.overridden;
    let unproved = head.commit.as_ref().and_then(|recorded| match order {
        _ if revision.commit.is_none() => Some("these files are not from a commit".into()),
        Order::Older => Some(format!("the newer commit {recorded:.8} has been synced")),
        _ if revision.dirty => Some("the working tree has uncommitted changes".into()),
        _ if desired.overridden => Some("--set is not in git".into()),
        Order::Unproved { tip: false } => {
            Some(format!("this commit is not known to follow {recorded:.8}, which was synced last"))
        }
        _ => None,
    });
    let advances =
        matches!(order, Order::Newer | Order::Unproved { tip: true }) && revision.commit.is_some();
    let is_recorded = advances && is_exact;

    let (trailers, unread_history) = match order {
        _ if advances => match source.deepened(head.commit.as_deref(), &target.environment) {
            Ok(whole) => (trailers(&whole, head, &target.environment)?, None),
            Err(why) => (trailers(source, head, &target.environment)?, Some(why)),
        },
        Order::Unproved { .. } if !source.approvals(None, &target.environment)?.is_empty() => {
            let why = "this commit's trailer does not count, since it is not known to follow the one \
                       synced last; a shallow clone must reach its remote to prove that";
            (BTreeMap::new(), Some(Error::new(why)))
        }
        _ => Default::default(),
    };
    let mut standing = Standing {
        desired: desired.clone(),
        overtaken_by: head.commit.clone().filter(|_| order == Order::Older),
        unproved,
        trailers,
        unread_history,
        failed: BTreeMap::new(),
        commit: revision.commit.clone().filter(|_| is_recorded),
        repository: (is_recorded && head.repository.is_none()).then(|| source.identity()),
    };
    pin(&mut standing, source, head, renders)?;
    Ok(standing)
}

/// What a source asks of an environment; nothing if it has no such environment.
pub fn render(source: Option<Source>, environment: &str) -> Result<Desired> {
    let Some(source) = source else { return Ok(Desired::default()) };
    let project = Project::load(source.tree())?;
    if !project.environments().iter().any(|known| known == environment) {
        return Ok(Desired::default());
    }
    Ok(project.render(environment, &[])?)
}

/// A trailer approves what its own commit changed, at that commit's content.
fn trailers(source: &Source, head: &Head, environment: &str) -> Result<BTreeMap<Id, Digest>> {
    let mut approved = BTreeMap::new();
    for (commit, parent) in source.approvals(head.commit.as_deref(), environment)? {
        let at = |commit: &str| render(source.at_if_present(commit)?, environment);
        // Unless both are here and render, nothing tells what the commit caused.
        let (Ok(after), Ok(before)) =
            (at(&commit), parent.as_deref().map_or_else(|| Ok(Desired::default()), at))
        else {
            continue;
        };
        for workload in &after.workloads {
            if before.get(&workload.id).is_none_or(|earlier| may_disturb(earlier, workload)) {
                approved.insert(workload.id.clone(), workload.content());
            }
        }
        let removed =
            before.workloads.iter().filter(|it| after.is_complete() && after.get(&it.id).is_none());
        approved.extend(removed.map(|workload| (workload.id.clone(), REMOVED)));
    }
    Ok(approved)
}

/// Whether the step from one definition to the next is more than a new label or a new spelling.
fn may_disturb(before: &Workload, after: &Workload) -> bool {
    let gist = |workload: &Workload| {
        let rendered = workload.id.ray_kind().map(|kind| Fingerprint::of(workload, kind).rendered);
        (rendered, workload.lifecycle.token(), workload.lifecycle.suspend)
    };
    (before.content(), before.lifecycle.suspend) != (after.content(), after.lifecycle.suspend)
        && gist(before) != gist(after)
}

/// Swaps in each pinned workload's earlier definition. Jobs are left as they are.
fn pin(standing: &mut Standing, source: &Source, head: &Head, renders: &mut Renders) -> Result<()> {
    let single: Vec<_> =
        head.exceptions.iter().filter_map(|it| Some((&it.id, it.pinned.as_ref()?))).collect();
    renders.retain(|commit, _| {
        head.pinned.as_ref() == Some(commit) || single.iter().any(|(_, pinned)| *pinned == commit)
    });
    if head.pinned.is_none() && single.is_empty() {
        return Ok(());
    }
    let current = standing.desired.clone();
    let mut at = |commit: &String| -> Result<Arc<Desired>> {
        if !renders.contains_key(commit) {
            let rendered = source
                .at(commit)
                .and_then(|source| render(Some(source), &current.target.environment));
            let rendered = rendered.map_err(|cause| {
                Error::new(format!("cannot render the pinned commit {commit:.8}: {cause}"))
                    .hint("fetch that commit, or unpin with `rayform resume`")
            })?;
            renders.insert(commit.clone(), Arc::new(rendered));
        }
        Ok(renders[commit].clone())
    };

    let mut desired = Desired::clone(&current);
    let mut workloads = BTreeMap::new();
    let mut take = |from: &Desired, workload: &Arc<Workload>| {
        let files = workload.lifecycle.files.iter().filter_map(|id| from.get(id));
        workloads.extend(files.chain([workload]).map(|it| (it.id.clone(), it.clone())));
    };
    let earlier = head.pinned.as_ref().map(&mut at).transpose()?;
    if let Some(earlier) = &earlier {
        (desired.invalid, desired.diagnostics) =
            (earlier.invalid.clone(), earlier.diagnostics.clone());
    }
    for (from, wants_jobs) in [(earlier.as_ref().unwrap_or(&current), false), (&current, true)] {
        let wanted = from
            .workloads
            .iter()
            .filter(|it| it.id.is_job() == wants_jobs && !it.lifecycle.generated);
        wanted.for_each(|workload| take(from, workload));
    }
    let mut pinned = BTreeSet::new();
    for (id, commit) in single.into_iter().filter(|(id, _)| !id.is_job()) {
        let found = at(commit).and_then(|earlier| {
            let workload = earlier.get(id).ok_or_else(|| {
                Error::new(format!(
                    "{id} is pinned to {commit:.8}, which has no valid definition of it"
                ))
            })?;
            take(&earlier, workload);
            Ok(())
        });
        match found {
            Ok(()) => drop(pinned.insert(id)),
            Err(error) => drop(standing.failed.insert(id.clone(), error)),
        }
    }
    desired.invalid.retain(|id| !pinned.contains(id));
    desired.workloads = workloads.into_values().collect();
    standing.desired = Arc::new(desired);
    Ok(())
}
