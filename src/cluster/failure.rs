//! Why a request failed, whether it may have taken effect, and what to do about it.

use hyper_util::client::legacy::Error as HttpError;
use kube::client::AuthError;
use serde_json::Value;

use crate::error::Error;
use crate::json::text;

const SIGN_IN: &str = "sign in again, or check the kubeconfig";

#[derive(Clone, Debug)]
pub struct Failure {
    /// `None` if no answer came.
    pub code: Option<u16>,
    /// The `reason` of the server's Status.
    pub reason: String,
    /// Whether the request certainly changed nothing.
    pub is_definite: bool,
    pub error: Error,
}

/// What a request was for, in the terms of RBAC.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub cluster: &'a str,
    pub verb: &'a str,
    pub resource: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl Failure {
    pub(super) fn answered(attempt: Attempt, code: u16, body: &[u8]) -> Self {
        let Attempt { cluster, verb, resource, namespace, name } = attempt;
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let said =
            status["message"].as_str().map_or_else(|| format!("HTTP status {code}"), str::to_owned);
        let place =
            if namespace.is_empty() { String::new() } else { format!(" in namespace {namespace}") };
        // The only two answers that are told apart by their words: the codes are shared.
        let lacks_right = code == 403 && (said.contains(" cannot ") || verb == "list");
        let webhook_is_down = code == 500 && said.contains("failed calling webhook");

        let error = match code {
            401 => Error::new(format!("{cluster} does not accept your credentials")).hint(SIGN_IN),
            403 if lacks_right => Error::new(format!("you may not {verb} {resource}{place} on {cluster}"))
                .hint(format!("ask for the right to `{verb}` `{resource}`; `rayform install` prints a Role with all that is needed")),
            404 if status["details"]["kind"] == "namespaces" && !namespace.is_empty() => {
                Error::new(format!("namespace {namespace} does not exist on {cluster}"))
                    .hint(format!("create it: kubectl create namespace {namespace}"))
            }
            _ => {
                let object = if name.is_empty() { resource.to_owned() } else { format!("{resource} {name}") };
                Error::new(format!("cannot {verb} {object}{place}: {said}"))
            }
        };
        let is_definite = (code < 500 && code != 408) || webhook_is_down;
        Self { code: Some(code), reason: text(&status["reason"]).into(), is_definite, error }
    }

    pub(super) fn unanswered(cluster: &str, cause: &(dyn std::error::Error + 'static)) -> Self {
        if let Some(error) = lack_of_credentials(cluster, cause) {
            return Self { code: None, reason: String::new(), is_definite: true, error };
        }
        let root = causes(cause).last().unwrap_or(cause);
        let was_never_sent = causes(cause)
            .filter_map(|cause| cause.downcast_ref::<HttpError>())
            .any(HttpError::is_connect);
        Self { is_definite: was_never_sent, ..Self::silent(cluster, &root.to_string()) }
    }

    pub(super) fn late(cluster: &str, limit: std::time::Duration) -> Self {
        Self::silent(cluster, &format!("no answer in {} seconds", limit.as_secs()))
    }

    pub(super) fn silent(cluster: &str, cause: &str) -> Self {
        let error = Error::new(format!("cannot reach {cluster}: {cause}")).hint(
            "check that the cluster is up, and that KUBECONFIG and --context name the right one",
        );
        Self { code: None, reason: String::new(), is_definite: false, error }
    }

    pub fn is_forbidden(&self) -> bool {
        self.code == Some(403)
    }

    pub fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }

    /// Whether the API server itself says that there is no such object. A gateway has 404s too.
    pub fn is_absence(&self) -> bool {
        self.is_not_found() && self.reason == "NotFound"
    }

    /// The object changed, came or went since it was read.
    pub fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    /// Hides what a server may echo of the manifest that it was sent.
    #[must_use]
    pub fn scrubbed(mut self, manifest: &Value) -> Self {
        self.error.message = crate::redact::scrub(&self.error.message, manifest);
        self
    }
}

/// If that is the cause. kube's own words for it quote what a plugin printed, which may be a token.
pub(super) fn lack_of_credentials(
    cluster: &str,
    cause: &(dyn std::error::Error + 'static),
) -> Option<Error> {
    let why = match causes(cause).find_map(|cause| cause.downcast_ref())? {
        AuthError::AuthExecRun { cmd, out } => {
            format!("{cmd} failed: {}", String::from_utf8_lossy(&out.stderr).trim())
        }
        AuthError::AuthExecParse(_) => "its plugin's answer is no credential".into(),
        other => other.to_string(),
    };
    Some(Error::new(format!("cannot get credentials for {cluster}: {why}")).hint(SIGN_IN))
}

fn causes<'a>(
    cause: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(cause), |cause| cause.source())
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
