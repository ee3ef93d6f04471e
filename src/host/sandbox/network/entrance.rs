//! Gets listening ports from inside the sandbox to the loop.
//!
//! A socket stays in the network in which it was made, whoever holds it. So this program starts inside, opens the
//! ports, sends them out over a Unix socket, and then becomes the command. No relay stays behind.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use tokio::io::Interest;
use tokio::net::{TcpListener, UnixListener, UnixStream};

pub const COMMAND: &str = "__enter-sandbox";
const SPACE_FOR_ONE: usize = rustix::cmsg_space!(ScmRights(1));

/// The arguments are the Unix socket, the ports with commas between them, and the command. It returns only if it fails.
pub fn enter(arguments: &[OsString]) -> io::Error {
    let become_the_command = || -> io::Result<Infallible> {
        let [socket, ports, program, arguments @ ..] = arguments else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let outside = std::os::unix::net::UnixStream::connect(socket)?;
        for port in ports.to_string_lossy().split(',') {
            let port: u16 = port.parse().map_err(io::Error::other)?;
            send(&outside, std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?)?;
            // The machine may have no IPv6.
            if let Ok(listener) = std::net::TcpListener::bind((Ipv6Addr::LOCALHOST, port)) {
                send(&outside, listener)?;
            }
        }
        drop(outside);
        Err(std::process::Command::new(program).args(arguments).exec())
    };
    let Err(error) = become_the_command();
    error
}

fn send(outside: impl AsFd, listener: std::net::TcpListener) -> io::Result<()> {
    let (descriptors, mut space) = ([listener.as_fd()], [MaybeUninit::uninit(); SPACE_FOR_ONE]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(outside, &[IoSlice::new(b".")], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// The loop's end of the Unix socket.
pub(super) struct Entrance(UnixListener);

impl Entrance {
    pub fn open(socket: &Path) -> io::Result<Self> {
        let (folder, name) = socket.parent().zip(socket.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        // A socket's path has at most 107 bytes, and the folder's own may be longer.
        let folder = File::open(folder)?;
        UnixListener::bind(Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name)).map(Self)
    }

    /// It hears only the first caller, who comes before the command does.
    pub async fn ports(self) -> io::Result<Vec<TcpListener>> {
        let (inside, _) = self.0.accept().await?;
        drop(self);
        let mut listeners = Vec::new();
        while let Some(descriptor) = inside.async_io(Interest::READABLE, || receive(&inside)).await? {
            let listener = std::net::TcpListener::from(descriptor);
            listener.set_nonblocking(true)?;
            listeners.push(TcpListener::from_std(listener)?);
        }
        Ok(listeners)
    }
}

/// There is none once all have been sent.
fn receive(inside: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); SPACE_FOR_ONE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(inside, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    Ok(control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }))
}
