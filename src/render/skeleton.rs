//! What a template prints, as YAML with numbered holes where the values go.
//!
//! Values are put in after parsing, so none can change the structure or needs escaping. And as
//! most workloads print the very same text, it is parsed once.

use std::fmt;

use crate::project::jinja::{MARK, is_marked};
use crate::yaml::{self, Entry, Node, Origin, Section, Text};

/// Prints the hole for the value with this index.
pub fn print_hole(output: &mut impl fmt::Write, index: usize) -> fmt::Result {
    [MARK, itoa::Buffer::new().format(index), MARK].iter().try_for_each(|it| output.write_str(it))
}

pub enum Skeleton {
    Fixed(Node),
    /// A hole by itself, whose value keeps its type.
    Value(usize),
    /// Text with holes in it.
    Text(Text),
    List(Vec<Skeleton>),
    Map(Vec<(Text, Skeleton)>),
}

impl Skeleton {
    /// One for each document.
    pub fn parse(printed: &str) -> Result<Vec<Self>, yaml::Error> {
        let documents = yaml::read(Section::whole(printed), Origin::Generated)?;
        Ok(documents.iter().map(|document| Self::of(document, printed)).collect())
    }

    fn of(node: &Node, printed: &str) -> Self {
        match node.as_str() {
            Some(text) if text.contains(MARK) => {
                let from_here = printed.get(node.at.offset as usize..).unwrap_or_default();
                let index = text.strip_prefix(MARK).and_then(|text| text.strip_suffix(MARK));
                let unquoted = index.filter(|_| from_here.starts_with(MARK));
                unquoted.and_then(|it| it.parse().ok()).map_or(Self::Text(text.into()), Self::Value)
            }
            _ if !node.items().is_empty() => {
                Self::List(node.items().iter().map(|item| Self::of(item, printed)).collect())
            }
            _ if !node.entries().is_empty() => {
                let entry = |it: &Entry| (it.key.clone(), Self::of(&it.value, printed));
                Self::Map(node.entries().iter().map(entry).collect())
            }
            _ => Self::Fixed(node.data.clone().into()),
        }
    }

    /// What is null is left out of its map or list, and if that leaves nothing, so is that.
    /// `keeps_nulls` is for a patch, in which a null that is spelt out removes something.
    pub fn fill(&self, values: &[Node], keeps_nulls: bool) -> Result<Node, &'static str> {
        Ok(match self {
            Self::Fixed(node) => node.clone(),
            Self::Value(index) => values.get(*index).ok_or(DAMAGED)?.clone(),
            Self::Text(text) => Node::text(fill_text(text, values)?),
            Self::List(items) => {
                let mut filled = Vec::with_capacity(items.len());
                for item in items {
                    filled.extend(Some(item.fill(values, keeps_nulls)?).filter(|it| !it.is_null()));
                }
                Node::list(filled).unless_empty()
            }
            Self::Map(entries) => {
                let mut filled: Vec<Entry> = Vec::with_capacity(entries.len());
                let mut has_computed_keys = false;
                for (key, skeleton) in entries {
                    let value = skeleton.fill(values, keeps_nulls)?;
                    if value.is_null() && !(keeps_nulls && matches!(skeleton, Self::Fixed(_))) {
                        continue;
                    }
                    has_computed_keys |= is_marked(key);
                    let key =
                        if is_marked(key) { fill_text(key, values)?.into() } else { key.clone() };
                    filled.push(Entry::new(key, value));
                }
                if has_computed_keys && yaml::duplicate(&filled).is_some() {
                    return Err("two keys of one map came out the same");
                }
                Node::map(filled).unless_empty()
            }
        })
    }
}

const DAMAGED: &str = "captured output was cut up; print it whole, or indent it";

fn fill_text(text: &str, values: &[Node]) -> Result<String, &'static str> {
    let mut filled = String::new();
    for (position, piece) in text.split(MARK).enumerate() {
        if position % 2 == 0 {
            filled += piece;
            continue;
        }
        let value = piece.parse().ok().and_then(|index: usize| values.get(index)).ok_or(DAMAGED)?;
        let nested = "a list or a map is printed inside text; use `| tojson` or `| join`";
        filled += if value.is_null() { "" } else { value.as_str().ok_or(nested)? };
    }
    Ok(filled)
}
