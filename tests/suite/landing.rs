//! The last steps to a commit: hooks, a user who acts at the same moment, and a crash in between.

use crate::support::{CLOCK, Project, in_time, json, tasks};

const MODES: [&str; 3] = ["--no-verify", "--verify", "--jobs=2"];

/// Runs `script` once, just after a worker's commit has reached the branch.
pub fn when_the_branch_moves(project: &Project, script: &str) {
    project.hook(
        "reference-transaction",
        &format!("[ $1 = committed ] && grep -q refs/heads/main && mkdir $OUT/moved && {{ {script}; }}; true"),
    );
}

#[test]
fn a_hook_that_always_changes_something_is_a_refusal() {
    for mode in ["--no-verify", "--verify"] {
        let project = Project::new(&tasks(1), "is fixer || finish", json!({"intervals": {"fixBuildFailures": false}}));
        project.hook("pre-commit", "if [ -e Task_1.txt ]; then echo more | tee -a $OUT/hooks >>Task_1.txt; fi");
        project.run(&["run", mode]).exits(1).says("a git hook refuses the commit");
        assert_eq!(
            (project.out("hooks").lines().count(), project.git(&["log", "--format=%s", "--", "Task_1.txt"])),
            (3, String::new())
        );
    }
}

#[test]
fn a_hook_cannot_commit_the_users_files() {
    let project = Project::new(&tasks(1), "is fixer || finish", json!({}));
    project.write("mine", "");
    project.hook("pre-commit", "git add -A");
    project.run(&["run"]).exits(1).says("stages the user's uncommitted files");
    assert!(project.subjects().is_empty() && project.status().contains("?? mine"));
}

#[test]
fn a_hook_that_passes_runs_once_whatever_else_is_in_the_tree() {
    for mode in MODES {
        let project = Project::new(&tasks(1), "finish", json!({}));
        project.write("mine", "");
        project.hook("pre-commit", "git diff --cached --quiet || echo ran >>$OUT/hooks");
        project.run(&["run", mode]).exits(0);
        assert_eq!((project.out("hooks"), project.subjects().len()), ("ran\n".into(), 1), "{mode}");
    }
}

#[test]
fn a_failure_that_is_no_hooks_refusal_goes_to_no_fixer() {
    for (hook, signs, timeout, problem) in
        [("true", "true", 0, "failed to sign"), ("sleep 600", "false", 1, "timed out")]
    {
        let project = Project::new(&tasks(1), "finish", json!({"gates": {"timeoutSeconds": timeout}}));
        project.hook("pre-commit", hook);
        project.git(&["config", "commit.gpgSign", signs]);
        project.git(&["config", "gpg.program", "false"]);
        project.run(&["run"]).exits(1).says("nothing was committed: `git commit`").says(problem);
        assert_eq!(project.calls(), ["executor Task 1"]);
    }
}

#[test]
fn a_post_commit_hook_that_hangs_does_not_undo_the_commit() {
    let (project, run) = in_time(3, |seconds| {
        let project = Project::new(&tasks(1), "finish", json!({"gates": {"timeoutSeconds": seconds}}));
        project.hook("post-commit", "touch $OUT/hanging; sleep 600");
        let run = project.run(&["run"]);
        project.has_out("hanging").then_some((project, run))
    });
    run.exits(0);
    assert_eq!((project.subjects().len(), project.status()), (1, String::new()));
}

#[test]
fn an_interrupted_commit_leaves_the_task_open_and_keeps_one_that_was_added_meanwhile() {
    for (hook, left) in [("true", "- [ ] Task 1\n"), ("echo '- [ ] New' >>BACKLOG.md", "- [ ] New\n")] {
        let project = Project::new(&tasks(1), "echo $PPID >$OUT/loop; finish", json!({})).in_place();
        project.hook("pre-commit", &format!("{hook}; kill -TERM $(cat $OUT/loop); sleep 600"));
        project.run(&["run", "--verify"]).exits(143);
        assert_eq!(project.read("BACKLOG.md"), left);
    }
}

#[test]
fn a_task_that_the_user_adds_as_the_branch_moves_is_kept() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    when_the_branch_moves(&project, "echo '- [ ] Late' >>\"$REPO/BACKLOG.md\"");
    project.run(&["run", "--jobs=2"]).exits(0);
    assert_eq!(project.calls(), ["executor Task 1", "executor Late"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_crash_between_the_branch_and_the_files_is_finished_by_whoever_comes_next() {
    for is_power_cut in [false, true] {
        let project = Project::new(&tasks(1), "finish", json!({}));
        when_the_branch_moves(&project, "touch $OUT/hanging; sleep 600");
        let run = project.start_until_hanging(&["run", "--jobs=2"]);
        if is_power_cut {
            crate::resume::cut_power(&project);
            project.write("Task_1.txt", "written since");
        }
        run.kill();
        let text = project.run(&["run", "--jobs=2"]).exits(0).text();
        assert_eq!((project.calls().len(), project.subjects().len(), project.status()), (1, 1, String::new()));
        let copies = text.lines().find_map(|line| Some(line.split_once("this replaced are in ")?.1));
        let copy = copies.map(|folder| std::fs::read_to_string(format!("{folder}/Task_1.txt")).unwrap());
        assert_eq!(copy.as_deref(), is_power_cut.then_some("written since"));
    }
}

#[test]
fn nothing_lands_while_the_user_is_in_a_merge() {
    let agent = "finish; cd \"$REPO\"; git rev-parse HEAD >.git/MERGE_HEAD";
    let project = Project::new(&tasks(1), agent, json!({})).with_env(CLOCK, crate::agent_calls::EVENING);
    project.run(&["run", "--jobs=2"]).exits(3).says("waiting for your git merge").says("a git merge is in progress");
    assert!(project.subjects().is_empty());
    project.git(&["merge", "--quit"]);
    project.run(&["run", "--jobs=2"]).exits(0);
    assert_eq!(project.calls().len(), 1);
    assert_eq!(project.subjects().len(), 1);
}

#[test]
fn a_file_of_the_users_is_in_the_way_of_its_own_path_and_of_no_other() {
    for (mine, agents, code) in
        [("a", "mkdir a; touch a/b", 1), ("a/b", "touch a", 1), ("a", "touch ab", 0), ("ab", "touch a", 0)]
    {
        let project = Project::new(&tasks(1), &format!("{agents}; tick"), json!({}));
        project.write(mine, "mine");
        project.run(&["run", "--verify"]).exits(code);
        assert_eq!(project.read(mine), "mine");
    }
}

#[test]
fn a_commit_that_the_user_makes_as_the_branch_moves_undoes_no_task() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    when_the_branch_moves(&project, "cd \"$REPO\"; touch mine; git add mine; git commit -qm Mine");
    project.run(&["run", "--jobs=2"]).exits(0);
    assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 1", "Mine"]);
    assert_eq!(project.files_of("HEAD"), ["mine"]);
    assert_eq!(project.status(), "");
}
