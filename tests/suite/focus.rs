//! A focus ends met, or says that it is not.

use crate::pull_request::{on_day, project};
use crate::support::{Config, Finished, Project, Value, json, tasks};
use crate::walk::count;

/// Plans up to five of seven parts at a time, and finds the focus met once all are there.
const SEVEN_PARTS: &str = r#"if is planner; then
    missing=$(for part in 1 2 3 4 5 6 7; do [ -e Part_$part.txt ] || echo "- [ ] Part $part"; done | head -5)
    if [ -n "$missing" ]; then echo "$missing" >>BACKLOG.md; else echo 'MET: all seven are there'; fi
else finish; echo "ASSUMED: $AGENTIC_TASK is in UTC"; fi"#;
const NIGHT: [&str; 4] = ["run", "--json", "--branch", "night"];

fn night(project: &Project, args: &[&str]) -> Finished {
    project.run(&[&NIGHT, args].concat())
}

fn ending(run: &Finished) -> Value {
    run.events("run-finished").remove(0)
}

fn remembered(project: &Project) -> Value {
    project.run(&["status", "--json"]).exits(0).json()["branches"][0]["focus"].clone()
}

#[test]
fn the_one_iteration_of_init_or_of_no_config_does_not_cut_a_focus_short() {
    for config in [Config::Init, Config::None] {
        let mut project = config.project("", SEVEN_PARTS).with_env(crate::support::CLOCK, "2030-01-01T22:00:00Z");
        project.env.retain(|(name, _)| name != "MAX_ITERATIONS_OVERRIDE");
        let run = project.run(&["run", "--json", "--focus=Seven parts", "--max-duration=8h"]).exits(0);
        assert_eq!(ending(&run)["focus"], "met");
        assert_eq!(ending(&run)["focusEvidence"], "all seven are there");
        assert_eq!((count(&project, "executor"), count(&project, "planner")), (7, 3));
        assert!(project.out("prompt-planner").contains("Part 7\n  assumed: Part 7 is in UTC"));
    }
}

#[test]
fn a_cap_leaves_the_focus_unmet_and_the_branch_keeps_it_until_it_is_met() {
    let project = Project::new("", SEVEN_PARTS, json!({}));
    let first = night(&project, &["--focus=Seven parts", "--max-iterations=1"]).exits(4);
    assert_eq!(ending(&first)["reason"], "the focus is not met: reached the cap of 1 iteration");
    assert_eq!(ending(&night(&project, &["--max-tasks=1"]).exits(4))["focus"], "unmet");
    assert_eq!(ending(&night(&project, &["--executor-only"]).exits(0))["focus"], Value::Null);
    assert_eq!(remembered(&project), "Seven parts");
    assert_eq!(ending(&night(&project, &[]).exits(0))["focus"], "met");
    assert!(project.out("prompt-planner").contains("assumed: Part 1 is in UTC"));
    assert_eq!(remembered(&project), Value::Null);
}

#[test]
fn a_night_that_ends_while_catching_up_says_that_its_focus_is_not_met() {
    let project = Project::new("", &format!("is fixer && exit\n{SEVEN_PARTS}"), json!({}));
    night(&project, &["--focus=Seven parts", "--max-tasks=1"]).exits(4);
    project.sh("echo mine >Part_1.txt; git add Part_1.txt; git commit -qm Mine");
    assert_eq!(ending(&night(&project, &[]).exits(3))["focus"], "unmet");
}

#[test]
fn a_higher_cap_in_the_config_is_the_users() {
    let project = Project::new("", SEVEN_PARTS, json!({"intervals": {"maxIterations": 2}}));
    project.run(&["run", "--focus=Seven parts"]).exits(4).says("the focus is not met: reached the cap of 2 iterations");
}

#[test]
fn a_planner_that_adds_nothing_has_not_met_the_focus() {
    let project = Project::new("", "echo 'Nothing to add.'", json!({}));
    let run = night(&project, &["--focus=Export"]).exits(3);
    assert_eq!(ending(&run)["reason"], "the focus is not met: 2 rounds landed nothing");
    assert_eq!(project.calls(), ["planner", "planner"]);
    assert!(project.out("prompt-planner").contains("It landed nothing"));
    assert_eq!(remembered(&project), "Export");
}

#[test]
fn met_does_not_count_beside_a_new_task() {
    let agent = "if is planner; then once a && echo '- [ ] Last' >>BACKLOG.md; echo 'MET: soon'; else finish; fi";
    let project = Project::new("", agent, json!({}));
    project.run(&["run", "--focus=Export"]).exits(0);
    assert_eq!(project.calls(), ["planner", "executor Last", "planner"]);
}

#[test]
fn a_focus_that_is_met_stays_so_after_a_kill_and_open_tasks_are_still_done() {
    let agent = "if is planner; then echo 'MET: it is there'; else once a && hang; finish; fi";
    let project = Project::new(&tasks(1), agent, json!({}));
    project.start_until_hanging(&[&NIGHT[..], &["--focus=Export"]].concat()).kill();
    let run = night(&project, &[]).exits(0);
    assert_eq!((&ending(&run)["focus"], &ending(&run)["tasksDone"]), (&json!("met"), &json!(1)));
    assert_eq!((count(&project, "planner"), remembered(&project)), (1, Value::Null));
}

#[test]
fn a_planners_question_waits_for_an_answer_which_the_planner_hears_first() {
    let agent = r#"is executor && finish && exit
        [ -e Use_TSV.txt ] && echo 'MET: it exports' && exit
        grep -q 'Answer: TSV' BACKLOG.md && printf '# Tasks\n- [ ] Use TSV\n' >BACKLOG.md && exit
        printf 'QUESTION: Which format?\n\n1. CSV\n2. TSV\n'"#;
    for place in [&["--branch=night"][..], &["--verify"], &[]] {
        let project = Project::new("# Tasks\n", agent, json!({}));
        let run = [&["run", "--focus=Export"], place].concat();
        project.run(&run).exits(3).says("the focus is not met: the planner has a question");
        project.run(&["show", "planner asks"]).exits(0).says("Question  Which format? 1. CSV; 2. TSV");
        project.run(&["report", "--output=../out/report.md"]).exits(0);
        assert!(project.out("report.md").contains("Question: The planner asks"), "{}", project.out("report.md"));
        project.run(&["answer", "planner asks", "TSV"]).exits(0);
        project.run(&run).exits(0).says("the focus is met");
        assert_eq!(project.calls(), ["planner", "planner", "executor Use TSV", "planner"]);
    }
}

#[test]
fn the_summary_and_the_report_lead_with_the_focus() {
    for (cap, code, verdict) in [("--max-tasks=1", 4, "(not met)"), ("--max-tasks=9", 0, "(met)")] {
        let project = Project::new("", SEVEN_PARTS, json!({}));
        project.run(&["run", "--focus=Seven <parts>", "--dry-run"]).exits(0).says("unlimited; refactor");
        let run = project.run(&["run", "--focus=Seven <parts>", cap]).exits(code);
        run.says(&format!("\n  Focus   Seven <parts> {verdict}\n"));
        for (file, end_of_top) in [("report.md", "Tasks done"), ("report.html", "</header>")] {
            project.run(&["report", &format!("--output=../out/{file}")]).exits(0);
            let report = project.out(file);
            let (top, _) = report.split_once(end_of_top).unwrap();
            assert!(top.replace('\\', "").contains(verdict) && !top.contains("Seven <parts>"), "{top}");
        }
    }
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn the_pull_request_leads_with_the_focus() {
    let (project, github) = project("", SEVEN_PARTS, json!({}), json!({}));
    on_day(&project, 1, &["run", "--pr", "--focus=Seven parts", "--max-tasks=1"]).exits(4);
    let body = github.body().replace('\\', "");
    assert_eq!(body.lines().nth(3), Some("**Focus:** Seven parts (not met)"), "{body}");
}
