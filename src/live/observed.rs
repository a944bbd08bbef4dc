//! Listings of the cluster, and the difference between absent, unreadable and not yet looked at.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::{Listing, Live};
use crate::admission::WRAPPER_KIND;
use crate::desired::Workload;
use crate::error::Error;

/// One kind in one namespace: the unit of listing, so that namespace-scoped rights suffice.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scope {
    pub namespace: String,
    pub kind: String,
    /// The version to try first. An object reads differently in each, so each is listed by itself.
    pub api_version: String,
}

impl Scope {
    pub fn new(api_version: &str, kind: &str, namespace: &str) -> Self {
        Self { namespace: namespace.into(), kind: kind.into(), api_version: api_version.into() }
    }

    /// Where a workload's outermost object is listed.
    pub fn of(Workload { id, api_version, admission, .. }: &Workload) -> Self {
        let kind = if admission.wraps() { WRAPPER_KIND } else { &id.kind };
        Self::new(api_version, kind, &id.namespace)
    }

    pub fn group(&self) -> &str {
        crate::id::group_of(&self.api_version)
    }

    fn is(&self, api_version: &str, kind: &str) -> bool {
        // A cluster has only one generation of wrappers, and the listing finds which.
        self.kind == kind
            && (self.api_version == api_version
                || (kind == WRAPPER_KIND && self.group() == crate::id::group_of(api_version)))
    }
}

/// Something that has to be fetched before the planner can decide.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Want {
    List(Scope),
    Read(Scope, String),
}

/// Why a question about the cluster has no answer.
#[derive(Clone, Debug)]
pub enum Gap {
    Unfetched(Vec<Want>),
    /// A refusal or a time-out, which never means that an object is absent.
    Unreadable(Error),
}

impl Gap {
    /// Both answers, or all that they lack, so that it is fetched in one go.
    pub fn both<A, B>(first: Result<A, Self>, second: Result<B, Self>) -> Result<(A, B), Self> {
        match (first, second) {
            (Err(Self::Unfetched(first)), Err(Self::Unfetched(second))) => {
                Err(Self::Unfetched([first, second].concat()))
            }
            (first, second) => Ok((first?, second?)),
        }
    }
}

impl From<Error> for Gap {
    fn from(error: Error) -> Self {
        Self::Unreadable(error)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    by_namespace: BTreeMap<String, Vec<Listing>>,
}

impl Observed {
    pub fn listing(&self, api_version: &str, kind: &str, namespace: &str) -> Result<&Listing, Gap> {
        let listings = self.by_namespace.get(namespace).map_or(&[][..], Vec::as_slice);
        match listings.iter().find(|listing| listing.scope.is(api_version, kind)) {
            Some(Listing { error: Some(error), .. }) => Err(Gap::Unreadable(error.clone())),
            Some(listing) if !listing.is_expired => Ok(listing),
            _ => Err(Gap::Unfetched(vec![Want::List(Scope::new(api_version, kind, namespace))])),
        }
    }

    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.by_namespace.values().flatten()
    }

    pub fn listings_mut(&mut self) -> impl Iterator<Item = &mut Listing> {
        self.by_namespace.values_mut().flatten()
    }

    /// Takes in the answer to a write. With none, or in another version, it must be read again.
    pub fn note(&mut self, scope: &Scope, name: &str, answer: Option<Arc<Live>>) {
        for listing in self.by_namespace.get_mut(&scope.namespace).into_iter().flatten() {
            if listing.scope.kind != scope.kind || listing.scope.group() != scope.group() {
                continue;
            }
            match answer.is_some() && listing.served.as_ref() == Some(&scope.api_version) {
                true => listing.answer(name, answer.clone()),
                false => {
                    listing.touch(name);
                    listing.stale.insert(name.into());
                }
            }
        }
    }

    /// Where something may have changed since the last plan: a name, or a whole namespace.
    pub fn touched(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.listings().flat_map(|Listing { scope, touched, .. }| {
            let names = touched.iter().flatten().map(|name| Some(name.as_str()));
            let names = names.chain(touched.is_none().then_some(None));
            names.map(|name| (scope.namespace.as_str(), name))
        })
    }

    pub fn touch(&mut self, namespace: &str, name: &str) {
        self.by_namespace.get_mut(namespace).into_iter().flatten().for_each(|it| it.touch(name));
    }

    /// Keeps only the metadata of the objects of a name.
    pub fn shed(&mut self, namespace: &str, name: &str) {
        self.by_namespace.get_mut(namespace).into_iter().flatten().for_each(|it| it.shed(name));
    }

    pub fn touch_all(&mut self) {
        self.listings_mut().for_each(|listing| listing.touched = None);
    }

    pub fn clear_touched(&mut self) {
        self.listings_mut().for_each(|listing| listing.touched = Some(HashSet::new()));
    }

    /// The listing of a scope, empty if it is new.
    pub fn entry(&mut self, scope: &Scope) -> &mut Listing {
        let listings = self.by_namespace.entry(scope.namespace.clone()).or_default();
        let index = listings.iter().position(|it| it.scope.is(&scope.api_version, &scope.kind));
        let index = index.unwrap_or_else(|| {
            listings.push(Listing::new(scope.clone()));
            listings.len() - 1
        });
        &mut listings[index]
    }
}
