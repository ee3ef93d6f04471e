//! What differs between Unix and Windows. Both files offer the same names.

mod pipes;
#[cfg(target_os = "linux")]
mod spawned;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use self::pipes::Pipes;
#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;
