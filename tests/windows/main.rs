//! What is particular to Windows, through the binary. `scripts/cross windows` runs this under Wine.
//! On Windows itself: `cargo build --examples && cargo test --test windows`.
#![cfg(windows)]

use std::fs::{self, File};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

/// A repository whose path has spaces, and a `claude.cmd` that passes its arguments on as npm's shims do.
struct Project(tempfile::TempDir);

impl Project {
    fn new(backlog: &str, mut config: Value) -> Self {
        let parent = std::env::var_os("DOUBLE_TEMP").map_or(std::env::temp_dir(), PathBuf::from);
        let project = Self(tempfile::Builder::new().prefix("agentic loop ").tempdir_in(parent).unwrap());
        let double = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples/windows-double.exe");
        fs::copy(double, project.outside("agent.exe")).expect("build it with `cargo build --examples`");
        fs::write(project.outside("claude.cmd"), "@ECHO off\r\nSETLOCAL\r\n\"%~dp0\\agent.exe\" %*\r\n").unwrap();
        config["engine"] = "claude".into();
        config["verify"]["enabled"] = config["verify"]["enabled"].as_bool().unwrap_or(false).into();
        config["intervals"]["maxIterations"] = 1.into();
        project.write("AgenticLoop.config.json", &config.to_string());
        project.write("BACKLOG.md", backlog);
        project.write(
            "scripts/Build it.ps1",
            "param($Configurations, [switch]$SkipTests)\r\n\
             Set-Content \"$env:DOUBLE_NOTES/build\" \"$Configurations $SkipTests\"\r\n",
        );
        project.git(&["init", "-q"]);
        for (key, value) in [("user.name", "Test"), ("user.email", "test@example.com"), ("core.autocrlf", "true")] {
            project.git(&["config", key, value]);
        }
        project.git(&["add", "-A"]);
        project.git(&["commit", "-qm", "Start"]);
        project
    }

    fn outside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn root(&self) -> PathBuf {
        self.outside("my project")
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn git(&self, args: &[&str]) -> String {
        let output = Command::new("git").args(args).current_dir(self.root()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_agentic-loop"));
        command.args(args).current_dir(self.root()).stdin(Stdio::null());
        command.env("PATH", format!("{};{}", self.0.path().display(), std::env::var("PATH").unwrap()));
        command.env("DOUBLE_NOTES", self.0.path()).env("LOCALAPPDATA", self.0.path()).env("TMP", self.0.path());
        command
    }

    #[track_caller]
    fn run(&self, args: &[&str], code: i32) -> String {
        let output = self.command(args).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(code), "{text}");
        text
    }

    /// Starts a run whose agent has a child that would stay for minutes. It has a console of its own.
    fn start_lingering(&self) -> Child {
        let run = self
            .command(&["run", "--quiet"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .creation_flags(CREATE_NO_WINDOW)
            .spawn()
            .unwrap();
        eventually("the agent's child starts", || self.outside("lingering").exists());
        assert!(is_locked(&self.outside("alive")));
        run
    }

    fn expect_no_survivor(&self) {
        eventually("the agent's child ends", || !is_locked(&self.outside("alive")));
    }
}

fn is_locked(path: &Path) -> bool {
    File::open(path).unwrap().try_lock().is_err()
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn a_powershell_gate_that_fails_is_mended_before_the_commit() {
    let gates = json!({"test": "if (Test-Path \"broken.txt\") { 'it is \"broken\"'; exit 3 }"});
    let project = Project::new("- [ ] Write broken\r\n", json!({"gates": gates, "verify": {"enabled": true}}));
    project.run(&["run"], 0);
    assert!(fs::read_to_string(project.outside("fixer.json")).unwrap().contains(r#"it is \"broken\""#));
    assert_eq!(project.git(&["ls-files", "*.txt"]), "mended.txt\n");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert!(project.run(&["doctor"], 0).contains("1.2.3"));
    project.run(&["report", "--output", "..\\the report.html"], 0);
    assert!(fs::read_to_string(project.outside("the report.html")).unwrap().contains("Write broken"));
}

#[test]
fn a_cmd_shim_passes_on_brackets_spaces_and_the_prompt() {
    let project = Project::new("", json!({"engines": {"claude": {"plannerModel": "big model[1m]"}}}));
    project.run(&["run", "--planner-only"], 0);
    let call: Value = serde_json::from_slice(&fs::read(project.outside("planner.json")).unwrap()).unwrap();
    let args: Vec<&str> = call["args"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    for expected in ["Edit(BACKLOG.md)", "big model[1m]", "Read,Glob,Grep,Edit,Write"] {
        assert!(args.contains(&expected), "{args:?}");
    }
    assert!(args.iter().any(|arg| arg.contains("my project") && arg.ends_with("role.md")), "{args:?}");
    assert!(call["prompt"].as_str().unwrap().contains("BACKLOG.md"));
}

#[test]
fn the_windows_keys_choose_the_script_the_preset_and_the_tests() {
    let config = json!({
        "buildMatrix": {"windows": [{"name": "clang cl", "sanitizer": "asan"}], "linux": ["gcc"]},
        "build": {
            "windowsScript": "scripts\\Build it.ps1",
            "windowsTestCommand": "Set-Content \"$env:DOUBLE_NOTES/test\" $env:ASAN_OPTIONS",
            "linuxTestCommand": "exit 1",
        },
    });
    let project = Project::new("- [ ] Write one\r\n", config);
    project.run(&["run", "--verify"], 0);
    assert_eq!(fs::read_to_string(project.outside("build")).unwrap().trim(), "clang cl True");
    assert!(fs::read_to_string(project.outside("test")).unwrap().contains("halt_on_error=1"));
}

#[test]
fn two_jobs_land_from_private_repositories() {
    let project = Project::new("- [ ] Write one\r\n- [ ] Write two\r\n", json!({"gates": {"test": "exit 0"}}));
    project.run(&["run", "--jobs", "2"], 0);
    assert_eq!(project.git(&["ls-files", "*.txt"]), "one.txt\ntwo.txt\n");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_second_run_is_refused_and_stop_ends_the_whole_tree() {
    let project = Project::new("- [ ] Linger\r\n", json!({}));
    let mut run = project.start_lingering();
    project.run(&["run"], 5);
    project.run(&["stop"], 0);
    assert_eq!(run.wait().unwrap().code(), Some(130));
    project.expect_no_survivor();
}

#[test]
fn the_job_object_ends_the_agents_of_a_loop_that_is_killed() {
    let project = Project::new("- [ ] Linger\r\n", json!({}));
    let mut run = project.start_lingering();
    run.kill().unwrap();
    run.wait().unwrap();
    project.expect_no_survivor();
}

#[test]
fn ctrl_c_ends_the_run_and_its_agents() {
    let project = Project::new("- [ ] Linger\r\n", json!({}));
    // SAFETY: takes plain values. A CI runner may have turned Ctrl-C off, and the loop would inherit that.
    unsafe { SetConsoleCtrlHandler(None, 0) };
    let mut run = project.start_lingering();
    let mut keyboard = Command::new(project.outside("agent.exe"));
    assert!(keyboard.args(["ctrl-c", &run.id().to_string()]).stdin(Stdio::null()).status().unwrap().success());
    assert_eq!(run.wait().unwrap().code(), Some(130));
    project.expect_no_survivor();
}
