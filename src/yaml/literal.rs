//! Which unquoted words are booleans and numbers, by the rules of kubectl's YAML 1.1 reader.

use std::borrow::Cow;

use serde_json::{Number, Value};

pub fn is_null(word: &str) -> bool {
    matches!(word, "" | "~" | "null" | "Null" | "NULL")
}

/// The boolean or number that an unquoted word stands for, if any.
pub fn meaning(word: &str) -> Option<Value> {
    match word {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => {
            Some(true.into())
        }
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => {
            Some(false.into())
        }
        _ if word.starts_with(|first| matches!(first, '0'..='9' | '+' | '-' | '.')) => {
            let digits =
                if word.contains('_') { word.replace('_', "").into() } else { Cow::from(word) };
            integer(&digits).or_else(|| float(&digits)).map(Value::Number)
        }
        _ => None,
    }
}

/// Whether a word stands for a boolean or a number that would be spelt otherwise.
pub fn is_ambiguous(word: &str) -> bool {
    meaning(word).is_some_and(|meaning| match meaning.as_u64() {
        Some(whole) => itoa::Buffer::new().format(whole) != word,
        None => smol_str::format_smolstr!("{meaning}") != word,
    })
}

fn integer(word: &str) -> Option<Number> {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Number::from_i128(if word.starts_with('-') { -size } else { size })
}

fn float(word: &str) -> Option<Number> {
    /// Up to here, every whole number has an exact float.
    const EXACT: f64 = (1u64 << 53) as f64;
    let float: f64 = word.parse().ok()?;
    // kubectl sends JSON, in which `1e3` and `1.0` arrive as whole numbers.
    if float.fract() == 0.0 && float.abs() <= EXACT {
        return Some((float as i64).into());
    }
    Number::from_f64(float)
}
