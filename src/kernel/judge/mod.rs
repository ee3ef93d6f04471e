//! Verdicts on the work in hand.

pub mod review;
pub mod verify;
