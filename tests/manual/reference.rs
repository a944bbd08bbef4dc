//! `docs/commands.md` is made from the command line's own definitions, below its first section.

use clap::{Arg, Command, CommandFactory};
use rayform::cli::Cli;

use crate::{path, read};

const PAGE: &str = "docs/commands.md";
const MARK: &str =
    "<!-- The rest is generated: RAYFORM_TEST_UPDATE=1 cargo test --test manual reference -->\n";

/// A flag that this many commands share is described once.
const SHARED_BY: usize = 6;

fn spelling(arg: &Arg) -> String {
    let value =
        arg.get_value_names().and_then(<[_]>::first).filter(|_| arg.get_action().takes_values());
    let (short, long) =
        (arg.get_short().map(|it| format!("-{it}")), arg.get_long().map(|it| format!("--{it}")));
    let names = [short, long].into_iter().flatten().collect::<Vec<_>>().join(", ");
    format!("`{}`", format!("{names} {}", value.map_or("", |it| it.as_str())).trim())
}

fn row(arg: &Arg) -> String {
    let mut help = arg.get_help().map(ToString::to_string).unwrap_or_default().replace('|', "\\|");
    if arg.get_action().takes_values() {
        let values: Vec<_> =
            arg.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())).collect();
        help.extend((!values.is_empty()).then(|| format!(": {}", values.join(", "))));
        help.extend(
            arg.get_default_values().first().map(|it| format!(" (default `{}`)", it.display())),
        );
    }
    format!("| {} | {help} |\n", spelling(arg))
}

fn leaves<'a>(name: &str, command: &'a Command) -> Vec<(String, &'a Command)> {
    let visible =
        command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help");
    let inner: Vec<_> =
        visible.flat_map(|it| leaves(&format!("{name} {}", it.get_name()), it)).collect();
    if inner.is_empty() { vec![(name.into(), command)] } else { inner }
}

fn flags(command: &Command) -> impl Iterator<Item = &Arg> {
    command
        .get_arguments()
        .filter(|arg| !arg.is_hide_set() && !arg.is_global_set() && arg.get_id() != "help")
}

fn reference() -> String {
    let mut cli = Cli::command();
    cli.build();
    let commands = leaves("rayform", &cli);
    let rows: Vec<String> =
        commands.iter().flat_map(|(_, command)| flags(command)).map(row).collect();
    let is_shared =
        |arg: &&Arg| rows.iter().filter(|other| **other == row(arg)).count() >= SHARED_BY;
    let table = |rows: String| {
        if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
    };

    let all = commands.iter().flat_map(|(_, command)| flags(command)).filter(is_shared);
    let shared: indexmap::IndexSet<String> =
        cli.get_arguments().filter(|it| it.is_global_set()).chain(all).map(row).collect();
    let mut text = format!("\n## Shared arguments\n{}", table(shared.into_iter().collect()));
    for (name, command) in &commands {
        text += &format!("\n## `{name}`\n\n{}.", command.get_about().unwrap());
        text.extend(command.get_visible_aliases().map(|alias| format!(" Also called `{alias}`.")));
        let shared: Vec<_> = flags(command)
            .filter(is_shared)
            .map(|arg| spelling(arg).split([',', ' ']).next().unwrap().trim_matches('`').to_owned())
            .collect();
        text.extend((!shared.is_empty()).then(|| format!(" Takes `{}`.", shared.join("`, `"))));
        text += &format!(
            "\n{}",
            table(flags(command).filter(|arg| !is_shared(arg)).map(row).collect())
        );
    }
    text
}

#[test]
fn the_command_reference_is_current() {
    let page = read(PAGE);
    let expected = format!("{}{MARK}{}", page.split_once(MARK).unwrap().0, reference());
    if std::env::var_os("RAYFORM_TEST_UPDATE").is_some() {
        std::fs::write(path(PAGE), &expected).unwrap();
    }
    assert!(read(PAGE) == expected, "{PAGE} is out of date; {MARK}");
}
