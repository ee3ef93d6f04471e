//! The tasks of the Backlog.md tool: a Markdown file for each, with its id, status and relations in the front matter.

use std::collections::{HashMap, HashSet};

use super::family::{self, Member};
use super::front_matter::{self, Fields};
use super::item::{Identity, Item, Reading, State, plain_id};
use super::visible;
use crate::formats::plan::{Mistake, Progress};
use crate::formats::{markdown, pattern};

const FIX: &str = "a task's front matter has its `id` and `title`";

pub struct TaskFile {
    name: String,
    member: Member,
    /// Its place on the board, if a person has given it one.
    ordinal: Option<f64>,
    urgency: usize,
}

/// Whether a file in a folder of tasks is meant as one.
pub fn has_front_matter(text: &str) -> bool {
    text.trim_start().starts_with("---")
}

/// A plan too may have an id and a title. Its boxes are not numbered as criteria are, and it may have tasks as headings.
pub(super) fn is_task_file(text: &str) -> bool {
    let Some((yaml, body)) = front_matter::split(text) else { return false };
    let has = |key: &str| yaml.lines().any(|line| line.split_once(':').is_some_and(|(name, _)| name.trim_end() == key));
    let is_of_a_plan = |line: markdown::Line<'_>| match line.heading() {
        Some((_, words)) => pattern!(r"^\W*(?i:task)[ #:-]").is_match(words),
        None => line.checkbox().is_some_and(|checkbox| !checkbox.label.starts_with('#')),
    };
    has("id") && has("title") && (has("created_date") || !markdown::lines(body).any(is_of_a_plan))
}

/// The columns of the board, given the project's `config.yml`.
pub fn statuses(config: &str) -> Vec<String> {
    // The tool reads this file by lines, so the rest of it need not be YAML.
    let list = pattern!(r"(?m)^statuses:.*(?:\n[ \t-].*)*").find(config).map_or("", |found| found.as_str());
    Fields::parse(list).map(|fields| fields.list("statuses").to_vec()).unwrap_or_default()
}

/// A project names its own `statuses`. Work begins in the first, and is finished in the last.
fn state_of(status: &str, statuses: &[String]) -> State {
    let is = |column: Option<&String>| column.is_some_and(|column| column.to_lowercase() == status.to_lowercase());
    match Progress::of(status) {
        _ if status.eq_ignore_ascii_case("draft") => State::of_unknown(status),
        Some(progress) => State::of(progress),
        None if is(statuses.first()) => State::Open,
        None if is(statuses.last()) => State::Closed,
        None => State::of_unknown(status),
    }
}

/// The numbers of an id. The tool takes `TASK-7`, `task-007` and `7` for one task, also after a change of prefix.
fn numbers(id: &str) -> Vec<u64> {
    id.rsplit('-').next().unwrap_or(id).split('.').map(str::parse).collect::<Result<_, _>>().unwrap_or_default()
}

fn key_of(id: &str) -> String {
    Some(numbers(id)).filter(|numbers| !numbers.is_empty()).map_or(id.to_lowercase(), |numbers| format!("{numbers:?}"))
}

impl TaskFile {
    pub fn read(text: &str, name: &str, statuses: &[String]) -> Result<Self, Mistake> {
        let unclosed =
            || Mistake { line: 1, problem: "the front matter never ends".into(), fix: "close it with `---`" };
        let (yaml, body) = front_matter::split(text).ok_or_else(unclosed)?;
        let fields = Fields::parse(yaml)?;
        let required = |key: &str| {
            fields.get(key).ok_or_else(|| Mistake { line: 1, problem: format!("`{key}` is missing"), fix: FIX })
        };
        let id = plain_id(required("id")?);
        // The id of an archived task is given again.
        let date = fields.get("created_date").and_then(|date| pattern!(r"^[0-9-]{8,10}").find(date));
        let source = format!("Backlog.md task {id}{}", date.map_or(String::new(), |it| format!(" of {}", it.as_str())));
        let mut text = pattern!(r"\n{3,}").replace_all(&visible::text(body), "\n\n").into_owned();
        for (key, label) in [("references", "References"), ("documentation", "Documentation")] {
            if !fields.list(key).is_empty() {
                text += &format!("\n\n{label}:\n- {}", visible::text(&fields.list(key).join("\n- ")));
            }
        }
        let ids = |key: &str| fields.list(key).iter().flat_map(|ids| ids.split(',')).map(plain_id).collect();
        let item = Item {
            id,
            identity: Identity::IdAndSource,
            title: required("title")?.to_owned(),
            source,
            text,
            depends_on: ids("dependencies"),
            state: fields.get("status").map_or(State::Open, |status| state_of(status, statuses)),
            ..Item::default()
        };
        let priorities = ["critical", "high", "medium", "low"];
        let priority = fields.get("priority").unwrap_or_default().to_lowercase();
        Ok(Self {
            name: name.to_owned(),
            member: Member { item, parents: ids("parent_task_id"), ..Member::default() },
            ordinal: fields.get("ordinal").and_then(|ordinal| ordinal.parse().ok()),
            urgency: priorities.iter().position(|known| *known == priority).unwrap_or(priorities.len()),
        })
    }

    /// The folder that a file was moved to says more than its status.
    pub fn closed(mut self, state: State) -> Self {
        if self.member.item.state != State::Closed {
            self.member.item.state = state;
        }
        self
    }
}

/// Puts the tasks in the order of the board, and finds those that each one names.
pub fn link(mut files: Vec<TaskFile>) -> Result<Reading, Mistake> {
    files.sort_by_cached_key(|file| (file.urgency, numbers(&file.member.item.id)));
    files.sort_by(|left, right| left.ordinal.unwrap_or(f64::MAX).total_cmp(&right.ordinal.unwrap_or(f64::MAX)));
    // Of two tasks with one id, the later is the one that others mean.
    files.sort_by_key(|file| !file.member.item.state.is_closed());
    let ids: HashMap<String, String> =
        files.iter().map(|file| (key_of(&file.member.item.id), file.member.item.id.clone())).collect();

    let (mut members, mut warnings, mut sources) = (Vec::new(), Vec::new(), HashSet::new());
    for TaskFile { name, mut member, .. } in files.into_iter().rev() {
        let is_task = member.item.state.is_task();
        if !sources.insert(member.item.source.to_lowercase()) {
            warnings
                .extend(is_task.then(|| format!("{name} is left out, as another file has its id, {}", member.item.id)));
            continue;
        }
        for id in member.item.depends_on.iter().filter(|id| is_task && !ids.contains_key(&key_of(id))) {
            warnings.push(format!("{name} depends on {id}, which is not among the files"));
        }
        for id in member.item.depends_on.iter_mut().chain(&mut member.parents) {
            *id = ids.get(&key_of(id)).unwrap_or(id).clone();
        }
        members.push(member);
    }
    members.reverse();
    Ok(Reading { items: family::link(members)?, warnings })
}
