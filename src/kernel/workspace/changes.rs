//! What differs from HEAD in a tree, sorted into the work in hand and the rest.

use anyhow::Result;

use crate::formats::plain_text::listed;
use crate::git::{Change, Git, Status};
use crate::host::random_tag;
use crate::kernel::checkout::artifacts::GateArtifacts;
use crate::kernel::checkout::ownership::{FileOwnership, Owner};
use crate::model::ids::{CommitId, Entry, TreeId};
use crate::store::files;

#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub head: CommitId,
    pub work: Vec<Change>,
    /// The changes to bookkeeping files, which may hold an agent's tick.
    pub bookkeeping: Vec<Change>,
    /// The user's files, the gates' artifacts and generated files.
    pub rest: Vec<Change>,
}

impl Changes {
    pub fn sort(status: Status, git: &Git, ownership: &FileOwnership, artifacts: &GateArtifacts) -> Self {
        let mut changes = Self { head: status.head, ..Self::default() };
        for change in status.changes {
            match artifacts.owner(ownership, git, &change.path, change.in_head.is_some()) {
                Owner::Work => changes.work.push(change),
                Owner::Loop if ownership.is_bookkeeping(&change.path) => changes.bookkeeping.push(change),
                Owner::Loop | Owner::User | Owner::Gate => changes.rest.push(change),
            }
        }
        changes
    }

    /// The paths of the work, for a sentence.
    pub fn work_in_words(&self) -> String {
        listed(self.work.iter().map(|change| &change.path))
    }

    /// Writes HEAD with the work as a tree.
    pub async fn tree(&self, git: &Git) -> Result<TreeId> {
        self.tree_with(git, self.work.iter()).await
    }

    pub async fn tree_with_bookkeeping(&self, git: &Git) -> Result<TreeId> {
        self.tree_with(git, self.work.iter().chain(&self.bookkeeping)).await
    }

    /// It goes through a scratch index, so that the real one stays as it is.
    async fn tree_with(&self, git: &Git, changes: impl Iterator<Item = &Change>) -> Result<TreeId> {
        let mut present: Vec<&String> = Vec::new();
        let mut gone: Vec<Entry> = Vec::new();
        for change in changes.filter(|change| !change.is_repository) {
            if !change.is_deleted && files::stamp(&git.entry(&change.path)).is_some() {
                present.push(&change.path);
            } else {
                gone.push((change.path.clone(), None));
            }
        }
        if present.is_empty() && gone.is_empty() {
            return git.tree_of(&self.head).await;
        }
        let scratch = git.scratch_index(&self.head.tree()).await?;
        scratch.git.set_entries(&gone).await?;
        scratch.git.stage_paths(present).await?;
        scratch.git.write_tree().await
    }

    pub fn dirty_submodules(&self) -> Vec<String> {
        self.work.iter().filter(|change| change.is_dirty_submodule).map(|change| change.path.clone()).collect()
    }
}

/// No tree can hold what is uncommitted inside a submodule, so that goes to a ref in the user's clone of it.
/// Returns what the user should be told.
pub async fn park_inside_submodules(user: &Git, git: &Git, submodules: Vec<String>) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for path in submodules {
        let reference = format!("refs/agentic-loop/parked/{}", random_tag());
        user.park_submodule_changes(git, &path, &reference).await?;
        notes.push(format!(
            "changes inside the submodule {path} are parked; `git stash apply {reference}` there brings them back"
        ));
    }
    Ok(notes)
}
