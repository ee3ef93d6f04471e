//! `--pr`: what happens on GitHub before and after `run`, `walk` and `goal`.
//!
//! Before the run, `naming` chooses the branch and `feedback` turns failed checks and comments into tasks. During it
//! and after it, `pushing` pushes. Then `work` reads what the branch holds, and `replies` answers the feedback. All that
//! these need to remember is in the branch's commits, in its record and on GitHub, so each night can start from a new clone.

mod answers;
pub mod feedback;
mod findings;
pub mod naming;
pub mod pushing;
pub mod replies;
pub mod work;

use anyhow::Result;

use crate::config::Settings;
use crate::formats::pattern;
use crate::github::pulls::{self, PullRequest};
use crate::github::{Client, GitHub};
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;

/// The repository on GitHub that gets the pull request, and the remote that gets the branch.
pub struct Destination<'a> {
    pub repository: &'a Repository,
    pub settings: &'a Settings,
    pub github: GitHub,
    /// Who owns the remote. It may be a fork.
    head_owner: String,
}

impl<'a> Destination<'a> {
    /// `announce` is told of each wait for GitHub.
    pub async fn find(
        repository: &'a Repository,
        settings: &'a Settings,
        announce: impl Fn(&str) + 'static,
    ) -> Result<Self> {
        let remote = &settings.commits.remote;
        let Some(address) = repository.git.address_of(remote).await? else {
            let halt = Halt::bad_input(format!("there is no git remote named {remote} to push to"));
            return Err(halt.hint("add it with `git remote add`, or correct `git.remote`").into());
        };
        let github = GitHub::open(Client::new(repository.host.clone(), &repository.layout.root, announce)).await?;
        let head_owner = match owner_and_name(&address) {
            // The remote may still have the address from before a renaming, so GitHub is asked whose it is.
            Some(name) if !name.eq_ignore_ascii_case(&github.repository.full_name) => github.fork_owner(name).await?,
            _ => None,
        };
        let head_owner = head_owner.unwrap_or_else(|| github.repository.owner().to_owned());
        Ok(Self { repository, settings, github, head_owner })
    }

    fn remote(&self) -> &str {
        &self.settings.commits.remote
    }

    /// All the pull requests that the branch has had, newest first.
    pub async fn pulls_of(&self, branch: &str) -> Result<Vec<PullRequest>> {
        pulls::of_branch(&self.github, &self.head_owner, branch).await
    }

    /// The branch as a new pull request names it.
    pub fn head(&self, branch: &str) -> String {
        if self.head_owner == self.github.repository.owner() {
            branch.into()
        } else {
            format!("{}:{branch}", self.head_owner)
        }
    }

    fn backlog_of(&self, branch: &str) -> OwnBacklog {
        OwnBacklog::new(self.repository, branch, &self.settings.backlog.path)
    }
}

/// Reads `owner/name` from the address of a remote, unless that is a folder.
fn owner_and_name(address: &str) -> Option<&str> {
    let on_a_host = pattern!(r"^(?:(?:https?|ssh|git)://[^/]+/|[^/:]{2,}:/?)([\w.-]+/[\w.-]+?)(?:\.git)?/?$");
    Some(on_a_host.captures(address)?.get(1)?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remotes_address_names_its_repository() {
        let addresses =
            ["https://example.com/a/b.c", "git@example.com:a/b.c.git", "ssh://git@example.com:22/a/b.c.git/"];
        for address in addresses {
            assert_eq!(owner_and_name(address), Some("a/b.c"), "{address}");
        }
        for folder in ["/srv/a/b.git", "../a/b", "C:/a/b", "file:///a/b"] {
            assert_eq!(owner_and_name(folder), None, "{folder}");
        }
    }
}
