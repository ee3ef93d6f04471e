//! The files of a *place*, which is a worker's private repository or a gate checkout, apart from its git state.
//!
//! A place is three folders: its tree, a sidecar for builds that belong outside the tree, and a box for the sandbox.
//! `cache` keeps places between runs, and `seed` warms a new one from another.

pub mod cache;
pub mod environment;
pub mod label;
pub mod relocate;
pub mod seed;
pub mod sifting;
pub mod warm_folders;
