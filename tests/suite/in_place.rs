//! The loop has borrowed the user's tree: their stash, commits, branches and ignored files stay whole.

use crate::resume::kill_and_settle;
use crate::support::{Project, json, tasks};
use crate::ways::{Way, is_committed};

const STASH: &str = "echo mine >>README.md; echo loose >loose; git stash -qu -m 'My idea'";
/// The agent says that it is at work, and goes on when the test has made `$OUT/go`.
const PAUSE: &str = "touch $OUT/hanging; await go";

/// Returns false where git is too old to have reftables, and there is nothing to test.
pub fn migrate_to_reftable(project: &Project) -> bool {
    let script = "rm -rf .git/logs; git refs migrate --ref-format=reftable";
    project.command("sh").args(["-c", script]).output().unwrap().status.success()
}

#[track_caller]
fn assert_stash_is_whole(project: &Project) {
    assert_eq!(project.git(&["stash", "list", "--format=%gs"]), "On main: My idea");
    assert!(!is_committed(project, "loose"));
    assert!(!project.git(&["log", "-p", "main", "--", "README.md"]).contains("mine"));
    assert_eq!(project.status(), "");
}

#[test]
fn an_agent_that_pops_the_users_stash_gets_none_of_it_into_a_commit() {
    for way in Way::ALL {
        let project = way.project("git stash; git stash pop; touch work", "true", json!({}));
        project.sh(STASH);
        way.run(&project).exits(0);
        assert!(is_committed(&project, "work"));
        assert_stash_is_whole(&project);
    }
}

#[test]
fn the_stash_is_put_back_without_verification_and_after_a_kill() {
    for ending in ["finish; git add -A; git commit -qm Swept", "hang"] {
        let agent = format!("if once first; then git stash; git stash pop; {ending}; else finish; fi");
        let project = Project::new(&tasks(1), &agent, json!({}));
        project.prepare("touch README.md");
        project.sh(STASH);
        if ending == "hang" {
            kill_and_settle(&project, &["run"]);
        }
        project.run(&["run"]).exits(0).says("it is put back");
        assert_stash_is_whole(&project);
    }
}

#[test]
fn work_that_is_mixed_with_the_users_stash_is_parked() {
    let project = Way::RunInPlace.project("git stash pop; echo agent >>README.md", "true", json!({}));
    project.sh(STASH);
    Way::RunInPlace.run(&project).exits(1).says("it needs README.md");
    assert_stash_is_whole(&project);
}

#[test]
fn an_ignored_file_that_a_failed_task_overwrote_is_put_back() {
    for way in Way::IN_PLACE {
        let work = "cp .env.example .env; rm local/key; touch broken";
        let project = way.project(work, "true", json!({"gates": {"test": "test ! -e broken"}}));
        project.prepare("printf '.env\\nlocal/\\n' >.gitignore; echo example >.env.example; echo secret >.env; mkdir local; echo key >local/key");
        way.run(&project).exits(way.gives_up()).says("put back your .env, local/key");
        assert_eq!(project.sh("cat .env local/key | xargs"), "secret key");
        assert_eq!(project.git(&["log", "--all", "--format=%s", "--", ".env", "local"]), "");
    }
}

#[test]
fn when_such_a_task_lands_or_is_killed_the_users_version_is_kept_and_named() {
    for ending in ["finish", "hang"] {
        let agent = format!("if once first; then echo example >.env; {ending}; else finish; fi");
        let project = Project::new(&tasks(1), &agent, json!({}));
        project.prepare("echo .env >.gitignore; echo secret >.env");
        if ending == "hang" {
            kill_and_settle(&project, &["run"]);
        }
        project.run(&["run"]).exits(0).says(".env changed, which git does not track; your earlier version is in");
        assert_eq!(project.sh("cat .git/agentic-loop-tree/kept/*/.env"), "secret");
    }
}

#[test]
fn a_commit_that_the_user_makes_during_a_task_is_neither_folded_in_nor_dropped() {
    for way in Way::IN_PLACE {
        for (file, code) in [("work", 0), ("broken", way.gives_up())] {
            for then in [
                "true",
                "git add -A; git commit -qm Unjudged",
                "git reset -q --hard HEAD~; git commit -q --allow-empty -m Lost",
            ] {
                let work = format!("{PAUSE}; {then}; touch {file}");
                let project = way.project(&work, "true", json!({"gates": {"test": "test ! -e broken"}}));
                let run = project.start_until_hanging(way.args());
                let mine =
                    project.sh("touch mine; git add mine; git commit -qm Mine; git rev-parse HEAD; touch $OUT/go");
                run.finish().exits(code);
                assert!(project.git(&["rev-list", "main"]).contains(&mine), "{way:?} {file} {then}");
                assert!(!project.subjects().iter().any(|subject| subject == "Unjudged" || subject == "Lost"));
                assert_eq!(is_committed(&project, file), code == 0);
            }
        }
    }
}

#[test]
fn such_a_commit_survives_a_kill_too() {
    let agent = format!(
        "once first && {{ {PAUSE}; touch half; git add half; git commit -qm Unjudged; kill -9 $PPID; sleep 600; }}; finish"
    );
    let project = Project::new(&tasks(1), &agent, json!({})).in_place();
    let run = project.start_until_hanging(&["run", "--verify"]);
    project.sh("touch mine; git add mine; git commit -qm Mine; touch $OUT/go");
    run.finish();
    project.run(&["run", "--verify"]).exits(0);
    assert_eq!(project.subjects(), ["Mine", "agentic-loop: task #1: Task 1"]);
}

#[test]
fn a_commit_that_the_user_makes_during_a_review_is_not_undone() {
    let agent = format!(r#"if is reviewer; then {PAUSE}; answer '{{"verdict": "approved"}}'; else finish; fi"#);
    let project = Project::new(&tasks(1), &agent, json!({"verify": {"enabled": true, "review": true}})).in_place();
    let run = project.start_until_hanging(&["run"]);
    project.sh("touch mine; git add mine; git commit -qm Mine mine; touch $OUT/go");
    run.finish().exits(0).never_says("voids");
    assert_eq!(project.git(&["ls-files", "mine", "Task_1.txt"]), "Task_1.txt\nmine");
}

#[test]
fn without_a_reflog_the_commits_that_are_taken_back_stay_on_a_ref() {
    let project = Project::new(&tasks(1), &format!("{PAUSE}; finish"), json!({})).in_place();
    project.sh("git config core.logAllRefUpdates false; rm -r .git/logs");
    let run = project.start_until_hanging(&["run", "--verify"]);
    let mine = project.sh("git commit -q --allow-empty -m Mine; git rev-parse HEAD; touch $OUT/go");
    run.finish().exits(0).says("without a reflog");
    assert_eq!(project.git(&["rev-parse", &project.parked()[0]]), mine);
}

#[test]
fn when_the_user_switches_branches_the_run_stops_and_both_stay_as_they_are() {
    for way in Way::IN_PLACE {
        let project = way.project(&format!("touch work; {PAUSE}"), "true", json!({}));
        let side = project.sh("git switch -qc side; touch theirs; git add theirs; git commit -qm Side; git rev-parse HEAD; git switch -q main");
        let run = project.start_until_hanging(way.args());
        project.sh("git switch -q side; touch $OUT/go");
        run.finish().exits(3).says("no longer on main");
        assert_eq!(project.git(&["rev-parse", "HEAD"]), side);
        assert_eq!(project.git(&["branch", "--show-current"]), "side");
        project.sh("git switch -q main");
        way.run(&project).exits(0);
        assert!(is_committed(&project, "work"));
        assert!(!is_committed(&project, "theirs"));
    }
}

#[test]
fn when_the_agent_switches_branches_only_its_own_changes_land() {
    for way in Way::ALL {
        let project = way.project("git switch -q side; touch work", "true", json!({}));
        project.sh("git switch -qc side; touch theirs; git rm -q README.md; git add theirs; git commit -qm Side; git switch -q main");
        way.run(&project).exits(0);
        assert_eq!(project.git(&["ls-files", "README.md", "theirs", "work"]), "README.md\nwork");
        assert_eq!(project.status(), "");
    }
}

#[test]
fn what_the_user_does_while_the_gates_run_is_theirs() {
    let gate = "test ! -e Task_1.txt || { touch $OUT/hanging; until [ -e $OUT/go ]; do sleep 0.02; done; }";
    for (act, status) in
        [("echo mine >>notes; touch draft", " M notes\n?? draft"), ("echo mine >>notes; git stash -q", "")]
    {
        let project = Project::new(&tasks(2), "echo \"$PWD\" >$OUT/place; finish", json!({"gates": {"test": gate}}));
        project.prepare("touch notes");
        let run = project.start_until_hanging(&["run", "--verify"]);
        project.sh(&format!("{act}; touch $OUT/go"));
        run.finish().exits(0);
        assert_eq!(project.files_of("HEAD~"), ["BACKLOG.md", "Task_1.txt"], "{act}");
        assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Task_2.txt"], "{act}");
        assert_eq!(project.status(), status);
        assert!(!project.out("place").contains("my repo"));
    }
}

#[test]
fn a_commit_waits_for_the_users_editor_longer_than_for_a_stale_lock() {
    let project = Project::new(&tasks(1), &format!("finish; {PAUSE}"), json!({}));
    project.program("editor", "touch $OUT/go; sleep 7; echo Mine >\"$1\"");
    let run = project.start_until_hanging(&["run"]);
    project.sh("touch mine; git add mine; GIT_EDITOR=editor git commit -q mine");
    run.finish().exits(0);
    assert_eq!(project.subjects(), ["Mine", "agentic-loop: task #1: Task 1"]);
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Task_1.txt"]);
}

#[test]
fn a_cherry_pick_in_progress_is_refused_whichever_way_refs_are_stored() {
    for has_reftable in [false, true] {
        for way in Way::ALL {
            let project = way.project("touch work", "true", json!({}));
            if has_reftable && !migrate_to_reftable(&project) {
                continue;
            }
            project.sh("git switch -qc side; echo a >README.md; git commit -qam A; git switch -q main; echo b >README.md; git commit -qam B
                ! git cherry-pick side");
            way.run(&project).exits(2).says("a git cherry-pick is in progress");
            assert_eq!(project.git(&["rev-parse", "CHERRY_PICK_HEAD"]), project.git(&["rev-parse", "side"]));
        }
    }
}

/// The hook stands for a user who types just after the work has been parked.
#[test]
fn a_rollback_saves_what_the_user_wrote_after_the_work_was_parked() {
    let config =
        json!({"gates": {"test": "! test -e Task_1.txt"}, "verify": {"maxRepairs": 0, "checkout": "in-place"}});
    let project = Project::new(&tasks(1), "finish", config);
    project.prepare("echo old >notes");
    let edit = "[ $1 = committed ] && grep -q parked && mkdir $OUT/once 2>/dev/null || exit 0
        echo mine >new; echo more >>notes; echo also >>Task_1.txt";
    project.hook("reference-transaction", edit);
    project.run(&["run", "--verify"]).exits(1);
    let kept = project.sh("cat new notes 2>/dev/null || true; git log -p --all");
    for line in ["mine", "more", "also"] {
        assert!(kept.lines().any(|kept| kept.trim_start_matches('+') == line), "{line} is lost");
    }
}
