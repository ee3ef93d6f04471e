//! What a commit may say in the user's name, and what `walk` must say.

use crate::support::{CONFIG, Config, Project, Value, json, tasks};
use crate::walk::{PLAN, count, plain_tasks, with_plan};
use crate::ways::Way;

const WANTS_SIGN_OFF: &str = r#"grep -q '^Signed-off-by: Test <test@example.com>' "$1""#;
const ACTIVE_TITLE: &str = "Tidy up, closes #2 [skip ci]";

fn messages(project: &Project) -> String {
    project.git(&["log", "--branches", "--format=%B"])
}

fn allow_signing(project: &Project) {
    let mut config: Value = serde_json::from_str(&project.read(CONFIG)).unwrap();
    config["git"]["signOff"] = json!(true);
    project.write(CONFIG, config.to_string());
    project.git(&["commit", "--quiet", "--no-verify", "--message=Allow signing", CONFIG]);
}

#[track_caller]
fn assert_inert(project: &Project) {
    let messages = messages(project);
    assert!(messages.contains("closes no. 2 (skip ci)"), "{messages}");
    assert!(!messages.contains("closes #2") && !messages.contains("[skip ci]"), "{messages}");
}

#[test]
fn a_hook_does_not_get_a_sign_off_unasked() {
    for config in Config::ALL {
        let project = config.project(&tasks(1), "finish");
        project.hook("commit-msg", WANTS_SIGN_OFF);
        project.run(&["run"]).exits(3).says("`git.signOff`");
        project.run(&["doctor"]).exits(1).says("`git.signOff`");
        assert_eq!(project.subjects(), [""; 0]);
    }
}

#[test]
fn every_workflow_keeps_its_work_until_it_may_sign() {
    for way in Way::ALL {
        let project = way.project("touch made", "true", json!({}));
        project.hook("commit-msg", WANTS_SIGN_OFF);
        way.run(&project).exits(3).says("`git.signOff`");
        allow_signing(&project);
        way.run(&project).exits(0);
        let signer = project.git(&["log", "-1", "--format=%(trailers:key=Signed-off-by,valueonly)"]);
        assert_eq!(signer, "Test <test@example.com>");
        assert!(project.exists("made"));
        assert_eq!(count(&project, "executor"), 1);
    }
}

#[test]
fn the_key_signs_without_a_hook() {
    let project = Project::new(&tasks(1), "finish", json!({"git": {"signOff": true}}));
    project.run(&["run"]).exits(0);
    assert!(messages(&project).contains("\nSigned-off-by: Test <test@example.com>\n"));
}

#[test]
fn an_imported_title_is_inert_when_it_is_done_or_blocked() {
    for config in Config::ALL {
        for agent in ["finish", "mark b"] {
            let project = config.project("", agent);
            let issue =
                json!({"id": "bd-7", "title": ACTIVE_TITLE, "status": "open", "priority": 1, "issue_type": "task"});
            std::fs::write(project.outside("out/issues.jsonl"), issue.to_string()).unwrap();
            project.run(&["import", "../out/issues.jsonl"]).exits(0);
            project.prepare("");
            project.run(&["run", "--executor-only"]).exits(0);
            assert_inert(&project);
        }
    }
}

#[test]
fn a_title_is_inert_in_a_walk_a_goal_a_drop_and_a_reworded_message() {
    let plan = plain_tasks(1).replace("Thing 1", ACTIVE_TITLE);
    for rule in ["true", r#"head -1 "$1" | grep -q '^chore: '"#] {
        for args in [&["walk"][..], &["goal", ACTIVE_TITLE]] {
            let project = with_plan(&plan, "", json!({}));
            project.hook("commit-msg", rule);
            project.run(args).exits(0);
            project.run(&["drop", "Tidy up", "--why", "It fixes #2"]).exits(0);
            assert_inert(&project);
        }
    }
}

#[test]
fn the_users_own_prefix_stays_as_it_is() {
    let project = Project::new("- [ ] Fix #2\n", "finish", json!({"git": {"commitPrefix": "bot [skip ci]"}}));
    project.run(&["run"]).exits(0);
    assert_eq!(project.subjects(), ["bot [skip ci]: task #1: Fix no. 2"]);
}

#[test]
fn a_walks_subject_begins_with_the_tasks_id() {
    for config in Config::ALL {
        for branch in [&[][..], &["--branch", "night"]] {
            let project = config.apply_to(with_plan(&plain_tasks(1), "", json!({})));
            project.run(&[&["walk"], branch].concat()).exits(0);
            assert_eq!(project.git(&["log", "--branches", "--format=%s", "--grep=^TASK-"]), "TASK-001: Thing 1");
        }
    }
}

#[test]
fn a_subject_that_the_agent_proposes_follows_the_id() {
    for proposed in ["Make the thing", "TASK-001: Make the thing"] {
        let agent = format!("is executor && touch made && echo 'COMMIT: {proposed}' && exit");
        let project = with_plan(&plain_tasks(1), &agent, json!({"git": {"commitStyle": "project"}}));
        project.run(&["walk"]).exits(0);
        assert_eq!(project.subjects(), ["TASK-001: Make the thing"]);
    }
}

#[test]
fn a_work_log_entry_is_one_line_unless_markdown_is_linted() {
    let reviewer = format!("is reviewer && review approved minor '{}'", "It could be shorter. ".repeat(6));
    for is_linted in [false, true] {
        let project = with_plan(&plain_tasks(1), &reviewer, json!({}));
        if is_linted {
            project.prepare("echo '{}' >.markdownlint.json");
        }
        project.run(&["walk", "--plan", PLAN]).exits(0);
        let log = project.read("docs/work-log.md");
        assert!(log.contains("It could be shorter."), "{log}");
        assert_eq!(log.lines().count() == 1, !is_linted, "{log}");
        assert_eq!(log.lines().all(|line| line.chars().count() <= 80), is_linted, "{log}");
    }
}
