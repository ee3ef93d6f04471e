//! Reads one task of a plan in JSON. Tools name its fields in many ways, so each field has a list of names.

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;

use super::parts::{PlanEntry, PlanTask};
use super::status::Progress;
use crate::formats::document::readable_lines;
use crate::formats::markdown::Edit;
use crate::formats::plain_text::one_line;
use crate::model::task::TaskState;

pub(super) const ID: &[&str] = &["id", "storyid", "taskid", "key"];
pub(super) const TITLE: &[&str] = &["title", "name", "summary", "story", "task", "description", "text", "criterion"];
pub(super) const GOAL: &[&str] = &["description", "goal", "story", "userstory"];
pub(super) const CRITERIA: &[&str] = &["acceptancecriteria", "criteria", "acceptance", "teststrategy", "steps"];
pub(super) const DEPENDENCIES: &[&str] =
    &["dependson", "dependencies", "depends", "deps", "blockedby", "requires", "prerequisites"];
/// These are true or false. The first that a task has decides, because tools that set one leave the others behind.
pub(super) const DONE_FLAGS: &[&str] =
    &["passes", "passed", "passing", "done", "completed", "complete", "isdone", "iscompleted"];
pub(super) const STATUS: &[&str] = &["status", "state"];

pub struct Story {
    pub entry: PlanEntry,
    pub priority: Option<f64>,
    pub doubts: Vec<String>,
}

/// Makes `depends_on`, `dependsOn` and `depends-on` the same key.
pub fn plain_key(key: &str) -> String {
    key.to_lowercase().replace(['_', '-', ' '], "")
}

/// `number` is the task's place in the file, counted from 1. It names a task that has no id.
pub fn read(text: &str, value: &Value<'_>, number: usize, line: usize) -> Result<Story, String> {
    let object = value.as_object().ok_or("is not an object")?;
    let title = first_text(object, TITLE).ok_or("its `title` is missing or empty")?;
    // A subtask that is cancelled or put off is neither asked for nor marked done.
    let is_wanted = |subtask: &&Object<'_>| !matches!(stated(subtask), Some(Progress::OnHold | Progress::Cancelled));
    let subtasks: Vec<&Object<'_>> = subtasks(object).filter(is_wanted).collect();
    let mut criteria: Vec<String> = fields(object, CRITERIA).flat_map(elements).filter_map(words).collect();
    criteria.extend(subtasks.iter().filter_map(|subtask| first_text(subtask, TITLE)));
    let task = PlanTask {
        id: first_text(object, ID).map_or(format!("item-{number}"), |id| one_line(&id)),
        title: one_line(&title),
        text: readable_lines(&text[value.start()..value.end()]),
        goal: first_text(object, GOAL).unwrap_or_default(),
        depends_on: fields(object, DEPENDENCIES).flat_map(elements).filter_map(dependency).collect(),
        criteria: if criteria.is_empty() { vec![title] } else { criteria },
        ..PlanTask::default()
    };
    let (state, doubt) = progress(object, &subtasks)?;
    let mut ticks = ticks(object);
    if ticks.is_empty() {
        ticks.push((object.start() + 1..object.start() + 1, " \"passes\": true,".into()));
    }
    ticks.extend(subtasks.iter().flat_map(|subtask| self::ticks(subtask)));
    let mut doubts: Vec<String> = doubt.into_iter().collect();
    doubts.extend(unknown_key(object).map(|key| format!("`{key}` is not read")));
    // A word such as "high" leaves the task in its place in the walk.
    let priority = first_text(object, &["priority"]).and_then(|priority| priority.parse().ok());
    let (span, progress) = (value.start()..value.end(), stated(object).filter(|progress| progress.state() == state));
    let entry = PlanEntry { task, line, span, state, progress, urgency: urgency(object), ticks };
    Ok(Story { entry, priority, doubts })
}

pub(super) fn subtasks<'a>(object: &'a Object<'a>) -> impl Iterator<Item = &'a Object<'a>> {
    fields(object, &["subtasks"]).flat_map(elements).filter_map(Value::as_object)
}

pub(super) fn stated(object: &Object<'_>) -> Option<Progress> {
    Progress::of(&first_text(object, STATUS)?)
}

pub(super) fn done_flag(object: &Object<'_>) -> Option<bool> {
    fields(object, DONE_FLAGS).find_map(|flag| Some(flag.as_boolean_lit()?.value))
}

/// Where tasks state no dependencies, their order in the file stands for those, and no priority may change it.
fn urgency(object: &Object<'_>) -> Option<u8> {
    fields(object, &["dependencies"]).next()?;
    let priority = first_text(object, &["priority"]).unwrap_or("medium".into()).to_lowercase();
    (0..).zip(["critical", "high", "medium", "low"]).find(|(_, word)| *word == priority).map(|(urgency, _)| urgency)
}

/// Yields the values of those of the `names` that the object has. Of a key that is written twice, the last counts.
fn fields<'a>(object: &'a Object<'a>, names: &'a [&str]) -> impl Iterator<Item = &'a Value<'a>> {
    let find = |name: &&str| object.properties.iter().rfind(|property| plain_key(property.name.as_str()) == *name);
    names.iter().filter_map(find).map(|property| &property.value)
}

/// A single value counts as a list of one.
fn elements<'a>(value: &'a Value<'a>) -> &'a [Value<'a>] {
    value.as_array().map_or(std::slice::from_ref(value), |array| &array.elements)
}

pub(super) fn first_text(object: &Object<'_>, names: &[&str]) -> Option<String> {
    fields(object, names).find_map(scalar)
}

pub(super) fn scalar(value: &Value<'_>) -> Option<String> {
    match value {
        Value::StringLit(text) if !text.value.trim().is_empty() => Some(text.value.to_string()),
        Value::NumberLit(number) => Some(number.value.to_owned()),
        _ => None,
    }
}

fn words(value: &Value<'_>) -> Option<String> {
    scalar(value).or_else(|| first_text(value.as_object()?, TITLE))
}

fn dependency(value: &Value<'_>) -> Option<String> {
    scalar(value).or_else(|| first_text(value.as_object()?, ID)).or_else(|| words(value))
}

/// Returns the task's state, and a remark if its marks are unknown or disagree.
fn progress(object: &Object<'_>, subtasks: &[&Object<'_>]) -> Result<(TaskState, Option<String>), String> {
    if let Some(passes) = fields(object, &["passes"]).next()
        && !matches!(passes, Value::BooleanLit(_) | Value::NullKeyword(_))
    {
        return Err("passes: invalid type; it must be true or false".into());
    }
    let status = first_text(object, STATUS);
    let stated = stated(object).map(Progress::state);
    let state = match (done_flag(object), stated) {
        (Some(true), _) | (None, Some(TaskState::Done)) => TaskState::Done,
        (_, Some(TaskState::Blocked)) => TaskState::Blocked,
        _ => TaskState::Open,
    };
    let is_done = state == TaskState::Done;
    let reading = if is_done { "done" } else { "not done" };
    let is_open = |subtask: &&Object<'_>| self::stated(subtask) == Some(Progress::Open);
    let doubt = match (status, stated) {
        (Some(status), None) => {
            Some(format!("the status \"{}\" is unknown, and is read as {reading}", one_line(&status)))
        }
        (_, Some(stated)) if (stated == TaskState::Done) != is_done => {
            Some(format!("the status disagrees with the flag beside it, by which the task is {reading}"))
        }
        _ if is_done && subtasks.iter().any(is_open) => Some("a task is read as done, though a subtask is open".into()),
        _ => None,
    };
    Ok((state, doubt))
}

/// Returns the edits that make each flag and status of the object say "done".
fn ticks(object: &Object<'_>) -> Vec<Edit> {
    let is_flag = |value: &&Value<'_>| matches!(value, Value::BooleanLit(_) | Value::NullKeyword(_));
    let is_unfinished = |value: &&Value<'_>| scalar(value).is_some_and(|it| Progress::of(&it) != Some(Progress::Done));
    let flags = fields(object, DONE_FLAGS).filter(is_flag).map(|flag| (flag, "true"));
    let statuses = fields(object, STATUS).filter(|status| scalar(status).is_some()).take(1);
    let edits = flags.chain(statuses.filter(is_unfinished).map(|status| (status, "\"done\"")));
    edits.map(|(value, done)| (value.start()..value.end(), done.to_owned())).collect()
}

/// Returns a key that seems to be about dependencies, and is none of the known ones.
fn unknown_key<'a>(object: &'a Object<'a>) -> Option<&'a str> {
    let filled =
        object.properties.iter().filter(|property| elements(&property.value).iter().any(|it| dependency(it).is_some()));
    filled.map(|property| property.name.as_str()).find(|key| {
        let key = plain_key(key);
        let is_about_order = ["depend", "prereq", "blocks", "after"].iter().any(|word| key.starts_with(word));
        is_about_order && !DEPENDENCIES.contains(&key.as_str())
    })
}
