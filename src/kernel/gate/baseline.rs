//! The gates on the branch without any task's work. What is red there is no task's fault.

use anyhow::Result;

pub use super::blame::Blame;
use super::blame::{self, BaseFacts, FailedStep, Remedy, TipFacts};
use super::execution::Verdict;
use super::passes::CachePolicy;
use super::runner::{GateRunner, Placement, Plan, Request};
use super::{Gate, GateFailure, ParentVerdict, QUALITY, trial};
use crate::formats::plain_text::{clip, clip_start, one_line};
use crate::kernel::checkout::private::setup;
use crate::kernel::workspace::{Workspace, aside, reconcile, rollback, snapshot};
use crate::model::event::GateSubject;
use crate::model::halt::Halt;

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

/// Finds out whether work that has this failure on these gates is to blame. A branch that is red too goes to `mend`.
pub async fn blame(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    failure: &GateFailure,
    mend: impl AsyncFnOnce(&mut Workspace, GateFailure) -> Result<()>,
) -> Result<Blame> {
    if failure.parent == ParentVerdict::Green {
        return Ok(Blame::Task);
    }
    let mending = &runner.mending;
    let recoveries_before = mending.recoveries.get();
    // Whoever has the turn may need this worker for the fixer.
    workspace.seat.leave();
    let mut ending = mending.turn.lock().await;
    if let Some(halt) = ending.clone() {
        return Err(halt.into());
    }
    let was_red_meanwhile = failure.parent == ParentVerdict::Red
        || mending.recoveries.get() != recoveries_before
        || was_mended_by_another(runner, workspace, gates).await?;
    // Work that is about to be blamed is owed a parent that passes now.
    let cache = if was_red_meanwhile { CachePolicy::ThisProcess } else { CachePolicy::Never };
    let look_at_the_tip = async |workspace: &mut Workspace| {
        let base = gate_base(runner, workspace, gates, cache).await?;
        let was_red = !matches!(base, Base::Green);
        if let Base::Red(failure) = base {
            mend(workspace, failure).await?;
            mending.recoveries.update(|count| count + 1);
        }
        Ok(was_red)
    };
    let was_tip_red = without_the_work(workspace, look_at_the_tip).await;
    let was_tip_red = was_tip_red.inspect_err(|error| *ending = Some(Halt::of(error)))?;
    let mut excuses = mending.excuses.borrow_mut();
    let excuses = excuses.entry(workspace.assignment.step.clone()).or_default();
    let facts = TipFacts { was_tip_red, was_red_meanwhile, excuses: *excuses };
    let blame = blame::of_red_work(facts);
    *excuses += u32::from(blame == Blame::Parent);
    tracing::debug!(?facts, ?blame, "blame");
    Ok(blame)
}

/// Whether the gates have failed on the work's own parent, and the branch has moved on since.
async fn was_mended_by_another(runner: &GateRunner, workspace: &Workspace, gates: &[Gate]) -> Result<bool> {
    let parent = plan_for_base(runner, workspace, gates).await?.circumstances;
    let tip = snapshot::key_of(workspace, &workspace.checkout.branch.tip().await?.tree()).await?;
    Ok(tip != parent.tree && runner.knowledge.passes.borrow().failures(gates, &parent).is_some())
}

async fn plan_for_base(runner: &GateRunner, workspace: &Workspace, gates: &[Gate]) -> Result<Plan> {
    let request = Request { gates, cache: CachePolicy::Never, subject: GateSubject::Parent };
    runner.plan(workspace, &workspace.assignment.base.tree(), &request).await
}

/// Whether the gate that fails on the workspace's base has worked here: tonight on any tree, or on this one at any time.
pub async fn has_worked_before(
    runner: &GateRunner,
    workspace: &Workspace,
    gates: &[Gate],
    failure: &GateFailure,
) -> Result<bool> {
    let base = plan_for_base(runner, workspace, gates).await?.circumstances;
    let has_passed_on_it = runner.knowledge.passes.borrow().have_ever_passed(&failure.gates_needed(gates), &base);
    Ok(has_passed_on_it || has_passed_tonight(runner, failure))
}

fn has_passed_tonight(runner: &GateRunner, failure: &GateFailure) -> bool {
    if failure.gate == setup::NAME {
        return runner.session().caches.borrow().has_setup_passed
            && runner.knowledge.reliability.borrow().has_any_passed();
    }
    runner.knowledge.reliability.borrow().has_passed(&(failure.gate.clone(), failure.entry.clone()))
}

/// Runs `step` on the tip of the branch, with the work on the shelf, and undoes what its gates changed.
async fn without_the_work<T>(
    workspace: &mut Workspace,
    step: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
) -> Result<T> {
    let tidy_step = async |workspace: &mut Workspace| {
        let result = step(workspace).await?;
        rollback::revert_to(workspace, &workspace.assignment.base.tree(), "changed by a gate").await?;
        Ok(result)
    };
    aside::without_the_work(workspace, MENDING, tidy_step).await
}

/// Gates the base, and applies every remedy but the fixer.
async fn gate_base(runner: &GateRunner, workspace: &mut Workspace, gates: &[Gate], cache: CachePolicy) -> Result<Base> {
    let verdict = judge_base_until_believed(runner, workspace, gates, cache).await?;
    let Some(failure) = verdict.failure.clone() else { return Ok(Base::Green) };
    let failed = failed_step(runner, &failure);
    if failed != FailedStep::DetectedLinter && has_passed_tonight(runner, &failure) {
        // The place has proved itself, so the user's tree has nothing to tell.
        return Ok(Base::Red(failure));
    }
    let is_in_users_tree = runner.placement() == Placement::Workspace && !workspace.is_private();
    let passes_in_users_tree = !is_in_users_tree && passes_in_users_tree(runner, workspace, gates, verdict).await?;
    // What was missing may have come back in between.
    if passes_in_users_tree && judge_base(runner, workspace, gates, CachePolicy::ThisProcess).await?.failure.is_none() {
        return Ok(Base::Excused);
    }
    let facts = BaseFacts { failed, passes_in_users_tree, may_gate_in_place: runner.may_gate_in_place(workspace) };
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

/// A red base stops every task, so it gets one more try than work does. One that is known to be red gets a single one.
async fn judge_base_until_believed(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    cache: CachePolicy,
) -> Result<Verdict> {
    let base = plan_for_base(runner, workspace, gates).await?.circumstances;
    let is_known_red = runner.knowledge.passes.borrow().failures(gates, &base).is_some();
    let retries = if is_known_red { 0 } else { blame::failures_wanted(runner.has_flaky_gate()) };
    let mut verdict = judge_base(runner, workspace, gates, cache).await?;
    for _ in 0..retries {
        // A gate that has rewritten the workspace would next be run on another tree.
        if verdict.failure.is_none() || reconcile::has_work(workspace).await? {
            break;
        }
        verdict = judge_base(runner, workspace, gates, CachePolicy::ThisProcess).await?;
    }
    Ok(verdict)
}

pub(super) async fn judge_base(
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
        // These passes show nothing about a gate checkout.
        runner.knowledge.reliability.take();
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
