//! Finds the config file and reads it as forgivingly as PowerShell does.
//!
//! serde alone would be too strict, and its errors too terse. So the JSON is first made to conform to the schema of
//! `ConfigFile`, which corrects letter case and words each mistake together with its fix.

use std::path::{Path, PathBuf};

use jsonc_parser::ast;
use serde_json::{Map, Value, json};

use super::file::ConfigFile;
use crate::formats::document::readable_lines;
use crate::formats::plain_text::clip;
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
    let Some(document) = files::read_document(path, files::CONFIG_LIMIT)? else {
        let halt = Halt::bad_input(format!("{name} does not exist"));
        return Err(halt.hint("correct --config, or have `init` write that file"));
    };
    let text = readable_lines(&document.text);
    let Some(object @ ast::Value::Object(_)) = parse(path, &text)? else {
        return Err(Halt::bad_input(format!("{name}: expected a JSON object")).hint("for all defaults, write {}"));
    };
    let mut problems = Problems::default();
    let value = conform(object, &schema(), "", &mut problems);
    warnings.extend(problems.unknown_keys.into_iter().map(|warning| format!("{name}: {warning}")));
    if let Some(WrongValue { key, found, expected }) = problems.first_wrong_value {
        return Err(Halt::bad_input(format!("{name}: `{key}` cannot be {found}")).hint(format!("write {expected}")));
    }
    if let Some(key) = problems.first_contradiction {
        return Err(Halt::bad_input(format!("{name}: `{key}` is set twice, to different values"))
            .hint("keep one, or make one list of two"));
    }
    serde_path_to_error::deserialize(value).map_err(|error| {
        Halt::bad_input(format!("{name}: `{}`: {}", error.path(), error.inner()))
            .hint("correct the value, or remove the key")
    })
}

/// A syntax tree keeps both of two keys with one name, where a map would keep the last.
fn parse<'a>(path: &Path, text: &'a str) -> Result<Option<ast::Value<'a>>, Halt> {
    let options = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        allow_extended_string_escapes: false,
        ..Default::default()
    };
    jsonc_parser::parse_to_ast(text, &Default::default(), &options).map(|tree| tree.value).map_err(|error| {
        let fix = if error.to_string().to_lowercase().contains("escape") {
            "in JSON, write a backslash as \\\\, or use / in paths"
        } else {
            "correct the JSON there; comments and trailing commas are allowed"
        };
        Halt::bad_input(format!("{}: {error}", path.display())).hint(fix)
    })
}

#[derive(Default)]
struct Problems {
    /// Each key that the schema lacks has a warning here.
    unknown_keys: Vec<String>,
    first_wrong_value: Option<WrongValue>,
    /// A key that has two values.
    first_contradiction: Option<String>,
}

struct WrongValue {
    key: String,
    found: String,
    expected: String,
}

/// Gives keys and names their proper case, drops comments and nulls, and checks types against the schema.
///
/// `path` says where `value` stands in the file, as in `buildMatrix.linux[0]`.
fn conform(value: ast::Value<'_>, schema: &Value, path: &str, problems: &mut Problems) -> Value {
    match value {
        ast::Value::Object(object) if allows(schema, "object") => {
            Value::Object(conform_keys(object, schema, path, problems))
        }
        ast::Value::Array(list) if allows(schema, "array") => {
            let mut conformed = Vec::new();
            for (index, item) in list.elements.into_iter().enumerate() {
                if item.as_null_keyword().is_none() {
                    conformed.push(conform(item, &schema["items"], &format!("{path}[{index}]"), problems));
                }
            }
            Value::Array(conformed)
        }
        _ => {
            let value = Value::from(value);
            if let Some(conformed) = conform_scalar(&value, schema) {
                return conformed;
            }
            let found = clip(&value.to_string(), 60).into_owned();
            let wrong = WrongValue { key: path.to_owned(), found, expected: expectation(schema) };
            problems.first_wrong_value.get_or_insert(wrong);
            value
        }
    }
}

/// Returns `None` when the schema does not allow the value.
fn conform_scalar(value: &Value, schema: &Value) -> Option<Value> {
    let names = allowed_names(schema);
    match value {
        // A bare string is short for an object that has only a name.
        Value::String(name) if allows(schema, "object") && allows(schema, "string") => Some(json!({ "name": name })),
        Value::String(text) if !names.is_empty() => {
            names.into_iter().find(|name| name.eq_ignore_ascii_case(text.trim())).map(Value::from)
        }
        Value::String(_) if allows(schema, "string") => Some(value.clone()),
        Value::Bool(_) if allows(schema, "boolean") => Some(value.clone()),
        Value::Number(number) => {
            let number = number.as_f64().filter(|number| *number >= 0.0)?;
            if allows(schema, "number") {
                Some(value.clone())
            } else if allows(schema, "integer") && number.fract() == 0.0 {
                // PowerShell writes whole numbers that came from arithmetic as 3.0.
                Some(Value::from(number as u64))
            } else {
                None
            }
        }
        _ => None,
    }
}

fn conform_keys(object: ast::Object<'_>, schema: &Value, path: &str, problems: &mut Problems) -> Map<String, Value> {
    let full_path = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    let mut conformed = Map::new();
    for ast::ObjectProp { name, value, .. } in object.properties {
        let key = name.into_string();
        let is_comment = key.starts_with(['_', '$']) || key.starts_with("//");
        if is_comment {
            continue;
        }
        let known = properties(schema).find(|(name, _)| name.eq_ignore_ascii_case(key.trim()));
        let Some((name, property)) = known.or_else(|| Some((&key, freely_named_section(&value, schema)?))) else {
            let mut warning = format!("unknown key `{}` is ignored", full_path(&key));
            if let Some(similar) = most_similar_key(&key, schema) {
                warning += &format!("; did you mean `{}`?", full_path(&similar));
            }
            if let Some(required) = required_key(schema) {
                warning += &format!(" (a section with a name of your own needs `{required}`)");
            }
            problems.unknown_keys.push(warning);
            continue;
        };
        if value.as_null_keyword().is_none() {
            let value = conform(value, property, &full_path(name), problems);
            add(&mut conformed, name, value, &full_path(name), problems);
        }
    }
    conformed
}

/// A section that is written twice counts as one, since people paste a message's or the manual's lines into the file.
fn add(section: &mut Map<String, Value>, key: &str, value: Value, path: &str, problems: &mut Problems) {
    match (section.get_mut(key), value) {
        (None, value) => {
            section.insert(key.to_owned(), value);
        }
        (Some(Value::Object(earlier)), Value::Object(later)) => {
            for (key, value) in later {
                add(earlier, &key, value, &format!("{path}.{key}"), problems);
            }
        }
        (Some(earlier), later) if *earlier == later => {}
        _ => {
            problems.first_contradiction.get_or_insert(path.to_owned());
        }
    }
}

/// Returns the schema of a section that the user may name. Without its required key, it is taken for a misspelling.
fn freely_named_section<'a>(value: &ast::Value<'_>, schema: &'a Value) -> Option<&'a Value> {
    let required = required_key(schema)?;
    let has_it = value.as_object()?.properties.iter().any(|it| it.name.as_str().trim().eq_ignore_ascii_case(required));
    has_it.then(|| &schema["additionalProperties"])
}

fn required_key(schema: &Value) -> Option<&str> {
    schema["additionalProperties"]["required"][0].as_str()
}

/// Words what the schema allows, to follow "write".
fn expectation(schema: &Value) -> String {
    let names = allowed_names(schema);
    if !names.is_empty() {
        return format!("one of {}", names.join(", "));
    }
    let words = if allows(schema, "object") {
        "an object in { }"
    } else if allows(schema, "array") && allows(schema, "string") {
        "a string in quotes, or a list of them in [ ]"
    } else if allows(schema, "array") {
        "a list in [ ]"
    } else if allows(schema, "boolean") {
        "true or false, without quotes"
    } else if allows(schema, "integer") {
        "a whole number of 0 or more, without quotes"
    } else if allows(schema, "number") {
        "a number of 0 or more, without quotes"
    } else {
        "a string in quotes"
    };
    words.to_owned()
}

fn allows(schema: &Value, json_type: &str) -> bool {
    match &schema["type"] {
        Value::Array(types) => types.iter().any(|allowed| allowed == json_type),
        allowed => allowed == json_type,
    }
}

/// Lists the names of an enum, however the schema spells it. Any other type has none.
fn allowed_names(schema: &Value) -> Vec<&str> {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let mut names: Vec<&str> = list("enum").filter_map(Value::as_str).collect();
    names.extend(schema["const"].as_str());
    for alternative in list("oneOf").chain(list("anyOf")) {
        names.extend(allowed_names(alternative));
    }
    names
}

/// Yields each key of an object's schema, with the schema of its value.
fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// Finds the key that was probably meant, in this section or in one inside it.
fn most_similar_key(key: &str, schema: &Value) -> Option<String> {
    const LEAST_SIMILARITY: f64 = 0.72;
    const PENALTY_FOR_INNER_SECTION: f64 = 0.1;
    let similarity = |name: &str| strsim::jaro_winkler(&key.to_lowercase(), &name.to_lowercase());
    let mut candidates: Vec<(f64, String)> =
        properties(schema).map(|(name, _)| (similarity(name), name.clone())).collect();
    for (section, section_schema) in properties(schema) {
        for (name, _) in properties(section_schema) {
            candidates.push((similarity(name) - PENALTY_FOR_INNER_SECTION, format!("{section}.{name}")));
        }
    }
    let (score, best) = candidates.into_iter().max_by(|(left, _), (right, _)| left.total_cmp(right))?;
    (score > LEAST_SIMILARITY).then_some(best)
}
