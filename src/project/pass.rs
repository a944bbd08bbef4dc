//! One pass over workloads/, for any number of environments. It renders only the sections of
//! files that the last pass did not.

use std::collections::BTreeMap;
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

/// What became of one file.
#[derive(Default)]
struct Refreshed {
    sections: Vec<Rendered>,
    /// Of its former sections, unless they stand as they were.
    fates: Vec<(Ticket, Fate)>,
    /// Each with the index of its environment.
    new_items: Vec<(usize, Ticket, Vec<Item>)>,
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

    let removed = changes.removed.iter().filter_map(|path| cache.files.remove(&**path));
    let mut fates: HashMap<_, _> = removed.flatten().map(|it| (it.ticket, Fate::Gone)).collect();
    let edited = changes.edited.iter().map(String::as_str).filter(|it| file::is_data(it));
    let mut due: Vec<_> =
        edited.map(|path| (path.into(), cache.files.remove(path).unwrap_or_default())).collect();
    due.extend(cache.files.extract_if(.., |_, sections| !sections.iter().all(|it| pass.holds(it))));
    let refresh = |(path, known): (Arc<str>, _)| (pass.refresh(&path, known), path);
    let refreshed: Vec<_> = due.into_par_iter().map(refresh).collect();

    let mut new_items = vec![Vec::new(); environments.len()];
    for (file, path) in refreshed {
        cache.files.insert(path, file.sections);
        fates.extend(file.fates);
        for (environment, ticket, items) in file.new_items {
            new_items[environment].extend(items.into_iter().map(|item| (ticket, item)));
        }
    }
    cache.rosters.resize_with(environments.len(), Roster::default);
    let finish = |(index, (roster, new_items)): (usize, (&mut Roster, _))| {
        roster.update(&fates, new_items);
        let notes = cache.files.values().flatten().filter_map(|section| section.notes.get(index));
        assemble(environments[index], roster.items(), &notes.collect::<Vec<_>>())
    };
    Ok(cache.rosters.par_iter_mut().zip(new_items).enumerate().map(finish).collect())
}

impl Pass<'_> {
    /// Whether the same text would give the same again.
    fn holds(&self, section: &Rendered) -> bool {
        self.inherits_the_same
            && section.digest.is_some()
            && section.notes.iter().all(|notes| self.bundles.are_unchanged(notes))
    }

    fn refresh(&self, path: &Arc<str>, known: Vec<Rendered>) -> Refreshed {
        let mut refreshed = Refreshed::default();
        let mut reusable = HashMap::default();
        for section in known {
            let unusable = match self.holds(&section) {
                true => reusable.insert(section.digest, section),
                false => Some(section),
            };
            refreshed.fates.extend(unusable.map(|it| (it.ticket, Fate::Gone)));
        }
        match self.read(path) {
            Ok(file) => {
                let mut fresh = Vec::new();
                for section in yaml::sections(&file.text) {
                    let digest = Some(Digest::of(section.text));
                    let known = reusable.remove(&digest);
                    if !known.is_some_and(|known| refreshed.reuse(known, section)) {
                        fresh.push((digest, section));
                    }
                }
                let render = |(_, section): &_| render::section(path, *section, &self.renderers);
                let outputs: Vec<_> = fresh.par_iter().map(render).collect();
                for ((digest, section), outputs) in fresh.into_iter().zip(outputs) {
                    refreshed.add(digest, section.lines_before, outputs);
                }
            }
            Err(found) => refreshed.add(None, 0, vec![(*found).into(); self.renderers.len()]),
        }
        refreshed.fates.extend(reusable.into_values().map(|it| (it.ticket, Fate::Gone)));
        refreshed.sections.sort_unstable_by_key(|section| section.lines_before);
        refreshed.sections.shrink_to_fit();
        refreshed
    }

    fn read(&self, path: &Arc<str>) -> Result<File, Box<Diagnostic>> {
        let file = File::read(self.tree, path.clone())?;
        if file.text.trim().is_empty() { Err(file.emptiness().into()) } else { Ok(file) }
    }
}

impl Refreshed {
    /// Keeps what a section gave, unless it has moved and has diagnostics, which name lines.
    fn reuse(&mut self, known: Rendered, Section { lines_before, .. }: Section<'_>) -> bool {
        let lines = lines_before as isize - known.lines_before as isize;
        if lines != 0 {
            if known.notes.iter().any(|notes| !notes.diagnostics.is_empty()) {
                self.fates.push((known.ticket, Fate::Gone));
                return false;
            }
            self.fates.push((known.ticket, Fate::Moved { lines }));
        }
        self.sections.push(Rendered { lines_before, ..known });
        true
    }

    fn add(&mut self, digest: Option<Digest>, lines_before: u32, outputs: Vec<Output>) {
        let ticket = Ticket::draw();
        let has_notes = outputs.iter().any(|output| !output.notes.is_empty());
        let mut notes = Vec::new();
        for (environment, output) in outputs.into_iter().enumerate() {
            self.new_items.push((environment, ticket, output.items));
            notes.extend(has_notes.then_some(output.notes));
        }
        self.sections.push(Rendered { ticket, digest, lines_before, notes: notes.into() });
    }
}
