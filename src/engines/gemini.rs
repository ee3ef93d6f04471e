//! Drives Gemini CLI through `gemini --acp`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::acp::{self, Wishes};
use super::{Activity, Engine, Invocation, Request, Transcript};
use crate::config::EngineOptions;
use crate::formats::pattern;
use crate::model::outcome::FailureKind;
use crate::store::files;

pub struct Gemini;

impl Engine for Gemini {
    fn invocation(&self, request: &Request<'_>) -> Result<Invocation> {
        let mut call = acp::invocation(&["gemini", "--acp"], request);
        // The protocol would offer only the models that gemini lists, and the flag takes any.
        call.spec.option("--model", request.model);
        // In a folder that it has not seen, such as a private repository, it would read no `.env`, not even the user's.
        call.spec.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        acp::connect(&mut call, request, Wishes { model: None, ..Wishes::of(request) });
        Ok(call)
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
        let home = std::env::var_os("GEMINI_CLI_HOME").map(PathBuf::from).or_else(std::env::home_dir);
        let mut folders = home.into_iter().chain([root.to_owned()]).map(|folder| folder.join(".gemini"));
        let in_file = folders.find_map(|folder| file_that_allows_tools(&folder));
        let in_file = in_file.map(|file| format!("runs what {} allows without asking the guard", file.display()));
        in_file.or_else(|| super::flag_against_guard(options, &["--allowed-tools"]))
    }

    fn author(&self) -> &'static str {
        "Gemini CLI <gemini-cli@localhost>"
    }
}

fn file_that_allows_tools(folder: &Path) -> Option<PathBuf> {
    let grant =
        pattern!(r#""(?:allowed|core)"\s*:\s*\[[^\]]*(?:shell|Shell|write_file|replace)|decision\s*=\s*["']allow"#);
    let mut candidates = files::children(&folder.join("policies"));
    candidates.push(folder.join("settings.json"));
    candidates.into_iter().find(|file| std::fs::read_to_string(file).is_ok_and(|text| grant.is_match(&text)))
}

/// gemini announces each of its retries as a thought. The model's own thoughts start with a subject in bold.
pub(super) fn read_thought(thought: &str, transcript: &mut Transcript) {
    let Some(retry) = pattern!(r"(?s)^\[Retry [0-9]+/[0-9]+\] (.*)\. Retrying in [0-9]+s\.\.\.$").captures(thought)
    else {
        return;
    };
    let failure = transcript.explain(&retry[1], None);
    transcript.show(Activity::Notice(format!("retry after {}", failure.message)));
    // It retries only what it takes for brief, so of all the kinds only a usage limit is not worth its wait.
    if failure.kind == FailureKind::UsageLimit {
        transcript.gave_up(failure);
    }
}
