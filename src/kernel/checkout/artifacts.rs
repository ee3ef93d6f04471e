//! Untracked files that gates or the set-up made. They stay out of commits until something else changes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::ownership::{Facts, FileOwnership, Owner};
use crate::git::Git;
use crate::store::{Store, files, values};

/// The stamp of each such file in one workspace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct GateArtifacts(BTreeMap<String, Option<String>>);

/// A CLI rewrites these as it starts, and the loop puts them back. So only their content tells whether they have changed.
fn is_rewritten_by_engines(path: &str) -> bool {
    ["opencode.json", "opencode.jsonc", ".qwen/settings.json"].iter().any(|name| path.ends_with(name))
}

impl GateArtifacts {
    /// Where those of a private workspace are stored, or with `None` those of the user's tree.
    pub fn file(store: &Store, private: Option<&Path>) -> PathBuf {
        let name = private.and_then(Path::file_name).map_or("here".into(), |name| name.to_string_lossy());
        store.tree.join("products").join(format!("{name}.json"))
    }

    pub fn load(store: &Store, private: Option<&Path>) -> Result<Self> {
        Ok(values::load(&Self::file(store, private))?.unwrap_or_default())
    }

    pub fn insert(&mut self, git: &Git, path: &str) {
        let mark = if is_rewritten_by_engines(path) { files::fingerprint } else { files::stamp };
        self.0.insert(path.to_owned(), mark(&git.entry(path)));
    }

    /// Whether a gate made this path, whatever has happened to it since.
    pub fn names(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Looks at the file, and asks the ownership whose it is.
    pub fn owner(&self, ownership: &FileOwnership, git: &Git, path: &str, is_committed: bool) -> Owner {
        let file = git.entry(path);
        let is_artifact = self.0.get(path).is_some_and(|mark| {
            *mark == files::stamp(&file) || (is_rewritten_by_engines(path) && *mark == files::fingerprint(&file))
        });
        ownership.owner(path, Facts { is_committed, is_artifact, modified: files::modified(&file) })
    }
}
