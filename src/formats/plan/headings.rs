//! Reads plans whose tasks are headings: the template, `Task N` with boxes, and `TASK-NNN` with a status line.

use super::fields;
use super::parts::{Doubt, Phase, Plan, PlanEntry, PlanTask, Style};
use super::status::{self, Progress, Status};
use crate::formats::backlog::Backlog;
use crate::formats::document::{readable, readable_lines};
use crate::formats::markdown::{self, Checkbox, Edit, Line};
use crate::formats::pattern;
use crate::model::task::TaskState;

/// A section is the heading of one task and the lines under it.
struct Section<'a> {
    /// A heading such as `Task: Title` has none.
    id: Option<String>,
    title: String,
    level: usize,
    phase: Option<Phase>,
    heading: Line<'a>,
    heading_status: Option<Status>,
    /// Whether a heading above it, such as `Completed tasks`, says that it is done.
    is_among_finished: bool,
    /// The lines under the heading, without the blank ones.
    body: Vec<Line<'a>>,
}

/// Returns `None` when no heading is a task.
pub fn parse(text: &str) -> Option<Plan> {
    let mut sections = sections(text);
    if sections.iter().all(|section| section.id.is_none()) {
        // `# Task: Build the site` is then the title of a check list.
        if sections.is_empty() || !Backlog::parse(text).entries.is_empty() {
            return None;
        }
    } else {
        drop_document_title(&mut sections);
    }
    let style = style_of(&sections, text);
    if style == Style::Template {
        sections.retain(Section::has_template_id);
    }
    let mut plan = Plan { style, entries: Vec::new(), doubts: Vec::new() };
    for (section, number) in sections.iter().zip(1..) {
        plan.entries.push(section.entry(text, style, number, &mut plan.doubts));
    }
    if style != Style::Template {
        close_finished_groups(&sections, &mut plan.entries);
    }
    Some(plan)
}

/// A first heading without a number, which has numbered tasks under it, only names the whole plan.
fn drop_document_title(sections: &mut Vec<Section<'_>>) {
    if let [first, second, ..] = sections.as_slice()
        && first.id.is_none()
        && first.level == 1
        && second.level > 1
    {
        sections.remove(0);
    }
}

/// A task that has only other tasks under it, and no mark of its own, is done when they all are.
fn close_finished_groups(sections: &[Section<'_>], entries: &mut [PlanEntry]) {
    for (position, section) in sections.iter().enumerate().rev() {
        let parts = sections[position + 1..].iter().take_while(|later| later.level > section.level).count();
        let are_parts_done = entries[position + 1..][..parts].iter().all(|part| part.state == TaskState::Done);
        if parts > 0 && are_parts_done && section.boxes().is_empty() && section.statuses().is_empty() {
            entries[position].state = TaskState::Done;
        }
    }
}

/// Other tools write `TASK-NNN` too. Their plans mark progress with a status line, or with boxes and no fields.
fn style_of(sections: &[Section<'_>], text: &str) -> Style {
    let has_template_ids = sections.iter().any(Section::has_template_id);
    let has_status = sections.iter().any(|section| section.summary_status().is_some());
    let has_fields = sections.iter().any(|section| fields::has_template_fields(section.body_text(text)));
    let has_boxes = sections.iter().any(|section| !section.boxes().is_empty());
    if has_template_ids && !has_status && (has_fields || !has_boxes) { Style::Template } else { Style::Headings }
}

fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections: Vec<Section<'_>> = Vec::new();
    let mut phase = None;
    let mut is_in_task = false;
    // This is the level of the heading that says that all under it is done.
    let mut finished_level: Option<usize> = None;
    for line in markdown::lines(text).filter(|line| !line.is_blank()) {
        if let Some((level, words)) = line.heading() {
            finished_level = finished_level.filter(|finished| level > *finished);
            // Only a deeper heading is part of the task.
            is_in_task &= sections.last().is_some_and(|section| level > section.level);
            let (heading_status, plain_words) = status::of_heading(&line, words);
            let is_in_numbered_task = is_in_task && sections.last().is_some_and(|section| section.id.is_some());
            if let Some((id, title)) = task_heading(&readable(&plain_words))
                && (id.is_some() || !is_in_numbered_task)
            {
                let (phase, is_among_finished) = (phase.clone(), finished_level.is_some());
                let body = Vec::new();
                sections.push(Section {
                    id,
                    title,
                    level,
                    phase,
                    heading: line,
                    heading_status,
                    is_among_finished,
                    body,
                });
                is_in_task = true;
                continue;
            }
            if !is_in_task {
                phase = Phase::of_heading(&line).or(phase);
                finished_level = finished_level.or(status::closes_section(words).then_some(level));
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

/// Splits a heading such as `TASK-001: Title`, `Task 1 — Title` or `Task: Title` into id and title.
pub(super) fn task_heading(words: &str) -> Option<(Option<String>, String)> {
    let numbered = pattern!(
        r"^[^\p{L}\p{N}]*(?i:task)(-|\s+#?)([A-Z]?[0-9]+(?:\.[0-9]+)*[a-z]?)[*_`\]]*(?:\s*[:：.)—–-](?:\*\*\s)?\s*|\s+|$)(.*?)(?:\s+#+)?$"
    );
    let Some(found) = numbered.captures(words) else {
        let found = pattern!(r"^[^\p{L}\p{N}]*(?i:task)[*_]*[:：][*_]*\s*(\S.*?)(?:\s+#+)?$").captures(words)?;
        return Some((None, without_lone_emphasis(&found[1]).to_owned()));
    };
    let prefix = if &found[1] == "-" { "TASK-" } else { "Task " };
    let id = format!("{prefix}{}", &found[2]);
    let title = without_lone_emphasis(&found[3]);
    let title = if title.is_empty() { id.clone() } else { title.to_owned() };
    Some((Some(id), title))
}

/// A lone `**` closes emphasis that opened before the id.
fn without_lone_emphasis(title: &str) -> &str {
    if title.matches("**").count() == 1 { title.trim_end_matches('*').trim() } else { title.trim() }
}

impl Section<'_> {
    fn has_template_id(&self) -> bool {
        self.id.as_ref().is_some_and(|id| id.starts_with("TASK-"))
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

    fn summary_status(&self) -> Option<Status> {
        status::of_summary_line(self.body.first()?)
    }

    /// A status under a deeper heading, or deep in a list, is about some part of the task.
    fn own_lines(&self) -> impl Iterator<Item = &Line<'_>> {
        self.body.iter().take_while(|line| line.heading().is_none()).filter(|line| line.indent() < 2)
    }

    /// Returns what the heading and the status line state, each with the edit that makes it done.
    fn statuses(&self) -> Vec<Status> {
        let in_body = self.summary_status().or_else(|| self.own_lines().find_map(status::of_field)?.ok());
        self.heading_status.clone().into_iter().chain(in_body).collect()
    }

    fn entry(&self, text: &str, style: Style, number: usize, doubts: &mut Vec<Doubt>) -> PlanEntry {
        let mut task = PlanTask {
            id: self.id.clone().unwrap_or(format!("item-{number}")),
            title: self.title.clone(),
            text: readable_lines(&text[self.heading.start..self.end()]),
            phase: self.phase.clone(),
            ..fields::read(&self.title, &readable_lines(self.body_text(text)))
        };
        let statuses = self.statuses();
        // Boxes say nothing in the template, where they are never ticked.
        let boxes = if style == Style::Template { Vec::new() } else { self.boxes() };
        let state = self.state(&statuses, &boxes);
        doubts.extend(self.doubt(&task.id, &statuses, &boxes));
        let progress = statuses.iter().map(|status| status.progress).find(|progress| progress.state() == state);
        let mut ticks: Vec<Edit> = Vec::new();
        if style != Style::Template {
            task.take_criteria_from(&boxes);
            ticks.extend(boxes.iter().filter(|it| it.state != TaskState::Done).map(|it| (it.mark.clone(), "x".into())));
            if statuses.is_empty() && boxes.is_empty() {
                ticks.push(self.insert_done_box(text));
            }
            ticks.extend(statuses.into_iter().filter(|it| it.progress != Progress::Done).map(|it| it.tick));
        }
        let span = self.heading.start..self.end();
        PlanEntry { task, line: self.heading.number, span, state, progress, urgency: None, ticks }
    }

    /// A stated status outranks the boxes. Of two that disagree, the one that leaves work to do counts.
    fn state(&self, statuses: &[Status], boxes: &[Checkbox<'_>]) -> TaskState {
        let mut states: Vec<TaskState> = statuses.iter().map(|status| status.progress.state()).collect();
        if states.is_empty() {
            states.extend(boxes.iter().map(|checkbox| checkbox.state));
        }
        if states.is_empty() {
            return if self.is_among_finished { TaskState::Done } else { TaskState::Open };
        }
        if states.iter().all(|state| *state == TaskState::Done) {
            TaskState::Done
        } else if states.contains(&TaskState::Blocked) {
            TaskState::Blocked
        } else {
            TaskState::Open
        }
    }

    /// Says where the task's marks are unknown or disagree.
    fn doubt(&self, id: &str, statuses: &[Status], boxes: &[Checkbox<'_>]) -> Option<Doubt> {
        let is_done = self.state(statuses, boxes) == TaskState::Done;
        let reading = if is_done { "done" } else { "not done" };
        if self.summary_status().is_none()
            && let Some((line, Err(value))) = self.own_lines().find_map(|line| Some((line, status::of_field(line)?)))
        {
            let text = format!("the status \"{}\" is unknown, and {id} is read as {reading}", readable(value));
            return Some(Doubt { line: line.number, text });
        }
        let is_called_done = self.is_among_finished
            || statuses.iter().any(|status| status.progress == Progress::Done)
            || pattern!(r"\b(?:DONE|COMPLETED?)\W*$").is_match(&self.title);
        let has_open_box = boxes.iter().any(|checkbox| checkbox.state != TaskState::Done);
        let text = format!("{id} has marks of both finished and open work, and is read as {reading}");
        (is_called_done && (has_open_box || !is_done)).then_some(Doubt { line: self.heading.number, text })
    }

    /// A task with nothing to tick gets a ticked box at its end, or under its heading if an open fence would hide it.
    fn insert_done_box(&self, text: &str) -> Edit {
        let at = if markdown::ends_in_prose(self.body_text(text)) { self.end() } else { self.heading.text_end() };
        let ending = markdown::line_ending(text);
        (at..at, format!("{ending}{ending}- [x] Done"))
    }
}
