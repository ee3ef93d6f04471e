//! Where private repositories live, and the record by which any later process can remove them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::formats::digest::hex_digest;
use crate::host::sandbox::{Kind, box_of, login, sidecar_of};
use crate::host::{off_thread, random_tag};
use crate::kernel::checkout::artifacts::GateArtifacts;
use crate::kernel::session::repository::Repository;
use crate::places::cache::Cache;
use crate::places::label::Label;
use crate::store::{self, files, values};

fn record(repository: &Repository) -> PathBuf {
    repository.store.tree.join("worktrees.json")
}

/// The folders that exist or were about to. Those of the earliest versions are linked worktrees.
pub fn registered(repository: &Repository) -> Result<Vec<PathBuf>> {
    Ok(values::load(&record(repository))?.unwrap_or_default())
}

/// What the folders of all this project's private repositories begin with.
///
/// They are outside the user's tree: tools search upward for their config, and agents treat `.git` as off limits.
pub fn common_prefix(repository: &Repository) -> Result<PathBuf> {
    let is_usable = |home: &PathBuf| !home.starts_with(&repository.layout.root) && fs::create_dir_all(home).is_ok();
    let home = store::user_directory().map(|home| home.join("worktrees")).filter(is_usable);
    let home = home.unwrap_or_else(|| repository.store.tree.join("worktrees"));
    let real_home = fs::create_dir_all(&home).and_then(|()| dunce::canonicalize(&home));
    let real_home = real_home.with_context(|| format!("cannot make {}", home.display()))?;
    Ok(real_home.join(format!("agentic-{}-", project_name(repository))))
}

fn project_name(repository: &Repository) -> String {
    hex_digest(repository.layout.git_directory.as_os_str().as_encoded_bytes())[22..].to_owned()
}

/// Where they wait for the next run. It offers only those that were filled as this process would fill them: inside the
/// sandbox, or outside.
pub fn cache(repository: &Repository) -> Cache {
    let home = store::user_directory().filter(|home| !home.starts_with(&repository.layout.root));
    let folder = home.unwrap_or_else(|| repository.store.tree.clone()).join("places").join(project_name(repository));
    Cache::new(folder, repository.host.sandbox().is_some())
}

/// A file that is as old as a workspace's last set-up. A gate checkout has none.
pub fn prepared_marker(directory: &Path) -> PathBuf {
    sidecar_of(directory).join("prepared")
}

/// Sees to it that the hand-back removes this folder.
pub fn note(repository: &Repository, directory: &Path) -> Result<()> {
    let mut known = registered(repository)?;
    if !known.iter().any(|folder| folder == directory) {
        known.push(directory.to_owned());
        values::save_latest(&record(repository), &known)?;
    }
    Ok(())
}

/// Records a folder of this name, and makes it anew and empty.
pub(super) async fn register(repository: &Repository, name: &str) -> Result<PathBuf> {
    let mut directory = common_prefix(repository)?.into_os_string();
    directory.push(name);
    let directory = PathBuf::from(directory);
    note(repository, &directory)?;
    // What cannot be removed has been moved aside, and `remove_all` will have more to say if it happens again.
    let _left = remove(repository, &directory).await?;
    for folder in [&directory, &sidecar_of(&directory)] {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    Ok(directory)
}

/// Moves the private repositories that the run has labelled as sound to the cache. Their work must have been saved.
pub async fn put_away(repository: &Repository) -> Result<()> {
    let prefix = common_prefix(repository)?.to_string_lossy().into_owned();
    for directory in registered(repository)? {
        let Some(label) = Label::detach(&directory)? else { continue };
        let Some(name) = directory.to_string_lossy().strip_prefix(&prefix).map(str::to_owned) else { continue };
        let (cache, sandbox) = (cache(repository), repository.host.sandbox().as_deref().cloned());
        if let Err(error) = off_thread(move || cache.put_away(&name, &directory, label, sandbox.as_ref())).await {
            tracing::debug!("not keeping a place: {error:#}");
        }
    }
    Ok(())
}

/// Brings the cache within its bounds, and returns what the user should be told.
pub async fn trim_cache(repository: &Repository) -> Option<String> {
    let cache = cache(repository);
    let error = off_thread(move || cache.remove_abandoned().and(cache.trim())).await.err()?;
    Some(format!("{error:#}; delete it yourself"))
}

/// Removes every private repository, and returns what the user should be told.
pub async fn remove_all(repository: &Repository) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for directory in registered(repository)? {
        notes.extend(remove(repository, &directory).await?);
    }
    files::remove(&record(repository))?;
    Ok(notes)
}

/// Removes one, however damaged it is. Returns what the user should be told.
async fn remove(repository: &Repository, directory: &Path) -> Result<Vec<String>> {
    let Some(name) = directory.file_name() else { return Ok(Vec::new()) };
    files::remove(&GateArtifacts::file(&repository.store, Some(directory)))?;
    Label::detach(directory)?;
    // A linked worktree also has a folder in the user's repository.
    let linked = repository.layout.common_directory.join("worktrees");
    files::remove(&linked.join(name))?;
    let _ = fs::remove_dir(linked);
    if let Some(sandbox) = repository.host.sandbox() {
        // An agent may have renewed its token a moment before the loop was killed.
        for kind in [Kind::Agent, Kind::Reader] {
            let _ = login::keep(&sandbox, directory, kind, true);
        }
    }
    // The marker goes first, or after a kill a half-removed workspace would be searched for an agent's files.
    let folders = [sidecar_of(directory), directory.to_owned(), box_of(directory)];
    Ok(off_thread(move || folders.iter().filter_map(|folder| remove_or_move_aside(folder)).collect()).await)
}

/// A container can leave files that belong to root. They must stop neither this run nor the next.
fn remove_or_move_aside(folder: &Path) -> Option<String> {
    let error = files::remove(folder).err()?;
    let aside = folder.with_added_extension(format!("left-{}", random_tag()));
    let left = if fs::rename(folder, &aside).is_ok() { &aside } else { folder };
    Some(format!("{} could not be removed ({}); delete it yourself", left.display(), error.root_cause()))
}
