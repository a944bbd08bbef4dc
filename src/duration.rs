//! Lengths of time, as flags and variables give them.

use std::time::Duration;

/// A number of seconds, or a time with units.
pub fn parse(text: &str) -> Result<Duration, String> {
    let spelt = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    let seconds = text.parse().map(Duration::from_secs).ok();
    // No wait is longer, and adding a huge one to the clock would panic.
    let capped = seconds.or_else(spelt).map(|span| span.min(Duration::from_secs(u32::MAX.into())));
    capped.ok_or_else(|| "write it like 90s, 10m or 2h".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_is_optional() {
        for text in ["600", "600s", "10m", "9m 60s"] {
            assert_eq!(parse(text), Ok(Duration::from_secs(600)));
        }
        assert!(["", "-1s", "ten", "5 parsecs"].iter().all(|text| parse(text).is_err()));
        assert!(
            std::time::Instant::now().checked_add(parse(&u64::MAX.to_string()).unwrap()).is_some()
        );
    }
}
