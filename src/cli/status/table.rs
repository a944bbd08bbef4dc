//! The table of workloads and the bars of the queues.

use std::fmt::Write;

use anstyle::Style;
use console::{Term, measure_text_width, truncate_str};
use jiff::Timestamp;

use super::Survey;
use crate::admission::Admission;
use crate::cli::output::{BOLD, CYAN, DIM, GREEN, RED, YELLOW};
use crate::cli::{plan_text, why};
use crate::explain::overview::{self, Row};
use crate::explain::{Tone, one_line, span};
use crate::queue::Use;

const BAR: usize = 20;
const PLAIN: Style = Style::new();

struct Column {
    header: &'static str,
    cells: Vec<(Style, String)>,
}

/// The rows and columns of stdout, if that is a terminal.
pub fn terminal() -> Option<(usize, usize)> {
    Term::stdout().size_checked().map(|(rows, columns)| (rows.into(), columns.into()))
}

/// No line is longer than `width`.
pub fn draw(rows: &[Row], uses: &[Use], width: Option<usize>, now: Timestamp) -> String {
    let tables = [lay_out(workloads(rows, now), width), lay_out(queues(uses), width)];
    tables.into_iter().filter(|table| !table.is_empty()).collect::<Vec<_>>().join("\n")
}

/// "prod at 1a2b3c4d on prod-east: 3 queued, 2 running; 1 held".
pub fn summary(survey: &Survey) -> String {
    let counts = overview::count(survey.rows.iter().map(|row| &row.step));
    let counts: Vec<_> = counts.iter().map(|(phase, count)| format!("{count} {phase}")).collect();
    let counts = if counts.is_empty() { "no workloads".into() } else { counts.join(", ") };
    let mut text = format!("{}: {counts}", plan_text::place(&survey.report));
    if let Some(first) =
        survey.rows.iter().filter(|row| row.tone != Tone::Fine).min_by_key(|row| row.urgency())
    {
        let (environment, name) = (&survey.report.environment, one_line(&first.step.id.name));
        let _ = write!(
            text,
            "\n{CYAN}{BOLD}hint{BOLD:#}: `rayform why -e {environment} {name}` explains"
        );
    }
    text
}

fn workloads(rows: &[Row], now: Timestamp) -> Vec<Column> {
    let column = |header, cell: &dyn Fn(&Row) -> (Style, String)| Column {
        header,
        // An invalid workload's name may be any text.
        cells: rows.iter().map(cell).map(|(style, text)| (style, one_line(&text))).collect(),
    };
    // A column that says the same of every workload says little.
    let unless_uniform = |column: Column| {
        let mut texts = column.cells.iter().map(|(_, text)| text).filter(|text| !text.is_empty());
        let first = texts.next();
        texts.any(|text| Some(text) != first).then_some(column)
    };
    let admission = |row: &Row| match row.step.admission {
        Admission::None if row.step.id.ray_kind().is_none() => "",
        _ if row.step.workload.is_none() && row.step.object.is_none() => "",
        admission => admission.as_str(),
    };
    let detail = |row: &Row| if row.tone > Tone::Waiting { why::look(row.tone).0 } else { PLAIN };
    let columns = [
        Some(column("NAME", &|row| (PLAIN, row.step.id.name.clone()))),
        Some(column("KIND", &|row| (DIM, row.step.id.kind.clone()))),
        unless_uniform(column("NAMESPACE", &|row| (DIM, row.step.id.namespace.clone()))),
        unless_uniform(column("ADMISSION", &|row| (DIM, admission(row).into()))),
        unless_uniform(column("QUEUE", &|row| (DIM, row.queue.clone().unwrap_or_default()))),
        Some(column("STATE", &|row| {
            (plan_text::phase_style(row.step.phase()), row.step.phase().to_string())
        })),
        Some(column("AGE", &|row| (DIM, row.since.map(|it| span(it, now)).unwrap_or_default()))),
        Some(column("DETAIL", &|row| (detail(row), row.detail.clone()))),
    ];
    columns.into_iter().flatten().collect()
}

fn queues(uses: &[Use]) -> Vec<Column> {
    let is_first = |index: usize| {
        index.checked_sub(1).is_none_or(|it| uses[it].cluster_queue != uses[index].cluster_queue)
    };
    let column = |header, cell: &dyn Fn(&Use) -> (Style, String)| Column {
        header,
        cells: uses.iter().map(cell).collect(),
    };
    // What holds for the whole queue is said on its first line.
    let once = |mut column: Column| {
        let later = column.cells.iter_mut().enumerate().filter(|(index, _)| !is_first(*index));
        later.for_each(|(_, (_, text))| text.clear());
        column
    };
    let waiting = |it: &Use| match it.pending {
        pending if it.stopped => (RED, format!("{pending}, stopped")),
        0 => (PLAIN, String::new()),
        pending => (PLAIN, pending.to_string()),
    };
    vec![
        once(column("CLUSTER QUEUE", &|it| (PLAIN, it.cluster_queue.clone()))),
        column("FLAVOR", &|it| (DIM, it.flavor.clone())),
        column("RESOURCE", &|it| (PLAIN, it.resource.clone())),
        column("USE", &|it| (if it.fraction < 0.9 { GREEN } else { YELLOW }, bar(it.fraction))),
        column("", &|it| (PLAIN, overview::amount(it))),
        once(column("WAITING", &waiting)),
    ]
}

/// Empty only at none, and full only at all.
fn bar(fraction: f64) -> String {
    let filled = match fraction {
        ..=0.0 => 0,
        1.0.. => BAR,
        _ => ((fraction * BAR as f64).round() as usize).clamp(1, BAR - 1),
    };
    "█".repeat(filled) + &"░".repeat(BAR - filled)
}

fn lay_out(mut columns: Vec<Column>, width: Option<usize>) -> String {
    columns.retain(|column| column.cells.iter().any(|(_, text)| !text.is_empty()));
    let Some(count) = columns.first().map(|column| column.cells.len()) else {
        return String::new();
    };
    columns.iter_mut().for_each(|column| column.cells.insert(0, (BOLD, column.header.into())));
    let widest = |column: &Column| column.cells.iter().map(|(_, it)| measure_text_width(it)).max();
    let widths: Vec<usize> = columns[..columns.len() - 1].iter().filter_map(widest).collect();

    let mut table = String::new();
    for index in 0..=count {
        let mut line = String::new();
        for (position, column) in columns.iter().enumerate() {
            let (style, text) = &column.cells[index];
            if !text.is_empty() {
                let _ = write!(line, "{style}{text}{style:#}");
            }
            let padding = widths.get(position).map_or(0, |it| it + 2 - measure_text_width(text));
            line.extend(std::iter::repeat_n(' ', padding));
        }
        let line = line.trim_end();
        table += &width.map_or(line.into(), |width| truncate_str(line, width, "…"));
        table.push('\n');
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_cut_to_the_terminal_by_what_they_take_on_screen() {
        let column = |header, text: &str| Column { header, cells: vec![(RED, text.into())] };
        for width in 1..40 {
            let columns =
                vec![column("A", "train"), column("B", ""), column("C", &"显存不足".repeat(9))];
            let table = lay_out(columns, Some(width));
            assert!(
                table.lines().all(|line| measure_text_width(line) <= width),
                "{width}: {table}"
            );
            assert!(!table.contains('B'));
        }
    }

    #[test]
    fn a_bar_is_empty_or_full_only_when_the_queue_is() {
        let filled = |fraction| bar(fraction).matches('█').count();
        assert_eq!([0.0, 0.001, 0.5, 0.999, 1.0, 3.0].map(filled), [0, 1, 10, 19, 20, 20]);
    }
}
