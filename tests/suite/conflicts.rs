//! Conflicts are resolved, and a task is done again only if that fails.

use crate::goal::with_roles;
use crate::parallel::{assert_tidy, together};
use crate::resume::kill_and_settle;
use crate::support::{Project, Value, json, tasks};
use crate::walk::count;

/// Every task starts before any lands, and runs `edit`.
fn all_at_once(count: usize, edit: &str, fixer: &str, config: Value) -> Project {
    let agent = format!("if is fixer; then {fixer}; exit; fi; {}; {edit}; finish", together(count));
    let project = Project::new(&tasks(count), &agent, config);
    project.prepare("printf 'top\\nnames:\\nend\\n' >shared");
    project
}

const CHANGES_ONE_LINE: &str = r#"sed -i "s/^names:.*/& ${AGENTIC_TASK#Task }/" shared"#;
const RESOLVES: &str = r#"git show HEAD:shared | sed "s/^names:.*/& ${AGENTIC_TASK#Task }/" >shared"#;

fn names(project: &Project) -> String {
    project.sh("sed -n 's/^names: //p' shared | xargs -n1 | sort -n | xargs")
}

#[test]
fn entries_that_tasks_add_to_a_changelog_are_all_kept_in_the_order_of_landing() {
    let edit = r#"printf -- '- %s\n  Thanks.\n' "$AGENTIC_TASK" >>CHANGELOG.md; echo "$AGENTIC_TASK" >>NEWS"#;
    let project = all_at_once(6, edit, "false", json!({"gates": {"test": "! grep '^<<<' CHANGELOG.md"}}));
    project.prepare("echo '# Changes' >CHANGELOG.md");
    project.run(&["run", "--jobs=6"]).exits(0).never_says("conflict").says("both added to CHANGELOG.md");
    let landed: Vec<String> = project.subjects().iter().map(|it| it.rsplit(": ").next().unwrap().to_owned()).collect();
    let entries: String = landed.iter().map(|title| format!("- {title}\n  Thanks.\n")).collect();
    assert_eq!(project.read("CHANGELOG.md"), format!("# Changes\n{entries}"));
    assert_eq!(project.read("NEWS"), landed.join("\n") + "\n");
    assert_eq!(project.calls().len(), 6);
}

#[test]
fn additions_to_code_or_data_at_one_place_go_to_the_fixer() {
    for (path, before, line) in [
        ("settings.py", Some("DEBUG = False\n"), "TIMEOUT = $number"),
        ("text.py", Some("import re\n"), "def clean(): return $number"),
        ("limits.json", Some("{\n"), r#"\"timeout\": $number"#),
        ("VERSION", None, "$number.0"),
    ] {
        let edit = format!(r#"number=${{AGENTIC_TASK#Task }}; echo "{line}" >>{path}"#);
        let project = all_at_once(2, &edit, &format!("echo chosen >{path}"), json!({}));
        before.inspect(|text| project.write(path, text));
        project.prepare("");
        project.run(&["run", "--jobs=2"]).exits(0);
        assert_eq!((project.read(path), count(&project, "fixer")), ("chosen\n".into(), 1), "{path}");
    }
}

#[test]
fn a_line_that_the_user_adds_where_a_task_does_goes_to_the_fixer() {
    let users = r#"(cd "$REPO"; echo 'TIMEOUT = 5' >>shared; git commit -qam Mine)"#;
    let project = all_at_once(1, &format!("{users}; echo 'TIMEOUT = 30' >>shared"), "echo chosen >shared", json!({}));
    project.run(&["run", "--jobs=2"]).exits(0);
    assert_eq!(project.read("shared"), "chosen\n");
}

#[test]
fn the_gates_judge_what_keeping_both_makes() {
    let gate = "[ $(grep -c ^port NEWS) -le 1 ]";
    let config = json!({"gates": {"test": gate}});
    let project = all_at_once(2, r#"echo "port $AGENTIC_TASK" >>NEWS"#, "sed -i '$d' NEWS", config);
    project.prepare("echo News >NEWS");
    project.run(&["run", "--jobs=2"]).exits(0).never_says("conflict");
    assert_eq!(count(&project, "fixer"), 1);
    project.assert_every_commit_passes(gate);
}

#[test]
fn the_users_merge_driver_applies() {
    let project = all_at_once(3, CHANGES_ONE_LINE, "false", json!({}));
    project.program("join-names", r#"sed -i "s/^names:.*/& $(sed -n 's/^names:.* //p' $2)/" $1"#);
    project.git(&["config", "merge.names.driver", "join-names %A %B"]);
    project.prepare("echo 'shared merge=names' >.gitattributes");
    project.run(&["run", "--jobs=3"]).exits(0);
    assert_eq!((names(&project), project.calls().len()), ("1 2 3".into(), 3));
}

#[test]
fn the_fixer_gets_the_markers_and_both_tasks() {
    let fixer = format!("cp shared $OUT/markers; echo $AGENTIC_REASON >$OUT/reason; {RESOLVES}");
    let project = all_at_once(2, CHANGES_ONE_LINE, &fixer, json!({}));
    project.write("BACKLOG.md", "- [ ] Task 1\n  For the first reason.\n- [ ] Task 2\n  For the second reason.\n");
    project.run(&["run", "--jobs=2"]).exits(0);
    assert!(project.out("markers").starts_with("top\n<<<<<<< landed-first\nnames: "));
    assert!(project.out("prompt-fixer").contains("the first reason"));
    assert!(project.out("prompt-fixer").contains("the second reason"));
    assert_eq!(project.out("reason"), "conflict\n");
    assert_eq!((names(&project), count(&project, "executor"), project.parked()), ("1 2".into(), 2, Vec::new()));
    assert_eq!(project.sh("ls *.txt | xargs"), "Task_1.txt Task_2.txt");
    assert_tidy(&project);
}

#[test]
fn a_task_is_done_again_if_the_fixer_leaves_markers_fails_or_drops_the_work() {
    for fixer in ["true", "touch junk", &format!("{RESOLVES}; false"), "git reset -q --hard"] {
        let project = all_at_once(2, CHANGES_ONE_LINE, fixer, json!({"intervals": {"agentRetries": 0}}));
        project.run(&["run", "--jobs=2"]).exits(0).says("doing the task again");
        assert_eq!((names(&project), count(&project, "executor")), ("1 2".into(), 3), "{fixer}");
        assert_eq!(project.sh("git log -p --format= | grep -c -e '<<<<' -e junk || true"), "0");
    }
}

#[test]
fn a_kill_while_the_fixer_resolves_lands_no_marker_and_loses_no_work() {
    let project = all_at_once(2, CHANGES_ONE_LINE, &format!("once kill && hang; {RESOLVES}"), json!({}));
    kill_and_settle(&project, &["run", "--jobs=2"]);
    project.run(&["run", "--jobs=2"]).exits(0);
    assert_eq!((names(&project), count(&project, "executor")), ("1 2".into(), 2));
    assert_eq!(project.sh("git log -p --format= | grep -c '<<<<' || true"), "0");
}

#[test]
fn tasks_whose_conflicts_keep_needing_a_fixer_are_kept_apart() {
    let agent = format!("if is fixer; then {RESOLVES}; exit; fi; {}; {CHANGES_ONE_LINE}; finish", together(4));
    let project = Project::new(&tasks(24), &agent, json!({}));
    project.prepare("echo names: >shared");
    project.run(&["run", "--jobs=4"]).exits(0).says("tasks start one after another");
    assert_eq!((names(&project), count(&project, "executor")), (project.sh("seq 24 | xargs"), 24));
    assert!(count(&project, "fixer") <= 14, "{}", count(&project, "fixer"));
}

#[test]
fn a_goal_that_conflicts_with_the_users_commit_is_resolved_and_verified_again() {
    let script = r#"is executor && echo ours >shared && (cd "$REPO"; echo theirs >shared; git commit -qam 'Rename it')
        is fixer && echo both >shared && exit"#;
    let project = with_roles(script, json!({}));
    project.prepare("echo old >shared");
    project.run(&["goal", "Export"]).exits(0);
    assert!(project.out("prompt-fixer").contains("Rename it"));
    assert_eq!(
        (project.read("shared"), count(&project, "executor"), count(&project, "verifier")),
        ("both\n".into(), 1, 2)
    );
}
