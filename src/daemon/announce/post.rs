//! One POST to a chat or a forge, repeated for as long as that can help.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use serde_json::Value;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::excerpt;
use crate::error::{Context, Error, Result};
use crate::json::text;
use crate::source;

/// The least pause before each further try, in seconds.
const RETRIES: [u64; 5] = [1, 5, 30, 120, 600];
/// GitHub's allowance of requests lasts an hour.
const LONGEST_PAUSE: u64 = 3600;
/// What GitHub asks of a client that it throttles without saying for how long.
const THROTTLED_PAUSE: u64 = 60;

pub struct Post<'a> {
    /// May be a secret.
    pub url: &'a str,
    pub token: Option<&'a str>,
    pub body: Value,
}

impl Post<'_> {
    pub fn send(&self) -> Result<()> {
        let (agent, mut pauses) = (agent()?, RETRIES.iter());
        loop {
            let Err((problem, wait)) = self.attempt(&agent) else { return Ok(()) };
            let (pause, wait) = pauses.next().zip(wait).ok_or(Error::new(problem))?;
            std::thread::sleep(Duration::from_secs(wait.clamp(*pause, LONGEST_PAUSE)));
        }
    }

    /// Fails with what went wrong, and the seconds to wait if another try can help.
    fn attempt(&self, agent: &ureq::Agent) -> Result<(), (String, Option<u64>)> {
        let mut request = agent.post(self.url);
        if let Some(token) = self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let mut answer = request.send_json(&self.body).map_err(|it| (it.to_string(), Some(0)))?;
        let status = answer.status();
        if status.is_success() {
            return Ok(());
        }
        let body: Value = answer.body_mut().read_json().unwrap_or_default();
        // With no token, the URL is the secret, and an answer may quote a part of it.
        let reason = match (text(&body["message"]), self.token) {
            ("", _) | (_, None) => String::new(),
            (message, Some(_)) => format!(": {}", excerpt(message, 200)),
        };
        let wait = least_wait(status, answer.headers(), &reason, Timestamp::now());
        Err((format!("the server answered {status}{reason}"), wait))
    }
}

/// GitHub throttles with a 403 as well as a 429, and GitLab answers 409 while another status of
/// the commit is being set.
fn least_wait(
    status: StatusCode,
    headers: &HeaderMap,
    reason: &str,
    now: Timestamp,
) -> Option<u64> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let reset = reset.map(|time| time.saturating_sub(now.as_second().unsigned_abs()));
    let asked = number("retry-after").max(reset);
    match status.as_u16() {
        403 if !reason.contains("rate limit") => asked,
        403 | 429 => asked.or(Some(THROTTLED_PAUSE)),
        408 | 409 | 500.. => asked.or(Some(0)),
        _ => None,
    }
}

fn agent() -> Result<ureq::Agent> {
    #[allow(deprecated, reason = "ring is the one provider that we build")]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(roots()?);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(Duration::from_secs(10)))
        .http_status_as_error(false)
        // A redirected POST arrives as a GET, which would succeed and do nothing.
        .max_redirects(0)
        .user_agent(concat!("rayform/", env!("CARGO_PKG_VERSION")));
    Ok(config.build().into())
}

/// The system's authorities, and the private one that git is told of.
fn roots() -> Result<RootCerts> {
    let mut all = rustls_native_certs::load_native_certs().certs;
    if let Some(file) = source::authority() {
        let private = rustls_native_certs::load_certs_from_paths(Some(&file), None);
        let failure = private.errors.first().map_or(Ok(()), Err);
        failure.context(|| format!("cannot use the CA file {}", file.display()))?;
        all.extend(private.certs);
    }
    Ok(all.iter().map(|der| Certificate::from_der(der).to_owned()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_throttled_client_waits_as_long_as_it_is_asked() {
        let wait = |status, pairs: &[(&'static str, u64)], reason| {
            let headers =
                pairs.iter().map(|(name, value)| (name.parse().unwrap(), (*value).into()));
            let (status, now) =
                (StatusCode::from_u16(status).unwrap(), Timestamp::from_second(1000));
            least_wait(status, &headers.collect(), reason, now.unwrap())
        };
        let allowance = |left| [("x-ratelimit-remaining", left), ("x-ratelimit-reset", 2500)];
        assert_eq!(wait(403, &allowance(0), "API rate limit exceeded"), Some(1500));
        assert_eq!(wait(403, &allowance(7), "You have exceeded a secondary rate limit"), Some(60));
        assert_eq!(wait(403, &allowance(7), "Resource not accessible by integration"), None);
        assert_eq!(wait(429, &[("retry-after", 300)], ""), Some(300));
        assert_eq!(wait(429, &[], ""), Some(60));
        assert_eq!(wait(502, &[], ""), Some(0));
        assert_eq!(wait(422, &allowance(0), ""), None);
    }
}
