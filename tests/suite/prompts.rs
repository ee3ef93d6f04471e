//! Each role is told what it needs and nothing untrue, and what it finds out reaches the user.

use crate::goal::{GOAL, with_roles};
use crate::morning_review::review;
use crate::support::{Project, json, tasks};
use crate::walk::{count, plain_tasks, roles, with_plan};

#[track_caller]
fn assert_told(project: &Project, role: &str, told: &[&str], not_told: &[&str]) {
    let prompt = project.out(&format!("prompt-{role}"));
    assert!(told.iter().all(|words| prompt.contains(words)), "{told:?} in {prompt}");
    assert!(not_told.iter().all(|words| !prompt.contains(words)), "{not_told:?} in {prompt}");
}

#[test]
fn the_fixers_diagnosis_is_on_the_console_in_the_backlog_and_in_the_report() {
    let agent = "if is fixer; then echo 'The licence server is off.'; else finish; fi";
    let project = Project::new(&tasks(1), agent, json!({"gates": {"test": "! ls Task*"}}));
    let said = "The fixer said: The licence server is off";
    project.run(&["run", "--verify", "--quiet"]).exits(1).says(said);
    project.run(&["report", "--output=report.md"]).exits(0);
    let backlog = project.read("BACKLOG.md").split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(backlog.contains(said) && project.read("report.md").contains(said), "{backlog}");
}

#[test]
fn reviewer_and_fixer_hear_what_was_said_before_them() {
    let agent = roles(
        "is executor && finish && echo 'I assumed UTC.' && exit
        is fixer && touch mended && echo 'Named it.' && exit
        once a && review blocked blocking 'The zone is unnamed'",
    );
    let project = Project::new(&tasks(1), &agent, json!({"verify": {"enabled": true, "review": true}}));
    project.run(&["run"]).exits(0);
    assert_told(&project, "fixer", &["I assumed UTC.", "The zone is unnamed"], &["command again"]);
    assert_told(&project, "reviewer", &["I assumed UTC.", "The zone is unnamed", "Named it."], &[]);
}

#[test]
fn after_a_hook_the_fixer_is_not_sent_to_a_command() {
    let project = Project::new(&tasks(1), "if is fixer; then touch mended; else finish; fi", json!({}));
    project.hook("pre-commit", "echo 'Add a header'; test -e mended");
    project.run(&["run"]).exits(0);
    assert_told(&project, "fixer", &["A git hook refuses", "Add a header"], &["command again"]);
}

#[test]
fn an_empty_change_is_not_reviewed() {
    let project = Project::new(
        &tasks(1),
        "tick; echo 'NO CHANGE: it is there'",
        json!({"verify": {"enabled": true, "review": true}}),
    );
    project.run(&["run"]).exits(0);
    assert_eq!(project.calls(), ["executor Task 1"]);
}

#[test]
fn every_role_that_edits_knows_the_gates_and_the_standing_rules() {
    let config = json!({"gates": {"test": "echo checking"}});
    let told = ["test: `echo checking`", "touch the stash", "Never push"];
    let walk = with_plan(&plain_tasks(1), "", config.clone());
    walk.run(&["walk"]).exits(0);
    assert_told(&walk, "executor", &told, &[]);
    let goal = with_roles("is verifier && once a && verdict FAIL", config);
    goal.run(&["goal", "Export"]).exits(0);
    assert_told(&goal, "executor", &told, &[]);
    assert_told(&goal, "repairer", &told, &[]);
    assert_told(&goal, "planner", &told[..1], &[]);
}

#[test]
fn only_a_project_with_presets_hears_of_them() {
    let project = Project::new("", "", json!({}));
    project.run(&["run", "--planner-only"]).exits(0);
    assert_told(&project, "planner", &["Plan the next work"], &["reset"]);
    project.configure(json!({"buildMatrix": {"linux": ["debug", "asan"]}}));
    project.run(&["run", "--planner-only"]).exits(0);
    assert_told(&project, "planner", &["`Preset:`", "debug, asan"], &[]);
}

#[test]
fn the_discoverer_is_told_of_a_red_linter_and_of_no_attempt_that_never_was() {
    let project = with_roles("", json!({"gates": {"test": "true", "quality": "false", "qualityAdvisesIfRed": true}}));
    project.run(&["goal", "Export"]).exits(0);
    assert_told(&project, "discoverer", &["The quality gate fails"], &["None fails", "from the journal"]);
}

#[test]
fn only_the_users_own_command_outranks_the_verifiers_fail() {
    let script = r#"is planner && answer '{"criteria":["It is tested: `test -d .`"],"stop":"done","steps":['"$(step Write)]}" && exit
        is verifier && verdict FAIL 'the filter ran no test'"#;
    let project = with_roles(script, json!({"goal": {"maxRepairs": 0}}));
    project
        .run(&["goal", "Export"])
        .exits(3)
        .says("the planner proposes these criteria")
        .says("- It is tested: `test -d .`");
    project.run(&["goal"]).exits(3).says("the filter ran no test");
    assert_eq!((project.subjects().len(), count(&project, "reviewer")), (0, 0));
    project.write(GOAL, project.read(GOAL).replace("It is tested", "I accept this"));
    project.run(&["goal"]).exits(0);
}

#[test]
fn the_fixer_of_a_red_branch_hears_of_no_task_and_of_the_files_that_are_absent() {
    let agent = "if is fixer; then touch mended; else finish; fi";
    let project = Project::new(&tasks(1), agent, json!({"gates": {"test": "test -e mended"}}));
    project.run(&["run", "--verify"]).exits(0);
    assert_told(&project, "fixer", &["with no task's work", "Ignored files"], &["must be kept", "work cannot land"]);
}

#[test]
fn only_a_planner_with_no_focus_is_steered_away_from_features() {
    let project = Project::new("", "", json!({}));
    project.run(&["run", "--planner-only"]).exits(0);
    assert_told(&project, "planner", &["Prefer a real defect"], &["MET:"]);
    project.run(&["run", "--planner-only", "--focus=Export"]).exits(0);
    assert_told(&project, "planner", &["MET:", "QUESTION:"], &["Prefer a real defect"]);
}

#[test]
fn a_goals_executor_gets_the_discoverers_findings() {
    let project = with_roles("", json!({}));
    project.run(&["goal", "Export"]).exits(0);
    assert_told(&project, "executor", &["Found the module."], &[]);
}

#[test]
fn the_example_subjects_are_those_that_people_wrote() {
    let project = Project::new(&tasks(2), "finish; echo 'COMMIT: Wording of the loop'", json!({}));
    project.commit("csv: quote commas");
    project.git(&["commit", "--allow-empty", "-m", "Bump serde", "--author=dependabot[bot] <bot@example.com>"]);
    project.run(&["run", "--branch=night"]).exits(0);
    assert_told(&project, "executor", &["csv: quote commas"], &["Bump serde", "Wording of the loop"]);
}

#[test]
fn a_reviewer_reads_each_assumption_once() {
    let agent = roles("is executor && finish && echo 'ASSUMED: times are in UTC' && exit");
    let project = Project::new(&tasks(1), &agent, json!({"verify": {"enabled": true, "review": true}}));
    project.run(&["run"]).exits(0);
    assert_eq!(project.out("prompt-reviewer").matches("times are in UTC").count(), 1);
}

#[test]
fn a_reviewer_judges_a_task_as_a_part_of_the_focus_and_reads_the_form_of_its_reply_last() {
    let project = with_plan(&plain_tasks(1), "", json!({}));
    project.run(&["walk", "--focus=Export"]).exits(0);
    let prompt = project.out("prompt-reviewer");
    let (before, _) = prompt.split_once("## Your answer").unwrap();
    assert!(before.ends_with("judged as that part.\n\nExport\n\n"), "{prompt}");
}

#[test]
fn questions_with_their_options_and_notes_on_an_approval_reach_the_user_everywhere() {
    let agent = roles(
        r"is planner && printf 'QUESTION: Which zone?\n- UTC\n- local\n' && exit
        on Ask && printf 'QUESTION: Which format?\n\n1. CSV\n2. TSV\n' && exit
        is executor && finish && exit
        review 'approved with notes' minor 'The name is vague'",
    );
    let project =
        Project::new("- [ ] Ask\n- [ ] Plain\n", &agent, json!({"verify": {"enabled": true, "review": true}}));
    let run = project.run(&["run", "--branch=night", "--focus=Export", "--max-iterations=1"]).exits(4).text();
    let (_, summary) = run.split_once("Stopped: the focus is not met").unwrap();
    project.run(&["report", "--output=../out/report.md"]).exits(0);
    project.run(&["report", "--output=../out/report.html"]).exits(0);
    let (markdown, page) = (project.out("report.md").replace('\\', ""), project.out("report.html"));
    let later = |counter| [(counter, ""), ("Quit", "j\r")];
    let dialogue = [&later("[1/3]")[..], &later("[2/3]"), &[("[3/3]", ""), ("Quit", "q")]].concat();
    let reviewed = review(&project, &dialogue).exits(0).text();
    for (task, words) in [
        ("planner asks", "Which zone? - UTC; - local"),
        ("Ask", "Which format? 1. CSV; 2. TSV"),
        ("Plain", "minor: The name is vague"),
    ] {
        project.run(&["show", task]).exits(0).says(words);
        for text in [summary, &markdown, &page, &reviewed] {
            assert!(text.contains(words), "{words} in {text}");
        }
    }
}

#[test]
fn a_walks_closing_lines_have_the_reviewers_notes() {
    let project = with_plan(&plain_tasks(1), "is reviewer && review 'approved with notes' note Vague", json!({}));
    project.run(&["walk"]).exits(0).says("Note    Thing 1: note: Vague");
}
