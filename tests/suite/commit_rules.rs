//! The loop's own commits keep the project's rules: for messages, and for Markdown.

use crate::support::{json, tasks};
use crate::verified::{MODES, gated};
use crate::walk::{count, plain_tasks, with_plan};
use crate::ways::Way;

/// What commitlint's conventional rules demand.
pub const CONVENTIONAL: &str = r#"head -1 "$1" | grep -qE '^(feat|fix|docs|test|refactor|chore)(\(.+\))?: [^A-Z].*[^.]$' || { echo 'bad subject'; exit 1; }
    ! grep -q '.\{101\}' "$1" || { echo 'too long'; exit 1; }"#;

#[test]
fn a_refused_message_is_reworded_once_and_no_agent_is_asked() {
    for mode in ["--no-verify", "--verify", "--jobs=2"] {
        let backlog = format!(
            "- [ ] Add CSV export.\\n- [ ] Fix {}\\n  Depends on: Add CSV export.\\n",
            "the long bug ".repeat(9).trim()
        );
        let project =
            gated("", &format!("if is planner; then printf -- '{backlog}' >BACKLOG.md; else finish; fi"), json!({}));
        project.hook("commit-msg", CONVENTIONAL);
        let text = project.run(&["run", mode]).exits(0).text();
        let long = "fix: fix the long bug the long bug the long bug the long bug the long";
        assert_eq!(project.subjects(), ["chore: plan, 2 tasks added", "feat: add CSV export", long]);
        assert_eq!(project.git(&["log", "-1", "--format=%b"]).matches("bug").count(), 9);
        assert_eq!((text.matches("refuses the commit message").count(), project.calls().len()), (1, 3));
        assert!(project.parked().is_empty());
    }
}

#[test]
fn the_form_is_the_nearest_one_that_the_hook_accepts() {
    for (rule, expected) in [
        (r#"[ $(head -1 "$1" | wc -c) -le 51 ]"#, "agentic-loop: task #1: Explain the export in the"),
        (r#"head -1 "$1" | grep -q '^\[core\] '"#, "[core] explain the export in the long manual"),
        (r#"head -1 "$1" | grep -q '^[A-Z]'"#, "Explain the export in the long manual"),
        (r#"! grep -qi export "$1""#, "chore: update the project"),
    ] {
        let project = gated("- [ ] Explain the export in the long manual\n", "finish", json!({}));
        project.commit("[core] tidy up");
        project.hook("commit-msg", rule);
        project.run(&["run", "--verify"]).exits(0);
        assert_eq!(project.subjects()[1], expected);
    }
}

#[test]
fn every_workflow_rewords_and_keeps_the_work_if_no_form_is_accepted() {
    for way in Way::ALL {
        let project = way.project("touch made", "true", json!({}));
        project.hook("commit-msg", "echo 'name a ticket'; exit 1");
        way.run(&project).exits(3).says("refuses every form").says("name a ticket");
        project.hook("commit-msg", CONVENTIONAL);
        way.run(&project).exits(0);
        assert!(project.exists("made") && project.subjects()[0].starts_with("chore: "));
        assert_eq!((count(&project, "executor"), count(&project, "fixer"), project.parked()), (1, 0, Vec::new()));
    }
}

#[test]
fn walk_finds_its_done_tasks_by_their_trailer() {
    let project = with_plan(&plain_tasks(3), "", json!({}));
    project.hook("commit-msg", CONVENTIONAL);
    project.run(&["walk", "--max-tasks=2"]).exits(0);
    project.run(&["walk"]).exits(0).says("3 of 3 in all");
    assert_eq!(project.subjects(), ["chore: thing 1", "chore: thing 2", "chore: thing 3"]);
    assert_eq!(project.git(&["log", "-1", "--format=%(trailers:key=Agentic-Task,valueonly)"]), "TASK-003");
    assert_eq!(project.calls().len(), 9);
}

#[test]
fn doctor_tries_the_message_against_the_hook() {
    let project = gated(&tasks(1), "finish", json!({}));
    project.run(&["doctor"]).exits(0).never_says("commit message");
    project.hook("commit-msg", "true");
    project.run(&["doctor"]).exits(0).says("the hook accepts \"agentic-loop: task #1: Add an example\"");
    project.hook("commit-msg", CONVENTIONAL);
    project.run(&["doctor"]).exits(0).says("so the loop writes \"feat: add an example\"");
    project.hook("commit-msg", "echo 'name a ticket'; exit 1");
    project.run(&["doctor"]).exits(1).says("name a ticket");
}

#[test]
fn a_plan_that_a_hook_refuses_goes_to_the_fixer_and_the_run_goes_on() {
    for mode in ["--no-verify", "--verify", "--jobs=2"] {
        let agent = "case $AGENTIC_ROLE in
            planner) echo '- [ ] Mend teh export' >BACKLOG.md ;;
            fixer) echo $AGENTIC_REASON >$OUT/reason; sed -i s/teh/the/ BACKLOG.md ;;
            *) finish ;;
            esac";
        let project = gated("", agent, json!({}));
        project.hook("pre-commit", "! grep teh BACKLOG.md");
        project.run(&["run", mode]).exits(0);
        assert_eq!(project.calls(), ["planner", "fixer", "executor Mend the export"]);
        assert_eq!(project.out("reason"), "hook\n");
    }
}

#[test]
fn the_note_on_a_blocked_task_fits_in_eighty_columns() {
    for mode in MODES {
        let gate = "! grep '.\\{81\\}' BACKLOG.md && test ! -e broken";
        let agent = "is fixer && exit; on 'Task 1' && touch broken; finish";
        let project = gated(&tasks(3), agent, json!({"gates": {"test": gate}}));
        project.run(&["run", mode]).exits(1).says("gave up on 1 task");
        assert_eq!(project.subjects().len(), 3);
        project.assert_every_commit_passes(gate);
    }
}

#[test]
fn where_markdown_is_linted_the_backlog_and_the_work_log_keep_their_shape() {
    let project = gated("# A\n\n- [b] Stuck\n- [ ] One\n\n## B\n\n- [ ] Two\n", "finish", json!({}));
    project.prepare("echo {} >.markdownlint.json");
    project.run(&["run"]).exits(0);
    assert_eq!(project.read("BACKLOG.md"), "# A\n\n- [b] Stuck\n\n## B\n");

    let script = format!("is reviewer && review 'approved with notes' minor '{}'", "use <b> less, ".repeat(12));
    let project = with_plan(&plain_tasks(1), &script, json!({}));
    project.prepare("echo {} >.markdownlint.json");
    project.run(&["walk"]).exits(0);
    let log = project.read("docs/work-log.md");
    assert!(log.starts_with("# Work log\n\n") && log.lines().all(|line| line.chars().count() <= 80), "{log}");
    assert_eq!(log.matches("\\<b>").count(), 12);
}
