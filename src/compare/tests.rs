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

fn fingerprint(kind: RayKind, inherited: &str, lines: &str) -> Fingerprint {
    Fingerprint::of(&render(kind, inherited, lines), kind)
}

/// A workload with these lines, where the default image is `inherited`.
fn render(kind: RayKind, inherited: &str, lines: &str) -> std::sync::Arc<crate::desired::Workload> {
    let needed = match kind {
        RayKind::Job => "entrypoint: x",
        RayKind::Service => "serve: {applications: [{name: a, import_path: 'a:b'}]}",
        _ => "",
    };
    let workload = format!("kind: {}\n{needed}\n{lines}", kind.as_str());
    let project = format!("project: p\ndefaults: {{image: {inherited}}}");
    let tree = crate::source::Memory::from([
        ("rayform.yaml", project.as_str()),
        ("environments/e.yaml", "namespace: n"),
        ("workloads/w.yaml", workload.as_str()),
    ]);
    let desired = crate::project::Project::load(&tree).unwrap().render("e", &[]).unwrap();
    assert!(!desired.has_errors(), "{:?}", desired.diagnostics);
    desired.workloads[0].clone()
}

const GROUP_INPUTS: [&str; 3] =
    ["{image: own}", "{env: {A: b}}", "{envFrom: [{secretRef: {name: s}}]}"];

#[test]
fn taking_on_what_another_part_has_is_an_edit_to_the_inputs() {
    let edits = [
        ("workers: {a: X, b: {}}", "workers: {a: X, b: X}"),
        ("workers: {a: X, b: X}", "workers: {a: X, b: {}}"),
        ("workers: {a: X, b: {}}", "workers: {a: {}, b: X}"),
        ("workers: {a: X, b: {}, c: {}}", "workers: {a: X, b: X, c: {}}"),
    ];
    let cases = GROUP_INPUTS
        .iter()
        .flat_map(|input| {
            edits.map(|(from, to)| (from.replace('X', input), to.replace('X', input)))
        })
        .chain([(
            "head: {image: own}\nworkers: {a: {}}".into(),
            "image: own\nworkers: {a: {}}".into(),
        )]);
    for (from, to) in cases {
        for kind in [RayKind::Job, RayKind::Cluster] {
            let (seen, now) = (fingerprint(kind, "ray", &from), fingerprint(kind, "ray", &to));
            let edit = now.edit_since(&seen, Some(&seen.rendered), false);
            assert_eq!(edit, Edit { spec: true, inputs: true, fixed: true }, "{from} to {to}");
            assert!(!now.edit_since(&seen, Some(&now.rendered), false).inputs, "{to} has run");
        }
    }
}

#[test]
fn a_group_that_comes_or_goes_like_another_is_no_new_input_and_lets_no_inherited_one_in() {
    for input in GROUP_INPUTS {
        let of = |inherited, lines: &str| {
            fingerprint(RayKind::Job, inherited, &lines.replace('X', input))
        };
        let seen = of("ray", "workers: {a: X, b: X, c: {}}");
        for lines in [
            "workers: {a: X, b: X, c: {}, d: X}",
            "workers: {a: X, c: {}}",
            "workers: {a: X, c: {}, d: X}",
        ] {
            for inherited in ["ray", "newer"] {
                let edit = of(inherited, lines).edit_since(&seen, Some(&seen.rendered), true);
                assert!(edit.spec && !edit.inputs, "{input}: {lines} with {inherited}");
            }
        }
    }
}

#[test]
fn a_fingerprint_that_was_stored_without_its_groups_reruns_nothing() {
    let now = fingerprint(RayKind::Job, "ray", "workers: {a: {image: own}, b: {}}");
    let mut stored = json!(now);
    for pointer in ["/given", "/rendered/groups"] {
        assert!(stored.pointer(pointer).is_some());
        put(&mut stored, pointer, None);
    }
    let seen: Fingerprint = serde_json::from_value(stored).unwrap();
    assert_eq!(now.edit_since(&seen, Some(&seen.rendered), true), Edit::default());
}

#[test]
fn a_zero_that_controllers_drop_is_no_drift() {
    let sent = json!({
        "hostNetwork": false,
        "tolerations": [{"key": "a", "operator": "Exists", "value": "", "effect": ""}],
        "volumes": [{"name": "a", "emptyDir": {"medium": ""}}],
    });
    let live = json!({"tolerations": [{"key": "a", "operator": "Exists"}], "volumes": [{"name": "a", "emptyDir": {}}]});
    assert_eq!(merged(sent.clone(), sent, live.clone()), live);
    let meant = json!({"automountServiceAccountToken": false, "nodeSelector": {"key": ""}});
    assert_eq!(merged(json!({}), meant.clone(), json!({"nodeSelector": {}})), meant);
}

#[test]
fn what_kuberay_hashes_needs_new_pods_wherever_it_acts_on_the_hash() {
    use RayKind::{Cluster, Service};
    let lines = "autoscaling: {idleTimeoutSeconds: 60, version: v2}\nworkers: {a: {maxReplicas: 4}}\npatch: {spec: {SPEC}}";
    let recreate = "upgradeStrategy: {type: Recreate}";
    let group = "rayClusterConfig: {workerGroupSpecs: [{groupName: a, idleTimeoutSeconds: 30}]}";
    for (kind, spec, from, to, expected) in [
        (Cluster, "", "60", "90", false),
        (Cluster, "", "workers: {", "workers: {b: {maxReplicas: 1}, ", false),
        (Cluster, recreate, "60", "90", true),
        (Cluster, recreate, "workers: {", "workers: {b: {maxReplicas: 1}, ", true),
        (Cluster, recreate, "4", "8", false),
        (Cluster, "", "spec: {", "spec: {upgradeStrategy: {type: Recreate}", false),
        (Service, group, "30", "45", true),
        (Service, group, "4", "8", false),
    ] {
        let lines = lines.replace("SPEC", spec);
        let [before, after] = [&lines, &lines.replace(from, to)].map(|it| render(kind, "ray", it));
        let live = before.manifest.parse();
        let comparison =
            Comparison::new(after.manifest.parse(), live.clone(), &Ownership::of(&live));
        let [seen, now] = [before, after].map(|it| Fingerprint::of(&it, kind));
        let edit = now.edit_since(&seen, Some(&seen.rendered), false);
        assert_eq!([comparison.needs_new_pods(), edit.fixed], [expected; 2], "{lines}: {to}");
    }
}
