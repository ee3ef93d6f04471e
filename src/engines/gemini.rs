//! Drives Gemini CLI through `gemini --acp`.

use std::path::{Path, PathBuf};

use super::acp::{self, Wishes};
use super::adapter::Engine;
use super::invocation::Invocation;
use super::logins;
use super::request::Request;
use super::transcript::Decoder;
use crate::config::EngineOptions;
use crate::formats::pattern;
use crate::model::engine::EngineKind;
use crate::store::files;

pub struct Gemini;

impl Engine for Gemini {
    fn invocation(&self, request: &Request<'_>) -> Invocation {
        let mut call = acp::invocation(&["gemini", "--acp"], request);
        // The protocol would offer only the models that gemini lists, and the flag takes any.
        call.spec.option("--model", request.model);
        acp::connect(&mut call, request, Wishes { model: None, ..Wishes::of(request) });
        call
    }

    fn login_advice(&self) -> &'static str {
        "start `gemini` and log in, or set GEMINI_API_KEY"
    }

    fn install_advice(&self) -> &'static str {
        "npm install -g @google/gemini-cli"
    }

    fn has_version_flag(&self, options: &EngineOptions) -> bool {
        options.argv.is_empty()
    }

    fn reports_cost(&self, _: &EngineOptions) -> bool {
        false
    }

    /// A rule of ours that made it ask would also overrule what the user's policies deny.
    fn guard_obstacle(&self, options: &EngineOptions, root: &Path) -> Option<String> {
        let mut folders = logins::folder_of(EngineKind::Gemini).into_iter().chain([root.join(".gemini")]);
        let in_file = folders.find_map(|folder| file_that_allows_tools(&folder));
        let in_file = in_file.map(|file| format!("runs what {} allows without asking the guard", file.display()));
        in_file.or_else(|| super::guard_wiring::flag_against_guard(options, &["--allowed-tools"]))
    }

    fn author(&self) -> &'static str {
        "Gemini CLI <gemini-cli@localhost>"
    }
}

impl Decoder for Gemini {}

fn file_that_allows_tools(folder: &Path) -> Option<PathBuf> {
    let grant =
        pattern!(r#""(?:allowed|core)"\s*:\s*\[[^\]]*(?:shell|Shell|write_file|replace)|decision\s*=\s*["']allow"#);
    let mut candidates = files::children(&folder.join("policies"));
    candidates.push(folder.join("settings.json"));
    candidates.into_iter().find(|file| std::fs::read_to_string(file).is_ok_and(|text| grant.is_match(&text)))
}
