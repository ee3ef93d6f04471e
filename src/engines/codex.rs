//! Drives Codex through `codex exec`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adapter::{Engine, LoginProbe};
use super::fields::{sum, text, text_of};
use super::guard_wiring::guard_command;
use super::invocation::Invocation;
use super::request::Request;
use super::transcript::{Activity, Decoder, Transcript};
use super::{logins, records};
use crate::config::EngineOptions;
use crate::model::engine::EngineKind;
use crate::model::outcome::{FailureKind, Usage};
use crate::model::role::Access;

pub struct Codex;

impl Engine for Codex {
    fn invocation(&self, request: &Request<'_>) -> Invocation {
        let mut call = Invocation::new("codex", request);
        // The role prompt goes on stdin, since a `.cmd` shim on Windows cannot pass on an argument that long.
        call.preamble = request.role_prompt.map(str::to_owned);
        let permissions: &[&str] = match request.access {
            Access::Full => &["--dangerously-bypass-approvals-and-sandbox"],
            // Its sandbox cannot open a single file for writing, so the check afterwards confines the planner.
            Access::Backlog | Access::Inspect => &["--sandbox", "workspace-write"],
            Access::ReadOnly => &["--sandbox", "read-only"],
        };
        call.spec
            .args(["exec"])
            .args(permissions)
            .args(["--json"])
            .option("--model", request.model)
            .option("-c", request.effort.map(|effort| format!("model_reasoning_effort={}", json!(effort))))
            // Without this flag the hook is skipped in silence.
            .args(request.guard.map(|_| "--dangerously-bypass-hook-trust"))
            .option("-c", request.guard.map(guard_setting))
            .args(&request.options.extra_args)
            // `resume` refuses flags such as `--sandbox` and `--add-dir`, and obeys those that come before it.
            .option("resume", request.conversation.map(|conversation| &conversation.id))
            .args(["-"]);
        call
    }

    fn records(&self) -> Option<PathBuf> {
        logins::folder_of(EngineKind::Codex)
    }

    fn recorded_usage(&self, records: &Path, conversation: &str) -> Option<Usage> {
        records::of_codex(records, conversation)
    }

    fn recorded_context(&self, records: &Path, conversation: &str) -> Option<f64> {
        records::context_of_codex(records, conversation)
    }

    fn login_advice(&self) -> &'static str {
        "log in with `codex login`, or set the key that its provider needs"
    }

    fn install_advice(&self) -> &'static str {
        "npm install -g @openai/codex"
    }

    fn login_probe(&self, _: Option<u32>) -> Option<LoginProbe> {
        // A custom provider takes its key from the environment and needs no login.
        let is_logged_in =
            |succeeded, _: &str| succeeded || has_custom_provider() || std::env::var_os("CODEX_API_KEY").is_some();
        Some(LoginProbe::new(&["login", "status"], is_logged_in))
    }

    fn reports_cost(&self, _: &EngineOptions) -> bool {
        false
    }

    fn author(&self) -> &'static str {
        "Codex <noreply@openai.com>"
    }
}

impl Decoder for Codex {
    fn decode(&self, event: &Value, transcript: &mut Transcript) {
        let item = &event["item"];
        match (text(&event["type"]), text(&item["type"])) {
            ("thread.started", _) => transcript.in_conversation(&event["thread_id"]),
            ("item.started", tool @ ("command_execution" | "file_change")) => {
                transcript.went_on();
                transcript.tools_running += 1;
                transcript.called(tool, if tool == "file_change" { &item["changes"][0] } else { item });
            }
            ("item.completed", tool @ ("command_execution" | "file_change")) => {
                transcript.tool_ended();
                if item["status"] == "declined" || (item["status"] == "failed" && tool == "file_change") {
                    transcript.denied(tool);
                } else if item["status"] == "failed" {
                    transcript.tool_failed(text(&item["aggregated_output"]));
                } else {
                    transcript.tool_returned(&item["aggregated_output"]);
                }
            }
            ("item.completed", "error") => transcript.show(Activity::Diagnostic(text(&item["message"]).to_owned())),
            ("item.completed", kind) => {
                transcript.went_on();
                transcript.has_uncounted_work |= kind == "collab_tool_call";
                if kind == "agent_message" {
                    transcript.said(text(&item["text"]));
                }
            }
            ("error", _) => read_error(text(&event["message"]), transcript),
            ("turn.completed", _) => {
                let total =
                    Usage { tokens: sum(&event["usage"], &["/input_tokens", "/output_tokens"]), cost_usd: None };
                transcript.usage = total.since(transcript.earlier_usage);
                transcript.may_go_on = false;
                transcript.completed();
            }
            ("turn.failed", _) => transcript.failed(transcript.explain(text(&event["error"]["message"]), None)),
            _ => {}
        }
    }
}

/// Writes the TOML setting that makes the guard a hook.
fn guard_setting(guard: &[String]) -> String {
    // A JSON string is also a TOML string.
    let command = json!(guard_command(guard));
    format!(r#"hooks.PreToolUse=[{{matcher="*",hooks=[{{type="command",command={command}}}]}}]"#)
}

fn read_error(message: &str, transcript: &mut Transcript) {
    transcript.show(Activity::Notice(message.to_owned()));
    let failure = transcript.explain(message, None);
    let was_unreachable = transcript.trouble().is_some_and(|trouble| trouble.kind == FailureKind::Unreachable);
    // codex would wait for the network for ever.
    if was_unreachable && message.contains("waiting for network") {
        transcript.gave_up(failure);
    } else {
        transcript.troubled(failure);
        // It prints nothing when a retry succeeds, and the reply may take long.
        transcript.may_go_on = true;
    }
}

fn has_custom_provider() -> bool {
    let Some(folder) = logins::folder_of(EngineKind::Codex) else { return false };
    text_of(&folder.join("config.toml")).lines().any(|line| line.starts_with("model_provider"))
}
