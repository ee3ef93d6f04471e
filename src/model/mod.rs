//! Plain data that every other layer shares.

pub mod branch_work;
pub mod command_line;
pub mod engine;
pub mod event;
pub mod focus;
pub mod halt;
pub mod ids;
pub mod ledger;
pub mod message_form;
pub mod outcome;
pub mod proof;
pub mod quota;
pub mod refusal;
pub mod remarks;
pub mod role;
pub mod task;
pub mod workflow;
