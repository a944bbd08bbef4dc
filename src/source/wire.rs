//! SSH's encoding of keys and signatures: strings, each after its length (RFC 4251).

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use ring::digest::{SHA256, digest};

/// The first `N` strings, and what follows them.
pub fn strings<const N: usize>(mut bytes: &[u8]) -> Option<([&[u8]; N], &[u8])> {
    let mut found = [&[][..]; N];
    for string in &mut found {
        let (length, rest) = bytes.split_first_chunk()?;
        (*string, bytes) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    }
    Some((found, bytes))
}

/// The key that a line of an OpenSSH file writes as two words, such as `ssh-ed25519 AAAA…`.
pub fn key(kind: &str, encoded: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(encoded).ok().filter(|key| self::kind(key) == kind)
}

pub fn kind(key: &[u8]) -> &str {
    strings(key).and_then(|([kind], _)| str::from_utf8(kind).ok()).unwrap_or("unknown")
}

/// As `ssh-keygen -l` prints it.
pub fn fingerprint(key: &[u8]) -> String {
    format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(digest(&SHA256, key)))
}
