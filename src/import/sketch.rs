//! A definition being written: YAML whose keys keep their order, laid out as a person would.

use indexmap::IndexMap;
use serde_json::Value;

use crate::yaml;

const WIDTH: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub enum Sketch {
    Value(Value),
    Map(Keys),
}

#[derive(Clone, Debug, Default)]
pub struct Keys(pub IndexMap<String, Sketch>);

/// The order of variables and of mounts is part of what they say.
impl PartialEq for Keys {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().eq(&other.0)
    }
}

impl Keys {
    /// Sets a key, unless the value is null or an empty map or list.
    pub fn offer(&mut self, key: &str, value: &Value) {
        let is_empty = value.as_object().is_some_and(|map| map.is_empty())
            || value.as_array().is_some_and(Vec::is_empty);
        if !value.is_null() && !is_empty {
            self.set(key, value.clone());
        }
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.into(), Sketch::Value(value.into()));
    }

    /// Sets a key to a map, unless that is empty.
    pub fn nest(&mut self, key: &str, keys: Self) {
        if !keys.0.is_empty() {
            self.0.insert(key.into(), Sketch::Map(keys));
        }
    }

    /// The keys of a JSON map, with the ones that name it first.
    pub fn of(map: &Value) -> Self {
        const FIRST: [&str; 8] = [
            "apiVersion",
            "kind",
            "metadata",
            "$patch",
            "$rename",
            "name",
            "groupName",
            "mountPath",
        ];
        let entries = map.as_object().into_iter().flatten();
        let mut keys: IndexMap<_, _> =
            entries.map(|(key, value)| (key.clone(), Sketch::Value(value.clone()))).collect();
        keys.sort_by_cached_key(|key, _| {
            FIRST.iter().position(|first| first == key).unwrap_or(FIRST.len())
        });
        Self(keys)
    }

    pub fn to_yaml(&self) -> String {
        self.block(0)
    }

    fn block(&self, indent: usize) -> String {
        let entry = |(key, value): (&String, &Sketch)| {
            value.after(&format!("{:indent$}{}:", "", word(key)), indent + 2)
        };
        self.0.iter().map(entry).collect()
    }
}

impl Sketch {
    /// This value after `start`, which is a key or a list's dash: on that line if it fits.
    fn after(&self, start: &str, indent: usize) -> String {
        if let Some(line) =
            self.flow(0).filter(|line| start.len() + line.len() < WIDTH || line.len() <= 2)
        {
            return format!("{start} {line}\n");
        }
        let body = match self {
            Self::Map(keys) => keys.block(indent),
            Self::Value(map @ Value::Object(_)) => Keys::of(map).block(indent),
            Self::Value(Value::Array(items)) => {
                let item = |item: &Value| {
                    Self::Value(item.clone()).after(&format!("{:indent$}-", ""), indent + 2)
                };
                items.iter().map(item).collect()
            }
            Self::Value(scalar) => {
                // As a map's value, so that a block of text comes with its indentation stated right.
                let entry = yaml::to_string(&serde_json::json!({"k": escaped(scalar)}));
                let margin = format!("\n{:1$}", "", indent - 2);
                let lines: Vec<_> = entry["k:".len()..].split_terminator('\n').collect();
                let indented = lines[1..].iter().map(|line| {
                    if line.trim().is_empty() && line.len() <= 2 {
                        "\n".into()
                    } else {
                        format!("{margin}{line}")
                    }
                });
                return format!("{start}{}{}\n", lines[0], indented.collect::<String>());
            }
        };
        match start.ends_with('-') {
            true => format!("{start} {}", body.trim_start()),
            false => format!("{start}\n{body}"),
        }
    }

    /// On one line, unless that would be hard to read.
    fn flow(&self, depth: usize) -> Option<String> {
        const DEEPEST: usize = 3;
        let map = |keys: &Keys| {
            let entries = keys
                .0
                .iter()
                .map(|(key, value)| Some(format!("{}: {}", word(key), value.flow(depth + 1)?)));
            Some(format!("{{{}}}", entries.collect::<Option<Vec<_>>>()?.join(", ")))
        };
        match self {
            Self::Value(text @ Value::String(string)) if depth > 0 && !string.contains('\n') => {
                Some(word(escaped(text).as_str()?))
            }
            Self::Value(Value::String(_)) => None,
            Self::Value(Value::Array(_) | Value::Object(_)) | Self::Map(_) if depth == DEEPEST => {
                None
            }
            Self::Value(Value::Array(items)) => {
                let items = items.iter().map(|item| Self::Value(item.clone()).flow(depth + 1));
                Some(format!("[{}]", items.collect::<Option<Vec<_>>>()?.join(", ")))
            }
            Self::Value(object @ Value::Object(_)) => map(&Keys::of(object)),
            // Groups and volumes read best with a line each.
            Self::Map(keys)
                if keys.0.values().all(|value| matches!(value, Self::Map(_)))
                    && depth == 0
                    && !keys.0.is_empty() =>
            {
                None
            }
            Self::Map(keys) => map(keys),
            Self::Value(scalar) => Some(scalar.to_string()),
        }
    }
}

/// Text that rayform will not take for an expression.
fn escaped(scalar: &Value) -> Value {
    scalar
        .as_str()
        .map_or_else(|| scalar.clone(), |text| text.replace("${{", "${{ '${{' }}").into())
}

/// One line of text as a key, or as a value between brackets.
fn word(text: &str) -> String {
    let is_tame =
        text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./$".contains(letter));
    match yaml::to_string(&text.into()).trim_end() {
        written if is_tame || written.starts_with('"') => written.into(),
        // It would be plain or a block, so it has nothing that JSON and YAML escape differently.
        _ => Value::from(text).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::json;

    use super::*;

    fn any_text(random: &mut Rng) -> String {
        let long = "long ".repeat(12);
        let pieces = [
            "a", " ", "  ", "\n", "\t", "-", ": ", "#", ",", "]", "'", "\"", "on", "1.10", "<<",
            "é", "\u{85}", "\u{7f}", &long,
        ];
        (0..random.usize(..5)).filter_map(|_| random.choice(pieces)).collect()
    }

    fn any_value(random: &mut Rng, depth: usize) -> Value {
        match random.u8(..if depth < 4 { 6 } else { 3 }) {
            0 => json!([null, true, 7, 0.5])[random.usize(..4)].clone(),
            1 | 2 => any_text(random).into(),
            3 => (0..random.usize(..4)).map(|_| any_value(random, depth + 1)).collect(),
            _ => (0..random.usize(..4))
                .map(|_| (any_text(random), any_value(random, depth + 1)))
                .collect(),
        }
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        let mut random = Rng::with_seed(1);
        for _ in 0..3000 {
            let value = json!({"a": any_value(&mut random, 0), "z": any_value(&mut random, 0)});
            let text = Keys::of(&value).to_yaml();
            assert_eq!(yaml::parse(&text), Ok(value), "{text}");
        }
    }
}
