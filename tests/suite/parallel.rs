//! Many agents through the merge queue.

use std::collections::BTreeSet;

use crate::support::{Project, json, tasks, until};

/// Holds each of the first calls until `count` of them are in flight.
pub fn together(count: usize) -> String {
    format!("until [ $(grep -c . $OUT/calls) -ge {count} ]; do sleep 0.02; done")
}

pub fn assert_tidy(project: &Project) {
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(project.git(&["branch", "--format=%(refname:short)"]), "main");
    assert_eq!(project.git(&["rev-list", "--merges", "HEAD"]), "");
    assert_eq!(project.git(&["for-each-ref", "refs/agentic-loop/held"]), "");
    let private = std::fs::read_dir(project.outside("home/.local/state/agentic-loop/worktrees"));
    let left: Vec<_> = private.into_iter().flatten().map(|entry| entry.unwrap().file_name()).collect();
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn jobs_run_at_once_in_workspaces_that_are_reused() {
    let config = json!({"gates": {"test": "test -e ready"}, "parallel": {"jobs": 4, "setup": "pwd >>$OUT/setups${AGENTIC_SLOT:+-of-gates}; touch ready"}});
    let project = Project::new(&tasks(12), &format!("{}; finish", together(4)), config);
    let started = project.run(&["run", "--json"]).exits(0).events("agent-started");
    assert_eq!(BTreeSet::from_iter(started.iter().filter_map(|event| event["worker"].as_u64())), [1, 2, 3, 4].into());
    assert_eq!((project.subjects().len(), project.status()), (12, String::new()));
    assert!((4..=12).contains(&project.out("setups").lines().count()));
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

#[test]
fn a_worker_takes_its_next_task_while_the_last_is_gated_and_never_runs_two_agents() {
    let agent = "mkdir $OUT/busy-$AGENTIC_WORKER || touch $OUT/clash; sleep 0.1; rmdir $OUT/busy-$AGENTIC_WORKER
        is fixer && rm broken && exit; on 'Task 1' && touch broken; finish";
    let gate = "if ls Task_*; then until [ -e $OUT/go ]; do sleep 0.02; done; fi; test ! -e broken";
    let project = Project::new(&tasks(9), agent, json!({"gates": {"test": gate}}));
    let run = project.start(&["run", "--jobs=2", "--max-tasks=7", "--json"]);
    until("each worker has three tasks", || project.calls().len() >= 6);
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert_eq!(project.calls().len(), 6, "unlanded work has a bound");
    project.touch_out("go");
    let started = run.finish().exits(0).events("agent-started");
    assert_eq!(BTreeSet::from_iter(started.iter().filter_map(|event| event["worker"].as_u64())), [1, 2].into());
    assert!(!project.has_out("clash"));
    assert_eq!((project.subjects().len(), project.calls().len()), (7, 8));
}

#[test]
fn tasks_that_are_added_while_workers_idle_are_started() {
    let project = Project::new(&tasks(1), "on 'Task 1' && await started; touch $OUT/started; finish", json!({}));
    let run = project.start(&["run", "--jobs=4"]);
    until("the first task has begun", || project.calls().len() == 1);
    project.sh("echo '- [ ] Late' >>BACKLOG.md");
    run.finish().exits(0);
    assert_eq!(project.subjects().len(), 2);
}

#[test]
fn tasks_that_crash_their_agent_are_blocked_while_others_work() {
    let agent = "case $AGENTIC_TASK in *[123]) touch $OUT/$file; kill -9 $$ ;; esac
        await Task_1.txt; await Task_2.txt; await Task_3.txt; sleep 1; finish";
    let config = json!({"intervals": {"agentRetries": 0, "maxExecutorRetries": 1}});
    let project = Project::new(&tasks(7), agent, config);
    project.run(&["run", "--jobs=4"]).exits(1).says("gave up on 3 tasks");
    assert_eq!(project.sh("ls *.txt | xargs"), "Task_4.txt Task_5.txt Task_6.txt Task_7.txt");
}

#[test]
fn two_tasks_in_a_row_that_crash_their_agent_do_not_end_the_night() {
    let project = Project::new(&tasks(3), "on 'Task 3' || kill -9 $$; finish", json!({}));
    project.run(&["run"]).exits(1).says("gave up on 2 tasks");
    assert!(project.exists("Task_3.txt"));
}

#[test]
fn an_agent_that_crashes_on_everything_does_not_use_up_the_backlog() {
    let config = json!({"intervals": {"agentRetries": 0, "maxExecutorRetries": 1}});
    let project = Project::new(&tasks(30), "kill -9 $$", config);
    project.run(&["run", "--jobs=4"]).exits(1).says("the executor cannot work");
    assert!(project.calls().len() <= 6, "{:?}", project.calls());
    assert_eq!(project.read("BACKLOG.md"), tasks(30));
}

#[test]
fn slots_bound_the_gates_that_run_at_once_wherever_they_run() {
    for checkout in ["clean", "in-place"] {
        let gate = "mkdir $OUT/slot-$AGENTIC_SLOT || exit; echo $AGENTIC_SLOT >>$OUT/slots; sleep 0.2; rmdir $OUT/slot-$AGENTIC_SLOT";
        let config = json!({"gates": {"test": gate, "slots": 2}, "verify": {"checkout": checkout}});
        let project = Project::new(&tasks(6), &format!("{}; finish", together(6)), config);
        project.run(&["run", "--jobs=6"]).exits(0).never_says("gate failed");
        assert_eq!(project.sh("sort -u $OUT/slots | xargs"), "1 2");
    }
}
