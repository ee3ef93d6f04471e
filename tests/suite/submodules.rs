//! What an agent does inside a submodule of a worktree must outlive that worktree.

use crate::parallel::assert_tidy;
use crate::support::{Project, Value, json, tasks};

const COMMIT_INSIDE: &str = "echo new >lib/new; git -C lib add new; git -C lib commit -qm New";

fn with_submodule(count: usize, agent: &str, config: Value) -> Project {
    let (library, project) = (Project::new("library", "", json!({})), Project::new(&tasks(count), agent, config));
    project.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root.to_str().unwrap(), "lib"]);
    project.commit("Library");
    project
}

#[test]
fn a_worker_builds_on_a_submodule_commit_that_has_not_landed_yet() {
    let agent = format!("on 'Task 1' && {{ {COMMIT_INSIDE}; }}; on 'Task 2' && await ahead; finish");
    let gate = "grep -q library lib/BACKLOG.md || exit 1
        if [ -e Task_2.txt ]; then cp lib/new $OUT/behind
        elif [ -e Task_1.txt ]; then touch $OUT/ahead; until [ -e $OUT/behind ]; do sleep 0.02; done; fi";
    let project = with_submodule(2, &agent, json!({"gates": {"test": gate}}));
    project.run(&["run", "--jobs", "2"]).exits(0);
    assert_eq!([project.out("behind"), project.read("lib/new"), project.status()], ["new\n", "new\n", ""]);
    assert_eq!(project.subjects().len(), 3);
    assert_tidy(&project);
}

#[test]
fn work_inside_a_submodule_survives_a_kill() {
    let agent = format!("once first && {{ {COMMIT_INSIDE}; echo half >lib/half; hang; }}; finish");
    let project = with_submodule(1, &agent, json!({}));
    project.start_until_hanging(&["run", "--jobs", "2"]).kill();
    project.run(&["run", "--jobs", "2"]).exits(0).says("changes inside the submodule lib are parked");
    assert_eq!([project.read("lib/new"), project.status()], ["new\n", ""]);
    let parked = project.git(&["-C", "lib", "for-each-ref", "--format=%(refname)", "refs/agentic-loop/parked/"]);
    project.git(&["-C", "lib", "stash", "apply", &parked]);
    assert_eq!(project.read("lib/half"), "half\n");
}

#[test]
fn a_parked_attempt_keeps_its_submodule_commit() {
    let agent = format!("is fixer && exit; {COMMIT_INSIDE}; finish");
    let project = with_submodule(1, &agent, json!({"gates": {"test": "! test -e lib/new"}}));
    project.run(&["run", "--jobs", "2"]).exits(1);
    let commit = project.git(&["rev-parse", &format!("{}:lib", project.parked()[0])]);
    assert_eq!(
        (project.git(&["-C", "lib", "show", &format!("{commit}:new")]), project.exists("lib/new")),
        ("new".into(), false)
    );
}

#[test]
fn uncommitted_changes_inside_a_submodule_do_not_land_and_are_parked() {
    for flags in [&["run", "--verify"][..], &["run", "--jobs", "2"]] {
        let project = with_submodule(1, "is fixer && exit; echo half >lib/half; finish", json!({}));
        let text = project.run(flags).exits(1).says("uncommitted changes inside the submodule lib").text();
        assert_eq!((project.exists("lib/half"), project.status()), (false, String::new()));
        let reference = text.split_once("git stash apply ").unwrap().1.split_once('`').unwrap().0;
        project.git(&["-C", "lib", "stash", "apply", reference]);
        assert_eq!(project.read("lib/half"), "half\n");
    }
}

#[test]
fn a_new_file_in_a_submodule_whose_changes_git_ignores_is_kept_and_named() {
    let project = with_submodule(1, "echo result >lib/result; finish", json!({}));
    project.sh("git config -f .gitmodules submodule.lib.ignore dirty; git commit -qam 'Ignore it'");
    let text = project.run(&["run", "--jobs", "2"]).exits(0).says("inside the submodule lib are parked").text();
    let reference = text.split_once("git stash apply ").unwrap().1.split_once('`').unwrap().0;
    project.git(&["-C", "lib", "stash", "apply", reference]);
    assert_eq!(project.read("lib/result"), "result\n");
}
