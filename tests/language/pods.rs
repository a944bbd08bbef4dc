//! The keys of a head or a worker group, and of the cluster as a whole.

use crate::fixture::{cluster, value, workload};

#[test]
fn sizes_are_request_and_limit_unless_set_apart() {
    let resources = |head: &str, defaults: &str| {
        let files = cluster(&format!("head: {head}"))
            .environment(&format!("defaults: {{head: {defaults}}}"));
        files.head()["containers"][0]["resources"].take()
    };
    let both = |amounts: &str| value(&format!("{{requests: {amounts}, limits: {amounts}}}"));
    assert_eq!(resources("{}", "{}"), both("{cpu: '2', memory: 4Gi}"));
    assert_eq!(
        resources("{cpu: 0.5, tpu: 4, gpu: 0}", "{gpu: 1}"),
        both("{cpu: '0.5', memory: 4Gi, google.com/tpu: '4'}")
    );
    assert_eq!(
        resources("{cpu: 8}", "{resources: {limits: {cpu: 1}}}"),
        both("{cpu: '8', memory: 4Gi}")
    );
    assert_eq!(
        resources("{memory: 1Gi, resources: {requests: {cpu: 8}, limits: {memory: 2Gi}}}", "{}"),
        value("{requests: {cpu: '8', memory: 1Gi}, limits: {memory: 2Gi}}")
    );
    assert_eq!(resources("{cpu: null, memory: null}", "{cpu: 1}"), value("null"));
}

#[test]
fn replicas_are_always_rendered_inside_their_bounds() {
    let cases = [
        ("false", "{}", [1, 1, 1]),
        ("false", "{replicas: 0}", [0, 0, 0]),
        ("false", "{replicas: 3, minReplicas: 1}", [3, 1, 3]),
        ("true", "{maxReplicas: 5}", [0, 0, 5]),
        ("true", "{minReplicas: 2, maxReplicas: 5}", [2, 2, 5]),
        ("true", "{replicas: 2, maxReplicas: 5}", [2, 2, 5]),
        ("true", "{profile: nine, maxReplicas: 5}", [5, 5, 5]),
    ];
    for (autoscaling, group, expected) in cases {
        let files = cluster(&format!("autoscaling: {autoscaling}\nworkers: {{a: {group}}}"));
        let spec = files.environment("profiles: {nine: {replicas: 9}}").spec();
        let counts = ["replicas", "minReplicas", "maxReplicas"]
            .map(|key| spec["workerGroupSpecs"][0][key].clone());
        assert_eq!(counts, expected, "{group}");
    }
    cluster("workers: {a: {replicas: 9, maxReplicas: 5}}")
        .fails(&["`replicas` is 9, but `maxReplicas` is 5"]);
    cluster("autoscaling: true\nworkers: {a: {minReplicas: 1}}").fails(&["cannot grow"]);
    let warned = cluster("workers: {a: {minReplicas: 0, maxReplicas: 5}}").diagnostics();
    assert!(warned[0].message.contains("always has 0 workers") && !warned[0].is_error());
}

#[test]
fn variables_come_from_text_or_references() {
    let files = cluster(
        "env:
  Z: $(A)
  A: {secret: s, key: k, optional: true}
  B: {configMap: c, key: k}
  C: {field: status.podIP}
  D: {resourceFieldRef: {resource: limits.cpu}}
  E: ''
envFrom: [{secret: all, prefix: X_}, {configMapRef: {name: c}}]",
    );
    let container = &files.head()["containers"][0];
    let expected = "
- {name: Z, value: $(A)}
- {name: A, valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}
- {name: B, valueFrom: {configMapKeyRef: {name: c, key: k}}}
- {name: C, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
- {name: D, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
- {name: E, value: ''}";
    assert_eq!(container["env"], value(expected));
    assert_eq!(
        container["envFrom"],
        value("[{secretRef: {name: all}, prefix: X_}, {configMapRef: {name: c}}]")
    );
    cluster("env: {A: {secret: s}}").fails(&["needs the `key`"]);
    cluster("env: {A: {secret: s, configMap: c, key: k}}").fails(&["exactly one source"]);
}

#[test]
fn volumes_are_named_after_their_paths_and_a_claim_is_attached_once() {
    let head = cluster(
        "volumes:
  /a/b: {claim: data, subPath: x, readOnly: true}
  /c: {claim: data}
  /a-b: {emptyDir: {}}
  /tmp/ray: {emptyDir: {}, name: logs}
  /etc/s: {secret: s}
  /etc/c: {configMap: {name: c, defaultMode: 0644}}",
    )
    .head();
    let apart = head["volumes"][1]["name"].as_str().unwrap();
    assert!(apart.starts_with("a-b-"));
    let volumes = format!(
        "
- {{name: a-b, persistentVolumeClaim: {{claimName: data}}}}
- {{name: {apart}, emptyDir: {{}}}}
- {{name: logs, emptyDir: {{}}}}
- {{name: etc-s, secret: {{secretName: s}}}}
- {{name: etc-c, configMap: {{name: c, defaultMode: 420}}}}"
    );
    assert_eq!(head["volumes"], value(&volumes));
    let mounts = &head["containers"][0]["volumeMounts"];
    assert_eq!(mounts[0], value("{name: a-b, mountPath: /a/b, subPath: x, readOnly: true}"));
    assert_eq!(mounts[1], value("{name: a-b, mountPath: /c}"));
    cluster("volumes: {data: {claim: a}}").fails(&["start it with `/`"]);
    cluster("volumes: {/data: {nfss: {path: /}}}").fails(&["did you mean `nfs`?", "w.yaml:2"]);
}

#[test]
fn start_parameters_are_text_that_the_shell_splits_rightly() {
    let files = cluster(
        "head:
  rayStartParams: {num-cpus: 0, include-dashboard: no, object-store-memory: 1_000_000_000, system-config: {a: it's}}
  rayResources: {fast disk: 1, share: 0.5}",
    );
    let params = files.spec()["headGroupSpec"]["rayStartParams"].take();
    let word = |key: &str| match shlex::split(params[key].as_str().unwrap()).unwrap().as_slice() {
        [only] => only.clone(),
        words => panic!("{words:?}"),
    };
    assert_eq!(
        ["num-cpus", "include-dashboard", "object-store-memory"].map(word),
        ["0", "false", "1000000000"]
    );
    assert_eq!(word("resources"), r#"{"fast disk":1,"share":0.5}"#);
    assert_eq!(word("system-config"), r#"{"a":"it's"}"#);
    assert_eq!(cluster("").spec()["headGroupSpec"]["rayStartParams"], value("{}"));
    cluster("head: {rayResources: {a: many}}").fails(&["must be a number"]);
    cluster("head: {rayStartParams: {num_cpus: 1}}").fails(&["as in num-cpus"]);
}

#[test]
fn a_multi_host_group_is_placed_by_topology() {
    let files = cluster(
        "workers:\n  a: {tpu: 4, hosts: 4, topology: example.com/rack}\n  b: {topology: {preferred: example.com/block}}",
    );
    let groups = files.spec()["workerGroupSpecs"].take();
    assert_eq!(groups[0]["numOfHosts"], 4);
    let annotations = |index: usize| &groups[index]["template"]["metadata"]["annotations"];
    assert_eq!(*annotations(0), value("kueue.x-k8s.io/podset-required-topology: example.com/rack"));
    assert_eq!(
        *annotations(1),
        value("kueue.x-k8s.io/podset-preferred-topology: example.com/block")
    );
}

#[test]
fn instance_types_reach_instascale() {
    let files =
        cluster("head: {instanceType: m5.large}\nworkers: {a: {instanceType: g4dn.xlarge}}");
    let wrapper = files.environment("policy: {admission: mcad}").object();
    assert_eq!(wrapper["metadata"]["labels"]["orderedinstance"], "m5.large_g4dn.xlarge");
}

#[test]
fn autoscaling_and_fault_tolerance_take_kuberays_options() {
    let spec = cluster("autoscaling: {idleTimeoutSeconds: 5m, imagePullPolicy: Always}\nfaultTolerance: {redisAddress: 'redis:6379', redisPassword: {secret: r, key: p}}").spec();
    assert_eq!(spec["enableInTreeAutoscaling"], true);
    assert_eq!(
        spec["autoscalerOptions"],
        value("{idleTimeoutSeconds: 300, imagePullPolicy: Always}")
    );
    let expected = "{redisAddress: 'redis:6379', redisPassword: {valueFrom: {secretKeyRef: {name: r, key: p}}}}";
    assert_eq!(spec["gcsFaultToleranceOptions"], value(expected));
}

#[test]
fn a_serve_config_is_written_as_structure() {
    let spec = workload(
        "kind: RayService
upgradeStrategy: None
serve:
  applications:
    - {name: a, import_path: 'm:app', route_prefix: null, args: {rate: 1e-2}, runtime_env: {env_vars: {V: 1.10}}}",
    )
    .spec();
    let expected = "applications: [{name: a, import_path: 'm:app', route_prefix: null, args: {rate: 0.01}, runtime_env: {env_vars: {V: '1.10'}}}]";
    assert_eq!(value(spec["serveConfigV2"].as_str().unwrap()), value(expected));
    assert_eq!(spec["upgradeStrategy"], value("type: None"));
}
