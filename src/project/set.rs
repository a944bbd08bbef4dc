//! `--set KEY=VALUE`, the strongest layer.

use std::str::FromStr;

use super::keys;
use crate::yaml::{self, Entry, Node, Origin, Place};

const MAX_STEPS: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Set {
    /// The key as it was typed.
    pub(crate) key: String,
    pub(crate) path: Vec<String>,
    value: Node,
}

impl Set {
    /// The value under its path. Its places count `--set` arguments in `line`.
    pub(crate) fn layer(&self, index: usize) -> Node {
        let at = Place { origin: Origin::CommandLine, line: index as u32 + 1, offset: 0 };
        let nest = |value, key: &String| Node::map(vec![Entry::new(key, value)]).at(at);
        self.path.iter().rev().fold(placed(&self.value, at), nest)
    }
}

fn placed(node: &Node, at: Place) -> Node {
    let mut node = node.with_children(|_, child| Some(placed(child, at))).unwrap_or(node.clone());
    if node.is_map() {
        node.entries_mut().iter_mut().for_each(|entry| entry.at = at);
    }
    node.at(at)
}

impl FromStr for Set {
    type Err = String;

    fn from_str(argument: &str) -> Result<Self, String> {
        let (key, text) = argument.split_once('=').ok_or("write KEY=VALUE, as in vars.tag=1.10")?;
        let mut path = vec![String::new()];
        let mut characters = key.chars();
        while let Some(character) = characters.next() {
            let last = path.len() - 1;
            match character {
                '.' => path.push(String::new()),
                '\\' => path[last].extend(characters.next()),
                _ => path[last].push(character),
            }
        }
        if path.iter().any(String::is_empty) || path.len() > MAX_STEPS {
            return Err("the key must be names with dots between, as in head.cpu".into());
        }
        // Only what plainly asks for it is read as YAML, so `#` and `: ` in a command stay text.
        let value = match text.chars().next() {
            Some('[' | '{' | '"' | '\'') => {
                yaml::read_one(text, Origin::CommandLine).map_err(|error| error.message)?
            }
            Some(_) if holds_another(text) => {
                return Err("give each key its own --set, or put the value in quotes".into());
            }
            Some(_) => Node::unquoted(text),
            None => Node::text(""),
        };
        Ok(Self { key: key.into(), path, value })
    }
}

/// Whether a value goes on with `,KEY=`, as Helm's `--set` may.
fn holds_another(text: &str) -> bool {
    let mut others =
        text.split(',').skip(1).filter_map(|part| part.split_once('=')?.0.split('.').next());
    !text.contains(' ') && others.any(|key| key == "vars" || keys::is_workload_key(key))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_text_unless_it_looks_like_structure() {
        let cases = [
            ("head.cpu=2", json!({"head": {"cpu": 2}})),
            ("vars.tag=1.10", json!({"vars": {"tag": "1.10"}})),
            ("entrypoint=echo a: b # c=d", json!({"entrypoint": "echo a: b # c=d"})),
            (r"labels.a\.io/b=", json!({"labels": {"a.io/b": ""}})),
            ("runtimeEnv={pip: [a]}", json!({"runtimeEnv": {"pip": ["a"]}})),
            ("env.A=a=1,b=2", json!({"env": {"A": "a=1,b=2"}})),
            ("queue=null", json!({"queue": null})),
        ];
        for (argument, layer) in cases {
            assert_eq!(json!(argument.parse::<Set>().unwrap().layer(0).as_typed()), layer);
        }
        for argument in ["image", "=a", "a..b=c", "a=[b", "vars.a=1,vars.b=2", "image=a,head.cpu=2"]
        {
            assert!(argument.parse::<Set>().is_err(), "{argument}");
        }
    }
}
