//! Waiting for what the gates need, such as a test database, and the ending when it does not come back.

use anyhow::Result;

use super::GateFailure;
use crate::formats::plain_text::{clip, clip_start};
use crate::kernel::checkout::UserCheckout;
use crate::kernel::session::patience::Patience;
use crate::model::event::EventScope;
use crate::model::halt::Halt;

/// Like `Patience::pause`, but the time cap only ends the waiting: red gates are the better thing to tell.
pub async fn pause(checkout: &UserCheckout, patience: &mut Patience, scope: &EventScope, reason: &str) -> Result<bool> {
    let paused = patience.pause(&checkout.session, scope, reason).await;
    checkout.coordinator.forget_failures();
    match paused {
        Err(error) if Halt::is_cap(&error) => Ok(false),
        paused => paused,
    }
}

/// Ends the run after the waiting has failed.
pub fn not_recovered(failure: &GateFailure, diagnosis: &str) -> Halt {
    let headline = format!("{} fails without any task's work, and has not recovered", failure.name());
    ending(&headline, &failure.transcript(), diagnosis)
}

/// Ends a run whose gates are red by no task's fault. `diagnosis` is what the fixer said, if it was asked.
pub fn ending(headline: &str, output: &str, diagnosis: &str) -> Halt {
    let mut message = format!("{headline}\n{}", clip_start(output.trim(), 1500)).trim_end().to_owned();
    if !diagnosis.trim().is_empty() {
        message += &format!("\nThe fixer says: {}", clip(diagnosis.trim(), 1500));
    }
    Halt::needs_person(message).hint("no task was blamed, and the work is kept; make the gates pass and run again")
}
