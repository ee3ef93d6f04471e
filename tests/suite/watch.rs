//! `watch`: cadence, caps, turns, restarts and `--auto`.

use std::fs;

use jiff::Timestamp;

use crate::support::{CLOCK, Config, Finished, Project, Running, Value, json, until};

const NOON: &str = "2027-03-01T12:00:00Z";
/// `$pass` is the iteration that the prompt names, and `report` ends a pass that is not the last.
const PRELUDE: &str = r#"pass=$(sed -n 's/^This is iteration \([0-9]*\).*/\1/p' <<<"$prompt")
report() { answer "{\"done\": false, \"summary\": \"saw $pass\"${1:+, \"wakeInSeconds\": $1}}"; }
complete() { answer '{"done": true, "summary": "all green"}'; }"#;

pub fn watching(agent: &str, config: Value) -> Project {
    Project::new("", &format!("{PRELUDE}\n{agent}"), config)
}

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

fn waits(run: &Finished) -> Vec<i64> {
    let length = |wait: &Value| time(&wait["until"]).duration_since(time(&wait["time"])).as_secs_f64();
    run.events("waiting").iter().map(|wait| (length(wait) / 10.0).round() as i64 * 10).collect()
}

fn runs(project: &Project) -> Vec<Value> {
    project.run(&["status", "--json"]).exits(0).json()["runs"].as_array().unwrap().clone()
}

/// Starts a loop, and returns it with its id once it is asleep after its first pass.
fn asleep(project: &Project, args: &[&str]) -> (Running, String) {
    let running = project.start(&[&["watch"], args].concat());
    let find = || {
        runs(project).into_iter().find(|run| run["state"] == "waiting" && args.contains(&run["task"].as_str().unwrap()))
    };
    until("the loop sleeps", || find().is_some());
    (running, find().unwrap()["id"].as_str().unwrap().to_owned())
}

#[test]
fn the_agent_chooses_each_wake_up_within_bounds_and_nothing_is_committed() {
    let agent = "echo $pass >>notes; case $pass in 1) report 5;; 2) report 1e9;; 3) report;; 4) report 300;; *) complete;; esac";
    let project = watching(agent, json!({})).with_env(CLOCK, NOON);
    project.run(&["tell", "Mind the flaky test"]).exits(0);
    let run = project.run(&["watch", "Check CI", "--json"]).exits(0).says("all green");
    assert_eq!(waits(&run), [60, 3600, 1500, 300]);
    assert_eq!(project.calls(), ["watcher Check CI"; 5]);
    let prompt = project.out("prompt-watcher");
    assert!(
        ["Check CI", "iteration 5 of 25", "Pass 1: saw 1", "Pass 4: saw 4"].iter().all(|it| prompt.contains(it)),
        "{prompt}"
    );
    assert!(!prompt.contains("sub-agent"));
    assert_eq!((project.subjects().len(), project.status()), (0, "?? notes".into()));
    run.says("passed on: Mind the flaky test");
}

#[test]
fn a_fixed_period_does_not_drift_and_ignores_the_agents_wish() {
    let project = watching("sleep 0.1; report 60", json!({})).with_env(CLOCK, NOON);
    let run = project.run(&["watch", "--uc", "Check CI", "1h30m", "--max-iterations", "4", "--json"]).exits(4);
    let started = time(&project.newest_run()["started"]);
    let ticks: Vec<_> =
        run.events("waiting").iter().map(|it| time(&it["until"]).duration_since(started).as_millis()).collect();
    assert_eq!(ticks, [5_400_000, 10_800_000, 16_200_000]);
    assert!(project.out("prompt-watcher").contains("sub-agent workflows"));
    run.says("cap of 4 iterations");
}

#[test]
fn each_cap_ends_the_loop_before_it_sleeps_again() {
    for (args, passes, words) in [
        (&["1m"][..], 25, "cap of 25 iterations"),
        (&["100m"], 4, "time cap of 6h"),
        (&["1d"], 1, "before its second pass"),
        (&["10h", "--max-duration", "9d", "--max-iterations", "0"], 3, "25-hour watchdog"),
    ] {
        let project = watching("report", json!({})).with_env(CLOCK, NOON);
        let run = project.run(&[&["watch", "--json", "Check CI"], args].concat()).exits(4).says(words);
        assert_eq!((project.calls().len(), run.events("waiting").len()), (passes, passes - 1), "{words}");
    }
}

#[test]
fn the_watchdog_ends_a_pass_in_flight() {
    let mut project = watching("if once first; then report; else hang; fi", json!({}));
    let (running, id) = asleep(&project, &["Check CI", "1h", "--max-duration", "9d"]);
    running.kill();
    let nearly = time(&project.newest_run()["started"]) + jiff::SignedDuration::from_secs(25 * 3600 - 3);
    project = project.with_env(CLOCK, &nearly.to_string());
    project.run(&["resume", &id]).exits(4).says("25-hour watchdog");
    assert_eq!(project.processes(), [0; 0]);
}

/// A `claude` whose conversation has `$tokens` of a window of 1000, and which replies with `$text`.
const CLAUDE: &str = r#"echo "$*" >>"$OUT/lines"
echo '{"type":"assistant","session_id":"s-1","message":{"id":"m","content":[],"usage":{"input_tokens":'$tokens'}}}'
echo '{"type":"result","result":"'"$text"'","total_cost_usd":'$pass',"modelUsage":{"m":{"contextWindow":1000}}}'"#;
const NOT_DONE: &str = r#"text='```json '$AGENTIC_REPLY_TAG'\n{\"done\": false}\n```'"#;

fn with_claude(script: &str) -> Project {
    let project = watching("", json!({"engine": "claude"})).with_env(CLOCK, NOON);
    project.agent("claude", &format!("{PRELUDE}\n{NOT_DONE}; tokens=1\n{script}\n{CLAUDE}"));
    project
}

fn continued(project: &Project) -> Vec<bool> {
    project.out("lines").lines().map(|line| line.contains("--resume s-1")).collect()
}

#[test]
fn one_conversation_goes_on_until_its_context_is_nearly_full() {
    let project = with_claude("tokens=$((pass * 300)); once forgets && text=Done.");
    let run = project.run(&["watch", "Check CI", "--json"]).exits(4).says("90% of the context window");
    assert_eq!(continued(&project), [false, true, true, true]);
    assert_eq!(run.events("run-finished")[0]["costUsd"], 3.0);
}

#[test]
fn a_lost_conversation_spoils_one_pass_and_the_cost_cap_holds() {
    let project = with_claude(r#"[ $pass = 2 ] && echo "No conversation found" >&2 && exit 1"#);
    project.run(&["watch", "Check CI", "--max-cost", "4"]).exits(4).says("cost cap");
    assert_eq!(continued(&project), [false, false]);
}

#[test]
fn a_reply_without_its_block_is_not_done_and_a_broken_agent_ends_the_loop() {
    let project = watching(r#"printf '```json\n{"done": true}\n```\n'"#, json!({})).with_env(CLOCK, NOON);
    let run = project.run(&["watch", "Check CI", "--max-iterations", "2", "--json"]).exits(4);
    assert_eq!((project.calls().len(), waits(&run)), (4, vec![1500]));
    let project = watching("exit 7", json!({"intervals": {"agentRetries": 0}})).with_env(CLOCK, NOON);
    project.run(&["watch", "Check CI"]).exits(1).says("the watcher cannot work");
    assert_eq!(project.calls().len(), 3);
}

#[test]
fn bad_arguments_and_a_dry_run_start_nothing() {
    let project = watching("complete", json!({}));
    project.run(&["watch", "Check CI", "soon"]).exits(2).says("is not a duration");
    project.run(&["watch", "Check CI", "25h"]).exits(2).says("from 1s to 24h");
    project.run(&["watch", "Check CI", "500ms"]).exits(2).says("from 1s to 24h");
    project.run(&["watch", "Check CI", "--max-tasks=2", "--dry-run"]).exits(0).says("--max-tasks has no effect");
    project.run(&["watch", " "]).exits(2).says("the task is empty");
    assert_eq!(
        project.run(&["watch", "Check CI", "10m", "--dry-run", "--json"]).exits(0).json()["intervalSeconds"],
        600.0
    );
    assert_eq!((project.calls().len(), runs(&project).len()), (0, 0));
}

#[test]
fn turns_are_taken_one_at_a_time_in_order_of_arrival() {
    let agent = r#"mkdir "$OUT/turn" || touch "$OUT/overlap"; await go; rmdir "$OUT/turn"
        if is watcher; then complete; else finish; fi"#;
    let project = watching(agent, json!({}));
    project.write("BACKLOG.md", "- [ ] Task\n");
    let mut loops = vec![project.start(&["run", "--executor-only"])];
    until("the run has the tree", || project.has_out("turn"));
    let queue = project.root.join(".git/agentic-loop-tree/turns");
    for task in ["A", "B", "C", "D"] {
        loops.push(project.start(&["watch", task]));
        until("the loop queues", || fs::read_dir(&queue).is_ok_and(|tickets| tickets.count() == loops.len() - 1));
    }
    loops.remove(2).kill();
    project.touch_out("go");
    loops.into_iter().for_each(|running| drop(running.finish().exits(0)));
    assert_eq!(project.calls(), ["executor Task", "watcher A", "watcher C", "watcher D"]);
    assert!(!project.has_out("overlap"));
}

#[test]
fn sleeping_loops_leave_the_tree_free_and_are_told_apart_by_id() {
    let project = watching("report", json!({}));
    let ((first, first_id), (second, _)) = (asleep(&project, &["Check CI"]), asleep(&project, &["Check mail"]));
    project.run(&["run", "--executor-only"]).exits(0);
    project.run(&["stop"]).exits(2).says("Check CI").says("Check mail");
    project.run(&["stop", &first_id]).exits(0);
    first.finish().exits(130);
    project.run(&["stop"]).exits(0);
    second.finish().exits(130);
    project.run(&["stop", &first_id]).exits(0).says("is over");
    project.run(&["resume", &first_id]).exits(1).says("no run to resume");
}

#[test]
fn a_restart_makes_one_pass_for_all_that_were_missed() {
    let mut project = watching("report", json!({"engine": "claude"}));
    let (running, id) = asleep(&project, &["Check CI", "1h", "--max-iterations", "3", "--engine", "command"]);
    running.kill();
    let started = time(&project.newest_run()["started"]);
    project = project.with_env(CLOCK, &(started + jiff::SignedDuration::from_mins(210)).to_string());
    let run = project.run(&["resume", &id, "--json"]).exits(4);
    assert_eq!(
        run.events("waiting")
            .iter()
            .map(|it| time(&it["until"]).duration_since(started).as_hours())
            .collect::<Vec<_>>(),
        [4]
    );
    assert_eq!((project.calls().len(), runs(&project).len()), (3, 1));
    assert!(project.out("prompt-watcher").contains("Pass 1: saw 1"));
}

#[test]
fn a_paused_loop_stays_paused_across_a_restart_and_its_time_runs_on() {
    let project = watching("report", json!({}));
    let (running, id) = asleep(&project, &["Check CI"]);
    project.run(&["pause"]).exits(0);
    running.kill();
    assert_eq!(project.newest_run()["state"], "paused");
    let nearly = time(&project.newest_run()["started"]) + jiff::SignedDuration::from_secs(6 * 3600 - 5);
    let project = project.with_env(CLOCK, &nearly.to_string());
    let run = project.run(&["watch", "Check CI", "--json"]).exits(4).says("reached the time cap");
    assert_eq!((&run.events("run-started")[0]["run"], project.calls().len()), (&json!(id), 1));
}

#[test]
fn resume_starts_a_stored_loop_that_was_paused() {
    let project = watching("if [ $pass = 1 ]; then report; else complete; fi", json!({}));
    let (running, _) = asleep(&project, &["Check CI"]);
    project.run(&["pause"]).exits(0);
    running.kill();
    project.run(&["resume"]).exits(0).says("done after 2 iterations");
}

#[test]
fn auto_needs_trust_a_terminal_and_a_yes() {
    let project = watching("complete", json!({}));
    let auto = ["watch", "--auto", "Tidy up"];
    project.start_at_terminal("y", &auto).finish().exits(2).says("needs a trusted project");
    project.run(&["trust"]).exits(0);
    project.run(&["watch", "--auto", "Tidy up", "--yes"]).exits(2).says("at a terminal");
    project.start_at_terminal("n", &auto).finish().exits(2).says("not confirmed");
    assert!(project.calls().is_empty());
    project.start_at_terminal("y", &auto).finish().exits(0);
    assert!(project.out("prompt-watcher").contains("next step"));
}

#[test]
fn the_word_auto_is_the_flag() {
    for config in Config::ALL {
        let project = config.project("", "true");
        let preview = project.run(&["watch", "auto", "tidy up", "--no-sandbox", "--dry-run", "--json"]).exits(0).json();
        assert_eq!([&preview["task"], &preview["auto"]], [&json!("tidy up"), &json!(true)]);
        project.run(&["watch", "auto", "tidy up", "--no-sandbox"]).exits(2).says("--auto needs");
        assert!(project.calls().is_empty());
    }
}

#[test]
fn a_config_that_asks_for_the_sandbox_gets_no_watch_outside_it_unasked() {
    let project = watching("complete", json!({"sandbox": {"enabled": true}}));
    project.run(&["watch", "Check CI"]).exits(2).says("--no-sandbox");
    assert!(project.calls().is_empty());
    project.run(&["watch", "Check CI", "--no-sandbox"]).exits(0);
    assert_eq!(project.calls().len(), 1);
}

#[test]
fn a_stored_watch_is_resumed_outside_the_sandbox_only_if_it_was_started_so() {
    for (flags, code) in [(&[][..], 2), (&["--no-sandbox"], 0)] {
        let project = watching("if once first; then hang; fi; complete", json!({}));
        let running = project.start_until_hanging(&[&["watch", "Check CI"], flags].concat());
        running.signal("TERM");
        running.finish().exits(143);
        project.configure(json!({"sandbox": {"enabled": true}}));
        project.run(&["resume"]).exits(code);
    }
}

#[test]
fn an_autonomous_loop_that_has_lost_trust_is_retired() {
    let project = watching("report", json!({}));
    project.run(&["trust"]).exits(0);
    let running = project.start_at_terminal("y", &["watch", "--auto", "Tidy up"]);
    until("the loop sleeps", || project.newest_run()["state"] == "waiting");
    project.run(&["stop"]).exits(0);
    running.finish().exits(130);
    project.run(&["trust", "--revoke"]).exits(0);
    project.run(&["resume"]).exits(3).says("retired");
    project.run(&["trust"]).exits(0);
    project.run(&["resume"]).exits(1).says("no run to resume");
    assert_eq!(project.calls().len(), 1);
}

#[test]
fn kill_9_at_any_moment_costs_at_most_the_pass_in_flight() {
    const PASSES: usize = 20;
    let agent = format!(
        r#"[ -n "$pass" ] || exit # killed before it had sent the prompt
        exec 9>"$OUT/turn"; flock -n 9 || touch "$OUT/overlap"; sleep 600 & echo $pass >>passes; sleep 0.03
        if [ $pass = {PASSES} ]; then complete; else report 60; fi"#
    );
    for seed in 1..=3 {
        let (project, mut random) = (watching(&agent, json!({})), fastrand::Rng::with_seed(seed));
        project.write("mine.txt", "the user's");
        let project = project.with_env(CLOCK, NOON);
        let mut kills = 0;
        while kills < 15 && project.newest_run()["state"] != "finished" {
            let running = project.start(&["watch", "Check CI"]);
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..400)));
            let ended = running.kill();
            assert!(matches!(ended.code, None | Some(0)), "seed {seed}: {}", ended.text());
            kills += 1;
        }
        if project.newest_run()["state"] != "finished" {
            project.run(&["watch", "Check CI"]).exits(0);
        }
        until("no process is left", || project.processes().is_empty());
        let mut passes: Vec<usize> = project.read("passes").lines().map(|line| line.parse().unwrap()).collect();
        assert!(passes.len() <= PASSES + kills && !project.has_out("overlap"), "seed {seed}: {passes:?}");
        passes.dedup();
        assert_eq!(passes, (1..=PASSES).collect::<Vec<_>>(), "seed {seed}");
        assert_eq!(project.out("prompt-watcher").matches(": saw ").count(), PASSES - 1, "seed {seed}");
        let loops = runs(&project).iter().filter(|run| run["task"] == "Check CI").count();
        assert_eq!((loops, project.subjects().len(), project.read("mine.txt")), (1, 0, "the user's".into()));
    }
}

#[test]
fn without_a_config_it_needs_consent_and_a_preview_admits_a_missing_guard() {
    watching("", json!({})).run(&["watch", "Look", "--dry-run"]).exits(0).says("none: the command engine has no hook");
    let project = Project::empty();
    project.agent("claude", "exit 9");
    project.run(&["watch", "Look"]).exits(2).says("needs your consent");
    assert!(project.calls().is_empty());
}

#[test]
fn the_control_words_control_a_loop_and_start_no_agent() {
    let project = watching("report", json!({}));
    project.run(&["watch", "stop"]).exits(1).says("there is no run to stop");
    let running = project.start(&["watch", "Check", "the", "import", "1h"]);
    until("it sleeps", || runs(&project).first().is_some_and(|run| run["state"] == "waiting"));
    let id = runs(&project)[0]["id"].as_str().unwrap().to_owned();
    project.run(&["watch", "status"]).exits(0).says(&id);
    project.run(&["watch", "pause"]).exits(0).says("is paused");
    project.run(&["watch", "resume", &id]).exits(0).says("carries on");
    project.run(&["watch", "stop"]).exits(0);
    running.finish();
    assert_eq!(project.calls(), ["watcher Check the import"]);
}

#[test]
fn the_context_cap_can_be_set() {
    let project = watching("", json!({"engine": "claude"})).with_env(CLOCK, NOON);
    let events = r#"echo '{"type":"assistant","message":{"id":"m","usage":{"input_tokens":600},"content":[]}}'
        echo '{"type":"result","result":"```json '$AGENTIC_REPLY_TAG'\n{\"done\":false}\n```","modelUsage":{"m":{"contextWindow":1000}}}'"#;
    project.agent("claude", events);
    project.run(&["watch", "Look", "--context-cap", "50"]).exits(4).says("50% of the context window");
    project.run(&["watch", "Look", "--max-iterations", "2"]).exits(4).says("2 iterations");
    project.run(&["watch", "Look", "--context-cap", "0"]).exits(2).says("from 1 to 100");
}

#[test]
fn it_is_said_once_that_an_engine_does_not_report_its_context() {
    let project = watching(r#"printf '```json %s\n{"done": false}\n```\n' $AGENTIC_REPLY_TAG"#, json!({}));
    let run = project.with_env(CLOCK, NOON).run(&["watch", "Look", "--max-iterations", "2"]).exits(4);
    assert_eq!(run.text().matches("only an overflow reaches the context cap").count(), 1);
}

#[test]
fn a_pass_that_is_retried_is_counted_once() {
    let project = watching("", json!({"engine": "claude"})).with_env(CLOCK, NOON);
    let events = r#"echo >>$OUT/dollars; failed=false; [ "$(wc -l <$OUT/dollars)" = 2 ] && failed=true
        echo '{"type":"result","session_id":"s","is_error":'$failed',"total_cost_usd":'"$(wc -l <$OUT/dollars)"',"result":"```json '$AGENTIC_REPLY_TAG'\n{\"done\":false}\n```"}'"#;
    project.agent("claude", events);
    let run = project.run(&["watch", "Look", "--max-iterations=2", "--json"]).exits(4);
    assert_eq!((project.calls().len(), &run.events("run-finished")[0]["costUsd"]), (3, &json!(3.0)));
}
