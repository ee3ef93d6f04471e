//! Where the money went: by role, by model and by task.

use std::collections::BTreeMap;

use serde::Serialize;

use super::story::Story;
use crate::formats::duration::seconds_in_words;
use crate::model::event::Event;
use crate::model::outcome::Usage;
use crate::views::wording;

const MOST_ROWS: usize = 8;

#[derive(Serialize)]
pub struct Table {
    /// The heading of the first column.
    by: &'static str,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    calls: u64,
    time: String,
    tokens: String,
    cost: String,
    /// The row's share of the table's cost, or of its time when nothing has cost anything.
    percent: u32,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    calls: u64,
    calls_without_cost: u64,
    seconds: f64,
    usage: Usage,
}

impl Sum {
    fn add(&mut self, more: &Self) {
        self.calls += more.calls;
        self.calls_without_cost += more.calls_without_cost;
        self.seconds += more.seconds;
        self.usage += more.usage;
    }
}

/// There are none unless some call has reported its cost.
pub fn tables(story: &Story) -> Vec<Table> {
    let mut by_role: BTreeMap<String, Sum> = BTreeMap::new();
    let mut by_model: BTreeMap<String, Sum> = BTreeMap::new();
    let mut by_task: BTreeMap<String, Sum> = BTreeMap::new();
    for chapter in &story.chapters {
        for event in chapter.events() {
            let Event::AgentFinished { role, engine, model, seconds, tokens, cost_usd, .. } = event else { continue };
            let usage = Usage { tokens: *tokens, cost_usd: *cost_usd };
            let call =
                Sum { calls: 1, calls_without_cost: wording::is_unpriced(event).into(), seconds: *seconds, usage };
            by_role.entry(role.to_string()).or_default().add(&call);
            by_model.entry(wording::agent(*engine, model.as_deref())).or_default().add(&call);
            by_task.entry(chapter.heading()).or_default().add(&call);
        }
    }
    if by_role.values().all(|sum| sum.usage.cost_usd.is_none()) {
        return Vec::new();
    }
    vec![
        Table { by: "Role", rows: rows(by_role) },
        Table { by: "Model", rows: rows(by_model) },
        Table { by: "Task", rows: rows(by_task) },
    ]
}

/// Returns the largest sums first, and the small ones together in a last row.
fn rows(sums: BTreeMap<String, Sum>) -> Vec<Row> {
    let has_cost = sums.values().any(|sum| sum.usage.cost_usd.is_some_and(|cost| cost > 0.0));
    let weight = |sum: &Sum| if has_cost { sum.usage.cost_usd.unwrap_or(0.0) } else { sum.seconds };
    let whole: f64 = sums.values().map(weight).sum();
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|(_, left), (_, right)| weight(right).total_cmp(&weight(left)));
    // A row for "1 others" would save no room.
    if sums.len() > MOST_ROWS + 1 {
        let others = sums.split_off(MOST_ROWS);
        let mut rest = Sum::default();
        for (_, sum) in &others {
            rest.add(sum);
        }
        sums.push((format!("{} others", others.len()), rest));
    }
    sums.into_iter().map(|(name, sum)| row(name, &sum, 100.0 * weight(&sum) / whole)).collect()
}

fn row(name: String, sum: &Sum, percent: f64) -> Row {
    Row {
        name,
        calls: sum.calls,
        time: seconds_in_words(sum.seconds),
        tokens: if sum.usage.tokens == 0 { "–".into() } else { wording::rounded(sum.usage.tokens) },
        cost: match (sum.usage.cost_usd, sum.calls_without_cost) {
            (Some(cost), 0) => wording::dollars(cost),
            (Some(cost), _) => format!("over {}", wording::dollars(cost)),
            (None, _) => "not reported".into(),
        },
        percent: percent.round() as u32,
    }
}
