//! Reads plans whose tasks are headings: the template, `Task N` with boxes, and `TASK-NNN` with a status line.

use super::{Entry, Phase, Plan, PlanTask, Style, fields};
use crate::formats::document::{readable, readable_lines};
use crate::formats::markdown::{self, Checkbox, Edit, Line};
use crate::formats::pattern;
use crate::model::task::TaskState;

/// A section is the heading of one task and the lines under it.
struct Section<'a> {
    id: String,
    title: String,
    level: usize,
    phase: Option<Phase>,
    heading: Line<'a>,
    /// The lines under the heading, without the blank ones.
    body: Vec<Line<'a>>,
}

/// Returns `None` when no heading is a task.
pub fn parse(text: &str) -> Option<Plan> {
    let mut sections = sections(text);
    if sections.is_empty() {
        return None;
    }
    let style = style_of(&sections, text);
    if style == Style::Template {
        sections.retain(Section::has_template_id);
    }
    let entries = sections.iter().map(|section| section.entry(text, style)).collect();
    Some(Plan { style, entries })
}

/// Other tools write `TASK-NNN` too. Their plans mark progress with a status line, or with boxes and no fields.
fn style_of(sections: &[Section<'_>], text: &str) -> Style {
    let has_template_ids = sections.iter().any(Section::has_template_id);
    let has_status = sections.iter().any(|section| section.status().is_some());
    let has_fields = sections.iter().any(|section| fields::has_template_fields(section.body_text(text)));
    let has_boxes = sections.iter().any(|section| !section.boxes().is_empty());
    if has_template_ids && !has_status && (has_fields || !has_boxes) { Style::Template } else { Style::Headings }
}

fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections: Vec<Section<'_>> = Vec::new();
    let mut phase = None;
    let mut is_in_task = false;
    for line in markdown::lines(text).filter(|line| !line.is_blank()) {
        if let Some((level, words)) = line.heading() {
            if let Some((id, title)) = task_heading(&readable(words)) {
                sections.push(Section { id, title, level, phase: phase.clone(), heading: line, body: Vec::new() });
                is_in_task = true;
                continue;
            }
            // Only a deeper heading is part of the task.
            is_in_task &= sections.last().is_some_and(|section| level > section.level);
            if !is_in_task {
                phase = Phase::of_heading(&line).or(phase);
            }
        }
        if is_in_task && let Some(section) = sections.last_mut() {
            section.body.push(line);
        }
    }
    // A rule between two tasks is part of neither.
    for section in &mut sections {
        section.body.pop_if(|line| matches!(line.text.trim(), "---" | "***" | "___"));
    }
    sections
}

/// Splits a heading such as `TASK-001: Title` or `Task 1 — Title` into id and title.
fn task_heading(words: &str) -> Option<(String, String)> {
    let heading = pattern!(
        r"^[^\p{L}\p{N}]*(?i:task)(-|\s+)([0-9]+(?:\.[0-9]+)*[a-z]?)[*_`\]]*(?:\s*[:：.)—–-](?:\*\*\s)?\s*|\s+|$)(.*?)(?:\s+#+)?$"
    );
    let found = heading.captures(words)?;
    let prefix = if &found[1] == "-" { "TASK-" } else { "Task " };
    let id = format!("{prefix}{}", &found[2]);
    let mut title = &found[3];
    // A lone `**` closes emphasis that opened before the id.
    if title.matches("**").count() == 1 {
        title = title.trim_end_matches('*');
    }
    let title = if title.is_empty() { id.clone() } else { title.trim().to_owned() };
    Some((id, title))
}

impl Section<'_> {
    fn has_template_id(&self) -> bool {
        self.id.starts_with("TASK-")
    }

    fn boxes(&self) -> Vec<Checkbox<'_>> {
        self.body.iter().filter_map(Line::checkbox).collect()
    }

    fn end(&self) -> usize {
        self.body.last().unwrap_or(&self.heading).text_end()
    }

    fn body_text<'t>(&self, text: &'t str) -> &'t str {
        &text[self.heading.end.min(self.end())..self.end()]
    }

    /// Reads a status line such as `🔴 P0 | ⬜ TODO | Est: 2h`. Returns its state, and the edit that makes it done.
    fn status(&self) -> Option<(TaskState, Edit)> {
        let status = pattern!(
            r"(?:^[\s*+-]*|\|\s*|(?i:status)\W+?)((?:[⬜🔄✅⏸🔍]\x{fe0f}?\s*)?)(TODO|IN[_ ]PROGRESS|REVIEW|DONE|BLOCKED)[\s*]*(?:\||$)"
        );
        let line = self.body.first()?;
        let found = status.captures(line.text)?;
        let symbol = found.get(1)?;
        let word = found.get(2)?;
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
        let boxes = self.boxes();
        task.take_criteria_from(&boxes);
        let unticked: Vec<_> = boxes.iter().filter(|checkbox| checkbox.state != TaskState::Done).collect();
        let mut ticks: Vec<Edit> = unticked.iter().map(|checkbox| (checkbox.mark.clone(), "x".to_owned())).collect();
        let state = if let Some((state, tick)) = self.status() {
            ticks.push(tick);
            state
        } else if boxes.is_empty() {
            ticks.push(self.insert_done_box(text));
            TaskState::Open
        } else if unticked.is_empty() {
            TaskState::Done
        } else if unticked.iter().any(|checkbox| checkbox.state == TaskState::Blocked) {
            TaskState::Blocked
        } else {
            TaskState::Open
        };
        Entry { task, line, state, ticks }
    }

    /// A task with nothing to tick gets a ticked box at its end, or under its heading if an open fence would hide it.
    fn insert_done_box(&self, text: &str) -> Edit {
        let at = if markdown::ends_in_prose(self.body_text(text)) { self.end() } else { self.heading.text_end() };
        let ending = markdown::line_ending(text);
        (at..at, format!("{ending}{ending}- [x] Done"))
    }
}
