use proptest::prelude::*;

use super::known::Known;
use super::selection::select;
use super::*;
use crate::formats::backlog::Backlog;

/// The backlog after `file` is imported into it.
fn import(backlog: &str, file: &str) -> String {
    let mut known = Known::default();
    known.add_backlog(backlog);
    append(backlog, &select(&read(file, "plan.md").unwrap().items, known).unwrap().added)
}

fn outlines(backlog: &str) -> Vec<String> {
    let line = |task: crate::model::task::Task| format!("{} <- {}", task.id.unwrap(), task.depends_on.join(", "));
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
    fn no_file_makes_the_reader_panic(text in foreign_text(), start in r#"|\[|\{"id":"a","title":"é"\}|\[\{"number":1\}\]"#) {
        let _ = read(&(start + &text), "file");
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
    let bead = |id: &str, more: &str| format!(r#"{{"id":"{id}","title":"Do {id}","issue_type":"task"{more}}}"#);
    let needs = |kind: &str, id: &str| format!(r#","dependencies":[{{"depends_on_id":"{id}","type":"{kind}"}}]"#);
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
    assert_eq!([titles[0], titles[1], titles[3]], ["Test", "Build", "Plan"]);
    assert!(titles[2].ends_with(": Test"));
    assert_eq!(titles.len(), 4);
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
