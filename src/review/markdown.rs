//! A review as a pull-request comment.

use std::fmt::Write;

use super::{Change, Environment, Review};

/// GitHub refuses a comment of more characters than this. Bytes are counted, which errs on the safe side.
pub const COMMENT_LIMIT: usize = 65_536;
/// The most of one diff or one list of errors, so that it leaves room for others.
const BLOCK_LIMIT: usize = 12_000;
/// Lets a bot find its earlier comment.
const MARKER: &str = "<!-- rayform diff -->\n";
/// Kept free for the last line, which says what was left out.
const RESERVE: usize = 200;

impl Review {
    /// What matters most comes first, since what does not fit is left out: a summary, then each
    /// environment's tables, then the diffs.
    pub fn markdown(&self) -> String {
        let mut comment =
            Comment { text: MARKER.into(), end: COMMENT_LIMIT - RESERVE, left_out: false };
        comment.push(&format!("### Changes since {}\n\n", escape(&self.base)));
        let changed: Vec<_> = self.environments.iter().filter(|it| !it.is_quiet()).collect();
        if changed.is_empty() {
            comment.push("Nothing changes in any environment.\n");
            return comment.text;
        }
        let summaries = self.environments.iter().map(|it| [it.name.clone(), it.summary()]);
        comment.table(["Environment", "Changes"], summaries);
        for (index, environment) in changed.iter().enumerate() {
            // Each gets an equal share of what is left, less a third for the diffs.
            let left = (COMMENT_LIMIT * 2 / 3).saturating_sub(comment.text.len());
            comment.end = comment.text.len() + left / (changed.len() - index);
            comment.environment(environment);
        }
        comment.end = COMMENT_LIMIT - RESERVE;
        for environment in &changed {
            for change in environment.changes.iter().filter(|change| !change.diff.is_empty()) {
                comment.diff(environment, change);
            }
        }
        if comment.left_out {
            comment.text.push_str(
                "_Not everything fits in a comment. `rayform diff --base` prints it all._\n",
            );
        }
        comment.text
    }
}

struct Comment {
    text: String,
    /// The length that `text` may reach.
    end: usize,
    left_out: bool,
}

impl Comment {
    /// Adds all of a piece or none, so that no construct is left open.
    fn push(&mut self, piece: &str) -> bool {
        let fits = self.text.len() + piece.len() < self.end;
        self.left_out |= !fits;
        self.text.push_str(if fits { piece } else { "" });
        fits
    }

    fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl ExactSizeIterator<Item = [String; N]>,
    ) {
        const COUNT_ROOM: usize = 40;
        let mut left = rows.len();
        if left == 0 || !self.push(&format!("| {} |\n|{}\n", header.join(" | "), "---|".repeat(N)))
        {
            return;
        }
        self.end = self.end.saturating_sub(COUNT_ROOM);
        for row in rows {
            if !self.push(&format!("| {} |\n", row.map(|cell| escape(&cell)).join(" | "))) {
                break;
            }
            left -= 1;
        }
        self.end += COUNT_ROOM;
        if left > 0 {
            self.push(&format!("| and {left} more |\n"));
        }
        self.text.push('\n');
    }

    fn environment(&mut self, environment: &Environment) {
        if !self.push(&format!("#### {}\n\n", escape(&environment.name))) {
            return;
        }
        for note in &environment.notes {
            self.push(&format!("> Note: {}\n\n", escape(note)));
        }
        if !environment.errors.is_empty() {
            let errors: Vec<_> = environment.errors.iter().map(ToString::to_string).collect();
            let block = self.fenced("text", &errors.join("\n\n"));
            self.push(&block);
        }
        let demands = environment.queues.iter().map(|queue| {
            let [cpu, memory, gpus] = queue.cells();
            [queue.queue.clone(), cpu, memory, gpus]
        });
        self.table(["Queue", "CPU", "Memory", "GPUs"], demands);
        let changes = environment
            .changes
            .iter()
            .map(|change| [change.id.to_string(), change.action(), change.consequence.clone()]);
        self.table(["Workload", "Action", "What happens"], changes);
    }

    fn diff(&mut self, environment: &Environment, change: &Change) {
        let title = escape(&format!("{}: {}", environment.name, change.id));
        let block = self.fenced("diff", &change.diff);
        self.push(&format!("<details><summary>{title}</summary>\n\n{block}</details>\n\n"));
    }

    /// A code block whose fence is longer than any run of backticks within.
    fn fenced(&mut self, language: &str, content: &str) -> String {
        let shown = &content[..content.floor_char_boundary(BLOCK_LIMIT)];
        let is_cut = shown.len() < content.len();
        self.left_out |= is_cut;
        let longest_run = shown.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        format!(
            "{fence}{language}\n{}{}\n{fence}\n\n",
            shown.trim_end(),
            if is_cut { "\n…" } else { "" }
        )
    }
}

/// Text that stays text, on one line, in a table cell, a heading or an HTML element.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        let _ = match letter {
            _ if letter.is_whitespace() || letter.is_control() => escaped.write_char(' '),
            // GitHub finds mentions and references after decoding, but not across an invisible space.
            '@' | '#' => write!(escaped, "&#{};&#8203;", u32::from(letter)),
            '\\' | '`' | '*' | '_' | '~' | '[' | ']' | '<' | '>' | '&' | '|' | '$' | '!' => {
                write!(escaped, "&#{};", u32::from(letter))
            }
            _ => escaped.write_char(letter),
        };
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::Id;

    fn review(texts: impl Iterator<Item = String>) -> Review {
        let change = |text: String| Change {
            id: Id::new("", "ConfigMap", "ml", &text),
            action: None,
            needs_approval: false,
            consequence: text.clone(),
            diff: format!("+{text}"),
        };
        let changes: Vec<_> = texts.map(change).collect();
        let name = changes[0].consequence.clone();
        let environment = Environment {
            notes: vec![name.clone()],
            name: name.clone(),
            changes,
            ..Environment::default()
        };
        Review { base: name, environments: vec![environment] }
    }

    /// The lines outside code blocks, by CommonMark's rule for closing a fence.
    fn prose(markdown: &str) -> Vec<&str> {
        let (mut open, mut lines) = (0, Vec::new());
        for line in markdown.split(['\n', '\r']) {
            let ticks = line.trim_start().bytes().take_while(|byte| *byte == b'`').count();
            match open {
                0 if ticks >= 3 => open = ticks,
                0 => lines.push(line),
                _ if ticks >= open && line.trim().len() == ticks => open = 0,
                _ => {}
            }
        }
        assert_eq!(open, 0, "a code block is left open");
        lines
    }

    /// What is left of a line's markup once entities and ordinary text are gone.
    fn markup(line: &str) -> String {
        line.replace("&#", "")
            .chars()
            .filter(|letter| "\\`*_~[]<>&|$!@#".contains(*letter))
            .collect()
    }

    #[test]
    fn no_text_changes_the_comments_structure() {
        let pieces = [
            "`",
            "```",
            "\n",
            "\r",
            "|",
            "\\",
            "</details>",
            "<img src=x>",
            "![a](b)",
            "@team",
            "# ",
            "&lt;",
            "-->",
            "é",
            "*",
        ];
        let structure =
            |review: Review| prose(&review.markdown()).into_iter().map(markup).collect::<Vec<_>>();
        let expected = structure(review(["plain".to_owned()].into_iter()));
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String =
                (0..random.usize(1..8)).filter_map(|_| random.choice(pieces)).collect();
            assert_eq!(structure(review([text.clone()].into_iter())), expected, "{text:?}");
        }
    }

    #[test]
    fn a_huge_review_fits_in_a_comment_and_says_what_is_missing() {
        for (count, length) in [(5000, 10), (30, 3000), (2, 100_000)] {
            let markdown = review((0..count).map(|_| "é`".repeat(length))).markdown();
            assert!(markdown.len() <= COMMENT_LIMIT);
            assert!(prose(&markdown).iter().any(|line| line.contains("Not everything fits")));
            assert_eq!(
                markdown.matches("<details>").count(),
                markdown.matches("</details>").count()
            );
        }
    }
}
