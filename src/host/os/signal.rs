//! The signal numbers that both systems report.

pub const SIGINT: u8 = 2;
