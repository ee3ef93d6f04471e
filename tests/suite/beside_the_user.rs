//! The user works in their checkout while the loop works in private repositories.

use crate::support::{Project, json, tasks, until};
use crate::ways::{Way, is_committed};

/// Holds the gate of the task until the test has made `$OUT/go`.
const HELD_GATE: &str = "test ! -e work || { touch $OUT/hanging; until [ -e $OUT/go ]; do sleep 0.02; done; }";

fn with_held_gate(way: Way) -> Project {
    way.project("touch work", "true", json!({"gates": {"test": HELD_GATE}}))
}

#[test]
fn a_commit_of_the_users_at_any_step_of_a_landing_stands_beside_the_task() {
    let commit = r#"cd "$REPO"; unset GIT_INDEX_FILE GIT_REFLOG_ACTION; touch mine; git add mine; git commit -qm Mine"#;
    // The first comes when the index is written and the branch has yet to move.
    let before = format!(
        r#"case "$*" in *'update-ref -m agentic-loop: land'*) mkdir $OUT/once 2>/dev/null && ({commit}) ;; esac"#
    );
    let after = format!(
        r#"case "$*" in *'update-ref -m agentic-loop: land'*) $real "$@"; mkdir $OUT/once && ({commit}); exit 0 ;; esac"#
    );
    let only_theirs = before.replace("git commit -qm Mine", "git commit -qm Mine mine");
    for act in [before, after, only_theirs] {
        for way in Way::PRIVATE {
            let project = way.project("touch work", "true", json!({"gates": {"test": "true"}}));
            let real = project.sh("command -v git");
            project.program("git", &format!("real={real}\n{act}\nexec $real \"$@\""));
            way.run(&project).exits(0);
            assert!(project.subjects().contains(&"Mine".into()));
            assert_eq!(project.git(&["ls-tree", "--name-only", "main", "mine", "work"]), "mine\nwork");
            assert_eq!(project.status(), "");
            assert_eq!(project.read("BACKLOG.md").is_empty(), way.is_run());
        }
    }
}

#[test]
fn the_loop_waits_while_the_users_editor_holds_the_index() {
    for way in Way::PRIVATE {
        let project = with_held_gate(way);
        project.program(
            "editor",
            "touch $OUT/go; until grep -qs 'holds your index' logs/*/*; do sleep 0.05; done; echo Mine >\"$1\"",
        );
        let run = project.start_until_hanging(way.args());
        project.sh("echo more >>README.md; GIT_EDITOR=editor git commit -qa");
        run.finish().exits(0);
        assert_eq!(project.subjects().len(), 2);
        assert_eq!(project.files_of("main~"), ["README.md"]);
        assert!(is_committed(&project, "work"));
        assert_eq!(project.status(), "");
    }
}

#[test]
fn a_lock_that_nobody_holds_ends_the_run_with_the_work_kept() {
    let agent = "finish; touch \"$REPO/.git/index.lock\"";
    let project =
        Project::new(&tasks(1), agent, json!({})).with_env(crate::support::CLOCK, crate::agent_calls::EVENING);
    project.run(&["run", "--jobs=2"]).exits(3).says("index.lock exists, and no git command is running");
    project.sh("rm .git/index.lock");
    project.run(&["run", "--jobs=2"]).exits(0);
    assert_eq!(project.calls().len(), 1);
}

#[test]
fn the_work_lands_on_its_own_branch_while_the_user_is_on_another() {
    for way in Way::PRIVATE {
        let project = with_held_gate(way);
        let run = project.start_until_hanging(way.args());
        project.sh("git switch -qc side; echo '- [ ] Theirs' >BACKLOG.md; touch mine; git add -A; git commit -qm Side; touch $OUT/go");
        run.finish().exits(0);
        assert!(is_committed(&project, "work"));
        assert!(!is_committed(&project, "mine"));
        assert_eq!(project.git(&["show", "main:BACKLOG.md"]), if way.is_run() { "" } else { "- [ ] Task 1" });
        assert_eq!(project.read("BACKLOG.md"), "- [ ] Theirs\n");
        assert_eq!(project.git(&["branch", "--show-current"]), "side");
        assert_eq!(project.status(), "");
        assert!(!project.exists("work"));
    }
}

#[test]
fn the_user_can_leave_and_come_back_and_no_added_task_is_lost() {
    let backlog = "- [ ] Task 1\n- [ ] Task 2\n  Depends on: Task 1\n- [ ] Task 3\n  Depends on: Task 2\n";
    let agent = r#"touch "$OUT/began-$file"; await "go-$file"; on 'Task 2' && echo '- [ ] Extra' >>BACKLOG.md; finish"#;
    let project = Project::new("", agent, json!({}));
    project.write("BACKLOG.md", backlog);
    project.touch_out("go-Extra.txt");
    let run = project.start(&["run", "--executor-only", "--jobs=2"]);
    until("the first task", || project.has_out("began-Task_1.txt"));
    project.sh("git stash -q; git switch -qc side; touch $OUT/go-Task_1.txt $OUT/go-Task_2.txt");
    until("the third task", || project.has_out("began-Task_3.txt"));
    project.sh("until git switch -q main; do sleep 0.05; done; touch $OUT/go-Task_3.txt");
    run.finish().exits(0);
    assert_eq!(project.sh("ls *.txt | xargs"), "Extra.txt Task_1.txt Task_2.txt Task_3.txt");
    assert_eq!(project.read("BACKLOG.md"), "");
    assert_eq!(project.status(), "");
}

#[test]
fn a_branch_that_is_checked_out_in_another_worktree_is_not_moved_under_it() {
    let project = with_held_gate(Way::RunInPrivate);
    let run = project.start_until_hanging(Way::RunInPrivate.args());
    project.sh("git switch -qc side; git worktree add -q ../other main; touch $OUT/go");
    run.finish().exits(3).says("main is now checked out in");
    assert_eq!(project.git(&["-C", "../other", "status", "--porcelain"]), "");
}

#[test]
fn every_task_that_the_user_appends_in_quick_succession_is_kept() {
    // The agent ticks without replacing the file, as an agent that lost an append would be no fault of the loop's.
    let agent = r#"echo "$AGENTIC_TASK" >$file; on Last && await appended
        perl -e 'open F, "+<", "BACKLOG.md"; $/ = undef; $at = index <F>, "[ ] $ENV{AGENTIC_TASK}\n"; seek F, $at + 1, 0; print F "x"'"#;
    for mode in ["--no-verify", "--verify", "--jobs=4"] {
        let project = Project::new(&(tasks(20) + "- [ ] Last\n"), agent, json!({}));
        project.hook("pre-commit", "sleep 0.02");
        let run = project.start(&["run", "--executor-only", "--max-tasks=28", mode]);
        until("it has begun", || !project.calls().is_empty());
        project.sh("for number in $(seq 60); do echo \"- [ ] Added $number\" >>BACKLOG.md; sleep 0.02; done; touch $OUT/appended");
        run.finish().exits(0);
        let done = project.git(&["ls-files", "Added_*"]);
        let open = project.read("BACKLOG.md");
        let done_numbers = done.lines().map(|file| file.trim_start_matches("Added_").trim_end_matches(".txt"));
        let open_numbers = open.lines().map(|entry| entry.trim_start_matches("- [ ] Added "));
        let mut kept: Vec<usize> = done_numbers.chain(open_numbers).map(|number| number.parse().unwrap()).collect();
        kept.sort();
        assert_eq!(kept, Vec::from_iter(1..=60), "{mode}");
        assert_eq!(done.lines().count(), 7, "{mode}");
        assert_eq!(project.calls().len(), 28, "{mode}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_user_can_collect_garbage_while_work_is_queued_and_after_a_kill() {
    let gate = "ls Task_* | wc -l >>$OUT/depths; ! ls Task_* || until [ -e $OUT/go ]; do sleep 0.02; done";
    for is_killed in [false, true] {
        let project = Project::new(&tasks(3), "finish", json!({"gates": {"test": gate}}));
        let mut run = project.start(&["run", "--jobs=3"]);
        until("all are queued", || project.out("depths").contains('3'));
        if is_killed {
            crate::resume::cut_power(&project);
            run.kill();
            project.sh("git gc -q --prune=now");
            run = project.start(&["run", "--jobs=3"]);
        } else {
            project.sh("git gc -q --prune=now");
        }
        project.touch_out("go");
        run.finish().exits(0);
        assert_eq!(project.subjects().len(), 3);
        assert_eq!(project.calls().len(), 3);
        assert_eq!(project.git(&["fsck", "--no-dangling", "--no-progress"]), "");
    }
}

#[test]
fn a_ref_that_is_locked_for_a_second_is_waited_for_in_any_language_and_ref_format() {
    for (format, lock) in [("files", "refs/heads/main.lock"), ("reftable", "reftable/tables.list.lock")] {
        for mode in ["--no-verify", "--verify", "--jobs=2"] {
            let agent = "finish; touch $OUT/hanging; await go";
            let project =
                Project::new(&tasks(1), agent, json!({})).with_env("LANGUAGE", "de").with_env("LC_ALL", "C.UTF-8");
            if format == "reftable" && !crate::in_place::migrate_to_reftable(&project) {
                continue;
            }
            let run = project.start_until_hanging(&["run", mode]);
            project.sh(&format!("touch .git/{lock} $OUT/go; sleep 1; rm .git/{lock}"));
            run.finish().exits(0);
            assert_eq!(project.subjects().len(), 1, "{format} {mode}");
        }
    }
}
