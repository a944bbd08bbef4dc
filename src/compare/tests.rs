use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

fn cluster(head: Value) -> Value {
    let spec = json!({"headGroupSpec": {"template": {"spec": head}}});
    json!({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "a"}, "spec": spec})
}

/// The head's pod spec after git goes from `before` to `after`, over `live`.
fn merged(before: Value, after: Value, live: Value) -> Value {
    let merged = Ownership::of(&cluster(before)).merge(&cluster(after), &cluster(live));
    merged["spec"]["headGroupSpec"]["template"]["spec"].clone()
}

#[test]
fn git_takes_back_only_its_own_entries_of_a_shared_map_or_list() {
    let before = json!({"nodeSelector": {"ours": "a"}, "tolerations": [{"key": "ours"}]});
    let live = json!({"nodeSelector": {"ours": "a", "flavor": "b"}, "tolerations": [{"key": "ours"}, {"key": "flavor"}]});
    assert_eq!(
        merged(before, json!({}), live),
        json!({"nodeSelector": {"flavor": "b"}, "tolerations": [{"key": "flavor"}]})
    );
}

#[test]
fn a_variable_never_gets_two_sources() {
    let with = |variable: Value| json!({"containers": [{"name": "ray", "env": [variable]}]});
    let plain = with(json!({"name": "A", "value": "1"}));
    let live = with(json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}));
    assert_eq!(merged(plain.clone(), plain.clone(), live), plain);
}

#[test]
fn order_counts_only_where_variables_refer_to_each_other() {
    let with = |variables: [(&str, &str); 2]| json!({"containers": [{"name": "ray", "env": variables.map(|(name, value)| json!({"name": name, "value": value}))}]});
    let (one, other) = (with([("A", "1"), ("B", "2")]), with([("B", "2"), ("A", "1")]));
    assert_eq!(merged(one.clone(), other, one.clone()), one);
    let (one, other) = (with([("A", "$(B)"), ("B", "2")]), with([("B", "2"), ("A", "$(B)")]));
    assert_eq!(merged(one.clone(), other.clone(), one), other);
}

#[test]
fn embedded_yaml_is_compared_by_what_it_says() {
    let job = |text: &str| json!({"apiVersion": "ray.io/v1", "kind": "RayJob", "spec": {"runtimeEnvYAML": text}});
    let merge = |text| Ownership::default().merge(&job(text), &job("pip: [a]"));
    assert_eq!(merge("pip:\n  - a\n"), job("pip: [a]"));
    assert_eq!(merge("pip: [b]"), job("pip: [b]"));
}

fn random_pod(random: &mut Rng) -> Value {
    let mut some = |make: &dyn Fn(&str, u8) -> Value| -> Vec<Value> {
        let count = random.usize(..4);
        let names = random.choose_multiple(["a", "b", "c"], count);
        let mut items: Vec<_> = names.iter().map(|name| make(name, random.u8(1..3))).collect();
        random.shuffle(&mut items);
        items
    };
    let env = some(&|name, number| json!({"name": name, "value": number.to_string()}));
    let tolerations = some(&|name, number| json!({"key": name, "tolerationSeconds": number}));
    let ports = some(&|name, number| json!({"name": name, "containerPort": number}));
    let args = some(&|name, _| json!(name));
    let cpu = random.choice(["500m", "0.5", "1"]);
    let container = json!({"name": "ray", "env": env, "ports": ports, "args": args, "resources": {"limits": {"cpu": cpu}}});
    json!({"containers": [container], "tolerations": tolerations})
}

#[test]
fn a_merge_gives_what_git_means_and_then_rests() {
    let meaning = |object: &Value| meaning::digest(object, meaning::Place::default());
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let (before, after) = (cluster(random_pod(random)), cluster(random_pod(random)));
        let once = Ownership::of(&before).merge(&after, &before);
        assert_eq!(meaning(&once), meaning(&after), "seed {seed}: {once} is not {after}");
        assert_eq!(Ownership::of(&after).merge(&after, &once), once, "seed {seed}");
    }
}
