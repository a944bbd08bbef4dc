//! `history`: past syncs and runs, from the ledger.

use jiff::Timestamp;
use serde::Serialize;

use super::args::{Output, Selection};
use super::session::{Deployment, Session, block_on};
use super::{Exit, output};
use crate::error::Result;
use crate::id::Id;
use crate::ledger::{Ledger, PastSync, Run};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    deployment: Deployment,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct History<'a> {
    syncs: Vec<&'a PastSync>,
    runs: Vec<PastRun<'a>>,
}

#[derive(Serialize)]
struct PastRun<'a> {
    job: &'a Id,
    #[serde(flatten)]
    run: &'a Run,
}

pub fn run(args: Args) -> Result<Exit> {
    block_on(async {
        let mut session = args.deployment.open_for_ledger(args.selection).await?;
        let ledger = read_ledger(&mut session).await?;
        let (desired, selection) = (&session.request.desired, &session.request.intent.selection);
        let recorded =
            ledger.records.iter().map(|(id, record)| (id, record.parting.matrix.as_deref()));
        selection.require_known(
            desired
                .workloads
                .iter()
                .map(|it| (&it.id, it.lifecycle.matrix.as_deref()))
                .chain(recorded),
        )?;
        let records: Vec<_> = (ledger.records.iter())
            .filter(|(id, record)| {
                selection.matches_parts(
                    id,
                    record.parting.matrix.as_deref(),
                    desired.get(id).map(|it| &it.labels),
                )
            })
            .collect();

        let endings: Vec<String> = records.iter().map(|(id, _)| format!(" {id}")).collect();
        let concerns = |sync: &&PastSync| {
            selection.is_everything()
                || sync.actions.iter().any(|action| endings.iter().any(|it| action.ends_with(it)))
        };
        let mut history = History {
            syncs: ledger.head.syncs.iter().rev().filter(concerns).collect(),
            runs: records
                .iter()
                .flat_map(|(job, record)| record.runs.iter().rev().map(|run| PastRun { job, run }))
                .collect(),
        };
        history.runs.sort_by_key(|past| std::cmp::Reverse(past.run.submitted));
        if args.output.is_json() {
            output::json(&history)?
        } else {
            show(&history)?
        }
        Ok(Exit::Fine)
    })
}

/// With the outcomes of runs that have ended since the last sync.
async fn read_ledger(session: &mut Session) -> Result<Ledger> {
    let mut ledger = session.reconciler.read_ledger().await?.clone();
    if ledger.records.values().any(|record| record.has_open_run()) {
        let report = session.reconciler.plan(&session.request).await?;
        for step in report.plan.steps.restless() {
            if let (Some(known), Some(record)) = (ledger.records.get_mut(&step.id), &step.record) {
                *known = record.clone();
            }
        }
    }
    Ok(ledger)
}

fn show(history: &History) -> Result<()> {
    let time = |time: Timestamp| format!("{time:.0}");
    let commit = |commit: &Option<String>| {
        commit.as_ref().map_or("-".into(), |commit| format!("{commit:.8}"))
    };
    let syncs = history.syncs.iter().map(|sync| {
        let revision = format!("{}{}", commit(&sync.commit), if sync.dirty { "+" } else { "" });
        let actions = if let [only] = &sync.actions[..] { only } else { &sync.summary };
        [time(sync.at), revision, actions.clone(), sync.author.clone(), sync.subject.clone()]
    });
    let runs = history.runs.iter().map(|PastRun { job, run }| {
        let took =
            run.started.zip(run.ended).map(|(started, ended)| crate::explain::span(started, ended));
        let outcome = run.phase().map_or("under way", |phase| phase.as_str()).into();
        let message =
            run.outcome.as_ref().map(|outcome| outcome.message.clone()).unwrap_or_default();
        [
            time(run.submitted),
            commit(&run.commit),
            job.name.clone(),
            run.id.clone(),
            outcome,
            took.unwrap_or_default(),
            message,
        ]
    });
    let tables = [
        output::table(["SYNCED", "COMMIT", "CHANGES", "AUTHOR", "SUBJECT"], syncs),
        output::table(["SUBMITTED", "COMMIT", "JOB", "RUN", "OUTCOME", "TOOK", "MESSAGE"], runs),
    ];
    let tables: Vec<_> = tables.into_iter().filter(|table| !table.is_empty()).collect();
    if tables.is_empty() {
        output::note("nothing has been synced yet");
    }
    output::styled(&tables.join("\n"))
}
