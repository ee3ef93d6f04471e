//! Where a repository keeps things, and whether it is fit to work in.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Git;
use crate::formats::plain_text::one_line;
use crate::host::os;
use crate::model::halt::Halt;

#[derive(Clone, Debug)]
pub struct Layout {
    pub root: PathBuf,
    /// This working tree's own git folder.
    pub git_directory: PathBuf,
    pub common_directory: PathBuf,
    pub hooks: PathBuf,
}

/// The file that marks each unfinished operation, and its command.
const OPERATIONS: [(&str, &str); 6] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

impl Layout {
    pub fn unfinished_operation(&self) -> Option<&'static str> {
        OPERATIONS.into_iter().find(|(file, _)| self.git_directory.join(file).exists()).map(|(_, command)| command)
    }

    /// The lock files that a git killed during one of our steps can leave.
    pub fn lock_files(&self) -> Vec<PathBuf> {
        fn collect(directory: &Path, deep: bool, found: &mut Vec<PathBuf>) {
            for path in std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()) {
                if path.extension().is_some_and(|extension| extension == "lock") && path.is_file() {
                    found.push(path);
                } else if deep && path.is_dir() {
                    collect(&path, deep, found);
                }
            }
        }
        let mut found = Vec::new();
        collect(&self.git_directory, false, &mut found);
        collect(&self.common_directory.join("refs"), true, &mut found);
        found
    }
}

impl Git {
    pub async fn layout(&self) -> Result<Layout> {
        let place = self.directory.display();
        if !self.directory.is_dir() {
            return Err(Halt::bad_input(format!("{place} is not a folder")).hint("correct --repo-root").into());
        }
        let paths = ["--show-toplevel", "--git-dir", "--git-common-dir", "--git-path", "hooks"];
        let output = self.output(&[&["rev-parse", "--path-format=absolute"], &paths[..]].concat(), None).await?;
        let text = crate::formats::document::decode_lossless(&output.stdout);
        match <[PathBuf; 4]>::try_from(
            text.lines().map(|line| os::path(line).components().collect()).collect::<Vec<_>>(),
        ) {
            Ok([root, git_directory, common_directory, hooks]) if output.status.success() => {
                Ok(Layout { root, git_directory, common_directory, hooks })
            }
            _ if output.status.success() => {
                Err(Halt::bad_input("this git is too old").hint("install git 2.31 or later").into())
            }
            _ => {
                let reason = one_line(&String::from_utf8_lossy(&output.stderr));
                let halt = Halt::bad_input(format!("{place} is not in a git working tree ({reason})"));
                Err(halt.hint("run this inside a repository, pass --repo-root, or make one with `git init`").into())
            }
        }
    }

    /// The name and address that commits will carry.
    pub async fn identity(&self) -> Result<String> {
        let (author, committer) =
            tokio::join!(self.ask(&["var", "GIT_AUTHOR_IDENT"]), self.ask(&["var", "GIT_COMMITTER_IDENT"]));
        let identity = committer?.and(author?).ok_or_else(|| {
            Halt::bad_input("git has no identity to commit with")
                .hint("git config --global user.name \"Your Name\" && git config --global user.email you@example.com")
        })?;
        Ok(identity.split_inclusive('>').next().unwrap_or_default().to_owned())
    }

    /// Refuses a repository in which a commit would go wrong.
    pub async fn check_ready(&self, layout: &Layout) -> Result<()> {
        if let Some(operation) = layout.unfinished_operation() {
            let halt = Halt::bad_input(format!("a git {operation} is in progress"));
            return Err(halt.hint(format!("finish it, or run `git {operation} --abort`")).into());
        }
        if self.resolve("HEAD").await?.is_none() {
            let halt = Halt::bad_input("the repository has no commit yet");
            return Err(halt.hint("make the first one: git add -A && git commit --allow-empty -m Start").into());
        }
        let lock = layout.git_directory.join("index.lock");
        let mut tries = 0;
        while lock.exists() {
            if !super::wait_for_lock(".lock': File exists", &mut tries).await {
                let halt = Halt::failed(format!("{} exists, so git cannot commit", lock.display()));
                return Err(halt
                    .hint("wait for the git command that holds it; if there is none, delete the file")
                    .into());
            }
        }
        Ok(())
    }

    /// Forgets an operation that an agent began, and keeps the files as they are.
    pub async fn quit_operation(&self, operation: &str) -> Result<()> {
        self.read(&[operation, "--quit"]).await.map(drop)
    }

    pub async fn is_ignored(&self, path: &str) -> Result<bool> {
        Ok(self.ask(&["check-ignore", "-q", "--", path]).await?.is_some())
    }
}
