//! Comments, and whose of them an agent may read.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::Lookup;
use super::{GitHub, Repository, encoded};

#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    pub id: u64,
    /// There is none once the account is deleted.
    user: Option<User>,
    body: Option<String>,
    /// A review that is not submitted yet has none.
    #[serde(rename = "created_at", alias = "submitted_at")]
    pub time: Option<Timestamp>,
    author_association: Option<String>,
}

/// A comment on some lines of a pull request's diff.
#[derive(Debug, Deserialize)]
pub struct LineComment {
    #[serde(flatten)]
    pub comment: Comment,
    /// The first comment of its thread, unless it is that one.
    pub in_reply_to_id: Option<u64>,
    pub pull_request_review_id: Option<u64>,
    pub path: String,
    /// There is none once the line has changed.
    pub line: Option<u64>,
    pub diff_hunk: String,
}

/// What a reviewer says about a pull request as a whole.
#[derive(Debug, Deserialize)]
pub struct Review {
    #[serde(flatten)]
    pub comment: Comment,
    state: String,
}

impl Review {
    pub fn requests_changes(&self) -> bool {
        self.state == "CHANGES_REQUESTED"
    }

    pub fn is_approval(&self) -> bool {
        self.state == "APPROVED"
    }

    /// A person has set it aside, or it was an approval and a push has.
    pub fn is_dismissed(&self) -> bool {
        self.state == "DISMISSED"
    }

    /// GitHub shows a review that is not submitted yet to its author, whose login the loop may be using.
    pub fn is_draft(&self) -> bool {
        self.state == "PENDING"
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct User {
    pub login: String,
    #[serde(rename = "type", default)]
    kind: String,
}

impl Comment {
    pub fn author(&self) -> &str {
        self.user.as_ref().map_or("", |user| &user.login)
    }

    pub fn text(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    pub fn is_by_an_app(&self) -> bool {
        self.user.as_ref().is_some_and(|user| user.kind == "Bot")
    }
}

/// The conversation under an issue or a pull request, oldest first.
pub async fn conversation(github: &GitHub, number: u64) -> Result<Vec<Comment>> {
    github.client.list(&github.route(&format!("issues/{number}/comments")), "").await
}

pub async fn on_lines(github: &GitHub, pull: u64) -> Result<Vec<LineComment>> {
    github.client.list(&github.route(&format!("pulls/{pull}/comments")), "").await
}

pub async fn reviews(github: &GitHub, pull: u64) -> Result<Vec<Review>> {
    github.client.list(&github.route(&format!("pulls/{pull}/reviews")), "").await
}

/// The ids of the first comments of the threads that are marked as resolved.
pub async fn resolved_threads(github: &GitHub, pull: u64) -> Result<Vec<u64>> {
    const QUERY: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
        repository(owner: $owner, name: $name) { pullRequest(number: $number) {
            reviewThreads(first: 100, after: $after) {
                pageInfo { hasNextPage endCursor }
                nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
            }
        } }
    }";
    let (owner, name) = github.repository.full_name.split_once('/').unwrap_or_default();
    let (mut resolved, mut after) = (Vec::new(), Value::Null);
    loop {
        let variables = json!({"owner": owner, "name": name, "number": pull, "after": after});
        let reply: Value = github.client.query(QUERY, variables).await?;
        let page = &reply["data"]["repository"]["pullRequest"]["reviewThreads"];
        let threads = page["nodes"].as_array().into_iter().flatten().filter(|thread| thread["isResolved"] == true);
        let first_id = |thread: &Value| thread["comments"]["nodes"][0]["fullDatabaseId"].as_str()?.parse::<u64>().ok();
        resolved.extend(threads.filter_map(first_id));
        if page["pageInfo"]["hasNextPage"] != true || page["pageInfo"]["endCursor"] == after {
            return Ok(resolved);
        }
        after = page["pageInfo"]["endCursor"].clone();
    }
}

/// Adds a comment to the `thread` that starts with the comment of this id, or else to the conversation.
pub async fn add(github: &GitHub, pull: u64, thread: Option<u64>, text: &str) -> Result<Comment> {
    let route = match thread {
        Some(first) => format!("pulls/{pull}/comments/{first}/replies"),
        None => format!("issues/{pull}/comments"),
    };
    github.client.send("POST", &github.route(&route), &json!({"body": text})).await
}

/// Tells who has write access, to the repository or to the fork that has the branch, and asks once for each person.
#[derive(Default)]
pub struct Writers {
    known: HashMap<String, bool>,
    /// The repositories that do not tell.
    closed: Vec<String>,
}

impl Writers {
    pub async fn wrote(&mut self, github: &GitHub, comment: &Comment) -> Result<bool> {
        let author = comment.author();
        if author.is_empty() || comment.is_by_an_app() {
            return Ok(false);
        }
        if let Some(may_write) = self.known.get(author) {
            return Ok(*may_write);
        }
        // A member or a collaborator may only be allowed to read, so this is a last resort.
        let belongs = matches!(comment.author_association.as_deref(), Some("OWNER" | "MEMBER" | "COLLABORATOR"));
        let mut may_write = self.ask(github, &github.repository, author).await?.unwrap_or(belongs);
        if let Some(fork) = github.fork.as_ref().filter(|_| !may_write) {
            may_write = self.ask(github, fork, author).await? == Some(true);
        }
        self.known.insert(author.to_owned(), may_write);
        Ok(may_write)
    }

    /// GitHub tells only those who may push. For any other, such as a contributor with a fork, this is `None`.
    async fn ask(&mut self, github: &GitHub, repository: &Repository, login: &str) -> Result<Option<bool>> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }

        if self.closed.contains(&repository.full_name) {
            return Ok(None);
        }
        let route = format!("repos/{}/collaborators/{}/permission", repository.full_name, encoded(login));
        match github.client.find_if_allowed(&route).await? {
            Lookup::Found(Access { permission }) => Ok(Some(matches!(permission.as_str(), "admin" | "write"))),
            Lookup::Missing => Ok(Some(false)),
            Lookup::Forbidden(halt) if repository.may_push() => Err(halt.into()),
            Lookup::Forbidden(_) => {
                self.closed.push(repository.full_name.clone());
                Ok(None)
            }
        }
    }
}
