//! With the real CLIs, a working agent is not ended, and the totals are what the scripted model served.

use crate::real_clis::{Cli, project, run, with_tasks};
use crate::support::{Finished, Project, Value, json};

const TICK: &str = r"touch one.txt; sed -i 's/\[ \]/[x]/' BACKLOG.md";

fn one_task(cli: Cli, intervals: Value) -> Project {
    with_tasks(project(cli, json!({"intervals": intervals})), &["one"])
}

fn costly(mut turn: Value) -> Value {
    turn["usage"] = json!({"input": 50_000, "output": 20_000});
    turn
}

/// `served` is the number of usual replies, of 1,050 tokens, and that of costly ones.
#[track_caller]
fn assert_counted(cli: Cli, finished: &Finished, [usual, costly]: [u32; 2]) {
    let ending = &finished.events("run-finished")[0];
    assert_eq!(
        (&ending["tokens"], &ending["isLowerBound"]),
        (&json!(usual * 1050 + costly * 70_000), &json!(false)),
        "{}",
        finished.text()
    );
    let price = match cli {
        Cli::Codex => return,
        Cli::Claude => 2.0,
        _ => 3.0,
    };
    // An output token costs five times as much as an input token.
    let cost = f64::from(usual * 1250 + costly * 150_000) * price / 1e6;
    assert!((ending["costUsd"].as_f64().unwrap() - cost).abs() < 1e-6, "{ending} against {cost}");
}

#[track_caller]
fn assert_landed_in_one_call(project: &Project, finished: &Finished) {
    assert_eq!(finished.events("agent-finished").len(), 1, "{}", finished.text());
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "one.txt"]);
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn what_a_sub_agent_spends_is_counted() {
    let agent = |kind| json!({"description": "part", "prompt": "SUBTASK", "subagent_type": kind, "agent": kind});
    for (cli, name, input) in [
        (Cli::Claude, "Agent", json!({"description": "part", "prompt": "SUBTASK", "subagent_type": "general-purpose"})),
        (Cli::Opencode1, "task", agent("general")),
        (Cli::Opencode2, "subagent", agent("general")),
        (Cli::Codex, "spawn_agent", json!({"message": "SUBTASK"})),
    ] {
        let project = one_task(cli, json!({}));
        let await_it = format!("until grep -q 'part is don[e]' $MODEL_SERVER_LOG; do sleep 0.1; done; sleep 2; {TICK}");
        let script = json!([
            {"match": "task-notification", "turns": [{"shell": TICK}, {"say": "Done."}]},
            {"match": "Write one", "times": 1, "turns": [{"tool": {"name": name, "input": input}}, {"shell": await_it}, {"say": "Done."}]},
            {"match": "SUBTASK", "turns": [costly(json!({"shell": "true"})), costly(json!({"say": "The part is done."}))]},
        ]);
        let finished = run(&project, script, "", &["run", "--json"]).exits(0);
        let replies = project.out("requests").matches("\"reply\"").count() as u32;
        assert_counted(cli, &finished, [replies - 2, 2]);
    }
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn a_call_that_is_ended_has_still_spent() {
    for cli in [Cli::Claude, Cli::Codex] {
        let project = one_task(cli, json!({}));
        let turns = json!([costly(json!({"shell": "true"})), {"hang": 600}, {"say": "Too late."}]);
        let stop = "(until grep -qs 'Too late' $MODEL_SERVER_LOG; do sleep 0.1; done; sleep 1; kill -TERM $$) &";
        let finished =
            run(&project, json!([{"match": "Write one", "turns": turns}]), stop, &["run", "--json"]).exits(143);
        assert_counted(cli, &finished, [0, 1]);
    }
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn a_compaction_that_pi_does_not_price_makes_the_total_a_lower_bound() {
    let project = one_task(Cli::Pi, json!({}));
    let turns = json!([{"shell": TICK}, {"say": "Done.", "usage": {"input": 125_000, "output": 50}}]);
    run(&project, json!([{"match": "Write one", "turns": turns}]), "", &["run"]).exits(0).says("a lower bound");
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn claude_may_wait_for_a_background_command() {
    let project = one_task(Cli::Claude, json!({}));
    let slow = json!({"command": "perl -e 'sleep 14'", "description": "tests", "run_in_background": true});
    let script = json!([
        {"match": "task-notification", "turns": [{"shell": TICK}, {"say": "Done."}]},
        {"match": "Write one", "turns": [{"tool": {"name": "Bash", "input": slow}}, {"say": "The tests are running."}]},
    ]);
    assert_landed_in_one_call(&project, &run(&project, script, "", &["run", "--json"]).exits(0));
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn opencode_1_may_go_on_after_a_compaction() {
    let project = one_task(Cli::Opencode1, json!({}));
    let script = json!([
        {"match": "Continue if you have next steps", "turns": [{"hang": 12}, {"shell": TICK}, {"say": "Done."}]},
        {"match": "Write one", "times": 1, "turns": [{"shell": "true", "usage": {"input": 199_000, "output": 50}}]},
        {"match": ".", "toolless": true, "turns": [{"say": "A summary."}]},
    ]);
    assert_landed_in_one_call(&project, &run(&project, script, "", &["run", "--json"]).exits(0));
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn opencode_1_is_not_idle_while_its_sub_agent_works() {
    let project = one_task(Cli::Opencode1, json!({"idleTimeoutSeconds": 40}));
    let task =
        json!({"name": "task", "input": {"description": "part", "prompt": "SUBTASK", "subagent_type": "general"}});
    let slow_steps: Vec<Value> = (0..5).flat_map(|_| [json!({"hang": 11}), json!({"read": "main.c"})]).collect();
    let script = json!([
        {"match": "Write one", "turns": [{"tool": task}, {"shell": TICK}, {"say": "Done."}]},
        {"match": "SUBTASK", "turns": slow_steps},
    ]);
    assert_landed_in_one_call(&project, &run(&project, script, "", &["run", "--json"]).exits(0));
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn codex_may_take_long_over_a_reply_after_a_reconnect() {
    let project = one_task(Cli::Codex, json!({}));
    let error = json!({"error": {"status": 500, "body": {"error": {"message": "Internal server error"}}}, "times": 5});
    let script = json!([{"match": "Write one", "turns": [error, {"hang": 95}, {"shell": TICK}, {"say": "Done."}]}]);
    assert_landed_in_one_call(&project, &run(&project, script, "", &["run", "--json"]).exits(0));
}
