//! `prd.json`: user stories in order of priority, done when `passes` is true.

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde::Deserialize;

use super::{Entry, Mistake, Plan, PlanTask, Style};
use crate::formats::document::readable_lines;
use crate::formats::plain_text::one_line;
use crate::model::task::TaskState;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Story {
    id: Option<serde_json::Value>,
    title: String,
    description: Option<String>,
    acceptance_criteria: Option<Vec<String>>,
    depends_on: Option<Vec<String>>,
    priority: Option<f64>,
    passes: Option<bool>,
}

pub fn parse(text: &str) -> Result<Plan, Mistake> {
    let parsed =
        jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default()).map_err(|error| {
            Mistake { line: error.line_display(), problem: error.kind().to_string(), fix: "correct the JSON" }
        })?;
    let stories = parsed.value.as_ref().and_then(Value::as_object).and_then(|root| root.get_array("userStories"));
    let (mut entries, mut line, mut counted) = (Vec::new(), 1, 0);
    for (index, value) in stories.iter().flat_map(|stories| &stories.elements).enumerate() {
        line += text[std::mem::replace(&mut counted, value.start())..value.start()].matches('\n').count();
        let wrong = |problem: String| Mistake {
            line,
            problem: format!("user story {}: {problem}", index + 1),
            fix: "a story has an `id`, a `title`, a list of `acceptanceCriteria`, a numeric `priority`, \
                  and `passes` as true or false",
        };
        let object = value.as_object().ok_or_else(|| wrong("is not an object".into()))?;
        let written = readable_lines(&text[value.start()..value.end()]);
        let json: serde_json::Value = jsonc_parser::parse_to_serde_value(&written, &ParseOptions::default())
            .map_err(|error| wrong(error.kind().to_string()))?;
        let story: Story = serde_path_to_error::deserialize(json).map_err(|error| wrong(error.to_string()))?;
        if story.title.trim().is_empty() {
            return Err(wrong("its `title` is empty".into()));
        }
        let id = story.id.map(|id| id.as_str().map_or(id.to_string(), one_line));
        let criteria = story.acceptance_criteria.filter(|criteria| !criteria.is_empty());
        let task = PlanTask {
            id: id.filter(|id| !id.is_empty()).unwrap_or(format!("item-{}", index + 1)),
            title: one_line(&story.title),
            text: written,
            goal: story.description.unwrap_or_default(),
            depends_on: story.depends_on.unwrap_or_default(),
            criteria: criteria.unwrap_or(vec![story.title]),
            ..PlanTask::default()
        };
        let state = if story.passes == Some(true) { TaskState::Done } else { TaskState::Open };
        entries.push((story.priority.unwrap_or(f64::INFINITY), Entry { task, line, state, ticks: vec![tick(object)] }));
    }
    entries.sort_by(|left, right| left.0.total_cmp(&right.0));
    Ok(Plan { style: Style::Prd, entries: entries.into_iter().map(|(_, entry)| entry).collect() })
}

fn tick(story: &Object<'_>) -> (std::ops::Range<usize>, String) {
    // Of a key that is written twice, the last counts.
    match story.properties.iter().rfind(|property| property.name.as_str() == "passes") {
        Some(passes) => (passes.value.start()..passes.value.end(), "true".into()),
        None => (story.start() + 1..story.start() + 1, " \"passes\": true,".into()),
    }
}
