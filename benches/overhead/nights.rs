//! Whole nights with many jobs, and with the trouble that real ones have.

use std::time::Instant;

use serde_json::json;

use crate::fixture::{Fixture, median, write_files};
use crate::{Row, Target};

pub const CALL_SECONDS: u64 = 3;
const GATE_SECONDS: u64 = 2;

struct Night {
    name: &'static str,
    tasks: usize,
    jobs: usize,
    /// What the agent does beside its task. See `agent::make_trouble`.
    trouble: &'static str,
    least_speed_up: f64,
    most_gate_runs: f64,
    most_calls: f64,
}

/// How a run went, with the counts for each task.
struct Outcome {
    seconds: f64,
    gate_runs: f64,
    calls: f64,
}

pub fn calm() -> Vec<Row> {
    let (name, trouble) = ("no trouble", "none");
    Night { name, tasks: 64, jobs: 8, trouble, least_speed_up: 9.0, most_gate_runs: 1.3, most_calls: 1.0 }.measure()
}

pub fn one_file() -> Vec<Row> {
    let (name, trouble) = ("all append to one file", "append");
    Night { name, tasks: 32, jobs: 8, trouble, least_speed_up: 6.0, most_gate_runs: 2.5, most_calls: 1.2 }.measure()
}

pub fn failures() -> Vec<Row> {
    let (name, trouble) = ("every fourth fails", "fail");
    let night = |(tasks, jobs, least_speed_up)| {
        Night { name, tasks, jobs, trouble, least_speed_up, most_gate_runs: 3.5, most_calls: 1.3 }.measure()
    };
    [(48, 8, 7.0), (96, 32, 15.0)].into_iter().flat_map(night).collect()
}

impl Night {
    fn measure(&self) -> Vec<Row> {
        let gates = json!({"gates": {"test": format!("sleep {GATE_SECONDS}; ! ls broken-*")}});
        let fixture = Fixture::new(self.tasks).agent(&["night", self.trouble]).file("CHANGELOG", "# Changes\n");
        let outcome = run(&fixture.config(gates).commit(), self.tasks, self.jobs);
        // One after another, each task and each repair takes one call and one gate run, and nothing else takes time.
        let repairs = if self.trouble == "fail" { self.tasks / 4 } else { 0 };
        let in_a_row = ((self.tasks + repairs) as u64 * (CALL_SECONDS + GATE_SECONDS)) as f64;
        let name = format!("{} tasks, {} jobs, {}", self.tasks, self.jobs, self.name);
        vec![
            Row(format!("{name}: speed-up"), in_a_row / outcome.seconds, Target::AtLeast(self.least_speed_up)),
            Row(format!("{name}: gate runs"), outcome.gate_runs, Target::AtMost(self.most_gate_runs)),
            Row(format!("{name}: calls"), outcome.calls, Target::AtMost(self.most_calls)),
        ]
    }
}

fn run(fixture: &Fixture, tasks: usize, jobs: usize) -> Outcome {
    let began = Instant::now();
    let events = fixture.events(&["--jobs", &jobs.to_string()]);
    let seconds = began.elapsed().as_secs_f64();
    let each = |name: &str| events.iter().filter(|event| event["event"] == name).count() as f64 / tasks as f64;
    Outcome { seconds, gate_runs: each("gate-started"), calls: each("agent-started") }
}

/// The gate compiles a C program from scratch and runs its tests, so the cores set the limit.
pub fn busy_cores() -> Vec<Row> {
    const TASKS: usize = 32;
    const GATE: &str = "cc -O2 -o tests code/tests.c && ./tests";
    let fixture = Fixture::new(TASKS).agent(&["night", "code"]).file("code/tests.c", &c_program());
    let fixture = fixture.file(".gitignore", "/tests\n").config(json!({"gates": {"test": GATE}})).commit();
    let gate_seconds = median((0..3).map(|_| fixture.time("sh", &["-c", GATE]) / 1000.0).collect());
    let cores = std::thread::available_parallelism().unwrap().get().min(8);
    let limit = (TASKS as f64 * gate_seconds / cores as f64).max((TASKS as u64 * CALL_SECONDS / 8) as f64);
    let outcome = run(&fixture, TASKS, 8);
    vec![
        Row("a gate that compiles and tests (s)".into(), gate_seconds, Target::None),
        Row(
            format!("{TASKS} tasks, 8 jobs, that gate (x the limit of {cores} cores)"),
            outcome.seconds / limit,
            Target::None,
        ),
    ]
}

/// Many small hash functions, and a test that none of them loses its input.
fn c_program() -> String {
    let mut text = String::from("#include <assert.h>\n");
    let mut tests = String::new();
    for number in 0..400 {
        text += &format!(
            "unsigned mix{number}(unsigned x) {{ for (int i = 0; i < 9; i++) {{ x ^= x >> {}; x *= {}u; }} return x; }}\n",
            number % 13 + 3,
            2 * number + 3
        );
        tests += &format!("for (unsigned x = 1; x < 100000; x++) assert(mix{number}(x) != 0);\n");
    }
    format!("{text}int main(void) {{\n{tests}}}\n")
}

/// One task adds many files, in a tree that has as many untracked ones of the user's.
pub fn many_files() -> Vec<Row> {
    let time = |count: usize, flags: &[&str]| {
        let fixture = Fixture::new(1).agent(&["files", &count.to_string()]).commit();
        write_files(&fixture.root.join("mine"), count);
        fixture.time_run(flags)
    };
    let modes: [(&str, &[&str]); 2] = [("in place", &[]), ("--jobs 2", &["--jobs", "2"])];
    let row = |(name, flags)| {
        let ratio = time(40_000, flags) / time(10_000, flags);
        Row(format!("landing 40,000 files against 10,000, {name} (x)"), ratio, Target::AtMost(6.0))
    };
    modes.map(row).into()
}
