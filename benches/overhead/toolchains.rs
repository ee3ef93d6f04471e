//! Nights on real toolchains, with real dependencies. They need the registries, and use this machine's download caches.

use std::fs;
use std::ops::RangeInclusive;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;

use crate::fixture::BINARY;
use crate::nights::CALL_SECONDS;
use crate::{Row, Target};

const TASKS: usize = 8;

struct Toolchain {
    program: &'static str,
    /// Makes the project, with a first test.
    begin: &'static str,
    setup: Option<&'static str>,
    test: &'static str,
    /// Adds some code and its test, for the number in `$n`.
    task: &'static str,
    /// What the program's arguments or its errors hold when it starts from nothing.
    sign_of_cold: &'static str,
    /// How many places may start cold on a first night, and on one after the user's own build.
    most_cold: [Option<f64>; 2],
}

pub fn cargo() -> Vec<Row> {
    Toolchain {
        program: "cargo",
        begin: "cargo init --lib --name app --vcs none; cargo add serde --features derive; cargo add serde_json
            echo /target >.gitignore; mkdir tests; : >tests/first.rs; cargo fetch",
        setup: None,
        test: "cargo test",
        task: r##"echo "pub fn value() -> String { serde_json::json!($n).to_string() }" >src/part$n.rs
            echo "#[path = \"../src/part$n.rs\"] mod part; #[test] fn t$n() { assert_eq!(part::value(), \"$n\"); }" >tests/part$n.rs"##,
        sign_of_cold: "Compiling serde_json",
        most_cold: [Some(2.0), Some(1.0)],
    }
    .measure()
}

pub fn pnpm() -> Vec<Row> {
    Toolchain {
        program: "pnpm",
        begin: r#"echo '{"type": "module", "scripts": {"test": "vitest run"}}' >package.json; echo node_modules/ >.gitignore
            pnpm add --save-dev --lockfile-only vitest@3 zod@3
            echo "import {test} from 'vitest'; test('first', () => {})" >first.test.js"#,
        setup: Some("pnpm install --frozen-lockfile"),
        test: "pnpm test",
        task: r#"echo "import {z} from 'zod'; export const value = z.number().parse($n)" >part$n.js
            echo "import {test, expect} from 'vitest'; import {value} from './part$n.js'; test('t$n', () => expect(value).toBe($n))" >part$n.test.js"#,
        sign_of_cold: "^install",
        most_cold: [Some(2.0), None],
    }
    .measure()
}

pub fn uv() -> Vec<Row> {
    Toolchain {
        program: "uv",
        begin: r"uv init --bare --name app; uv add --no-sync pydantic; uv add --no-sync --dev pytest
            printf '.venv\n__pycache__\n' >.gitignore; echo 'def test_first(): pass' >test_first.py",
        setup: None,
        test: "uv run python -B -m pytest",
        task: r#"echo "import pydantic; VALUE = pydantic.TypeAdapter(int).validate_python('$n')" >part$n.py
            printf 'import part%s as part\ndef test_%s(): assert part.VALUE == %s\n' $n $n $n >test_part$n.py"#,
        sign_of_cold: "Creating virtual environment",
        most_cold: [None, None],
    }
    .measure()
}

impl Toolchain {
    /// `BENCH_JOBS=4` measures only that number of jobs.
    fn measure(&self) -> Vec<Row> {
        if which::which(self.program).is_err() {
            println!("{0} is not measured, since `{0}` is not on PATH", self.program);
            return Vec::new();
        }
        let jobs = std::env::var("BENCH_JOBS").map_or(vec![1, 4, 8], |jobs| vec![jobs.parse().unwrap()]);
        jobs.into_iter()
            .flat_map(|jobs| [false, true].map(|is_sandboxed| self.nights(jobs, is_sandboxed)))
            .flatten()
            .collect()
    }

    fn nights(&self, jobs: usize, is_sandboxed: bool) -> Vec<Row> {
        let build = format!("{}; {}", self.setup.unwrap_or(":"), self.test);
        let after_a_build = {
            // This also fills the download caches. A task for each job opens every place.
            let bench = Bench::new(self, jobs, is_sandboxed);
            bench.seconds(&build);
            bench.night(1..=jobs)
        };
        let bench = Bench::new(self, jobs, is_sandboxed);
        let [(first, first_limit), (later, later_limit)] = [1..=TASKS, TASKS + 1..=2 * TASKS].map(|tasks| {
            let night = bench.night(tasks);
            // Each task adds a test file, so the limit is taken on the suite as it was halfway through the night.
            let halfway = format!("git clone -q . ../clone; cd ../clone; git checkout -q HEAD~{}", TASKS / 2);
            let cold = bench.seconds(&format!("{halfway}; {build}"));
            let warm = bench.seconds(&format!("cd ../clone; n=0\n{}\n{}", self.task, self.test));
            bench.seconds("rm -rf ../clone");
            (night, (TASKS as u64 * CALL_SECONDS) as f64 / jobs as f64 + 2.0 * TASKS as f64 * warm + cold)
        });

        let name = format!("{}, {jobs} jobs{}", self.program, if is_sandboxed { ", sandbox" } else { "" });
        let at_most = |most: Option<f64>| most.map_or(Target::None, Target::AtMost);
        vec![
            Row(format!("{name}: cold starts, first night"), first.cold_starts, at_most(self.most_cold[0])),
            Row(
                format!("{name}: cold starts, after your build"),
                after_a_build.cold_starts,
                at_most(self.most_cold[1]),
            ),
            Row(format!("{name}: cold starts, later night"), later.cold_starts, Target::AtMost(1.0)),
            Row(format!("{name}: first night (x the limit)"), first.seconds / first_limit, Target::None),
            Row(
                format!("{name}: later night (x the limit)"),
                later.seconds / later_limit,
                at_most((jobs <= 4).then_some(1.3)),
            ),
        ]
    }
}

struct Night {
    seconds: f64,
    cold_starts: f64,
}

/// A folder with the `repository`, the loop's `state`, a `bin` whose program notes each cold start, and the `notes`.
struct Bench(tempfile::TempDir);

impl Bench {
    fn new(toolchain: &Toolchain, jobs: usize, is_sandboxed: bool) -> Self {
        let Toolchain { program, begin, setup, test, task, sign_of_cold, .. } = toolchain;
        let bench = Self(tempfile::tempdir().unwrap());
        let at = |path: &str| bench.0.path().join(path);
        ["repository", "bin", "notes"].into_iter().for_each(|folder| fs::create_dir(at(folder)).unwrap());
        let (real, notes) = (which::which(program).unwrap(), at("notes/cold"));
        let noting = format!(
            "#!/bin/sh\n{{ errors=$({real:?} \"$@\" 2>&1 >&3); code=$?; }} 3>&1
            [ -z \"$errors\" ] || printf '%s\\n' \"$errors\" >&2
            printf '%s\\n' \"$*\" \"$errors\" | grep -q '{sign_of_cold}' && echo >>{notes:?}; exit $code\n"
        );
        fs::write(at("bin").join(program), noting).unwrap();
        fs::write(at("gitconfig"), "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n").unwrap();
        let agent = format!(
            "cat >/dev/null; sleep {CALL_SECONDS}; n=${{AGENTIC_TASK#Task }}\n{task}\n{test} && sed -i \"s/. . Task $n$/[x] Task $n/\" BACKLOG.md"
        );
        let config = json!({
            "engine": "command",
            "engines": {"command": {"argv": ["sh", "-c", agent]}},
            "gates": {"test": test},
            "parallel": {"jobs": jobs, "setup": setup, "copy": []},
            "sandbox": {"enabled": is_sandboxed, "write": ["../notes"]},
        });
        fs::write(at("repository/AgenticLoop.config.json"), config.to_string()).unwrap();
        bench.seconds(&format!("chmod +x ../bin/*; git init -q\n{begin}\ngit add -A; git commit -qm Start"));
        bench
    }

    fn night(&self, tasks: RangeInclusive<usize>) -> Night {
        let (first, last) = tasks.into_inner();
        self.seconds(&format!(
            "seq -f '- [ ] Task %g' {first} {last} >BACKLOG.md; git add BACKLOG.md; git commit -qm Plan; : >../notes/cold"
        ));
        let seconds =
            self.seconds(&format!("'{BINARY}' run --executor-only --yes; test -z \"$(grep Task BACKLOG.md)\""));
        Night { seconds, cold_starts: fs::read(self.0.path().join("notes/cold")).unwrap().len() as f64 }
    }

    fn seconds(&self, script: &str) -> f64 {
        let at = |path: &str| self.0.path().join(path);
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(at("repository")).stdin(Stdio::null());
        command.env("PATH", format!("{}:{}", at("bin").display(), std::env::var("PATH").unwrap()));
        command.env("XDG_STATE_HOME", at("state")).env("GIT_CONFIG_GLOBAL", at("gitconfig"));
        command.env_remove("CARGO_TARGET_DIR").env_remove("CARGO_MAKEFLAGS");
        let began = Instant::now();
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{script}\n{text}");
        began.elapsed().as_secs_f64()
    }
}
