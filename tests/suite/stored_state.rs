//! What a release stored, every later one must open. `tests/fixtures/state-1` is never regenerated.
//!
//! It holds one unfinished run of each workflow: `agentic-loop` is its state folder, `agentic-loop-tree` its record of
//! the working tree, `files` what was uncommitted, and `history.txt` the repository as `git fast-export` wrote it.
//! `jobs` is a `run --jobs 3` that lost power. It also has its linked worktrees, and the objects that no ref held.
//!
//! `in-place`, `branch-jobs` and `morning` are from the release after that. Each is the disk as it was: `repo` is the
//! checkout and `state` the user's state folder. A `.git` is called `dot-git` there, and has its objects in one pack.

use std::fs;

use crate::support::{CLOCK, Project, json};
use crate::walk::roles;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state-1");

fn restored(workflow: &str, agent: &str) -> Project {
    let project = Project::empty();
    let script = r#"umask 022; git fast-import --quiet <"$0/history.txt" && git reset -q --hard &&
        cp -r "$0"/agentic-loop "$0"/agentic-loop-tree .git/ && cp -r "$0"/files/. ."#;
    assert!(project.command("sh").args(["-c", script, &format!("{FIXTURES}/{workflow}")]).status().unwrap().success());
    project.agent("agent", agent);
    project
}

fn restored_with_worktrees(agent: &str) -> Project {
    let project = Project::empty();
    let script = r#"umask 022; git fast-import --quiet <"$0/history.txt" && git reset -q --hard &&
        git unpack-objects -q <"$0/unreferenced.pack" && state=$HOME/.local/state/agentic-loop && mkdir -p "$state" &&
        cp -r "$0"/agentic-loop "$0"/agentic-loop-tree .git/ && cp -r "$0"/git-worktrees .git/worktrees &&
        cp -r "$0"/worktrees "$state" && for tree in "$state"/worktrees/*; do mv "$tree/dot-git" "$tree/.git"; done &&
        grep -rlZ -e @REPO@ -e @HOME@ .git "$state" | xargs -0 sed -i "s#@REPO@#$REPO#g; s#@HOME@#$HOME#g""#;
    assert!(project.command("sh").args(["-c", script, &format!("{FIXTURES}/jobs")]).status().unwrap().success());
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 4);
    project.agent("agent", agent);
    project.touch_out("go");
    project
}

fn restored_from_disk(name: &str, agent: &str) -> Project {
    let project = Project::empty().with_env("FIXTURE", &format!("{FIXTURES}/{name}"));
    project.sh(
        r#"umask 022; rm -r .git; cp -r "$FIXTURE"/repo/. .; state=$HOME/.local/state/agentic-loop; mkdir -p "$state"
        [ ! -d "$FIXTURE"/state ] || cp -r "$FIXTURE"/state/. "$state"
        grep -rlIZ -e @REPO@ -e @HOME@ . "$state" | xargs -0r sed -i "s#@REPO@#$REPO#g; s#@HOME@#$HOME#g"
        find . "$state" -name dot-git | while read -r folder; do
            git=${folder%dot-git}.git; mv "$folder" "$git"; mkdir -p "$git"/{objects,refs}
            git --git-dir="$git" unpack-objects -q <"$git"/objects.pack
        done; git update-index -q --refresh"#,
    );
    project.agent("agent", agent);
    project.touch_out("go");
    project
}

/// Task 1 had landed. The agent of Task 2 had made a commit and a further edit when the power went.
#[test]
fn a_verified_run_that_was_killed_in_place_is_taken_up_whole() {
    let project = restored_from_disk("in-place", "finish");
    let id = project.newest_run()["id"].clone();
    project.run(&["run"]).exits(0);
    assert_eq!(project.calls(), ["executor Task 2", "executor Task 3"]);
    assert_eq!(project.subjects().len(), 3);
    assert_eq!(project.files_of("main~"), ["BACKLOG.md", "Task_2.txt", "half", "notes.txt"]);
    assert_eq!(project.read("notes.txt"), "notes\nbegun\n");
    assert_eq!((&project.newest_run()["id"], project.status()), (&id, String::new()));
}

#[test]
fn such_a_branch_is_merged_with_its_blocked_tasks_and_its_answer() {
    let project = restored_from_disk("morning", "finish");
    project.run(&["merge"]).exits(0);
    assert_eq!(project.sh("echo Task_*; git status --short; git branch"), "Task_1.txt\n* main");
    project.run(&["show", "Task 3"]).exits(0).says("Too loud");
    project.run(&["show", "Task 4"]).exits(0).says("locked");
    project.run(&["run", "--branch", "night"]).exits(0);
    assert_eq!(project.calls(), ["executor Task 2"]);
    assert!(project.out("prompt-executor").contains("Use teal"));
}

/// Task 1 had landed, 2 was half done, 3 was being gated, the agent of 4 had ticked and committed, and 5 had begun.
#[test]
fn a_killed_parallel_run_on_a_branch_is_taken_up_whole() {
    let project = restored_from_disk("branch-jobs", "finish");
    let id = project.newest_run()["id"].clone();
    project.run(&["run", "--branch", "night", "--jobs", "3"]).exits(0);
    let mut calls = project.calls();
    calls.sort();
    assert_eq!(calls, ["executor Task 2", "executor Task 5"]);
    assert_eq!(project.sh("git ls-tree --name-only night | grep -c -e Task_ -e half"), "6");
    assert_eq!(project.git(&["rev-list", "--count", "main..night"]), "5");
    assert_eq!((&project.newest_run()["id"], project.status()), (&id, String::new()));
    assert_eq!(project.parked(), Vec::<String>::new());
}

/// Task 1 had landed, 2 had asked and been answered, 3 had been dropped, and 4 was blocked.
#[test]
fn a_branch_keeps_its_blocked_task_its_answer_and_its_drop() {
    let project = restored_from_disk("morning", "finish");
    project.run(&["show", "Task 3"]).exits(0).says("Too loud");
    project.run(&["show", "Task 4"]).exits(0).says("locked");
    project.run(&["run", "--branch", "night"]).exits(0);
    assert_eq!(project.calls(), ["executor Task 2"]);
    assert!(project.out("prompt-executor").contains("Use teal"));
    assert_eq!(
        project.sh("git ls-tree --name-only night | grep -e Task_ -e draft | xargs"),
        "Task_1.txt Task_2.txt draft"
    );
}

/// Task 1 had landed, 2 was half done, 3 was being gated, and the agent of 4 had ticked and committed.
#[test]
fn a_parallel_run_stored_in_format_1_is_taken_up_with_its_linked_worktrees() {
    for mode in ["--jobs=3", "--verify"] {
        let project = restored_with_worktrees("echo \"$AGENTIC_TASK\" >$file; tick");
        let id = project.newest_run()["id"].clone();
        project.run(&["run", mode]).exits(0);
        let mut calls = project.calls();
        calls.sort();
        assert_eq!(calls, ["executor Task 2", "executor Task 5"], "{mode}");
        assert_eq!(project.subjects().len(), 5);
        assert!((1..=5).all(|number| project.read(&format!("Task_{number}.txt")) == format!("Task {number}\n")));
        assert_eq!(project.read("half"), "half\n");
        assert_eq!(project.read("notes.txt"), "notes\nbegun\n");
        assert_eq!(project.newest_run()["id"], id);
        assert_eq!(project.status(), "");
        assert_eq!(project.parked(), Vec::<String>::new());
        crate::parallel::assert_tidy(&project);
        assert_eq!(fs::read_dir(project.outside("home/.local/state/agentic-loop/worktrees")).unwrap().count(), 0);
    }
}

#[test]
fn every_run_stored_in_format_1_is_shown_whole() {
    for (workflow, state, done, mention) in [
        ("run", "interrupted", 1, "Task 1"),
        ("walk", "failed", 1, "Thing 2"),
        ("goal", "interrupted", 0, "Export notes"),
        ("watch", "interrupted", 0, "saw the first pass"),
    ] {
        let project = restored(workflow, "");
        let run = project.newest_run();
        assert_eq!(
            [&run["workflow"], &run["state"], &run["tasksDone"]],
            [&json!(workflow), &json!(state), &json!(done)]
        );
        let journal = format!("{FIXTURES}/{workflow}/agentic-loop/runs/{}/journal.jsonl", run["id"].as_str().unwrap());
        let events = fs::read_to_string(journal).unwrap().matches("\"event\":").count();
        let logs = project.run(&["logs", "--json"]).exits(0);
        assert_eq!((logs.stdout.lines().count(), logs.events("unknown").len()), (events, 0), "{workflow}");
        project.run(&["report", "--output", "../report.html"]).exits(0);
        assert!(fs::read_to_string(project.outside("report.html")).unwrap().contains(mention), "{workflow}");
    }
}

/// Verified, with three tasks, and killed while the second one's gate ran.
#[test]
fn a_run_stored_in_format_1_resumes_where_it_was() {
    let project = restored("run", "finish");
    let id = project.newest_run()["id"].clone();
    project.run(&["run"]).exits(0);
    assert_eq!(project.calls(), ["executor Task 3"]);
    assert_eq!(project.subjects()[1..], ["agentic-loop: task #2: Task 2", "agentic-loop: task #3: Task 3"]);
    let prompt = project.out("prompt-executor");
    assert!(prompt.contains("- a stored note") && prompt.contains("- a stored instruction"), "{prompt}");
    assert_eq!((&project.newest_run()["id"], project.status()), (&id, String::new()));
}

/// Its second task has both verdicts, and waits for a person.
#[test]
fn a_walk_stored_in_format_1_keeps_its_verdicts() {
    let project = restored("walk", &roles(""));
    project.run(&["walk", "--clear-gate", "TASK-002"]).exits(0);
    assert_eq!((project.calls().len(), project.status()), (0, String::new()));
    assert_eq!(project.subjects(), ["TASK-001: Thing 1", "TASK-002: Thing 2"]);
    let log = project.read("docs/work-log.md").replace("\n  ", " ");
    assert!(log.ends_with("TASK-002: approved with notes · Name it better · walk is self-stop only\n"), "{log}");
}

/// Stopped during the review that followed one repair, with its work on the shelf.
#[test]
fn a_goal_stored_in_format_1_keeps_its_plan_its_verdict_and_its_work() {
    let project = restored("goal", &roles(""));
    project.run(&["goal"]).exits(0);
    assert_eq!(project.calls(), ["reviewer Export notes"]);
    assert!(project.out("prompt-reviewer").contains("Write the stored step"));
    assert_eq!((project.read("export.txt"), project.exists(".agents")), ("executor\nrepairer\n".into(), false));
}

/// Killed in its sleep after one pass.
#[test]
fn a_watch_stored_in_format_1_keeps_its_order_and_its_summaries() {
    let project = restored("watch", r#"answer '{"done": true}'"#);
    let started = project.newest_run()["started"].clone();
    let project = project.with_env(CLOCK, started.as_str().unwrap());
    project.run(&["resume"]).exits(0);
    let prompt = project.out("prompt-watcher");
    for kept in ["Check CI", "every 10m", "Pass 1: saw the first pass", "iteration 2 of 7"] {
        assert!(prompt.contains(kept), "{prompt}");
    }
}

/// The record is named after the 128-bit FNV-1a digest of the project's path.
#[test]
fn trust_stored_in_format_1_still_holds() {
    let project = Project::empty();
    project.agent("claude", "claude_result");
    project.commit("Start");
    project.run(&["run"]).exits(2).says("needs your consent");
    let step = |hash: u128, byte: u8| (hash ^ u128::from(byte)).wrapping_mul((1 << 88) + 0x13b);
    let digest = project.root.to_str().unwrap().bytes().fold(0x6c62272e07bb014262b821756295c58d, step);
    let record = format!("../home/.local/state/agentic-loop/trusted/{digest:032x}.json");
    project.write(&record, json!({"format": 1, "value": project.root}).to_string());
    project.run(&["run"]).exits(0);
}

#[test]
fn a_stored_record_that_does_not_decode_is_named_and_nothing_is_lost() {
    for (workflow, command, folder, from, to) in [
        ("run", "run", "agentic-loop-tree/assignments", r#""isVerified":true"#, r#""isVerified":"yes""#),
        ("run", "run", "agentic-loop-tree/assignments", r#""stage":"land""#, r#""stage":"lend""#),
        ("run", "run", "agentic-loop-tree/custody.json", r#""isHeld":false"#, r#""isHeld":7"#),
        ("run", "run", "agentic-loop/runs", r#""stage":"drain""#, r#""stage":"drown""#),
        ("run", "status", "agentic-loop/runs", r#""state":"running""#, r#""state":"jogging""#),
        ("run", "report", "agentic-loop/runs", r#""subject":"#, r#""topic":"#),
        ("walk", "walk", "agentic-loop-tree/assignments", r#""shown":"#, r#""seen":"#),
        ("goal", "goal", "agentic-loop-tree/assignments", r#""review":"#, r#""revue":"#),
        ("watch", "resume", "agentic-loop/runs", r#""isAutonomous":false"#, r#""isAutonomous":0"#),
    ] {
        let project = restored(workflow, "finish");
        let damage = format!("grep -rlF '{from}' .git/{folder} | xargs sed -i 's/{from}/{to}/g'");
        assert!(project.command("sh").args(["-c", &damage]).status().unwrap().success(), "{from}");
        let files = || project.git(&["ls-files", "--others", "--modified", "--exclude=logs"]);
        let before = files();
        project.run(&[command]).exits(2).says(folder).says("holds a record that cannot be read");
        let shelved = project.git(&["log", "--format=", "--name-only", "--glob=refs/agentic-loop", "--not", "HEAD"]);
        let kept = format!("{}\n{shelved}", files());
        assert!(before.lines().all(|file| kept.lines().any(|it| it == file)), "{from}: {before}");
        assert!(project.calls().is_empty(), "{from}");
    }
}
