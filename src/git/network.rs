//! Lets git log in to the remote while hooks are kept from the user's GitHub token.
//!
//! A credential helper may need the token from git's environment, and a hook inherits that too. So git is given a folder
//! of hooks that holds only a `pre-push`, which drops the token and starts the project's own.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::handle::Git;
use crate::host::os;
use crate::host::process::quote;

pub(super) struct Connected {
    pub git: Git,
    _hooks: Option<TempDir>,
}

pub(super) async fn connect(git: &Git) -> Result<Connected> {
    let Some(withheld) = git.host.withheld.get() else { return Ok(Connected { git: git.clone(), _hooks: None }) };
    let layout = git.layout().await?;
    let hook = layout.hooks.join("pre-push");

    // The setting that names the stand-in folder is not for the git commands of the hook.
    let mut lines = vec!["#!/bin/sh".to_owned(), "unset GIT_CONFIG_PARAMETERS".to_owned()];
    if !only_uploads_large_files(&hook) {
        for (name, value) in
            withheld.iter().filter(|(name, _)| name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_'))
        {
            lines.push(match value {
                Some(value) => format!("export {name}={}", quote(&value.to_string_lossy())),
                None => format!("unset {name}"),
            });
        }
    }
    lines.push(format!("[ ! -x {hook} ] || exec {hook} \"$@\"\n", hook = quote(&hook.to_string_lossy())));

    // The folder for temporary files may forbid running programs, and then git would pass over the hook.
    let hooks = TempDir::with_prefix_in("agentic-loop-hooks-", &layout.git_directory)?;
    let script = hooks.path().join("pre-push");
    let written = fs::write(&script, lines.join("\n")).and_then(|()| os::open_to_owner(&script));
    written.with_context(|| format!("cannot write {}", script.display()))?;
    let git =
        Git { needs_github_login: true, ..git.with_setting(format!("core.hooksPath={}", hooks.path().display())) };
    Ok(Connected { git, _hooks: Some(hooks) })
}

/// The hook that Git LFS installs is part of the push, and needs the login as git does.
fn only_uploads_large_files(hook: &Path) -> bool {
    let is_of_lfs = |line: &str| {
        line.starts_with('#') || line.starts_with("command -v git-lfs ") || line == "git lfs pre-push \"$@\""
    };
    fs::read_to_string(hook).is_ok_and(|text| text.lines().all(is_of_lfs))
}
