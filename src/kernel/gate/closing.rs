//! The closing check: the run's last commit is gated once more, in a brand-new checkout.
//!
//! A gate checkout keeps its caches from tree to tree, so a stale one can pass a commit that a fresh clone fails.

use anyhow::Result;

use super::judging::{Gates, Request};
use super::passes::CachePolicy;
use super::runner::{Candidate, GateRunner};
use super::{Gate, GateFailure, ParentVerdict, surroundings};
use crate::config::Site;
use crate::formats::plain_text::clip_start;
use crate::git::{StepCommit, short};
use crate::kernel::night::blame::Risk;
use crate::kernel::session::patience::Patience;
use crate::model::event::{EventScope, GateSubject};
use crate::model::halt::{Halt, HaltKind};
use crate::model::ids::CommitId;

/// A mend is a commit too, and so is checked in its turn.
const MOST_MENDS: u32 = 2;

const SURROUNDINGS: &str = "This failed in a brand-new checkout of the branch. It passed earlier only on what older \
                            builds had left behind, and your workspace may hold such files too.";

/// Runs the check after a workflow that ended with `outcome`, and returns how the run ends.
///
/// `mend` is given a failure, and says whether it has landed a fix.
pub async fn after<T>(
    runner: &GateRunner,
    outcome: Result<T>,
    mend: impl AsyncFnMut(GateFailure) -> Result<bool>,
) -> Result<T> {
    let ending = outcome.as_ref().err().map(Halt::of);
    if ending.as_ref().is_some_and(|halt| matches!(halt.kind, HaltKind::Interrupted(_))) {
        return outcome;
    }
    match (check(runner, mend).await, ending) {
        (Ok(None), _) => outcome,
        (Ok(Some(red)), ending) => {
            if let Some(ending) = ending {
                runner.session().warn(ending.message);
            }
            Err(red.into())
        }
        (Err(error), _) if Halt::is_cap(&error) => {
            runner.session().warn("the time cap left no room for the closing check");
            outcome
        }
        // The trouble that ended the workflow, such as a full disk, is the better thing to tell.
        (Err(error), Some(ending))
            if ending.kind != HaltKind::Cap && runner.session().host().interrupt.check().is_ok() =>
        {
            runner.session().warn(format!("the closing check could not be made: {error:#}"));
            outcome
        }
        (Err(error), _) => Err(error),
    }
}

/// Runs the check for a workflow that has no fixer for the branch, and returns how the run ends.
pub async fn after_without_mending<T>(runner: &GateRunner, outcome: Result<T>) -> Result<T> {
    after(runner, outcome, async |_| Ok(false)).await
}

/// Returns the ending of a run whose last commit stays red.
async fn check(runner: &GateRunner, mut mend: impl AsyncFnMut(GateFailure) -> Result<bool>) -> Result<Option<Halt>> {
    let session = runner.session();
    let gates = Gate::all(session);
    let mut mends = 0;
    loop {
        let unchecked = session.ledger().unchecked.clone();
        let Some(commit) = unchecked.filter(|_| runner.site == Site::Private && !gates.is_empty()) else {
            return Ok(None);
        };
        let Some(failure) = lasting_failure(runner, &commit, &gates).await? else {
            session.update(|checkpoint| checkpoint.ledger.unchecked = None)?;
            return Ok(None);
        };
        session.warn(format!("{} fails on {} in a brand-new checkout", failure.name(), short(&commit)));
        runner.distrust_warm_places().await?;
        mends += 1;
        let is_mended =
            mends <= MOST_MENDS && mend(GateFailure { surroundings: SURROUNDINGS.into(), ..failure.clone() }).await?;
        if !is_mended {
            return Ok(Some(red_ending(runner, &commit, &gates, &failure).await?));
        }
        let tip = runner.checkout.branch.tip().await?;
        session.update(|checkpoint| checkpoint.ledger.unchecked = Some(tip))?;
    }
}

/// Neither a flaky gate nor a test database that is away may fail the night.
async fn lasting_failure(runner: &GateRunner, commit: &CommitId, gates: &[Gate]) -> Result<Option<GateFailure>> {
    let session = runner.session();
    let mut start = session.ledger().base.clone();
    if let Some(commit) = &start
        && !runner.have_ever_passed(&gates[..1], &commit.tree()).await?
    {
        start = None;
    }
    let mut patience = Patience::of(session);
    loop {
        let failure = in_new_checkout(runner, commit, gates, start.as_ref()).await?;
        let Some(failure) = failure.clone().filter(|it| it.parent == ParentVerdict::TurnedRed) else {
            return Ok(failure);
        };
        let reason = format!("{} fails even on the commit that the run began with", failure.name());
        if !surroundings::pause(&runner.checkout, &mut patience, &EventScope::default(), &reason).await? {
            let headline = format!("the closing check could not be made: {reason}");
            return Err(surroundings::ending(&headline, &failure.output, "").into());
        }
    }
}

async fn in_new_checkout(
    runner: &GateRunner,
    commit: &CommitId,
    gates: &[Gate],
    compared_with: Option<&CommitId>,
) -> Result<Option<GateFailure>> {
    let request = Request::new(gates, GateSubject::Final, Risk::Ending);
    let request = Request { cache: CachePolicy::Never, compared_with, ..request };
    Ok(Gates::in_checkouts(runner, EventScope::default()).judge(&Candidate::of_commit(commit), request).await?.failure)
}

async fn red_ending(runner: &GateRunner, last: &CommitId, gates: &[Gate], failure: &GateFailure) -> Result<Halt> {
    let StepCommit { id, subject } = first_bad_commit(runner, last, gates).await?;
    let commit = short(&id);
    let message = format!(
        "{} fails in a brand-new checkout; the first bad commit is {commit} \"{subject}\"\n{}",
        failure.name(),
        clip_start(failure.output.trim(), 1500)
    );
    let hint =
        format!("it passed only on what earlier builds had left; mend it, or undo it with `git revert {commit}`");
    Ok(Halt::failed(message.trim_end()).hint(hint))
}

/// Bisects the run's commits, each in a checkout of its own. `last` is known to be bad.
async fn first_bad_commit(runner: &GateRunner, last: &CommitId, gates: &[Gate]) -> Result<StepCommit> {
    let base = runner.session().ledger().base.clone().unwrap_or(last.clone());
    let mut suspects = runner.checkout.git().line_of_commits(&base, last).await?;
    while suspects.len() > 1 {
        let middle = (suspects.len() - 1) / 2;
        if in_new_checkout(runner, &suspects[middle].id, gates, None).await?.is_some() {
            suspects.truncate(middle + 1);
        } else {
            suspects.drain(..=middle);
        }
    }
    Ok(suspects.pop().unwrap_or(StepCommit { id: last.clone(), subject: String::new() }))
}
