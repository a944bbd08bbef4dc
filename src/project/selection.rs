//! Narrowing a command to some workloads, by name or by label.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::problem::suggestion;
use crate::desired::{Labels, Workload};
use crate::error::{Error, Result};
use crate::id::Id;
use crate::validate::suggest;

/// With no names and no selector, everything is selected.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct Selection {
    /// Only these workloads: NAME, KIND/NAME, KIND/NAMESPACE/NAME or the name of a matrix
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    /// Only workloads with these labels, such as team=nlp,tier!=test
    #[arg(short = 'l', long = "selector", value_name = "LABELS")]
    pub selectors: Vec<Selector>,
}

impl Selection {
    pub fn named(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { names: names.into_iter().map(Into::into).collect(), selectors: Vec::new() }
    }

    pub fn is_everything(&self) -> bool {
        self.names.is_empty() && self.selectors.is_empty()
    }

    pub fn matches(&self, workload: &Workload) -> bool {
        let matrix = workload.lifecycle.matrix.as_deref();
        self.matches_parts(&workload.id, matrix, Some(&workload.labels))
    }

    /// For a workload of which only the id is known. No label selector matches it.
    pub fn matches_id(&self, id: &Id) -> bool {
        self.matches_parts(id, None, None)
    }

    /// `labels` is `None` if they are not known, and then no label selector matches.
    pub fn matches_parts(&self, id: &Id, matrix: Option<&str>, labels: Option<&Labels>) -> bool {
        let accepts = |selector: &Selector| labels.is_some_and(|labels| selector.matches(labels));
        (self.names.is_empty() || self.names.iter().any(|name| names(name, id, matrix)))
            && self.selectors.iter().all(accepts)
    }

    /// Refuses a name that matches none of `known`: ids, each with the matrix it is a point of.
    pub fn require_known<'a>(
        &self,
        known: impl Iterator<Item = (&'a Id, Option<&'a str>)> + Clone,
    ) -> Result<()> {
        let is_unknown =
            |name: &&String| !known.clone().any(|(id, matrix)| names(name, id, matrix));
        let Some(name) = self.names.iter().find(is_unknown) else { return Ok(()) };
        let candidates =
            known.flat_map(|(id, matrix)| matrix.into_iter().chain([id.name.as_str()]));
        let last = super::file::stem(name).or(name.rsplit('/').next());
        let hint = suggest(last.unwrap_or(name), candidates);
        Err(Error { message: format!("there is no workload `{name}`"), hint })
    }

    /// Refuses a label selector that leaves none of `workloads`, as it is most likely a slip.
    pub fn require_labelled<'a>(
        &self,
        workloads: impl IntoIterator<Item = &'a Workload>,
    ) -> Result<()> {
        let mut labels = BTreeSet::new();
        for workload in workloads {
            if self.matches(workload) {
                return Ok(());
            }
            labels.extend(workload.labels.iter());
        }
        let mut wanted = self.selectors.iter().flat_map(|selector| &selector.0).peekable();
        if wanted.peek().is_none() {
            return Ok(());
        }
        let hint = wanted.find_map(|requirement| requirement.hint(&labels));
        let subject =
            if self.names.is_empty() { "no workload" } else { "no workload of that name" };
        Err(Error { message: format!("{subject} has the labels that -l asks for"), hint })
    }
}

/// Whether a name as a user typed it means this workload.
pub(super) fn names(pattern: &str, id: &Id, matrix: Option<&str>) -> bool {
    let is_kind = |kind: &str| kind.eq_ignore_ascii_case(&id.kind);
    let (scope, name) = pattern.rsplit_once('/').unwrap_or(("", pattern));
    let in_scope = match scope.split_once('/') {
        Some((kind, namespace)) => is_kind(kind) && namespace == id.namespace,
        None => scope.is_empty() || is_kind(scope) || scope == id.namespace,
    };
    in_scope && (name == id.name || Some(name) == matrix)
}

/// A Kubernetes label selector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: String,
    /// `None` if any value will do.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let allowed = |value| values.iter().all(|values| values.iter().any(|it| it == value));
            labels.get(key).is_some_and(allowed) != *negated
        })
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_set = false;
        let terms = text.split(|character| {
            in_set = character == '(' || (in_set && character != ')');
            character == ',' && !in_set
        });
        let parse = |term: &str| {
            Requirement::parse(term.trim()).ok_or_else(|| {
                format!("`{term}` is none of key=value, key!=value, key, !key and key in (a,b)")
            })
        };
        terms.map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Requirement {
    /// What may have been meant, if none of `labels` meets it.
    fn hint(&self, labels: &BTreeSet<(&str, &str)>) -> Option<String> {
        let of_key = labels.iter().filter(|(key, _)| *key == self.key);
        let values: Vec<_> = of_key.map(|(_, value)| *value).collect();
        match self.values.as_deref() {
            _ if self.negated => None,
            _ if values.is_empty() => suggest(&self.key, labels.iter().map(|(key, _)| *key)),
            Some([value]) if !values.contains(&value.as_str()) => suggestion(value, values),
            _ => None,
        }
    }

    fn parse(term: &str) -> Option<Self> {
        let (key, values, negated) = if let Some((start, set)) = term.split_once('(') {
            let (key, operator) = start.trim_end().rsplit_once(' ')?;
            let negated = ["in", "notin"].iter().position(|known| *known == operator)? == 1;
            (key, Some(set.strip_suffix(')')?), negated)
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, Some(value), true)
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            (key, Some(value), false)
        } else {
            (term.strip_prefix('!').unwrap_or(term), None, term.starts_with('!'))
        };
        let key = key.trim();
        let is_key = key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        let values = values.map(|set| set.split(',').map(|value| value.trim().into()).collect());
        (is_key && !key.is_empty()).then(|| Self { key: key.into(), values, negated })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ray::RayKind;

    #[test]
    fn a_name_may_carry_its_kind_and_namespace() {
        let id = Id::ray(RayKind::Job, "ml", "sweep-seed-1");
        let selects = |name| Selection::named([name]).matches_parts(&id, Some("sweep"), None);
        for name in ["sweep-seed-1", "sweep", "rayjob/sweep", "RayJob/ml/sweep", "ml/sweep-seed-1"]
        {
            assert!(selects(name), "{name}");
        }
        for name in ["swee", "raycluster/sweep", "rayjob/other/sweep", ""] {
            assert!(!selects(name), "{name}");
        }
    }

    #[test]
    fn selectors_mean_what_they_mean_to_kubernetes() {
        let labels = Labels::from_iter([("a.io/b", ""), ("team", "nlp")]);
        let selects = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
        for text in ["team=nlp", "team==nlp,tier!=a", "team", "!tier", "team in (cv, nlp),!a"] {
            assert!(selects(text), "{text}");
        }
        for text in ["team=cv", "team=nlp,tier", "!team", "team notin (nlp)", "team!=nlp"] {
            assert!(!selects(text), "{text}");
        }
        for text in ["", "=a", "team nlp", "team of (a)", "team in (a"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
