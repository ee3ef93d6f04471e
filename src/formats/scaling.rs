//! A benchmark that looks for more than linear time: `cargo test --release scaling -- --ignored --nocapture`.

use std::time::{Duration, Instant};

use super::invariants;
use super::properties::{GOAL, LIMIT, MARKDOWN, PLAN, REPLY, SHELL};

const SMALL: usize = 1 << 10;
const FACTOR: usize = 16;
/// Linear time gives `FACTOR`, and quadratic time its square.
const WORST_RATIO: f64 = 64.0;

fn best_time(check: fn(&str), text: &str, tries: usize) -> Duration {
    let time = |_| {
        let began = Instant::now();
        check(text);
        began.elapsed()
    };
    (0..tries).map(time).min().unwrap_or_default()
}

/// Repeats each piece, and each with its neighbour in the list, since it is repetition that parsers go back over.
fn assert_linear(check: fn(&str), opening: &str, pieces: &str) {
    let pieces: Vec<&str> = pieces.split('¦').collect();
    let units = pieces.iter().map(|piece| (*piece).to_owned()).chain(pieces.windows(2).map(<[&str]>::concat));
    let mut slow = Vec::new();
    for unit in units {
        let [small, large] = [SMALL, SMALL * FACTOR].map(|size| opening.to_owned() + &unit.repeat(size / unit.len()));
        let base = best_time(check, &small, 3).max(Duration::from_micros(100));
        // Measured again before it counts, in case the machine was busy.
        if (0..3).all(|_| best_time(check, &large, 1) > base.mul_f64(WORST_RATIO)) {
            println!(
                "{unit:?}: {base:?} for {SMALL} bytes, and over {WORST_RATIO} times that for {FACTOR} times as many"
            );
            slow.push(unit);
        }
    }
    assert_eq!(slow, [""; 0], "these take more than linear time when repeated");
}

#[test]
#[ignore = "a benchmark"]
fn backlogs_and_documents_take_linear_time() {
    assert_linear(invariants::backlog, "- [ ] a\n  Depends on: a\n  Scope: ", MARKDOWN);
    assert_linear(|text| invariants::document(text.as_bytes()), "\u{10ff80}", MARKDOWN);
    let merge = |text: &str| {
        for (before, after) in [(text, ""), ("", text), (text, &text.replace("] ", "] b"))] {
            let comparison = super::backlog_edit::Comparison::new(before, after);
            std::hint::black_box((comparison.restored(|_| true), comparison.replay(before, true)));
        }
    };
    assert_linear(merge, "", MARKDOWN);
}

#[test]
#[ignore = "a benchmark"]
fn plans_and_goal_files_take_linear_time() {
    assert_linear(invariants::plan, "", PLAN);
    assert_linear(invariants::plan, "### TASK-009: z\n- **Goal:** z\n- **Verification:** ", PLAN);
    assert_linear(invariants::goal_file, "Goal: a\n- [ ] ", GOAL);
}

#[test]
#[ignore = "a benchmark"]
fn replies_and_limit_messages_take_linear_time() {
    assert_linear(invariants::reply, "", REPLY);
    assert_linear(invariants::limit_message, "usage limit reached, resets ", LIMIT);
}

#[test]
#[ignore = "a benchmark"]
fn the_guard_takes_linear_time() {
    let inspect = |text: &str| {
        drop(super::shell_guard::inspect("Bash", &serde_json::json!({"command": text}), Default::default()))
    };
    assert_linear(inspect, "echo ", SHELL);
}
