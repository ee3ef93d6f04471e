//! pi keeps its decisions in `trust.json`, for a folder and all below it.

use std::path::{Path, PathBuf};

use super::reading::{argument, home_of, nearest_decision};
use crate::config::EngineOptions;
use crate::engines::fields::{entries, json_in};
use crate::engines::invocation::Invocation;
use crate::engines::request::Request;
use crate::model::engine::EngineKind;

fn home(options: &EngineOptions) -> PathBuf {
    argument(options, "--agent-dir").map_or_else(|| home_of(EngineKind::Pi), PathBuf::from)
}

pub(super) fn is_trusted(project: &Path, options: &EngineOptions) -> bool {
    let home = home(options);
    let record = json_in(&home.join("trust.json"));
    let decisions = entries(&record).filter_map(|(folder, it)| Some((Path::new(folder), it.as_bool()?)));
    let by_default = || json_in(&home.join("settings.json"))["defaultProjectTrust"] == "always";
    let stated = options.extra_args.iter().rev().find_map(|word| match word.as_str() {
        "--approve" | "-a" => Some(true),
        "--no-approve" | "-na" => Some(false),
        _ => None,
    });
    stated.or_else(|| nearest_decision(project, decisions)).unwrap_or_else(by_default)
}

/// An extension answers, since a version from before project trust would refuse `--approve`.
pub(super) fn carry_over(project: &Path, request: &Request<'_>, call: &mut Invocation) {
    let answer = if is_trusted(project, request.options) { "yes" } else { "no" };
    let extension = format!(r#"export default (pi) => pi.on("project_trust", () => ({{ trusted: "{answer}" }}));"#);
    let file = call.file(request, "trust.js", &extension);
    call.spec.option("-e", Some(file));
}

/// The flag that passes our role prompt makes pi skip its own `APPEND_SYSTEM.md`, so that file is passed too.
pub(super) fn keep_added_prompt(project: &Path, request: &Request<'_>, call: &mut Invocation) {
    const FLAG: &str = "--append-system-prompt";
    if request.role_prompt.is_none() || argument(request.options, FLAG).is_some() {
        return;
    }
    let of_project = is_trusted(project, request.options).then(|| request.directory.join(".pi"));
    let mut files = of_project.into_iter().chain([home(request.options)]).map(|folder| folder.join("APPEND_SYSTEM.md"));
    call.spec.option(FLAG, files.find(|file| file.is_file()));
}
