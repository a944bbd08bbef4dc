//! The JSON API. Lists come in pages, so that no answer grows with the repository.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Path, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use http::request::Parts;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::timeline::Lane;
use super::view::{Filter, Pass, View, Views, needs_attention};
use crate::daemon::{Overview, Status};
use crate::error::Error;
use crate::explain::overview::{self, Row};
use crate::explain::{explain, gather};
use crate::json::Digest;
use crate::redact;

const MOST_ROWS: usize = 1000;
const MOST_DIFFS: usize = 50;
const MOST_ERRORS: usize = 20;
const LONGEST_POLL: Duration = Duration::from_secs(5);

struct Shared {
    overview: watch::Receiver<Overview>,
    views: Views,
}

pub(super) fn routes(overview: watch::Receiver<Overview>) -> Router {
    Router::new()
        .route("/api/updates", get(updates))
        .route("/api/environments", get(environments))
        .route("/api/environments/{name}/workloads", get(workloads))
        .route("/api/environments/{name}/why", get(why))
        .route("/api/environments/{name}/queues", get(queues))
        .route("/api/environments/{name}/timeline", get(timeline))
        .route("/api/environments/{name}/changes", get(changes))
        .route("/api/environments/{name}/history", get(history))
        .with_state(Arc::new(Shared { overview, views: Views::default() }))
}

/// Every answer passes through here, which masks the secrets in all its text.
struct Answer(Value);

impl IntoResponse for Answer {
    fn into_response(mut self) -> Response {
        fn mask(value: &mut Value) {
            match value {
                Value::String(text) => *text = redact::text(text).into_owned(),
                Value::Array(items) => items.iter_mut().for_each(mask),
                Value::Object(fields) => fields.values_mut().for_each(mask),
                _ => {}
            }
        }
        mask(&mut self.0);
        Json(self.0).into_response()
    }
}

pub(super) struct Refusal(pub StatusCode, pub Error);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Answer(json!({"error": self.1}))).into_response()
    }
}

/// A request's query, refused in JSON if it is malformed.
struct Asked<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Asked<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let query = Query::try_from_uri(&parts.uri).map(|Query(query)| Self(query));
        query.map_err(|cause| Refusal(StatusCode::BAD_REQUEST, Error::new(cause.body_text())))
    }
}

/// The view of the environment in a request's path.
struct Viewed(Arc<View>);

impl FromRequestParts<Arc<Shared>> for Viewed {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        let path = Path::<String>::from_request_parts(parts, shared).await;
        let name = path.map(|Path(name)| name).unwrap_or_default();
        let environment = shared.overview.borrow().environments.get(&name).cloned();
        let Some(status) = environment else {
            let error = Error::new(format!("there is no environment `{name}`"));
            return Err(Refusal(StatusCode::NOT_FOUND, error));
        };
        let unavailable = |error| Refusal(StatusCode::SERVICE_UNAVAILABLE, error);
        let pass = Pass::of(&status).ok_or_else(|| {
            unavailable(match &status.elsewhere {
                Some(replica) => Error::new(format!("the replica {replica} has this environment")),
                None => Error::new("no sync of this environment has reached its cluster yet"),
            })
        })?;
        shared.views.of(pass).await.map(Self).map_err(unavailable)
    }
}

#[derive(Deserialize)]
struct Seen {
    after: Option<Digest>,
}

/// Answers once the version differs from the one that was seen, or after a while in any case.
async fn updates(State(shared): State<Arc<Shared>>, Asked(seen): Asked<Seen>) -> Answer {
    let mut overview = shared.overview.clone();
    let news = async { overview.wait_for(|it| Some(version(it)) != seen.after).await.map(drop) };
    let _ = tokio::time::timeout(LONGEST_POLL, news).await;
    Answer(json!({"version": version(&overview.borrow())}))
}

/// Each pass publishes a new status, so their addresses tell one overview from the next.
fn version(overview: &Overview) -> Digest {
    let fetched = overview.fetched.as_ref().map(|(at, _)| at);
    let statuses: Vec<_> = overview.environments.values().map(Arc::as_ptr).collect();
    Digest::of(format!("{:?}", (overview.started, fetched, &overview.error, statuses)))
}

async fn environments(State(shared): State<Arc<Shared>>) -> Answer {
    let overview = shared.overview.borrow().clone();
    let describe = |(name, status): (&String, &Arc<Status>)| {
        let report = status.report.as_deref();
        let steps = report.into_iter().flat_map(|report| report.plan.selected());
        let steps = steps.filter(|step| !step.is_generated());
        json!({
            "name": name,
            "cluster": report.map(|report| &report.cluster),
            "revision": report.map(|report| &report.revision),
            "synced": status.synced,
            "elsewhere": status.elsewhere,
            "paused": status.head.paused,
            "pinned": status.head.pinned,
            "states": overview::count(steps.clone()),
            "held": steps.filter(|step| step.is_held()).count(),
            "errors": status.errors[..status.errors.len().min(MOST_ERRORS)],
        })
    };
    Answer(json!({
        "version": version(&overview),
        "now": Timestamp::now(),
        "repository": overview.repository,
        "fetched": overview.fetched.as_ref().map(|(at, _)| at),
        "error": overview.error,
        "environments": overview.environments.iter().map(describe).collect::<Value>(),
    }))
}

async fn workloads(Viewed(view): Viewed, Asked(filter): Asked<Filter>) -> Answer {
    let rows = filter.apply(&view.rows);
    Answer(json!({
        "states": overview::count(view.rows.iter().map(|row| &row.step)),
        "kinds": view.rows.iter().map(|row| &row.step.id.kind).collect::<BTreeSet<_>>(),
        "attention": view.rows.iter().filter(|row| needs_attention(row)).count(),
        "total": rows.len(),
        "workloads": filter.page(&rows, MOST_ROWS),
    }))
}

#[derive(Deserialize)]
struct Named {
    /// `KIND/NAMESPACE/NAME`.
    workload: String,
}

async fn why(Viewed(view): Viewed, Asked(named): Asked<Named>) -> Result<Answer, Refusal> {
    let Some(row) = view.rows.iter().find(|row| row.step.id.path() == named.workload) else {
        let error = Error::new(format!("there is no workload `{}`", named.workload));
        return Err(Refusal(StatusCode::NOT_FOUND, error.hint("write it as KIND/NAMESPACE/NAME")));
    };
    let evidence = gather::evidence(&view.pass.cluster, view.setting(), &row.step).await;
    let mut answer = json!(explain(&evidence, Timestamp::now()));
    answer["runs"] = row.runs().iter().rev().map(|run| json!(run)).collect();
    answer["diff"] = diff(row).into();
    Ok(Answer(answer))
}

async fn queues(Viewed(view): Viewed) -> Answer {
    let bars = view.queues.uses().into_iter().map(|bar| {
        let mut entry = json!(bar);
        entry["amount"] = overview::amount(&bar).into();
        entry
    });
    Answer(json!({"queues": bars.collect::<Value>()}))
}

async fn timeline(Viewed(view): Viewed, Asked(filter): Asked<Filter>) -> Answer {
    let mut rows = filter.apply(&view.rows);
    rows.retain(|row| row.since.is_some() && row.step.id.ray_kind().is_some());
    rows.sort_by_key(|row| (Reverse(row.since.map(Timestamp::as_second)), &row.step.id));
    let lanes: Vec<_> = filter.page(&rows, MOST_ROWS).iter().map(|row| Lane::of(row)).collect();
    Answer(json!({"total": rows.len(), "workloads": lanes}))
}

/// What is held or waits, the held first.
async fn changes(Viewed(view): Viewed, Asked(filter): Asked<Filter>) -> Answer {
    let mut rows = filter.apply(&view.rows);
    rows.retain(|row| !row.step.changes.is_empty());
    rows.sort_by_key(|row| !row.step.is_held());
    let with_diff = |row: &&Row| {
        let mut entry = json!(row);
        entry["diff"] = diff(row).into();
        entry["approvable"] = row.step.changes.iter().any(|it| it.gate.yields_to_approval()).into();
        entry
    };
    let entries: Value = filter.page(&rows, MOST_DIFFS).iter().map(with_diff).collect();
    Answer(json!({"total": rows.len(), "workloads": entries}))
}

fn diff(row: &Row) -> String {
    if row.step.changes.is_empty() { String::new() } else { row.step.diff() }
}

/// The syncs that are remembered and a page of the runs, newest first.
async fn history(Viewed(view): Viewed, Asked(filter): Asked<Filter>) -> Answer {
    let rows = filter.apply(&view.rows).into_iter();
    let mut runs: Vec<_> =
        rows.flat_map(|row| row.runs().iter().map(|run| (&row.step.id, run))).collect();
    runs.sort_by_key(|(_, run)| Reverse(run.submitted));
    let page = filter.page(&runs, MOST_ROWS).iter().map(|(job, run)| {
        let mut entry = json!(run);
        entry["job"] = json!(job);
        entry
    });
    let syncs: Vec<_> = view.pass.head.syncs.iter().rev().collect();
    Answer(json!({"syncs": syncs, "total": runs.len(), "runs": page.collect::<Value>()}))
}
