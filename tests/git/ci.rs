//! CI jobs: the manual's recipes, and the shallow clones that runners make.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rayform::json::{items, text};
use rayform::source::Source;
use serde_json::Value;

use crate::project;
use crate::server::{Mode, Server};
use crate::support::command::{binary, isolated, run};
use crate::support::{Lab, Output, Repo, unique};

const LOGIN: &str = "runner:marker-5d20";

/// A clone of `main` with a detached head, and with credentials as `actions/checkout` leaves them.
fn checkout(repo: &Repo, url: &str, depth: &str) -> PathBuf {
    let clone = repo.home().canonicalize().unwrap().join(unique());
    let git = |line: &str| repo.git(&format!("-C {} {line}", clone.display()));
    repo.git(&format!("init -q {}", clone.display()));
    git(&format!("remote add origin {url}"));
    let site = url.trim_end_matches("repo");
    let header = format!("AUTHORIZATION: Basic {}", BASE64_STANDARD.encode(LOGIN));
    repo.write("../login", format!("[http \"{site}\"]\nextraheader = {header}\n"));
    git(&format!("config includeIf.gitdir:{}/.git.path ../../login", clone.display()));
    git(&format!("fetch -q {depth} origin"));
    git("checkout -q --detach origin/main");
    clone
}

/// A running cluster whose image is inherited, and a server that wants a login.
fn deployed() -> (Lab, Server) {
    let lab = Lab::new("none");
    lab.repo.write("workloads/first.yaml", "kind: RayCluster\n").commit("Start");
    lab.rayform("sync").success();
    lab.start("RayCluster", "first");
    let server = Server::of(&lab.repo);
    server.set(Mode::Login(LOGIN.into()));
    (lab, server)
}

#[test]
fn a_trailer_counts_in_a_clone_of_depth_one() {
    let (lab, server) = deployed();
    let sync = || {
        let clone = checkout(&lab.repo, &server.url(), "--depth 1");
        let output = lab.run(lab.command("sync -C").arg(&clone));
        assert_eq!(lab.repo.git(&format!("-C {} rev-list --count HEAD", clone.display())), "1");
        output
    };
    let restart = ["delete rayclusters/first", "create rayclusters/first"];
    lab.repo.edit("rayform.yaml", "2.52.0", "2.53.0").commit("Bump\n\nRayform-Approve: test");
    sync().success().wrote(&restart);

    lab.start("RayCluster", "first");
    lab.repo.git("checkout -qb topic");
    lab.repo.edit("rayform.yaml", "2.53.0", "2.54.0").commit("Bump\n\nRayform-Approve: test");
    lab.repo.git("checkout -q main");
    lab.repo.git("merge -q --no-ff -m Merge topic");
    sync().success().wrote(&restart);

    lab.start("RayCluster", "first");
    lab.repo.edit("rayform.yaml", "2.54.0", "2.55.0").commit("Bump");
    lab.repo.commit("Caused nothing\n\nRayform-Approve: test");
    sync().exits(1).wrote(&[]);
}

#[test]
fn a_shallow_clone_fetches_only_the_history_that_it_needs() {
    let repo = project();
    let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(200_000).collect();
    let start = repo.write("large", noise).commit("Large");
    let approval = repo.commit("Approve\n\nRayform-Approve: prod");
    let commits: Vec<_> = (0..60).map(|_| repo.commit("More")).collect();
    let server = Server::of(&repo);
    let clone = checkout(&repo, &server.url(), "--depth 1");
    let approvals = |since: &str| {
        server.served();
        let source = Source::open(&clone, None).unwrap().deepened(Some(since), "prod").unwrap();
        let bytes: usize = server.served().iter().map(|(_, size)| size).sum();
        (source.approvals(Some(since), "prod").unwrap(), bytes)
    };
    assert_eq!(approvals(&commits[58]), (vec![], 0));
    for (since, expected) in
        [(&commits[50], vec![]), (&start, vec![(approval, Some(start.clone()))])]
    {
        let (found, bytes) = approvals(since);
        assert!(found == expected && (1..100_000).contains(&bytes), "{found:?} in {bytes} bytes");
    }
}

#[test]
fn a_trailer_that_cannot_be_read_is_explained() {
    let (lab, server) = deployed();
    lab.repo.edit("rayform.yaml", "2.52.0", "2.53.0").commit("Bump\n\nRayform-Approve: test");
    let clone = checkout(&lab.repo, &server.url(), "--depth 1");
    server.set(Mode::Down);
    let output = lab.run(lab.command("sync -C").arg(&clone)).exits(1).wrote(&[]);
    output
        .says("Rayform-Approve trailers cannot be read")
        .says("503")
        .says("git fetch --unshallow");

    lab.repo.commit("Between");
    lab.repo.edit("rayform.yaml", "2.53.0", "2.54.0").commit("Bump\n\nRayform-Approve: test");
    server.set(Mode::Open);
    let clone = checkout(&lab.repo, &server.url(), "--depth 1");
    server.set(Mode::Down);
    lab.run(lab.command("sync -C").arg(&clone)).exits(1).says("trailer does not count").wrote(&[]);
}

#[test]
fn a_slow_pipeline_does_not_undo_a_later_push() {
    let (lab, server) = deployed();
    let label = |value| {
        lab.repo.write("workloads/first.yaml", format!("kind: RayCluster\nlabels: {{a: {value}}}"))
    };
    label("slow").commit("Slow");
    let slow = checkout(&lab.repo, &server.url(), "--depth 1");
    label("later").commit("Later");
    lab.rayform("sync").success();
    lab.run(lab.command("sync -C").arg(slow)).success().says("skipped").wrote_nothing();
}

/// The YAML under a heading of the manual's page.
fn recipe(heading: &str) -> Value {
    let (_, section) = include_str!("../../docs/push.md").split_once(heading).unwrap();
    let (_, block) = section.split_once("```yaml\n").unwrap();
    serde_saphyr::from_str(block.split("```").next().unwrap()).unwrap()
}

/// Runs a job's lines as both forges' runners do.
fn job(lab: &Lab, clone: &Path, lines: &[&str], variables: &[(&str, &str)]) -> Output {
    let path = std::env::var("PATH").unwrap();
    let path = format!("{}:{path}", binary().parent().unwrap().display());
    let mut bash = isolated("bash", clone, lab.repo.home());
    bash.args(["-eo", "pipefail", "-c", &lines.join("\n")]).env("PATH", path);
    run(bash.envs(variables.iter().copied()))
}

/// A proposal is reviewed, a held change passes, an approved one is deployed, and a typo fails.
fn try_recipe(run_job: impl Fn(&Lab, &Path, bool) -> Output) {
    for depth in ["", "--depth 1"] {
        let lab = Lab::new("none");
        let server = Server::of(&lab.repo);
        server.set(Mode::Login(LOGIN.into()));
        lab.repo.write("environments/prod.yaml", lab.repo.read("environments/test.yaml"));
        // Every test's server has one address but for its port, and so passes for one repository.
        lab.repo.remove("environments/test.yaml").edit("rayform.yaml", "demo", &lab.ns.name);
        lab.repo.write("workloads/second.yaml", "kind: RayCluster\n").commit("Prod");
        let deploy = || run_job(&lab, &checkout(&lab.repo, &server.url(), depth), true);
        deploy().success();
        lab.start("RayCluster", "second");

        let clone = checkout(&lab.repo, &server.url(), depth);
        let proposal = "sed -i s/2.52.0/2.53.0/ rayform.yaml && git commit -qam Propose";
        job(&lab, &clone, &[proposal], &[]).success();
        run_job(&lab, &clone, false).success().says("2.53.0");

        lab.repo.edit("rayform.yaml", "2.52.0", "2.53.0").commit("Bump");
        deploy().success().says("held");
        lab.repo.edit("rayform.yaml", "2.53.0", "2.54.0").commit("Bump\n\nRayform-Approve: prod");
        deploy().success().says("1 restarted");
        lab.repo.append("workloads/second.yaml", "workerz: {}").commit("Typo");
        assert_ne!(deploy().says("workerz").code, Some(0));
    }
}

#[test]
fn the_recipe_for_github_works() {
    let workflow = recipe("### GitHub Actions");
    try_recipe(|lab, clone, is_push| {
        let event = if is_push { "'push'" } else { "'pull_request'" };
        let steps = items(&workflow["jobs"]["rayform"]["steps"]).iter();
        let steps = steps.filter(|step| step["if"].is_null() || text(&step["if"]).ends_with(event));
        let lines = steps.map(|step| text(&step["run"])).filter(|line| !line.contains("docker"));
        let kubeconfig = std::fs::read_to_string(lab.proxy.kubeconfig()).unwrap();
        let variables = [
            ("CLUSTER", &*kubeconfig),
            ("GITHUB_BASE_REF", "main"),
            ("GITHUB_STEP_SUMMARY", "/dev/stdout"),
            ("RUNNER_TEMP", ".."),
        ];
        job(lab, clone, &lines.collect::<Vec<_>>(), &variables)
    });
}

#[test]
fn the_recipe_for_gitlab_works() {
    let pipeline = recipe("### GitLab CI");
    try_recipe(|lab, clone, is_push| {
        let script = items(&pipeline[if is_push { "deploy" } else { "review" }]["script"]);
        let (kubeconfig, base) = (lab.proxy.kubeconfig(), lab.repo.git("rev-parse main"));
        let variables = [
            ("KUBECONFIG", kubeconfig.to_str().unwrap()),
            ("CI_MERGE_REQUEST_DIFF_BASE_SHA", &base),
        ];
        job(lab, clone, &script.iter().map(text).collect::<Vec<_>>(), &variables)
    });
}
