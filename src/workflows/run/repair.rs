//! What happens when a task's verified work is found wanting: the review, the blame and the fixer.

use anyhow::Result;

use super::alike::LONGEST_ROW;
use super::claim::{self, Undo};
use super::context::Run;
use super::fixer::{Fix, fix_verified, repair_or_park};
use super::job::{Fault, Job, Stage};
use super::{baseline, prompts};
use crate::kernel::gate::Gate;
use crate::kernel::gate::surroundings;
use crate::kernel::judge::check::{Checked, check};
use crate::kernel::judge::rejection::{Rejection, RepairReason};
use crate::kernel::judge::review::Approval;
use crate::kernel::judge::{assess, red_branch};
use crate::kernel::session::patience::Patience;
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::sealing::has_work;
use crate::kernel::workspace::{Workspace, private, sealing};
use crate::model::refusal;
use crate::model::remarks::BlockReason;
use crate::model::role::{Access, Role};

pub(super) async fn after_rejection(
    run: &Run,
    workspace: &mut Workspace,
    job: &mut Job,
    rejection: Rejection,
) -> Result<Stage> {
    if let Rejection::Red(failure) = &rejection {
        let mut gates = Gate::of_project(&run.session, &job.entries);
        gates.retain(|gate| gate.entry == failure.entry || gate.entry.is_none() || failure.entry.is_none());
        let fix =
            async |workspace: &mut Workspace, failure| baseline::fix_baseline(run, workspace, &gates, failure).await;
        if red_branch::is_at_fault(&run.pool.runner, workspace, &gates, failure, fix).await? {
            let is_lost = workspace.stage::<Job>()?.is_none();
            return Ok(if is_lost { Stage::Execute } else { first_check(run) });
        }
        if !failure.missed_hosts.is_empty() {
            let refused = refusal::in_words(&failure.missed_hosts);
            let question = format!("May the work reach another host? With it, {} fails, and {refused}", failure.name());
            return Ok(Stage::Park(Some(BlockReason::Question(question))));
        }
    }
    if matches!(rejection, Rejection::UserFiles(_) | Rejection::Conflict(_) | Rejection::Unpushed(_)) {
        return Ok(Stage::giving_up(rejection.summary()));
    }
    match repair_or_park(run, workspace, job, Fault::of(&rejection)).await? {
        Stage::Park(_) if run.streak.borrow().is_one_too_many(&workspace.assignment.step, &rejection) => {
            wait_for_shared_cause(run, workspace, job, &rejection).await
        }
        parking @ Stage::Park(_) => {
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
) -> Result<Stage> {
    private::release(workspace).await?;
    let reason = format!("{LONGEST_ROW} tasks in a row fail alike: {}", rejection.summary());
    let step = &workspace.assignment.step;
    let mut patience = run.streak.borrow_mut().waits.remove(step).unwrap_or_else(|| Patience::of(&run.session));
    if surroundings::pause(&run.pool.checkout, &mut patience, &workspace.scope(), &reason).await? {
        run.streak.borrow_mut().waits.insert(step.clone(), patience);
        return Ok(first_check(run));
    }
    let halt = surroundings::ending(&reason, &rejection.output(), &job.fixers_reply);
    Err(halt.hint("the work is kept; remove the cause, reopen the blocked tasks and run again").into())
}

/// Has the fixer work on a task, and returns the stage that follows.
pub(super) async fn repair(run: &Run, workspace: &mut Workspace, job: &mut Job, fault: &Fault) -> Result<Stage> {
    Fix { reply: job.fixers_reply, is_idle: job.was_fixer_idle } = fix_verified(run, workspace, fault, job).await?;
    if let Some(question) = workspace.assignment.remarks.question_as_reason() {
        return Ok(Stage::Park(Some(question)));
    }
    let is_undone = !job.was_fixer_idle && !has_work(workspace).await?;
    if is_undone && workspace.assignment.remarks.no_change.is_none() {
        return Ok(Stage::giving_up(format!("{}, and the fixer undid all of the work", fault.summary)));
    }
    Ok(first_check(run))
}

/// The gates go first, so that no review is spent on work that does not build.
pub(super) async fn review(run: &Run, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
    // There is nothing to review, unless a fixer has answered the last review by undoing the work.
    if job.repairs == 0 && !has_work(workspace).await? {
        return Ok(Stage::Land);
    }
    if let Checked::Rejected(rejection) =
        check(&run.pool.runner, workspace, &Gate::of_project(&run.session, &job.entries)).await?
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
        return Ok(Stage::Land);
    }
    job.findings = review.lines().join("\n");
    let fault = Fault { summary: review.summary(), output: job.findings.clone(), reason: RepairReason::Review };
    repair_or_park(run, workspace, job, fault).await
}

pub(super) fn first_check(run: &Run) -> Stage {
    if run.session.settings.verify.review { Stage::Review } else { Stage::Land }
}
