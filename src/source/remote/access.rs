//! The credentials that a remote is offered, and the keys that it is held to.
//! Files are read for each fetch, so that a mounted Secret can be rotated.

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use git2::{Config, Cred, CredentialType};

use super::Address;
use crate::error::{Context, Error, Result};
use crate::source::git::plain;
use crate::source::secret::{self, variable};

enum Credential {
    Password(String, String),
    Helper,
    Agent,
    Key(PathBuf),
}

/// The credentials still to try. libgit2 asks again after each refusal, so each is given once.
pub struct Credentials {
    address: Address,
    untried: std::vec::IntoIter<Credential>,
}

impl Credentials {
    pub fn new(address: &Address) -> Result<Self> {
        let mut all = Vec::new();
        if address.url().is_some_and(|url| url.scheme() == "ssh") {
            if let Some(key) = secret::file("RAYFORM_GIT_SSH_KEY") {
                std::fs::File::open(&key)
                    .context(|| format!("cannot read the SSH key {}", key.display()))?;
                all.push(Credential::Key(key));
            } else {
                all.extend(variable("SSH_AUTH_SOCK").map(|_| Credential::Agent));
                let usual = ["id_ed25519", "id_ecdsa", "id_rsa"].into_iter().filter_map(in_dot_ssh);
                all.extend(usual.filter(|key| key.exists()).map(Credential::Key));
            }
        } else {
            let (user, password) = address.login.clone().unzip();
            let name = user
                .clone()
                .filter(|user| !user.is_empty())
                .or(secret::setting("RAYFORM_GIT_USERNAME")?);
            let name = name.unwrap_or_else(|| "x-access-token".into());
            let passwords =
                password.flatten().into_iter().chain(secret::read("RAYFORM_GIT_TOKEN")?);
            all.extend(passwords.map(|password| Credential::Password(name.clone(), password)));
            all.push(Credential::Helper);
            // GitHub takes a token in place of the user's name.
            all.extend(user.map(|token| Credential::Password(token, String::new())));
        }
        Ok(Self { address: address.clone(), untried: all.into_iter() })
    }

    pub fn next(&mut self, user: Option<&str>, wanted: CredentialType) -> Result<Cred> {
        let user = user.unwrap_or("git");
        if wanted.contains(CredentialType::USERNAME) {
            return Cred::username(user).map_err(plain);
        }
        let passphrase = secret::read("RAYFORM_GIT_SSH_PASSPHRASE")?;
        let address = &self.address;
        let offer = |credential| match credential {
            Credential::Password(user, password) => Cred::userpass_plaintext(&user, &password),
            Credential::Helper => {
                let user = address.login.as_ref().map(|(user, _)| user.as_str());
                Cred::credential_helper(&Config::open_default()?, &address.to_string(), user)
            }
            Credential::Agent => Cred::ssh_key_from_agent(user),
            Credential::Key(key) => Cred::ssh_key(user, None, &key, passphrase.as_deref()),
        };
        self.untried.by_ref().map(offer).find_map(Result::ok).ok_or_else(|| {
            let hint = if wanted.contains(CredentialType::SSH_KEY) {
                "name a key that may read it in RAYFORM_GIT_SSH_KEY, or add one to ssh-agent"
            } else {
                "put a token that may read it in RAYFORM_GIT_TOKEN, or set up a credential helper"
            };
            Error::new("the server accepted no credentials").hint(hint)
        })
    }
}

/// The text of the known_hosts files in force.
pub fn known_hosts() -> Result<String> {
    if let Some(file) = secret::file("RAYFORM_GIT_KNOWN_HOSTS") {
        return std::fs::read_to_string(&file)
            .context(|| format!("cannot read {}", file.display()));
    }
    let files = in_dot_ssh("known_hosts").into_iter().chain(["/etc/ssh/ssh_known_hosts".into()]);
    Ok(files.filter_map(|file| std::fs::read_to_string(file).ok()).collect::<Vec<_>>().join("\n"))
}

/// The file of a private certificate authority, as rayform or git has been told of it.
pub fn authority() -> Option<PathBuf> {
    let named = secret::file("RAYFORM_GIT_CA_FILE").or_else(|| secret::file("GIT_SSL_CAINFO"));
    crate::source::git::start();
    named.or_else(|| Config::open_default().ok()?.get_path("http.sslCAInfo").ok())
}

/// Adds the private authority to those of the system.
pub fn trust_authority() -> Result<()> {
    static TRUSTED: OnceLock<Result<()>> = OnceLock::new();
    let trust = || {
        let Some(file) = authority() else { return Ok(()) };
        // SAFETY: this changes libgit2's TLS context, and every fetch waits for this `OnceLock`.
        #[allow(unsafe_code)]
        let loaded = unsafe { git2::opts::set_ssl_cert_file(&file) };
        loaded.map_err(plain).context(|| format!("cannot use the CA file {}", file.display()))
    };
    TRUSTED.get_or_init(trust).clone()
}

fn in_dot_ssh(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(".ssh").join(name))
}
