//! Reads what test runners print: how many tests passed, failed and were skipped, and which.
//!
//! Each ecosystem brings a reader for each of its runners, and all add to one tally.

mod junit;
mod output;
#[cfg(test)]
mod tests;

pub use self::junit::from_junit;
pub use self::output::OutputReader;
pub use crate::ecosystems::results::{TestResult, TestResults};
