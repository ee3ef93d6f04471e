//! An agent's call in the sandbox: what it may see there, and what the loop takes from there.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::call::Call;
use super::credentials;
use crate::config::Choice;
use crate::host::links::open_without_links;
use crate::host::sandbox::{Kind, Needs, login};
use crate::kernel::session::Session;
use crate::model::role::Access;

const LOGIN_POLL: Duration = Duration::from_secs(1);

fn kind(call: &Call<'_>) -> Kind {
    if call.access == Access::ReadOnly { Kind::Reader } else { Kind::Agent }
}

/// `mailbox` is where the guard's hook writes.
pub(super) fn needs(session: &Session, call: &Call<'_>, choice: &Choice, mailbox: Option<PathBuf>) -> Needs {
    if session.host().sandbox().is_none() {
        return Needs::default();
    }
    let mut own = credentials::of_agent(choice.engine, choice.model.as_deref());
    own.variables.extend(session.variables_of_engines.get(&choice.engine).into_iter().flatten().cloned());
    Needs { kind: kind(call), writable: Vec::from_iter(mailbox), paths: own.paths, variables: own.variables }
}

/// Runs beside the agent, so that a token which it renews reaches the other workers at once.
pub(super) async fn attend(session: &Session, call: &Call<'_>) -> Infallible {
    while let Some(sandbox) = session.host().sandbox() {
        tokio::time::sleep(LOGIN_POLL).await;
        // `close` reports what goes wrong.
        let _ = login::keep(&sandbox, &call.directory, kind(call), false);
    }
    std::future::pending().await
}

pub(super) fn close(session: &Session, call: &Call<'_>) {
    if let Some(sandbox) = session.host().sandbox()
        && let Err(error) = login::keep(&sandbox, &call.directory, kind(call), true)
    {
        session.warn(error.to_string());
    }
}

/// The engine's record of its conversations, as the loop can read it.
pub(super) enum Records {
    Plain(PathBuf),
    /// It is in the sandbox's box.
    Boxed(PathBuf),
}

impl Records {
    pub fn of(session: &Session, call: &Call<'_>, path: PathBuf) -> Self {
        let copy = session.host().sandbox().and_then(|it| it.written_copy(&call.directory, kind(call), &path));
        copy.map_or(Self::Plain(path), Self::Boxed)
    }

    /// A database in the box is read from a copy, since its locks do not hold across an overlay.
    pub fn read<T>(&self, read: impl FnOnce(&Path) -> Option<T>) -> Option<T> {
        let database = match self {
            Self::Boxed(path) if !path.is_dir() => path,
            Self::Boxed(path) | Self::Plain(path) => return read(path),
        };
        let folder = tempfile::tempdir().ok()?;
        for suffix in ["", "-wal"] {
            let mut source = database.clone().into_os_string();
            source.push(suffix);
            if let Some(mut source) = open_without_links(source.as_ref()) {
                let mut copy = std::fs::File::create(folder.path().join(format!("records{suffix}"))).ok()?;
                std::io::copy(&mut source, &mut copy).ok()?;
            }
        }
        read(&folder.path().join("records"))
    }
}
