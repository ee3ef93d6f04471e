use proptest::prelude::*;

use super::following::{Change, Changes, Follower};
use super::known::Known;
use super::selection::select;
use super::task_files::{self, TaskFile};
use super::*;
use crate::formats::backlog::Backlog;
use crate::formats::plan::Mistake;
use crate::formats::reopening::split_at_blocker;
use crate::model::task::{Task, TaskState};

fn read_file(file: &str) -> Result<Reading, Mistake> {
    read(file, Context { name: "plan.md", now: "2030-01-01T00:00:00Z".parse().unwrap(), tag: None })
}

fn take_in(backlog: &str, reading: &Reading) -> (String, Changes) {
    let mut known = Known::default();
    known.add_backlog(backlog);
    let selection = select(&reading.items, known).unwrap();
    let (mut follower, mut changes) = (Follower::new(&selection.earlier), Changes::new());
    follower.note_backlog(backlog);
    (append(&follower.follow(backlog, &mut changes), &selection.added), changes)
}

/// The backlog after `file` is imported into it.
fn import(backlog: &str, file: &str) -> String {
    take_in(backlog, &read_file(file).unwrap()).0
}

/// Each task's id, with the reason if it is blocked.
fn reasons(backlog: &str) -> Vec<String> {
    let line = |task: Task| match split_at_blocker(&task.text).1 {
        Some(note) => format!("{}: {}", task.id.unwrap(), note.split(". Import again").next().unwrap()),
        None => task.id.unwrap(),
    };
    Backlog::parse(backlog).entries.iter().map(|entry| line(entry.outline())).collect()
}

fn bead(id: &str, more: &str) -> String {
    format!("{{\"id\":\"{id}\",\"title\":\"Do {id}\",\"_type\":\"issue\"{more}}}\n")
}

/// Each link is a kind of dependency and an id.
fn links(links: &[(&str, &str)]) -> String {
    let links = links.iter().map(|(kind, id)| format!(r#"{{"depends_on_id":"{id}","type":"{kind}"}}"#));
    format!(r#","dependencies":[{}]"#, links.collect::<Vec<_>>().join(","))
}

fn needs(kind: &str, id: &str) -> String {
    links(&[(kind, id)])
}

fn outlines(backlog: &str) -> Vec<String> {
    let line = |task: Task| format!("{} <- {}", task.id.unwrap(), task.depends_on.join(", "));
    Backlog::parse(backlog).entries.iter().map(|entry| line(entry.outline())).collect()
}

fn foreign_text() -> impl Strategy<Value = String> {
    let pieces = vec![
        "\n",
        "\r",
        "\r\n",
        "\n\n",
        "  ",
        "\t",
        "- [ ] ",
        "- [x] ",
        "1. [ ] ",
        "```",
        "~~~",
        "<!--",
        "-->",
        "# ",
        "> ",
        "Depends on: ",
        "**Scope:** src/",
        "ID: X-1",
        "Source: x",
        "(depends on A)",
        "[Requires B]",
        "(",
        "word",
        "\u{200b}",
        "\u{feff}",
        "\x1b[0m",
        "\u{85}",
        "\u{2028}",
        "\0",
    ];
    prop::collection::vec(prop::sample::select(pieces), 0..30).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn foreign_text_makes_no_task_and_no_field(title in foreign_text(), text in foreign_text(), is_blocked: bool) {
        let state = if is_blocked { State::Blocked("it waits.") } else { State::Open };
        let item = Item { id: "GH-1".into(), source: "here".into(), title, text, state, ..Item::default() };
        let text = append("- [ ] Before", &[item]) + "- [ ] After\n";

        let backlog = Backlog::parse(&text);
        prop_assert_eq!(backlog.entries.len(), 3);
        prop_assert_eq!(backlog.entries[0].body, "- [ ] Before");
        prop_assert_eq!(backlog.entries[2].body, "- [ ] After");
        prop_assert!(backlog.warnings().is_empty());
        let entry = &backlog.entries[1];
        prop_assert!(!entry.has_open_child);
        prop_assert_eq!(source_of(entry.body), Some("here"));
        let task = entry.outline();
        prop_assert_eq!(task.id.as_deref(), Some("GH-1"));
        prop_assert!(task.depends_on.is_empty());
        prop_assert!(task.scope.is_empty());
    }

    #[test]
    fn no_file_makes_the_reader_panic(text in foreign_text(), start in r#"|\[|\{"id":"a","title":"é"\}|\[\{"number":1\}\]|---\nid: a\ntitle: b\n---\n"#) {
        let _ = read_file(&(start + &text));
    }
}

#[test]
fn what_a_reader_cannot_see_is_removed() {
    let cases = [
        ("a <!-- secret --> b", "a  b"),
        ("a\n<!--\nsecret\n\n```\nsecret\n-->\nb", "a\n\nb"),
        ("a\n\n<!-- secret\n\nsecret", "a"),
        ("a\n\n[//]: # (secret)\n[x]: <> \"secret\"", "a"),
        ("a\u{e0073}\u{200b}b", "ab"),
        ("\\` <!-- secret --> `", "\\`  `"),
        ("`<!-- code -->` <!-- secret -->", "`<!-- code -->`"),
        ("```html\n<!-- code -->\n```", "```html\n<!-- code -->\n```"),
        ("an arrow <!-- in a sentence", "an arrow <!-- in a sentence"),
    ];
    for (written, shown) in cases {
        assert_eq!(visible::text(written), shown);
    }
}

#[test]
fn beads_keep_their_order_of_work() {
    let lines = [
        bead("epic", &needs("blocks", "first")),
        bead("child", &needs("parent-child", "epic")),
        bead("first", r#","priority":0"#),
        bead("aside", &needs("related", "first")),
        bead("gone", r#","status":"open""#),
        bead("gone", r#","status":"closed""#),
        bead("free", &needs("blocks", "gone")),
        r#"{"_type":"memory","key":"k","value":"v"}"#.into(),
    ];
    let backlog = import("", &lines.join("\n"));
    assert_eq!(outlines(&backlog), ["first <- ", "epic <- first, child", "child <- first", "aside <- ", "free <- "]);
}

#[test]
fn two_plans_may_use_the_same_ids() {
    let first = "- [ ] T001 Parse\n- [ ] T002 Test (depends on T001)\n";
    let second = "- [ ] T001 Print\n- [ ] T002 Ship (depends on T001)\n";
    let backlog = import(&import("", first), second);

    let tasks = outlines(&backlog);
    assert_eq!(tasks[..2], ["T001 <- ", "T002 <- T001"]);
    let print = tasks[2].strip_suffix(" <- ").unwrap();
    assert!(tasks[3].ends_with(&format!(" <- {print}")) && print != "T001");
    assert_eq!(import(&import(&backlog, first), second), backlog);
}

#[test]
fn a_list_without_ids_may_gain_items_anywhere_and_repeat_a_title() {
    let backlog = import("", "- [ ] Test\n- [ ] Build\n- [ ] Test\n");
    let backlog = import(&backlog, "- [ ] Plan\n- [x] Test\n- [ ] Build\n- [ ] Test\n");
    let titles: Vec<&str> = Backlog::parse(&backlog).entries.iter().map(|entry| entry.title).collect();
    assert_eq!([titles[0], titles[2]], ["Build", "Plan"], "the first Test is done, and so withdrawn");
    assert!(titles[1].ends_with(": Test"));
    assert_eq!(titles.len(), 3);
}

#[test]
fn an_issue_is_known_by_its_number_and_its_repository() {
    let issue = |repository: &str, title: &str| {
        format!(r#"[{{"number":7,"title":"{title}","body":null,"url":"https://example.com/{repository}/issues/7"}}]"#)
    };
    let backlog = import("", &issue("a/b", "Old"));
    assert_eq!(import(&backlog, &issue("a/b", "Reworded")), backlog);
    let both = import(&backlog, &issue("c/d", "Other"));
    assert_eq!(outlines(&both).len(), 2);
    assert_eq!(import(&both, &issue("c/d", "Other")), both);
}

#[test]
fn only_an_open_task_from_github_counts_as_one() {
    let from_a_file = import("", r#"[{"number":7,"title":"A","body":""}]"#);
    assert!(has_open_github_task(&from_a_file));
    assert!(has_open_github_task("- [ ] A\n  Source: https://example.com/a/b/pull/3#discussion_r1\n"));
    assert!(!has_open_github_task(&from_a_file.replace("[ ]", "[b]")));
    assert!(!has_open_github_task(&import("", "- [ ] See GitHub issue 7\n")));
}

#[test]
fn of_beads_only_what_is_ready_may_start() {
    let lines = [
        bead("ready", r#","defer_until":"2029-12-31T23:00:00Z""#),
        bead("scratch", r#","ephemeral":true"#),
        bead("worker", r#","issue_type":"agent""#),
        bead("gate", r#","issue_type":"gate""#),
        bead("gated", &needs("blocks", "gate")),
        bead("gated-part", &needs("parent-child", "gated")),
        bead("later", r#","defer_until":"2099-01-01T02:00:00+02:00""#),
        bead("later-part", &needs("parent-child", "later")),
        bead("claimed", r#","status":"hooked""#),
        bead("ask", r#","labels":["human"]"#),
        bead("passed", r#","status":"closed","close_reason":"Done""#),
        bead("failed", r#","status":"closed","close_reason":"Rejected""#),
        bead("behind", &(needs("blocks", "ready") + r#","status":"blocked""#)),
        bead("stuck", &(needs("blocks", "passed") + r#","status":"blocked""#)),
        bead("if-ready", &needs("conditional-blocks", "ready")),
        bead("if-passed", &needs("conditional-blocks", "passed")),
        bead("if-failed", &needs("conditional-blocks", "failed")),
    ];
    let expected = [
        "ready",
        "gated: it waits for gate, a gate that a person must open",
        "gated-part: it waits for gate, a gate that a person must open",
        "later: it is deferred until 2099-01-01 00:00 UTC",
        "later-part: it is a part of later, which is put off",
        "claimed: its status is \"hooked\"",
        "ask: it is labelled \"human\"",
        "behind",
        "stuck: it is blocked in beads",
        "if-ready: it is to be done only if ready fails",
        "if-failed",
    ];
    assert_eq!(reasons(&import("", &lines.concat())), expected);
}

#[test]
fn what_a_tracker_states_outranks_what_follows_from_parts() {
    let lines = [
        bead("epic", &needs("blocks", "a")),
        bead("a", &needs("parent-child", "epic")),
        bead("b", &links(&[("parent-child", "epic"), ("blocks", "epic")])),
        bead("c", &needs("parent-child", "epic")),
        bead("spawner", r#","status":"closed""#),
        bead("spawned", &needs("parent-child", "spawner")),
        bead("last", &needs("waits-for", "spawner")),
        bead("hen", &needs("parent-child", "egg")),
        bead("egg", &needs("parent-child", "hen")),
    ];
    let expected =
        ["epic <- a, c", "a <- ", "b <- epic", "c <- ", "spawned <- ", "last <- spawned", "hen <- ", "egg <- "];
    assert_eq!(outlines(&import("", &lines.concat())), expected);
}

#[test]
fn a_deep_chain_of_parents_is_read_and_one_that_would_grow_without_bound_is_refused() {
    let chain = |depth: usize, is_blocked: bool| -> String {
        let level = |level: usize| {
            let (parent, blocker) = (format!("n{}", level - 1), format!("b{level}"));
            let own = bead(&format!("n{level}"), &links(&[("parent-child", &parent), ("blocks", &blocker)]));
            if is_blocked { own + &bead(&blocker, "") } else { own }
        };
        (1..=depth).map(level).collect()
    };
    let items = read_file(&chain(5000, false)).unwrap().items;
    assert_eq!(items[0].depends_on, ["b1", "n2"]);
    assert_eq!(items.iter().map(|item| item.depends_on.len()).max(), Some(2));
    assert!(read_file(&chain(700, true)).unwrap_err().problem.contains("over 200000 dependencies"));
}

#[test]
fn a_file_from_gh_keeps_blockers_and_the_order_of_sub_issues() {
    use serde_json::json;
    let node = |repository: &str, number: u64, state: &str| json!({"number": number, "title": format!("Do {number}"), "state": state, "url": format!("https://example.com/{repository}/issues/{number}")});
    let own = |number| node("a/b", number, "OPEN");
    let with = |number, key: &str, value| {
        let mut issue = own(number);
        issue[key] = value;
        issue
    };
    let issues = json!([
        with(1, "subIssues", json!({"nodes": [own(3), own(2), node("a/b", 20, "CLOSED")]})),
        own(2),
        own(3),
        with(4, "blockedBy", json!({"nodes": [own(1), node("a/b", 21, "CLOSED")]})),
        with(5, "blockedBy", json!({"nodes": [node("c/d", 1, "OPEN")]})),
        with(6, "subIssues", json!({"nodes": [own(22)]})),
        with(7, "labels", json!([{"name": "Question"}])),
        with(8, "issue_dependencies_summary", json!({"blocked_by": 1})),
        with(9, "parent", own(4)),
    ]);
    let backlog = import("", &issues.to_string());
    assert_eq!(outlines(&backlog)[..4], ["GH-1 <- GH-3, GH-2", "GH-3 <- ", "GH-2 <- ", "GH-4 <- GH-1, GH-9"]);
    let expected = [
        "GH-5: it waits for c/d#1, an open issue that was not imported",
        "GH-6: it waits for GH-22, an open issue that was not imported",
        "GH-7: it is labelled \"question\"",
        "GH-8: it is blocked by an issue that the import was not shown",
        "GH-9",
    ];
    assert_eq!(reasons(&backlog)[4..], expected);
    assert_eq!(import(&backlog, &json!([own(5)]).to_string()), backlog, "a file without blockers opens nothing");
}

#[test]
fn a_task_of_task_master_keeps_its_details_and_the_state_of_its_subtasks() {
    let plan = r#"{"master": {"tasks": [
        {"id": 1, "title": "Export", "description": "As CSV.", "details": "Use semicolons.", "testStrategy": "Open it.",
         "status": "pending", "dependencies": [], "updatedAt": "2030-01-01", "files": ["a.py"], "subtasks": [
            {"id": 1, "title": "Header", "status": "done"},
            {"id": 2, "title": "Rows", "details": "Quote names.", "status": "pending"},
            {"id": 3, "title": "Footer", "details": "A sum.", "status": "cancelled"}]}]}}"#;
    insta::assert_snapshot!(import("", plan), @"
    - [ ] Export
      ID: 1
      Source: plan.md
      > As CSV.
      >
      > Details: Use semicolons.
      >
      > Test strategy:
      > Open it.
      >
      > Files:
      > - a.py
      >
      > Subtasks:
      > - [x] Header
      > - [ ] Rows
      >   Details: Quote names.
      > - Cancelled, so leave it out: Footer
    ");
}

#[test]
fn task_master_s_priorities_and_statuses_count() {
    let plan = r#"{"tasks": [
        {"id": 1, "title": "a", "status": "pending", "priority": "low", "dependencies": []},
        {"id": 2, "title": "b", "status": "review", "dependencies": []},
        {"id": 3, "title": "c", "status": "cancelled", "dependencies": []},
        {"id": 4, "title": "d", "status": "pending", "priority": "high", "dependencies": [3]}]}"#;
    let expected = ["4: it depends on 3, which is cancelled", "2: it is finished, and waits for a review", "1"];
    assert_eq!(reasons(&import("", plan)), expected);
}

#[test]
fn a_file_of_backlog_md_is_one_task_and_a_plan_with_front_matter_is_not() {
    let front = "---\nid: TASK-7\ntitle: >-\n  Export\n  notes\nstatus: To Do\nassignee: @me\ndependencies: []\n---\n";
    let body = "\n## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 A header\n- [x] #2 Commas\n";
    let backlog = import("", &format!("{front}{body}"));
    assert_eq!(outlines(&backlog), ["TASK-7 <- "]);
    assert!(backlog.starts_with("- [ ] Export notes\n") && backlog.contains("> - [x] #2 Commas"), "{backlog}");
    assert_eq!(outlines(&import("", &format!("{front}- [ ] T1 a\n- [ ] T2 b\n"))), ["T1 <- ", "T2 <- "]);
    assert_eq!(read_file("---\nid: A-1\ntitle: Fix: this\n---\n").unwrap_err().line, 3);
}

#[test]
fn the_tasks_of_backlog_md_keep_the_order_of_its_board() {
    let statuses = task_files::statuses("name: a: b\nstatuses:\n  - Offen\n  - QA\n  - Fertig\nlabels: []\n");
    let file = |id: &str, more: &str| {
        TaskFile::read(&format!("---\nid: {id}\ntitle: Do {id}\n{more}\n---\n"), id, &statuses).unwrap()
    };
    let files = vec![
        file("B-1", "status: Offen\ndependencies:\n  - task-002\n  - B-3"),
        file("B-1.10", "parent_task_id: b-1"),
        file("B-1.9", "parent_task_id: b-1"),
        file("B-2", "priority: high"),
        file("B-3", "status: Fertig"),
        file("B-4", "status: QA\nordinal: 5"),
        file("B-2", "created_date: '2020-01-01 10:00'").closed(State::Cancelled),
    ];
    let (backlog, _) = take_in("", &task_files::link(files).unwrap());
    assert_eq!(
        outlines(&backlog),
        ["B-4 <- ", "B-2 <- ", "B-1 <- B-2, B-1.9, B-1.10", "B-1.9 <- B-2", "B-1.10 <- B-2"]
    );
    assert_eq!(reasons(&backlog)[0], "B-4: its status is \"QA\"");
}

#[test]
fn an_entry_follows_its_issue_in_a_backlog_of_any_shape() {
    let gate = |status: &str| bead("gate", &format!(r#","issue_type":"gate","status":"{status}""#));
    let (free, gated) = (bead("a", "") + &bead("b", ""), bead("a", &links(&[("blocks", "gate"), ("blocks", "b")])));
    let shapes: [fn(String) -> String; 3] = [
        |text| text,
        |text| text.replace('\n', "\r\n"),
        |text| text.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect(),
    ];
    for shape in shapes {
        let (blocked, opened) =
            (gated.clone() + &bead("b", "") + &gate("open"), gated.clone() + &bead("b", "") + &gate("closed"));
        let backlog = import(&shape(import("", &free)), &blocked);
        assert_eq!(outlines(&backlog), ["a <- b", "b <- "]);
        assert_eq!(reasons(&backlog), ["a: it waits for gate, a gate that a person must open", "b"]);
        assert_eq!(Backlog::parse(&backlog).count(TaskState::Blocked), 1);
        assert!(take_in(&backlog, &read_file(&blocked).unwrap()).1.is_empty());
        assert_eq!(import(&backlog, &opened), shape(import("", &opened)));
    }
}

#[test]
fn what_a_person_or_the_loop_has_decided_stands() {
    let deferred = bead("a", r#","status":"deferred""#);
    let opened_by_hand = import("", &deferred).replace("[b]", "[ ]");
    assert_eq!(import(&opened_by_hand, &deferred), opened_by_hand);
    let asked = opened_by_hand.replace("[ ]", "[b]") + "  Blocked: QUESTION: Which?\n";
    assert_eq!(import(&asked, &bead("a", "")), asked);
}

#[test]
fn a_closed_issue_s_entry_is_withdrawn_unless_work_has_begun() {
    let (entry, closed) = (import("", &bead("a", "")), read_file(&bead("a", r#","status":"closed""#)).unwrap());
    let blocked = entry.replace("[ ]", "[b]");
    for (backlog, change) in [
        (entry.clone(), Some(Change::Withdrawn { had_notes: false })),
        (import("", &bead("a", r#","status":"deferred""#)), Some(Change::Withdrawn { had_notes: false })),
        (format!("{blocked}  Blocked: QUESTION: Which?\n"), Some(Change::Withdrawn { had_notes: true })),
        (format!("{blocked}  Blocked: red. `git cherry-pick -n refs/agentic-loop/parked/1f`\n"), Some(Change::Kept)),
        (format!("{entry}  Redo: use the parser\n"), Some(Change::Kept)),
        (entry.replace("[ ]", "[~]"), Some(Change::Kept)),
        (entry.replace("[ ]", "[x]"), None),
        ("- [ ] Mine\n  ID: a\n".into(), None),
        (entry.replace("beads issue a", "another.md"), None),
    ] {
        let (after, changes) = take_in(&backlog, &closed);
        assert_eq!(changes.get("a").copied(), change, "{backlog}");
        assert_eq!(after, if matches!(change, Some(Change::Withdrawn { .. })) { "" } else { &backlog });
    }
}
