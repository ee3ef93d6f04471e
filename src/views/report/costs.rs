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
    /// Of the table's cost, or of its time when no cost is known.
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

pub fn tables(story: &Story) -> Vec<Table> {
    let mut sums: [BTreeMap<String, Sum>; 3] = Default::default();
    for chapter in &story.chapters {
        for event in chapter.events() {
            let Event::AgentFinished { role, engine, model, seconds, tokens, cost_usd, .. } = event else { continue };
            let usage = Usage { tokens: *tokens, cost_usd: *cost_usd };
            let call =
                Sum { calls: 1, calls_without_cost: wording::is_unpriced(event).into(), seconds: *seconds, usage };
            let names = [role.to_string(), wording::agent(*engine, model.as_deref()), chapter.title.clone()];
            sums.iter_mut().zip(names).for_each(|(sums, name)| sums.entry(name).or_default().add(&call));
        }
    }
    let tables = ["Role", "Model", "Task"].into_iter().zip(sums);
    tables.filter(|(_, sums)| !sums.is_empty()).map(|(by, sums)| Table { by, rows: rows(sums) }).collect()
}

fn rows(sums: BTreeMap<String, Sum>) -> Vec<Row> {
    let has_cost = sums.values().any(|sum| sum.usage.cost_usd.is_some_and(|cost| cost > 0.0));
    let weight = |sum: &Sum| if has_cost { sum.usage.cost_usd.unwrap_or(0.0) } else { sum.seconds };
    let whole: f64 = sums.values().map(weight).sum();
    let mut sums: Vec<(String, Sum)> = sums.into_iter().collect();
    sums.sort_by(|left, right| weight(&right.1).total_cmp(&weight(&left.1)));
    if sums.len() > MOST_ROWS + 1 {
        let (others, mut rest) = (sums.split_off(MOST_ROWS), Sum::default());
        others.iter().for_each(|(_, sum)| rest.add(sum));
        sums.push((format!("{} others", others.len()), rest));
    }
    let row = |(name, sum): (String, Sum)| Row {
        name,
        calls: sum.calls,
        time: seconds_in_words(sum.seconds),
        tokens: if sum.usage.tokens == 0 { "–".into() } else { wording::rounded(sum.usage.tokens) },
        cost: match (sum.usage.cost_usd, sum.calls_without_cost) {
            (Some(cost), 0) => wording::dollars(cost),
            (Some(cost), _) => format!("over {}", wording::dollars(cost)),
            (None, _) => "not reported".into(),
        },
        percent: (100.0 * weight(&sum) / whole).round() as u32,
    };
    sums.into_iter().map(row).collect()
}
