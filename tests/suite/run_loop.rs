//! `run` without verification: the original module's loop, less its faults.

use crate::support::{CLOCK, Project, Value, json, tasks};

/// A matrix whose script logs each preset, and fails while `broken-PRESET` or `broken` exists.
pub fn with_matrix(backlog: &str, agent: &str, mut config: Value) -> Project {
    config["buildMatrix"] = json!({"linux": [{"name": "a", "sanitizer": "asan", "testCommand": "echo \"test $ASAN_OPTIONS\" >>$OUT/tests"}, "b"]});
    config["build"] = json!({"linuxScript": "build.sh"});
    let project = Project::new(backlog, agent, config);
    project.write("build.sh", "echo \"$2\" >>\"$OUT/builds\"; echo \"built $2 in $4 ${ASAN_OPTIONS-}\"; [ ! -e broken ] && [ ! -e \"broken-$2\" ]\n");
    project.git(&["add", "-A"]);
    project.git(&["commit", "-q", "--amend", "--no-edit"]);
    project
}

pub fn builds(project: &Project) -> String {
    project.out("builds").replace('\n', "")
}

#[test]
fn the_planner_fills_the_backlog_and_the_executor_drains_it() {
    let agent = r#"if is planner; then once plan && printf -- '- [ ] One\n  details\n- [ ] Two\n' >>BACKLOG.md; true; else finish; fi"#;
    let project = Project::new("# Backlog\n", agent, json!({"intervals": {"maxIterations": 0}}));
    let run = project.run(&["run", "--json"]).exits(0);
    assert_eq!(project.calls(), ["planner", "executor One", "executor Two", "planner"]);
    assert_eq!(
        project.subjects(),
        ["agentic-loop: plan: 2 tasks added", "agentic-loop: task #1: One", "agentic-loop: task #2: Two"]
    );
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Two.txt"]);
    assert_eq!((project.read("BACKLOG.md"), project.status()), ("# Backlog\n".into(), String::new()));
    assert_eq!(run.events("committed")[2]["commit"], project.git(&["rev-parse", "HEAD"]));
    let last: Value = serde_json::from_str(run.stdout.lines().last().unwrap()).unwrap();
    assert_eq!(
        [&last["event"], &last["exitCode"], &last["tasksDone"], &last["costUsd"]],
        [&json!("run-finished"), &json!(0), &json!(2), &Value::Null]
    );
    assert!(run.events("waiting").is_empty());
    assert!(!project.git(&["log", "-1", "--format=%(trailers:key=Agentic-Step)"]).is_empty());
}

#[test]
fn builds_cycle_through_the_matrix_and_a_closing_build_covers_the_rest() {
    let project = with_matrix(&tasks(5), "finish", json!({"intervals": {"buildEveryNTasks": 2}}));
    project.run(&["run", "-v"]).exits(0).says("built a in build \n");
    assert_eq!(builds(&project), "aba");
    assert_eq!(
        project.out("tests"),
        "test detect_leaks=1:halt_on_error=1:abort_on_error=1:allocator_may_return_null=1\n".repeat(2)
    );
}

#[test]
fn a_sweep_builds_every_entry_except_with_executor_only() {
    for (flags, expected) in
        [(&["run"][..], "abab"), (&["run", "--executor-only"], "ab"), (&["run", "--build-config", "b"], "bb")]
    {
        let project = with_matrix(
            &tasks(2),
            "finish",
            json!({"intervals": {"buildEveryNTasks": 1, "fullMatrixEveryNIterations": 1}}),
        );
        project.run(flags).exits(0);
        assert_eq!(builds(&project), expected, "{flags:?}");
    }
}

#[test]
fn skip_flags_and_zero_intervals_turn_gates_off() {
    let gates =
        json!({"build": "printf b >>$OUT/gates", "test": "printf t >>$OUT/gates", "quality": "printf q >>$OUT/gates"});
    for (flag, every, expected) in
        [("-q", 1, "btq"), ("--skip-build", 1, "q"), ("-skiptests", 1, "bq"), ("-SkipQuality", 1, "bt"), ("-q", 0, "")]
    {
        let intervals = json!({"buildEveryNTasks": every, "qualityEveryNTasks": every, "refactorEveryNIterations": 0});
        let project = Project::new(&tasks(1), "finish", json!({"gates": gates, "intervals": intervals}));
        project.run(&["run", flag]).exits(0);
        assert_eq!(project.out("gates"), expected, "{flag}");
    }
}

#[test]
fn a_failing_test_goes_to_the_fixer_whose_fix_is_its_own_commit() {
    let gates = json!({"build": "echo unrelated-$((1+1))", "test": "seq 1000 1200; test ! -e broken"});
    let project =
        Project::new(&tasks(1), "if is fixer; then rm broken; else touch broken; finish; fi", json!({"gates": gates}));
    project.run(&["run"]).exits(0);
    assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 1", "agentic-loop: fix the test gate"]);
    let prompt = project.out("prompt-fixer");
    assert!(prompt.contains("\n1051\n") && !prompt.contains("\n1050\n") && !prompt.contains("unrelated-2"), "{prompt}");
}

#[test]
fn a_red_ending_fails_and_names_the_last_green_commit() {
    let project = with_matrix(
        &tasks(2),
        "is fixer && exit; on 'Task 2' && touch broken; finish",
        json!({"intervals": {"buildEveryNTasks": 1}}),
    );
    let run = project.run(&["run"]).exits(1);
    run.says(&format!("last green commit is {}", project.git(&["rev-parse", "--short=9", "HEAD~"])));
}

#[test]
fn a_green_entry_does_not_hide_a_broken_one() {
    let intervals = json!({"buildEveryNTasks": 1, "maxConsecutiveBuildFailures": 2, "fixBuildFailures": false});
    let project = with_matrix(&tasks(9), "touch broken-a; finish", json!({"intervals": intervals}));
    project.run(&["run", "--executor-only"]).exits(1).says("the build gate of a failed 2 times in a row");
    assert_eq!((builds(&project), project.calls().len()), ("aba".into(), 3));
}

#[test]
fn the_quality_gate_is_reported_and_only_advises() {
    let project = Project::new(
        &tasks(1),
        "finish",
        json!({"gates": {"quality": "false"}, "intervals": {"qualityEveryNTasks": 1}}),
    );
    let run = project.run(&["run", "--json"]).exits(0).says("the quality gate failed");
    assert_eq!(run.events("gate-finished")[0]["passed"], false);
}

#[test]
fn a_stuck_task_is_parked_and_blocked_and_the_queue_goes_on() {
    let project = Project::new(
        &tasks(2),
        "if on 'Task 1'; then echo half >>half.txt; echo 'All tasks COMPLETE'; else finish; fi",
        json!({}),
    );
    project.run(&["run"]).exits(1).says("gave up on 1 task");
    assert_eq!(project.calls(), ["executor Task 1", "executor Task 1", "executor Task 1", "executor Task 2"]);
    let parked = &project.parked()[0];
    let reason = format!(
        "the executor left the task open (3 attempts). Recover the work with\n  `git cherry-pick -n {parked}`."
    );
    assert_eq!(project.read("BACKLOG.md"), format!("- [b] Task 1\n  Blocked: {reason}\n"));
    assert!(!project.exists("half.txt") && project.status().is_empty());
    project.git(&["cherry-pick", "-n", parked]);
    assert_eq!(project.read("half.txt"), "half\nhalf\nhalf\n");
}

#[test]
fn a_task_that_the_agent_blocks_is_not_counted_as_done() {
    let project = Project::new(&tasks(1), "mark b; echo '  needs a GPU' >>BACKLOG.md", json!({}));
    let run = project.run(&["run", "--json"]).exits(0);
    assert_eq!(run.events("task-blocked")[0]["reason"], "needs a GPU");
    let ending = &run.events("run-finished")[0];
    assert_eq!((&ending["tasksDone"], &ending["tasksBlocked"]), (&json!(0), &json!(1)));
    assert_eq!(project.subjects(), ["agentic-loop: blocked: Task 1"]);
}

#[test]
fn progress_is_judged_by_identity_and_each_finished_task_counts() {
    let agent = r#"finish; if on 'Task 1'; then printf -- '- [ ] New 1\n- [ ] New 2\n' >>BACKLOG.md; fi
                   if on 'Task 2'; then AGENTIC_TASK='Task 3' tick; fi"#;
    let project = Project::new(&tasks(3), agent, json!({"intervals": {"maxExecutorRetries": 1}}));
    let run = project.run(&["run", "--json"]).exits(0);
    assert_eq!(run.events("run-finished")[0]["tasksDone"], 5);
    assert_eq!(project.calls(), ["executor Task 1", "executor Task 2", "executor New 1", "executor New 2"]);
}

#[test]
fn an_executor_that_commits_is_accepted_and_its_commits_are_progress() {
    let agent = "if once part; then touch part; else sed -i.old /Task/d BACKLOG.md; rm BACKLOG.md.old; touch rest; fi; git add -A; git commit -qm Mine";
    let project = Project::new(&tasks(1), agent, json!({"intervals": {"maxExecutorRetries": 1}}));
    project.run(&["run"]).exits(0);
    assert_eq!(project.subjects(), ["Mine", "Mine"]);
    assert!(!project.git(&["ls-files"]).contains("logs/"));
}

#[test]
fn a_call_that_fails_after_finishing_its_task_is_not_retried() {
    let project = Project::new(&tasks(2), "finish; exit 1", json!({}));
    project.run(&["run"]).exits(0);
    assert_eq!(project.calls(), ["executor Task 1", "executor Task 2"]);
}

#[test]
fn the_starvation_guard_forces_the_planner_and_then_stops() {
    let project = Project::new(
        &tasks(1),
        "is planner || mark b",
        json!({"intervals": {"maxIterations": 0, "loopDelaySeconds": null}}),
    );
    let run = project.with_env(CLOCK, "2026-01-01T00:00:00Z").run(&["run", "--json"]).exits(0);
    let roles: Vec<Value> = run.events("agent-started").iter().map(|event| event["role"].clone()).collect();
    assert_eq!(roles, ["executor", "planner"]);
    assert_eq!(run.events("waiting").len(), 1);
}

#[test]
fn every_nth_iteration_plans_refactoring_and_prompts_can_be_replaced() {
    let agent = r#"if is planner; then echo "- [ ] After $(grep -c . $OUT/calls)" >>BACKLOG.md; grep -c '(refactor)\|MY PLAN' <<<"$prompt" >>$OUT/kinds; true; else finish; fi"#;
    let config = json!({"prompts": {"executorFile": "p\\exec.md"}, "intervals": {"maxIterations": 3, "refactorEveryNIterations": 2}});
    let project = Project::new("", agent, config);
    project.write("p/exec.md", "MY MESSAGE\n");
    project.run(&["run"]).exits(0);
    assert_eq!(project.out("kinds"), "0\n1\n0\n");
    let prompt = project.out("prompt-executor");
    assert!(
        prompt.contains("MY MESSAGE") && prompt.ends_with("- [ ] After 5") && !prompt.contains("Carry out"),
        "{prompt}"
    );
}

#[test]
fn planner_only_plans_whatever_the_queue_and_commits_nothing() {
    let project = Project::new(&tasks(1), "echo '- [ ] More' >>BACKLOG.md", json!({}));
    project.run(&["run", "--executor-only", "--planner-only"]).exits(0);
    assert_eq!((project.calls(), project.status()), (vec!["planner".into()], " M BACKLOG.md".into()));
}

#[test]
fn a_planner_that_fails_fails_the_run_and_one_that_strays_is_undone() {
    Project::new("", "echo 'it broke' >&2; exit 7", json!({})).run(&["run"]).exits(1).says("it broke");
    let agent =
        "is planner || { finish; exit; }; echo '- [ ] One' >>BACKLOG.md; touch stray; git add -A; git commit -qm Stray";
    let project = Project::new("", agent, json!({}));
    project.run(&["run"]).exits(0).says("the planner changed stray");
    assert_eq!(project.subjects(), ["agentic-loop: plan: 1 task added", "agentic-loop: task #1: One"]);
    assert!(!project.exists("stray"));
    assert_eq!(project.files_of(&project.parked()[0]), ["stray"]);
}

#[test]
fn a_damaged_backlog_is_restored_and_the_attempt_fails() {
    for damage in ["rm BACKLOG.md", ": >BACKLOG.md", "echo '# Backlog' >BACKLOG.md"] {
        let project = Project::new(
            &format!("# Backlog\n{}", tasks(2)),
            &format!("if once harm; then {damage}; else finish; fi"),
            json!({}),
        );
        project.run(&["run"]).exits(0).says("it was restored");
        assert_eq!(project.calls(), ["executor Task 1", "executor Task 1", "executor Task 2"], "{damage}");
    }
}

#[test]
fn a_change_to_the_config_is_reported_and_has_no_effect() {
    let project = Project::new(&tasks(2), "finish; echo '{}' >AgenticLoop.config.json", json!({}));
    project.run(&["run"]).exits(0).says("AgenticLoop.config.json has changed");
    assert_eq!(project.subjects().len(), 2);
}

#[test]
fn a_large_backlog_is_committed_like_a_small_one() {
    let filler = format!("- [b] Filler\n{}", "  words and more words\n".repeat(20_000));
    let agent = "case $AGENTIC_TASK in *1) finish ;; *2) tick ;; *3) finish; git add -A; git commit -qm Mine ;; esac";
    let project = Project::new(&(tasks(3) + &filler), agent, json!({"backlog": {"deleteCompletedTasks": false}}));
    project.run(&["run"]).exits(0);
    assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 1", "agentic-loop: task #2: Task 2", "Mine"]);
    assert_eq!(
        (project.read("BACKLOG.md"), project.status()),
        (tasks(3).replace("[ ]", "[x]") + &filler, String::new())
    );
}

#[test]
fn a_second_loop_is_turned_away() {
    let project = Project::new(&tasks(1), "touch $OUT/started; await go; finish", json!({}));
    let first = project.start(&["run"]);
    crate::support::until("the agent starts", || project.has_out("started"));
    project.run(&["run", "--state-dir", "../elsewhere"]).exits(5).says("another run is using this working tree");
    project.touch_out("go");
    first.finish().exits(0);
}

#[test]
fn task_text_stays_text() {
    let title = r#"$(touch pwned) `touch pwned` "q" 'r' ; --flag é"#;
    let project =
        Project::new(&format!("- [ ] {title}\n  \x1b[2Jbody\n"), "finish; printf '\\033]0;x\\007hi\\n'", json!({}));
    project.run(&["run", "-v"]).exits(0).never_says("\x1b");
    assert_eq!(project.subjects(), [format!("agentic-loop: task #1: {title}")]);
    assert!(!project.exists("pwned"));
}

#[test]
fn a_planner_and_an_executor_that_only_add_and_tick_make_no_progress() {
    for mode in ["--no-verify", "--verify", "--jobs=2"] {
        let agent = "if is planner; then echo '- [ ] Check it' >>BACKLOG.md; else tick; echo 'NO CHANGE: it works'; fi";
        let project = Project::new("", agent, json!({"intervals": {"maxIterations": 25}}));
        project.run(&["run", mode]).exits(0).says("changed nothing but the backlog");
        assert_eq!(project.calls(), ["planner", "executor Check it"]);
    }
}

#[test]
fn three_failed_builds_in_a_row_stop_the_run_whichever_presets_they_are_of() {
    let project = with_matrix(&tasks(30), "is fixer || finish; touch broken", json!({}));
    project.sh(r#"sed -i 's/"b"$/"b", "c", "d"/' AgenticLoop.config.json; git commit -qam Four"#);
    project.run(&["run"]).exits(1).says("3 builds in a row failed");
    assert_eq!(builds(&project), "aabbcc");
    assert_eq!(project.calls().len(), 9 + 3);
}
