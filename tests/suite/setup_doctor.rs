//! `doctor`. What it asks the real agent CLIs is tested in `real_clis`.

use crate::setup::on_a_bare_machine;
use crate::support::{CONFIG, Project, Value, json};

/// Each failure as `name: detail; fix`.
#[track_caller]
fn failures(project: &Project) -> Vec<String> {
    let finished = project.run(&["doctor", "--json"]);
    let report = finished.json();
    let failed = report["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
    let text = |check: &Value, key: &str| check[key].as_str().unwrap().to_owned();
    let failed: Vec<_> =
        failed.map(|it| format!("{}: {}; {}", text(it, "name"), text(it, "detail"), text(it, "fix"))).collect();
    finished.exits((!failed.is_empty()).into());
    failed
}

#[track_caller]
fn fails_with(project: &Project, expected: &[&str]) {
    let failed = failures(project);
    assert!(
        failed.len() == expected.len() && failed.iter().zip(expected).all(|(it, part)| it.contains(part)),
        "{failed:#?}"
    );
}

#[test]
fn a_healthy_project_passes_and_nothing_is_run_or_changed() {
    let project =
        Project::new("- [ ] One\n- [b] Two\n", "", json!({"gates": {"test": "touch \"$OUT/gate\""}, "gaets": {}}));
    project.program("agent", "touch \"$OUT/agent\"");
    project.run(&["doctor"]).exits(0).says("1 open, 1 blocked").says("did you mean `gates`").says("Ready");
    assert!(!project.has_out("gate") && !project.has_out("agent") && !project.exists(".git/agentic-loop"));
}

#[test]
fn every_fault_is_listed_at_once_with_its_fix() {
    let config =
        json!({"engine": "codex", "failover": ["pi"], "git": {"push": true}, "gates": {"build": "ninja"}}).to_string();
    let backlog = "- [ ] One\n  Depends on: Two\n- [ ] Two\n  Depends on: One\n";
    let project = on_a_bare_machine(&[(CONFIG, &config), ("BACKLOG.md", backlog)], &[]);
    project.program("codex", "[ \"$1\" = --version ] && echo 0.1.2");
    project.write(".git/MERGE_HEAD", project.git(&["rev-parse", "HEAD"]));
    std::fs::write(project.outside("home/.gitconfig"), "[user]\nuseConfigOnly = true\n").unwrap();
    let fixes = [
        "merge --abort",
        "user.name",
        "Depends on",
        "git remote add",
        "codex login",
        "pi-coding-agent",
        "install ninja",
    ];
    fails_with(&project, &fixes);
    project.run(&["doctor"]).exits(1).says("7 checks failed");
}

#[test]
fn it_goes_on_without_a_repository_or_git() {
    let project = on_a_bare_machine(&[(CONFIG, r#"{"intervals": {"maxIterations": "many"}}"#)], &[]);
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    fails_with(&project, &["git init", "intervals.maxIterations"]);
    std::fs::remove_file(project.outside("bin/git")).unwrap();
    fails_with(&project, &["install git", "intervals.maxIterations"]);
}

#[test]
fn an_agent_that_does_not_start_is_not_called_logged_out() {
    let project = on_a_bare_machine(&[], &[]);
    project.program("codex", "echo 'native binary not installed'; exit 1");
    fails_with(&project, &["native binary not installed; install it again"]);
}

#[test]
fn only_programs_that_a_gate_surely_needs_are_missed() {
    let project = on_a_bare_machine(&[("package.json", r#"{"dependencies": {"a": "1"}}"#)], &["agent", "npm"]);
    project.program("python3", "[[ $2 != *pytest* ]]");
    for (test, lack) in [
        ("CI=1 make 2>&1 | absent --flag", Some("`absent` was not found")),
        ("make && ! absent 'a; b'", Some("`absent` was not found")),
        ("python3 -B -m pytest", Some("python3 -m pip install pytest")),
        ("npm test", Some("npm install")),
        ("npm ci && npm test", None),
        ("python3 -m unittest", None),
        ("./build/tests", None),
        ("set -e; echo 'a; absent'", None),
        ("source env.sh && absent", None),
        ("absent || true", None),
        ("absent\"-quoted\"", None),
    ] {
        project.configure(json!({"gates": {"build": "make", "test": test}}));
        fails_with(&project, lack.as_slice());
    }
    project.configure(json!({"buildMatrix": {"linux": ["debug", "release"]}}));
    fails_with(&project, &["build.linuxScript"]);
}
