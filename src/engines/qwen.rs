//! Drives Qwen Code through `qwen --acp`.

use std::path::Path;

use serde_json::{Value, json};

use super::acp::{self, Wishes};
use super::adapter::Engine;
use super::invocation::Invocation;
use super::own_edit::OwnEdit;
use super::request::Request;
use super::transcript::{Decoder, Transcript};
use crate::config::EngineOptions;

/// This script reports the length of a long wait on stderr, for `diagnose`.
const NO_SILENT_WAIT: &str = include_str!("../../templates/qwen-no-silent-wait.cjs");
const DEFAULTS_VARIABLE: &str = "QWEN_CODE_SYSTEM_DEFAULTS_PATH";

pub struct Qwen;

impl Engine for Qwen {
    fn invocation(&self, request: &Request<'_>) -> Invocation {
        let mut call = acp::invocation(&["qwen", "--acp"], request);
        // The protocol would offer only the models that qwen lists, and the flag takes any.
        call.spec.option("--model", request.model);
        if !has_system_defaults() {
            // A rule to ask beats the user's rules that allow, and gives way to those that deny.
            let defaults = json!({"permissions": {"ask": ["run_shell_command", "monitor", "write_file", "edit"]}});
            let file = call.file(request, "system-defaults.json", &defaults.to_string());
            call.spec.env(DEFAULTS_VARIABLE, file);
        }
        call.own_edits.extend(OwnEdit::expected(request.directory.join(".qwen/settings.json"), "$version"));
        let script = call.file(request, "no-silent-wait.cjs", NO_SILENT_WAIT);
        let inherited = std::env::var("NODE_OPTIONS").unwrap_or_default();
        call.spec.env("NODE_OPTIONS", format!("{inherited} --require {}", Value::from(script.to_string_lossy())));
        acp::connect(&mut call, request, Wishes { model: None, ..Wishes::of(request) });
        call
    }

    fn login_advice(&self) -> &'static str {
        "start `qwen` and use /auth, or set the provider's API key"
    }

    fn install_advice(&self) -> &'static str {
        "npm install -g @qwen-code/qwen-code"
    }

    fn has_version_flag(&self, options: &EngineOptions) -> bool {
        options.argv.is_empty()
    }

    fn reports_cost(&self, _: &EngineOptions) -> bool {
        false
    }

    fn author(&self) -> &'static str {
        "Qwen Code <qwen-code@localhost>"
    }
}

impl Decoder for Qwen {
    fn diagnose(&self, line: &str, transcript: &mut Transcript) {
        transcript.diagnostic_or_wait(line);
    }
}

/// An administrator's defaults are not replaced.
fn has_system_defaults() -> bool {
    let folder = match std::env::consts::OS {
        "macos" => "/Library/Application Support/QwenCode",
        "windows" => r"C:\ProgramData\qwen-code",
        _ => "/etc/qwen-code",
    };
    std::env::var_os(DEFAULTS_VARIABLE).is_some() || Path::new(folder).join("system-defaults.json").exists()
}
