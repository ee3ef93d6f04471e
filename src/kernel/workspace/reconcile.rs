//! Finds what an agent or a command did to a tree, and undoes what it had no right to do.

use anyhow::Result;

use crate::formats::plain_text::listed;
use crate::git::{Change, Git, Status};
use crate::kernel::checkout::ownership::{self, FileOwnership, GateArtifacts};
use crate::kernel::workspace::Workspace;
use crate::store::files;
use crate::store::values;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub head: String,
    /// The work in hand.
    pub work: Vec<Change>,
    /// Bookkeeping, the user's files, products and generated files.
    pub rest: Vec<Change>,
}

/// What has happened in a workspace since it was last surveyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LastWriter {
    Nobody,
    Agent,
    /// A gate, or the set-up command.
    Command,
}

impl Survey {
    pub(crate) fn of(
        status: Status,
        git: &Git,
        custody: &FileOwnership,
        products: &GateArtifacts,
        is_private: bool,
    ) -> Self {
        let is_work = |change: &Change| {
            let path = &change.path;
            let is_the_users = !is_private && custody.is_the_users(git, path, change.in_head.as_ref());
            let is_product = change.in_head.is_none() && ownership::is_product(products, git, path);
            !(is_the_users || is_product || custody.is_generated(path) || custody.is_bookkeeping(path))
        };
        let (work, rest) = status.changes.into_iter().partition(is_work);
        Self { head: status.head, work, rest }
    }

    /// No tree can hold what is uncommitted inside a submodule. Returns what the user should be told.
    pub(crate) async fn park_inside_submodules(&self, main: &Git, git: &Git) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for Change { path, .. } in self.work.iter().filter(|change| change.is_dirty_submodule) {
            let reference = format!("refs/agentic-loop/parked/{}", crate::host::random_tag());
            main.park_submodule_changes(git, path, &reference).await?;
            notes.push(format!(
                "changes inside the submodule {path} are parked; `git stash apply {reference}` there brings them back"
            ));
        }
        Ok(notes)
    }

    /// The bookkeeping goes along, since it may hold the agent's tick.
    pub(crate) async fn tree_with_bookkeeping(&self, git: &Git, custody: &FileOwnership) -> Result<String> {
        let bookkeeping = self.rest.iter().filter(|change| custody.is_bookkeeping(&change.path));
        self.tree_with(git, self.work.iter().chain(bookkeeping)).await
    }

    /// Writes HEAD plus `changes` as a tree, through a scratch index.
    pub(crate) async fn tree_with<'a>(&self, git: &Git, changes: impl Iterator<Item = &'a Change>) -> Result<String> {
        let changes: Vec<&Change> = changes.filter(|change| !change.is_repository).collect();
        let (git, _scratch) = git.on_scratch_index(&self.head).await?;
        let (present, gone): (Vec<&Change>, Vec<&Change>) = changes
            .into_iter()
            .partition(|change| !change.is_deleted && files::stamp(&git.file(&change.path)).is_some());
        git.set_entries(gone.iter().map(|change| (change.path.as_str(), None))).await?;
        git.stage_paths(present.iter().map(|change| change.path.as_str())).await?;
        git.write_tree().await
    }
}

impl Workspace {
    /// The work in hand. The answer is kept until something else runs in the workspace.
    pub async fn reconcile(&mut self) -> Result<&Survey> {
        let survey = match self.surveyed.take() {
            Some(survey) => survey,
            None => self.take_survey().await?,
        };
        Ok(self.surveyed.insert(survey))
    }

    async fn take_survey(&mut self) -> Result<Survey> {
        let visitor = std::mem::replace(&mut self.visitor, LastWriter::Nobody);
        if let Some(operation) = self.layout.unfinished_operation().filter(|_| visitor == LastWriter::Agent) {
            self.warn(format!("the agent left a git {operation} unfinished; its files are taken as they are"));
            self.git.quit_operation(operation).await?;
        }
        let mut status = self.git.status().await?;
        let moved_head = self.settle_head(&status, visitor).await?;
        if moved_head | self.protect_user_files(&status, visitor, moved_head).await? {
            status = self.git.status().await?;
        }
        if visitor == LastWriter::Command {
            self.note_products(&status)?;
        }
        let mut survey = Survey::of(status, &self.git, &self.site.custody.borrow(), &self.products, self.is_private());
        self.set_nested_repositories_apart(&mut survey).await?;
        // A tree only names a submodule's commit. Other workers, a parked ref and the branch need the commit itself.
        if self.is_private() && survey.work.iter().any(Change::is_submodule) {
            self.session().repository.git.keep_submodule_commits(&self.git).await?;
        }
        Ok(survey)
    }

    /// Takes back commits that must not stand, keeping their content. Says whether it changed anything.
    async fn settle_head(&mut self, status: &Status, visitor: LastWriter) -> Result<bool> {
        let branch = if self.is_private() { None } else { self.site.custody.borrow().branch.clone() };
        let base = self.assignment.base.clone();
        if status.branch != branch {
            if visitor != LastWriter::Agent {
                return Err(crate::kernel::checkout::branch::switched(branch.as_deref()).into());
            }
            self.warn("the agent switched branches; its changes are taken back to where the run began");
            self.git.point_head(branch.as_deref(), &base).await?;
            self.git.move_head(&self.git.head().await?, &base, "take back").await?;
            return Ok(true);
        }
        if status.head == base {
            return Ok(false);
        }
        if visitor == LastWriter::Agent && !self.git.is_ancestor(&base, &status.head).await? {
            self.warn("the agent rewrote history; the commits are put back, and its files are taken as they are");
            return self.git.move_head(&status.head, &base, "take back").await;
        }
        if visitor == LastWriter::Agent
            && (self.assignment.is_verified || self.has_swept_user_files(&status.head).await?)
        {
            return self.git.move_head(&status.head, &base, "fold the agent's commits").await;
        }
        (self.assignment.base, self.assignment.start) = (status.head.clone(), None);
        self.accepted_commits |= visitor != LastWriter::Command;
        self.save()?;
        Ok(false)
    }

    pub(crate) async fn has_swept_user_files(&self, head: &str) -> Result<bool> {
        if self.is_private() {
            return Ok(false);
        }
        let committed = self.git.differences(&self.assignment.base, head).await?;
        Ok(committed.iter().any(|it| self.site.custody.borrow().is_the_users(&self.git, &it.path, it.from.as_ref())))
    }

    /// Puts the user's files back, noting those that an agent changed. Says whether it changed anything.
    async fn protect_user_files(&mut self, status: &Status, visitor: LastWriter, is_stale: bool) -> Result<bool> {
        if self.is_private() {
            return Ok(false);
        }
        let site = self.site.clone();
        let repository = &site.session.repository;
        let changed = site.custody.borrow().changed_user_files(repository);
        if !changed.is_empty() {
            let versions = self.git.versions_on_disk(&status.head, &changed).await?;
            if visitor == LastWriter::Agent {
                self.assignment.user_files.retain(|(path, _)| !changed.contains(path));
                self.assignment.user_files.extend(versions);
                self.save()?;
            } else {
                let tree = self.git.tree_with_entries(&status.head, &versions).await?;
                self.park_tree(&tree, "changes to the user's uncommitted files").await?;
            }
            let lost = site.custody.borrow_mut().restore_user_files(repository, &changed)?;
            self.warn(format!(
                "restored your uncommitted {}",
                listed(changed.iter().filter(|path| !lost.contains(path)))
            ));
            if !lost.is_empty() {
                self.warn(format!("{} changed, and no copy is kept of folders and very large files", listed(lost)));
            }
        }
        let fresh = if is_stale || !changed.is_empty() { Some(self.git.status().await?) } else { None };
        let repairs = site.custody.borrow().user_index_repairs(&self.git, fresh.as_ref().unwrap_or(status));
        self.git.set_entries(repairs.iter().map(|(path, version)| (path.as_str(), version.as_ref()))).await?;
        Ok(!changed.is_empty() || !repairs.is_empty())
    }

    fn note_products(&mut self, status: &Status) -> Result<()> {
        let custody = self.site.custody.borrow();
        let is_new = |change: &&Change| {
            let path = &change.path;
            let is_the_users = !self.is_private() && custody.is_the_users(&self.git, path, None);
            change.is_untracked()
                && !self.untracked_work.contains(path)
                && !is_the_users
                && !custody.is_bookkeeping(path)
        };
        let products: GateArtifacts = status
            .changes
            .iter()
            .filter(is_new)
            .map(|it| (it.path.clone(), files::stamp(&self.git.file(&it.path))))
            .collect();
        drop(custody);
        if products != self.products {
            let unseen: Vec<&String> = products.keys().filter(|path| !self.products.contains_key(*path)).collect();
            if !unseen.is_empty() && !self.is_private() {
                self.warn(format!(
                    "a gate made {}; what gates make is not committed, so add it to .gitignore or commit it",
                    listed(unseen)
                ));
            }
            values::save(
                &ownership::products_file(self.store(), self.is_private().then_some(&self.git.directory)),
                &products,
            )?;
            self.products = products;
        }
        Ok(())
    }

    /// A nested repository cannot be committed, so under verification it must not sway the gates either.
    async fn set_nested_repositories_apart(&mut self, survey: &mut Survey) -> Result<()> {
        let is_new_link = |change: &Change| change.in_head.is_none() && change.is_submodule();
        if !survey.work.iter().any(|change| change.is_repository || is_new_link(change)) {
            return Ok(());
        }
        let declared = self.git.submodules().await?;
        let is_nested = |it: &mut Change| {
            it.is_repository || (is_new_link(it) && declared.iter().all(|(_, path)| *path != it.path))
        };
        let nested: Vec<Change> = survey.work.extract_if(.., is_nested).collect();
        self.git.set_entries(nested.iter().filter(|it| it.is_staged()).map(|it| (it.path.as_str(), None))).await?;
        for Change { path, .. } in nested {
            if self.assignment.is_verified {
                let kept = self.session().repository.kept().join(crate::host::os::path(&path));
                files::copy(&self.git.file(&path), &kept)?;
                files::remove(&self.git.file(&path))?;
                self.warn(format!(
                    "{path} is a git repository and not a submodule; it was moved to {}",
                    kept.display()
                ));
            } else {
                self.warn(format!("{path} is a git repository and not a submodule; it is not committed"));
                self.products.insert(path.clone(), files::stamp(&self.git.file(&path)));
            }
        }
        Ok(())
    }
}
