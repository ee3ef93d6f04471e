//! A temporary repository to time things in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_agentic-loop");
/// Call the agent, stage, commit, and nothing else.
const FLOOR: &str = r#"count=$1; shift; number=1
while [ $number -le $count ]; do
    AGENTIC_TASK="Task $number" "$@" </dev/null && git add -A && git commit -qm "Task $number" || exit 1
    number=$((number + 1))
done"#;

pub struct Fixture {
    home: tempfile::TempDir,
    pub root: PathBuf,
    tasks: usize,
    argv: Vec<String>,
    config: Value,
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn write_files(root: &Path, count: usize) {
    for number in 0..count {
        let folder = root.join(format!("{}/{}", number % 25, number % 1000));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{number}.txt")), number.to_string()).unwrap();
    }
}

impl Fixture {
    pub fn new(tasks: usize) -> Self {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().join("repository");
        fs::create_dir(&root).unwrap();
        // A background repack would be timed as part of whichever loop came next.
        fs::write(home.path().join(".gitconfig"), "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
            .unwrap();
        fs::write(
            root.join("BACKLOG.md"),
            (1..=tasks).map(|number| format!("- [ ] Task {number}\n")).collect::<String>(),
        )
        .unwrap();
        let argv = vec![std::env::current_exe().unwrap().display().to_string(), crate::agent::FLAG.into()];
        Self { home, root, tasks, argv, config: json!({}) }
    }

    pub fn agent(mut self, args: &[&str]) -> Self {
        self.argv.extend(args.iter().map(|arg| (*arg).to_owned()));
        self
    }

    pub fn config(self, config: Value) -> Self {
        Self { config, ..self }
    }

    pub fn files(self, count: usize) -> Self {
        write_files(&self.root.join("src"), count);
        self
    }

    pub fn file(self, path: &str, text: &str) -> Self {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
        self
    }

    /// Adds blocked entries with bodies that compress about as well as prose.
    pub fn filler(self, bytes: usize) -> Self {
        let (mut random, mut text) =
            (fastrand::Rng::with_seed(1), fs::read_to_string(self.root.join("BACKLOG.md")).unwrap());
        let words: Vec<String> =
            (0..2000).map(|_| (0..random.usize(2..10)).map(|_| random.lowercase()).collect()).collect();
        while text.len() < bytes {
            let mut line =
                || (0..12).map(|_| words[random.usize(..words.len())].as_str()).collect::<Vec<_>>().join(" ");
            text += &format!("- [b] {}\n  {}\n  {}\n  {}\n\n", line(), line(), line(), line());
        }
        fs::write(self.root.join("BACKLOG.md"), text).unwrap();
        self
    }

    pub fn commit(mut self) -> Self {
        self.config["engine"] = "command".into();
        // A benchmark asks for verification by a flag.
        self.config["verify"]["enabled"] = false.into();
        self.config["engines"] = json!({"command": {"argv": self.argv}});
        fs::write(self.root.join("AgenticLoop.config.json"), self.config.to_string()).unwrap();
        self.time("sh", &["-c", "git init -q && git add -A && git commit -qm Start && git repack -adq"]);
        self
    }

    pub fn copy(&self) -> Self {
        let copy = Self::new(self.tasks);
        fs::remove_file(copy.root.join("BACKLOG.md")).unwrap();
        // git rereads files that are as new as its index, so the index is written again a second later.
        copy.time(
            "sh",
            &["-c", "git clone -q \"$0\" . && sleep 1 && git status -s && sync", self.root.to_str().unwrap()],
        );
        copy
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.home.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// In milliseconds.
    pub fn time(&self, program: &str, args: &[&str]) -> f64 {
        let (mut command, began) = (self.command(program, args), Instant::now());
        assert!(command.status().unwrap().success(), "{program} {args:?} failed");
        began.elapsed().as_secs_f64() * 1000.0
    }

    pub fn time_floor(&self) -> f64 {
        let count = self.tasks.to_string();
        let args: Vec<&str> =
            ["-c", FLOOR, "floor", &count].into_iter().chain(self.argv.iter().map(String::as_str)).collect();
        self.time("sh", &args) / self.tasks as f64
    }

    /// For each task, with start-up included.
    pub fn time_run(&self, flags: &[&str]) -> f64 {
        let time = self.time(BINARY, &[&["run", "--executor-only"], flags].concat());
        assert!(flags.contains(&"--max-tasks") || fs::read_dir(self.root.join("done")).unwrap().count() == self.tasks);
        time / self.tasks as f64
    }

    /// For each task, as git's own trace has them. The commands that git starts itself have a `/` in their id.
    pub fn count_git_commands(&self, flags: &[&str]) -> f64 {
        let trace = self.home.path().join("trace");
        self.time("git", &["config", "--global", "trace2.eventTarget", trace.to_str().unwrap()]);
        self.time_run(flags);
        let trace = fs::read_to_string(trace).unwrap();
        let events = trace.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let started = events.filter(|event| event["event"] == "start" && !event["sid"].to_string().contains('/'));
        started.count() as f64 / self.tasks as f64
    }

    pub fn prompt_bytes(&self) -> Vec<f64> {
        self.events(&[]).iter().filter_map(|event| event["promptBytes"].as_f64()).collect()
    }

    /// Runs the loop until every task has landed, and returns its events.
    pub fn events(&self, flags: &[&str]) -> Vec<Value> {
        let args = [&["run", "--executor-only", "--json"], flags].concat();
        let output = self.command(BINARY, &args).stdout(Stdio::piped()).output().unwrap();
        let events = String::from_utf8(output.stdout).unwrap();
        assert!(
            output.status.success() && fs::read_dir(self.root.join("done")).unwrap().count() == self.tasks,
            "{events}"
        );
        events.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Repeats the run's journal until it holds this many events.
    pub fn lengthen_journal(&self, events: usize) {
        let run = fs::read_dir(self.root.join(".git/agentic-loop/runs")).unwrap().next().unwrap().unwrap();
        let journal = fs::read_to_string(run.path().join("journal.jsonl")).unwrap();
        fs::write(
            run.path().join("journal.jsonl"),
            journal.repeat(events.div_ceil(journal.matches("\"event\":").count())),
        )
        .unwrap();
    }
}
