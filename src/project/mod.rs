//! A rayform repository: its environments, and the definitions that render for each.

mod advice;
mod assemble;
pub(crate) mod definition;
pub(crate) mod dependencies;
pub(crate) mod environment;
pub(crate) mod expression;
pub(crate) mod file;
pub(crate) mod jinja;
pub(crate) mod keys;
pub(crate) mod layers;
mod matrix;
mod pass;
mod policy;
pub(crate) mod presence;
pub(crate) mod problem;
mod roster;
mod schema;
mod selection;
mod set;
pub(crate) mod shape;
pub(crate) mod site;
pub(crate) mod time;

use serde_json::Value;

use self::environment::{Environment, Settings};
use self::file::File;
pub use self::pass::Cache;
pub use self::schema::FileKind;
pub use self::selection::{Selection, Selector};
pub use self::set::Set;
use self::site::Sources;
use crate::desired::{Desired, Target, Workload};
use crate::diagnostic::{self, Broken, Diagnostic};
use crate::error::{Error, Result};
use crate::policy::Policy;
pub use crate::render::Provenance;
use crate::render::{self, Bundles, Output, Purpose, Renderer, Templates};
use crate::source::{MARKER, Tree};
use crate::validate::{names, suggest};
use crate::yaml::{self, Origin, Place};

pub struct Project<'a> {
    tree: &'a dyn Tree,
    settings: Settings,
    environments: Vec<String>,
    /// The file of each of `environments`.
    environment_paths: Vec<String>,
    templates: Templates,
}

impl<'a> Project<'a> {
    /// Reads what all environments share. A fault in one environment breaks only that one.
    pub fn load(tree: &'a dyn Tree) -> Result<Self, Broken> {
        let file = File::read(tree, MARKER.into()).map_err(|found| *found)?;
        let settings = Settings::parse(file, Origin::Project, keys::PROJECT_FILE);
        let problems = &mut settings.problems.clone();
        let name = &settings.keys["project"];
        match name.as_str() {
            Some(text) if !text.is_empty() && names::is_label_value(text) => {}
            Some(text) => problems
                .error(name.at, format!("`{text}` cannot be the name of a project"))
                .hint(names::LABEL_VALUE_RULE),
            None => {
                problems.missing(Place::default(), "the project has no name", "add `project: NAME`")
            }
        }
        let mut found = Vec::new();
        let (environments, environment_paths) =
            list_environments(tree, &mut found)?.into_iter().unzip();
        let templates = Templates::load(tree, problems)?;

        let file = settings.file.whole();
        let fallback = Place { origin: Origin::Project, ..Place::default() };
        let sources = Sources {
            project: file,
            environment: file,
            workload: file,
            sets: &[],
            fallback,
            confidential: false,
        };
        found.extend(problems.0.drain(..).map(|problem| sources.diagnostic(problem)));
        if found.iter().any(Diagnostic::is_error) {
            return Err(Broken(found));
        }
        Ok(Self { tree, settings, environments, environment_paths, templates })
    }

    /// The names of the environments, sorted.
    pub fn environments(&self) -> &[String] {
        &self.environments
    }

    /// The environment that `-e` asks for, or without it the only one.
    pub fn choose(&self, wanted: Option<&str>) -> Result<&str> {
        Ok(&self.environments[self.position(wanted)?])
    }

    fn position(&self, wanted: Option<&str>) -> Result<usize> {
        let known = || self.environments.iter().map(String::as_str);
        let choices = || format!("choose one with -e: {}", self.environments.join(", "));
        match wanted {
            None if self.environments.len() == 1 => Ok(0),
            None => Err(Error::new("this repository has several environments").hint(choices())),
            Some(name) => known().position(|known| known == name).ok_or_else(|| {
                Error::new(format!("there is no environment `{name}`"))
                    .hint(suggest(name, known()).unwrap_or_else(choices))
            }),
        }
    }

    fn environment(&self, name: &str, sets: &[Set]) -> Result<Environment, Broken> {
        let path = &self.environment_paths[self.position(Some(name))?];
        let file = File::read(self.tree, path.as_str().into()).map_err(|found| *found)?;
        Environment::load(&self.settings, name, file, &self.environments, sets)
    }

    pub fn target(&self, environment: &str) -> Result<Target, Broken> {
        Ok(self.environment(environment, &[])?.target)
    }

    pub fn policy(&self, environment: &str) -> Result<Policy, Broken> {
        Ok(self.environment(environment, &[])?.policy)
    }

    pub fn render(&self, environment: &str, sets: &[Set]) -> Result<Desired, Broken> {
        self.render_cached(environment, sets, &mut Cache::default())
    }

    /// Gives what `render` gives, whatever the cache was used for before.
    pub fn render_cached(
        &self,
        environment: &str,
        sets: &[Set],
        cache: &mut Cache,
    ) -> Result<Desired, Broken> {
        let environment = self.environment(environment, sets)?;
        let mut rendered = pass::run(self.tree, &self.templates, &[&environment], cache)?;
        Ok(rendered.remove(0))
    }

    /// One result for each of `environments`, reading every file once.
    pub fn render_each(
        &self,
        environments: &[String],
        sets: &[Set],
    ) -> Vec<Result<Desired, Broken>> {
        self.render_each_cached(environments, sets, &mut Cache::default())
    }

    pub fn render_each_cached(
        &self,
        environments: &[String],
        sets: &[Set],
        cache: &mut Cache,
    ) -> Vec<Result<Desired, Broken>> {
        let loaded: Vec<_> = environments.iter().map(|name| self.environment(name, sets)).collect();
        let sound: Vec<_> = loaded.iter().flatten().collect();
        let rendered = pass::run(self.tree, &self.templates, &sound, cache);
        let mut rendered = rendered.map(Vec::into_iter);
        let result = |environment: Result<Environment, Broken>| {
            environment?;
            let rendered = rendered.as_mut().map_err(|broken| broken.clone())?;
            Ok(rendered.next().expect("each sound environment was rendered"))
        };
        loaded.into_iter().map(result).collect()
    }

    /// Each value of a rendered workload's object, before admission, with where it was set.
    pub fn provenance(
        &self,
        environment: &str,
        sets: &[Set],
        workload: &Workload,
    ) -> Result<Vec<Provenance>, Broken> {
        if workload.lifecycle.generated {
            return Ok(Vec::new());
        }
        let environment = self.environment(environment, sets)?;
        let file = File::read(self.tree, workload.file.clone()).map_err(|found| *found)?;
        Ok(self.render_file(&environment, &file, Purpose::Provenance(&workload.id)).provenance)
    }

    /// The objects that `text` would give as the file at `path`: patched, but with no owner,
    /// and neither judged nor wrapped.
    pub fn preview(&self, environment: &str, path: &str, text: &str) -> Result<Vec<Value>, Broken> {
        let file = File { path: path.into(), text: text.into() };
        let mut output =
            self.render_file(&self.environment(environment, &[])?, &file, Purpose::Previews);
        diagnostic::consolidate(&mut output.notes.diagnostics);
        match output.notes.diagnostics.iter().any(Diagnostic::is_error) {
            true => Err(Broken(output.notes.diagnostics)),
            false => Ok(output.previews),
        }
    }

    fn render_file(&self, environment: &Environment, file: &File, purpose: Purpose<'_>) -> Output {
        let bundles = Bundles::new(self.tree);
        let renderers = [Renderer::new(environment, &self.templates, &bundles, purpose)];
        let sections = yaml::sections(&file.text).into_iter();
        let outputs = sections.flat_map(|it| render::section(&file.path, it, &renderers));
        outputs.fold(Output::default(), Output::and)
    }
}

/// The name and the path of each environment, sorted.
fn list_environments(
    tree: &dyn Tree,
    found: &mut Vec<Diagnostic>,
) -> Result<Vec<(String, String)>> {
    let files = tree.list("environments")?.unwrap_or_default().into_iter();
    let files = files.filter(|entry| file::is_data(&entry.path));
    let named = files.filter_map(|entry| Some((file::stem(&entry.path)?.to_owned(), entry.path)));
    let mut environments: Vec<_> = named.collect();
    environments.sort();
    for (index, (name, path)) in environments.iter().enumerate() {
        let fault = match index.checked_sub(1).map(|previous| &environments[previous]) {
            Some((same, other)) if same == name => {
                Diagnostic::error(format!("the environment `{name}` is also defined in {other}"))
            }
            _ if name.is_empty() || !names::is_label_value(name) => {
                Diagnostic::error(format!("`{name}` cannot be the name of an environment"))
                    .hint(names::LABEL_VALUE_RULE.to_owned())
            }
            _ => continue,
        };
        found.push(fault.in_file(path, 0));
    }
    if environments.is_empty() {
        let hint = "add environments/dev.yaml, with `namespace: NAME`".to_owned();
        found.push(Diagnostic::error("this repository has no environments").hint(hint));
    }
    Ok(environments)
}
