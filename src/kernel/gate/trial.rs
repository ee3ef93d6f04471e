//! Tries the gates in the user's tree while the work is private, to learn whether a new checkout lacks something.
//!
//! The user may be editing meanwhile, and nothing tells their edit from a gate's. So only a change that the same gates
//! made elsewhere too, byte for byte, is undone. Every other is left and named.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;

use super::Gate;
use super::execution::GateFolder;
use crate::formats::plain_text::listed;
use crate::git::{Difference, Git, Status};
use crate::host::{off_thread, os};
use crate::kernel::checkout::user_files::within_the_cap;
use crate::kernel::checkout::{UserCheckout, history};
use crate::model::event::{EventScope, GateSubject};
use crate::store::files;

/// `rewrites` is what the gates did to tracked files where they failed.
pub(super) async fn passes_in_users_tree(
    checkout: &UserCheckout,
    gates: &[Gate],
    rewrites: &[Difference],
) -> Result<bool> {
    let session = &checkout.session;
    let git = checkout.git();
    let _moving = checkout.branch.moving.lock().await;
    let is_unsafe = session.host().sandbox().is_some_and(|sandbox| !sandbox.can_try_users_tree());
    if is_unsafe || checkout.branch.is_own || !checkout.branch.is_checked_out().await? {
        return Ok(false);
    }
    let before = git.status().await?;
    let copies = Copies::of_edited_files(git, &before, session.repository.kept()).await?;
    let folder = GateFolder {
        directory: git.directory.clone(),
        environment: Vec::new(),
        scope: EventScope::default(),
        subject: GateSubject::Parent,
    };
    let verdict = folder.run_gates(session, gates).await;
    take_back_commits(git, &before).await?;
    let changed = undo_rewrites(git, &before, rewrites).await?;
    if !changed.is_empty() {
        session.warn(format!("{} changed while the gates were tried in your tree, and is left so", listed(changed)));
    }
    if let Some(note) = copies.keep_if_changed(git)? {
        session.warn(note);
    }
    Ok(verdict?.failure.is_none())
}

async fn take_back_commits(git: &Git, before: &Status) -> Result<()> {
    let head = git.head().await?;
    let moves = git.head_moves().await?;
    if head != before.head && history::is_known(&moves, &head) && git.current_branch().await? == before.branch {
        let kept = history::users_last_commit(&moves, &before.head).unwrap_or(&before.head);
        git.move_head(&head, kept, "take back a gate's commits").await?;
    }
    Ok(())
}

/// Returns the tracked files that were clean before, and are left changed.
async fn undo_rewrites(git: &Git, before: &Status, rewrites: &[Difference]) -> Result<Vec<String>> {
    let after = git.status_of_tracked().await?;
    let were_changed: HashSet<&String> = before.changes.iter().map(|change| &change.path).collect();
    let was_clean = |path: &String| !were_changed.contains(path);
    let mut changed: Vec<String> = after.changes.into_iter().map(|change| change.path).filter(was_clean).collect();
    let on_disk: HashMap<_, _> = git.versions_on_disk(&after.head.tree(), &changed).await?.into_iter().collect();
    let repeated = rewrites.iter().filter(|it| after.head == before.head && on_disk.get(&it.path) == Some(&it.to));
    let undone: Vec<Difference> = repeated.cloned().map(Difference::reversed).collect();
    git.apply(&undone).await?;
    let undone: HashSet<&String> = undone.iter().map(|difference| &difference.path).collect();
    changed.retain(|path| !undone.contains(path));
    Ok(changed)
}

/// Copies of the user's uncommitted files, of which git has none to give back after a formatter has run.
struct Copies {
    folder: PathBuf,
    stamps: Vec<(String, Option<String>)>,
}

impl Copies {
    async fn of_edited_files(git: &Git, status: &Status, folder: PathBuf) -> Result<Self> {
        const LARGEST: u64 = 1 << 20;
        let root = git.directory.clone();
        let paths: Vec<String> = status.changes.iter().map(|change| change.path.clone()).collect();
        off_thread(move || {
            let with_size = |path: String| {
                let metadata = root.join(os::path(&path)).metadata().ok()?;
                (metadata.is_file() && metadata.len() <= LARGEST).then_some((path, metadata.len()))
            };
            let (fitting, _) = within_the_cap(paths.into_iter().filter_map(with_size).collect());
            let mut stamps = Vec::new();
            for path in fitting {
                let file = root.join(os::path(&path));
                files::copy(&file, &folder.join(os::path(&path)))?;
                stamps.push((path, files::stamp(&file)));
            }
            Ok(Self { folder, stamps })
        })
        .await
    }

    /// Deletes the copies unless a file has changed, and then returns what the user should be told.
    fn keep_if_changed(self, git: &Git) -> Result<Option<String>> {
        let changed = self.stamps.iter().filter(|(path, stamp)| files::stamp(&git.file(path)) != *stamp);
        let changed = listed(changed.map(|(path, _)| path));
        if changed.is_empty() {
            files::remove(&self.folder)?;
            return Ok(None);
        }
        let folder = self.folder.display();
        Ok(Some(format!(
            "{changed} changed while the gates were tried in your tree; the earlier version is in {folder}"
        )))
    }
}
