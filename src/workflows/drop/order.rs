//! What is to be taken out, and its revert.

use anyhow::Result;

use crate::formats::conflict_markers::is_log;
use crate::formats::plain_text::one_line;
use crate::git::{Difference, Git, Replayed, blobs, drops, short};
use crate::kernel::landing::message::Message;
use crate::model::ids::{CommitId, TreeId, Treeish, Version};
use crate::model::task::Task;
use crate::model::workflow::Workflow;

/// What is to be taken out.
pub struct Order {
    pub task: Task,
    /// The workflow that did the task.
    pub workflow: Workflow,
    pub step: String,
    /// The task's commits, oldest first.
    pub commits: Vec<CommitId>,
    /// The files in which that workflow keeps its books. They are not reverted, or the task would be open again.
    pub bookkeeping: Vec<String>,
    pub why: String,
    /// Whether the task is to be done again, with `why` as a note.
    pub is_redone: bool,
    /// The title of the task that each later commit completed.
    pub titles: Vec<(CommitId, String)>,
}

impl Order {
    /// The files of `onto` without the task's work.
    pub(super) async fn revert(&self, git: &Git, onto: &CommitId) -> Result<Replayed> {
        let mut tree = git.tree_of(onto).await?;
        for commit in self.commits.iter().rev() {
            let parent = git.tree_of(&format!("{commit}~")).await?;
            let parent = with_empty_logs(git, &parent, commit, &tree).await?;
            match git.replay(&commit.tree(), &parent, &tree, &self.bookkeeping).await? {
                Replayed::Clean { tree: reverted, .. } => tree = reverted,
                conflicted => return Ok(conflicted),
            }
        }
        Ok(Replayed::Clean { tree, joined: Vec::new() })
    }

    pub(super) fn message(&self, prefix: &str) -> Message {
        let title = one_line(&self.task.title);
        let reverts: Vec<String> = self.commits.iter().map(|commit| format!("This reverts commit {commit}.")).collect();
        let text =
            format!("{prefix}: drop: {title}\n\n{}\n\n{}", reverts.join("\n"), drops::paragraphs(&title, &self.why));
        let dropped = Some(drops::trailer_value(&self.step, &self.task.title, self.is_redone));
        Message { dropped, ..Message::new(text, format!("Revert \"{title}\"")) }
    }

    pub(super) fn redo_note(&self) -> String {
        let attempt = self.commits.last().map_or("", |commit| short(commit));
        format!("an earlier attempt ({attempt}) was taken out. {}", self.why).trim_end().to_owned()
    }
}

/// Gives `parent` an empty file for each log that `commit` began and later work has added to, so that only the task's
/// own lines go.
async fn with_empty_logs(git: &Git, parent: &TreeId, commit: &CommitId, now: &Treeish) -> Result<TreeId> {
    let mut logs = Vec::new();
    for Difference { path, from, to } in git.differences(parent, &commit.tree()).await? {
        if from.is_none()
            && is_log(&path)
            && git.version_in(now, &path).await?.is_some_and(|it| Some(&it) != to.as_ref())
        {
            let id = blobs::write(git, "").await?;
            logs.push((path, to.map(|version| Version { id, ..version })));
        }
    }
    git.tree_with_entries(parent, &logs).await
}
