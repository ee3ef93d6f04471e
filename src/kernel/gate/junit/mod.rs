//! The files in which a run of a gate says which tests it ran.

mod named;
mod unnamed;

pub(super) use self::named::{clear, read};
pub(super) use self::unnamed::Reports;
