//! Puts all that a task in JSON says about its work into Markdown, whatever its tool calls the fields.

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::{CollectOptions, ParseOptions};

use super::status::Progress;
use super::story::{self, CRITERIA, DEPENDENCIES, DONE_FLAGS, GOAL, ID, STATUS, TITLE, first_text, plain_key, scalar};
use crate::formats::pattern;
use crate::formats::plain_text::one_line;

/// These are about the tool's own handling of a task, and say nothing to whoever does it.
const BOOKKEEPING: &[&str] = &[
    "subtasks",
    "priority",
    "parentid",
    "parenttaskid",
    "previousstatus",
    "complexity",
    "complexityscore",
    "recommendedsubtasks",
    "expansionprompt",
    "createdat",
    "updatedat",
    "completedat",
    "metadata",
];

/// `story` is the text of a task of a plan in JSON.
pub fn describe(story: &str) -> String {
    let tree = jsonc_parser::parse_to_ast(story, &CollectOptions::default(), &ParseOptions::default());
    match tree.ok().and_then(|tree| tree.value) {
        Some(Value::Object(object)) => paragraphs(&object).join("\n\n"),
        _ => story.to_owned(),
    }
}

fn paragraphs(object: &Object<'_>) -> Vec<String> {
    let title = first_text(object, TITLE);
    let mut found = Vec::new();
    for property in &object.properties {
        let (key, value) = (plain_key(property.name.as_str()), &property.value);
        let is_among = |keys: &[&str]| keys.contains(&key.as_str());
        let is_the_title = is_among(TITLE) && scalar(value) == title;
        let text = text_of(value);
        if text.is_empty()
            || is_the_title
            || [ID, DEPENDENCIES, DONE_FLAGS, STATUS, BOOKKEEPING].into_iter().any(is_among)
        {
            continue;
        }
        let gap = if is_among(CRITERIA) || value.as_array().is_some() || text.contains('\n') { "\n" } else { " " };
        found.push(if is_among(GOAL) { text } else { format!("{}:{gap}{text}", label(property.name.as_str())) });
    }
    let subtasks: Vec<String> = story::subtasks(object).map(subtask).collect();
    found.extend((!subtasks.is_empty()).then(|| format!("Subtasks:\n{}", subtasks.join("\n"))));
    found
}

fn subtask(object: &Object<'_>) -> String {
    let title = one_line(&first_text(object, TITLE).unwrap_or_default());
    let progress = if story::done_flag(object) == Some(true) { Some(Progress::Done) } else { story::stated(object) };
    let first_line = match progress {
        Some(Progress::Done | Progress::InReview) => format!("[x] {title}"),
        Some(Progress::OnHold) => return format!("- Put off, so leave it out: {title}"),
        Some(Progress::Cancelled) => return format!("- Cancelled, so leave it out: {title}"),
        Some(Progress::Open) | None => format!("[ ] {title}"),
    };
    list_item(&[vec![first_line], paragraphs(object)].concat().join("\n"))
}

fn text_of(value: &Value<'_>) -> String {
    let lines: Vec<String> = match value {
        Value::Array(array) => {
            array.elements.iter().map(text_of).filter(|text| !text.is_empty()).map(|text| list_item(&text)).collect()
        }
        Value::Object(object) => {
            let fields = object.properties.iter().map(|property| (property.name.as_str(), text_of(&property.value)));
            fields.filter(|(_, text)| !text.is_empty()).map(|(key, text)| format!("{}: {text}", label(key))).collect()
        }
        Value::BooleanLit(flag) => vec![flag.value.to_string()],
        _ => scalar(value).iter().map(|text| text.trim().to_owned()).collect(),
    };
    lines.join("\n")
}

fn list_item(text: &str) -> String {
    format!("- {}", text.replace('\n', "\n  "))
}

/// Turns `testStrategy` and `test_strategy` into `Test strategy`.
fn label(key: &str) -> String {
    let words = pattern!(r"(\p{Ll})(\p{Lu})").replace_all(key, "$1 $2").replace(['_', '-'], " ").to_lowercase();
    let mut letters = words.trim().chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
