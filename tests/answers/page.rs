//! The page of a real daemon, in a real browser.

use serde_json::{Value, json};

use crate::api::{TOKEN, await_answer, daemon};
use crate::browser::Browser;
use crate::scene::{
    CLUSTER, JOB, add_queue, job, killed_for_memory, occupy, pod, set_state, synced, write,
};
use crate::support::{Crds, Lab, Namespace, Plane, wait_until};

const ROWS: &str = "#view tbody tr";
const NO_COMPLAINTS: [Value; 0] = [];

/// Two environments, with workloads in most states. It has a control plane of its own, so that its
/// names are fit for screenshots.
fn platform(plane: &Plane) -> Lab {
    let mut lab = Lab::on(&plane.api, "kueue");
    lab.ns = Namespace::named(&plane.api, "ml-prod");
    let staging = Namespace::named(&plane.api, "ml-staging");
    let policy = "policy: {admission: kueue, queue: research, allow: {queue: [serving]}}";
    lab.repo.remove("environments/test.yaml");
    lab.repo.write("environments/prod.yaml", format!("namespace: ml-prod\n{policy}\n"));
    lab.repo.write("environments/staging.yaml", format!("namespace: {}\n", staging.name));
    add_queue(&lab.ns, "research", "research", 24);
    add_queue(&lab.ns, "serving", "serving", 16);
    occupy(&lab.ns, "research", 22, 2);
    occupy(&lab.ns, "serving", 5, 0);

    let workloads = [
        ("finetune", job(8)),
        ("pretrain", job(100)),
        ("embed-corpus", format!("{}ttl: 3600\n", job(2))),
        ("tokenize", JOB.into()),
        ("evaluate", format!("{JOB}dependsOn: [finetune]\n")),
        (
            "sweep",
            format!(
                "{}matrix: {{seed: [1, 2, 3]}}\nenv: {{SEED: \"${{{{ matrix.seed }}}}\"}}\n",
                job(4)
            ),
        ),
        ("notebooks", format!("{CLUSTER}queue: serving\nonChange: hold\n")),
    ];
    for (name, definition) in workloads {
        write(&lab, &[(name, &format!("{definition}environments: [prod]\n"))]);
    }
    lab.repo.commit("Add the spring training runs");
    lab.rayform("sync -e prod").success();
    lab.start("RayCluster", "notebooks");
    for name in ["tokenize", "embed-corpus", "finetune", "sweep-seed-1", "sweep-seed-2"] {
        lab.start("RayJob", name);
    }
    lab.kuberay().succeed("tokenize");
    let refusal = "couldn't assign flavors to pod set gpu: insufficient quota for nvidia.com/gpu \
        in flavor research, current podset request (100) > maximum capacity (24)";
    lab.kueue().queue_because("RayJob", "pretrain", refusal);
    lab.kueue().queue("RayJob", "sweep-seed-3");
    set_state(&lab, &pod(&lab, "embed-corpus", "ray.io/group=gpu"), killed_for_memory());
    lab.kuberay()
        .fail("embed-corpus", "Traceback (most recent call last):\nActorDiedError: the actor died");
    lab.repo
        .edit("workloads/notebooks.yaml", "8Gi", "32Gi")
        .commit("Give the notebooks more memory");
    lab
}

#[test]
fn a_tour_of_every_view() {
    let plane = Plane::start(Crds::Standard);
    let lab = platform(&plane);
    let daemon = daemon(&lab, "");
    let page = Browser::open(&daemon.url);
    page.counts(ROWS, 9);
    page.sees("#heading", "Give the notebooks more memory");
    page.sees(".queue", "22 of 24");
    page.sees(".states", "3 need attention");
    assert_eq!(page.evaluate("document.forms[0].checkVisibility()"), false);
    page.screenshot("workloads");

    page.click("a[title$='/pretrain']");
    page.sees(".conclusion", "needs 100 nvidia.com/gpu; queue research can give 24 at most");
    page.screenshot("why");
    page.resize(1520, 780);
    page.screenshot("dashboard");
    page.resize(1280, 800);
    let background = || page.evaluate("getComputedStyle(document.body).backgroundColor");
    let light = background();
    page.prefer("dark");
    assert_ne!(background(), light);
    page.click("a[title$='/embed-corpus']");
    page.sees(".conclusion", "embed-corpus ran out of memory");
    page.screenshot("dark");
    page.click("#why a.button");
    page.click("#theme");
    assert_eq!(background(), light);

    page.click("a.chip[data-state=queued]");
    page.counts(ROWS, 2);
    page.type_into("#search", "seed");
    page.counts(ROWS, 1);
    // The row leaves the filter by itself, with no reload.
    lab.start("RayJob", "sweep-seed-3");
    page.sees("#view", "No workload matches");
    assert_eq!(page.evaluate("document.activeElement.id"), "search");

    page.click("#environments a");
    page.counts(ROWS, 9);
    page.click("#tabs a[href*=timeline]");
    page.counts(".track", 8);
    page.counts(".span[data-state=failed]", 1);
    page.screenshot("timeline");
    page.click("#tabs a[href*=changes]");
    page.sees(".diff ins", "32Gi");
    page.sees(".change", "rayform sync -e prod --approve RayCluster/ml-prod/notebooks");
    page.screenshot("changes");
    page.click("#tabs a[href*=history]");
    page.sees(".syncs", "Add the spring training runs");
    page.screenshot("history");

    page.click("#tabs a");
    page.counts(".workloads", 1);
    page.resize(390, 800);
    assert_eq!(page.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    page.screenshot("phone");
    page.click("#environments a[href*=staging]");
    page.sees(".states", "0 workloads");

    let elsewhere =
        "performance.getEntriesByType('resource').filter(it => !it.name.startsWith(origin))";
    assert_eq!(page.evaluate(elsewhere), json!([]));
    drop(daemon);
    page.sees("#live", "offline");
    assert_eq!(page.complaints(), NO_COMPLAINTS);
}

#[test]
fn behind_its_token_markup_from_users_stays_text() {
    const MARKUP: &str = "<b id=planted>bold</b>";
    let lab = synced("none", &[("train", &format!("{JOB}onChange: hold\n"))]);
    lab.start("RayJob", "train");
    lab.kuberay().fail("train", MARKUP);
    lab.repo.append("workloads/train.yaml", &format!("env: {{NOTE: \"{MARKUP}\"}}")).commit(MARKUP);
    let daemon = daemon(&lab, TOKEN);
    let page = Browser::open(&daemon.url);
    page.sees("#sign-in", "needs its token");
    page.type_into("#token", "wrong\n");
    page.sees("#sign-in", "That is not the token");
    page.screenshot("token");
    page.type_into("#token", &format!("{TOKEN}\n"));

    page.sees("#heading", MARKUP);
    page.sees(".detail", MARKUP);
    page.click("#tabs a[href*=changes]");
    page.sees(".diff", MARKUP);
    page.click("a.name");
    page.sees(".conclusion", MARKUP);
    page.counts("#planted", 0);
    assert_eq!(page.complaints(), NO_COMPLAINTS);
}

#[test]
fn ten_thousand_workloads_come_a_page_at_a_time() {
    // They wait for one job, so the API server is spared them.
    let lab = synced("none", &[("first", JOB)]);
    let values = Vec::from_iter(0..1000);
    let sweep = format!(
        "{JOB}dependsOn: [first]\nmatrix: {{n: {values:?}}}\nenv: {{N: \"${{{{ matrix.n }}}}\"}}\n"
    );
    (0..10).for_each(|index| write(&lab, &[(&format!("sweep{index}"), &sweep)]));
    lab.repo.commit("Add sweeps");
    let daemon = daemon(&lab, "");
    let all = await_answer(&daemon, "environments/test/workloads", |it| it["total"] == 10_001);
    assert_eq!(all["workloads"].as_array().unwrap().len(), 1000);

    let page = Browser::open(&daemon.url);
    page.sees(".pager", "1–100 of 10,001");
    page.click(".pager a[href]");
    page.sees(".pager", "101–200 of 10,001");
    page.counts(ROWS, 100);
    page.type_into("#search", "sweep7-n-999");
    wait_until("the search", || {
        page.evaluate("document.querySelector('a.name')?.innerText") == "sweep7-n-999"
    });
}
