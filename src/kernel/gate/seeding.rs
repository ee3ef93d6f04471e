//! Has one gate checkout build the dependencies before any worker starts, and makes the seed for all other places from it.

use anyhow::Result;

use super::Gate;
use super::judging::{Gates, Request};
use super::passes::CachePolicy;
use super::runner::{Candidate, GateRunner};
use super::slots::{GateCheckout, Visit};
use crate::kernel::checkout::private::warmth::{self, SeedWanted};
use crate::kernel::night::blame::Risk;
use crate::model::event::{EventScope, GateSubject};
use crate::model::ids::CommitId;

/// Gates the base if the rehearsal would not, because it remembers a pass.
pub async fn build(runner: &GateRunner, base: &CommitId, gates: &[Gate]) -> Result<()> {
    if runner.have_ever_passed(gates, &base.tree()).await? {
        let request =
            Request { cache: CachePolicy::ThisProcess, ..Request::new(gates, GateSubject::Parent, Risk::Little) };
        Gates::in_checkouts(runner, EventScope::default()).judge(&Candidate::of_commit(base), request).await?;
    }
    Ok(())
}

/// Makes the seed from the checkout in which the base has just passed.
pub async fn take(runner: &GateRunner, base: &CommitId, wanted: SeedWanted) -> Result<()> {
    let turn = runner.slot_for(&runner.checkout.key_of(&base.tree()).await?, false).await;
    let (candidate, scope) = (&Candidate::of_commit(base), &EventScope::default());
    let take_seed = async |checkout: &mut GateCheckout| {
        // A linter that only advises from here on may have been red.
        checkout.doubted_since = None;
        let Some(label) = checkout.label() else { return Ok(()) };
        warmth::unless_it_fails(warmth::take_seed(&checkout.repository, label, wanted).await).map(drop)
    };
    runner.visit(&Visit::new(turn.number, candidate, scope, GateSubject::Parent), take_seed).await.map(drop)
}
