//! Which environments a workload is in.

use super::environment::Environment;
use super::expression::evaluate;
use super::keys;
use super::layers::Layers;
use super::problem::Problems;
use crate::diagnostic::Severity;
use crate::yaml::{Entry, Node, Place};

/// The value of `environments`, or the inherited one if that is null.
pub struct Presence<'a> {
    listed: Node,
    environment: &'a Environment,
}

impl<'a> Presence<'a> {
    pub fn read(
        written: &Node,
        is_job: bool,
        environment: &'a Environment,
        problems: &mut Problems,
    ) -> Self {
        let inherited =
            || Layers(environment.defaults.iter().map(|it| &it.keys).collect()).get("environments");
        let listed = written.present().cloned().unwrap_or_else(inherited);
        let listed = evaluate(&listed, &environment.scope, problems);
        let listed = keys::ENVIRONMENTS.conform("environments", &listed, problems);
        if listed.is_null() && is_job && environment.siblings.len() > 1 {
            let hint = format!(
                "add `environments: [{}]` or \"*\"; in a full manifest, the annotation `rayform.dev/environments`",
                environment.siblings[0]
            );
            let message = "a RayJob must say in which environments it runs";
            problems.missing(Place::default(), message, &hint);
        }
        let presence = Self { listed, environment };
        // A slip for this environment's name would prune the workload. If that name is there too,
        // the unknown one is some other environment, perhaps one that is yet to be written.
        let severity =
            if presence.names(environment.name()) { Severity::Warning } else { Severity::Error };
        for item in presence.listed.items() {
            if let Some(name) = item.as_str().filter(|name| *name != "*") {
                presence.require_known(name, item.at, severity, problems);
            }
        }
        presence
    }

    pub fn is_here(&self) -> bool {
        self.listed.is_null() || self.names("*") || self.names(self.environment.name())
    }

    /// A name that is also in the list has been judged there.
    pub fn check_overrides(&self, overrides: &Node, problems: &mut Problems) {
        for Entry { key, at, .. } in overrides.entries() {
            if key == "*" || !self.names(key) {
                self.require_known(key, *at, Severity::Error, problems);
            }
        }
    }

    fn names(&self, name: &str) -> bool {
        self.listed.items().iter().any(|item| item.as_str() == Some(name))
    }

    fn require_known(&self, name: &str, at: Place, severity: Severity, problems: &mut Problems) {
        let known = self.environment.siblings.iter().map(String::as_str);
        if !known.clone().any(|known| known == name) {
            let problem = problems.error(at, format!("there is no environment `{name}`"));
            problem.severity = severity;
            problem.suggest(name, known);
        }
    }
}
