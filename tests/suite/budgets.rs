//! Caps on money, tokens, time and tasks, and the bounds on what a run uses and writes.

use crate::support::{CLOCK, Project, in_time, json, tasks, until};

fn paying(script: &str, budget: serde_json::Value) -> Project {
    let project = Project::new(&tasks(9), "", json!({"engine": "claude", "budget": budget}));
    project.agent("claude", script);
    project
}

#[test]
fn each_cap_ends_the_run_well_and_the_next_run_starts_afresh() {
    for budget in [json!({"maxCostUsd": 0.3}), json!({"maxTokens": 2500}), json!({"maxTasks": 3})] {
        let project = paying("finish; claude_result", budget.clone());
        project.run(&["run"]).exits(0).says("reached the");
        assert_eq!(project.calls().len(), 3, "{budget}");
        project.run(&["run"]).exits(0);
        assert_eq!((project.subjects().len(), project.status()), (6, String::new()), "{budget}");
    }
}

#[test]
fn failed_calls_count_and_the_engine_is_told_what_is_left() {
    let project = paying(
        r#"echo '{"type":"result","is_error":true,"result":"odd","total_cost_usd":0.6}'; exit 1"#,
        json!({"maxCostUsd": 9}),
    );
    let run = project.run(&["run", "--max-cost", "1", "--json"]).exits(0);
    assert_eq!((project.calls().len(), &run.events("run-finished")[0]["costUsd"]), (2, &json!(1.2)));
    assert!(project.out("args-executor").contains("--max-budget-usd\n0.4\n"));
}

#[test]
fn a_call_that_failed_before_any_work_is_not_shown_as_an_unknown_cost() {
    let project = paying("once failure && exit 1; finish; claude_result 1", json!({"maxTasks": 1}));
    project.run(&["run"]).exits(0).never_says("no reported cost");
    project.run(&["show", "Task 1"]).exits(0).says("$1.00").says("2 calls").never_says("no reported cost");
}

#[test]
fn spend_survives_a_kill() {
    let project = paying("on 'Task 3' && once hang && hang; finish; claude_result 1", json!({"maxCostUsd": 4}));
    let first = project.start(&["run"]);
    until("the third task", || project.has_out("hanging"));
    first.kill();
    assert_eq!(project.newest_run()["state"], "interrupted");
    project.run(&["run"]).exits(0);
    let run = project.newest_run();
    assert_eq!([&run["tasksDone"], &run["costUsd"], &run["state"]], [&json!(4), &json!(4.0), &json!("finished")]);
}

#[test]
fn time_counts_while_running_and_not_while_down() {
    let agent = "if is planner; then echo \"- [ ] After $(grep -c . $OUT/calls)\" >>BACKLOG.md; else [ -e $OUT/once-a ] && once b && hang; once a; finish; fi";
    let config =
        json!({"intervals": {"maxIterations": 0, "loopDelaySeconds": 3600}, "budget": {"maxDuration": "150m"}});
    let mut project = Project::new("", agent, config).with_env(CLOCK, "2026-01-01T00:00:00Z");
    let first = project.start(&["run"]);
    until("the second task", || project.has_out("hanging"));
    first.kill();
    project.env = vec![(CLOCK.into(), "2026-02-01T00:00:00Z".into())];
    project.run(&["run"]).exits(0).says("would pass the time cap");
    assert_eq!(project.newest_run()["tasksDone"], 3);
}

#[test]
fn an_engine_with_no_cost_says_so() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    project.run(&["run", "--max-cost", "5"]).exits(0).says("reports no cost").never_says("$0");
}

#[test]
#[cfg(target_os = "linux")]
fn memory_stays_bounded_whatever_the_agent_prints() {
    let flood = r#"peak() { grep VmHWM /proc/$PPID/status | tr -dc 0-9; }; before=$(peak)
                   head -c 100000000 /dev/zero | tr '\0' '\377'; echo; head -c 100000000 /dev/zero | tr '\0' x >&2
                   yes "$(printf '%02000d' 1)" | head -n 5000; printf '{"type":"assis\n{"type":"novel"}\n\303\n'
                   echo -n $(($(peak) - before)) >$OUT/growth; finish; claude_result"#;
    let run = paying(flood, json!({"maxTasks": 1}));
    let finished = run.run(&["run", "--json", "-q"]).exits(0);
    assert!(finished.events("agent-finished")[0]["failure"].is_null());
    // Most of a debug build's memory is its own code. The benchmark has the whole of a release build's.
    assert!(run.out("growth").parse::<u64>().unwrap() < 9_000, "{} kB", run.out("growth"));
}

#[test]
fn secrets_are_masked_in_everything_that_is_written() {
    let config = json!({"gates": {"test": "echo \"key $MY_TOKEN\"; test ! -e bad"}, "verify": {"enabled": true}});
    let agent = "echo \"NOTE: use $MY_TOKEN\"; echo $MY_TOKEN >&2; touch bad; tick";
    let project = Project::new(&tasks(1), agent, config).with_env("MY_TOKEN", "hush-hush-1234");
    project.run(&["tell", "the key is hush-hush-1234"]).exits(0);
    project.run(&["run", "--json", "-v"]).exits(1).says("key ***").never_says("hush-hush");
    let found = project.command("grep").args(["-rl", "hush-hush", "."]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
    assert!(!project.git(&["log", "--all", "-p"]).contains("hush-hush"));
}

#[test]
fn old_runs_are_forgotten() {
    let project = Project::new(&tasks(4), "finish", json!({"logging": {"keepRuns": 2}}));
    (0..4).for_each(|_| drop(project.run(&["run", "--max-tasks", "1"]).exits(0)));
    assert_eq!(project.run(&["status", "--json"]).json()["runs"].as_array().unwrap().len(), 2);
}

#[test]
fn a_cap_in_mid_task_does_not_spare_the_closing_build() {
    let agent = "on 'Task 2' && once limit && { echo half >half; echo 'Usage limit reached, resets in 9h'; exit 1; }; is fixer || finish";
    for (gate, code) in
        [("! test -e Task_1.txt || test -e $OUT/mended", 1), ("! test -e half || test -e Task_2.txt", 0)]
    {
        let config = json!({"gates": {"test": gate}, "intervals": {"fixBuildFailures": false}});
        let mut project = Project::new(&tasks(2), agent, config);
        project.run(&["run", "--max-duration", "1h"]).exits(code).says("unfinished work in half is shelved");
        assert_eq!((project.subjects().len(), project.status()), (1, String::new()));
        project.touch_out("mended");
        project.env = vec![(CLOCK.into(), "2100-01-01T00:00:00Z".into())];
        project.run(&["run"]).exits(0);
        assert_eq!(
            (project.files_of("HEAD"), project.parked()),
            (["BACKLOG.md", "Task_2.txt", "half"].map(String::from).into(), Vec::new())
        );
    }
}

#[test]
fn no_call_starts_once_the_time_is_up() {
    let project = in_time(3, |seconds| {
        // The first call outlasts the cap.
        let project = Project::new(&tasks(3), &format!("sleep {seconds}; finish"), json!({}));
        project.run(&["run", "--max-duration", &format!("{seconds}s")]).exits(0).says("reached the time cap");
        (!project.calls().is_empty()).then_some(project)
    });
    assert_eq!((project.calls(), project.subjects().len()), (vec!["executor Task 1".to_owned()], 1));
}
