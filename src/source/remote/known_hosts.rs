//! Strict checking of SSH host keys against OpenSSH's known_hosts files.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;

use crate::error::{Error, Result};
use crate::source::wire;

/// Passes only a key that `known` lists for this host and has not revoked.
pub fn check(known: &str, host: &str, port: Option<u16>, offered: &[u8]) -> Result<()> {
    let (host, port) = (host.trim_matches(['[', ']']).to_lowercase(), port.unwrap_or(22));
    let name = if port == 22 { host.clone() } else { format!("[{host}]:{port}") };
    let (kind, fingerprint) = (wire::kind(offered), wire::fingerprint(offered));
    let (mut listed, mut changed) = (false, false);
    for line in known.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        match words[..] {
            ["@revoked", _, kind, key, ..] if wire::key(kind, key).as_deref() == Some(offered) => {
                return Err(Error::new(format!("the host key of {name} has been revoked")));
            }
            [hosts, its_kind, key, ..] if its_kind == kind && names(hosts, &name) => {
                let same = wire::key(kind, key).as_deref() == Some(offered);
                (listed, changed) = (listed || same, changed || !same);
            }
            _ => {}
        }
    }
    let problem = match (listed, changed) {
        (true, _) => return Ok(()),
        (false, true) => "has changed",
        (false, false) => "is not known",
    };
    let message = format!("the {kind} host key of {name} {problem}: it is {fingerprint}");
    Err(Error::new(message).hint(format!(
        "if the server's owner confirms that, add the output of `ssh-keyscan -p {port} {host}` \
         to ~/.ssh/known_hosts, or to the file that RAYFORM_GIT_KNOWN_HOSTS names"
    )))
}

/// Whether the first word of a line covers a host: a hash of its name, or a list of patterns.
fn names(hosts: &str, name: &str) -> bool {
    if let Some((salt, hash)) = hosts.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
        let [salt, hash] =
            [salt, hash].map(|text| BASE64_STANDARD.decode(text).unwrap_or_default());
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt);
        return hmac::verify(&key, name.as_bytes(), &hash).is_ok();
    }
    let fits = |pattern: &str| matches(pattern.to_lowercase().as_bytes(), name.as_bytes());
    !hosts.starts_with('#')
        && hosts.split(',').any(fits)
        && !hosts.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(fits)
}

fn matches(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|skip| matches(rest, &name[skip..])),
        ([wanted, rest @ ..], [first, others @ ..]) => {
            (*wanted == b'?' || wanted == first) && matches(rest, others)
        }
        _ => pattern.is_empty() && name.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_ports_and_markers() {
        let key = b"\0\0\0\x0bssh-ed25519\0\0\0\x01k";
        let written = format!("ssh-ed25519 {}", BASE64_STANDARD.encode(key));
        let passes = |hosts: &str, port| {
            check(&hosts.replace("KEY", &written), "git.example", port, key).is_ok()
        };
        assert!(passes("other,Git.Example KEY comment", None));
        assert!(passes("*.ex?mple KEY\r\n", Some(22)));
        assert!(passes("[git.example]:2222 KEY", Some(2222)));
        assert!(!passes("git.example KEY", Some(2222)));
        assert!(!passes("*.example,!git.* KEY", None));
        assert!(!passes("#old,git.example KEY", None));
        assert!(!passes("@cert-authority git.example KEY", None));
        assert!(!passes("git.example KEY\n@revoked * KEY", None));
    }
}
