//! Moving content between the files and the index.

use std::fs::File;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};

use super::handle::{Git, No};
use super::layout::Layout;
use super::status::Change;
use super::trees::Difference;
use crate::host::{links, off_thread, os};
use crate::model::ids::{Entry, TreeId, Treeish, Version};

/// A handle on an index of its own, which is deleted with this value.
pub struct ScratchIndex {
    pub git: Git,
    _folder: tempfile::TempDir,
}

/// Copies an index with its time, by which git knows which files it must read again.
pub(super) async fn copy(from: &Path, to: &Path) -> Result<()> {
    let (source, target) = (from.to_owned(), to.to_owned());
    let copied = off_thread(move || -> io::Result<()> {
        let modified = fs::metadata(&source)?.modified()?;
        fs::copy(&source, &target)?;
        File::options().write(true).open(&target)?.set_modified(modified)
    });
    copied.await.with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

impl Git {
    /// Stages by name, which spares `git add` a second walk of the whole tree.
    pub async fn stage<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Result<()> {
        let unstaged = changes.into_iter().filter(|change| change.is_unstaged);
        let (deleted, present): (Vec<&Change>, Vec<&Change>) = unstaged.partition(|change| change.is_deleted);
        self.run_on_paths(&["update-index", "--force-remove"], deleted.iter().map(|change| &change.path)).await?;
        self.stage_paths(present.iter().map(|change| &change.path)).await
    }

    pub async fn stage_paths(&self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        self.run_on_paths(&["update-index", "--add", "--remove", "--replace"], paths).await
    }

    /// Sets index entries and leaves the files alone.
    pub async fn set_entries(&self, entries: &[Entry]) -> Result<()> {
        let mut removed = Vec::new();
        let mut lines = String::new();
        for (path, version) in entries {
            match version {
                Some(Version { mode, id }) => lines += &format!("{mode} {id}\t{path}\0"),
                None => removed.push(path),
            }
        }
        self.run_on_paths(&["update-index", "--force-remove"], removed).await?;
        if !lines.is_empty() {
            self.feed(&["update-index", "--replace", "-z", "--index-info"], Some(&lines)).await?;
        }
        Ok(())
    }

    /// Gives these paths the version that HEAD has, in the index alone.
    pub async fn unstage<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Result<()> {
        self.set_entries(&changes.into_iter().map(Change::entry_in_head).collect::<Vec<_>>()).await
    }

    /// The entries of the index that match a pathspec, or all of them if none is given.
    pub async fn staged_entries(&self, pathspecs: &[String]) -> Result<Vec<Entry>> {
        let mut args = vec!["ls-files", "--stage", "-z", "--"];
        args.extend(pathspecs.iter().map(String::as_str));
        let parse = |record: &String| {
            let (header, path) = record.split_once('\t')?;
            let mut fields = header.split(' ');
            Some((path.to_owned(), Version::new(fields.next()?, fields.next()?)))
        };
        Ok(self.records(&args).await?.iter().filter_map(parse).collect())
    }

    /// A new index that holds `tree`.
    pub async fn scratch_index(&self, tree: &Treeish) -> Result<ScratchIndex> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let git = self.with_index(&folder.path().join("index")).with_setting("core.splitIndex=false");
        git.run(&["read-tree", tree]).await?;
        Ok(ScratchIndex { git, _folder: folder })
    }

    pub async fn copy_of_index(&self, layout: &Layout) -> Result<ScratchIndex> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let index = folder.path().join("index");
        let present = layout.git_directory.join("index");
        copy(&self.host.reachable(&present, &present), &index).await?;
        Ok(ScratchIndex { git: self.with_index(&index), _folder: folder })
    }

    /// Replaces the index of a private repository with the one in this file.
    pub async fn install_index(layout: &Layout, index: &Path) -> Result<()> {
        let installed = layout.git_directory.join("index");
        links::clear_the_way(&layout.root, &installed)?;
        links::clear_the_way(index.parent().unwrap_or(index), index)?;
        // Writing over a file makes ext4 flush it, and a new one costs nothing.
        let _ = fs::remove_file(&installed);
        copy(index, &installed).await
    }

    pub async fn refresh_index(&self) -> Result<()> {
        self.ask(&["update-index", "-q", "--refresh"], No::Quietly).await?;
        Ok(())
    }

    pub async fn write_tree(&self) -> Result<TreeId> {
        self.read(&["write-tree"]).await.map(TreeId::from_git)
    }

    /// Gives these paths their `to` version, in the index and on disk, and touches no others. Safe to repeat.
    pub async fn apply(&self, differences: &[Difference]) -> Result<()> {
        self.apply_and_stage(differences, &[]).await
    }

    /// Does what `apply` does, and gives the `staged` paths their `to` version in the index alone.
    pub async fn apply_and_stage(&self, differences: &[Difference], staged: &[Difference]) -> Result<()> {
        let entries: Vec<Entry> = differences.iter().chain(staged).map(|it| (it.path.clone(), it.to.clone())).collect();
        self.set_entries(&entries).await?;
        let (written, removed): (Vec<_>, Vec<_>) = differences.iter().partition(|it| it.to.is_some());
        self.remove_files(removed.iter().map(|it| &it.path)).await?;
        self.run_on_paths(&["checkout-index", "--force", "--index"], written.iter().map(|it| &it.path)).await
    }

    /// Removes files from the disk alone, and the folders that this leaves empty.
    pub async fn remove_files(&self, paths: impl IntoIterator<Item = &String>) -> Result<()> {
        let files: Vec<_> = paths.into_iter().map(|path| self.entry(path)).collect();
        if files.is_empty() {
            return Ok(());
        }
        let root = self.directory.clone();
        off_thread(move || files.iter().try_for_each(|file| remove_file(&root, file))).await
    }

    /// Makes the index and the tracked files match `tree`, whatever they held. Only for a private repository.
    pub async fn force_tree(&self, tree: &Treeish) -> Result<()> {
        self.run(&["read-tree", "--reset", "-u", tree]).await
    }
}

/// It never follows a link out of the tree at `root`.
fn remove_file(root: &Path, file: &Path) -> Result<()> {
    let folders: Vec<&Path> = file.ancestors().skip(1).take_while(|folder| *folder != root).collect();
    let is_file = fs::symlink_metadata(file).is_ok_and(|metadata| !metadata.is_dir());
    if !is_file || folders.iter().any(|folder| folder.is_symlink()) {
        return Ok(());
    }
    let mut removed = fs::remove_file(file);
    if let (Err(error), Some(folder)) = (&removed, folders.first())
        && error.kind() == io::ErrorKind::PermissionDenied
    {
        removed = os::open_to_owner(folder).and_then(|()| fs::remove_file(file));
    }
    removed.with_context(|| format!("cannot remove {}", file.display()))?;
    for folder in folders {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}
