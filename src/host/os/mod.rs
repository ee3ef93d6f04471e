//! What differs between Unix and Windows. Both files offer the same names.

mod signal;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use self::signal::SIGINT;
#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;
