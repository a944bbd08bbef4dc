//! JSON Schemas for editors, from the shapes that check the files.

use serde_json::{Value, json};

use super::keys::{ENVIRONMENT_FILE, HEADER, KINDS, PROJECT_FILE, WORKLOAD_FILE, of_kind};
use super::shape::{Key, Shape, all};
use crate::policy::Policy;
use crate::ray::RayKind;

pub fn policy() -> Value {
    let settings = schemars::generate::SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<Policy>().to_value()
}

/// The kinds of file that have a JSON Schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum FileKind {
    /// workloads/**/*.yaml
    Workload,
    /// environments/*.yaml
    Environment,
    /// rayform.yaml
    Project,
}

impl FileKind {
    pub const ALL: [Self; 3] = [Self::Workload, Self::Environment, Self::Project];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Workload => "workload",
            Self::Environment => "environment",
            Self::Project => "project",
        }
    }

    pub fn schema(self) -> Value {
        let mut schema = match self {
            Self::Environment => record_schema(ENVIRONMENT_FILE, false),
            Self::Project => record_schema(PROJECT_FILE, false),
            Self::Workload => workload_schema(),
        };
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        schema["title"] = format!("rayform {}", self.as_str()).into();
        schema
    }
}

fn workload_schema() -> Value {
    let mut short = record_schema(WORKLOAD_FILE, false);
    let keys_of = |name: &&str| {
        let keys = all(of_kind(RayKind::named(name)?)).chain(HEADER).map(|key| key.name);
        Some(json!({
            "if": {"properties": {"kind": {"const": name}}},
            "then": {"propertyNames": {"enum": keys.collect::<Vec<_>>()}},
        }))
    };
    short["allOf"] = KINDS.iter().filter_map(keys_of).collect();
    short["required"] = json!(["kind"]);
    json!({"if": {"required": ["apiVersion"]}, "then": {"required": ["kind"]}, "else": short})
}

impl Shape {
    fn schema(&self) -> Value {
        match self {
            Self::Any => json!({}),
            Self::Text => json!({"type": ["string", "number", "boolean", "null"]}),
            Self::Duration => json!({"type": ["string", "integer", "null"]}),
            Self::Flag => or_expression("boolean", json!({})),
            Self::Count => or_expression("integer", json!({"minimum": 0})),
            Self::OneOf(words) => {
                json!({"anyOf": [{"enum": words}, or_expression("null", json!({}))]})
            }
            Self::List(item) => {
                json!({"if": {"type": "array"}, "then": {"items": item.schema()}, "else": item.schema()})
            }
            Self::Map(value) => {
                or_expression("object", json!({"additionalProperties": value.schema()}))
            }
            Self::Record(keys) => record_schema(keys, false),
            Self::Open(keys) => record_schema(keys, true),
            Self::Either(short, long) => {
                json!({"if": {"type": "object"}, "then": long.schema(), "else": short.schema()})
            }
            Self::Typed(schema) => schema(),
        }
    }
}

fn record_schema(keys: &'static [&'static [Key]], open: bool) -> Value {
    let property = |key: &Key| {
        let mut schema = key.shape.schema();
        schema["description"] = key.about.into();
        (key.name, schema)
    };
    let properties: Value = all(keys).map(property).collect();
    or_expression("object", json!({"properties": properties, "additionalProperties": open}))
}

/// Null, which removes a value, and an expression are allowed everywhere.
fn or_expression(kind: &str, mut schema: Value) -> Value {
    schema["type"] =
        if kind == "null" { json!([kind, "string"]) } else { json!([kind, "null", "string"]) };
    schema["pattern"] = r"\$\{\{".into();
    schema
}
