//! The built-in templates, and those of the repository that replace or add to them.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Output, State, Template, Value};

use super::patch::Patcher;
use super::skeleton::{Skeleton, print_hole};
use crate::diagnostic::Broken;
use crate::error::Context;
use crate::json::Digest;
use crate::project::file::{self, File};
use crate::project::jinja::{self, MARK, invalid};
use crate::project::problem::{Problem, Problems};
use crate::source::Tree;
use crate::yaml::{self, Node, Origin, Place};

const FOLDER: &str = "templates";
/// Names one of ours even where the repository has replaced it.
const BUILT_IN_PREFIX: &str = "builtin/";
const BUILT_IN: [(&str, &str); 5] = [
    ("cluster", include_str!("../../templates/cluster.yaml.j2")),
    ("pod", include_str!("../../templates/pod.yaml.j2")),
    ("raycluster", include_str!("../../templates/raycluster.yaml.j2")),
    ("rayjob", include_str!("../../templates/rayjob.yaml.j2")),
    ("rayservice", include_str!("../../templates/rayservice.yaml.j2")),
];
const MAX_SOURCE: usize = 64 << 10;
/// minijinja recurses once for each operator in a chain, with no limit of its own. This is
/// enough for a chain of `MAX_SOURCE`, and only what is used takes memory.
const COMPILER_STACK: usize = 512 << 20;
/// Distinct texts that each thread keeps parsed.
const MAX_SKELETONS: usize = 256;

thread_local! {
    /// The values that the template being rendered has printed.
    static PRINTED: RefCell<Vec<Node>> = RefCell::default();
    static SKELETONS: RefCell<HashMap<String, Rc<[Skeleton]>>> = RefCell::default();
}

pub struct Templates {
    environment: Environment<'static>,
    /// By name, without the file's extensions.
    files: Arc<BTreeMap<String, Arc<File>>>,
    pub digest: Digest,
    /// Whether the repository has any template of its own.
    pub has_own: bool,
}

/// `rayjob`, `rayjob.j2` and `rayjob.yaml.j2` are one name.
fn bare(name: &str) -> &str {
    let name = name.strip_suffix(".j2").unwrap_or(name);
    name.strip_suffix(".yaml").or(name.strip_suffix(".yml")).unwrap_or(name)
}

/// The template that `parent` means by `name`. One that names itself means the one it replaces.
fn resolve<'a>(name: &'a str, parent: &str) -> Cow<'a, str> {
    let name = bare(name);
    match name == parent && BUILT_IN.iter().any(|(ours, _)| *ours == name) {
        true => format!("{BUILT_IN_PREFIX}{name}").into(),
        false => name.into(),
    }
}

impl Templates {
    pub fn load(tree: &dyn Tree, problems: &mut Problems) -> Result<Self, Broken> {
        let mut own = BTreeMap::new();
        let mut digest = Digest::default();
        for entry in tree.list(FOLDER)?.unwrap_or_default() {
            if !entry.path.ends_with(".j2") || file::is_hidden(&entry.path) {
                continue;
            }
            let file =
                Arc::new(File::read(tree, entry.path.as_str().into()).map_err(|found| *found)?);
            digest = digest.and(&entry.path).and(&file.text);
            if let Some(other) =
                own.insert(bare(&entry.path[FOLDER.len() + 1..]).to_owned(), file.clone())
            {
                let message = format!("this template has the same name as {}", other.path);
                problems.error(Place::default(), message).template = Some(file);
            }
        }
        let mut files = own.clone();
        for (name, text) in BUILT_IN {
            let path = format!("{BUILT_IN_PREFIX}{name}.yaml.j2").into();
            let file = Arc::new(File { path, text: text.into() });
            files.entry(name.into()).or_insert_with(|| file.clone());
            files.insert(format!("{BUILT_IN_PREFIX}{name}"), file);
        }
        let files = Arc::new(files);

        let mut environment = jinja::environment();
        let syntax = SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build();
        environment.set_syntax(syntax.expect("the delimiters are the default ones"));
        environment.set_auto_escape_callback(|_| AutoEscape::Custom("yaml".into()));
        environment.set_formatter(print);
        environment.set_path_join_callback(resolve);
        let sources = files.clone();
        environment.set_loader(move |name| Ok(sources.get(name).map(|file| file.text.clone())));
        let mut templates = Self { environment, files, digest, has_own: !own.is_empty() };
        for (name, text) in BUILT_IN {
            templates.environment.add_template(name, text).expect("our own templates compile");
        }
        if templates.has_own {
            let thread = std::thread::Builder::new().stack_size(COMPILER_STACK);
            std::thread::scope(|scope| {
                thread.spawn_scoped(scope, || templates.add(own, problems)).map(drop)
            })
            .context(|| "cannot compile the templates")?;
        }
        Ok(templates)
    }

    fn add(&mut self, own: BTreeMap<String, Arc<File>>, problems: &mut Problems) {
        for (name, file) in own {
            if file.text.len() > MAX_SOURCE {
                let message = format!("this template is larger than {} KiB", MAX_SOURCE >> 10);
                problems.error(Place::default(), message).template = Some(file);
            } else if let Err(error) =
                self.environment.add_template_owned(name.clone(), file.text.clone())
            {
                problems.add(self.problem(&name, &error));
            } else if let Some(parent) = self.extended_in_vain(&name, &file.text) {
                let message =
                    format!("`{parent}` has no blocks, so `extends` would drop all that this adds");
                let problem = problems.error(Place::default(), message);
                problem.hint(format!(
                    "write {{% include \"{parent}\" %}}, a line `---`, and then a patch"
                ));
                problem.template = Some(file);
            }
        }
    }

    /// The built-in template that `text` extends, if it also has content, which Jinja ignores.
    fn extended_in_vain<'t>(&self, name: &str, text: &'t str) -> Option<&'t str> {
        let mut tags = text.split("{%").skip(1).map(|tag| tag.trim_start_matches(['-', '+', ' ']));
        let parent = tags.find_map(|tag| tag.strip_prefix("extends")?.split(['"', '\'']).nth(1))?;
        let is_ours = self.files.get(&*resolve(parent, name))?.path.starts_with(BUILT_IN_PREFIX);
        let adds = text.contains("\n---") || tags.any(|tag| tag.starts_with("block"));
        (is_ours && adds).then_some(parent)
    }

    /// Whether `name` is a template, which is reported if not.
    pub fn require(&self, name: &Node, problems: &mut Problems) -> bool {
        let wanted = bare(name.as_str().unwrap_or_default());
        let exists = self.files.contains_key(wanted);
        if !exists {
            let known =
                self.files.keys().map(String::as_str).filter(|it| !it.starts_with(BUILT_IN_PREFIX));
            problems
                .error(name.at, format!("there is no template `{wanted}` in {FOLDER}/"))
                .suggest(wanted, known);
        }
        exists
    }

    /// What a template makes of `context`; null if it fails. Each document after the first
    /// that it prints is a patch to the first.
    pub fn render(&self, name: &str, context: &Node, problems: &mut Problems) -> Node {
        let name = bare(name);
        let unreadable = RefCell::new(None);
        let rendered = self.environment.get_template(name).and_then(|template| {
            jinja::evaluate(context, |context| {
                PRINTED.with_borrow_mut(Vec::clear);
                let skeletons = skeletons(template.render(context.clone())?).map_err(|error| {
                    unreadable.replace(Some(self.yaml_problem(&template, context, error)));
                    invalid("its output is not YAML")
                })?;
                PRINTED.with_borrow(|values| fill(&skeletons, values))
            })
        });
        rendered.unwrap_or_else(|error| {
            let problem =
                problems.add(unreadable.take().unwrap_or_else(|| self.problem(name, &error)));
            if error.kind() == ErrorKind::UndefinedError {
                let names: BTreeSet<_> = context.keys().collect();
                let names = Vec::from_iter(names).join(", ");
                problem.hint(format!(
                    "use `| default(…)` for what may be unset; here it sees {names}"
                ));
            }
            Node::default()
        })
    }

    fn problem(&self, name: &str, error: &Error) -> Problem {
        // The error of an included template is the cause of the error of the include.
        let causes = std::iter::successors(Some(error), |error| {
            std::error::Error::source(*error)?.downcast_ref()
        });
        let error = causes.last().unwrap_or(error);
        let reason = jinja::reason(error);
        let at = place(error.line().unwrap_or(0), error.range().map_or(0, |range| range.start));
        let template = self.files.get(bare(error.name().unwrap_or(name))).cloned();
        Problem { template, ..Problem::new(at, format!("in a template: {reason}")) }
    }

    /// Renders again, this time noting which line of which template printed what.
    fn yaml_problem(
        &self,
        template: &Template<'_, '_>,
        context: Value,
        error: yaml::Error,
    ) -> Problem {
        PRINTED.with_borrow_mut(Vec::clear);
        let (_, spans) = template.render_with_spans(context).unwrap_or_default();
        let offset = error.at.offset as usize;
        let span = spans.iter().rev().find(|span| span.output_range().start <= offset);
        let file = self.files.get(bare(span.map_or(template.name(), |span| span.name())));
        let at = span.zip(file).map_or_else(Place::default, |(span, file)| {
            let source = span.source_range();
            let offset = (source.start + offset - span.output_range().start).min(source.end);
            place(file.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1, offset)
        });
        let message = format!("in a template's output: {}", error.message.replace(MARK, ""));
        Problem { template: file.cloned(), at, message, ..error.into() }
    }
}

fn place(line: usize, offset: usize) -> Place {
    Place { origin: Origin::Generated, line: line as u32, offset: offset as u32 }
}

/// Prints a hole in the place of a value. What a macro or a block printed is passed through.
fn print(output: &mut Output, _: &mut State, value: &Value) -> Result<(), Error> {
    if let Some(text) = value.as_str().filter(|text| value.is_safe() || jinja::is_marked(text)) {
        return Ok(output.write_str(text)?);
    }
    let node =
        if value.is_undefined() || value.is_none() { Node::default() } else { jinja::node(value)? };
    let index = PRINTED.with_borrow_mut(|values| {
        values.push(node);
        values.len() - 1
    });
    Ok(print_hole(output, index)?)
}

fn skeletons(printed: String) -> Result<Rc<[Skeleton]>, yaml::Error> {
    SKELETONS.with_borrow_mut(|known| {
        if let Some(skeletons) = known.get(&printed) {
            return Ok(skeletons.clone());
        }
        if known.len() >= MAX_SKELETONS {
            known.clear();
        }
        let skeletons: Rc<[_]> = Skeleton::parse(&printed)?.into();
        known.insert(printed, skeletons.clone());
        Ok(skeletons)
    })
}

fn fill(skeletons: &[Skeleton], values: &[Node]) -> Result<Node, Error> {
    let [first, patches @ ..] = skeletons else { return Err(invalid("it printed nothing")) };
    let mut object = first.fill(values, false).map_err(invalid)?;
    let mut patcher = Patcher::default();
    for patch in patches {
        if let Some(patch) = patch.fill(values, true).map_err(invalid)?.present() {
            patcher.apply(&mut object, patch);
        }
    }
    match patcher.finish().next() {
        Some(problem) => Err(invalid(problem.message)),
        None if !object.is_map() => Err(invalid("it must print a map")),
        None => Ok(object),
    }
}
