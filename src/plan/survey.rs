//! Where to look, and what lives under our labels that the ledger does not know.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{ANY_WRAPPER, Inputs};
use crate::admission::{Admission, WRAPPER_KIND};
use crate::id::Id;
use crate::ledger::Record;
use crate::live::{Gap, Meta, Want};
use crate::ray::{self, RayKind};

/// The objects that prove that records were lost, each with the start of a new one.
pub(super) fn unrecorded(inputs: Inputs) -> Result<Vec<(Id, Arc<Record>)>, Vec<Want>> {
    let Inputs { desired, observed, ledger, .. } = inputs;
    let mut wants = Vec::new();
    for (api_version, kind, namespace) in scopes(inputs) {
        if let Err(Gap::Unfetched(more)) = observed.listing(api_version, kind, namespace) {
            wants.extend(more);
        }
    }
    if !wants.is_empty() {
        return Err(wants);
    }

    let known: HashSet<&str> =
        ledger.records.values().filter_map(|record| record.uid.as_deref()).collect();
    let is_unknown = |meta: &Meta| {
        meta.belongs_to(&desired.target)
            && meta.controller.is_none()
            && !meta.is_terminating
            && !known.contains(&*meta.uid)
    };
    let mut unrecorded = Vec::new();
    for listing in observed.listings().filter(|listing| listing.is_usable()) {
        match listing.details(is_unknown) {
            Ok(details) => {
                for (_, detail) in details {
                    let id = Id { namespace: listing.scope.namespace.clone(), ..detail.id.clone() };
                    if ledger.records.contains_key(&id) {
                        continue;
                    }
                    let record = Record {
                        api_version: listing.served.clone().unwrap_or_default(),
                        admission: Admission::of(&detail.json.parse()),
                        stray: true,
                        ..Record::default()
                    };
                    unrecorded.push((id, Arc::new(record)));
                }
            }
            Err(Gap::Unfetched(more)) => wants.extend(more),
            Err(Gap::Unreadable(_)) => {}
        }
    }
    if wants.is_empty() { Ok(unrecorded) } else { Err(wants) }
}

/// Each API version, kind and namespace that git or the ledger names.
fn scopes(inputs: Inputs<'_>) -> BTreeSet<(&str, &str, &str)> {
    let Inputs { desired, ledger, .. } = inputs;
    let wanted = desired.workloads.iter().map(|it| (&it.id, it.api_version.as_str(), it.admission));
    let recorded =
        ledger.records.iter().map(|(id, it)| (id, it.api_version.as_str(), it.admission));
    let mut scopes = BTreeSet::new();
    for (id, api_version, admission) in wanted.chain(recorded) {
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
        namespaces.insert(&desired.target.namespace);
        for namespace in namespaces.into_iter().filter(|namespace| !namespace.is_empty()) {
            scopes.extend(
                RayKind::ALL[..3].iter().map(|kind| (ray::API_VERSION, kind.as_str(), namespace)),
            );
            if !scopes.iter().any(|scope| (scope.1, scope.2) == (WRAPPER_KIND, namespace)) {
                scopes.insert((ANY_WRAPPER, WRAPPER_KIND, namespace));
            }
        }
    }
    scopes
}
