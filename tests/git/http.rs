//! Remotes over HTTP and HTTPS.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::mpsc;

use rayform::source::{Remote, Source};

use crate::server::{Mode, Request, Server};
use crate::support::command::run;
use crate::support::{Output, Repo};
use crate::{paths, project, refusal, text};

const TOKEN: &str = "marker-7c1f09e2";

pub fn render(repo: &Repo, url: &str, variables: &[(&str, &str)]) -> Output {
    run(repo.command("render --repo").arg(url).envs(variables.iter().copied()))
}

#[test]
fn branches_tags_commits_and_subfolders() {
    let repo = project();
    let first = repo.git("rev-parse HEAD");
    repo.git("tag -a v1 -m Release");
    repo.write("sub/rayform.yaml", "project: sub").commit("Second");
    repo.git("checkout -qb side");
    let side = repo.commit("Side");
    repo.git("checkout -q main");
    let server = Server::of(&repo);
    for url in [server.url(), repo.path().display().to_string()] {
        let subject = |rev| Source::remote(&url, rev, None).unwrap().revision().unwrap().subject;
        assert_eq!(subject(None), "Second");
        assert_eq!(subject(Some("side")), "Side");
        for rev in ["v1", "refs/tags/v1", "main~1", "HEAD^", &first, &first[..8]] {
            assert_eq!(subject(Some(rev)), "Start", "{rev}");
        }
        let sub = Source::remote(&url, None, Some(Path::new("sub"))).unwrap();
        assert_eq!(paths(sub.tree(), ""), ["rayform.yaml"]);
        assert_eq!(sub.at(&side).unwrap().revision().unwrap().subject, "Side");
        assert!(refusal(Source::remote(&url, Some("missing"), None)).contains("`missing`"));
    }
}

#[test]
fn a_fetch_brings_only_what_is_new() {
    let repo = project();
    let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(200_000).collect();
    repo.write("large", noise).commit("Large");
    let server = Server::of(&repo);
    let remote = Remote::new(&server.url()).unwrap();
    let fetch = || {
        let source = remote.fetch(&["main"], "").unwrap().remove(0);
        (source.revision().unwrap().subject, server.served())
    };
    let bytes = |served: &[(String, usize)]| served.iter().map(|(_, size)| size).sum::<usize>();
    assert!(bytes(&fetch().1) > 200_000);
    assert_eq!(fetch().1.len(), 1);

    repo.write("workloads/second.yaml", "kind: RayCluster").commit("Second");
    let (subject, served) = fetch();
    assert!(subject == "Second" && bytes(&served) < 5_000, "{served:?}");

    repo.git("commit -q --amend -m Forced");
    let (subject, served) = fetch();
    assert!(subject == "Forced" && bytes(&served) < 5_000, "{served:?}");
}

#[test]
fn a_remote_may_use_sha256() {
    let repo = project();
    repo.remove(".git").git("init -q -b main --object-format=sha256");
    let (commit, server) = (repo.commit("Start"), Server::of(&repo));
    let fetched = Source::remote(&server.url(), None, None).unwrap();
    assert_eq!(fetched.revision().unwrap().commit, Some(commit));
    assert!(text(fetched.tree(), "workloads/first.yaml").is_some());
}

#[test]
fn a_cache_of_many_packs_is_replaced_at_a_quiet_moment() {
    let repo = project();
    let server = Server::of(&repo);
    let remote = Remote::new(&server.url()).unwrap();
    let downloads = || {
        remote.fetch(&["main"], "").unwrap();
        server.served().iter().any(|(method, _)| method == "POST")
    };
    for _ in 0..100 {
        repo.git("commit -q --allow-empty -m More");
        assert!(downloads());
    }
    assert_eq!([downloads(), downloads()], [true, false]);
}

#[test]
fn a_lost_remote_leaves_what_was_fetched_readable() {
    let repo = project();
    let server = Server::of(&repo);
    let remote = Remote::new(&server.url()).unwrap();
    let fetched = remote.revision("main", "").unwrap();
    server.set(Mode::Down);
    assert!(refusal(remote.revision("main", "")).starts_with("cannot fetch http://127.0.0.1"));
    assert!(text(fetched.tree(), "workloads/first.yaml").is_some());

    server.set(Mode::Open);
    render(&repo, &format!("{}/tree/main", server.url()), &[])
        .exits(2)
        .says("that `git clone` takes");
    repo.git("branch -m main renamed");
    assert!(refusal(remote.fetch(&["main"], "")).contains("no branch or tag `main`"));
}

#[test]
fn tokens_come_from_a_variable_a_file_the_url_or_a_helper() {
    let repo = project();
    let server = Server::of(&repo);
    server.set(Mode::Login(format!("x-access-token:{TOKEN}")));
    let url = server.url();
    render(&repo, &url, &[]).exits(2).says("accepted no credentials").says("RAYFORM_GIT_TOKEN");
    render(&repo, &url, &[("RAYFORM_GIT_TOKEN", TOKEN)]).success().says("name: first");
    let saved = format!("\u{feff}{TOKEN}\r\n");
    let by_powershell = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [format!("{TOKEN}\n").into_bytes(), saved.into_bytes(), by_powershell] {
        repo.write("../token", content);
        render(&repo, &url, &[("RAYFORM_GIT_TOKEN_FILE", "../token")]).success();
    }

    server.set(Mode::Login(format!("bot:{TOKEN}")));
    repo.write("../secrets/RAYFORM_GIT_USERNAME", "bot\n")
        .write("../secrets/RAYFORM_GIT_TOKEN", TOKEN);
    render(&repo, &url, &[("RAYFORM_SECRETS_DIR", "../secrets")]).success();
    render(&repo, &url.replace("//", &format!("//bot:{TOKEN}@")), &[]).success();
    repo.write("../.git-credentials", url.replace("//", &format!("//bot:{TOKEN}@")) + "\n");
    repo.git("config --global credential.helper store");
    render(&repo, &url, &[]).success();
}

#[test]
fn a_refused_token_is_tried_once_and_never_printed() {
    let repo = project();
    let server = Server::of(&repo);
    server.set(Mode::Login("someone:else".into()));
    render(&repo, &server.url(), &[("RAYFORM_GIT_TOKEN", TOKEN)]).exits(2).never_says(TOKEN);
    assert_eq!(server.served().len(), 2);
    for login in [format!("//bot:{TOKEN}@"), format!("//{TOKEN}@")] {
        render(&repo, &server.url().replace("//", &login), &[]).exits(2).never_says(TOKEN);
    }
}

#[test]
fn a_token_does_not_follow_a_redirect_to_another_host() {
    let repo = project();
    let (first, second) = (Server::of(&repo), Server::of(&repo));
    first.set(Mode::Redirect(format!("http://localhost:{}", second.port)));
    render(&repo, &first.url(), &[("RAYFORM_GIT_TOKEN", TOKEN)]).exits(2).says("redirect");
    assert_eq!(second.served(), []);
}

#[test]
fn a_stalled_fetch_ends_at_its_deadline() {
    let repo = project();
    let server = Server::of(&repo);
    for mode in [Mode::Silent, Mode::Trickle] {
        server.set(mode);
        render(&repo, &server.url(), &[("RAYFORM_GIT_TIMEOUT", "1")]).exits(2).says("timed out");
    }
    render(&repo, &server.url(), &[("RAYFORM_GIT_TIMEOUT", "soon")]).exits(2).says("no time limit");
}

#[test]
fn a_private_authority_must_be_named() {
    let repo = project();
    let (server, authority) = Server::with_tls(&repo);
    let authority = authority.to_str().unwrap();
    render(&repo, &server.url(), &[]).exits(2).says("RAYFORM_GIT_CA_FILE");
    render(&repo, &server.url(), &[("RAYFORM_GIT_CA_FILE", authority)]).success();
    server.served();
    let other_name = server.url().replace("127.0.0.1", "localhost");
    render(&repo, &other_name, &[("RAYFORM_GIT_CA_FILE", authority)]).exits(2).says("certificate");
    assert_eq!(server.served(), []);
    repo.git(&format!("config --global http.sslCAInfo {authority}"));
    render(&repo, &server.url(), &[]).success();
}

#[test]
fn a_proxy_sees_the_fetch_unless_the_host_is_excluded() {
    let repo = project();
    let (server, authority) = Server::with_tls(&repo);
    let (proxy, tunnels) = tunnel_to(server.port);
    let through = [("RAYFORM_GIT_CA_FILE", authority.to_str().unwrap()), ("HTTPS_PROXY", &proxy)];
    render(&repo, &server.url(), &[through[0], through[1], ("NO_PROXY", "127.0.0.1")]).success();
    assert_eq!(tunnels.try_recv().ok(), None);
    render(&repo, &server.url(), &through).success();
    assert_eq!(tunnels.try_recv().unwrap(), format!("127.0.0.1:{}", server.port));
}

/// A proxy that leads to one port, and the hosts that it is asked for.
fn tunnel_to(port: u16) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (asked, tunnels) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            asked.send(Request::read(&mut client).unwrap().target).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (url, tunnels)
}
