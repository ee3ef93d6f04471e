//! The branch of a pull request, which other people may push to as well. Nothing here forces a push.

use std::path::PathBuf;

use anyhow::Result;

use super::branch::{self, Branch};
use super::remote::Pushed;
use crate::config::Settings;
use crate::formats::backlog_edit::Comparison;
use crate::formats::document::{Document, decode_lossless};
use crate::formats::plain_text::listed;
use crate::git::signing::{CommitRules, PlainCommit};
use crate::git::{Git, Push, Replayed, blobs, history};
use crate::host::process::quote;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::ids::{CommitId, TreeId, Version};
use crate::store::values;

/// A token needs a permission of its own to push a change in here, and the token of GitHub Actions never has it.
const WORKFLOWS: &str = ".github/workflows/";

pub struct SharedBranch<'a> {
    repository: &'a Repository,
    settings: &'a Settings,
    pub name: &'a str,
}

pub enum TakenIn {
    Nothing,
    /// The branch is now where the remote's is.
    Followed,
    /// No gate has seen this merge yet.
    Merged(CommitId),
}

impl<'a> SharedBranch<'a> {
    /// There is none without `--pr`.
    pub fn of(repository: &'a Repository, settings: &'a Settings) -> Option<Self> {
        let name = settings.commits.branch.as_deref().filter(|_| settings.commits.opens_pull_request)?;
        Some(Self { repository, settings, name })
    }

    fn git(&self) -> &Git {
        &self.repository.git
    }

    fn remote(&self) -> &str {
        &self.settings.commits.remote
    }

    pub async fn tip(&self) -> Result<CommitId> {
        self.repository.tip_of(Some(self.name)).await
    }

    /// Brings in what the remote's branch has gained.
    pub async fn take_in(&self) -> Result<TakenIn> {
        let Some(theirs) = self.git().fetch(self.remote(), self.name).await? else { return Ok(TakenIn::Nothing) };
        let ours = self.tip().await?;
        if self.git().is_ancestor(&theirs, &ours).await? {
            self.note_shared(&theirs).await?;
            return Ok(TakenIn::Nothing);
        }
        // The remote's branch may have been rebased. That loses nothing here as long as all of ours had been pushed.
        let shared: Option<CommitId> = values::load(&self.record().await?)?;
        let has_nothing_new = shared.as_ref() == Some(&ours) || self.git().is_ancestor(&ours, &theirs).await?;
        let tip = if has_nothing_new { theirs.clone() } else { self.merge(&ours, &theirs, shared).await? };

        branch::check_own(self.repository, self.name).await?;
        let reference = branch::reference(Some(self.name));
        if !self.git().move_reference(&reference, &ours, &tip, "take in what others pushed").await? {
            return Err(Halt::failed(format!("the branch {} has just moved", self.name))
                .hint("run the same command")
                .into());
        }
        self.note_shared(&theirs).await?;
        Ok(if has_nothing_new { TakenIn::Followed } else { TakenIn::Merged(tip) })
    }

    async fn merge(&self, ours: &CommitId, theirs: &CommitId, shared: Option<CommitId>) -> Result<CommitId> {
        let (name, remote) = (self.name, self.remote());
        let left_to_the_user = |why: String, options: &str| {
            let command = format!("git pull {options} {} {}", quote(remote), quote(name));
            Halt::needs_person(format!("cannot take in what others pushed to {name}: {why}"))
                .hint(format!("check that branch out, run `{command}`, switch back and run the same command"))
        };
        let is_rewritten = match &shared {
            Some(shared) => !self.git().is_ancestor(shared, theirs).await?,
            None => false,
        };
        // A merge would bring back the commits that were taken out.
        let Some(base) = history::merge_base(self.git(), ours, theirs).await?.filter(|_| !is_rewritten) else {
            return Err(left_to_the_user("its history was rewritten".into(), "--rebase").into());
        };

        let backlog = std::slice::from_ref(&self.settings.backlog.path);
        let tree = match self.git().replay(&base.tree(), &theirs.tree(), &ours.tree(), backlog).await? {
            Replayed::Clean { tree, .. } => self.with_merged_backlog(&tree, [&base, ours, theirs]).await?,
            Replayed::Conflicted(paths) => {
                return Err(left_to_the_user(format!("both sides changed {}", listed(paths)), "--no-rebase").into());
            }
        };
        let message = format!("Merge branch '{name}' of {remote} into {name}\n");
        let signs = CommitRules::read(self.git()).await?.signs;
        let merge = PlainCommit { tree: &tree, parents: &[ours, theirs], message: &message, signs };
        merge.make(self.git(), self.settings.checks.timeout).await
    }

    /// The backlog is merged by its entries, since ticking a task conflicts with an edit to the line beside it.
    async fn with_merged_backlog(&self, tree: &TreeId, [base, ours, theirs]: [&CommitId; 3]) -> Result<TreeId> {
        let path = &self.settings.backlog.path;
        let base = Document::or_empty(self.git().file_at(base, path).await?);
        let ours = Document::or_empty(self.git().file_at(ours, path).await?);
        let theirs = Document::or_empty(self.git().file_at(theirs, path).await?);
        if theirs == base {
            return Ok(tree.clone());
        }
        let merged = theirs.with_text(Comparison::new(&base.text, &ours.text).replay(&theirs.text, true));
        let id = blobs::write(self.git(), &decode_lossless(&merged.encode())).await?;
        self.git().tree_with_entries(tree, &[(path.clone(), Some(Version { mode: "100644".into(), id }))]).await
    }

    pub async fn push(&self, commit: &CommitId) -> Result<Push> {
        let pushed = self.git().push(self.remote(), commit, self.name).await?;
        if let Push::Accepted = pushed {
            self.note_shared(commit).await?;
        }
        Ok(pushed)
    }

    /// Pushes a commit that changes a workflow file before it lands, and tells if that file is refused.
    ///
    /// Once it was on the branch, every later push would be refused with it. Other trouble can wait for the last push.
    pub async fn try_workflows(&self, base: &CommitId, commit: &CommitId) -> Result<Pushed> {
        let workflows = self.workflows_changed(base, commit).await?;
        if workflows.is_empty() {
            return Ok(Pushed::Yes);
        }
        // The remote does not look at the files of a push that lacks what others have pushed.
        if let Ok(TakenIn::Followed | TakenIn::Merged(_)) = self.take_in().await {
            return Ok(Pushed::Overtaken);
        }
        Ok(match self.push(commit).await? {
            Push::Refused(output) if workflows.iter().any(|path| output.contains(path)) => Pushed::Refused(output),
            _ => Pushed::Yes,
        })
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

    async fn workflows_changed(&self, from: &CommitId, to: &CommitId) -> Result<Vec<String>> {
        let differences = self.git().differences(&from.tree(), &to.tree()).await?;
        Ok(differences.into_iter().map(|it| it.path).filter(|path| path.starts_with(WORKFLOWS)).collect())
    }

    /// Remembers the last commit that the remote's branch is known to have been on.
    async fn note_shared(&self, commit: &CommitId) -> Result<()> {
        values::save(&self.record().await?, commit)
    }

    async fn record(&self) -> Result<PathBuf> {
        Ok(Branch::open(self.repository, Some(self.name)).await?.records().join("shared.json"))
    }
}
