//! Nodes as minijinja sees them, for expressions and templates alike.

use std::cell::RefCell;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};

use crate::yaml::{self, Data, Entry, MAX_DEPTH, Node};

/// Instructions that one expression or template may take; the built-in templates need a few hundred.
const FUEL: u64 = 1_000_000;
/// The largest value that an expression or a template may give, by [`Node::size`].
pub const MAX_BYTES: usize = 16 << 20;
/// Reserved by Unicode for a program's internal use. Templates mark what they print with it.
pub const MARK: &str = "\u{fdd0}";

pub fn is_marked(text: &str) -> bool {
    !text.is_ascii() && text.contains(MARK)
}

pub fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.set_debug(true);
    // With it, a loop could nest a value deeply enough to overflow the stack.
    environment.remove_global("namespace");
    environment.add_filter("tojson", |value: &Value| Ok(json(value)?.to_string()));
    environment.add_filter("toyaml", |value: &Value| Ok(yaml::to_string(&json(value)?)));
    environment
}

fn json(value: &Value) -> Result<serde_json::Value, Error> {
    let node = node(value)?;
    charge(node.size(MAX_BYTES).bytes)?;
    Ok(node.to_json())
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

pub fn reason(error: &Error) -> String {
    match error.kind() {
        ErrorKind::OutOfFuel => format!("it is too much work, past the limit of {FUEL} steps"),
        kind => error.detail().map_or_else(|| kind.to_string(), str::to_owned),
    }
}

/// minijinja's scalars cannot carry a place or a spelling, so those are noted on the side.
#[derive(Default)]
struct Notes {
    /// The scalar that was handed out last, which is the one printed by `{{ a.b }}`.
    last: Option<(Value, Node)>,
    /// The ambiguous literals that were handed out.
    ambiguous: Vec<Node>,
    /// How much was taken back, roughly.
    bytes: usize,
}

thread_local! {
    static NOTES: RefCell<Notes> = RefCell::default();
}

/// Runs `evaluate` on `context`. A literal such as `1.10` or `no` may be meant as text or not,
/// so if one is used, both readings are tried, and they must not lead to different results.
pub fn evaluate(
    context: &Node,
    evaluate: impl Fn(Value) -> Result<Node, Error>,
) -> Result<Node, Error> {
    let run = |as_text| {
        NOTES.take();
        evaluate(View { node: context.clone(), as_text }.into_value())
    };
    let by_meaning = run(false);
    let ambiguous = NOTES.take().ambiguous;
    let Some(first) = ambiguous.first() else { return by_meaning };
    match (by_meaning, run(true)) {
        (Ok(by_meaning), Ok(as_text)) => {
            reconcile(&by_meaning, &as_text, &ambiguous).ok_or_else(|| ambiguity(first))
        }
        (by_meaning, as_text) => by_meaning.or(as_text),
    }
}

fn ambiguity(literal: &Node) -> Error {
    let (typed, meaning) =
        (literal.as_str().unwrap_or_default(), literal.literal().unwrap_or_default());
    let advice =
        if meaning.is_boolean() { format!("write {meaning}") } else { "use `| float`".into() };
    invalid(format!(
        "the result depends on whether `{typed}` is text or {meaning}; quote it, or {advice}"
    ))
}

/// The result with literals spelt as typed, if spelling is all that the readings differ in.
fn reconcile(by_meaning: &Node, as_text: &Node, ambiguous: &[Node]) -> Option<Node> {
    if let (Some(meant), Some(typed)) = (by_meaning.as_str(), as_text.as_str()) {
        let respell = |text: &str| {
            ambiguous.iter().fold(text.to_owned(), |text, literal| {
                let meaning = View { node: literal.clone(), as_text: false }.scalar();
                text.replace(literal.as_str().unwrap_or_default(), &meaning.to_string())
            })
        };
        return match by_meaning.literal() {
            Some(meaning) => Some(Node::unquoted(typed).at(as_text.at))
                .filter(|it| it.literal() == Some(meaning)),
            None => respell(typed).eq_ignore_ascii_case(&respell(meant)).then(|| as_text.clone()),
        };
    }
    let mut pairs = by_meaning.children().zip(as_text.children());
    let mut agree = std::mem::discriminant(&by_meaning.data)
        == std::mem::discriminant(&as_text.data)
        && by_meaning.children().count() == as_text.children().count()
        && by_meaning.keys().eq(as_text.keys());
    let merged = as_text.with_children(|_, _| {
        let child = pairs.next().and_then(|(meant, typed)| reconcile(meant, typed, ambiguous));
        agree &= child.is_some();
        child
    });
    agree.then(|| merged.unwrap_or_else(|| as_text.clone()))
}

/// What minijinja computed. A value that it only passed through is given back as it was written.
pub fn node(value: &Value) -> Result<Node, Error> {
    let last = NOTES.with_borrow_mut(|notes| notes.last.take());
    match last {
        Some((given, node)) if given.kind() == value.kind() && given == *value => {
            charge(node.size(0).bytes).map(|()| node)
        }
        _ => convert(value, 0),
    }
}

fn charge(more: usize) -> Result<(), Error> {
    let bytes = NOTES.with_borrow_mut(|notes| {
        notes.bytes += more;
        notes.bytes
    });
    if bytes > MAX_BYTES {
        return Err(invalid(format!("the result is larger than {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

fn convert(value: &Value, depth: usize) -> Result<Node, Error> {
    charge(size_of::<Node>() + value.as_str().map_or(0, str::len))?;
    if let Some(view) = value.downcast_object_ref::<View>() {
        return Ok(view.node.clone());
    }
    let inner = |value: &Value| convert(value, depth + 1);
    Ok(match value.kind() {
        _ if depth > MAX_DEPTH => return Err(invalid("the result is nested too deeply")),
        ValueKind::None => Node::default(),
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => Node::unquoted(&value.to_string()),
        ValueKind::String => Node::text(value.as_str().unwrap_or_default()),
        ValueKind::Seq | ValueKind::Iterable => {
            Node::list(value.try_iter()?.map(|item| inner(&item)).collect::<Result<_, _>>()?)
        }
        ValueKind::Map => {
            let entry =
                |key: Value| Ok(Entry::new(key.to_string(), inner(&value.get_item(&key)?)?));
            Node::map(value.try_iter()?.map(entry).collect::<Result<_, Error>>()?)
        }
        ValueKind::Undefined => return Err(ErrorKind::UndefinedError.into()),
        kind => return Err(invalid(format!("YAML cannot hold this {kind}"))),
    })
}

#[derive(Debug)]
struct View {
    node: Node,
    /// How ambiguous literals are read.
    as_text: bool,
}

impl View {
    fn into_value(self) -> Value {
        match &self.node.data {
            Data::Null => ().into(),
            Data::List(_) | Data::Map(_) => Value::from_object(self),
            Data::Text(text) if is_marked(text) => invalid("text holds U+FDD0").into(),
            Data::Text(_) | Data::Literal(_) => NOTES.with_borrow_mut(|notes| {
                let value = self.scalar();
                if self.is_ambiguous() && !notes.ambiguous.contains(&self.node) {
                    notes.ambiguous.push(self.node.clone());
                }
                notes.last = Some((value.clone(), self.node));
                value
            }),
        }
    }

    /// `True` and `FALSE` are taken at their word.
    fn is_ambiguous(&self) -> bool {
        let spells = |word| self.node.as_str().is_some_and(|it| it.eq_ignore_ascii_case(word));
        self.node.is_ambiguous() && !spells("true") && !spells("false")
    }

    fn scalar(&self) -> Value {
        match self.node.literal().filter(|_| !(self.as_text && self.is_ambiguous())) {
            Some(meaning) => match meaning.as_u64() {
                Some(whole) => whole.into(),
                None => minijinja::value::Serde(meaning).into(),
            },
            None => self.node.as_str().into(),
        }
    }

    fn child(&self, node: &Node) -> Value {
        Self { node: node.clone(), as_text: self.as_text }.into_value()
    }
}

impl Object for View {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.node.is_list() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str() {
            Some(key) => self.get_value_by_str(key),
            None if self.node.is_map() => self.get_value_by_str(&key.to_string()),
            None => Some(self.child(self.node.items().get(key.as_usize()?)?)),
        }
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        Some(self.child(&self.node.entry(key)?.value))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.node.is_list() {
            true => Enumerator::Seq(self.node.items().len()),
            false => Enumerator::Values(
                self.node.keys().map(|key| self.child(&Node::text(key))).collect(),
            ),
        }
    }
}
