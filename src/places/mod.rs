//! The files of a *place*, which is a worker's private repository or a gate checkout, apart from its git state.

pub mod environment;
pub mod relocate;
