//! One thing to be done to a workload, and what it waits for.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::health::Phase;
use crate::id::Id;
use crate::json::Json;
use crate::live::Scope;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub action: Action,
    pub reason: String,
    pub consequence: String,
    #[serde(flatten)]
    pub gate: Gate,
    /// Whether it deletes, restarts or reruns something, and so must pass the guards.
    pub disrupts: bool,
    #[serde(skip)]
    pub operation: Operation,
}

/// A change as people think of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Adopt,
    Update,
    /// KubeRay's own move of a service to a new cluster.
    Upgrade,
    /// Of work that has not started, and cannot be updated.
    Replace,
    Restart,
    Rerun,
    Suspend,
    Resume,
    /// Deletes the wrapper of a finished job, for its quota.
    Release,
    Delete,
}

/// The one request that comes next. A replacement is a `Supersede`, and in a later plan a
/// `Create`, so that a crash between the two is nothing special.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Create,
    /// Makes the object this flattened one. `whole` says that it then matches git in full.
    Write {
        object: Json,
        whole: bool,
    },
    /// Deletes in the foreground, once a dry run has shown that the successor would be accepted.
    Supersede,
    Delete,
    /// Sets `spec.active` on these Kueue Workloads.
    Activate {
        scope: Scope,
        names: Vec<String>,
        active: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    Go,
    /// Goes by itself in time.
    Waiting(Wait),
    /// Goes only when a person says so.
    Held(Hold),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    Run,
    JobsOnIt(Vec<String>),
    Window(Option<Timestamp>),
    Dependency(Id, Phase),
    Slot(usize),
    /// For the old object to go.
    Deletion,
    KueueWorkload,
    /// For a watched folder to stop changing, or an invalid workload to be fixed.
    CompleteRender,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    Inherited,
    OnChange,
    /// The live object differs, but the definition has not changed.
    Drift,
    TooMany {
        count: usize,
        limit: usize,
    },
    /// Held earlier as one of too many.
    StillTooMany,
    RemovesAll,
    /// The source may not be the latest word; the text says why.
    Unproved(String),
    InDoubt,
    UnknownOutcome,
    SameJobId,
    Stray,
    Unowned,
    Paused,
}

impl Action {
    /// The verb, its past participle and its noun.
    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Create => ("create", "created", "creation"),
            Self::Adopt => ("adopt", "adopted", "adoption"),
            Self::Update => ("update", "updated", "update"),
            Self::Upgrade => ("upgrade", "upgraded", "upgrade"),
            Self::Replace => ("replace", "replaced", "replacement"),
            Self::Restart => ("restart", "restarted", "restart"),
            Self::Rerun => ("rerun", "rerun", "rerun"),
            Self::Suspend => ("suspend", "suspended", "suspension"),
            Self::Resume => ("resume", "resumed", "resumption"),
            Self::Release => ("release", "released", "release"),
            Self::Delete => ("delete", "deleted", "deletion"),
        }
    }

    pub fn as_str(self) -> &'static str {
        self.words().0
    }

    pub fn past(self) -> &'static str {
        self.words().1
    }

    pub fn noun(self) -> &'static str {
        self.words().2
    }
}

impl Gate {
    /// Whether `sync --approve` opens it.
    pub fn yields_to_approval(&self) -> bool {
        match self {
            Self::Go | Self::Held(Hold::Unowned | Hold::Paused) => false,
            Self::Held(_) => true,
            Self::Waiting(wait) => matches!(wait, Wait::Run | Wait::JobsOnIt(_) | Wait::Window(_)),
        }
    }

    pub fn is_held(&self) -> bool {
        matches!(self, Self::Held(_))
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Go => "go",
            Self::Waiting(_) => "waiting",
            Self::Held(_) => "held",
        }
    }
}

impl Serialize for Gate {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let why = (*self != Self::Go).then(|| ("why", self.to_string()));
        serializer.collect_map([("gate", self.as_str().to_owned())].into_iter().chain(why))
    }
}

impl Change {
    pub fn new(action: Action, operation: Operation, reason: impl Into<String>) -> Self {
        let (reason, consequence) = (reason.into(), String::new());
        Self { action, reason, consequence, gate: Gate::Go, disrupts: false, operation }
    }

    #[must_use]
    pub fn causing(self, consequence: impl Into<String>) -> Self {
        Self { consequence: consequence.into(), ..self }
    }

    #[must_use]
    pub fn disruptive(self, gate: Gate) -> Self {
        Self { gate, disrupts: true, ..self }
    }

    #[must_use]
    pub fn gated(self, gate: Gate) -> Self {
        Self { gate, ..self }
    }

    /// Says that it no longer waits for the run under way.
    pub(super) fn end_the_run(&mut self) {
        match self.action {
            Action::Rerun => self.consequence = "ends the current run and starts another".into(),
            Action::Delete => self.consequence = "ends the current run".into(),
            _ => {}
        }
    }

    /// Whether it sets a new definition running, and so needs its dependencies.
    pub fn starts_work(&self) -> bool {
        matches!(
            self.action,
            Action::Create | Action::Upgrade | Action::Replace | Action::Restart | Action::Rerun
        )
    }
}

/// The reason, the consequence, and what it waits for.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gate = self.gate.to_string();
        let parts = [&self.reason, &self.consequence, &gate].map(String::as_str);
        f.write_str(
            &parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; "),
        )
    }
}
