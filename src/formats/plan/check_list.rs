//! Plans that are one check list, with or without ids. The backlog's grammar finds the items.

use super::{Entry, Phase, Plan, PlanTask, Style, fields};
use crate::formats::backlog::Backlog;
use crate::formats::document::{readable, readable_lines};
use crate::formats::markdown;
use crate::formats::task_fields::leading_id;
use crate::model::task::TaskState;

pub fn parse(text: &str) -> Plan {
    let items = Backlog::parse(text).entries;
    let phases: Vec<(usize, Phase)> =
        markdown::lines(text).filter_map(|line| Some((line.number, Phase::of_heading(&line)?))).collect();
    // In a list without ids, the odd "S3 uploads" or "UTF-8 names" only looks as if it had one.
    let has_ids = items.iter().filter(|item| leading_id(item.title).is_some()).count() * 2 > items.len();
    let entries = items.iter().enumerate().map(|(index, item)| {
        let (label, whole) = (readable(item.title), readable_lines(item.body));
        let (id, title) = match leading_id(&label).filter(|_| has_ids) {
            Some((id, title)) => (id.to_owned(), title),
            None => (format!("item-{}", index + 1), &*label),
        };
        let mut task = PlanTask {
            id,
            title: title.to_owned(),
            phase: phases[..phases.partition_point(|(line, _)| *line < item.line)].last().map(|it| it.1.clone()),
            ..fields::read(whole.split_once('\n').map_or("", |(_, body)| body))
        };
        let boxes: Vec<_> = markdown::lines(item.body).filter_map(|line| line.checkbox()).collect();
        if boxes.len() > 1 {
            task.criteria = boxes[1..].iter().map(|found| readable(found.label).into_owned()).collect();
        } else if task.criteria.is_empty() {
            task.criteria.push(task.title.clone());
        }
        task.text = whole;
        let unticked = boxes.iter().filter(|found| found.state != TaskState::Done);
        let ticks =
            unticked.map(|found| (item.span.start + found.mark.start..item.span.start + found.mark.end, "x".into()));
        Entry { task, line: item.line, state: item.state, ticks: ticks.collect() }
    });
    Plan { style: Style::CheckList, entries: entries.collect() }
}
