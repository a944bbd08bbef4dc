//! Runs the examples of the manual's pages.
//!
//! A `yaml` block that starts with `# PATH` writes that file. In a `console` block each `$` line is
//! run, and the lines after it must appear in its output in order; `...` stands for any.

use crate::support::Repo;

fn run(page: &str) {
    let repo = Repo::new();
    let mut commands = 0;
    for block in page.split("```").skip(1).step_by(2) {
        if let Some((path, content)) =
            block.strip_prefix("yaml\n# ").and_then(|rest| rest.split_once('\n'))
        {
            repo.write(path, content);
        }
        for session in block.strip_prefix("console").unwrap_or_default().split("\n$ ").skip(1) {
            let (command, expected) = session.split_once('\n').unwrap_or((session, ""));
            let output = match command.split_once(' ').unwrap() {
                ("git", arguments) => repo.git(arguments),
                (_, arguments) => {
                    let output = repo.rayform(arguments);
                    assert_eq!(
                        output.code == Some(2),
                        expected.contains("error:"),
                        "{command}\n{}",
                        output.text()
                    );
                    output.text()
                }
            };
            expected.lines().filter(|line| *line != "...").fold(output.as_str(), |rest, line| {
                rest.split_once(line)
                    .unwrap_or_else(|| panic!("`{command}` lacks `{line}`:\n{output}"))
                    .1
            });
            commands += 1;
        }
    }
    assert!(commands > 0);
}

#[test]
fn admission() {
    run(include_str!("../../docs/admission.md"));
}

#[test]
fn checks() {
    run(include_str!("../../docs/checks.md"));
}

#[test]
fn migrating() {
    run(include_str!("../../docs/migrating.md"));
}

#[test]
fn review() {
    run(include_str!("../../docs/review.md"));
}
