//! Merges two versions of a backlog, a plan or a work log. Git would see a conflict wherever two lines touch.

use std::collections::{HashMap, HashSet};

use super::backlog::{Backlog, BacklogEntry};
use super::backlog_edit::Comparison;
use super::document::readable_lines;
use super::markdown::{line_ending, splice};
use super::plan::{self, PlanTask};
use super::{imported, reopening};
use crate::model::task::TaskState;

/// Merges by entry. What either side removed is gone, and where both edited an entry the person's version stands.
pub fn backlog(ancestor: &str, branchs: &str, persons: &str) -> String {
    if branchs == ancestor || branchs == persons {
        return persons.to_owned();
    }
    if persons == ancestor {
        return branchs.to_owned();
    }
    let (branch, person) = (Comparison::new(ancestor, branchs), Comparison::new(ancestor, persons));
    // Headings and prose are not merged, so the result is built on the side that has changed them.
    if prose(&person.after) == prose(&person.before) && prose(&branch.after) != prose(&branch.before) {
        return person.replay(branchs, true);
    }
    let edited_by_the_person: HashSet<usize> = person.changed().collect();
    let mut edits = Vec::new();
    for old in branch.changed() {
        match (person.successor(old), branch.successor(old)) {
            // The person has ordered it done again.
            (Some(entry), _) if reopening::count(entry.body) > reopening::count(branch.before.entries[old].body) => {}
            (Some(entry), None) => edits.push((entry.span.clone(), String::new())),
            (Some(entry), Some(edited)) if !edited_by_the_person.contains(&old) || edited.state == TaskState::Done => {
                edits.push((entry.body_range(), edited.body.to_owned()));
            }
            _ => {}
        }
    }
    // Where both have added a task, only the branch can have worked on it.
    let is_further = |entry: &&BacklogEntry<'_>| entry.state != TaskState::Open || reopening::is_reopened(entry.body);
    let mut further: HashMap<String, &str> =
        branch.added().filter(is_further).map(|it| (name_of(it), it.body)).collect();
    for entry in person.added().filter(|entry| !is_further(entry)) {
        edits.extend(further.remove(&name_of(entry)).map(|body| (entry.body_range(), body.to_owned())));
    }
    branch.replay(&splice(persons, edits), false)
}

/// An imported task may have been imported again under another title.
fn name_of(entry: &BacklogEntry<'_>) -> String {
    let id = imported::source_of(entry.body).and_then(|_| entry.outline().id);
    id.unwrap_or_else(|| entry.title.to_owned())
}

/// The words that belong to no entry.
fn prose(backlog: &Backlog<'_>) -> Vec<String> {
    let rest = splice(backlog.text, backlog.entries.iter().map(|it| (it.span.clone(), String::new())).collect());
    rest.split_whitespace().map(readable_lines).collect()
}

/// The person's plan with the branch's ticks. Anything else is a log, which gets the lines that the branch has added.
pub fn plan_or_log(ancestor: &str, branchs: &str, persons: &str) -> String {
    let ticked = plan::all_entries(branchs);
    if ticked.is_empty() {
        let known: HashSet<&str> = ancestor.lines().chain(persons.lines()).collect();
        let added = branchs.lines().filter(|line| !known.contains(line));
        return persons.lines().chain(added).flat_map(|line| [line, line_ending(persons)]).collect();
    }
    let earlier = plan::all_entries(ancestor);
    let was_done = |task: &PlanTask| {
        earlier.iter().any(|it| (&it.task.id, &it.task.tag) == (&task.id, &task.tag) && it.state == TaskState::Done)
    };
    let done = ticked.iter().filter(|entry| entry.state == TaskState::Done && !was_done(&entry.task));
    done.fold(persons.to_owned(), |text, entry| plan::mark_done(&text, &entry.task))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_merges_by_entry() {
        let ancestor = "- [ ] A\n- [ ] B\n";
        for (branchs, persons, wanted) in [
            ("- [ ] A\n", "- [ ] New\n- [ ] A\n- [ ] B\n  More\n- [ ] C\n", "- [ ] New\n- [ ] A\n- [ ] C\n"),
            ("- [b] A\n- [ ] B\n- [ ] P\n", "- [ ] A\n", "- [b] A\n- [ ] P\n"),
            ("- [b] A\n- [ ] B\n", "- [ ] A\n  More\n- [ ] B\n", "- [ ] A\n  More\n- [ ] B\n"),
            ("- [ ] B\n- [b] C\n", "- [ ] A\n- [ ] B\n- [ ] C\n", "- [ ] B\n- [b] C\n"),
            ("# Tasks\n- [ ] B\n", "- [ ] A\n- [ ] B\n- [ ] C\n", "# Tasks\n- [ ] B\n- [ ] C\n"),
        ] {
            assert_eq!(backlog(ancestor, branchs, persons), wanted);
        }
    }

    #[test]
    fn a_plan_gets_the_ticks_and_a_log_the_lines() {
        let merged = plan_or_log("- [x] A\n- [ ] B\n", "- [x] A\n- [x] B\n", "- [ ] A\n- [ ] B\n- [ ] C\n");
        assert_eq!(merged, "- [ ] A\n- [x] B\n- [ ] C\n");
        assert_eq!(plan_or_log("one\n", "one\nours\n", "one\ntheirs"), "one\ntheirs\nours\n");
    }
}
