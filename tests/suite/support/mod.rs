//! A temporary repository with its own home folder, scripted agents, and the real binary.

mod configs;
pub mod github;
mod process;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use serde_json::{Value, json};

pub use self::configs::Config;
pub use self::process::{Finished, Running, in_time, until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_agentic-loop");
pub const CONFIG: &str = "AgenticLoop.config.json";
/// The variable that starts the clock at an instant and makes it leap over waits.
pub const CLOCK: &str = "AGENTIC_LOOP_TEST_CLOCK";
const SYSTEM_PYTHON: &str = "/usr/bin/python3";

pub struct Project {
    folder: tempfile::TempDir,
    pub root: PathBuf,
    pub env: Vec<(String, String)>,
}

impl Project {
    /// A repository with no commit and no config.
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("my repo");
        let project = Self { folder, root, env: Vec::new() };
        for folder in [project.root.clone(), project.outside("home"), project.outside("bin"), project.outside("out")] {
            fs::create_dir(folder).unwrap();
        }
        fs::write(project.outside("home/.gitconfig"), "[user]\nname = Test\nemail = test@example.com\n").unwrap();
        project.git(&["init", "-q", "-b", "main"]);
        project
    }

    /// One commit with this backlog, and a `command` engine that runs `agent` (see agent.sh). `config` is laid over
    /// one with a single iteration, no delays, no verification, and a proof that only reports. `Config` has the defaults.
    pub fn new(backlog: &str, agent: &str, config: Value) -> Self {
        let project = Self::empty();
        project.write("BACKLOG.md", backlog);
        project.agent("agent", agent);
        project.configure(config);
        project.commit("Start");
        project
    }

    pub fn configure(&self, config: Value) {
        let mut whole = json!({
            "engine": "command",
            "engines": {"command": {"argv": ["agent"]}},
            "verify": {"enabled": false, "proof": "report"},
            "intervals": {"maxIterations": 1, "loopDelaySeconds": 0, "agentRetryDelaySeconds": 0},
        });
        merge(&mut whole, config);
        self.write(CONFIG, serde_json::to_string_pretty(&whole).unwrap());
    }

    /// Lends the working tree to verified runs with one job.
    pub fn in_place(self) -> Self {
        let mut config: Value = serde_json::from_str(&self.read(CONFIG)).unwrap();
        merge(&mut config, json!({"verify": {"checkout": "in-place"}}));
        self.configure(config);
        self.git(&["commit", "-q", "--amend", "--no-edit", CONFIG]);
        self
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Puts a scripted agent of this name on PATH. Its arguments go to `$OUT/args-ROLE`, one a line.
    pub fn agent(&self, name: &str, script: &str) {
        let prelude = include_str!("agent.sh");
        let version = r#"[ "$1" = --version ] && echo "${FAKE_VERSION:-1.19.5}" && exit"#;
        self.program(
            name,
            &format!("{version}\nprintf '%s\\n' \"$@\" >\"$OUT/args-$AGENTIC_ROLE\"\n{prelude}\n{script}"),
        );
    }

    pub fn program(&self, name: &str, script: &str) {
        self.script(&self.outside("bin").join(name), script);
    }

    /// Puts the system's own `python3` first on PATH, if there is one. A version manager's takes thrice as long to start.
    pub fn use_system_python(&self) {
        if Path::new(SYSTEM_PYTHON).exists() {
            std::os::unix::fs::symlink(SYSTEM_PYTHON, self.outside("bin/python3")).unwrap();
        }
    }

    pub fn hook(&self, name: &str, script: &str) {
        self.script(&self.root.join(".git/hooks").join(name), script);
    }

    /// Written by a child, since a file that one test thread has open for writing cannot be run by another's fork.
    fn script(&self, path: &Path, script: &str) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        assert!(!path.is_symlink(), "{} leads to a file that is not the test's", path.display());
        let text = format!("#!/usr/bin/env bash\n{script}\n");
        assert!(
            Command::new("sh").args(["-c", "printf %s \"$1\" >\"$0\""]).arg(path).arg(text).status().unwrap().success()
        );
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// A path beside the repository: `home`, `bin` and `out` exist.
    pub fn outside(&self, path: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(path)
    }

    /// A file in `$OUT`; empty when it is missing.
    pub fn out(&self, name: &str) -> String {
        fs::read_to_string(self.outside("out").join(name)).unwrap_or_default()
    }

    pub fn has_out(&self, name: &str) -> bool {
        self.outside("out").join(name).exists()
    }

    pub fn touch_out(&self, name: &str) {
        fs::write(self.outside("out").join(name), "").unwrap();
    }

    /// Each agent call so far, as its role and task.
    pub fn calls(&self) -> Vec<String> {
        self.out("calls").lines().map(str::to_owned).collect()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    /// A command in the repository that sees nothing of the developer's environment but PATH.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}:{}", self.outside("bin").display(), std::env::var("PATH").unwrap());
        command.current_dir(&self.root).env_clear().env("PATH", path).env("HOME", self.outside("home"));
        command
            .env("OUT", self.outside("out"))
            .env("REPO", &self.root)
            .env("TZ", "UTC")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command.envs(self.env.iter().cloned());
        process::reset_signals(&mut command);
        command
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let output = self.command("git").args(args).output().unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// Runs a script in the repository, as the user would, and returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.command("bash").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// Runs `script`, and makes what it leaves part of the first commit.
    #[track_caller]
    pub fn prepare(&self, script: &str) {
        self.sh(&format!("{script}\ngit add -A; git commit -q --amend --no-edit"));
    }

    /// Runs `gate` in a fresh clone of each commit of `main`.
    #[track_caller]
    pub fn assert_every_commit_passes(&self, gate: &str) {
        fs::write(self.outside("out/gate"), gate).unwrap();
        self.sh(r#"for commit in $(git rev-list main); do
                rm -rf $OUT/clone; git clone -q --no-checkout . $OUT/clone; git -C $OUT/clone checkout -q $commit
                (cd $OUT/clone && bash $OUT/gate) || { git show --stat $commit >&2; exit 1; }
            done"#);
    }

    pub fn commit(&self, subject: &str) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", subject]);
    }

    /// Oldest first, without the first commit.
    pub fn subjects(&self) -> Vec<String> {
        self.git(&["log", "--reverse", "--format=%s"]).lines().skip(1).map(str::to_owned).collect()
    }

    pub fn files_of(&self, commit: &str) -> Vec<String> {
        self.git(&["show", "--format=", "--name-only", commit]).lines().map(str::to_owned).collect()
    }

    pub fn status(&self) -> String {
        self.git(&["status", "--porcelain"])
    }

    pub fn parked(&self) -> Vec<String> {
        self.git(&["for-each-ref", "--format=%(refname)", "refs/agentic-loop/"]).lines().map(str::to_owned).collect()
    }

    pub fn run(&self, args: &[&str]) -> Finished {
        self.start(args).finish()
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(self.command(BINARY).args(args))
    }

    /// Returns once an agent, a gate or a hook has said that it hangs.
    #[track_caller]
    pub fn start_until_hanging(&self, args: &[&str]) -> Running {
        let run = self.start(args);
        until("it hangs", || self.has_out("hanging"));
        run
    }

    /// The newest run, as `status --json` gives it.
    pub fn newest_run(&self) -> Value {
        self.run(&["status", "--json"]).exits(0).json()["runs"][0].clone()
    }

    /// The processes that inherited this project's environment.
    pub fn processes(&self) -> Vec<u32> {
        let needle = format!("OUT={}\0", self.outside("out").display());
        let ids = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let has_it = |id: &u32| {
            fs::read(format!("/proc/{id}/environ")).is_ok_and(|it| String::from_utf8_lossy(&it).contains(&needle))
        };
        ids.filter(has_it).collect()
    }
}

fn merge(whole: &mut Value, part: Value) {
    match part {
        Value::Object(map) if whole.is_object() => {
            map.into_iter().for_each(|(key, value)| merge(&mut whole[&key], value))
        }
        other => *whole = other,
    }
}

/// A number that a variable may change, to make a seeded test longer or to replay one seed.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).ok().and_then(|value| value.parse().ok()).unwrap_or(default)
}

/// A backlog of `Task 1` to `Task count`.
pub fn tasks(count: usize) -> String {
    (1..=count).map(|number| format!("- [ ] Task {number}\n")).collect()
}
