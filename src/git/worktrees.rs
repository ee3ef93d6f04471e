//! Linked worktrees and submodules.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Git;

impl Git {
    /// Detached, so that no branch is left behind.
    pub async fn add_worktree(&self, directory: &Path, commit: &str) -> Result<()> {
        // Forced twice: a crash during an earlier `add` leaves the name registered and locked.
        let args = ["worktree", "add", "--quiet", "--force", "--force", "--detach", "--no-checkout"];
        self.read(&[&args[..], &[&directory.to_string_lossy(), commit]].concat()).await.map(drop)
    }

    /// Removes a worktree of ours however damaged it is, which `git worktree remove` will not.
    pub fn remove_worktree(common_directory: &Path, directory: &Path) -> Result<()> {
        let name = directory.file_name().unwrap_or_default();
        for folder in [directory, &common_directory.join("worktrees").join(name)] {
            if folder.exists() && !name.is_empty() {
                std::fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
            }
        }
        let _ = std::fs::remove_dir(common_directory.join("worktrees"));
        Ok(())
    }

    /// The name and path of each declared submodule.
    pub async fn submodules(&self) -> Result<Vec<(String, String)>> {
        if !self.file(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let listing =
            self.ask(&["config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$"]).await?;
        let parse = |record: &str| {
            let (key, path) = record.split_once('\n')?;
            Some((key.strip_prefix("submodule.")?.strip_suffix(".path")?.to_owned(), path.to_owned()))
        };
        Ok(listing.unwrap_or_default().split('\0').filter_map(parse).collect())
    }

    /// Checks out the recorded commit of each submodule that `main` has checked out, cloning from there:
    /// that needs no network or login, and finds commits that were never pushed.
    pub async fn mirror_submodules(&self, main: &Git, timeout: Option<Duration>) -> Result<()> {
        for (name, path) in self.submodules().await? {
            let source = main.file(&path);
            if !source.join(".git").exists() {
                continue;
            }
            let git = self
                .with_setting(format!("submodule.{name}.url={}", source.display()))
                .with_setting(format!("submodule.{name}.active=true"))
                .with_setting("protocol.file.allow=always");
            git.update_submodule(&path, timeout).await?;
            Box::pin(self.in_directory(&self.file(&path)).mirror_submodules(&main.in_directory(&source), timeout))
                .await?;
        }
        Ok(())
    }

    /// Moves the checked-out submodules among `differences` to the commits that the index now records.
    pub async fn follow_gitlinks(&self, differences: &[super::Difference]) -> Result<()> {
        for difference in differences.iter().filter(|it| self.file(&it.path).join(".git").exists()) {
            if let Some(link) = difference.to.as_ref().filter(|to| to.is_gitlink()) {
                // A commit that was never fetched there is the user's to fetch, as after `git pull`.
                self.in_directory(&self.file(&difference.path))
                    .ask(&["checkout", "--quiet", "--detach", &link.id])
                    .await?;
            }
        }
        Ok(())
    }

    async fn update_submodule(&self, path: &str, timeout: Option<Duration>) -> Result<()> {
        let updated =
            self.supervise(&["submodule", "--quiet", "update", "--checkout", "--", path], None, timeout).await?;
        if !updated.end.succeeded() {
            bail!("cannot check out the submodule {path}: {}", updated.output);
        }
        Ok(())
    }

    /// Copies the commits of `other`'s submodule into ours, before `other` is removed.
    pub async fn fetch_submodule_from(&self, other: &Git, path: &str, source: &str, reference: &str) -> Result<()> {
        let (ours, theirs) = (self.file(path), other.file(path));
        if ours.join(".git").exists() && theirs.join(".git").exists() {
            let git = self.in_directory(&ours).with_setting("protocol.file.allow=always");
            git.read(&["fetch", "--quiet", &theirs.to_string_lossy(), &format!("+{source}:{reference}")]).await?;
        }
        Ok(())
    }
}
