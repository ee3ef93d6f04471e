//! Git LFS in the sandbox, where a private repository may read the user's large files and must store its own apart.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail};
use ring::digest;

use super::handle::{Git, No};
use super::layout::Layout;
use crate::host::{off_thread, os};
use crate::model::ids::CommitId;

/// Lets a new private repository read the user's `storage`, and returns the place for its own.
pub(super) fn borrow(layout: &Layout, storage: &Path) -> Result<PathBuf> {
    if storage.exists() {
        // Git LFS looks in the `lfs` folder beside each object store that git borrows.
        let borrowed = layout.git_directory.join("borrowed");
        fs::create_dir_all(borrowed.join("objects"))?;
        os::symlink(storage, &borrowed.join("lfs"))?;
        let mut alternates = File::options().append(true).open(layout.git_directory.join("objects/info/alternates"))?;
        alternates.write_all(&[borrowed.join("objects").as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    }
    Ok(layout.git_directory.join("lfs"))
}

/// Copies the large files that only the `private` repository has to the user's.
pub(super) async fn bring_home(user: &Git, private: &Git) -> Result<()> {
    let objects = private.file(".git/lfs/objects");
    if !private.is_sandboxed() || !objects.is_dir() {
        return Ok(());
    }
    let home = storage(user).await?.join("objects");
    let copied = off_thread(move || copy_missing(&objects, &home)).await;
    copied.with_context(|| format!("cannot copy the large files of {}", private.directory.display()))
}

async fn storage(user: &Git) -> Result<PathBuf> {
    let stated = user.ask(&["config", "--get", "lfs.storage"], No::Quietly).await?;
    Ok(user.layout().await?.common_directory.join(os::path(stated.as_deref().unwrap_or("lfs"))))
}

/// Does what the `pre-push` hook of Git LFS would, when hooks are skipped.
pub(super) async fn push(user: &Git, remote: &str, commit: &CommitId) -> Result<()> {
    if user.skips_hooks() && storage(user).await?.join("objects").exists() {
        let pushed = user.supervise(&["lfs", "push", "--", remote, commit], None, None).await?;
        if !pushed.end.succeeded() {
            bail!("`git lfs push` {}: {}", pushed.end.words(), pushed.output.trim());
        }
    }
    Ok(())
}

fn copy_missing(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_missing(&entry.path(), &target)?;
        } else if entry.file_type()?.is_file() && !target.exists() {
            copy_if_genuine(&entry.path(), &target)?;
        }
    }
    Ok(())
}

/// A large file is named by the digest of its content. A false one would pass for the real one ever after.
fn copy_if_genuine(source: &Path, target: &Path) -> io::Result<()> {
    let mut file = File::open(source)?;
    let mut context = digest::Context::new(&digest::SHA256);
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = file.read(&mut buffer)? {
        context.update(&buffer[..count]);
    }
    let name: String = context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    if target.ends_with(&name) {
        let temporary = target.with_extension("part");
        fs::create_dir_all(target.parent().unwrap_or(target))?;
        fs::copy(source, &temporary)?;
        fs::rename(&temporary, target)?;
    }
    Ok(())
}
