//! GitHub's issues, as its REST API gives them and as `gh issue list --json` prints them.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::family::{self, Member};
use super::item::{Item, Reading, State};
use super::record::Record;
use super::visible;
use crate::formats::pattern;
use crate::formats::plain_text::one_line;
use crate::formats::plan::Mistake;

const ID_PREFIX: &str = "GH-";
/// With one of these, an open issue is not to be worked on as it stands. All but the first are GitHub's defaults.
const LABELS_THAT_HOLD: [&str; 5] = ["blocked", "duplicate", "invalid", "question", "wontfix"];

#[derive(Debug, Default, Deserialize)]
pub struct Issue {
    pub number: u64,
    title: String,
    body: Option<String>,
    state: Option<IssueState>,
    #[serde(alias = "stateReason")]
    state_reason: Option<String>,
    /// This is the page's address in `gh`'s output, and the API's own address in a reply of the API.
    url: Option<String>,
    html_url: Option<String>,
    /// The API gives a count, and `gh` gives a list.
    #[serde(default)]
    comments: Value,
    /// Each is a name, or an object that has one.
    labels: Option<Vec<Value>>,
    pull_request: Option<Value>,
    /// `gh` names the related issues. The API only counts them, and lists them when it is asked.
    #[serde(rename = "blockedBy")]
    pub blockers: Option<Related>,
    #[serde(rename = "subIssues")]
    pub parts: Option<Related>,
    parent: Option<Box<Issue>>,
    issue_dependencies_summary: Option<BlockerCounts>,
    #[serde(alias = "subIssuesSummary")]
    sub_issues_summary: Option<PartCounts>,
    /// The author and the text of each comment that an agent may read.
    #[serde(skip)]
    pub trusted_comments: Vec<(String, String)>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Related {
    pub nodes: Vec<Issue>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
struct BlockerCounts {
    /// It counts those that are open.
    blocked_by: usize,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
struct PartCounts {
    total: usize,
    completed: usize,
}

/// The API writes these in lower case, and `gh` in upper case.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum IssueState {
    #[serde(alias = "OPEN")]
    Open,
    #[serde(alias = "CLOSED", alias = "MERGED")]
    Closed,
}

impl Issue {
    /// The API lists pull requests among the issues.
    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }

    pub fn has_comments(&self) -> bool {
        self.comments.as_u64().is_some_and(|count| count > 0) || self.comments.get(0).is_some()
    }

    pub fn open_blockers(&self) -> usize {
        self.issue_dependencies_summary.unwrap_or_default().blocked_by
    }

    pub fn open_parts(&self) -> usize {
        self.sub_issues_summary.map_or(0, |parts| parts.total.saturating_sub(parts.completed))
    }

    fn is_open(&self) -> bool {
        self.state != Some(IssueState::Closed)
    }

    fn source(&self) -> String {
        let address = self.html_url.clone().or(self.url.clone()).filter(|address| address.contains("/issues/"));
        address.unwrap_or_else(|| format!("GitHub issue {}", self.number))
    }

    /// The item without its text and its relations.
    pub fn outline(&self) -> Item {
        let reason = self.state_reason.as_deref().unwrap_or_default().to_lowercase();
        let state = match reason.as_str() {
            _ if self.is_open() => State::Open,
            "not_planned" | "duplicate" => State::Cancelled,
            _ => State::Closed,
        };
        Item { title: self.title.clone(), state, ..named(self.number, self.source()) }
    }

    fn text(&self) -> String {
        let mut paragraphs = vec![visible::text(self.body.as_deref().unwrap_or_default())];
        paragraphs.extend(self.trusted_comments.iter().filter_map(|(author, text)| comment(author, text)));
        paragraphs.join("\n\n")
    }

    /// Why it must wait, apart from the issues that it names. A label that the user has asked for is no reason.
    fn hindrance(&self, asked_for: &[String]) -> Option<String> {
        let labels = self.labels.iter().flatten().filter_map(|label| label.get("name").unwrap_or(label).as_str());
        let mut labels = labels.filter(|label| asked_for.iter().all(|other| !other.eq_ignore_ascii_case(label)));
        let holding = |label: &str| LABELS_THAT_HOLD.into_iter().find(|known| known.eq_ignore_ascii_case(label));
        let named_parts = self.parts.as_ref().map_or(0, |parts| parts.nodes.len());
        let has_unnamed_parts = self.sub_issues_summary.is_some_and(|parts| parts.total > named_parts);
        if let Some(label) = labels.find_map(holding) {
            Some(format!("it is labelled \"{label}\""))
        } else if self.open_blockers() > open(&self.blockers).count() {
            Some("it is blocked by an issue that the import was not shown".into())
        } else if has_unnamed_parts && self.open_parts() > open(&self.parts).count() {
            Some("it has an open sub-issue that the import was not shown".into())
        } else {
            None
        }
    }

    /// The id by which `self` depends on `other`. One of another repository has that repository's name in it.
    fn id_of(&self, other: &Self) -> String {
        let repository = |issue: &Self| {
            let address = pattern!(r"/([A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+)/issues/[0-9]+$");
            address.captures(&issue.source()).map(|found| found[1].to_lowercase())
        };
        match repository(self).zip(repository(other)) {
            Some((ours, theirs)) if ours != theirs => format!("{theirs}#{}", other.number),
            _ => format!("{ID_PREFIX}{}", other.number),
        }
    }
}

fn open(related: &Option<Related>) -> impl Iterator<Item = &Issue> {
    related.iter().flat_map(|related| &related.nodes).filter(|issue| issue.is_open())
}

/// An item that has only what tells which issue it is.
pub fn named(number: u64, source: String) -> Item {
    Item { id: format!("{ID_PREFIX}{number}"), source, ..Item::default() }
}

/// The items for these issues, and for the other open ones that they wait for. `labels` chose the issues.
pub fn items(issues: &[Issue], labels: &[String]) -> Result<Vec<Item>, Mistake> {
    let mut members: Vec<Member> = Vec::new();
    for issue in in_order_of_work(issues) {
        let mut item = Item { text: issue.text(), is_partial: issue.blockers.is_none(), ..issue.outline() };
        item.depends_on = open(&issue.blockers).map(|blocker| issue.id_of(blocker)).collect();
        if let Some(reason) = issue.hindrance(labels).filter(|_| issue.is_open()) {
            item.state = State::Waits(reason);
        }
        let parents = issue.parent.iter().map(|parent| issue.id_of(parent)).collect();
        members.push(Member { item, parents, ..Member::default() });
    }
    let mut places: HashMap<String, usize> = members.iter().map(|it| it.item.id.clone()).zip(0..).collect();
    for issue in issues.iter().filter(|issue| issue.is_open()) {
        let mut place_of = |other: &Issue, members: &mut Vec<Member>| {
            *places.entry(issue.id_of(other)).or_insert_with_key(|id| {
                let item = Item { id: id.clone(), state: State::NotAskedFor, ..other.outline() };
                members.push(Member { item, ..Member::default() });
                members.len() - 1
            })
        };
        for blocker in open(&issue.blockers) {
            place_of(blocker, &mut members);
        }
        for part in open(&issue.parts) {
            let place = place_of(part, &mut members);
            members[place].parents = vec![issue.id_of(issue)];
        }
    }
    family::link(members)
}

/// People put the sub-issues of an issue in order. So these swap places among themselves, and all others stay.
fn in_order_of_work(issues: &[Issue]) -> Vec<&Issue> {
    let places: HashMap<String, usize> = issues.iter().map(|issue| issue.id_of(issue)).zip(0..).collect();
    let mut ordered: Vec<&Issue> = issues.iter().collect();
    let mut moved = HashSet::new();
    for issue in issues {
        let parts = open(&issue.parts).filter_map(|part| places.get(&issue.id_of(part)).copied());
        let parts: Vec<usize> = parts.filter(|place| moved.insert(*place)).collect();
        let mut vacant = parts.clone();
        vacant.sort_unstable();
        vacant.into_iter().zip(parts).for_each(|(to, from)| ordered[to] = &issues[from]);
    }
    ordered
}

/// The number of the issue that a task came from, unless that is in another repository than the one at `address`.
pub fn number_in(address: &str, id: &str, source: &str) -> Option<u64> {
    number_at(address, source).filter(|number| id == format!("{ID_PREFIX}{number}"))
}

/// The number of the issue that a `Source:` names in the repository at `address`.
pub fn number_at(address: &str, source: &str) -> Option<u64> {
    let number: u64 = source.rsplit(['/', ' ']).next()?.parse().ok()?;
    let sources = [format!("{address}/issues/{number}"), format!("GitHub issue {number}")];
    sources.iter().any(|own| own.eq_ignore_ascii_case(source)).then_some(number)
}

/// A comment as part of a task's text, unless it shows nothing.
pub fn comment(author: &str, text: &str) -> Option<String> {
    let text = visible::text(text);
    (!text.is_empty()).then(|| format!("{} wrote:\n\n{text}", one_line(author)))
}

pub(super) fn is_issue(record: &Record) -> bool {
    let has = |key: &str| record.value.get(key).is_some();
    (has("body") && !has("id")) || (has("number") && !has("description"))
}

pub(super) fn read(records: Vec<Record>) -> Result<Reading, Mistake> {
    const FIX: &str = "write the file with `gh issue list --json number,title,body,url,state`";
    let mut reading = Reading::default();
    if records.iter().all(|record| record.value.get("body").is_none()) {
        reading.warnings.push(format!("the issues have no `body`, so each task is only a title; {FIX}"));
    }
    let mut issues = Vec::new();
    for (place, record) in records.into_iter().enumerate() {
        issues.push(record.decode::<Issue>(place, FIX)?);
    }
    issues.retain(|issue| !issue.is_pull_request());
    reading.items = items(&issues, &[])?;
    if issues.iter().any(Issue::has_comments) {
        let warning = "comments are left out, because a file does not tell who has write access; --github takes them";
        reading.warnings.push(warning.into());
    }
    Ok(reading)
}
