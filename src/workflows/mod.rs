//! Recipes over the kernel: the four workflows, `drop`, the loop's own branch and `--pr`.

mod decisions;
pub mod drop;
pub mod goal;
pub mod own_branch;
pub mod pull_request;
pub mod run;
pub mod walk;
pub mod watch;
