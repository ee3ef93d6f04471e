//! What a run that ends abruptly leaves on the branch and in the tree, and what the next one makes of it.

use crate::landing::when_the_branch_moves;
use crate::resume::{HALF_DONE, kill_and_settle};
use crate::support::{Project, json, tasks, until};
use crate::user_files::with_user_changes;
use crate::walk::{plain_tasks, roles, with_plan};

const HANG_ONCE: &str = "! mkdir $OUT/hanging || sleep 600";

/// Task 1 is done and, with commits off, lies in `shared`; the run was stopped before Task 2.
fn stopped_between_uncommitted_tasks() -> Project {
    let agent = "if on 'Task 1'; then touch $OUT/started; await go; fi; echo \"$AGENTIC_TASK\" >>shared; tick";
    let project = Project::new(&tasks(2), agent, json!({"git": {"autoCommit": false}}));
    let run = project.start(&["run"]);
    until("the first task", || project.has_out("started"));
    project.run(&["pause"]).exits(0);
    project.touch_out("go");
    until("it has paused", || project.run(&["logs", "--json"]).events("paused").len() == 1);
    project.run(&["stop"]).exits(0);
    run.finish().exits(130).says("unfinished work is in shared").never_says("Resumed");
    project
}

#[test]
fn the_loops_own_commit_survives_a_kill_only_if_it_is_the_tree_that_passed() {
    for (mode, reformats, stands) in [("--verify", false, true), ("--verify", true, false), ("--no-verify", true, true)]
    {
        let project = Project::new(&tasks(1), "finish", json!({})).in_place();
        project.hook("pre-commit", &format!("if {reformats}; then echo neat >Task_1.txt; git add -u; fi"));
        project.hook("post-commit", HANG_ONCE);
        kill_and_settle(&project, &["run", mode]);
        assert_eq!(project.subjects().len(), usize::from(stands), "{mode} {reformats}");
    }
}

#[test]
fn a_commit_that_the_user_makes_while_a_gate_runs_survives_a_kill() {
    let project =
        Project::new(&tasks(1), "finish", json!({"gates": {"test": format!("test ! -e Task_1.txt || {HANG_ONCE}")}}));
    let run = project.start_until_hanging(&["run", "--verify"]);
    project.git(&["commit", "-q", "--allow-empty", "--only", "-m", "Mine"]);
    run.kill();
    project.run(&["run", "--verify"]).exits(0);
    assert_eq!(project.subjects(), ["Mine", "agentic-loop: task #1: Task 1"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_commit_that_the_user_makes_after_a_power_cut_stays() {
    let project = Project::new(&tasks(2), HALF_DONE, json!({}));
    crate::resume::cut_power_when_hanging(&project, &["run", "--verify"]);
    project.git(&["commit", "-q", "--allow-empty", "-m", "Mine"]);
    project.agent("agent", "finish; git add -A; git commit -qm Unjudged");
    project.run(&["run", "--verify"]).exits(0);
    assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 1", "Mine", "agentic-loop: task #2: Task 2"]);
}

#[test]
#[cfg(target_os = "linux")]
fn after_a_power_cut_a_changed_file_of_the_users_stays_and_its_earlier_version_is_kept() {
    let project = Project::new(&tasks(2), HALF_DONE, json!({}));
    project.write("mine", "before");
    crate::resume::cut_power_when_hanging(&project, &["run"]);
    project.write("mine", "since");
    let text = project.run(&["run"]).exits(0).says("mine changed while or since the loop died").text();
    let folder = text.lines().find_map(|line| Some(line.split_once("earlier versions are in ")?.1)).unwrap();
    assert_eq!([project.read("mine"), project.read(&format!("{folder}/mine"))], ["since", "before"]);
}

#[test]
fn a_task_that_landed_from_a_worktree_is_not_merged_again_into_the_users_tree() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    when_the_branch_moves(&project, "touch $OUT/hanging; sleep 600");
    kill_and_settle(&project, &["run", "--jobs=2"]);
    project.git(&["rm", "-q", "Task_1.txt"]);
    project.commit("Mine");
    project.run(&["run", "--verify"]).exits(0);
    assert_eq!((project.calls().len(), project.subjects().len(), project.status()), (1, 2, String::new()));
}

#[test]
fn work_that_was_taken_up_again_survives_a_second_kill() {
    let project = Project::new(&tasks(1), "echo more >>part; [ $(wc -l <part) = 3 ] || hang; tick", json!({}));
    for _ in 0..2 {
        kill_and_settle(&project, &["run", "--jobs=2"]);
        std::fs::remove_file(project.outside("out/hanging")).unwrap();
    }
    project.agent("agent", "tick");
    project.run(&["run", "--jobs=2"]).exits(0);
    assert_eq!(project.read("part"), "more\nmore\n");
}

#[test]
fn another_workflow_neither_commits_nor_loses_unfinished_work() {
    let project = with_plan(&plain_tasks(1), "", json!({}));
    project.write("BACKLOG.md", tasks(2));
    project.commit("Backlog");
    project.agent("agent", HALF_DONE);
    kill_and_settle(&project, &["run"]);
    project.agent("agent", &roles("[ -e half ] && touch $OUT/seen"));
    project.run(&["walk"]).exits(0).never_says("parked");
    project.agent("agent", HALF_DONE);
    project.run(&["run"]).exits(0);
    assert!(!project.has_out("seen"));
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Task_2.txt", "half"]);
}

#[test]
fn with_commits_off_finished_work_stays_the_loops_across_a_stop() {
    for (agent, code, shared) in [("tick", 0, "Task 1\nTask 2\n"), ("true", 1, "Task 1\n")] {
        let project = stopped_between_uncommitted_tasks();
        project.agent("agent", &format!("echo \"$AGENTIC_TASK\" >>shared; {agent}"));
        project.run(&["run"]).exits(code).never_says("you have uncommitted changes");
        assert_eq!(project.read("shared"), shared);
    }
}

#[test]
fn uncommitted_work_of_a_stopped_run_is_parked_before_a_verified_task_begins() {
    let project = stopped_between_uncommitted_tasks();
    project.configure(json!({}));
    project.run(&["run", "--verify"]).exits(0).says("Parked");
    assert_eq!(project.git(&["show", &format!("{}:shared", project.parked()[0])]), "Task 1");
    assert_eq!(project.git(&["show", "HEAD:shared"]), "Task 2");
}

#[test]
fn a_kill_gives_the_user_their_files_back_and_keeps_the_agents_versions() {
    let project =
        Project::new(&tasks(1), "once first && { echo agent >>edited; git add -A; hang; }; finish", json!({}));
    let state = with_user_changes(&project);
    let before = state();
    kill_and_settle(&project, &["run"]);
    assert_eq!(state(), before);
    project.run(&["run"]).exits(1).says("it needs edited").never_says("since the loop died");
    assert!(project.git(&["show", &format!("{}:edited", project.parked()[0])]).ends_with("agent"));
}

#[test]
fn a_kill_takes_no_commit_off_another_branch() {
    let project = Project::new(&tasks(1), "git switch -q side; hang", json!({}));
    project.git(&["switch", "-qc", "side"]);
    project.commit("Mine");
    project.git(&["switch", "-q", "main"]);
    kill_and_settle(&project, &["run", "--verify"]);
    assert_eq!(project.git(&["log", "-1", "--format=%s", "side"]), "Mine");
}

#[test]
fn work_on_a_task_that_the_user_has_withdrawn_is_parked() {
    let modes = ["--no-verify", "--verify", "--jobs=2"];
    for (first, second) in modes.iter().flat_map(|first| modes.map(|second| (first, second))) {
        for backlog in ["- [ ] Other\n", "- [b] Task 2\n- [ ] Other\n"] {
            let project = Project::new("- [ ] Task 2\n", HALF_DONE, json!({}));
            kill_and_settle(&project, &["run", first]);
            project.write("BACKLOG.md", backlog);
            project.run(&["run", second]).exits(0);
            assert!(!project.exists("half") && project.exists("Other.txt"), "{first} {second} {backlog}");
            assert_eq!(project.files_of(&project.parked()[0]), ["half"]);
        }
    }
}

#[test]
fn an_entry_that_the_agent_deleted_before_the_kill_is_done() {
    for mode in ["--no-verify", "--verify", "--jobs=2"] {
        let agent = "once first && hang; touch $file; echo '# Backlog' >BACKLOG.md; hang";
        let project = Project::new("# Backlog\n- [ ] Task 1\n", agent, json!({}));
        for _ in 0..2 {
            kill_and_settle(&project, &["run", mode]);
            std::fs::remove_file(project.outside("out/hanging")).unwrap();
        }
        project.run(&["run", mode]).exits(0);
        assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Task_1.txt"], "{mode}");
    }
}

#[test]
fn an_entry_that_the_loop_removed_for_a_commit_that_it_never_made_is_not_withdrawn() {
    let gate = "test ! -e Task_1.txt || ! mkdir $OUT/gated || { touch $OUT/hanging; sleep 600; }";
    let project = Project::new(&tasks(1), "finish", json!({"gates": {"test": gate}})).in_place();
    project.hook("pre-commit", HANG_ONCE);
    kill_and_settle(&project, &["run", "--verify"]);
    std::fs::remove_file(project.outside("out/hanging")).unwrap();
    kill_and_settle(&project, &["run", "--verify"]);
    project.run(&["run", "--verify"]).exits(0);
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Task_1.txt"]);
}

#[test]
fn a_task_that_was_begun_without_verification_is_verified_when_the_next_run_asks_for_it() {
    let project = Project::new(&tasks(1), "once first && hang; finish; git add -A; git commit -qm Unjudged", json!({}));
    kill_and_settle(&project, &["run", "--no-verify"]);
    project.run(&["run", "--verify"]).exits(0);
    assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 1"]);
}
