//! Taking work out of a tree. Nothing is discarded, only parked.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::formats::plain_text::one_line;
use crate::git::{Difference, Git};
use crate::kernel::workspace::Workspace;
use crate::model::event::Event;

/// Work on a ref under `refs/agentic-loop/parked/`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parked {
    pub reference: String,
}

impl Parked {
    /// `None` when the tree holds nothing that `base` does not.
    pub(crate) async fn new(git: &Git, tree: &str, base: &str, message: &str) -> Result<Option<Self>> {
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
        let survey = self.reconcile().await?;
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

    pub(crate) async fn park_tree(&self, tree: &str, why: &str) -> Result<Option<Parked>> {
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
        self.undo(self.git.differences(&tree, &target).await?, &target).await?;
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
            self.undo(differences, tree).await?;
        }
        Ok(paths)
    }

    /// `differences` lead to `target`.
    pub(crate) async fn undo(&mut self, mut differences: Vec<Difference>, target: &str) -> Result<()> {
        let (main, git) = (self.session().repository.git.clone(), self.git.clone());
        for note in self.reconcile().await?.park_inside_submodules(&main, &git).await? {
            self.warn(note);
        }
        differences.retain(|it| !self.site.custody.borrow().is_bookkeeping(&it.path));
        self.git.apply(&differences).await?;
        self.git.follow_gitlinks(&differences).await?;
        self.surveyed = None;
        if differences.iter().any(|difference| difference.path.ends_with(".gitignore")) {
            Box::pin(self.revert_to(target, "hidden by the attempt's own ignore rules")).await?;
        }
        // What is left differs from HEAD only as earlier work did, and that was not staged.
        let staged = self.reconcile().await?.work.iter().filter(|change| change.is_staged());
        git.set_entries(staged.map(|change| (change.path.as_str(), change.in_head.as_ref()))).await?;
        self.surveyed = None;
        Ok(())
    }

    /// After a conflict: parks the work and moves to the tip of the branch. `restart` makes the stage to go on
    /// with from words on where the work went, and is recorded first, so that a crash cannot land an empty tree.
    pub async fn begin_again<S: Serialize>(&mut self, alone: bool, restart: impl FnOnce(&str) -> S) -> Result<S> {
        let parked = self.park("conflict").await?;
        let stage =
            restart(&parked.map_or(String::new(), |it| format!("You can read it with `git show {}`.", it.reference)));
        self.keep_stage(&stage)?;
        self.start_over(alone).await.map(|()| stage)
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
}
