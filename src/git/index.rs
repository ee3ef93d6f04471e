//! Moving content between files, the index and trees.

use std::fs;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Change, Git};
use crate::formats::document::encode_lossless;

/// A path's mode and content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub mode: String,
    pub id: String,
}

impl Version {
    pub(super) fn new(mode: &str, id: &str) -> Option<Self> {
        (mode != "000000").then(|| Self { mode: mode.to_owned(), id: id.to_owned() })
    }

    pub fn is_gitlink(&self) -> bool {
        self.mode == "160000"
    }
}

#[derive(Clone, Debug)]
pub struct Difference {
    pub path: String,
    pub from: Option<Version>,
    pub to: Option<Version>,
}

fn nul_separated<'a>(paths: impl IntoIterator<Item = &'a str>) -> String {
    paths.into_iter().flat_map(|path| [path, "\0"]).collect()
}

impl Git {
    /// Stages by name, which spares `git add` a second walk of the whole tree.
    pub async fn stage<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Result<()> {
        let unstaged = changes.into_iter().filter(|change| change.is_unstaged);
        let (deleted, present): (Vec<&Change>, Vec<&Change>) = unstaged.partition(|change| change.is_deleted);
        if !deleted.is_empty() {
            let paths = nul_separated(deleted.iter().map(|change| change.path.as_str()));
            self.feed(&["update-index", "--force-remove", "-z", "--stdin"], Some(&paths)).await?;
        }
        self.stage_paths(present.iter().map(|change| change.path.as_str())).await
    }

    pub async fn stage_paths<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let paths = nul_separated(paths);
        if !paths.is_empty() {
            self.feed(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], Some(&paths)).await?;
        }
        Ok(())
    }

    /// Sets index entries and leaves the files alone.
    pub async fn set_entries<'a>(
        &self,
        entries: impl IntoIterator<Item = (&'a str, Option<&'a Version>)>,
    ) -> Result<()> {
        let (removed, set): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(_, version)| version.is_none());
        if !removed.is_empty() {
            let paths = nul_separated(removed.iter().map(|(path, _)| *path));
            self.feed(&["update-index", "--force-remove", "-z", "--stdin"], Some(&paths)).await?;
        }
        let line =
            |(path, version): &(&str, Option<&Version>)| version.map(|it| format!("{} {}\t{path}\0", it.mode, it.id));
        if !set.is_empty() {
            let lines: String = set.iter().filter_map(line).collect();
            self.feed(&["update-index", "--replace", "-z", "--index-info"], Some(&lines)).await?;
        }
        Ok(())
    }

    /// A handle whose index holds `tree` and lives as long as the returned folder.
    pub async fn on_scratch_index(&self, tree: &str) -> Result<(Self, tempfile::TempDir)> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let git = self.with_index(&scratch.path().join("index")).with_setting("core.splitIndex=false");
        git.read(&["read-tree", tree]).await?;
        Ok((git, scratch))
    }

    pub fn on_copy_of_index(&self, layout: &super::Layout) -> Result<(Self, tempfile::TempDir)> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        fs::copy(layout.git_directory.join("index"), scratch.path().join("index"))
            .context("cannot copy git's index")?;
        Ok((self.with_index(&scratch.path().join("index")), scratch))
    }

    pub async fn refresh_index(&self) -> Result<()> {
        self.ask(&["update-index", "-q", "--refresh"]).await.map(drop)
    }

    pub async fn tree_with_entries(&self, tree: &str, entries: &[(String, Option<Version>)]) -> Result<String> {
        let (git, _scratch) = self.on_scratch_index(tree).await?;
        git.set_entries(entries.iter().map(|(path, version)| (path.as_str(), version.as_ref()))).await?;
        git.write_tree().await
    }

    /// Stores these files as git would commit them on top of `head`.
    pub async fn versions_on_disk(&self, head: &str, paths: &[String]) -> Result<Vec<(String, Option<Version>)>> {
        let files: Vec<&str> = paths.iter().map(String::as_str).filter(|path| !self.file(path).is_dir()).collect();
        let mut listing = String::new();
        if !files.is_empty() {
            let (git, _scratch) = self.on_scratch_index(head).await?;
            git.stage_paths(files).await?;
            listing = git.feed(&["ls-files", "--stage", "-z"], None).await?;
        }
        let entries = || listing.split('\0').filter_map(|entry| entry.split_once('\t'));
        let version = |path: &String| {
            let mut fields = entries().find(|(_, own)| own == path)?.0.split(' ');
            Version::new(fields.next()?, fields.next()?)
        };
        Ok(paths.iter().map(|path| (path.clone(), version(path))).collect())
    }

    pub async fn write_tree(&self) -> Result<String> {
        self.read(&["write-tree"]).await
    }

    pub async fn differences(&self, from: &str, to: &str) -> Result<Vec<Difference>> {
        let output = self.feed(&["diff-tree", "-r", "-z", "--raw", "--no-renames", from, to], None).await?;
        let fields: Vec<&str> = output.split('\0').collect();
        let parse = |[header, path]: &[&str; 2]| match header.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
        {
            [from_mode, to_mode, from_id, to_id, _] => Some(Difference {
                path: (*path).to_owned(),
                from: Version::new(from_mode, from_id),
                to: Version::new(to_mode, to_id),
            }),
            _ => None,
        };
        Ok(fields.as_chunks().0.iter().filter_map(parse).collect())
    }

    /// Gives these paths their `to` version, in the index and on disk, and touches no others. Safe to repeat.
    pub async fn apply(&self, differences: &[Difference]) -> Result<()> {
        self.set_entries(differences.iter().map(|it| (it.path.as_str(), it.to.as_ref()))).await?;
        for removed in differences.iter().filter(|it| it.to.is_none()) {
            self.remove_file(&removed.path)?;
        }
        let written = nul_separated(differences.iter().filter(|it| it.to.is_some()).map(|it| it.path.as_str()));
        if !written.is_empty() {
            self.feed(&["checkout-index", "--force", "--index", "-z", "--stdin"], Some(&written)).await?;
        }
        Ok(())
    }

    /// Also removes the folders that this leaves empty. Never follows a link out of the tree.
    fn remove_file(&self, path: &str) -> Result<()> {
        let file = self.file(path);
        let folders = || file.ancestors().skip(1).take_while(|folder| *folder != self.directory);
        if !folders().any(|folder| folder.is_symlink()) && fs::symlink_metadata(&file).is_ok_and(|it| !it.is_dir()) {
            fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
            let _ = folders().try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    /// Makes the index and the tracked files match `tree`. Only for a private worktree.
    pub async fn force_tree(&self, tree: &str) -> Result<()> {
        self.read(&["read-tree", "--reset", "-u", tree]).await.map(drop)
    }

    /// Merges what changed from `base` to `other` into the index and the files, which must hold `ours`.
    /// On a conflict it returns git's account and leaves the markers to the caller.
    pub async fn merge_trees(&self, base: &str, ours: &str, other: &str) -> Result<Result<String, String>> {
        let output = self.output(&["merge-recursive", base, "--", ours, other], None).await?;
        if output.status.success() {
            return Ok(Ok(self.write_tree().await?));
        }
        Ok(Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned()))
    }

    /// What `tree` holds apart from the `except` paths, in a form fit for comparing.
    pub async fn listing_without(&self, tree: &str, except: &[String]) -> Result<String> {
        // Naming each folder above an excepted path opens just those folders.
        let folders = except.iter().flat_map(|path| path.match_indices('/').map(move |(at, _)| &path[..=at]));
        let args: Vec<&str> =
            ["--literal-pathspecs", "ls-tree", "-z", tree, "--", "."].into_iter().chain(folders).collect();
        let listing = self.feed(&args, None).await?;
        let is_judged =
            |entry: &&str| entry.split_once('\t').is_some_and(|(_, path)| !except.iter().any(|it| it == path));
        Ok(nul_separated(listing.split('\0').filter(is_judged)))
    }

    /// The file as a checkout of `revision` would write it.
    pub async fn file_at(&self, revision: &str, path: &str) -> Result<Option<Vec<u8>>> {
        let content = self.feed(&["cat-file", "--filters", &format!("{revision}:{path}")], None).await;
        Ok(content.ok().map(|text| encode_lossless(&text).into_owned()))
    }

    pub async fn patch(&self, from: &str, to: &str) -> Result<String> {
        self.read(&["diff-tree", "-r", "-M", "--stat", "--patch", "--no-color", from, to]).await
    }
}
