//! All reading and writing of YAML. Reading gives what kubectl would read, and writing quotes
//! every string that some YAML reader would take for anything else.

mod data;
mod literal;
mod node;
mod read;

use serde::Serialize;
use serde_json::Value;

pub use self::node::{Data, Entry, Node, Origin, Place, Size, Text};
pub use self::read::{MAX_DEPTH, Section, duplicate, read, sections};
use crate::json::Json;

/// Text that is not valid YAML, or is past a limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {}: {message}", at.line)]
pub struct Error {
    pub message: String,
    pub hint: Option<&'static str>,
    pub at: Place,
}

/// Reads one document. Text with none is null.
pub fn parse(text: &str) -> Result<Value, Error> {
    Ok(read_one(text, Origin::Generated)?.to_json())
}

/// Reads every document that is not empty.
pub fn parse_all(text: &str) -> Result<Vec<Value>, Error> {
    Ok(read(Section::whole(text), Origin::Generated)?.iter().map(Node::to_json).collect())
}

/// Reads one document, with the place of every value.
pub fn read_one(text: &str, origin: Origin) -> Result<Node, Error> {
    let mut documents = read(Section::whole(text), origin)?.into_iter();
    let first = documents.next().unwrap_or_default();
    match documents.next() {
        None => Ok(first),
        Some(second) => Err(Error {
            message: "a second document starts here, where only one is expected".into(),
            hint: Some("remove the `---` above it"),
            at: second.at,
        }),
    }
}

/// Writes one document, with no `---` before it.
pub fn to_string(value: &Value) -> String {
    let mut text = String::new();
    write(&mut text, value);
    text
}

/// Appends one document to `text`, without building a tree of it first.
pub fn write_json(text: &mut String, json: &Json) {
    let mut reader = serde_json::Deserializer::from_str(json.as_str());
    write(text, &serde_transcode::Transcoder::new(&mut reader));
}

fn write(text: &mut String, value: &impl Serialize) {
    // A long line stays one line, so that it can be searched for and diffs stay small.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_fmt_writer_with_options(text, value, options)
        .expect("data that JSON can hold can be written as YAML");
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        let cases = json!({
            "0777": 511, "0o777": 511, "0x1F": 31, "0b11": 3, "-0x10": -16, "1_000": 1000,
            "1e3": 1000, "08": 8, "1_0.5": 10.5, "2.10": 2.1, ".5": 0.5, "+1": 1, "1.": 1,
            "18446744073709551615": 18446744073709551615u64,
            "yes": true, "On": true, "y": true, "N": false, "off": false, "~": null, "NULL": null,
            "yEs": "yEs", "1234e567": "1234e567", "12:30": "12:30", "2024-01-01": "2024-01-01",
            "1.2.3": "1.2.3", "500m": "500m", "inf": "inf", "+inf": "+inf", "0x": "0x", "_1": "_1",
            "'1'": "1", "!!str 1": "1", "!!int '1'": 1, "--1": "--1", "0x-1": "0x-1",
        });
        for (text, meaning) in cases.as_object().unwrap() {
            assert_eq!(&parse(&format!("key: {text}")).unwrap()["key"], meaning, "{text}");
        }
    }

    #[test]
    fn a_key_is_always_text() {
        assert_eq!(parse("{on: 1, 1.10: 2, n: 3}").unwrap(), json!({"on": 1, "1.10": 2, "n": 3}));
    }

    #[test]
    fn written_keys_beat_merged_ones_and_earlier_merges_beat_later() {
        let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]\n";
        assert_eq!(parse(text).unwrap()["c"], json!({"x": 3, "y": 1, "z": 2}));
    }

    #[test]
    fn files_as_editors_save_them_read_like_clean_ones() {
        let text = "\u{feff}# top\r\n---\r\n---\r\na: |\r\n  x\r\n  y\r\n...\r\n---\r\n# none\r\n";
        assert_eq!(parse_all(text).unwrap(), [json!({"a": "x\ny\n"})]);
        assert_eq!(parse("a: |\n  x"), parse("a: |\n  x\n"));
    }

    #[test]
    fn ambiguous_and_outsized_input_is_refused_with_its_line() {
        let bomb = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, level| {
            format!("{text}a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)
        });
        let cases = [
            ("a: 1\nb: 2\na: 3\n", "line 3: the key `a` is already set on line 1"),
            ("a: &a [*a]", "contains itself"),
            ("a: !Ref b", "takes for a tag"),
            ("[a]: b", "a key must be"),
            ("<<: 1", "`<<`"),
            ("a: 1\n---\nb: 1", "line 3: a second document"),
            (&format!("{}{}", "[".repeat(101), "]".repeat(101)), "100 levels"),
            (&bomb, "aliases"),
        ];
        for (text, expected) in cases {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn any_string_survives_as_key_and_value() {
        let pieces = [
            "on", "y", "0", "1", ".", "e", "-", "_", ":", " ", "#", "\n", "\r", "\t", "'", "\"",
            "\\", "~", "null", "0x", "{", "[", "*", "&", "!", "|", "<<", "---", "é", "\u{85}",
            "\u{2028}", "\u{feff}", "\0", "%", "?", ",",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String =
                (0..random.usize(0..5)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let value =
                json!({ text.as_str(): [text, {"key": text}, {}, [], [[{}]]], "empty": {} });
            let mut transcoded = String::new();
            write_json(&mut transcoded, &Json::new(&value));
            assert_eq!(transcoded, to_string(&value));
            assert_eq!(parse(&to_string(&value)).as_ref(), Ok(&value), "{}", to_string(&value));
        }
    }

    #[test]
    fn any_shape_survives() {
        fn any(random: &mut fastrand::Rng, depth: usize) -> Value {
            let size = random.usize(..3);
            match random.u8(..if depth == 0 { 1 } else { 4 }) {
                0 => {
                    let scalars = json!([null, true, -1, 0.5, 1e30, "a", "on", " a\n\nb", "a\n\n"]);
                    scalars[random.usize(..9)].clone()
                }
                1 => (0..size).map(|_| any(random, depth - 1)).collect(),
                _ => {
                    ["a", "b: c"][..size].iter().map(|key| (*key, any(random, depth - 1))).collect()
                }
            }
        }
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..3000 {
            let value = any(&mut random, 5);
            assert_eq!(parse(&to_string(&value)), Ok(value));
        }
        let long = "k".repeat(2000);
        let value = json!([{&long: {&long: [{&long: "a\nb"}]}}]);
        let deep = (0..30).fold(value, |value, _| json!({"a": value}));
        assert_eq!(parse(&to_string(&deep)), Ok(deep));
    }

    #[test]
    fn sections_read_like_the_whole_file() {
        let text = "# top\na: |\n  ---\n--- # two\nb: 1\n---x: 2\n...\n---\r\n\nc: [1]\n---";
        let places = |nodes: Vec<Node>| -> Vec<_> {
            nodes.iter().map(|node| (node.to_json(), node.at.line)).collect()
        };
        let parts = sections(text);
        assert_eq!(parts.len(), 4);
        let by_section = parts.into_iter().flat_map(|part| read(part, Origin::Workload).unwrap());
        let whole = read(Section::whole(text), Origin::Workload).unwrap();
        assert_eq!(places(by_section.collect()), places(whole));
    }
}
