//! Turns the documents of one file into workloads. Nothing here depends on any other workload,
//! so files and documents are rendered in parallel, and an unchanged file need not be again.

mod files;
pub(crate) mod manifest;
mod object;
pub(crate) mod patch;
mod pod;
mod shell;
mod short;
mod skeleton;
mod templates;
mod volumes;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use serde_json::Value;

pub(crate) use self::files::Bundles;
use self::files::Stamp;
pub use self::object::Provenance;
use self::object::{Object, steer};
pub(crate) use self::templates::Templates;
use crate::desired::Workload;
use crate::diagnostic::{self, Diagnostic, Severity};
use crate::id::Id;
use crate::json::Json;
use crate::project::definition::Draft;
use crate::project::dependencies::Need;
use crate::project::environment::Environment;
use crate::project::file::{self, File, Sources};
use crate::project::jinja::MAX_BYTES;
use crate::project::problem::{Problem, Problems};
use crate::ray::RayKind;
use crate::yaml::{self, MAX_DEPTH, Node, Origin, Place, Section};

/// What one file gives in one environment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Output {
    pub items: Vec<Item>,
    pub diagnostics: Vec<Diagnostic>,
    /// The indexes of the `--set` arguments that applied.
    pub sets: Vec<usize>,
    pub provenance: Vec<Provenance>,
    pub previews: Vec<Value>,
    /// The `files` that went into it.
    stamps: Vec<Stamp>,
}

impl Output {
    fn and(mut self, mut other: Self) -> Self {
        self.items.append(&mut other.items);
        self.diagnostics.append(&mut other.diagnostics);
        self.sets.append(&mut other.sets);
        self.provenance.append(&mut other.provenance);
        self.previews.append(&mut other.previews);
        self.stamps.append(&mut other.stamps);
        self
    }
}

impl From<Diagnostic> for Output {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostics: vec![diagnostic], ..Self::default() }
    }
}

/// A workload whose dependencies are still names.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    /// For an invalid one, its id and the matrix that it is a point of.
    outcome: Result<Arc<Workload>, (Id, Option<String>)>,
    pub needs: Vec<Need>,
    /// The existing cluster that it runs on.
    pub cluster: Option<String>,
    pub file: Arc<str>,
    pub line: usize,
}

impl Item {
    pub fn workload(&self) -> Option<&Arc<Workload>> {
        self.outcome.as_ref().ok()
    }

    pub fn id(&self) -> &Id {
        self.outcome.as_ref().map_or_else(|(id, _)| id, |workload| &workload.id)
    }

    pub fn matrix(&self) -> Option<&str> {
        self.outcome
            .as_ref()
            .map_or_else(|(_, matrix)| matrix, |it| &it.lifecycle.matrix)
            .as_deref()
    }

    /// How a diagnostic refers to it.
    pub fn label(&self) -> String {
        diagnostic::label(self.id())
    }

    fn new(
        outcome: Result<Arc<Workload>, (Id, Option<String>)>,
        file: Arc<str>,
        line: usize,
    ) -> Self {
        Self { outcome, needs: Vec::new(), cluster: None, file, line }
    }
}

struct Document<'a> {
    file: &'a File,
    node: &'a Node,
    /// It may be, or share its lines with, a Secret.
    confidential: bool,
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

/// One output for each renderer, from one reading of the file.
pub(crate) fn file(file: &File, renderers: &[&Renderer<'_>]) -> Vec<Output> {
    let each =
        |render: &dyn Fn(&Renderer<'_>) -> Output| renderers.iter().map(|it| render(it)).collect();
    if file.text.trim().is_empty() {
        return each(&|_| empty_file(file).into());
    }
    let join =
        |a: Vec<Output>, b: Vec<Output>| a.into_iter().zip(b).map(|(a, b)| a.and(b)).collect();
    let section = |section: Section<'_>| {
        let confidential = file::mentions_secret(section.text);
        let document =
            |node: &Node| each(&|it| it.document(&Document { file, node, confidential }));
        match yaml::read(section, Origin::Workload) {
            Ok(nodes) => {
                let documents: Vec<_> = nodes.iter().flat_map(manifest::documents).collect();
                documents.into_par_iter().map(document).reduce_with(join)
            }
            Err(error) => Some(each(&|renderer| {
                let sources =
                    Sources { confidential, ..renderer.environment.sources(file, error.at) };
                sources.diagnostic(error.clone().into()).into()
            })),
        }
    };
    let outputs = yaml::sections(&file.text).into_par_iter().filter_map(section).reduce_with(join);
    outputs.unwrap_or_else(|| each(&|_| Output::default()))
}

/// It may be half written, and what it held must not be taken for removed.
fn empty_file(file: &File) -> Diagnostic {
    Diagnostic {
        severity: Severity::Warning,
        suspends_pruning: true,
        hint: Some("to remove its workloads, delete it; to keep it, add a comment".into()),
        ..Diagnostic::error("this file is empty, so nothing is pruned for now")
            .in_file(&file.path, 0)
    }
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
        let stem = file::stem(&document.file.path).unwrap_or_default();
        if let Some(draft) = Draft::read(document.node, stem, self.environment, &mut problems) {
            let own = draft.own();
            let point = |point| self.short(&draft, point, &own, problems.clone(), document);
            output =
                draft.points.par_iter().map(point).reduce_with(Output::and).unwrap_or_default();
            output.sets.extend(draft.sets.iter().map(|(index, _)| *index));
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
            let outcome = Err((definition.id(), definition.matrix));
            let item =
                Item::new(outcome, document.file.path.clone(), document.node.at.line as usize);
            self.report(problems, Some(&item), document, &mut output);
            output.items.push(item);
            return output;
        }

        let source = source.without_nulls().unwrap_or(source);
        let mut steered = steer(&definition.keys(), choices, &mut problems);
        let lifecycle = &mut steered.lifecycle;
        (lifecycle.matrix, lifecycle.files, lifecycle.picked) = (definition.matrix, files, picked);
        if definition.kind != RayKind::Job {
            (lifecycle.run, lifecycle.schedule, lifecycle.max_parallel) = (None, None, None);
        }
        let object = Object {
            value: source.to_json(),
            source,
            own: Json::new(&own.to_json_as_typed()),
            steered,
        };
        self.finish(object, problems, document, &mut output);
        output
    }

    fn sources(&self, document: &Document<'a>) -> Sources<'a> {
        let confidential = document.confidential;
        Sources { confidential, ..self.environment.sources(document.file, document.node.at) }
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
        output.diagnostics.extend(problems.0.into_iter().map(diagnostic));
    }
}
