//! codex keeps its decisions in `config.toml`: one for each project, and one for each of a project's hooks.

use std::path::Path;

use serde_json::{Value, json};

use super::reading::{argument, home_of, names_of};
use crate::config::EngineOptions;
use crate::engines::fields::{entries, text_of};
use crate::engines::invocation::Invocation;
use crate::engines::request::Request;
use crate::host::links::real_path;
use crate::model::engine::EngineKind;

/// The user's config files, the one that wins first.
fn configs(options: &EngineOptions) -> Vec<Value> {
    let profile = argument(options, "--profile").or(argument(options, "-p")).map(|name| format!("{name}.config.toml"));
    let is_read = !options.extra_args.iter().any(|word| word == "--ignore-user-config");
    let names = profile.into_iter().chain(is_read.then(|| "config.toml".to_owned()));
    names.filter_map(|name| toml::from_str(&text_of(&home_of(EngineKind::Codex).join(name))).ok()).collect()
}

fn trust_level(project: &Path, configs: &[Value]) -> Option<String> {
    let projects = || configs.iter().flat_map(|config| entries(&config["projects"]));
    names_of(project).iter().find_map(|name| {
        let mut own =
            projects().filter(|(folder, _)| Path::new(folder).is_absolute() && real_path(Path::new(folder)) == *name);
        own.find_map(|(_, entry)| entry["trust_level"].as_str().map(str::to_owned))
    })
}

pub(super) fn is_trusted(project: &Path, options: &EngineOptions) -> bool {
    trust_level(project, &configs(options)).is_some_and(|level| level == "trusted")
}

/// `-c` is deprecated, but the other ways, `--trust` and a profile, would write to the user's own folder.
pub(super) fn carry_over(project: &Path, request: &Request<'_>, call: &mut Invocation) {
    let configs = configs(request.options);
    let Some(level) = trust_level(project, &configs) else { return };
    let directory = real_path(request.directory);
    let trust = json!({directory.to_string_lossy(): {"trust_level": level}});
    call.insert_arguments(["-c".to_owned(), format!("projects={}", inline_toml(&trust))]);

    // A hook's key starts with the path of its file. Its entry has the digest of what the user approved.
    let moved = |key: &str| {
        let inside =
            names_of(project).into_iter().find_map(|name| Some(Path::new(key).strip_prefix(name).ok()?.to_owned()));
        Some(directory.join(inside?).to_string_lossy().into_owned())
    };
    let hooks = configs.iter().rev().flat_map(|config| entries(&config["hooks"]["state"]));
    let hooks: serde_json::Map<_, _> = hooks.filter_map(|(key, entry)| Some((moved(key)?, entry.clone()))).collect();
    if !hooks.is_empty() {
        call.insert_arguments(["-c".to_owned(), format!("hooks.state={}", inline_toml(&hooks.into()))]);
    }
}

/// JSON's strings, numbers and truth values are also TOML's.
fn inline_toml(value: &Value) -> String {
    if !value.is_object() {
        return value.to_string();
    }
    let fields = entries(value).map(|(key, value)| format!("{}={}", json!(key), inline_toml(value)));
    format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
}
