//! Claude Code: `claude -p`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Activity, Engine, Invocation, LoginProbe, Request, Transcript, guard_command, items, sum, text};
use crate::config::EngineOptions;
use crate::model::outcome::{FailureKind, Usage};
use crate::model::role::{Access, Role};

const READING: [&str; 3] = ["Read", "Glob", "Grep"];
const TOKENS: [&str; 4] =
    ["/input_tokens", "/output_tokens", "/cache_creation_input_tokens", "/cache_read_input_tokens"];

pub struct Claude;

impl Engine for Claude {
    fn invocation(&self, request: &Request<'_>) -> Result<Invocation> {
        let options = request.options;
        let mut call = Invocation::new("claude", request);
        call.is_structured = !options.plain_output;
        let role_prompt = call.role_prompt_file(request);
        let hook = |guard| json!({"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [{"type": "command", "command": guard_command(guard)}]}]}});
        let settings = request.guard.map(|guard| call.file(request, "settings.json", &hook(guard).to_string()));
        let format: &[&str] = if options.plain_output { &["text"] } else { &["stream-json", "--verbose"] };
        call.spec
            .args(["-p"])
            .option("--model", request.model)
            .args(["--output-format"])
            .args(format)
            .option("--append-system-prompt-file", role_prompt)
            .args(permissions(request))
            .option(
                "--fallback-model",
                options.planner_fallback_model.as_ref().filter(|_| request.role == Role::Planner),
            )
            .option(
                "--max-budget-usd",
                request.budget_usd.map(|budget| format!("{}", (budget.max(0.0001) * 1e4).round() / 1e4)),
            )
            .option("--resume", request.conversation.map(|conversation| &conversation.id))
            .option("--settings", settings)
            .args(&options.extra_args);
        Ok(call)
    }

    fn decode(&self, event: &Value, transcript: &mut Transcript) {
        transcript.in_conversation(&event["session_id"]);
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => transcript.show(Activity::Notice(format!("model {}", text(&event["model"])))),
            ("system", "model_fallback") => transcript.show(Activity::Notice(text(&event["content"]).to_owned())),
            ("system", "api_retry") => retry(event, transcript),
            ("assistant", _) => assistant(event, transcript),
            ("user", _) => {
                for result in items(&event["message"]["content"]).filter(|block| block["type"] == "tool_result") {
                    transcript.tools_running = transcript.tools_running.saturating_sub(1);
                    if result["is_error"] == true {
                        transcript
                            .tool_failed(result["content"].as_str().unwrap_or(text(&result["content"][0]["text"])));
                    }
                }
            }
            ("rate_limit_event", _) => {
                let info = &event["rate_limit_info"];
                let is_out = info["status"] == "rejected" && info["isUsingOverage"] != true;
                transcript.class = is_out.then_some(FailureKind::UsageLimit);
                transcript.resets_at =
                    info["resetsAt"].as_i64().filter(|_| is_out).and_then(|at| Timestamp::from_second(at).ok());
            }
            ("result", _) => result(event, transcript),
            _ => {}
        }
    }

    fn login_advice(&self) -> &'static str {
        "log in with `claude auth login` (or /login inside `claude`), or correct ANTHROPIC_API_KEY"
    }

    fn install_advice(&self) -> &'static str {
        "npm install -g @anthropic-ai/claude-code"
    }

    fn login_probe(&self) -> Option<LoginProbe> {
        let is_logged_in =
            |succeeded, output: &str| succeeded && !output.replace(' ', "").contains("\"loggedIn\":false");
        Some(LoginProbe { args: &["auth", "status"], is_logged_in })
    }

    /// `disableAllHooks` is not overruled: that would also bring back the hooks that the user meant to silence.
    fn guard_obstacle(&self, options: &EngineOptions, root: &Path) -> Option<String> {
        let home = std::env::var_os("CLAUDE_CONFIG_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".claude")));
        let in_project = ["settings.local.json", "settings.json"].map(|name| root.join(".claude").join(name));
        let mut stated = in_project.into_iter().chain(home.map(|home| home.join("settings.json"))).filter_map(|file| {
            Some((
                serde_json::from_slice::<Value>(&std::fs::read(&file).ok()?).ok()?["disableAllHooks"].as_bool()?,
                file,
            ))
        });
        match stated.next() {
            Some((true, file)) => {
                Some(format!("has `disableAllHooks` in {}, which turns the guard off", file.display()))
            }
            _ => super::flag_against_guard(options, &["--settings", "--bare"]),
        }
    }

    fn author(&self) -> &'static str {
        "Claude <noreply@anthropic.com>"
    }
}

/// `--allowed-tools` only spares a question. What confines a role is `--tools` with `dontAsk`.
fn permissions(request: &Request<'_>) -> Vec<String> {
    let owned = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>();
    let allowed = match (request.access, &request.options.permission_mode) {
        (Access::Full, None) => return owned(&["--dangerously-skip-permissions"]),
        (Access::Full, Some(mode)) => return owned(&["--permission-mode", mode]),
        (Access::Backlog, _) if !request.options.planner_allowed_tools.is_empty() => {
            request.options.planner_allowed_tools.clone()
        }
        (Access::Backlog, _) => [owned(&READING), vec![format!("Edit({})", request.backlog)]].concat(),
        (Access::Inspect, _) => [owned(&READING), owned(&["Bash"])].concat(),
        (Access::ReadOnly, _) => owned(&READING),
    };
    let mut offered: Vec<&str> = Vec::new();
    // A rule with a space in it was split into words, of which only the first names a tool.
    let names = allowed.iter().map(|rule| rule.split('(').next().unwrap_or(rule)).filter(|name| !name.contains(')'));
    // An `Edit` rule covers `Write` too, which makes a backlog that does not exist yet.
    for name in names.flat_map(|name| [Some(name), (name == "Edit").then_some("Write")]).flatten() {
        offered.extend((!offered.contains(&name)).then_some(name));
    }
    let confinement = owned(&["--permission-mode", "dontAsk", "--tools", &offered.join(",")]);
    [owned(&["--allowed-tools"]), allowed, confinement].concat()
}

fn retry(event: &Value, transcript: &mut Transcript) {
    transcript.show(Activity::Notice(format!("retry {} after {}", event["attempt"], text(&event["error"]))));
    // claude would go on trying a refused key for minutes.
    if event["error"] == "authentication_failed" && event["attempt"].as_u64() > Some(2) {
        transcript.gave_up(transcript.explain("authentication failed (401)", Some(401)));
    }
}

fn assistant(event: &Value, transcript: &mut Transcript) {
    let message = &event["message"];
    if let Some(error) = event["error"].as_str() {
        transcript.class = transcript.class.filter(|class| *class == FailureKind::UsageLimit).or(match error {
            "authentication_failed" => Some(FailureKind::Auth),
            "billing_error" => Some(FailureKind::Credit),
            "rate_limit" => Some(FailureKind::RateLimit),
            "server_error" | "overloaded" => Some(FailureKind::Overloaded),
            "model_not_found" => Some(FailureKind::Misconfigured),
            "max_output_tokens" => Some(FailureKind::Truncated),
            _ => None,
        });
        return;
    }
    transcript.went_on();
    (transcript.class, transcript.resets_at) = (None, None);
    // One message comes as several events. Counting as they come covers a call that never reaches its result.
    if transcript.last_message != text(&message["id"]) {
        text(&message["id"]).clone_into(&mut transcript.last_message);
        transcript.tools_running = 0;
        transcript.usage += Usage { tokens: sum(&message["usage"], &TOKENS), cost_usd: None };
    }
    if event["parent_tool_use_id"].is_null() {
        transcript.context_tokens = sum(&message["usage"], &TOKENS);
    }
    for block in items(&message["content"]) {
        if block["type"] == "tool_use" {
            transcript.tools_running += 1;
            transcript.called(text(&block["name"]), &block["input"]);
        } else {
            transcript.said(text(&block["text"]));
        }
    }
}

fn result(event: &Value, transcript: &mut Transcript) {
    transcript.usage = Usage {
        tokens: sum(&event["usage"], &TOKENS).max(transcript.usage.tokens),
        cost_usd: Usage { tokens: 0, cost_usd: event["total_cost_usd"].as_f64() }.since(transcript.earlier).cost_usd,
    };
    let windows =
        event["modelUsage"].as_object().into_iter().flatten().filter_map(|(_, it)| it["contextWindow"].as_u64());
    transcript.reply.context_used = windows.max().map(|window| transcript.context_tokens as f64 / window.max(1) as f64);
    for denial in items(&event["permission_denials"]) {
        transcript.denied(text(&denial["tool_name"]));
    }
    if let Some(turns) = event["num_turns"].as_u64() {
        transcript.show(Activity::Notice(crate::formats::plain_text::counted(turns, "turn")));
    }
    let subtype = text(&event["subtype"]);
    if event["is_error"] != true && !subtype.starts_with("error") {
        match event["result"].as_str() {
            Some(reply) if reply.trim() != transcript.reply.text.trim() => transcript.said(reply),
            _ => {}
        }
        return transcript.completed();
    }
    if subtype.starts_with("error_max_") {
        transcript.class = Some(FailureKind::EngineCap);
    } else if event["terminal_reason"] == "prompt_too_long" {
        transcript.class = Some(FailureKind::Context);
    }
    let message = event["result"].as_str().or(event["errors"][0].as_str()).unwrap_or(subtype);
    transcript.failed(transcript.explain(message, event["api_error_status"].as_u64()));
}
