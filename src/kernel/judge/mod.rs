//! The steps that `run`, `walk` and `goal` share on the way to a commit: implement, assess and repair.
//!
//! Where the three differ, the difference is a named policy that the workflow passes in: `FailurePolicy`, `Approval`
//! and `RepairPolicy`.

pub mod assess;
pub mod briefing;
pub mod check;
pub mod implement;
pub mod proof;
pub mod red_branch;
pub mod rejection;
pub mod repair;
pub mod review;
pub mod secrets;
pub mod verify;
