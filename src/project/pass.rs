//! One pass over workloads/, for any number of environments. It renders only the sections of
//! files that the last pass did not.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::assemble::assemble;
use super::environment::Environment;
use super::file::{self, File};
use super::roster::{Fate, Roster, Ticket};
use crate::desired::Desired;
use crate::diagnostic::{Broken, Diagnostic};
use crate::json::Digest;
use crate::render::{self, Bundles, Item, Notes, Output, Purpose, Renderer, Templates};
use crate::source::{Listing, Tree};
use crate::yaml::{self, Section};

const FOLDER: &str = "workloads";

/// What the last pass made of each section of each file. That is used again only if everything
/// that went into it is the same. A workload that comes out equal keeps its `Arc`.
#[derive(Default)]
pub struct Cache {
    /// Of the environments and the templates.
    inherited: Digest,
    listing: Listing,
    files: BTreeMap<Arc<str>, Vec<Rendered>>,
    /// The few of `files` that have notes. Only an edit or what they inherit affects the others.
    noted: BTreeSet<Arc<str>>,
    /// One for each environment.
    rosters: Vec<Roster>,
}

/// A section whose items are in the rosters.
struct Rendered {
    ticket: Ticket,
    /// Of its text; `None` in the place of a file that gave none.
    digest: Option<Digest>,
    lines_before: u32,
    /// One for each environment, or none if all are empty.
    notes: Box<[Notes]>,
}

/// What became of some files.
#[derive(Default)]
struct Update {
    files: Vec<(Arc<str>, Vec<Rendered>)>,
    /// Of their former sections, unless those stand as they were.
    fates: Vec<(Ticket, Fate)>,
    /// Each with the index of its environment.
    new_items: Vec<(usize, Ticket, Item)>,
}

struct Pass<'a> {
    tree: &'a dyn Tree,
    bundles: &'a Bundles<'a>,
    renderers: Vec<Renderer<'a>>,
    inherits_the_same: bool,
}

pub fn run(
    tree: &dyn Tree,
    templates: &Templates,
    environments: &[&Environment],
    cache: &mut Cache,
) -> Result<Vec<Desired>, Broken> {
    let listing = tree.listing(FOLDER, &cache.listing)?;
    let changes = listing.changes(&cache.listing, FOLDER);
    cache.listing = listing;
    let inherited =
        environments.iter().fold(templates.digest, |sum, it| sum.and(it.digest.0.to_le_bytes()));
    let bundles = &Bundles::new(tree);
    let renderer =
        |&environment| Renderer::new(environment, templates, bundles, Purpose::Workloads);
    let pass = Pass {
        tree,
        bundles,
        renderers: environments.iter().map(renderer).collect(),
        inherits_the_same: std::mem::replace(&mut cache.inherited, inherited) == inherited,
    };

    let removed = changes.removed.iter().flat_map(|path| cache.take(path));
    let mut fates: HashMap<_, _> = removed.map(|it| (it.ticket, Fate::Gone)).collect();
    let edited = changes.edited.iter().filter(|path| file::is_data(path));
    let mut due: Vec<_> = edited.map(|path| (path.as_str().into(), cache.take(path))).collect();
    due.extend(cache.outdated(&pass).into_iter().map(|path| (path.clone(), cache.take(&path))));
    let refresh = |update, (path, known)| pass.refresh(path, known, update);
    let updates: Vec<_> = due.into_par_iter().fold(Update::default, refresh).collect();

    let mut new_items = vec![Vec::new(); environments.len()];
    for update in updates {
        update.files.into_iter().for_each(|(path, sections)| cache.put(path, sections));
        fates.extend(update.fates);
        for (environment, ticket, item) in update.new_items {
            new_items[environment].push((ticket, item));
        }
    }
    cache.rosters.resize_with(environments.len(), Roster::default);
    let finish = |(index, (roster, new_items)): (usize, (&mut Roster, _))| {
        roster.update(&fates, new_items);
        let sections = cache.noted.iter().flat_map(|path| &cache.files[path]);
        let notes = sections.filter_map(|section| section.notes.get(index));
        assemble(environments[index], roster.items(), &notes.collect::<Vec<_>>())
    };
    Ok(cache.rosters.par_iter_mut().zip(new_items).enumerate().map(finish).collect())
}

impl Cache {
    fn put(&mut self, path: Arc<str>, sections: Vec<Rendered>) {
        if sections.iter().any(|section| !section.notes.is_empty()) {
            self.noted.insert(path.clone());
        }
        self.files.insert(path, sections);
    }

    fn take(&mut self, path: &str) -> Vec<Rendered> {
        self.noted.remove(path);
        self.files.remove(path).unwrap_or_default()
    }

    /// The files that must be read again even though they were not edited.
    fn outdated(&self, pass: &Pass<'_>) -> Vec<Arc<str>> {
        if !pass.inherits_the_same {
            return self.files.keys().cloned().collect();
        }
        let is_outdated = |path: &&Arc<str>| !self.files[*path].iter().all(|it| pass.holds(it));
        self.noted.iter().filter(is_outdated).cloned().collect()
    }
}

impl Pass<'_> {
    /// Whether the same text would give the same again.
    fn holds(&self, section: &Rendered) -> bool {
        self.inherits_the_same
            && section.digest.is_some()
            && section.notes.iter().all(|notes| self.bundles.are_unchanged(notes))
    }

    fn refresh(&self, path: Arc<str>, known: Vec<Rendered>, mut update: Update) -> Update {
        let mut reusable = HashMap::default();
        for section in known {
            let unusable = match self.holds(&section) {
                true => reusable.insert(section.digest, section),
                false => Some(section),
            };
            update.fates.extend(unusable.map(|it| (it.ticket, Fate::Gone)));
        }
        let sections = match self.read(&path) {
            Ok(file) => {
                let sections = yaml::sections(&file.text);
                let (mut rendered, mut fresh) = (Vec::with_capacity(sections.len()), Vec::new());
                for section in sections {
                    let digest = Some(Digest::of(section.text));
                    match reusable.remove(&digest).and_then(|known| update.reuse(known, section)) {
                        Some(reused) => rendered.push(reused),
                        None => fresh.push((digest, section)),
                    }
                }
                let render = |(_, section): &_| render::section(&path, *section, &self.renderers);
                let outputs: Vec<_> = fresh.par_iter().map(render).collect();
                for ((digest, section), outputs) in fresh.into_iter().zip(outputs) {
                    rendered.push(update.add(digest, section.lines_before, outputs));
                }
                rendered.sort_unstable_by_key(|section| section.lines_before);
                rendered
            }
            Err(found) => vec![update.add(None, 0, vec![(*found).into(); self.renderers.len()])],
        };
        update.fates.extend(reusable.into_values().map(|it| (it.ticket, Fate::Gone)));
        update.files.push((path, sections));
        update
    }

    fn read(&self, path: &Arc<str>) -> Result<File, Box<Diagnostic>> {
        let file = File::read(self.tree, path.clone())?;
        if file.text.trim().is_empty() { Err(file.emptiness().into()) } else { Ok(file) }
    }
}

impl Update {
    /// Keeps what a section gave, unless it has moved and has diagnostics, which name lines.
    fn reuse(&mut self, known: Rendered, now: Section<'_>) -> Option<Rendered> {
        let lines = now.lines_before as isize - known.lines_before as isize;
        if lines != 0 {
            if known.notes.iter().any(|notes| !notes.diagnostics.is_empty()) {
                self.fates.push((known.ticket, Fate::Gone));
                return None;
            }
            self.fates.push((known.ticket, Fate::Moved { lines }));
        }
        Some(Rendered { lines_before: now.lines_before, ..known })
    }

    fn add(&mut self, digest: Option<Digest>, lines_before: u32, outputs: Vec<Output>) -> Rendered {
        let ticket = Ticket::draw();
        let has_notes = outputs.iter().any(|output| !output.notes.is_empty());
        let mut notes = Vec::new();
        for (environment, output) in outputs.into_iter().enumerate() {
            self.new_items.extend(output.items.into_iter().map(|item| (environment, ticket, item)));
            notes.extend(has_notes.then_some(output.notes));
        }
        Rendered { ticket, digest, lines_before, notes: notes.into() }
    }
}
