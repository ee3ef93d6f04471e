//! Measures the loop beside a bare shell loop, in one run. `cargo bench -- NAME` picks measures by name.
//!
//! docs/performance.md has the method and the present figures.

mod agent;
mod fixture;
mod many_nights;
mod network;
mod nights;
mod toolchains;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde_json::json;

use self::fixture::{Fixture, median};

/// What was measured, its value, and the target that the value must not pass.
struct Row(String, f64, Target);

enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

type Measure = fn() -> Vec<Row>;

const MEASURES: [(&str, Measure); 20] = [
    ("cargo", toolchains::cargo),
    ("pnpm", toolchains::pnpm),
    ("uv", toolchains::uv),
    ("calm-night", nights::calm),
    ("one-file", nights::one_file),
    ("failures", nights::failures),
    ("busy-cores", nights::busy_cores),
    ("many-files", nights::many_files),
    ("per-task", per_task),
    ("git-commands", git_commands),
    ("sandbox", sandbox),
    ("network", network::measure),
    ("large-repository", large_repository),
    ("large-backlog", large_backlog),
    ("long-run", long_run),
    ("many-nights", many_nights::measure),
    ("jobs", jobs),
    ("memory", memory),
    ("queries", queries),
    ("waiting", waiting),
];

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if args.first().is_some_and(|arg| arg == agent::FLAG) {
        agent::act(&args[1..]);
        return ExitCode::SUCCESS;
    }
    let names: Vec<&String> = args.iter().filter(|arg| !arg.starts_with('-')).collect();
    // `cargo test --benches` runs this too, without `--bench`.
    let is_chosen =
        |name: &str| args.contains(&"--bench".into()) && (names.is_empty() || names.iter().any(|it| *it == name));
    let mut misses = 0;
    for Row(what, value, target) in
        MEASURES.iter().filter(|(name, _)| is_chosen(name)).flat_map(|(_, measure)| measure())
    {
        let (holds, wording) = match target {
            Target::AtMost(most) => (value <= most, format!("at most {most}")),
            Target::AtLeast(least) => (value >= least, format!("at least {least}")),
            Target::None => (true, String::new()),
        };
        misses += usize::from(!holds);
        println!("{what:<62} {value:>9.3}  {wording}{}", if holds { "" } else { "  MISSED" });
    }
    if misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Milliseconds a task for the floor and for each set of flags: the median of rounds that take turns.
fn side_by_side<const N: usize>(rounds: usize, fixture: impl Fn() -> Fixture, flags: [&[&str]; N]) -> (f64, [f64; N]) {
    let (mut floor, mut ours) = (Vec::new(), [(); N].map(|()| Vec::new()));
    for _ in 0..rounds {
        floor.push(fixture().time_floor());
        ours.iter_mut().zip(flags).for_each(|(times, flags)| times.push(fixture().time_run(flags)));
    }
    (median(floor), ours.map(median))
}

fn per_task() -> Vec<Row> {
    let gates = json!({"gates": {"build": ": build", "test": ": test", "quality": ": quality"}});
    let flags: [&[&str]; 3] = [&["--skip-build", "--skip-quality"], &[], &["--verify"]];
    let (floor, [plain, gated, verified]) = side_by_side(5, || Fixture::new(200).config(gates.clone()).commit(), flags);
    vec![
        Row("floor, 200 tasks (ms a task)".into(), floor, Target::None),
        Row("run, 200 tasks (x the floor)".into(), plain / floor, Target::AtMost(2.0)),
        Row("run, three instant gates at the default cadence (x the floor)".into(), gated / floor, Target::None),
        Row("run --verify, three instant gates (x the floor)".into(), verified / floor, Target::None),
    ]
}

fn git_commands() -> Vec<Row> {
    let row = |jobs: &str| {
        let fixture = Fixture::new(100).config(json!({"gates": {"test": ": test"}})).commit();
        let count = fixture.count_git_commands(&["--verify", "--jobs", jobs]);
        Row(format!("git commands a task, --jobs {jobs}"), count, Target::AtMost(18.0))
    };
    ["1", "4"].map(row).into()
}

/// Both runs work in a private repository, so the sandbox is their only difference.
fn sandbox() -> Vec<Row> {
    let fixture = || Fixture::new(40).config(json!({"gates": {"test": ": test"}})).commit();
    let flags: [&[&str]; 2] = [&["--jobs=2"], &["--jobs=2", "--sandbox"]];
    let (floor, [outside, inside]) = side_by_side(3, fixture, flags);
    let [call_outside, call_inside] = flags.map(|flags| {
        let calls = fixture().events(flags).into_iter().filter(|event| event["event"] == "agent-finished");
        median(calls.filter_map(|call| call["seconds"].as_f64()).collect()) * 1000.0
    });
    vec![
        Row("the sandbox adds to each call (ms)".into(), call_inside - call_outside, Target::None),
        Row(
            "the sandbox adds to each call (x the floor's task)".into(),
            (call_inside - call_outside) / floor,
            Target::None,
        ),
        Row("a task in the sandbox (ms)".into(), inside, Target::None),
        Row("a task in the sandbox (x one outside)".into(), inside / outside, Target::None),
    ]
}

fn large_repository() -> Vec<Row> {
    let large = Fixture::new(200).files(50_000).commit();
    let (floor, [plain]) = side_by_side(1, || large.copy(), [&[]]);
    vec![
        Row("floor, 50,000 files (ms a task)".into(), floor, Target::None),
        Row("run, 50,000 files (x the floor)".into(), plain / floor, Target::AtMost(1.5)),
    ]
}

fn large_backlog() -> Vec<Row> {
    let (floor, [plain]) = side_by_side(5, || Fixture::new(100).filler(1 << 20).commit(), [&[]]);
    vec![
        Row("floor, a 1 MB backlog (ms a task)".into(), floor, Target::None),
        Row("run, a 1 MB backlog (x the floor)".into(), plain / floor, Target::AtMost(2.0)),
    ]
}

fn long_run() -> Vec<Row> {
    let (short_floor, [short]) = side_by_side(5, || Fixture::new(200).commit(), [&[]]);
    let (long_floor, [long]) = side_by_side(1, || Fixture::new(2000).commit(), [&[]]);
    let prompts = |tasks| Fixture::new(tasks).commit().prompt_bytes();
    let (first, last) = (prompts(2)[0], *prompts(500).last().unwrap());
    vec![
        Row(
            "2,000 tasks against 200, beyond the floor's growth (x)".into(),
            (long / short) / (long_floor / short_floor),
            Target::AtMost(1.3),
        ),
        Row("prompt with its role, first task of 2 (bytes)".into(), first, Target::None),
        Row("prompt with its role, last task of 500 (bytes)".into(), last, Target::AtMost(first + 2.0)),
    ]
}

fn jobs() -> Vec<Row> {
    let time = |jobs: usize, tasks: usize| {
        let fixture =
            Fixture::new(tasks).agent(&["sleep", "2"]).config(json!({"gates": {"test": "sleep 0.5"}})).commit();
        fixture.time_run(&["--verify", "--jobs", &jobs.to_string()])
    };
    // 64 tasks, so that the one baseline gate does not make a single job look slower than it is.
    let alone = time(1, 64);
    [(8, 7.0), (32, 20.0)]
        .map(|(jobs, least)| {
            Row(
                format!("--jobs {jobs}, 8 tasks a worker (x one job)"),
                alone / time(jobs, jobs * 8),
                Target::AtLeast(least),
            )
        })
        .into()
}

fn memory() -> Vec<Row> {
    let peak = |shape: &str| {
        let fixture = Fixture::new(1).agent(&["flood", shape]).commit();
        fixture.time_run(&[]);
        let kilobytes: f64 = std::fs::read_to_string(fixture.root.join("peak")).unwrap().trim().parse().unwrap();
        Row(format!("resident memory, 1 GB of output, {shape} (MB)"), kilobytes / 1000.0, Target::AtMost(25.0))
    };
    ["one line", "short lines", "long lines", "not UTF-8"].map(peak).into()
}

fn queries() -> Vec<Row> {
    let fixture = Fixture::new(20).commit();
    fixture.time_run(&["--max-tasks", "10"]);
    fixture.lengthen_journal(100_000);
    let commands: [(&str, &[&str]); 3] =
        [("git", &["status"]), (fixture::BINARY, &["run", "--dry-run"]), (fixture::BINARY, &["status"])];
    let mut times = [(); 3].map(|()| Vec::new());
    for _ in 0..200 {
        times.iter_mut().zip(commands).for_each(|(times, (program, args))| times.push(fixture.time(program, args)));
    }
    let [git, dry_run, status] = times.map(median);
    vec![
        Row("run --dry-run (x git status)".into(), dry_run / git, Target::AtMost(3.0)),
        Row("status after 100,000 events (x git status)".into(), status / git, Target::AtMost(10.0)),
    ]
}

fn waiting() -> Vec<Row> {
    let fixture = Fixture::new(1).agent(&["limit"]).commit();
    let mut run = fixture.command(fixture::BINARY, &["run"]).spawn().unwrap();
    // Start-up is no part of the wait.
    std::thread::sleep(Duration::from_secs(5));
    let (began, before) = (Instant::now(), cpu_seconds(run.id()));
    std::thread::sleep(Duration::from_secs(60));
    let share = (cpu_seconds(run.id()) - before) / began.elapsed().as_secs_f64();
    fixture.time(fixture::BINARY, &["stop"]);
    run.wait().unwrap();
    vec![Row("CPU while waiting (%)".into(), share * 100.0, Target::AtMost(0.1))]
}

/// The time in user and kernel mode, including that of threads which have ended.
fn cpu_seconds(process: u32) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    const FIELDS_BEFORE_THE_TIMES: usize = 11;
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let (_name, fields) = stat.rsplit_once(") ").unwrap();
    let times = fields.split(' ').skip(FIELDS_BEFORE_THE_TIMES).take(2);
    times.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}
