//! A working folder and its commit read alike.

use std::os::unix::fs::{PermissionsExt, symlink};

use rayform::source::{Listing, Source, Tree};

use crate::support::Repo;
use crate::{open, paths, project, refusal, text};

/// Commits, then checks the working folder and the commit.
fn both(repo: &Repo, check: impl Fn(&dyn Tree)) {
    repo.commit("Change");
    check(open(repo, None).tree());
    check(open(repo, Some("HEAD")).tree());
}

fn link(repo: &Repo, path: &str, target: &str) {
    symlink(target, repo.path().join(path)).unwrap();
}

#[test]
fn ignored_files_and_droppings_are_left_out() {
    let repo = project();
    repo.write(".gitignore", "*.log\nbuild/\n!keep.log\n").write("code/.gitignore", "/local.py\n");
    repo.write(".git/info/exclude", "private.py\n");
    for name in ["a.py", "keep.log", "forced.log", "build/forced.py", "sub/local.py"] {
        repo.write(&format!("code/{name}"), "kept");
    }
    repo.git("add -f code/forced.log code/build/forced.py");
    for name in ["x.log", "build/x", "local.py", "private.py", ".a.py.swp", "a.py~", "#a.py#"] {
        repo.write(&format!("code/{name}"), "stray");
    }
    repo.write("code/.ipynb_checkpoints/a.py", "stray");
    link(&repo, "code/.#a.py", "user@host.1234");
    let kept = [".gitignore", "a.py", "build/forced.py", "forced.log", "keep.log", "sub/local.py"];
    let check = |tree: &dyn Tree| {
        assert_eq!(paths(tree, "./code/"), kept.map(|name| format!("code/{name}")));
        assert_eq!(text(tree, "code/x.log"), None);
    };
    both(&repo, check);
    repo.git("update-index --index-version 4");
    check(open(&repo, None).tree());
}

#[test]
fn symlinks_are_followed_inside() {
    let repo = project();
    repo.write("shared/lib/util.py", "util").write("code/main.py", "main");
    link(&repo, "code/lib", "../shared/lib");
    link(&repo, "code/alias.py", "lib/../lib/util.py");
    both(&repo, |tree| {
        assert_eq!(paths(tree, "code"), ["code/alias.py", "code/lib/util.py", "code/main.py"]);
        assert_eq!(text(tree, "code/alias.py").unwrap(), "util");
        assert_eq!(text(tree, "code/main.py/x"), None);
        assert_eq!(text(tree, "code"), None);
    });
}

#[test]
fn nothing_leads_outside() {
    let repo = project();
    let outside = repo.home().join("outside.txt");
    std::fs::write(&outside, "private").unwrap();
    link(&repo, "absolute", outside.to_str().unwrap());
    link(&repo, "workloads/up.yaml", "../../outside.txt");
    link(&repo, "config", ".git/config");
    both(&repo, |tree| {
        let direct = outside.to_str().unwrap();
        for path in ["absolute", "workloads/up.yaml", "../outside.txt", "a/../../x", direct] {
            assert!(refusal(tree.read(path, 99)).contains("outside the repository"), "{path}");
        }
        assert!(refusal(tree.list("workloads")).contains("outside the repository"));
        assert_eq!((text(tree, "config"), text(tree, ".git/config")), (None, None));
    });
}

#[test]
fn what_cannot_be_listed_in_full_is_an_error() {
    let repo = project();
    for folder in ["broken", "round", "endless"] {
        repo.write(&format!("{folder}/file"), "");
    }
    link(&repo, "broken/link", "gone");
    link(&repo, "round/link", ".");
    link(&repo, "endless/link", "link");
    repo.write("vendor/lib/file", "");
    for step in ["init -q", "add .", "commit -qm Start"] {
        repo.git(&format!("-C vendor/lib {step}"));
    }
    both(&repo, |tree| {
        assert!(refusal(tree.list("broken")).contains("symlink to nothing"));
        assert!(refusal(tree.list("round")).contains("loop"));
        assert!(refusal(tree.list("endless")).contains("loop"));
        assert!(refusal(tree.list("vendor")).contains("submodule"));
    });
}

#[test]
fn sizes_modes_and_empty_folders() {
    let repo = project();
    repo.write("code/run.sh", "12345");
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(repo.path().join("code/run.sh"), executable).unwrap();
    std::fs::create_dir(repo.path().join("empty")).unwrap();
    both(&repo, |tree| {
        assert!(tree.list("code").unwrap().unwrap()[0].executable);
        assert_eq!(tree.list("code/run.sh"), tree.list("code"));
        assert!(tree.read("code/run.sh", 5).is_ok());
        assert_eq!(refusal(tree.read("code/run.sh", 4)), "code/run.sh has 5 bytes; the limit is 4");
        assert_eq!(tree.list("empty").unwrap(), None);
    });
}

#[test]
fn a_subfolder_is_a_root_and_alone_decides_dirtiness() {
    let repo = Repo::new();
    repo.write("deploy/rayform.yaml", "project: demo").write("deploy/workloads/a.yaml", "a");
    let commit = repo.write("deploy-notes", "old").commit("Start");
    let inside = repo.path().join("deploy/workloads");
    for rev in [None, Some("main")] {
        let source = Source::open(&inside, rev).unwrap();
        assert_eq!(paths(source.tree(), ""), ["rayform.yaml", "workloads/a.yaml"]);
        assert!(refusal(source.tree().read("../deploy-notes", 99)).contains("outside"));
        assert_eq!(source.identity().folder, "deploy");
    }
    let revision = || Source::open(&inside, None).unwrap().revision().unwrap();
    repo.write("deploy-notes", "new").write("deploy/workloads/.a.yaml.swp", "");
    assert_eq!((revision().commit, revision().dirty), (Some(commit), false));
    repo.write("deploy/workloads/new/b.yaml", "b");
    assert!(revision().dirty);
}

#[test]
fn a_folder_that_its_checkout_ignores_is_outside_git() {
    let repo = project();
    repo.write(".gitignore", "scratch\n").commit("Ignore");
    repo.write("scratch/rayform.yaml", "project: other").write("scratch/workloads/a.yaml", "a");
    let source = Source::open(repo.path().join("scratch"), None).unwrap();
    assert_eq!(paths(source.tree(), "workloads"), ["workloads/a.yaml"]);
    assert_eq!(source.revision().unwrap().commit, None);
}

#[test]
fn linked_worktrees_and_sha256_repositories_open() {
    let repo = project();
    repo.git("worktree add -q ../linked");
    repo.git("init -q --object-format=sha256 ../wide");
    repo.write("../wide/rayform.yaml", "project: demo").write("../wide/workloads/first.yaml", "");
    repo.git("-C ../wide add .");
    repo.git("-C ../wide commit -qm Start");
    for (name, rev) in ["linked", "wide"].into_iter().flat_map(|n| [(n, None), (n, Some("HEAD"))]) {
        let source = Source::open(repo.home().join(name), rev).unwrap();
        assert_eq!(paths(source.tree(), "workloads"), ["workloads/first.yaml"]);
        assert!(text(source.tree(), "rayform.yaml").unwrap().starts_with("project"));
        let revision = source.revision().unwrap();
        assert_eq!((revision.subject.as_str(), revision.dirty), ("Start", false));
    }
}

#[test]
fn random_trees_read_alike_from_many_threads() {
    use rayon::prelude::*;
    let (repo, mut random) = (project(), fastrand::Rng::with_seed(5));
    repo.write(".gitignore", "b/\n*.tmp\n!é*\n");
    for index in 0..300 {
        let mut pick = |names: &[&'static str]| names[random.usize(..names.len())];
        let folders = ["a", "a.b", "a-b", "b", "é f"];
        let (outer, inner, end) = (pick(&folders), pick(&folders), pick(&[".py", ".tmp", "~"]));
        repo.write(&format!("code/{outer}/{inner}/{index}{end}"), index.to_string());
    }
    let contents = |source: Source| -> Vec<_> {
        let read = |path: String| (text(source.tree(), &path).unwrap(), path);
        paths(source.tree(), "code").into_par_iter().map(read).collect()
    };
    let untracked = contents(open(&repo, None));
    repo.commit("Add");
    assert!(untracked.len() > 40);
    assert_eq!(untracked, contents(open(&repo, None)));
    assert_eq!(untracked, contents(open(&repo, Some("HEAD"))));
}

#[test]
fn a_listing_shows_what_changed_since_an_earlier_one() {
    let repo = project();
    repo.write("code/a/kept", "").write("code/b/edited", "1").write("code/b/turned", "");
    repo.write("code/c/gone", "").write("code/d/e/kept", "").write("target", "1");
    link(&repo, "code/d/e/link", "../../../target");
    repo.commit("Before");
    let earlier = open(&repo, Some("HEAD")).tree().listing("code", &Listing::default()).unwrap();

    repo.remove("code/c").remove("code/b/turned").write("code/b/turned/file", "");
    repo.write("code/b/edited", "2").write("target", "2").commit("After");
    let changes = |rev| {
        let listing = open(&repo, rev).tree().listing("code", &earlier).unwrap();
        listing.changes(&earlier, "code")
    };
    let in_commit = changes(Some("HEAD"));
    assert_eq!(in_commit.edited, ["code/b/edited", "code/b/turned/file", "code/d/e/link"]);
    assert_eq!(in_commit.removed, ["code/b/turned", "code/c/gone"]);
    assert_eq!(changes(None).edited, paths(open(&repo, None).tree(), "code"));
    assert_eq!(changes(None).removed, in_commit.removed);
}
