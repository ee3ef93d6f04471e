//! Many agents through the merge queue.

use std::collections::BTreeSet;

use crate::support::{Project, json, tasks, until};

/// Holds each of the first calls until `count` of them are in flight.
fn together(count: usize) -> String {
    format!("until [ $(grep -c . $OUT/calls) -ge {count} ]; do sleep 0.02; done")
}

pub fn assert_tidy(project: &Project) {
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(project.git(&["branch", "--format=%(refname:short)"]), "main");
    assert_eq!(project.git(&["rev-list", "--merges", "HEAD"]), "");
    assert_eq!(project.git(&["for-each-ref", "refs/agentic-loop/held"]), "");
    let private = std::fs::read_dir(project.outside("home/.local/state/agentic-loop/worktrees"));
    assert_eq!(private.into_iter().flatten().count(), 0);
}

#[test]
fn jobs_run_at_once_in_workspaces_that_are_reused() {
    let config = json!({"gates": {"test": "test -e ready"}, "parallel": {"jobs": 4, "setup": "pwd >>$OUT/setups${AGENTIC_SLOT:+-of-gates}; touch ready"}});
    let project = Project::new(&tasks(12), &format!("{}; finish", together(4)), config);
    let started = project.run(&["run", "--json"]).exits(0).events("agent-started");
    assert_eq!(BTreeSet::from_iter(started.iter().filter_map(|event| event["worker"].as_u64())), [1, 2, 3, 4].into());
    assert_eq!(
        (project.subjects().len(), project.out("setups").lines().count(), project.status()),
        (12, 4, String::new())
    );
    assert!(
        project.subjects()[11].starts_with("agentic-loop: task #12: ")
            && project.parked().is_empty()
            && !project.exists("ready")
    );
    assert!((2..=5).contains(&project.out("setups-of-gates").lines().count()));
    assert!(
        (project.out("setups") + &project.out("setups-of-gates"))
            .lines()
            .all(|folder| !std::path::Path::new(folder).exists())
    );
    assert_tidy(&project);
}

#[test]
fn two_tasks_that_fail_only_together_never_both_land() {
    let config = json!({"gates": {"test": "sleep 0.2; ! { test -e Task_1.txt && test -e Task_2.txt; }"}});
    let project = Project::new(&tasks(4), &format!("is fixer && exit; {}; finish", together(4)), config);
    project.run(&["run", "--jobs", "4"]).exits(1);
    assert!(
        project.exists("Task_1.txt") != project.exists("Task_2.txt")
            && project.exists("Task_3.txt")
            && project.exists("Task_4.txt")
    );
}

#[test]
fn a_conflict_is_redone_on_the_new_tip() {
    let project =
        Project::new(&tasks(6), &format!("{}; echo \"$AGENTIC_TASK\" >>shared; tick", together(6)), json!({}));
    project.run(&["run", "--jobs", "6"]).exits(0).says("doing the task again");
    let mut lines: Vec<String> = project.read("shared").lines().map(|line| format!("- [ ] {line}\n")).collect();
    lines.sort();
    assert_eq!(lines.concat(), tasks(6));
}

#[test]
fn dependencies_and_scopes_are_respected() {
    let backlog = "- [ ] C\n  Depends on: T2, First, with a comma\n- [ ] First, with a comma\n  Scope: `src/`\n- [ ] T2 Second\n  - **Scope:** src/a.rs\n\
                   - [ ] Never\n  Depends on: Stuck\n- [b] Stuck\n- [ ] Free\n  Depends on: long gone\n";
    let project = Project::new(backlog, "ls *.txt >\"$OUT/$file\"; finish", json!({}));
    project.run(&["run", "--jobs", "4", "--executor-only"]).exits(0).says("1 open task cannot start");
    assert!(project.out("T2_Second.txt").contains("First") && project.out("C.txt").contains("T2_Second"));
    assert_eq!(project.subjects().len(), 4);
}

#[test]
fn a_cycle_is_reported() {
    let cycle = "- [ ] A\n  Depends on: B\n- [ ] B\n  Depends on: a\n";
    Project::new(cycle, "finish", json!({}))
        .run(&["run", "--jobs", "2"])
        .exits(2)
        .says("cycle: \"A\" (line 1) -> \"B\" (line 3) -> \"A\"");
    let project = Project::new(
        "",
        &format!("if is planner; then printf -- '{cycle}- [ ] C\\n' >BACKLOG.md; else finish; fi"),
        json!({}),
    );
    project.run(&["run", "--jobs", "2"]).exits(1).says("dependency cycle");
    assert!(project.exists("C.txt") && project.read("BACKLOG.md").matches("[b]").count() == 2);
}

#[test]
fn the_queue_goes_on_from_a_commit_of_the_users() {
    let gate = "if [ -e Task_1.txt ] && mkdir $OUT/once; then cd \"$REPO\"; touch mine; git add mine; git commit -qm Mine; fi; ls mine >>$OUT/seen; true";
    let project = Project::new(&tasks(1), "finish", json!({"gates": {"test": gate}}));
    project.run(&["run", "--jobs", "2"]).exits(0);
    assert_eq!(
        (project.subjects(), project.out("seen")),
        (vec!["Mine".into(), "agentic-loop: task #1: Task 1".into()], "mine\n".repeat(3))
    );
}

#[test]
fn one_limit_holds_every_worker_and_caps_hold_with_workers_in_flight() {
    let agent = format!(
        "{}; on 'Task 1' && once limit && echo 'Usage limit reached, resets in 3h' && exit 1; await go; finish",
        together(3)
    );
    let project = Project::new(&tasks(9), &agent, json!({}));
    let run = project.start(&["run", "--jobs", "3", "--max-tasks", "7"]);
    until("it waits", || project.newest_run()["state"] == "waiting");
    project.touch_out("go");
    until("the others have landed", || project.subjects().len() == 2);
    let waits_in_report = || {
        project.run(&["report", "--output", project.outside("out/report.html").to_str().unwrap()]).exits(0);
        project.out("report.html").matches(" waiting: usage limit").count()
    };
    until("each worker's lane shows the wait", || waits_in_report() == 3);
    project.run(&["stop"]).exits(0);
    assert_eq!(run.finish().exits(130).text().matches("Waiting").count(), 1);
    assert_eq!(project.calls().len(), 3);
    assert_tidy(&project);
    let project = project.with_env(crate::support::CLOCK, "2100-01-01T00:00:00Z");
    project.run(&["run", "--jobs", "2", "--max-tasks", "7"]).exits(0);
    assert_eq!((project.subjects().len(), project.parked()), (7, Vec::new()));
}

#[test]
fn work_in_flight_survives_a_stop() {
    let project = Project::new(
        &tasks(3),
        "if [ ! -e $OUT/go ]; then echo half >$file; touch $OUT/$file; hang; fi; finish",
        json!({}),
    );
    let run = project.start(&["run", "--jobs", "3"]);
    until("all hang", || (1..=3).all(|number| project.has_out(&format!("Task_{number}.txt"))));
    run.signal("TERM");
    run.finish().exits(143);
    assert_tidy(&project);
    project.touch_out("go");
    project.run(&["run", "--verify"]).exits(0);
    assert!((1..=3).all(|number| project.read(&format!("Task_{number}.txt")) == format!("half\nTask {number}\n")));
    assert_eq!((project.status(), project.parked()), (String::new(), Vec::new()));
}

#[test]
fn queued_work_is_gated_at_the_same_time_and_only_once() {
    // The last in the queue passes first, and the second only once the first has landed.
    let gate = r#"depth=$(ls | grep -c Task_); echo $depth >>$OUT/gated
        case $depth in
        1) until grep -q 2 $OUT/gated && grep -q 3 $OUT/gated; do sleep 0.02; done ;;
        2) until ls "$REPO" | grep -q Task_; do sleep 0.02; done; sleep 0.2 ;;
        esac"#;
    let project = Project::new(&tasks(3), &format!("{}; finish", together(3)), json!({"gates": {"test": gate}}));
    project.run(&["run", "--jobs=3"]).exits(0).never_says("a gate changed files");
    // The parent, each task, and the closing check.
    assert_eq!(project.out("gated").lines().count(), 5);
    assert_eq!(project.subjects().len(), 3);
}
