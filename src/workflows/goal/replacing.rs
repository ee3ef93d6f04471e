//! A new goal in place of the active one.

use super::Goal;
use super::sheet::{Request, Sheet};
use crate::formats::goal_trigger::stated_goal;
use crate::formats::plain_text::{clip, one_line};
use crate::host::terminal;
use crate::kernel::workspace::Workspace;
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
        for instruction in workspace.store().instructions()? {
            let Some(goal) = stated_goal(&instruction.text) else { continue };
            let (active, is_same) = (self.sheet.borrow().title(), self.sheet.borrow().file.goal == goal);
            if !is_same && (self.replaces_unasked || confirm_replacement(&active, goal).await) {
                workspace.park("the goal was replaced").await?;
                let sheet = Sheet::open(&self.session, &Request { goal: Some(goal.to_owned()), ..Request::default() })?;
                sheet.into_iter().for_each(|sheet| drop(self.sheet.replace(sheet)));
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
