//! The same command carries on after a kill, a power cut or a stop.

use std::fs;

use crate::support::{Project, Value, json, tasks, until};

pub const HALF_DONE: &str = "if on 'Task 2' && once half; then echo half >half; hang; fi; finish";

pub fn kill_and_settle(project: &Project, args: &[&str]) {
    project.start_until_hanging(args).kill();
    until("the reaper is done", || project.processes().is_empty());
}

/// Kills the loop, its reaper and its agents at one instant.
#[cfg(target_os = "linux")]
pub fn cut_power(project: &Project) {
    for signal in ["STOP", "KILL"] {
        while let ids = project.processes()
            && !ids.is_empty()
        {
            let ids: Vec<String> = ids.iter().map(u32::to_string).collect();
            std::process::Command::new("sh")
                .args(["-c", &format!("kill -s {signal} {} 2>/dev/null", ids.join(" "))])
                .status()
                .unwrap();
            if signal == "STOP" {
                break;
            }
        }
    }
}

#[cfg(target_os = "linux")]
pub fn cut_power_when_hanging(project: &Project, args: &[&str]) {
    let run = project.start_until_hanging(args);
    cut_power(project);
    run.finish();
}

#[test]
fn half_finished_edits_go_to_the_next_attempt_and_the_users_do_not() {
    for mode in ["--no-verify", "--verify"] {
        let project = Project::new(&tasks(3), HALF_DONE, json!({"intervals": {"maxExecutorRetries": 1}}));
        kill_and_settle(&project, &["run", mode]);
        project.write("since.txt", "mine");
        project.write("BACKLOG.md", project.read("BACKLOG.md").replace("Task 3", "Renamed"));
        project.agent("agent", r#"on 'Task 2' && cp $OUT/prompt-executor $OUT/second; finish"#);
        project.run(&["run", mode]).exits(0);
        assert_eq!(
            project.subjects(),
            ["agentic-loop: task #1: Task 1", "agentic-loop: task #2: Task 2", "agentic-loop: task #3: Renamed"]
        );
        assert_eq!(project.files_of("HEAD~"), ["BACKLOG.md", "Task_2.txt", "half"]);
        assert!(project.out("second").contains("still in the tree: half."), "{mode}");
        assert_eq!((project.status(), project.parked()), ("?? since.txt".into(), Vec::new()));
        assert_eq!(project.run(&["status", "--json"]).json()["runs"].as_array().unwrap().len(), 1);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_restart_never_runs_beside_the_old_agent() {
    let agent = "if once first; then trap '' TERM; echo $$ >$OUT/old; hang; fi; grep -qs 'State:.[^Z]' /proc/$(cat $OUT/old)/status && touch $OUT/beside; finish";
    let project = Project::new(&tasks(1), agent, json!({}));
    project.start_until_hanging(&["run"]).kill();
    project.run(&["run"]).exits(0);
    assert!(!project.has_out("beside"));
}

#[test]
fn a_task_that_was_finished_when_the_loop_died_is_not_done_again() {
    let commit = "git add -A; git commit -qm Mine";
    for (mode, agent, gate, hook) in [
        ("--no-verify", "finish; hang".to_owned(), "true", "true"),
        ("--verify", format!("finish; {commit}; hang"), "true", "true"),
        ("--jobs=2", "finish; hang".to_owned(), "true", "true"),
        ("--verify", "finish".to_owned(), "test ! -e Task_1.txt || ! mkdir $OUT/hanging || sleep 600", "true"),
        ("--verify", "finish".to_owned(), "true", "! mkdir $OUT/hanging || sleep 600"),
        ("--no-verify", "finish".to_owned(), "true", "! mkdir $OUT/hanging || sleep 600"),
    ] {
        let project = Project::new(&tasks(1), &agent, json!({"gates": {"test": gate}}));
        project.hook("post-commit", hook);
        project.start_until_hanging(&["run", mode]).kill();
        project.run(&["run", mode]).exits(0);
        assert_eq!(
            (project.calls().len(), project.subjects()),
            (1, vec!["agentic-loop: task #1: Task 1".into()]),
            "{mode} {agent} {hook}"
        );
        assert_eq!((&project.newest_run()["tasksDone"], project.status()), (&json!(1), String::new()));
    }
}

#[test]
fn a_torn_journal_a_deleted_state_folder_and_our_own_stale_lock_do_not_stop_it() {
    let tear = |project: &Project| {
        let journal = project
            .root
            .join(".git/agentic-loop/runs")
            .join(project.newest_run()["id"].as_str().unwrap())
            .join("journal.jsonl");
        fs::write(&journal, [fs::read(&journal).unwrap(), b"{\"format\":1,\"value\":{\"wor\0\0".to_vec()].concat())
            .unwrap();
    };
    let delete = |project: &Project| fs::remove_dir_all(project.root.join(".git/agentic-loop")).unwrap();
    let lock = |project: &Project| project.write(".git/index.lock", "");
    for harm in [tear, delete, lock] {
        let project = Project::new(&tasks(3), HALF_DONE, json!({}));
        kill_and_settle(&project, &["run"]);
        harm(&project);
        project.run(&["run"]).exits(0);
        assert_eq!(
            (project.subjects().len(), project.files_of("HEAD~").len(), project.status()),
            (3, 3, String::new())
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn after_a_power_cut_a_copy_is_parked_and_the_files_are_named() {
    let project =
        Project::new(&tasks(2), &HALF_DONE.replace("hang;", "git add half; git commit -qm Unjudged; hang;"), json!({}))
            .in_place();
    cut_power_when_hanging(&project, &["run", "--verify"]);
    project.run(&["run", "--verify"]).exits(0).says("without a snapshot, so the changes in half");
    assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 1", "agentic-loop: task #2: Task 2"]);
    assert_eq!(project.files_of(&project.parked()[0]), ["half"]);
}

#[test]
fn a_commit_that_the_user_made_since_stays() {
    for agent in [HALF_DONE.to_owned(), HALF_DONE.replace("hang;", "touch $OUT/hanging; kill -TERM $PPID; sleep 600;")]
    {
        let project = Project::new(&tasks(2), &agent, json!({}));
        let run = project.start_until_hanging(&["run", "--verify"]);
        drop(if agent == HALF_DONE { run.kill() } else { run.finish() });
        until("the reaper is done", || project.processes().is_empty());
        project.git(&["commit", "-q", "--allow-empty", "-m", "Mine"]);
        project.run(&["run", "--verify"]).exits(0);
        assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 1", "Mine", "agentic-loop: task #2: Task 2"]);
    }
}

#[test]
fn a_half_finished_file_that_the_user_edited_since_is_theirs() {
    for mode in ["--no-verify", "--verify"] {
        let project = Project::new(&tasks(3), HALF_DONE, json!({}));
        kill_and_settle(&project, &["run", mode]);
        project.write("half", "half\nand mine\n");
        project.run(&["run", mode]).exits(1).says("it needs half");
        assert_eq!((project.read("half"), project.status()), ("half\nand mine\n".into(), "?? half".into()));
        assert!(project.read("BACKLOG.md").starts_with("- [b] Task 2") && project.exists("Task_3.txt"));
    }
}

#[test]
fn an_interrupted_task_that_the_user_rewords_or_withdraws_is_not_taken_for_done() {
    for first in ["hang", "touch $OUT/hanging; echo 'Not logged in' >&2; exit 1"] {
        for (backlog, subject) in [("- [ ] Other\n", "Other"), ("- [ ] Task 1\n  in new words\n", "Task 1")] {
            let project = Project::new(&tasks(1), &format!("if once first; then {first}; fi; finish"), json!({}));
            kill_and_settle(&project, &["run"]);
            project.write("BACKLOG.md", backlog);
            project.run(&["run"]).exits(0);
            assert_eq!(project.subjects(), [format!("agentic-loop: task #1: {subject}")]);
            assert!(project.out("prompt-executor").ends_with(backlog.trim_end()));
        }
    }
}

#[test]
fn a_pending_wait_is_kept() {
    let project = Project::new(&tasks(1), "echo 'Usage limit reached, resets in 3h'; exit 1", json!({}));
    let waits_until = || {
        let run = project.start(&["run"]);
        until("it waits", || project.newest_run()["state"] == "waiting");
        let until: Value = project.newest_run()["waitingUntil"].clone();
        run.kill();
        until
    };
    assert_eq!(waits_until(), waits_until());
    assert_eq!(project.calls().len(), 1);
}

#[test]
fn a_file_that_cannot_be_written_leaves_the_backlog_whole() {
    let backlog = format!("{}{}\n", tasks(2), "filler ".repeat(40_000));
    let project = Project::new(&backlog, "finish", json!({}));
    let limited = project
        .command("bash")
        .args(["-c", "ulimit -f 100; exec \"$0\" run", crate::support::BINARY])
        .output()
        .unwrap();
    assert_eq!(limited.status.code(), Some(1));
    assert!(format!("{limited:?}").contains("cannot write"), "{limited:?}");
    assert_eq!(project.read("BACKLOG.md"), backlog);
    project.run(&["run"]).exits(0);
    assert_eq!(project.subjects().len(), 2);
}

#[test]
fn state_from_a_later_release_is_refused() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    project.write(".git/agentic-loop/runs/x/journal.jsonl", "{\"format\":99,\"value\":{}}\n");
    project.run(&["run"]).exits(2).says("has format 99").says("upgrade");
}

#[test]
fn finished_work_that_the_user_discards_is_done_again_and_work_that_they_commit_is_not() {
    let gate = "test ! -e Task_1.txt || ! mkdir $OUT/hanging || sleep 600";
    for (by_hand, calls) in [
        ("git stash -qu", 2),
        ("git reset -q --hard", 2),
        ("git commit -qam Mine", 1),
        ("echo more >>Task_1.txt; git commit -qam Mine", 1),
    ] {
        let project = Project::new(&tasks(1), "finish", json!({"gates": {"test": gate}})).in_place();
        kill_and_settle(&project, &["run", "--verify"]);
        assert!(project.command("sh").args(["-c", by_hand]).status().unwrap().success());
        project.run(&["run", "--verify"]).exits(0);
        assert_eq!((project.calls().len(), project.read("BACKLOG.md")), (calls, String::new()), "{by_hand}");
        assert!(project.git(&["show", "HEAD:Task_1.txt"]).starts_with("Task 1"), "{by_hand}");
    }
}

#[test]
fn shelved_work_does_not_land_on_a_branch_that_lacks_its_task() {
    let gate = "test ! -e Task_1.txt || ! mkdir $OUT/hanging || sleep 600";
    let project = Project::new(&tasks(1), "finish", json!({"gates": {"test": gate}}));
    kill_and_settle(&project, &["run", "--jobs=2"]);
    project.git(&["switch", "-qc", "other"]);
    project.write("BACKLOG.md", "- [ ] Other\n");
    project.commit("Other work");
    project.run(&["run", "--jobs=2"]).exits(0).says("no longer open");
    assert_eq!(project.subjects(), ["Other work", "agentic-loop: task #1: Other"]);
    assert_eq!(project.files_of(&project.parked()[0]), ["Task_1.txt"]);
}

#[test]
fn iterations_that_were_done_before_a_kill_still_count() {
    let agent = r#"if is planner; then echo "- [ ] Task $(grep -c planner $OUT/calls)" >BACKLOG.md; exit; fi"#;
    let project = Project::new("", &format!("{agent}; {HALF_DONE}"), json!({"intervals": {"maxIterations": 2}}));
    kill_and_settle(&project, &["run"]);
    project.run(&["run"]).exits(0);
    assert_eq!(project.calls(), ["planner", "executor Task 1", "planner", "executor Task 2", "executor Task 2"]);
}
