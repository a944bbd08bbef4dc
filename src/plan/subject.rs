//! One workload under consideration: finding its objects, and reading only what has changed.

use std::cell::Cell;
use std::sync::Arc;

use super::served::require_served;
use super::{Change, Inputs, Step};
use crate::admission::WRAPPER_KIND;
use crate::compare::Comparison;
use crate::desired::Workload;
use crate::error::Error;
use crate::health::{Health, Phase};
use crate::id::Id;
use crate::ledger::{Memo, Record};
use crate::live::{Detail, Gap, Listing, Live, Meta, Summary};
use crate::ray;

pub(super) struct Subject<'a> {
    pub inputs: Inputs<'a>,
    pub id: &'a Id,
    pub workload: Option<&'a Arc<Workload>>,
    pub selected: bool,
    record: Option<Arc<Record>>,
    /// The outermost live object.
    pub object: Option<Found<'a>>,
    /// A Ray object of this name that a wrapper made, whether or not the wrapper still lives.
    pub child: Option<Found<'a>>,
    pub summary: Summary,
    pub changes: Vec<Change>,
    pub outdated: bool,
    pub note: Option<String>,
    pub problem: Option<Error>,
    /// Whether all that was looked at is its own definition, record and objects, as they were listed.
    is_lasting: Cell<bool>,
}

#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    pub listing: &'a Listing,
    pub live: &'a Arc<Live>,
}

impl<'a> Found<'a> {
    pub fn meta(self) -> &'a Meta {
        &self.live.meta
    }

    pub fn detail(self) -> Result<&'a Detail, Gap> {
        self.listing.detail(self.live)
    }

    pub fn is_wrapper(self) -> bool {
        self.listing.scope.kind == WRAPPER_KIND
    }
}

static NO_RECORD: std::sync::LazyLock<Record> = std::sync::LazyLock::new(Record::default);

impl<'a> Subject<'a> {
    pub fn new(
        inputs: Inputs<'a>,
        id: &'a Id,
        workload: Option<&'a Arc<Workload>>,
        record: Option<&Arc<Record>>,
    ) -> Self {
        let selection = &inputs.intent.selection;
        let selected = match workload {
            Some(workload) => selection.matches(workload),
            None => selection.matches_parts(
                id,
                record.and_then(|it| it.parting.matrix.as_deref()),
                None,
            ),
        };
        Self {
            inputs,
            id,
            workload,
            selected,
            record: record.cloned(),
            object: None,
            child: None,
            summary: Summary::default(),
            changes: Vec::new(),
            outdated: false,
            note: None,
            problem: None,
            is_lasting: Cell::new(true),
        }
    }

    pub fn has_record(&self) -> bool {
        self.record.is_some()
    }

    pub fn record(&self) -> &Record {
        self.record.as_deref().unwrap_or(&NO_RECORD)
    }

    /// The record, to change; a new one if there was none.
    pub fn edit(&mut self) -> &mut Record {
        self.decide_again();
        Record::edit(&mut self.record, self.workload.map(Arc::as_ref))
    }

    pub fn forget(&mut self) {
        self.decide_again();
        self.record = None;
    }

    /// Keeps this decision from being remembered, as the next plan could come to another.
    pub fn decide_again(&self) {
        self.is_lasting.set(false);
    }

    pub fn phase(&self) -> Phase {
        self.summary.health.phase
    }

    /// Whether the live object is known to be this environment's.
    pub fn owns(&self, meta: &Meta) -> bool {
        meta.belongs_to(&self.inputs.desired.target)
            || (meta.owner.is_none() && self.record().uid.as_ref() == Some(&meta.uid))
    }

    /// Finds the live objects.
    pub fn locate(&mut self) -> Result<(), Gap> {
        let direct = self.listing(self.direct_api_version(), &self.id.kind)?;
        let wrappers = self.wrapper_listing()?;
        if let Some(workload) = self.workload {
            require_served(direct, self.direct_api_version())?;
            if let Some(wrappers) = wrappers.filter(|_| workload.admission.wraps()) {
                require_served(wrappers, &workload.api_version)?;
            }
        }

        let wrapper = wrappers.map(|listing| self.find(listing)).transpose()?.flatten();
        if wrapper.is_none() && self.may_have_left_a_child() {
            // The two were not listed at the same moment.
            self.decide_again();
            direct.find_read(&self.id.name)?;
        }
        let direct = self.find(direct)?;
        let wrapper = match wrapper {
            Some(found) if self.record().uid.as_ref() == Some(&found.meta().uid) => Some(found),
            Some(found) if found.detail()?.id == *self.id => Some(found),
            Some(found)
                if self.workload.is_some_and(|it| it.admission.wraps())
                    && !self.owns(found.meta()) =>
            {
                let inside = &found.detail()?.id;
                let taken = format!(
                    "{} cannot be wrapped: an AppWrapper of its name holds {inside}",
                    self.id
                );
                return Err(Error::new(taken).hint("rename the workload").into());
            }
            _ => None,
        };
        let was_wrapped = wrapper.is_some() || self.record().admission.wraps();
        match direct {
            Some(found) if was_wrapped && found.meta().controller.is_some() => {
                (self.object, self.child) = (wrapper, Some(found));
            }
            Some(_) if wrapper.is_none() => self.object = direct,
            _ => self.object = wrapper,
        }
        // A child with no owner reference is still the only witness of the run.
        if wrapper.is_some() && self.child.is_none() {
            self.child = direct.filter(|found| self.owns(found.meta()));
        }
        Ok(())
    }

    fn may_have_left_a_child(&self) -> bool {
        let record = self.record();
        record.admission.wraps()
            && record.uid.is_some()
            && (!self.id.is_job() || record.has_open_run())
    }

    fn direct_api_version(&self) -> &str {
        match self.workload {
            _ if self.id.ray_kind().is_some() => ray::API_VERSION,
            Some(workload) => &workload.api_version,
            None => &self.record().api_version,
        }
    }

    fn listing(&self, api_version: &str, kind: &str) -> Result<&'a Listing, Gap> {
        self.inputs.observed.listing(api_version, kind, &self.id.namespace)
    }

    /// Wrappers matter if it is or was wrapped, or with no record to say, if some are in view.
    pub fn wrapper_listing(&self) -> Result<Option<&'a Listing>, Gap> {
        let wanted = self.workload.and_then(|workload| workload.admission.wrapper_api_version());
        let record = self.record();
        let recorded = record
            .admission
            .wrapper_api_version()
            .filter(|_| record.uid.is_some() || record.claim.is_some());
        match wanted.or(recorded) {
            Some(api_version) => self.listing(api_version, WRAPPER_KIND).map(Some),
            None if self.id.ray_kind().is_none()
                || (self.has_record() && !record.admission.wraps()) =>
            {
                Ok(None)
            }
            None => Ok(self.listing(super::ANY_WRAPPER, WRAPPER_KIND).ok()),
        }
    }

    /// Concluding that an object has gone, or has outlived its deletion, takes a fresh look.
    fn find(&self, listing: &'a Listing) -> Result<Option<Found<'a>>, Gap> {
        let record = self.record();
        let mut live = listing.find(&self.id.name)?;
        let is_outermost = record.admission.wraps() == (listing.scope.kind == WRAPPER_KIND);
        let is_expected = is_outermost && (record.uid.is_some() || record.claim.is_some());
        if record.deleting || (live.is_none() && is_expected) {
            self.decide_again();
            live = listing.find_fresh(&self.id.name)?;
        }
        Ok(live.map(|live| Found { listing, live }))
    }

    /// The memo, if it is about the objects as they now are.
    fn memo(&self) -> Option<&Memo> {
        let versions = Memo::versions(self.object?.meta(), self.child.map(Found::meta));
        self.record().memo.as_ref().filter(|memo| memo.versions == versions)
    }

    /// Learns the object's health and what it uses.
    pub fn summarise(&mut self, object: Found<'a>) -> Result<(), Gap> {
        if let Some(memo) = self.memo() {
            self.summary = memo.summary.clone();
            return Ok(());
        }
        let child = self.child.map(Found::detail).transpose();
        let (detail, child) = Gap::both(object.detail(), child)?;
        self.summary = detail.summary.clone();
        if object.is_wrapper() {
            if child.is_none() && self.phase().has_ended() {
                // The two were not listed at the same moment, and the child holds the outcome.
                self.decide_again();
                self.listing(ray::API_VERSION, &self.id.kind)?.find_read(&self.id.name)?;
            }
            self.summary.health =
                Health::of_wrapped(&detail.summary.health, child.map(|it| &it.summary.health));
        }
        if !self.id.is_job() && self.phase() == Phase::Unknown {
            // Only a job can end well.
            self.summary.health.phase = Phase::Failed;
        }
        // The object may have been read before the render had come to the repository's Secrets.
        let message = &mut self.summary.health.message;
        *message = crate::redact::Scrubber::default().message(message).into();
        if self.owns(object.meta()) {
            let versions = Memo::versions(object.meta(), self.child.map(Found::meta));
            self.edit().memo =
                Some(Memo { versions, matches: None, summary: self.summary.clone() });
        }
        Ok(())
    }

    /// How the object differs from git; `None` if it does not.
    pub fn compare(
        &mut self,
        workload: &Workload,
        object: Found,
    ) -> Result<Option<Comparison>, Gap> {
        if self.is_known_to_match(workload) {
            return Ok(None);
        }
        let live = object.detail()?.json.parse();
        let comparison = Comparison::new(workload.manifest.parse(), live, &self.record().ownership);
        if comparison.is_misplaced || comparison.merged != comparison.live {
            return Ok(Some(comparison));
        }
        self.note_match(workload);
        Ok(None)
    }

    /// Spares the next pass from reading an object that needs no write.
    pub fn note_match(&mut self, workload: &Workload) {
        if self.memo().is_some() {
            self.edit().memo.iter_mut().for_each(|memo| memo.matches = Some(workload.digest));
        }
    }

    pub fn is_known_to_match(&self, workload: &Workload) -> bool {
        self.memo().is_some_and(|memo| memo.matches == Some(workload.digest))
    }

    pub fn into_step(self) -> Step {
        let wanted = self.workload.map(|workload| workload.admission);
        let is_lasting = self.is_lasting.get() && self.problem.is_none();
        let is_in_place = self.workload.is_some() && (self.object.is_some() || self.id.is_job());
        let is_pending =
            !self.changes.is_empty() || self.record().approved.or(self.record().held).is_some();
        Step {
            is_lasting,
            is_at_rest: is_lasting && is_in_place && self.selected && !is_pending,
            id: self.id.clone(),
            admission: self
                .object
                .map(|_| self.record().admission)
                .or(wanted)
                .unwrap_or(self.record().admission),
            summary: self.summary,
            outdated: self.outdated,
            changes: self.changes,
            note: self.note,
            problem: self.problem,
            selected: self.selected,
            workload: self.workload.cloned(),
            object: self.object.map(|found| (found.listing.served_scope(), found.live.clone())),
            record: self.record,
        }
    }
}
