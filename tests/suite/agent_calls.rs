//! Limits, and the other ways in which an agent call goes wrong.

use crate::support::{BINARY, CLOCK, Finished, Project, Value, json, tasks};

pub const EVENING: &str = "2026-06-10T20:00:00Z";

pub fn claude(backlog: &str, script: &str, mut config: Value) -> Project {
    config["engine"] = "claude".into();
    let project = Project::new(backlog, "finish", config).with_env(CLOCK, EVENING);
    let transcripts = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/transcripts/claude");
    project.agent(
        "claude",
        &format!("replay() {{ cat '{transcripts}'/$1.stdout; exit $(cat '{transcripts}'/$1.exit); }}\n{script}"),
    );
    project
}

pub fn wait_minutes(run: &Finished) -> Vec<i64> {
    let minutes = |event: &Value| {
        let [from, to] = ["time", "until"].map(|key| event[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
        (to.duration_since(from).as_secs_f64() / 60.0).round() as i64
    };
    run.events("waiting").iter().map(minutes).collect()
}

/// The end of each wait, to the minute.
pub fn waits(run: &Finished) -> Vec<String> {
    run.events("waiting").iter().map(|event| event["until"].as_str().unwrap()[..16].to_owned()).collect()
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
        json!({"intervals": {"agentRetries": 1, "maxExecutorRetries": 1}}),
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
        json!({"intervals": {"agentRetryDelaySeconds": 600, "maxExecutorRetries": 1, "outagePatienceSeconds": 0}}),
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
    assert_eq!((project.calls().len(), project.read("BACKLOG.md")), (6, tasks(5)));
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
    project
        .run(&["run"])
        .exits(1)
        .says("was denied Write and changed nothing")
        .says("warning: the executor was denied Write\n")
        .says("never widens permissions");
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
fn each_role_can_have_its_own_engine_and_model() {
    let config = json!({"roles": {"executor": {"engine": "command", "model": "tiny"}, "planner": {"model": "huge"}}});
    let project = claude("", "echo '- [ ] T7 One' >BACKLOG.md; claude_result", config)
        .with_env("ANTHROPIC_API_KEY", "sk-do-not-print");
    project.agent("agent", "echo $AGENTIC_MODEL $AGENTIC_TASK_ID $AGENTIC_RUN_ID >$OUT/seen; finish");
    project.run(&["run"]).exits(0).says("ANTHROPIC_API_KEY is set").never_says("sk-do-not-print");
    assert!(project.out("args-planner").starts_with("-p\n--model\nhuge\n"));
    assert_eq!(project.out("seen"), format!("tiny T7 {}\n", project.newest_run()["id"].as_str().unwrap()));
}

#[test]
fn a_reset_that_is_past_is_asked_about_ever_less_often() {
    let script = "echo 'Claude AI usage limit reached|1000000000'; exit 1";
    let project = claude(&tasks(1), script, json!({"intervals": {"agentRetries": 0, "maxExecutorRetries": 1}}));
    let minutes = wait_minutes(&project.run(&["run", "--json"]).exits(1));
    assert_eq!((project.calls().len(), &minutes[minutes.len() - 4..]), (11, &[2, 4, 9, 17][..]));
}

#[test]
fn a_rate_limit_waits_as_long_as_it_says_unless_that_is_absurd() {
    for (stated, minutes) in [("45m", 45), ("1m", 10), ("40 days", 10)] {
        let script =
            format!("once limit && echo 'Rate limit, try again in {stated}' >&2 && exit 1; finish; claude_result");
        let project = claude(&tasks(1), &script, json!({"intervals": {"agentRetryDelaySeconds": 600}}));
        let run = project.run(&["run", "--json"]).exits(0).never_says("denied");
        assert_eq!(
            (wait_minutes(&run), run.events("wait-ended").len(), run.events("resumed").len()),
            (vec![minutes], 1, 0)
        );
    }
}

#[test]
fn a_run_is_no_longer_waiting_once_its_wait_is_over() {
    let status = format!("'{BINARY}' status --json >$OUT/status");
    let script = format!("once limit && echo 'Usage limit reached' && exit 1; {status}; finish; claude_result");
    let project = claude(&tasks(1), &script, json!({}));
    project.run(&["run"]).exits(0);
    let run = &serde_json::from_str::<Value>(&project.out("status")).unwrap()["runs"][0];
    assert_eq!([&run["state"], &run["waitingUntil"]], [&json!("running"), &Value::Null]);
}

#[test]
fn the_engines_own_cap_is_not_retried_and_ends_the_run_when_it_was_ours() {
    let script = r#"echo '{"type":"result","subtype":"error_max_budget_usd","is_error":true,"total_cost_usd":1}'"#;
    let project = claude(&tasks(1), script, json!({"intervals": {"maxExecutorRetries": 1}}));
    project.run(&["run", "--max-cost", "1"]).exits(0).says("reached the cost cap");
    assert_eq!((project.calls().len(), project.read("BACKLOG.md")), (1, tasks(1)));
    project.run(&["run"]).exits(1);
    assert!(project.calls().len() == 2 && project.read("BACKLOG.md").starts_with("- [b]"));
}

#[test]
fn a_refusal_to_run_as_root_gets_its_own_advice() {
    let script = "echo '--dangerously-skip-permissions cannot be used with root/sudo privileges' >&2; exit 1";
    claude(&tasks(1), script, json!({})).run(&["run"]).exits(1).says("IS_SANDBOX=1");
    claude(&tasks(1), "replay unknown-model", json!({})).run(&["run"]).exits(1).says("agentic-loop doctor");
}
