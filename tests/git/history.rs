//! Order, identity and approvals.

use rayform::source::{Order, Remote, Source};

use crate::server::{Mode, Server};
use crate::support::Repo;
use crate::{open, project, refusal, text};

const TIP: Order = Order::Unproved { tip: true };
const NOT_TIP: Order = Order::Unproved { tip: false };

#[test]
fn order_follows_descent() {
    let repo = project();
    let (first, second) = (repo.git("rev-parse HEAD"), repo.commit("Second"));
    assert_eq!(open(&repo, None).order(&second), Order::Same);
    assert_eq!(open(&repo, None).order(&first), Order::Newer);
    assert_eq!(open(&repo, Some(&first)).order(&second), Order::Older);
    repo.git("commit -q --amend --allow-empty -m Amended");
    assert_eq!(open(&repo, None).order(&second), TIP);
    assert_eq!(open(&repo, None).order("not a hash"), TIP);

    let main = repo.git("rev-parse HEAD");
    repo.git(&format!("checkout -qb feature {first}"));
    repo.commit("Feature");
    assert_eq!(open(&repo, None).order(&main), NOT_TIP);

    let feature = repo.git("rev-parse HEAD");
    repo.git("checkout -q main");
    repo.git("clone -q . ../clone");
    let clone = |rev| Source::open(repo.home().join("clone"), Some(rev)).unwrap();
    assert_eq!(clone("main").order(&feature), TIP);
    assert_eq!(clone("origin/feature").order(&main), NOT_TIP);
}

#[test]
fn a_clone_that_lacks_the_recorded_commit_asks_its_remote() {
    let repo = project();
    let [first, second, _] = ["First", "Second", "Third"].map(|message| repo.commit(message));
    let server = Server::of(&repo);
    let local = format!("file://{}", repo.path().display());
    for (name, flags, url) in [
        ("shallow", "--depth 1", &server.url()),
        ("local", "--depth 1", &local),
        ("full", "", &server.url()),
    ] {
        repo.git(&format!("clone -q {flags} {url} ../{name}"));
    }
    let clone = |name| Source::open(repo.home().join(name), None).unwrap();
    assert_eq!(clone("shallow").order(&first), TIP);
    assert_eq!(clone("shallow").identity().root_commit, None);

    let fourth = repo.commit("Fourth");
    repo.commit("Fifth");
    for name in ["shallow", "local", "full"] {
        assert_eq!([&first, &fourth].map(|it| clone(name).order(it)), [Order::Newer, Order::Older]);
    }
    server.set(Mode::Down);
    let unaided = [&first, &second, &fourth].map(|it| clone("shallow").order(it));
    assert_eq!(unaided, [NOT_TIP, Order::Newer, NOT_TIP]);
}

#[test]
fn a_shallow_clone_of_a_side_branch_does_not_pass_for_the_deployed_one() {
    let repo = project();
    let fork = repo.git("rev-parse HEAD");
    repo.git("checkout -qb side");
    let amended = repo.commit("Side");
    repo.git("commit -q --amend --allow-empty -m Amended");
    repo.commit("More");
    repo.git("checkout -q main");
    let deployed = repo.commit("Deployed");
    let server = Server::of(&repo);
    for (name, url) in
        [("http", server.url()), ("file", format!("file://{}", repo.path().display()))]
    {
        repo.git(&format!("clone -q --depth 1 -b side {url} ../{name}"));
        let order = |recorded| Source::open(repo.home().join(name), None).unwrap().order(recorded);
        assert_eq!([&fork, &amended, &deployed].map(|it| order(it)), [Order::Newer, TIP, NOT_TIP]);
    }
}

#[test]
fn a_fetch_that_was_overtaken_is_older_but_a_rewind_is_the_tip() {
    let repo = project();
    let server = Server::of(&repo);
    let remote = Remote::new(&server.url()).unwrap();
    let before = remote.revision("main", "").unwrap();
    let second = repo.commit("Second");
    assert_eq!(before.order(&second), Order::Older);
    remote.revision("main", "").unwrap();
    assert_eq!(before.order(&second), Order::Older);
    repo.git("reset -q --hard HEAD~1");
    assert_eq!(remote.revision("main", "").unwrap().order(&second), TIP);
}

#[test]
fn local_and_network_remotes_agree_on_old_tags_and_rewinds() {
    let repo = project();
    repo.git("tag v1");
    repo.git("branch stale");
    let second = repo.commit("Second");
    let server = Server::of(&repo);
    let urls = [server.url(), repo.path().display().to_string()];
    let once = |url: &str, rev| Source::remote(url, Some(rev), None).unwrap().order(&second);
    for url in &urls {
        assert_eq!([once(url, "v1"), once(url, "stale")], [Order::Older; 2], "{url}");
        let followed = Remote::new(url).unwrap().fetch(&["stale"], "").unwrap();
        assert_eq!(followed[0].order(&second), TIP, "{url}");
    }
    repo.git("branch backup");
    repo.git("reset -q --hard v1");
    assert_eq!(urls.map(|url| once(&url, "main")), [TIP; 2]);
}

#[test]
fn only_another_repository_is_refused() {
    let repo = project();
    let recorded = open(&repo, None).identity();
    repo.commit("Second");
    repo.git("clone -q . ../clone");
    assert!(Source::open(repo.home().join("clone"), None).unwrap().is(&recorded));

    let other = Repo::new();
    other.write("rayform.yaml", "project: demo").commit("Another start");
    assert!(!open(&other, None).is(&recorded));

    repo.write("copy/rayform.yaml", "project: demo").commit("Copy");
    let copy = || Source::open(repo.path().join("copy"), None).unwrap();
    assert!(!copy().is(&recorded));
    repo.remove("rayform.yaml").commit("Move");
    assert!(copy().is(&recorded));
}

#[test]
fn approvals_are_trailers_since_the_recorded_commit() {
    let repo = project();
    let since = repo.commit("Old\n\nRayform-Approve: prod");
    let one = repo.commit("One\n\nrayform-approve: dev, prod\nSigned-off-by: Test");
    repo.commit("Prose\n\nRayform-Approve: prod\n\nwould approve, were it a trailer.");
    let parent = repo.commit("Other\n\nRayform-Approve: production");
    let two = repo.commit("Two\n\nRayform-Approve: prod");
    let source = open(&repo, None);
    let last = (two, Some(parent));
    assert_eq!(source.approvals(Some(&since), "prod").unwrap(), [(one, Some(since)), last.clone()]);
    assert_eq!(source.approvals(None, "prod").unwrap(), [last]);
}

#[test]
fn other_revisions_are_reached_from_any_source() {
    let repo = Repo::new();
    let empty = repo.commit("Nothing yet");
    repo.write("rayform.yaml", "one").commit("One");
    repo.git("tag main-like");
    repo.write("rayform.yaml", "two").commit("Two");
    repo.git("tag main HEAD~1");
    let source = open(&repo, None);
    let marker = |rev| text(source.at(rev).unwrap().tree(), "rayform.yaml").unwrap();
    assert_eq!([marker("main-like"), marker("main"), marker("main~1")], ["one", "two", "one"]);
    assert!(source.at_if_present(&empty).unwrap().is_none());
    assert!(refusal(source.at("missing")).contains("no revision `missing`"));
}
