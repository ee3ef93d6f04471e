//! A benchmark that looks for more than linear time: `cargo test --release linear_time -- --ignored --nocapture`.

use std::time::{Duration, Instant};

use super::invariants;
use super::properties::{GOAL, LIMIT, MARKDOWN, PLAN, REPLY};

const SMALL: usize = 1 << 10;
const FACTOR: usize = 16;
/// One large input may take this many times as long as `FACTOR` small ones. Linear time gives 1, and quadratic `FACTOR`.
const WORST_RATIO: u32 = 4;

fn time(check: fn(&str), text: &str, times: usize) -> Duration {
    let began = Instant::now();
    for _ in 0..times {
        check(text);
    }
    began.elapsed().max(Duration::from_millis(5))
}

/// Repeats each piece, and each with its neighbour in the list, since it is repetition that parsers go back over.
pub fn assert_linear(check: fn(&str), opening: &str, pieces: &str) {
    let pieces: Vec<&str> = pieces.split('¦').collect();
    let mut units: Vec<String> = pieces.iter().map(|piece| (*piece).to_owned()).collect();
    units.extend(pieces.windows(2).map(|pair| pair.concat()));
    let mut slow = Vec::new();
    for unit in units {
        let input = |size: usize| format!("{opening}{}", unit.repeat(size / unit.len()));
        let small = input(SMALL);
        let large = input(SMALL * FACTOR);
        // Both sides take about as long, so a busy machine slows them alike. One fair result is enough.
        if (0..5).all(|_| time(check, &large, 1) > time(check, &small, FACTOR) * WORST_RATIO) {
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
