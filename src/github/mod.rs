//! GitHub's API, reached only through the user's own `gh`, which holds the login.

mod address;
pub mod checks;
mod client;
pub mod comments;
pub mod issues;
pub mod pulls;
mod reply;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use self::address::Address;
pub use self::client::Client;

/// A repository on GitHub, and the way to ask about it.
pub struct GitHub {
    client: Client,
    pub repository: Repository,
    /// The fork that the loop's branches are pushed to, unless they go to the repository itself.
    pub fork: Option<Repository>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Repository {
    /// This is `owner/name`.
    pub full_name: String,
    pub html_url: String,
    pub default_branch: String,
    /// The repository that it is a fork of.
    pub parent: Option<Name>,
    /// The first of that line of forks.
    source: Option<Name>,
    /// What the login may do. For an app's token it says no to everything.
    permissions: Option<Permissions>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Name {
    pub full_name: String,
}

#[derive(Clone, Debug, Deserialize)]
struct Permissions {
    push: bool,
}

impl Repository {
    pub fn owner(&self) -> &str {
        self.full_name.split('/').next().unwrap_or_default()
    }

    pub fn is_fork_of(&self, other: &Self) -> bool {
        self.parent.iter().chain(&self.source).any(|ancestor| ancestor.full_name == other.full_name)
    }

    /// Whether both are in one line of forks, and so can send each other pull requests.
    pub fn is_related_to(&self, other: &Self) -> bool {
        let first = |it: &Self| it.source.as_ref().map_or(&it.full_name, |source| &source.full_name).clone();
        self.is_fork_of(other) || first(self) == first(other)
    }

    fn may_push(&self) -> bool {
        self.permissions.as_ref().is_some_and(|permissions| permissions.push)
    }
}

impl GitHub {
    /// It fails if `gh` is missing or logged out.
    pub async fn at(client: Client, address: &Address) -> Result<Self> {
        let client = client.for_host(address.host.clone());
        let repository = client.get(&format!("repos/{}", address.name)).await?;
        Ok(Self { client, repository, fork: None })
    }

    /// The repository on the same host that is or was called `owner/name`, if there is one.
    pub async fn neighbour(&self, name: &str) -> Result<Option<Repository>> {
        self.client.find(&format!("repos/{name}")).await
    }

    /// Makes this repository the fork, and `upstream` the one that is asked.
    pub fn into_fork_of(self, upstream: Repository) -> Self {
        Self { client: self.client, fork: Some(self.repository), repository: upstream }
    }

    /// The repository that has the loop's branches.
    pub fn pushed_to(&self) -> &Repository {
        self.fork.as_ref().unwrap_or(&self.repository)
    }

    pub async fn has_branch(&self, name: &str) -> Result<bool> {
        self.is_branch_of(&self.repository, name).await
    }

    async fn is_branch_of(&self, repository: &Repository, name: &str) -> Result<bool> {
        let route = format!("repos/{}/branches/{}", repository.full_name, encoded(name));
        Ok(self.client.find::<IgnoredAny>(&route).await?.is_some())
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
