//! One conversation with a git server, under a deadline.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use git2::{
    AutotagOption, CertificateCheckStatus, ErrorClass, ErrorCode, FetchOptions, ObjectFormat, Oid,
    ProxyOptions, RemoteCallbacks, RemoteRedirect, Repository,
};

use super::access::{self, Credentials};
use super::{Address, known_hosts};
use crate::error::{Error, Result};
use crate::source::git::{Git, plain};

#[derive(Clone)]
pub struct Fetch {
    pub address: Address,
    pub headers: Vec<String>,
    /// Hashes, or the full names of references. Names that do not exist are passed over.
    pub references: Vec<String>,
    /// How many commits to go back. With 0, as far as the repository lacks them.
    pub depth: i32,
    pub limit: Duration,
}

/// Every reference that a server has, with annotated tags peeled.
#[derive(Default)]
pub struct Advertised {
    pub tips: HashMap<String, Oid>,
    /// The branch that HEAD stands for.
    pub default: Option<String>,
    pub downloaded: bool,
}

pub struct Failure {
    pub error: Error,
    pub fault: Fault,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Or the way to it.
    Server,
    /// As far as is known, so a new cache may do better.
    Cache,
    /// The server uses this hash, and the cache another.
    Format(ObjectFormat),
}

impl Fetch {
    /// libgit2's time-outs end a silence and its callbacks a slow download, but nothing ends a
    /// name lookup, a credential helper or a trickle of references. So a thread does the talking.
    pub fn run(&self, cache: &Arc<Git>) -> Result<Advertised, Failure> {
        let (fetch, cache) = (self.clone(), cache.clone());
        let (sender, outcome) = mpsc::channel();
        std::thread::spawn(move || {
            let talked = fetch.talk(&cache);
            // Once the caller has its answer, the program may end before this thread does.
            drop(cache);
            sender.send(talked)
        });
        outcome.recv_timeout(self.limit).unwrap_or_else(|_| Err(theirs(too_slow(self.limit))))
    }

    fn talk(&self, cache: &Git) -> Result<Advertised, Failure> {
        let deadline = Instant::now() + self.limit;
        let ours = |error| Failure { error: plain(error), fault: Fault::Cache };
        access::trust_authority().map_err(theirs)?;
        // A handle of its own, so that readers of the cache never wait for the network.
        let path = cache.with(|repository| Ok(repository.path().to_owned())).map_err(theirs)?;
        let repository = Repository::open_bare(path).map_err(ours)?;
        let mut remote = repository.remote_anonymous(&self.address.to_string()).map_err(ours)?;
        // `url.*.insteadOf` in git's configuration may have led elsewhere.
        let mut address = Address::parse(remote.url().map_err(ours)?).map_err(theirs)?;
        if address.login.is_none() && address.host() == self.address.host() {
            address.login.clone_from(&self.address.login);
        }

        let refusal = RefCell::new(None);
        let mut options = self.options(&address, deadline, &refusal).map_err(theirs)?;
        let specs: Vec<_> = self.references.iter().map(|name| format!("+{name}:{name}")).collect();
        if let Err(error) = remote.download(&specs, Some(&mut options)) {
            let fault = match remote.list().and_then(|_| remote.object_format()) {
                Ok(format) if format != repository.object_format() => Fault::Format(format),
                Ok(_) if error.code() != ErrorCode::Timeout => Fault::Cache,
                _ => Fault::Server,
            };
            return Err(Failure { error: refusal.take().unwrap_or(explain(error)), fault });
        }
        if Instant::now() > deadline {
            return Err(theirs(too_slow(self.limit)));
        }

        let mut advertised = Advertised::default();
        for head in remote.list().map_err(ours)? {
            // A peeled tag comes after the tag itself.
            advertised.tips.insert(head.name().trim_end_matches("^{}").into(), head.oid());
            if head.name() == "HEAD" {
                advertised.default = head.symref_target().map(String::from);
            }
        }
        advertised.downloaded = remote.stats().received_objects() > 0;
        // The references tell the next fetch what it can leave out.
        for (name, &tip) in advertised.tips.iter().filter(|(name, _)| self.wants(name)) {
            if repository.refname_to_id(name).ok() != Some(tip) {
                repository.reference(name, tip, true, "fetch").map_err(ours)?;
            }
        }
        if let Some(default) = advertised.default.as_ref().filter(|name| self.wants(name))
            && !repository.head().is_ok_and(|head| head.name_bytes() == default.as_bytes())
        {
            repository.set_head(default).map_err(ours)?;
        }
        Ok(advertised)
    }

    fn wants(&self, name: &str) -> bool {
        self.references.iter().any(|wanted| match wanted.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == wanted,
        })
    }

    /// The callbacks leave in `refusal` why they ended the conversation.
    fn options<'a>(
        &self,
        address: &'a Address,
        deadline: Instant,
        refusal: &'a RefCell<Option<Error>>,
    ) -> Result<FetchOptions<'a>> {
        let refuse = |error: Error| {
            refusal.replace(Some(error));
            git2::Error::from_str("refused")
        };
        let mut credentials = Credentials::new(address)?;
        let mut callbacks = RemoteCallbacks::new();
        callbacks
            .credentials(move |_, user, wanted| credentials.next(user, wanted).map_err(refuse))
            .transfer_progress(move |_| Instant::now() < deadline)
            .sideband_progress(move |_| Instant::now() < deadline)
            .certificate_check(move |certificate, host| {
                let Some(key) = certificate.as_hostkey() else {
                    return Ok(CertificateCheckStatus::CertificatePassthrough);
                };
                let (port, key) = (address.url().and_then(|url| url.port()), key.hostkey());
                access::known_hosts()
                    .and_then(|known| known_hosts::check(&known, host, port, key.unwrap_or(&[])))
                    .map(|()| CertificateCheckStatus::CertificateOk)
                    .map_err(refuse)
            });
        let mut proxy = ProxyOptions::new();
        proxy.auto();
        let mut options = FetchOptions::new();
        options.remote_callbacks(callbacks).proxy_options(proxy).download_tags(AutotagOption::None);
        // Credentials would follow a redirect to another host.
        options.follow_redirects(RemoteRedirect::None).depth(self.depth);
        let headers: Vec<_> = self.headers.iter().map(String::as_str).collect();
        options.custom_headers(&headers).map_err(plain)?;
        Ok(options)
    }
}

fn theirs(error: Error) -> Failure {
    Failure { error, fault: Fault::Server }
}

fn too_slow(limit: Duration) -> Error {
    Error::new(format!("it timed out after {} s", limit.as_secs()))
        .hint("RAYFORM_GIT_TIMEOUT sets the seconds that a fetch may take")
}

fn explain(error: git2::Error) -> Error {
    let hint = match error.class() {
        ErrorClass::Ssl => Some(
            "its certificate must be for this host name; name a private CA in RAYFORM_GIT_CA_FILE",
        ),
        // libssh2 has only words for a key that it cannot open.
        ErrorClass::Ssh if error.message().contains("private key") => {
            Some("if the key has a passphrase, put that in RAYFORM_GIT_SSH_PASSPHRASE")
        }
        ErrorClass::Http if error.message().ends_with(": 404") => Some(
            "use the address that `git clone` takes; a forge also hides a repository that the token may not read",
        ),
        _ => None,
    };
    Error { message: one_line(error.message()), hint: hint.map(String::from) }
}

/// Over SSH, a forge frames its reason in lines of decoration.
fn one_line(message: &str) -> String {
    let lines =
        message.lines().map(|line| line.trim_start_matches("remote:").trim_start_matches("error:"));
    let words =
        lines.filter(|line| line.contains(char::is_alphanumeric)).flat_map(str::split_whitespace);
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_forges_banner_becomes_one_line() {
        let banner =
            "error:\nerror: Cannot find repository: acme/ml\nremote: =====\nremote: Ask.\n";
        assert_eq!(super::one_line(banner), "Cannot find repository: acme/ml Ask.");
    }
}
