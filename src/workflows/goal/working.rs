//! The steps that change files: execute and repair.

use anyhow::Result;

use super::context::Goal;
use super::goal_document::PATH;
use super::job::{Job, Stage};
use super::{hand_off, prompts};
use crate::formats::plain_text::{counted, one_line};
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::judge::implement::{FailurePolicy, implement};
use crate::kernel::workspace::Workspace;
use crate::model::event::Event;
use crate::model::halt::Halt;
use crate::model::role::{Access, Role};

pub const DEFAULT_ITERATIONS: u32 = 12;

const DEFAULT_REPAIRS: u32 = 4;

pub(super) fn most_repairs(goal: &Goal) -> usize {
    goal.session.settings.goal.max_repairs.unwrap_or(DEFAULT_REPAIRS) as usize
}

pub(super) async fn execute(goal: &Goal, workspace: &mut Workspace, job: &Job) -> Result<Stage> {
    let allowed = goal.document.borrow().file.allow.clone();
    for step in job.plan.required() {
        let Some(authority) = step.needed_authority() else { continue };
        if allowed.iter().any(|given| given == authority) {
            continue;
        }
        let why = format!("a step needs an authority that you did not give ({authority}): {}", one_line(&step.action));
        let allowing = hand_off::command(&goal.session, &["--allow", authority]);
        let advice = format!("give it with `{allowing}`, or reword the goal in {PATH}");
        return hand_off::to_person(workspace, job, Stage::Execute, why, &advice).await;
    }
    let prompt = prompts::executor(goal, job, &workspace.assignment.step);
    iterate(goal, workspace, job, Role::Executor, prompt).await
}

pub(super) async fn repair(goal: &Goal, workspace: &mut Workspace, job: &Job) -> Result<Stage> {
    let prompt = prompts::repairer(goal, job, &workspace.assignment.step, most_repairs(goal));
    iterate(goal, workspace, job, Role::Repairer, prompt).await
}

/// Makes one call that may change files. The run stores the count of these calls as its stage.
/// A call that is interrupted does not count.
async fn iterate(goal: &Goal, workspace: &mut Workspace, job: &Job, role: Role, prompt: Prompt) -> Result<Stage> {
    let done: u32 = goal.session.stage()?.unwrap_or(0);
    let most = goal.session.settings.goal.max_iterations.unwrap_or(DEFAULT_ITERATIONS);
    if most > 0 && done >= most {
        let message = format!("reached the cap of {} before the goal was met", counted(most, "iteration"));
        return Err(Halt::cap(message).into());
    }
    workspace.emit(Event::IterationStarted { iteration: goal.document.borrow().file.iteration + 1 });
    goal.retries.set(0);
    let mut call = Call {
        takes_instructions: true,
        records_commands: true,
        ..goal.call(workspace, role, Access::Full, prompt).await?
    };
    call.env.push(("AGENTIC_IDEMPOTENCY_KEY".into(), workspace.assignment.step.clone().into()));
    // The verifier judges what is there, whether or not the call ended with a reply.
    let _outcome = implement(workspace, &call, FailurePolicy::AllButRunningOut).await?;
    goal.session.keep_stage(&(done + 1))?;
    goal.document.borrow_mut().update(&goal.session, |file| file.iteration += 1)?;
    match workspace.assignment.remarks.question.take() {
        Some(question) => hand_off::with_question(workspace, job, &question).await,
        None => Ok(Stage::Verify),
    }
}
