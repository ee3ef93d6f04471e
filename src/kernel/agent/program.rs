//! An engine's program: where it is, and which version.

use std::time::Duration;

use anyhow::Result;

use crate::config::Settings;
use crate::engines;
use crate::host::Host;
use crate::host::process::Spec;
use crate::kernel::session::{KnownVersion, Session};
use crate::model::engine::EngineKind;
use crate::model::halt::{Halt, HaltKind};
use crate::store::files;

const CANNOT_START: &str = "cannot start `";

pub fn program_spec(settings: &Settings, engine: EngineKind) -> Spec {
    Spec::new(engines::program(engine, settings.agents.options(engine)), &settings.root)
}

pub fn cannot_start(settings: &Settings, engine: EngineKind, error: &std::io::Error) -> Halt {
    let program = engines::program(engine, settings.agents.options(engine));
    let halt = Halt::failed(format!("{CANNOT_START}{program}`: {error}"));
    halt.hint(format!("put it on PATH ({}), or pass --engine", engines::engine(engine).install_advice()))
}

/// Whether `cannot_start` is the cause. An outage stores only its message, so the words have to tell.
pub fn is_missing_program(halt: &Halt) -> bool {
    halt.kind == HaltKind::Failed && halt.message.lines().next().is_some_and(|line| line.contains(CANNOT_START))
}

/// The program is asked again when it changes, since it may update itself overnight.
pub(super) async fn major_version(session: &Session, engine: EngineKind) -> Result<Option<u32>> {
    if !engines::engine(engine).needs_version() {
        return Ok(None);
    }
    let program = program_spec(&session.settings, engine).locate().and_then(std::fs::canonicalize);
    let stamp = program.ok().and_then(|program| files::stamp(&program));
    if let Some(known) = session.caches.borrow().versions.get(&engine).filter(|known| known.stamp == stamp) {
        return Ok(known.major);
    }
    let major = ask_major_version(session.host(), &session.settings, engine).await?;
    session.caches.borrow_mut().versions.insert(engine, KnownVersion { stamp, major });
    Ok(major)
}

pub async fn ask_major_version(host: &Host, settings: &Settings, engine: EngineKind) -> Result<Option<u32>> {
    let mut spec = Spec { timeout: Some(Duration::from_secs(60)), ..program_spec(settings, engine) };
    spec.args(["--version"]);
    let output = host.capture(&spec, |_| {}).await?.output;
    let Some(version) = engines::version_in(&output) else { return Ok(None) };
    let major = version.trim_start_matches('.').split('.').next().unwrap_or_default();
    Ok(major.parse().ok())
}
