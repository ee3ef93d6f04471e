//! Calls the fixer, and counts its repairs.

use anyhow::Result;

use super::claim::{self, CallEnd, Undo};
use super::context::Run;
use super::job::{Fault, Job, Stage};
use super::prompts;
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::{clip, clip_start, counted, one_line};
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::judge::implement::{FailurePolicy, Repair, repair};
use crate::kernel::judge::rejection::RepairReason;
use crate::kernel::judge::repair::{RepairDecision, RepairPolicy};
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::{Workspace, lifecycle, rollback, sealing};
use crate::model::halt::Halt;
use crate::model::role::{Access, Role};

/// This much of the fixer's reply fits into the note in the backlog and into the reports.
const LONGEST_QUOTE: usize = 220;

pub(super) fn most_repairs(run: &Run) -> u32 {
    let settings = &run.session.settings;
    if run.is_verified() { settings.verify.max_repairs } else { settings.cadence.fixes_failures.into() }
}

/// Counts a repair, unless they are used up or the last one changed nothing.
pub(super) async fn may_repair(run: &Run, workspace: &mut Workspace, job: &mut Job, summary: &str) -> Result<bool> {
    let failure = Some(format!("{summary} on {}", sealing::key(workspace).await?));
    // The work may have been merged onto a newer tip since, which makes it another tree but no better.
    let fails_as_before = job.last_failure.as_ref().is_some_and(|last| last.starts_with(&format!("{summary} on ")));
    let is_idle = job.last_failure == failure || (job.was_fixer_idle && fails_as_before);
    let policy = RepairPolicy { most_repairs: most_repairs(run) as usize, most_idle_repairs: Some(1) };
    if policy.decide(job.repairs as usize, is_idle.into()) != RepairDecision::Repair {
        return Ok(false);
    }
    job.repairs += 1;
    job.last_failure = failure;
    Ok(true)
}

/// Chooses between another repair and giving the task up.
pub(super) async fn repair_or_park(run: &Run, workspace: &mut Workspace, job: &mut Job, fault: Fault) -> Result<Stage> {
    if may_repair(run, workspace, job, &fault.summary).await? {
        workspace.warn(format!("not landed: {}", fault.summary));
        return Ok(Stage::Repair(fault));
    }
    let mut reason = format!("{}, after {}", fault.summary, counted(job.repairs, "repair"));
    if !job.fixers_reply.is_empty() {
        reason += &format!(". The fixer said: {}", clip(&one_line(&job.fixers_reply), LONGEST_QUOTE));
    }
    Ok(Stage::giving_up(reason))
}

/// Ends the run if the fixer of a chore has asked a question, since there is no task to block with it.
pub(super) async fn stop_for_question(workspace: &mut Workspace) -> Result<()> {
    let Some(question) = workspace.assignment.remarks.question.take() else { return Ok(()) };
    let parked = rollback::give_up(workspace, "the fixer has a question").await?;
    lifecycle::close(workspace).await?;
    let draft = parked.map_or(String::new(), |parked| format!("; the fixer's draft: `{}`", parked.recover()));
    Err(Halt::needs_person(format!("the fixer asks: {question}"))
        .hint(format!("settle that and run again{draft}"))
        .into())
}

pub(super) async fn fixer_call<'a>(
    run: &'a Run,
    workspace: &mut Workspace,
    prompt: Prompt,
    reason: RepairReason,
) -> Result<Call<'a>> {
    let mut call = call_for(workspace, Role::Fixer, Access::Full, prompt).await?;
    call.env.push(reason.variable());
    Ok(Call { role_prompt: Some(&run.role_prompts.0.executor), takes_instructions: true, ..call })
}

pub(super) struct Fix {
    /// The end of the fixer's reply.
    pub reply: String,
    /// Whether it left the work as it was.
    pub is_idle: bool,
}

/// Repairs verified work. The last repair gets the planner's stronger model.
pub(super) async fn fix_verified(run: &Run, workspace: &mut Workspace, fault: &Fault, job: &Job) -> Result<Fix> {
    let model_of = if job.repairs >= run.session.settings.verify.max_repairs { Role::Planner } else { Role::Fixer };
    claim::remember_backlog(run, workspace).await?;
    let fixed = fix(run, workspace, fault, model_of, &job.executors_reply).await;
    claim::undo_marks(run, workspace, Undo::AllEntries).await?;
    fixed
}

/// Repairs work that is not verified.
pub(super) async fn fix_unverified(
    run: &Run,
    workspace: &mut Workspace,
    fault: &Fault,
    executors_reply: &str,
) -> Result<Fix> {
    let before = claim::remember_backlog(run, workspace).await?;
    let fixed = fix(run, workspace, fault, Role::Fixer, executors_reply).await;
    // Reading the report restores a damaged backlog. A fixer's claim counts for nothing.
    claim::read_report(run, workspace, &before, Backlog::parse(&before.text), CallEnd::Finished).await?;
    fixed
}

async fn fix(
    run: &Run,
    workspace: &mut Workspace,
    fault: &Fault,
    model_of: Role,
    executors_reply: &str,
) -> Result<Fix> {
    let prompt = prompts::fixer(&run.session, workspace.task(), fault, executors_reply)?;
    let call = Call { model_of, ..fixer_call(run, workspace, prompt, fault.reason).await? };
    // The gates judge what is there, whether or not the fixer ended with a reply.
    let Repair { outcome, is_idle } = repair(workspace, &call, FailurePolicy::Outage).await?;
    Ok(Fix {
        reply: outcome.map(|reply| clip_start(reply.text.trim(), 1500).into_owned()).unwrap_or_default(),
        is_idle,
    })
}
