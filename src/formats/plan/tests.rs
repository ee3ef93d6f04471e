use super::parts::{Plan, PlanTask, Style};
use super::reading::{all_entries, mark_done};
use crate::model::task::TaskState;

fn task(fields: &str) -> PlanTask {
    Plan::parse(&format!("## Phase 2 — Search\n\n### TASK-009: Tags\n\n{fields}")).unwrap().entries.remove(0).task
}

fn after_the_first_is_done(text: &str) -> String {
    let marked = mark_done(text, &Plan::parse(text).unwrap().entries[0].task);
    assert_eq!(Plan::parse(&marked).unwrap().entries[0].state, TaskState::Done, "{marked}");
    marked
}

#[test]
fn the_template_is_read_field_by_field() {
    let task = task(
        "- **Goal:** Saving offers\n  three tags.\n- **Scope:** `src/tags/`\n- **Depends on:** TASK-001 through TASK-003 \
         (not TASK-007)\n- **Human gate:** none — routine\n- **Acceptance criteria:**\n  - [ ] An empty note\n    gets none\n  \
         - [x] Three at most\n- **Model pinning:**\n  - Model: `small`\n- **Eval criteria:**\n  - Eval set:\n",
    );
    assert_eq!(task.phase.unwrap().to_string(), "Phase 2 — Search");
    assert_eq!(task.goal, "Saving offers three tags.");
    assert_eq!(task.depends_on, ["TASK-001", "TASK-002", "TASK-003"]);
    assert_eq!(task.criteria, ["An empty note gets none", "Three at most"]);
    assert_eq!(task.human_gate, None);
    assert!(task.is_ai);
    assert!(!task.has_eval_criteria);
}

#[test]
fn a_gate_that_opens_with_none_of_is_a_gate() {
    let gate = "None of this ships before legal agrees";
    assert_eq!(task(&format!("- **Human gate:** {gate}")).human_gate.as_deref(), Some(gate));
    assert!(!task("- **Goal:** x\n- **Eval criteria:** n/a\n- **Model pinning:** none").is_ai);
}

#[test]
fn only_backticks_that_open_a_verification_item_are_run() {
    let items = "  - `make`\n  - Run `a b` and `c d`\n  - `README.md` names it\n  - Nothing calls `rm -r x`\n  \
                 - `` echo `date` `` prints the day\n  - `<command>`\n";
    assert_eq!(task(&format!("- **Verification:**\n{items}")).commands, ["make", "a b", "c d", "echo `date`"]);
}

#[test]
fn examples_and_other_sections_are_not_tasks() {
    let text =
        "```\n### TASK-000: Sample\n```\n### TASK-001: Real\n- **Goal:** x\n## Risks\n- [ ] y\n### Task 2 notes\n";
    let plan = Plan::parse(text).unwrap();
    assert_eq!(plan.style, Style::Template);
    assert_eq!(plan.entries.len(), 1);
    assert_eq!(plan.entries[0].task.text, "### TASK-001: Real\n- **Goal:** x");
    assert_eq!(mark_done(text, &plan.entries[0].task), text);
}

#[test]
fn each_style_is_marked_done_in_its_own_way() {
    for (before, after) in [
        (
            "### Task 1: A\r\n- [ ] a\r\n### Task 2: B\r\n- [ ] b",
            "### Task 1: A\r\n- [x] a\r\n### Task 2: B\r\n- [ ] b",
        ),
        ("## Task 1 — A\nProse.\n\n---\n", "## Task 1 — A\nProse.\n\n- [x] Done\n\n---\n"),
        ("## Task 1: A\n```\nopen\n", "## Task 1: A\n\n- [x] Done\n```\nopen\n"),
        ("### TASK-1: A\nP0 | ⬜ TODO | 2h\n- [ ] a\n", "### TASK-1: A\nP0 | ✅ DONE | 2h\n- [x] a\n"),
        ("- [ ] 1. A\n  - [ ] 1.1 a\n- [ ] 2. B\n", "- [x] 1. A\n  - [x] 1.1 a\n- [ ] 2. B\n"),
        ("- [ ] Same\n- [ ] Same\n", "- [x] Same\n- [ ] Same\n"),
        (
            r#"{"userStories": [{"title": "B", "priority": 2}, {"title": "é", "priority": 1,  "passes": false}]}"#,
            r#"{"userStories": [{"title": "B", "priority": 2}, {"title": "é", "priority": 1,  "passes": true}]}"#,
        ),
    ] {
        assert_eq!(after_the_first_is_done(before), after);
    }
}

#[test]
fn a_task_without_an_id_is_found_again_after_an_insertion() {
    let task = Plan::parse("- [ ] S3 upload\n- [ ] S3 sync\n- [ ] c\n- [ ] d").unwrap().entries.remove(0).task;
    assert_eq!(task.id, "item-1");
    assert_eq!(mark_done("- [ ] new\n- [ ] S3 upload\n", &task), "- [ ] new\n- [x] S3 upload\n");
}

#[test]
fn mistakes_name_their_line() {
    for (text, line, problem) in [
        ("# Notes\n", 1, "no task was found"),
        ("- [ ] T1 a\n\n- [ ] T1 b\n", 3, "duplicate id T1, first used on line 1"),
        ("\n### Task 1: a\nDepends on: Task 2\n### Task 2: b\nDepends on: 1\n", 2, "Task 1 → Task 2 → Task 1"),
        ("{\"userStories\": [\n{\"title\": \"a\", \"passes\": \"no\"}]}", 2, "user story 1: passes: invalid type"),
    ] {
        let mistake = Plan::parse(text).unwrap_err();
        assert_eq!(mistake.line, line, "{mistake:?}");
        assert!(mistake.problem.contains(problem), "{mistake:?}");
    }
}

/// Each task's id and state, as in `a:x b:o`, where `o` is open.
fn reading(text: &str) -> String {
    let mark = |state| {
        if state == TaskState::Done {
            "x"
        } else if state == TaskState::Open {
            "o"
        } else {
            "b"
        }
    };
    let entries = Plan::parse(text).unwrap().entries;
    entries.iter().map(|entry| format!("{}:{}", entry.task.id, mark(entry.state))).collect::<Vec<_>>().join(" ")
}

fn doubted_lines(text: &str) -> Vec<usize> {
    Plan::parse(text).unwrap().doubts.iter().map(|doubt| doubt.line).collect()
}

const WAYS_TO_SAY_DONE: [(&str, &str); 18] = [
    ("- [x] 1. a\n  - b\n\n- [ ]* 1.1 c\n  - [ ] d\n\n- [x] 2. e\n", "1:x 2:x"),
    ("- [ ] 1. a\n- [x] 1.1 b\n- _Requirements: 2_\n- [ ]\\* 1.2 c\n- [ ] 1.3 d\n- [ ]* 1.4 e\n", "1:o 1.1:x 1.3:o"),
    (r#"[{"id": 1, "title": "a", "status": "review"}, {"id": 2, "title": "b", "status": "pending"}]"#, "1:b 2:o"),
    ("- [x] Task: a\n- [~] Task: b\n    - [~] Sub-task: c\n- [-] d\n- [/] e\n", "item-1:x item-2:o item-3:o item-4:o"),
    ("- [x] 1. a\n  - [ ] 1.1 b\n- [x] 2. c\n  - [ ]* 2.1 d\n- [ ]* 3. e\n", "1:o 2:x 3:o"),
    (
        "### Task 1: a ✅\n### ✅ Task 2: b\n### [x] Task 3: c\n### Task 4: d 🔲\n",
        "Task 1:x Task 2:x Task 3:x Task 4:o",
    ),
    (
        "### ~~Task 1: a~~\n### Task 2: b (DONE)\n### [ ] Task 3: c\n### Task 4: d - TODO\n",
        "Task 1:x Task 2:x Task 3:o Task 4:o",
    ),
    (
        "## Task 1: a\nWords.\n\n**Status:** Complete\n## Task 2: b\n- Status: 🔄 In progress\n- [x] c\n",
        "Task 1:x Task 2:o",
    ),
    ("## Completed\n### Task 1: a\n### Task 2: b\n- [ ] c\n## Next\n### Task 3: c\n", "Task 1:x Task 2:o Task 3:o"),
    (
        "## Task 1: a\n### Task 1.1: b\n- [x] c\n## Task 2: d\n### Task 2.1: e\n- [~] f\n",
        "Task 1:x Task 1.1:x Task 2:o Task 2.1:o",
    ),
    ("# Task: all\n#### Task: a\n#### Task 1.2: b\n#### Task: c\n", "item-1:o Task 1.2:o item-3:o"),
    ("# Task: all\n- [ ] a\n- [x] b\n", "item-1:o item-2:x"),
    (r#"[{"description": "a", "steps": ["b"], "passes": true}, {"name": "c", "done": false}]"#, "item-1:x item-2:o"),
    (
        r#"{"stories": [{"id": "A", "title": "a", "status": "completed"}, {"id": "B", "title": "b", "status": "open"}]}"#,
        "A:x B:o",
    ),
    (r#"{"prd": {"user_stories": [{"id": 2, "title": "a", "completed": true}, {"id": 3, "title": "b"}]}}"#, "2:x 3:o"),
    (
        r#"{"features": [{"stories": [{"id": "A", "title": "a"}]}, {"stories": [{"id": "B", "title": "b"}]}]}"#,
        "A:o B:o",
    ),
    (
        r#"{"side": {"tasks": [{"id": 1, "title": "z"}]}, "master": {"tasks": [
          {"id": 1, "title": "a", "status": "pending", "priority": "high", "dependencies": [2],
           "subtasks": [{"id": 1, "title": "b", "status": "pending"}]},
          {"id": 2, "title": "c", "status": "done", "priority": "low"}, {"id": 3, "title": "d", "status": "deferred"}]}}"#,
        "2:x 1:o 3:b",
    ),
    (r#"{"tasks": [{"id": 1, "title": "a", "status": "done", "passes": false}]}"#, "1:o"),
];

#[test]
fn each_way_to_say_done_is_read() {
    for (text, expected) in WAYS_TO_SAY_DONE {
        assert_eq!(reading(text), expected, "{text}");
    }
}

#[test]
fn marking_a_task_done_keeps_its_title_and_changes_no_other_task() {
    for (text, _) in WAYS_TO_SAY_DONE {
        let before = Plan::parse(text).unwrap().entries;
        for (position, entry) in before.iter().enumerate().filter(|(_, entry)| entry.state == TaskState::Open) {
            let marked = mark_done(text, &entry.task);
            let after = Plan::parse(&marked).unwrap().entries;
            assert_eq!(
                (after[position].state, &after[position].task.title),
                (TaskState::Done, &entry.task.title),
                "{marked}"
            );
            assert!(after[position + 1..].iter().zip(&before[position + 1..]).all(|(new, old)| new.state == old.state));
        }
    }
}

#[test]
fn what_is_not_read_as_it_looks_is_named_by_its_line() {
    for (text, lines) in [
        ("- [ ] a\n- [~] b\n- [ ] c ✅\n\n1. Phase\n   - [ ] d\n-[ ] e\n", &[2, 3, 6, 7][..]),
        ("## Step 1\n- [ ] a\n## Step 2\nWords.\n## Dependencies\n", &[3, 5]),
        ("### TASK-1: a\n- **Goal:** b\n### Task 2: c\n### T3 d\n## Also\n- [ ] e\n- [x] f\n", &[3, 4, 6]),
        ("### Task 1: a\n**Task 2: b**\n```\n### Task 3: c\n", &[2, 3, 4]),
        (
            "### Task 1: a ✅\n- [ ] b\n### Task 2: c\nStatus: nearly\n### Task 3: d\nDependencies: Phase 1\n",
            &[1, 4, 5],
        ),
        (
            "{\"userStories\": [\n{\"title\": \"a\", \"status\": \"soon\"},\n{\"title\": \"b\", \"blocks\": [1]}],\n\"tasks\": [{}]}",
            &[2, 3, 4],
        ),
        ("## Phase 1\n### Task 1: a\n- [ ] b\n### Task 2: c\n**Dependencies:** Task 1\n## Notes\nWords.\n", &[]),
    ] {
        assert_eq!(doubted_lines(text), lines, "{text}");
    }
}

#[test]
fn dependencies_are_found_under_their_other_names() {
    let last = |text: &str| Plan::parse(text).unwrap().entries.pop().unwrap().task.depends_on;
    assert_eq!(last("### Task 1.1: a\n### Task 1.2: b\n**Dependencies:** Task 1.1 (the page)\n"), ["Task 1.1"]);
    assert_eq!(last("- [ ] T001 a\n- [ ] T002 b\n- [ ] T003 c (depends on T001-T002)\n"), ["T001", "T002"]);
    assert_eq!(last(r#"[{"id": "A", "title": "a"}, {"title": "b", "blocked_by": "A"}]"#), ["A"]);
    assert!(last("### TASK-1: a\n- **Goal:** b\n- **Dependencies:** serde\n").is_empty());
}

#[test]
fn a_task_is_read_and_marked_under_its_own_tag() {
    let task = r#"{"tasks": [{"id": 1, "title": "a", "status": "pending"}]}"#;
    let plan = |side: &str| format!(r#"{{"master": {task}, "side": {side}, "empty": {{"tasks": []}}}}"#);
    let entry = Plan::parse_tag(&plan(task), Some("side")).unwrap().entries.remove(0);
    assert_eq!(mark_done(&plan(task), &entry.task), plan(&task.replace("pending", "done")));
    assert_eq!(mark_done(task, &entry.task), task);
    assert_eq!(all_entries(&plan(task)).len(), 2);
    assert!(Plan::parse_tag(&plan(task), Some("empty")).unwrap_err().problem.contains("current tag, empty"));
    assert_eq!(Plan::parse_tag(task, Some("master")).unwrap().entries.len(), 1);
}

#[test]
fn a_cancelled_subtask_is_no_criterion_and_stays_cancelled() {
    let plan =
        r#"[{"title": "a", "status": "pending", "subtasks": [{"title": "b"}, {"title": "c", "status": "cancelled"}]}]"#;
    assert_eq!(Plan::parse(plan).unwrap().entries[0].task.criteria, ["b"]);
    assert_eq!(after_the_first_is_done(plan), plan.replace("pending", "done"));
}
