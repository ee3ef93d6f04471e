//! The user's working tree, with what is needed to act on it. The reaper has this much and no settings.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::git::{Git, Layout, records};
use crate::host::{Host, os, random_tag};
use crate::model::ids::CommitId;
use crate::record::Decisions;
use crate::store::{Store, files};

#[derive(Clone)]
pub struct Repository {
    pub host: Rc<Host>,
    pub git: Git,
    pub layout: Layout,
    pub store: Store,
}

impl Repository {
    pub async fn open(directory: &Path, state: Option<PathBuf>) -> Result<Self> {
        let host = Rc::new(Host::new());
        let layout = Git::new(host.clone(), directory).layout().await?;
        let git = Git::of_user(host.clone(), &layout.root, &layout.git_directory);
        Ok(Self { store: Store::new(&layout.git_directory, state), host, git, layout })
    }

    /// The branch that is checked out, unless HEAD is detached.
    ///
    /// This and `tip_of` are asked several times a task, so refs that are plain files are read without git.
    pub async fn current_branch(&self) -> Result<Option<String>> {
        match std::fs::read_to_string(self.layout.git_directory.join("HEAD")) {
            Ok(head) if !self.layout.has_reftable() => {
                Ok(head.trim_end().strip_prefix("ref: refs/heads/").map(str::to_owned))
            }
            _ => self.git.current_branch().await,
        }
    }

    /// The commit that a branch is on. With no branch, it is HEAD.
    pub async fn tip_of(&self, branch: Option<&str>) -> Result<CommitId> {
        let Some(branch) = branch else { return self.git.head().await };
        self.find_tip(branch).await?.with_context(|| format!("the branch {branch} has no commit, or has been deleted"))
    }

    /// The commit that a branch is on, if there is such a branch.
    pub async fn find_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        let reference = format!("refs/heads/{branch}");
        let text = std::fs::read_to_string(self.layout.common_directory.join(os::path(&reference))).unwrap_or_default();
        let id = text.trim_end();
        if id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Some(CommitId::new(id)));
        }
        Ok(self.git.resolve(&reference).await?.map(CommitId::new))
    }

    /// The commit that a remote's branch was on when it was last fetched.
    pub async fn fetched_tip(&self, remote: &str, branch: &str) -> Result<Option<CommitId>> {
        Ok(self.git.resolve(&format!("refs/remotes/{remote}/{branch}")).await?.map(CommitId::new))
    }

    /// What the user has decided, in this clone or in the record of any branch.
    pub async fn decisions(&self) -> Result<Decisions> {
        let mut decisions = self.store.decisions()?;
        records::all(&self.git).await?.iter().for_each(|stored| decisions.take_in(&stored.record.decisions));
        Ok(decisions)
    }

    pub async fn head(&self) -> Result<CommitId> {
        self.tip_of(self.current_branch().await?.as_deref()).await
    }

    /// Hides files of ours from `git status` and from an agent's `git add -A`. Each path is a prefix.
    pub fn exclude(&self, prefixes: &[String]) -> Result<()> {
        let path = self.layout.common_directory.join("info/exclude");
        let present = String::from_utf8_lossy(&files::read_optional(&path)?.unwrap_or_default()).into_owned();
        let mut missing = String::new();
        for pattern in prefixes.iter().map(|prefix| pattern_for(prefix)) {
            if present.lines().all(|line| line != pattern) {
                missing += &format!("{pattern}\n");
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let gap = if present.is_empty() || present.ends_with('\n') { "" } else { "\n" };
        let appended = files::open_for_append(&path).and_then(|mut file| write!(file, "{gap}{missing}"));
        appended.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Copies a file of the working tree that is about to be replaced, and says where to.
    pub fn keep_copy(&self, path: &str) -> Result<PathBuf> {
        let file = self.git.file(path);
        let copy = self.kept().join(file.file_name().unwrap_or_default());
        files::copy(&file, &copy)?;
        Ok(copy)
    }

    /// A new name for a folder of things that cannot be parked on a ref.
    pub fn kept(&self) -> PathBuf {
        self.store.kept().join(random_tag())
    }
}

/// The ignore pattern for every path that begins with `prefix`.
fn pattern_for(prefix: &str) -> String {
    let mut pattern = String::from("/");
    for character in prefix.chars() {
        if "*?[\\ ".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern + "*"
}
