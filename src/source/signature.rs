//! Commits signed with SSH keys, in OpenSSH's SSHSIG format.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use git2::Oid;
use ring::digest::{SHA256, SHA512, digest};
use ring::signature::{self as algorithms, RsaPublicKeyComponents, UnparsedPublicKey};

use super::git::Git;
use super::{secret, wire};
use crate::error::{Context, Error, Result};

const KINDS: [&str; 6] = [
    "ssh-ed25519",
    "ssh-rsa",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "sk-ssh-ed25519@openssh.com",
    "sk-ecdsa-sha2-nistp256@openssh.com",
];

/// The public keys whose commits may be deployed.
#[derive(Debug, PartialEq, Eq)]
pub struct Signers(Vec<Vec<u8>>);

impl Signers {
    pub fn load(path: &Path) -> Result<Self> {
        let name = || format!("cannot use the signers in {}", path.display());
        Self::parse(&secret::text(path).context(name)?).context(name)
    }

    /// One key a line, as in git's allowed signers file or a `.pub` file.
    fn parse(text: &str) -> Result<Self> {
        let mut keys = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            let words: Vec<_> = line.split_whitespace().collect();
            if words.first().is_none_or(|first| first.starts_with('#')) {
                continue;
            }
            let mut pairs = words.windows(2).enumerate();
            let (at, key) = (pairs.find_map(|(at, pair)| Some((at, wire::key(pair[0], pair[1])?))))
                .filter(|(_, key)| KINDS.contains(&wire::kind(key)))
                .ok_or_else(|| {
                    Error::new(format!("line {number} has no public key ({})", KINDS.join(", ")))
                })?;
            // Passing over `valid-before` or `cert-authority` would trust more than was meant.
            let options = words.get(1..at).unwrap_or_default();
            if let Some(option) = options.iter().find(|word| **word != "namespaces=\"git\"") {
                return Err(Error::new(format!("line {number}: `{option}` is not supported")));
            }
            keys.push(key);
        }
        if keys.is_empty() { Err(Error::new("it lists no key")) } else { Ok(Self(keys)) }
    }

    pub(super) fn verify(&self, git: &Git, commit: Oid) -> Result<()> {
        let refused = |why: &str| {
            Error::new(format!("commit {:.12} {why}", commit.to_string()))
                .hint("sign it with a listed SSH key: git -c gpg.format=ssh commit --amend -S")
        };
        let (armoured, signed) = git
            .with(|repository| Ok(repository.extract_signature(&commit, None).ok()))?
            .ok_or_else(|| refused("is not signed"))?;
        let blob = unarmour(&armoured).ok_or_else(|| refused("is not signed with an SSH key"))?;
        match signer(&blob, &signed) {
            Some(key) if self.0.iter().any(|listed| listed == key) => Ok(()),
            Some(key) => {
                Err(refused(&format!("is signed by {}, not a listed key", wire::fingerprint(key))))
            }
            None => Err(refused("has a signature that does not match it")),
        }
    }
}

fn unarmour(text: &[u8]) -> Option<Vec<u8>> {
    let body = str::from_utf8(text).ok()?.trim().strip_prefix("-----BEGIN SSH SIGNATURE-----")?;
    let body: String =
        body.strip_suffix("-----END SSH SIGNATURE-----")?.split_whitespace().collect();
    BASE64_STANDARD.decode(body).ok()
}

/// The key inside a signature, if the signature is good.
fn signer<'a>(blob: &'a [u8], message: &[u8]) -> Option<&'a [u8]> {
    let ([key, namespace, reserved, hash, signature], _) =
        wire::strings(blob.strip_prefix(b"SSHSIG\0\0\0\x01")?)?;
    let hashed = match (namespace, hash) {
        (b"git", b"sha512") => digest(&SHA512, message),
        (b"git", b"sha256") => digest(&SHA256, message),
        _ => return None,
    };
    let mut signed = b"SSHSIG".to_vec();
    for string in [namespace, reserved, hash, hashed.as_ref()] {
        signed.extend((string.len() as u32).to_be_bytes());
        signed.extend(string);
    }
    verify(key, signature, signed).map(|()| key)
}

fn verify(key: &[u8], signature: &[u8], mut signed: Vec<u8>) -> Option<()> {
    let ([algorithm, signature], flags_and_counter) = wire::strings(signature)?;
    let kind = wire::kind(key);
    let (fields, after) = match wire::strings(key)? {
        ([_, point], after) if kind.contains("ed25519") => ([&[][..], point], after),
        _ => wire::strings(key).map(|([_, first, second], after)| ([first, second], after))?,
    };
    if kind.starts_with("sk-") {
        // A security key signs the message's hash together with its own state.
        let ([application], _) = wire::strings(after)?;
        let (application, message) = (digest(&SHA256, application), digest(&SHA256, &signed));
        signed = [application.as_ref(), flags_and_counter, message.as_ref()].concat();
    }
    let rsa = |hash| {
        let key = RsaPublicKeyComponents { e: unsigned(fields[0]), n: unsigned(fields[1]) };
        key.verify(hash, &signed, signature).ok()
    };
    let ecdsa = |curve, width| {
        let ([r, s], _) = wire::strings(signature)?;
        let fixed = [padded(r, width)?, padded(s, width)?].concat();
        UnparsedPublicKey::new(curve, fields[1]).verify(&signed, &fixed).ok()
    };
    match (kind, algorithm) {
        ("ssh-rsa", b"rsa-sha2-512") => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA512),
        ("ssh-rsa", b"rsa-sha2-256") => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA256),
        _ if algorithm != kind.as_bytes() => None,
        _ if kind.contains("nistp256") => ecdsa(&algorithms::ECDSA_P256_SHA256_FIXED, 32),
        _ if kind.contains("nistp384") => ecdsa(&algorithms::ECDSA_P384_SHA384_FIXED, 48),
        _ if kind.contains("ed25519") => {
            UnparsedPublicKey::new(&algorithms::ED25519, fields[1]).verify(&signed, signature).ok()
        }
        _ => None,
    }
}

/// A big integer without the zero that keeps it from reading as negative.
fn unsigned(integer: &[u8]) -> &[u8] {
    integer.strip_prefix(&[0]).unwrap_or(integer)
}

fn padded(integer: &[u8], width: usize) -> Option<Vec<u8>> {
    let digits = unsigned(integer);
    Some([&vec![0; width.checked_sub(digits.len())?], digits].concat())
}
