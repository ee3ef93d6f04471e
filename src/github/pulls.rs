//! Pull requests. Nothing here merges or closes one.

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::comments::User;
use super::{GitHub, Name, Repository, encoded};
use crate::model::halt::Halt;

#[derive(Clone, Debug, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub html_url: String,
    pub title: String,
    pub body: Option<String>,
    user: Option<User>,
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
    /// An organisation may own both a repository and its fork. There is none once the fork is deleted.
    repo: Option<Name>,
    pub sha: String,
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some()
    }

    pub fn author(&self) -> &str {
        self.user.as_ref().map_or("", |user| &user.login)
    }

    fn is_from(&self, repository: &Repository) -> bool {
        let label = format!("{}:{}", repository.owner(), self.head.branch);
        let is_another = |repo: &Name| !repo.full_name.is_empty() && repo.full_name != repository.full_name;
        self.head.label.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(&label))
            && !self.head.repo.as_ref().is_some_and(is_another)
    }
}

/// A pull request's own words.
pub struct Description {
    pub title: String,
    pub body: String,
}

/// The open ones from the repository that the loop pushes to, newest first.
pub async fn all_open(github: &GitHub) -> Result<Vec<PullRequest>> {
    let mut pulls: Vec<PullRequest> = github.client.list(&github.route("pulls"), "state=open").await?;
    pulls.retain(|pull| pull.is_open() && pull.is_from(github.pushed_to()));
    Ok(pulls)
}

/// All that this branch has had, newest first.
pub async fn of_branch(github: &GitHub, branch: &str) -> Result<Vec<PullRequest>> {
    let query = format!("state=all&head={}", encoded(&format!("{}:{branch}", github.pushed_to().owner())));
    let mut pulls: Vec<PullRequest> = github.client.list(&github.route("pulls"), &query).await?;
    pulls.retain(|pull| pull.is_from(github.pushed_to()) && pull.head.branch == branch);
    Ok(pulls)
}

/// `branch` must have been pushed. If it is not where it should be, this is the wrong repository, which is sent no word.
pub async fn open(github: &GitHub, branch: &str, base: &str, words: &Description) -> Result<PullRequest> {
    if !github.is_branch_of(github.pushed_to(), branch).await? {
        let halt = Halt::needs_person(format!("the push has not reached {}", github.pushed_to().full_name));
        return Err(halt
            .hint("check that `git.remote` pushes to that repository, and that GH_REPO names no other")
            .into());
    }
    let mut request = json!({"title": words.title, "body": words.body, "head": branch, "base": base});
    if let Some(fork) = &github.fork {
        request["head"] = format!("{}:{branch}", fork.owner()).into();
        if fork.owner() == github.repository.owner() {
            request["head_repo"] = fork.full_name.as_str().into();
        }
    }
    github.client.send("POST", &github.route("pulls"), &request).await
}

pub async fn update(github: &GitHub, number: u64, words: &Description) -> Result<PullRequest> {
    let request = json!({"title": words.title, "body": words.body});
    github.client.send("PATCH", &github.route(&format!("pulls/{number}")), &request).await
}
