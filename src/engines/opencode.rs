//! opencode, versions 1 and 2: `opencode run`.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Activity, Engine, Invocation, LoginProbe, Request, Transcript, guard_module, sum, text};
use crate::config::EngineOptions;
use crate::formats::{pattern, reset_time};
use crate::model::outcome::{Failure, FailureKind, Usage};
use crate::model::role::{Access, Role};

pub const AGENTS_FOLDER: &str = ".opencode/agents";
const GENERATED: &str = "GENERATED FILE - DO NOT EDIT.";
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const GUARD_1: &str =
    r#"export const Guard = async () => ({ "tool.execute.before": (call, out) => refuse(call.tool, out.args) });"#;
const GUARD_2: &str = r#"export default { id: "agentic-loop-guard", async setup(context) {
  await context.tool.hook("execute.before", (event) => refuse(event.tool, event.input));
} };"#;

pub struct Opencode;

/// The content of an agent file that holds `role_prompt`.
pub fn agent_file(role_prompt: &str) -> String {
    format!("<!-- {GENERATED} agentic-loop writes it from the role prompt and your overlay. -->\n\n{role_prompt}\n")
}

pub fn is_hand_written(agent_file: &Path) -> bool {
    let document = crate::store::files::read_document(agent_file, crate::store::files::CONFIG_LIMIT);
    !document.is_ok_and(|found| found.is_none_or(|found| found.text.contains(GENERATED)))
}

impl Engine for Opencode {
    fn invocation(&self, request: &Request<'_>) -> Result<Invocation> {
        let is_2 = request.major_version.is_some_and(|major| major >= 2);
        let agent = match (request.role_prompt, request.role) {
            (Some(_), Role::Planner) => "planner".to_owned(),
            (Some(_), _) => "executor".to_owned(),
            (None, role) => format!("agentic-{role}"),
        };
        let mut call = Invocation::new("opencode", request);
        let config = config(request, &agent, is_2, &mut call);
        call.spec
            .args(["run", "--agent", &agent])
            .option("--model", request.model)
            .args(is_2.then_some("--standalone"))
            // Version 1 stops mid-task at the first question; a confined role is never asked one.
            .args((request.access == Access::Full).then_some("--auto"))
            // A title spares a model request. The log is the only sign of a silent wait.
            .args(["--format", "json", "--title", &format!("agentic-loop {}", request.role)])
            .args(["--print-logs", "--log-level", if is_2 { "error" } else { "ERROR" }])
            .option("--session", request.conversation.map(|conversation| &conversation.id))
            .args(&request.options.extra_args)
            .env(CONFIG_VARIABLE, config.to_string());
        if is_2 {
            // Its private server does not get `--log-level`, and would log every file that it watches.
            call.spec.env("OPENCODE_LOG_LEVEL", "ERROR");
        }
        Ok(call)
    }

    fn decode(&self, event: &Value, transcript: &mut Transcript) {
        transcript.in_conversation(&event["sessionID"]);
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => transcript.went_on(),
            "text" if part["synthetic"] != true => transcript.said(text(&part["text"])),
            "tool_use" => {
                let (tool, error) = (text(&part["tool"]), text(&part["state"]["error"]));
                transcript.called(tool, &part["state"]["input"]);
                if part["state"]["status"] == "error" {
                    transcript.tool_failed(error);
                }
                if ["rejected permission", "Permission denied:", "specified a rule which prevents"]
                    .iter()
                    .any(|it| error.contains(it))
                {
                    transcript.denied(tool);
                }
            }
            "step_finish" => {
                let tokens = sum(&part["tokens"], &["/input", "/output", "/reasoning", "/cache/read", "/cache/write"]);
                transcript.usage += Usage { tokens, cost_usd: part["cost"].as_f64() };
                match text(&part["reason"]) {
                    "stop" => transcript.completed(),
                    "length" => {
                        transcript.troubled(Failure::new(FailureKind::Truncated, "the reply reached the output limit"))
                    }
                    _ => {}
                }
            }
            "error" => error(&event["error"], transcript),
            _ => {}
        }
    }

    fn diagnose(&self, line: &str, transcript: &mut Transcript) {
        let is_log = line.starts_with("timestamp=") || pattern!(r"^(?:ERROR|WARN|INFO|DEBUG) ").is_match(line);
        // A log line can quote the request, so only its error field is read.
        let field = pattern!(r#"(?: error(?:\.error|\.message)?=|"message":)"((?:[^"\\]|\\.)*)"#)
            .captures(line)
            .and_then(|it| it.get(1));
        let message = field.filter(|_| is_log).map_or(line, |field| field.as_str());
        if !is_log {
            transcript.diagnostic(line);
        } else if line.contains("ERROR") && (field.is_some() || line.len() < 1000) && !line.contains("small=true") {
            transcript.show(Activity::Diagnostic(message.to_owned()));
        } else {
            return;
        }
        let is_provider_error =
            ["stream error", "service=llm", "AI_", "LimitError", "ModelNotFound"].iter().any(|it| line.contains(it));
        let failure = transcript.explain(message, None);
        match failure.kind {
            FailureKind::UsageLimit | FailureKind::Credit
                if is_provider_error || crate::formats::error_text::is_banner(message) =>
            {
                transcript.gave_up(failure);
            }
            FailureKind::Unknown | FailureKind::Context => {}
            _ if is_provider_error => transcript.troubled(failure),
            _ => {}
        }
    }

    fn login_advice(&self) -> &'static str {
        "log in with `opencode auth login`"
    }

    fn install_advice(&self) -> &'static str {
        "npm install -g opencode-ai"
    }

    fn login_probe(&self) -> Option<LoginProbe> {
        // `auth list` shows neither free models nor providers whose key is in the config.
        Some(LoginProbe { args: &["models"], is_logged_in: |succeeded, output| succeeded && output.contains('/') })
    }

    fn guard_obstacle(&self, options: &EngineOptions, _: &Path) -> Option<String> {
        super::flag_against_guard(options, &["--pure"])
    }

    fn needs_version(&self) -> bool {
        true
    }

    fn author(&self) -> &'static str {
        "opencode <noreply@opencode.ai>"
    }
}

/// Defines the agent on every call: a worktree lacks the ignored agent files, and version 1 answers an
/// unknown agent by running its unrestricted default.
fn config(request: &Request<'_>, agent: &str, is_2: bool, call: &mut Invocation) -> Value {
    let mut definition = json!({"mode": "primary"});
    if !is_hand_written(&request.directory.join(AGENTS_FOLDER).join(format!("{agent}.md")))
        && let Some(file) = call.role_prompt_file(request)
    {
        definition["prompt"] = format!("{{file:{}}}", file.to_string_lossy().replace('\\', "/")).into();
    }
    // The last matching rule wins, so the order of these keys matters.
    let mut permission = json!({"*": "deny", "read": "allow", "glob": "allow", "grep": "allow"});
    match request.access {
        Access::Backlog => permission["edit"] = json!({"*": "deny", request.backlog: "allow"}),
        Access::Inspect => permission["bash"] = "allow".into(),
        Access::Full | Access::ReadOnly => {}
    }
    if request.access != Access::Full {
        definition["permission"] = permission;
    }
    let inherited = std::env::var(CONFIG_VARIABLE).ok().and_then(|text| serde_json::from_str::<Value>(&text).ok());
    let mut config = inherited.filter(Value::is_object).unwrap_or(json!({}));
    if !config["agent"].is_object() {
        config["agent"] = json!({});
    }
    config["agent"][agent] = definition;
    if let Some(guard) = request.guard {
        let file = call.file(request, "index.js", &guard_module(guard, if is_2 { GUARD_2 } else { GUARD_1 }));
        let (key, plugin) = match file.parent().filter(|_| is_2) {
            Some(folder) => ("plugins", folder.to_string_lossy().into_owned()),
            None => {
                ("plugin", format!("file:///{}", file.to_string_lossy().replace('\\', "/").trim_start_matches('/')))
            }
        };
        config[key] = super::items(&config[key]).cloned().chain([plugin.into()]).collect();
    }
    config
}

fn error(error: &Value, transcript: &mut Transcript) {
    let details = if error["data"].is_object() { &error["data"] } else { error };
    let name = error["name"].as_str().unwrap_or(text(&error["type"]));
    let message = details["message"].as_str().or(error.as_str()).unwrap_or(name);
    transcript.class = match name {
        "provider.auth" | "ProviderAuthError" => Some(FailureKind::Auth),
        "provider.rate-limit" => Some(FailureKind::RateLimit),
        "provider.internal" => Some(FailureKind::Overloaded),
        "provider.transport" => Some(FailureKind::Unreachable),
        "provider.no-route" | "ProviderModelNotFoundError" => Some(FailureKind::Misconfigured),
        "ContextOverflowError" => Some(FailureKind::Context),
        "output-limit" => Some(FailureKind::Truncated),
        _ => None,
    };
    let header = |name: &str| text(&details["responseHeaders"][name]).parse::<f64>().ok();
    let milliseconds = error["retryAfterMs"].as_f64().or(header("retry-after-ms"));
    let seconds = milliseconds.map(|it| it / 1000.0).or(header("retry-after"));
    let body = details["responseBody"].as_str().unwrap_or(text(&error["response"]["body"]));
    transcript.resets_at = seconds
        .and_then(|it| reset_time::after_seconds(&transcript.now, it))
        .or_else(|| reset_time::find(body, &transcript.now));
    let mut failure = transcript.explain(message, details["statusCode"].as_u64().or(error["status"].as_u64()));
    if name == "provider.quota" && failure.kind != FailureKind::Credit {
        failure.kind = FailureKind::UsageLimit;
    }
    // Version 1 reports an unknown model as "Unexpected server error"; only its log says more.
    let logged = transcript.trouble().filter(|_| failure.kind == FailureKind::Unknown).cloned();
    (transcript.class, transcript.resets_at) = (None, None);
    match failure.kind {
        // Version 1 compacts the conversation and carries on, which can take a while.
        FailureKind::Context if name == "ContextOverflowError" => transcript.troubled(failure),
        _ => transcript.failed(logged.unwrap_or(failure)),
    }
}
