//! When each workload waited, and when it ran.

use jiff::Timestamp;
use serde::Serialize;

use crate::explain::overview::Row;
use crate::health::Phase;
use crate::id::Id;
use crate::ledger::Run;

#[derive(Serialize)]
pub(super) struct Lane<'a> {
    #[serde(flatten)]
    id: &'a Id,
    spans: Vec<Span>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Span {
    /// `queued` for the wait before a run; else how the run ended, or how it is now.
    state: Phase,
    from: Timestamp,
    /// `None` while it lasts.
    until: Option<Timestamp>,
}

impl<'a> Lane<'a> {
    pub fn of(row: &'a Row) -> Self {
        let phase = row.step.phase();
        let spans = match row.runs() {
            // Of a cluster or a service, only its age and its present state are known.
            [] => Vec::from_iter(row.since.map(|from| Span { state: phase, from, until: None })),
            runs => runs.iter().flat_map(|run| spans(run, phase)).collect(),
        };
        Self { id: &row.step.id, spans }
    }
}

fn spans(run: &Run, present: Phase) -> impl Iterator<Item = Span> {
    // The two times come from different clocks.
    let started = run.started.map(|started| started.max(run.submitted));
    let state = run.phase().unwrap_or(present);
    let wait = Span {
        state: if started.is_some() { Phase::Queued } else { state },
        from: run.submitted,
        until: started.or(run.ended),
    };
    let work = started.map(|from| Span { state, from, until: run.ended.map(|end| end.max(from)) });
    [wait].into_iter().chain(work)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_a_wait_and_then_its_work() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let span =
            |state, from, until: Option<i64>| Span { state, from: at(from), until: until.map(at) };
        let mut run = Run { submitted: at(10), ..Run::default() };
        let of = |run: &Run, phase| spans(run, phase).collect::<Vec<_>>();
        assert_eq!(of(&run, Phase::Queued), [span(Phase::Queued, 10, None)]);

        (run.started, run.ended) = (Some(at(20)), Some(at(50)));
        run.outcome = Some(Phase::Failed.into());
        let ended = [span(Phase::Queued, 10, Some(20)), span(Phase::Failed, 20, Some(50))];
        assert_eq!(of(&run, Phase::Running), ended);
    }
}
