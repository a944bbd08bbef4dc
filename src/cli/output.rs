//! Printing: data to stdout, all else to stderr.

use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::error::{Context, Error, Result};
use crate::redact;
use crate::redact::printable;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// Writes bytes to stdout as they are. A reader that left early, such as `head`, is no error.
pub fn data(bytes: &[u8]) -> Result<()> {
    written(std::io::stdout().lock().write_all(bytes))
}

/// Writes text to stdout, without its colours unless that is a terminal.
pub fn styled(text: &str) -> Result<()> {
    written(anstream::stdout().lock().write_all(text.as_bytes()))
}

pub fn json(value: &impl Serialize) -> Result<()> {
    let mut bytes = serde_json::to_vec_pretty(value).context(|| "cannot write JSON")?;
    bytes.push(b'\n');
    data(&bytes)
}

/// Rows under a header, each on one line; nothing if there are none.
pub fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| cell.replace(char::is_control, " "))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    if table.is_empty() { String::new() } else { table.trim_fmt() + "\n" }
}

/// Writes a line to stderr.
pub fn note(line: &str) {
    // With stderr gone there is nowhere left to complain.
    let _ = writeln!(anstream::stderr(), "{}", redact::text(line));
}

pub fn warning(message: &str) {
    note(&format!("{YELLOW}{BOLD}warning{BOLD:#}: {}", printable(message)));
}

pub fn error(error: &Error) {
    note(&format!("{RED}{BOLD}error{BOLD:#}: {}", printable(&error.message)));
    if let Some(hint) = &error.hint {
        note(&format!("{CYAN}{BOLD}hint{BOLD:#}: {}", printable(hint)));
    }
}

fn written(result: std::io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context(|| "cannot write to stdout"),
    }
}
