//! The issues of the beads tracker, as in `.beads/issues.jsonl` and the output of `bd export`.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::family::{self, Member};
use super::item::{Item, Reading, State, plain_id};
use super::record::Record;
use super::{issues, visible};
use crate::formats::pattern;
use crate::formats::plan::{Mistake, Progress};

const USUAL_PRIORITY: i64 = 2;
/// `bd ready` offers none of the first six, and beads describes the others as holding no work.
const TYPES_OF_NO_WORK: [&str; 8] =
    ["merge-request", "molecule", "message", "agent", "role", "rig", "milestone", "event"];

#[derive(Deserialize)]
struct Bead {
    id: String,
    title: String,
    description: Option<String>,
    design: Option<String>,
    acceptance_criteria: Option<String>,
    notes: Option<String>,
    comments: Option<Vec<Comment>>,
    status: Option<String>,
    close_reason: Option<String>,
    /// The most urgent is 0.
    priority: Option<i64>,
    created_at: Option<String>,
    defer_until: Option<Timestamp>,
    issue_type: Option<String>,
    /// What opens a gate. It is a person unless this says otherwise.
    await_type: Option<String>,
    labels: Option<Vec<String>>,
    dependencies: Option<Vec<Dependency>>,
    is_template: Option<bool>,
    pinned: Option<bool>,
    ephemeral: Option<bool>,
}

#[derive(Deserialize)]
struct Comment {
    author: Option<String>,
    text: Option<String>,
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
        for Comment { author, text } in self.comments.iter().flatten() {
            paragraphs.extend(issues::comment(author.as_deref().unwrap_or("Someone"), text.as_deref().unwrap_or("")));
        }
        paragraphs.join("\n\n")
    }

    fn status(&self) -> String {
        self.status.as_deref().filter(|status| !status.is_empty()).unwrap_or("open").trim().to_lowercase()
    }

    /// The state that follows from its status alone.
    fn stated(&self) -> State {
        match self.status().as_str() {
            "tombstone" => State::Cancelled,
            "closed" | "pinned" => State::Closed,
            "blocked" => State::Waits("it is blocked in beads".into()),
            "deferred" => State::Waits("it is deferred in beads".into()),
            "draft" => State::of_unknown("draft"),
            other => Progress::of(other).map_or_else(|| State::of_unknown(other), State::of),
        }
    }

    fn deferral(&self, now: Timestamp) -> Option<Timestamp> {
        self.defer_until.filter(|until| *until > now)
    }

    /// These are the words by which beads tells.
    fn has_failed(&self) -> bool {
        let failure =
            pattern!(r"(?i)failed|rejected|wontfix|won't fix|cancell?ed|abandoned|blocked|error|timeout|aborted");
        self.close_reason.as_deref().is_some_and(|reason| failure.is_match(reason))
    }

    fn state(&self, by_id: &HashMap<&str, &Bead>, now: Timestamp) -> State {
        let (stated, kind) = (self.stated(), self.issue_type.as_deref().unwrap_or_default().to_lowercase());
        let is_flagged = [self.is_template, self.pinned, self.ephemeral].contains(&Some(true));
        let conditions = self.related(&["conditional-blocks"]).into_iter().filter_map(|id| by_id.get(id));
        let unmet = conditions.filter(|other| !other.has_failed()).max_by_key(|other| other.stated().is_closed());
        let is_unfinished = |id: &str| by_id.get(id).is_some_and(|other| !other.stated().is_closed());
        if stated.is_closed() {
            stated
        } else if kind == "gate" {
            let is_human = matches!(self.await_type.as_deref(), None | Some("" | "human"));
            State::NoWork(if is_human { "a gate that a person must open" } else { "a gate that is not open yet" })
        } else if is_flagged || TYPES_OF_NO_WORK.contains(&kind.as_str()) {
            State::NoWork("which is open and no work for an agent")
        } else if let Some(other) = unmet {
            let reason = format!("it is to be done only if {} fails", plain_id(&other.id));
            if other.stated().is_closed() { State::Cancelled } else { State::Waits(reason) }
        } else if let Some(until) = self.deferral(now) {
            State::Waits(format!("it is deferred until {}", until.strftime("%F %R UTC")))
        } else if self.labels.iter().flatten().any(|label| label == "human") {
            State::Waits("it is labelled \"human\"".into())
        } else if self.status() == "blocked" && self.blockers().into_iter().any(is_unfinished) {
            // Its dependencies hold it back for as long as that is needed.
            State::Open
        } else {
            stated
        }
    }

    fn member(&self, by_id: &HashMap<&str, &Bead>, now: Timestamp) -> Member {
        let plain = |ids: Vec<&str>| ids.into_iter().map(plain_id).collect();
        let state = self.state(by_id, now);
        let item = Item {
            id: plain_id(&self.id),
            title: self.title.clone(),
            source: format!("beads issue {}", plain_id(&self.id)),
            text: if state.is_task() { self.text() } else { String::new() },
            depends_on: plain(self.blockers()),
            state,
            ..Item::default()
        };
        Member {
            item,
            parents: plain(self.related(&["parent-child"])),
            after_parts_of: plain(self.related(&["waits-for"])),
            is_deferred: self.status() == "deferred" || self.deferral(now).is_some(),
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
        || has_key("_schema")
        || (is_one_a_line && has_key("id") && has_key("title") && !has_list_of_tasks)
}

pub(super) fn read(records: Vec<Record>, now: Timestamp) -> Result<Reading, Mistake> {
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
    current.sort_by_cached_key(|bead| {
        let created = bead.created_at.as_deref().and_then(|time| time.parse().ok());
        (bead.priority.unwrap_or(USUAL_PRIORITY), created.unwrap_or(Timestamp::MAX))
    });
    let items = family::link(current.iter().map(|bead| bead.member(&by_id, now)).collect())?;
    Ok(Reading { items, warnings: Vec::new() })
}
