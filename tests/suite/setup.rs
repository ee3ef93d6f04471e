//! The first steps: a run without a config, `init`, `trust`, completions, the man page and the demo.

use std::fs;
use std::path::Path;

use crate::support::{BINARY, CONFIG, Project, Running, Value, json, tasks};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
const SCHEMA: &str = "AgenticLoop.schema.json";

fn checked_in(path: &str) -> String {
    fs::read_to_string(Path::new(CHECKOUT).join(path)).unwrap()
}

/// A repository of these files, on a machine whose PATH has only `programs` and a few basics.
pub fn on_a_bare_machine(files: &[(&str, &str)], programs: &[&str]) -> Project {
    let project = Project::empty();
    files.iter().for_each(|(name, text)| project.write(name, text));
    project.commit("Start");
    for name in ["git", "bash", "sh", "cat", "tr", "perl", "make", "test"] {
        std::os::unix::fs::symlink(which::which(name).unwrap(), project.outside("bin").join(name)).unwrap();
    }
    programs.iter().for_each(|name| project.program(name, "echo 1.2.3"));
    let path = project.outside("bin").display().to_string();
    project.with_env("PATH", &path)
}

pub fn unconfigured(makefile: &str) -> Project {
    let project = on_a_bare_machine(&[("Makefile", makefile), ("BACKLOG.md", "- [ ] Greet\n")], &[]);
    project.agent("claude", "finish; claude_result");
    project
}

#[test]
fn without_a_config_one_verified_iteration_needs_consent() {
    let project = unconfigured("all:\ntest:\n\techo ran >>$(OUT)/tested\nlint:\n\texit 1\n");
    project.run(&["run"]).exits(2).says("make test").says("--yes");
    assert!(project.calls().is_empty());
    project.run(&["run", "--yes"]).exits(0).says("using claude").says("only advises");
    assert_eq!(project.calls(), ["executor Greet"]);
    assert!(project.has_out("tested") && !project.out("args-executor").contains("--model"));
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Greet.txt"]);
}

#[test]
fn trust_is_kept_outside_the_repository_until_it_is_revoked() {
    let project = unconfigured("all:\n");
    project.run(&["trust"]).exits(0).says("is trusted");
    assert_eq!(project.status(), "");
    project.run(&["run"]).exits(0);
    for _ in 0..2 {
        assert_eq!(project.run(&["trust", "--revoke", "--json"]).exits(0).json()["trusted"], false);
    }
    project.run(&["run"]).exits(2).says("consent");
}

#[test]
fn init_writes_what_a_run_without_a_config_would_do() {
    let project = on_a_bare_machine(&[("Cargo.toml", "[package]")], &["opencode", "pi"]);
    let preview = || project.run(&["run", "--dry-run", "--json"]).exits(0).never_says("unknown key").json();
    let before = preview();
    project.run(&["init", "--dry-run"]).exits(0).says("Would write").says("cargo test");
    assert_eq!(project.status(), "");
    project.run(&["init"]).exits(0).says("git add");
    let after = preview();
    for key in ["engine", "plannerModel", "executorModel", "tasks", "verify"] {
        assert_eq!(before.get(key).unwrap(), &after[key], "{key}");
    }
    assert_eq!((&after["engine"], &after["tasks"]["open"]), (&json!("opencode"), &json!(0)));
}

#[test]
fn the_schema_resolves_and_the_committed_one_is_current() {
    let project = on_a_bare_machine(&[], &["codex"]);
    project.run(&["init", "--config", "tools/loop.json"]).exits(0).says("found no build or test command");
    let config: Value = serde_json::from_str(&project.read("tools/loop.json")).unwrap();
    let schema = project.read(&format!("tools/{}", config["$schema"].as_str().unwrap()));
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(Path::new(CHECKOUT).join(SCHEMA), &schema).unwrap();
    }
    assert!(schema == checked_in(SCHEMA), "{SCHEMA} is stale: UPDATE_SCHEMA=1 cargo test the_schema");
}

#[test]
fn init_never_overwrites() {
    let config = r#"{"engine": "pi", "backlog": {"file": "docs/TODO.md"}}"#;
    let project = on_a_bare_machine(&[("scripts/agentic-loop/AgenticLoop.config.json", config)], &[]);
    assert_eq!(project.run(&["init", "--json"]).exits(0).json()["written"], json!(["docs/TODO.md"]));
    project.write("docs/TODO.md", "mine");
    project.run(&["init"]).exits(0).says("Kept docs/TODO.md").never_says("Wrote");
    assert_eq!((project.read("docs/TODO.md"), project.status()), ("mine".into(), "?? docs/".into()));

    let project = on_a_bare_machine(&[], &["pi"]);
    std::os::unix::fs::symlink(project.outside("out/elsewhere"), project.root.join("BACKLOG.md")).unwrap();
    project.run(&["init"]).exits(0).says("Kept BACKLOG.md");
    assert!(!project.has_out("elsewhere"));
}

#[test]
fn with_no_agent_installed_nothing_is_written() {
    let project = on_a_bare_machine(&[], &[]);
    for command in ["init", "run"] {
        project.run(&[command]).exits(2).says("npm install -g");
    }
    assert_eq!(project.status(), "");
}

#[test]
fn the_example_config_has_only_known_keys() {
    let project = on_a_bare_machine(&[(CONFIG, &checked_in("AgenticLoop.config.json.example"))], &["claude"]);
    project.run(&["run", "--dry-run"]).exits(0).says("sonnet").never_says("unknown key");
}

#[test]
fn completions_offer_the_public_commands_and_their_flags() {
    let project = Project::empty();
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        project.run(&["completions", shell]).exits(0).says("max-cost").never_says("reap");
    }
    project.write("script", project.run(&["completions", "bash"]).exits(0).stdout);
    let complete = r#". ./script; COMP_WORDS=(agentic-loop run --sha); COMP_CWORD=2
        "$(complete -p agentic-loop | sed 's/.*-F \([^ ]*\).*/\1/')" agentic-loop --sha run; echo "$COMPREPLY""#;
    assert_eq!(Running::start(project.command("bash").args(["-c", complete])).finish().stdout, "--shard\n");
    project.run(&["completions", "tcsh"]).exits(2).says("bash");
}

#[test]
fn there_is_a_man_page_for_each_command() {
    let project = Project::empty();
    project.run(&["man"]).exits(0).says(".TH agentic-loop 1").says("Exit codes");
    project.run(&["man", "man/man1"]).exits(0);
    assert!(project.read("man/man1/agentic-loop-run.1").contains(r"\-\-shard"));
    project.run(&["man", "man/man1/agentic-loop.1"]).exits(2).says("cannot write into");
}

#[test]
fn the_demo_breaks_repairs_commits_and_reports() {
    let project = Project::empty();
    let mut demo = std::process::Command::new(Path::new(CHECKOUT).join("scripts/demo"));
    demo.env("AGENTIC_LOOP", BINARY).env("TMPDIR", project.outside("out")).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let finished = Running::start(&mut demo).finish().exits(0).says("not a model").says("fixer");
    let folder = fs::read_dir(project.outside("out"))
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .find(|path| path.join("roman").exists())
        .unwrap();
    let git = |args: &[&str]| project.git(&[&["-C", folder.join("roman").to_str().unwrap()], args].concat());
    assert_eq!(git(&["rev-list", "--count", "HEAD"]), "4", "{}", finished.text());
    assert_eq!(git(&["log", "--oneline", "-S", "rest.is_empty()"]), "", "the mistake was committed");
    assert!(fs::read_to_string(folder.join("report.html")).unwrap().contains("Parse Roman numerals"));
}

#[test]
fn init_leaves_the_schema_out_of_what_is_committed_and_renews_it() {
    let project = on_a_bare_machine(&[], &["codex"]);
    project.run(&["init"]).exits(0).says("git add AgenticLoop.config.json BACKLOG.md\n");
    assert_eq!(project.status(), "?? AgenticLoop.config.json\n?? BACKLOG.md");
    project.write(".git/agentic-loop.schema.json", "stale");
    project.run(&["init"]).exits(0);
    assert!(project.read(".git/agentic-loop.schema.json").starts_with('{'));
}

#[test]
fn init_keeps_a_short_list_on_one_line_as_prettier_does() {
    let project = on_a_bare_machine(&[("pyproject.toml", "[project]"), (".venv/bin/python", "")], &["codex"]);
    project.run(&["init"]).exits(0);
    assert!(project.read(CONFIG).contains(r#""copy": [".venv"]"#), "{}", project.read(CONFIG));
}

#[test]
fn a_dry_run_shows_the_branch_with_its_focus_and_the_tasks_that_are_left_on_it() {
    let project = Project::new(&tasks(2), "is planner || finish", json!({"gates": {"test": "true"}}));
    let preview = |flags: &[&str]| project.run(&[&["run", "--branch=night", "--dry-run"], flags].concat()).exits(0);
    preview(&["--focus=Be quick"]).says("night, which follows main").says("focus      Be quick").says("2 open");
    project.run(&["run", "--branch=night", "--focus=Be kind", "--max-tasks=1"]);
    let references = project.git(&["for-each-ref"]);
    preview(&[]).says("focus      Be kind").says("1 open").says("next task  Task 2");
    assert_eq!((project.git(&["for-each-ref"]), project.status()), (references, String::new()));

    project.git(&["branch", "-qD", "night"]);
    let references = project.git(&["for-each-ref"]);
    preview(&[]).says("2 open").never_says("Be kind");
    assert_eq!(project.git(&["for-each-ref"]), references);
}
