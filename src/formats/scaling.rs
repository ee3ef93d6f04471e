//! A benchmark that looks for more than linear time: `cargo test --release linear_time -- --ignored --nocapture`.

use std::time::{Duration, Instant};

use super::invariants;
use super::properties::{GOAL, LIMIT, MARKDOWN, PLAN, REPLY, SHELL};

const SMALL: usize = 1 << 10;
const FACTOR: usize = 16;
/// Of one large input's time to that of `FACTOR` small ones: 1 when linear, and `FACTOR` when quadratic.
const WORST_RATIO: u32 = 4;

fn time(check: fn(&str), text: &str, times: usize) -> Duration {
    let began = Instant::now();
    (0..times).for_each(|_| check(text));
    began.elapsed().max(Duration::from_millis(5))
}

/// Repeats each piece, and each with its neighbour in the list, since it is repetition that parsers go back over.
pub fn assert_linear(check: fn(&str), opening: &str, pieces: &str) {
    let pieces: Vec<&str> = pieces.split('¦').collect();
    let units = pieces.iter().map(|piece| (*piece).to_owned()).chain(pieces.windows(2).map(<[&str]>::concat));
    let mut slow = Vec::new();
    for unit in units {
        let [small, large] = [SMALL, SMALL * FACTOR].map(|size| opening.to_owned() + &unit.repeat(size / unit.len()));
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

#[test]
#[ignore = "a benchmark"]
fn the_guard_takes_linear_time() {
    let inspect = |text: &str| {
        drop(super::shell_guard::inspect("Bash", &serde_json::json!({"command": text}), Default::default()))
    };
    assert_linear(inspect, "echo ", SHELL);
}
