//! `walk` and `goal` under seeded kills at random instants.
#![cfg(target_os = "linux")]

use crate::chaos::kill_again_and_again;
use crate::goal::{GOAL, with_roles};
use crate::parallel::assert_tidy;
use crate::support::{Project, json, setting};
use crate::walk::{PLAN, task, with_plan};

/// Each first attempt is broken, and the verifier passes it all the same.
const AGENT: &str = r#"name=${AGENTIC_TASK_ID:-$(grep -o 'Only stage [0-9]*' <<<"$prompt" | tr -dc 0-9)}.txt
    [ $name = "$LAST.txt" ] && await last-kill
    if is executor || is repairer; then
        if grep -q 'gate fails' <<<"$prompt"; then echo good; else echo BROKEN; fi >$OUT/new-$$ && mv $OUT/new-$$ $name; exit
    fi"#;
const GATE: &str = "! grep -rq '^BROKEN' --include='*.txt' .";

fn size() -> usize {
    setting("CHAOS_KILLS", 25).div_ceil(2) as usize
}

/// The `last` piece of work waits for the last kill, so that none comes after the end.
fn survive(project: Project, args: &[&str], last: &str) -> Project {
    let project = project.with_env("LAST", last);
    kill_again_and_again(&project, args);
    project.touch_out("last-kill");
    project.run(args).exits(0);
    project
}

fn assert_one_good_commit_each(project: &Project, mut files: Vec<String>) {
    let log = project.git(&["log", "--format=", "--name-only", "--", "*.txt"]);
    let mut committed: Vec<&str> = log.split_whitespace().collect();
    committed.sort();
    files.sort();
    assert_eq!((committed, project.subjects().len()), (files.iter().map(String::as_str).collect(), files.len()));
    assert_eq!(project.git(&["log", "--format=%s", "-GBROKEN", "--", "*.txt"]), "");
    assert_eq!((project.status(), project.processes()), (String::new(), Vec::new()));
    assert_tidy(project);
}

fn walk_survives(plan: &str, args: &[&str]) -> Project {
    let project = with_plan(plan, AGENT, json!({"gates": {"test": GATE}}));
    let project = survive(project, args, &format!("TASK-{:03}", size()));
    assert_one_good_commit_each(&project, (1..=size()).map(|number| format!("TASK-{number:03}.txt")).collect());
    assert_eq!(
        (project.read("docs/work-log.md").lines().count(), &project.newest_run()["tasksDone"]),
        (size(), &json!(size()))
    );
    project
}

#[test]
fn walk_ticks_each_task_once() {
    let plan: String = (1..=size()).map(|number| format!("- [ ] TASK-{number:03} Thing\n")).collect();
    assert_eq!(walk_survives(&plan, &["walk", "--yes"]).read(PLAN), plan.replace("[ ]", "[x]"));
}

#[test]
fn a_parallel_walk_leaves_no_gap() {
    let plan: String = (1..=size()).map(|number| task(number, &format!("- **Scope:** `{number}`"))).collect();
    walk_survives(&plan, &["walk", "--yes", "--parallel-implementers"]);
}

#[test]
fn goal_ships_each_stage_once() {
    let project = with_roles(AGENT, json!({"gates": {"test": GATE}, "goal": {"maxIterations": 0}}));
    let numbers = || 1..=size().div_ceil(2);
    let stages: String =
        numbers().map(|number| format!("## Stage {number}: Part\n- [ ] Part {number} is there\n")).collect();
    project.write(GOAL, format!("# Goal\nAll parts\n{stages}"));
    let project = survive(project, &["goal"], &numbers().end().to_string());
    assert_one_good_commit_each(&project, numbers().map(|number| format!("{number}.txt")).collect());
    assert!(!project.exists(GOAL));
}
