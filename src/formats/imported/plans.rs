//! The tasks of any plan that `walk` reads.

use super::item::{Identity, Item, Reading, State, plain_id};
use super::visible;
use crate::formats::plan::{Mistake, Plan, PlanEntry, Style};
use crate::model::task::TaskState;

pub(super) fn read(text: &str, name: &str) -> Result<Reading, Mistake> {
    let plan = Plan::parse(text)?;
    let items = plan.entries.iter().map(|entry| item(entry, plan.style, name)).collect();
    Ok(Reading { items, warnings: plan.warnings(name) })
}

fn item(PlanEntry { task, state, .. }: &PlanEntry, style: Style, name: &str) -> Item {
    let identity = match style {
        // `walk` takes a template's task for done once a commit has its id.
        Style::Template => Identity::Id,
        _ if task.id.starts_with("item-") => Identity::Title,
        _ => Identity::IdAndTitle,
    };
    let text = if style == Style::Prd {
        let criteria = task.criteria.iter().filter(|criterion| **criterion != task.title);
        format!("{}\n\n{}", task.goal, criteria.map(|criterion| format!("- {criterion}\n")).collect::<String>())
    } else {
        textwrap::dedent(task.text.split_once('\n').map_or("", |(_, below_the_title)| below_the_title))
    };
    let state = match (state, &task.human_gate) {
        (TaskState::Done, _) => State::Closed,
        (TaskState::Blocked, _) => State::Blocked("it is blocked in the plan."),
        (_, Some(_)) => State::Blocked("the plan has a human gate before it."),
        _ => State::Open,
    };
    Item {
        id: plain_id(&task.id),
        identity,
        title: task.title.clone(),
        source: name.to_owned(),
        text: visible::text(&text),
        depends_on: task.depends_on.iter().map(|id| plain_id(id)).collect(),
        scope: task.scope.clone(),
        state,
    }
}
