//! What happens when a task's work is found wanting: the review, the blame and the fixer.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::alike::LONGEST_ROW;
use super::claim::{self, CallEnd, Undo};
use super::task::{self, Job};
use super::{Run, baseline, matrix, prompts};
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::{clip, clip_start, counted, one_line};
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::gate::surroundings;
use crate::kernel::judge::assess;
use crate::kernel::judge::check::{Checked, check};
use crate::kernel::judge::implement::{FailurePolicy, implement};
use crate::kernel::judge::red_branch;
use crate::kernel::judge::rejection::{Rejection, RepairReason};
use crate::kernel::judge::repair::{RepairDecision, RepairPolicy};
use crate::kernel::judge::review::Approval;
use crate::kernel::session::patience::Patience;
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::rollback;
use crate::kernel::workspace::sealing::has_work;
use crate::kernel::workspace::{Workspace, private, sealing};
use crate::model::halt::Halt;
use crate::model::role::{Access, Role};

/// This much of the fixer's reply fits into the note in the backlog and into the reports.
const LONGEST_QUOTE: usize = 220;

/// What the fixer is told is wrong.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Fault {
    pub summary: String,
    pub output: String,
    #[serde(default)]
    pub reason: RepairReason,
}

impl Fault {
    pub fn of(rejection: &Rejection) -> Self {
        Self { summary: rejection.summary(), output: rejection.details(), reason: rejection.reason() }
    }
}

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

pub(super) async fn after_rejection(
    run: &Run,
    workspace: &mut Workspace,
    job: &mut Job,
    rejection: Rejection,
) -> Result<task::Stage> {
    if let Rejection::Red(failure) = &rejection {
        let mut gates = matrix::gates_for(run, &job.entries);
        gates.retain(|gate| gate.entry == failure.entry || gate.entry.is_none() || failure.entry.is_none());
        let fix =
            async |workspace: &mut Workspace, failure| baseline::fix_baseline(run, workspace, &gates, failure).await;
        if red_branch::is_at_fault(&run.pool.runner, workspace, &gates, failure, fix).await? {
            let is_lost = workspace.stage::<Job>()?.is_none();
            return Ok(if is_lost { task::Stage::Execute } else { task::first_check(run) });
        }
    }
    if matches!(rejection, Rejection::UserFiles(_) | Rejection::Conflict(_) | Rejection::Unpushed(_)) {
        return Ok(task::Stage::Park(Some(rejection.summary())));
    }
    match repair_or_park(run, workspace, job, Fault::of(&rejection)).await? {
        // It adds a secret, which is this task's fault alone, so the others go on.
        parking @ task::Stage::Park(_) if !run.is_verified() && matches!(rejection, Rejection::Unproven { .. }) => {
            claim::untick(run, &job.report).await?;
            Ok(parking)
        }
        task::Stage::Park(_) if !run.is_verified() => {
            // The next run gets a repair of its own.
            job.repairs = 0;
            job.last_failure = None;
            workspace.keep_stage(job)?;
            Err(rejection.halt().into())
        }
        task::Stage::Park(_) if run.streak.borrow().is_one_too_many(&workspace.assignment.step, &rejection) => {
            wait_for_shared_cause(run, workspace, job, &rejection).await
        }
        parking @ task::Stage::Park(_) => {
            run.streak.borrow_mut().note_given_up(&workspace.assignment.step, &rejection);
            Ok(parking)
        }
        next => Ok(next),
    }
}

/// Pauses before the work is judged again, and ends the run once the patience is spent.
async fn wait_for_shared_cause(
    run: &Run,
    workspace: &mut Workspace,
    job: &mut Job,
    rejection: &Rejection,
) -> Result<task::Stage> {
    private::release(workspace).await?;
    let reason = format!("{LONGEST_ROW} tasks in a row fail alike: {}", rejection.summary());
    let step = &workspace.assignment.step;
    let mut patience = run.streak.borrow_mut().waits.remove(step).unwrap_or_else(|| Patience::of(&run.session));
    if surroundings::pause(&run.pool.checkout, &mut patience, &workspace.scope(), &reason).await? {
        run.streak.borrow_mut().waits.insert(step.clone(), patience);
        return Ok(task::first_check(run));
    }
    let halt = surroundings::ending(&reason, &rejection.output(), &job.fixers_reply);
    Err(halt.hint("the work is kept; remove the cause, reopen the blocked tasks and run again").into())
}

async fn repair_or_park(run: &Run, workspace: &mut Workspace, job: &mut Job, fault: Fault) -> Result<task::Stage> {
    if may_repair(run, workspace, job, &fault.summary).await? {
        workspace.warn(format!("not landed: {}", fault.summary));
        return Ok(task::Stage::Repair(fault));
    }
    let mut reason = format!("{}, after {}", fault.summary, counted(job.repairs, "repair"));
    if !job.fixers_reply.is_empty() {
        reason += &format!(". The fixer said: {}", clip(&one_line(&job.fixers_reply), LONGEST_QUOTE));
    }
    Ok(task::Stage::Park(Some(reason)))
}

/// Has the fixer work on a task, and returns the stage that follows.
pub(super) async fn repair(run: &Run, workspace: &mut Workspace, job: &mut Job, fault: &Fault) -> Result<task::Stage> {
    let before = sealing::key(workspace).await?;
    job.fixers_reply = call_fixer(run, workspace, fault, job.repairs, &job.executors_reply).await?;
    job.was_fixer_idle = sealing::key(workspace).await? == before;
    if let Some(question) = workspace.assignment.remarks.question_as_reason() {
        return Ok(task::Stage::Park(Some(question)));
    }
    let is_undone = !job.was_fixer_idle && !has_work(workspace).await?;
    if run.is_verified() && is_undone && workspace.assignment.remarks.no_change.is_none() {
        return Ok(task::Stage::Park(Some(format!("{}, and the fixer undid all of the work", fault.summary))));
    }
    Ok(task::first_check(run))
}

/// Ends the run if the fixer of a chore has asked a question, since there is no task to block with it.
pub(super) async fn stop_for_question(workspace: &mut Workspace) -> Result<()> {
    let Some(question) = workspace.assignment.remarks.question.take() else { return Ok(()) };
    let parked = rollback::park(workspace, "the fixer has a question").await?;
    rollback::restore(workspace).await?;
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

/// Returns the end of the fixer's reply. Under verification the last repair gets the planner's stronger model.
pub(super) async fn call_fixer(
    run: &Run,
    workspace: &mut Workspace,
    fault: &Fault,
    repair: u32,
    executors_reply: &str,
) -> Result<String> {
    let is_last = run.is_verified() && repair >= run.session.settings.verify.max_repairs;
    let before = claim::remember_backlog(run, workspace).await?;
    let prompt = prompts::fixer(&run.session, workspace.task(), fault, executors_reply)?;
    let model_of = if is_last { Role::Planner } else { Role::Fixer };
    let call = Call { model_of, ..fixer_call(run, workspace, prompt, fault.reason).await? };
    let called = implement(workspace, &call, FailurePolicy::Outage).await;
    if run.is_verified() {
        claim::undo_marks(run, workspace, Undo::AllEntries).await?;
    } else {
        // Reading the report restores a damaged backlog. A fixer's claim counts for nothing.
        claim::read_report(run, workspace, &before, Backlog::parse(&before.text), CallEnd::Finished).await?;
    }
    // The gates judge what is there, whether or not the fixer ended with a reply.
    Ok(called?.map(|reply| clip_start(reply.text.trim(), 1500).into_owned()).unwrap_or_default())
}

/// The gates go first, so that no review is spent on work that does not build.
pub(super) async fn review(run: &Run, workspace: &mut Workspace, job: &mut Job) -> Result<task::Stage> {
    // There is nothing to review, unless a fixer has answered the last review by undoing the work.
    if job.repairs == 0 && !has_work(workspace).await? {
        return Ok(task::Stage::Land);
    }
    if let Checked::Rejected(rejection) =
        check(&run.pool.runner, workspace, &matrix::gates_for(run, &job.entries)).await?
    {
        return after_rejection(run, workspace, job, rejection).await;
    }
    let before = claim::remember_backlog(run, workspace).await?;
    let patch = sealing::patch(workspace).await?;
    let prompt = prompts::reviewer(workspace.task(), job, &patch);
    let call = call_for(workspace, Role::Reviewer, Access::ReadOnly, prompt).await?;
    let reviewed = assess::review(workspace, &call, Approval::NoMajorFinding).await;
    if claim::read(&workspace.git()?.file(run.backlog_path())).as_ref() != Some(&before) {
        claim::undo_marks(run, workspace, Undo::AllEntries).await?;
    }
    let review = reviewed?;
    if review.passes(Approval::NoMajorFinding) {
        return Ok(task::Stage::Land);
    }
    job.findings = review.lines().join("\n");
    let fault = Fault { summary: review.summary(), output: job.findings.clone(), reason: RepairReason::Review };
    repair_or_park(run, workspace, job, fault).await
}
