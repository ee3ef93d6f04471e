//! The agents' rule and settings files that the user has not committed, which a new checkout would lack.

use std::path::Path;

use anyhow::Result;

use crate::git::Git;
use crate::host::off_thread;
use crate::kernel::checkout::UserCheckout;
use crate::store::files;

/// Agents read files of these names in any folder.
const RULE_FILES: [&str; 9] = [
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
    "QWEN.md",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
];
/// They keep their project settings in these folders at the root.
const SETTINGS_FOLDERS: [&str; 7] =
    [".claude/", ".codex/", ".gemini/", ".qwen/", ".opencode/", ".pi/", ".agents/skills/"];
/// Such a folder may also hold whole checkouts and installed packages.
const NEVER_COPIED: &[&str] = &["worktrees", "node_modules"];
/// The sandbox hides the user's keys, unless `parallel.copy` names their file.
const NEVER_COPIED_INTO_SANDBOX: &[&str] = &["worktrees", "node_modules", ".env"];

/// Copies them from the user's tree to that of `git`, and returns their paths.
pub(super) async fn copy(checkout: &UserCheckout, git: &Git) -> Result<Vec<String>> {
    let (status, ignored) = tokio::try_join!(checkout.git().status(), checkout.git().ignored())?;
    let left_out = if checkout.session.settings.sandbox.is_on { NEVER_COPIED_INTO_SANDBOX } else { NEVER_COPIED };
    let untracked = status.changes.into_iter().filter(|change| change.is_untracked()).map(|change| change.path);
    let mut paths: Vec<String> = untracked.chain(ignored).filter(|path| is_for_agents(path, left_out)).collect();
    paths.retain(|path| !checkout.ownership.borrow().is_generated(path) && !checkout.bookkeeping.holds(path));
    for path in &paths {
        let source = checkout.git().file(path.trim_end_matches('/'));
        let target = git.file(path.trim_end_matches('/'));
        off_thread(move || copy_missing(&source, &target, left_out)).await?;
    }
    Ok(paths)
}

fn is_for_agents(path: &str, left_out: &[&str]) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_settings = SETTINGS_FOLDERS.iter().any(|folder| path.starts_with(folder));
    (RULE_FILES.contains(&name) || is_settings) && path.split('/').all(|part| !left_out.contains(&part))
}

fn copy_missing(source: &Path, target: &Path, left_out: &[&str]) -> Result<()> {
    if !source.is_dir() || source.is_symlink() {
        return if files::stamp(target).is_none() { files::copy(source, target) } else { Ok(()) };
    }
    for child in files::children(source).iter().filter(|child| !left_out.iter().any(|name| child.ends_with(name))) {
        copy_missing(child, &target.join(child.file_name().unwrap_or_default()), left_out)?;
    }
    Ok(())
}
