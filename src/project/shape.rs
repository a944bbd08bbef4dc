//! What each key may hold. One description both checks the files and gives their JSON Schemas.

use serde_json::Value;

use super::advice;
use super::expression::OPEN;
use super::problem::Problems;
use super::time;
use crate::validate;
use crate::yaml::{Data, Entry, Node};

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Passed on as it is, to be checked in the final object if at all.
    Any,
    /// Any scalar, exactly as it was typed.
    Text,
    Flag,
    /// A whole number from 0 up.
    Count,
    /// Seconds, or a span such as `1h30m`, which becomes seconds.
    Duration,
    OneOf(&'static [&'static str]),
    /// One item by itself stands for a list of it.
    List(&'static Shape),
    /// With keys of the user's choosing.
    Map(&'static Shape),
    Record(&'static [&'static [Key]]),
    /// A record that passes on other keys too, unless they look like slips.
    Open(&'static [&'static [Key]]),
    /// A short form and, for a map, a long one.
    Either(&'static Shape, &'static Shape),
    /// Checked by the type that it is read into, which also gives its schema.
    Typed(fn() -> Value),
}

#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
}

pub const fn key(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { name, shape, about }
}

pub fn all(keys: &'static [&'static [Key]]) -> impl Iterator<Item = &'static Key> + Clone {
    keys.iter().flat_map(|keys| keys.iter())
}

impl Shape {
    /// The value in its regular form, with null for each part that was reported as wrong.
    pub fn conform(&self, name: &str, node: &Node, problems: &mut Problems) -> Node {
        Check { problems, defers: false }.value(self, name, node).unwrap_or_else(|| node.clone())
    }

    /// Like `conform`, for a value whose expressions have yet to be evaluated.
    pub fn conform_early(&self, name: &str, node: &Node, problems: &mut Problems) -> Node {
        Check { problems, defers: true }.value(self, name, node).unwrap_or_else(|| node.clone())
    }

    fn expectation(&self) -> String {
        match self {
            Self::Text => "text".into(),
            Self::Flag => "true or false".into(),
            Self::Count => "a whole number from 0 to 2147483647".into(),
            Self::Duration => "seconds, or a span such as 90m, 12h or 2d".into(),
            Self::OneOf(words) => format!("one of `{}`", words.join("`, `")),
            _ => "a map".into(),
        }
    }
}

struct Check<'p> {
    problems: &'p mut Problems,
    defers: bool,
}

impl Check<'_> {
    /// `None` if the value is fine as it is.
    fn value(&mut self, shape: &Shape, name: &str, node: &Node) -> Option<Node> {
        if node.is_null() || (self.defers && node.as_str().is_some_and(|it| it.contains(OPEN))) {
            return None;
        }
        let scalar = || node.as_str().map(Node::unquoted);
        let regular = match (shape, &node.data) {
            (Shape::Any | Shape::Typed(_), _) | (Shape::Text, Data::Text(_)) => return None,
            (Shape::Text, Data::Literal(word)) => Some(Node::text(word.clone())),
            (Shape::Flag, _) => scalar().and_then(|flag| flag.as_bool()).map(Node::from),
            (Shape::Count, _) => scalar().and_then(|count| count.as_u64()).and_then(int32),
            (Shape::Duration, _) => node.as_str().and_then(time::seconds).and_then(int32),
            (Shape::OneOf(words), Data::Text(word)) if words.contains(&word.as_str()) => {
                return None;
            }
            (Shape::List(item), Data::List(_)) => {
                let mut list = node.with_children(|_, child| self.item(item, name, child))?;
                // What was refused must not be reported again, as empty.
                list.items_mut().retain(|item| !item.is_null());
                return Some(list);
            }
            (Shape::List(item), _) => {
                let only = self.value(item, name, node).unwrap_or_else(|| node.clone());
                Some(if only.is_null() { only } else { Node::list(vec![only]) })
            }
            (Shape::Map(value), Data::Map(entries)) => {
                for blank in
                    entries.iter().filter(|it| it.is_blank() && !matches!(value, Shape::Any))
                {
                    let message = format!("`{}` has no value, so it is left out", blank.key);
                    let hint = "write \"\" or {} for an empty one, or null to remove it on purpose";
                    self.problems.warning(blank.at, message).hint(hint);
                }
                return node.with_children(|entry, child| self.value(value, &entry?.key, child));
            }
            (Shape::Record(keys) | Shape::Open(keys), Data::Map(_)) => {
                let open = matches!(shape, Shape::Open(_));
                return node.with_children(|entry, _| self.field(keys, open, name, entry?));
            }
            (Shape::Either(_, long), Data::Map(_)) => return self.value(long, name, node),
            (Shape::Either(short, _), _) => return self.value(short, name, node),
            _ => None,
        };
        let regular = regular.unwrap_or_else(|| self.mismatch(shape, name, node)).at(node.at);
        (regular != *node).then_some(regular)
    }

    fn item(&mut self, shape: &Shape, name: &str, item: &Node) -> Option<Node> {
        if item.is_null() {
            self.problems.error(item.at, format!("`{name}` has an empty item"));
        }
        self.value(shape, name, item)
    }

    fn field(
        &mut self,
        keys: &'static [&'static [Key]],
        open: bool,
        parent: &str,
        Entry { key: name, at, value }: &Entry,
    ) -> Option<Node> {
        if let Some(known) = all(keys).find(|known| known.name == name) {
            return self.value(&known.shape, name, value);
        }
        let names = all(keys).map(|known| known.name);
        let advice = advice::for_key(name, |wanted| names.clone().any(|known| known == wanted));
        if open && advice.is_none() && validate::suggest(name, names.clone()).is_none() {
            return None;
        }
        let place = if parent.is_empty() { String::new() } else { format!(" in `{parent}`") };
        let problem = self.problems.error(*at, format!("unknown key `{name}`{place}"));
        match advice {
            Some(advice) => problem.hint(advice),
            None => problem.suggest(name, names),
        }
        Some(Node::default().at(value.at))
    }

    fn mismatch(&mut self, shape: &Shape, name: &str, node: &Node) -> Node {
        let found = match &node.data {
            Data::List(_) => "a list".into(),
            Data::Map(_) => "a map".into(),
            // What stands in the place of a map may be anything, a password included.
            _ if shape.expectation() == "a map" => "a single value".into(),
            _ => format!("`{}`", node.as_str().unwrap_or_default()),
        };
        let subject = if name.is_empty() { "this".into() } else { format!("`{name}`") };
        let message = format!("{subject} must be {}, not {found}", shape.expectation());
        let problem = self.problems.error(node.at, message);
        problem.hint = match (shape, &node.data) {
            (Shape::OneOf(words), Data::Text(word)) => {
                validate::suggest(word, words.iter().copied())
            }
            (Shape::Text, Data::Map(_)) => Some("quote text that contains `: ` or braces".into()),
            (Shape::Map(_), Data::List(_)) => Some("write `NAME: …` for each, with no `-`".into()),
            (Shape::Record(keys) | Shape::Open(keys), _) => advice::for_value(name, keys),
            _ => None,
        };
        Node::default()
    }
}

/// Kubernetes counts in 32 bits.
fn int32(number: u64) -> Option<Node> {
    i32::try_from(number).is_ok().then(|| number.into())
}
