//! The tasks of any plan that `walk` reads.

use std::collections::HashSet;

use super::item::{Identity, Item, Reading, State, plain_id};
use super::visible;
use crate::formats::plan::{self, Mistake, Plan, PlanEntry, Progress, Style};
use crate::model::task::TaskState;

pub(super) fn read(text: &str, name: &str, tag: Option<&str>) -> Result<Reading, Mistake> {
    let plan = Plan::parse_tag(text, tag)?;
    let mut entries: Vec<(&PlanEntry, Item)> = plan.entries.iter().map(|it| (it, item(it, plan.style, name))).collect();
    if plan.entries.iter().all(|entry| entry.urgency.is_some()) {
        entries.sort_by_key(|(entry, _)| entry.urgency);
    }
    let mut items: Vec<Item> = entries.into_iter().map(|(_, item)| item).collect();

    // A plan's task builds on those before it, whereas a tracker frees what a cancelled issue has blocked.
    let cancelled: HashSet<String> =
        items.iter().filter(|item| item.state == State::Cancelled).map(|item| item.id.clone()).collect();
    for item in items.iter_mut().filter(|item| item.state == State::Open) {
        if let Some(id) = item.depends_on.iter().find(|id| cancelled.contains(*id)) {
            item.state = State::Waits(format!("it depends on {id}, which is cancelled"));
        }
    }
    Ok(Reading { items, warnings: plan.warnings(name) })
}

fn item(PlanEntry { task, state, progress, .. }: &PlanEntry, style: Style, name: &str) -> Item {
    let identity = match style {
        // `walk` takes a template's task for done once a commit has its id.
        Style::Template => Identity::Id,
        _ if task.id.starts_with("item-") => Identity::Title,
        _ => Identity::IdAndTitle,
    };
    let text = if style == Style::Prd {
        plan::describe(&task.text)
    } else {
        textwrap::dedent(task.text.split_once('\n').map_or("", |(_, below_the_title)| below_the_title))
    };
    let state = match (state, &task.human_gate) {
        (TaskState::Done, _) => State::Closed,
        (TaskState::Blocked, _) => State::of(progress.unwrap_or(Progress::OnHold)),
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
        is_partial: false,
    }
}
