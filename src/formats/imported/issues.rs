//! GitHub's issues, as its REST API gives them and as `gh issue list --json` prints them.

use serde::Deserialize;
use serde_json::Value;

use super::item::{Item, Reading, State};
use super::record::Record;
use super::visible;
use crate::formats::plain_text::one_line;
use crate::formats::plan::Mistake;

const ID_PREFIX: &str = "GH-";

#[derive(Debug, Deserialize)]
pub struct Issue {
    pub number: u64,
    title: String,
    body: Option<String>,
    state: Option<IssueState>,
    /// This is the page's address in `gh`'s output, and the API's own address in a reply of the API.
    url: Option<String>,
    html_url: Option<String>,
    /// The API gives a count, and `gh` gives a list.
    #[serde(default)]
    comments: Value,
    pull_request: Option<Value>,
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

    /// `comments` holds the author and the text of each comment that an agent may read.
    pub fn item(&self, comments: &[(&str, &str)]) -> Item {
        let mut paragraphs = vec![visible::text(self.body.as_deref().unwrap_or_default())];
        paragraphs.extend(comments.iter().filter_map(|(author, text)| comment(author, text)));
        let is_open = self.state != Some(IssueState::Closed);
        let address = self.html_url.clone().or(self.url.clone()).filter(|address| address.contains("/issues/"));
        Item {
            id: format!("{ID_PREFIX}{}", self.number),
            title: self.title.clone(),
            source: address.unwrap_or_else(|| format!("GitHub issue {}", self.number)),
            text: paragraphs.join("\n\n"),
            state: if is_open { State::Open } else { State::Closed },
            ..Item::default()
        }
    }
}

/// The number of the issue that a task came from, unless that is in another repository than the one at `address`.
pub fn number_in(address: &str, id: &str, source: &str) -> Option<u64> {
    let number: u64 = id.strip_prefix(ID_PREFIX)?.parse().ok()?;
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
    let mut has_comments = false;
    for (place, record) in records.into_iter().enumerate() {
        let issue: Issue = record.decode(place, FIX)?;
        has_comments |= issue.has_comments();
        if !issue.is_pull_request() {
            reading.items.push(issue.item(&[]));
        }
    }
    if has_comments {
        let warning = "comments are left out, because a file does not tell who has write access; --github takes them";
        reading.warnings.push(warning.into());
    }
    Ok(reading)
}
