//! gemini keeps its decisions in `trustedFolders.json`, and so does qwen, which began as a copy of it.

use std::path::Path;

use serde_json::json;

use super::reading::{home_of, nearest_decision};
use crate::config::EngineOptions;
use crate::engines::fields::{entries, json_in, text_of};
use crate::engines::invocation::Invocation;
use crate::engines::logins;
use crate::engines::request::Request;
use crate::host::links::real_path;
use crate::model::engine::EngineKind;
use crate::secrets::env_file;

const APPROVALS_VARIABLE: &str = "QWEN_CODE_MCP_APPROVALS_PATH";

fn record_variable(engine: EngineKind) -> &'static str {
    if engine == EngineKind::Gemini { "GEMINI_CLI_TRUSTED_FOLDERS_PATH" } else { "QWEN_CODE_TRUSTED_FOLDERS_PATH" }
}

fn record(engine: EngineKind, variable: &str, name: &str) -> serde_json::Value {
    json_in(&logins::path_in(variable).unwrap_or_else(|| home_of(engine).join(name)))
}

fn decision(engine: EngineKind, project: &Path) -> Option<bool> {
    let record = record(engine, record_variable(engine), "trustedFolders.json");
    let decisions = entries(&record).filter_map(|(folder, level)| match level.as_str()? {
        "TRUST_FOLDER" => Some((Path::new(folder), true)),
        "TRUST_PARENT" => Some((Path::new(folder).parent()?, true)),
        "DO_NOT_TRUST" => Some((Path::new(folder), false)),
        _ => None,
    });
    nearest_decision(project, decisions)
}

pub(super) fn is_trusted(engine: EngineKind, project: &Path, options: &EngineOptions) -> bool {
    let is_gemini = engine == EngineKind::Gemini;
    if is_gemini && let Ok(Ok(stated)) = std::env::var("GEMINI_CLI_TRUST_WORKSPACE").map(|value| value.parse()) {
        return stated;
    }
    let settings = json_in(&home_of(engine).join("settings.json"));
    let asks = settings["security"]["folderTrust"]["enabled"].as_bool().unwrap_or(is_gemini);
    let is_waived = options.argv.iter().chain(&options.extra_args).any(|word| word == "--skip-trust");
    // qwen doubts only a folder that it has been told to.
    !asks || is_waived || decision(engine, project).unwrap_or(!is_gemini)
}

/// The call gets a record of its own, so the CLI's other switches keep their force.
pub(super) fn carry_over(engine: EngineKind, project: &Path, request: &Request<'_>, call: &mut Invocation) {
    let directory = real_path(request.directory).to_string_lossy().into_owned();
    let folders = match decision(engine, project) {
        Some(is_trusted) => json!({&directory: if is_trusted { "TRUST_FOLDER" } else { "DO_NOT_TRUST" }}),
        None => json!({}),
    };
    let file = call.file(request, "trustedFolders.json", &folders.to_string());
    call.spec.env(record_variable(engine), file);
    if engine == EngineKind::Qwen {
        // Each of the project's MCP servers is approved by itself, with a digest of its definition.
        let approvals = record(engine, APPROVALS_VARIABLE, "mcpApprovals.json");
        if let Some((_, servers)) = entries(&approvals).find(|(folder, _)| real_path(Path::new(folder)) == project) {
            let file = call.file(request, "mcpApprovals.json", &json!({directory: servers}).to_string());
            call.spec.env(APPROVALS_VARIABLE, file);
        }
    }
}

/// In a folder that it does not trust, gemini skips even the user's own `.env`, which may hold the login.
pub(super) fn keep_users_variables(project: &Path, request: &Request<'_>, call: &mut Invocation) {
    if is_trusted(EngineKind::Gemini, project, request.options) {
        return;
    }
    for (name, value) in env_file::variables(&text_of(&home_of(EngineKind::Gemini).join(".env"))) {
        if std::env::var_os(name).is_none() {
            call.spec.env(name, value);
        }
    }
}
