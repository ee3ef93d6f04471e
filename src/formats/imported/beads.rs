//! The issues of the beads tracker, as in `.beads/issues.jsonl` and the output of `bd export`.

use std::collections::HashMap;

use serde::Deserialize;

use super::item::{Item, Reading, State, plain_id};
use super::record::Record;
use super::visible;
use crate::formats::plan::Mistake;

const USUAL_PRIORITY: i64 = 2;

#[derive(Deserialize)]
struct Bead {
    id: String,
    title: String,
    description: Option<String>,
    design: Option<String>,
    acceptance_criteria: Option<String>,
    notes: Option<String>,
    status: Option<String>,
    /// The most urgent is 0.
    priority: Option<i64>,
    dependencies: Option<Vec<Dependency>>,
    #[serde(default)]
    is_template: bool,
    #[serde(default)]
    pinned: bool,
}

/// An export has the first names, and `bd show --json` has the others.
#[derive(Deserialize)]
struct Dependency {
    depends_on_id: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    id: Option<serde_json::Value>,
    dependency_type: Option<String>,
}

impl Bead {
    /// The ids that it has a dependency of one of these kinds on.
    fn related(&self, kinds: &[&str]) -> Vec<&str> {
        let of_kind = self.dependencies.iter().flatten().filter(|dependency| {
            kinds.contains(&dependency.kind.as_deref().or(dependency.dependency_type.as_deref()).unwrap_or("blocks"))
        });
        of_kind.filter_map(|it| it.depends_on_id.as_deref().or_else(|| it.id.as_ref()?.as_str())).collect()
    }

    fn blockers(&self) -> Vec<&str> {
        self.related(&["blocks", "conditional-blocks", "waits-for"])
    }

    fn parents(&self) -> Vec<&str> {
        self.related(&["parent-child"])
    }

    fn text(&self) -> String {
        let sections = [
            ("", &self.description),
            ("Design:\n", &self.design),
            ("Acceptance criteria:\n", &self.acceptance_criteria),
            ("Notes:\n", &self.notes),
        ];
        let mut paragraphs = Vec::new();
        for (heading, text) in sections {
            let text = visible::text(text.as_deref().unwrap_or_default());
            if !text.is_empty() {
                paragraphs.push(format!("{heading}{text}"));
            }
        }
        paragraphs.join("\n\n")
    }

    fn state(&self) -> State {
        match self.status.as_deref().unwrap_or("open") {
            _ if self.is_template || self.pinned => State::Closed,
            "closed" | "tombstone" | "pinned" => State::Closed,
            // Its dependencies hold it back for as long as that is needed.
            "blocked" if !self.blockers().is_empty() => State::Open,
            "blocked" => State::Blocked("it is blocked in beads."),
            "deferred" => State::Blocked("it is deferred in beads."),
            _ => State::Open,
        }
    }
}

/// A plan in JSON is one value, and has none of the keys that only beads writes.
pub(super) fn are_beads(records: &[Record]) -> bool {
    let has_key = |key: &str| records.iter().any(|record| record.value.get(key).is_some());
    let is_one_a_line = records.iter().all(|record| !record.is_in_array);
    let has_list_of_tasks = ["tasks", "userStories", "stories"].into_iter().any(has_key);
    let has_dependency = records.iter().any(|record| record.value.pointer("/dependencies/0/depends_on_id").is_some());
    has_dependency
        || has_key("issue_type")
        || has_key("_type")
        || (is_one_a_line && has_key("id") && has_key("title") && !has_list_of_tasks)
}

pub(super) fn read(records: Vec<Record>) -> Result<Reading, Mistake> {
    let mut beads: Vec<Bead> = Vec::new();
    for (place, record) in records.into_iter().enumerate() {
        // An export may also hold a header and memories.
        let is_issue =
            record.value.get("_type").is_none_or(|kind| kind == "issue") && record.value.get("_schema").is_none();
        if is_issue {
            beads.push(record.decode(place, "write the file with `bd export`")?);
        }
    }
    // A merge can leave two lines for one issue, and then the later one counts.
    let by_id: HashMap<&str, &Bead> = beads.iter().map(|bead| (bead.id.as_str(), bead)).collect();
    let mut current: Vec<&Bead> = beads.iter().filter(|bead| std::ptr::eq(by_id[bead.id.as_str()], *bead)).collect();
    current.sort_by_key(|bead| bead.priority.unwrap_or(USUAL_PRIORITY));

    let mut needs: HashMap<&str, Vec<&str>> = HashMap::new();
    for bead in &current {
        // In beads, what blocks a parent blocks its children, and a parent is finished after them.
        let ancestors = ancestors(bead, &by_id);
        let is_of_the_family = |id: &&str| {
            *id == bead.id || by_id.get(id).is_some_and(|other| other.parents().iter().any(|it| ancestors.contains(it)))
        };
        let inherited = ancestors.iter().filter_map(|id| by_id.get(id)).flat_map(|ancestor| ancestor.blockers());
        let blockers = bead.blockers();
        needs
            .entry(&bead.id)
            .or_default()
            .extend(blockers.iter().copied().chain(inherited.filter(|id| !is_of_the_family(id))));
        for parent in bead.parents().into_iter().filter(|parent| !blockers.contains(parent)) {
            needs.entry(parent).or_default().push(&bead.id);
        }
    }

    let item = |bead: &&Bead| Item {
        id: plain_id(&bead.id),
        title: bead.title.clone(),
        source: format!("beads issue {}", plain_id(&bead.id)),
        text: bead.text(),
        depends_on: needs.get(bead.id.as_str()).into_iter().flatten().map(|id| plain_id(id)).collect(),
        state: bead.state(),
        ..Item::default()
    };
    Ok(Reading { items: current.iter().map(item).collect(), warnings: Vec::new() })
}

fn ancestors<'a>(bead: &'a Bead, by_id: &HashMap<&str, &'a Bead>) -> Vec<&'a str> {
    let mut found = Vec::new();
    let mut unvisited = bead.parents();
    while let Some(id) = unvisited.pop() {
        if !found.contains(&id) {
            found.push(id);
            unvisited.extend(by_id.get(id).map(|parent| parent.parents()).unwrap_or_default());
        }
    }
    found
}
