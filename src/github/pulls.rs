//! Pull requests. Nothing here merges or closes one.

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::{GitHub, encoded};

#[derive(Clone, Debug, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub html_url: String,
    pub title: String,
    pub body: Option<String>,
    state: String,
    merged_at: Option<String>,
    pub head: Side,
    pub base: Side,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Side {
    #[serde(rename = "ref")]
    pub branch: String,
    /// This is `owner:branch`, and so tells a fork's branch from ours of the same name.
    label: Option<String>,
    pub sha: String,
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some()
    }

    fn is_from(&self, owner: &str) -> bool {
        self.head
            .label
            .as_ref()
            .is_some_and(|label| label.eq_ignore_ascii_case(&format!("{owner}:{}", self.head.branch)))
    }
}

/// A pull request's own words.
pub struct Description {
    pub title: String,
    pub body: String,
}

/// The open ones from any branch of `owner`'s, newest first.
pub async fn open_from(github: &GitHub, owner: &str) -> Result<Vec<PullRequest>> {
    let mut pulls: Vec<PullRequest> = github.client.list(&github.route("pulls"), "state=open").await?;
    pulls.retain(|pull| pull.is_open() && pull.is_from(owner));
    Ok(pulls)
}

/// All that this branch has had, newest first.
pub async fn of_branch(github: &GitHub, owner: &str, branch: &str) -> Result<Vec<PullRequest>> {
    let query = format!("state=all&head={}", encoded(&format!("{owner}:{branch}")));
    let mut pulls: Vec<PullRequest> = github.client.list(&github.route("pulls"), &query).await?;
    pulls.retain(|pull| pull.is_from(owner) && pull.head.branch == branch);
    Ok(pulls)
}

/// `head` is a branch, or `owner:branch` for one of a fork.
pub async fn open(github: &GitHub, head: &str, base: &str, words: &Description) -> Result<PullRequest> {
    let request = json!({"title": words.title, "body": words.body, "head": head, "base": base});
    github.client.send("POST", &github.route("pulls"), &request).await
}

pub async fn update(github: &GitHub, number: u64, words: &Description) -> Result<PullRequest> {
    let request = json!({"title": words.title, "body": words.body});
    github.client.send("PATCH", &github.route(&format!("pulls/{number}")), &request).await
}
