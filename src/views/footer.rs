//! The live lines at the foot of a terminal: one for each busy worker, and one for the run.

use jiff::Timestamp;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::board::{Activity, Board};
use super::wording::{self, Tone};
use crate::formats::plain_text::{one_line, without_size};

/// A window narrower than this has no room to share, so the task's title is not shortened for the last action.
const NARROW: usize = 60;

/// A row is made of pieces of text, each in its own tone.
pub type Row = Vec<(Tone, String)>;

/// No row is wider than `width`, and there are at most `most_rows` of them.
pub fn rows(board: &Board, now: Timestamp, width: usize, most_rows: usize) -> Vec<Row> {
    let Some(started) = board.started else { return Vec::new() };
    // The run's own row comes off first. If the workers do not fit in the rest, one more goes to counting them.
    let Some(room) = most_rows.checked_sub(1) else { return Vec::new() };
    let shown = if board.workers.len() > room { room.saturating_sub(1) } else { room };
    let mut rows = Vec::new();
    for (((worker, _), _), activity) in board.workers.iter().take(shown) {
        let tag = if board.has_several_workers && *worker > 0 { format!("w{worker} ") } else { String::new() };
        rows.push(worker_row(&tag, activity, now, width));
    }
    if board.workers.len() > shown && room > 0 {
        rows.push(vec![(Tone::Detail, format!("and {} more", board.workers.len() - shown))]);
    }
    rows.push(run_row(board, started, now));
    rows.into_iter().map(|row| fit_row(row, width)).collect()
}

fn worker_row(tag: &str, activity: &Activity, now: Timestamp, width: usize) -> Row {
    let action = one_line(&activity.last_action);
    if let Some(until) = activity.until {
        let countdown = format!("{:>8} {tag}waiting", stopwatch(now, until));
        return vec![
            (Tone::Warning, countdown),
            (Tone::Plain, format!(" until {}: {action}", wording::moment(until, now))),
        ];
    }
    let task = activity.task.as_deref().map(without_size).unwrap_or_default();
    let task = if width < NARROW || action.is_empty() { task } else { fit(&task, width * 2 / 5) };
    let mut row = vec![
        (Tone::Plain, format!("{:>8} {tag}", stopwatch(activity.since, now))),
        (Tone::Heading, format!("{:<10}", activity.name)),
    ];
    if !task.is_empty() {
        row.push((Tone::Plain, format!(" {task}")));
    }
    if !action.is_empty() {
        row.push((Tone::Detail, format!("  {action}")));
    }
    row
}

fn run_row(board: &Board, started: Timestamp, now: Timestamp) -> Row {
    let mut facts = vec![format!("{} done", board.tasks_done)];
    if let Some(left) = board.tasks_left {
        facts.push(format!("{left} left"));
    }
    if let Some(spend) = spend(board) {
        facts.push(spend);
    }
    if board.usage.tokens > 0 {
        facts.push(wording::tokens(board.usage.tokens));
    }
    let state = if board.is_paused { (Tone::Warning, "Paused".into()) } else { (Tone::Good, "Running".into()) };
    vec![
        (Tone::Plain, format!("{:>8} ", stopwatch(started, now))),
        state,
        (Tone::Plain, format!(" {}", facts.join(", "))),
    ]
}

fn spend(board: &Board) -> Option<String> {
    let budget = board.max_cost_usd.map(wording::dollars);
    let of_budget = budget.as_ref().map(|budget| format!(" of {budget}")).unwrap_or_default();
    match (board.usage.cost_usd, board.calls_without_cost) {
        (Some(cost), 0) => Some(format!("{}{of_budget}", wording::dollars(cost))),
        (Some(cost), _) => Some(format!("over {}{of_budget}", wording::dollars(cost))),
        (None, 0) => budget.map(|budget| format!("budget {budget}")),
        (None, _) => Some("cost not reported".into()),
    }
}

fn stopwatch(from: Timestamp, to: Timestamp) -> String {
    let total = to.duration_since(from).as_secs().max(0);
    let hours = total / 3600;
    let minutes = total / 60 % 60;
    let seconds = total % 60;
    if hours == 0 { format!("{minutes}:{seconds:02}") } else { format!("{hours}:{minutes:02}:{seconds:02}") }
}

fn fit_row(row: Row, width: usize) -> Row {
    let mut room = width;
    let mut fitted = Row::new();
    for (tone, text) in row {
        fitted.push((tone, fit(&text, room)));
        room = room.saturating_sub(text.width());
    }
    fitted
}

/// Shortens text to this many columns of a terminal, where some characters take two.
fn fit(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let mut fitted = String::new();
    let mut used = 0;
    for character in text.chars() {
        used += character.width().unwrap_or(0);
        // The last column is for the ellipsis.
        if used >= columns {
            break;
        }
        fitted.push(character);
    }
    if columns > 0 {
        fitted.push('…');
    }
    fitted
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use unicode_width::UnicodeWidthStr;

    use super::{Board, rows};

    fn busy_board() -> Board {
        let mut board = Board::default();
        let mut note = |mut event: Value| {
            event["time"] = json!("2030-01-01T00:00:00Z");
            event["run"] = json!("r");
            board.note(&serde_json::from_value(event).unwrap());
        };
        note(json!({"event": "run-started", "workflow": "run", "name": "", "engine": "pi", "resumed": false,
            "verify": true, "jobs": 9, "maxCostUsd": 20}));
        note(json!({"event": "task-started", "open": 12}));
        note(json!({"event": "agent-finished", "role": "planner", "engine": "pi", "message": "", "seconds": 1,
            "tokens": 0, "costUsd": 1.5}));
        note(
            json!({"event": "waiting", "worker": 1, "until": "2030-01-01T02:00:00Z", "reason": "limit", "limit": true}),
        );
        for worker in 2..10 {
            note(json!({"event": "agent-started", "worker": worker, "task": "日本語の題名", "role": "executor",
                "engine": "pi", "promptBytes": 1}));
            note(json!({"event": "output", "worker": worker, "task": "日本語の題名", "kind": "tool",
                "text": "\u{1b}[2JEdit\na.rs"}));
        }
        board
    }

    fn drawn(width: usize, most_rows: usize) -> Vec<String> {
        let rows = rows(&busy_board(), "2030-01-01T00:01:05Z".parse().unwrap(), width, most_rows);
        rows.into_iter().map(|row| row.into_iter().map(|(_, text)| text).collect()).collect()
    }

    #[test]
    fn shows_a_countdown_each_worker_and_the_spend() {
        let rows = drawn(100, 4);
        assert!(rows[0].starts_with(" 1:58:55 w1 waiting until "), "{rows:?}");
        assert_eq!(rows[1], "    1:05 w2 executor   日本語の題名  Edit a.rs");
        assert_eq!(rows[2..], ["and 7 more", "    1:05 Running 0 done, 12 left, $1.50 of $20.00"]);
    }

    #[test]
    fn a_judge_stays_when_the_other_has_finished() {
        let mut board = busy_board();
        for (event, role) in
            [("agent-started", "verifier"), ("agent-started", "reviewer"), ("agent-finished", "reviewer")]
        {
            let record = json!({"time": "2030-01-01T00:00:00Z", "run": "r", "event": event, "role": role, "worker": 10,
                "task": "T", "engine": "pi", "promptBytes": 1, "message": "", "seconds": 1, "tokens": 0});
            board.note(&serde_json::from_value(record).unwrap());
        }
        let names: Vec<&str> =
            board.workers.range(((10, None), None)..).map(|(_, activity)| activity.name.as_str()).collect();
        assert_eq!(names, ["verifier"]);
    }

    #[test]
    fn a_worker_that_joins_a_wait_gets_its_countdown() {
        let mut board = busy_board();
        let record = json!({"time": "2030-01-01T00:00:00Z", "run": "r", "event": "wait-joined", "worker": 10,
            "until": "2030-01-01T02:00:00Z", "reason": "limit"});
        board.note(&serde_json::from_value(record).unwrap());
        let until = |number| board.workers.iter().find(|(((worker, _), _), _)| *worker == number).unwrap().1.until;
        assert_eq!(until(10), until(1));
    }

    #[test]
    fn fits_any_window() {
        for width in 0..70 {
            for most_rows in [0, 1, 2, 10] {
                let rows = drawn(width, most_rows);
                assert!(rows.len() <= most_rows, "{most_rows}: {rows:?}");
                assert!(rows.iter().all(|row| row.width() <= width), "{width}: {rows:?}");
            }
        }
    }
}
