//! Compares two versions of a backlog, and edits one by byte range so that the rest of the file stays as it was.

use std::collections::{HashMap, HashSet, VecDeque};

use super::backlog::{Backlog, BacklogEntry};
use super::document::readable_lines;
use super::markdown::{self, Edit, line_ending, splice};
use super::markdown_note;
use crate::model::task::{Task, TaskState};

/// A comparison says which entries of two versions are the same task.
///
/// Throughout, `old` is a position in `before.entries` and `new` is a position in `after.entries`.
pub struct Comparison<'a> {
    pub before: Backlog<'a>,
    pub after: Backlog<'a>,
    /// Each entry of `before` has its position in `after` here, or `None` if it was removed.
    successors: Vec<Option<usize>>,
    /// Each entry of `after` has `true` here if nothing in `before` pairs with it.
    is_added: Vec<bool>,
}

impl<'a> Comparison<'a> {
    pub fn new(before: &'a str, after: &'a str) -> Self {
        Self::with_parsed(Backlog::parse(before), after)
    }

    pub fn with_parsed(before: Backlog<'a>, after: &'a str) -> Self {
        let after = Backlog::parse(after);
        let successors = vec![None; before.entries.len()];
        let is_added = vec![true; after.entries.len()];
        let mut comparison = Self { before, after, successors, is_added };
        // The surest rule goes first. Each later one sees only the entries that are still unpaired.
        comparison.pair_common_ending();
        comparison.pair_by(|entry| entry.body);
        comparison.pair_by(|entry| entry.title);
        comparison.pair_annotated();
        comparison
    }

    fn pair(&mut self, old: usize, new: usize) {
        self.successors[old] = Some(new);
        self.is_added[new] = false;
    }

    /// Pairing starts at the end, so that of two identical entries it is the first that counts as removed.
    fn pair_common_ending(&mut self) {
        let old_positions = (0..self.before.entries.len()).rev();
        let new_positions = (0..self.after.entries.len()).rev();
        for (old, new) in old_positions.zip(new_positions) {
            if self.before.entries[old].body != self.after.entries[new].body {
                break;
            }
            self.pair(old, new);
        }
    }

    fn pair_by(&mut self, key: fn(&BacklogEntry<'a>) -> &'a str) {
        let mut unpaired: HashMap<&str, VecDeque<usize>> = HashMap::new();
        for new in self.added_positions() {
            unpaired.entry(key(&self.after.entries[new])).or_default().push_back(new);
        }
        for old in self.removed_positions().into_iter().rev() {
            let candidates = unpaired.get_mut(key(&self.before.entries[old]));
            if let Some(new) = candidates.and_then(VecDeque::pop_back) {
                self.pair(old, new);
            }
        }
    }

    /// Agents add remarks to a title, as in `[b] Title (needs a GPU)`; that is still the same task.
    fn pair_annotated(&mut self) {
        // Every removed entry is compared with every added one, so both counts need a bound.
        const MOST_COMPARED: usize = 64;
        let mut added = self.added_positions();
        added.truncate(MOST_COMPARED);
        for old in self.removed_positions().into_iter().take(MOST_COMPARED) {
            let title = self.before.entries[old].title;
            let annotated =
                added.iter().find(|new| self.is_added[**new] && annotates(&self.after.entries[**new], title));
            if let Some(new) = annotated {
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

    pub fn successor(&self, old: usize) -> Option<&BacklogEntry<'a>> {
        self.successors[old].map(|new| &self.after.entries[new])
    }

    /// A removed entry counts as done.
    pub fn new_state(&self, old: usize) -> TaskState {
        self.successor(old).map_or(TaskState::Done, |entry| entry.state)
    }

    pub fn added(&self) -> impl Iterator<Item = &BacklogEntry<'a>> {
        self.added_positions().into_iter().map(|new| &self.after.entries[new])
    }

    /// Yields the positions in `before` of the entries that were edited or removed.
    pub fn changed(&self) -> impl Iterator<Item = usize> {
        (0..self.successors.len()).filter(|old| {
            let before = &self.before.entries[*old];
            self.successor(*old).is_none_or(|after| !same_words(after.body, before.body))
        })
    }

    /// Returns `after` with the chosen entries of `before` put back as they were. Added entries and prose stay.
    pub fn restored(&self, is_chosen: impl Fn(usize) -> bool) -> String {
        let text = self.after.text;
        let prose = ProseLines::of(&self.after);
        let mut edits = Vec::new();
        // This is where in `after` the next removed entry belongs.
        let mut place = 0;
        for (old, entry) in self.before.entries.iter().enumerate() {
            if let Some(kept) = self.successor(old) {
                if is_chosen(old) && !same_words(kept.body, entry.body) {
                    edits.push((kept.body_range(), entry.body.to_owned()));
                }
                place = kept.span.end;
                continue;
            }
            // A removed entry goes back under the heading or prose that stood above it.
            let above = self.text_above(old);
            if let Some(end) = prose.end_of(above, place) {
                place = past_blank_lines(text, end, trailing_blank_lines(above));
            }
            if is_chosen(old) {
                edits.push(insertion(text, place, &self.before.text[entry.span.clone()]));
            }
        }
        apply(text, edits)
    }

    /// Returns the text of `before` between an entry and the previous one.
    fn text_above(&self, old: usize) -> &'a str {
        let entries = &self.before.entries;
        let start = if old == 0 { 0 } else { entries[old - 1].span.end };
        &self.before.text[start..entries[old].span.start]
    }

    /// Applies the added entries to a third version, and with `everything` also edits and removals.
    pub fn replay(&self, onto: &str, everything: bool) -> String {
        let target = Comparison::new(self.before.text, onto);
        let mut edits: Vec<Edit> = Vec::new();
        if everything {
            for old in self.changed() {
                if let Some(entry) = target.successor(old) {
                    let new_body = self.successor(old).map(|edited| edited.body);
                    edits.push(replace_or_remove(entry, new_body));
                }
            }
        }
        let present: HashSet<&str> = target.added().map(|entry| entry.title).collect();
        let end = target.after.entries.last().map_or(onto.len(), |entry| entry.span.end);
        for entry in self.added().filter(|entry| !present.contains(entry.title)) {
            edits.push(insertion(onto, end, entry.body));
        }
        apply(onto, edits)
    }
}

/// Tells whether the title of `entry` is `title` with a remark added.
fn annotates(entry: &BacklogEntry<'_>, title: &str) -> bool {
    if title.is_empty() {
        return false;
    }
    let Some((prefix, suffix)) = entry.title.split_once(title) else { return false };
    // A task that was ticked or blocked may have gained any words, as long as its last word is whole.
    if entry.state != TaskState::Open && !suffix.starts_with(char::is_alphanumeric) {
        return true;
    }
    prefix.is_empty() && [" (", " [", " - ", " — "].iter().any(|opening| suffix.starts_with(opening))
}

/// An editor or an agent may have changed the line endings of the whole file.
fn same_words(left: &str, right: &str) -> bool {
    left == right || readable_lines(left) == readable_lines(right)
}

/// An index of the lines of a backlog that belong to no entry.
struct ProseLines<'a> {
    /// The text of a line maps to the offsets at which it starts, in ascending order.
    starts: HashMap<&'a str, Vec<usize>>,
}

impl<'a> ProseLines<'a> {
    fn of(backlog: &Backlog<'a>) -> Self {
        let mut starts: HashMap<&str, Vec<usize>> = HashMap::new();
        for line in markdown::lines(backlog.text) {
            let entries_above = backlog.entries.partition_point(|entry| entry.span.end <= line.start);
            let is_in_entry = backlog.entries.get(entries_above).is_some_and(|entry| entry.span.start <= line.start);
            if !is_in_entry {
                starts.entry(line.text).or_default().push(line.start);
            }
        }
        Self { starts }
    }

    /// Looks for the lines of `prose`, in order, from the offset `from`. Returns where the last of them ends.
    fn end_of(&self, prose: &str, from: usize) -> Option<usize> {
        let mut end = from;
        for line in markdown::lines(prose).filter(|line| !line.is_blank()) {
            let starts = self.starts.get(line.text)?;
            let next = starts.partition_point(|start| *start < end);
            end = starts.get(next)? + line.text.len();
        }
        Some(end)
    }
}

/// Returns the end of `text`, from the line ending of its last line that is not blank.
fn trailing_blank_lines(text: &str) -> &str {
    let whitespace = &text[text.trim_end().len()..];
    whitespace.trim_start_matches(|character| !matches!(character, '\n' | '\r'))
}

/// Moves `at` past as many blank lines as `blank` has, where `text` still has them.
fn past_blank_lines(text: &str, at: usize, blank: &str) -> usize {
    let wanted = markdown::lines(blank).count();
    let passed = markdown::lines(&text[at..]).take(wanted).take_while(|line| line.is_blank());
    at + passed.last().map_or(0, |line| line.end)
}

fn replace_or_remove(entry: &BacklogEntry<'_>, new_body: Option<&str>) -> Edit {
    match new_body {
        Some(body) => (entry.body_range(), body.to_owned()),
        None => (entry.span.clone(), String::new()),
    }
}

fn insertion(text: &str, at: usize, entry: &str) -> Edit {
    let ending = if entry.ends_with(['\n', '\r']) { "" } else { line_ending(text) };
    (at..at, format!("{entry}{ending}"))
}

/// Applies the edits. Entries that are inserted after a line without an ending start on a new line.
fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    let mut ending_added_at = None;
    for (range, replacement) in &mut edits {
        let at = range.start;
        let is_insertion = at == range.end;
        let is_line_start = at == 0 || text[..at].ends_with(['\n', '\r']);
        if is_insertion && !is_line_start && ending_added_at != Some(at) {
            replacement.insert_str(0, line_ending(text));
            ending_added_at = Some(at);
        }
    }
    splice(text, edits)
}

/// Removes done entries, except those that still hold an open box.
pub fn prune(text: &str) -> String {
    let backlog = Backlog::parse(text);
    let done = backlog.in_state(TaskState::Done).filter(|entry| !entry.has_open_child);
    splice(text, done.map(|entry| (entry.span.clone(), String::new())).collect())
}

/// Replaces the open entry for `task` with `body`, or removes it.
pub fn settle(text: &str, task: &Task, body: Option<&str>) -> String {
    let backlog = Backlog::parse(text);
    let Some(index) = backlog.find(task) else { return text.to_owned() };
    splice(text, vec![replace_or_remove(&backlog.entries[index], body)])
}

/// Marks the entry for `task` as `[b]` and adds a note that says why.
pub fn block(text: &str, task: &Task, reason: &str) -> String {
    let backlog = Backlog::parse(text);
    let Some(index) = backlog.find(task) else { return text.to_owned() };
    let entry = &backlog.entries[index];
    let end = entry.body_range().end;
    let indent = entry.indent();
    let lines = markdown_note::lines(&format!("Blocked: {reason}"), indent.len());
    let note: String = lines.iter().map(|line| format!("{}{indent}{line}", line_ending(text))).collect();
    splice(text, vec![(entry.mark.clone(), "b".to_owned()), (end..end, note)])
}

/// Mends the blank lines that removing an entry can upset: one is missing above a heading, or some end the file.
pub fn tidy(text: &str) -> String {
    let ending = line_ending(text);
    let mut edits: Vec<Edit> = Vec::new();
    for entry in Backlog::parse(text).entries {
        let has_blank_line = text[entry.body_range().end..entry.span.end].len() > ending.len();
        if !has_blank_line && text[entry.span.end..].starts_with('#') {
            edits.push((entry.span.end..entry.span.end, ending.to_owned()));
        }
    }
    let tidied = splice(text, edits);
    match tidied.trim_end_matches(['\n', '\r']) {
        "" => String::new(),
        content => format!("{content}{ending}"),
    }
}

#[cfg(test)]
mod tests {
    use super::{Backlog, Comparison, block, prune, settle, tidy};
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
        let blocked = block(text, &backlog.task(&backlog.entries[0]), "two\n- lines");
        assert_eq!(blocked, "1. [b] a\r\n   Blocked: two - lines\r\n\r\n2. [ ] b\r\n");
    }

    #[test]
    fn tidying_gives_back_the_blank_lines_that_pruning_upset() {
        let text = "# A\n\n- [ ] a\n- [x] b\n\n# B\n\n- [ ] c\n\n# C\n\n- [x] d\n";
        assert_eq!(tidy(&prune(text)), "# A\n\n- [ ] a\n\n# B\n\n- [ ] c\n\n# C\n");
    }

    #[test]
    fn replaying_adds_to_a_version_that_has_moved_on() {
        let comparison = Comparison::new("- [ ] a\n- [ ] b\n", "- [b] a\n- [ ] b\n- [ ] c\n");
        assert_eq!(comparison.replay("- [ ] a", false), "- [ ] a\n- [ ] c\n");
        assert_eq!(comparison.replay("- [ ] a\n- [ ] c\n", true), "- [b] a\n- [ ] c\n");
    }
}
