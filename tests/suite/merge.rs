//! `merge`.

use crate::morning::checkout;
use crate::own_branch::{NIGHT, add_task};
use crate::support::{Project, json, tasks};
use crate::walk::{PLAN, count, with_plan};

#[test]
fn the_first_screen_of_the_readme_ends_on_main_by_either_way_of_merging() {
    for (merge, backlog) in [("git merge -q night", "- [ ] Reject an empty name\n"), ("agentic-loop merge", "")] {
        let project = Project::new("", "finish", json!({"gates": {"test": "true"}}));
        project.prepare("git rm -q BACKLOG.md");
        project.program("agentic-loop", &format!("exec '{}' \"$@\"", crate::support::BINARY));
        project.sh("echo '- [ ] Reject an empty name' >>BACKLOG.md");
        project.run(&NIGHT).exits(0);
        project.sh(merge);
        assert_eq!(
            (project.subjects(), project.read("BACKLOG.md")),
            (vec!["Reject an empty name".into()], backlog.into())
        );
        assert_eq!(project.status(), "?? BACKLOG.md");
    }
}

#[test]
fn kept_tasks_and_peoples_commits_land_one_by_one_and_the_users_files_stay() {
    let gate = "echo $(ls *.txt) >>$OUT/gated";
    let project = Project::new(&tasks(3), "finish", json!({"gates": {"test": gate}}));
    project.prepare("echo old >notes.md");
    project.run(&NIGHT).exits(0);
    project.run(&["drop", "Task 2", "--why", "Too loud"]).exits(0);
    project.sh(
        "git switch -q night; touch fix.txt; git add -A; git commit -qm Fix --author 'Other <other@example.com>'
                git switch -q main; touch day.txt; git add -A; git commit -qm 'By day'; : >$OUT/gated
                echo new >notes.md; touch staged.md untracked.md; git add staged.md",
    );
    add_task(&project, "Next");
    let tip = project.git(&["rev-parse", "night"]);

    project.run(&["merge"]).exits(0).says("Put 3 commits of night on main");

    assert_eq!(project.subjects(), ["By day", "Task 1", "Task 3", "Fix"]);
    assert_eq!(project.git(&["log", "-1", "--format=%an"]), "Other");
    let gated = "Task_1.txt day.txt\nTask_1.txt Task_3.txt day.txt\nTask_1.txt Task_3.txt day.txt fix.txt\n";
    assert_eq!(project.out("gated"), gated);
    assert_eq!(project.status(), " M BACKLOG.md\n M notes.md\nA  staged.md\n?? untracked.md");
    assert_eq!(
        (project.read("BACKLOG.md").as_str(), project.git(&["show", "main:BACKLOG.md"]).as_str()),
        ("- [ ] Next\n", "")
    );
    assert_eq!((project.git(&["branch"]).as_str(), project.calls().len()), ("* main", 3));
    assert!(project.git(&["for-each-ref", "--points-at", &tip]).contains("refs/agentic-loop/earlier/"));
    project.run(&["merge"]).exits(2).says("no branch of the loop's own has anything to merge");

    // No commit of main tells of the drop.
    add_task(&project, "Task 2");
    project.run(&NIGHT).exits(0).says("you dropped this task (Too loud)");
    assert_eq!(project.calls()[3..], ["executor Next"]);
}

#[test]
fn a_series_with_a_red_commit_is_merged_whole() {
    let gate = "test ! -e day.txt || test ! -e Task_1.txt || test -e Task_2.txt";
    let project = Project::new(&tasks(2), "finish", json!({"gates": {"test": gate}}));
    project.run(&NIGHT).exits(0);
    project.sh("touch day.txt; git add -A; git commit -qm 'By day'");
    project.run(&["merge", "night"]).exits(0).says("as a whole");
    assert_eq!(project.git(&["log", "--first-parent", "--format=%s"]), "Merge branch 'night'\nBy day\nStart");
    project.assert_every_commit_passes(gate);
}

#[test]
fn a_conflict_a_red_merge_or_a_file_in_the_way_changes_nothing() {
    for (by_day, words) in [
        ("echo theirs >Task_1.txt; git add -A; git commit -qm Day", "both have changed Task_1.txt"),
        ("touch day.txt; git add -A; git commit -qm Day", "the test gate fails on the merge"),
        ("echo mine >Task_1.txt", "Task_1.txt, in which you have uncommitted changes"),
    ] {
        let project =
            Project::new(&tasks(1), "finish", json!({"gates": {"test": "test ! -e day.txt || test ! -e Task_1.txt"}}));
        project.run(&NIGHT).exits(0);
        project.sh(by_day);
        let before = (checkout(&project), project.git(&["rev-parse", "night"]));
        project.run(&["merge"]).exits(1).says("nothing has changed").says(words);
        assert_eq!((checkout(&project), project.git(&["rev-parse", "night"])), before);
        project.run(&["show", "Task 1"]).exits(0).says("night");
        assert_eq!(project.calls().len(), 1);
    }
}

#[test]
fn a_detected_linter_stops_a_merge_unless_it_fails_on_main_already() {
    for (lint, code) in [("test ! -e day.txt || test ! -e Task_1.txt", 1), ("test ! -e day.txt", 0)] {
        let project = Project::new(&tasks(1), "finish", json!({}));
        project.write("Makefile", format!("test:\n\ttrue\nlint:\n\t{lint}\n"));
        project.prepare("");
        project.run(&NIGHT).exits(0);
        project.sh("touch day.txt; git add -A; git commit -qm Day");
        project.run(&["merge"]).exits(code);
    }
}

#[test]
fn it_takes_only_a_branch_of_the_loops_and_not_during_a_run() {
    let project = Project::new(&tasks(2), "on 'Task 2' && once first && hang; finish", json!({}));
    project.git(&["branch", "mine"]);
    project.run(&["merge", "mine"]).exits(2).says("no work of the loop's");
    project.run(&["merge", "missing"]).exits(2).says("there is no branch missing");
    let running = project.start_until_hanging(&NIGHT);
    project.run(&["merge"]).exits(5);
    running.kill();
    project.run(&["run", "--executor-only", "--branch=other"]).exits(0);
    project.run(&["merge"]).exits(2).says("several branches have work: other, night");
}

#[test]
fn a_walks_ticks_reach_the_users_plan_committed_or_not() {
    for preparation in ["true".to_owned(), format!("git rm -q --cached {PLAN}; git commit -qm Untrack")] {
        let project = with_plan("- [ ] One\n  - it holds\n- [ ] Two\n  - it holds\n", "", json!({}));
        project.sh(&preparation);
        project.run(&["walk", "--branch=night", "--max-tasks=1"]).exits(0);
        project.sh(&format!("printf -- '- [ ] Three\\n  - it holds\\n' >>{PLAN}"));
        project.run(&["merge"]).exits(0);
        assert_eq!(project.read(PLAN), "- [x] One\n  - it holds\n- [ ] Two\n  - it holds\n- [ ] Three\n  - it holds\n");
        assert_eq!(count(&project, "executor"), 1);
    }
}
