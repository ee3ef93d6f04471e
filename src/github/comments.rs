//! Comments, and whose of them an agent may read.

use std::collections::HashMap;

use anyhow::Result;
use serde::Deserialize;

use super::{GitHub, encoded};

#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    /// There is none once the account is deleted.
    user: Option<User>,
    body: Option<String>,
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
