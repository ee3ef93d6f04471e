//! The gates on the branch without any task's work. What is red there is no task's fault.

use anyhow::Result;

pub use super::blame::Blame;
use super::blame::{self, BaseFacts, FailedStep, ParentFacts, Remedy};
use super::execution::Verdict;
use super::passes::CachePolicy;
use super::runner::{GateRunner, Placement, Request};
use super::{Gate, GateFailure, QUALITY, trial};
use crate::formats::plain_text::{clip, clip_start, one_line};
use crate::kernel::checkout::private::setup;
use crate::kernel::workspace::{Workspace, lifecycle, reconcile, rollback, shelf, snapshot};
use crate::model::event::GateSubject;
use crate::model::halt::Halt;
use crate::model::task::Task;

/// The title of the assignment in which the bare branch is looked at and mended.
pub const MENDING: &str = "Make the gates pass";
pub const SETUP_ADVICE: &str = "a new checkout has no ignored or uncommitted files: prepare it with `parallel.setup` and \
                                `parallel.copy`, or commit what is missing";

enum Base {
    Green,
    /// It was red, and is green now that the gates run in place or the linter only advises.
    Excused,
    Red(GateFailure),
}

/// Gates the branch before the first task, in a workspace that holds no work. Returns a failure that a fixer could mend.
pub async fn examine(runner: &GateRunner, workspace: &mut Workspace, entries: &[usize]) -> Result<Option<GateFailure>> {
    let checks = &runner.session().settings.checks;
    let gates = Gate::of_project(runner.session(), entries);
    let Base::Red(failure) = gate_base(runner, workspace, &gates, CachePolicy::Any).await? else { return Ok(None) };
    // The linter comes last, so it has had no turn. The fixer is not to be held to it unless it was green.
    if checks.quality_is_detected && !runner.session().ledger().quality_is_advisory {
        try_linter_alone(runner, workspace).await?;
    }
    Ok(Some(failure))
}

/// The same for a workflow that does not mend a red branch, and whose workspace may hold unfinished work.
pub async fn survey(runner: &GateRunner, workspace: &mut Workspace) -> Result<Option<GateFailure>> {
    let session = runner.session();
    let matrix = session.settings.checks.whole_matrix();
    if !reconcile::has_work(workspace).await? {
        return examine(runner, workspace, &matrix).await;
    }
    // Only the question of where the gates can run is worth moving the work aside for.
    if !runner.may_gate_in_place(workspace) {
        return Ok(None);
    }
    let request = Request { gates: &Gate::all(session), cache: CachePolicy::Any, subject: GateSubject::Parent };
    if runner.judge_commit(&workspace.assignment.base, &request).await?.failure.is_none() {
        return Ok(None);
    }
    without_the_work(workspace, async |workspace| examine(runner, workspace, &matrix).await).await
}

/// Finds out whether work that is red on these gates is to blame. A branch that is red too goes to `mend`.
pub async fn blame(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    mend: impl AsyncFnOnce(&mut Workspace, GateFailure) -> Result<()>,
) -> Result<Blame> {
    let parent = snapshot::key_of(workspace, &workspace.assignment.base.tree()).await?;
    if runner.has_passed(workspace, &parent, gates, CachePolicy::ThisProcess) {
        tracing::debug!(%parent, "blaming the task: its parent has passed in this process");
        return Ok(Blame::Task);
    }
    let _mending = runner.mending.lock().await;
    let look_at_the_tip = async |workspace: &mut Workspace| {
        let tip = snapshot::key_of(workspace, &workspace.assignment.base.tree()).await?;
        let base = gate_base(runner, workspace, gates, CachePolicy::ThisProcess).await?;
        let facts = ParentFacts {
            was_tip_red: !matches!(base, Base::Green),
            has_tip_moved: tip != parent,
            has_parent_failed: runner.has_failed(workspace, &parent, gates),
        };
        if let Base::Red(failure) = base {
            mend(workspace, failure).await?;
        }
        Ok(facts)
    };
    let facts = without_the_work(workspace, look_at_the_tip).await?;
    let blame = blame::of_red_work(facts);
    tracing::debug!(%parent, ?facts, ?blame, "blame");
    Ok(blame)
}

/// Shelves the work, runs `step` on the tip of the branch as an assignment of its own, and takes the work up again.
async fn without_the_work<T>(
    workspace: &mut Workspace,
    step: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
) -> Result<T> {
    let suspended = shelf::suspend(workspace).await?;
    lifecycle::begin(workspace, Task::chore(MENDING), true).await?;
    let result = step(workspace).await?;
    rollback::revert_to(workspace, &workspace.assignment.base.tree(), "changed by a gate").await?;
    lifecycle::close(workspace).await?;
    shelf::adopt(workspace, suspended).await?;
    Ok(result)
}

/// Gates the base, and applies every remedy but the fixer.
async fn gate_base(runner: &GateRunner, workspace: &mut Workspace, gates: &[Gate], cache: CachePolicy) -> Result<Base> {
    let is_in_users_tree = runner.placement() == Placement::Workspace && !workspace.is_private();
    let mut verdict = judge_base(runner, workspace, gates, cache).await?;
    if verdict.failure.is_some() && !is_in_users_tree {
        // Once more, so that a flaky gate is not taken for a checkout that lacks something.
        verdict = judge_base(runner, workspace, gates, CachePolicy::ThisProcess).await?;
    }
    let Some(failure) = verdict.failure.clone() else { return Ok(Base::Green) };
    let facts = BaseFacts {
        failed: failed_step(runner, &failure),
        passes_in_users_tree: !is_in_users_tree && passes_in_users_tree(runner, workspace, gates, verdict).await?,
        may_gate_in_place: runner.may_gate_in_place(workspace),
    };
    let remedy = blame::of_red_base(facts);
    tracing::debug!(?facts, ?remedy, "the base is red");
    match remedy {
        Remedy::Fix => return Ok(Base::Red(failure)),
        Remedy::AskForSetup => return Err(needs_setup(&failure).into()),
        Remedy::ReportBrokenSetup => return Err(setup::failed(&failure.output).into()),
        Remedy::DemoteLinter => demote_linter(workspace)?,
        Remedy::GateInPlace => gate_in_place(runner, workspace, &failure)?,
    }
    if remedy == Remedy::DemoteLinter {
        return Ok(Base::Excused);
    }
    // The gates have a new place, where they may be red for other reasons.
    Ok(match Box::pin(gate_base(runner, workspace, gates, cache)).await? {
        Base::Green => Base::Excused,
        other => other,
    })
}

async fn judge_base(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    cache: CachePolicy,
) -> Result<Verdict> {
    let tree = workspace.assignment.base.tree();
    runner.judge(workspace, &tree, &Request { gates, cache, subject: GateSubject::Parent }).await
}

fn failed_step(runner: &GateRunner, failure: &GateFailure) -> FailedStep {
    match failure.gate.as_str() {
        setup::NAME => FailedStep::Setup,
        QUALITY if runner.session().settings.checks.quality_is_detected => FailedStep::DetectedLinter,
        _ => FailedStep::Gate,
    }
}

/// `verdict` is the red one from elsewhere. A detected linter is left out unless it was what failed there.
async fn passes_in_users_tree(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    verdict: Verdict,
) -> Result<bool> {
    let checkout = workspace.checkout.clone();
    let is_about_the_linter = verdict.failure.is_some_and(|failure| failure.gate == QUALITY);
    let spares_linter = checkout.session.settings.checks.quality_is_detected && !is_about_the_linter;
    let gates: Vec<Gate> = gates.iter().filter(|gate| !(spares_linter && gate.name == QUALITY)).cloned().collect();
    if !workspace.is_private() {
        // The verdict is remembered, so it need not be reached again if the gates are to stay there.
        runner.place(Placement::Workspace);
        let in_place = judge_base(runner, workspace, &gates, CachePolicy::ThisProcess).await;
        runner.place(Placement::GateCheckout);
        return Ok(in_place?.failure.is_none());
    }
    let mut rewrites = verdict.rewrites;
    let files = snapshot::snapshot(workspace).await?;
    rewrites.extend(workspace.git.differences(&workspace.assignment.base.tree(), &files).await?);
    trial::passes_in_users_tree(&checkout, &gates, &rewrites).await
}

fn needs_setup(failure: &GateFailure) -> Halt {
    let output = clip_start(&failure.output, 1500);
    let message = format!("{} passes in your working tree but fails in a new checkout:\n{output}", failure.name());
    Halt::needs_person(message).hint(SETUP_ADVICE)
}

fn gate_in_place(runner: &GateRunner, workspace: &Workspace, failure: &GateFailure) -> Result<()> {
    runner.place(Placement::Workspace);
    let last_line = failure.output.lines().rev().find(|line| !line.trim().is_empty()).unwrap_or_default();
    workspace.warn(format!(
        "{} fails in a clean checkout ({}), so this run's gates run in your working tree, where ignored files can sway \
         them. To cure that, prepare the checkout with `parallel.setup` and `parallel.copy`, or commit what is missing",
        failure.name(),
        clip(&one_line(last_line), 160)
    ));
    workspace.session().update(|checkpoint| checkpoint.ledger.gates_fell_back_in_place = true)
}

async fn try_linter_alone(runner: &GateRunner, workspace: &mut Workspace) -> Result<()> {
    let linter = Vec::from_iter(Gate::quality(&runner.session().settings.checks, false));
    if judge_base(runner, workspace, &linter, CachePolicy::Any).await?.failure.is_some() {
        demote_linter(workspace)?;
    }
    Ok(())
}

/// A linter that nobody chose must not hold up the night for warnings that were there already.
fn demote_linter(workspace: &Workspace) -> Result<()> {
    workspace.warn("the detected linter fails before any change, so it only advises in this run");
    workspace.session().update(|checkpoint| checkpoint.ledger.quality_is_advisory = true)
}
