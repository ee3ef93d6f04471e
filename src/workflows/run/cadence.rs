//! Without verification, tasks are committed first and built every few tasks, since a build can take an hour.

use anyhow::Result;

use super::builds::Builds;
use super::context::Run;
use super::job::Fault;
use super::state::{Stage, State, falls_on};
use super::{chores, fixer};
use crate::formats::plain_text::{counted, listed};
use crate::kernel::gate::{Gate, GateFailure};
use crate::kernel::judge::check::needed_user_files;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::session::budget;
use crate::kernel::workspace::sealing::has_work;
use crate::kernel::workspace::{Workspace, gating, rollback};
use crate::model::event::GateSubject;
use crate::model::halt::Halt;
use crate::model::task::Task;

pub(super) async fn run_due_checks(run: &Run, state: &mut State) -> Result<Stage> {
    if state.builds.is_build_due(&run.session) {
        build_step(run, state).await?;
        stop_if_red_too_often(run, &state.builds)?;
        return Ok(Stage::Check);
    }
    if state.builds.is_quality_due(&run.session) {
        if let Some(gate) = Gate::quality(&run.session.settings.checks, true) {
            let quality = async |workspace: &mut Workspace| run_quality_gate(run, workspace, &gate).await;
            state.builds.is_quality_red = !run.pool.work(Task::chore("Quality"), false, quality).await?;
        }
        state.builds.quality_at = run.session.ledger().tasks_done;
    }
    Ok(Stage::Drain)
}

/// Says whether the gate passed. Whatever it changed, such as formatting, is committed.
async fn run_quality_gate(run: &Run, workspace: &mut Workspace, gate: &Gate) -> Result<bool> {
    let passed = gating::folder(workspace, GateSubject::Task).await?.run(&run.session, gate).await?.passed;
    commit_fix(run, workspace, "changes by the quality gate").await?;
    Ok(passed)
}

/// Builds the entry whose turn it is, or all of them in a sweep.
async fn build_step(run: &Run, state: &mut State) -> Result<()> {
    let settings = &run.session.settings;
    let is_sweep = falls_on(state.iteration, settings.cadence.sweep_every);
    let mut has_passed = true;
    for entry in settings.checks.in_turn(state.builds.cursor, is_sweep) {
        has_passed &= build(run, &mut state.builds, entry).await?;
    }
    state.builds.failed_steps = if has_passed { 0 } else { state.builds.failed_steps + 1 };
    if !is_sweep {
        state.builds.cursor += 1;
    }
    state.builds.built_at = run.session.ledger().tasks_done;
    Ok(())
}

fn stop_if_red_too_often(run: &Run, builds: &Builds) -> Result<(), Halt> {
    let most = run.session.settings.cadence.max_consecutive_failures;
    let is_too_often = |failures: u32| most > 0 && failures >= most;
    let message = match builds.red.values().find(|red| is_too_often(red.in_a_row)) {
        Some(red) => format!("{} failed {} in a row", red.what, counted(red.in_a_row, "time")),
        None if is_too_often(builds.failed_steps) => {
            let red = listed(builds.red.values().map(|red| &red.what));
            format!("{} in a row failed: {red}", counted(builds.failed_steps, "build"))
        }
        None => return Ok(()),
    };
    Err(builds.ending(&run.session, message))
}

/// Builds and tests one entry of the matrix, and records the result. Says whether it passed.
async fn build(run: &Run, builds: &mut Builds, entry: usize) -> Result<bool> {
    let settings = &run.session.settings;
    let gates = Gate::of_entries(&settings.checks, &[entry]);
    if gates.is_empty() {
        return Ok(true);
    }
    let name = settings.checks.entries[entry].name.clone().unwrap_or_default();
    let building = async |workspace: &mut Workspace| build_and_fix(run, workspace, &gates).await;
    let failure = run.pool.work(Task::chore("Build"), false, building).await?;
    let commit = run.session.repository.head().await?;
    match &failure {
        None => builds.record_green(&name, commit),
        Some(failure) => builds.record_red(name, failure, commit),
    }
    Ok(failure.is_none())
}

/// Runs the gates, and on failure calls the fixer and tries once more. Returns the failure that remains.
async fn build_and_fix(run: &Run, workspace: &mut Workspace, gates: &[Gate]) -> Result<Option<GateFailure>> {
    let mut verdict = run_in_place(run, workspace, gates).await?;
    let mut subject = "changes by the build".to_owned();
    if let Some(failure) = verdict.clone()
        && run.session.settings.cadence.fixes_failures
        && budget::check(&run.session).is_ok()
    {
        subject = format!("fix {}", failure.name());
        try_to_fix(run, workspace, failure).await?;
        verdict = run_in_place(run, workspace, gates).await?;
    }
    if workspace.is_adopted() {
        subject = "fix the build".to_owned();
    }
    commit_fix(run, workspace, &subject).await?;
    Ok(verdict)
}

async fn try_to_fix(run: &Run, workspace: &mut Workspace, failure: GateFailure) -> Result<()> {
    let rejection = Rejection::Red(failure);
    match fixer::fix_unverified(run, workspace, &Fault::of(&rejection), "").await {
        // What the fixer did before it met a cap still gets its build.
        Err(cap) if Halt::is_cap(&cap) => {}
        called => _ = called?,
    }
    if let Some(rejection) = needed_user_files(workspace) {
        workspace.warn(format!("the fix is not kept: {}", rejection.summary()));
        rollback::give_up(workspace, &rejection.summary()).await?;
    }
    Ok(())
}

/// Without verification, gates run on the files as they are, and no pass is remembered.
async fn run_in_place(run: &Run, workspace: &mut Workspace, gates: &[Gate]) -> Result<Option<GateFailure>> {
    let folder = gating::folder(workspace, GateSubject::Task).await?;
    Ok(folder.run_gates(&run.session, gates).await?.failure)
}

async fn commit_fix(run: &Run, workspace: &mut Workspace, what: &str) -> Result<()> {
    if !has_work(workspace).await? {
        return Ok(());
    }
    chores::commit(run, workspace, what).await
}

/// Says whether the tree is free of unfinished work, which it moves out of the way if it can.
async fn has_room(run: &Run) -> Result<bool> {
    Ok(run.pending_tasks().is_empty() || run.pool.make_room().await?)
}

/// Builds what no build has covered, and gives red entries another chance.
pub(super) async fn closing_build(run: &Run, state: &mut State) -> Result<()> {
    let settings = &run.session.settings;
    let unbuilt = run.session.ledger().tasks_done - state.builds.built_at.min(run.session.ledger().tasks_done);
    if unbuilt > 0 && settings.cadence.build_every > 0 && !settings.checks.is_empty() {
        if has_room(run).await? {
            build_step(run, state).await?;
        } else {
            let tasks = counted(unbuilt, "task");
            run.session.warn(format!("the last {tasks} not built, since unfinished work is in the tree"));
        }
    }
    for (index, entry) in settings.checks.entries.iter().enumerate() {
        let head = run.session.repository.head().await?;
        let red = state.builds.red.get(entry.name.as_deref().unwrap_or_default());
        let was_red_on_older_commit = red.is_some_and(|red| red.commit != head);
        if was_red_on_older_commit && has_room(run).await? {
            build(run, &mut state.builds, index).await?;
        }
    }
    if state.builds.is_quality_red {
        run.session.warn("the quality gate failed when it last ran; it only advises");
    }
    Ok(())
}
