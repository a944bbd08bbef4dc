//! The objects of one scope, and how far each entry can be trusted.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Detail, Gap, Live, Meta, Scope, Want};
use crate::error::Error;

#[derive(Clone, Debug)]
pub struct Listing {
    pub scope: Scope,
    /// The version that the server has of this kind; `None` if it lacks the kind.
    pub(super) served: Option<String>,
    /// Why the scope could not be read.
    pub(super) error: Option<Error>,
    objects: HashMap<String, Arc<Live>>,
    /// Whether it has to be listed again before it is used.
    pub(super) is_expired: bool,
    /// Whether it was listed in this pass. A watch may be behind.
    is_fresh: bool,
    /// Names that were read or written in this pass.
    fresh: HashSet<String>,
    /// Names whose entries are known to be out of date.
    pub(super) stale: HashSet<String>,
    /// Names whose entries have changed since the last plan. With `None`, anything may have.
    pub(super) touched: Option<HashSet<String>>,
}

impl Listing {
    pub fn new(scope: Scope) -> Self {
        Self {
            served: Some(scope.api_version.clone()),
            scope,
            error: None,
            objects: HashMap::new(),
            is_expired: false,
            is_fresh: true,
            fresh: HashSet::new(),
            stale: HashSet::new(),
            touched: None,
        }
    }

    pub fn objects(&self) -> impl ExactSizeIterator<Item = &Arc<Live>> {
        self.objects.values()
    }

    /// The objects that may have changed since the last plan.
    pub fn touched_objects(&self) -> impl Iterator<Item = &Arc<Live>> {
        let all = self.touched.is_none().then(|| self.objects());
        let named = self.touched.iter().flatten().filter_map(|name| self.objects.get(name));
        all.into_iter().flatten().chain(named)
    }

    pub(super) fn touch(&mut self, name: &str) {
        self.touched.iter_mut().for_each(|touched| _ = touched.insert(name.into()));
    }

    /// Every change to an entry comes through here.
    fn put(&mut self, name: &str, object: Option<Arc<Live>>) {
        self.touch(name);
        match object {
            Some(object) => self.objects.insert(name.into(), object),
            None => self.objects.remove(name),
        };
    }

    /// The object of that name, as far as its metadata.
    pub fn find(&self, name: &str) -> Result<Option<&Arc<Live>>, Gap> {
        if self.stale.contains(name) { Err(self.unread(name)) } else { Ok(self.objects.get(name)) }
    }

    /// The same, for decisions that a lagging watch must not mislead.
    pub fn find_fresh(&self, name: &str) -> Result<Option<&Arc<Live>>, Gap> {
        if self.is_fresh { self.find(name) } else { self.find_read(name) }
    }

    /// The same, having asked the server for that very name after the lists were made.
    pub fn find_read(&self, name: &str) -> Result<Option<&Arc<Live>>, Gap> {
        if self.fresh.contains(name) { self.find(name) } else { Err(self.unread(name)) }
    }

    pub fn detail<'a>(&self, object: &'a Live) -> Result<&'a Detail, Gap> {
        object.detail.as_ref().ok_or_else(|| self.unread(&object.meta.name))
    }

    /// The details of every object that `is_wanted`, asked for all at once.
    pub fn details(&self, is_wanted: impl Fn(&Meta) -> bool) -> Result<Vec<(&Meta, &Detail)>, Gap> {
        self.details_of(self.objects().filter(|object| is_wanted(&object.meta)))
    }

    pub fn details_of<'a>(
        &self,
        objects: impl Iterator<Item = &'a Arc<Live>>,
    ) -> Result<Vec<(&'a Meta, &'a Detail)>, Gap> {
        let (mut details, mut wants) = (Vec::new(), Vec::new());
        for object in objects {
            match &object.detail {
                Some(detail) if !self.stale.contains(&object.meta.name) => {
                    details.push((&object.meta, detail))
                }
                _ => wants.push(Want::Read(self.scope.clone(), object.meta.name.clone())),
            }
        }
        details.sort_unstable_by_key(|(meta, _)| &meta.name);
        if wants.is_empty() { Ok(details) } else { Err(Gap::Unfetched(wants)) }
    }

    fn unread(&self, name: &str) -> Gap {
        Gap::Unfetched(vec![Want::Read(self.scope.clone(), name.into())])
    }

    /// Takes in a new list, keeping what was read of objects that have not changed.
    pub fn relist(&mut self, listed: impl IntoIterator<Item = Live>) {
        let mut known = std::mem::take(&mut self.objects);
        for object in listed {
            let same = known.remove(&object.meta.name).filter(|known| {
                object.detail.is_none() && known.meta.version == object.meta.version
            });
            self.objects.insert(object.meta.name.clone(), same.unwrap_or_else(|| Arc::new(object)));
        }
        (self.is_fresh, self.is_expired, self.touched) = (true, false, None);
        self.stale.clear();
    }

    /// Takes in the server's answer about one name.
    pub fn answer(&mut self, name: &str, object: Option<Arc<Live>>) {
        self.put(name, object);
        self.stale.remove(name);
        self.fresh.insert(name.into());
    }

    /// The version at which an object is listed, if its detail is all that is lacking.
    pub fn undetailed(&self, name: &str) -> Option<&str> {
        let object = self.find(name).ok()??;
        object.detail.is_none().then_some(&object.meta.version)
    }

    /// Takes in a whole object from a source that may be behind, if it is the version listed.
    pub fn fill(&mut self, object: Live) {
        if self.undetailed(&object.meta.name) == Some(&object.meta.version) {
            self.put(&object.meta.name.clone(), Some(Arc::new(object)));
        }
    }

    /// Keeps only an object's metadata.
    pub(super) fn shed(&mut self, name: &str) {
        if let Some(Live { meta, detail: Some(_) }) = self.objects.get(name).map(Arc::as_ref) {
            self.put(name, Some(Arc::new(Live { meta: meta.clone(), detail: None })));
        }
    }

    /// Takes in a watch event, which may be older than what is known.
    pub fn notice(&mut self, meta: Meta, is_deleted: bool) {
        let known = self.objects.get(&meta.name).map(|known| &known.meta);
        if is_deleted && known.is_some_and(|known| known.uid == meta.uid) {
            self.put(&meta.name, None);
        } else if !is_deleted && known.is_none_or(|known| known.version != meta.version) {
            self.put(&meta.name.clone(), Some(Arc::new(Live { meta, detail: None })));
        }
    }

    /// Has it listed again before it is next used.
    pub fn expire(&mut self) {
        if !self.is_expired {
            (self.is_expired, self.error, self.touched) = (true, None, None);
        }
    }

    pub fn fail(&mut self, error: Error) {
        (self.is_expired, self.error, self.touched) = (false, Some(error), None);
    }

    /// Notes that the server has answered, and in which version it has this kind.
    pub fn serve(&mut self, api_version: Option<String>) {
        (self.served, self.error, self.touched) = (api_version, None, None);
    }

    pub fn served(&self) -> Option<&str> {
        self.served.as_deref()
    }

    pub fn is_fresh(&self) -> bool {
        self.is_fresh
    }

    pub fn is_usable(&self) -> bool {
        !self.is_expired && self.error.is_none()
    }

    /// The scope in the version that the server has.
    pub fn served_scope(&self) -> Scope {
        let api_version = self.served.as_ref().unwrap_or(&self.scope.api_version);
        Scope::new(api_version, &self.scope.kind, &self.scope.namespace)
    }

    /// Carries the listing over into a new pass.
    pub fn age(&mut self) {
        self.is_fresh = false;
        self.fresh.clear();
    }
}
