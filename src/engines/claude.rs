//! Drives Claude Code through `claude -p`.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::adapter::{Engine, LoginProbe, Refusal};
use super::fields::{entries, items, json_in, sum, text};
use super::guard_wiring::guard_command;
use super::invocation::Invocation;
use super::request::Request;
use super::transcript::{Activity, Decoder, Transcript};
use super::{logins, records, subscription};
use crate::config::EngineOptions;
use crate::formats::plain_text::counted;
use crate::host::os;
use crate::model::engine::EngineKind;
use crate::model::outcome::{FailureKind, Usage};
use crate::model::role::{Access, Role};

const READING_TOOLS: [&str; 3] = ["Read", "Glob", "Grep"];
const TOKEN_COUNTS: [&str; 4] =
    ["/input_tokens", "/output_tokens", "/cache_creation_input_tokens", "/cache_read_input_tokens"];

/// After this time claude stops its background commands, and reports success. A slow test suite becomes one of those.
const BACKGROUND_WAIT: &str = "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS";
const LONGEST_BACKGROUND_WAIT_MS: &str = "3600000";

pub struct Claude;

impl Engine for Claude {
    fn invocation(&self, request: &Request<'_>) -> Invocation {
        let options = request.options;
        let mut call = Invocation::new("claude", request);
        call.is_structured = !options.plain_output;
        let role_prompt = call.role_prompt_file(request);
        let settings = request.guard.map(|guard| call.file(request, "settings.json", &guard_settings(guard)));
        let format: &[&str] = if options.plain_output { &["text"] } else { &["stream-json", "--verbose"] };
        let fallback_model = options.planner_fallback_model.as_ref().filter(|_| request.role == Role::Planner);
        call.spec
            .args(["-p"])
            .option("--model", request.model)
            .option("--effort", request.effort)
            .args(["--output-format"])
            .args(format)
            .option("--append-system-prompt-file", role_prompt)
            .args(permissions(request))
            .option("--fallback-model", fallback_model)
            .option("--max-budget-usd", request.budget_usd.map(budget_argument))
            .option("--resume", request.conversation.map(|conversation| &conversation.id))
            .option("--settings", settings)
            .args(&options.extra_args);
        if std::env::var_os(BACKGROUND_WAIT).is_none() {
            call.spec.env(BACKGROUND_WAIT, LONGEST_BACKGROUND_WAIT_MS);
        }
        call
    }

    fn records(&self) -> Option<PathBuf> {
        logins::folder_of(EngineKind::Claude)
    }

    fn recorded_usage(&self, records: &Path, conversation: &str) -> Option<Usage> {
        records::of_claude(records, conversation)
    }

    fn login_advice(&self) -> &'static str {
        "log in with `claude auth login` (or /login inside `claude`), or correct ANTHROPIC_API_KEY"
    }

    fn install_advice(&self) -> &'static str {
        "npm install -g @anthropic-ai/claude-code"
    }

    fn login_probe(&self, _: Option<u32>) -> Option<LoginProbe> {
        let is_logged_in =
            |succeeded, output: &str| succeeded && !output.replace(' ', "").contains("\"loggedIn\":false");
        Some(LoginProbe::new(&["auth", "status"], is_logged_in))
    }

    fn refusal_of_user(&self, options: &EngineOptions) -> Option<Refusal> {
        let skips_permissions = options.permission_mode.is_none();
        let is_sandbox = std::env::var("IS_SANDBOX").is_ok_and(|value| value == "1");
        (skips_permissions && os::is_root() && !is_sandbox).then_some(Refusal {
            reason: "claude refuses to work with full permissions as root",
            fix: "use the sandbox or another user, or set IS_SANDBOX=1 if this is a throw-away container",
        })
    }

    fn reports_cost(&self, options: &EngineOptions) -> bool {
        !options.plain_output
    }

    fn billing_warning(&self) -> Option<&'static str> {
        let has_key = std::env::var("ANTHROPIC_API_KEY").is_ok_and(|key| !key.trim().is_empty());
        has_key.then_some(
            "ANTHROPIC_API_KEY is set, so claude may bill that key by the token instead of using a subscription",
        )
    }

    fn planner_tools_key(&self) -> Option<&'static str> {
        Some("engines.claude.plannerAllowedTools")
    }

    /// `disableAllHooks` is not overruled: that would also bring back the hooks that the user meant to silence.
    fn guard_obstacle(&self, options: &EngineOptions, root: &Path) -> Option<String> {
        match file_that_disables_hooks(root) {
            Some(file) => Some(format!("has `disableAllHooks` in {}, which turns the guard off", file.display())),
            None => super::guard_wiring::flag_against_guard(options, &["--settings", "--bare", "--safe-mode"]).or_else(
                || super::guard_wiring::variable_against_guard(&["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"]),
            ),
        }
    }

    fn author(&self) -> &'static str {
        "Claude <noreply@anthropic.com>"
    }
}

impl Decoder for Claude {
    fn decode(&self, event: &Value, transcript: &mut Transcript) {
        transcript.in_conversation(&event["session_id"]);
        match (text(&event["type"]), text(&event["subtype"])) {
            // It comes again when the end of a background command opens another turn.
            ("system", "init") => {
                transcript.went_on();
                transcript.show(Activity::Notice(format!("model {}", text(&event["model"]))));
            }
            ("system", "background_tasks_changed") => transcript.may_go_on = items(&event["tasks"]).next().is_some(),
            ("system", "model_fallback") => transcript.show(Activity::Notice(text(&event["content"]).to_owned())),
            ("system", "api_retry") => read_retry(event, transcript),
            ("assistant", _) => read_assistant_message(event, transcript),
            ("user", _) => read_tool_results(event, transcript),
            ("rate_limit_event", _) => read_rate_limit(&event["rate_limit_info"], transcript),
            ("result", _) => read_result(event, transcript),
            _ => {}
        }
    }
}

fn guard_settings(guard: &[String]) -> String {
    let hook = json!({"type": "command", "command": guard_command(guard)});
    json!({"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [hook]}]}}).to_string()
}

/// Rounds to four decimal places, but never down to zero.
fn budget_argument(budget_usd: f64) -> String {
    let rounded = (budget_usd.max(0.0001) * 1e4).round() / 1e4;
    rounded.to_string()
}

/// The most specific settings file that states `disableAllHooks` decides.
fn file_that_disables_hooks(root: &Path) -> Option<PathBuf> {
    let project = root.join(".claude");
    let mut files = vec![project.join("settings.local.json"), project.join("settings.json")];
    files.extend(logins::folder_of(EngineKind::Claude).map(|folder| folder.join("settings.json")));
    for file in files {
        if let Some(is_disabled) = json_in(&file)["disableAllHooks"].as_bool() {
            return is_disabled.then_some(file);
        }
    }
    None
}

/// Returns the arguments that give a role its access.
///
/// `--allowed-tools` only spares a question. What confines a role is `--tools` with `dontAsk`.
fn permissions(request: &Request<'_>) -> Vec<String> {
    let options = request.options;
    let mut rules = Vec::from(READING_TOOLS.map(str::to_owned));
    match request.access {
        Access::Full => {
            return match &options.permission_mode {
                Some(mode) => vec!["--permission-mode".to_owned(), mode.clone()],
                None => vec!["--dangerously-skip-permissions".to_owned()],
            };
        }
        Access::Backlog if !options.planner_allowed_tools.is_empty() => rules = options.planner_allowed_tools.clone(),
        Access::Backlog => rules.push(format!("Edit({})", request.backlog)),
        Access::Inspect => rules.push("Bash".to_owned()),
        Access::ReadOnly => {}
    }
    let tools = tools_named_by(&rules).join(",");
    let mut arguments = vec!["--allowed-tools".to_owned()];
    arguments.extend(rules);
    arguments.extend(["--permission-mode", "dontAsk", "--tools", &tools].map(str::to_owned));
    arguments
}

/// Lists, once each, the tools that rules such as `Edit(BACKLOG.md)` are about.
fn tools_named_by(rules: &[String]) -> Vec<&str> {
    let mut tools = Vec::new();
    for rule in rules {
        let name = rule.split('(').next().unwrap_or(rule);
        // A rule with a space in it was split into words, of which only the first names a tool.
        if name.contains(')') || tools.contains(&name) {
            continue;
        }
        tools.push(name);
        // An `Edit` rule covers `Write` too, which makes a backlog that does not exist yet.
        if name == "Edit" && !tools.contains(&"Write") {
            tools.push("Write");
        }
    }
    tools
}

fn read_tool_results(event: &Value, transcript: &mut Transcript) {
    for result in items(&event["message"]["content"]).filter(|block| block["type"] == "tool_result") {
        transcript.tool_ended();
        if result["is_error"] == true {
            let content = &result["content"];
            transcript.tool_failed(content.as_str().unwrap_or(text(&content[0]["text"])));
        } else {
            transcript.tool_returned(&result["content"]);
        }
    }
}

fn read_rate_limit(info: &Value, transcript: &mut Transcript) {
    transcript.forget_stated_error();
    if info["status"] == "rejected" && info["isUsingOverage"] != true {
        transcript.stated_kind = Some(FailureKind::UsageLimit);
        transcript.resets_at = info["resetsAt"].as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok());
    }
    transcript.told_of_subscription(subscription::of_claude(info));
}

fn read_retry(event: &Value, transcript: &mut Transcript) {
    transcript.show(Activity::Notice(format!("retry {} after {}", event["attempt"], text(&event["error"]))));
    // claude would go on trying a refused key for minutes.
    if event["error"] == "authentication_failed" && event["attempt"].as_u64() > Some(2) {
        transcript.gave_up(transcript.explain("authentication failed (401)", Some(401)));
    }
}

fn kind_of_error(code: &str) -> Option<FailureKind> {
    match code {
        "authentication_failed" => Some(FailureKind::Auth),
        "billing_error" => Some(FailureKind::Credit),
        "rate_limit" => Some(FailureKind::RateLimit),
        "server_error" | "overloaded" => Some(FailureKind::Overloaded),
        "model_not_found" => Some(FailureKind::Misconfigured),
        "max_output_tokens" => Some(FailureKind::Truncated),
        _ => None,
    }
}

fn read_assistant_message(event: &Value, transcript: &mut Transcript) {
    if let Some(code) = event["error"].as_str() {
        // A usage limit that an earlier event announced is more exact than the `rate_limit` that follows it.
        if transcript.stated_kind != Some(FailureKind::UsageLimit) {
            transcript.stated_kind = kind_of_error(code);
        }
        return;
    }
    transcript.went_on();
    transcript.forget_stated_error();
    let message = &event["message"];
    let id = text(&message["id"]);
    let tokens = sum(&message["usage"], &TOKEN_COUNTS);
    // One message comes as several events. Counting as they come covers a call that never reaches its result.
    if transcript.last_message_id != id {
        transcript.last_message_id = id.to_owned();
        transcript.tools_running = 0;
        transcript.usage += Usage { tokens, cost_usd: None };
    }
    // A subagent has a context of its own.
    if event["parent_tool_use_id"].is_null() {
        transcript.context_tokens = tokens;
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

/// Returns the size in tokens of the largest context window among the models that the call used.
fn context_window(result: &Value) -> Option<u64> {
    entries(&result["modelUsage"]).filter_map(|(_, model)| model["contextWindow"].as_u64()).max()
}

fn read_result(event: &Value, transcript: &mut Transcript) {
    // These two figures are those of the whole conversation, while `usage` is this turn's, without sub-agents.
    let conversation =
        Usage { tokens: records::claude_tokens(&event["modelUsage"]), cost_usd: event["total_cost_usd"].as_f64() };
    let turn = Usage { tokens: sum(&event["usage"], &TOKEN_COUNTS), cost_usd: None };
    transcript.usage = transcript.usage.larger(turn).larger(conversation.since(transcript.earlier_usage));
    transcript.reply.context_used =
        context_window(event).map(|window| transcript.context_tokens as f64 / window.max(1) as f64);
    for denial in items(&event["permission_denials"]) {
        transcript.denied(text(&denial["tool_name"]));
    }
    if let Some(turns) = event["num_turns"].as_u64() {
        transcript.show(Activity::Notice(counted(turns, "turn")));
    }
    let subtype = text(&event["subtype"]);
    if event["is_error"] != true && !subtype.starts_with("error") {
        // The result usually repeats the last message, which has been shown already.
        let reply = text(&event["result"]);
        if reply.trim() != transcript.reply.text.trim() {
            transcript.said(reply);
        }
        transcript.completed();
        return;
    }
    if subtype.starts_with("error_max_") {
        transcript.stated_kind = Some(FailureKind::EngineCap);
    } else if event["terminal_reason"] == "prompt_too_long" {
        transcript.stated_kind = Some(FailureKind::Context);
    }
    let message = event["result"].as_str().or(event["errors"][0].as_str()).unwrap_or(subtype);
    transcript.failed(transcript.explain(message, event["api_error_status"].as_u64()));
}
