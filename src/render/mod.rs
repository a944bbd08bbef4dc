//! Turns the documents of a file into workloads. Nothing here depends on any other workload,
//! so documents are rendered in parallel, and an unchanged one need not be again.

mod bundle;
mod files;
pub(crate) mod manifest;
mod object;
mod output;
pub(crate) mod patch;
mod pod;
mod provenance;
mod shell;
mod short;
mod skeleton;
mod steering;
mod templates;
mod volumes;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

pub(crate) use self::files::Bundles;
use self::object::Object;
use self::output::Invalid;
pub(crate) use self::output::{Item, Notes, Output};
pub use self::provenance::Provenance;
use self::steering::steer;
pub(crate) use self::templates::Templates;
use crate::diagnostic::Diagnostic;
use crate::id::Id;
use crate::json::Json;
use crate::project::definition::Draft;
use crate::project::environment::Environment;
use crate::project::file;
use crate::project::jinja::MAX_BYTES;
use crate::project::problem::{Problem, Problems};
use crate::project::site::{self, Passage, Sources};
use crate::ray::RayKind;
use crate::yaml::{self, MAX_DEPTH, Node, Origin, Place, Section};

struct Document<'a> {
    passage: Passage<'a>,
    node: &'a Node,
    /// It may be, or share its lines with, a Secret.
    confidential: bool,
}

impl Document<'_> {
    fn place(&self) -> (Arc<str>, usize) {
        (self.passage.path.clone(), self.node.at.line as usize)
    }
}

/// Renders for one environment.
pub(crate) struct Renderer<'a> {
    environment: &'a Environment,
    templates: &'a Templates,
    bundles: &'a Bundles<'a>,
    /// By namespace and path.
    config_maps: Mutex<HashMap<String, (Item, Problems)>>,
    purpose: Purpose<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose<'a> {
    Workloads,
    /// Workloads, and the provenance of this one.
    Provenance(&'a Id),
    /// Objects as their definitions give them, with no owner, and neither judged nor wrapped.
    Previews,
}

/// One output for each renderer, from one reading of a section of the file at `path`.
pub(crate) fn section(
    path: &Arc<str>,
    section: Section<'_>,
    renderers: &[Renderer<'_>],
) -> Vec<Output> {
    let passage = Passage { path, text: section.text };
    let confidential = site::mentions_secret(section.text);
    let nodes = yaml::read(section, Origin::Workload);
    let documents: Vec<_> = nodes.iter().flatten().flat_map(manifest::documents).collect();
    let render = |renderer: &Renderer<'_>| match &nodes {
        Ok(_) => {
            let render = |node| renderer.document(&Document { passage, node, confidential });
            documents.par_iter().copied().map(render).reduce_with(Output::and).unwrap_or_default()
        }
        Err(error) => {
            let sources =
                Sources { confidential, ..renderer.environment.sources(passage, error.at) };
            sources.diagnostic(error.clone().into()).into()
        }
    };
    renderers.iter().map(render).collect()
}

impl<'a> Renderer<'a> {
    pub fn new(
        environment: &'a Environment,
        templates: &'a Templates,
        bundles: &'a Bundles<'a>,
        purpose: Purpose<'a>,
    ) -> Self {
        Self { environment, templates, bundles, config_maps: Mutex::default(), purpose }
    }

    fn document(&self, document: &Document<'_>) -> Output {
        let mut output = Output::default();
        if document.node.entry("apiVersion").is_some() {
            self.manifest(document, &mut output);
            return output;
        }
        let mut problems = Problems::default();
        let stem = file::stem(document.passage.path).unwrap_or_default();
        if let Some(draft) = Draft::read(document.node, stem, self.environment, &mut problems) {
            let own = draft.own();
            let point = |point| self.short(&draft, point, &own, problems.clone(), document);
            output =
                draft.points.par_iter().map(point).reduce_with(Output::and).unwrap_or_default();
            output.notes.sets.extend(draft.sets.iter().map(|(index, _)| *index));
        }
        if output.items.is_empty() {
            self.report(problems, None, document, &mut output);
        }
        output
    }

    fn short(
        &self,
        draft: &Draft<'_>,
        point: &Node,
        own: &Node,
        mut problems: Problems,
        document: &Document<'_>,
    ) -> Output {
        let mut output = Output::default();
        let definition = draft.define(point, &mut problems);
        let mut own = own.clone();
        let (volumes, picked) = self.mount_files(&definition, &mut own, &mut output, &mut problems);
        let files = output.items.iter().map(|config_map| config_map.id().clone()).collect();
        let (source, choices) =
            short::Builder::new(&definition, &volumes, self.templates, &mut problems).build();
        let size = source.size(MAX_BYTES);
        let is_outsized = size.bytes > MAX_BYTES || size.depth > MAX_DEPTH;
        if is_outsized {
            let message =
                format!("this renders to more than {} MiB or {MAX_DEPTH} levels", MAX_BYTES >> 20);
            problems.add(Problem::new(Place::default(), message));
        }
        if source.is_null() || is_outsized {
            let invalid = Invalid { id: definition.id(), matrix: definition.matrix };
            let item = Item::new(Err(invalid.into()), document.place());
            self.report(problems, Some(&item), document, &mut output);
            output.items.push(item);
            return output;
        }

        let source = source.without_nulls();
        let mut steered = steer(&definition.keys(), choices, &mut problems);
        let lifecycle = &mut steered.lifecycle;
        (lifecycle.matrix, lifecycle.files, lifecycle.picked) = (definition.matrix, files, picked);
        if definition.kind != RayKind::Job {
            (lifecycle.run, lifecycle.schedule, lifecycle.max_parallel) = (None, None, None);
        }
        let object =
            Object { value: source.to_json(), source, own: Json::new(&own.as_typed()), steered };
        self.finish(object, problems, document, &mut output);
        output
    }

    fn sources(&self, document: &Document<'a>) -> Sources<'a> {
        let confidential = document.confidential;
        Sources { confidential, ..self.environment.sources(document.passage, document.node.at) }
    }

    fn report(
        &self,
        problems: Problems,
        item: Option<&Item>,
        document: &Document<'_>,
        output: &mut Output,
    ) {
        if problems.0.is_empty() {
            return;
        }
        let (sources, workloads) = (self.sources(document), Vec::from_iter(item.map(Item::label)));
        let diagnostic =
            |problem| Diagnostic { workloads: workloads.clone(), ..sources.diagnostic(problem) };
        output.notes.diagnostics.extend(problems.0.into_iter().map(diagnostic));
    }
}
