//! `status --watch`: redraws a terminal, and elsewhere prints again when something has changed.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use console::truncate_str;
use jiff::Timestamp;

use super::{Survey, table};
use crate::cli::Exit;
use crate::cli::args::Output;
use crate::cli::output::{self, DIM, RED};
use crate::cli::session::{Deployment, Session};
use crate::error::{Context, Error, Result};
use crate::explain::one_line;
use crate::project::{Cache, Project};
use crate::redact;

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// Ages, queues and the ledger change without a watch to tell.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const REREAD_AFTER: Duration = Duration::from_secs(5);

pub async fn run(mut session: Session, deployment: &Deployment, format: Output) -> Result<Exit> {
    let changed = session.reconciler.watch();
    let mut survey = Survey::take(&mut session).await?;
    let (mut cache, mut read_at) = (Cache::default(), Instant::now());
    let (mut shown, mut unreadable, mut trouble) = (String::new(), None, None);
    loop {
        let terminal = table::terminal().filter(|_| !format.is_json());
        let text = match terminal {
            Some(size) => screen(&mut survey, trouble.as_ref(), size),
            None => {
                let state =
                    serde_json::to_string(&survey.as_json()).context(|| "cannot write JSON")?;
                let is_news = std::mem::replace(&mut shown, state) != shown;
                match (is_news, format.is_json()) {
                    (false, _) => String::new(),
                    (true, true) => format!("{shown}\n"),
                    (true, false) => {
                        table::draw(&survey.rows, &survey.queues.uses(), None, Timestamp::now())
                            + "\n"
                    }
                }
            }
        };
        // With nobody left to read, there is no reason to go on.
        let mut stdout = std::io::stdout();
        let text =
            if terminal.is_some() { text } else { anstream::adapter::strip_str(&text).to_string() };
        if stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).is_err() {
            return Ok(Exit::Fine);
        }

        tokio::time::sleep(SHORTEST_PAUSE).await;
        let _ = tokio::time::timeout(LONGEST_PAUSE, changed.notified()).await;
        if read_at.elapsed() >= REREAD_AFTER {
            unreadable = reread(&mut session, deployment, &mut cache).err();
            read_at = Instant::now();
        }
        let failure = Survey::take(&mut session).await.map(|taken| survey = taken).err();
        let latest = failure.or(unreadable.clone());
        if let Some(error) = latest.as_ref().filter(|_| latest != trouble) {
            output::error(error);
        }
        trouble = latest;
    }
}

/// Without this, a commit that was synced since would look like drift.
fn reread(session: &mut Session, deployment: &Deployment, cache: &mut Cache) -> Result<()> {
    let (source, target) = (deployment.repository.open()?, &session.request.desired.target);
    let desired = Project::load(source.tree())?.render_cached(&target.environment, &[], cache)?;
    let home = |it: &crate::desired::Target| {
        (it.project.clone(), it.state_namespace.clone(), it.context.clone())
    };
    if home(&desired.target) != home(target) {
        return Err(Error::new("the environment has moved; start `status` again to follow it"));
    }
    (session.request.source, session.request.desired) = (source, Arc::new(desired));
    Ok(())
}

/// One screenful, drawn over the last. If not all workloads fit, the most urgent do.
fn screen(survey: &mut Survey, trouble: Option<&Error>, (height, width): (usize, usize)) -> String {
    let mut top = table::summary(survey);
    if let Some(error) = trouble {
        top += &format!("\n{RED}out of date: {}{RED:#}", redact::text(&one_line(&error.message)));
    }
    let mut uses = survey.queues.uses();
    uses.truncate(height / 3);
    let room = height.saturating_sub(top.lines().count() + uses.len() + 6).max(1);
    let hidden = survey.rows.len().saturating_sub(room);
    if hidden > 0 {
        survey.rows.sort_by_key(|row| row.urgency());
        top += &format!("\n{DIM}{hidden} quieter workloads are not shown{DIM:#}");
    }
    let rows = &survey.rows[..survey.rows.len() - hidden];
    let text = format!("{top}\n\n{}", table::draw(rows, &uses, Some(width), Timestamp::now()));
    let is_plain = anstream::AutoStream::choice(&std::io::stdout()) == anstream::ColorChoice::Never;
    let text = if is_plain { anstream::adapter::strip_str(&text).to_string() } else { text };
    let lines = text.lines().map(|line| format!("\x1b[2K{}\n", truncate_str(line, width, "…")));
    format!("\x1b[H{}\x1b[J", lines.collect::<String>())
}
