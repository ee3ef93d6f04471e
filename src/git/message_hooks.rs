//! Asks the project's hooks about a commit message, without making a commit.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::handle::{Git, text_of};
use super::layout::Layout;
use crate::host::process::Captured;

/// Git runs an alias in its own shell, which is there on Windows too. `git hook run` would need git 2.36.
const RUN_HOOKS: &str = r#"alias.agentic-message-hooks=!run() {
    if [ -x "$1/prepare-commit-msg" ]; then "$1/prepare-commit-msg" "$2" message || exit; fi
    if [ -x "$1/commit-msg" ]; then "$1/commit-msg" "$2"; fi
}; run"#;

/// The hooks that can refuse a commit or change what goes into it.
const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];

impl Layout {
    pub fn has_hook(&self, name: &str) -> bool {
        self.hooks.join(name).exists()
    }

    pub fn has_commit_hook(&self) -> bool {
        COMMIT_HOOKS.iter().any(|hook| self.has_hook(hook))
    }

    pub fn has_message_hook(&self) -> bool {
        COMMIT_HOOKS[1..].iter().any(|hook| self.has_hook(hook))
    }
}

impl Git {
    /// Writes `message` to `file`, and runs the hooks on it as `git commit` would.
    pub async fn try_message(&self, layout: &Layout, file: &Path, message: &str) -> Result<Captured> {
        let written = fs::write(self.host.reachable(file, file), message);
        written.with_context(|| format!("cannot write {}", file.display()))?;
        let [hooks, file] = [&layout.hooks, file].map(text_of);
        let args = ["agentic-message-hooks", &hooks, &file];
        self.with_setting(RUN_HOOKS).supervise(&args, None, self.host.idle_timeout.get()).await
    }
}
