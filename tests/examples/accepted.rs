//! The API server takes every example, and knows each field in it.

use std::collections::BTreeSet;

use rayform::admission::{self, Admission};
use rayform::json::text;
use rayform::ray::{self, RayKind};
use serde_json::Value;

use crate::support::{Crds, Namespace, examples, plane};

#[test]
fn every_example_is_accepted_under_every_mode() {
    let mut seen = BTreeSet::new();
    for (environment, manifests) in examples::rendered() {
        let for_mcad = manifests.iter().any(|manifest| Admission::of(manifest) == Admission::Mcad);
        let ns =
            Namespace::fresh(&plane::shared(if for_mcad { Crds::Mcad } else { Crds::Standard }));
        for manifest in &manifests {
            // A wrapper has no schema for what it holds, nor does a Ray CRD check pods as Kubernetes will.
            let inner = admission::unwrap(manifest);
            let wrapper = Admission::of(manifest).wraps().then(|| manifest.clone());
            for object in [inner.clone()].into_iter().chain(wrapper).chain(pods(inner)) {
                examples::assert_accepted(&ns, &environment, object);
            }
            seen.insert((Admission::of(manifest).as_str(), text(&inner["kind"]).to_owned()));
        }
    }
    for mode in ["none", "kueue", "appwrapper", "mcad"] {
        for kind in ["RayCluster", "RayJob"] {
            assert!(seen.contains(&(mode, kind.into())), "no example is a {kind} under {mode}");
        }
    }
    assert!(seen.contains(&("none", "RayService".into())), "no example is a RayService");
}

fn pods(object: &Value) -> Vec<Value> {
    let kind = RayKind::named(text(&object["kind"]));
    let Some(cluster) = kind.and_then(|kind| kind.cluster_spec(object)) else { return Vec::new() };
    let groups = std::iter::once(&cluster["headGroupSpec"]).chain(ray::worker_groups(cluster));
    let templates = groups.map(|group| &group["template"]);
    let pod = |template: &Value| {
        let mut pod = template.clone();
        pod["kind"] = "Pod".into();
        pod["metadata"]["name"] = object["metadata"]["name"].clone();
        pod
    };
    templates.chain(object["spec"].get("submitterPodTemplate")).map(pod).collect()
}
