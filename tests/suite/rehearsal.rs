//! Before any agent is paid, the gates and the hooks are tried on the untouched base.

use crate::private::write_gate;
use crate::support::{Config, Project, json, tasks};
use crate::walk::{count, plain_tasks, with_plan};
use crate::ways::{is_committed, parked_versions};

/// A project with no config, in which each run of the gate is noted among the agent's calls.
fn project(backlog: &str, agent: &str, gate: &str) -> Project {
    let project = Project::new(backlog, agent, json!({}));
    write_gate(&project, &format!("echo gate >>$OUT/calls; {gate}"));
    Config::None.apply_to(project)
}

fn agent_calls(project: &Project) -> Vec<String> {
    project.calls().into_iter().filter(|call| call != "gate").collect()
}

#[test]
fn the_env_file_is_brought_along_and_work_that_needs_a_new_ignored_file_is_red() {
    let agent = "is fixer && exit; on 'Task 1' && mkdir -p lib && echo helper >lib/helper.py; finish";
    let gate = "grep -q MODE=test .env && { test ! -e Task_1.txt || test -e lib/helper.py; }";
    let project = project(&tasks(2), agent, gate);
    project.prepare("printf '%s\\n' .env notes lib/ >.gitignore; echo MODE=test >.env; echo mine >notes");
    project.run(&["run"]).exits(1).says("needs your ignored .env, so");
    assert!(!is_committed(&project, "Task_1.txt") && is_committed(&project, "Task_2.txt"));
    assert!(project.out("prompt-fixer").contains("new files that git ignores: lib/helper.py"));
    assert_eq!(parked_versions(&project, "lib/helper.py"), "helper");
    assert_eq!(project.git(&["log", "--all", "--format=%s", "--", ".env"]), "");
    assert!(!project.exists("lib"));
}

#[test]
fn a_generated_version_file_is_found_before_the_planner_is_paid() {
    let agent = "test -e pkg/_version.py || touch $OUT/lacking
        if is planner; then echo '- [ ] Task 1' >>BACKLOG.md; else finish; fi";
    let project = project("", agent, "cat pkg/_version.py");
    project.prepare("mkdir pkg; touch pkg/__init__.py; echo _version.py >.gitignore; echo 'v = 1' >pkg/_version.py");
    project.run(&["run", "--branch=night"]).exits(0).says("needs your ignored pkg/_version.py");
    assert_eq!(project.calls()[0], "gate");
    assert_eq!(agent_calls(&project), ["planner", "executor Task 1"]);
    assert!(!project.has_out("lacking"));
    assert_eq!(
        project.git(&["ls-tree", "-r", "--name-only", "night", "pkg", "Task_1.txt"]),
        "Task_1.txt\npkg/__init__.py"
    );
}

#[test]
fn a_broken_hook_ends_the_run_before_any_agent_is_paid() {
    for hook in ["pre-commit", "commit-msg"] {
        for backlog in [tasks(2), String::new()] {
            let project = project(&backlog, "finish", "true");
            project.hook(hook, "echo 'No module named pre_commit' >&2; exit 1");
            project.run(&["run"]).exits(3).says("No module named pre_commit").says("mend the hook");
            assert_eq!(agent_calls(&project), [""; 0], "{hook}");
        }
    }
}

#[test]
fn a_fixer_that_changes_nothing_about_a_hook_that_broke_later_is_not_asked_again() {
    for hook in ["pre-commit", "commit-msg"] {
        let agent = "is fixer && echo 'The hook itself is broken.' && exit; touch $OUT/broken; finish";
        let project = project(&tasks(2), agent, "true").with_env(crate::support::CLOCK, crate::agent_calls::EVENING);
        project.hook(hook, "test ! -e $OUT/broken || { echo 'No module named pre_commit' >&2; exit 1; }");
        let run = project.run(&["run"]).says("No module named pre_commit");
        assert_ne!(run.code, Some(0));
        assert!(count(&project, "fixer") <= 1, "{hook}: {:?}\n{}", agent_calls(&project), run.text());
        assert!(!is_committed(&project, "Task_1.txt"));
    }
}

#[test]
fn a_parallel_walk_knows_before_it_starts_that_the_linter_was_red() {
    let project = with_plan(&plain_tasks(3), "", json!({}));
    project.write("Makefile", "all:\ntest:\nlint:\n\techo lint >>$$OUT/calls; exit 1\n");
    let project = Config::None.apply_to(project);
    project.run(&["walk", "--verbose", "--parallel-implementers"]).exits(0).says("only advises");
    assert_eq!(project.calls()[0], "lint");
    assert_eq!((project.subjects().len(), count(&project, "executor"), count(&project, "fixer")), (3, 3, 0));
}

#[test]
fn a_second_night_on_the_same_code_runs_no_gate_before_its_first_call() {
    for gate in ["true", "cat .env"] {
        for args in [&["run"][..], &["run", "--branch=night"]] {
            let project = project(&tasks(1), "finish", gate);
            project.prepare("echo .env >.gitignore; echo MODE=test >.env");
            project.run(args).exits(0);
            let first_night = project.calls().len();
            project.sh("echo '- [ ] Task 2' >>BACKLOG.md");
            project.run(args).exits(0).never_says("needs your ignored");
            assert_eq!(project.calls()[first_night], "executor Task 2", "{gate} {args:?}");
            assert_eq!(agent_calls(&project).len(), 2);
        }
    }
}

#[test]
fn parallel_implementers_work_in_private_even_if_the_config_lends_the_tree() {
    let project = crate::walk::with_plan(&crate::walk::plain_tasks(2), "echo $PWD >>$OUT/places", json!({})).in_place();
    project.run(&["walk", "--parallel-implementers"]).exits(0);
    assert!(!project.out("places").contains("my repo"));
}

#[test]
fn the_rehearsal_says_how_many_tests_are_skipped_and_what_only_ci_runs() {
    let project = Project::new(&tasks(1), "finish", json!({"gates": {"test": "python3 -B -m unittest"}}));
    project.use_system_python();
    let tests = "def test_a(self): pass\n    @unittest.skip('no tool')\n    def test_b(self): pass";
    project.write("test_it.py", format!("import unittest\nclass T(unittest.TestCase):\n    {tests}\n"));
    project.write("Makefile", "test:\n\tpython3 -m unittest\n");
    project.write(".github/workflows/ci.yml", "steps:\n- run: pip install flake8\n- run: make test\n- run: mypy .\n");
    project.prepare("");
    let run = project.run(&["run", "--verify"]).exits(0);
    run.says("the gates skip 1 of 2 tests").says("CI runs checks that the gates do not: mypy;");
}
