//! Lays out maps and lists. serde-saphyr spells each scalar, which is the hard and the costly
//! part, and as manifests say the same few words over and over, it is asked once for each.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use foldhash::HashMap;
use serde::Serialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

/// How many spellings each thread remembers, of keys and of values, and of text how long.
const MAX_REMEMBERED: usize = 1024;
const MAX_REMEMBERED_BYTES: usize = 64;

thread_local! {
    static SPELLINGS: RefCell<Spellings> = RefCell::default();
}

/// Appends what `data` holds to `text`, as one document.
pub fn document<'de>(text: &mut String, data: impl Deserializer<'de>) {
    SPELLINGS.with_borrow_mut(|spellings| {
        let writer = Writer { text, spellings, after: After::Nothing, column: 0 };
        writer.deserialize(data).expect("data that JSON can hold can be written as YAML");
    });
}

#[derive(Default)]
struct Spellings {
    keys: HashMap<Box<str>, Box<str>>,
    values: HashMap<Box<str>, Box<str>>,
}

/// What the line holds so far.
#[derive(Clone, Copy, PartialEq)]
enum After {
    Nothing,
    Key,
    Dash,
}

/// Writes one value.
struct Writer<'a> {
    text: &'a mut String,
    spellings: &'a mut Spellings,
    after: After,
    /// Of the key or the dash.
    column: usize,
}

impl Writer<'_> {
    fn inner(&mut self, after: After, column: usize) -> Writer<'_> {
        Writer { text: self.text, spellings: self.spellings, after, column }
    }

    /// Moves to where a key or a dash goes.
    fn start_line(&mut self, is_first: bool, column: usize) {
        match (is_first, self.after) {
            (true, After::Dash) => return self.text.push(' '),
            (true, After::Key) => self.text.push('\n'),
            _ => {}
        }
        indent(self.text, column);
    }

    fn start_scalar(&mut self) {
        if self.after != After::Nothing {
            self.text.push(' ');
        }
    }

    fn literal<E>(mut self, literal: impl fmt::Display) -> Result<(), E> {
        self.start_scalar();
        self.text.push_str(&smol_str::format_smolstr!("{literal}\n"));
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Writer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, data: D) -> Result<(), D::Error> {
        data.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Writer<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.literal("null")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        self.literal(flag)
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.literal(number)
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.literal(number)
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.literal(spell(&number).trim_end())
    }

    fn visit_str<E>(mut self, value: &str) -> Result<(), E> {
        self.start_scalar();
        let spelling = || spell(&value);
        recall(self.text, self.column, &mut self.spellings.values, value, spelling);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let column = self.column + if self.after == After::Dash { 2 } else { 0 };
        let mut is_first = true;
        while items.next_element_seed(Item { list: &mut self, is_first, column })?.is_some() {
            is_first = false;
        }
        if is_first { self.literal("[]") } else { Ok(()) }
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        let column = self.column + if self.after == After::Nothing { 0 } else { 2 };
        let mut is_first = true;
        while let Some(Key(key)) = entries.next_key()? {
            self.start_line(std::mem::take(&mut is_first), column);
            let spelling = || {
                let entry = spell(&BTreeMap::from([(&key, 0)]));
                entry.strip_suffix(" 0\n").expect("an entry ends with its value").into()
            };
            recall(self.text, column, &mut self.spellings.keys, &key, spelling);
            entries.next_value_seed(self.inner(After::Key, column))?;
        }
        if is_first { self.literal("{}") } else { Ok(()) }
    }
}

#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

/// Writes a dash and a value, if the list turns out to have one more.
struct Item<'a, 'w> {
    list: &'a mut Writer<'w>,
    is_first: bool,
    column: usize,
}

impl<'de> DeserializeSeed<'de> for Item<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, data: D) -> Result<(), D::Error> {
        self.list.start_line(self.is_first, self.column);
        self.list.text.push('-');
        self.list.inner(After::Dash, self.column).deserialize(data)
    }
}

/// Appends the spelling of `word`, with any lines after its first moved right by `column`.
fn recall(
    text: &mut String,
    column: usize,
    known: &mut HashMap<Box<str>, Box<str>>,
    word: &str,
    spell: impl FnOnce() -> String,
) {
    if let Some(spelling) = known.get(word) {
        return text.push_str(spelling);
    }
    let spelling = spell();
    let mut lines = spelling.split_inclusive('\n');
    text.extend(lines.next());
    if word.len() <= MAX_REMEMBERED_BYTES && lines.clone().next().is_none() {
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        known.insert(word.into(), spelling.as_str().into());
    }
    for line in lines {
        indent(text, if line == "\n" { 0 } else { column });
        text.push_str(line);
    }
}

fn indent(text: &mut String, mut column: usize) {
    const SPACES: &str = "                                ";
    while column > SPACES.len() {
        text.push_str(SPACES);
        column -= SPACES.len();
    }
    text.push_str(&SPACES[..column]);
}

/// As a document by itself.
pub(super) fn spell(value: &impl Serialize) -> String {
    // A long line stays one line, so that it can be searched for and diffs stay small.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).expect("any scalar can be written")
}
