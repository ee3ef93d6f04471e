//! Makes the user's decisions ready before the first agent of `run`, `walk` or `goal` is told them.

use anyhow::Result;

use crate::formats::plain_text::counted;
use crate::git::drops::{self, Dropped};
use crate::kernel::checkout::UserCheckout;
use crate::kernel::pool::network;
use crate::record::Decision;

/// Takes in the reasons that only a revert tells of, or else says what unconfined agents are not told.
pub async fn prepare(checkout: &UserCheckout) -> Result<()> {
    let session = &checkout.session;
    let known = session.repository.decisions().await?;
    if !session.may_hear_outsiders() {
        let withheld = known.in_force().filter(|decision| decision.is_foreign).count();
        if withheld > 0 {
            let what = counted(withheld, "decision");
            session.warn(format!("the sandbox is off, so agents are not told {what} from GitHub or another clone"));
        }
        return Ok(());
    }
    // A revert that was pushed with git alone arrives without the record.
    let dropped = drops::in_force(checkout.git(), &checkout.branch.tip().await?).await?;
    let unknown = dropped.iter().map(Dropped::decision).filter(|it| !it.is_removed() && known.find(&it.id).is_none());
    let new: Vec<Decision> = unknown.map(|decision| Decision { is_foreign: true, ..decision }).collect();
    if !new.is_empty() {
        session.store().keep_decisions(&new)?;
    }
    network::close_if_due(checkout).await
}
