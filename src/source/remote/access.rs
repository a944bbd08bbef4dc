//! The credentials that a remote is offered, and the keys that it is held to.
//! Files are read for each fetch, so that a mounted Secret can be rotated.

use std::env;
use std::path::PathBuf;
use std::sync::Mutex;

use git2::{Config, Cred, CredentialType};

use super::Address;
use crate::error::{Context, Error, Result};
use crate::source::git::{lock, plain};
use crate::source::secret::{self, variable};

enum Credential {
    Password(String, String),
    Helper,
    Agent,
    /// The text of a private key.
    Key(String),
}

/// The credentials still to try. libgit2 asks again after each refusal, so each is given once.
pub struct Credentials {
    address: Address,
    untried: std::vec::IntoIter<Credential>,
}

impl Credentials {
    pub fn new(address: &Address) -> Result<Self> {
        let is_ssh = address.url().is_some_and(|url| url.scheme() == "ssh");
        let all = if is_ssh { keys()? } else { passwords(address)? };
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
            Credential::Key(key) => {
                Cred::ssh_key_from_memory(user, None, &key, passphrase.as_deref())
            }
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

fn keys() -> Result<Vec<Credential>> {
    if let Some(key) = secret::document("RAYFORM_GIT_SSH_KEY", "PRIVATE KEY-----")? {
        return Ok(vec![Credential::Key(key)]);
    }
    let agent = variable("SSH_AUTH_SOCK").map(|_| Credential::Agent);
    let usual = ["id_ed25519", "id_ecdsa", "id_rsa"].into_iter().filter_map(in_dot_ssh);
    let usual = usual.filter_map(|file| secret::text(&file).ok());
    Ok(agent.into_iter().chain(usual.map(Credential::Key)).collect())
}

fn passwords(address: &Address) -> Result<Vec<Credential>> {
    let (user, password) = address.login.clone().unzip();
    let name = user.clone().filter(|user| !user.is_empty());
    let name = name.or(secret::setting("RAYFORM_GIT_USERNAME")?);
    let name = name.unwrap_or_else(|| token_user(address).into());
    let passwords = password.flatten().into_iter().chain(secret::read("RAYFORM_GIT_TOKEN")?);
    let passwords = passwords.map(|password| Credential::Password(name.clone(), password));
    // GitHub takes a token in place of the user's name.
    let bare_token = user.map(|token| Credential::Password(token, String::new()));
    Ok(passwords.chain([Credential::Helper]).chain(bare_token).collect())
}

/// The user name that a forge expects beside an access token.
fn token_user(address: &Address) -> &'static str {
    if address.host() == Some("bitbucket.org") { "x-token-auth" } else { "x-access-token" }
}

/// The text of the known_hosts files in force.
pub fn known_hosts() -> Result<String> {
    // Every public key starts like this, with the length of its kind's name.
    if let Some(known) = secret::document("RAYFORM_GIT_KNOWN_HOSTS", " AAAA")? {
        return Ok(known);
    }
    let files = in_dot_ssh("known_hosts").into_iter().chain(["/etc/ssh/ssh_known_hosts".into()]);
    Ok(files.filter_map(|file| secret::text(&file).ok()).collect::<Vec<_>>().join("\n"))
}

/// The file of a private certificate authority, as rayform or git has been told of it.
pub fn authority() -> Option<PathBuf> {
    let named = secret::file("RAYFORM_GIT_CA_FILE").or_else(|| secret::file("GIT_SSL_CAINFO"));
    crate::source::git::start();
    named.or_else(|| Config::open_default().ok()?.get_path("http.sslCAInfo").ok())
}

/// Adds the private authority to those of the system, and again whenever its file has changed.
pub fn trust_authority() -> Result<()> {
    static TRUSTED: Mutex<Option<Vec<u8>>> = Mutex::new(None);
    let Some(file) = authority() else { return Ok(()) };
    let attempt = || format!("cannot use the CA file {}", file.display());
    let (content, mut trusted) = (Some(std::fs::read(&file).context(attempt)?), lock(&TRUSTED));
    if *trusted != content {
        // SAFETY: this only adds to the store of libgit2's TLS context, which OpenSSL locks.
        #[allow(unsafe_code)]
        unsafe { git2::opts::set_ssl_cert_file(&file) }.map_err(plain).context(attempt)?;
        *trusted = content;
    }
    Ok(())
}

fn in_dot_ssh(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(".ssh").join(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_with_the_name_that_its_forge_expects() {
        let user = |url| token_user(&Address::parse(url).unwrap());
        assert_eq!(user("https://Bitbucket.org/acme/ml.git"), "x-token-auth");
        assert_eq!(user("https://github.com/acme/ml.git"), "x-access-token");
    }
}
