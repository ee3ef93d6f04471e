//! Whether the 300th night costs more than the second, in a repository with a long history.

use std::fmt::Write as _;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use serde_json::json;

use crate::fixture::{BINARY, Fixture, median};
use crate::{Row, Target};

const COMMITS: usize = 100_000;
const NIGHTS: usize = 300;
const TASKS_A_NIGHT: usize = 2;

pub fn measure() -> Vec<Row> {
    [("merged each week", 7), ("never merged", usize::MAX)].into_iter().flat_map(play).collect()
}

fn play((how, days_between_merges): (&str, usize)) -> [Row; 2] {
    let fixture = Fixture::new(0).config(json!({"gates": {"test": ": test"}})).commit();
    let shell = |script: &str| fixture.time("sh", &["-ec", script]);
    lengthen_history(&fixture);
    let mut times = Vec::new();
    for night in 1..=NIGHTS {
        let tasks: String = (1..=TASKS_A_NIGHT).map(|task| format!("- [ ] Task {night}.{task}\n")).collect();
        shell(&format!("printf -- '{tasks}' >>BACKLOG.md; echo {night} >day; git add -A; git commit -qm Day"));
        // The nights that are not timed see a short history, which saves most of their time.
        let is_timed = night == 2 || night == NIGHTS;
        shell(if is_timed { "rm -f .git/shallow" } else { "git rev-parse long >.git/shallow" });
        let start = time_to_first_agent(&fixture, night);
        if is_timed {
            times.push((start, median((0..21).map(|_| fixture.time(BINARY, &["status"])).collect())));
        }
        if night % days_between_merges == 0 {
            fixture.time(BINARY, &["merge"]);
        }
    }
    let [(second_start, second_status), (last_start, last_status)] = times[..] else { unreachable!() };
    let row =
        |what: &str, ratio: f64| Row(format!("night {NIGHTS}, {how}: {what} (x night 2)"), ratio, Target::AtMost(2.0));
    [row("start", last_start / second_start), row("status", last_status / second_status)]
}

fn lengthen_history(fixture: &Fixture) {
    let mut stream = String::new();
    for number in 0..COMMITS {
        let from = if number == 0 { "from HEAD^0\n" } else { "" };
        let time = 1_500_000_000 + number;
        write!(stream, "commit refs/heads/long\ncommitter B <b@example.com> {time} +0000\ndata 5\nWork\n{from}\n")
            .unwrap();
    }
    fs::write(fixture.root.join(".git/stream"), stream).unwrap();
    fixture.time("sh", &["-ec", "git fast-import --quiet <.git/stream; git merge -q --ff-only long"]);
}

/// Plays one night, and returns the milliseconds until its first agent had started.
fn time_to_first_agent(fixture: &Fixture, night: usize) -> f64 {
    let day = jiff::civil::date(2030, 1, 1) + jiff::Span::new().days(night as i64);
    let branch = format!("night-{day}");
    let mut command = fixture.command(BINARY, &["run", "--executor-only", "--json", "--branch", &branch]);
    let began = Instant::now();
    let mut run = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.contains("\"agent-started\"")).expect("an agent starts");
    let start = began.elapsed().as_secs_f64() * 1000.0;
    let calls = 1 + lines.filter(|line| line.contains("\"agent-started\"")).count();
    assert!(run.wait().unwrap().success() && calls == TASKS_A_NIGHT, "night {night}");
    start
}
