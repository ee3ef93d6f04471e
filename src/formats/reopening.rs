//! Puts a task back among a backlog's open ones, with what the user has said about it.

use super::backlog::{Backlog, BacklogEntry};
use super::document::{readable, readable_lines};
use super::markdown::{self, line_ending, splice};
use super::plain_text::one_line;
use super::{markdown_note, pattern, task_fields};
use crate::model::task::{Task, TaskState};

/// Opens the blocked entry of `task`, and adds the answer and the ref of the parked draft.
///
/// Returns `None` if there is no such entry. The user may have edited it since they answered.
pub fn answer(text: &str, task: &Task, answer: &str, draft: Option<&str>) -> Option<String> {
    let backlog = Backlog::parse(text);
    let namesakes = || backlog.in_state(TaskState::Blocked).filter(|entry| readable(entry.title) == task.title);
    let has_the_question = |entry: &&BacklogEntry<'_>| {
        split_at_blocker(&task.text).1.is_none_or(|reason| one_line(&as_past(entry.body)).contains(&reason))
    };
    let entry = namesakes().find(|entry| readable_lines(entry.body) == task.text);
    let entry = entry.or_else(|| namesakes().find(has_the_question))?;
    let mark = entry.mark.start - entry.span.start..entry.mark.end - entry.span.start;
    let mut body = as_past(&splice(entry.body, vec![(mark, " ".to_owned())]));
    let answer = if answer.trim().is_empty() { "try again" } else { answer };
    body += &note(text, entry, &format!("Answer: {}", answer.trim()));
    if let Some(draft) = draft {
        body += &note(text, entry, &format!("Draft: `{draft}`"));
    }
    Some(splice(text, vec![(entry.body_range(), body)]))
}

/// Adds one more answer to an entry that is open again.
pub fn add_answer(text: &str, task: &Task, answer: &str) -> Option<String> {
    let backlog = Backlog::parse(text);
    let entry = backlog.in_state(TaskState::Open).find(|entry| readable(entry.title) == task.title)?;
    let end = entry.body_range().end;
    Some(splice(text, vec![(end..end, note(text, entry, &format!("Answer: {}", answer.trim())))]))
}

/// Gives an entry that is open again a new answer, in the place of the last one to a question.
pub fn answer_anew(text: &str, task: &Task, answer: &str) -> Option<String> {
    let backlog = Backlog::parse(text);
    let entry = &backlog.entries[backlog.find(task)?];
    let last = pattern!(r"\r?\n[ \t]+Answer: ").find_iter(entry.body).last();
    let kept = last.map_or(entry.body, |last| &entry.body[..last.start()]);
    let mut body = kept.to_owned() + &note(text, entry, &format!("Answer: {}", answer.trim()));
    for draft in drafts(&readable_lines(&entry.body[kept.len()..])) {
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

/// Adds the loop's lines to an entry that a person has edited, and opens it if the loop had blocked it.
pub fn with_lines(entry: &str, lines: &[String]) -> String {
    let mut entry = entry.to_owned();
    if split_at_blocker(&entry).1.is_some() {
        entry = pattern!(r"\[[bB]\]").replace(&entry, "[ ]").into_owned();
    }
    let mut entry = as_past(&entry);
    let added = as_past(&lines.iter().map(|line| format!("\n{line}")).collect::<String>());
    for line in added.lines().skip(1) {
        if entry.lines().all(|own| own != line) {
            entry += &format!("\n{line}");
        }
    }
    entry
}

/// Lists a task that keeps the landed work of `task` and changes it as `remark` says.
pub fn amend(text: &str, task: &Task, commit: Option<&str>, remark: &str) -> String {
    let title = format!("Change the work on: {}", one_line(&task.title));
    let ending = line_ending(text);
    let gap = if text.is_empty() || text.ends_with(['\n', '\r']) { "" } else { ending };
    let text = format!("{text}{gap}- [ ] {title}{ending}");
    let backlog = Backlog::parse(&text);
    let Some(entry) = backlog.entries.last().filter(|entry| entry.span.end == text.len()) else { return text };
    let place = commit.map_or(String::new(), |commit| format!(" as {commit}"));
    let kept = note(&text, entry, &format!("That task has landed{place}. Keep its work, and change what this says."));
    let end = entry.body_range().end;
    splice(&text, vec![(end..end, kept + &note(&text, entry, &format!("Answer: {}", remark.trim())))])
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
    let indent = entry.indent();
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
    count(entry) > 0
}

/// How often the user has answered this entry, or ordered it done again.
pub fn count(entry: &str) -> usize {
    pattern!(r"(?m)^[ \t]+(?:Answer|Redo): ").find_iter(entry).count()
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
        let task = first(&blocked);
        let entry = task.text.clone();
        assert_eq!(split_at_blocker(&entry), ("1. [b] Export\n   As a file.", Some("QUESTION: CSV or TSV?".into())));
        assert_eq!(parked_work(&entry).unwrap(), REFERENCE);

        let answered = answer(&blocked, &task, "CSV", Some(REFERENCE)).unwrap();
        let notes = format!("   Asked: CSV or TSV?\r\n   Answer: CSV\r\n   Draft: `{REFERENCE}`\r\n");
        assert_eq!(answered, open.replace("2. ", &format!("{notes}2. ")));
        assert_eq!(drafts(&first(&answered).text), [REFERENCE]);
        assert_eq!(answer(&answered, &task, "TSV", None), None);
    }

    #[test]
    fn an_answer_makes_no_task_and_no_field() {
        let words = format!("yes\n- [ ] More\n```\n<!--\nDepends on: B\nID: X-1\nDraft: `{REFERENCE}`");
        let answered = answer("- [b] A\n- [ ] B\n", &first("- [b] A"), &words, None).unwrap();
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
