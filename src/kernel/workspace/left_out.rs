//! What is in a workspace and not in its tree: why work can pass where it was done and fail in a gate checkout.

use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::{Home, Workspace};
use crate::formats::plain_text::{listed, one_line};
use crate::git::Change;
use crate::kernel::checkout::ignored;
use crate::store::files;

/// File systems stamp files with a clock that lags by up to one tick of the kernel.
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// Edits of this task's that git does not see.
#[derive(Default)]
pub struct HiddenWork {
    pub new_ignored: Vec<String>,
    /// Edits to files that are marked `assume-unchanged` or `skip-worktree`.
    pub overlooked: Vec<String>,
}

impl HiddenWork {
    pub fn paths(&self) -> Vec<String> {
        [self.new_ignored.as_slice(), &self.overlooked].concat()
    }
}

pub async fn hidden_work(workspace: &Workspace) -> Result<HiddenWork> {
    let git = &workspace.git;
    let began = workspace.assignment.began.unwrap_or_else(SystemTime::now) - CLOCK_LAG;
    let (since, copied) = match &workspace.home {
        Home::InPlace(_) => (began, Vec::new()),
        Home::Private(private) => {
            let copied = [private.rule_files.as_slice(), &workspace.session().settings.parallel.copy].concat();
            (began.max(private.prepared_at), copied)
        }
    };
    let (mut new_ignored, mut overlooked) = tokio::try_join!(ignored::files_made_since(git, since), git.overlooked())?;
    let ownership = workspace.checkout.ownership.borrow();
    new_ignored.retain(|path| {
        let is_the_users = ownership.ignored.contains(path) || ownership.hidden.contains_key(path);
        let is_the_loops = ownership.is_generated(path) || ownership.is_bookkeeping(path);
        !is_the_users && !is_the_loops && copied.iter().all(|copy| !git.entry(path).starts_with(git.entry(copy)))
    });
    overlooked.retain(|path| files::modified(&git.entry(path)) > Some(since) && !ownership.is_bookkeeping(path));
    Ok(HiddenWork { new_ignored, overlooked })
}

/// What a fixer must know about work that is red in a gate checkout. The work must be staged.
pub async fn describe(workspace: &Workspace) -> Result<String> {
    let git = &workspace.git;
    let hidden = hidden_work(workspace).await?;
    let (status, empty_folders, mut ignored) =
        tokio::try_join!(git.strict_status(), git.empty_folders(), git.ignored())?;
    let ownership = workspace.checkout.ownership.borrow();
    let is_ours = |path: &str| ownership.is_generated(path) || ownership.is_bookkeeping(path);
    ignored.retain(|entry| !is_ours(entry) && hidden.new_ignored.iter().all(|path| !path.starts_with(entry)));
    let unstaged = status.changes.iter().filter(|it| it.is_unstaged && !is_ours(&it.path));
    let (submodules, modes): (Vec<&Change>, Vec<&Change>) =
        unstaged.filter(|it| !ownership.user.contains_key(&it.path)).partition(|it| it.is_dirty_submodule);
    let kinds = [
        ("new files that git ignores", listed(&hidden.new_ignored)),
        ("edits to files marked assume-unchanged or skip-worktree", listed(&hidden.overlooked)),
        ("uncommitted changes inside submodules", listed(submodules.iter().map(|change| &change.path))),
        ("file modes, unless set with `git update-index --chmod`", listed(modes.iter().map(|change| &change.path))),
        ("empty folders", listed(empty_folders.iter().filter(|folder| !holds_our_logs(workspace, folder)))),
        ("other ignored paths", listed(ignored.iter().chain(workspace.files.artifacts.paths()))),
    ];
    let mut text = String::from("The gates ran in a clean checkout, which has only what git would commit.");
    for (kind, paths) in kinds.iter().filter(|(_, paths)| !paths.is_empty()) {
        text += &format!("\nIt lacks your workspace's {kind}: {}", one_line(paths));
    }
    Ok(text)
}

fn holds_our_logs(workspace: &Workspace, folder: &str) -> bool {
    workspace.session().own_files().iter().any(|prefix| prefix.starts_with(folder))
}
