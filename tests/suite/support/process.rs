//! The binary while it runs, and what it left when it ended.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// Only a guard against a hang; no test measures time.
const PATIENCE: Duration = Duration::from_secs(600);

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Plays a scene that must get to some point before a time limit of these seconds.
///
/// It returns `None` if the machine was too slow for that, and is then played again with twice the limit.
#[track_caller]
pub fn in_time<T>(seconds: u64, scene: impl FnMut(u64) -> Option<T>) -> T {
    let limits = std::iter::successors(Some(seconds), |limit| Some(limit * 2));
    limits.take_while(|limit| *limit < PATIENCE.as_secs() / 4).find_map(scene).expect("it never got there in time")
}

/// `nohup` and a shell's `&` leave signals ignored, and children inherit that.
pub fn reset_signals(command: &mut Command) {
    let reset = || {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
            // SAFETY: the default disposition needs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: `signal` may be called between `fork` and `exec`, and nothing else is done there.
    unsafe { command.pre_exec(reset) };
}

pub struct Running {
    child: Child,
    output: [std::fs::File; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let [stdout, stderr] = output.each_ref().map(|file| file.try_clone().unwrap());
        Self { child: command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn().unwrap(), output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, name: &str) -> &Self {
        assert!(Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.id())]).status().unwrap().success());
        self
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// `kill -9`, unless it has ended.
    pub fn kill(mut self) -> Finished {
        self.child.kill().unwrap();
        self.finish()
    }

    pub fn finish(mut self) -> Finished {
        until("the loop ends", || self.has_ended());
        let [stdout, stderr] = self.output.each_mut().map(|file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Finished { code: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub struct Finished {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text().contains(words), "no {words:?} in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        assert!(!self.text().contains(words), "{words:?} in:\n{}", self.text());
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.text()))
    }

    /// The events of this name that `--json` printed.
    pub fn events(&self, name: &str) -> Vec<Value> {
        let all = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        all.filter(|event| event["event"] == name).collect()
    }
}

impl super::Project {
    /// Starts the binary at a terminal. `answers` has commas between them; see terminal.py.
    pub fn start_at_terminal(&self, answers: &str, args: &[&str]) -> Running {
        let driver = ["-c", include_str!("terminal.py"), answers, super::BINARY];
        Running::start(self.command("python3").args(driver).args(args))
    }
}
