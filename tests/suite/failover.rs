//! When work moves to another engine, and when it comes back.

use crate::agent_calls::{claude, wait_minutes, waits};
use crate::support::{Finished, Value, json, tasks};

fn engines(run: &Finished) -> Vec<Value> {
    run.events("agent-started").iter().map(|event| event["engine"].clone()).collect()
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
fn an_outage_rests_the_engine_for_as_long_as_it_says_or_else_briefly() {
    for (stated, planner) in
        [(", try again in 45m", "command"), ("", "claude"), (", try again at 2020-01-01 10:00", "claude")]
    {
        let script = format!("once limit && echo 'Rate limit{stated}' >&2 && exit 1; claude_result");
        let config = json!({"failover": ["command"], "intervals": {"maxIterations": 2, "loopDelaySeconds": 600}});
        let project = claude(&tasks(1), &script, config);
        project.agent("agent", "is planner || finish");
        assert_eq!(engines(&project.run(&["run", "--json"]).exits(0)), ["claude", "command", planner], "{stated}");
    }
}

#[test]
fn a_login_that_is_missing_stops_the_run_only_for_the_first_engine() {
    let project = claude(&tasks(1), "replay not-logged-in", json!({"failover": ["command"]}));
    assert_eq!(engines(&project.run(&["run", "--json"]).exits(3)), ["claude"]);
    let script = "once limit && echo 'Usage limit reached, resets in 1h' && exit 1; finish; claude_result";
    let project = claude(&tasks(1), script, json!({"failover": ["command"], "intervals": {"agentRetries": 0}}));
    project.agent("agent", "echo 'Not logged in' >&2; exit 1");
    assert_eq!(engines(&project.run(&["run", "--json"]).exits(0)), ["claude", "command", "claude"]);
}

#[test]
fn a_crash_is_retried_on_the_same_engine() {
    let project = claude(&tasks(1), "once crash && exit 9; finish; claude_result", json!({"failover": ["command"]}));
    assert_eq!(engines(&project.run(&["run", "--json"]).exits(0)), ["claude", "claude"]);
}

#[test]
fn an_overloaded_engine_is_retried_while_the_other_is_at_its_limit() {
    let config = json!({"failover": ["command"], "intervals": {"agentRetryDelaySeconds": 60}});
    let project = claude(&tasks(1), "echo 'Usage limit reached, resets in 5h'; exit 1", config.clone());
    project.agent("agent", "once down && echo '503 Service Unavailable' >&2 && exit 1; finish");
    let run = project.run(&["run", "--json"]).exits(0);
    assert_eq!(
        (engines(&run), wait_minutes(&run)),
        (["claude", "command", "command"].map(Value::from).into(), vec![1])
    );

    let project = claude(&tasks(1), "once down && replay overloaded-529; finish; claude_result", config);
    project.agent("agent", "echo 'Usage limit reached, resets in 5h'; exit 1");
    let run = project.run(&["run", "--json"]).exits(0);
    assert_eq!((engines(&run), wait_minutes(&run)), (["claude", "command", "claude"].map(Value::from).into(), vec![1]));
}

#[test]
fn a_user_who_will_not_wait_gets_retries_when_every_engine_is_at_its_limit() {
    let limit = "echo 'Usage limit reached, resets in 5h'; exit 1";
    let intervals = json!({"waitForUsageLimitReset": false, "agentRetries": 1, "agentRetryDelaySeconds": 60, "maxExecutorRetries": 1});
    let project = claude(&tasks(1), limit, json!({"failover": ["command"], "intervals": intervals}));
    project.agent("agent", limit);
    let run = project.run(&["run", "--json"]).exits(1);
    assert_eq!((project.calls().len(), wait_minutes(&run)), (4, vec![1]));
}
