//! The keys that steer admission and the planner, and leave no mark on the object.

use serde::de::DeserializeOwned;

use crate::desired::Lifecycle;
use crate::policy::Choices;
use crate::project::layers::Layers;
use crate::project::problem::Problems;
use crate::project::time;
use crate::yaml::Node;

#[derive(Default)]
pub struct Steered {
    pub lifecycle: Lifecycle,
    pub choices: Choices,
    /// The choices with their places, under the names that findings use for them.
    pub chosen: Node,
    pub depends_on: Node,
}

pub fn steer(keys: &Layers<'_>, mut choices: Choices, problems: &mut Problems) -> Steered {
    fn named<T: DeserializeOwned>(word: &Node) -> Option<T> {
        serde_json::from_value(word.present()?.to_json()).ok()
    }
    let owned = |node: &Node| node.as_str().map(String::from);
    let chosen = Node::record(["admission", "queue", "priority"].map(|key| (key, keys.get(key))));
    choices.admission = named(&chosen["admission"]).or(choices.admission);
    choices.queue = owned(&chosen["queue"]).or(choices.queue);
    choices.priority = owned(&chosen["priority"]).or(choices.priority);
    let lifecycle = Lifecycle {
        on_change: named(&keys.get("onChange")),
        keep: keys.get("prune").as_bool() == Some(false),
        suspend: keys.get("suspend").as_bool() == Some(true),
        ..Lifecycle::default()
    };
    let mut steered = Steered { lifecycle, choices, chosen, depends_on: keys.get("dependsOn") };
    steered.read_runs(keys, problems);
    steered
}

impl Steered {
    fn read_runs(&mut self, keys: &Layers<'_>, problems: &mut Problems) {
        let (cron, max_parallel) = (keys.get("schedule"), keys.get("maxParallel"));
        if max_parallel.as_u64() == Some(0) {
            let problem = problems.error(max_parallel.at, "`maxParallel` must be at least 1");
            problem.hint("to run nothing for now, use `suspend: true`");
        }
        self.lifecycle.run = keys.get("run").as_str().map(Into::into);
        self.lifecycle.max_parallel = max_parallel.as_u64().map(|count| count as usize);
        if !cron.is_null() {
            let schedule = time::schedule(&cron, &keys.get("timeZone"), problems);
            self.lifecycle.schedule = schedule.map(Box::new);
        }
    }
}
