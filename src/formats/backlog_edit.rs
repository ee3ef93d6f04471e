//! Comparing two versions of a backlog, and editing one by byte range.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::backlog::{Backlog, Entry};
use super::document::readable_lines;
use super::markdown::{self, line_ending, splice};
use super::plain_text::one_line;
use crate::model::task::{Task, TaskState};

type Edit = (Range<usize>, String);

/// Which entries of two versions are the same task.
pub struct Comparison<'a> {
    pub before: Backlog<'a>,
    pub after: Backlog<'a>,
    /// For each entry of `before`, its position in `after`.
    successors: Vec<Option<usize>>,
    is_added: Vec<bool>,
}

impl<'a> Comparison<'a> {
    pub fn new(before: &'a str, after: &'a str) -> Self {
        Self::since(Backlog::parse(before), after)
    }

    pub fn since(before: Backlog<'a>, after: &'a str) -> Self {
        let after = before.parse_next_version(after);
        let (successors, is_added) = (vec![None; before.entries.len()], vec![true; after.entries.len()]);
        let mut comparison = Self { before, after, successors, is_added };
        comparison.pair_by_position();
        comparison.pair_by(|entry| entry.body);
        comparison.pair_by(|entry| entry.title);
        comparison.pair_annotated();
        comparison
    }

    fn pair(&mut self, old: usize, new: usize) {
        self.successors[old] = Some(new);
        self.is_added[new] = false;
    }

    /// The end goes first, so that of two identical entries it is the first that counts as removed.
    fn pair_by_position(&mut self) {
        let (mut old, mut new) = (self.successors.len(), self.is_added.len());
        while old > 0 && new > 0 && self.before.entries[old - 1].body == self.after.entries[new - 1].body {
            (old, new) = (old - 1, new - 1);
            self.pair(old, new);
        }
    }

    fn pair_by(&mut self, key: fn(&Entry<'a>) -> &'a str) {
        let mut unpaired: HashMap<&str, VecDeque<usize>> = HashMap::new();
        for new in self.added_positions() {
            unpaired.entry(key(&self.after.entries[new])).or_default().push_back(new);
        }
        for old in self.removed_positions().into_iter().rev() {
            if let Some(new) = unpaired.get_mut(key(&self.before.entries[old])).and_then(VecDeque::pop_back) {
                self.pair(old, new);
            }
        }
    }

    /// Agents add remarks to a title, as in `[b] Title (needs a GPU)`; that is still the same task.
    fn pair_annotated(&mut self) {
        const MOST_COMPARED: usize = 64;
        let added = self.added_positions();
        for old in self.removed_positions().into_iter().take(MOST_COMPARED) {
            let title = self.before.entries[old].title;
            let annotates = |new: &&usize| {
                let entry = &self.after.entries[**new];
                let Some((lead, remark)) = entry.title.split_once(title) else { return false };
                let is_remark = [" (", " [", " - ", " — "].iter().any(|opening| remark.starts_with(opening));
                let is_settled = entry.state != TaskState::Open && !remark.starts_with(char::is_alphanumeric);
                self.is_added[**new] && !title.is_empty() && (is_settled || (lead.is_empty() && is_remark))
            };
            if let Some(new) = added.iter().take(MOST_COMPARED).find(annotates) {
                self.pair(old, *new);
            }
        }
    }

    fn added_positions(&self) -> Vec<usize> {
        (0..self.is_added.len()).filter(|new| self.is_added[*new]).collect()
    }

    fn removed_positions(&self) -> Vec<usize> {
        (0..self.successors.len()).filter(|old| self.successors[*old].is_none()).collect()
    }

    pub fn successor(&self, old: usize) -> Option<&Entry<'a>> {
        self.successors[old].map(|new| &self.after.entries[new])
    }

    /// A removed entry counts as done.
    pub fn new_state(&self, old: usize) -> TaskState {
        self.successor(old).map_or(TaskState::Done, |entry| entry.state)
    }

    pub fn added(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.added_positions().into_iter().map(|new| &self.after.entries[new])
    }

    /// Positions in `before` of the entries that were edited or removed.
    pub fn changed(&self) -> impl Iterator<Item = usize> {
        (0..self.successors.len()).filter(|old| {
            let before = &self.before.entries[*old];
            self.successor(*old).is_none_or(|after| !same_words(after.body, before.body))
        })
    }

    /// `after` with the chosen entries of `before` as they were. Added entries and prose stay.
    pub fn restored(&self, is_chosen: impl Fn(usize) -> bool) -> String {
        let (before, after) = (&self.before, &self.after);
        let mut edits = Vec::new();
        let (prose, mut place) = (prose_lines(after), 0);
        for (old, entry) in before.entries.iter().enumerate() {
            if let Some(kept) = self.successor(old) {
                if is_chosen(old) && !same_words(kept.body, entry.body) {
                    edits.push((kept.span.start..kept.span.start + kept.body.len(), entry.body.to_owned()));
                }
                place = kept.span.end;
                continue;
            }
            // A removed entry goes back under the heading or prose that stood above it.
            let above = &before.text[old.checked_sub(1).map_or(0, |it| before.entries[it].span.end)..entry.span.start];
            let shared = markdown::lines(above).filter(|line| !line.is_blank()).try_fold(place, |from, line| {
                let starts = prose.get(line.text)?;
                Some(starts.get(starts.partition_point(|start| *start < from))? + line.text.len())
            });
            let blank = above[above.trim_end().len()..].trim_start_matches(|it| !matches!(it, '\n' | '\r'));
            place = shared.map_or(place, |at| past_blank_lines(after.text, at, blank));
            edits.extend(is_chosen(old).then(|| insertion(after.text, place, &before.text[entry.span.clone()])));
        }
        splice(after.text, tidy_insertions(after.text, edits))
    }

    /// Applies the added entries to a third version, and with `everything` also edits and removals.
    pub fn replay(&self, onto: &str, everything: bool) -> String {
        let target = Comparison::new(self.before.text, onto);
        let mut edits: Vec<Edit> = Vec::new();
        for old in self.changed().filter(|_| everything) {
            edits.extend(target.successor(old).map(|entry| match self.successor(old) {
                Some(edited) => (entry.span.start..entry.span.start + entry.body.len(), edited.body.to_owned()),
                None => (entry.span.clone(), String::new()),
            }));
        }
        let present: std::collections::HashSet<&str> = target.added().map(|entry| entry.title).collect();
        let end = target.after.entries.last().map_or(onto.len(), |entry| entry.span.end);
        for entry in self.added().filter(|entry| !present.contains(entry.title)) {
            edits.push(insertion(onto, end, entry.body));
        }
        splice(onto, tidy_insertions(onto, edits))
    }
}

/// An editor or an agent may have changed the line endings of the whole file.
fn same_words(left: &str, right: &str) -> bool {
    left == right || readable_lines(left) == readable_lines(right)
}

/// Where each line that belongs to no entry starts.
fn prose_lines<'a>(backlog: &Backlog<'a>) -> HashMap<&'a str, Vec<usize>> {
    let mut starts: HashMap<&str, Vec<usize>> = HashMap::new();
    for line in markdown::lines(backlog.text) {
        let next = backlog.entries.get(backlog.entries.partition_point(|entry| entry.span.end <= line.start));
        if next.is_none_or(|entry| line.start < entry.span.start) {
            starts.entry(line.text).or_default().push(line.start);
        }
    }
    starts
}

/// Moves past as many blank lines as `blank` has, where `text` still has them.
fn past_blank_lines(text: &str, at: usize, blank: &str) -> usize {
    let shared = markdown::lines(blank).zip(markdown::lines(&text[at..])).take_while(|(_, line)| line.is_blank());
    at + shared.last().map_or(0, |(_, line)| line.end)
}

fn insertion(text: &str, at: usize, entry: &str) -> Edit {
    let ending = if entry.ends_with(['\n', '\r']) { "" } else { line_ending(text) };
    (at..at, format!("{entry}{ending}"))
}

/// Starts a new line before the first insertion after a last line that has no ending.
fn tidy_insertions(text: &str, mut edits: Vec<Edit>) -> Vec<Edit> {
    let mut mended = None;
    for (range, entry) in edits.iter_mut().filter(|(range, _)| range.start == range.end && range.start > 0) {
        if !text[..range.start].ends_with(['\n', '\r']) && mended.replace(range.start) != Some(range.start) {
            entry.insert_str(0, line_ending(text));
        }
    }
    edits
}

/// Removes done entries, except those that still hold an open box.
pub fn prune(text: &str) -> String {
    let may_be_ticked = |at: &usize| {
        text[*at..].bytes().take(6).take_while(|byte| *byte != b']').any(|byte| matches!(byte, b'x' | b'X'))
    };
    let last_tick = memchr::memrchr_iter(b'[', text.as_bytes()).find(may_be_ticked);
    let backlog = Backlog::parse_start(text, last_tick.unwrap_or(0));
    let done = backlog.in_state(TaskState::Done).filter(|entry| !entry.has_open_child);
    splice(text, done.map(|entry| (entry.span.clone(), String::new())).collect())
}

/// Replaces the open entry for `task` with `body`, or removes it.
pub fn settle(text: &str, task: &Task, body: Option<&str>) -> String {
    let backlog = Backlog::parse(text);
    let edit = backlog.find(task).map(|index| &backlog.entries[index]).map(|entry| match body {
        Some(body) => (entry.span.start..entry.span.start + entry.body.len(), body.to_owned()),
        None => (entry.span.clone(), String::new()),
    });
    splice(text, edit.into_iter().collect())
}

/// Marks the entry for `task` as `[b]` and adds one line that says why.
pub fn block(text: &str, task: &Task, reason: &str) -> String {
    let backlog = Backlog::parse(text);
    let Some(entry) = backlog.find(task).map(|index| &backlog.entries[index]) else { return text.to_owned() };
    let end = entry.span.start + entry.body.len();
    let indent = " ".repeat(entry.mark.start - entry.span.start - 1);
    let note = format!("{}{indent}Blocked: {}", line_ending(text), one_line(reason));
    splice(text, vec![(entry.mark.clone(), "b".to_owned()), (end..end, note)])
}

#[cfg(test)]
mod tests {
    use super::{Backlog, Comparison, block, prune, settle};
    use crate::model::task::TaskState;

    #[test]
    fn pruning_takes_the_body_and_spares_open_children() {
        let text = "# B\r\n- [x] a\r\n  body\r\n\r\n- [x] b\r\n  - [ ] child\r\n- [ ] c";
        assert_eq!(prune(text), "# B\r\n- [x] b\r\n  - [ ] child\r\n- [ ] c");
    }

    #[test]
    fn restoring_puts_entries_back_under_their_headings() {
        let before = "# A\n\n- [ ] a\n- [ ] b\n\n# C\n\n- [ ] c\n  body\n- [ ] d\n";
        let after = "# A\n\n- [x] b\n\n# C\n\n- [ ] d\n- [ ] new";
        assert_eq!(Comparison::new(before, after).restored(|_| true), format!("{before}- [ ] new"));
        assert_eq!(Comparison::new(before, "# A\n\n# C\n\n").restored(|_| true), before);
    }

    #[test]
    fn restoring_takes_no_part_of_a_line_for_the_heading() {
        let after = "- [ ] Rename # API docs\n# API v2\n# API\n";
        assert_eq!(Comparison::new("# API\n- [ ] a\n", after).restored(|_| true), format!("{after}- [ ] a\n"));
    }

    #[test]
    fn a_remark_in_the_title_is_the_same_task() {
        let comparison = Comparison::new("- [ ] Fix it\n", "- [b] Fix it: needs a GPU\n");
        assert_eq!(comparison.new_state(0), TaskState::Blocked);
        assert_eq!(Comparison::new("- [ ] Task 1\n", "- [ ] Task 12\n").new_state(0), TaskState::Done);
    }

    #[test]
    fn settling_twice_spares_a_namesake() {
        let text = "- [ ] same\n- [ ] same\n";
        let backlog = Backlog::parse(text);
        let task = backlog.task(&backlog.entries[0]);
        assert_eq!(settle(&settle(text, &task, None), &task, None), "- [ ] same\n");
    }

    #[test]
    fn blocking_adds_one_line_in_the_files_own_ending() {
        let text = "1. [ ] a\r\n\r\n2. [ ] b\r\n";
        let backlog = Backlog::parse(text);
        let blocked = block(text, &backlog.task(&backlog.entries[0]), "two\n- [ ] lines");
        assert_eq!(blocked, "1. [b] a\r\n   Blocked: two - [ ] lines\r\n\r\n2. [ ] b\r\n");
    }

    #[test]
    fn replaying_adds_to_a_version_that_has_moved_on() {
        let comparison = Comparison::new("- [ ] a\n- [ ] b\n", "- [b] a\n- [ ] b\n- [ ] c\n");
        assert_eq!(comparison.replay("- [ ] a", false), "- [ ] a\n- [ ] c\n");
        assert_eq!(comparison.replay("- [ ] a\n- [ ] c\n", true), "- [b] a\n- [ ] c\n");
    }
}
