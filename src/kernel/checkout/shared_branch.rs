//! A branch of the loop's own on a remote, where other people may push to it or rewrite it.
//!
//! Each push names the commit that the remote's branch is expected on, so none undoes what a person did meanwhile. Only
//! a branch that is wholly merged is ever replaced.

use std::path::PathBuf;

use anyhow::Result;

use super::branch;
use crate::config::Settings;
use crate::git::shared_records::{self, BranchPush};
use crate::git::{Git, Push, history};
use crate::kernel::session::repository::Repository;
use crate::model::ids::CommitId;
use crate::store::{files, values};

/// A token needs a permission of its own to push a change in here, and the token of GitHub Actions never has it.
const WORKFLOWS: &str = ".github/workflows/";
/// It holds the last commit of the remote's branch that this clone has pushed or taken in.
const SHARED: &str = "shared.json";
/// It holds the last shared commit once the remote's branch is gone.
const DELETED: &str = "deleted.json";
/// It holds the last shared commit once the base has all its work.
const REPLACEABLE: &str = "replaceable.json";

pub struct SharedBranch<'a> {
    repository: &'a Repository,
    remote: &'a str,
    pub name: &'a str,
}

/// What has happened to the remote's branch since this clone last pushed it or took it in.
#[derive(Debug, PartialEq)]
pub enum News {
    Nothing,
    /// It has all of ours, and more.
    Ahead(CommitId),
    /// Both have gained commits since `ancestor`.
    Added {
        theirs: CommitId,
        ancestor: CommitId,
    },
    /// It has lost commits up to `shared`.
    Rewritten {
        theirs: CommitId,
        shared: CommitId,
    },
}

impl<'a> SharedBranch<'a> {
    /// There is none without `--pr`.
    pub fn of(repository: &'a Repository, settings: &'a Settings) -> Option<Self> {
        let name = settings.commits.branch.as_deref().filter(|_| settings.commits.opens_pull_request)?;
        Some(Self::new(repository, &settings.commits.remote, name))
    }

    pub fn new(repository: &'a Repository, remote: &'a str, name: &'a str) -> Self {
        Self { repository, remote, name }
    }

    fn git(&self) -> &Git {
        &self.repository.git
    }

    pub async fn tip(&self) -> Result<CommitId> {
        self.repository.tip_of(Some(self.name)).await
    }

    pub async fn fetched(&self) -> Result<Option<CommitId>> {
        self.repository.fetched_tip(self.remote, self.name).await
    }

    pub async fn fetch(&self) -> Result<()> {
        // The user may have pushed it by hand, and after the fetch nothing would tell of that.
        if let Some(ours) = self.repository.find_tip(self.name).await? {
            self.news(&ours).await?;
        }
        if self.git().fetch(self.remote, self.name).await?.is_none() {
            self.git().delete_reference(&format!("refs/remotes/{}/{}", self.remote, self.name)).await?;
            if let Some(shared) = self.shared()? {
                values::save(&self.file(DELETED), &shared)?;
            }
            files::remove(&self.file(SHARED))?;
        }
        Ok(())
    }

    /// The branch as people have left it. `merged_head` is its last state, if it was deleted after its merge.
    ///
    /// Ours counts if it has commits that were never pushed.
    pub async fn last_word(&self, merged_head: Option<&CommitId>) -> Result<Option<CommitId>> {
        let (ours, theirs) = (self.repository.find_tip(self.name).await?, self.fetched().await?);
        let pushed = if theirs.is_some() { self.shared()? } else { values::load(&self.file(DELETED))? };
        Ok(if ours.is_none() || ours == pushed { theirs.or(merged_head.cloned()).or(ours) } else { ours })
    }

    /// Compares `ours` with the remote's branch as it was last fetched.
    pub async fn news(&self, ours: &CommitId) -> Result<News> {
        let (git, shared) = (self.git(), self.shared()?);
        let Some(theirs) = self.fetched().await?.filter(|theirs| Some(theirs) != shared.as_ref()) else {
            return Ok(News::Nothing);
        };
        if let Some(shared) = shared.clone().filter(|_| theirs != *ours)
            && !git.is_ancestor(&shared, &theirs).await?
        {
            return Ok(News::Rewritten { theirs, shared });
        }
        if git.is_ancestor(&theirs, ours).await? {
            return self.note_shared(&theirs).map(|()| News::Nothing);
        }
        if git.is_ancestor(ours, &theirs).await? {
            return Ok(News::Ahead(theirs));
        }
        // After a fresh start, our history no longer has the commits that were shared.
        let ancestor = match shared {
            Some(shared) if !git.is_ancestor(&shared, ours).await? => Some(shared),
            _ => history::merge_base(git, ours, &theirs).await?,
        };
        Ok(match ancestor {
            Some(ancestor) => News::Added { theirs, ancestor },
            None => News::Rewritten { theirs, shared: ours.clone() },
        })
    }

    /// Pushes `commit` with the record, or alone for a commit that has not landed yet.
    pub async fn push(&self, commit: &CommitId, has_landed: bool) -> Result<Push> {
        let expected = self.shared()?;
        let pushed = self.push_once(commit, has_landed).await?;
        // The answer to an earlier push may have been lost.
        if matches!(pushed, Push::Refused(_)) && self.fetch().await.is_ok() {
            let is_ours = self.news(commit).await? == News::Nothing;
            if is_ours && self.shared()? != expected {
                return self.push_once(commit, has_landed).await;
            }
        }
        Ok(pushed)
    }

    async fn push_once(&self, commit: &CommitId, has_landed: bool) -> Result<Push> {
        let (git, mut replaces) = (self.git(), self.shared()?);
        if let Some(shared) = &replaces
            && values::load::<CommitId>(&self.file(REPLACEABLE))? != replaces
            && !git.is_ancestor(shared, commit).await?
        {
            replaces = None;
        }
        let work = BranchPush { commit, replaces: replaces.as_ref() };
        let pushed = match has_landed {
            true => shared_records::push(git, self.remote, self.name, Some(work)).await?,
            false => shared_records::push_alone(git, self.remote, self.name, work).await?,
        };
        if let Push::Accepted = pushed {
            self.note_shared(commit)?;
        }
        Ok(pushed)
    }

    /// The last commit before the first one after `base` that changes a workflow file, if there are such commits.
    pub async fn before_first_workflow(&self, base: &CommitId) -> Result<Option<CommitId>> {
        let mut previous = base.clone();
        for commit in self.git().line_of_commits(base, &self.tip().await?).await? {
            if !self.workflows_changed(&previous, &commit.id).await?.is_empty() {
                return Ok(Some(previous).filter(|previous| previous != base));
            }
            previous = commit.id;
        }
        Ok(None)
    }

    pub async fn workflows_changed(&self, from: &CommitId, to: &CommitId) -> Result<Vec<String>> {
        let differences = self.git().differences(&from.tree(), &to.tree()).await?;
        Ok(differences.into_iter().map(|it| it.path).filter(|path| path.starts_with(WORKFLOWS)).collect())
    }

    pub fn shared(&self) -> Result<Option<CommitId>> {
        values::load(&self.file(SHARED))
    }

    pub fn note_shared(&self, commit: &CommitId) -> Result<()> {
        values::save(&self.file(SHARED), commit)
    }

    /// Lets the next push replace the remote's branch, if that is still on `commit`.
    pub fn note_replaceable(&self, commit: &CommitId) -> Result<()> {
        values::save(&self.file(REPLACEABLE), commit)
    }

    fn file(&self, name: &str) -> PathBuf {
        branch::records_of(self.repository, self.name).join(name)
    }
}
