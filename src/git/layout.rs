//! Where a repository keeps things, and whether it is fit to work in.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::handle::{Git, No};
use super::locks::LockWait;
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
const OPERATION_FILES: [(&str, &str); 4] =
    [("MERGE_HEAD", "merge"), ("rebase-merge", "rebase"), ("rebase-apply/applying", "am"), ("rebase-apply", "rebase")];
/// These operations are marked by a ref, which a reftable keeps in no file of that name.
const OPERATION_REFS: [(&str, &str); 2] = [("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];

impl Layout {
    /// Without a reftable, refs are plain files, which can be read without starting git.
    pub fn has_reftable(&self) -> bool {
        self.common_directory.join("reftable").exists()
    }

    /// A rebase detaches HEAD, and moves its branch only at the end.
    pub fn is_rebasing(&self, branch: &str) -> bool {
        ["rebase-merge/head-name", "rebase-apply/head-name"].iter().any(|file| {
            let name = std::fs::read_to_string(self.git_directory.join(file)).unwrap_or_default();
            name.trim_end().strip_prefix("refs/heads/") == Some(branch)
        })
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
        collect(&self.common_directory.join("reftable"), false, &mut found);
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
        if !output.status.success() {
            let reason = one_line(&String::from_utf8_lossy(&output.stderr));
            let halt = Halt::bad_input(format!("{place} is not in a git working tree ({reason})"));
            return Err(halt
                .hint("run this inside a repository, pass --repo-root, or make one with `git init`")
                .into());
        }
        let paths: Vec<PathBuf> = text.lines().map(|line| os::path(line).components().collect()).collect();
        // An older git prints the option that it does not know, as one line more.
        let Ok([root, git_directory, common_directory, hooks]) = <[PathBuf; 4]>::try_from(paths) else {
            return Err(Halt::bad_input("this git is too old").hint("install git 2.31 or later").into());
        };
        Ok(Layout { root, git_directory, common_directory, hooks })
    }

    /// The command, such as `merge`, that was begun in this working tree and not finished.
    pub async fn unfinished_operation(&self, layout: &Layout) -> Result<Option<&'static str>> {
        for (file, command) in OPERATION_FILES.into_iter().chain(OPERATION_REFS) {
            if layout.git_directory.join(file).exists() {
                return Ok(Some(command));
            }
        }
        for (reference, command) in OPERATION_REFS {
            if layout.has_reftable() && self.resolve(reference).await?.is_some() {
                return Ok(Some(command));
            }
        }
        Ok(None)
    }

    /// The name and address that commits will carry.
    pub async fn identity(&self) -> Result<String> {
        let ask = async |name| self.ask(&["var", name], No::Saying(&["identity unknown", "ident name"])).await;
        let (author, committer) = tokio::join!(ask("GIT_AUTHOR_IDENT"), ask("GIT_COMMITTER_IDENT"));
        let identity = committer?.and(author?).ok_or_else(|| {
            Halt::bad_input("git has no identity to commit with")
                .hint("git config --global user.name \"Your Name\" && git config --global user.email you@example.com")
        })?;
        Ok(identity.split_inclusive('>').next().unwrap_or_default().to_owned())
    }

    /// Refuses a repository in which a commit would go wrong.
    pub async fn check_ready(&self, layout: &Layout) -> Result<()> {
        if let Some(operation) = self.unfinished_operation(layout).await? {
            let halt = Halt::bad_input(format!("a git {operation} is in progress"));
            return Err(halt.hint(format!("finish it, or run `git {operation} --abort`")).into());
        }
        if self.resolve("HEAD").await?.is_none() {
            let halt = Halt::bad_input("the repository has no commit yet");
            return Err(halt.hint("make the first one: git add -A && git commit --allow-empty -m Start").into());
        }
        let lock = layout.git_directory.join("index.lock");
        let mut lock_wait = LockWait::new(&self.host, &self.directory);
        while lock.exists() {
            if !lock_wait.pause().await {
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
        self.run(&[operation, "--quit"]).await
    }
}
