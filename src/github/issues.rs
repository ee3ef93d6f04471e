//! A repository's issues, as items for the backlog.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::comments::{self, Writers};
use super::{GitHub, encoded};
use crate::formats::imported::issues::{self, Issue, Related};
use crate::formats::imported::known::Known;
use crate::formats::imported::{Item, Reading, State, selection};
use crate::formats::plain_text::counted;
use crate::model::halt::Halt;

/// Reads the open issues that have all the `labels`, oldest first, and those that were closed since their import.
///
/// `in_hand` has the `Source:` of each imported task that may still be done or merged, by its id.
pub async fn read(
    github: &GitHub,
    labels: &[String],
    known: &Known,
    in_hand: &BTreeMap<String, String>,
) -> Result<Reading> {
    let mut query = String::from("state=open&sort=created&direction=asc");
    if !labels.is_empty() {
        query += &format!("&labels={}", encoded(&labels.join(",")));
    }
    let mut open: Vec<Issue> = github.client.list(&github.route("issues"), &query).await?;
    // An issue that is opened or labelled meanwhile shifts the pages.
    let mut numbers = HashSet::new();
    open.retain(|issue| !issue.is_pull_request() && numbers.insert(issue.number));

    let mut writers = Writers::default();
    let mut left_out = 0;
    for issue in &mut open {
        let earlier_id = selection::earlier_id(&issue.outline(), known);
        if earlier_id.as_ref().is_none_or(|id| in_hand.contains_key(id)) {
            issue.blockers =
                Some(related(github, issue.number, "dependencies/blocked_by", issue.open_blockers()).await?);
            issue.parts = Some(related(github, issue.number, "sub_issues", issue.open_parts()).await?);
        }
        if earlier_id.is_none() && issue.has_comments() {
            for comment in comments::conversation(github, issue.number).await? {
                if writers.wrote(github, &comment).await? {
                    issue.trusted_comments.push((comment.author().to_owned(), comment.text().to_owned()));
                } else {
                    left_out += 1;
                }
            }
        }
    }
    let items = issues::items(&open, labels).map_err(|mistake| Halt::bad_input(mistake.problem).hint("use --label"))?;
    let mut reading = Reading { items, warnings: Vec::new() };
    if open.is_empty() {
        let labelled = if labels.is_empty() { String::new() } else { format!(" labelled {}", labels.join(" and ")) };
        reading.warnings.push(format!("{} has no open issue{labelled}", github.repository.full_name));
    }
    if left_out > 0 {
        reading.warnings.push(format!("left out {} by people without write access", counted(left_out, "comment")));
    }
    for source in in_hand.values() {
        let number = issues::number_at(&github.repository.html_url, source).filter(|it| !numbers.contains(it));
        if let Some(number) = number {
            reading.items.extend(if_closed(github, number, source).await?);
        }
    }
    Ok(reading)
}

/// GitHub is asked only if it has counted any that are open. A server that lacks such relations counts none.
async fn related(github: &GitHub, number: u64, kind: &str, open: usize) -> Result<Related> {
    let route = github.route(&format!("issues/{number}/{kind}"));
    Ok(Related { nodes: if open > 0 { github.client.list(&route, "").await? } else { Vec::new() } })
}

/// The issue may also have lost its label, or have been imported under another. One that was deleted counts as closed.
async fn if_closed(github: &GitHub, number: u64, source: &str) -> Result<Option<Item>> {
    let Item { title, state, .. } =
        match github.client.find::<Issue>(&github.route(&format!("issues/{number}"))).await? {
            Some(issue) if issue.is_pull_request() => return Ok(None),
            Some(issue) => issue.outline(),
            None => Item { title: "(deleted)".into(), state: State::Cancelled, ..Item::default() },
        };
    // An issue that was moved answers under its new number.
    Ok(state.is_closed().then(|| Item { title, state, ..issues::named(number, source.to_owned()) }))
}
