//! `status`, `pause`, `resume`, `stop`, `tell` and `logs` from another terminal.

use crate::support::{Project, json, tasks, until};

const HELD: &str = "if on 'Task 1'; then touch $OUT/started; await go; fi; echo \"working on $AGENTIC_TASK\"; finish";

#[test]
fn pause_lets_the_call_in_flight_land_and_starts_no_other() {
    let project = Project::new(&tasks(2), HELD, json!({}));
    let run = project.start(&["run"]);
    until("the first task", || project.has_out("started"));
    assert_eq!(project.newest_run()["state"], "running");
    project.run(&["pause"]).exits(0);
    project.touch_out("go");
    until("it has paused", || project.run(&["logs", "--json"]).events("paused").len() == 1);
    assert_eq!(
        (&project.newest_run()["state"], project.calls().len(), project.subjects().len()),
        (&json!("paused"), 1, 1)
    );
    project.run(&["resume"]).exits(0);
    run.finish().exits(0);
    project.run(&["status"]).exits(0).says("finished").says("2 tasks done");
    project.run(&["pause"]).exits(1).says("no run to pause");
}

#[test]
fn what_the_user_changes_during_a_pause_between_tasks_is_theirs() {
    for mode in ["--no-verify", "--verify"] {
        let project = Project::new(&tasks(2), HELD, json!({}));
        let run = project.start(&["run", mode]);
        until("the first task", || project.has_out("started"));
        project.run(&["pause"]).exits(0);
        project.touch_out("go");
        until("it has paused", || project.run(&["logs", "--json"]).events("paused").len() == 1);
        project.write("mine", "");
        project.run(&["resume"]).exits(0);
        run.finish().exits(0);
        assert_eq!((project.status(), project.subjects().len()), ("?? mine".into(), 2));
    }
}

#[test]
fn stop_ends_a_call_a_wait_or_a_pause_and_the_run_resumes() {
    for first in ["hang", "echo 'Usage limit reached, resets in 3h'; touch $OUT/hanging; exit 1"] {
        let project = Project::new(&tasks(1), &format!("if once first; then {first}; fi; finish"), json!({}));
        let run = project.start_until_hanging(&["run"]);
        project.run(&["pause"]).exits(0);
        project.run(&["stop"]).exits(0);
        run.finish().exits(130).says("stopped on request");
        let stopped = project.newest_run();
        assert_eq!(stopped["state"], "interrupted");
        let project = project.with_env(crate::support::CLOCK, "2100-01-01T00:00:00Z");
        project.run(&["run"]).exits(0);
        assert_eq!(project.newest_run()["id"], stopped["id"]);
    }
}

#[test]
fn an_instruction_goes_into_one_prompt_and_added_tasks_are_kept() {
    for mode in ["--no-verify", "--verify", "--jobs=2"] {
        let agent = format!("grep -c 'use tabs' <<<\"$prompt\" >>$OUT/heard; {HELD}");
        let project = Project::new(&tasks(1), &agent, json!({}));
        let run = project.start(&["run", mode]);
        until("the first task", || project.has_out("started"));
        project.run(&["tell", "use tabs"]).exits(0);
        project.write("BACKLOG.md", tasks(3));
        project.touch_out("go");
        run.finish().exits(0);
        assert_eq!((project.out("heard").matches('1').count(), project.subjects().len()), (1, 3), "{mode}");
        assert_eq!((project.read("BACKLOG.md"), project.status()), (String::new(), String::new()));
    }
}

#[test]
fn logs_do_not_let_an_agent_give_orders_to_a_ci_runner() {
    let project = Project::new(&tasks(1), "echo '::error::forged ##[error]forged'; finish", json!({}));
    project.run(&["run"]).exits(0);
    project.run(&["logs"]).says("forged").never_says("\n::").never_says("##[");
    project.run(&["logs", "--json"]).says("forged").never_says("##[");
}

#[test]
fn logs_follow_a_run_to_its_end() {
    let project = Project::new(&tasks(2), HELD, json!({}));
    project.run(&["logs"]).exits(2).says("no run yet");
    let run = project.start(&["run"]);
    until("the first task", || project.has_out("started"));
    let follower = project.start(&["logs", "--follow"]);
    project.touch_out("go");
    run.finish().exits(0);
    let followed = follower.finish().exits(0).says("working on Task 2");
    assert_eq!(followed.stdout, project.run(&["logs"]).stdout);
    std::fs::remove_dir_all(project.root.join("logs")).unwrap();
    project.run(&["logs"]).exits(0).says("task #2: Task 2");
    project.run(&["logs", "nonsense"]).exits(2);
}

#[test]
fn a_pause_in_mid_task_says_whose_the_tree_is() {
    let project = Project::new(&tasks(1), HELD, json!({"gates": {"test": "! test -e Task_1.txt"}})).in_place();
    let run = project.start(&["run", "--verify"]);
    until("the first task", || project.has_out("started"));
    project.run(&["pause"]).exits(0).says("until \"Task 1\" has landed, edits in the working tree count as its work");
    project.touch_out("go");
    until("it has paused", || project.run(&["logs"]).stdout.contains("count as its work"));
    project.run(&["stop"]).exits(0);
    run.finish().exits(130);
}

#[test]
fn a_task_that_the_user_blocks_while_it_is_in_a_worktree_does_not_land() {
    let project = Project::new(&tasks(1), HELD, json!({}));
    let run = project.start(&["run", "--jobs=2"]);
    until("the first task", || project.has_out("started"));
    project.write("BACKLOG.md", "- [b] Task 1\n");
    project.touch_out("go");
    run.finish().exits(0).says("no longer open");
    assert_eq!(
        (project.exists("Task_1.txt"), project.files_of(&project.parked()[0])),
        (false, vec!["Task_1.txt".into()])
    );
}
