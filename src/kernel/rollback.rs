//! Putting work aside and taking it up again. Nothing is discarded, only parked.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::assignment::{Assignment, Location};
use super::workspace::Workspace;
use crate::formats::plain_text::{clip_start, one_line};
use crate::git::{Difference, Git};
use crate::model::event::Event;

/// Work on a ref under `refs/agentic-loop/parked/`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parked {
    pub reference: String,
}

impl Parked {
    /// `None` when the tree holds nothing that `base` does not.
    pub(super) async fn new(git: &Git, tree: &str, base: &str, message: &str) -> Result<Option<Self>> {
        if git.differences(base, tree).await?.is_empty() {
            return Ok(None);
        }
        let commit = git.commit_aside(tree, base, &one_line(message)).await?;
        let reference = format!("refs/agentic-loop/parked/{}", crate::git::short(&commit));
        git.set_reference(&reference, &commit).await?;
        Ok(Some(Self { reference }))
    }

    pub fn recover(&self) -> String {
        format!("git cherry-pick -n {}", self.reference)
    }
}

impl Workspace {
    /// The work in hand, as a tree.
    pub async fn snapshot(&mut self) -> Result<String> {
        let git = self.git.clone();
        let survey = self.survey().await?;
        if survey.work.is_empty() {
            return Ok(survey.head.clone());
        }
        survey.tree_with(&git, survey.work.iter()).await
    }

    /// The work in hand as a patch, of bounded size.
    pub async fn patch(&mut self) -> Result<String> {
        let tree = self.snapshot().await?;
        let patch = self.git.patch(&self.assignment.base, &tree).await?;
        Ok(crate::formats::plain_text::clip(&crate::formats::document::readable(&patch), 60_000).into_owned())
    }

    /// Copies the work to a ref and leaves it in place.
    pub async fn park(&mut self, why: &str) -> Result<Option<Parked>> {
        let mut tree = self.snapshot().await?;
        if !self.assignment.user_files.is_empty() {
            tree = self.git.tree_with_entries(&tree, &self.assignment.user_files).await?;
        }
        if let Some(start) = &self.assignment.start
            && self.git.differences(start, &tree).await?.is_empty()
        {
            return Ok(None);
        }
        self.park_tree(&tree, why).await
    }

    pub(super) async fn park_tree(&self, tree: &str, why: &str) -> Result<Option<Parked>> {
        let message = self.session().secrets.mask(&format!("Parked: {} ({why})", self.task().title)).into_owned();
        let parked = Parked::new(&self.git, tree, &self.assignment.base, &message).await?;
        if let Some(parked) = &parked {
            self.emit(Event::Parked { reference: parked.reference.clone(), recover: parked.recover() });
        }
        Ok(parked)
    }

    /// Undoes the work in hand, which the caller has parked. Safe to repeat.
    pub async fn restore(&mut self) -> Result<()> {
        let target = self.assignment.start.clone().unwrap_or(self.assignment.base.clone());
        let tree = self.snapshot().await?;
        self.undo(self.git.differences(&tree, &target).await?).await?;
        self.assignment.user_files.clear();
        self.save()
    }

    /// Parks and undoes what changed since `snapshot` gave `tree`, and names the paths.
    pub async fn revert_to(&mut self, tree: &str, why: &str) -> Result<Vec<String>> {
        let now = self.snapshot().await?;
        let differences = if now == tree { Vec::new() } else { self.git.differences(&now, tree).await? };
        let paths: Vec<String> = differences.iter().map(|difference| difference.path.clone()).collect();
        if !paths.is_empty() {
            self.park_tree(&now, why).await?;
            self.undo(differences).await?;
        }
        Ok(paths)
    }

    async fn undo(&mut self, mut differences: Vec<Difference>) -> Result<()> {
        let (main, git) = (self.session().repository.git.clone(), self.git.clone());
        for note in self.survey().await?.park_inside_submodules(&main, &git).await? {
            self.warn(note);
        }
        differences.retain(|it| !self.site.custody.borrow().is_bookkeeping(&it.path));
        self.git.apply(&differences).await?;
        self.git.follow_gitlinks(&differences).await?;
        self.surveyed = None;
        // What is left differs from HEAD only as earlier work did, and that was not staged.
        let staged = self.survey().await?.work.iter().filter(|change| change.is_staged());
        git.set_entries(staged.map(|change| (change.path.as_str(), change.in_head.as_ref()))).await?;
        self.surveyed = None;
        Ok(())
    }

    /// Drops the work in hand, which the caller has parked, and moves to the tip of the branch.
    /// With `alone`, nobody else lands anything until this workspace has.
    pub async fn start_over(&mut self, alone: bool) -> Result<()> {
        self.restore().await?;
        if alone && self.right_of_way.is_none() {
            self.right_of_way = Some(self.site.queue.close_to_others().await);
        }
        if self.is_private() {
            let tip = self.session().repository.head().await?;
            self.shelve(&tip, &tip)?;
            self.check_out(&tip, &tip).await?;
            self.unshelve()?;
        }
        Ok(())
    }

    /// Records that the work is `tree` on top of `base`, so that the files can be disturbed.
    pub(super) fn shelve(&mut self, base: &str, tree: &str) -> Result<()> {
        (self.assignment.base, self.assignment.location) = (base.to_owned(), Location::Shelf(tree.to_owned()));
        self.save()
    }

    pub(super) fn unshelve(&mut self) -> Result<()> {
        self.assignment.location = self.own_location();
        self.save()
    }

    /// Clears the workspace for other work. `adopt` brings the assignment back.
    pub(super) async fn suspend(&mut self) -> Result<Assignment> {
        let (git, site, base) = (self.git.clone(), self.site.clone(), self.assignment.base.clone());
        let custody = site.custody.borrow().clone();
        let tree = self.survey().await?.tree_with_bookkeeping(&git, &custody).await?;
        self.shelve(&base, &tree)?;
        self.undo(self.git.differences(&tree, &base).await?).await?;
        Ok(self.assignment.clone())
    }

    /// Takes up an assignment that was begun earlier, wherever its work is.
    pub(super) async fn adopt(&mut self, assignment: Assignment) -> Result<()> {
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
            Location::Here if self.landed.is_none() => drop(self.survey().await?),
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
        let work = self
            .git
            .tree_with_entries(old_base, &differences.into_iter().map(|it| (it.path, it.to)).collect::<Vec<_>>())
            .await?;
        let (git, _scratch) = self.git.on_scratch_index(&head).await?;
        git.refresh_index().await?;
        let merged = git.merge_trees(old_base, &head, &work).await?;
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
