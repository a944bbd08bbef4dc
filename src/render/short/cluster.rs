//! The cluster spec: the head, and the worker groups with their sizes.

use super::{Builder, Role};
use crate::project::layers::Layers;
use crate::project::problem::Problems;
use crate::render::pod;
use crate::yaml::{Entry, Node, Origin, Place, Text};

impl Builder<'_> {
    pub(super) fn cluster(&mut self) -> Node {
        let mut autoscaling = self.keys.get("autoscaling");
        if autoscaling.remove("enabled").is_some_and(|it| it.value.as_bool() == Some(false)) {
            autoscaling = Node::default();
        }
        let autoscales = autoscaling.is_map() || autoscaling.as_bool() == Some(true);
        let head_layers = std::mem::take(&mut self.head_layers);
        let pod = Layers(head_layers.iter().collect());
        self.choices.head_instance_type = pod.get("instanceType").as_str().map(Into::into);
        let at = self.definition.written("head").map_or_else(Place::default, |entry| entry.at);
        let head = Node::fields([
            ("rayStartParams", pod::start_params(&pod, self.problems)),
            ("template", self.pod(Role::Head, &pod, at)),
        ]);
        self.head_layers = head_layers;

        let groups = self.keys.under("workers");
        let group = |name: &Text| Some(self.group(groups.entry(name)?, autoscales));
        let workers = groups.keys().into_iter().filter_map(group).collect();
        let mut fault_tolerance = self.keys.get("faultTolerance");
        for key in ["redisUsername", "redisPassword"] {
            if let Some(entry) = fault_tolerance.remove(key) {
                let value = Node::record([pod::value_or_source(&entry, self.problems)]);
                fault_tolerance.set(Entry { value, ..entry });
            }
        }
        let context = self.context([
            ("head", head),
            ("workers", Node::list(workers)),
            ("rayVersion", self.keys.get("rayVersion")),
            ("autoscaling", autoscales.then(|| Node::from(true).at(autoscaling.at)).into()),
            ("autoscalerOptions", autoscaling.is_map().then(|| autoscaling.unless_empty()).into()),
            ("faultTolerance", fault_tolerance),
        ]);
        self.templates.render("cluster", &context, self.problems)
    }

    fn group(&mut self, Entry { key: name, at, .. }: &Entry, autoscales: bool) -> Node {
        let layers = self.definition.pod_layers(&["workers", name], self.problems);
        let pod = Layers(layers.iter().collect());
        if let Some(instance_type) = pod.get("instanceType").as_str() {
            self.choices.group_instance_types.insert(name.to_string(), instance_type.into());
        }
        let [replicas, min, max] = scale(&pod, autoscales, self.problems);
        Node::fields([
            ("name", Node::text(name.clone()).at(*at)),
            ("replicas", replicas),
            ("minReplicas", min),
            ("maxReplicas", max),
            ("hosts", pod.get("hosts")),
            ("rayStartParams", pod::start_params(&pod, self.problems)),
            ("template", self.pod(Role::Worker(name.clone()), &pod, *at)),
        ])
    }
}

/// `replicas`, `minReplicas` and `maxReplicas`. All three are always rendered, as Kueue reads
/// only the first while KubeRay runs it clamped to the others.
fn scale(group: &Layers<'_>, autoscales: bool, problems: &mut Problems) -> [Node; 3] {
    let written = ["replicas", "minReplicas", "maxReplicas"].map(|key| group.get(key));
    let [replicas, min, max] = written.each_ref().map(Node::as_u64);
    let [replicas_at, min_at, max_at] = written.each_ref().map(|node| node.at);
    let start = replicas.or(min).unwrap_or(u64::from(!(autoscales && max.is_some())));
    let least = min.unwrap_or(start.min(max.unwrap_or(start)));
    let most = max.unwrap_or(start.max(least));
    let count = start.min(most).max(least);
    if let (true, Some(_), None) = (autoscales, min, max) {
        problems
            .error(min_at, "this group cannot grow without `maxReplicas`")
            .hint("add `maxReplicas`");
    } else if !autoscales && replicas.is_none() && least < most {
        let message = format!(
            "without autoscaling, this group always has {count} worker{}",
            if count == 1 { "" } else { "s" }
        );
        problems
            .warning(max_at, message)
            .hint("add `autoscaling: true` to the workload, or set `replicas`");
    } else if count != start && replicas_at.origin >= Origin::Workload && least <= most {
        let (key, bound) =
            if start > most { ("maxReplicas", most) } else { ("minReplicas", least) };
        let problem =
            problems.error(replicas_at, format!("`replicas` is {start}, but `{key}` is {bound}"));
        problem.hint(format!("change `{key}` too"));
    }
    [(count, replicas_at), (least, min_at), (most, max_at)]
        .map(|(count, at)| Node::from(count).at(at))
}
