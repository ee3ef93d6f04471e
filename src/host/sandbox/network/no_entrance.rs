//! Stands in for `entrance.rs` where there is no bubblewrap.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use tokio::net::TcpListener;

pub const COMMAND: &str = "__enter-sandbox";

pub fn enter(_arguments: &[OsString]) -> io::Error {
    io::ErrorKind::Unsupported.into()
}

pub(super) struct Entrance;

impl Entrance {
    pub fn open(_socket: &Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn ports(self) -> io::Result<Vec<TcpListener>> {
        Ok(Vec::new())
    }
}
