//! The four workflows, each a recipe over the kernel.

pub mod goal;
pub mod run;
pub mod walk;
pub mod watch;
