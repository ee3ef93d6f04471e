//! Gates that are red with no task's work are fixed in a commit of their own.

use anyhow::Result;

use super::context::Run;
use super::job::{Fault, Job};
use super::state::{Stage, State};
use super::{commits, fixer, schedule};
use crate::formats::backlog::Backlog;
use crate::kernel::checkout::remote;
use crate::kernel::gate::judging::{Gates, Request};
use crate::kernel::gate::passes::CachePolicy;
use crate::kernel::gate::runner::Candidate;
use crate::kernel::gate::{Gate, GateFailure, surroundings};
use crate::kernel::judge::check::{Checked, check};
use crate::kernel::judge::red_branch;
use crate::kernel::judge::red_branch::MENDING;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::landing::{Landing, LandingOutcome};
use crate::kernel::night::blame::Risk;
use crate::kernel::workspace::parked::Parked;
use crate::kernel::workspace::sealing::has_work;
use crate::kernel::workspace::{Workspace, lifecycle, rollback};
use crate::model::event::GateSubject;
use crate::model::halt::Halt;
use crate::model::task::Task;

/// Checks the gates once in a run, and only if there is a task to start.
pub(super) async fn ensure_green(run: &Run, state: &mut State) -> Result<Stage> {
    let settings = &run.session.settings;
    if !run.is_verified() || state.has_baseline {
        return Ok(Stage::Drain);
    }
    if schedule::next(&Backlog::parse(&run.backlog_text().await?), settings.shard, &[], &[]).is_none() {
        return Ok(Stage::Drain);
    }
    run.rehearse().await?;
    run.pool.work(Task::chore(MENDING), true, async |workspace| make_green(run, workspace).await).await?;
    state.has_baseline = true;
    Ok(Stage::Drain)
}

async fn make_green(run: &Run, workspace: &mut Workspace) -> Result<()> {
    let gates = run.current_gates();
    if !has_work(workspace).await?
        && let Some(failure) = red_branch::examine(&run.pool.runner, workspace, &gates, CachePolicy::Any).await?
    {
        return fix_baseline(run, workspace, &run.current_gates(), failure).await;
    }
    // There may be a fix that an earlier process began, or files that a gate reformats.
    let gates = run.current_gates();
    match land_fix(run, workspace, &gates).await? {
        LandingOutcome::Landed => Ok(()),
        LandingOutcome::Rejected(Rejection::Red(failure)) => fix_baseline(run, workspace, &gates, failure).await,
        LandingOutcome::Rejected(rejection) => Err(red_ending(&rejection, "", drop_attempt(workspace).await?).into()),
    }
}

/// Ends the run unless the fixer makes the gates pass, or they come to pass by themselves.
pub(super) async fn fix_baseline(
    run: &Run,
    workspace: &mut Workspace,
    gates: &[Gate],
    failure: GateFailure,
) -> Result<()> {
    let runner = &run.pool.runner;
    let has_worked = red_branch::has_worked_before(runner, workspace, gates, &failure).await?;
    let when = if has_worked { "without any task's work" } else { "before any task" };
    workspace.warn(format!("{} fails {when}; that is the first thing to fix", failure.name()));
    if run.session.settings.sandbox.is_on && !has_worked {
        workspace.warn("if it passes outside the sandbox, list what it needs in `sandbox.write` or `sandbox.keep`");
    }
    let mut job = Job::default();
    let LandingOutcome::Rejected(rejection) = fix_until_landed(run, workspace, gates, &failure, &mut job).await? else {
        return Ok(());
    };
    let attempt = drop_attempt(workspace).await?;
    // Another shard may have a fix on its way.
    if !has_worked && run.session.settings.shard.is_none() {
        return Err(red_ending(&rejection, &job.fixers_reply, attempt).into());
    }
    if red_branch::wait_out(runner, workspace, gates, &failure).await? {
        return Ok(());
    }
    Err(surroundings::not_recovered(&failure, &job.fixers_reply).into())
}

/// Says whether the fixer has made the gates pass.
pub(super) async fn fix_after_closing_check(run: &Run, failure: GateFailure) -> Result<bool> {
    let fix = async |workspace: &mut Workspace| {
        let outcome = fix_until_landed(run, workspace, &Gate::all(&run.session), &failure, &mut Job::default()).await?;
        if let LandingOutcome::Rejected(_) = outcome {
            drop_attempt(workspace).await?;
        }
        Ok(matches!(outcome, LandingOutcome::Landed))
    };
    run.pool.make_room().await?;
    match run.pool.work(Task::chore(MENDING), true, fix).await {
        // A cap or an outage must not hide that the branch is red.
        Err(error) if run.session.host().interrupt.check().is_ok() => {
            run.session.warn(format!("that could not be fixed: {error:#}"));
            Ok(false)
        }
        fixed => fixed,
    }
}

async fn fix_until_landed(
    run: &Run,
    workspace: &mut Workspace,
    gates: &[Gate],
    failure: &GateFailure,
    job: &mut Job,
) -> Result<LandingOutcome> {
    let mut rejection = Rejection::Red(failure.clone());
    while fixer::may_repair(run, workspace, job, &rejection.summary()).await? {
        job.fixers_reply = fixer::fix_verified(run, workspace, &Fault::of(&rejection), job).await?.reply;
        fixer::stop_for_question(workspace).await?;
        match land_fix(run, workspace, gates).await? {
            LandingOutcome::Landed => return Ok(LandingOutcome::Landed),
            LandingOutcome::Rejected(next) => rejection = next,
        }
    }
    Ok(LandingOutcome::Rejected(rejection))
}

async fn land_fix(run: &Run, workspace: &mut Workspace, gates: &[Gate]) -> Result<LandingOutcome> {
    if let Checked::Rejected(rejection) = check(&run.pool.runner, workspace, gates).await? {
        return Ok(LandingOutcome::Rejected(rejection));
    }
    if !has_work(workspace).await? {
        return Ok(LandingOutcome::Landed);
    }
    let message = || commits::message(run, "fix: make the gates pass", "fix the failing checks");
    let landing = Landing::new(gates, &message);
    if remote::is_pushed_to(&workspace.checkout) {
        // Every machine that meets a red branch mends it, and only the first fix is wanted.
        match run.pool.lander.land(workspace, &Landing { may_be_merged: false, ..landing }).await? {
            LandingOutcome::Rejected(Rejection::Conflict(_)) => {}
            outcome => return Ok(outcome),
        }
        let request =
            Request { cache: CachePolicy::ThisProcess, ..Request::new(gates, GateSubject::Parent, Risk::Little) };
        let tip = Candidate::of_commit(&workspace.checkout.branch.tip().await?);
        if Gates::in_checkouts(&run.pool.runner, workspace.scope()).judge(&tip, request).await?.failure.is_none() {
            workspace.info("the gates pass with what has landed meanwhile, so this fix is not needed");
            rollback::park(workspace, "another fix landed first").await?;
            lifecycle::start_over(workspace).await?;
            return Ok(LandingOutcome::Landed);
        }
    }
    run.pool.lander.land(workspace, &landing).await
}

/// Parks and undoes what the fixer did.
async fn drop_attempt(workspace: &mut Workspace) -> Result<Option<Parked>> {
    rollback::give_up(workspace, "the gates stayed red").await
}

fn red_ending(rejection: &Rejection, diagnosis: &str, attempt: Option<Parked>) -> Halt {
    let headline = format!("the gates are red before any task: {}", rejection.summary());
    let attempt = attempt.map_or(String::new(), |parked| format!("; the fixer's attempt: `{}`", parked.recover()));
    surroundings::ending(&headline, &rejection.output(), diagnosis)
        .hint(format!("make them pass and run again{attempt}"))
}
