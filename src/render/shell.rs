//! KubeRay pastes entrypoints and start parameters into shell lines with no quoting of its own.

use std::fmt::Write;

fn is_inert(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_@%+=:,./-".contains(character)
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A command line that runs `script` on the cluster as written, after passing through a submitter.
///
/// There Kubernetes expands `$(…)`, a shell splits the line, and `ray job submit` joins the
/// words again, in some releases with double quotes, inside which `$`, `` ` `` and `\` would act
/// too early. So a script with one of those travels with them spelt in hexadecimal.
pub fn entrypoint(script: &str) -> String {
    let script = script.trim();
    if script.chars().all(|character| character == ' ' || is_inert(character)) {
        return script.into();
    }
    if !script.contains(['$', '`', '\\']) {
        // Those releases quote only a word that has a space in it.
        let space = if script.contains(' ') { "" } else { " " };
        return format!("bash -c {}", quote(&format!("{script}{space}")));
    }
    let mut spelt = String::new();
    for character in script.chars() {
        match character {
            '$' | '`' | '\\' | '"' | '\'' => drop(write!(spelt, r"\x{:02x}", character as u8)),
            _ => spelt.push(character),
        }
    }
    format!(r#"bash -c 'source <(printf %b "{spelt}")'"#)
}

/// The value of a start parameter as one word. Variables such as `$POD_IP` are left to be
/// expanded, and a value that is already quoted for KubeRay is left alone.
pub fn parameter(value: &str) -> String {
    let is_quoted = value.starts_with(['\'', '"'])
        && value.ends_with(&value[..1])
        && shlex::split(value).is_some_and(|words| words.len() == 1);
    let is_word = |text: &str| text.chars().all(is_inert);
    let after_dollar = |rest: &str| {
        let bracketed = [('{', '}'), ('(', ')')]
            .into_iter()
            .find_map(|(open, close)| rest.strip_prefix(open)?.split_once(close));
        let (name, rest) = bracketed.unwrap_or((rest, ""));
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && is_word(name)
            && is_word(rest)
    };
    let mut pieces = value.split('$');
    let is_bare = pieces.next().is_some_and(is_word) && pieces.all(after_dollar);
    if is_quoted || is_bare { value.into() } else { quote(value) }
}

/// Whether the submitter's shell would change this, as it is passed on in double quotes.
pub fn expands(text: &str) -> bool {
    text.contains(['$', '`'])
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn run(shell: &str, line: &str) -> String {
        let output =
            Command::new(shell).args(["-c", line]).env("WHERE", "cluster").output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    }

    /// The words that `ray job submit` is given.
    fn submitted(line: &str) -> Vec<String> {
        let words = run("bash", &format!(r"WHERE=submitter; printf '%s\0' {line} ;"));
        words.split_terminator('\0').map(Into::into).collect()
    }

    /// Python's `list2cmdline`, for words in which no backslash comes before a quote.
    fn join_with_double_quotes(words: &[String]) -> String {
        let word = |word: &String| match word.replace('"', "\\\"") {
            escaped if word.contains([' ', '\t']) => format!("\"{escaped}\""),
            escaped => escaped,
        };
        words.iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_entrypoint_runs_on_the_cluster_as_written() {
        let scripts = [
            "echo plain --lr=0.1",
            "echo a && echo $WHERE; echo '$WHERE'",
            r#"X=1; echo "$X ${WHERE}" $(echo a) `echo b` $$ | cut -c-13"#,
            r#"echo "it's" 'a "b"' # note"#,
            "echo a \\\n  b\ncat\necho 'c\\n%s é!'\n",
            "pwd|wc",
        ];
        for script in scripts {
            let words = submitted(&entrypoint(script));
            let single = shlex::try_join(words.iter().map(String::as_str)).unwrap();
            for line in [single, join_with_double_quotes(&words)] {
                assert_eq!(run("sh", &line), run("bash", script), "{line}");
            }
        }
        assert_eq!(entrypoint("python a.py --n 3\n"), "python a.py --n 3");
    }

    #[test]
    fn a_start_parameter_is_one_word() {
        for value in ["0", "", "a b", r#"{"a": 1}"#, "it's", "a;b", "$(rm x)", "$1", "'", "é"] {
            let words = submitted(&format!("--flag={}", parameter(value)));
            assert_eq!(words, [format!("--flag={value}")]);
        }
        for value in ["$POD_IP", "${A}:6379", "$(POD_IP)", r#""{\"a\": 1}""#, "'a b'"] {
            assert_eq!(parameter(value), value);
        }
    }
}
