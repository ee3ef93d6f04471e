//! The four workflows, each a recipe over the kernel.

mod decisions;
pub mod drop;
pub mod goal;
pub mod own_branch;
pub mod pull_request;
pub mod run;
pub mod walk;
pub mod watch;
