//! Plans and backlogs as people write them: what is not read as it looks is said.

use crate::support::{Project, json};
use crate::walk::{PLAN, count, plain_tasks, with_plan};

#[test]
fn run_starts_no_task_with_an_unknown_mark_and_names_what_is_left() {
    let backlog = "- [~] Begun\n  - [ ] Part\n- [ ] Fine\n- [b] Stuck\n- [ ] Later\n  Blocked by: Stuck\n- [ ] Next (depends on Begun)\n";
    let project = Project::new(backlog, "finish", json!({}));
    let left = [
        r#""Begun" (BACKLOG.md, line 1) has the unknown mark [~]"#,
        r#""Later" (BACKLOG.md, line 4) waits for "Stuck""#,
    ];
    let run = project.run(&["run", "--executor-only"]).exits(0).says("change the mark on line 1");
    run.says(left[0]).says(left[1]).says(r#"waits for "Begun""#);
    assert_eq!(project.calls(), ["executor Fine"]);
    project.run(&["report", "--output=report.md"]).exits(0);
    let report = project.read("report.md");
    assert!(report.contains(&format!("Not started: {}", left[1])) && report.contains("+1 −0 lines"), "{report}");
}

#[test]
fn an_agent_that_marks_its_task_as_begun_has_not_finished_it() {
    for flag in ["--verify", "--no-verify"] {
        let project = Project::new("- [ ] Task 1\n", "once a && touch half && mark '~' && exit; finish", json!({}));
        project.run(&["run", flag]).exits(0).says("left the task open");
        assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Task_1.txt", "half"]);
    }
}

#[test]
fn walk_takes_a_task_master_file_and_changes_only_the_statuses() {
    let plan = r#"{"master": {"tasks": [
        {"id": 1, "title": "Second", "status": "pending", "dependencies": [2], "priority": "high"},
        {"id": 2, "title": "First", "status": "in-progress", "subtasks": [{"id": 1, "title": "Part", "status": "pending"}]},
        {"id": 3, "title": "Never", "status": "cancelled"}]}}"#;
    let project = with_plan(plan, "", json!({}));
    project.run(&["walk"]).exits(0).says("gap: 3");
    assert_eq!(project.subjects(), ["2: First", "1: Second"]);
    assert_eq!(project.read(PLAN), plan.replace("pending", "done").replace("in-progress", "done"));
}

#[test]
fn walk_warns_of_what_it_leaves_out_and_passes_what_a_person_has_marked_done() {
    let plan = plain_tasks(2).replace("Thing 1\n", "Thing 1 ✅\n") + "### Task 3: Another style\n";
    let project = with_plan(&plan, "", json!({}));
    let run = project.run(&["walk"]).exits(0).says(&format!("{PLAN}, line 15: something looks like a task"));
    assert_eq!(run.stdout.lines().next(), Some("Starting at TASK-002 — Thing 2."));
    assert_eq!(project.subjects(), ["TASK-002: Thing 2"]);
}

#[test]
fn walk_warns_where_the_work_log_and_git_disagree() {
    let project = with_plan(&plain_tasks(3), "", json!({}));
    project.write("docs/work-log.md", "2030-01-01T00:00:00Z TASK-002: approved\n");
    project.commit("TASK-001: By hand");
    let run = project.run(&["walk"]).exits(0);
    run.says("lists TASK-002 as done, but git has no such commit").says("git has a commit for TASK-001, but");
    assert_eq!(project.read("docs/work-log.md").matches("self-stop only").count(), 1);
    project.run(&["walk"]).exits(0).never_says("TASK-002 as done");
}

#[test]
fn a_resumed_walk_keeps_its_condition() {
    let script = r#"once a && hang; is evaluator && answer '{"met":true,"reason":"enough"}' && exit"#;
    let project = with_plan(&plain_tasks(3), script, json!({}));
    let run = project.start_until_hanging(&["walk", "--until", "one is there"]);
    run.signal("TERM");
    run.finish().exits(143);
    project.run(&["walk"]).exits(0).says("condition is met");
    assert_eq!((project.subjects().len(), count(&project, "evaluator")), (1, 1));
    assert!(project.read("docs/work-log.md").replace("\n ", "").contains("walk until one is there"));
}

#[test]
fn a_resumed_walk_looks_for_its_evaluator_before_any_agent_is_paid() {
    let project = with_plan(&plain_tasks(1), "once a && hang", json!({"roles": {"evaluator": {"engine": "codex"}}}));
    project.agent("codex", "");
    project.start_until_hanging(&["walk", "--until", "one is there"]).kill();
    std::fs::remove_file(project.outside("bin/codex")).unwrap();
    project.run(&["walk"]).exits(3).says("unable to dispatch: cannot start `codex`");
    assert_eq!(project.calls().len(), 1);
}

#[test]
fn walk_and_import_take_the_tag_that_task_master_has_in_use() {
    let tasks = |title: &str, status: &str| json!({"tasks": [{"id": 1, "title": title, "status": status}]});
    let plan = |status: &str| json!({"master": tasks("Old", "pending"), "search": tasks("Index", status)}).to_string();
    let path = ".taskmaster/tasks/tasks.json";
    let project = with_plan(&plain_tasks(1), "", json!({}));
    project.write(path, plan("pending"));
    project.write(".taskmaster/state.json", r#"{"currentTag": "search"}"#);
    project.commit("Plan");
    project.run(&["import", path, "--dry-run"]).exits(0).says("Index").never_says("Old");
    let walk = ["walk", "--plan", path, "--branch=night"];
    project.run(&walk).exits(0);
    assert_eq!(project.git(&["show", &format!("night:{path}")]), plan("done"));

    project.write(path, plan("pending") + "\n");
    project.commit("Format the plan");
    project.run(&walk).exits(0);
    assert_eq!(count(&project, "executor"), 1);
}
