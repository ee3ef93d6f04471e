//! A repository's open issues, as items for the backlog.

use anyhow::Result;

use super::comments::{self, Writers};
use super::{GitHub, encoded};
use crate::formats::imported::issues::Issue;
use crate::formats::imported::{Item, Reading};
use crate::formats::plain_text::counted;

/// Reads those that have all the `labels`, oldest first. Comments are fetched only for an issue that `is_new`.
pub async fn read(github: &GitHub, labels: &[String], is_new: impl Fn(&Item) -> bool) -> Result<Reading> {
    let mut query = String::from("state=open&sort=created&direction=asc");
    if !labels.is_empty() {
        query += &format!("&labels={}", encoded(&labels.join(",")));
    }
    let issues: Vec<Issue> = github.client.list(&github.route("issues"), &query).await?;

    let mut reading = Reading::default();
    let mut writers = Writers::default();
    let mut left_out = 0;
    for issue in issues.iter().filter(|issue| !issue.is_pull_request()) {
        let is_wanted = issue.has_comments() && is_new(&issue.item(&[]));
        let all = if is_wanted { comments::conversation(github, issue.number).await? } else { Vec::new() };
        let mut trusted = Vec::new();
        for comment in &all {
            if writers.wrote(github, comment).await? {
                trusted.push((comment.author(), comment.text()));
            }
        }
        left_out += all.len() - trusted.len();
        reading.items.push(issue.item(&trusted));
    }
    if left_out > 0 {
        reading.warnings.push(format!("left out {} by people without write access", counted(left_out, "comment")));
    }
    Ok(reading)
}
