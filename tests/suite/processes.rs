//! Nothing that the loop started outlives it, and nothing that lingers holds it up.
#![cfg(target_os = "linux")]

use std::process::Stdio;

use crate::support::{BINARY, Project, json, tasks, until};
use crate::ways::{Way, is_committed};

/// Children that ignore SIGTERM, leave the session, drop the marker and hold the pipe.
const BROOD: &str = r#"setsid bash -c 'trap "" TERM; while :; do sleep 0.05; done' &
                       env -i OUT="$OUT" sleep 600 &
                       (setsid sleep 600 &)"#;

#[test]
fn no_process_survives_a_signal_during_a_call_a_gate_or_a_wait() {
    let hang = format!("{BROOD}\ntouch $OUT/hanging; sleep 600");
    let places = [
        (format!("echo half >half; {hang}"), json!({})),
        ("finish".to_owned(), json!({"gates": {"build": hang}})),
        ("echo 'Usage limit reached, resets in 3h'; touch $OUT/hanging; exit 1".to_owned(), json!({})),
    ];
    for (agent, config) in places {
        for (signal, code) in [("INT", Some(130)), ("TERM", Some(143)), ("HUP", Some(129)), ("KILL", None)] {
            let project = Project::new(&tasks(1), &agent, config.clone());
            let run = project.start_until_hanging(&["run"]);
            run.signal(signal);
            assert_eq!(run.finish().code, code, "{signal} in {agent}");
            if signal == "KILL" {
                until("the reaper is done", || project.processes().is_empty());
            }
            assert_eq!((project.processes(), project.calls().len()), (Vec::new(), 1));
            assert_eq!(project.exists("half"), agent.contains("half"));
        }
    }
}

#[test]
fn a_second_ctrl_c_exits_at_once_and_the_reaper_does_the_rest() {
    let project = Project::new(
        &tasks(1),
        "trap 'touch $OUT/asked' TERM; touch $OUT/hanging; while :; do sleep 0.01; done",
        json!({}),
    );
    let run = project.start_until_hanging(&["run"]);
    run.signal("INT");
    until("the agent is asked to end", || project.has_out("asked"));
    run.signal("INT");
    run.finish().exits(130);
    until("the reaper is done", || project.processes().is_empty());
}

#[test]
fn what_an_agent_leaves_running_is_ended_before_the_commit_and_strangers_are_not() {
    let project = Project::new(&tasks(1), &format!("{BROOD}\nfinish"), json!({}));
    project.hook("pre-commit", "cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n' | grep -c \"^$(env | grep -o '^AGENTIC_MARK_[^=]*')=1$\" >$OUT/left; true");
    let mut stranger = std::process::Command::new("sleep").arg("600").spawn().unwrap();
    project.run(&["run"]).exits(0);
    assert_eq!(
        (project.out("left"), project.processes(), stranger.try_wait().unwrap()),
        ("0\n".into(), Vec::new(), None)
    );
    stranger.kill().and_then(|()| stranger.wait()).unwrap();
}

#[test]
fn an_agent_that_stays_after_its_result_keeps_its_success() {
    let project = Project::new(&tasks(1), "", json!({"engine": "claude"}));
    project.agent("claude", "finish; claude_result; sleep 6000");
    project.run(&["run"]).exits(0).says("did not exit");
    assert_eq!((project.calls().len(), project.processes()), (1, Vec::new()));
}

#[test]
fn silence_ends_a_call_unless_a_tool_is_at_work() {
    let tool =
        r#"echo '{"type":"assistant","message":{"id":"m","content":[{"type":"tool_use","name":"Bash","input":{}}]}}'"#;
    let project = Project::new(&tasks(1), "", json!({"engine": "claude", "intervals": {"idleTimeoutSeconds": 2}}));
    // A slow machine can only add attempts that time out before they reach the tool.
    project.agent("claude", &format!("once a && sleep 600; {tool}; sleep 4; finish; claude_result"));
    let calls = project.run(&["run", "--json"]).exits(0).events("agent-finished");
    assert_eq!((&calls[0]["failure"], &calls[calls.len() - 1]["failure"]), (&json!("timed-out"), &json!(null)));
}

#[test]
fn a_hung_notification_dies_with_a_killed_loop() {
    let config = json!({"notify": {"command": "touch $OUT/hanging; sleep 6000"}});
    let project = Project::new(&tasks(1), "echo 'Usage limit reached, resets in 3h'; exit 1", config);
    project.start_until_hanging(&["run"]).kill();
    until("the reaper is done", || project.processes().is_empty());
}

#[test]
fn a_gate_can_time_out() {
    let config = json!({"gates": {"test": format!("{BROOD}\nsleep 600"), "timeoutSeconds": 1}, "intervals": {"fixBuildFailures": false}});
    let project = Project::new(&tasks(1), "finish", config);
    project.run(&["run", "--json"]).exits(1).says("timed out after 1.0s");
    assert_eq!(project.processes(), Vec::<u32>::new());
}

#[test]
fn a_closed_stdout_does_not_end_the_run() {
    let project = Project::new(&tasks(3), "seq 100000; finish", json!({}));
    let mut run = project
        .command(BINARY)
        .args(["run", "-v", "--json"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop((run.stdout.take(), run.stderr.take()));
    assert!(run.wait().unwrap().success());
    assert_eq!(project.subjects().len(), 3);
}

#[test]
fn no_child_can_reach_the_terminal() {
    let project = Project::new(&tasks(1), "(read -r </dev/tty) 2>$OUT/tty; finish", json!({}));
    let run = project
        .command("script")
        .args(["-qec", &format!("{BINARY} run"), "/dev/null"])
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(run.status.success(), "{run:?}");
    assert!(project.out("tty").contains("No such device"), "{}", project.out("tty"));
}

#[test]
fn every_workflow_runs_on_a_main_stack_as_small_as_that_of_windows() {
    for way in Way::ALL {
        let project = way.project("echo hello >a.txt", "", json!({}));
        let mut limited = project.command("bash");
        limited.args(["-c", "ulimit -s 1024; exec \"$0\" \"$@\"", BINARY]).args(way.args());
        let output = limited.output().unwrap();
        assert!(output.status.success(), "{way:?}: {output:?}");
        assert!(is_committed(&project, "a.txt"), "{way:?}");
    }
}
