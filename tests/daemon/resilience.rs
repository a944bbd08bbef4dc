//! Bad commits, lost remotes, failing clusters and signals.

use crate::harness::{CLUSTER, Daemon, add, appears, repairs_drift, served, stall_creations};
use crate::server::Mode;
use crate::support::process::checked;
use crate::support::{Answer, Namespace, Verdict, wait_until};

#[test]
fn a_bad_commit_leaves_the_last_good_one_in_force_even_across_a_restart() {
    let (lab, server) = served("none");
    let good = lab.repo.git("rev-parse HEAD");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    add(&lab, "never-seen");
    let bad = lab.repo.append("rayform.yaml", "varz: {}").commit("Break");
    daemon.webhook();
    for is_restart in [false, true] {
        if is_restart {
            daemon.running.stop().success();
            daemon = Daemon::following(&lab, &server);
        }
        daemon.says_of(&bad, "rayform.yaml:4");
        daemon.says(&format!("the last good revision, {good:.8}, stays in force"));
        repairs_drift(&lab, "first");
        assert_eq!(lab.ns.names("RayCluster"), ["first"]);
    }
    lab.repo.edit("rayform.yaml", "varz", "vars").commit("Fix");
    daemon.webhook();
    appears(&lab, "RayCluster", "never-seen");
    daemon.measures("rayform_errors", 0.0);
}

#[test]
fn an_invalid_workload_freezes_only_itself() {
    let (lab, server) = served("none");
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("in sync");
    lab.repo.append("workloads/first.yaml", "workerz: {}");
    let commit = add(&lab, "second");
    daemon.webhook();
    daemon.says_of(&commit, "workloads/first.yaml:3");
    assert_eq!(lab.ns.names("RayCluster"), ["first", "second"]);
}

#[test]
fn a_lost_or_stalled_remote_is_survived() {
    let (lab, server) = served("none");
    server.set(Mode::Down);
    let mut command = Daemon::command(&lab, &format!("--repo {} --interval 1h", server.url()));
    let mut daemon = Daemon::start(command.env("RAYFORM_GIT_TIMEOUT", "5"));
    daemon.says("cannot fetch");
    assert_eq!((daemon.get("/healthz").0, daemon.get("/readyz").0), (200, 503));
    server.set(Mode::Open);
    daemon.says("in sync");

    server.set(Mode::Silent);
    add(&lab, "second");
    daemon.webhook();
    repairs_drift(&lab, "first");
    daemon.says("the last good revision stays in force");
    assert_eq!(daemon.get("/readyz").0, 200);
    assert!(daemon.metric("rayform_fetch_age_seconds").unwrap() >= 4.0);
    server.set(Mode::Open);
    appears(&lab, "RayCluster", "second");
}

#[test]
fn each_environment_fails_alone_and_new_ones_are_picked_up() {
    let (lab, server) = served("none");
    let (stuck, later) = (Namespace::fresh(&lab.ns.api), Namespace::fresh(&lab.ns.api));
    lab.repo.write("environments/broken.yaml", "namespace: [");
    lab.repo.write("environments/far.yaml", "namespace: ml\ncontext: missing");
    lab.repo.write("environments/stuck.yaml", format!("namespace: {}", stuck.name)).commit("More");
    let name = stuck.name.clone();
    lab.proxy.intercept(move |request| match request.namespace == name {
        true => Verdict::Instead(Answer::Status(500, "etcd is away".into())),
        false => Verdict::Pass,
    });
    let mut daemon = Daemon::following(&lab, &server);
    appears(&lab, "RayCluster", "first");
    for text in ["environments/broken.yaml", "no context `missing`", "etcd is away"] {
        daemon.says(text);
    }
    lab.proxy.heal();
    wait_until("the environment to recover", || stuck.exists("RayCluster", "first"));

    lab.repo.write("environments/later.yaml", format!("namespace: {}", later.name));
    lab.repo.remove("environments/stuck.yaml").commit("Swap");
    daemon.webhook();
    wait_until("the new environment", || later.exists("RayCluster", "first"));
    daemon.says("has left git");
    wait_until("it to go", || daemon.metric(r#"rayform_errors{environment="stuck"}"#).is_none());
    assert!(stuck.exists("RayCluster", "first"));
}

#[test]
fn a_refused_write_waits_for_its_retry_and_holds_up_nothing_else() {
    let (lab, server) = served("none");
    add(&lab, "denied");
    lab.proxy.intercept(|request| match request.is_write() && request.name == "denied" {
        true => Verdict::Instead(Answer::Status(403, "denied by a webhook".into())),
        false => Verdict::Pass,
    });
    let mut daemon = Daemon::following(&lab, &server);
    daemon.says("denied by a webhook");
    (0..20).for_each(|_| repairs_drift(&lab, "first"));
    let tries =
        lab.proxy.requests().iter().filter(|it| it.is_write() && it.name == "denied").count();
    assert!(tries < 10, "{tries} tries");
    lab.proxy.heal();
    appears(&lab, "RayCluster", "denied");
}

#[test]
fn sigterm_lets_the_batch_finish_and_frees_the_leases() {
    let (lab, server) = served("none");
    lab.repo
        .write("workloads/train.yaml", "kind: RayJob\nentrypoint: python train.py\n")
        .commit("Job");
    let closed = stall_creations(&lab, "rayjobs");
    let mut daemon = Daemon::following(&lab, &server);
    let submissions = || {
        lab.proxy.requests().iter().filter(|it| it.to_string() == "create rayjobs/train").count()
    };
    wait_until("the submission", || submissions() == 1);
    daemon.running.process.signal("TERM");
    daemon.says("stopping");
    drop(closed);
    daemon.running.finish().success();
    assert!(lab.ns.list("Lease").iter().all(|lease| lease["spec"]["holderIdentity"].is_null()));
    lab.rayform("sync").success().wrote(&[]);
    assert_eq!(submissions(), 1);
}

#[test]
fn only_signed_commits_and_the_protected_policy_are_deployed() {
    let (lab, server) = served("none");
    let repo = &lab.repo;
    checked(&mut repo.program("ssh-keygen", "-q -N '' -t ed25519 -f ../key"));
    let sign = || {
        repo.git(
            "-c gpg.format=ssh -c user.signingKey=../key commit -q -S --allow-empty -m Signed",
        );
        repo.git("rev-parse HEAD")
    };
    let start = sign();
    repo.git("branch policy");
    let flags =
        format!("--repo {} --interval 1h --policy-ref policy --signers ../key.pub", server.url());
    let mut daemon = Daemon::start(&mut Daemon::command(&lab, &flags));
    daemon.says_of(&start, "in sync");

    repo.append("environments/test.yaml", "vars: {tier: one}");
    repo.write("workloads/wide.yaml", CLUSTER.replace("one", "'${{ vars.tier }}'"));
    let unsigned = add(&lab, "second");
    daemon.webhook();
    daemon.says_of(&unsigned, "is not signed");
    assert_eq!(lab.ns.names("RayCluster"), ["first"]);

    let signed = sign();
    daemon.webhook();
    daemon.says_of(&signed, "workloads/wide.yaml");
    assert_eq!(lab.ns.names("RayCluster"), ["first", "second"]);
    repo.git("branch -f policy");
    daemon.webhook();
    appears(&lab, "RayCluster", "wide");
}
