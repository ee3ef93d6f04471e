//! Work as a value: a tree on top of a commit, both in the user's repository.

use anyhow::Result;

use super::UserCheckout;
use crate::formats::document::readable;
use crate::formats::plain_text::clip;
use crate::git::{Difference, Replayed};
use crate::model::ids::{CommitId, Entry, TreeId, TreeKey, Treeish};

const LONGEST_PATCH: usize = 60_000;

#[derive(Clone, Debug)]
pub struct Work {
    pub base: CommitId,
    /// It has the base's bookkeeping.
    pub tree: TreeId,
    pub key: TreeKey,
    pub changes: Vec<Difference>,
}

impl Work {
    /// What `tree` changes in `base`, apart from the bookkeeping.
    pub async fn new(checkout: &UserCheckout, base: &CommitId, tree: &Treeish) -> Result<Self> {
        let git = checkout.git();
        let mut changes = git.differences(&base.tree(), tree).await?;
        let books = changes.extract_if(.., |change| checkout.bookkeeping.holds(&change.path));
        let books: Vec<Entry> = books.map(|change| (change.path, change.from)).collect();
        let tree = git.tree_with_entries(tree, &books).await?;
        Ok(Self { base: base.clone(), key: checkout.key_of(&tree).await?, tree, changes })
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Merges it onto another tree, away from every checkout.
    pub async fn merge_onto(&self, checkout: &UserCheckout, onto: &Treeish) -> Result<Replayed> {
        checkout.git().replay(&self.base.tree(), &self.tree, onto, &[]).await
    }

    /// The work as a patch of bounded size, for a prompt.
    pub async fn patch(&self, checkout: &UserCheckout) -> Result<String> {
        let patch = checkout.git().patch(&self.base.tree(), &self.tree).await?;
        Ok(clip(&readable(&patch), LONGEST_PATCH).into_owned())
    }
}
