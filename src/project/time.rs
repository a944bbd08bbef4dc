//! Spans of time and schedules, as they are written in files.

use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo};

use super::problem::Problems;
use crate::desired::Schedule;
use crate::yaml::Node;

/// Reads whole seconds, or a span such as `1h30m` or `2d`.
pub fn seconds(text: &str) -> Option<u64> {
    text.parse().ok().or_else(|| {
        let span: Span = text.parse().ok()?;
        let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        u64::try_from(duration.as_secs()).ok().filter(|_| duration.subsec_nanos() == 0)
    })
}

/// `None` if there is none, or it was reported as wrong.
pub fn schedule(cron: &Node, zone: &Node, problems: &mut Problems) -> Option<Schedule> {
    let zone = zone.as_str().map_or(Some(TimeZone::UTC), |name| {
        let found = TimeZone::get(name).ok();
        if found.is_none() {
            let known: Vec<_> = jiff::tz::db().available().collect();
            let problem = problems.error(zone.at, format!("there is no time zone `{name}`"));
            problem.suggest(name, known.iter().map(|name| name.as_str()));
            problem.hint.get_or_insert_with(|| "write a name such as Europe/Berlin".into());
        }
        found
    });
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
    match parser.parse(cron.as_str()?) {
        Ok(cron) => Some(Schedule { cron, zone: zone? }),
        Err(error) => {
            problems
                .error(cron.at, format!("this is not a cron schedule: {error}"))
                .hint("write minute, hour, day, month and weekday, as in \"30 2 * * 1-5\"");
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::seconds;

    #[test]
    fn a_span_is_whole_seconds() {
        let read = ["90", "90m", "1h30m", "2d", "1.5h", "500ms", "-1h", "1mo", "soon"].map(seconds);
        assert_eq!(read[..5], [90, 5400, 5400, 172_800, 5400].map(Some));
        assert_eq!(read[5..], [None; 4]);
    }
}
