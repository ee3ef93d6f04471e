//! An outage of the model or the network is waited out, and what an agent has done is not paid for twice.

use crate::agent_calls::{EVENING, claude, wait_minutes};
use crate::goal::with_roles;
use crate::support::{CLOCK, Project, json, tasks};
use crate::walk::{plain_tasks, with_plan};
use crate::watch::watching;

/// Each role fails this many times before it works, which outlasts every workflow's retries.
const AWAY: &str = "echo >>$OUT/tries-$AGENTIC_ROLE
    if [ $(wc -l <$OUT/tries-$AGENTIC_ROLE) -le 13 ]; then echo 'API Error: 529 overloaded' >&2; exit 1; fi";

#[test]
fn every_role_of_run_waits_for_the_model_to_come_back() {
    let agent = format!(
        r#"{AWAY}
        case $AGENTIC_ROLE in
        planner) echo '- [ ] Task 1' >BACKLOG.md ;;
        executor) finish; touch broken ;;
        fixer) rm broken ;;
        reviewer) answer '{{"verdict":"approved"}}' ;;
        esac"#
    );
    let config = json!({"gates": {"test": "test ! -e broken"}, "verify": {"enabled": true, "review": true}});
    let project = Project::new("", &agent, config).with_env(CLOCK, EVENING);
    let run = project.run(&["run", "--json"]).exits(0);
    assert_eq!(wait_minutes(&run)[..11], [0, 0, 0, 1, 1, 3, 5, 5, 5, 5, 5]);
    assert_eq!((project.calls().len(), project.subjects().len()), (4 * 14, 2));
}

#[test]
fn so_do_those_of_walk_goal_and_watch() {
    let walk = with_plan(&plain_tasks(1), AWAY, json!({"intervals": {"outagePatienceSeconds": 86400}}));
    let goal = with_roles(AWAY, json!({"budget": {"maxDuration": "20h"}}));
    let watch = watching(&format!(r#"{AWAY}; answer '{{"done":true}}'"#), json!({}));
    for (project, args) in [(walk, &["walk"][..]), (goal, &["goal", "Export"]), (watch, &["watch", "Look"])] {
        project.with_env(CLOCK, EVENING).run(args).exits(0);
    }
}

#[test]
fn the_patience_is_an_hour_or_what_the_config_says_or_up_to_the_time_cap() {
    for (patience, flags, code, minutes) in [
        (json!(null), &[][..], 1, 59..=61),
        (json!(600), &[], 1, 9..=11),
        (json!(600), &["--max-duration=8h"], 1, 9..=11),
        (json!(null), &["--max-duration=8h"], 0, 474..=480),
    ] {
        let config = json!({"intervals": {"outagePatienceSeconds": patience}});
        let project = claude(&tasks(2), "replay overloaded-529", config);
        let run = project.run(&[&["run", "--json"], flags].concat()).exits(code).says("provider overloaded");
        let waited: i64 = wait_minutes(&run).iter().sum();
        assert!(minutes.contains(&waited), "{patience} {flags:?}: {waited}");
        assert_eq!(project.read("BACKLOG.md"), tasks(2));
    }
}

const BEGINS: &str = r#"echo '{"type":"system","subtype":"init","session_id":"first"}'"#;
const WORKS: &str = r#"echo '{"type":"assistant","message":{"content":[{"type":"text","text":"Half done."}]}}'"#;
const OVERLOADED: &str = "echo 'API Error: 529 overloaded' >&2; exit 1";

/// For each call of the executor: the conversation that it resumed, and whether it was given the task.
fn calls_after(failures: &[&str]) -> Vec<String> {
    let failures: String =
        failures.iter().zip(1..).map(|(it, number)| format!("once {number} && {{ {it}; }}\n")).collect();
    let script = format!(
        r#"echo "$(grep -A1 -x -- --resume $OUT/args-executor | tail -1) $(grep -c '## Task' $OUT/prompt-executor)" >>$OUT/seen
        {failures}finish; claude_result"#
    );
    let project = claude(&tasks(1), &script, json!({}));
    project.run(&["run"]).exits(0);
    project.out("seen").lines().map(str::to_owned).collect()
}

#[test]
fn a_conversation_goes_on_after_a_limit_or_an_outage() {
    let at_the_limit = format!("{BEGINS}; {WORKS}; echo 'Usage limit reached, resets in 3h' >&2; exit 1");
    assert_eq!(calls_after(&[&at_the_limit, OVERLOADED]), [" 1", "first 0", "first 0"]);
}

#[test]
fn one_that_holds_no_work_has_crashed_or_is_lost_begins_afresh() {
    assert_eq!(calls_after(&[&format!("{BEGINS}; {OVERLOADED}")]), [" 1", " 1"]);
    assert_eq!(calls_after(&[&format!("{BEGINS}; {WORKS}; exit 1")]), [" 1", " 1"]);
    let lost = "echo 'No conversation found with session ID: first' >&2; exit 1";
    assert_eq!(calls_after(&[&format!("{BEGINS}; {WORKS}; {OVERLOADED}"), lost]), [" 1", "first 0", " 1"]);
}

#[test]
fn a_setup_that_has_worked_tonight_is_waited_for() {
    // The first try passes. The next three fail, but only once its agent has shown that the loop knows of that pass.
    let setup = "[ -z \"$AGENTIC_WORKER\" ] || { for try in {1..9}; do mkdir $OUT/$try && break; done; \
                 [[ $try != [234] ]] || { until [ -e $OUT/calls ]; do sleep 0.05; done; false; }; }";
    let project = Project::new(&tasks(2), "finish", json!({"parallel": {"setup": setup}})).with_env(CLOCK, EVENING);
    project.run(&["run", "--jobs=2"]).exits(0).says("`parallel.setup` fails");
    assert_eq!(project.subjects().len(), 2);
}
