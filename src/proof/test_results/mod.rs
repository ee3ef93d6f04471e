//! Reads what test runners print: how many tests passed, failed and were skipped, and which.
//!
//! Each runner has a reader that picks its own lines out of the output, and all add to one tally. A name is the
//! test's own, without its file, module or suite, so that a test which moves keeps its name.

mod ctest;
mod go;
mod jest;
mod junit;
mod libtest;
mod nextest;
mod node;
mod output;
mod pytest;
mod results;
mod tally;
#[cfg(test)]
mod tests;
mod unittest;
mod vitest;

pub use self::go::is_go_progress;
pub use self::junit::from_junit;
pub use self::output::OutputReader;
pub use self::results::{TestResult, TestResults};
