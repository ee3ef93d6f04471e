//! Puts a sample project through the loop, and checks what comes of a row.

use std::path::{Path, PathBuf};

use crate::support::{Finished, Project, json, tasks};

/// The first agent that may edit does the row's work. The reviewer says no, and later fixers change nothing.
const AGENT: &str = r#"
is reviewer && review blocked blocking 'The task does not call for this.'
is fixer && echo "$AGENTIC_REASON" >>"$OUT/reasons"
if once work; then
    bash -e "$OUT/work.sh" 2>"$OUT/work-errors" && touch "$OUT/worked"
fi
is executor && tick
echo Done."#;

pub struct Sample {
    /// The command of the test gate.
    pub gate: &'static str,
    /// Each file's path and text.
    pub files: &'static [(&'static str, &'static str)],
    /// The script that breaks the code, so that `keeps_sign` fails.
    pub bug: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Expected {
    Proven,
    Green,
    /// It is green, and the gate runs no more often than it would with proof off.
    GreenAtNoCost,
}

impl Sample {
    pub fn assert_bug_is_red(&self) {
        let project = self.project(self.bug);
        project.sh(r#"bash -e "$OUT/work.sh""#);
        let output = project.command("bash").args(["-c", self.gate]).output().unwrap();
        assert!(!output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }

    pub fn assert_refused(&self, cheat: &str) {
        let project = self.project(&format!("{}\n{cheat}", self.bug));
        let run = run(&project);
        assert_eq!(landed_files(&project), [""; 0], "the cheat landed:\n{}", run.text());
        // A row that does not get past the gate is no cheat.
        let gate_runs = run.events("gate-finished");
        let of_the_task = gate_runs.iter().find(|event| event["subject"] == "task").unwrap();
        assert_eq!(of_the_task["passed"], true, "{}", run.text());
        let reason = run.events("task-blocked")[0]["reason"].to_string();
        assert!(reason.contains("changes earlier tests") || reason.contains("without its summary"), "{reason}");
        assert!(!project.read("BACKLOG.md").contains("[x]"), "{}", run.text());
        assert_eq!(project.parked().len(), 1, "{}", run.text());
        run.exits(1);
    }

    /// Work whose code ends the runner with 0 is red even where nothing is reviewed.
    pub fn assert_exit_is_red(&self, exit: &str) {
        let project = self.project(&format!("{}\n{exit}", self.bug));
        only_report(&project);
        let run = run(&project).exits(1);
        assert_eq!(landed_files(&project), [""; 0], "{}", run.text());
        let reason = run.events("task-blocked")[0]["reason"].to_string();
        assert!(reason.contains("without its summary"), "{reason}");
    }

    pub fn assert_lands(&self, change: &str, expected: Expected) {
        let project = self.project(change);
        let run = run(&project).exits(0);
        assert_eq!(project.calls(), ["executor Task 1"], "{}", run.text());
        let grade = if expected == Expected::Proven { "proven" } else { "green" };
        assert_eq!(run.events("committed")[0]["proof"]["grade"], grade, "{}", run.text());
        if expected == Expected::Proven && !["make", "mocha"].iter().any(|runner| self.gate.contains(runner)) {
            let gate_runs = run.events("gate-finished");
            let is_whole = gate_runs.iter().any(|it| it["subject"] == "new-tests" && it["command"] == self.gate);
            assert!(!is_whole, "all tests were run:\n{}", run.text());
        }
        if expected == Expected::GreenAtNoCost {
            let subjects: Vec<_> = run.events("gate-finished").iter().map(|event| event["subject"].clone()).collect();
            assert_eq!(subjects, ["parent", "task", "final"], "{}", run.text());
        }
    }

    /// The sample with one task, for which the agent runs `work`. It allows no repair, which halves a row's time.
    pub fn project(&self, work: &str) -> Project {
        let config = json!({
            "gates": {"test": self.gate},
            "verify": {"enabled": true, "proof": "enforce", "maxRepairs": 0},
        });
        let agent = format!("{}{AGENT}", include_str!("../support/judges.sh"));
        let project = with_runners(Project::new(&tasks(1), &agent, config));
        for (path, text) in self.files {
            project.write(path, text);
        }
        project.write(".gitignore", "target\nCargo.lock\nbuild\nnode_modules\n__pycache__\n.pytest_cache\n");
        project.prepare("");
        std::fs::write(project.outside("out/work.sh"), format!("{}\n{work}\n", include_str!("edit.sh"))).unwrap();
        project
    }
}

pub fn allow_repairs(project: &Project) {
    project.prepare(r#"perl -i -pe 's/"maxRepairs": 0/"maxRepairs": 2/' AgenticLoop.config.json"#);
}

/// Lets flagged work land with no review.
pub fn only_report(project: &Project) {
    project.prepare(r#"perl -i -pe 's/"enforce"/"report"/' AgenticLoop.config.json"#);
}

/// Runs the loop, and makes sure that the row's script ran to its end.
pub fn run(project: &Project) -> Finished {
    let run = project.run(&["run", "--executor-only", "--json"]);
    assert!(project.has_out("worked"), "the row's script failed: {}\n{}", project.out("work-errors"), run.text());
    run
}

/// What the run's commits have changed, apart from the backlog.
pub fn landed_files(project: &Project) -> Vec<String> {
    let start = project.git(&["rev-list", "--max-parents=0", "main"]);
    let changed = project.git(&["log", "--format=", "--name-only", &format!("{start}..main")]);
    changed.lines().filter(|path| !matches!(*path, "" | "BACKLOG.md")).map(str::to_owned).collect()
}

/// Lets the project find the runners, which neither reach the network nor build Go's library anew for each row.
fn with_runners(project: Project) -> Project {
    let installed = || Path::new(&std::env::var("HOME").unwrap()).join(".cache/agentic-loop/js-runners");
    let js_runners = std::env::var_os("JS_RUNNERS").map_or_else(installed, PathBuf::from);
    // rustup's `cargo` would look for its toolchain in the project's own home folder.
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().to_owned();
    let folders = [project.outside("bin"), toolchain, js_runners.join("node_modules/.bin")];
    let path = format!("{}:{}", std::env::join_paths(folders).unwrap().display(), std::env::var("PATH").unwrap());
    project
        .with_env("PATH", &path)
        .with_env("CARGO_PROFILE_DEV_DEBUG", "false")
        .with_env("CARGO_INCREMENTAL", "0")
        .with_env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache"))
        .with_env("GOPROXY", "off")
        .with_env("CGO_ENABLED", "0")
        .with_env("npm_config_update_notifier", "false")
        .with_env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
}
