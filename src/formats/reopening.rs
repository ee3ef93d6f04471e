//! Puts a task back among a backlog's open ones, with what the user has said about it.

use super::backlog::{Backlog, BacklogEntry};
use super::document::readable_lines;
use super::markdown::{self, line_ending, splice};
use super::plain_text::one_line;
use super::{markdown_note, pattern, task_fields};
use crate::model::task::{Task, TaskState};

/// Opens the blocked entry whose text is `blocked`, and adds the answer and the ref of the parked draft.
///
/// Returns `None` if there is no such entry.
pub fn answer(text: &str, blocked: &str, answer: &str, draft: Option<&str>) -> Option<String> {
    let backlog = Backlog::parse(text);
    let entry = backlog.in_state(TaskState::Blocked).find(|entry| readable_lines(entry.body) == blocked)?;
    let mark = entry.mark.start - entry.span.start..entry.mark.end - entry.span.start;
    let mut body = as_past(&splice(entry.body, vec![(mark, " ".to_owned())]));
    let answer = if answer.trim().is_empty() { "try again" } else { answer };
    body += &note(text, entry, &format!("Answer: {}", answer.trim()));
    if let Some(draft) = draft {
        body += &note(text, entry, &format!("Draft: `{draft}`"));
    }
    Some(splice(text, vec![(entry.body_range(), body)]))
}

/// Rewords the loop's note on a blocked task, so that the next agent does not take it for an order.
fn as_past(body: &str) -> String {
    let body = pattern!(r"\s+Recover\s+the\s+work\s+with\s+`[^`]*`\.").replace_all(body, "");
    let body = pattern!(r"(?m)^([ \t]+)Blocked: QUESTION:").replace_all(&body, "${1}Asked:");
    pattern!(r"(?m)^([ \t]+)Blocked:").replace_all(&body, "${1}Stopped:").into_owned()
}

/// Lists a finished task again, at the end unless it is still there, with a note on what to do differently.
pub fn redo(text: &str, task: &Task, remark: &str) -> String {
    let ending = line_ending(text);
    let is_the_task = |entry: &&BacklogEntry<'_>| entry.outline().title == task.title;
    let mut text = text.to_owned();
    if !Backlog::parse(&text).entries.iter().any(|entry| is_the_task(&entry)) {
        let is_entry = Backlog::parse(&task.text).entries.len() == 1;
        let entry = if is_entry { task.text.clone() } else { format!("- [ ] {}", one_line(&task.title)) };
        let gap = if text.is_empty() || text.ends_with(['\n', '\r']) { "" } else { ending };
        text += &format!("{gap}{}{ending}", entry.replace('\n', ending));
    }
    let backlog = Backlog::parse(&text);
    let Some(entry) = backlog.entries.iter().rfind(is_the_task) else { return text.clone() };
    let end = entry.body_range().end;
    let note = note(&text, entry, &format!("Redo: {remark}"));
    splice(&text, vec![(entry.mark.clone(), " ".to_owned()), (end..end, note)])
}

/// The lines that add `words` to an entry. Whatever the words hold, only the first line is a field.
fn note(text: &str, entry: &BacklogEntry<'_>, words: &str) -> String {
    let indent = " ".repeat(entry.mark.start - entry.span.start - 1);
    let paragraphs = words.lines().filter(|line| !line.trim().is_empty());
    let mut note = String::new();
    for mut line in paragraphs.flat_map(|paragraph| markdown_note::lines(paragraph, indent.len())) {
        if !note.is_empty() && is_field_of_the_loop(&line) {
            line = line.replacen(':', "\\:", 1);
        }
        note += &format!("{}{indent}{line}", line_ending(text));
    }
    note
}

fn is_field_of_the_loop(line: &str) -> bool {
    let Some((label, _)) = markdown::lines(line).next().and_then(|line| task_fields::field(&line)) else {
        return false;
    };
    task_fields::DEPENDENCY_LABELS.contains(&&*label) || ["id", "scope", "source", "draft"].contains(&&*label)
}

/// The refs of the drafts that answers have added to an entry, oldest first.
pub fn drafts(entry: &str) -> Vec<String> {
    let draft = pattern!(r"(?m)^[ \t]+Draft: `(refs/agentic-loop/parked/[0-9a-f]+)`$");
    draft.captures_iter(entry).map(|found| found[1].to_owned()).collect()
}

/// The ref that the loop's note on a blocked entry names.
pub fn parked_work(entry: &str) -> Option<String> {
    let recovery = pattern!(r"cherry-pick\s+-n\s+(refs/agentic-loop/parked/[0-9a-f]+)");
    recovery.captures_iter(entry).last().map(|found| found[1].to_owned())
}

/// Splits a blocked entry into what was asked, and the reason in the loop's note if it has one.
pub fn split_at_blocker(entry: &str) -> (&str, Option<String>) {
    match pattern!(r"\n[ \t]+Blocked: ").find_iter(entry).last() {
        Some(label) => (&entry[..label.start()], Some(one_line(&as_past(&entry[label.end()..])))),
        None => (entry, None),
    }
}

/// Whether the user has reopened this entry, and so wants it done.
pub fn is_reopened(entry: &str) -> bool {
    pattern!(r"(?m)^[ \t]+(?:Answer|Redo): ").is_match(entry)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::backlog_edit;

    const REFERENCE: &str = "refs/agentic-loop/parked/0123abcde";

    fn first(text: &str) -> Task {
        Backlog::parse(text).entries[0].outline()
    }

    #[test]
    fn an_answer_reopens_its_entry_and_leaves_the_rest() {
        let open = "# Work\r\n\r\n1. [ ] Export\r\n   As a file.\r\n2. [b] Other\r\n";
        let reason = format!("QUESTION: CSV or TSV? Recover the work with `git cherry-pick -n {REFERENCE}`.");
        let blocked = backlog_edit::block(open, &first(open), &reason);
        let entry = first(&blocked).text;
        assert_eq!(split_at_blocker(&entry), ("1. [b] Export\n   As a file.", Some("QUESTION: CSV or TSV?".into())));
        assert_eq!(parked_work(&entry).unwrap(), REFERENCE);

        let answered = answer(&blocked, &entry, "CSV", Some(REFERENCE)).unwrap();
        let notes = format!("   Asked: CSV or TSV?\r\n   Answer: CSV\r\n   Draft: `{REFERENCE}`\r\n");
        assert_eq!(answered, open.replace("2. ", &format!("{notes}2. ")));
        assert_eq!(drafts(&first(&answered).text), [REFERENCE]);
        assert_eq!(answer(&answered, &entry, "TSV", None), None);
    }

    #[test]
    fn an_answer_makes_no_task_and_no_field() {
        let words = format!("yes\n- [ ] More\n```\n<!--\nDepends on: B\nID: X-1\nDraft: `{REFERENCE}`");
        let answered = answer("- [b] A\n- [ ] B\n", "- [b] A", &words, None).unwrap();
        assert_eq!(Backlog::parse(&answered).count(TaskState::Open), 2);
        let task = first(&answered);
        assert!(task.depends_on.is_empty());
        assert_eq!(task.id, None);
        assert!(drafts(&task.text).is_empty());
    }

    #[test]
    fn a_task_is_listed_again_whether_or_not_it_was_pruned() {
        let task = first("- [ ] A\n  Details.\n");
        assert_eq!(redo("- [ ] B", &task, "smaller"), "- [ ] B\n- [ ] A\n  Details.\n  Redo: smaller\n");
        assert_eq!(redo("- [x] A\n- [ ] B\n", &task, "smaller"), "- [ ] A\n  Redo: smaller\n- [ ] B\n");
    }
}
