//! A YAML value that remembers where and how it was written. Clones share their contents.

use std::sync::Arc;

use serde_json::Value;

use super::literal;

pub type Text = smol_str::SmolStr;

/// Which of the texts that make up one workload a value is from, weakest layer first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    /// None of them: rayform or a template supplied it.
    #[default]
    Generated,
    Project,
    Environment,
    Workload,
    CommandLine,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub origin: Origin,
    /// Counted from 1.
    pub line: u32,
    /// In bytes, from the start of the section that was read.
    pub offset: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub data: Data,
    pub at: Place,
}

#[derive(Clone, Debug, Default)]
pub enum Data {
    #[default]
    Null,
    /// A boolean or a number as it was typed, since `1.10` and `on` may turn out to be text.
    Literal(Text),
    Text(Text),
    List(Arc<Vec<Node>>),
    /// In the order of the file, each key once.
    Map(Arc<Vec<Entry>>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Text,
    /// The place of the key.
    pub at: Place,
    pub value: Node,
}

impl Entry {
    /// An entry whose key was not written anywhere, and so takes the place of its value.
    pub fn new(key: impl Into<Text>, value: Node) -> Self {
        Self { key: key.into(), at: value.at, value }
    }

    /// Whether a file has nothing after the key, rather than a `null` that is spelt out.
    pub fn is_blank(&self) -> bool {
        let is_in_file = !matches!(self.at.origin, Origin::Generated | Origin::CommandLine);
        self.value.is_null() && self.value.at == self.at && is_in_file
    }
}

static NULL: Node =
    Node { data: Data::Null, at: Place { origin: Origin::Generated, line: 0, offset: 0 } };

impl Node {
    /// What a word means when it is written without quotes.
    pub fn unquoted(word: &str) -> Self {
        match literal::meaning(word) {
            Some(_) => Data::Literal(word.into()).into(),
            None if literal::is_null(word) => Self::default(),
            None => Self::text(word),
        }
    }

    pub fn text(text: impl Into<Text>) -> Self {
        Data::Text(text.into()).into()
    }

    pub fn list(items: Vec<Self>) -> Self {
        Data::List(Arc::new(items)).into()
    }

    pub fn map(entries: Vec<Entry>) -> Self {
        Data::Map(Arc::new(entries)).into()
    }

    /// A map of those fields that are not null.
    pub fn record<const N: usize>(fields: [(&'static str, Self); N]) -> Self {
        let mut entries = Vec::with_capacity(N);
        for (key, value) in fields {
            if !value.is_null() {
                entries.push(Entry::new(Text::new_static(key), value));
            }
        }
        Self::map(entries)
    }

    /// A map of all these fields, null or not.
    pub fn fields<const N: usize>(fields: [(&'static str, Self); N]) -> Self {
        Self::map(fields.map(|(key, value)| Entry::new(Text::new_static(key), value)).into())
    }

    #[must_use]
    pub fn at(self, at: Place) -> Self {
        Self { at, ..self }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub fn is_list(&self) -> bool {
        matches!(self.data, Data::List(_))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.data, Data::Map(_))
    }

    /// `None` for null.
    pub fn present(&self) -> Option<&Self> {
        (!self.is_null()).then_some(self)
    }

    /// Null in place of an empty list or map.
    #[must_use]
    pub fn unless_empty(self) -> Self {
        let is_empty = self.as_str().is_none() && self.items().len() + self.entries().len() == 0;
        if is_empty { Self::default() } else { self }
    }

    /// A scalar as it was typed.
    pub fn as_str(&self) -> Option<&str> {
        match &self.data {
            Data::Literal(text) | Data::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.literal()?.as_bool()
    }

    pub fn as_u64(&self) -> Option<u64> {
        self.literal()?.as_u64()
    }

    /// The meaning of a boolean or a number.
    pub fn literal(&self) -> Option<Value> {
        match &self.data {
            Data::Literal(word) => literal::meaning(word),
            _ => None,
        }
    }

    /// Whether this is a literal whose spelling its meaning would lose, as `1.10` or `on`.
    pub fn is_ambiguous(&self) -> bool {
        matches!(&self.data, Data::Literal(word) if literal::is_ambiguous(word))
    }

    /// The items of a list; none for anything else.
    pub fn items(&self) -> &[Self] {
        match &self.data {
            Data::List(items) => items,
            _ => &[],
        }
    }

    /// The entries of a map; none for anything else.
    pub fn entries(&self) -> &[Entry] {
        match &self.data {
            Data::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> + Clone {
        self.entries().iter().map(|entry| entry.key.as_str())
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    /// The items of a list or the values of a map.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.items().iter().chain(self.entries().iter().map(|entry| &entry.value))
    }

    /// Whether this or a value inside it was written at that place.
    pub fn holds(&self, at: Place) -> bool {
        self.at == at || self.children().any(|child| child.holds(at))
    }

    /// The entries, to be changed. Anything but a map becomes an empty one first.
    pub fn entries_mut(&mut self) -> &mut Vec<Entry> {
        if !self.is_map() {
            self.data = Data::Map(Arc::default());
        }
        let Data::Map(entries) = &mut self.data else { unreachable!("it was just made a map") };
        Arc::make_mut(entries)
    }

    /// The items, to be changed. Anything but a list becomes an empty one first.
    pub fn items_mut(&mut self) -> &mut Vec<Self> {
        if !self.is_list() {
            self.data = Data::List(Arc::default());
        }
        let Data::List(items) = &mut self.data else { unreachable!("it was just made a list") };
        Arc::make_mut(items)
    }

    /// The value at a key, added as null if it is missing.
    pub fn slot(&mut self, key: &str) -> &mut Self {
        let entries = self.entries_mut();
        let index = entries.iter().position(|entry| entry.key == key).unwrap_or_else(|| {
            entries.push(Entry::new(key, Self::default()));
            entries.len() - 1
        });
        &mut entries[index].value
    }

    /// Takes the value at a key out, leaving the key in its position.
    pub fn take(&mut self, key: &str) -> Self {
        if self.entry(key).is_some() { std::mem::take(self.slot(key)) } else { Self::default() }
    }

    /// Adds or replaces an entry, or removes it if the value is null.
    pub fn set(&mut self, entry: Entry) {
        let entries = self.entries_mut();
        match (entries.iter().position(|known| known.key == entry.key), entry.value.is_null()) {
            (Some(index), true) => drop(entries.remove(index)),
            (Some(index), false) => entries[index] = entry,
            (None, true) => {}
            (None, false) => entries.push(entry),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Entry> {
        let index = self.keys().position(|known| known == key)?;
        Some(self.entries_mut().remove(index))
    }

    /// A copy in which `change` has replaced children, or `None` if it replaced none. It is
    /// given each child's entry too, if this is a map.
    pub fn with_children(
        &self,
        mut change: impl FnMut(Option<&Entry>, &Self) -> Option<Self>,
    ) -> Option<Self> {
        let mut copy = None;
        for (index, item) in self.items().iter().enumerate() {
            if let Some(changed) = change(None, item) {
                copy.get_or_insert_with(|| self.clone()).items_mut()[index] = changed;
            }
        }
        for (index, entry) in self.entries().iter().enumerate() {
            if let Some(changed) = change(Some(entry), &entry.value) {
                copy.get_or_insert_with(|| self.clone()).entries_mut()[index].value = changed;
            }
        }
        copy
    }

    /// Without the null entries of any map.
    #[must_use]
    pub fn without_nulls(self) -> Self {
        if !self.has_null_entries() {
            return self;
        }
        let clean = self.with_children(|_, child| Some(child.clone().without_nulls()));
        let mut clean = clean.unwrap_or(self);
        if clean.is_map() {
            clean.entries_mut().retain(|entry| !entry.value.is_null());
        }
        clean
    }

    fn has_null_entries(&self) -> bool {
        self.entries().iter().any(|entry| entry.value.is_null() || entry.value.has_null_entries())
            || self.items().iter().any(Self::has_null_entries)
    }

    /// How large this is when written out. Counting stops soon after `limit` bytes, as sharing
    /// lets a small tree stand for an enormous one.
    pub fn size(&self, limit: usize) -> Size {
        /// What a value takes in memory besides its text, roughly.
        const OVERHEAD: usize = 32;
        if let Some(text) = self.as_str() {
            return Size { bytes: OVERHEAD + text.len(), depth: 0 };
        }
        let mut size =
            Size { bytes: OVERHEAD + self.keys().map(str::len).sum::<usize>(), depth: 0 };
        for child in self.children() {
            let Some(left) = limit.checked_sub(size.bytes) else { break };
            let child = child.size(left);
            size = Size { bytes: size.bytes + child.bytes, depth: size.depth.max(child.depth + 1) };
        }
        size
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub bytes: usize,
    /// The levels of nesting: 0 for a scalar.
    pub depth: usize,
}

/// The value at a key; null if there is none.
impl std::ops::Index<&str> for Node {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        self.entry(key).map_or(&NULL, |entry| &entry.value)
    }
}

/// Equal as typed, wherever that was.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        std::mem::discriminant(&self.data) == std::mem::discriminant(&other.data)
            && self.as_str() == other.as_str()
            && self.keys().eq(other.keys())
            && self.children().eq(other.children())
    }
}

impl From<Data> for Node {
    fn from(data: Data) -> Self {
        Self { data, at: Place::default() }
    }
}

impl From<bool> for Node {
    fn from(flag: bool) -> Self {
        Data::Literal(Text::new_static(if flag { "true" } else { "false" })).into()
    }
}

impl From<u64> for Node {
    fn from(number: u64) -> Self {
        Data::Literal(itoa::Buffer::new().format(number).into()).into()
    }
}

impl<T: Into<Node>> From<Option<T>> for Node {
    fn from(value: Option<T>) -> Self {
        value.map(Into::into).unwrap_or_default()
    }
}
