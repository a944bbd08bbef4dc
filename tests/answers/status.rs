use crate::scene::{CLUSTER, JOB, add_queue, job, occupy, synced, write};

#[test]
fn the_table_has_what_differs_and_a_bar_for_each_resource() {
    let lab = synced("kueue", &[("notebook", CLUSTER), ("huge", &job(16)), ("train", JOB)]);
    add_queue(&lab.ns, "main", &lab.ns.name, 8);
    occupy(&lab.ns, &lab.ns.name, 6, 1);
    lab.start("RayCluster", "notebook");
    lab.kueue().queue("RayJob", "huge");
    lab.start("RayJob", "train");
    lab.kuberay().fail("train", "Traceback:\n  File \"train.py\"\nKeyError: 'label'");

    let output =
        lab.rayform("status").exits(1).wrote_nothing().says("1 queued, 1 running, 1 failed");
    let is_age = |word: &&str| {
        word.trim_end_matches(['s', 'm']).parse::<u32>().is_ok() && word.ends_with(['s', 'm'])
    };
    let words = |line: &str| {
        line.split_whitespace()
            .map(|it| if is_age(&it) { "AGE" } else { it })
            .collect::<Vec<_>>()
            .join(" ")
    };
    let lines: Vec<String> = output.stdout.lines().map(words).collect();
    let expected = [
        "NAME KIND STATE AGE DETAIL",
        "huge RayJob queued AGE needs 16 nvidia.com/gpu; queue main can give 8 at most",
        "notebook RayCluster running AGE 2/2 workers",
        "train RayJob failed AGE KeyError: 'label'",
    ];
    assert_eq!(lines[..4], expected, "{output}");
    assert!(lines[8].ends_with("nvidia.com/gpu ███████████████░░░░░ 6 of 8"), "{output}");

    let json = lab.rayform("status notebook -o json").success().json();
    assert_eq!(json["workloads"].as_array().unwrap().len(), 1);
    assert_eq!(json["workloads"][0]["health"]["phase"], "running");
    assert_eq!(json["workloads"][0]["queue"], "main");
    assert_eq!(json["queues"][2]["fraction"], 0.75);
}

#[test]
fn a_workload_that_never_rendered_or_ran_has_a_row_and_no_false_admission() {
    let nightly = format!("{JOB}schedule: 0 3 * * *\n");
    let lab = synced("kueue", &[("train", JOB), ("nightly", &nightly)]);
    write(&lab, &[("broken", &format!("{JOB}head: {{cpu: lots}}\n"))]);
    let output = lab.rayform("status").exits(2);
    let row = output.stdout.lines().find(|line| line.starts_with("broken"));
    assert!(row.is_some_and(|row| row.contains("invalid: ")), "{output}");
    assert!(!output.stdout.contains("ADMISSION"), "{output}");
}

#[test]
fn watching_follows_the_cluster_and_the_repository_and_prints_only_news() {
    let lab = synced("none", &[("train", JOB)]);
    let mut watching = lab.spawn("status --watch");
    watching.wait_for("starting");
    lab.start("RayJob", "train");
    watching.wait_for("running");
    write(&lab, &[("later", CLUSTER)]);
    let output = watching.wait_for("to create: new");
    assert_eq!(output.stdout.matches("running").count(), 2, "{output}");
    assert!(!output.stdout.contains('\u{1b}'));
}

#[test]
fn a_job_that_is_long_in_starting_is_pointed_out() {
    let lab = synced("kueue", &[("train", JOB)]);
    lab.kueue().admit("RayJob", "train");
    let starting = |ago: i64| {
        let since = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(ago);
        let status = serde_json::json!({"jobDeploymentStatus": "Initializing", "startTime": format!("{since:.0}")});
        lab.ns.status("RayJob", "train", status);
        lab.rayform("status").success()
    };
    starting(5).never_says("not running");
    starting(45).says("not running 30m after its start");
}
