//! Turns deliveries into what is in force for one environment: the last render that was good.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::feed::Delivery;
use crate::desired::Desired;
use crate::diagnostic::{Broken, Diagnostic};
use crate::error::Error;
use crate::plan::Intent;
use crate::project::{Cache, Project};
use crate::reconcile::Request;
use crate::source::Source;

/// How long a folder must hold the same workloads before a missing one counts as removed.
const SETTLING: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Intake {
    pub in_force: Option<Request>,
    /// Why the latest delivery is not in force.
    pub refusal: Vec<Error>,
    /// When a folder that may be half written is to be read again.
    pub settles_at: Option<Instant>,
    /// Whether the refusal is a lost remote, which the supervisor reports once for all.
    is_outage: bool,
    cache: Cache,
}

impl Intake {
    /// This blocks.
    pub fn take(&mut self, delivery: &Delivery, environment: &str) {
        self.is_outage = delivery.outage.is_some();
        let source = delivery.source().map_err(Broken::from);
        let taken = source.and_then(|source| self.enforce(source, environment));
        self.refusal = taken.err().map(|Broken(found)| errors(&found)).unwrap_or_default();
        if !self.refusal.is_empty() {
            // The last good render keeps holding its prunes, and the next one starts the wait over.
            self.settles_at = None;
        }
    }

    /// Puts a source in force, if it renders. This blocks.
    pub fn enforce(&mut self, source: Source, environment: &str) -> Result<(), Broken> {
        let started = Instant::now();
        let desired =
            Project::load(source.tree())?.render_cached(environment, &[], &mut self.cache)?;
        // Asked after the files are read, so that an edit in between shows as dirty.
        source.revision()?;
        if source.root().is_some() {
            let is_steady = self.refusal.is_empty()
                && self
                    .in_force
                    .as_ref()
                    .is_some_and(|it| has_same_workloads(&it.desired, &desired));
            self.settles_at = match is_steady {
                true => self.settles_at.filter(|time| *time > started),
                false => Some(Instant::now() + SETTLING),
            };
        }
        let hold_prunes = self.settles_at.is_some();
        let intent = Intent { hold_prunes, run_schedules: true, ..Intent::default() };
        self.in_force = Some(Request { source, desired: Arc::new(desired), intent });
        Ok(())
    }

    /// What is wrong with the files: all of the latest delivery, or else single workloads.
    pub fn errors(&self) -> Vec<Error> {
        match &self.in_force {
            Some(request) if self.refusal.is_empty() || self.is_outage => {
                errors(&request.desired.diagnostics)
            }
            _ => self.refusal.clone(),
        }
    }
}

fn has_same_workloads(one: &Desired, other: &Desired) -> bool {
    one.is_complete() == other.is_complete()
        && one.workloads.iter().map(|it| &it.id).eq(other.workloads.iter().map(|it| &it.id))
}

/// A line each, with no excerpt: these travel to chats and Events.
fn errors(found: &[Diagnostic]) -> Vec<Error> {
    let error = |Diagnostic { file, line, message, hint, .. }: &Diagnostic| {
        let message = match (file.as_str(), line) {
            ("", _) => message.clone(),
            (file, 0) => format!("{file}: {message}"),
            (file, line) => format!("{file}:{line}: {message}"),
        };
        Error { message, hint: hint.clone() }
    };
    found.iter().filter(|found| found.is_error()).map(error).collect()
}
