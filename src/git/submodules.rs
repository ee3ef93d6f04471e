//! Submodules. Each private repository has clones of its own, which go when it goes.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::handle::{Git, IN_THE_WAY, No, short};
use super::trees::Difference;

impl Git {
    /// Returns the name and path of each declared submodule.
    pub async fn submodules(&self) -> Result<Vec<(String, String)>> {
        if !self.file(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let args = ["config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$"];
        let listing = self.ask(&args, No::Quietly).await?;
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
            let Some(source) = main.submodule(&path) else { continue };
            let git = self
                .with_setting(format!("submodule.{name}.url={}", source.directory.display()))
                .with_setting(format!("submodule.{name}.active=true"))
                .with_setting("protocol.file.allow=always");
            let args = ["submodule", "--quiet", "update", "--checkout", "--force", "--", &path];
            let updated = git.supervise(&args, None, timeout).await?;
            ensure!(updated.end.succeeded(), "cannot check out the submodule {path}: {}", updated.output);
            Box::pin(self.in_directory(&self.file(&path)).mirror_submodules(&source, timeout)).await?;
        }
        Ok(())
    }

    /// Moves the checked-out submodules among `differences` to the commits that the index now records.
    pub async fn follow_gitlinks(&self, differences: &[Difference]) -> Result<()> {
        for difference in differences {
            if let Some(link) = difference.to.as_ref().filter(|to| to.is_gitlink())
                && let Some(submodule) = self.submodule(&difference.path)
                // A commit that was never fetched there is the user's to fetch, as after `git pull`.
                && submodule.has_commit(&link.id).await?
            {
                submodule.ask(&["checkout", "--quiet", "--detach", &link.id], IN_THE_WAY).await?;
            }
        }
        Ok(())
    }

    /// Copies the commit that each of `other`'s submodules is on into our clone, at any depth.
    pub async fn keep_submodule_commits(&self, other: &Git) -> Result<()> {
        for (_, path) in other.submodules().await? {
            let Some(ours) = self.submodule(&path) else { continue };
            let Some(theirs) = other.submodule(&path) else { continue };
            let commit = theirs.head().await?;
            if !ours.has_commit(&commit).await? {
                ours.fetch_from(&theirs, &[], &format!("+HEAD:refs/agentic-loop/kept/{}", short(&commit))).await?;
            }
            Box::pin(ours.keep_submodule_commits(&theirs)).await?;
        }
        Ok(())
    }

    /// Takes the uncommitted changes out of a submodule of `other`, and puts them on `reference` in our clone.
    pub async fn park_submodule_changes(&self, other: &Git, path: &str, reference: &str) -> Result<()> {
        let Some(theirs) = other.submodule(path) else { return Ok(()) };
        let stash = ["stash", "push", "--include-untracked", "--message", "agentic-loop: parked"];
        theirs.with_own_identity().run(&stash).await?;
        match self.submodule(path) {
            Some(ours) => ours.fetch_from(&theirs, &[], &format!("+refs/stash:{reference}")).await,
            None => Ok(()),
        }
    }

    /// Returns `None` unless the submodule is checked out.
    fn submodule(&self, path: &str) -> Option<Git> {
        self.file(path).join(".git").exists().then(|| self.in_directory(&self.file(path)))
    }
}
