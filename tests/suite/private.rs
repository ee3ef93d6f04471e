//! With no config the agent works in a private repository, and the user's tree stays the user's.

use crate::support::{CLOCK, CONFIG, Config, Project, Running, json, tasks, until};
use crate::ways::{is_committed, parked_versions};

const HELD: &str = "if once held; then touch $OUT/hanging; await go; fi";
const HITS_A_LIMIT: &str =
    "if once limit; then touch half; echo 'Usage limit reached, resets in 3h' >&2; exit 1; fi; finish";
const AFTER_THE_RESET: &str = "2100-01-01T00:00:00Z";

/// Makes `make test` run this script.
pub fn write_gate(project: &Project, script: &str) {
    project.write("Makefile", "all:\ntest:\n\t@bash check.sh\n.PHONY: all test\n");
    project.write("check.sh", format!("{script}\n"));
}

#[derive(Clone, Copy, Debug)]
enum Site {
    Private,
    Borrowed,
    /// A module's config borrows the tree too.
    Unverified,
}

impl Site {
    const ALL: [Self; 3] = [Self::Private, Self::Borrowed, Self::Unverified];

    fn project(self, agent: &str, gate: &str) -> Project {
        eprintln!("{self:?}");
        let project = Project::new(&tasks(1), agent, json!({}));
        write_gate(&project, gate);
        match self {
            Self::Private => Config::None.apply_to(project),
            Self::Unverified => Config::Module.apply_to(project),
            Self::Borrowed => {
                let project = Config::Short.apply_to(project);
                project.write(CONFIG, json!({"engine": "claude", "verify": {"checkout": "in-place"}}).to_string());
                project.prepare("");
                project
            }
        }
    }
}

#[track_caller]
fn start_until_waiting(project: &Project) -> Running {
    let mut run = project.start(&["run"]);
    until("it waits for the reset", || {
        run.has_ended() || !project.calls().is_empty() && project.newest_run()["state"] == "waiting"
    });
    assert!(!run.has_ended(), "{}", run.finish().text());
    run
}

#[track_caller]
fn assert_only_the_task_landed(project: &Project) {
    assert!(is_committed(project, "Task_1.txt"));
    assert_eq!(project.git(&["log", "--all", "--format=%s", "--", "diary"]), "");
    assert_eq!((project.status(), project.read("diary")), ("?? diary".into(), "mine".into()));
}

#[test]
fn a_file_that_the_user_writes_during_a_call_stays_theirs() {
    for config in Config::VERIFIED {
        let project = config.project(&tasks(1), &format!("{HELD}; finish; git add -A"));
        let run = project.start_until_hanging(&["run"]);
        project.write("diary", "mine");
        project.touch_out("go");
        run.finish().exits(0);
        assert_only_the_task_landed(&project);
    }
}

#[test]
fn a_file_that_the_user_writes_during_a_limit_wait_stays_theirs() {
    for site in Site::ALL {
        for is_killed in [false, true] {
            let project = site.project(HITS_A_LIMIT, "true");
            eprintln!("killed: {is_killed}");
            let run = start_until_waiting(&project);
            project.write("diary", "mine");
            if is_killed {
                run.kill();
                until("the reaper is done", || project.processes().is_empty());
            } else {
                project.run(&["stop"]).exits(0);
                run.finish().exits(130);
            }
            let project = project.with_env(CLOCK, AFTER_THE_RESET);
            project.run(&["run"]).exits(0);
            assert_only_the_task_landed(&project);
            assert!(is_committed(&project, "half"));
        }
    }
}

#[test]
fn the_users_edit_to_unfinished_work_stays_theirs_when_the_loop_is_killed_in_a_limit_wait() {
    for site in [Site::Borrowed, Site::Unverified] {
        let project = site.project(HITS_A_LIMIT, "true");
        let run = start_until_waiting(&project);
        project.write("half", "mine");
        run.kill();
        until("the reaper is done", || project.processes().is_empty());
        let project = project.with_env(CLOCK, AFTER_THE_RESET);
        project.run(&["run"]).exits(1).says("in which you have uncommitted changes");
        assert!(!is_committed(&project, "half"));
        assert_eq!(project.read("half"), "mine");
    }
}

#[cfg(target_os = "linux")]
fn come_back_after_a_power_cut(project: Project, run: Running) {
    crate::resume::cut_power(&project);
    run.finish();
    project.write("diary", "mine");
    // A restart of the machine takes longer than a tick of the file system's clock.
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
    std::fs::File::open(project.root.join("diary")).unwrap().set_modified(later).unwrap();
    let project = project.with_env(CLOCK, AFTER_THE_RESET);
    project.run(&["run"]).exits(0);
    assert_only_the_task_landed(&project);
    assert!(is_committed(&project, "half"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_the_user_writes_after_a_power_cut_in_a_call_stays_theirs() {
    let project = Site::Private.project("if once half; then touch half; hang; fi; finish", "true");
    let run = project.start_until_hanging(&["run"]);
    come_back_after_a_power_cut(project, run);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_the_user_writes_after_a_power_cut_in_a_gate_stays_theirs() {
    let gate = "if [ -e half ] && mkdir $OUT/hanging; then sleep 600; fi";
    for site in [Site::Private, Site::Borrowed] {
        let project = site.project("touch half; finish", gate);
        let run = project.start_until_hanging(&["run"]);
        come_back_after_a_power_cut(project, run);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_the_user_writes_after_a_power_cut_in_a_limit_wait_stays_theirs() {
    for site in Site::ALL {
        let project = site.project(HITS_A_LIMIT, "true");
        let run = start_until_waiting(&project);
        come_back_after_a_power_cut(project, run);
    }
}

#[test]
fn an_edit_and_a_block_that_the_user_makes_during_a_call_both_stand() {
    let project = Config::None.project(&tasks(2), &format!("{HELD}; finish"));
    project.prepare("echo old >notes");
    let run = project.start_until_hanging(&["run"]);
    project.write("notes", "mine\n");
    project.write("BACKLOG.md", "- [b] Task 1\n- [ ] Task 2\n");
    project.touch_out("go");
    run.finish().exits(0);
    assert_eq!((project.read("notes"), project.git(&["show", "main:notes"])), ("mine\n".into(), "old".into()));
    assert_eq!(project.read("BACKLOG.md"), "- [b] Task 1\n");
    assert!(!is_committed(&project, "Task_1.txt") && is_committed(&project, "Task_2.txt"));
    assert_eq!(parked_versions(&project, "Task_1.txt"), "Task 1");
}

#[test]
fn an_ignored_database_is_out_of_the_agents_reach() {
    for config in Config::VERIFIED {
        let project = config.project(&tasks(1), "ls >$OUT/seen; rm -f dev.sqlite; git clean -fdxq; finish");
        project.prepare("echo dev.sqlite >>.gitignore");
        project.write("dev.sqlite", "SQLite format 3\0rows");
        project.run(&["run"]).exits(0);
        assert!(is_committed(&project, "Task_1.txt"));
        assert!(!project.out("seen").contains("dev.sqlite"));
        assert_eq!(project.read("dev.sqlite"), "SQLite format 3\0rows");
    }
}

#[test]
fn a_file_that_is_added_outside_a_sparse_checkouts_cone_lands() {
    for add in ["true", "git add --sparse -A"] {
        let agent = format!("mkdir -p far; echo new >far/new; finish; {add}");
        let project = Site::Private.project(&agent, "test ! -e Task_1.txt || test -e far/new");
        project.prepare("mkdir near far; touch near/old far/old");
        project.git(&["sparse-checkout", "set", "near"]);
        project.run(&["run"]).exits(0);
        assert_eq!(project.calls(), ["executor Task 1"], "{add}");
        assert_eq!(project.git(&["ls-tree", "-r", "--name-only", "main", "far"]), "far/new\nfar/old");
        assert_eq!((project.status(), project.git(&["sparse-checkout", "list"])), (String::new(), "near".into()));
        assert!(!project.exists("far/old"));
    }
}

#[test]
fn several_jobs_or_a_branch_get_clean_gates_though_the_config_says_in_place() {
    let gate = r#"echo "$PWD" >>$OUT/gated; test ! -e scratch"#;
    for (flag, branch) in [("--jobs=2", "main"), ("--branch=night", "night")] {
        let project = Site::Borrowed.project("touch scratch; finish", gate);
        project.prepare("echo scratch >.gitignore; touch scratch");
        project.run(&["run", flag]).exits(0);
        assert_eq!(project.git(&["show", &format!("{branch}:Task_1.txt")]), "Task 1");
        assert_eq!(project.calls(), ["executor Task 1"]);
        let gated = project.out("gated");
        assert!(!gated.is_empty() && gated.lines().all(|folder| project.root.as_os_str() != folder), "{gated}");
    }
}
