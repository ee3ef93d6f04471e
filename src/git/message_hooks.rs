//! Asks the project's hooks about a commit message, without making a commit.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::private::text_of;
use super::{Git, Layout};
use crate::host::process::Captured;

/// Git runs an alias in its own shell, which is there on Windows too. `git hook run` would need git 2.36.
const RUN_HOOKS: &str = r#"alias.agentic-message-hooks=!run() {
    if [ -x "$1/prepare-commit-msg" ]; then "$1/prepare-commit-msg" "$2" message || exit; fi
    if [ -x "$1/commit-msg" ]; then "$1/commit-msg" "$2"; fi
}; run"#;

impl Layout {
    pub fn has_message_hook(&self) -> bool {
        ["prepare-commit-msg", "commit-msg"].iter().any(|hook| self.hooks.join(hook).exists())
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
