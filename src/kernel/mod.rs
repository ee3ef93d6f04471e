//! What the four workflows share. It speaks only through events.

pub mod agent;
pub mod checkout;
pub mod gate;
pub mod judge;
pub mod landing;
pub mod lock;
pub mod pool;
pub mod session;
pub mod workspace;
