//! Nothing hangs: not a gate, not a tool call past the time cap, and not git.

use crate::support::{Project, in_time, json, tasks, until};
use crate::verified::{MODES, gated};

#[test]
fn a_gate_that_is_silent_and_idle_is_ended_and_one_that_works_or_talks_is_not() {
    let gate = "if [ -e stuck ]; then sleep 600
        elif [ -e Task_2.txt ] && mkdir $OUT/busy; then while [ $SECONDS -lt 5 ]; do :; done
        elif [ -e Task_3.txt ] && mkdir $OUT/talks; then for _ in $(seq 10); do echo wait; sleep 0.5; done; fi";
    let config = json!({"gates": {"test": gate}, "intervals": {"idleTimeoutSeconds": 2}});
    let project = gated(&tasks(3), "is fixer && rm stuck && exit; on 'Task 1' && touch stuck; finish", config);
    let run = project.run(&["run", "--verify", "--json"]).exits(0);
    let failed: Vec<_> = run.events("gate-finished").into_iter().filter(|gate| gate["passed"] == false).collect();
    assert!(failed.iter().all(|gate| gate["task"] == "Task 1"), "{failed:?}");
    assert!(project.out("prompt-fixer").contains("timed out: silent and idle for 2"));
    assert_eq!(project.subjects().len(), 3);
}

#[test]
fn past_the_time_cap_work_in_flight_is_stopped_and_the_next_run_takes_it_up() {
    let talk = "touch $OUT/talking; until [ -e $OUT/go ]; do echo still here; sleep 0.1; done";
    for mode in MODES {
        for (in_agent, in_gate) in [(talk, "true"), ("true", talk)] {
            let gates = json!({"test": format!("if [ -e Task_1.txt ]; then {in_gate}; fi")});
            let config = json!({"gates": gates, "intervals": {"idleTimeoutSeconds": 2}});
            let agent = format!("once half && echo half >$file; {in_agent}; finish");
            let (project, run) = in_time(3, |seconds| {
                let project = gated(&tasks(1), &agent, config.clone());
                let run = project.run(&["run", mode, &format!("--max-duration={seconds}s")]).exits(0);
                project.has_out("talking").then_some((project, run))
            });
            run.says("stopped the work in flight");
            assert_eq!((project.subjects().len(), project.read("BACKLOG.md")), (0, tasks(1)));
            project.touch_out("go");
            project.run(&["run", mode]).exits(0);
            assert_eq!(project.read("Task_1.txt"), "half\nTask 1\n");
        }
    }
}

/// Its filter hangs on the task's file until `$OUT/go` exists.
fn with_hanging_filter(idle_seconds: u32) -> Project {
    let project = Project::new(&tasks(1), "finish", json!({"intervals": {"idleTimeoutSeconds": idle_seconds}}));
    project.prepare("echo '*.txt filter=slow' >.gitattributes");
    project.git(&["config", "filter.slow.clean", "[ -e $OUT/go ] || { touch $OUT/hanging; sleep 600; }; cat"]);
    project
}

#[test]
fn a_filter_that_hangs_under_a_plumbing_command_times_out() {
    let project = with_hanging_filter(1);
    project.run(&["run", "--verify"]).exits(1).says("`git update-index` timed out: silent and idle");
    project.touch_out("go");
    project.run(&["run", "--verify"]).exits(0);
    assert_eq!((project.calls().len(), project.read("Task_1.txt")), (1, "Task 1\n".into()));
}

#[test]
fn a_signal_ends_it_too() {
    let project = with_hanging_filter(0);
    let run = project.start_until_hanging(&["run", "--verify"]);
    run.signal("TERM");
    run.finish().exits(143);
    // The reaper meets the same filter, and gives up before the next run would.
    until("the reaper is done", || project.processes().is_empty());
    project.touch_out("go");
    project.run(&["run", "--verify"]).exits(0);
    assert_eq!((project.calls().len(), project.subjects().len(), project.processes()), (1, 1, Vec::new()));
}

#[test]
fn a_hook_that_hangs_on_one_tasks_work_costs_only_that_task() {
    let project = gated(&tasks(3), "is fixer || finish", json!({"intervals": {"idleTimeoutSeconds": 2}}));
    project.hook("pre-commit", "[ ! -e Task_2.txt ] || sleep 600");
    project.run(&["run", "--verify"]).exits(1).says("gave up on 1 task");
    assert_eq!(project.sh("ls *.txt | xargs"), "Task_1.txt Task_3.txt");
}

/// Each look at the user's backlog finds it changed, and so needs the lock that a landing holds.
#[test]
fn a_task_that_is_appended_or_answered_while_others_land_hangs_nothing() {
    let project = Project::new(&format!("- [b] Asked\n{}", tasks(6)), "finish", json!({}));
    // This runs while the branch moves, and gives an idle worker the time to look for tasks.
    let meddle = r#"[ $1 = prepared ] && [ "$PWD" = "$REPO" ] && grep -v '^0000000' | grep -q refs/heads/night || exit 0
        echo >>$OUT/moves; count=$(wc -l <$OUT/moves); [ $count -le 3 ] || exit 0
        echo "- [ ] Late $count" >>BACKLOG.md; touch $OUT/moving
        until [ -e $OUT/answered ]; do sleep 0.02; done; sleep 1.2"#;
    project.hook("reference-transaction", meddle);
    let run = project.start(&["run", "--executor-only", "--jobs=8", "--branch=night", "--max-tasks=20"]);
    until("a task lands", || project.has_out("moving"));
    project.run(&["answer", "Asked", "Yes"]).exits(0);
    project.touch_out("answered");
    run.finish().exits(0);
    assert_eq!(project.sh("git ls-tree --name-only night | grep -c txt"), "10");
    assert_eq!(project.calls().len(), 10, "a task that had landed was done again");
}
