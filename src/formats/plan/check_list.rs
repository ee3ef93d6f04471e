//! Reads a plan that is one check list, with or without ids. The backlog's parser finds the items.

use super::{Entry, Phase, Plan, PlanTask, Style, fields};
use crate::formats::backlog::{self, Backlog};
use crate::formats::document::{readable, readable_lines};
use crate::formats::markdown::{self, Checkbox, Edit};
use crate::formats::task_fields::leading_id;
use crate::model::task::TaskState;

pub fn parse(text: &str) -> Plan {
    let items = Backlog::parse(text).entries;
    let phases = phases_by_line(text);
    // In a list without ids, the odd "S3 uploads" or "UTF-8 names" only looks as if it had one. The majority decides.
    let items_with_ids = items.iter().filter(|item| leading_id(item.title).is_some()).count();
    let has_ids = items_with_ids * 2 > items.len();

    let mut entries = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let label = readable(item.title);
        let (id, title) = match leading_id(&label) {
            Some((id, title)) if has_ids => (id.to_owned(), title),
            _ => (format!("item-{}", index + 1), &*label),
        };
        let phases_above = &phases[..phases.partition_point(|(line, _)| *line < item.line)];
        let phase = phases_above.last().map(|(_, phase)| phase.clone());
        entries.push(entry(item, id, title, phase));
    }
    Plan { style: Style::CheckList, entries }
}

/// Returns each phase with the number of its heading's line.
fn phases_by_line(text: &str) -> Vec<(usize, Phase)> {
    markdown::lines(text).filter_map(|line| Some((line.number, Phase::of_heading(&line)?))).collect()
}

fn entry(item: &backlog::Entry<'_>, id: String, title: &str, phase: Option<Phase>) -> Entry {
    let text = readable_lines(item.body);
    let stated = fields::read(text.split_once('\n').map_or("", |(_, body)| body));
    let mut task = PlanTask { id, title: title.to_owned(), text, phase, ..stated };
    let boxes: Vec<Checkbox<'_>> = markdown::lines(item.body).filter_map(|line| line.checkbox()).collect();
    // The first box is the task's own.
    task.take_criteria_from(boxes.get(1..).unwrap_or_default());

    let offset = item.span.start;
    let mut ticks: Vec<Edit> = Vec::new();
    for checkbox in boxes.iter().filter(|checkbox| checkbox.state != TaskState::Done) {
        ticks.push((offset + checkbox.mark.start..offset + checkbox.mark.end, "x".to_owned()));
    }
    Entry { task, line: item.line, state: item.state, ticks }
}
