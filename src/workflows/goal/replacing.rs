//! A new goal in place of the active one.

use super::Goal;
use super::goal_document::{GoalDocument, Request};
use crate::formats::goal_trigger::stated_goal;
use crate::formats::plain_text::{clip, one_line};
use crate::host::terminal;
use crate::kernel::workspace::{Workspace, rollback};
use crate::store::files;
use anyhow::Result;

/// The safe answer, after ten seconds or with nobody there, is to go on with the active goal.
pub async fn confirm_replacement(active: &str, new: &str) -> bool {
    let question = format!("The goal \"{active}\" is active. Replace it with \"{}\"?", clip(&one_line(new), 200));
    terminal::confirm(&question, Some(terminal::BRIEFLY)).await
}

impl Goal {
    /// Acts on each `tell` that states a goal. Other instructions wait for the next prompt that takes them.
    pub(super) async fn is_replaced_by_instruction(&self, workspace: &mut Workspace) -> Result<bool> {
        for instruction in workspace.session().store().instructions()? {
            let Some(goal) = stated_goal(&instruction.text) else { continue };
            let (active, is_same) =
                (self.goal_document.borrow().title(), self.goal_document.borrow().file.goal == goal);
            if !is_same && (self.replaces_unasked || confirm_replacement(&active, goal).await) {
                rollback::park(workspace, "the goal was replaced").await?;
                let goal_document =
                    GoalDocument::open(&self.session, &Request { goal: Some(goal.to_owned()), ..Request::default() })?;
                goal_document.into_iter().for_each(|goal_document| drop(self.goal_document.replace(goal_document)));
                self.session.keep_stage(&0)?;
                return files::remove(&instruction.path).map(|()| true);
            }
            workspace
                .warn(format!("continuing the existing goal, and not starting \"{}\"", clip(&one_line(goal), 200)));
            files::remove(&instruction.path)?;
        }
        Ok(false)
    }
}
