//! Markdown tables, and the figures in them.

use std::fmt;
use std::time::Duration;

use crate::measure::Sample;

pub struct Table(String);

impl Table {
    /// The first column says what was measured, and the others hold figures.
    pub fn new(headings: &[&str]) -> Self {
        Self(format!("| {} |\n|---|{}\n", headings.join(" | "), "--:|".repeat(headings.len() - 1)))
    }

    /// Also shows the row at once, as a scenario may take minutes.
    pub fn row(&mut self, what: &str, cells: impl IntoIterator<Item = String>) {
        let row = format!("| {what} | {} |\n", Vec::from_iter(cells).join(" | "));
        eprint!("{row}");
        self.0 += &row;
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", time(self.wall), memory(self.peak_kib))
    }
}

pub fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..0.01 => format!("{:.1} ms", seconds * 1e3),
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds @ ..10.0 => format!("{seconds:.2} s"),
        seconds => format!("{seconds:.1} s"),
    }
}

pub fn memory(kib: u64) -> String {
    format!("{:.0} MiB", kib as f64 / 1024.0)
}

pub fn ratio(time: Duration, to: Duration) -> String {
    match time.div_duration_f64(to) {
        ratio @ ..2.0 => format!("{ratio:.2}x"),
        ratio @ ..100.0 => format!("{ratio:.1}x"),
        ratio => format!("{ratio:.0}x"),
    }
}

pub fn count(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}
