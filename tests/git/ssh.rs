//! Remotes over SSH, served by OpenSSH's sshd on loopback.

use std::net::TcpStream;
use std::path::Path;

use crate::http::render;
use crate::project;
use crate::support::process::checked;
use crate::support::{Process, Repo, free_port, wait_until};

struct Sshd {
    port: u16,
    url: String,
    _process: Process,
}

/// Makes a key in the repository's home, and gives its public half.
pub fn key(repo: &Repo, name: &str, options: &str) -> String {
    checked(&mut repo.program("ssh-keygen", &format!("-q -N '' {options} -f ../{name}")));
    repo.read(&format!("../{name}.pub"))
}

impl Sshd {
    /// Lets in the keys `../user` and `../locked`; its own is `../host`.
    fn of(repo: &Repo) -> Self {
        let (home, port) = (repo.home().display(), free_port());
        key(repo, "host", "-t ed25519");
        // A client prefers this kind, unless it knows only the other.
        key(repo, "unlisted", "-t ecdsa");
        let allowed = key(repo, "user", "-t ed25519") + &key(repo, "locked", "-t rsa -N open");
        repo.write("../authorized", allowed).write(
            "../sshd_config",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nHostKey {home}/unlisted\nPidFile none\n\
                 AuthorizedKeysFile {home}/authorized\nStrictModes no\nUsePAM no\n\
                 PasswordAuthentication no\nKbdInteractiveAuthentication no\n\
                 SetEnv HOME={home}\n"
            ),
        );
        let user = checked(&mut repo.program("id", "-un"));
        if user == "root" {
            // sshd run by root insists on this folder, which its service normally makes.
            std::fs::create_dir_all("/run/sshd").unwrap();
        }
        let program = Path::new("/usr/sbin/sshd");
        assert!(program.exists(), "these tests need sshd: install openssh-server");
        let mut command = repo.program(program, &format!("-D -e -f {home}/sshd_config"));
        let mut process = Process::logged(&mut command, &repo.home().join("sshd.log"));
        wait_until("sshd to listen", || {
            assert_eq!(process.status(), None, "{}", repo.read("../sshd.log"));
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        let url = format!("ssh://{user}@127.0.0.1:{port}{}", repo.path().display());
        Self { port, url, _process: process }
    }

    fn known_as(&self, key: &str) -> String {
        format!("[127.0.0.1]:{} {key}", self.port)
    }
}

#[test]
fn host_keys_are_checked_strictly() {
    let repo = project();
    let sshd = Sshd::of(&repo);
    let user = ("RAYFORM_GIT_SSH_KEY", "../user");
    let fetch = || render(&repo, &sshd.url, &[user]);
    fetch().exits(2).says("is not known").says("ssh-keyscan");

    repo.write("../.ssh/known_hosts", sshd.known_as(&key(&repo, "other", "-t ed25519")));
    fetch().exits(2).says("has changed");

    let host = repo.read("../host.pub");
    repo.write("../.ssh/known_hosts", sshd.known_as(&host));
    checked(&mut repo.program("ssh-keygen", "-q -H -f ../.ssh/known_hosts"));
    assert!(repo.read("../.ssh/known_hosts").starts_with("|1|"));
    fetch().success().says("name: first");

    // libgit2 reads this file too, for the kinds of key to ask for.
    let marked =
        format!("@cert-authority *.example {host}@revoked * {}", repo.read("../other.pub"));
    repo.write("../.ssh/known_hosts", (marked + &sshd.known_as(&host)).replace('\n', "\r\n"));
    fetch().success();

    let named = || render(&repo, &sshd.url, &[user, ("RAYFORM_GIT_KNOWN_HOSTS", "../hosts")]);
    repo.write("../hosts", "");
    named().exits(2).says("is not known");
    repo.write("../hosts", sshd.known_as(&host));
    named().success();
    repo.append("../hosts", &format!("@revoked * {host}"));
    named().exits(2).says("revoked");
}

#[test]
fn keys_are_found_unlocked_and_refused() {
    let repo = project();
    let sshd = Sshd::of(&repo);
    repo.write("../.ssh/known_hosts", sshd.known_as(&repo.read("../host.pub")));
    key(&repo, "stranger", "-t ed25519");
    let with = |key| ("RAYFORM_GIT_SSH_KEY", key);
    render(&repo, &sshd.url, &[with("../stranger")]).exits(2).says("accepted no credentials");
    let missing = render(&repo, &sshd.url, &[with("marker")]).exits(2);
    missing.says("the file that RAYFORM_GIT_SSH_KEY names").never_says("marker");
    let (text, known) = (repo.read("../user"), repo.read("../.ssh/known_hosts"));
    let pasted = [("RAYFORM_GIT_SSH_KEY", &*text), ("RAYFORM_GIT_KNOWN_HOSTS", &*known)];
    render(&repo, &sshd.url, &pasted).success();
    render(&repo, &sshd.url, &[("RAYFORM_GIT_SSH_KEY_FILE", "../user")]).success();
    repo.write("../saved", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    render(&repo, &sshd.url, &[with("../saved")]).success();
    render(&repo, &sshd.url, &[with("../locked")]).exits(2).says("RAYFORM_GIT_SSH_PASSPHRASE");
    let unlocked = [with("../locked"), ("RAYFORM_GIT_SSH_PASSPHRASE", "open")];
    render(&repo, &sshd.url, &unlocked).success();

    repo.write("../.ssh/id_ed25519", repo.read("../stranger"));
    repo.write("../.ssh/id_rsa", repo.read("../user"));
    render(&repo, &sshd.url, &[]).success();
}

#[test]
fn an_agent_is_asked_for_its_keys() {
    let repo = project();
    let sshd = Sshd::of(&repo);
    repo.write("../.ssh/known_hosts", sshd.known_as(&repo.read("../host.pub")));
    let socket = repo.home().join("agent");
    let mut command = repo.program("ssh-agent", "-D -a");
    let _agent = Process::logged(command.arg(&socket), &repo.home().join("agent.log"));
    wait_until("the agent to listen", || socket.exists());
    let fetch = || render(&repo, &sshd.url, &[("SSH_AUTH_SOCK", socket.to_str().unwrap())]);
    fetch().exits(2).says("accepted no credentials");
    checked(repo.program("ssh-add", "../user").env("SSH_AUTH_SOCK", &socket));
    fetch().success();

    // An agent with no key for this server, or none at all, is not the end of it.
    checked(repo.program("ssh-add", "-D").env("SSH_AUTH_SOCK", &socket));
    repo.write("../.ssh/id_ed25519", repo.read("../user"));
    fetch().success();
    render(&repo, &sshd.url, &[("SSH_AUTH_SOCK", "/nonexistent")]).success();
}
