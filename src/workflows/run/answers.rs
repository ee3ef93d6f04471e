//! Reopens the blocked tasks that the user has answered.

use anyhow::Result;

use super::context::Run;
use crate::formats::plain_text::one_line;
use crate::formats::{reopening, task_command};
use crate::model::ledger::Ledger;
use crate::model::workflow::Workflow;
use crate::store::answers::UserAnswer;

/// No agent may be at work in the user's tree, or the edit would be taken for the agent's. Safe to repeat.
pub(super) async fn take_in(run: &Run) -> Result<()> {
    let session = &run.session;
    for answer in session.store().answers(Workflow::Run)? {
        let reopen = |text: &str| {
            let reopened = reopening::answer(text, &answer.task, &answer.text, answer.draft.as_deref());
            reopened.unwrap_or_else(|| text.to_owned())
        };
        // An answer that fits no entry here may be for another branch.
        if !answer.is_recorded && !run.pool.checkout.bookkeeping.edit(run.backlog_path(), reopen).await? {
            continue;
        }
        answer.forget()?;
        session.info(format!("reopened with your answer: {}", one_line(&answer.task.title)));
        if answer.run.as_ref() == Some(&session.run.id) {
            session.update(|checkpoint| uncount(&mut checkpoint.ledger, &answer))?;
        }
    }
    Ok(())
}

/// The run that blocked the task no longer leaves it for the user.
fn uncount(ledger: &mut Ledger, answer: &UserAnswer) {
    let count = if answer.was_given_up { &mut ledger.tasks_given_up } else { &mut ledger.tasks_blocked };
    *count = count.saturating_sub(1);
    ledger.unanswered.retain(|name| *name != task_command::name_of(&answer.task));
}
