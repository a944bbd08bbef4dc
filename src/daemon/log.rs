//! Logs on stderr, one event a line. Each value passes through `redact` before it is quoted.

use std::fmt::{self, Write as _};
use std::io::{IsTerminal, Write as _};

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::json::text;
use crate::redact;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Without a format, a terminal gets text and anything else JSON.
pub fn start(format: Option<Format>, level: Level) {
    let usual = if std::io::stderr().is_terminal() { Format::Text } else { Format::Json };
    // Libraries log request bodies, and failures that we report ourselves with more to say.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::registry().with(format.unwrap_or(usual).with_filter(ours)).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

impl<S: Subscriber> Layer<S> for Format {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let time = format!("{:.3}", jiff::Timestamp::now());
        let line = self.line(time, *event.metadata().level(), fields.0) + "\n";
        // With stderr gone there is nowhere left to complain.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

impl Format {
    fn line(self, time: String, level: Level, mut fields: Map<String, Value>) -> String {
        if self == Self::Json {
            fields.insert("time".into(), time.into());
            fields.insert("level".into(), level.as_str().to_lowercase().into());
            return Value::Object(fields).to_string();
        }
        let message = fields.remove("message").unwrap_or_default();
        // Indenting keeps an excerpt from someone's file from passing for a line of the log.
        let mut lines = text(&message).lines().map(|line| line.replace(char::is_control, " "));
        let mut line = format!("{time} {level:<5} {}", lines.next().unwrap_or_default());
        for (name, value) in fields {
            let _ = write!(line, " {name}={value}");
        }
        lines.fold(line, |all, next| all + "\n    " + &next)
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), redact::text(value).into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
