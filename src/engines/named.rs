//! Drives an agent that the config defines, through the Agent Client Protocol.

use std::path::{Path, PathBuf};

use super::acp::{self, Wishes};
use super::adapter::Engine;
use super::invocation::Invocation;
use super::opencode::{self, Opencode};
use super::request::Request;
use super::transcript::Decoder;
use crate::config::EngineOptions;
use crate::model::outcome::Usage;

pub struct Named;

impl Engine for Named {
    fn invocation(&self, request: &Request<'_>) -> Invocation {
        let mut call = acp::invocation(&[], request);
        // Any program may be opencode behind a wrapper. It reads these variables as it starts, and others ignore them.
        let guarded_mode = Some(opencode::prepare_for_acp(request, &mut call));
        acp::connect(&mut call, request, Wishes { guarded_mode, ..Wishes::of(request) });
        call
    }

    /// Only opencode has a record that we can read, and it knows no other agent's conversations.
    fn records(&self) -> Option<PathBuf> {
        Opencode.records()
    }

    fn recorded_usage(&self, records: &Path, conversation: &str) -> Option<Usage> {
        Opencode.recorded_usage(records, conversation)
    }

    fn login_advice(&self) -> &'static str {
        "start the agent yourself, and log in"
    }

    fn install_advice(&self) -> &'static str {
        "correct the engine's `acp` list, and check that the file is executable"
    }

    fn has_version_flag(&self, _: &EngineOptions) -> bool {
        false
    }

    fn guard_obstacle(&self, options: &EngineOptions, root: &Path) -> Option<String> {
        if !options.argv.iter().any(|word| word.contains("opencode")) {
            return None;
        }
        let mut all_arguments = options.clone();
        all_arguments.extra_args.extend(options.argv.iter().cloned());
        Opencode.guard_obstacle(&all_arguments, root)
    }

    fn author(&self) -> &'static str {
        "agentic-loop <agentic-loop@localhost>"
    }
}

impl Decoder for Named {}
