//! Drives any other program. It gets the prompt on stdin, prints its reply on stdout, and exits 0 for success.

use std::path::Path;

use super::adapter::{Engine, StarterSection};
use super::invocation::Invocation;
use super::request::Request;
use super::transcript::Decoder;
use crate::config::EngineOptions;
use crate::model::engine::EngineKind;

pub struct Command;

impl Engine for Command {
    fn invocation(&self, request: &Request<'_>) -> Invocation {
        let mut call = Invocation::new(super::request::program(EngineKind::Command, request.options), request);
        call.is_structured = false;
        call.preamble = request.role_prompt.map(str::to_owned);
        call.spec.args(request.options.argv.iter().skip(1)).args(&request.options.extra_args);
        call.spec.env.push(("AGENTIC_MODEL".into(), request.model.map(Into::into)));
        call.spec.env.push(("AGENTIC_EFFORT".into(), request.effort.map(Into::into)));
        call
    }

    fn may_work_in_silence(&self) -> bool {
        true
    }

    fn login_advice(&self) -> &'static str {
        "log in to the program that `engines.command.argv` names"
    }

    fn install_advice(&self) -> &'static str {
        "correct `engines.command.argv`, and check that the file is executable"
    }

    fn guard_obstacle(&self, _: &EngineOptions, _: &Path) -> Option<String> {
        Some("has no hook for the guard".into())
    }

    fn has_version_flag(&self, _: &EngineOptions) -> bool {
        false
    }

    fn reports_cost(&self, _: &EngineOptions) -> bool {
        false
    }

    fn starter_section(&self) -> Option<StarterSection> {
        let to_do = Some("name your agent's program in `engines.command.argv`");
        Some(StarterSection { settings: serde_json::json!({"argv": []}), to_do })
    }

    fn author(&self) -> &'static str {
        "agentic-loop <agentic-loop@localhost>"
    }
}

impl Decoder for Command {}
