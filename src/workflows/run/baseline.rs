//! Gates that are red with no task's work are fixed in a commit of their own.

use anyhow::Result;

use super::task::Job;
use super::{Run, Stage, State, commits, matrix, repair, schedule};
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::clip_start;
use crate::kernel::gate::baseline::{self, MENDING};
use crate::kernel::gate::{Gate, GateFailure};
use crate::kernel::judge::check::{Checked, check};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::landing::{Landing, LandingOutcome};
use crate::kernel::workspace::reconcile::has_work;
use crate::kernel::workspace::{Workspace, rollback};
use crate::model::halt::Halt;
use crate::model::task::Task;

/// Checks the gates once in a run, and only if there is a task to start.
pub(super) async fn ensure_green(run: &Run, state: &mut State) -> Result<Stage> {
    let settings = &run.session.settings;
    if !run.is_verified() || state.has_baseline || settings.checks.is_empty() {
        return Ok(Stage::Drain);
    }
    if schedule::next(&Backlog::parse(&run.backlog_text().await?), settings.shard, &[], &[]).is_none() {
        return Ok(Stage::Drain);
    }
    run.pool.work(Task::chore(MENDING), true, async |workspace| make_green(run, workspace).await).await?;
    state.has_baseline = true;
    Ok(Stage::Drain)
}

async fn make_green(run: &Run, workspace: &mut Workspace) -> Result<()> {
    let entries = run.rotation.current(&run.session);
    if !has_work(workspace).await?
        && let Some(failure) = baseline::examine(&run.pool.runner, workspace, &entries).await?
    {
        return fix_baseline(run, workspace, &matrix::gates_for(run, &entries), failure).await;
    }
    // There may be a fix that an earlier process began, or files that a gate has reformatted.
    if !has_work(workspace).await? {
        return Ok(());
    }
    let gates = matrix::gates_for(run, &entries);
    match land_fix(run, workspace, &gates).await? {
        LandingOutcome::Landed => Ok(()),
        LandingOutcome::Rejected(Rejection::Red(failure)) => fix_baseline(run, workspace, &gates, failure).await,
        LandingOutcome::Rejected(rejection) => Err(give_up(workspace, &rejection).await?.into()),
    }
}

/// Ends the run unless the fixer makes the gates pass.
pub(super) async fn fix_baseline(
    run: &Run,
    workspace: &mut Workspace,
    gates: &[Gate],
    failure: GateFailure,
) -> Result<()> {
    workspace.warn(format!("{} fails before any task; that is the first thing to fix", failure.name()));
    match fix_until_landed(run, workspace, gates, failure).await? {
        LandingOutcome::Landed => Ok(()),
        LandingOutcome::Rejected(rejection) => Err(give_up(workspace, &rejection).await?.into()),
    }
}

/// Says whether the fixer has made the gates pass.
pub(super) async fn fix_after_closing_check(run: &Run, failure: GateFailure) -> Result<bool> {
    let fix = async |workspace: &mut Workspace| {
        let outcome = fix_until_landed(run, workspace, &Gate::all(&run.session), failure).await?;
        if let LandingOutcome::Rejected(_) = outcome {
            rollback::park(workspace, "the gates stayed red").await?;
            rollback::restore(workspace).await?;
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
    failure: GateFailure,
) -> Result<LandingOutcome> {
    let mut rejection = Rejection::Red(failure);
    let mut job = Job::default();
    while repair::may_repair(run, workspace, &mut job, &rejection.summary()).await? {
        repair::call_fixer(run, workspace, &rejection.summary(), &rejection.details(), job.repairs).await?;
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
    run.pool.lander.land(workspace, &Landing::new(gates, &|| commits::subject(run, "fix: make the gates pass"))).await
}

/// Parks the fixer's attempt, and returns how the run ends.
async fn give_up(workspace: &mut Workspace, rejection: &Rejection) -> Result<Halt> {
    let parked = rollback::park(workspace, "the gates stayed red").await?;
    rollback::restore(workspace).await?;
    let attempt = parked.map_or(String::new(), |parked| format!("; the fixer's attempt: `{}`", parked.recover()));
    let output = rejection.output();
    let message =
        format!("the gates are red before any task: {}\n{}", rejection.summary(), clip_start(output.trim(), 1500));
    Ok(Halt::needs_person(message.trim_end()).hint(format!("make them pass and run again{attempt}")))
}
