//! Private worktrees: made once for each worker and reused, so that build caches stay warm.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;

use crate::formats::digest::hex_digest;
use crate::formats::plain_text::clip_start;
use crate::git::Git;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::ownership::GateArtifacts;
use crate::kernel::gate::Gate;
use crate::kernel::session::repository::Repository;
use crate::kernel::workspace::Workspace;
use crate::model::halt::Halt;
use crate::store::values;
use crate::store::{self, files};

/// The worktrees that exist or were about to, so that any later process can remove them.
pub(crate) fn registry(repository: &Repository) -> PathBuf {
    repository.store.tree.join("worktrees.json")
}

/// Outside the repository: tools search upward for their config, and agents treat `.git` as off limits.
fn directory_for(repository: &Repository, worker: usize) -> Result<PathBuf> {
    let project = &hex_digest(repository.layout.git_directory.as_os_str().as_encoded_bytes())[22..];
    let homes = [store::user_directory(), Some(repository.store.tree.clone())];
    let home = homes
        .into_iter()
        .flatten()
        .map(|home| home.join("worktrees"))
        .find(|home| !home.starts_with(&repository.layout.root) && std::fs::create_dir_all(home).is_ok());
    let home = home.unwrap_or(repository.store.tree.join("worktrees"));
    std::fs::create_dir_all(&home)?;
    Ok(dunce::canonicalize(home)?.join(format!("agentic-{project}-{worker}")))
}

impl Workspace {
    pub(crate) async fn in_new_worktree(site: Rc<UserCheckout>, worker: usize) -> Result<Self> {
        let repository = &site.session.repository;
        let directory = directory_for(repository, worker)?;
        let mut known: Vec<PathBuf> = values::load(&registry(repository))?.unwrap_or_default();
        known.push(directory.clone());
        values::save(&registry(repository), &known)?;
        let tip = repository.head().await?;
        {
            // git reads every worktree's files while it adds one, and trips over another that is half made.
            let _moving = site.moving.lock().await;
            Git::remove_worktree(&repository.layout.common_directory, &directory)?;
            repository.git.add_worktree(&directory, &tip).await?;
        }
        // Hook managers keep their scripts in an ignored folder, which a worktree lacks.
        let git = repository
            .git
            .in_directory(&directory)
            .with_setting(format!("core.hooksPath={}", repository.layout.hooks.display()));
        let layout = git.layout().await?;
        let mut workspace = Self::new(site.clone(), git, layout, worker, GateArtifacts::new());
        workspace.check_out(&tip, &tip).await?;
        workspace.assignment.base = tip;
        workspace.set_up().await?;
        Ok(workspace)
    }

    async fn set_up(&mut self) -> Result<()> {
        let site = self.site.clone();
        let (worktrees, main) = (&site.session.settings.parallel, &site.session.repository.git);
        if worktrees.copy.is_empty() && worktrees.setup.is_none() {
            return Ok(());
        }
        self.before_command().await?;
        for path in &worktrees.copy {
            match files::stamp(&main.file(path)) {
                Some(_) => files::copy(&main.file(path), &self.git.file(path))?,
                None => self.warn(format!("`parallel.copy` names {path}, which does not exist")),
            }
        }
        if let Some(command) = &worktrees.setup {
            let run = self.run_gate(&Gate::shell("setup", command)).await?;
            if !run.passed {
                let halt = Halt::needs_person(format!(
                    "`parallel.setup` failed in a new worktree:\n{}",
                    clip_start(&run.output, 1500)
                ));
                return Err(halt.hint("correct the command; it runs at the root of a fresh checkout").into());
            }
        }
        self.reconcile().await.map(drop)
    }

    /// Puts a private worktree on `commit` with the files of `tree`, and the user's copy of the bookkeeping.
    pub(crate) async fn check_out(&mut self, commit: &str, tree: &str) -> Result<()> {
        self.git.point_head(None, commit).await?;
        self.set_files(tree).await?;
        let site = self.site.clone();
        let bookkeeping = site.custody.borrow().bookkeeping.clone();
        // Shelved work may hold the agent's tick, which a copy would wipe out.
        let has_own = |path: &String| commit != tree && site.committed_bookkeeping.contains(path);
        for path in bookkeeping.iter().filter(|path| !has_own(path)) {
            self.copy_bookkeeping(path)?;
        }
        Ok(())
    }

    /// Brings a private worktree's copy of a bookkeeping file up to date.
    pub fn copy_bookkeeping(&self, path: &str) -> Result<()> {
        if self.is_private() {
            match files::read_optional(&self.session().repository.git.file(path))? {
                Some(bytes) => files::create(&self.git.file(path), |file| std::fs::write(file, &bytes))?,
                None => files::remove(&self.git.file(path))?,
            }
        }
        Ok(())
    }

    pub(crate) async fn set_files(&mut self, tree: &str) -> Result<()> {
        self.surveyed = None;
        self.git.force_tree(tree).await?;
        self.follow_submodules().await
    }

    pub(crate) async fn follow_submodules(&self) -> Result<()> {
        self.git.mirror_submodules(&self.session().repository.git, self.session().settings.agents.idle_timeout).await
    }
}
