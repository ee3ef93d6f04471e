//! What is in a workspace and not in its tree: why work can pass where it was done and fail in a gate checkout.

use std::time::SystemTime;

use anyhow::Result;

use super::{Home, LeftOut, Workspace};
use crate::formats::plain_text::{listed, one_line};
use crate::git::Change;
use crate::host::links::real_path;
use crate::kernel::checkout::ignored;
use crate::model::ids::Entry;
use crate::places::sifting::CLOCK_LAG;
use crate::store::files;

/// Edits of this task's that git does not see.
pub(super) struct HiddenWork {
    pub new_ignored: Vec<String>,
    /// Edits to files that are marked `assume-unchanged` or `skip-worktree`.
    pub overlooked: Vec<String>,
}

impl HiddenWork {
    pub fn paths(&self) -> Vec<String> {
        [self.new_ignored.as_slice(), &self.overlooked].concat()
    }
}

pub(super) async fn hidden_work(workspace: &Workspace) -> Result<HiddenWork> {
    let git = workspace.git()?;
    let (ignored, marked) = tokio::try_join!(git.ignored(), git.overlooked())?;
    hidden_among(workspace, ignored, marked).await
}

async fn hidden_among(workspace: &Workspace, ignored: Vec<String>, mut overlooked: Vec<String>) -> Result<HiddenWork> {
    let git = workspace.git()?;
    let (since, copied) = match &workspace.home {
        Home::Private(private, _) => {
            (private.opened_at, [private.rule_files.clone(), workspace.checkout.copied()].concat())
        }
        _ => (workspace.assignment.began.unwrap_or_else(SystemTime::now) - CLOCK_LAG, Vec::new()),
    };
    let mut new_ignored = ignored::files_made_since(git, ignored, since).await;
    let ownership = workspace.checkout.ownership.borrow();
    new_ignored.retain(|path| {
        let is_the_users = ownership.ignored.contains(path) || ownership.hidden.contains_key(path);
        let is_the_loops = ownership.is_the_loops(path);
        !is_the_users && !is_the_loops && copied.iter().all(|copy| !git.entry(path).starts_with(git.entry(copy)))
    });
    overlooked.retain(|path| files::modified(&git.entry(path)) > Some(since) && !ownership.is_bookkeeping(path));
    Ok(HiddenWork { new_ignored, overlooked })
}

/// Notes what git leaves out of the work, which must be staged. The user's repository gets the files among that.
pub(super) async fn record(workspace: &Workspace) -> Result<LeftOut> {
    let git = workspace.git()?;
    let changes = workspace.files.changes.as_ref().map_or(&[][..], |changes| &changes.work);
    let objection = objection_to(workspace, changes)?;
    let Home::Private(private, _) = &workspace.home else { return Ok(LeftOut { objection, ..LeftOut::default() }) };
    let (mut ignored, mut rest, submodules) =
        tokio::try_join!(git.ignored(), git.unstageable(), git.dirty_submodules())?;
    let hidden = hidden_among(workspace, ignored.clone(), rest.overlooked.clone()).await?;
    let base = &workspace.assignment.base;
    let mut new_ignored: Vec<Entry> = git.versions_on_disk(&base.tree(), &hidden.paths()).await?;
    if !new_ignored.is_empty() {
        let tree = git.tree_with_entries(&base.tree(), &new_ignored).await?;
        private.repository.send_tree_home(&tree, base, &format!("{}-left-out", workspace.label)).await?;
    }
    let overlooked = new_ignored.split_off(hidden.new_ignored.len());

    let ownership = workspace.checkout.ownership.borrow();
    let is_ours = |path: &str| ownership.is_the_loops(path);
    let artifacts = &workspace.files.artifacts;
    ignored.retain(|entry| !is_ours(entry) && hidden.new_ignored.iter().all(|path| !path.starts_with(entry)));
    rest.modes.retain(|path| !is_ours(path) && !submodules.contains(path));
    rest.folders.retain(|folder| {
        let mut inside = ignored.iter().chain(&hidden.new_ignored).chain(artifacts.paths()).chain(&ownership.generated);
        !inside.any(|path| path.starts_with(folder))
    });
    let kinds = [
        ("new files that git ignores", listed(&hidden.new_ignored)),
        ("edits to files marked assume-unchanged or skip-worktree", listed(&hidden.overlooked)),
        ("uncommitted changes inside submodules", listed(submodules)),
        ("file modes, unless set with `git update-index --chmod`", listed(rest.modes)),
        ("empty folders", listed(rest.folders)),
        ("other ignored paths", listed(ignored.iter().chain(artifacts.paths()))),
    ];
    let mut description = String::from("The gates ran in a clean checkout, which has only what git would commit.");
    for (kind, paths) in kinds.iter().filter(|(_, paths)| !paths.is_empty()) {
        description += &format!("\nIt lacks your workspace's {kind}: {}", one_line(paths));
    }
    Ok(LeftOut { objection, description, new_ignored, overlooked, marked: rest.overlooked })
}

fn objection_to(workspace: &Workspace, changes: &[Change]) -> Result<Option<String>> {
    let git = workspace.git()?;
    // Once it has landed, whatever reads that file in the user's checkout would follow it.
    let leads_out = |it: &&Change| git.is_sandboxed() && !real_path(&git.entry(&it.path)).starts_with(&git.directory);
    if let Some(link) = changes.iter().filter(|change| !change.is_deleted).find(leads_out) {
        return Ok(Some(format!("it makes {} a link that leads out of the repository", link.path)));
    }
    let submodule = changes.iter().find(|change| change.is_dirty_submodule);
    Ok(submodule.map(|change| format!("it leaves uncommitted changes inside the submodule {}", change.path)))
}
