//! Comments, and whose of them an agent may read.

use std::collections::HashMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::{GitHub, encoded};

#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    pub id: u64,
    /// There is none once the account is deleted.
    user: Option<User>,
    body: Option<String>,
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
    pub fn asks_for_something(&self) -> bool {
        matches!(self.state.as_str(), "CHANGES_REQUESTED" | "COMMENTED")
    }

    /// GitHub shows a review that is not submitted yet to its author, whose login the loop may be using.
    pub fn is_draft(&self) -> bool {
        self.state == "PENDING"
    }
}

#[derive(Clone, Debug, Deserialize)]
struct User {
    login: String,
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

/// Adds a comment to the `thread` that starts with the comment of this id, or else to the conversation.
pub async fn add(github: &GitHub, pull: u64, thread: Option<u64>, text: &str) -> Result<Comment> {
    let route = match thread {
        Some(first) => format!("pulls/{pull}/comments/{first}/replies"),
        None => format!("issues/{pull}/comments"),
    };
    github.client.send("POST", &github.route(&route), &json!({"body": text})).await
}

/// Tells who has write access, and asks once for each person.
///
/// A comment's `author_association` does not tell: a member or a collaborator may only be allowed to read.
#[derive(Default)]
pub struct Writers(HashMap<String, bool>);

impl Writers {
    pub async fn wrote(&mut self, github: &GitHub, comment: &Comment) -> Result<bool> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }

        let author = comment.author();
        if author.is_empty() || comment.is_by_an_app() {
            return Ok(false);
        }
        if let Some(may_write) = self.0.get(author) {
            return Ok(*may_write);
        }
        let route = github.route(&format!("collaborators/{}/permission", encoded(author)));
        let access: Option<Access> = github.client.find(&route).await?;
        let may_write = access.is_some_and(|access| matches!(access.permission.as_str(), "admin" | "write"));
        self.0.insert(author.to_owned(), may_write);
        Ok(may_write)
    }
}
