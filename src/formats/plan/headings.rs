//! Plans whose tasks are headings: the template, `Task N` with boxes, and `TASK-NNN` with a status line.

use std::ops::Range;

use super::{Entry, Phase, Plan, PlanTask, Style, fields};
use crate::formats::document::{readable, readable_lines};
use crate::formats::markdown::{self, Line};
use crate::formats::pattern;
use crate::model::task::TaskState;

struct Section<'a> {
    id: String,
    title: String,
    level: usize,
    phase: Option<Phase>,
    heading: Line<'a>,
    /// Without blank lines.
    body: Vec<Line<'a>>,
}

/// `None` when no heading is a task.
pub fn parse(text: &str) -> Option<Plan> {
    let sections = sections(text);
    let is_numbered_task = |section: &Section<'_>| section.id.starts_with("TASK-");
    let has_fields = sections.iter().any(|section| fields::has_template_fields(section.body_text(text)));
    let has_marks = sections.iter().any(|section| section.body.iter().any(|line| line.checkbox().is_some()));
    let is_template = sections.iter().any(is_numbered_task)
        && sections.iter().all(|section| section.status().is_none())
        && (has_fields || !has_marks);
    let style = if is_template { Style::Template } else { Style::Headings };
    let tasks = sections.iter().filter(|section| !is_template || is_numbered_task(section));
    Some(Plan { style, entries: tasks.map(|section| section.entry(text, style)).collect() })
        .filter(|plan| !plan.entries.is_empty())
}

fn sections(text: &str) -> Vec<Section<'_>> {
    let (mut sections, mut phase, mut is_inside) = (Vec::<Section<'_>>::new(), None, false);
    for line in markdown::lines(text).filter(|line| !line.is_blank()) {
        if let Some((level, words)) = line.heading() {
            if let Some((id, title)) = task_heading(&readable(words)) {
                sections.push(Section { id, title, level, phase: phase.clone(), heading: line, body: Vec::new() });
                is_inside = true;
                continue;
            }
            is_inside &= sections.last().is_some_and(|section| level > section.level);
            if !is_inside {
                phase = Phase::of_heading(&line).or(phase);
            }
        }
        if let Some(section) = sections.last_mut().filter(|_| is_inside) {
            section.body.push(line);
        }
    }
    for section in &mut sections {
        section.body.pop_if(|line| matches!(line.text.trim(), "---" | "***" | "___"));
    }
    sections
}

fn task_heading(words: &str) -> Option<(String, String)> {
    let heading = pattern!(
        r"^[^\p{L}\p{N}]*(?i:task)(-|\s+)([0-9]+(?:\.[0-9]+)*[a-z]?)[*_`\]]*(?:\s*[:：.)—–-](?:\*\*\s)?\s*|\s+|$)(.*?)(?:\s+#+)?$"
    );
    let found = heading.captures(words)?;
    let id = format!("{}{}", if &found[1] == "-" { "TASK-" } else { "Task " }, &found[2]);
    let title = if found[3].matches("**").count() == 1 { found[3].trim_end_matches('*') } else { &found[3] };
    Some((id.clone(), if title.is_empty() { id } else { title.trim().to_owned() }))
}

impl Section<'_> {
    fn end(&self) -> usize {
        let last = self.body.last().unwrap_or(&self.heading);
        last.start + last.text.len()
    }

    fn body_text<'t>(&self, text: &'t str) -> &'t str {
        &text[self.heading.end.min(self.end())..self.end()]
    }

    /// The state that a line such as `🔴 P0 | ⬜ TODO | Est: 2h` gives, and the edit that makes it done.
    fn status(&self) -> Option<(TaskState, (Range<usize>, String))> {
        let status = pattern!(
            r"(?:^[\s*+-]*|\|\s*|(?i:status)\W+?)((?:[⬜🔄✅⏸🔍]\x{fe0f}?\s*)?)(TODO|IN[_ ]PROGRESS|REVIEW|DONE|BLOCKED)[\s*]*(?:\||$)"
        );
        let line = self.body.first()?;
        let found = status.captures(line.text)?;
        let (symbol, word) = (found.get(1)?, found.get(2)?);
        let state = match word.as_str() {
            "DONE" => TaskState::Done,
            "BLOCKED" => TaskState::Blocked,
            _ => TaskState::Open,
        };
        let done = if symbol.is_empty() { "DONE" } else { "✅ DONE" };
        Some((state, (line.start + symbol.start()..line.start + word.end(), done.into())))
    }

    fn entry(&self, text: &str, style: Style) -> Entry {
        let mut task = PlanTask {
            id: self.id.clone(),
            title: self.title.clone(),
            text: readable_lines(&text[self.heading.start..self.end()]),
            phase: self.phase.clone(),
            ..fields::read(&readable_lines(self.body_text(text)))
        };
        let line = self.heading.number;
        if style == Style::Template {
            return Entry { task, line, state: TaskState::Open, ticks: Vec::new() };
        }
        let boxes: Vec<_> = self.body.iter().filter_map(Line::checkbox).collect();
        if !boxes.is_empty() {
            task.criteria = boxes.iter().map(|found| readable(found.label).into_owned()).collect();
        } else if task.criteria.is_empty() {
            task.criteria.push(task.title.clone());
        }
        let unticked = || boxes.iter().filter(|found| found.state != TaskState::Done);
        let mut ticks: Vec<_> = unticked().map(|found| (found.mark.clone(), "x".to_owned())).collect();
        let state = if let Some((state, tick)) = self.status() {
            ticks.push(tick);
            state
        } else if boxes.is_empty() {
            let is_closed = markdown::ends_in_prose(self.body_text(text));
            let at = if is_closed { self.end() } else { self.heading.start + self.heading.text.len() };
            ticks.push((at..at, format!("{0}{0}- [x] Done", markdown::line_ending(text))));
            TaskState::Open
        } else if unticked().any(|found| found.state == TaskState::Blocked) {
            TaskState::Blocked
        } else {
            unticked().next().map_or(TaskState::Done, |_| TaskState::Open)
        };
        Entry { task, line, state, ticks }
    }
}
