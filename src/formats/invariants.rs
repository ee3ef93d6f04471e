//! What must hold for any input, one function for each parser. The property tests and `fuzz/` both call these.

use serde_json::json;

use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit::{self, Comparison};
use crate::formats::document::{self, Document};
use crate::formats::goal_file::{self, GoalFile};
use crate::formats::plan::{self, Plan, Style};
use crate::formats::shell_guard::{self, Effect};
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
    assert_eq!(markdown::lines(text).map(|line| &text[line.start..line.end]).collect::<String>(), text);
    let backlog = Backlog::parse(text);
    let (mut names, mut end, mut unpruned) = (Names::default(), 0, String::new());
    for (index, entry) in backlog.entries.iter().enumerate() {
        assert!(entry.span.start >= end && entry.span.contains(&entry.mark.start));
        assert!(text[entry.span.clone()].starts_with(entry.body));
        let is_pruned = entry.state == TaskState::Done && !entry.has_open_child;
        unpruned += &text[end..if is_pruned { entry.span.start } else { entry.span.end }];
        end = entry.span.end;
        let task = entry.outline();
        names.add(index, &task.title, task.id.as_deref());
        assert!(task.depends_on.iter().flat_map(|value| names.resolve(value).0).all(|needed| needed <= index));
    }
    let pruned = backlog_edit::prune(text);
    assert_eq!(pruned, unpruned + &text[end..]);
    let (open, is_regular) = (open_titles(text), is_regular(&backlog));
    assert!(!is_regular || open_titles(&pruned) == open, "pruning changed which tasks are open");
    if let Some(first) = backlog.in_state(TaskState::Open).next() {
        let (task, before, after) = (backlog.task(first), &text[..first.span.start], &text[first.span.end..]);
        let settled = backlog_edit::settle(text, &task, None);
        assert_eq!(settled, [before, after].concat());
        assert!(!is_regular || open_titles(&settled) == open[1..], "settling one task changed the others");
        let blocked = backlog_edit::block(text, &task, "a reason\n- [ ] that is no task");
        assert!(blocked.starts_with(before) && blocked.ends_with(after));
        assert!(!is_regular || open_titles(&blocked) == open[1..], "blocking one task changed the others");
    }
}

/// Where tasks are indented unevenly, or one ends a fence that was left open, its neighbours' meaning depends on it.
fn is_regular(backlog: &Backlog<'_>) -> bool {
    let mut entries = backlog.entries.iter();
    entries.len() < 50
        && entries.all(|entry| {
            !entry.body.starts_with(char::is_whitespace) && markdown::ends_in_prose(&backlog.text[..entry.span.start])
        })
}

fn open_titles(text: &str) -> Vec<&str> {
    Backlog::parse(text).in_state(TaskState::Open).map(|entry| entry.title).collect()
}

/// Two versions of a backlog, with a form feed between them.
pub fn backlog_versions(text: &str) {
    let (before, after) = text.split_once('\x0c').unwrap_or((text, ""));
    let unchanged = Comparison::new(before, before);
    assert_eq!((unchanged.restored(|_| true).as_str(), unchanged.replay(after, true).as_str()), (before, after));
    let comparison = Comparison::new(before, after);
    let restored = comparison.restored(|_| true);
    assert!(comparison.before.entries.iter().all(|entry| restored.contains(entry.title)), "an entry was not restored");
    assert!(comparison.added().all(|entry| restored.contains(entry.body)), "an added entry was lost");
    let mut replayed = comparison.replay(before, false).into_bytes().into_iter();
    assert!(before.bytes().all(|byte| replayed.any(|kept| kept == byte)), "adding entries removed something");
    let replayed = comparison.replay(before, true);
    assert!(comparison.added().all(|entry| replayed.contains(entry.body)), "an added entry was not replayed");
}

pub fn plan(text: &str) {
    let plan = match Plan::parse(text) {
        Ok(plan) => plan,
        Err(mistake) => return assert!(mistake.line <= markdown::lines(text).count() + 1),
    };
    let marked = plan::mark_done(text, &plan.entries[0].task);
    let after = Plan::parse(&marked).expect("marking a task done spoilt the plan");
    let others = |plan: &Plan| plan.entries[1..].iter().map(|it| (it.task.text.clone(), it.state)).collect::<Vec<_>>();
    assert_eq!(others(&after), others(&plan), "marking one task changed the others");
    match plan.style {
        Style::Template => assert_eq!(marked, text),
        _ => assert_eq!(after.entries[0].state, TaskState::Done),
    }
    if plan.style == Style::CheckList {
        assert_eq!(without_marks(&marked), without_marks(text));
    }
}

fn without_marks(text: &str) -> String {
    let marks = markdown::lines(text).filter_map(|line| Some((line.checkbox()?.mark, String::new())));
    markdown::splice(text, marks.collect())
}

pub fn goal_file(text: &str) {
    assert!(goal_trigger::stated_goal(text).is_none_or(|goal| text.contains(goal)));
    let Ok(mut file) = GoalFile::parse(text) else { return };
    for criterion in &mut file.criteria {
        assert!(goal_file::command_of(&criterion.text, |_| true).is_none_or(|it| criterion.text.contains(it)));
        criterion.is_ticked = true;
    }
    let rendered = file.render();
    let again = GoalFile::parse(&rendered).expect("saving progress spoilt the goal file");
    let texts = |file: &GoalFile| file.criteria.iter().map(|it| (it.text.clone(), it.stage)).collect::<Vec<_>>();
    assert_eq!((&again.goal, &again.stages, texts(&again)), (&file.goal, &file.stages, texts(&file)));
    let has_front_matter = text.trim_start().starts_with("---");
    assert!(has_front_matter || without_marks(&rendered).ends_with(&without_marks(text)));
}

pub fn reply(text: &str) {
    assert!(text.contains("t4g") || reply::tagged_block(text, "t4g").is_none());
    let answered = format!("{text}\n```json t4g\n{{}}\n```\n");
    assert_eq!(reply::tagged_block(&answered, "t4g"), Some("{}\n"));
    assert!(reply::notes(text).all(|note| !note.is_empty() && !note.contains('\n')));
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

pub fn guard(text: &str) {
    let inspect = |command: &str| shell_guard::inspect("Bash", &json!({ "command": command }), Default::default());
    let _ = inspect(text);
    assert_eq!(
        inspect(&format!("echo '{}'", text.replace(['\'', '\0'], ""))),
        [],
        "quoted text was taken for a command"
    );
    let findings = inspect(&format!("rm -rf a\n{text}"));
    assert!(findings.iter().any(|it| matches!(it.effect, Effect::Destroys(_))), "later lines hid the first");
}
