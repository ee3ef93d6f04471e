//! Merges the trees of the loop's branch and of a person's, with the bookkeeping merged by its entries.

use anyhow::Result;

use super::blobs;
use super::handle::Git;
use super::replay::Replayed;
use crate::formats::book_merge;
use crate::formats::document::Document;
use crate::model::ids::{Entry, TreeId, Treeish, Version};
use crate::record::BranchRecord;

#[derive(Clone)]
pub struct Sides {
    pub ancestor: Treeish,
    pub branchs: Treeish,
    pub persons: Treeish,
}

pub struct Merged {
    pub result: Replayed,
    /// After a conflict, each side has the merged bookkeeping, so that only the work conflicts.
    pub sides: Sides,
}

impl Sides {
    /// The record names the bookkeeping.
    pub async fn merge(mut self, git: &Git, record: &BranchRecord) -> Result<Merged> {
        // Git would keep both versions of an entry that each side has added.
        self.settle(git, &record.backlog, book_merge::backlog).await?;
        let mut result = git.replay(&self.ancestor, &self.branchs, &self.persons, &[]).await?;
        if let Replayed::Conflicted(_) = result {
            for path in &record.books {
                self.settle(git, path, book_merge::plan_or_log).await?;
            }
            result = git.replay(&self.ancestor, &self.branchs, &self.persons, &[]).await?;
        }
        Ok(Merged { result, sides: self })
    }

    async fn settle(&mut self, git: &Git, path: &str, merge: fn(&str, &str, &str) -> String) -> Result<()> {
        let ancestor = git.version_in(&self.ancestor, path).await?;
        let (branchs, persons) =
            (git.version_in(&self.branchs, path).await?, git.version_in(&self.persons, path).await?);
        let merged = if branchs == ancestor || branchs == persons {
            persons
        } else if persons == ancestor {
            branchs
        } else {
            let ancestor = Document::or_empty(git.file_in(&self.ancestor, path).await?).text;
            let branchs = Document::or_empty(git.file_in(&self.branchs, path).await?).text;
            let merged = rewritten(git, &self.persons, path, |persons| merge(&ancestor, &branchs, persons)).await?;
            git.version_in(&merged, path).await?
        };
        let entry: [Entry; 1] = [(path.to_owned(), merged)];
        for side in [&mut self.ancestor, &mut self.branchs, &mut self.persons] {
            *side = git.tree_with_entries(side, &entry).await?.into();
        }
        Ok(())
    }
}

/// `tree` with the text of one file rewritten. A file that is missing, or is a link, stays so.
pub async fn rewritten(git: &Git, tree: &Treeish, path: &str, rewrite: impl FnOnce(&str) -> String) -> Result<TreeId> {
    let Some(version) = git.version_in(tree, path).await?.filter(|version| !version.is_link()) else {
        return git.tree_of(tree).await;
    };
    let before = Document::or_empty(git.file_in(tree, path).await?);
    let after = before.with_text(rewrite(&before.text));
    if after == before {
        return git.tree_of(tree).await;
    }
    let id = blobs::write_as(git, path, &after.encode()).await?;
    git.tree_with_entries(tree, &[(path.to_owned(), Some(Version { id, ..version }))]).await
}
