//! What earlier builds have left in a gate checkout.
//!
//! `make` keeps using an object whose source has been deleted, so such a tree would pass here and fail in a fresh clone.

use std::path::Path;

use anyhow::Result;

use super::Gate;
use crate::ecosystems;
use crate::ecosystems::description::Contents;
use crate::git::Git;
use crate::host::off_thread;
use crate::store::files;

/// Whether each of the gates runs only tools that never use the product of a file that is gone.
pub(super) fn notice_deletions(gates: &[Gate]) -> bool {
    gates.iter().all(|gate| ecosystems::notices_deletions(&gate.display(Path::new("."))))
}

/// Deletes what git does not track, apart from installed dependencies and the `copied` paths. Says whether there was any.
pub(super) async fn remove(git: &Git, copied: &[String]) -> Result<bool> {
    let is_kept = |entry: &str| {
        let folder = git.entry(entry);
        ecosystems::tool_folder(&folder) == Some(Contents::Installed)
            || copied.iter().any(|path| git.entry(path) == folder)
    };
    let untracked = git.untracked_entries().await?;
    let products = untracked.iter().map(|entry| entry.trim_end_matches('/')).filter(|entry| !is_kept(entry));
    let products: Vec<_> = products.map(|entry| git.entry(entry)).collect();
    let has_any = !products.is_empty();
    off_thread(move || products.iter().try_for_each(|product| files::remove(product))).await?;
    Ok(has_any)
}
