//! The place where one assignment's files are: the user's working tree, or a private repository.
//!
//! The type holds the state. Each file here has the functions for one thing that is done to it.

pub mod agents;
pub mod aside;
pub mod changes;
pub mod draft;
mod in_place;
pub mod left_out;
pub mod lifecycle;
mod overwriting;
pub mod parked;
pub mod private;
pub mod ready_made;
pub mod reconcile;
pub mod rescue;
pub mod rollback;
pub mod seat;
pub mod shelf;
pub mod snapshot;

use std::collections::HashSet;
use std::ffi::OsString;
use std::rc::Rc;
use std::time::SystemTime;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::changes::Changes;
use self::seat::Seat;
use super::checkout::UserCheckout;
use super::checkout::artifacts::GateArtifacts;
use super::checkout::private::PrivateRepository;
use super::session::Session;
use super::session::driver::StageStore;
use crate::git::{Git, Layout, StepCommit};
use crate::model::event::{Event, EventScope};
use crate::model::ids::{CommitId, TreeId};
use crate::model::ledger::Ledger;
use crate::model::task::Task;
use crate::store::assignment::{Assignment, Location};

pub struct Workspace {
    pub checkout: Rc<UserCheckout>,
    pub git: Git,
    pub home: Home,
    /// The worker's number, counted from 1.
    pub worker: usize,
    pub seat: Seat,
    pub assignment: Assignment,
    pub origin: Origin,
    files: FileState,
}

/// Where a workspace is. It is chosen when the workspace is made.
pub enum Home {
    InPlace(InPlace),
    Private(Box<Private>),
}

/// The user's tree, borrowed for the run.
#[derive(Default)]
pub struct InPlace {
    /// Whether finished work is lying uncommitted in it.
    pub has_leftovers: bool,
    /// The new files that commits have passed over, so that each is named once.
    pub passed_over: HashSet<String>,
}

pub struct Private {
    pub repository: PrivateRepository,
    /// The rule files that were copied from the user's tree.
    rule_files: Vec<String>,
    /// When the set-up last ended. Ignored files from before then are no agent's work.
    prepared_at: SystemTime,
    /// The trees that the user's repository holds for this workspace: its work, and that work merged onto others'.
    work_at_home: Option<TreeId>,
    merge_at_home: Option<TreeId>,
}

/// How the assignment came to this workspace.
#[derive(Clone, Debug)]
pub enum Origin {
    New,
    /// It was begun earlier, by this process or another.
    Adopted,
    /// An earlier process landed it as this commit, and died before it could say so.
    Landed(StepCommit),
}

/// What is known about the files.
#[derive(Default)]
struct FileState {
    /// The last reading. It is dropped whenever something may have changed them.
    changes: Option<Changes>,
    last_writer: LastWriter,
    artifacts: GateArtifacts,
    /// The untracked files that were there before the command now running, and so are not its artifacts.
    untracked_work: HashSet<String>,
    /// Whether the last agent made commits that stand, as they do without verification.
    has_agent_commits: bool,
}

/// Who has run in a workspace since its files were last reconciled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum LastWriter {
    #[default]
    Nobody,
    Agent,
    /// It was a gate, or the set-up command.
    Command,
}

impl Workspace {
    /// It has no task until `lifecycle::begin` or `shelf::adopt` gives it one.
    fn new(checkout: &Rc<UserCheckout>, home: Home, worker: usize, base: CommitId) -> Self {
        let git = match &home {
            Home::InPlace(_) => checkout.git().clone(),
            Home::Private(private) => private.repository.git.clone(),
        };
        let assignment =
            Assignment::new(checkout.session.workflow, String::new(), Task::default(), base, Location::Here);
        Self {
            checkout: checkout.clone(),
            git,
            home,
            worker,
            seat: Seat::default(),
            assignment,
            origin: Origin::New,
            files: FileState::default(),
        }
    }

    pub fn in_place(checkout: &Rc<UserCheckout>, head: CommitId, artifacts: GateArtifacts) -> Self {
        let mut workspace = Self::new(checkout, Home::InPlace(InPlace::default()), 1, head);
        workspace.files.artifacts = artifacts;
        workspace
    }

    pub fn session(&self) -> &Session {
        &self.checkout.session
    }

    pub fn task(&self) -> &Task {
        &self.assignment.task
    }

    pub fn is_private(&self) -> bool {
        matches!(self.home, Home::Private(_))
    }

    pub fn layout(&self) -> &Layout {
        match &self.home {
            Home::InPlace(_) => &self.session().repository.layout,
            Home::Private(private) => &private.repository.layout,
        }
    }

    /// The variables for agents, hooks and commands that run here.
    pub fn environment(&self) -> Vec<(String, OsString)> {
        match &self.home {
            Home::InPlace(_) => vec![("AGENTIC_WORKER".into(), self.worker.to_string().into())],
            Home::Private(private) => private.repository.environment(),
        }
    }

    fn location(&self) -> Location {
        match &self.home {
            Home::InPlace(_) => Location::Here,
            Home::Private(_) => Location::Private(self.git.directory.clone()),
        }
    }

    pub fn is_adopted(&self) -> bool {
        !matches!(self.origin, Origin::New)
    }

    pub fn has_landed(&self) -> bool {
        matches!(self.origin, Origin::Landed(_))
    }

    pub fn has_agent_commits(&self) -> bool {
        self.files.has_agent_commits
    }

    /// Makes the next `reconcile` read the files again.
    pub fn forget_changes(&mut self) {
        self.files.changes = None;
    }

    pub fn scope(&self) -> EventScope {
        let is_task = !self.task().is_chore();
        EventScope {
            worker: Some(self.worker),
            step: is_task.then(|| self.assignment.step.clone()),
            task: is_task.then(|| self.task().title.clone()),
        }
    }

    pub fn emit(&self, event: Event) {
        self.session().emit(&self.scope(), event);
    }

    /// `open` is how many tasks are open, this one included.
    pub fn announce_start(&self, open: usize) {
        self.emit(Event::TaskStarted { open, asked: Some(self.task().clone()) });
    }

    pub fn info(&self, text: impl Into<String>) {
        self.emit(Event::Info { text: text.into() });
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.emit(Event::Warning { text: text.into() });
    }

    /// Records the assignment.
    pub fn save(&self) -> Result<()> {
        self.assignment.save(self.session().store())
    }

    pub fn stage<S: DeserializeOwned>(&self) -> Result<Option<S>> {
        self.assignment.stage(self.session().store())
    }

    pub fn keep_stage(&mut self, stage: &impl Serialize) -> Result<()> {
        self.assignment.stage = serde_json::to_value(stage)?;
        self.save()
    }

    /// Changes the ledger once for this assignment, however often its last step is repeated. Says whether it did.
    pub fn count_once(&self, change: impl FnOnce(&mut Ledger)) -> Result<bool> {
        let session = self.session();
        let step = &self.assignment.step;
        let is_new = !session.ledger().counted.contains(step);
        if is_new {
            session.update(|checkpoint| {
                checkpoint.ledger.counted.retain(|counted| Assignment::is_open(session.store(), counted));
                checkpoint.ledger.counted.push(step.clone());
                change(&mut checkpoint.ledger);
            })?;
        }
        Ok(is_new)
    }
}

/// A pause lets a task go on until it needs an agent, so finished work still lands.
impl StageStore for Workspace {
    async fn enter(&mut self, stage: &impl Serialize) -> Result<()> {
        self.keep_stage(stage)?;
        Ok(self.session().host().interrupt.check()?)
    }
}
