//! `doctor --gates`.

use crate::support::{CONFIG, Project, Value, json};

const REHEARSE: &[&str] = &["doctor", "--gates"];

fn project(agent: &str, test: &str) -> Project {
    Project::new("- [ ] One\n", agent, json!({"verify": {"enabled": true}, "gates": {"test": test}}))
}

/// All that the user can see of earlier runs and of their work.
fn traces(project: &Project) -> (Value, String, String) {
    let runs = project.run(&["status", "--json"]).exits(0).json()["runs"].clone();
    // Each hand-back of the tree commits shelved work anew, so only its files are compared.
    (runs, project.status(), project.git(&["for-each-ref", "--format=%(refname) %(tree)"]))
}

#[test]
fn an_ignored_file_is_brought_along_and_the_next_run_need_not_rehearse() {
    let project = project("finish", "[ -e One.txt ] || echo base >>\"$OUT/gate\"; test -e .env");
    project.write(".gitignore", ".env\n");
    project.commit("Ignore the settings");
    project.write(".env", "MODE=test\n");
    for _ in 0..2 {
        project.run(REHEARSE).exits(0).says("your ignored .env").says("the gates pass in a new checkout: test");
    }
    assert!(!project.has_out("calls"));
    let runs_on_the_base = project.out("gate");
    project.run(&["run", "--executor-only"]).exits(0);
    assert_eq!((project.out("gate"), project.exists("One.txt")), (runs_on_the_base, true));
}

#[test]
fn a_red_gate_fails_the_check_and_no_fixer_is_called() {
    let project = project("finish", "echo \"$((6 * 7)) is wrong\"; false");
    project.run(REHEARSE).exits(1).says("fails before any task").says("42 is wrong").never_says("Ready");
    let report = project.run(&["doctor", "--gates", "--json"]).exits(1).json();
    assert!(report["checks"].as_array().unwrap().iter().any(|it| it["name"] == "rehearsal" && it["ok"] == false));
    assert!(!project.has_out("calls"));
}

#[test]
fn a_broken_hook_fails_the_check_and_leaves_nothing_behind() {
    let project = project("finish", "true");
    project.hook("pre-commit", "echo 'no such linter'; exit 1");
    let before = traces(&project);
    project.run(REHEARSE).exits(1).says("hook refuses every commit").says("no such linter");
    assert_eq!(traces(&project), before);
}

#[test]
fn it_says_when_there_are_no_gates() {
    let project = Project::new("- [ ] One\n", "finish", json!({"gates": {}}));
    project.run(REHEARSE).exits(0).says("there are no gates to run").says("nothing has checked");
}

#[test]
fn without_a_config_it_needs_consent() {
    let project = project("finish", "true");
    project.git(&["rm", "-q", CONFIG]);
    project.write("Makefile", "test:\n\ttouch \"$$OUT/gate\"\n");
    project.commit("Use make");
    project.agent("claude", "finish");
    project.run(REHEARSE).exits(2).says("needs your consent");
    assert!(!project.has_out("gate"));
}

#[test]
fn it_makes_no_branch() {
    let config = json!({"verify": {"enabled": true}, "gates": {"test": "true"}, "git": {"branch": "night"}});
    let project = Project::new("- [ ] One\n", "finish", config);
    let before = traces(&project);
    project.run(REHEARSE).exits(0).says("the gates pass");
    assert_eq!(traces(&project), before);
}

#[test]
fn an_interrupted_run_stays_as_it_was_and_is_resumed() {
    for (checkout, code, words) in [(json!(null), 0, "the gates pass"), (json!("in-place"), 1, "unfinished work")] {
        let config = json!({"verify": {"enabled": true, "checkout": checkout}, "gates": {"test": "true"}});
        let project = Project::new("- [ ] One\n", "once call && echo half >half && hang; finish", config);
        let run = project.start_until_hanging(&["run", "--executor-only"]);
        run.signal("TERM");
        run.finish();
        let before = (traces(&project), project.run(&["report"]).text());
        project.run(REHEARSE).exits(code).says(words);
        assert_eq!((traces(&project), project.run(&["report"]).text()), before);
        project.run(&["run", "--executor-only"]).exits(0).says("Resuming");
        assert!(project.files_of("HEAD").contains(&"half".to_owned()));
    }
}

#[test]
fn without_verification_the_gates_still_stay_out_of_the_users_tree() {
    let config = json!({"verify": {"enabled": false}, "gates": {"test": "touch built"}});
    let project = Project::new("- [ ] One\n", "finish", config);
    project.run(REHEARSE).exits(0).says("the gates pass in a new checkout");
    assert!(!project.exists("built"));
}
