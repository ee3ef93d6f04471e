//! The night after: a branch that follows its base, and tasks that are paid for once.

use crate::morning::shown;
use crate::own_branch::{NIGHT, add_task, subjects};
use crate::pull_request::on_day;
use crate::support::{Project, in_time, json, tasks, until};
use crate::walk::{PLAN, count, plain_tasks, task, with_plan};
use crate::ways::Way;

/// The ways to merge the branch `$B` by hand. The last keeps nothing of the commits' messages.
pub const MERGES: [&str; 4] = [
    "git merge -q --no-ff --no-edit $B",
    "git cherry-pick $(git rev-list --reverse --no-merges HEAD..$B) >/dev/null",
    "git merge -q --squash $B >/dev/null; git commit -q --no-edit",
    "git merge -q --squash $B >/dev/null; git commit -qm 'The night'",
];
const ASKS: &str = "grep -q 'Answer:' $OUT/prompt-executor || { on Ask && echo 'QUESTION: Which?' && exit; }; finish";
/// A fixer that keeps both sides of each conflict.
pub const KEEPS_BOTH: &str = r"sed -i '/^<<<<<<<\|^>>>>>>>/d; /^|||||||/,/^=======/d' $(git grep -l '^<<<<<<<')";

fn merge_by_hand(project: &Project, merge: &str) {
    project.sh(&format!("B=night; {merge}"));
}

fn commit_on_main(project: &Project, script: &str) {
    project.sh(&format!("{script}; git add -A -- . ':!BACKLOG.md'; git commit -qm 'By day'"));
}

/// The reaper gives back git's lock on the index, which the user's next command needs.
fn kill_when_hanging(project: &Project) {
    project.start_until_hanging(&NIGHT).kill();
    until("the reaper is done", || project.processes().is_empty());
}

#[test]
fn every_workflow_works_on_todays_code() {
    for way in [Way::RunAlone, Way::WalkInPrivate, Way::Goal] {
        let project = way.project("cat today.txt >work.txt", "true", json!({}));
        project.sh("git switch -qc night; touch earlier.txt; git add -A; git commit -qm Earlier; git switch -q main");
        commit_on_main(&project, "echo today >today.txt");
        let finished = project.run(&[way.args(), &["--branch=night", "--json"]].concat()).exits(0);
        assert_eq!(project.git(&["show", "night:work.txt"]), "today", "{way:?}");
        assert_eq!(finished.events("run-finished")[0]["base"], json!({"name": "main", "behind": 0, "conflicts": []}));
    }
}

#[test]
fn a_night_with_no_task_catches_up_for_no_agent_and_an_appended_task_makes_no_conflict() {
    let project = Project::new(&tasks(1), "finish", json!({"gates": {"test": "ls >>$OUT/gated"}}));
    project.run(&NIGHT).exits(0);
    project.sh("echo '- [b] Later' >>BACKLOG.md; touch today.txt; git add -A; git commit -qm 'By day'");
    project.run(&NIGHT).exits(0).says("merged main into night").says("agentic-loop merge night");
    assert!(project.out("gated").contains("Task_1.txt\ntoday.txt"));
    project.git(&["merge", "-q", "--ff-only", "night"]);
    assert_eq!((project.read("BACKLOG.md").as_str(), project.calls().len()), ("- [b] Later\n", 1));
}

#[test]
fn a_merged_branch_starts_afresh_although_its_work_was_edited_since() {
    for merge in MERGES {
        let project = Project::new(&tasks(2), "finish", json!({}));
        project.run(&NIGHT).exits(0);
        let old = project.git(&["rev-parse", "night"]);
        commit_on_main(&project, "touch before.txt");
        merge_by_hand(&project, merge);
        commit_on_main(&project, "echo edited >Task_1.txt");
        add_task(&project, "Next");
        project.run(&NIGHT).exits(0).says("night starts afresh at main");
        assert_eq!((subjects(&project), project.calls().len()), (vec!["Next".into()], 3), "{merge}");
        assert_ne!(project.git(&["for-each-ref", "--contains", &old]), "", "{merge}");
    }
}

#[test]
fn a_squash_during_the_night_leaves_the_branch_with_what_came_after_it() {
    let project = Project::new(&tasks(2), "on 'Task 2' && touch $OUT/hanging && await go; finish", json!({}));
    let running = project.start_until_hanging(&NIGHT);
    merge_by_hand(&project, MERGES[3]);
    commit_on_main(&project, "echo edited >Task_1.txt");
    project.touch_out("go");
    running.finish().exits(0);
    assert_eq!(subjects(&project), ["Task 2"]);
    assert_eq!(project.sh("git show night:Task_1.txt night:BACKLOG.md"), "edited");
}

#[test]
fn a_commit_that_the_base_has_amended_does_not_come_back() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    commit_on_main(&project, "touch mistake.txt");
    project.run(&NIGHT).exits(0);
    project.sh("git mv mistake.txt right.txt; git commit -q --amend --no-edit");
    project.run(&NIGHT).exits(0);
    assert_eq!(subjects(&project), ["Task 1"]);
    assert_eq!(project.sh("git ls-tree --name-only night | grep txt | xargs"), "Task_1.txt right.txt");
}

#[test]
fn a_task_is_paid_for_once_wherever_it_is_listed_and_is_new_when_it_is_written_anew() {
    let backlogs = [
        ("", "git commit -qam Plan"),
        ("", "true"),
        ("git rm -q BACKLOG.md", "true"),
        ("git rm -q BACKLOG.md; echo BACKLOG.md >.gitignore", "true"),
    ];
    for (round, (preparation, after_writing)) in backlogs.into_iter().enumerate() {
        for (merge, removal) in [(MERGES[round], "true"), (MERGES[3], "git branch -qD night")] {
            let project = Project::new("# Backlog\n", "finish", json!({}));
            project.prepare(preparation);
            let write = format!("echo '- [ ] Tidy' >>BACKLOG.md; {after_writing}");
            project.sh(&write);
            project.run(&NIGHT).exits(0);
            merge_by_hand(&project, &format!("{merge}; {removal}"));
            project.run(&NIGHT).exits(0);
            assert!(project.calls().len() == 1 && !project.read("BACKLOG.md").contains("Tidy"), "{write}; {merge}");
            project.sh(&write);
            project.run(&NIGHT).exits(0);
            assert_eq!(project.calls().len(), 2, "{write}; {merge}");
        }
    }
}

#[test]
fn a_task_that_is_committed_again_straight_after_the_merge_is_new_and_one_that_a_revert_lists_is_not() {
    for (by_day, calls) in
        [("echo '- [ ] Task 1' >>BACKLOG.md; git commit -qam Again", 2), ("git revert --no-edit HEAD", 1)]
    {
        let project = Project::new(&tasks(1), "finish", json!({}));
        project.run(&NIGHT).exits(0);
        merge_by_hand(&project, &format!("{}; {by_day}", MERGES[3]));
        project.run(&NIGHT).exits(0);
        assert_eq!(project.calls().len(), calls, "{by_day}");
    }
}

#[test]
fn a_stash_or_another_branch_does_not_make_a_finished_task_new() {
    let project = Project::new("# Backlog\n", "finish", json!({}));
    add_task(&project, "Tidy");
    project.run(&NIGHT).exits(0);
    for by_day in
        ["git stash -q", "git stash pop -q; git commit -qam Plan; git switch -qc old HEAD~", "git switch -q main"]
    {
        project.sh(by_day);
        project.run(&NIGHT).exits(0);
    }
    assert_eq!(project.calls().len(), 1);
}

#[test]
fn a_run_on_the_users_branch_or_another_takes_over_from_a_merged_night() {
    for args in [&["run", "--executor-only", "--verify"][..], &["run", "--executor-only", "--branch=other"]] {
        let project = Project::new("# Backlog\n", ASKS, json!({}));
        project.sh("printf -- '- [ ] Tidy\\n- [ ] Ask\\n' >>BACKLOG.md");
        project.run(&NIGHT).exits(0);
        merge_by_hand(&project, &format!("{}; git branch -qD night", MERGES[3]));
        project.run(args).exits(0);
        assert_eq!(project.calls(), ["executor Tidy", "executor Ask"]);
        assert_eq!(shown(&project, "Ask")["state"], "blocked");
    }
}

#[test]
fn the_tasks_of_a_branch_that_was_deleted_unmerged_are_open_again_and_its_tip_is_kept() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    project.run(&NIGHT).exits(0);
    let old = project.sh("git rev-parse night; git branch -qD night");
    project.run(&NIGHT).exits(0);
    assert_eq!(project.calls().len(), 2);
    assert!(project.git(&["for-each-ref", "--contains", &old]).contains("refs/agentic-loop/earlier/"));
}

#[test]
fn a_dated_name_carries_on_from_the_last_night_that_is_not_merged() {
    let project = Project::new("", ASKS, json!({}));
    let dated = ["run", "--executor-only", "--branch", "night-{date}"];
    for (day, title) in [(1, "Ask"), (2, "One"), (3, "Two")] {
        add_task(&project, title);
        on_day(&project, day, &dated).exits(0);
    }
    assert_eq!(project.git(&["log", "--format=%s", "main..night-2030-01-03"]), "Two\nOne");
    project.run(&["answer", "--branch=night-2030-01-01", "Ask", "This"]).exits(0);
    project.run(&["merge"]).exits(0);
    assert_eq!(project.git(&["branch"]), "* main");
    on_day(&project, 4, &dated).exits(0);
    assert_eq!(project.git(&["log", "--format=%s", "main..night-2030-01-04"]), "Ask");
    assert_eq!(project.calls(), ["Ask", "One", "Two", "Ask"].map(|title| format!("executor {title}")));
}

#[test]
fn a_squash_that_keeps_only_its_title_repeats_neither_an_import_nor_a_walk() {
    let project = Project::new("", "finish", json!({}));
    let issues = json!([{"number": 7, "title": "Export", "body": "", "url": "https://example.com/a/b/issues/7"}]);
    std::fs::write(project.outside("issues.json"), issues.to_string()).unwrap();
    project.configure(json!({"sandbox": {"enabled": false}}));
    project.run(&["import", "../issues.json"]).exits(0).says("Added 1 task");
    project.run(&NIGHT).exits(0);
    merge_by_hand(&project, &format!("{}; git branch -qD night; : >BACKLOG.md", MERGES[3]));
    project.run(&["import", "../issues.json"]).exits(0).says("Added 0 tasks");

    for (merge, next) in [(MERGES[2], "--branch=night"), (MERGES[3], "--branch=night"), (MERGES[3], "--verbose")] {
        let project = with_plan(&plain_tasks(2), "", json!({}));
        project.run(&["walk", "--branch=night", "--max-tasks=1"]).exits(0);
        merge_by_hand(&project, &format!("{merge}; git branch -qD night"));
        project.run(&["walk", next]).exits(0);
        assert_eq!(count(&project, "executor"), 2, "{merge}");
    }
}

#[test]
fn a_plan_merges_by_its_ticks_and_an_untracked_one_is_in_no_merges_way() {
    let plan = "- [ ] One\n  - it holds\n- [ ] Two\n  - it holds\n";
    for preparation in ["true".to_owned(), format!("git rm -q --cached {PLAN}; git commit -qm Untrack")] {
        let project = with_plan(plan, "", json!({}));
        project.sh(&preparation);
        project.run(&["walk", "--branch=night", "--max-tasks=1"]).exits(0);
        project.write(PLAN, plan.replacen("holds", "holds well", 1));
        project.sh("git commit -qam Reword --allow-empty");
        project.run(&["walk", "--branch=night"]).exits(0);
        merge_by_hand(&project, MERGES[0]);
        project.run(&["walk"]).exits(0);
        assert_eq!((count(&project, "executor"), count(&project, "fixer")), (2, 0), "{preparation}");
        assert!(project.read(PLAN).contains("holds well"));
    }
}

#[test]
fn a_conflict_and_a_red_merge_go_to_the_fixer_and_peoples_commits_are_not_proved() {
    let gate = "! grep -q '^<<<' Task_1.txt && { test ! -e needs.txt || test ! -e Task_1.txt || test -e fix.txt; }";
    let script = format!(
        "if is fixer; then echo $AGENTIC_REASON >>$OUT/reasons; once first && {KEEPS_BOTH} || touch fix.txt; else finish; fi"
    );
    let project = Project::new(
        &tasks(1),
        &script,
        json!({"gates": {"test": gate}, "verify": {"proof": "enforce", "protect": ["needs.txt"]}}),
    );
    project.prepare("touch Task_1.txt; mkdir tests; printf 'def test_old():\\n    assert 1\\n' >tests/test_old.py");
    project.run(&NIGHT).exits(0);
    commit_on_main(&project, "echo theirs >Task_1.txt; git rm -q tests/test_old.py");
    project.run(&NIGHT).exits(0).says("both sides changed Task_1.txt");
    assert!(project.out("prompt-fixer").contains("By day"));
    commit_on_main(&project, "touch needs.txt");
    project.run(&NIGHT).exits(0).says("the test gate fails");

    assert_eq!((project.out("reasons").as_str(), project.calls().len()), ("conflict\ngate\n", 3));
    assert_eq!(project.git(&["show", "night:Task_1.txt"]), "theirs\nTask 1");
    assert!(project.git(&["log", "-1", "night"]).contains("Agentic-Proof: green"));
    project.run(&["merge"]).exits(0).says("as a whole");
    assert!(project.exists("fix.txt"));
}

#[test]
fn a_fixer_that_deletes_a_test_to_mend_a_merge_is_held_to_the_proof() {
    let script = r#"is fixer && git rm -qf --ignore-unmatch tests/test_old.py; is reviewer && answer '{"verdict":"changes_requested","findings":[{"severity":"blocking","text":"no"}]}'; is executor && finish; true"#;
    let gate = "test ! -e needs.txt || test ! -e Task_1.txt || test ! -e tests/test_old.py";
    let project = Project::new(&tasks(1), script, json!({"gates": {"test": gate}, "verify": {"proof": "enforce"}}));
    project.prepare("mkdir tests; printf 'def test_old():\\n    assert 1\\n' >tests/test_old.py");
    project.run(&NIGHT).exits(0);
    commit_on_main(&project, "touch needs.txt");
    project.run(&NIGHT).exits(3).says("it changes earlier tests");
    assert_eq!(subjects(&project), ["Task 1"]);
}

#[test]
fn a_conflict_that_stays_ends_the_run_with_its_files_and_no_task_works_on_old_code() {
    let by_day = "(cd \"$REPO\"; echo theirs >Task_1.txt; git add -A; git commit -qm 'By day')";
    let project = Project::new(&tasks(2), &format!("is fixer && exit; {by_day}; finish"), json!({}));
    for args in [&["--max-tasks=1", "--json"][..], &["--json"]] {
        let finished = project.run(&[&NIGHT, args].concat()).exits(3).says("both sides changed Task_1.txt");
        assert_eq!(
            finished.events("run-finished")[0]["base"],
            json!({"name": "main", "behind": 1, "conflicts": ["Task_1.txt"]})
        );
    }
    assert_eq!((count(&project, "executor"), subjects(&project)), (1, vec!["Task 1".into()]));
}

#[test]
fn the_branch_holds_only_work_and_the_rest_shows_in_status_and_the_report() {
    let script = format!(
        "is planner && printf -- '- [ ] Needless\\n- [ ] Work\\n- [ ] Later\\n' >>BACKLOG.md && exit
         on Needless && tick && echo 'NO CHANGE: it is so' && exit; {ASKS}"
    );
    let project = Project::new("- [ ] Ask\n", &script, json!({"backlog": {"skipPlannerWhenTasksPending": false}}));
    project.run(&["run", "--branch=night", "--max-tasks=2"]).exits(0);
    assert_eq!((subjects(&project), project.files_of("night")), (vec!["Work".into()], vec!["Work.txt".into()]));
    assert_eq!(shown(&project, "Needless")["proof"]["grade"], "no-change");
    project.run(&["status"]).exits(0).says("blocked   Ask — Which?").says("planned   Later");

    project.run(&["answer", "Ask", "That one"]).exits(0);
    project.run(&["answer", "Ask", "This one"]).exits(0);
    project.run(&["status"]).exits(0).says("answered  Ask");
    project.run(&["report", "--output", "../out/report.md"]).exits(0);
    assert!(project.out("report.md").contains("- Ask (answered)\n- Later (planned)"), "{}", project.out("report.md"));

    project.run(&["drop", "Later", "--why", "Not this year"]).exits(0).says("Withdrew");
    project.write("BACKLOG.md", "- [ ] Ask\n  One more line.\n");
    project.run(&NIGHT).exits(0);
    let prompt = project.out("prompt-executor");
    assert!(
        prompt.contains("One more line.") && prompt.contains("Answer: This one") && !prompt.contains("That one"),
        "{prompt}"
    );
    assert_eq!(subjects(&project), ["Work", "Ask"]);
}

#[test]
fn an_answer_on_a_landed_task_has_the_next_run_build_on_it() {
    for args in [&NIGHT[..], &["run", "--executor-only", "--verify"]] {
        let project = Project::new(&tasks(1), "ls >$OUT/files; finish", json!({}));
        project.run(args).exits(0);
        project.run(&["answer", "Task 1", "Name it --quote"]).exits(0).says("stays");
        project.run(args).exits(0);
        assert!(
            project.out("files").contains("Task_1.txt") && project.out("prompt-executor").contains("Name it --quote")
        );
        assert_eq!(project.calls().len(), 2);
    }
    let project = with_plan(&plain_tasks(1), "is executor && echo more >>work.txt && exit", json!({}));
    project.run(&["walk", "--branch=night"]).exits(0);
    project.run(&["answer", "TASK-001", "Name it --quote"]).exits(0).says("walk --from TASK-001 --branch night");
    project.run(&["walk", "--from=TASK-001", "--branch=night"]).exits(0);
    assert!(project.out("prompt-executor").contains("Name it --quote"));
    assert_eq!(project.git(&["show", "night:work.txt"]), "more\nmore");
}

#[test]
fn what_a_person_took_off_the_branch_stays_out_until_they_answer_it() {
    let removals = ["git branch -f night night~", "git switch -q night; git revert --no-edit HEAD; git switch -q main"];
    for removal in removals {
        let project = Project::new(&tasks(2), "finish", json!({}));
        project.run(&NIGHT).exits(0);
        project.sh(removal);
        project.run(&NIGHT).exits(0);
        assert_eq!((project.calls().len(), &shown(&project, "Task 2")["state"]), (2, &json!("dropped")), "{removal}");
        project.run(&["answer", "Task 2", "After all"]).exits(0);
        project.run(&NIGHT).exits(0);
        assert_eq!(project.git(&["show", "night:Task_2.txt"]), "Task 2");
    }
}

#[test]
fn a_drop_acts_where_the_work_is() {
    for merge in [MERGES[0], MERGES[2], MERGES[3]] {
        let project = Project::new("", "finish", json!({}));
        project.sh("printf -- '- [ ] One\\n- [ ] Two\\n- [ ] Three\\n' >BACKLOG.md");
        project.run(&NIGHT).exits(0);
        merge_by_hand(&project, merge);
        project.run(&["drop", "One"]).exits(0);
        project.run(&["drop", "Two", "--redo", "--why", "Better"]).exits(0);
        assert!(!project.exists("One.txt") && !project.exists("Two.txt"), "{merge}");
        project.run(&NIGHT).exits(0);
        assert_eq!((subjects(&project), project.calls().len()), (vec!["Two".into()], 4), "{merge}");
        project.run(&["drop", "Three"]).exits(0);
        assert!(!project.exists("Three.txt"), "{merge}");
    }
}

#[test]
fn any_task_that_added_a_line_to_the_changelog_can_be_dropped() {
    for (preparation, heading) in [("echo '# Changes' >CHANGELOG.md", "# Changes\n"), ("true", "")] {
        let project = Project::new(&tasks(4), "echo \"- $AGENTIC_TASK\" >>CHANGELOG.md; finish", json!({}));
        project.prepare(preparation);
        project.run(&NIGHT).exits(0);
        project.run(&["drop", "Task 3"]).exits(0);
        project.run(&["drop", "Task 1"]).exits(0);
        project.run(&["merge"]).exits(0);
        assert_eq!(project.read("CHANGELOG.md"), format!("{heading}- Task 2\n- Task 4\n"));
        // Without the task that began the file, the others do not apply, and the branch is merged whole.
        assert!(heading.is_empty() || project.subjects() == ["Task 2", "Task 4"]);
    }
}

#[test]
fn a_task_that_depends_on_a_dropped_one_waits_until_that_is_done_after_all() {
    for args in [&NIGHT[..], &["run", "--executor-only", "--verify"]] {
        let project = Project::new("- [ ] Base\n  Id: A-1\n", "finish", json!({}));
        project.run(args).exits(0);
        project.run(&["drop", "Base"]).exits(0);
        add_task(&project, "Upper\n  Depends on: A-1");
        project.run(args).exits(0).says("waits for \"Base\"");
        assert_eq!(project.calls().len(), 1);
        project.write("BACKLOG.md", "- [ ] Upper\n  Depends on: A-1\n- [ ] Base\n  Id: A-1\n  Redo: after all\n");
        project.run(args).exits(0);
        assert_eq!(project.calls()[1..], ["executor Base", "executor Upper"]);
    }
    let project = with_plan(&task(1, ""), "", json!({}));
    project.run(&["walk"]).exits(0);
    project.run(&["drop", "TASK-001"]).exits(0);
    project.run(&["walk"]).exits(0).says("Dropped: TASK-001").never_says("complete.");
    project.write(PLAN, task(1, "") + &task(2, "- **Depends on:** TASK-001"));
    project.run(&["walk"]).exits(3).says("TASK-002 depends on TASK-001, which you dropped");
    project.run(&["walk", "--from=TASK-001"]).exits(0).says("The plan is complete");
}

#[test]
fn a_branch_remembers_its_base_and_its_focus_until_it_is_merged() {
    let project = Project::new(&tasks(3), "finish", json!({}));
    let one = [&NIGHT[..], &["--max-tasks=1"]].concat();
    project.sh("git branch release; touch unreleased.txt; git add -A; git commit -qm Unreleased");
    project.run(&[&one[..], &["--base=nowhere"]].concat()).exits(2).says("no branch nowhere");
    project.run(&[&one[..], &["--base=release", "--focus=Only the exporter"]].concat()).exits(0);
    project.run(&one).exits(0);
    assert!(project.out("prompt-executor").contains("Only the exporter"));
    assert_eq!(project.git(&["log", "--format=%s", "release..night"]), "Task 2\nTask 1");
    project.sh("git branch -f release night");
    project.run(&one).exits(0);
    assert!(!project.out("prompt-executor").contains("Only the exporter"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_branch_remembers_its_sandbox() {
    let project = Project::new(&tasks(1), "finish", json!({"sandbox": {"write": ["../out"]}}));
    project.run(&[&NIGHT[..], &["--sandbox"]].concat()).exits(0);
    project.run(&NIGHT).exits(0).says("run in the sandbox");
    project.run(&[&NIGHT[..], &["--no-sandbox"]].concat()).exits(0).never_says("run in the sandbox");
    project.run(&NIGHT).exits(0).never_says("run in the sandbox");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_sandboxed_branch_is_mended_and_merged_in_the_sandbox_and_the_hook_sees_the_fixers_edits() {
    let script = format!("if is fixer; then {KEEPS_BOTH}; else finish; fi");
    let gate = "touch \"$REPO/escaped\" 2>/dev/null; true";
    let project = Project::new(&tasks(1), &script, json!({"gates": {"test": gate}, "sandbox": {"write": ["../out"]}}));
    project.run(&[&NIGHT[..], &["--sandbox"]].concat()).exits(0);
    commit_on_main(&project, "echo theirs >Task_1.txt");
    project.hook("pre-commit", "git diff --cached --name-only >>$OUT/hooked");
    project.run(&NIGHT).exits(0);
    assert!(project.out("hooked").contains("Task_1.txt"));
    commit_on_main(&project, "touch later.txt");
    project.run(&["merge"]).exits(0);
    assert_eq!((project.read("Task_1.txt").as_str(), project.exists("escaped")), ("theirs\nTask 1\n", false));
}

#[test]
fn a_file_that_a_person_deleted_stays_only_on_the_fixers_word() {
    let project = Project::new(
        &tasks(1),
        "if is fixer; then once first || echo 'NO CHANGE: it is needed'; else finish; fi",
        json!({}),
    );
    project.prepare("echo old >Task_1.txt");
    project.run(&NIGHT).exits(0);
    commit_on_main(&project, "git rm -q Task_1.txt");
    project.run(&[&NIGHT[..], &["--max-duration=0.001s"]].concat()).exits(3).says("Task_1.txt");
    project.run(&NIGHT).exits(3).says("the fixer has not mended that");
    project.run(&NIGHT).exits(0).says("merged main into night");
    assert_eq!(project.git(&["show", "night:Task_1.txt"]), "old\nTask 1");
}

#[test]
fn work_that_a_kill_interrupted_goes_on_with_todays_code() {
    let project = Project::new(&tasks(1), "touch draft.txt; once first && hang; ls >$OUT/files; finish", json!({}));
    kill_when_hanging(&project);
    commit_on_main(&project, "touch today.txt");
    project.run(&NIGHT).exits(0);
    assert!(project.out("files").contains("draft.txt\ntoday.txt"), "{}", project.out("files"));
}

#[test]
fn a_night_that_was_killed_as_it_closed_does_not_cost_the_next_one_its_tasks() {
    let gate =
        "test -e Task_1.txt && ! mkdir $OUT/gated && mkdir $OUT/closing && touch $OUT/hanging && sleep 600; true";
    let project = Project::new(&tasks(1), "finish", json!({"gates": {"test": gate}}));
    kill_when_hanging(&project);
    add_task(&project, "Next");
    project.run(&NIGHT).exits(0).says("Resuming");
    assert_eq!(subjects(&project), ["Task 1", "Next"]);
}

#[test]
fn a_commit_that_a_kill_kept_out_of_the_record_is_paid_for_once_and_can_be_taken_out() {
    for (by_day, files) in [("git merge -q night", "Task_1.txt"), ("git branch -f night night~", "")] {
        let project = Project::new("", "finish", json!({}));
        add_task(&project, "Task 1");
        let has_landed = "git cat-file -e night:Task_1.txt 2>/dev/null";
        project.hook(
            "reference-transaction",
            &format!("[ $1 = committed ] && {has_landed} && mkdir $OUT/once && touch $OUT/hanging && sleep 600; true"),
        );
        kill_when_hanging(&project);
        project.sh(by_day);
        project.run(&NIGHT).exits(0);
        assert_eq!(
            (project.calls().len(), project.sh("git ls-tree --name-only night | grep txt || true")),
            (1, files.into())
        );
    }
}

#[test]
fn a_time_cap_that_the_machine_slept_through_says_so() {
    let (project, running, cap) = in_time(4, |seconds| {
        let project = Project::new(&tasks(2), "touch $OUT/hanging; await go; finish", json!({}));
        let mut running = project.start(&["run", "--executor-only", &format!("--max-duration={seconds}s")]);
        until("it hangs or ends", || project.has_out("hanging") || running.has_ended());
        project.has_out("hanging").then_some((project, running, seconds))
    });
    running.signal("STOP");
    std::thread::sleep(std::time::Duration::from_secs(cap + 1));
    running.signal("CONT");
    project.touch_out("go");
    running.finish().exits(0).says("the machine was asleep or suspended for");
}
