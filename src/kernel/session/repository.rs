//! The user's working tree, with what is needed to act on it. The reaper has this much and no settings.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::git::{Git, Layout};
use crate::host::Host;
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
        let git = Git::new(host.clone(), &layout.root);
        Ok(Self { store: Store::new(&layout.git_directory, state), host, git, layout })
    }

    /// The commit at HEAD. It is asked for several times a task, so a plain branch file is read directly.
    pub async fn head(&self) -> Result<String> {
        let read = |path: PathBuf| std::fs::read_to_string(path).ok().map(|text| text.trim().to_owned());
        let direct = read(self.layout.git_directory.join("HEAD"))
            .and_then(|head| read(self.layout.common_directory.join(head.strip_prefix("ref: ")?)))
            .filter(|id| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        match direct {
            Some(commit) => Ok(commit),
            None => self.git.head().await,
        }
    }

    /// Hides files of ours from `git status` and an agent's `git add -A`. Each path is a prefix.
    pub fn exclude(&self, prefixes: &[String]) -> Result<()> {
        let path = self.layout.common_directory.join("info/exclude");
        let present = String::from_utf8_lossy(&files::read_optional(&path)?.unwrap_or_default()).into_owned();
        let escape = |prefix: &String| -> String {
            prefix.chars().flat_map(|c| ["*?[\\ ".contains(c).then_some('\\'), Some(c)]).flatten().collect()
        };
        let patterns = prefixes.iter().map(|prefix| format!("/{}*", escape(prefix)));
        let missing: String =
            patterns.filter(|it| present.lines().all(|line| line != it)).map(|it| it + "\n").collect();
        if missing.is_empty() {
            return Ok(());
        }
        let gap = if present.is_empty() || present.ends_with('\n') { "" } else { "\n" };
        let appended = files::open_for_append(&path).and_then(|mut file| write!(file, "{gap}{missing}"));
        appended.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Copies a file of the working tree that is about to be replaced, and says where to.
    pub fn keep_copy(&self, path: &str) -> Result<PathBuf> {
        let copy = self.kept().join(self.git.file(path).file_name().unwrap_or_default());
        files::copy(&self.git.file(path), &copy).map(|()| copy)
    }

    /// Where things go that cannot be parked on a ref.
    pub fn kept(&self) -> PathBuf {
        self.store.tree.join("kept").join(crate::host::random_tag())
    }
}
