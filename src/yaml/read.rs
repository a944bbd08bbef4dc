//! Builds nodes from the parser's events.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{
    ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, StrInput, StructureStyle, Tag,
};

use super::{Data, Entry, Error, Node, Origin, Place, Text};

pub const MAX_DEPTH: usize = 100;
/// How much the aliases of one document may stand for, by [`Node::size`].
const MAX_ALIASED: usize = 16 << 20;
const COMMENT_HINT: &str = "a comment starts with `#`, not `//`";

/// Whole documents cut out of a file.
#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    pub text: &'a str,
    pub lines_before: u32,
}

impl<'a> Section<'a> {
    pub fn whole(text: &'a str) -> Self {
        Self { text, lines_before: 0 }
    }
}

/// Cuts a file at each `---`, so that its documents can be read in parallel and a broken one
/// hides no other. YAML allows that marker at the start of a line nowhere else.
pub fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections = Vec::new();
    let (mut start, mut lines_before) = (0, 0);
    let (mut offset, mut after_directive) = (0, false);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let is_marker = line
            .strip_prefix("---")
            .is_some_and(|rest| rest.chars().next().is_none_or(|next| next.is_ascii_whitespace()));
        // A directive belongs to the document after it.
        if is_marker && !std::mem::take(&mut after_directive) && offset > 0 {
            sections.push(Section { text: &text[start..offset], lines_before });
            (start, lines_before) = (offset, index as u32);
        }
        after_directive |= line.starts_with('%');
        offset += line.len();
    }
    sections.push(Section { text: &text[start..], lines_before });
    sections
}

/// Reads every document that is not empty.
pub fn read(section: Section<'_>, origin: Origin) -> Result<Vec<Node>, Error> {
    let parser = Parser::new_from_str(section.text);
    let mut reader = Reader { parser, section, origin, anchors: HashMap::new(), aliased: 0 };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(documents),
            (Event::DocumentStart { .. }, _) => {
                reader.aliased = 0;
                let (event, at) = reader.next()?;
                let document = reader.node(event, at, 0)?;
                documents.extend((!document.is_null()).then_some(document));
            }
            _ => {}
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    section: Section<'a>,
    origin: Origin,
    anchors: HashMap<usize, Node>,
    aliased: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Place), Error> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, self.place(&span.start))),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Ok((Event::stream_end(), Place::default())),
        }
    }

    fn place(&self, marker: &Marker) -> Place {
        Place {
            origin: self.origin,
            line: self.section.lines_before + marker.line() as u32,
            offset: marker.byte_offset().unwrap_or(0) as u32,
        }
    }

    fn node(&mut self, event: Event<'a>, at: Place, depth: usize) -> Result<Node, Error> {
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar { value, style, tag, .. } => scalar(&value, style, tag.as_deref(), at)?,
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, at, depth),
            _ if depth >= MAX_DEPTH => return Err(too_deep(at)),
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { style, .. } => self.map(style, depth + 1)?,
            _ => return Err(error("a value is missing", at)),
        }
        .at(at);
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, at: Place, depth: usize) -> Result<Node, Error> {
        let node = self.anchors.get(&anchor);
        let node =
            node.ok_or_else(|| error("this alias makes a value that contains itself", at))?;
        let size = node.size(MAX_ALIASED);
        self.aliased += size.bytes;
        if self.aliased > MAX_ALIASED {
            let limit = MAX_ALIASED >> 20;
            return Err(error(format!("the aliases of this document expand past {limit} MiB"), at));
        }
        if depth + size.depth > MAX_DEPTH { Err(too_deep(at)) } else { Ok(node.clone()) }
    }

    fn list(&mut self, depth: usize) -> Result<Node, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Node::list(items)),
                (event, at) => items.push(self.node(event, at, depth)?),
            }
        }
    }

    fn map(&mut self, style: StructureStyle, depth: usize) -> Result<Node, Error> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        loop {
            let (event, at) = self.next()?;
            let (key, merges) = match &event {
                Event::MappingEnd { .. } => break,
                // In JSON with comments, YAML takes one for the start of the next key.
                Event::Scalar { value, style, .. }
                    if style.is_plain() && value.starts_with("//") && value.contains(' ') =>
                {
                    return Err(Error {
                        hint: Some(COMMENT_HINT),
                        ..error("YAML reads this as a key", at)
                    });
                }
                Event::Scalar { value, style, anchor_id: 0, .. } => {
                    (Text::new(value), style.is_plain() && value == "<<")
                }
                _ => (self.other_key(event, at, depth)?, false),
            };
            let (event, value_at) = self.next()?;
            let is_omitted = event.scalar().is_some_and(|(_, style)| style.is_omitted());
            if is_omitted && style == StructureStyle::Flow && self.origin != Origin::Generated {
                // This is what `{a:1}` and `{a: b,c}` come to, and null is never what they mean.
                let hint = "put a space after each `:`, and quotes around a value that has a comma or starts with `{{`";
                return Err(Error {
                    hint: Some(hint),
                    ..error("YAML reads this as a key with no value", at)
                });
            }
            let value = self.node(event, if is_omitted { at } else { value_at }, depth)?;
            if merges { merged.push(value) } else { entries.push(Entry { key, at, value }) }
        }
        // kubectl lets the last one win, which silently drops what its author may have meant.
        if let Some([first, second]) = duplicate(&entries) {
            let message =
                format!("the key `{}` is already set on line {}", first.key, first.at.line);
            let hint = Some("remove one, or put `---` between two documents");
            return Err(Error { hint, ..error(message, second.at) });
        }
        merge_into(&mut entries, &merged)?;
        Ok(Node::map(entries))
    }

    fn other_key(&mut self, event: Event<'a>, at: Place, depth: usize) -> Result<Text, Error> {
        self.node(event, at, depth)?.as_str().map(Text::new).ok_or_else(|| Error {
            hint: Some("an expression is written `${{ … }}`; other text in braces needs quotes"),
            ..error("a key must be text, not a list or a map", at)
        })
    }

    fn syntax_error(&self, found: &ScanError) -> Error {
        let line = self.section.text.lines().nth(found.marker().line().saturating_sub(1));
        let line = line.unwrap_or_default();
        let hint = match found.kind() {
            ErrorKind::RecursionLimitExceeded => return too_deep(self.place(found.marker())),
            _ if line.starts_with("<<<<<<<") || self.section.text.contains("\n<<<<<<< ") => {
                Some("this file has a merge conflict that is not resolved")
            }
            _ if self.section.text.trim_start().starts_with("```") => {
                Some("remove the Markdown fences")
            }
            _ if self.section.text.lines().any(|line| line.trim_start().starts_with("//")) => {
                Some(COMMENT_HINT)
            }
            _ if line.trim_start_matches(' ').starts_with('\t') => Some("indent with spaces"),
            _ if line.contains("${{") => Some(
                "quote the whole value if an expression is inside `{…}` or `[…]`, or contains `: `",
            ),
            ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
                Some("check the indentation, and quote a value that contains `: `")
            }
            ErrorKind::ExpectedBlockMappingKey | ErrorKind::ExpectedBlockSequenceEntry => {
                Some("check the indentation, and that a quoted value ends at its closing quote")
            }
            ErrorKind::UnknownAnchor => Some("quote a value that starts with `*`"),
            _ => None,
        };
        Error {
            hint,
            ..error(format!("invalid YAML: {}", found.info()), self.place(found.marker()))
        }
    }
}

fn scalar(word: &str, style: ScalarStyle, tag: Option<&Tag>, at: Place) -> Result<Node, Error> {
    let Some(tag) = tag else {
        return Ok(if style.is_plain() { Node::unquoted(word) } else { Node::text(word) });
    };
    match (tag.core_suffix(), Node::unquoted(word)) {
        (Some("str"), _) => Ok(Node::text(word)),
        (Some("bool" | "int" | "float"), node @ Node { data: Data::Literal(_), .. }) => Ok(node),
        (Some("null"), node) if node.is_null() => Ok(node),
        _ => Err(Error {
            hint: Some("put it in quotes"),
            ..error("this starts with `!`, which YAML takes for a tag", at)
        }),
    }
}

/// The first two entries that have the same key.
pub fn duplicate(entries: &[Entry]) -> Option<[&Entry; 2]> {
    /// Up to this many keys, comparing all pairs is quicker than hashing.
    const FEW: usize = 32;
    let mut seen = (entries.len() > FEW).then(HashSet::new);
    entries.iter().enumerate().find_map(|(index, entry)| {
        let may_repeat = seen.as_mut().is_none_or(|seen| !seen.insert(&entry.key));
        let earlier = if may_repeat { &entries[..index] } else { &[] };
        Some([earlier.iter().find(|other| other.key == entry.key)?, entry])
    })
}

/// Adds what the values of `<<` hold and `entries` lacks.
fn merge_into(entries: &mut Vec<Entry>, merged: &[Node]) -> Result<(), Error> {
    if merged.is_empty() {
        return Ok(());
    }
    let mut known: HashSet<Text> = entries.iter().map(|entry| entry.key.clone()).collect();
    for value in merged {
        for map in if value.is_list() { value.items() } else { std::slice::from_ref(value) } {
            if !map.is_map() {
                return Err(error("`<<` takes a map or a list of maps", map.at));
            }
            let new = map.entries().iter().filter(|entry| known.insert(entry.key.clone()));
            entries.extend(new.cloned());
        }
    }
    Ok(())
}

fn too_deep(at: Place) -> Error {
    error(format!("values are nested more than {MAX_DEPTH} levels deep"), at)
}

fn error(message: impl Into<String>, at: Place) -> Error {
    Error { message: message.into(), hint: None, at }
}
