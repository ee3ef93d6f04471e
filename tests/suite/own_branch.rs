//! `--branch`, the project's style of message, and `--focus`.

use crate::support::{Project, json, tasks};
use crate::walk::{count, plain_tasks, with_plan};
use crate::ways::Way;

pub const NIGHT: [&str; 4] = ["run", "--executor-only", "--branch", "night"];

/// Everything about the user's checkout that git can tell.
fn checkout(project: &Project) -> String {
    project.sh("git symbolic-ref HEAD; git rev-parse HEAD; git status --porcelain; git diff HEAD; cat BACKLOG.md; git stash list")
}

pub fn subjects(project: &Project) -> Vec<String> {
    project.git(&["log", "--reverse", "--format=%s", "main..night"]).lines().map(str::to_owned).collect()
}

pub fn add_task(project: &Project, title: &str) {
    project.write("BACKLOG.md", format!("{}- [ ] {title}\n", project.read("BACKLOG.md")));
}

#[test]
fn every_workflow_lands_verified_work_on_the_branch_and_leaves_the_checkout_alone() {
    for way in Way::ALL {
        let project = way.project("echo done >work.txt", "true", json!({"gates": {"test": "test ! -e mine.txt"}}));
        project.write("mine.txt", "not committed");
        let before = checkout(&project);
        let finished = project.run(&[way.args(), &["--branch", "night", "--json"]].concat()).exits(0);
        assert_eq!(finished.events("run-finished")[0]["branch"], "night", "{way:?}");
        assert_eq!((checkout(&project), project.exists("work.txt")), (before, false), "{way:?}");
        assert_eq!((subjects(&project).len(), project.git(&["show", "night:work.txt"]).trim()), (1, "done"));
        assert!(project.git(&["log", "-1", "night"]).contains("Agentic-Proof: green"));
    }
}

#[test]
fn the_users_new_tasks_are_taken_in_and_none_is_done_twice_even_in_a_new_clone() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    add_task(&project, "Uncommitted");
    project.run(&NIGHT).exits(0);
    add_task(&project, "Committed");
    project.commit("Plan more");
    project.run(&NIGHT).exits(0);
    project.sh("rm -r .git/agentic-loop .git/agentic-loop-tree");
    add_task(&project, "Last");
    project.run(&NIGHT).exits(0).says("as done already");
    assert_eq!(project.calls(), ["Task 1", "Uncommitted", "Committed", "Last"].map(|task| format!("executor {task}")));
    assert_eq!(project.git(&["show", "night:BACKLOG.md"]).trim(), "");
}

#[test]
fn a_backlog_that_git_ignores_or_does_not_know_is_taken_in_too() {
    for preparation in ["echo BACKLOG.md >.gitignore", "true"] {
        let project = Project::new("", "finish", json!({}));
        project.prepare(&format!("git rm -q BACKLOG.md; {preparation}"));
        project.write("BACKLOG.md", format!("# Backlog\n\n{}", tasks(2)));
        let before = checkout(&project);
        project.run(&[&NIGHT[..], &["--max-tasks=1"]].concat()).exits(0);
        project.run(&NIGHT).exits(0);
        project.run(&NIGHT).exits(0);
        assert_eq!(
            (project.calls(), checkout(&project)),
            (vec!["executor Task 1".into(), "executor Task 2".into()], before)
        );
    }
}

#[test]
fn tasks_that_the_user_adds_or_removes_during_the_night_count() {
    let project = Project::new(&tasks(2), "on 'Task 1' && touch $OUT/hanging && await go; finish", json!({}));
    let running = project.start_until_hanging(&NIGHT);
    project.write("BACKLOG.md", "- [ ] Task 1\n- [ ] Task 3\n");
    project.touch_out("go");
    running.finish().exits(0);
    assert_eq!(subjects(&project), ["Task 1", "Task 3"]);
}

#[test]
fn a_walk_goes_on_where_the_branch_is_and_follows_the_users_changes_to_the_plan() {
    let project = with_plan(&plain_tasks(2), "", json!({}));
    project.run(&["walk", "--branch=night", "--max-tasks=1"]).exits(0);
    project.write(crate::walk::PLAN, plain_tasks(3));
    project.run(&["walk", "--branch=night"]).exits(0);
    assert_eq!((count(&project, "executor"), subjects(&project).len()), (3, 3));
    assert_eq!(project.read(crate::walk::PLAN), plain_tasks(3));
}

#[test]
fn unfinished_work_stays_with_its_branch_and_a_dated_branch_outlasts_midnight() {
    let script = "echo draft >>draft.txt; once first && hang; finish";
    let project = Project::new(&tasks(1), script, json!({}));
    let dated = ["run", "--executor-only", "--branch", "night-{date}"];
    let project = project.with_env(crate::support::CLOCK, "2030-01-01T12:00:00Z");
    project.start_until_hanging(&dated).kill();
    let project = project.with_env(crate::support::CLOCK, "2030-01-02T12:00:00Z");
    project.run(&dated).exits(0);
    assert_eq!(project.git(&["branch", "--list", "night*"]).trim(), "night-2030-01-01");
    assert_eq!(project.git(&["show", "night-2030-01-01:draft.txt"]).lines().count(), 2);

    let project = Project::new(&tasks(1), script, json!({}));
    project.start_until_hanging(&NIGHT).kill();
    project.run(&["run", "--executor-only", "--verify"]).exits(0);
    assert_eq!(project.read("draft.txt"), "draft\n");
}

#[test]
fn a_branch_that_cannot_be_the_loops_is_refused_before_anything_changes() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    project.run(&["run", "--branch=main"]).exits(2).says("main is checked out");
    project.run(&["run", "--branch=a..b"]).exits(2).says("cannot be a branch's name");
    project.run(&["run", "--branch=main/x"]).exits(2).says("cannot make the branch main/x");
    project.run(&["run", "--branch=night", "--no-verify"]).exits(2);
    project.run(&["run", "--branch=night", "--dry-run"]).exits(0);
    assert_eq!((project.git(&["branch"]).trim(), project.calls().len()), ("* main", 0));
}

#[test]
fn the_agent_is_shown_the_projects_subjects_and_words_the_commit() {
    let reply = "echo 'COMMIT: csv: quote commas'; echo 'WHY: Names were split, see #4.'; echo 'ASSUMED: only commas'";
    let config = json!({"git": {"commitStyle": "project"}, "verify": {"enabled": true, "review": true}});
    let script = format!(r#"is reviewer && answer '{{"verdict":"approved"}}' && exit; finish; {reply}"#);
    let project = Project::new("- [ ] (S) Quote commas\n", &script, config);
    project.git(&["commit", "--allow-empty", "-m", "core: an earlier change"]);
    let finished = project.run(&["run", "--executor-only", "--json"]).exits(0);
    assert!(project.out("prompt-executor").contains("core: an earlier change"));
    assert!(project.out("prompt-reviewer").contains("ASSUMED: only commas"));
    assert_eq!(finished.events("committed")[0]["assumed"], json!(["only commas"]));
    let message = project.git(&["log", "-1", "--format=%B"]);
    let wanted = "csv: quote commas\n\nNames were split, see no. 4.\n\nAssumed: only commas\n\nTask: Quote commas\n\nAgentic-Entry: ";
    assert!(message.starts_with(wanted), "{message}");
}

#[test]
fn the_classic_style_can_be_kept_on_a_branch() {
    let project = Project::new("", "finish", json!({"git": {"branch": "night", "commitStyle": "classic"}}));
    add_task(&project, "Task 1");
    project.run(&["run", "--executor-only"]).exits(0);
    project.sh("rm -r .git/agentic-loop .git/agentic-loop-tree");
    project.run(&["run", "--executor-only"]).exits(0);
    assert_eq!(subjects(&project), ["agentic-loop: task #1: Task 1"]);
}

#[test]
fn the_focus_reaches_every_role() {
    for way in [Way::WalkInPlace, Way::Goal] {
        let project = way.project("echo done >work.txt", "true", json!({}));
        std::fs::write(project.outside("spec.md"), "Only the exporter").unwrap();
        project
            .run(&[way.args(), &["--focus", &format!("@{}", project.outside("spec.md").display())]].concat())
            .exits(0);
        for call in project.calls() {
            let role = call.split(' ').next().unwrap();
            assert!(project.out(&format!("prompt-{role}")).contains("Only the exporter"), "{role}");
        }
        project.run(&[way.args(), &["--focus", "@missing.md"]].concat()).exits(2).says("missing.md");
    }
}

#[test]
fn the_focus_survives_a_resume_and_the_run_stops_when_the_planner_finds_it_met() {
    let script = "is planner && { once plan && echo '- [ ] Export' >>BACKLOG.md || echo 'MET: it exports'; }
        is executor && { once first && hang; finish; }; true";
    let project = Project::new(&tasks(1), script, json!({"intervals": {"maxIterations": 0}}));
    project.start_until_hanging(&["run", "--focus", "Only the exporter"]).kill();
    project.run(&["run"]).exits(0).says("the focus is met");
    for role in ["planner", "executor"] {
        assert!(project.out(&format!("prompt-{role}")).contains("Only the exporter"), "{role}");
    }
    assert_eq!((project.calls()[0].as_str(), count(&project, "planner")), ("planner", 2));
}
