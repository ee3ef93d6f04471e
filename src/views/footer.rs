//! The live lines at the foot of a terminal: one for each busy worker, and one for the run.

use jiff::Timestamp;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::board::{Activity, Board};
use super::wording::{self, Tone};
use crate::formats::plain_text::one_line;

/// Narrower than this, a task's title leaves no room for the last action.
const NARROW: usize = 60;

pub type Row = Vec<(Tone, String)>;

/// No row is wider than `width`, and there are at most `most_rows` of them.
pub fn rows(board: &Board, now: Timestamp, width: usize, most_rows: usize) -> Vec<Row> {
    let Some(started) = board.started.filter(|_| most_rows > 0) else { return Vec::new() };
    let room = most_rows - 1;
    let shown = if board.workers.len() > room { room.saturating_sub(1) } else { room };
    let workers = board.workers.iter().take(shown).map(|((worker, _), activity)| {
        (if board.has_crew && *worker > 0 { format!("w{worker} ") } else { String::new() }, activity)
    });
    let mut rows: Vec<Row> = workers.map(|(tag, activity)| worker_row(&tag, activity, now, width)).collect();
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
    let task = activity.task.as_deref().map(one_line).unwrap_or_default();
    let task = if width < NARROW || action.is_empty() { task } else { fit(&task, width * 2 / 5) };
    let mut row = vec![
        (Tone::Plain, format!("{:>8} {tag}", stopwatch(activity.since, now))),
        (Tone::Heading, format!("{:<10}", activity.name)),
    ];
    row.extend((!task.is_empty()).then(|| (Tone::Plain, format!(" {task}"))));
    row.extend((!action.is_empty()).then(|| (Tone::Detail, format!("  {action}"))));
    row
}

fn run_row(board: &Board, started: Timestamp, now: Timestamp) -> Row {
    let mut facts = vec![format!("{} done", board.tasks_done)];
    facts.extend(board.tasks_left.map(|left| format!("{left} left")));
    let budget = board.max_cost_usd.map(|most| format!(" of {}", wording::dollars(most))).unwrap_or_default();
    facts.extend(match (board.usage.cost_usd, board.calls_without_cost) {
        (Some(cost), 0) => Some(format!("{}{budget}", wording::dollars(cost))),
        (Some(cost), _) => Some(format!("over {}{budget}", wording::dollars(cost))),
        (None, 0) => board.max_cost_usd.map(|most| format!("budget {}", wording::dollars(most))),
        (None, _) => Some("cost not reported".into()),
    });
    facts.extend((board.usage.tokens > 0).then(|| wording::tokens(board.usage.tokens)));
    let (tone, state) = if board.is_paused { (Tone::Warning, "Paused") } else { (Tone::Good, "Running") };
    vec![
        (Tone::Plain, format!("{:>8} ", stopwatch(started, now))),
        (tone, state.into()),
        (Tone::Plain, format!(" {}", facts.join(", "))),
    ]
}

fn stopwatch(from: Timestamp, to: Timestamp) -> String {
    match to.duration_since(from).as_secs().max(0) {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

fn fit_row(row: Row, mut room: usize) -> Row {
    let fit_part = |(tone, text): (Tone, String)| {
        let fitted = fit(&text, room);
        room = room.saturating_sub(text.width());
        (tone, fitted)
    };
    row.into_iter().map(fit_part).collect()
}

fn fit(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let mut used = 0;
    let kept = text.chars().take_while(|character| {
        used += character.width().unwrap_or(0);
        used < columns
    });
    kept.chain((columns > 0).then_some('…')).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use unicode_width::UnicodeWidthStr;

    use super::{Board, rows};

    fn busy_board() -> Board {
        let mut board = Board::default();
        let mut note = |mut event: Value| {
            (event["time"], event["run"]) = (json!("2030-01-01T00:00:00Z"), json!("r"));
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
            note(json!({"event": "output", "worker": worker, "kind": "tool", "text": "\u{1b}[2JEdit\na.rs"}));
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
        let names: Vec<&str> = board.workers.range((10, None)..).map(|(_, activity)| activity.name.as_str()).collect();
        assert_eq!(names, ["verifier"]);
    }

    #[test]
    fn a_worker_that_joins_a_wait_gets_its_countdown() {
        let mut board = busy_board();
        let record = json!({"time": "2030-01-01T00:00:00Z", "run": "r", "event": "wait-joined", "worker": 10,
            "until": "2030-01-01T02:00:00Z", "reason": "limit"});
        board.note(&serde_json::from_value(record).unwrap());
        assert_eq!(board.workers[&(10, None)].until, board.workers[&(1, None)].until);
    }

    #[test]
    fn fits_any_window() {
        for (width, most_rows) in (0..70).flat_map(|width| [0, 1, 2, 10].map(|rows| (width, rows))) {
            let rows = drawn(width, most_rows);
            assert!(rows.len() <= most_rows && rows.iter().all(|row| row.width() <= width), "{width}: {rows:?}");
        }
    }
}
