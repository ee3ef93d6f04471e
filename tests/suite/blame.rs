//! Whose fault a red gate is: the task's, its parent's or the worktree's.

use crate::goal::with_roles;
use crate::run_loop::{builds, with_matrix};
use crate::setup::unconfigured;
use crate::support::{Project, json, tasks};
use crate::verified::{MODES, gated};

/// Passes until something outside the repository changes, and again once a fixer has been.
const AGEING_GATE: &str = "test ! -e ${OUT}/aged || test -e mended";

fn land_one_task_and_age(project: &Project) {
    project.run(&["run", "--yes", "--verify", "--max-tasks", "1"]).exits(0);
    project.touch_out("aged");
}

fn fixer_calls(project: &Project) -> Vec<String> {
    project.calls().into_iter().filter(|call| call.starts_with("fixer")).collect()
}

#[test]
fn gates_that_start_red_are_fixed_first_or_need_a_person() {
    for mode in MODES {
        let project = gated(
            &tasks(1),
            "if is fixer; then [ -e $OUT/able ] && rm broken; touch tried; else finish; fi",
            json!({}),
        );
        project.write("broken", "");
        project.commit("Break");
        project.run(&["run", mode]).exits(3).says("red before any task");
        assert_eq!((project.read("BACKLOG.md"), project.status()), (tasks(1), String::new()));
        project.touch_out("able");
        project.run(&["run", mode]).exits(0);
        assert_eq!(
            project.subjects(),
            ["Break", "agentic-loop: fix: make the gates pass", "agentic-loop: task #1: Task 1"]
        );
    }
}

#[test]
fn a_task_is_not_blamed_for_a_matrix_entry_that_its_parent_fails() {
    for mode in MODES {
        let project = with_matrix(
            "- [ ] Task 1\n- [ ] Task 2\n  Depends on: Task 1\n",
            "if is fixer; then rm broken-b; else finish; fi",
            json!({}),
        );
        project.write("broken-b", "");
        project.commit("Break b");
        project.run(&["run", mode]).exits(0);
        assert_eq!(project.calls(), ["executor Task 1", "executor Task 2", "fixer"]);
        assert_eq!(
            project.subjects()[2..],
            ["agentic-loop: fix: make the gates pass", "agentic-loop: task #2: Task 2"]
        );
        assert_eq!(
            (builds(&project), project.status(), project.files_of("HEAD~")),
            (
                if mode == "--verify" { "aabbbbbbb" } else { "aabbbbbbbab" }.into(),
                String::new(),
                vec!["broken-b".into()]
            )
        );
    }
}

#[test]
fn gates_that_are_red_only_in_a_worktree_point_to_the_setup() {
    let mut config = json!({"gates": {"test": "test -e node_modules/lib && test -e .env"}});
    let project = gated(&tasks(1), "finish", config.clone());
    project.write(".gitignore", "node_modules\n");
    project.commit("Ignore");
    project.write("node_modules/lib", "");
    project.write(".env", "");
    project.run(&["run", "--verify"]).exits(3).says("parallel.setup");
    assert!(project.calls().is_empty());
    config["parallel"] = json!({"setup": "mkdir node_modules; touch node_modules/lib", "copy": [".env"]});
    project.configure(config);
    project.run(&["run", "--verify"]).exits(0);
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Task_1.txt"]);
}

#[test]
fn workers_that_trip_over_one_red_parent_share_one_fixer() {
    let agent = "if is fixer; then await red-Task_2.txt; await red-Task_3.txt; touch mended; else finish; fi";
    let gate = format!("{AGEING_GATE} || {{ touch \"$OUT/red-$(ls | grep 'Task_[23]' | xargs)\"; false; }}");
    let project = Project::new(&tasks(3), agent, json!({"gates": {"test": gate}}));
    project.run(&["run", "--jobs=2", "--max-tasks", "1"]).exits(0);
    project.touch_out("aged");
    project.run(&["run", "--jobs=2"]).exits(0);
    assert_eq!((fixer_calls(&project), project.subjects().len()), (vec!["fixer".into()], 4));
}

#[test]
fn of_the_gates_that_turn_red_between_runs_only_a_detected_linter_goes_unmended() {
    let agent = "if is fixer; then : >mended; else finish; fi; claude_result";
    let detected = |makefile: String| {
        let project = unconfigured(&makefile);
        project.agent("claude", agent);
        project.write("BACKLOG.md", tasks(2));
        project
    };
    for (project, fixers) in [
        (detected(format!("all:\nlint:\n\t{AGEING_GATE}\n")), 0),
        (detected(format!("all:\ntest:\n\t{AGEING_GATE}\nlint:\n")), 1),
        (Project::new(&tasks(2), agent, json!({"gates": {"quality": AGEING_GATE}})), 1),
    ] {
        land_one_task_and_age(&project);
        let text = project.run(&["run", "--yes", "--verify"]).exits(0).text();
        assert_eq!((fixer_calls(&project), text.contains("only advises")), (vec!["fixer".into(); fixers], fixers == 0));
        assert!(project.exists("Task_2.txt"));
    }
}

#[test]
fn a_goal_begins_by_knowing_which_gate_is_red() {
    let project = with_roles("", json!({"gates": {"test": "test -e Export.txt || { echo 'no export yet'; false; }"}}));
    project.run(&["goal", "Export"]).exits(0);
    assert!(project.out("prompt-discoverer").contains("\nno export yet"));
}

#[test]
fn a_gate_that_gives_no_reason_of_its_own_gets_one() {
    for (gate, output) in [
        ("exit 7", "The command exited with status 7."),
        ("echo mine; exit 7", "mine"),
        ("echo mine; kill -9 $$", "mine\nThe command was killed by a signal."),
    ] {
        let project = gated(&tasks(1), "true", json!({"gates": {"test": gate}}));
        assert_eq!(project.run(&["run", "--verify", "--json"]).exits(3).events("gate-finished")[0]["output"], output);
    }
}

#[test]
fn a_test_never_runs_on_the_binary_of_another_tree() {
    for mode in MODES {
        let gates = json!({"build": "mkdir -p build; cp src.txt build/app", "test": "grep -q good build/app"});
        let project = gated(&tasks(1), "tick; echo 'NO CHANGE: it is good'", json!({"gates": gates}));
        project.write(".gitignore", "build/\n");
        project.write("src.txt", "good\n");
        project.commit("Source");
        project.run(&["run", mode]).exits(0);
        // This process knows the parent's pass only from the last one, so it builds the parent for blame.
        project.write("BACKLOG.md", tasks(1));
        project.agent("agent", "is fixer && exit; echo bad >src.txt; tick");
        project.run(&["run", mode]).exits(1).never_says("flaky");
        assert_eq!(project.git(&["show", "HEAD:src.txt"]), "good", "{mode}");
    }
}
