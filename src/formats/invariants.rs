//! Asserts what must hold for any input, in one function for each parser. The property tests and `fuzz/` call these.

use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit::{self, Comparison};
use crate::formats::document::{self, Document};
use crate::formats::goal_file::{self, GoalFile};
use crate::formats::plan::{self, Plan, Style};
use crate::formats::task_graph::Names;
use crate::formats::{duration, error_text, goal_trigger, markdown, plain_text, reply};
use crate::model::task::TaskState;

pub fn document(bytes: &[u8]) {
    assert_eq!(document::encode_lossless(&document::decode_lossless(bytes)), bytes);
    if let Ok(decoded) = Document::decode(bytes.to_vec()) {
        assert_eq!(decoded.encode(), bytes);
        assert!(!document::readable_lines(&decoded.text).contains('\r'));
    }
}

pub fn backlog(text: &str) {
    let rejoined: String = markdown::lines(text).map(|line| &text[line.start..line.end]).collect();
    assert_eq!(rejoined, text);
    let backlog = Backlog::parse(text);
    entries_are_in_order(&backlog);
    pruning_removes_only_done_entries(&backlog);
    settling_and_blocking_touch_one_entry(&backlog);
}

fn entries_are_in_order(backlog: &Backlog<'_>) {
    let mut names = Names::default();
    let mut previous_end = 0;
    for (index, entry) in backlog.entries.iter().enumerate() {
        assert!(entry.span.start >= previous_end);
        assert!(entry.span.contains(&entry.mark.start));
        assert!(backlog.text[entry.span.clone()].starts_with(entry.body));
        previous_end = entry.span.end;
        let task = entry.outline();
        names.add(index, &task.title, task.id.as_deref());
        for value in &task.depends_on {
            let (needed, _unknown) = names.resolve(value);
            assert!(needed.iter().all(|needed| *needed <= index));
        }
    }
}

fn pruning_removes_only_done_entries(backlog: &Backlog<'_>) {
    let text = backlog.text;
    let mut expected = String::new();
    let mut copied = 0;
    for entry in backlog.in_state(TaskState::Done).filter(|entry| !entry.has_open_child) {
        expected += &text[copied..entry.span.start];
        copied = entry.span.end;
    }
    expected += &text[copied..];
    let pruned = backlog_edit::prune(text);
    assert_eq!(pruned, expected);
    if is_regular(backlog) {
        assert_eq!(open_titles(&pruned), open_titles(text), "pruning changed which tasks are open");
    }
}

fn settling_and_blocking_touch_one_entry(backlog: &Backlog<'_>) {
    let Some(first) = backlog.in_state(TaskState::Open).next() else { return };
    let text = backlog.text;
    let task = backlog.task(first);
    let before = &text[..first.span.start];
    let after = &text[first.span.end..];

    let settled = backlog_edit::settle(text, &task, None);
    assert_eq!(settled, [before, after].concat());
    let blocked = backlog_edit::block(text, &task, "a reason\n- [ ] that is no task");
    assert!(blocked.starts_with(before));
    assert!(blocked.ends_with(after));
    if is_regular(backlog) {
        let others = &open_titles(text)[1..];
        assert_eq!(open_titles(&settled), others, "settling one task changed the others");
        assert_eq!(open_titles(&blocked), others, "blocking one task changed the others");
    }
}

/// Tells whether each task reads the same without its neighbours.
///
/// That is not so where tasks are indented unevenly, or where one of them ends a fence that was left open.
fn is_regular(backlog: &Backlog<'_>) -> bool {
    // The check reads the text again for each entry, so a long backlog would take quadratic time.
    if backlog.entries.len() >= 50 {
        return false;
    }
    backlog.entries.iter().all(|entry| {
        !entry.body.starts_with(char::is_whitespace) && markdown::ends_in_prose(&backlog.text[..entry.span.start])
    })
}

fn open_titles(text: &str) -> Vec<&str> {
    Backlog::parse(text).in_state(TaskState::Open).map(|entry| entry.title).collect()
}

/// `text` holds two versions of a backlog, with a form feed between them.
pub fn backlog_versions(text: &str) {
    let (before, after) = text.split_once('\x0c').unwrap_or((text, ""));
    let unchanged = Comparison::new(before, before);
    assert_eq!(unchanged.restored(|_| true), before);
    assert_eq!(unchanged.replay(after, true), after);
    let comparison = Comparison::new(before, after);
    let restored = comparison.restored(|_| true);
    assert!(comparison.before.entries.iter().all(|entry| restored.contains(entry.title)), "an entry was not restored");
    assert!(comparison.added().all(|entry| restored.contains(entry.body)), "an added entry was lost");
    assert!(is_subsequence(before, &comparison.replay(before, false)), "adding entries removed something");
    let replayed = comparison.replay(before, true);
    assert!(comparison.added().all(|entry| replayed.contains(entry.body)), "an added entry was not replayed");
}

fn is_subsequence(part: &str, whole: &str) -> bool {
    let mut remaining = whole.bytes();
    part.bytes().all(|wanted| remaining.any(|byte| byte == wanted))
}

pub fn plan(text: &str) {
    let plan = match Plan::parse(text) {
        Ok(plan) => plan,
        Err(mistake) => {
            assert!(mistake.line <= markdown::lines(text).count() + 1);
            return;
        }
    };
    let marked = plan::mark_done(text, &plan.entries[0].task);
    let after = Plan::parse(&marked).expect("marking a task done spoilt the plan");
    assert_eq!(later_tasks(&after), later_tasks(&plan), "marking one task changed the others");
    match plan.style {
        Style::Template => assert_eq!(marked, text),
        _ => assert_eq!(after.entries[0].state, TaskState::Done),
    }
    if plan.style == Style::CheckList {
        assert_eq!(without_marks(&marked), without_marks(text));
    }
}

fn later_tasks(plan: &Plan) -> Vec<(&str, TaskState)> {
    plan.entries[1..].iter().map(|entry| (entry.task.text.as_str(), entry.state)).collect()
}

fn without_marks(text: &str) -> String {
    let marks = markdown::lines(text).filter_map(|line| Some((line.checkbox()?.mark, String::new())));
    markdown::splice(text, marks.collect())
}

pub fn goal_file(text: &str) {
    assert!(goal_trigger::stated_goal(text).is_none_or(|goal| text.contains(goal)));
    let Ok(mut file) = GoalFile::parse(text) else { return };
    for criterion in &mut file.criteria {
        if let Some(command) = goal_file::command_of(&criterion.text, |_| true) {
            assert!(criterion.text.contains(command));
        }
        criterion.is_ticked = true;
    }
    let rendered = file.render();
    let again = GoalFile::parse(&rendered).expect("saving progress spoilt the goal file");
    assert_eq!(again.goal, file.goal);
    assert_eq!(again.stages, file.stages);
    assert_eq!(criteria(&again), criteria(&file));
    let has_front_matter = text.trim_start().starts_with("---");
    if !has_front_matter {
        assert!(without_marks(&rendered).ends_with(&without_marks(text)));
    }
}

fn criteria(file: &GoalFile) -> Vec<(&str, Option<usize>)> {
    file.criteria.iter().map(|criterion| (criterion.text.as_str(), criterion.stage)).collect()
}

pub fn reply(text: &str) {
    assert!(text.contains("t4g") || reply::tagged_block(text, "t4g").is_none());
    let answered = format!("{text}\n```json t4g\n{{}}\n```\n");
    assert_eq!(reply::tagged_block(&answered, "t4g"), Some("{}\n"));
    for note in reply::notes(text) {
        assert!(!note.is_empty());
        assert!(!note.contains('\n'));
    }
    assert!(!plain_text::one_line(text).contains(char::is_control));
}

pub fn limit_message(text: &str) {
    let now = "2026-10-25T02:30:00+02:00[Europe/Berlin]".parse().expect("a literal time is valid");
    let failure = error_text::classify(text, &now);
    assert!(failure.resets_at.is_none() || failure.kind.is_outage());
    assert!(!failure.message.contains(char::is_control));
    assert!(!error_text::is_banner(text) || !text.trim().is_empty());
    assert!(duration::parse(text).ok().is_none_or(|duration| !duration.is_zero()));
}
