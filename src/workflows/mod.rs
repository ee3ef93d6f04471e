//! The four workflows, each a recipe over the kernel.

pub mod run;
pub mod watch;
