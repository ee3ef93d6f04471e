//! A stale cache can pass a commit that a fresh clone fails. The closing check finds that.

use crate::support::{Project, json, tasks};
use crate::ways::Way;

/// It keeps using `util.o` once `util.c` is empty.
const GATE: &str = "if [ -s util.c ]; then cp util.c util.o; fi; cat util.o";
const SOURCES: &str = "echo '*.o' >.gitignore; echo util >util.c";

#[test]
fn a_commit_that_passed_on_a_stale_object_ends_the_run_with_exit_1() {
    for way in Way::PRIVATE {
        let project = way.project(": >util.c", "true", json!({"gates": {"test": GATE}}));
        project.prepare(SOURCES);
        let run = way.run(&project).exits(1);
        run.says(&format!("the first bad commit is {}", &project.git(&["rev-parse", "main"])[..9]));
    }
}

#[test]
fn the_first_bad_commit_is_found_among_many() {
    for bad in [1, 4, 7] {
        let agent = format!("is fixer && exit; on 'Task {bad}' && : >util.c; finish");
        let project = Project::new(&tasks(7), &agent, json!({"gates": {"test": GATE}}));
        project.prepare(SOURCES);
        project.run(&["run", "--verify"]).exits(1).says(&format!("\"agentic-loop: task #{bad}: Task {bad}\""));
    }
}

#[test]
fn run_has_it_mended_and_checks_the_fix_too() {
    for way in [Way::RunAlone, Way::RunInPrivate] {
        let project = way.project(": >util.c", "echo mended >util.c", json!({"gates": {"test": GATE}}));
        project.prepare(SOURCES);
        let gates = project.run(&[way.args(), &["--json"]].concat()).exits(0).events("gate-finished");
        assert!(project.out("repair-prompt").contains("brand-new checkout"));
        assert_eq!(project.subjects()[1], "agentic-loop: fix: make the gates pass");
        let seen: Vec<String> = gates.iter().map(|gate| format!("{} {}", gate["subject"], gate["passed"])).collect();
        let expected = "parent true, task true, final false, parent true, final false, task true, final true";
        assert_eq!(seen.join(", ").replace('"', ""), expected);
        assert_eq!(gates[0]["command"], GATE);
    }
}

#[test]
fn a_cap_and_a_kill_do_not_spare_the_check_and_a_run_that_lands_no_work_has_none() {
    let finals = |run: crate::support::Finished| {
        run.events("gate-finished").iter().filter(|gate| gate["subject"] == "final").count()
    };
    let project = Project::new(&tasks(3), "on 'Task 3' && mark b || finish", json!({"gates": {"test": "true"}}));
    assert_eq!(finals(project.run(&["run", "--verify", "--json", "--max-tasks=1"]).exits(0)), 1);
    project.agent("agent", "on 'Task 3' && { once first && hang; mark b; } || finish");
    crate::resume::kill_and_settle(&project, &["run", "--verify"]);
    assert_eq!(finals(project.run(&["run", "--verify", "--json"]).exits(0)), 1);
    project.sh("echo '- [ ] Task 3' >BACKLOG.md");
    assert_eq!(finals(project.run(&["run", "--verify", "--json"]).exits(0)), 0);
}

#[test]
fn a_gate_that_fails_once_in_the_closing_check_is_flaky() {
    let gate = "echo >>$OUT/runs; test $(wc -l <$OUT/runs) != 3";
    let project = Project::new(&tasks(1), "finish", json!({"gates": {"test": gate}}));
    project.run(&["run", "--verify"]).exits(0).says("flaky");
    assert_eq!(project.calls().len(), 1);
}

#[test]
fn work_that_deletes_a_source_is_gated_without_what_make_built_from_it() {
    for way in Way::PRIVATE {
        let mend = r"printf 'all: main.o\nmain.o: main.c\n\tcp main.c main.o\n' >Makefile";
        let project = way.project("rm util.c", mend, json!({"gates": {"test": "make"}}));
        project.write("Makefile", "all: main.o util.o\n%.o: %.c\n\tcp $< $@\n");
        project.prepare(&format!("{SOURCES}; touch main.c"));
        way.run(&project).exits(0);
        assert!(project.out("repair-prompt").contains("util.o"));
        project.assert_every_commit_passes("make");
    }
}
