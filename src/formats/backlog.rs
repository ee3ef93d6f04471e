//! Reads a backlog: a Markdown file in which each top-level list item with a box, `- [ ] Title`, is a task.
//!
//! Counting, selection and pruning all use this one parser, so they agree on what a task is.

use std::ops::Range;

use super::document::{readable, readable_lines};
use super::markdown::{self, Checkbox, Context, Line};
use super::plain_text::listed;
use super::task_fields;
use crate::model::task::{Task, TaskState};

/// One task as the file spells it. Ranges are byte offsets into the backlog's text.
#[derive(Clone, Debug, PartialEq)]
pub struct BacklogEntry<'a> {
    pub state: TaskState,
    pub title: &'a str,
    /// The number of the entry's first line, counted from 1.
    pub line: usize,
    /// The span covers the item, the lines indented under it and the blank lines after it.
    pub span: Range<usize>,
    /// The text of the span, without those blank lines and the last line ending.
    pub body: &'a str,
    /// The mark is what stands between the brackets of the box.
    pub mark: Range<usize>,
    pub has_open_child: bool,
}

#[derive(Debug, PartialEq)]
pub struct Backlog<'a> {
    pub text: &'a str,
    pub entries: Vec<BacklogEntry<'a>>,
    /// The numbers of the lines whose open box is indented under no task.
    stray_boxes: Vec<usize>,
    /// The numbers of the other lines outside any task that show an empty box.
    misshapen_boxes: Vec<usize>,
    /// The number of the line whose fence or comment is never closed, if that hides an empty box.
    hiding_line: Option<usize>,
}

/// A line that is indented further than this cannot start a top-level item.
const DEEPEST_TOP_LEVEL_INDENT: usize = 3;

/// Stands for an entry in the commit that completes it, on any machine.
pub fn entry_key(title: &str) -> String {
    let hash = super::digest::digest(super::plain_text::one_line(title).as_bytes());
    format!("{:012x}", ((hash >> 64) ^ hash) as u64 & 0xffff_ffff_ffff)
}

/// A top-level list item, which later lines may continue.
#[derive(Clone, Copy)]
struct ListItem {
    indent: usize,
    is_task: bool,
}

impl ListItem {
    fn contains(self, line: &Line<'_>) -> bool {
        if line.is_blank() || line.context == Context::Example {
            return true;
        }
        // An item that is only one space deeper is a sibling in an untidy list.
        let least_depth = if line.item().is_some() { 2 } else { 1 };
        line.indent() >= self.indent + least_depth
    }
}

impl<'a> Backlog<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut backlog =
            Self { text, entries: Vec::new(), stray_boxes: Vec::new(), misshapen_boxes: Vec::new(), hiding_line: None };
        let mut current_item: Option<ListItem> = None;
        let mut last_hidden_box = None;
        for line in markdown::lines(text) {
            let checkbox = line.checkbox();
            let has_open_box = checkbox.as_ref().is_some_and(|checkbox| checkbox.state != TaskState::Done);
            let parent = current_item.filter(|item| item.contains(&line));
            if line.context == Context::Example && line.content().contains("[ ]") {
                last_hidden_box = Some(line.number);
            }
            if parent.is_some_and(|item| item.is_task) {
                backlog.extend_last_entry(&line, has_open_box);
                continue;
            }
            if checkbox.is_none() && line.shows_empty_box() {
                backlog.misshapen_boxes.push(line.number);
            }
            if parent.is_some() || line.indent() > DEEPEST_TOP_LEVEL_INDENT {
                if has_open_box {
                    backlog.stray_boxes.push(line.number);
                }
            } else {
                current_item = line.item().map(|_| ListItem { indent: line.indent(), is_task: checkbox.is_some() });
                if let Some(checkbox) = checkbox {
                    backlog.entries.push(BacklogEntry::starting_at(&line, checkbox));
                }
            }
        }
        if let Some(hidden) = last_hidden_box {
            backlog.hiding_line = markdown::unclosed_line(text).filter(|line| *line < hidden);
        }
        backlog
    }

    fn extend_last_entry(&mut self, line: &Line<'a>, has_open_box: bool) {
        let Some(entry) = self.entries.last_mut() else { return };
        entry.span.end = line.end;
        entry.has_open_child |= has_open_box;
        if !line.is_blank() {
            entry.body = &self.text[entry.span.start..line.text_end()];
        }
    }

    /// Words a warning for each kind of line that looks like work to do and will not be started.
    pub fn warnings(&self) -> Vec<String> {
        let other_marks: Vec<usize> = self.in_state(TaskState::OtherMark).map(|entry| entry.line).collect();
        let kinds: [(&str, &[usize]); 4] = [
            ("boxes that are indented under no task are not tasks; unindent", &self.stray_boxes),
            ("a task opens with `- [ ] `, so other boxes are not tasks; correct", &self.misshapen_boxes),
            ("a task whose mark is not [ ], [x] or [b] is not started; change the mark on", &other_marks),
            (
                "tasks are hidden by a code fence or a comment that never ends; close it, from",
                self.hiding_line.as_slice(),
            ),
        ];
        let found = kinds.into_iter().filter(|(_, lines)| !lines.is_empty());
        found.map(|(advice, lines)| format!("{advice} line {}", listed(lines.iter().map(usize::to_string)))).collect()
    }

    pub fn in_state(&self, state: TaskState) -> impl Iterator<Item = &BacklogEntry<'a>> {
        self.entries.iter().filter(move |entry| entry.state == state)
    }

    pub fn count(&self, state: TaskState) -> usize {
        self.in_state(state).count()
    }

    /// Finds the position of the open entry for `task`.
    ///
    /// Several entries can share a title. If fewer of them are open than when `task` was read, it counts as settled
    /// already, so that repeating an edit after a crash does not settle a second task.
    pub fn find(&self, task: &Task) -> Option<usize> {
        let namesakes: Vec<usize> = self.open_namesakes(&task.title).collect();
        if namesakes.len() < task.namesakes {
            return None;
        }
        let same_text = namesakes.iter().find(|index| readable_lines(self.entries[**index].body) == task.text);
        same_text.or(namesakes.first()).copied()
    }

    pub fn task(&self, entry: &BacklogEntry<'_>) -> Task {
        let mut task = entry.outline();
        task.namesakes = self.open_namesakes(&task.title).count();
        task
    }

    /// Yields the position of each open entry that has this title.
    fn open_namesakes(&self, title: &str) -> impl Iterator<Item = usize> {
        (0..self.entries.len()).filter(move |index| {
            let entry = &self.entries[*index];
            entry.state == TaskState::Open && readable(entry.title) == title
        })
    }
}

impl<'a> BacklogEntry<'a> {
    fn starting_at(line: &Line<'a>, checkbox: Checkbox<'a>) -> Self {
        Self {
            state: checkbox.state,
            title: checkbox.label,
            line: line.number,
            span: line.start..line.end,
            body: line.text,
            mark: checkbox.mark,
            has_open_child: false,
        }
    }

    /// Returns where `body` stands in the backlog's text.
    pub fn body_range(&self) -> Range<usize> {
        self.span.start..self.span.start + self.body.len()
    }

    /// The spaces that line a further line up with the box, which makes that line a part of the entry.
    pub fn indent(&self) -> String {
        " ".repeat(self.mark.start - self.span.start - 1)
    }

    /// Describes the task from this entry alone. `Backlog::task` also counts the entries that share its title.
    pub fn outline(&self) -> Task {
        let title = readable(self.title).into_owned();
        let text = readable_lines(self.body);
        let fields = text.split_once('\n').map_or("", |(_, fields)| fields);
        let stated_id = task_fields::values(fields, "id").and_then(|values| values.first().copied());
        let id = stated_id.or(task_fields::leading_id(&title).map(|(id, _)| id));
        Task {
            id: id.map(|id| id.trim_matches('`').to_owned()),
            depends_on: task_fields::dependencies(&title, fields),
            scope: task_fields::scope(fields),
            title,
            text,
            namesakes: 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Backlog, TaskState};

    fn titles(text: &str) -> Vec<&str> {
        Backlog::parse(text).entries.iter().map(|entry| entry.title).collect()
    }

    #[test]
    fn any_top_level_item_with_a_box_is_a_task() {
        assert_eq!(
            titles("* [ ] a\r\n+ [X] b\r1. [b] c\n2)  [ ]\td\n- [ ]e\n - [ ] f"),
            ["a", "b", "c", "d", "e", "f"]
        );
        assert_eq!(titles("Tasks:\n\n  - [ ] a\n    - [ ] inner\n  - [ ] b\n"), ["a", "b"]);
    }

    #[test]
    fn examples_links_and_dates_are_not_tasks() {
        let text = "````md\n- [ ] a\n```\n- [ ] b\n````\n<!--\n- [ ] c\n-->\n> - [ ] d\n- [x](http://e)\n\
                    - [2026-01-29] f\n- `- [ ]` g\n~~~\n- [ ] h\n~~~\n- [ ] real `<!--`\n- [ ] last";
        assert_eq!(titles(text), ["real `<!--`", "last"]);
    }

    #[test]
    fn what_nobody_can_see_hides_no_task() {
        assert_eq!(
            titles("- [ ] a\n\u{feff}- [ ] b\n\u{200b}- [ ] c\n\x1b[1;32m- [ ] d\n-\u{3000}[\u{3000}] e"),
            ["a", "b", "c", "d", "e"]
        );
    }

    #[test]
    fn a_tick_does_not_turn_a_task_into_a_link() {
        assert_eq!(titles("- [x](optional) a\n- [x]: b\n- [x](notes.md)\n- [b]: https://e"), ["(optional) a", ": b"]);
    }

    #[test]
    fn a_fence_left_open_in_a_task_ends_with_it() {
        assert_eq!(titles("- [ ] a\n  ```\n  code\n- [ ] b\n"), ["a", "b"]);
    }

    #[test]
    fn boxes_under_a_plain_item_are_stray() {
        let backlog = Backlog::parse("1. Phase\n   - [ ] a\n   - [x] b\n- [ ] c\n  - [ ] d\n");
        assert_eq!(backlog.stray_boxes, [2]);
        assert!(backlog.entries[0].has_open_child);
    }

    #[test]
    fn other_marks_are_neither_open_nor_done() {
        let backlog = Backlog::parse("- [~] a\n- [-] b\n- [/] c\n- [] d\n- [WIP] e\n- [✔️] f\n- [1] g\n- [P] h\n");
        let states: Vec<TaskState> = backlog.entries.iter().map(|entry| entry.state).collect();
        assert_eq!(states, [[TaskState::OtherMark; 5].as_slice(), &[TaskState::Done]].concat());
        assert!(backlog.warnings()[0].ends_with("line 1, 2, 3, 4, 5"), "{:?}", backlog.warnings());
    }

    #[test]
    fn whatever_looks_like_an_open_task_and_is_none_is_named() {
        let warnings =
            Backlog::parse("-[ ] a\n## [ ] b\n| c | [ ] |\n- ☐ d\n\n`[ ]` is open\n```\n- [ ] e\n").warnings();
        assert!(warnings[0].ends_with("line 1, 2, 3, 4") && warnings[1].ends_with("from line 7"), "{warnings:?}");
        assert!(Backlog::parse("```\n- [ ] example\n```\n- [ ] a\n```\n").warnings().is_empty());
    }
}
