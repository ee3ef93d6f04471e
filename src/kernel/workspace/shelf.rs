//! Unfinished work as a tree object, while its files are disturbed or gone, and how it is taken up again.

use anyhow::Result;

use crate::formats::plain_text::{clip_start, listed, one_line};
use crate::kernel::checkout::ownership::{self, FileOwnership, GateArtifacts};
use crate::kernel::session::repository::Repository;
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::assignment::{Assignment, Location};
use crate::kernel::workspace::reconcile::Survey;
use crate::kernel::workspace::rollback::Parked;
use crate::store::values;

/// Keeps shelved work from git's garbage collection.
pub(crate) fn reference(assignment: &Assignment) -> String {
    format!("refs/agentic-loop/shelf/{}", assignment.step)
}

/// Shelves the work in a worktree that is about to be removed. Returns what the user should be told.
pub(crate) async fn rescue(
    repository: &Repository,
    custody: &FileOwnership,
    assignment: &mut Assignment,
) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    if let Location::Worktree(directory) = assignment.location.clone() {
        let git = repository.git.in_directory(&directory);
        let products: GateArtifacts =
            values::load(&ownership::products_file(&repository.store, Some(&directory)))?.unwrap_or_default();
        let snapshot = async {
            let survey = Survey::of(git.status().await?, &git, custody, &products, true);
            repository.git.keep_submodule_commits(&git).await?;
            notes = survey.park_inside_submodules(&repository.git, &git).await?;
            survey.tree_with_bookkeeping(&git, custody).await
        };
        let tree = snapshot.await;
        if tree.is_err() {
            assignment.stage = serde_json::Value::Null;
            if directory.exists() {
                let kept = directory.with_extension(format!("kept-{}", crate::host::random_tag()));
                std::fs::rename(&directory, &kept)?;
                notes.push(format!(
                    "git cannot read the worktree for \"{}\"; its files are in {}",
                    assignment.task.title,
                    kept.display()
                ));
            }
        }
        assignment.location = Location::Shelf(tree.unwrap_or(assignment.base.clone()));
        assignment.save(&repository.store)?;
    }
    if let Location::Shelf(tree) = &assignment.location {
        let message = format!("Unfinished: {}", one_line(&assignment.task.title));
        let commit = repository.git.commit_aside(tree, &assignment.base, &message).await?;
        repository.git.set_reference(&reference(assignment), &commit).await?;
    }
    Ok(notes)
}

impl Workspace {
    /// Records that the work is `tree` on top of `base`, so that the files can be disturbed.
    pub(crate) fn shelve(&mut self, base: &str, tree: &str) -> Result<()> {
        (self.assignment.base, self.assignment.location) = (base.to_owned(), Location::Shelf(tree.to_owned()));
        self.save()
    }

    pub(crate) fn unshelve(&mut self) -> Result<()> {
        self.assignment.location = self.own_location();
        self.save()
    }

    /// Clears the workspace for other work. `adopt` brings the assignment back.
    pub(crate) async fn suspend(&mut self) -> Result<Assignment> {
        let (git, site, base) = (self.git.clone(), self.site.clone(), self.assignment.base.clone());
        let custody = site.custody.borrow().clone();
        let tree = self.reconcile().await?.tree_with_bookkeeping(&git, &custody).await?;
        self.shelve(&base, &tree)?;
        self.undo(self.git.differences(&tree, &base).await?, &base).await?;
        Ok(self.assignment.clone())
    }

    /// Takes up an assignment that was begun earlier, wherever its work is.
    pub(crate) async fn adopt(&mut self, assignment: Assignment) -> Result<()> {
        let main = &self.session().repository.git;
        let landed =
            if assignment.judged.is_some() { main.find_step(&assignment.base, &assignment.step).await? } else { None };
        (self.assignment, self.landed, self.is_adopted, self.surveyed) = (assignment, landed, true, None);
        let base = self.assignment.base.clone();
        match self.assignment.location.clone() {
            _ if self.landed.is_some() && self.is_private() => {}
            Location::Shelf(tree) if self.is_private() => self.check_out(&base, &tree).await?,
            Location::Shelf(tree) if self.landed.is_none() => self.carry_over(&base, &tree).await?,
            // Commits made since are the user's, and must be accepted before an agent's are folded.
            Location::Here if self.landed.is_none() => drop(self.reconcile().await?),
            _ => {}
        }
        self.unshelve()
    }

    /// Merges shelved work into the user's tree, whose branch may have moved since.
    async fn carry_over(&mut self, old_base: &str, tree: &str) -> Result<()> {
        let head = self.git.head().await?;
        self.assignment.base.clone_from(&head);
        self.revert_to(&head, "left by an interrupted step").await?;
        let mut differences = self.git.differences(old_base, tree).await?;
        differences.retain(|it| !self.site.custody.borrow().is_bookkeeping(&it.path));
        let hidden = self.git.hidden_in_the_way(&differences).await?;
        let work = self
            .git
            .tree_with_entries(old_base, &differences.into_iter().map(|it| (it.path, it.to)).collect::<Vec<_>>())
            .await?;
        let (git, _scratch) = self.git.on_scratch_index(&head).await?;
        git.refresh_index().await?;
        let merged = match hidden.is_empty() {
            true => git.merge_trees(old_base, &head, &work).await?,
            false => Err(format!("it would overwrite {}", listed(hidden))),
        };
        self.surveyed = None;
        if let Err(conflict) = merged {
            self.restore().await?;
            let parked =
                Parked::new(&self.git, &work, old_base, &format!("Parked: {} (conflict)", self.task().title)).await?;
            let recover = parked.map_or(String::new(), |parked| format!("; recover it with `{}`", parked.recover()));
            self.warn(format!(
                "earlier work on this task no longer applies and is begun again ({}){recover}",
                clip_start(&one_line(&conflict), 200)
            ));
            self.assignment.stage = serde_json::Value::Null;
        }
        Ok(())
    }
}
