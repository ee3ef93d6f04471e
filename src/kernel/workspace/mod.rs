//! A place where one piece of work happens: the user's working tree, or a private worktree.

pub mod assignment;
pub mod reconcile;
pub mod rollback;
pub mod shelf;

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::git::{Git, Layout};
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::agent::{self, Answer, Call};
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::ownership::GateArtifacts;
use crate::kernel::session::Session;
use crate::kernel::workspace::assignment::{Assignment, Location};
use crate::kernel::workspace::reconcile::{LastWriter, Survey};
use crate::model::event::{Event, EventScope};
use crate::model::ledger::Ledger;
use crate::model::role::{Access, Role};
use crate::model::task::Task;
use crate::store::Store;

pub struct Workspace {
    pub site: Rc<UserCheckout>,
    pub git: Git,
    pub(crate) layout: Layout,
    /// From 1.
    pub(crate) worker: usize,
    pub(crate) assignment: Assignment,
    /// Whether an earlier process began this assignment.
    pub is_adopted: bool,
    /// The commit, if an earlier process landed the work and died before it could say so.
    pub(crate) landed: Option<(String, String)>,
    pub(crate) products: GateArtifacts,
    pub(crate) surveyed: Option<Survey>,
    pub(crate) visitor: LastWriter,
    /// Whether the last agent made commits that stand, as they do without verification.
    pub(crate) accepted_commits: bool,
    /// Untracked files that were there before the command now running, and so are not its products.
    pub(crate) untracked_work: HashSet<String>,
    /// Whether finished work is lying uncommitted in the user's tree.
    pub(crate) has_leftovers: bool,
    /// The new files that commits have passed over, so that each is named once.
    pub(crate) left_out: HashSet<String>,
    /// What each gate printed, while someone collects that.
    pub(crate) gate_outputs: Option<Vec<(String, crate::kernel::gate::GateRun)>>,
    /// Keeps others out of the merge queue, so that the next landing cannot conflict.
    pub(crate) right_of_way: Option<tokio::sync::OwnedMutexGuard<()>>,
}

impl Workspace {
    pub(crate) fn new(
        site: Rc<UserCheckout>,
        git: Git,
        layout: Layout,
        worker: usize,
        products: GateArtifacts,
    ) -> Self {
        let assignment = fresh_assignment(&site.session, Task::default(), String::new(), true, Location::Here);
        Self {
            site,
            git,
            layout,
            worker,
            assignment,
            is_adopted: false,
            landed: None,
            products,
            surveyed: None,
            visitor: LastWriter::Nobody,
            accepted_commits: false,
            untracked_work: HashSet::new(),
            has_leftovers: false,
            left_out: HashSet::new(),
            gate_outputs: None,
            right_of_way: None,
        }
    }

    pub fn session(&self) -> &Session {
        &self.site.session
    }

    pub fn store(&self) -> &Store {
        &self.session().repository.store
    }

    pub fn is_private(&self) -> bool {
        self.git.directory != self.session().repository.git.directory
    }

    pub fn assignment(&self) -> &Assignment {
        &self.assignment
    }

    pub fn task(&self) -> &Task {
        &self.assignment.task
    }

    /// Takes the task's present wording, which its author may have changed since it was assigned.
    pub fn reword(&mut self, task: Task) {
        self.assignment.task = task;
    }

    pub fn has_landed(&self) -> bool {
        self.landed.is_some()
    }

    pub fn has_accepted_commits(&self) -> bool {
        self.accepted_commits
    }

    pub fn place(&self) -> EventScope {
        let task = Some(self.task().title.clone()).filter(|_| !self.task().is_chore());
        EventScope { worker: Some(self.worker), step: task.as_ref().map(|_| self.assignment.step.clone()), task }
    }

    pub fn emit(&self, event: Event) {
        self.session().emit(&self.place(), event);
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.emit(Event::Warning { text: text.into() });
    }

    pub(crate) fn save(&self) -> Result<()> {
        self.assignment.save(self.store())
    }

    pub fn stage<S: DeserializeOwned>(&self) -> Result<Option<S>> {
        self.assignment.stage(self.store())
    }

    pub fn keep_stage(&mut self, stage: &impl Serialize) -> Result<()> {
        self.assignment.stage = serde_json::to_value(stage)?;
        self.save()
    }

    /// Changes the ledger once for this assignment, however often its last step is repeated.
    pub fn count(&self, change: impl FnOnce(&mut Ledger)) -> Result<bool> {
        let step = &self.assignment.step;
        let is_new = !self.session().ledger().counted.contains(step);
        if is_new {
            self.session().update(|checkpoint| {
                checkpoint.ledger.counted.retain(|counted| Assignment::is_open(self.store(), counted));
                checkpoint.ledger.counted.push(step.clone());
                change(&mut checkpoint.ledger);
            })?;
        }
        Ok(is_new)
    }

    /// A call about this workspace's task.
    pub fn call_for<'a>(&self, role: Role, access: Access, prompt: Prompt) -> Call<'a> {
        let task = Some(self.task().clone()).filter(|task| !task.is_chore());
        Call {
            directory: self.git.directory.clone(),
            place: self.place(),
            task,
            ..Call::new(self.session(), role, access, prompt)
        }
    }

    pub async fn call(&mut self, call: &Call<'_>) -> Result<Answer> {
        self.with_agents(async |session| agent::call(session, call).await).await
    }

    /// A call by a role that must change nothing; see `with_readers`.
    pub async fn consult(&mut self, call: &Call<'_>) -> Result<(Answer, Vec<String>)> {
        self.with_readers(async |session| agent::call(session, call).await).await
    }

    /// Lets agents into the workspace, and surveys what they did however they end.
    pub async fn with_agents<T>(&mut self, calls: impl AsyncFnOnce(&Session) -> Result<T>) -> Result<T> {
        if self.visitor == LastWriter::Command {
            self.reconcile().await?;
        }
        (self.surveyed, self.visitor) = (None, LastWriter::Agent);
        (self.assignment.has_agent, self.accepted_commits) = (true, false);
        self.save()?;
        let result = calls(self.session()).await;
        let surveyed = self.reconcile().await.map(drop);
        self.assignment.has_agent = surveyed.is_err();
        self.save()?;
        result.and_then(|result| surveyed.map(|()| result))
    }

    /// The same for roles that must change nothing. Also returns the paths they changed, which are parked and undone.
    pub async fn with_readers<T>(
        &mut self,
        calls: impl AsyncFnOnce(&Session) -> Result<T>,
    ) -> Result<(T, Vec<String>)> {
        let before = self.snapshot().await?;
        let user_files = self.assignment.user_files.len();
        // A reader's commits never stand.
        let was_verified = std::mem::replace(&mut self.assignment.is_verified, true);
        let result = self.with_agents(calls).await;
        self.assignment.is_verified = was_verified;
        let mut changed = self.revert_to(&before, "changes by a read-only role").await?;
        changed.extend(
            self.assignment.user_files.drain(user_files.min(self.assignment.user_files.len())..).map(|(path, _)| path),
        );
        Ok((result?, changed))
    }

    pub(crate) async fn before_command(&mut self) -> Result<()> {
        if self.visitor != LastWriter::Command {
            let work = &self.reconcile().await?.work;
            self.untracked_work = work.iter().filter(|it| it.in_head.is_none()).map(|it| it.path.clone()).collect();
        }
        (self.surveyed, self.visitor) = (None, LastWriter::Command);
        Ok(())
    }

    pub(crate) fn own_location(&self) -> Location {
        if self.is_private() { Location::Worktree(self.git.directory.clone()) } else { Location::Here }
    }

    /// Begins a new assignment on the tip of the branch.
    pub(crate) async fn begin(&mut self, task: Task, is_verified: bool) -> Result<()> {
        let tip = self.session().repository.head().await?;
        if self.is_private() {
            self.check_out(&tip, &tip).await?;
        }
        self.assignment = fresh_assignment(self.session(), task, tip, is_verified, self.own_location());
        (self.is_adopted, self.landed, self.surveyed) = (false, None, None);
        if self.has_leftovers {
            self.assignment.start = Some(self.snapshot().await?);
        }
        self.save()
    }

    /// Ends the assignment. Work that neither landed nor was parked stays in the user's tree, or is lost with a worktree.
    pub(crate) async fn close(&mut self) -> Result<()> {
        if self.visitor == LastWriter::Command {
            self.reconcile().await?;
        }
        self.right_of_way = None;
        self.assignment.remove(self.store())?;
        if self.is_adopted {
            self.git.delete_reference(&crate::kernel::workspace::shelf::reference(&self.assignment)).await?;
        }
        Ok(())
    }
}

fn fresh_assignment(session: &Session, task: Task, base: String, is_verified: bool, location: Location) -> Assignment {
    Assignment {
        workflow: session.workflow,
        step: format!("{}.{}", session.run.id, &crate::host::random_tag()[..8]),
        task,
        base,
        is_verified,
        start: None,
        location,
        has_agent: false,
        judged: None,
        user_files: Vec::new(),
        stage: serde_json::Value::Null,
    }
}
