//! `--pr`: what happens on GitHub before and after `run`, `walk` and `goal`.
//!
//! Before the run, `whose` finds the repository, `naming` chooses the branch and `feedback` turns failed checks and
//! comments into tasks. During it and after it, `pushing` pushes. Then `work` reads what the branch holds, and `replies`
//! answers the feedback. All that these need to remember is in the branch's commits, in its record and on GitHub, so
//! each night can start from a new clone.

mod discussion;
mod failures;
pub mod feedback;
mod findings;
pub mod naming;
pub mod pushing;
pub mod replies;
pub mod whose;
pub mod work;

use anyhow::Result;

use crate::config::Settings;
use crate::github::pulls::{self, PullRequest};
use crate::github::{Client, GitHub};
use crate::kernel::checkout::base::BaseRemote;
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::session::repository::Repository;

/// The repository on GitHub that gets the pull request, and the remote that gets the branch.
pub struct Destination<'a> {
    pub repository: &'a Repository,
    pub settings: &'a Settings,
    pub github: GitHub,
    /// Where the base is, if the remote is a fork.
    pub upstream: Option<BaseRemote>,
    /// Why the pull request does not go where the user may expect.
    pub remark: Option<String>,
}

impl<'a> Destination<'a> {
    /// `announce` is told of each wait for GitHub.
    pub async fn find(
        repository: &'a Repository,
        settings: &'a Settings,
        announce: impl Fn(&str) + 'static,
    ) -> Result<Self> {
        let client = Client::new(repository.host.clone(), &repository.layout.root, announce);
        let whose::Found { github, upstream, remark } = whose::pull_requests(repository, settings, client).await?;
        Ok(Self { repository, settings, github, upstream, remark })
    }

    fn base_remote(&self) -> BaseRemote {
        self.upstream.clone().unwrap_or_else(|| BaseRemote::named(self.remote()))
    }

    fn remote(&self) -> &str {
        &self.settings.commits.remote
    }

    /// All the pull requests that the branch has had, newest first.
    pub async fn pulls_of(&self, branch: &str) -> Result<Vec<PullRequest>> {
        pulls::of_branch(&self.github, branch).await
    }

    fn backlog_of(&self, branch: &str) -> OwnBacklog {
        OwnBacklog::new(self.repository, branch, &self.settings.backlog.path)
    }
}
