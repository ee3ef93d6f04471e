//! Ends the run when only a person can decide how the goal goes on.

use anyhow::Result;

use super::goal_document::PATH;
use super::job::{Job, Stage};
use crate::formats::task_command;
use crate::kernel::judge::repair::{Attempts, Stagnation};
use crate::kernel::session::Session;
use crate::kernel::workspace::{Workspace, rollback};
use crate::model::event::Event;
use crate::model::halt::Halt;
use crate::model::workflow::Workflow;

/// The command that takes the goal up again, with these arguments added.
pub(super) fn command(session: &Session, arguments: &[&str]) -> String {
    session.settings.command_line().again(Workflow::Goal, arguments)
}

/// Ends the run for a person to decide. Bare `goal` then takes the work up at `resume`, with fresh repairs.
pub(super) async fn to_person(
    workspace: &mut Workspace,
    job: &Job,
    resume: Stage,
    why: String,
    advice: &str,
) -> Result<Stage> {
    workspace.keep_stage(&Job {
        stage: resume,
        failed: Attempts::default(),
        stagnation: Stagnation::default(),
        ..job.clone()
    })?;
    let draft = rollback::park(workspace, "handed off").await?.map(|parked| parked.reference);
    workspace.emit(Event::TaskStopped { reason: why.clone(), draft });
    let account = if job.failed.count() > 0 { format!("\n{}", job.failed.account()) } else { String::new() };
    let message = format!("{why}{account}\nYou must decide: {advice}.");
    let again = command(workspace.session(), &[]);
    Err(Halt::needs_person(message).hint(format!("the work is kept; `{again}` carries on")).into())
}

/// Ends the run with an agent's question. The executor then goes on, with the answer.
pub(super) async fn with_question(workspace: &mut Workspace, job: &Job, question: &str) -> Result<Stage> {
    let answer =
        workspace.session().settings.command_line().on_task("answer", &task_command::name_of(workspace.task()));
    let advice = format!("answer with `{answer}`, or in {PATH}");
    to_person(workspace, job, Stage::Execute, format!("the agent has a question: {question}"), &advice).await
}
