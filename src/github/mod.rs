//! GitHub's REST API, reached only through the user's own `gh`, which knows the host and holds the login.

pub mod checks;
mod client;
pub mod comments;
pub mod issues;
pub mod pulls;
mod reply;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use self::client::Client;

/// A repository on GitHub, and the way to ask about it.
pub struct GitHub {
    client: Client,
    pub repository: Repository,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Repository {
    /// This is `owner/name`.
    pub full_name: String,
    pub html_url: String,
    pub default_branch: String,
}

impl Repository {
    pub fn owner(&self) -> &str {
        self.full_name.split('/').next().unwrap_or_default()
    }
}

impl GitHub {
    /// Finds the repository as `gh` does, by the remotes or by `GH_REPO`. It fails if `gh` is missing or logged out.
    pub async fn open(client: Client) -> Result<Self> {
        let repository = client.get("repos/{owner}/{repo}").await?;
        Ok(Self { client, repository })
    }

    /// Who owns the repository that is or was called `owner/name`, if there is one.
    pub async fn fork_owner(&self, name: &str) -> Result<Option<String>> {
        let found: Option<Repository> = self.client.find(&format!("repos/{name}")).await?;
        Ok(found.map(|repository| repository.owner().to_owned()))
    }

    pub async fn has_branch(&self, name: &str) -> Result<bool> {
        Ok(self.client.find::<IgnoredAny>(&self.route(&format!("branches/{}", encoded(name)))).await?.is_some())
    }

    fn route(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.repository.full_name)
    }
}

/// Makes text one segment of a path, or one value of a query.
fn encoded(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b'-' | b'_' | b'.' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}
