//! Who may read the API. The page's own files hold no data, and are open to all.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::header::{AUTHORIZATION, HOST};
use http::uri::Authority;
use http::{HeaderMap, StatusCode};
use ring::hmac;

use super::TOKEN_VARIABLE;
use super::api::Refusal;
use crate::error::Error;

/// A request with any of these was passed on from elsewhere, whatever its address.
const PROXY_HEADERS: [&str; 5] =
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"];

pub(super) enum Access {
    /// The token's signature, as checking one takes constant time whatever is sent.
    Token(Box<hmac::Key>, hmac::Tag),
    Loopback,
    Nobody,
}

impl Access {
    pub fn new(address: SocketAddr, token: Option<&str>) -> Self {
        match token {
            Some(token) => {
                let key = hmac::Key::new(hmac::HMAC_SHA256, uuid::Uuid::new_v4().as_bytes());
                let tag = hmac::sign(&key, token.as_bytes());
                Self::Token(key.into(), tag)
            }
            None if address.ip().to_canonical().is_loopback() => Self::Loopback,
            None => Self::Nobody,
        }
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let closed = |message: &str| {
            let hint = format!("start the daemon with {TOKEN_VARIABLE} set");
            Err(Refusal(StatusCode::FORBIDDEN, Error::new(message).hint(hint)))
        };
        match self {
            Self::Token(key, tag) => {
                hmac::verify(key, bearer(headers), tag.as_ref()).map_err(|_| {
                    let error = Error::new("this needs the dashboard's token");
                    Refusal(
                        StatusCode::UNAUTHORIZED,
                        error.hint("send `Authorization: Bearer TOKEN`"),
                    )
                })
            }
            Self::Loopback if is_local(headers) => Ok(()),
            Self::Loopback => closed("without a token, the dashboard answers only at localhost"),
            Self::Nobody => {
                closed("the dashboard is closed, as it is not on loopback and has no token")
            }
        }
    }
}

pub(super) async fn guard(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    access.check(request.headers())?;
    Ok(next.run(request).await)
}

fn bearer(headers: &HeaderMap) -> &[u8] {
    let value = headers.get(AUTHORIZATION).map(|value| value.as_bytes()).unwrap_or_default();
    match value.split_at_checked("Bearer ".len()) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"Bearer ") => token,
        _ => &[],
    }
}

/// Another site can point its own name at 127.0.0.1, but its requests still carry that name.
fn is_local(headers: &HeaderMap) -> bool {
    let authority = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_loopback = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback())
    };
    authority.is_some_and(|it| is_loopback(it.host()))
        && !PROXY_HEADERS.iter().any(|name| headers.contains_key(*name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(address: &str, token: Option<&str>, headers: &[(&'static str, &str)]) -> u16 {
        let headers = headers.iter().map(|(name, it)| (name.parse().unwrap(), it.parse().unwrap()));
        let checked = Access::new(address.parse().unwrap(), token).check(&headers.collect());
        checked.map_or_else(|Refusal(status, _)| status.as_u16(), |()| 200)
    }

    #[test]
    fn loopback_answers_only_to_its_own_names() {
        for host in ["localhost:8080", "LOCALHOST", "127.0.0.1:1", "[::1]:8080"] {
            assert_eq!(answer("127.0.0.1:1", None, &[("host", host)]), 200, "{host}");
        }
        for host in ["site.example", "localhost.example", "127.0.0.1.example:1", "192.0.2.1", ""] {
            assert_eq!(answer("[::1]:1", None, &[("host", host)]), 403, "{host}");
        }
        assert_eq!(answer("127.0.0.1:1", None, &[]), 403);
        let proxied = [("host", "localhost"), ("x-forwarded-for", "192.0.2.1")];
        assert_eq!(answer("127.0.0.1:1", None, &proxied), 403);
    }

    #[test]
    fn any_other_address_needs_the_token() {
        assert_eq!(answer("0.0.0.0:1", None, &[("host", "localhost")]), 403);
        for address in ["0.0.0.0:1", "127.0.0.1:1"] {
            let with = |value| {
                answer(address, Some("sesame"), &[("host", "localhost"), ("authorization", value)])
            };
            assert_eq!(["Bearer sesame", "bearer sesame"].map(with), [200; 2]);
            assert_eq!(
                ["", "Bearer ", "Bearer sesam", "Bearer sesame2", "sesame"].map(with),
                [401; 5]
            );
        }
    }
}
