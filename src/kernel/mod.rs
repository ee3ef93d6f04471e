//! What the four workflows share. It speaks only through events.
//!
//! Each folder uses only those before it in this order, which `tests/suite/layers.rs` checks:
//! `night`, `session`, `agent`, `checkout`, `gate`, `workspace`, `judge`, `landing`, `pool`, `lock`.

pub mod agent;
pub mod checkout;
pub mod gate;
pub mod judge;
pub mod landing;
pub mod lock;
pub mod night;
pub mod pool;
pub mod session;
pub mod workspace;
