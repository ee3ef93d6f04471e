//! Gives a private repository the trust that the user has given the project, and no more.
//!
//! A CLI obeys a project's own settings only if its user trusts the project, and it knows a project by its path. A
//! private repository has another path. So the CLI's record is read for the project, and the call is told what it says
//! in a way that lasts for that call alone. opencode has no such record: it obeys every project.

mod claude;
mod codex;
mod gemini;
mod pi;
mod reading;

use std::path::Path;

use super::invocation::Invocation;
use super::request::Request;
use crate::config::EngineOptions;
use crate::host::links::real_path;
use crate::model::engine::EngineKind;

/// `project` is the root of the user's checkout.
pub fn carry_over(engine: EngineKind, project: &Path, request: &Request<'_>, call: &mut Invocation) {
    let project = &real_path(project);
    match engine {
        EngineKind::Gemini => gemini::keep_users_variables(project, request, call),
        EngineKind::Pi => pi::keep_added_prompt(project, request, call),
        _ => {}
    }
    match engine {
        _ if real_path(request.directory) == *project => {}
        EngineKind::Claude => claude::carry_over(project, request, call),
        EngineKind::Codex => codex::carry_over(project, request, call),
        EngineKind::Pi => pi::carry_over(project, request, call),
        EngineKind::Gemini | EngineKind::Qwen => gemini::carry_over(engine, project, request, call),
        EngineKind::Opencode | EngineKind::Command | EngineKind::Named(_) => {}
    }
}

/// Says that the project has settings which the engine will pass over in silence.
pub fn warning(engine: EngineKind, options: &EngineOptions, project: &Path) -> Option<String> {
    let project = &real_path(project);
    let (is_trusted, places): (bool, &[&str]) = match engine {
        EngineKind::Codex => (codex::is_trusted(project, options), &[".codex"]),
        EngineKind::Pi => (pi::is_trusted(project, options), &[".pi"]),
        EngineKind::Gemini => (gemini::is_trusted(engine, project, options), &[".gemini", "GEMINI.md"]),
        EngineKind::Qwen => (gemini::is_trusted(engine, project, options), &[".qwen"]),
        _ => return None,
    };
    let ignored = places.iter().find(|place| !is_trusted && project.join(place).exists())?;
    Some(format!("{engine} will ignore {ignored}, unless you start `{engine}` here once and trust the project"))
}
