//! Reads a `prd.json`. Its user stories are walked in order of priority, and one is done when `passes` is true.

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde::Deserialize;

use super::{Entry, Mistake, Plan, PlanTask, Style};
use crate::formats::document::readable_lines;
use crate::formats::markdown::Edit;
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

const STORY_FORMAT: &str = "a story has an `id`, a `title`, a list of `acceptanceCriteria`, a numeric `priority`, \
                            and `passes` as true or false";

pub fn parse(text: &str) -> Result<Plan, Mistake> {
    // The syntax tree has the byte offsets that marking a story done needs.
    let tree = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
    let tree = tree.map_err(|error| Mistake {
        line: error.line_display(),
        problem: error.kind().to_string(),
        fix: "correct the JSON",
    })?;
    let root = tree.value.as_ref().and_then(Value::as_object);
    let stories = root.and_then(|root| root.get_array("userStories")).map_or(&[][..], |array| &array.elements);

    let mut ranked = Vec::new();
    let mut line = 1;
    let mut counted_up_to = 0;
    for (value, number) in stories.iter().zip(1..) {
        line += text[counted_up_to..value.start()].matches('\n').count();
        counted_up_to = value.start();
        let wrong =
            |problem: String| Mistake { line, problem: format!("user story {number}: {problem}"), fix: STORY_FORMAT };

        let object = value.as_object().ok_or_else(|| wrong("is not an object".into()))?;
        let written = readable_lines(&text[value.start()..value.end()]);
        let story = Story::parse(&written).map_err(wrong)?;
        let priority = story.priority.unwrap_or(f64::INFINITY);
        let state = if story.passes == Some(true) { TaskState::Done } else { TaskState::Open };
        let entry = Entry { task: story.into_task(number, written), line, state, ticks: vec![tick(object)] };
        ranked.push((priority, entry));
    }
    ranked.sort_by(|(left, _), (right, _)| left.total_cmp(right));
    Ok(Plan { style: Style::Prd, entries: ranked.into_iter().map(|(_, entry)| entry).collect() })
}

impl Story {
    fn parse(text: &str) -> Result<Self, String> {
        let json: serde_json::Value = jsonc_parser::parse_to_serde_value(text, &ParseOptions::default())
            .map_err(|error| error.kind().to_string())?;
        let story: Self = serde_path_to_error::deserialize(json).map_err(|error| error.to_string())?;
        if story.title.trim().is_empty() {
            return Err("its `title` is empty".into());
        }
        Ok(story)
    }

    /// `number` is the story's place in the file, counted from 1. It names a story that has no id.
    fn into_task(self, number: usize, text: String) -> PlanTask {
        let id = match self.id {
            Some(serde_json::Value::String(id)) => one_line(&id),
            Some(other) => other.to_string(),
            None => String::new(),
        };
        let criteria = self.acceptance_criteria.unwrap_or_default();
        PlanTask {
            id: if id.is_empty() { format!("item-{number}") } else { id },
            title: one_line(&self.title),
            text,
            goal: self.description.unwrap_or_default(),
            depends_on: self.depends_on.unwrap_or_default(),
            criteria: if criteria.is_empty() { vec![self.title] } else { criteria },
            ..PlanTask::default()
        }
    }
}

/// Returns the edit that sets `passes` to true, or adds it after the opening brace.
fn tick(story: &Object<'_>) -> Edit {
    // Of a key that is written twice, the last counts.
    match story.properties.iter().rfind(|property| property.name.as_str() == "passes") {
        Some(passes) => (passes.value.start()..passes.value.end(), "true".into()),
        None => (story.start() + 1..story.start() + 1, " \"passes\": true,".into()),
    }
}
