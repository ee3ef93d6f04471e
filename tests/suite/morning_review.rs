//! `review`, at a terminal.

use crate::morning::{ASKER, NIGHT, checkout, shown};
use crate::support::{BINARY, Finished, Project, Running, json};

/// Runs `review`, and types each answer once its words have appeared.
pub fn review(project: &Project, dialogue: &[(&str, &str)]) -> Finished {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/support/dialogue.py");
    let mut command = project.command("python3");
    // A version manager's python3 needs the real home, and the script puts the project's back.
    command.env("HOME", std::env::var("HOME").unwrap()).env("TERM", "xterm");
    command.args([script, &json!(dialogue).to_string()]).arg(project.outside("home")).args([BINARY, "review"]);
    Running::start(&mut command).finish()
}

#[test]
fn a_review_goes_from_questions_to_flagged_commits_to_the_rest_and_can_be_continued() {
    let script = format!("if on Bend; then git rm -q tests/test_old.py; fi\n{ASKER}");
    let project = Project::new(
        "- [ ] Plain\n- [ ] Rough\n- [ ] Bend\n- [ ] Task 1\n",
        &script,
        json!({"gates": {"build": "true"}}),
    );
    project.prepare("mkdir tests; printf 'def test_old():\\n    assert 1\\n' >tests/test_old.py");
    project.run(&NIGHT).exits(0);
    let before = checkout(&project);

    let first = [
        ("[1/4] Task 1", ""),
        ("Quit", "\r"),
        ("Your answer", "Use semicolons\r"),
        ("[2/4] Bend", ""),
        ("Quit", "j\r"),
        ("Your reason", "Tests stay\r"),
        ("[3/4] Plain", ""),
        ("Quit", "\r"),
        ("[4/4] Rough", ""),
        ("Quit", "q"),
    ];
    review(&project, &first).exits(0).says("1 task left to review");
    review(&project, &[("[1/1] Rough", ""), ("Quit", "\x03")]).exits(130);
    let last = [("[1/1] Rough", ""), ("Quit", "jj\r"), ("different", "Smoother\r"), ("night into main", "\r")];
    review(&project, &last).exits(0).says("Nothing is left to review: 1 kept, 2 dropped, 1 reopened, 0 blocked");
    assert_eq!(shown(&project, "Bend")["reason"], "Tests stay");
    assert_eq!(checkout(&project), before);

    project.run(&NIGHT).exits(0);
    assert_eq!(project.calls()[4..], ["executor Task 1", "executor Rough"]);
}

#[test]
fn a_review_has_work_changed_withdraws_a_plan_and_ends_in_the_merge() {
    let script = "if is planner; then printf -- '- [ ] First\\n- [ ] Second\\n' >>BACKLOG.md; else finish; fi";
    let project = Project::new("", script, json!({}));
    project.run(&["run", "--branch=night", "--max-tasks=1"]).exits(0);
    let dialogue = [
        ("[1/2] First", ""),
        ("Quit", "jjj\r"),
        ("different", "Shorter\r"),
        ("[2/2] Second", ""),
        ("Quit", "j\r"),
        ("Your reason", "Not now\r"),
        ("night into main", "j\r"),
    ];
    review(&project, &dialogue).exits(0).says("Put 1 commit of night on main");
    assert_eq!(project.subjects(), ["First"]);
    project.run(&NIGHT).exits(0);
    assert_eq!(project.calls()[1..], ["executor First", "executor Change the work on: First"]);
}

#[test]
fn without_a_terminal_it_says_what_to_use_instead() {
    let project = Project::new("", "", json!({}));
    project.run(&["review"]).exits(2).says("needs a terminal").says("`show`, `answer` and `drop`");
}
