//! `drop`: a gated revert, what stands in its way, and that the task stays out.

use crate::morning::{NIGHT, VERIFIED, checkout, shown};
use crate::support::{Project, json, tasks};
use crate::walk::{count, task, with_plan};
use crate::ways::Way;

fn files_on(project: &Project, branch: &str) -> String {
    project.sh(&format!("git ls-tree --name-only {branch} | grep txt | xargs"))
}

/// Asserts that the drop is refused and changes nothing, and returns the error.
#[track_caller]
fn refusal(project: &Project, name: &str) -> String {
    let state = || (checkout(project), project.git(&["for-each-ref"]));
    let before = state();
    let text = project.run(&["drop", name, "--why", "no"]).exits(1).text();
    assert_eq!(state(), before);
    text[text.find("error: cannot drop").expect(&text)..].to_owned()
}

#[test]
fn a_task_of_any_workflow_is_taken_out_by_a_gated_commit_and_stays_out() {
    for way in Way::ALL {
        for (flags, branch) in [(&[][..], "main"), (&["--branch", "night"], "night")] {
            let gate = "ls >>$OUT/gated; echo . >>$OUT/gated";
            let project = way.project("echo done >work.txt", "echo again >work.txt", json!({"gates": {"test": gate}}));
            let args = [way.args(), flags].concat();
            project.run(&args).exits(0);
            let commit = project.git(&["rev-parse", branch]);
            let before = checkout(&project);
            project.hook("pre-commit", "touch $OUT/hooked");
            project.run(&["drop", &commit, "--why", "Not wanted; fixes #12"]).exits(0).says("Dropped");

            assert_eq!(files_on(&project, branch), "", "{way:?} {branch}");
            assert_eq!(project.files_of(branch), ["work.txt"]);
            assert!(project.has_out("hooked"));
            // In place no closing check follows, and the tree without the work has passed already.
            let was_gated_last = !project.out("gated").rsplit(".\n").nth(1).unwrap().contains("work.txt");
            assert!(was_gated_last || Way::IN_PLACE.contains(&way), "{way:?} {branch}");
            assert_ne!(project.git(&["log", "-1", "--format=%(trailers:key=Agentic-Dropped)", branch]), "");
            assert_eq!(shown(&project, &commit)["reason"], "Not wanted; fixes no. 12");
            assert_eq!(checkout(&project) == before, branch == "night");
            assert_eq!(project.status(), "");
            project.run(&["drop", &commit]).exits(2).says("dropped already");
            if way != Way::Goal {
                project.run(&args).exits(0);
                assert_eq!(count(&project, "executor"), 1, "{way:?} {branch}");
            }
        }
    }
}

#[test]
fn later_work_that_conflicts_fails_or_depends_is_named_and_nothing_changes() {
    let backlog = "- [ ] Lines\n- [ ] Library\n- [ ] A-1 Base\n- [ ] Reword\n- [ ] Caller\n- [ ] Bystander\n\
                   - [ ] Upper\n  Depends on: A-1\n- [b] Waiting\n  Depends on: Bystander\n";
    let script = "if on Reword; then echo other >Lines.txt; fi; finish";
    for args in [&VERIFIED[..], &NIGHT] {
        let gate = "test ! -e Caller.txt || test -e Library.txt";
        let project = Project::new(backlog, script, json!({"gates": {"test": gate}}));
        project.run(args).exits(0);
        for (name, needed_by) in
            [("Lines", "Reword"), ("Library", "Caller"), ("A-1", "Upper"), ("Bystander", "Waiting")]
        {
            let error = refusal(&project, name);
            let named: Vec<&str> = error.lines().filter(|line| line.starts_with("  ")).collect();
            assert!(matches!(named[..], [only] if only.ends_with(needed_by)), "{error}");
        }
        project.run(&["drop", "Caller"]).exits(0);
        project.run(&["drop", "Library"]).exits(0);
    }
}

#[test]
fn a_plans_open_task_that_depends_on_it_is_named_too() {
    let project = with_plan(&(task(1, "") + &task(2, "- **Depends on:** TASK-001")), "", json!({}));
    project.run(&["walk", "--max-tasks=1"]).exits(0);
    assert!(refusal(&project, "TASK-001").contains("TASK-002 Thing 2"));
}

#[test]
fn the_planner_is_told_why_and_cannot_bring_it_back_and_only_an_answer_can() {
    let script = r#"if is planner; then echo '- [ ] (S) task 1.' >>BACKLOG.md; else finish; fi"#;
    let project = Project::new(&tasks(1), script, json!({}));
    project.run(&VERIFIED).exits(0);
    project.run(&["drop", "Task 1", "--why", "We keep one theme"]).exits(0);
    project.sh("rm -r .git/agentic-loop .git/agentic-loop-tree");
    project.run(&["run", "--verify"]).exits(0).says("as you dropped it");
    assert!(project.out("prompt-planner").contains("- \"Task 1\": We keep one theme"));
    assert_eq!(project.read("BACKLOG.md"), "");

    project.write("BACKLOG.md", "- [ ] Task 1\n  My own words.\n");
    project.run(&VERIFIED).exits(0).says("you dropped this task");
    assert!(project.read("BACKLOG.md").starts_with("- [b] Task 1\n  My own words.\n"));
    assert_eq!(count(&project, "executor"), 1);
    project.run(&["answer", "Task 1", "I have changed my mind"]).exits(0);
    project.run(&VERIFIED).exits(0);
    assert!(project.exists("Task_1.txt"));
}

#[test]
fn a_new_clone_drops_from_a_fetched_branch_and_its_next_night_leaves_the_task_out() {
    let project = Project::new(&tasks(2), "finish", json!({}));
    project.run(&NIGHT).exits(0);
    project.sh("git update-ref refs/remotes/origin/night night; git branch -D night; rm -r .git/agentic-loop*");
    project.run(&["drop", "Task 1", "--branch", "day"]).exits(2).says("no branch day");
    project.run(&["drop", "Task 1", "--branch", "night"]).exits(0);
    project.run(&NIGHT).exits(0);
    // Nor does a night on a new branch, which begins with the user's backlog.
    project.run(&["run", "--executor-only", "--branch", "other"]).exits(0);
    assert_eq!((files_on(&project, "night"), files_on(&project, "other")), ("Task_2.txt".into(), "Task_2.txt".into()));
}

#[test]
fn a_task_is_dropped_from_the_users_branch_once_it_is_merged_in_any_way() {
    for merge in
        ["merge -q --no-edit night", "merge -q --squash night; git commit -q --no-edit", "cherry-pick main..night"]
    {
        let project = Project::new(&tasks(2), "finish", json!({}));
        project.run(&NIGHT).exits(0);
        project.commit("Go on");
        project.sh(&format!("git {merge}"));
        project.write("mine.md", "not committed");
        project.run(&["drop", "Task 1"]).exits(0);
        assert_eq!(files_on(&project, "main"), "Task_2.txt", "{merge}");
        assert_eq!(project.status(), "?? mine.md");
        assert_eq!(shown(&project, "Task 1")["state"], "dropped");
    }
}

#[test]
fn an_agents_own_commits_go_with_its_task() {
    let script = "echo part >part-$file; git add part-$file; git commit -qm Part; finish";
    let project = Project::new(&tasks(2), script, json!({}));
    project.run(&["run", "--executor-only"]).exits(0);
    project.run(&["drop", "Task 1"]).exits(0);
    assert_eq!(files_on(&project, "main"), "Task_2.txt part-Task_2.txt");
}

#[test]
fn a_redo_takes_the_work_out_and_lists_the_task_again_with_the_note() {
    for (args, branch) in [(&VERIFIED[..], "main"), (&NIGHT, "night")] {
        let project = Project::new("- [ ] Task 1\n  Details.\n", "finish", json!({}));
        project.run(args).exits(0);
        project.run(&["drop", "Task 1", "--redo", "--why", "Smaller"]).exits(0).says("does it again");
        assert_eq!(files_on(&project, branch), "");
        project.run(args).exits(0);
        let prompt = project.out("prompt-executor");
        assert!(prompt.contains("Details.\n  Redo: ") && prompt.contains("Smaller"), "{prompt}");
        assert_eq!(files_on(&project, branch), "Task_1.txt");
        assert_eq!(shown(&project, "Task 1")["state"], "done");
    }
}

#[test]
fn a_drop_that_is_interrupted_or_killed_is_made_by_the_same_command() {
    for signal in ["TERM", "KILL"] {
        let gate = "if [ -e $OUT/armed ] && [ ! -e Task_1.txt ]; then rm $OUT/armed; touch $OUT/hanging; sleep 600; fi";
        let project = Project::new(&tasks(2), "finish", json!({"gates": {"test": gate}}));
        project.run(&VERIFIED).exits(0);
        project.touch_out("armed");
        let drop = project.start_until_hanging(&["drop", "Task 1"]);
        project.run(&["drop", "Task 2"]).exits(5);
        drop.signal(signal);
        drop.finish();
        if signal == "TERM" {
            assert_eq!(project.status(), "");
        }
        project.run(&["drop", "Task 1"]).exits(0);
        assert_eq!((files_on(&project, "main"), project.status()), ("Task_2.txt".into(), String::new()), "{signal}");
    }
}

#[test]
fn a_walks_task_is_redone_by_the_command_that_the_drop_prints() {
    let project = with_plan(&task(1, ""), "", json!({}));
    project.run(&["walk"]).exits(0);
    project.run(&["drop", "TASK-001", "--redo", "--why", "Smaller"]).exits(0).says("agentic-loop walk --from TASK-001");
    project.run(&["walk", "--from", "TASK-001"]).exits(0);
    assert!(project.out("prompt-executor").contains("Smaller"));
    assert_eq!(files_on(&project, "main"), "Thing_1.txt");
}

#[test]
fn a_goals_planner_and_the_report_know_of_a_drop() {
    let project = with_plan("", "", json!({}));
    project.run(&["goal", "Add themes"]).exits(0);
    project.run(&["drop", "themes", "--redo"]).exits(2).says("cannot be redone");
    project.run(&["drop", "themes", "--why", "One is enough"]).exits(0);
    project.run(&["report", "-o", project.outside("out/report.md").to_str().unwrap()]).exits(0);
    assert!(project.out("report.md").contains("| dropped |"), "{}", project.out("report.md"));
    project.run(&["goal", "Add fonts"]).exits(0);
    assert!(project.out("prompt-planner").contains("\"Add themes\": One is enough"));
}

#[test]
fn it_needs_neither_a_config_nor_an_agent_and_suits_a_hook_that_limits_lines() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    project.run(&VERIFIED).exits(0);
    project.sh("git rm -q AgenticLoop.config.json; git commit -qm 'Do without'");
    project.hook("commit-msg", "! grep -q '.\\{73\\}' \"$1\"");
    let why = "a reason that is long enough to need wrapping ".repeat(4);
    let project = project.with_env("PATH", "/usr/bin:/bin");
    project.run(&["drop", "Task 1", "--why", &why]).exits(0);
    assert_eq!(shown(&project, "Task 1")["reason"], why.trim());
}
