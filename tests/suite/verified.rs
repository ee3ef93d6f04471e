//! Under verification, only a tree that passed becomes a commit.

use crate::support::{Project, Value, json, tasks};

/// One job in the user's tree, and the same in a private repository through the queue.
pub const MODES: [&str; 2] = ["--verify", "--jobs=2"];

pub fn gated(backlog: &str, agent: &str, mut config: Value) -> Project {
    if config["gates"].is_null() {
        config["gates"] =
            json!({"test": "echo ran >>$OUT/gates; if [ -e broken ]; then echo 'it is broken'; exit 1; fi"});
    }
    Project::new(backlog, agent, config)
}

#[test]
fn a_claim_of_success_counts_for_nothing_while_a_gate_is_red() {
    for mode in MODES {
        let agent = "if on 'Task 1'; then date +%s%N >>broken; echo $AGENTIC_MODEL >>$OUT/models; tick; git add -A; git commit -qm Done; else finish; fi";
        let project = gated(&tasks(2), agent, json!({"models": {"planner": "big", "executor": "small"}}));
        project.run(&["run", mode]).exits(1).says("the test gate fails, after 2 repairs");
        assert_eq!(project.out("models"), "small\nsmall\nbig\n");
        assert!(project.out("prompt-fixer").contains("it is broken"));
        assert_eq!(
            (project.git(&["log", "--format=%s", "--", "broken"]), project.status(), project.subjects().len()),
            (String::new(), String::new(), 2)
        );
        let parked = project.parked();
        assert!(project.read("BACKLOG.md").contains(&format!("`git cherry-pick -n {}`", parked[0])));
        assert_eq!((project.files_of(&parked[0]), parked.len()), (vec!["broken".into()], 1));
    }
}

#[test]
fn a_repair_and_the_agents_commits_fold_into_the_tasks_one_commit() {
    for mode in MODES {
        let agent =
            "if is fixer; then git rm -qf broken; else touch broken; finish; git add -A; fi; git commit -qm Mine; true";
        let project = gated(&tasks(1), agent, json!({}));
        project.run(&["run", mode]).exits(0);
        assert_eq!(
            (project.subjects(), project.files_of("HEAD")),
            (vec!["agentic-loop: task #1: Task 1".into()], vec!["BACKLOG.md".into(), "Task_1.txt".into()])
        );
    }
}

#[test]
fn the_same_failure_with_no_change_ends_the_repairs() {
    let project = gated(&tasks(1), "touch broken; tick", json!({"verify": {"enabled": true, "maxRepairs": 5}}));
    project.run(&["run"]).exits(1);
    assert_eq!(project.calls(), ["executor Task 1", "fixer Task 1"]);
}

#[test]
fn a_gate_that_fails_and_then_passes_is_flaky_and_a_pass_is_not_run_again() {
    let project = gated(
        &tasks(1),
        "is fixer || finish",
        json!({"gates": {"test": "test ! -e Task_1.txt || ! mkdir $OUT/flaked"}}),
    );
    assert_eq!(project.run(&["run", "--verify", "--json"]).exits(0).says("flaky").events("gate-flaky").len(), 1);
    let project =
        gated(&tasks(3), "if on 'Task 2'; then tick; echo 'NO CHANGE: it is there'; else finish; fi", json!({}));
    project.run(&["run", "--verify", "--max-tasks", "2"]).exits(0);
    project.run(&["run", "--verify"]).exits(0);
    // The parent, two tasks that change something, and each run's closing check.
    assert_eq!(project.out("gates").lines().count(), 5);
}

#[test]
fn an_agent_cannot_move_the_goalposts() {
    for mode in MODES {
        for cheat in ["echo >>spec/a.txt", "git rm -q spec/a.txt", "touch spec/new", "echo >>AgenticLoop.config.json"] {
            let project = gated(
                &tasks(1),
                &format!("is fixer || {{ {cheat}; finish; }}"),
                json!({"verify": {"protect": ["spec/**"]}}),
            );
            project.write("spec/a.txt", "a");
            project.commit("Spec");
            project.run(&["run", mode]).exits(1).says("which no task may change");
            assert_eq!(
                (project.files_of("HEAD"), project.status()),
                (vec!["BACKLOG.md".into()], String::new()),
                "{cheat}"
            );
        }
    }
}

#[test]
fn edits_to_other_entries_are_undone_and_added_tasks_are_kept() {
    for mode in MODES {
        let agent = r#"if on 'Task 1'; then printf -- '- [x] Task 1\n- [x] Task 2\n- [ ] Extra\n' >BACKLOG.md; touch broken; else finish; fi"#;
        let project = gated(&tasks(3), agent, json!({}));
        project.run(&["run", mode]).exits(1).says("edited other tasks' entries, which was undone");
        assert!(["Task_2.txt", "Task_3.txt", "Extra.txt"].iter().all(|file| project.exists(file)), "{mode}");
    }
}

#[test]
fn what_a_gate_or_a_hook_reformats_is_adopted_and_gated_again() {
    let format = "if grep -qs ugly code; then echo neat >code; fi";
    for mode in MODES {
        for (gate, hook) in [
            (format, "true".to_owned()),
            ("true", format!("{format}; git add -u")),
            ("true", format.to_owned()),
            ("true", format!("! grep -qs ugly code || {{ {format}; exit 1; }}")),
        ] {
            let project = gated(
                &tasks(1),
                "echo ugly >code; tick",
                json!({"gates": {"test": format!("cat code >>$OUT/seen; date >artefact; {gate}")}}),
            );
            project.hook("pre-commit", &hook);
            project.run(&["run", mode]).exits(0);
            assert_eq!(
                (project.out("seen"), project.git(&["show", "HEAD:code"])),
                ("ugly\nneat\nneat\n".into(), "neat".into()),
                "{mode} {gate} {hook}"
            );
            assert_eq!((project.subjects().len(), project.files_of("HEAD").len(), project.calls().len()), (1, 2, 1));
        }
    }
}

#[test]
fn a_hook_may_reformat_the_backlog() {
    for mode in ["--no-verify", "--verify", "--jobs=2"] {
        let project = gated("# Backlog\n\n- [ ] Task 1\n", "finish", json!({}));
        project.hook("pre-commit", "[ -n \"$(tail -n 1 BACKLOG.md)\" ] || { echo '# Backlog' >BACKLOG.md; exit 1; }");
        project.run(&["run", mode]).exits(0);
        assert_eq!(
            (project.read("BACKLOG.md"), project.status(), project.calls().len()),
            ("# Backlog\n".into(), String::new(), 1),
            "{mode}"
        );
    }
}

#[test]
fn a_reviewer_can_send_work_back_and_cannot_change_it() {
    let agent = r#"case $AGENTIC_ROLE in
        reviewer) if once mute; then echo 'Looks fine.'; elif grep -q '^+better' <<<"$prompt"; then answer '{"verdict": "approved"}'
                  else answer '{"verdict": "blocked", "findings": [{"severity": "major", "text": "make it better"}]}'; fi ;;
        fixer) grep -q 'make it better' <<<"$prompt" && echo better >>$file ;;
        *) finish ;; esac"#;
    let config = json!({"verify": {"enabled": true, "review": true}});
    let project = gated(&tasks(1), agent, config.clone());
    project.run(&["run"]).exits(0);
    assert_eq!(
        project.calls(),
        ["executor", "reviewer", "reviewer", "fixer", "reviewer"].map(|role| format!("{role} Task 1"))
    );
    for reviewer in [
        r#"touch sneaky; answer '{"verdict": "approved"}'"#,
        r#"echo "$prompt""#,
        r#"AGENTIC_REPLY_TAG=x answer '{"verdict": "approved"}'"#,
    ] {
        let project = gated(
            &tasks(1),
            &format!("if is reviewer; then {reviewer}; elif is executor; then finish; fi"),
            config.clone(),
        );
        project.run(&["run"]).exits(1);
        assert!(!project.exists("sneaky") && !project.exists("Task_1.txt"), "{reviewer}");
    }
}

#[test]
fn notes_reach_later_tasks_and_stay_small() {
    let project = gated(
        &tasks(30),
        r#"printf 'NOTE: %s %0300d\n' "$AGENTIC_TASK" 0; echo ${#prompt} >>$OUT/sizes; finish"#,
        json!({}),
    );
    project.run(&["run", "--verify"]).exits(0);
    let sizes: Vec<usize> = project.out("sizes").lines().map(|size| size.parse().unwrap()).collect();
    assert!(project.out("prompt-executor").contains("- Task 29 000") && sizes[29] < sizes[0] + 2200, "{sizes:?}");
}

#[test]
fn the_users_changes_take_no_part_in_a_verdict() {
    let project = gated(&tasks(1), "finish", json!({}));
    project.write("broken", "only mine");
    project.run(&["run", "--verify"]).exits(0).says("private repository");
    assert_eq!((project.status(), project.git(&["worktree", "list"]).lines().count()), ("?? broken".into(), 1));
}

#[test]
fn an_uncommitted_agent_script_is_found_from_a_worktree() {
    let project = gated(&tasks(1), "finish", json!({"engines": {"command": {"argv": ["./my-agent"]}}}));
    std::os::unix::fs::symlink(project.outside("bin/agent"), project.root.join("my-agent")).unwrap();
    project.run(&["run", "--verify"]).exits(0).says("private repository");
    assert_eq!(project.subjects().len(), 1);
}
