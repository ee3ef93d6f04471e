//! claude obeys a project's hooks and denials anywhere, but its grants only where `.claude.json` records trust.

use std::path::Path;

use serde_json::{Value, json};

use super::reading::names_of;
use crate::engines::fields::{entries, items, json_in};
use crate::engines::invocation::Invocation;
use crate::engines::logins;
use crate::engines::request::Request;
use crate::host::links::real_path;

pub(super) fn carry_over(project: &Path, request: &Request<'_>, call: &mut Invocation) {
    let Some(record) = logins::claude_state().map(|file| json_in(&file)) else { return };
    let names = names_of(project);
    let own: Vec<_> = entries(&record["projects"])
        .filter(|(folder, _)| Path::new(folder).is_absolute() && names.contains(&real_path(Path::new(folder))))
        .map(|(_, entry)| entry)
        .collect();
    let turned_off = own.iter().flat_map(|entry| items(&entry["disabledMcpServers"]));
    let denied: Vec<Value> = turned_off.map(|server| json!({"serverName": server})).collect();
    if !denied.is_empty() {
        deny_servers(request, call, denied);
    }
    if own.iter().any(|entry| entry["hasTrustDialogAccepted"] == true) {
        let settings =
            ["settings.json", "settings.local.json"].map(|name| json_in(&project.join(".claude").join(name)));
        let grants = settings.iter().flat_map(|settings| items(&settings["permissions"]["allow"]));
        call.insert_arguments(grants.filter_map(|rule| Some(format!("--allowed-tools={}", rule.as_str()?))));
    }
}

/// claude takes one `--settings`, and the guard may have it already.
fn deny_servers(request: &Request<'_>, call: &mut Invocation, servers: Vec<Value>) {
    let present = call.files.iter().find(|(path, _)| path.ends_with("settings.json")).cloned();
    let mut settings = present.as_ref().and_then(|(_, text)| serde_json::from_str(text).ok()).unwrap_or(json!({}));
    settings["deniedMcpServers"] = servers.into();
    let file = call.file(request, "settings.json", &settings.to_string()).into_os_string();
    match present.and_then(|(path, _)| call.spec.args.iter().position(|word| *word == *path.as_os_str())) {
        Some(index) => call.spec.args[index] = file,
        None => call.insert_arguments(["--settings".into(), file]),
    }
}
