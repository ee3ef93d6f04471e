//! With the real CLIs, a working agent is not ended, the totals are what the scripted model served, and a subscription
//! is spent no further than the user allows.

use crate::real_clis::{Cli, project, requests, run, with_tasks};
use crate::support::{CLOCK, Finished, Project, Value, json};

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
fn a_compaction_of_pis_is_counted() {
    let project = one_task(Cli::Pi, json!({}));
    let turns = json!([{"shell": TICK}, {"say": "Done.", "usage": {"input": 125_000, "output": 50}}]);
    let keep_little = r#"sed -i 's/{/{"compaction": {"keepRecentTokens": 1}, /' ~/.pi/agent/settings.json"#;
    let finished = run(&project, json!([{"match": "Write one", "turns": turns}]), keep_little, &["run", "--json"]);
    let finished = finished.exits(0).never_says("a lower bound");
    assert_eq!(finished.events("run-finished")[0]["tokens"], 1050 + 125_050 + 1050);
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

/// `turn`, with the headers of a subscription that has extra usage turned on. Its weekly window is 30% used.
fn with_window(cli: Cli, used_percent: u32, mut turn: Value) -> Value {
    let claude = [
        ("status", if used_percent < 100 { "allowed" } else { "rejected" }),
        ("reset", "{now+7200}"),
        ("representative-claim", "five_hour"),
        ("overage-status", "allowed"),
        ("5h-utilization", &(f64::from(used_percent) / 100.0).to_string()),
        ("5h-reset", "{now+7200}"),
        ("7d-utilization", "0.3"),
        ("7d-reset", "{now+400000}"),
    ];
    let codex = [
        ("credits-has-credits", "true"),
        ("credits-unlimited", "false"),
        ("primary-used-percent", &used_percent.to_string()),
        ("primary-window-minutes", "300"),
        ("primary-reset-at", "{now+7200}"),
        ("secondary-used-percent", "30"),
        ("secondary-window-minutes", "10080"),
        ("secondary-reset-at", "{now+400000}"),
    ];
    let (prefix, headers) =
        if cli == Cli::Claude { ("anthropic-ratelimit-unified", claude) } else { ("x-codex", codex) };
    turn["headers"] = headers.into_iter().map(|(name, value)| (format!("{prefix}-{name}"), value)).collect();
    turn
}

fn subscribed(cli: Cli, tasks: &[&str], config: Value) -> Project {
    with_tasks(project(cli, config), tasks).with_env("CLAUDE_AUTH", "oauth")
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn paid_extra_usage_is_cut_short_and_the_conversation_goes_on_after_the_reset() {
    for cli in [Cli::Claude, Cli::Codex] {
        let project = subscribed(cli, &["one"], json!({})).with_env(CLOCK, &jiff::Timestamp::now().to_string());
        let mut paid = with_window(cli, 100, json!({"shell": "true"}));
        paid["times"] = 1.into();
        // Only the loop can end this command, unless it has waited already.
        let finish =
            json!({"shell": format!("grep -q wait-ended .git/agentic-loop/runs/*/journal.jsonl || sleep 600; {TICK}")});
        // A CLI resumes after a tool's result or after a message of its own, so both rules can finish.
        let script = json!([
            {"match": "Write one.*cut you off", "turns": [finish, {"say": "Done."}]},
            {"match": "Write one", "turns": [{"shell": "true"}, paid, finish, finish, {"say": "Done."}]},
        ]);
        let finished = run(&project, script, "", &["run", "--json"]).exits(0).says("`budget.overage` is off");
        let calls = finished.events("agent-finished");
        assert_eq!((calls.len(), &calls[0]["failure"]), (2, &json!("usage-limit")), "{}", finished.text());
        assert_eq!((finished.events("waiting").len(), &calls[0]["session"]), (1, &calls[1]["session"]));
        assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "one.txt"]);
    }
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn paid_extra_usage_goes_on_where_it_is_allowed() {
    for cli in [Cli::Claude, Cli::Codex] {
        let project = subscribed(cli, &["one"], json!({"budget": {"overage": true}}));
        let turns = [json!({"shell": TICK}), json!({"say": "Done."})].map(|turn| with_window(cli, 100, turn));
        let finished = run(&project, json!([{"match": "Write one", "turns": turns}]), "", &["run", "--json"]);
        assert_landed_in_one_call(&project, &finished.exits(0).says("goes on with paid extra usage"));
    }
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn the_reserve_holds_for_two_nights_and_the_windows_are_reported() {
    for cli in [Cli::Claude, Cli::Codex] {
        let project = subscribed(cli, &["one", "two"], json!({}));
        let tick = json!({"shell": r"touch one.txt; sed -i 's/\[ \] Write one/[x] Write one/' BACKLOG.md"});
        let turns = [with_window(cli, 57, tick), with_window(cli, 81, json!({"say": "Done."}))];
        for taken in [24.0, 0.0] {
            let args = ["run", "--reserve", "20", "--max-duration", "1h", "--json"];
            let finished = run(&project, json!([{"match": "Write", "turns": turns}]), "", &args).exits(0);
            let ending = &finished.says("the 5h window is 81% used").events("run-finished")[0];
            let figures = |it: &Value| json!([it["window"], it["usedPercent"], it["takenPercent"]]);
            let windows: Value = ending["quota"].as_array().unwrap().iter().map(figures).collect();
            assert_eq!(windows, json!([["5h", 81.0, taken], ["7d", 30.0, 0.0]]));
            assert_eq!(requests(&project, 0).len(), 2);
        }
    }
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn a_second_attempt_asks_the_model_for_the_next_effort() {
    for cli in [Cli::Claude, Cli::Codex] {
        let project = subscribed(cli, &["one"], json!({"roles": {"executor": {"effort": ["low", "high"]}}}));
        let script = json!([
            {"match": "An earlier attempt", "turns": [{"shell": TICK}, {"say": "Done."}]},
            {"match": "Write one", "turns": [{"say": "That is too hard."}]},
        ]);
        run(&project, script, "", &["run"]).exits(0);
        assert_eq!([1, 0].map(|rule| requests(&project, rule)[0]["effort"].clone()), ["low", "high"]);
    }
}
