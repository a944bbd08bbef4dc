//! `${{ … }}` inside a value. It is evaluated after parsing, so it cannot change a file's structure.

use std::sync::LazyLock;

use minijinja::{Environment, ErrorKind};

use super::jinja::{self, MAX_BYTES};
use super::problem::{Problem, Problems};
use crate::yaml::{Data, Entry, MAX_DEPTH, Node, Place};

pub const OPEN: &str = "${{";

/// minijinja recurses once for each operator in a chain, with no limit of its own.
const MAX_SOURCE: usize = 1000;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(jinja::environment);

pub fn has_expressions(node: &Node) -> bool {
    node.as_str().is_some_and(|text| text.contains(OPEN)) || node.children().any(has_expressions)
}

/// `node` with its expressions replaced by their values in `scope`, or by null if they fail.
pub fn evaluate(node: &Node, scope: &Node, problems: &mut Problems) -> Node {
    if !has_expressions(node) {
        return node.clone();
    }
    let mut evaluation = Evaluation { scope, problems, budget: MAX_BYTES };
    evaluation.changed(node, 0).unwrap_or_else(|| node.clone())
}

struct Evaluation<'a> {
    scope: &'a Node,
    problems: &'a mut Problems,
    /// How many more bytes the values may add.
    budget: usize,
}

impl Evaluation<'_> {
    fn changed(&mut self, node: &Node, depth: usize) -> Option<Node> {
        match &node.data {
            Data::Text(text) if text.contains(OPEN) => {
                Some(self.text(text, node.at, depth).unwrap_or_else(|problem| {
                    self.problems.add(problem);
                    Node::default().at(node.at)
                }))
            }
            _ => node.with_children(|_, child| self.changed(child, depth + 1)),
        }
    }

    fn text(&mut self, text: &str, at: Place, depth: usize) -> Result<Node, Problem> {
        let (mut result, mut rest) = (String::new(), text);
        while let Some((before, inside)) = rest.split_once(OPEN) {
            let (source, after) =
                inside.split_at(end_of_expression(inside).ok_or_else(|| Problem {
                    hint: Some("for these characters themselves, write `${{ '${{' }}`".into()),
                    ..Problem::new(at, "`${{` has no closing `}}`")
                })?);
            let value = self.value(source.trim(), at, depth)?;
            let is_whole = rest.len() == text.len() && before.is_empty() && after == "}}";
            if is_whole {
                return Ok(if value.at == Place::default() { value.at(at) } else { value });
            }
            result += before;
            result += value.as_str().ok_or_else(|| Problem {
                hint: Some("for a list or a map, use `| join(',')` or `| tojson`".into()),
                ..Problem::new(at, format!("`{}` cannot be part of a text", source.trim()))
            })?;
            rest = &after["}}".len()..];
        }
        Ok(Node::text(result + rest).at(at))
    }

    fn value(&mut self, source: &str, at: Place, depth: usize) -> Result<Node, Problem> {
        let value = match look_up(self.scope, source) {
            Ok(value) => value.clone(),
            Err(_) => self.compute(source, at)?,
        };
        let size = value.size(self.budget);
        match self.budget.checked_sub(size.bytes).filter(|_| depth + size.depth <= MAX_DEPTH) {
            Some(left) => self.budget = left,
            None => {
                self.budget = 0;
                let limit = MAX_BYTES >> 20;
                let message =
                    format!("expressions grow this past {limit} MiB or {MAX_DEPTH} levels");
                return Err(Problem::new(at, message));
            }
        }
        Ok(value)
    }

    fn compute(&self, source: &str, at: Place) -> Result<Node, Problem> {
        if source.len() > MAX_SOURCE {
            return Err(Problem::new(
                at,
                format!("this expression is longer than {MAX_SOURCE} bytes"),
            ));
        }
        let failed = |error: minijinja::Error| {
            let reason = jinja::reason(&error);
            Problem::new(at, format!("cannot evaluate `{source}`: {reason}"))
        };
        let expression = ENVIRONMENT.compile_expression_owned(source.to_owned()).map_err(failed)?;
        jinja::evaluate(self.scope, |scope| jinja::node(&expression.eval(scope)?)).map_err(
            |error| {
                let mut used: Vec<_> = expression.undeclared_variables(true).into_iter().collect();
                used.sort();
                let is_function = |path: &str| ENVIRONMENT.globals().any(|(name, _)| name == path);
                let missing = used.iter().filter(|path| !is_function(path));
                let mut missing =
                    missing.filter_map(|path| Some((path, look_up(self.scope, path).err()?)));
                match missing.next().filter(|_| error.kind() == ErrorKind::UndefinedError) {
                    Some((path, (parent, key))) => {
                        let mut problem = Problem::new(at, format!("`{path}` is not defined"));
                        problem.suggest(key, parent.keys());
                        problem
                    }
                    None => failed(error),
                }
            },
        )
    }
}

/// The value at a dotted path, or else the step that failed and the map that lacks it.
fn look_up<'s, 'p>(scope: &'s Node, path: &'p str) -> Result<&'s Node, (&'s Node, &'p str)> {
    path.split('.').try_fold(scope, |node, key| Ok(&node.entry(key).ok_or((node, key))?.value))
}

/// Where the `}}` is that closes an expression, and not a map or a string inside it.
fn end_of_expression(text: &str) -> Option<usize> {
    let (mut quote, mut braces) = (None, 0usize);
    let mut bytes = text.bytes().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => drop(bytes.next()),
            (Some(open), _) => quote = quote.filter(|_| byte != open),
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'{') => braces += 1,
            (None, b'}') if braces == 0 && text[index..].starts_with("}}") => return Some(index),
            (None, b'}') => braces = braces.saturating_sub(1),
            (None, _) => {}
        }
    }
    None
}

/// Variables with their own expressions evaluated, which may refer to other variables.
pub fn resolve_vars(
    vars: &Node,
    scope_with: impl Fn(Node) -> Node,
    problems: &mut Problems,
) -> Node {
    /// Each round follows one more reference.
    const ROUNDS: usize = 20;
    let mut known = Node::map(Vec::new());
    for _ in 0..ROUNDS {
        let mut failures = Problems::default();
        let next = evaluate(vars, &scope_with(known.clone()), &mut failures);
        let next = without_failed(vars, &next, &failures).unwrap_or_else(|| Node::map(Vec::new()));
        if next == known {
            problems.0.append(&mut failures.0);
            return known;
        }
        known = next;
    }
    problems
        .error(vars.at, format!("variables refer to each other more than {ROUNDS} levels deep"));
    known
}

/// Leaves out each variable that could not be evaluated yet, so that what uses it waits too.
fn without_failed(written: &Node, evaluated: &Node, failures: &Problems) -> Option<Node> {
    if !written.is_map() {
        return (!failures.0.iter().any(|it| written.holds(it.at))).then(|| evaluated.clone());
    }
    let kept = written.entries().iter().zip(evaluated.entries()).filter_map(|(written, entry)| {
        Some(Entry {
            value: without_failed(&written.value, &entry.value, failures)?,
            ..entry.clone()
        })
    });
    Some(Node::map(kept.collect()).at(written.at))
}
