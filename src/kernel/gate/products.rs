//! Removes what earlier trees have left in a gate checkout, where it could sway the verdict on the next.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::Gate;
use crate::ecosystems;
use crate::ecosystems::description::{Contents, Maker};
use crate::ecosystems::project::Project;
use crate::git::Git;
use crate::host::off_thread;
use crate::places::{sifting, warm_folders};
use crate::store::files;

/// Whether each of the gates runs only tools that never use the product of a file that is gone.
pub(super) fn notice_deletions(gates: &[Gate]) -> bool {
    gates.iter().all(|gate| ecosystems::notices_deletions(&gate.display(Path::new("."))))
}

/// Deletes what git does not track, apart from installed dependencies and the `copied` paths. Says whether there was any.
///
/// `make` keeps using an object whose source has been deleted, so such a tree would pass here and fail in a fresh clone.
pub(super) async fn remove(git: &Git, copied: &[String]) -> Result<bool> {
    let mut products = untracked(git, copied).await?;
    products.retain(|path| !is_installed(path));
    let (root, has_any) = (git.directory.clone(), !products.is_empty());
    off_thread(move || products.iter().try_for_each(|product| remove_own_builds(&root, product))).await?;
    Ok(has_any)
}

/// What a seed would bring is built from no source of the project's, and so may stay.
fn remove_own_builds(root: &Path, product: &Path) -> Result<()> {
    let kind = ecosystems::warm_folder(product).filter(|_| sifting::is_plain_folder(root, product));
    let Some(seeding) = kind.and_then(|kind| kind.seeding.as_ref()) else { return files::remove(product) };
    let parts = (seeding.parts)(product, &Project(root));
    let kept: HashSet<&Path> = parts.iter().map(PathBuf::as_path).collect();
    if parts.is_empty() {
        files::remove(product)
    } else {
        sifting::keep_only(product, &parts, &|it| kept.contains(it)).map(drop)
    }
}

/// Deletes the installed dependencies. Says whether there were any.
///
/// Many installers leave a package in place when the manifest no longer names it. A folder that was copied from the
/// user's tree goes too, since the set-up may have installed into it. The next set-up copies it again.
pub(super) async fn remove_installs(git: &Git) -> Result<bool> {
    let mut folders = untracked(git, &[]).await?;
    folders.retain(|path| is_installed(path));
    let beside = warm_folders::in_sidecar(&git.directory).into_iter();
    folders.extend(beside.filter(|(_, kind)| kind.maker == Maker::Installer).map(|(folder, _)| folder));
    remove_all(folders).await
}

/// Deletes the untracked files that were written after `since`. Says whether there were any.
pub(super) async fn remove_written_since(git: &Git, since: SystemTime) -> Result<bool> {
    let paths = untracked(git, &[]).await?;
    let is_spared = |folder: &Path| warm_folders::is_filled_by(Maker::StrictBuild, folder);
    let search = move || paths.iter().flat_map(|path| sifting::written_since(path, since, &is_spared)).collect();
    remove_all(off_thread(search).await).await
}

fn is_installed(path: &Path) -> bool {
    ecosystems::tool_folder(path) == Some(Contents::Installed)
}

async fn untracked(git: &Git, except: &[String]) -> Result<Vec<PathBuf>> {
    let entries = git.untracked_entries().await?;
    let paths = entries.iter().map(|entry| git.entry(entry.trim_end_matches('/')));
    Ok(paths.filter(|path| except.iter().all(|other| git.entry(other) != *path)).collect())
}

async fn remove_all(paths: Vec<PathBuf>) -> Result<bool> {
    off_thread(move || paths.iter().try_for_each(|path| files::remove(path)).map(|()| !paths.is_empty())).await
}
