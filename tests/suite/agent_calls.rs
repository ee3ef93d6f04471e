//! Retries, limits, failover and the ways in which an agent call goes wrong.

use crate::support::{CLOCK, Finished, Project, Value, json, tasks};

const EVENING: &str = "2026-06-10T20:00:00Z";

fn claude(backlog: &str, script: &str, mut config: Value) -> Project {
    config["engine"] = "claude".into();
    let project = Project::new(backlog, "finish", config).with_env(CLOCK, EVENING);
    let transcripts = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/transcripts/claude");
    project.agent(
        "claude",
        &format!("replay() {{ cat '{transcripts}'/$1.stdout; exit $(cat '{transcripts}'/$1.exit); }}\n{script}"),
    );
    project
}

/// The end of each wait, to the minute.
fn waits(run: &Finished) -> Vec<String> {
    run.events("waiting").iter().map(|event| event["until"].as_str().unwrap()[..16].to_owned()).collect()
}

fn engines(run: &Finished) -> Vec<Value> {
    run.events("agent-started").iter().map(|event| event["engine"].clone()).collect()
}

#[test]
fn a_usage_limit_waits_for_the_stated_zone_and_uses_no_retry() {
    for exit in [0, 1] {
        let script = format!(
            "once limit && echo \"You've hit your limit · resets 2am (Europe/Berlin)\" && exit {exit}; finish; claude_result"
        );
        let project = claude(&tasks(1), &script, json!({"intervals": {"agentRetries": 0, "maxExecutorRetries": 1}}));
        assert_eq!(waits(&project.run(&["run", "--json"]).exits(0)), ["2026-06-11T00:02"]);
        assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 1"]);
    }
}

#[test]
fn a_limit_with_no_time_is_polled_a_bounded_number_of_times() {
    let project = claude(
        &tasks(1),
        "echo 'Usage limit reached' >&2; exit 1",
        json!({"intervals": {"agentRetries": 0, "maxExecutorRetries": 1}}),
    );
    let run = project.run(&["run", "--json"]).exits(1).says("usage limit");
    assert_eq!((waits(&run).len(), project.read("BACKLOG.md")), (10, tasks(1)));
}

#[test]
fn a_wait_that_is_too_long_ends_the_run_and_prints_the_reset() {
    let script = "echo 'Weekly limit reached, resets Aug 3, 7am (UTC)'; exit 1";
    claude(&tasks(1), script, json!({})).run(&["run"]).exits(3).says("2026-08-03T07:02:00Z");
    let run = claude(&tasks(1), script, json!({}))
        .run(&["run", "--max-duration", "8h", "--json"])
        .exits(0)
        .says("would pass the time cap");
    assert!(waits(&run).is_empty());
    let impatient = json!({"intervals": {"waitForUsageLimitReset": false}});
    assert!(waits(&claude(&tasks(1), script, impatient).run(&["run", "--json"]).exits(1)).is_empty());
}

#[test]
fn a_quoted_limit_is_no_limit_and_a_timeout_stays_a_timeout() {
    let quote = r#"echo '{"type":"user","message":{"content":[{"type":"tool_result","content":"You have hit your usage limit, resets 3pm"}]}}'"#;
    let project = claude(
        &tasks(1),
        &format!("{quote}; once slow && sleep 600; finish; claude_result"),
        json!({"intervals": {"timeoutSeconds": 5}}),
    );
    let run = project.run(&["run", "--json"]).exits(0);
    assert_eq!(run.events("agent-finished")[0]["failure"], "timed-out");
    assert!(waits(&run).is_empty());
}

#[test]
fn failures_that_retrying_cannot_mend_end_the_run_after_one_call() {
    for (case, code, advice) in [
        ("not-logged-in", 3, "claude auth login"),
        ("credit-exhausted", 3, "add credit"),
        ("unknown-model", 1, "selected model"),
    ] {
        for backlog in [tasks(2), String::new()] {
            let project = claude(&backlog, &format!("replay {case}"), json!({}));
            project.run(&["run"]).exits(code).says(advice);
            assert_eq!((project.calls().len(), project.read("BACKLOG.md")), (1, backlog), "{case}");
        }
    }
    let project = Project::new(&tasks(1), "", json!({"engines": {"command": {"argv": ["no-such-agent"]}}}));
    project.run(&["run"]).exits(1).says("cannot start `no-such-agent`");
}

#[test]
fn an_outage_backs_off_linearly_and_blames_no_task() {
    let project = claude(
        &tasks(1),
        "replay overloaded-529",
        json!({"intervals": {"agentRetryDelaySeconds": 600, "maxExecutorRetries": 1}}),
    );
    let run = project.run(&["run", "--json"]).exits(1).says("529 Overloaded");
    assert_eq!(
        (waits(&run), project.read("BACKLOG.md")),
        (vec!["2026-06-10T20:10".into(), "2026-06-10T20:30".into()], tasks(1))
    );
}

#[test]
fn an_agent_that_only_crashes_stops_the_run_but_one_bad_task_does_not() {
    let config = json!({"intervals": {"agentRetries": 1, "maxExecutorRetries": 1}});
    let project = Project::new(&tasks(5), "echo 'strange wording' >&2; exit 9", config.clone());
    project.run(&["run"]).exits(1).says("strange wording");
    assert_eq!((project.calls().len(), project.read("BACKLOG.md")), (4, tasks(5)));
    let project = Project::new(&tasks(2), "on 'Task 1' && kill -9 $$; finish", config);
    project.run(&["run"]).exits(1);
    assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 2", "agentic-loop: blocked: Task 1"]);
}

#[test]
fn a_user_can_teach_it_a_wording() {
    let config = json!({"errorPatterns": [{"pattern": "tank is (dry|empty)", "kind": "usage-limit"}]});
    let project = Project::new(&tasks(1), "once dry && echo 'Tank is dry, try again in 1h' && exit 1; finish", config)
        .with_env(CLOCK, EVENING);
    assert_eq!(waits(&project.run(&["run", "--json"]).exits(0)), ["2026-06-10T21:02"]);
}

#[test]
fn a_context_overflow_gets_one_fresh_attempt_and_is_then_parked() {
    let project = claude(&tasks(2), "on 'Task 1' && replay context-too-long; finish; claude_result", json!({}));
    project.run(&["run"]).exits(1);
    assert_eq!(project.calls(), ["executor Task 1", "executor Task 1", "executor Task 2"]);
    assert!(project.read("BACKLOG.md").starts_with("- [b] Task 1\n  Blocked: Prompt is too long"));
}

#[test]
fn the_final_event_outranks_the_exit_code() {
    let failures = |script: &str| {
        let run = claude("", script, json!({"intervals": {"agentRetries": 0}})).run(&["run", "--json"]);
        (run.code, run.events("agent-finished")[0]["failure"].clone())
    };
    assert_eq!(failures("claude_result; exit 1"), (Some(0), Value::Null));
    assert_eq!(failures(r#"echo '{"type":"result","is_error":true,"result":"odd"}'"#), (Some(1), json!("unknown")));
    assert_eq!(failures("echo hello"), (Some(1), json!("unknown")));
}

#[test]
fn a_denied_tool_is_named_and_stops_the_loop_only_when_nothing_gets_done() {
    let project = claude(&tasks(3), "on 'Task 1' && finish; replay permission-denied", json!({}));
    project.run(&["run"]).exits(1).says("was denied Write and changed nothing");
    assert_eq!((project.calls().len(), project.read("BACKLOG.md")), (4, "- [ ] Task 2\n- [ ] Task 3\n".into()));
}

#[test]
fn a_large_prompt_arrives_whole_whenever_the_agent_reads_it() {
    let body = "  -\"quoted\" 'words' $HOME\n".repeat(40_000);
    let project = Project::new(&format!("- [ ] Big\n{body}"), "", json!({}));
    project.program("agent", "head -c 1000000 /dev/zero | tr '\\0' x; cat >$OUT/prompt; echo '- [x] Big' >BACKLOG.md");
    project.run(&["run"]).exits(0);
    assert!(project.out("prompt").ends_with(&format!("- [ ] Big\n{}", body.trim_end())));
    let project = Project::new(&format!("- [ ] Big\n{body}"), "", json!({}));
    project.program("agent", "echo 'my own error' >&2; exit 3");
    project.run(&["run"]).exits(1).says("my own error").never_says("pipe");
}

#[test]
fn failover_moves_on_at_once_and_returns_after_the_reset() {
    let script = "once limit && echo 'Usage limit reached, resets in 1h' && exit 1; finish; claude_result";
    let config = json!({"failover": ["command"], "intervals": {"maxIterations": 2, "loopDelaySeconds": 7200}});
    let project = claude(
        &tasks(2),
        &format!("is planner && echo '- [ ] Later' >BACKLOG.md && claude_result && exit; {script}"),
        config,
    );
    let run = project.run(&["run", "--json"]).exits(0);
    assert_eq!(engines(&run), ["claude", "command", "command", "claude", "claude"]);
    assert_eq!(waits(&run).len(), 1);
}

#[test]
fn failover_covers_credit_and_outages_and_sleeps_until_the_earliest_reset() {
    for case in ["credit-exhausted", "overloaded-529", "unreachable"] {
        let run = claude(&tasks(2), &format!("replay {case}"), json!({"failover": ["command"]}))
            .run(&["run", "--json"])
            .exits(0);
        assert_eq!(engines(&run), ["claude", "command", "command"], "{case}");
    }
    let project =
        claude(&tasks(1), "echo 'Usage limit reached, resets in 5h'; exit 1", json!({"failover": ["command"]}));
    project.agent("agent", "once limit && echo 'Usage limit reached, resets in 2h' && exit 1; finish");
    let run = project.run(&["run", "--json"]).exits(0);
    assert_eq!(
        (engines(&run), waits(&run)),
        (vec![json!("claude"), json!("command"), json!("command")], vec!["2026-06-10T22:02".into()])
    );
}

#[test]
fn failover_with_every_engine_down_gives_up() {
    for case in ["credit-exhausted", "overloaded-529"] {
        let project = claude(
            &tasks(1),
            &format!("replay {case}"),
            json!({"failover": ["command"], "intervals": {"maxExecutorRetries": 1}}),
        );
        project.agent("agent", "echo '503 Service Unavailable' >&2; exit 1");
        project.run(&["run"]).exits(1).says("overloaded");
        assert_eq!(project.read("BACKLOG.md"), tasks(1));
    }
}

#[test]
fn each_role_can_have_its_own_engine_and_model() {
    let config = json!({"roles": {"executor": {"engine": "command", "model": "tiny"}, "planner": {"model": "huge"}}});
    let project = claude("", "echo '- [ ] T7 One' >BACKLOG.md; claude_result", config)
        .with_env("ANTHROPIC_API_KEY", "sk-do-not-print");
    project.agent("agent", "echo $AGENTIC_MODEL $AGENTIC_TASK_ID $AGENTIC_RUN_ID >$OUT/seen; finish");
    project.run(&["run"]).exits(0).says("ANTHROPIC_API_KEY is set").never_says("sk-do-not-print");
    assert!(project.out("args-planner").starts_with("-p\n--model\nhuge\n"));
    assert_eq!(project.out("seen"), format!("tiny T7 {}\n", project.newest_run()["id"].as_str().unwrap()));
}
