//! The first steps: a run without a config, `init`, `trust`, completions, the man page and the demo.

use std::fs;
use std::path::Path;

use crate::support::{BINARY, CONFIG, Project, Running, Value, json};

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

fn written_config(files: &[(&str, &str)], programs: &[&str]) -> Value {
    let project = on_a_bare_machine(files, programs);
    project.run(&["init", "--engine", "claude"]).exits(0);
    let mut config: Value = serde_json::from_str(&project.read(CONFIG)).unwrap();
    assert_eq!(config["gates"].as_object_mut().unwrap().remove("timeoutSeconds"), Some(json!(3600)));
    config
}

#[track_caller]
fn detects(files: &[(&str, &str)], programs: &[&str], gates: Value) {
    assert_eq!(written_config(files, programs)["gates"], gates);
}

#[test]
fn finds_the_commands_of_compiled_projects() {
    detects(&[("Cargo.toml", "[package]")], &[], json!({"build": "cargo build", "test": "cargo test"}));
    let quality = "cargo clippy --workspace --all-targets -- -D warnings";
    let workspace = json!({"build": "cargo build --workspace", "test": "cargo test --workspace", "quality": quality});
    detects(&[("Cargo.toml", "[workspace]")], &["cargo-clippy"], workspace);
    let go = json!({"build": "go build ./...", "test": "go test ./...", "quality": "go vet ./..."});
    detects(&[("go.mod", ""), ("requirements.txt", "mkdocs")], &[], go);
    let test = "ctest --test-dir build --output-on-failure -C Debug";
    let cmake = json!({"build": "cmake -S . -B build && cmake --build build", "test": test});
    detects(&[("CMakeLists.txt", ""), ("requirements.txt", "sphinx")], &[], cmake);
}

#[test]
fn finds_the_package_manager_and_the_scripts() {
    let package = (
        "package.json",
        "\u{feff}{\"scripts\": {\"test\": \"vitest run\", \"lint\": \"eslint\"}, \"devDependencies\": {\"a\": \"1\"}}",
    );
    for (lock, tool, setup) in [
        ("package-lock.json", "npm", "npm ci"),
        ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
        ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
        (".yarnrc.yml", "yarn", "yarn install --immutable"),
    ] {
        let config = written_config(&[package, (lock, "")], &[]);
        assert_eq!(config["gates"], json!({"test": format!("{tool} test"), "quality": format!("{tool} run lint")}));
        assert_eq!(config["parallel"], json!({"setup": setup}));
    }
    let fresh = r#"{"scripts": {"build": "tsc", "test": "echo \"Error: no test specified\" && exit 1"}}"#;
    detects(&[("package.json", fresh)], &[], json!({"build": "npm run build"}));
    detects(&[("package.json", "{ not JSON")], &[], json!({}));
}

#[test]
fn chooses_unittest_only_when_it_would_find_every_test() {
    let (case, function) = ("import unittest\nclass T(unittest.TestCase): ...\n", "def test_it(): ...\n");
    let pytest = json!({"test": "python3 -B -m pytest"});
    detects(&[("tests/test_a.py", case)], &["pytest"], json!({"test": "python3 -B -m unittest discover -s tests"}));
    detects(&[("tests/test_a.py", case), ("tests/test_b.py", function)], &[], pytest.clone());
    detects(&[("tests/unit/test_a.py", case)], &[], pytest);
    let uv = json!({"test": "uv run python -B -m pytest", "quality": "uv run python -m ruff check ."});
    detects(&[("pyproject.toml", "[tool.ruff]"), ("uv.lock", ""), ("test_a.py", function)], &[], uv);
    let local = written_config(&[(".venv/bin/python", ""), ("test_a.py", function)], &[]);
    assert_eq!(local["gates"]["test"], ".venv/bin/python -B -m pytest");
    assert_eq!(local["parallel"], json!({"copy": [".venv"]}));
}

#[test]
fn finds_the_recipes_of_make_and_just() {
    let makefile = "# lint: none yet\ntest := 1\nall:\nunit check: all\n";
    detects(&[("Makefile", makefile)], &[], json!({"build": "make", "test": "make check"}));
    let justfile = "@test *args:\nlint:\nrelease build:\n";
    detects(&[("justfile", justfile)], &[], json!({"test": "just test", "quality": "just lint"}));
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
