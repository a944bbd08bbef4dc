//! Runs a sync for a person: shows its progress, and stays for what is still under way.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::args::Output;
use super::session::Session;
use super::{Exit, output, plan_text};
use crate::error::{Error, Result};
use crate::health::{Health, Phase};
use crate::id::Id;
use crate::plan::{Plan, Step, words};
use crate::queue::{self, Verdict};
use crate::reconcile::{Progress, Report, Stop};
use crate::signals::Signals;

/// How long a plain sync stays for the old half of a replacement to go.
const DELETION_PATIENCE: Duration = Duration::from_secs(120);
/// How long a wait outlasts a cluster that cannot be read.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(300);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Waiting {
    /// Stay until jobs have ended, and clusters and services are ready
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, such as 90s or 2h; nothing is deleted for it
    #[arg(long, value_name = "DURATION", value_parser = crate::duration::parse)]
    timeout: Option<Duration>,
}

impl Waiting {
    /// The workloads that there is reason to stay for.
    fn awaited<'a>(&self, plan: &'a Plan) -> Vec<&'a Step> {
        plan.selected()
            .filter(
                |step| if self.wait { plan.is_underway(step) } else { step.is_being_replaced() },
            )
            .collect()
    }

    fn patience(&self) -> Duration {
        self.timeout.unwrap_or(if self.wait { Duration::MAX } else { DELETION_PATIENCE })
    }
}

pub async fn sync(mut session: Session, waiting: &Waiting, format: Output) -> Result<Exit> {
    let stop = stop_on_signal()?;
    session.reconciler.stop_on(stop.clone());
    let screen = Screen::new(format);
    let (started, mut pause) = (Instant::now(), SHORTEST_PAUSE);
    let (mut done, mut ended, mut shown) = (Vec::new(), Vec::new(), BTreeMap::new());
    let is_over = || stop.is_requested() || started.elapsed() >= waiting.patience();
    let mut vigil = Vigil::default();
    let (mut report, is_unfinished) = loop {
        let outcome =
            session.reconciler.sync(&session.request, &|progress| screen.progress(progress)).await;
        session.request.intent.discharge();
        if let Ok(report) = &outcome {
            done.extend_from_slice(&report.done);
            ended.extend_from_slice(&report.ended);
        }
        if !is_over() && vigil.outlasts(&outcome, &screen) {
            tokio::time::sleep(LONGEST_PAUSE).await;
            // The credentials may have expired. If there are no new ones yet, the next pass says so.
            let _ = session.reconnect().await;
            session.reconciler.stop_on(stop.clone());
            continue;
        }
        let report = outcome?;
        screen.stuck(&queue::judge_sync(session.reconciler.cluster(), &report).await);
        let awaited = waiting.awaited(&report.plan);
        if waiting.wait {
            screen.health(&report.plan, &awaited, &mut shown);
        }
        let is_unfinished = !awaited.is_empty();
        if !is_unfinished || is_over() {
            break (report, is_unfinished);
        }
        screen.waiting(&awaited);
        vigil.awaited = awaited.iter().map(|step| step.id.clone()).collect();
        // Listing everything each second would cost the server dearly.
        session.reconciler.watch();
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    };
    (report.done, report.ended) = (done, ended);
    screen.finish(&report)?;

    if stop.is_requested() {
        return Err(Error::new("interrupted")
            .hint("nothing is left half done; the next sync goes on from here"));
    }
    if is_unfinished {
        let names: Vec<_> =
            waiting.awaited(&report.plan).iter().map(|step| step.id.name.clone()).collect();
        output::warning(&format!(
            "timed out waiting for {}; nothing was deleted for it",
            words::some_of(&names)
        ));
    }
    let has_failed = |step: &Step| {
        matches!(step.phase(), Phase::Failed | Phase::Unknown) || !step.changes.is_empty()
    };
    let is_no = |step: &Step| step.is_held() || (waiting.wait && has_failed(step));
    let is_no =
        report.overtaken_by.is_none() && (is_unfinished || report.plan.selected().any(is_no));
    Ok(session.conclude(&report.plan, is_no))
}

/// Keeps a wait of hours from ending because the cluster could not be read for a moment.
#[derive(Default)]
struct Vigil {
    awaited: Vec<Id>,
    outage_since: Option<Instant>,
}

impl Vigil {
    /// Whether this pass has lost sight of what is awaited, and is to be tried again.
    fn outlasts(&mut self, outcome: &Result<Report>, screen: &Screen) -> bool {
        let unreadable = |id| match outcome {
            Ok(report) => {
                report.plan.get(id).filter(|it| it.phase() == Phase::Unknown)?.problem.as_ref()
            }
            Err(error) => Some(error),
        };
        let Some(error) = self.awaited.iter().find_map(unreadable) else {
            self.outage_since = None;
            return false;
        };
        let since = self.outage_since.get_or_insert_with(|| {
            screen.bar.suspend(|| output::warning(&format!("{error}; trying again")));
            Instant::now()
        });
        since.elapsed() < OUTAGE_PATIENCE
    }
}

/// The first signal lets the batch in flight be confirmed; a second one does not.
fn stop_on_signal() -> Result<Stop> {
    let (mut signals, stop) = (Signals::listen()?, Stop::default());
    let asked = stop.clone();
    tokio::spawn(async move {
        signals.next().await;
        asked.request();
        signals.next().await;
        std::process::exit(Exit::Failed as i32);
    });
    Ok(stop)
}

/// Lines on stdout as things happen, under a bar that shows only on a terminal.
struct Screen {
    bar: ProgressBar,
    format: Output,
}

impl Screen {
    fn new(format: Output) -> Self {
        let style = ProgressStyle::with_template("{bar:30.cyan/dim} {pos}/{len} {wide_msg}")
            .expect("the template is valid");
        Self {
            bar: ProgressBar::no_length()
                .with_style(style)
                .with_finish(indicatif::ProgressFinish::AndClear),
            format,
        }
    }

    fn progress(&self, progress: Progress) {
        match progress {
            Progress::Waiting(holder) => {
                output::note(&format!("waiting for another sync, by {holder}"))
            }
            Progress::Remaining(0) => {}
            Progress::Remaining(count) => self.bar.set_length(self.bar.position() + count as u64),
            Progress::Done(done) => {
                self.bar.inc(1);
                if !self.format.is_json() {
                    // A closed stdout is no reason to stop halfway through a sync.
                    let _ = self.bar.suspend(|| output::styled(&plan_text::done(done)));
                }
            }
        }
    }

    /// Told at once, as `--wait` would wait for these in vain.
    fn stuck(&self, stuck: &[(Vec<String>, Verdict)]) {
        for (names, Verdict { message, hint, .. }) in stuck {
            let each = if names.len() > 1 { ": each" } else { "" };
            let hint = hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
            let warning = format!("{}{each} {message}{hint}", words::some_of(names));
            self.bar.suspend(|| output::warning(&warning));
        }
    }

    /// Tells each change in the health of what is or was awaited, and each failure.
    fn health(&self, plan: &Plan, awaited: &[&Step], shown: &mut BTreeMap<Id, Health>) {
        let awaited: BTreeSet<&Id> = awaited.iter().map(|step| &step.id).collect();
        for step in
            plan.selected().filter(|step| step.problem.is_none() && step.phase() != Phase::Absent)
        {
            let is_of_interest = awaited.contains(&step.id)
                || matches!(step.phase(), Phase::Failed | Phase::Unknown);
            if shown.get(&step.id).map_or(is_of_interest, |known| known != step.health()) {
                shown.insert(step.id.clone(), step.health().clone());
                self.bar.suspend(|| output::note(plan_text::health(step).trim_end()));
            }
        }
    }

    fn waiting(&self, awaited: &[&Step]) {
        let names: Vec<_> = awaited.iter().map(|step| step.id.name.clone()).collect();
        self.bar.set_style(
            ProgressStyle::with_template("{spinner:.cyan} {elapsed} {wide_msg}")
                .expect("the template is valid"),
        );
        self.bar.set_message(format!("waiting for {}", words::some_of(&names)));
    }

    fn finish(self, report: &Report) -> Result<()> {
        self.bar.finish_and_clear();
        if self.format.is_json() {
            output::json(report)?;
        }
        if let Some(newer) = &report.overtaken_by {
            output::note(&format!(
                "skipped {}: it is older than {newer:.8}, which has been synced",
                plan_text::place(report)
            ));
            output::note("to go back to it, revert the commits since, or use `rayform rollback`");
            return Ok(());
        }
        if !self.format.is_json() {
            output::styled(
                &report
                    .plan
                    .changes()
                    .map(|(step, change)| plan_text::pending(step, change))
                    .collect::<String>(),
            )?;
        }
        let is_quiet = |id: &&Id| {
            report.plan.get(id).is_some_and(|step| step.changes.is_empty() && !step.is_bygone())
        };
        let touched =
            report.done.iter().map(|done| &done.id).filter(is_quiet).collect::<BTreeSet<_>>().len();
        let outdated = report.plan.selected().filter(|step| step.outdated).count();
        let outdated = if outdated > 0 { format!(" ({outdated} outdated)") } else { String::new() };
        let summary = plan_text::summary(report.tally(), &report.plan, touched);
        output::note(&format!("synced {}: {summary}{outdated}", plan_text::place(report)));
        plan_text::approval_hint(report).inspect(|hint| output::note(hint));
        Ok(())
    }
}
