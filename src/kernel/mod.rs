//! What the four workflows share. It speaks only through events.

pub mod agent;
pub mod ask;
pub mod assignment;
pub mod attempt;
pub mod baseline;
pub mod branch;
pub mod budget;
pub mod crew;
mod custody;
pub mod driver;
pub mod gates;
pub mod guard;
pub mod landing;
mod leaving;
pub mod prompt;
mod queue;
pub mod repository;
pub mod review;
pub mod rollback;
pub mod session;
pub mod site;
mod survey;
pub mod tenancy;
pub mod turn;
mod waiting;
pub mod workspace;
mod worktree;
