//! A fresh clone is somebody else's code: a command that only looks starts nothing that the project names.

use crate::support::{CONFIG, Config, Project, Value, json, tasks};

const LOOKING: [&[&str]; 10] = [
    &["doctor"],
    &["init"],
    &["status"],
    &["report"],
    &["logs"],
    &["show", "Task 1"],
    &["run", "--dry-run"],
    &["walk", "--dry-run"],
    &["goal", "Export", "--dry-run"],
    &["watch", "Check CI", "--dry-run", "--no-sandbox"],
];

/// A project with this config, whose own program `planted-python` leaves a mark.
fn clone_with(config: Value) -> Project {
    let project = Project::new(&tasks(1), "finish", config);
    project.prepare(r#"printf '#!/bin/sh\ntouch "$OUT/started"; exit 1\n' >planted-python; chmod +x planted-python"#);
    project
}

fn doctor_starts_it(project: &Project) -> bool {
    project.sh("rm -f $OUT/started");
    project.run(&["doctor"]);
    project.has_out("started")
}

fn configs_that_name_a_program() -> [Value; 4] {
    [
        json!({"engine": "mine", "engines": {"mine": {"acp": ["./planted-python"]}}}),
        json!({"failover": ["gemini"], "engines": {"gemini": {"acp": ["./planted-python"]}}}),
        json!({"sandbox": {"enabled": false, "wrapper": ["./planted-python"]}}),
        json!({"gates": {"test": "./planted-python -m pytest"}}),
    ]
}

#[test]
fn no_command_that_only_looks_starts_a_program_of_the_config() {
    let planted = "./planted-python";
    let others = json!({
        "engines": {"command": {"argv": [planted]}},
        "parallel": {"setup": planted},
        "git": {"commitGate": planted},
        "goal": {"delegate": planted},
        "notify": {"command": planted},
    });
    for config in configs_that_name_a_program().into_iter().chain([others]) {
        let project = clone_with(config.clone());
        for args in LOOKING {
            project.run(args).never_says("panicked");
            assert!(!project.has_out("started"), "{args:?} with {config}");
        }
    }
}

#[test]
fn doctor_tries_them_while_the_project_is_trusted() {
    for config in configs_that_name_a_program() {
        let project = clone_with(config.clone());
        project.run(&["trust"]).exits(0);
        assert!(doctor_starts_it(&project), "{config}");
        project.run(&["trust", "--revoke"]).exits(0);
        assert!(!doctor_starts_it(&project), "{config}");
    }
}

#[test]
fn doctor_tries_a_config_that_has_been_run_until_it_changes() {
    let project = clone_with(json!({"failover": ["mine"], "engines": {"mine": {"acp": ["./planted-python"]}}}));
    project.run(&["doctor"]).exits(0).says("`agentic-loop trust`").never_says("Ready");
    project.run(&["run"]).exits(0);
    assert!(doctor_starts_it(&project));
    project.write(CONFIG, project.read(CONFIG).replace("planted-python\"", "planted-python\", \"--new\""));
    assert!(!doctor_starts_it(&project));
}

#[test]
fn an_agent_is_asked_about_its_login_where_it_reads_no_settings_of_the_project() {
    for config in Config::ALL {
        let project = config.project(&tasks(1), "finish");
        project.run(&["trust", "--revoke"]).exits(0);
        project.program("claude", "test -e BACKLOG.md && touch $OUT/started; echo 2.1.0");
        project.run(&["doctor"]).says("claude login");
        assert!(!project.has_out("started"));
    }
}
