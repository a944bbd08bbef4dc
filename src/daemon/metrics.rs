//! Prometheus metrics. Counts and durations accumulate; gauges are read off the overview.

use std::time::Duration;

use axum::http::StatusCode;
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Overview;
use crate::reconcile::Done;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    fetches: Family<Labels, Histogram>,
    syncs: Family<Labels, Histogram>,
    actions: Family<Labels, Counter>,
    webhooks: Family<Labels, Counter>,
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.into())).into()
}

fn result(is_good: bool) -> (&'static str, &'static str) {
    ("result", if is_good { "ok" } else { "error" })
}

impl Metrics {
    pub fn new() -> Self {
        let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets(0.005, 2.0, 15));
        Self {
            fetches: Family::new_with_constructor(seconds),
            syncs: Family::new_with_constructor(seconds),
            actions: Family::default(),
            webhooks: Family::default(),
        }
    }

    pub fn fetch(&self, took: Duration, is_good: bool) {
        self.fetches.get_or_create(&labels([result(is_good)])).observe(took.as_secs_f64());
    }

    pub fn sync(&self, environment: &str, took: Duration, is_good: bool) {
        let labels = labels([("environment", environment), result(is_good)]);
        self.syncs.get_or_create(&labels).observe(took.as_secs_f64());
    }

    pub fn action(&self, environment: &str, done: &Done) {
        let labels = labels([("environment", environment), ("action", done.action.as_str())]);
        self.actions.get_or_create(&labels).inc();
    }

    pub fn webhook(&self, status: StatusCode) {
        self.webhooks.get_or_create(&labels([("status", status.as_str())])).inc();
    }

    pub fn encode(&self, overview: &Overview) -> String {
        let mut all = Registry::with_prefix("rayform");
        all.register("fetch_duration_seconds", "Fetches of the repository", self.fetches.clone());
        all.register("sync_duration_seconds", "Passes over an environment", self.syncs.clone());
        all.register("actions", "Changes made to workloads", self.actions.clone());
        all.register("webhooks", "Webhooks, by the status of the answer", self.webhooks.clone());
        register_gauges(&mut all, overview);
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &all);
        text
    }
}

fn register_gauges(all: &mut Registry, overview: &Overview) {
    // What has never succeeded is as old as the daemon, so that one alert covers both.
    let age = |time: Option<Timestamp>| {
        Timestamp::now().duration_since(time.unwrap_or(overview.started)).as_secs()
    };
    let fetch_age: Gauge = Gauge::default();
    fetch_age.set(age(overview.fetched.as_ref().map(|(time, _)| *time)));
    all.register("fetch_age_seconds", "Time since the last good fetch", fetch_age);

    let mut gauge = |name, help| {
        let family = Family::<Labels, Gauge>::default();
        all.register(name, help, family.clone());
        family
    };
    let owned = gauge("environment_owned", "Whether this replica reconciles the environment");
    let sync_age = gauge("sync_age_seconds", "Time since the last pass with no errors");
    let errors = gauge("errors", "Errors of the latest pass");
    let held = gauge("held_workloads", "Workloads with a change that is held");
    let workloads = gauge("workloads", "Workloads, by kind and state");
    let revision = gauge("revision", "The commit that is in force");
    for (name, status) in &overview.environments {
        let environment = ("environment", name.as_str());
        let own = labels([environment]);
        owned.get_or_create(&own).set(status.elsewhere.is_none().into());
        if status.elsewhere.is_some() {
            continue;
        }
        sync_age.get_or_create(&own).set(age(status.synced));
        errors.get_or_create(&own).set(status.errors.len() as i64);
        let Some(report) = &status.report else { continue };
        let steps = report.plan.selected();
        held.get_or_create(&own).set(steps.clone().filter(|step| step.is_held()).count() as i64);
        for step in steps {
            let labels =
                labels([environment, ("kind", &step.id.kind), ("state", step.phase().as_str())]);
            workloads.get_or_create(&labels).inc();
        }
        if let Some(commit) = report.overtaken_by.as_ref().or(report.revision.commit.as_ref()) {
            revision.get_or_create(&labels([environment, ("commit", commit)])).set(1);
        }
    }
}
