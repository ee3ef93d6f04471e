//! Finds the lines of a Markdown plan that look like a task or a dependency, and were not read as one.

use super::headings::task_heading;
use super::parts::{Doubt, Plan, Style};
use super::status;
use crate::formats::markdown::{self, Context, Line};
use crate::formats::pattern;
use crate::formats::task_fields::{DEPENDENCY_LABELS, field, is_none};
use crate::model::task::TaskState;

pub fn find(text: &str, plan: &Plan) -> Vec<Doubt> {
    let lines: Vec<Line<'_>> = markdown::lines(text).filter(|line| !line.is_blank()).collect();
    let mut doubts = Vec::new();
    for (position, line) in lines.iter().enumerate() {
        let following = &plan.entries[plan.entries.partition_point(|entry| entry.span.end <= line.start)..];
        let owner = following.first().filter(|entry| entry.span.start <= line.start);
        let text = match owner {
            _ if line.context == Context::Example => hidden_task(line, plan),
            Some(entry) if entry.line == line.number => None,
            Some(_) => in_a_task(line),
            None if plan.style == Style::CheckList && has_items_under_it(&lines[position..]) => None,
            None => outside_any_task(line),
        };
        doubts.extend(text.map(|text| Doubt { line: line.number, text: text.to_owned() }));
    }
    let unclosed = markdown::unclosed_line(text);
    doubts.extend(unclosed.map(|line| Doubt { line, text: "a code fence or a comment never ends".into() }));
    doubts
}

/// Fences inside fences can make a real task look like an example.
fn hidden_task(line: &Line<'_>, plan: &Plan) -> Option<&'static str> {
    let (id, _) = task_heading(line.content().strip_prefix('#')?)?;
    let is_missing = plan.style != Style::CheckList && plan.position(&id?).is_none();
    is_missing.then_some("a task's heading is inside a code fence or a comment, so it is not walked")
}

fn in_a_task(line: &Line<'_>) -> Option<&'static str> {
    is_task_in_bold(line).then_some("a task is not a heading, so it is read as part of the one above it")
}

fn outside_any_task(line: &Line<'_>) -> Option<&'static str> {
    let has_open_box = line.checkbox().is_some_and(|checkbox| checkbox.state != TaskState::Done);
    let is_dependency =
        field(line).is_some_and(|(label, value)| DEPENDENCY_LABELS.contains(&label.as_str()) && !is_none(value));
    let heading = line.heading().map_or("", |(_, words)| words);
    if has_open_box || line.shows_empty_box() {
        Some("an open box belongs to no task, so it is not walked")
    } else if is_task_in_bold(line) || looks_like_task(heading) {
        Some("something looks like a task, but is not written like the others, so it is not walked")
    } else if is_dependency || pattern!(r"^\W*(?i:task )?(?i:dependenc)").is_match(heading) {
        Some("dependencies outside a task are not read; tasks are walked in their order")
    } else {
        None
    }
}

fn is_task_in_bold(line: &Line<'_>) -> bool {
    let content = line.content();
    content.starts_with("**") && line.is_prose() && task_heading(content).is_some_and(|(id, _)| id.is_some())
}

fn looks_like_task(heading: &str) -> bool {
    let words = pattern!(
        r"^[^\p{L}\p{N}]*(?:(?i:sub-?)?(?i:task|step|story|ticket)(?::|[ _#-]*[A-Z]{0,4}-?[0-9]| [A-Z]\b)|[A-Z]{1,4}-?[0-9]+\b)"
    );
    words.is_match(heading) && !status::closes_section(heading)
}

/// In a check list, a heading that has boxes under it only groups them. `lines` starts with that heading.
fn has_items_under_it(lines: &[Line<'_>]) -> bool {
    let Some((level, _)) = lines[0].heading() else { return false };
    let mut under_it = lines[1..].iter().take_while(|line| line.heading().is_none_or(|(other, _)| other > level));
    under_it.any(|line| line.checkbox().is_some())
}
