//! What is to be taken out, and its revert.

use anyhow::Result;

use crate::formats::plain_text::one_line;
use crate::git::{Git, Replayed, drops, short};
use crate::kernel::landing::message::Message;
use crate::model::ids::CommitId;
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
