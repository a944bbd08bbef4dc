//! Signed commits, and policy from a protected branch.

use std::sync::Arc;

use rayform::source::Signers;

use crate::ssh::key;
use crate::support::Repo;
use crate::{open, paths, project, refusal, text};

pub fn sign(repo: &Repo, key: &str, message: &str) -> String {
    repo.git("add --all");
    let settings = format!("-c gpg.format=ssh -c user.signingKey={}/{key}", repo.home().display());
    repo.git(&format!("{settings} commit -q -S --allow-empty -m '{message}'"));
    repo.git("rev-parse HEAD")
}

fn signers(repo: &Repo, text: &str) -> rayform::error::Result<Arc<Signers>> {
    repo.write("../signers", text);
    Signers::load(&repo.home().join("signers")).map(Arc::new)
}

#[test]
fn each_kind_of_key_signs_and_no_other_commit_passes() {
    let repo = project();
    let kinds = ["ed25519", "rsa -b 2048", "ecdsa -b 256", "ecdsa -b 384"];
    for (index, kind) in kinds.into_iter().enumerate() {
        let name = format!("key{index}");
        let public = key(&repo, &name, &format!("-t {kind}"));
        let listed =
            signers(&repo, &format!("# team\r\na@example.com namespaces=\"git\" {public}"));
        let check = |rev: &str| open(&repo, Some(rev)).signed_by(listed.clone().unwrap());
        let expected = if index == 0 { "is not signed" } else { "not a listed key" };
        assert!(refusal(check("HEAD")).contains(expected));
        let signed = sign(&repo, &name, "Genuine");
        assert!(refusal(check(&signed).unwrap().at("HEAD~1")).contains(expected));

        let altered = repo.git("cat-file commit HEAD").replace("Genuine", "Altered") + "\n";
        let altered = repo.write("../altered", altered).git("hash-object -w -t commit ../altered");
        assert!(refusal(check(&altered)).contains("does not match"), "{kind}");
    }
}

#[test]
fn only_signed_commits_approve() {
    let repo = project();
    let listed = signers(&repo, &key(&repo, "key", "-t ed25519")).unwrap();
    let since = repo.git("rev-parse HEAD");
    let unsigned = repo.commit("Unsigned\n\nRayform-Approve: prod");
    let signed = sign(&repo, "key", "Signed\n\nRayform-Approve: prod");
    let source = open(&repo, Some("main")).signed_by(listed).unwrap();
    assert_eq!(source.approvals(Some(&since), "prod").unwrap(), [(signed, Some(unsigned))]);
}

#[test]
fn a_list_of_signers_is_used_in_full_or_refused() {
    let repo = project();
    let public = key(&repo, "key", "-t ed25519");
    assert!(refusal(signers(&repo, "# nobody\n")).contains("no key"));
    assert!(refusal(signers(&repo, &format!("{public}ssh-ed25519 AAAA"))).contains("line 2"));
    let expired = format!("a@example.com valid-before=\"20200101\" {public}");
    assert!(refusal(signers(&repo, &expired)).contains("valid-before"));
}

#[test]
fn policy_comes_from_the_protected_branch_alone() {
    let repo = project();
    repo.git("branch policy");
    repo.write("environments/test.yaml", "namespace: kube-system").write("templates/x.j2", "x");
    repo.write("environments/extra.yaml", "").write("workloads/second.yaml", "");
    repo.commit("Overreach");
    repo.git("tag policy");
    repo.commit("More");
    let source = open(&repo, Some("main"));
    let source = source.clone().guarded(Some(source.at("policy").unwrap()), None).unwrap();
    for source in [source.at("main~1").unwrap(), source] {
        let tree = source.tree();
        assert_eq!(text(tree, "workloads/../environments/test.yaml").unwrap(), "namespace: ml\n");
        assert_eq!(paths(tree, "environments"), ["environments/test.yaml"]);
        assert_eq!(paths(tree, "templates"), [""; 0]);
        assert_eq!(paths(tree, "").len(), 4);
    }
}
