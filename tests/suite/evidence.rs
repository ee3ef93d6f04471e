//! A failure counts against a task only on evidence: not if it is flaky, a collision, a stale set-up or the surroundings.

use crate::agent_calls::{EVENING, wait_minutes};
use crate::parallel::together;
use crate::support::{CLOCK, Project, Value, json, tasks};
use crate::verified::MODES;
use crate::walk::count;
use crate::ways::Way;

/// An agent sends the database away by making `$OUT/away`. It is back after this many failed runs.
fn needing_a_database(failures: u32) -> Value {
    let gate = format!(
        "[ -e $OUT/away ] || exit 0; echo >>$OUT/away
        [ $(wc -l <$OUT/away) -gt {failures} ] || {{ echo 'connection refused'; exit 1; }}"
    );
    json!({"gates": {"test": gate}})
}

#[test]
fn a_database_that_goes_away_is_waited_for_and_blocks_no_task() {
    for (mode, checkout, failures) in
        [("--verify", "clean", 12), ("--verify", "in-place", 12), ("--jobs=4", "clean", 45)]
    {
        let mut config = needing_a_database(failures);
        config["verify"] = json!({"checkout": checkout});
        config["intervals"] = json!({"outagePatienceSeconds": 86400});
        let agent = "is fixer && exit; on 'Task 3' && touch $OUT/away; finish";
        let project = Project::new(&tasks(10), agent, config).with_env(CLOCK, EVENING);
        project.run(&["run", mode]).exits(0).says("the test gate passes again");
        assert_eq!((project.subjects().len(), count(&project, "executor")), (10, 10));
        assert_eq!(project.calls().iter().filter(|call| call.starts_with("fixer")).collect::<Vec<_>>(), ["fixer"]);
    }
}

#[test]
fn every_workflow_waits_and_then_ends_with_the_output_and_the_fixers_diagnosis() {
    for way in Way::ALL {
        let project = way.project("touch made $OUT/away", "echo 'Start the database.'; exit", needing_a_database(999));
        let project = project.with_env(CLOCK, EVENING);
        let run = project.run(&[way.args(), &["--json"]].concat()).exits(3);
        let ending = &run.events("run-finished")[0];
        assert!(
            ending["reason"].as_str().unwrap().ends_with("connection refused\nThe fixer says: Start the database.")
        );
        // A goal has a time cap of two hours.
        assert_eq!(wait_minutes(&run).len(), if way == Way::Goal { 28 } else { 17 }, "{way:?}");
        assert_eq!((count(&project, "fixer"), count(&project, "verifier")), (1, 0));
        assert_eq!(project.read("BACKLOG.md"), tasks(1));
        project.sh("rm $OUT/away");
        way.run(&project).exits(0);
        assert_eq!((project.exists("made"), count(&project, "executor")), (true, 1));
    }
}

#[test]
fn what_the_user_edits_during_that_wait_stays_theirs() {
    let agent = "is fixer && exit; touch $OUT/away; finish";
    let project = Project::new(&tasks(1), agent, needing_a_database(999));
    let run = project.start(&["run", "--verify"]);
    crate::support::until("it waits", || project.newest_run()["state"] == "waiting");
    project.sh("echo mine >notes; rm $OUT/away");
    run.finish().exits(0);
    assert_eq!(
        (project.status(), project.files_of("HEAD")),
        ("?? notes".into(), vec!["BACKLOG.md".into(), "Task_1.txt".into()])
    );
}

#[test]
fn a_database_that_is_away_at_the_closing_check_fails_no_commit() {
    let project = Project::new(&tasks(1), "finish", needing_a_database(8)).with_env(CLOCK, EVENING);
    project.hook("post-commit", "touch $OUT/away");
    project.run(&["run", "--verify"]).exits(0).says("fails even on the commit that the run began with");
    assert_eq!(project.calls(), ["executor Task 1"]);
}

#[test]
fn a_dependency_that_one_task_adds_reaches_every_checkout() {
    // No list of manifests knows the second name, so only the failure shows that the set-up is stale.
    for manifest in ["requirements.txt", "deps/list"] {
        let setup =
            format!("mkdir -p lib; for name in $(cat $(echo {manifest}) 2>/dev/null); do touch lib/$name; done");
        let gate = format!("for name in $(cat {manifest} 2>/dev/null); do test -e lib/$name || exit; done");
        let agent = format!("on 'Task 2' && mkdir -p deps && echo left-pad >{manifest}; finish");
        let project = Project::new(&tasks(12), &agent, json!({"gates": {"test": gate}, "parallel": {"setup": setup}}));
        project.prepare("echo lib >.gitignore");
        let run = project.run(&["run", "--jobs=4"]).exits(0);
        assert_eq!((project.subjects().len(), project.calls().len()), (12, 12), "{manifest}: {}", run.text());
    }
}

#[test]
fn a_task_that_breaks_what_is_installed_costs_only_itself() {
    // The set-up does not notice the damage, as `npm install` may not.
    let setup = "[ -d node_modules ] || { mkdir node_modules; touch node_modules/lib; }";
    let gate = "[ ! -e wrecker ] || rm -f node_modules/lib; test -e node_modules/lib";
    for mode in MODES {
        let agent = "is fixer && exit; on 'Task 1' && touch wrecker && rm -f node_modules/lib; finish";
        let project = Project::new(&tasks(5), agent, json!({"gates": {"test": gate}, "parallel": {"setup": setup}}));
        project.prepare("echo node_modules >.gitignore");
        project.run(&["run", mode]).exits(1).says("gave up on 1 task");
        assert_eq!(project.sh("ls *.txt | xargs"), "Task_2.txt Task_3.txt Task_4.txt Task_5.txt");
        assert_eq!(count(&project, "fixer"), 1);
    }
}

#[test]
fn work_that_a_repair_left_unchanged_gets_a_new_checkout_although_the_branch_has_moved() {
    // The parent's run leaves a cache on which the work fails, and so does that of any later tree without the work.
    let gate = "if [ -e made ]; then [ ! -e cache ]; else touch cache; fi";
    let agent = r#"is fixer && { (cd "$OUT/../my repo" && touch mine && git add mine && git commit -qm Mine); exit; }
        touch made; finish"#;
    let project = Project::new(&tasks(1), agent, json!({"gates": {"test": gate}}));
    project.prepare("echo cache >.gitignore");
    project.run(&["run", "--jobs=2"]).exits(0);
    assert_eq!(project.subjects(), ["Mine", "agentic-loop: task #1: Task 1"]);
}

#[test]
fn gates_that_share_a_port_come_to_run_one_at_a_time() {
    let gate = "flock --nonblock $OUT/port sleep 0.3 || { echo 'address in use'; exit 1; }";
    let project = Project::new(&tasks(16), &format!("{}; finish", together(8)), json!({"gates": {"test": gate}}));
    project.run(&["run", "--jobs=8"]).exits(0).says("fails beside other gates and passes alone, so the loop now gates");
    assert_eq!((project.subjects().len(), project.calls().len()), (16, 16));
}

#[test]
fn a_gate_that_fails_one_time_in_three_blocks_nothing_and_is_named() {
    let every_third = "(( $(flock $OUT/runs sh -c 'echo >>$OUT/runs; wc -l <$OUT/runs') % 3 ))";
    // With several jobs, timing would decide whether every third run falls on the same tree again and again.
    let once_a_tree = format!("{every_third} || ! mkdir $OUT/failed-$(ls | cksum | tr -d ' ')");
    for (mode, gate) in [("--verify", every_third), ("--jobs=4", &once_a_tree)] {
        let project = Project::new(&tasks(12), "finish", json!({"gates": {"test": gate}}));
        project.run(&["run", mode]).exits(0).says("test gate is flaky");
        assert_eq!((project.subjects().len(), project.calls().len()), (12, 12));
    }
}

#[test]
fn a_gate_that_fails_twice_at_the_very_start_does_not_end_the_run() {
    for way in Way::ALL {
        let gate = "echo >>$OUT/runs; [ $(wc -l <$OUT/runs) -gt 2 ]";
        let project = way.project("touch made", "true", json!({"gates": {"test": gate}}));
        let text = way.run(&project).exits(0).never_says("checkout").text();
        // A walk may begin on a red branch, so it does not ask a third time.
        assert!(text.contains("test gate is flaky") || way.args()[0] == "walk", "{text}");
        assert_eq!(count(&project, "fixer"), 0);
    }
}

#[test]
fn work_that_passes_only_on_what_its_failed_run_left_does_not_land() {
    let gate = "[ ! -e made ] || [ -e snapshot ] || { touch snapshot; false; }";
    for way in [Way::RunAlone, Way::RunInPrivate] {
        let project = way.project("touch made", "true", json!({"gates": {"test": gate}}));
        way.run(&project).exits(1).says("gave up on 1 task");
        project.assert_every_commit_passes(gate);
    }
}

#[test]
fn tasks_that_fail_alike_stop_the_blaming_unless_others_land_between_them() {
    let gate = json!({"gates": {"test": "[ ! -e needy ] || [ -e $OUT/licence ] || { echo 'no licence'; exit 1; }"}});
    let project = Project::new(&tasks(8), "is fixer && echo 'Renew it.' && exit; touch needy; finish", gate.clone());
    let project = project.with_env(CLOCK, EVENING);
    project.run(&["run", "--verify"]).exits(3).says("3 tasks in a row fail alike").says("The fixer says: Renew it.");
    assert_eq!((project.read("BACKLOG.md").matches("[b]").count(), project.calls().len()), (2, 6));
    project.touch_out("licence");
    project.run(&["run", "--verify"]).exits(0);
    assert_eq!((project.sh("ls *.txt | wc -l"), project.calls().len()), ("6".into(), 11));

    let agent = "is fixer && exit; case $AGENTIC_TASK in *[1357]) touch needy ;; esac; finish";
    Project::new(&tasks(8), agent, gate).run(&["run", "--verify"]).exits(1).says("gave up on 4 tasks");
}

#[test]
fn work_that_no_test_gate_has_seen_is_graded_unchecked() {
    for (gates, grade) in [
        (json!({}), "unchecked"),
        (json!({"quality": "true"}), "unchecked"),
        (json!({"build": "true"}), "unchecked"),
        (json!({"test": "true"}), "green"),
    ] {
        let project = Project::new(&tasks(1), "finish", json!({"gates": gates}));
        project.run(&["run", "--verify"]).exits(0).says(&format!("1 {grade}"));
        assert_eq!(project.git(&["log", "-1", "--format=%(trailers:key=Agentic-Proof,valueonly)"]), grade);
    }
}
