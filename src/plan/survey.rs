//! Where to look, and what lives under our labels that the ledger does not know.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::ANY_WRAPPER;
use super::memory::{Entry, named};
use crate::admission::{Admission, WRAPPER_KIND};
use crate::desired::Target;
use crate::id::Id;
use crate::ledger::{Ledger, Record};
use crate::live::{Gap, Meta, Observed, Want};
use crate::ray::{self, RayKind};
use crate::stamp;

/// The objects that prove that records were lost, each with the start of a new one. Only what has
/// been touched can be one: the last plan accounted for the rest.
pub(super) fn unrecorded(
    target: &Target,
    observed: &Observed,
    ledger: &Ledger,
    entries: &[Entry],
) -> Result<BTreeMap<Id, Arc<Record>>, Vec<Want>> {
    let mut wants = Vec::new();
    for (api_version, kind, namespace) in scopes(target, ledger, entries) {
        if let Err(Gap::Unfetched(more)) = observed.listing(api_version, kind, namespace) {
            wants.extend(more);
        }
    }
    if !wants.is_empty() {
        return Err(wants);
    }

    let mut unrecorded = BTreeMap::new();
    for listing in observed.listings().filter(|listing| listing.is_usable()) {
        let namespace = &listing.scope.namespace;
        let is_unknown = |meta: &Meta| {
            let namesakes = &entries[named(entries, |it| it.id, namespace, Some(&meta.name))];
            let mut known = namesakes.iter().filter_map(|it| it.record?.uid.as_ref());
            meta.belongs_to(target)
                && meta.controller.is_none()
                && !meta.is_terminating
                && !meta.nonce.as_ref().is_some_and(|nonce| stamp::is_copy(nonce, &meta.name))
                && !known.any(|uid| *uid == meta.uid)
        };
        match listing.details_of(listing.touched_objects().filter(|it| is_unknown(&it.meta))) {
            Ok(details) => {
                for (_, detail) in details {
                    let id = Id { namespace: namespace.clone(), ..detail.id.clone() };
                    if ledger.records.contains_key(&id) {
                        continue;
                    }
                    let record = Record {
                        api_version: listing.served().unwrap_or_default().into(),
                        admission: Admission::of(&detail.json.parse()),
                        stray: true,
                        ..Record::default()
                    };
                    unrecorded.insert(id, Arc::new(record));
                }
            }
            Err(Gap::Unfetched(more)) => wants.extend(more),
            Err(Gap::Unreadable(_)) => {}
        }
    }
    if wants.is_empty() { Ok(unrecorded) } else { Err(wants) }
}

/// Each API version, kind and namespace that git or the ledger names for what is yet to be decided.
fn scopes<'a>(
    target: &'a Target,
    ledger: &Ledger,
    entries: &[Entry<'a>],
) -> BTreeSet<(&'a str, &'a str, &'a str)> {
    let forms = |&Entry { id, workload, record, .. }: &Entry<'a>| {
        let wanted = workload.map(|it| (id, it.api_version.as_str(), it.admission));
        wanted.into_iter().chain(record.map(|it| (id, it.api_version.as_str(), it.admission)))
    };
    let mut scopes = BTreeSet::new();
    for (id, api_version, admission) in
        entries.iter().filter(|entry| entry.decision.is_none()).flat_map(forms)
    {
        if admission.wraps() {
            scopes.insert((api_version, WRAPPER_KIND, id.namespace.as_str()));
            scopes.insert((ray::API_VERSION, &id.kind, &id.namespace));
        } else {
            scopes.insert((api_version, &id.kind, &id.namespace));
        }
    }
    // With no inventory to go by, earlier work could be of any kind. A refusal here stops nothing.
    if ledger.is_new || ledger.is_lost {
        let mut namespaces: BTreeSet<&str> =
            scopes.iter().map(|(_, _, namespace)| *namespace).collect();
        namespaces.insert(&target.namespace);
        for namespace in namespaces.into_iter().filter(|namespace| !namespace.is_empty()) {
            scopes.extend(
                RayKind::WITH_PODS.iter().map(|kind| (ray::API_VERSION, kind.as_str(), namespace)),
            );
            if !scopes.iter().any(|scope| (scope.1, scope.2) == (WRAPPER_KIND, namespace)) {
                scopes.insert((ANY_WRAPPER, WRAPPER_KIND, namespace));
            }
        }
    }
    scopes
}
