//! An agent's call in the sandbox: what it may see there, and what the loop takes from there.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::call::Call;
use super::credentials;
use crate::config::Choice;
use crate::engines::{self, hosts};
use crate::host::links::open_without_links;
use crate::host::process::Spec;
use crate::host::sandbox::network::policy::Traffic;
use crate::host::sandbox::network::rules::Rule;
use crate::host::sandbox::{Kind, Needs, login};
use crate::kernel::session::{Session, refusals};
use crate::model::engine::EngineKind;
use crate::model::outcome::{Failure, FailureKind, Outcome};
use crate::model::refusal;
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
    let (writable, traffic) = (Vec::from_iter(mailbox), Arc::new(traffic(session, choice)));
    Needs { kind: kind(call), writable, paths: own.paths, variables: own.variables, traffic }
}

fn traffic(session: &Session, choice: &Choice) -> Traffic {
    let mut rules = session.host().network.policy().of_engines.get(&choice.engine).cloned().unwrap_or_default();
    rules.extend(hosts::built_in(choice.engine, choice.model.as_deref()).iter().map(|name| Rule::built_in(name)));
    Traffic::of_agent(rules, hosts::needless(choice.engine).map(Rule::built_in).collect())
}

/// An engine that is refused its provider reports an outage or a bad login. This gives such a failure its true name,
/// so that it is neither waited out nor held against the task.
pub(super) fn explain(session: &Session, spec: &Spec, has_worked: bool, outcome: Outcome) -> Outcome {
    let traffic = &spec.needs.traffic;
    let Err(failure) = outcome else {
        session.host().network.policy().note_success(traffic);
        return outcome;
    };
    let missed = session.host().network.policy().missed_by(traffic);
    // Once its model has answered, it is only the agent's tools that are refused.
    if has_worked || missed.is_empty() || !is_a_refusal(&failure, traffic, &missed) {
        return Err(failure);
    }
    let message = if failure.message.contains(&refusal::in_words(&missed)) {
        refusal::in_words(&missed)
    } else {
        format!("{} (the engine says: {})", refusal::in_words(&missed), failure.message)
    };
    Err(Failure::new(FailureKind::Misconfigured, message))
}

/// Most CLIs also call on other hosts as they start, so one connection that got through or found no one proves nothing.
fn is_a_refusal(failure: &Failure, traffic: &Traffic, missed: &[String]) -> bool {
    use FailureKind::{Auth, Misconfigured, Overloaded, TimedOut, Unknown, Unreachable};
    let could_not_connect = match failure.kind {
        Unreachable => true,
        // claude calls a refused tunnel an error of the server.
        Auth | Misconfigured | Overloaded | TimedOut | Unknown => {
            !traffic.has_got_through() || failure.message.to_lowercase().contains("proxy")
        }
        _ => return false,
    };
    refusal::is_quoted_in(&failure.message) || (could_not_connect && traffic.has_insisted_on(missed))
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
    refusals::announce(session);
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
    pub fn of(session: &Session, call: &Call<'_>, engine: EngineKind) -> Option<Self> {
        let path = engines::engine(engine).records()?;
        let copy = session.host().sandbox().and_then(|it| it.written_copy(&call.directory, kind(call), &path));
        Some(copy.map_or(Self::Plain(path), Self::Boxed))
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
