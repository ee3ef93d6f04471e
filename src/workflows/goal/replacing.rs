//! A new goal in place of the active one.

use anyhow::Result;

use super::context::Goal;
use super::goal_document::{GoalDocument, Request};
use crate::formats::goal_trigger::stated_goal;
use crate::formats::plain_text::{clip, one_line};
use crate::host::terminal;
use crate::kernel::workspace::{Workspace, rollback};
use crate::store::files;

/// The safe answer, after ten seconds or with nobody there, is to go on with the active goal.
pub async fn confirm_replacement(active: &str, new: &str) -> bool {
    let question = format!("The goal \"{active}\" is active. Replace it with \"{}\"?", clip(&one_line(new), 200));
    terminal::confirm(&question, Some(terminal::BRIEFLY)).await
}

/// Acts on each `tell` that states a goal. Other instructions wait for the next prompt that takes them.
pub(super) async fn is_replaced_by_instruction(goal: &Goal, workspace: &mut Workspace) -> Result<bool> {
    for instruction in workspace.session().store().instructions()? {
        let Some(stated) = stated_goal(&instruction.text) else { continue };
        let active = goal.document.borrow().title();
        let is_same = goal.document.borrow().file.goal == stated;
        if !is_same && (goal.replaces_unasked || confirm_replacement(&active, stated).await) {
            replace(goal, workspace, stated).await?;
            files::remove(&instruction.path)?;
            return Ok(true);
        }
        workspace.warn(format!("continuing the existing goal, and not starting \"{}\"", clip(&one_line(stated), 200)));
        files::remove(&instruction.path)?;
    }
    Ok(false)
}

async fn replace(goal: &Goal, workspace: &mut Workspace, stated: &str) -> Result<()> {
    rollback::park(workspace, "the goal was replaced").await?;
    let request = Request { goal: Some(stated.to_owned()), ..Request::default() };
    if let Some(document) = GoalDocument::open(&goal.session, &request)? {
        *goal.document.borrow_mut() = document;
    }
    // The run's stage is its count of iterations, which starts again for the new goal.
    goal.session.keep_stage(&0)
}
