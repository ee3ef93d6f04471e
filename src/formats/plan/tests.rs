use super::{Plan, PlanTask, Style, mark_done};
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
