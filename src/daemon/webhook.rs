//! Webhooks from forges. One is only ever a cue to fetch the configured remote, so nothing
//! in its body is acted on, and a replayed one does no harm.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use ring::hmac::{self, HMAC_SHA256, Key};
use serde::de::IgnoredAny;
use tokio::sync::{Notify, Semaphore};

use super::metrics::Metrics;
use crate::source::secret;

pub const SECRET: &str = "RAYFORM_WEBHOOK_SECRET";
const MAX_BODY: usize = 5 << 20;
/// A body must be read before its sender is known, so all of them share this much memory.
const MAX_BUFFERED: usize = 4 * MAX_BODY;
const PATIENCE: Duration = Duration::from_secs(10);

type Answer = (StatusCode, &'static str);
const ACCEPTED: Answer = (StatusCode::ACCEPTED, "fetching\n");
const OFF: Answer = (StatusCode::NOT_FOUND, "webhooks are off: set RAYFORM_WEBHOOK_SECRET\n");
const UNSIGNED: Answer = (StatusCode::UNAUTHORIZED, "the signature or token does not match\n");
const MALFORMED: Answer = (StatusCode::BAD_REQUEST, "the body is not a whole JSON object\n");
const TOO_LARGE: Answer = (StatusCode::PAYLOAD_TOO_LARGE, "the body is over 5 MiB\n");
const TOO_SLOW: Answer = (StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time\n");
const BUSY: Answer = (StatusCode::SERVICE_UNAVAILABLE, "too many webhooks at once\n");

pub struct Webhooks {
    cue: Arc<Notify>,
    metrics: Arc<Metrics>,
    buffer: Semaphore,
}

impl Webhooks {
    pub fn new(cue: Arc<Notify>, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self { cue, metrics, buffer: Semaphore::new(MAX_BUFFERED) })
    }

    async fn check(&self, headers: &HeaderMap, body: Body) -> Result<(), Answer> {
        // Read for each request, so that a mounted Secret can be rotated.
        let secret = secret::read(SECRET).ok().flatten().ok_or(OFF)?;
        let reserve = |bytes| self.buffer.try_acquire_many(bytes as u32).map_err(|_| BUSY);
        let (mut chunks, mut body, mut reserved) =
            (body.into_data_stream(), Vec::new(), reserve(0)?);
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| MALFORMED)?;
            if body.len() + chunk.len() > MAX_BODY {
                return Err(TOO_LARGE);
            }
            reserved.merge(reserve(chunk.len())?);
            body.extend_from_slice(&chunk);
        }
        judge(&secret, headers, &body)
    }
}

pub async fn receive(State(hooks): State<Arc<Webhooks>>, headers: HeaderMap, body: Body) -> Answer {
    let checked = tokio::time::timeout(PATIENCE, hooks.check(&headers, body)).await;
    let answer = checked.unwrap_or(Err(TOO_SLOW)).err().unwrap_or(ACCEPTED);
    if answer == ACCEPTED {
        hooks.cue.notify_one();
    }
    tracing::debug!(status = answer.0.as_u16(), "webhook");
    hooks.metrics.webhook(answer.0);
    answer
}

fn judge(secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<(), Answer> {
    // GitHub signs a form as it is sent, and Gitea only the JSON in it.
    let json = form_payload(body);
    let json = json.as_deref().map_or(body, str::as_bytes);
    if ![body, json].iter().any(|signed| is_authentic(secret, headers, signed)) {
        Err(UNSIGNED)
    } else if !body.is_empty() && !is_object(json) {
        Err(MALFORMED)
    } else {
        Ok(())
    }
}

/// Every comparison is `hmac::verify`, which takes constant time.
fn is_authentic(secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let key = Key::new(HMAC_SHA256, secret.as_bytes());

    // GitHub, Bitbucket, Gitea and Forgejo.
    let tags = ["x-hub-signature-256", "x-hub-signature", "x-gitea-signature"].map(header);
    let mut tags = tags.into_iter().filter_map(|tag| unhex(tag?.trim_start_matches("sha256=")));
    let signed = tags.any(|tag| hmac::verify(&key, body, &tag).is_ok());

    // GitLab's secret token.
    let token = headers.get("x-gitlab-token").is_some_and(|token| {
        hmac::verify(&key, token.as_bytes(), hmac::sign(&key, secret.as_bytes()).as_ref()).is_ok()
    });

    // GitLab's signing token, which follows the Standard Webhooks specification.
    let standard = || {
        let key =
            Key::new(HMAC_SHA256, &BASE64_STANDARD.decode(secret.strip_prefix("whsec_")?).ok()?);
        let prefix = format!("{}.{}.", header("webhook-id")?, header("webhook-timestamp")?);
        let message = [prefix.as_bytes(), body].concat();
        let tags = header("webhook-signature")?.split(' ').take(4);
        tags.filter_map(|tag| BASE64_STANDARD.decode(tag.strip_prefix("v1,")?).ok())
            .find(|tag| hmac::verify(&key, &message, tag).is_ok())
    };
    signed || token || standard().is_some()
}

fn form_payload(body: &[u8]) -> Option<Cow<'_, str>> {
    let mut fields = url::form_urlencoded::parse(body);
    body.starts_with(b"payload=").then(|| fields.next())?.map(|(_, json)| json)
}

fn is_object(json: &[u8]) -> bool {
    json.trim_ascii_start().starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(json).is_ok()
}

fn unhex(text: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len()).step_by(2).map(byte).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUSH: &[u8] = br#"{"ref": "refs/heads/main", "commits": [{"message": "caf\u00e9"}]}"#;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    /// What each forge sends with this body.
    fn deliveries(secret: &str, body: &[u8]) -> [HeaderMap; 4] {
        let tag = hmac::sign(&Key::new(HMAC_SHA256, secret.as_bytes()), body);
        let hex: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let prefixed = format!("sha256={hex}");
        [
            headers(&[("x-hub-signature-256", &prefixed), ("x-hub-signature", "sha1=00")]),
            headers(&[("x-gitea-signature", &hex)]),
            headers(&[("x-hub-signature", &prefixed), ("x-event-key", "repo:push")]),
            headers(&[("x-gitlab-token", secret)]),
        ]
    }

    #[test]
    fn each_forge_needs_the_secret() {
        for body in [PUSH, b"", b"payload=%7B%22ref%22%3A+%22main%22%7D"] {
            for headers in deliveries("right", body) {
                assert_eq!(judge("right", &headers, body), Ok(()));
                assert_eq!(judge("righ", &headers, body), Err(UNSIGNED));
            }
        }
        for empty in [headers(&[]), headers(&[("x-gitlab-token", ""), ("x-hub-signature", "")])] {
            assert_eq!(judge("right", &empty, PUSH), Err(UNSIGNED));
        }
    }

    #[test]
    fn gitea_signs_only_the_json_of_a_form() {
        let [_, gitea, ..] = deliveries("right", br#"{"ref": "main"}"#);
        assert_eq!(judge("right", &gitea, b"payload=%7B%22ref%22%3A+%22main%22%7D"), Ok(()));
        assert_eq!(judge("right", &gitea, b"payload=%7B%7D"), Err(UNSIGNED));
    }

    /// The tags were computed with `openssl dgst -sha256 -hmac key`.
    #[test]
    fn tags_agree_with_openssl() {
        let plain = headers(&[(
            "x-hub-signature-256",
            "sha256=a777724d943eb48dc69bca8a4a6d57a04db3f9ec7e1de4e581e860265bdf3032",
        )]);
        assert_eq!(judge("key", &plain, b"{}"), Ok(()));
        let standard = headers(&[
            ("webhook-id", "id"),
            ("webhook-timestamp", "1"),
            ("webhook-signature", "v1,AAAA v1,5PVmP2AfJGwnp9flV+flrzfukNWA9zyUdqvI+IQalVs="),
        ]);
        assert_eq!(judge("whsec_a2V5", &standard, b"{}"), Ok(()));
        assert_eq!(judge("whsec_a2V5", &standard, b"{ }"), Err(UNSIGNED));
    }

    #[test]
    fn a_body_cut_anywhere_is_refused() {
        for body in (1..PUSH.len()).map(|end| &PUSH[..end]) {
            for headers in deliveries("right", body) {
                assert_eq!(judge("right", &headers, body), Err(MALFORMED));
            }
        }
        assert!(!is_object(&b"{\"a\":".repeat(200_000)));
    }

    #[test]
    fn random_damage_never_passes_a_signature() {
        let mut random = fastrand::Rng::with_seed(1);
        let genuine = deliveries("right", PUSH);
        for _ in 0..3_000 {
            let mut body = PUSH.to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..body.len());
                let noise: Vec<_> = (0..random.usize(..3)).map(|_| random.u8(..)).collect();
                body.splice(at..=at, noise);
            }
            let forge = random.usize(..3);
            assert_eq!(judge("right", &genuine[forge], &body).is_ok(), body == PUSH);
            assert_ne!(judge("right", &deliveries("right", &body)[forge], &body), Err(UNSIGNED));

            let mut noisy = HeaderMap::new();
            for name in ["x-hub-signature-256", "x-gitlab-token", "webhook-id", "webhook-signature"]
            {
                let pieces = ["sha256=", "v1,", "0", "f", "+", "é", " ", "="];
                let value: String =
                    (0..random.usize(..70)).map(|_| pieces[random.usize(..8)]).collect();
                noisy.insert(name, value.as_bytes().try_into().unwrap());
            }
            noisy.insert("webhook-timestamp", 1.into());
            assert_eq!(judge("whsec_a2V5", &noisy, &body), Err(UNSIGNED));
        }
    }
}
