//! The reserve of a subscription, paid extra usage, and efforts that rise. `real_spending` has the real CLIs.

use crate::agent_calls::{EVENING, claude, waits};
use crate::support::{CLOCK, CONFIG, Finished, Project, Value, json, tasks, until};
use crate::walk::{PLAN, plain_tasks, roles};

/// `used WINDOW SHARE RESET` tells of a window. `paid` says that the request was billed.
const EVENTS: &str = r#"
tell() { echo '{"type":"rate_limit_event","rate_limit_info":{'"$1"'}}'; }
used() { tell '"status":"allowed","unifiedWindows":{"'$1'":{"utilization":'$2',"resetsAt":'$(date -d $3 +%s)'}}'; }
paid() { tell '"status":"rejected","isUsingOverage":true,"resetsAt":'$(date -d ${1:-2026-06-10T23:00Z} +%s); }
"#;
const GOES_ON: &str = "sleep 600; touch $OUT/went-on";

fn subscribed(count: usize, script: &str, config: Value) -> Project {
    claude(&tasks(count), &format!("{EVENTS}{script}"), config)
}

/// The first call takes the weekly window from 70% to 80%.
fn near_the_weeks_end(count: usize, config: Value) -> Project {
    let script = "once first && used seven_day 0.7 2026-06-14T00:00Z; used seven_day 0.8 2026-06-14T00:00Z";
    subscribed(count, &format!("{script}; finish; claude_result"), config)
}

/// The roles of `walk`, `goal` and `watch`, each of which begins with `script` and replies as claude does.
fn with_every_role(script: &str) -> Project {
    let reply = r#"perl -MJSON::PP -0777 -e 'print encode_json({type => "result", result => scalar <STDIN>}), "\n"'"#;
    let roles = roles(r#"is watcher && answer '{"done": true, "summary": "fine"}'"#);
    let project = subscribed(0, &format!("{script}\n(\n{roles}\n) | {reply}"), json!({}));
    with_a_plan(project)
}

fn with_a_plan(project: Project) -> Project {
    project.write(PLAN, plain_tasks(1));
    project.write("README.md", "# Things\n");
    project.write("docs/foundation/OPEN-DECISIONS.md", "- [x] Settled\n");
    project.commit("Plan");
    project
}

fn engines(run: &Finished) -> Vec<Value> {
    run.events("agent-started").iter().map(|event| event["engine"].clone()).collect()
}

fn warnings(run: &Finished, words: &str) -> usize {
    run.events("warning").iter().filter(|event| event["text"].as_str().unwrap().contains(words)).count()
}

fn quota(project: &Project) -> Value {
    project.run(&["status", "--json"]).exits(0).json()["quota"].clone()
}

#[test]
fn paid_extra_usage_ends_the_call_and_is_waited_out_with_no_retry() {
    let script = format!("once paid && paid && {{ {GOES_ON}; }}; finish; claude_result");
    let project = subscribed(1, &script, json!({"intervals": {"agentRetries": 0, "maxExecutorRetries": 1}}));
    let run = project.run(&["run", "--json"]).exits(0).says("`budget.overage` is off");
    assert_eq!(waits(&run), ["2026-06-10T23:02"]);
    assert_eq!((project.subjects().len(), project.has_out("went-on")), (1, false));
}

#[test]
fn paid_extra_usage_fails_over_for_every_worker() {
    let config = json!({"failover": ["command"], "verify": {"enabled": true}});
    let project = subscribed(4, &format!("paid; {GOES_ON}"), config);
    let run = project.run(&["run", "--jobs", "2", "--json"]).exits(0);
    let paid_calls = engines(&run).iter().filter(|engine| *engine == "claude").count();
    assert!((1..=2).contains(&paid_calls), "{}", run.text());
    assert_eq!((project.subjects().len(), run.events("failover").len(), waits(&run).len()), (4, 1, 0));
}

#[test]
fn a_second_run_does_not_pay_to_find_out_and_goes_on_once_the_user_allows_it() {
    // The loop ends the first call as soon as it reads `paid`, so that call must leave its mark before.
    let script = format!("once paid && paid && {{ {GOES_ON}; }}; paid; finish; claude_result");
    let project = subscribed(2, &script, json!({}));
    for _ in 0..2 {
        project.run(&["run", "--max-duration", "1h"]).exits(0).says("would pass the time cap");
        assert_eq!(project.calls().len(), 1);
    }
    project.configure(json!({"engine": "claude", "budget": {"overage": true}}));
    project.git(&["commit", "-qm", "Pay", CONFIG]);
    let run = project.run(&["run", "--max-duration", "1h", "--json"]).exits(0);
    assert_eq!((project.calls().len(), warnings(&run, "goes on with paid extra usage")), (3, 1));
}

#[test]
fn a_user_who_will_not_wait_does_not_pay_for_retries() {
    let project = subscribed(1, &format!("paid; {GOES_ON}"), json!({"intervals": {"waitForUsageLimitReset": false}}));
    project.run(&["run"]).exits(0).says("it lasts until 2026-06-10T23:02");
    assert_eq!(project.calls().len(), 1);
}

#[test]
fn billing_that_outlasts_its_reset_is_tried_again_seldom() {
    let script = format!("once paid && paid 2026-06-10T19:00Z && {{ {GOES_ON}; }}; finish; claude_result");
    assert_eq!(waits(&subscribed(1, &script, json!({})).run(&["run", "--json"]).exits(0)), ["2026-06-10T20:32"]);
}

#[test]
fn billing_that_no_reset_ends_needs_a_person_and_is_not_remembered() {
    let billed = r#"tell '"status":"allowed","rateLimitType":"overage","overageInUse":true'"#;
    let project =
        subscribed(1, &format!("once paid && {billed} && {{ {GOES_ON}; }}; finish; claude_result"), json!({}));
    project.run(&["run"]).exits(3).says("set `budget.overage` to true");
    project.run(&["run"]).exits(0);
    assert_eq!((project.calls().len(), project.subjects().len()), (2, 1));
}

#[test]
fn walk_goal_and_watch_wait_out_paid_extra_usage() {
    for args in [&["walk"][..], &["goal", "Export"], &["watch", "look"]] {
        let project = with_every_role(&format!("once paid && paid && {{ {GOES_ON}; }}"));
        let run = project.run(&[args, &["--json", "--max-duration", "8h"]].concat()).exits(0);
        assert_eq!(waits(&run), ["2026-06-10T23:02"], "{args:?}");
    }
}

#[test]
fn the_reserve_lets_a_call_finish_and_holds_the_next_until_the_reset() {
    let script = "if on 'Task 1'; then used five_hour 0.3 2026-06-10T23:00Z; used five_hour 0.79 2026-06-10T23:00Z
        elif on 'Task 2'; then used five_hour 0.9 2026-06-10T23:00Z; else used five_hour 0.15 2026-06-11T04:00Z; fi
        finish; claude_result";
    let project = subscribed(3, script, json!({}));
    let run = project.run(&["run", "--reserve", "20%", "--json"]).exits(0).never_says("reports no");
    assert_eq!((waits(&run), project.calls().len()), (vec!["2026-06-10T23:02".into()], 3));
    assert_eq!(
        run.events("waiting")[0]["reason"],
        "usage limit of claude: the 5h window is 90% used, and 20% is reserved"
    );
    let window = json!({"engine": "claude", "window": "5h", "usedPercent": 15.0, "resetsAt": "2026-06-11T04:00:00Z", "takenPercent": 75.0});
    assert_eq!([&run.events("run-finished")[0]["quota"], &quota(&project)], [&json!([window]); 2]);
}

#[test]
fn without_a_reserve_the_windows_are_only_shown() {
    let mut project = near_the_weeks_end(2, json!({})).with_env("TZ", "UTC");
    project.run(&["run"]).exits(0).says("  Quota   claude 7d: 80% used, resets Sun 14 Jun 00:00, this run took 10%");
    assert_eq!(project.subjects().len(), 2);
    let id = project.newest_run()["id"].as_str().unwrap().to_owned();
    project.run(&["status"]).says(&format!("Quota of claude 7d: 80% used, resets Sun 14 Jun 00:00, run {id} took 10%"));
    let report = |format: &str| {
        let path = project.outside("out/report");
        project.run(&["report", "--format", format, "--output", path.to_str().unwrap()]).exits(0);
        project.out("report")
    };
    assert!(report("md").contains("- **claude 7d:** 80% used (resets Sun 14 Jun 00:00, this run took 10%)"));
    assert!(report("html").contains(r#"<dt>claude 7d</dt><dd class="value">80% used</dd>"#));

    project.env = vec![(CLOCK.into(), "2026-06-15T00:00:00Z".into())];
    let reset =
        json!({"engine": "claude", "window": "7d", "usedPercent": null, "resetsAt": null, "takenPercent": 10.0});
    assert_eq!(quota(&project), json!([reset]));
}

#[test]
fn the_reserve_ends_a_night_as_a_cap_and_holds_in_the_next_until_the_login_changes() {
    let mut project = near_the_weeks_end(3, json!({"budget": {"reservePercent": 20, "maxDuration": "8h"}}));
    for evening in [EVENING, "2026-06-11T20:00:00Z"] {
        project.env = vec![(CLOCK.into(), evening.into())];
        project.run(&["run"]).exits(0).says("would pass the time cap").says("7d window is 80% used");
        assert_eq!((project.calls().len(), project.status()), (1, String::new()));
        assert_eq!(quota(&project)[0]["takenPercent"], 10.0);
    }
    project.run(&["run", "--reserve", "0", "--max-tasks", "1"]).exits(0);
    assert_eq!(project.subjects().len(), 2);
    std::fs::write(project.outside("home/.claude.json"), r#"{"oauthAccount": {"accountUuid": "other"}}"#).unwrap();
    project.run(&["run"]).exits(0);
    assert_eq!(project.subjects().len(), 3);
}

#[test]
fn the_reserve_holds_after_a_kill_in_the_middle_of_a_call() {
    let script = "once first && used five_hour 0.85 2026-06-10T23:00Z && hang; finish; claude_result";
    let project = subscribed(1, script, json!({"budget": {"reservePercent": 20}}));
    let first = project.start(&["run"]);
    until("the window is known", || quota(&project)[0]["usedPercent"] == 85.0);
    first.kill();
    assert_eq!(waits(&project.run(&["run", "--json"]).exits(0)), ["2026-06-10T23:02"]);
}

#[test]
fn the_reserve_fails_over_and_names_an_engine_without_windows_at_the_start() {
    let project = near_the_weeks_end(3, json!({"failover": ["command"]}));
    let run = project.run(&["run", "--reserve", "20", "--json"]).exits(0);
    assert_eq!(engines(&run), ["claude", "command", "command"]);
    assert_eq!(run.events("failover").len(), 1);
    assert_eq!(warnings(&run, "reports no subscription windows"), 1);
    let text = run.text();
    assert!(text.find("command reports no subscription windows").unwrap() < text.find("agent-started").unwrap());
}

#[test]
fn claude_with_an_api_key_is_named_once_it_has_replied() {
    let run = subscribed(2, "finish; claude_result", json!({})).run(&["run", "--reserve", "20"]).exits(0);
    assert_eq!(run.text().matches("claude reports no subscription windows").count(), 1);
}

#[test]
fn the_reserve_ends_walk_and_goal_as_their_caps_do() {
    for (args, code) in [(&["walk"][..], 0), (&["goal", "Export"], 4)] {
        let project = with_every_role("used seven_day 0.8 2026-06-14T00:00Z");
        let args = [args, &["--reserve", "20", "--max-duration", "8h"]].concat();
        project.run(&args).exits(code).says("20% is reserved").says("Quota   claude 7d: 80% used");
        assert_eq!(project.calls().len(), 1, "{args:?}");
    }
}

#[test]
fn a_watch_keeps_its_reserve_when_it_is_resumed() {
    let project = with_every_role("once first && used seven_day 0.8 2026-06-14T00:00Z && hang");
    let first = project.start(&["watch", "look", "--reserve", "20"]);
    until("the window is known", || quota(&project)[0]["usedPercent"] == 80.0);
    first.kill();
    project.run(&["watch", "resume"]).exits(4).says("20% is reserved");
    assert_eq!(project.calls().len(), 1);
}

#[test]
fn a_wrong_reserve_or_effort_is_refused_with_its_fix() {
    for (config, fix) in [
        (json!({"budget": {"reservePercent": 100}}), "a whole number from 0 to 99"),
        (json!({"budget": {"reservePercent": 0.2}}), "a whole number"),
        (json!({"roles": {"fixer": {"effort": 3}}}), "a string in quotes, or a list of them"),
        (json!({"roles": {"fixer": {"effort": ["low", 3]}}}), "`roles.fixer.effort[1]` cannot be 3"),
    ] {
        Project::new(&tasks(1), "finish", config).run(&["run"]).exits(2).says(fix);
    }
    Project::new(&tasks(1), "finish", json!({})).run(&["run", "--reserve", "100"]).exits(2).says("from 0 to 99");
}

const NOTE_EFFORT: &str = r#"echo "$AGENTIC_ROLE ${AGENTIC_EFFORT-}" >>$OUT/efforts"#;

fn efforts(project: &Project) -> Vec<String> {
    project.out("efforts").lines().map(|line| line.trim().to_owned()).collect()
}

#[test]
fn each_repair_takes_the_next_effort_and_the_next_task_starts_low() {
    let agent = format!(
        "{NOTE_EFFORT}; if is executor; then on 'Task 1' && touch broken; finish; elif once repair; then echo 1 >broken; else rm broken; fi"
    );
    let list = json!({"effort": ["low", "medium", "high"]});
    for (roles, repairs) in [
        (json!({"executor": list}), ["fixer medium", "fixer high"]),
        (json!({"executor": list, "fixer": {"effort": ["first", "second"]}}), ["fixer first", "fixer second"]),
        // The last repair has the planner's model.
        (json!({"executor": {"effort": "low"}, "planner": list}), ["fixer low", "fixer high"]),
    ] {
        let config = json!({"roles": roles, "verify": {"enabled": true}, "gates": {"test": "test ! -e broken"}});
        let project = Project::new(&tasks(2), &agent, config);
        project.run(&["run"]).exits(0);
        let mut efforts = efforts(&project);
        // The second task may begin while the first is gated.
        efforts.sort_by_key(|effort| effort.starts_with("fixer"));
        assert_eq!(efforts, [["executor low"; 2], repairs].concat());
    }
}

#[test]
fn a_failed_attempt_takes_the_next_effort_also_after_a_kill_and_an_outage_does_not() {
    let agent = format!(
        "{NOTE_EFFORT}; once down && echo '503 Service Unavailable' >&2 && exit 1
        once idle && exit; once killed && hang; once crash && exit 9; once last && exit 9; finish"
    );
    let project = Project::new(&tasks(1), &agent, json!({"roles": {"executor": {"effort": ["a", "b", "c"]}}}));
    project.start_until_hanging(&["run"]).kill();
    project.run(&["run"]).exits(0).says("the executor works with effort c this time");
    assert_eq!(efforts(&project), ["a", "a", "b", "b", "c", "c"].map(|effort| format!("executor {effort}")));
}

#[test]
fn walk_and_goal_raise_the_effort_after_a_failed_verdict() {
    let agent = roles(&format!("is verifier && once fail && verdict FAIL; {NOTE_EFFORT}"));
    for (args, second) in [(&["walk"][..], "executor high"), (&["goal", "Export"], "repairer high")] {
        let project = Project::new("", &agent, json!({"roles": {"executor": {"effort": ["low", "high"]}}}));
        let project = with_a_plan(project);
        project.run(args).exits(0);
        let stated: Vec<String> = efforts(&project).into_iter().filter(|line| line.contains(' ')).collect();
        assert_eq!(stated, ["executor low", second]);
    }
}
