//! Reading, comparing and composing trees.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};

use super::handle::{Git, No, failure};
use super::objects::{FOLDER, Listing, Objects, line_of};
use crate::model::ids::{CommitId, Entry, TreeId, Treeish, Version};

/// A path that differs between two trees.
#[derive(Clone, Debug)]
pub struct Difference {
    pub path: String,
    pub from: Option<Version>,
    pub to: Option<Version>,
}

impl Difference {
    pub fn reversed(self) -> Self {
        Self { path: self.path, from: self.to, to: self.from }
    }
}

impl Git {
    /// The files that differ, in the order of their paths.
    pub async fn differences(&self, from: &Treeish, to: &Treeish) -> Result<Vec<Difference>> {
        if from == to {
            return Ok(Vec::new());
        }
        let objects = Objects::of(self);
        let mut differences = Vec::new();
        let mut folders = vec![(String::new(), Some(from.to_string()), Some(to.to_string()))];
        while let Some((folder, from, to)) = folders.pop() {
            let (mut from, mut to) = (objects.listing(from.as_deref()).await?, objects.listing(to.as_deref()).await?);
            let names = from.keys().chain(to.keys()).filter(|name| from.get(*name) != to.get(*name));
            for name in names.cloned().collect::<BTreeSet<String>>() {
                let (path, from, to) = (format!("{folder}{name}"), from.remove(&name), to.remove(&name));
                if name.ends_with('/') {
                    folders.push((path, from.map(|it| it.id), to.map(|it| it.id)));
                } else {
                    differences.push(Difference { path, from, to });
                }
            }
        }
        differences.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(differences)
    }

    /// Whether the repository has the tree and all that is in it.
    pub async fn has_whole_tree(&self, tree: &Treeish) -> Result<bool> {
        let args = ["rev-list", "--objects", "--quiet", "--missing=allow-promisor", &format!("{tree}^{{tree}}"), "--"];
        let is_missing = No::Saying(&["bad revision", "bad object", "bad tree object", "missing ", "Could not read"]);
        Ok(self.ask(&args, is_missing).await?.is_some())
    }

    /// The id of the tree that `revision` has, such as a commit or its parent.
    pub async fn tree_of(&self, revision: &str) -> Result<TreeId> {
        let found = Objects::of(self).look_up(&format!("{revision}^{{tree}}"), "tree").await?;
        Ok(TreeId::from_git(found.with_context(|| format!("git has no tree for {revision}"))?.0))
    }

    /// The version that `tree` has at `path`.
    pub async fn version_in(&self, tree: &Treeish, path: &str) -> Result<Option<Version>> {
        let objects = Objects::of(self);
        let mut found = Version::new(FOLDER, tree);
        for name in path.split_inclusive('/') {
            found = objects.listing(found.as_ref().map(|folder| folder.id.as_str())).await?.remove(name);
        }
        Ok(found)
    }

    pub async fn entries_of(&self, tree: &Treeish) -> Result<Vec<Entry>> {
        let parse = |record: &String| {
            let (header, path) = record.split_once('\t')?;
            let [mode, _kind, id] = header.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some((path.to_owned(), Version::new(mode, id)))
        };
        Ok(self.records(&["ls-tree", "-r", "-z", tree]).await?.iter().filter_map(parse).collect())
    }

    /// Writes `tree` with these entries changed. A file takes the place of a folder, and the other way round.
    pub async fn tree_with_entries(&self, tree: &Treeish, entries: &[Entry]) -> Result<TreeId> {
        if entries.is_empty() {
            return self.tree_of(tree).await;
        }
        let objects = Objects::of(self);
        let entries = entries.iter().map(|(path, version)| (path.as_str(), version.as_ref())).collect();
        objects.write_tree(&with_entries(&objects, Some(tree), entries).await?).await
    }

    /// Stores these files as git would commit them on top of `tree`, whatever it is told to ignore or overlook.
    pub async fn versions_on_disk(&self, tree: &Treeish, paths: &[String]) -> Result<Vec<Entry>> {
        let files: Vec<&String> = paths.iter().filter(|path| !self.file(path).is_dir()).collect();
        let mut versions = HashMap::new();
        if !files.is_empty() {
            let scratch = self.scratch_index(tree).await?;
            scratch.git.stage_paths(files).await?;
            versions.extend(scratch.git.staged_entries(&[]).await?);
        }
        Ok(paths.iter().map(|path| (path.clone(), versions.get(path).cloned().flatten())).collect())
    }

    /// What `tree` holds apart from the `except` paths, in a form fit for comparing. Keys are made of it, and stored.
    pub async fn listing_without(&self, tree: &Treeish, except: &[String]) -> Result<String> {
        let objects = Objects::of(self);
        let mut listing = String::new();
        let mut pending = Vec::from_iter(Version::new(FOLDER, tree).map(|root| (String::new(), root)));
        while let Some((path, version)) = pending.pop() {
            // Only the folders above an excepted path are opened.
            if path.is_empty() || (path.ends_with('/') && except.iter().any(|it| it.starts_with(&path))) {
                let inside = objects.listing(Some(&version.id)).await?.into_iter().rev();
                pending.extend(inside.map(|(name, version)| (format!("{path}{name}"), version)));
            } else if !except.contains(&path) {
                listing += &line_of(&path, &version);
            }
        }
        Ok(listing)
    }

    /// The file as a checkout of `commit` would write it.
    pub async fn file_at(&self, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
        self.file_in(&commit.tree(), path).await
    }

    pub async fn file_in(&self, tree: &Treeish, path: &str) -> Result<Option<Vec<u8>>> {
        let args = ["cat-file", "--filters", &format!("{tree}:{path}")];
        let output = self.output(&args, None).await?;
        if output.status.success() {
            return Ok(Some(output.stdout));
        }
        // A missing file fails as a broken filter does. `ls-tree` tells the two apart.
        let entry = self.read(&["--literal-pathspecs", "ls-tree", tree, "--", path]).await?;
        if entry.is_empty() { Ok(None) } else { Err(failure(&args, &output)) }
    }

    pub async fn patch(&self, from: &Treeish, to: &Treeish) -> Result<String> {
        self.read(&["diff-tree", "-r", "-M", "--stat", "--patch", "--no-color", from, to]).await
    }
}

/// The folders that lead to `path`, outermost first.
pub(super) fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// The paths of `entries` start in the folder that `tree` is.
async fn with_entries(
    objects: &Objects<'_>,
    tree: Option<&str>,
    entries: Vec<(&str, Option<&Version>)>,
) -> Result<Listing> {
    let mut listing = objects.listing(tree).await?;
    let mut folders: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (path, version) in entries {
        match (path.find('/'), version) {
            (Some(at), _) => folders.entry(&path[..=at]).or_default().push((&path[at + 1..], version)),
            (None, None) => drop(listing.remove(path)),
            (None, Some(version)) => {
                listing.remove(&format!("{path}/"));
                listing.insert(path.to_owned(), version.clone());
            }
        }
    }
    for (folder, entries) in folders {
        let before = listing.remove(folder).map(|version| version.id);
        let inside = Box::pin(with_entries(objects, before.as_deref(), entries)).await?;
        if !inside.is_empty() {
            let id = objects.write_tree(&inside).await?.to_string();
            listing.remove(folder.trim_end_matches('/'));
            listing.insert(folder.to_owned(), Version { mode: FOLDER.into(), id });
        }
    }
    Ok(listing)
}
