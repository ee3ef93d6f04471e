//! Reads a plan that is one check list, with or without ids. The backlog's parser finds the items.

use super::fields;
use super::parts::{Doubt, Phase, Plan, PlanEntry, PlanTask, Style};
use super::status::{self, Progress};
use crate::formats::backlog::{self, Backlog};
use crate::formats::document::{readable, readable_lines};
use crate::formats::markdown::{self, Checkbox, Edit};
use crate::formats::task_fields::leading_id;
use crate::model::task::TaskState;

pub fn parse(text: &str) -> Plan {
    let items = with_optional_parts(text, Backlog::parse(text).entries);
    let phases = phases_by_line(text);
    // In a list without ids, the odd "S3 uploads" or "UTF-8 names" only looks as if it had one. The majority decides.
    let items_with_ids = items.iter().filter(|item| leading_id(label_of(item)).is_some()).count();
    let has_ids = items_with_ids * 2 > items.len();

    let mut plan = Plan { style: Style::CheckList, entries: Vec::new(), doubts: Vec::new() };
    for (index, item) in items.iter().enumerate() {
        let label = readable(label_of(item));
        let (id, title) = match leading_id(&label) {
            Some((id, title)) if has_ids => (id.to_owned(), title),
            _ => (format!("item-{}", index + 1), &*label),
        };
        let phases_above = &phases[..phases.partition_point(|(line, _)| *line < item.line)];
        let phase = phases_above.last().map(|(_, phase)| phase.clone());
        plan.doubts.extend(doubt(item, &id));
        plan.entries.push(entry(item, id, title, phase));
    }
    plan
}

/// Kiro puts a star after the box of an optional task, which a formatter may escape. Returns what follows it.
fn after_star(label: &str) -> Option<&str> {
    label.strip_prefix("* ").or(label.strip_prefix(r"\* "))
}

fn label_of<'a>(item: &backlog::BacklogEntry<'a>) -> &'a str {
    after_star(item.title).unwrap_or(item.title)
}

/// An optional `1.2` is a part of the `1` or `1.1` above it, whether it is indented or not.
fn with_optional_parts<'a>(text: &'a str, items: Vec<backlog::BacklogEntry<'a>>) -> Vec<backlog::BacklogEntry<'a>> {
    let mut tasks: Vec<backlog::BacklogEntry<'a>> = Vec::new();
    for item in items {
        let whole = after_star(item.title).and_then(leading_id).and_then(|(id, _)| Some(id.split_once('.')?.0));
        let is_of_the_whole = |above: &&mut backlog::BacklogEntry<'a>| {
            whole.is_some()
                && leading_id(label_of(above)).and_then(|(id, _)| id.split('.').next()) == whole
                && markdown::lines(&text[above.span.end..item.span.start]).all(|line| line.heading().is_none())
        };
        match tasks.last_mut().filter(is_of_the_whole) {
            Some(above) => {
                above.span.end = item.span.end;
                above.body = &text[above.span.start..item.body_range().end];
            }
            None => tasks.push(item),
        }
    }
    tasks
}

/// Whether a box under the item is still open, and neither optional nor under an optional one.
fn has_open_part(item: &backlog::BacklogEntry<'_>) -> bool {
    let mut optional_indent = None;
    markdown::lines(item.body).skip(1).any(|line| {
        let Some(part) = line.checkbox() else { return false };
        optional_indent = optional_indent.filter(|indent| line.indent() > *indent);
        optional_indent = optional_indent.or(after_star(part.label).map(|_| line.indent()));
        part.state != TaskState::Done && optional_indent.is_none()
    })
}

fn state_of(item: &backlog::BacklogEntry<'_>) -> TaskState {
    match item.state {
        TaskState::Done if has_open_part(item) => TaskState::Open,
        TaskState::OtherMark => TaskState::Open,
        state => state,
    }
}

fn doubt(item: &backlog::BacklogEntry<'_>, id: &str) -> Option<Doubt> {
    let is_called_done = status::in_title(item.title).is_some_and(|(progress, _)| progress == Progress::Done)
        || item.title.starts_with("~~");
    let why = match item.state {
        TaskState::Done if has_open_part(item) => "is ticked, but a box under it is not",
        TaskState::OtherMark => "has a mark that is not [ ], [x] or [b]",
        TaskState::Open if is_called_done => "is marked as finished, but not in its box",
        _ => return None,
    };
    Some(Doubt { line: item.line, text: format!("{id} {why}, so it is read as open") })
}

/// Returns each phase with the number of its heading's line.
fn phases_by_line(text: &str) -> Vec<(usize, Phase)> {
    markdown::lines(text).filter_map(|line| Some((line.number, Phase::of_heading(&line)?))).collect()
}

fn entry(item: &backlog::BacklogEntry<'_>, id: String, title: &str, phase: Option<Phase>) -> PlanEntry {
    let text = readable_lines(item.body);
    let stated = fields::read(title, text.split_once('\n').map_or("", |(_, body)| body));
    let mut task = PlanTask { id, title: title.to_owned(), text, phase, ..stated };
    let boxes: Vec<Checkbox<'_>> = markdown::lines(item.body).filter_map(|line| line.checkbox()).collect();
    // The first box is the task's own.
    task.take_criteria_from(boxes.get(1..).unwrap_or_default());

    let offset = item.span.start;
    let mut ticks: Vec<Edit> = Vec::new();
    for checkbox in boxes.iter().filter(|checkbox| checkbox.state != TaskState::Done) {
        ticks.push((offset + checkbox.mark.start..offset + checkbox.mark.end, "x".to_owned()));
    }
    let (span, state) = (item.span.clone(), state_of(item));
    PlanEntry { task, line: item.line, span, state, progress: None, urgency: None, ticks }
}
