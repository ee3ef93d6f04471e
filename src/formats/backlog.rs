//! The backlog's grammar. One parser serves counting, selection and pruning.

use std::ops::Range;

use super::document::{readable, readable_lines};
use super::plain_text::listed;
use super::{markdown, task_fields};
use crate::model::task::{Task, TaskState};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry<'a> {
    pub state: TaskState,
    pub title: &'a str,
    pub line: usize,
    /// The item, its indented body and the blank lines after it.
    pub span: Range<usize>,
    /// The same without those blank lines and the last line ending.
    pub body: &'a str,
    pub mark: Range<usize>,
    pub has_open_child: bool,
}

#[derive(Debug, PartialEq)]
pub struct Backlog<'a> {
    pub text: &'a str,
    pub entries: Vec<Entry<'a>>,
    /// Lines with an open box that is indented under no task.
    stray_boxes: Vec<usize>,
}

impl<'a> Backlog<'a> {
    pub fn parse(text: &'a str) -> Self {
        Self::parse_until(text, |_| None::<()>).0
    }

    /// The entries that start before `end`.
    pub fn parse_start(text: &'a str, end: usize) -> Self {
        Self::parse_until(text, |line| (line.start >= end).then_some(())).0
    }

    /// The same as `parse`, but quick when `text` ends as this version does: from an entry that both have,
    /// the rest reads the same.
    pub fn parse_next_version(&self, text: &'a str) -> Self {
        let shared = shared_ending(self.text.as_bytes(), text.as_bytes());
        let (mut next, rejoined) = Self::parse_until(text, |line| {
            let old_start = self.text.len() - Some(text.len() - line.start).filter(|rest| *rest <= shared)?;
            let index = self.entries.binary_search_by_key(&old_start, |entry| entry.span.start).ok()?;
            Some((index, line.number))
        });
        let Some((index, new_line)) = rejoined else { return next };
        let old_line = self.entries[index].line;
        let line = |old: usize| old - old_line + new_line;
        let at = |old: usize| text.len() - (self.text.len() - old);
        let range = |old: &Range<usize>| at(old.start)..at(old.end);
        let moved =
            |old: &Entry<'a>| Entry { line: line(old.line), span: range(&old.span), mark: range(&old.mark), ..*old };
        next.entries.extend(self.entries[index..].iter().map(moved));
        next.stray_boxes.extend(self.stray_boxes.iter().copied().filter(|old| *old > old_line).map(line));
        next
    }

    /// Stops before the first entry for whose line `stop` has an answer.
    fn parse_until<T>(text: &'a str, stop: impl Fn(&markdown::Line<'_>) -> Option<T>) -> (Self, Option<T>) {
        // Sized beforehand, since growing it would copy a large backlog's entries again and again.
        let entries = Vec::with_capacity(memchr::memchr_iter(b'[', text.as_bytes()).count().min(1 << 14));
        let mut backlog = Self { text, entries, stray_boxes: Vec::new() };
        // The indentation of the top-level list item that the line is in, and whether that is a task.
        let mut item: Option<(usize, bool)> = None;
        for line in markdown::lines(text) {
            let indent = line.indent();
            let inside = item.filter(|(outer, _)| {
                let deep_enough = if line.item().is_some() { outer + 2 } else { outer + 1 };
                line.is_blank() || indent >= deep_enough || line.context == markdown::Context::Example
            });
            let checkbox = line.checkbox();
            let is_open = checkbox.as_ref().is_some_and(|found| found.state != TaskState::Done);
            match (inside, backlog.entries.last_mut()) {
                (Some((_, true)), Some(entry)) => {
                    entry.span.end = line.end;
                    entry.has_open_child |= is_open;
                    if !line.is_blank() {
                        entry.body = &text[entry.span.start..line.start + line.text.len()];
                    }
                }
                _ if inside.is_some() || indent > 3 => backlog.stray_boxes.extend(is_open.then_some(line.number)),
                _ if checkbox.is_some()
                    && let Some(answer) = stop(&line) =>
                {
                    return (backlog, Some(answer));
                }
                _ => {
                    item = line.item().map(|_| (indent, checkbox.is_some()));
                    backlog.entries.extend(checkbox.map(|found| Entry {
                        state: found.state,
                        title: found.label,
                        line: line.number,
                        span: line.start..line.end,
                        body: line.text,
                        mark: found.mark,
                        has_open_child: false,
                    }));
                }
            }
        }
        (backlog, None)
    }

    pub fn stray_advice(&self) -> Option<String> {
        let lines = listed(self.stray_boxes.iter().map(usize::to_string));
        (!lines.is_empty())
            .then(|| format!("boxes that are indented under no task are not tasks; unindent line {lines}"))
    }

    pub fn in_state(&self, state: TaskState) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter().filter(move |entry| entry.state == state)
    }

    pub fn count(&self, state: TaskState) -> usize {
        self.in_state(state).count()
    }

    /// The position of the open entry for `task`, unless one with its title has been settled since.
    pub fn find(&self, task: &Task) -> Option<usize> {
        let namesakes: Vec<usize> = self.open_namesakes(&task.title).collect();
        let same_text = namesakes.iter().find(|index| readable_lines(self.entries[**index].body) == task.text);
        same_text.or(namesakes.first()).copied().filter(|_| namesakes.len() >= task.namesakes)
    }

    pub fn task(&self, entry: &Entry<'_>) -> Task {
        let mut task = entry.outline();
        task.namesakes = self.open_namesakes(&task.title).count();
        task
    }

    fn open_namesakes(&self, title: &str) -> impl Iterator<Item = usize> {
        let is_namesake = move |entry: &Entry<'_>| entry.state == TaskState::Open && readable(entry.title) == title;
        self.entries.iter().enumerate().filter(move |(_, entry)| is_namesake(entry)).map(|(index, _)| index)
    }
}

/// How many bytes at the end are the same, rounded down to whole blocks.
fn shared_ending(left: &[u8], right: &[u8]) -> usize {
    let blocks = left.rchunks(16).zip(right.rchunks(16));
    blocks.take_while(|(left, right)| left == right).map(|(block, _)| block.len()).sum()
}

impl Entry<'_> {
    /// The task as far as this entry alone describes it.
    pub fn outline(&self) -> Task {
        let (title, text) = (readable(self.title).into_owned(), readable_lines(self.body));
        let fields = text.split_once('\n').map_or("", |(_, fields)| fields);
        let stated_id = task_fields::values(fields, "id").and_then(|values| values.first().copied());
        let id = stated_id.or(task_fields::leading_id(&title).map(|(id, _)| id));
        Task {
            id: id.map(|id| id.trim_matches('`').to_owned()),
            depends_on: task_fields::dependencies(fields),
            scope: task_fields::scope(fields),
            title,
            text,
            namesakes: 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Backlog;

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
}
