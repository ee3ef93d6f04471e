//! Finds the config file and reads it as forgivingly as PowerShell does.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::file::ConfigFile;
use crate::formats::document::readable_lines;
use crate::model::halt::Halt;
use crate::store::files;

pub const FILE_NAME: &str = "AgenticLoop.config.json";
const FOLDERS: [&str; 3] = ["", "scripts/agentic-loop", "Scripts/AgenticLoop"];

pub fn find(root: &Path) -> Option<PathBuf> {
    FOLDERS.iter().map(|folder| root.join(folder).join(FILE_NAME)).find(|path| path.exists())
}

pub fn schema() -> Value {
    let settings = schemars::generate::SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<ConfigFile>().to_value()
}

pub fn read(path: &Path, warnings: &mut Vec<String>) -> Result<ConfigFile, Halt> {
    let name = path.display();
    let missing =
        || Halt::bad_input(format!("{name} does not exist")).hint("correct --config, or run `agentic-loop init`");
    let text = readable_lines(&files::read_document(path, files::CONFIG_LIMIT)?.ok_or_else(missing)?.text);
    let options = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        allow_extended_string_escapes: false,
        ..Default::default()
    };
    let value: Value = jsonc_parser::parse_to_serde_value(&text, &options).map_err(|error| {
        let fix = if error.to_string().to_lowercase().contains("escape") {
            "in JSON, write a backslash as \\\\, or use / in paths"
        } else {
            "correct the JSON there; comments and trailing commas are allowed"
        };
        Halt::bad_input(format!("{name}: {error}")).hint(fix)
    })?;
    if !value.is_object() {
        return Err(Halt::bad_input(format!("{name}: expected a JSON object")).hint("for all defaults, write {}"));
    }
    let mut problems = Problems::default();
    let value = conform(value, &schema(), "", &mut problems);
    warnings.extend(problems.unknown.into_iter().map(|warning| format!("{name}: {warning}")));
    if let Some((key, problem, fix)) = problems.wrong {
        return Err(Halt::bad_input(format!("{name}: `{key}` {problem}")).hint(fix));
    }
    serde_path_to_error::deserialize(value).map_err(|error| {
        Halt::bad_input(format!("{name}: `{}`: {}", error.path(), error.inner()))
            .hint("correct the value, or remove the key")
    })
}

#[derive(Default)]
struct Problems {
    unknown: Vec<String>,
    /// The first key with a wrong value, what is wrong, and the fix.
    wrong: Option<(String, String, String)>,
}

/// Gives keys and names their proper case, drops comments and nulls, and checks types against the schema.
fn conform(value: Value, schema: &Value, path: &str, problems: &mut Problems) -> Value {
    let allows =
        |name: &str| schema["type"] == name || schema["type"].as_array().is_some_and(|all| all.contains(&name.into()));
    let names = allowed_names(schema);
    match value {
        Value::Object(map) if allows("object") => Value::Object(conform_keys(map, schema, path, problems)),
        Value::String(name) if allows("object") && allows("string") => serde_json::json!({ "name": name }),
        Value::Array(items) if allows("array") => {
            let items = items.into_iter().enumerate().filter(|(_, item)| !item.is_null());
            items.map(|(at, item)| conform(item, &schema["items"], &format!("{path}[{at}]"), problems)).collect()
        }
        Value::String(ref text)
            if let Some(name) = names.iter().find(|name| name.eq_ignore_ascii_case(text.trim())) =>
        {
            (*name).into()
        }
        Value::String(_) if allows("string") && names.is_empty() => value,
        Value::Bool(_) if allows("boolean") => value,
        Value::Number(ref number) if allows("number") && number.as_f64().is_some_and(|it| it >= 0.0) => value,
        // PowerShell writes whole numbers that came from arithmetic as 3.0.
        Value::Number(ref number)
            if allows("integer")
                && let Some(whole) = number.as_f64().filter(|it| *it >= 0.0 && it.fract() == 0.0) =>
        {
            (whole as u64).into()
        }
        _ => {
            let expected = match () {
                () if !names.is_empty() => format!("one of {}", names.join(", ")),
                () if allows("object") => "an object in { }".into(),
                () if allows("array") => "a list in [ ]".into(),
                () if allows("boolean") => "true or false, without quotes".into(),
                () if allows("integer") => "a whole number of 0 or more, without quotes".into(),
                () if allows("number") => "a number of 0 or more, without quotes".into(),
                () => "a string in quotes".into(),
            };
            let found = format!("cannot be {}", crate::formats::plain_text::clip(&value.to_string(), 60));
            problems.wrong.get_or_insert((path.to_owned(), found, format!("write {expected}")));
            value
        }
    }
}

fn allowed_names(schema: &Value) -> Vec<&str> {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let own = list("enum").chain([&schema["const"]]).filter_map(Value::as_str);
    own.chain(list("oneOf").chain(list("anyOf")).flat_map(allowed_names)).collect()
}

fn conform_keys(map: Map<String, Value>, schema: &Value, path: &str, problems: &mut Problems) -> Map<String, Value> {
    let known = || schema["properties"].as_object().into_iter().flatten();
    let full = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    let mut conformed = Map::new();
    for (key, value) in map.into_iter().filter(|(key, _)| !key.starts_with(['_', '$']) && !key.starts_with("//")) {
        match known().find(|(name, _)| name.eq_ignore_ascii_case(key.trim())) {
            Some(_) if value.is_null() => {}
            Some((name, property)) => {
                _ = conformed.insert(name.clone(), conform(value, property, &full(name), problems))
            }
            None => {
                let advice = nearest(&key, schema).map(|name| format!("; did you mean `{}`?", full(&name)));
                problems.unknown.push(format!("unknown key `{}` is ignored{}", full(&key), advice.unwrap_or_default()));
            }
        }
    }
    conformed
}

/// The most similar key of this section or of one inside it.
fn nearest(key: &str, schema: &Value) -> Option<String> {
    fn keys(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
        schema["properties"].as_object().into_iter().flatten()
    }
    let likeness = |name: &str| strsim::jaro_winkler(&key.to_lowercase(), &name.to_lowercase());
    let inner = keys(schema).flat_map(|(outer, section)| keys(section).map(move |(name, _)| (outer, name)));
    let inner = inner.map(|(outer, name)| (likeness(name) - 0.1, format!("{outer}.{name}")));
    let candidates = keys(schema).map(|(name, _)| (likeness(name), name.clone())).chain(inner);
    candidates.filter(|(score, _)| *score > 0.72).max_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, name)| name)
}
