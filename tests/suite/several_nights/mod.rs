//! Good and bad work over several nights on real toolchains. All good work lands, and a fresh clone of every commit passes.
//!
//! Each script beside this file says how its ecosystem does the same few things, and a task's title is a call of one.
//! `NIGHTS=10 NIGHTS_SEED=7 scripts/test several_nights` runs a longer form.

use std::collections::BTreeSet;

use crate::support::{Project, json};

/// A *unit* is a source and its test.
const STEPS: &str = r#"
add() { write_source $1 1; write_test $1; }
remove() { rm $(source_of $1) $(test_of $1); }
move() { mv $(source_of $1) $(source_of $2); rm $(test_of $1); write_test $2; }
spoil() { write_source $1 2; }
orphan() { rm $(source_of $1); }
depend() { declare_it; use_it; }
undepend() { undeclare_it; rm $(test_of 0); }
"#;

struct Plan {
    random: fastrand::Rng,
    units: Vec<usize>,
    made: usize,
    has_dependency: bool,
}

impl Plan {
    fn new_unit(&mut self) -> usize {
        self.made += 1;
        self.made
    }

    fn take_unit(&mut self) -> usize {
        self.units.swap_remove(self.random.usize(..self.units.len()))
    }

    /// Returns the good tasks and the bad one, of which no two touch the same file.
    fn night(&mut self, number: usize) -> (Vec<String>, String) {
        let (old, new, victim) = (self.take_unit(), self.new_unit(), self.take_unit());
        let mut good = match self.random.bool() {
            true => vec![format!("move {old} {new}")],
            false => vec![format!("remove {old}"), format!("add {new}")],
        };
        self.units.extend([new, victim]);
        let bad = match number % 3 {
            0 => format!("orphan {victim}"),
            1 => format!("spoil {victim}"),
            _ => return (good, if self.has_dependency { "undeclare_it" } else { "use_it" }.into()),
        };
        if number.is_multiple_of(3) || self.random.bool() {
            good.push(if self.has_dependency { "undepend" } else { "depend" }.into());
            self.has_dependency ^= true;
        }
        (good, bad)
    }
}

fn play(script: &str, setup: &str, gate: &str) {
    let number = |name: &str, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let seed = number("NIGHTS_SEED", 1);
    let config = json!({"gates": {"test": gate}, "parallel": {"setup": setup, "jobs": 2}, "verify": {"enabled": true, "proof": "off"}});
    let project = Project::new("", "is fixer && exit; . $OUT/steps; $AGENTIC_TASK; tick", config);
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let path = format!("{}:{toolchain}:{}", project.outside("bin").display(), std::env::var("PATH").unwrap());
    let project = project.with_env("PATH", &path);
    std::fs::write(project.outside("out/steps"), [script, STEPS].concat()).unwrap();
    project.prepare(". $OUT/steps; begin; undeclare_it; add 1; add 2");
    project.sh(&format!("{setup}; {gate}"));

    let mut plan = Plan { random: fastrand::Rng::with_seed(seed), units: vec![1, 2], made: 2, has_dependency: false };
    for night in 0..number("NIGHTS", 3) as usize {
        let (good, bad) = plan.night(night);
        let mut titles = [good.as_slice(), std::slice::from_ref(&bad)].concat();
        plan.random.shuffle(&mut titles);
        eprintln!("seed {seed}, night {night}: {titles:?}");
        project.write("BACKLOG.md", titles.iter().map(|title| format!("- [ ] {title}\n")).collect::<String>());
        project.commit("Plan");
        let before = project.subjects().len();

        project.run(&["run", "--executor-only"]).exits(1).never_says("brand-new").never_says("flaky");

        let subjects = project.subjects().split_off(before);
        let landed = subjects.iter().filter(|it| it.contains("task #")).filter_map(|it| it.rsplit(": ").next());
        assert_eq!(BTreeSet::from_iter(landed), good.iter().map(String::as_str).collect());
        assert!(project.read("BACKLOG.md").contains(&format!("[b] {bad}")));
    }
    project.assert_every_commit_passes(&format!("set -e; {setup}; {gate}"));
}

#[test]
#[ignore = "builds with Cargo"]
fn cargo() {
    play(include_str!("cargo.sh"), "cargo fetch -q", "cargo test -q --tests");
}

#[test]
#[ignore = "needs Node.js; scripts/test installs it"]
fn node() {
    play(include_str!("node.sh"), "npm install --no-package-lock --offline --no-audit --silent", "node --test");
}

#[test]
#[ignore = "needs Python; scripts/test installs it"]
fn python() {
    play(include_str!("python.sh"), "sh install.sh", ".venv/bin/python -m unittest -q");
}

#[test]
#[ignore = "builds with a C compiler"]
fn make() {
    play(concat!(include_str!("c.sh"), include_str!("make.sh")), "true", "make -s check");
}

#[test]
#[ignore = "needs CMake; scripts/test installs it"]
fn cmake() {
    let gate = "cmake -S . -B build && cmake --build build && ctest --test-dir build";
    play(concat!(include_str!("c.sh"), include_str!("cmake.sh")), "true", gate);
}
