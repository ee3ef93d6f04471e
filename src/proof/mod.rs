//! Reads the evidence for a commit's grade: what a change does to the tests, and what the test runners print.

pub mod test_changes;
pub mod test_results;
