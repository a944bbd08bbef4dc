//! Runs the examples of the manual's pages.
//!
//! - A `yaml` block that starts with `# PATH` writes that file, and a `diff` block edits it.
//! - In a `console` block each `$` line is run, and the lines after it must appear in its output
//!   in order. `...` stands for any text.
//! - `<!-- step: VERB KIND NAME -->` has the stand-ins for the controllers take a step.

use std::collections::BTreeMap;

use crate::read;
use crate::support::{Lab, Namespace, standin};

struct Reader {
    lab: Lab,
    /// The test's own namespace for each that the page creates.
    namespaces: BTreeMap<String, Namespace>,
    commands: usize,
}

impl Reader {
    fn follow(page: &str) {
        let mut reader = Self { lab: Lab::new("none"), namespaces: BTreeMap::new(), commands: 0 };
        reader.lab.repo.remove("rayform.yaml").remove("environments");
        for (index, part) in read(page).split("```").enumerate() {
            match part.split_once('\n').filter(|_| index % 2 == 1) {
                Some(("console", lines)) => {
                    format!("\n{lines}").split("\n$ ").skip(1).for_each(|it| reader.run(it))
                }
                Some((language @ ("yaml" | "diff"), text)) => {
                    reader.write(language, &reader.localised(text))
                }
                Some(_) => {}
                None => part
                    .split("<!-- step: ")
                    .skip(1)
                    .for_each(|it| reader.step(it.split(" -->").next().unwrap())),
            }
        }
        assert!(reader.commands > 0, "{page} has no example");
    }

    fn localised(&self, text: &str) -> String {
        self.namespaces
            .iter()
            .fold(text.into(), |text, (name, ours)| text.replace(name, &ours.name))
    }

    fn write(&self, language: &str, text: &str) {
        let Some((path, content)) = text.strip_prefix("# ").and_then(|rest| rest.split_once('\n'))
        else {
            return;
        };
        let side = |mark: char| -> String {
            content
                .lines()
                .filter_map(|line| line.strip_prefix([' ', mark]))
                .map(|line| format!("{line}\n"))
                .collect()
        };
        match language {
            "diff" => self.lab.repo.edit(path, &side('-'), &side('+')),
            _ => self.lab.repo.write(path, content),
        };
    }

    fn run(&mut self, session: &str) {
        if let Some(name) = session.strip_prefix("kubectl create namespace ") {
            self.namespaces.insert(name.trim().into(), Namespace::fresh(&self.lab.ns.api));
            return;
        }
        let session = self.localised(session);
        let (line, expected) = session.split_once('\n').unwrap_or((&session, ""));
        let mut output = String::new();
        for command in line.split(" && ") {
            match command.split_once(' ').unwrap() {
                ("git", arguments) => output += &self.lab.repo.git(arguments),
                ("rayform", arguments) => {
                    let ran = self.lab.rayform(arguments);
                    assert_eq!(
                        ran.code == Some(2),
                        expected.contains("error:"),
                        "{command}\n{}",
                        ran.text()
                    );
                    output += &ran.text();
                }
                _ => panic!("the test cannot run `{command}`"),
            }
        }
        // Tables are as wide as their longest name, and namespaces differ here.
        let squeezed = |text: &str| {
            text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
        };
        expected.lines().flat_map(|line| line.split("...")).fold(
            squeezed(&output),
            |rest, text| {
                let found = rest.split_once(&squeezed(text));
                found.unwrap_or_else(|| panic!("`{line}` lacks `{text}`:\n{output}")).1.into()
            },
        );
        self.commands += 1;
    }

    fn step(&self, comment: &str) {
        let [verb, kind, name] = comment.split(' ').collect::<Vec<_>>()[..] else {
            panic!("no such step: {comment}")
        };
        let holds = |namespace: &&Namespace| {
            namespace.exists(kind, name) || namespace.exists("AppWrapper", name)
        };
        for namespace in self.namespaces.values().filter(holds) {
            match verb {
                "queue" => standin::Kueue::new(namespace).queue(kind, name),
                "start" => standin::start(namespace, kind, name),
                "succeed" => standin::KubeRay::new(namespace).succeed(name),
                "fail" => standin::KubeRay::new(namespace).fail(name, "CUDA out of memory"),
                _ => panic!("no such step: {comment}"),
            }
        }
    }
}

#[test]
fn tutorial() {
    Reader::follow("docs/tutorial.md");
}

#[test]
fn queueing() {
    Reader::follow("docs/queueing.md");
}

#[test]
fn admission() {
    Reader::follow("docs/admission.md");
}

#[test]
fn checks() {
    Reader::follow("docs/checks.md");
}

#[test]
fn migrating() {
    Reader::follow("docs/migrating.md");
}

#[test]
fn review() {
    Reader::follow("docs/review.md");
}
