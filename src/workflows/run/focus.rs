//! A run with a focus plans again after each drain, and ends with the focus met or says that it is not.
//!
//! Only the planner can call it met. The verdict is in the ledger, so that every way of ending tells it.

use anyhow::Result;

use super::context::Run;
use super::state::Mode;
use crate::config::Settings;
use crate::formats::digest::hex_digest;
use crate::formats::plain_text::clip;
use crate::kernel::checkout::UserCheckout;
use crate::model::focus::{FocusState, FocusVerdict};
use crate::model::halt::Halt;
use crate::model::workflow::Workflow;
use crate::workflows::own_branch;

/// So many rounds in a row may land nothing.
pub(super) const MOST_IDLE_ROUNDS: u32 = 2;
const LONGEST_EVIDENCE: usize = 1000;

/// Settles whether this process judges a focus. One that an earlier process of the run has met stays met.
///
/// It is called before the branch catches up, which a cap may cut short, and again after, since a merge ends a focus.
pub(super) async fn settle(checkout: &UserCheckout, mode: Mode) -> Result<()> {
    let session = &checkout.session;
    let mut focus = session.ledger().focus.clone();
    if let Some(own) = checkout.bookkeeping.own.as_ref().filter(|_| focus.is_none()) {
        focus = own.record().await?.record.focus;
    }
    let digest = focus.map(|focus| hex_digest(focus.as_bytes()));
    let earlier = session.ledger().focus_verdict.clone();
    if earlier.is_some_and(|it| it.state == FocusState::Met && digest.as_ref().is_none_or(|now| *now == it.digest)) {
        return own_branch::end_focus(checkout).await;
    }
    let is_judged = mode == Mode::Loop && session.settings.shard.is_none_or(|shard| shard.number == 1);
    let verdict = digest.filter(|_| is_judged).map(|digest| FocusVerdict { digest, ..FocusVerdict::default() });
    session.update(|checkpoint| checkpoint.ledger.focus_verdict = verdict)
}

/// The iteration after which a run ends, or 0. `is_stated` says whether a flag or a variable has set that.
pub fn iteration_cap(settings: &Settings, is_stated: bool, has_focus: bool) -> u64 {
    let cap = settings.cadence.max_iterations;
    // One iteration is what `init` writes and what applies with no config, and it could never see a focus met.
    if cap == 1 && !is_stated && has_focus { 0 } else { cap }
}

pub(super) fn state(run: &Run) -> Option<FocusState> {
    run.session.ledger().focus_state()
}

/// Takes the planner's word that the focus is met.
pub(super) async fn meet(run: &Run, evidence: &str) -> Result<()> {
    let evidence = clip(evidence, LONGEST_EVIDENCE).into_owned();
    run.session.info(format!("the planner finds the focus met: {evidence}"));
    let Some(verdict) = run.session.ledger().focus_verdict.clone() else { return Ok(()) };
    let verdict = FocusVerdict { state: FocusState::Met, evidence: Some(evidence), ..verdict };
    run.session.update(|checkpoint| checkpoint.ledger.focus_verdict = Some(verdict))?;
    own_branch::end_focus(&run.pool.checkout).await
}

/// How a run ends that has closed in good order for `reason`, which is a cap unless it `has_stalled`.
pub(super) fn ending(run: &Run, reason: String, has_stalled: bool) -> Result<String> {
    if state(run) != Some(FocusState::Unmet) {
        return Ok(reason);
    }
    let message = format!("the focus is not met: {reason}");
    let again = run.session.ledger().command_line().again(Workflow::Run, &[]);
    let halt = if has_stalled {
        Halt::needs_person(message).hint(format!("answer what is blocked or reword the focus, and `{again}` goes on"))
    } else {
        Halt::cap(message).hint(format!("`{again}` goes on"))
    };
    Err(halt.into())
}
