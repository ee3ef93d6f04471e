//! Drives versions 1 and 2 of opencode through `opencode run`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adapter::{Engine, LoginProbe, RoleFiles, StarterSection};
use super::fields::{items, sum, text};
use super::guard_wiring::guard_module;
use super::invocation::Invocation;
use super::opencode_errors::{diagnose, read_error};
use super::own_edit::OwnEdit;
use super::request::Request;
use super::transcript::{Decoder, Transcript};
use super::{logins, records};
use crate::config::EngineOptions;
use crate::model::outcome::{Failure, FailureKind, Usage};
use crate::model::role::{Access, Role};
use crate::store::files;

const AGENTS_FOLDER: &str = ".opencode/agents";
const GENERATED: &str = "GENERATED FILE - DO NOT EDIT.";
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
/// These match the permissions that a confined role never has, and not `read`, `glob`, `grep`, `bash` or `shell`.
///
/// The last rule that matches wins. A rule for `*` would have to be followed by one that allows reading, which would
/// overrule what the user denies. So the tools of plug-ins and MCP servers are matched by the length of their names.
const NEVER_PERMITTED: [&str; 7] = ["?", "??", "???", "??????*", "task", "skill", "batch"];
/// Version 1 calls `server`, and version 2 calls `setup`.
const GUARD: &str = r#"export default {
  id: "agentic-loop-guard",
  server: async () => ({ "tool.execute.before": (call, out) => refuse(call.tool, out.args) }),
  async setup(context) {
    await context.tool.hook("execute.before", (event) => refuse(event.tool, event.input));
  },
};"#;

/// The error of a tool holds one of these when its call was denied.
const DENIALS: [&str; 3] = ["rejected permission", "Permission denied:", "specified a rule which prevents"];

pub struct Opencode;

/// Returns the content of an agent file that holds `role_prompt`.
fn agent_file(role_prompt: &str) -> String {
    format!("<!-- {GENERATED} agentic-loop writes it from the role prompt and your overlay. -->\n\n{role_prompt}\n")
}

/// A file that cannot be read counts as the user's, so that it is never overwritten.
fn is_hand_written(agent_file: &Path) -> bool {
    match files::read_document(agent_file, files::CONFIG_LIMIT) {
        Ok(Some(document)) => !document.text.contains(GENERATED),
        Ok(None) => false,
        Err(_) => true,
    }
}

impl Engine for Opencode {
    fn invocation(&self, request: &Request<'_>) -> Invocation {
        let is_version_2 = request.major_version.is_some_and(|major| major >= 2);
        let agent = match (request.role_prompt, request.role) {
            (Some(_), Role::Planner) => "planner".to_owned(),
            (Some(_), _) => "executor".to_owned(),
            (None, role) => format!("agentic-{role}"),
        };
        let mut call = Invocation::new("opencode", request);
        let config = config(request, &agent, &mut call);
        let model = request.model.map(|model| match request.effort {
            Some(effort) if is_version_2 => format!("{model}#{effort}"),
            _ => model.to_owned(),
        });
        call.own_edits = added_schemas(request.directory);
        call.spec
            .args(["run", "--agent", &agent])
            .option("--model", model)
            .option("--variant", request.effort.filter(|_| !is_version_2))
            .args(is_version_2.then_some("--standalone"))
            // Version 1 stops mid-task at the first question; a confined role is never asked one.
            .args((request.access == Access::Full).then_some("--auto"))
            // A title spares a model request. The log is the only sign of a silent wait.
            .args(["--format", "json", "--title", &format!("agentic-loop {}", request.role)])
            .args(["--print-logs", "--log-level", if is_version_2 { "error" } else { "ERROR" }])
            .option("--session", request.conversation.map(|conversation| &conversation.id))
            .args(&request.options.extra_args)
            .env(CONFIG_VARIABLE, config.to_string());
        if is_version_2 {
            // Its private server does not get `--log-level`, and would log every file that it watches.
            call.spec.env("OPENCODE_LOG_LEVEL", "ERROR");
        }
        call
    }

    fn records(&self) -> Option<PathBuf> {
        logins::opencode_database()
    }

    fn recorded_usage(&self, records: &Path, conversation: &str) -> Option<Usage> {
        records::of_opencode(records, conversation)
    }

    fn login_advice(&self) -> &'static str {
        "log in with `opencode auth login`"
    }

    fn install_advice(&self) -> &'static str {
        "npm install -g opencode-ai"
    }

    fn login_probe(&self, major_version: Option<u32>) -> Option<LoginProbe> {
        // `auth list` shows neither free models nor providers whose key is in the config. Without `--standalone`,
        // version 2 starts or asks a shared service, which has another environment than a run's calls.
        Some(LoginProbe {
            args: if major_version >= Some(2) { &["models", "--standalone"] } else { &["models"] },
            is_logged_in: |succeeded, output| succeeded && output.contains('/'),
            // There are free models, so a login shows only in whether the chosen ones are offered.
            lists_models: true,
            // On a busy machine, version 2 has been seen to list no model at its first start.
            needs_second_try: true,
        })
    }

    /// A config file that names no models would get those of a paid plan.
    fn starter_section(&self) -> Option<StarterSection> {
        Some(StarterSection { settings: json!({"plannerModel": "default", "executorModel": "default"}), to_do: None })
    }

    fn preview_note(&self) -> Option<&'static str> {
        Some("opencode 1 gets no --standalone")
    }

    fn role_files(&self) -> Option<RoleFiles> {
        Some(RoleFiles { folder: AGENTS_FOLDER, content: agent_file, is_hand_written })
    }

    fn guard_obstacle(&self, options: &EngineOptions, _: &Path) -> Option<String> {
        super::guard_wiring::flag_against_guard(options, &["--pure"])
            .or_else(|| super::guard_wiring::variable_against_guard(&["OPENCODE_PURE"]))
    }

    fn needs_version(&self) -> bool {
        true
    }

    fn author(&self) -> &'static str {
        "opencode <noreply@opencode.ai>"
    }
}

impl Decoder for Opencode {
    fn decode(&self, event: &Value, transcript: &mut Transcript) {
        transcript.in_conversation(&event["sessionID"]);
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => {
                transcript.went_on();
                transcript.may_go_on = false;
            }
            // Version 1 ends the step of a compaction as it ends a reply, and then prompts itself to continue.
            "text" if part["metadata"]["compaction_continue"] == true => transcript.went_on(),
            "text" if part["synthetic"] != true => transcript.said(text(&part["text"])),
            "tool_use" => read_tool_use(part, transcript),
            "step_finish" => read_step_finish(part, transcript),
            "error" => read_error(&event["error"], transcript),
            _ => {}
        }
    }

    fn diagnose(&self, line: &str, transcript: &mut Transcript) {
        diagnose(line, transcript);
    }
}

/// Confines and guards `opencode acp` as `opencode run` is, since it asks for no permission. Either version obeys this.
/// It returns the name of the agent that it defines, which the protocol calls a mode.
pub(super) fn prepare_for_acp(request: &Request<'_>, call: &mut Invocation) -> String {
    let agent = format!("agentic-{}", request.role);
    let mut config = config(&Request { role_prompt: None, ..*request }, &agent, call);
    config["default_agent"] = agent.as_str().into();
    call.own_edits = added_schemas(request.directory);
    call.spec.env(CONFIG_VARIABLE, config.to_string());
    // The log is the only sign of a silent wait.
    call.spec.env("OPENCODE_PRINT_LOGS", "1").env("OPENCODE_LOG_LEVEL", "ERROR");
    agent
}

/// Builds the config for one call, on top of any that the environment already holds.
///
/// It defines the agent on every call: the ignored agent files may be missing, and version 1 answers an
/// unknown agent by running its unrestricted default.
fn config(request: &Request<'_>, agent: &str, call: &mut Invocation) -> Value {
    let mut config = inherited_config().unwrap_or(json!({}));
    if !config["agent"].is_object() {
        config["agent"] = json!({});
    }
    config["agent"][agent] = agent_definition(request, agent, call);

    if let Some(guard) = request.guard {
        let mut folder = call.file(request, "index.js", &guard_module(guard, GUARD));
        folder.pop();
        append(&mut config["plugin"], format!("file:///{}", with_forward_slashes(&folder).trim_start_matches('/')));
    }
    config
}

/// Version 1 adds `$schema` to each config file that has none.
fn added_schemas(directory: &Path) -> Vec<OwnEdit> {
    logins::OPENCODE_CONFIGS.iter().filter_map(|name| OwnEdit::expected(directory.join(name), "$schema")).collect()
}

fn inherited_config() -> Option<Value> {
    let text = std::env::var(CONFIG_VARIABLE).ok()?;
    serde_json::from_str(&text).ok().filter(Value::is_object)
}

fn agent_definition(request: &Request<'_>, agent: &str, call: &mut Invocation) -> Value {
    let mut definition = json!({"mode": "primary"});
    let agent_file = request.directory.join(AGENTS_FOLDER).join(format!("{agent}.md"));
    if !is_hand_written(&agent_file)
        && let Some(file) = call.role_prompt_file(request)
    {
        definition["prompt"] = format!("{{file:{}}}", with_forward_slashes(&file)).into();
    }
    if request.access == Access::Full {
        return definition;
    }
    let shell: &[&str] = if request.access == Access::Inspect { &[] } else { &["bash", "shell"] };
    let mut permission: Value = NEVER_PERMITTED.iter().chain(shell).map(|name| (*name, "deny")).collect();
    permission["edit"] = match request.access {
        Access::Backlog => json!({"*": "deny", request.backlog: "allow"}),
        _ => "deny".into(),
    };
    definition["permission"] = permission;
    definition
}

fn with_forward_slashes(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}

/// A value that is not a list is replaced by one.
fn append(list: &mut Value, item: String) {
    *list = items(list).cloned().chain([item.into()]).collect();
}

fn read_tool_use(part: &Value, transcript: &mut Transcript) {
    let tool = text(&part["tool"]);
    let state = &part["state"];
    let error = text(&state["error"]);
    transcript.called(tool, &state["input"]);
    transcript.has_uncounted_work |= matches!(tool, "task" | "subagent");
    // Some providers end even a step that calls a tool with the reason `stop`.
    transcript.may_go_on = true;
    if state["status"] == "error" {
        transcript.tool_failed(error);
    } else {
        transcript.tool_returned(&state["output"]);
    }
    if DENIALS.iter().any(|denial| error.contains(denial)) {
        transcript.denied(tool);
    }
}

fn read_step_finish(part: &Value, transcript: &mut Transcript) {
    let tokens = sum(&part["tokens"], &["/input", "/output", "/reasoning", "/cache/read", "/cache/write"]);
    transcript.usage += Usage { tokens, cost_usd: part["cost"].as_f64() };
    transcript.may_go_on &= part["reason"] == "stop";
    match text(&part["reason"]) {
        "stop" => transcript.completed(),
        "length" => transcript.troubled(Failure::new(FailureKind::Truncated, "the reply reached the output limit")),
        _ => {}
    }
}
