//! One assignment and its files: in the user's tree, in a worker's private repository, or sealed and in none.
//!
//! The type holds the state. Each file here has the functions for one thing that is done to it.

pub mod agents;
pub mod changes;
pub mod file_guard;
pub mod gating;
pub mod in_place;
mod left_out;
pub mod lifecycle;
mod overwriting;
pub mod own_commits;
pub mod parked;
pub mod private;
pub mod ready_made;
pub mod reconcile;
pub mod rescue;
pub mod rollback;
pub mod sealing;
pub mod shelf;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::rc::Rc;
use std::time::SystemTime;

use anyhow::{Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::changes::Changes;
use super::checkout::UserCheckout;
use super::checkout::artifacts::GateArtifacts;
use super::checkout::private::PrivateRepository;
use super::checkout::work::Work;
use super::night::coordinator::Turn;
use super::session::Session;
use super::session::driver::StageStore;
use crate::git::{Git, Layout, StepCommit};
use crate::model::event::{Event, EventScope};
use crate::model::ids::{CommitId, Entry};
use crate::model::ledger::Ledger;
use crate::model::task::Task;
use crate::store::assignment::{Assignment, Location};

pub struct Workspace {
    pub checkout: Rc<UserCheckout>,
    pub home: Home,
    /// The number of the worker that has it or last had it, counted from 1.
    pub worker: usize,
    pub assignment: Assignment,
    pub origin: Origin,
    pub record: LandingRecord,
    /// Whether finished work is lying uncommitted in the user's tree.
    pub has_leftovers: bool,
    /// The name of the refs that hold its sealed work. No two assignments in hand have the same.
    label: String,
    repositories: Rc<Repositories>,
    files: FileState,
}

pub enum Home {
    /// The user's tree, for the whole run.
    Borrowed,
    /// A worker's private repository, while an agent needs files.
    Private(Box<Private>, Turn),
    /// The work is a value in the user's repository, and the worker is free. A worker may be set aside for its next call.
    Sealed(Option<Turn>),
}

pub struct Private {
    pub repository: PrivateRepository,
    /// The rule files that were copied from the user's tree.
    rule_files: Vec<String>,
    /// When the present work was checked out. Ignored files from before then are no part of it.
    opened_at: SystemTime,
    /// What the set-up has made there, while no assignment has the repository.
    artifacts: GateArtifacts,
}

/// Each worker's private repository. It is used for task after task, so that caches stay warm.
#[derive(Default)]
pub struct Repositories {
    /// Those that no assignment has just now, by their workers.
    idle: RefCell<HashMap<usize, Box<Private>>>,
    made: Cell<usize>,
}

/// How the assignment has fared on its way to the branch, in this process.
#[derive(Default)]
pub struct LandingRecord {
    /// How many gate runs have told against it.
    pub failures: usize,
    /// How many of its red verdicts were put down to the branch.
    pub excuses: u32,
    /// The turn to resolve a conflict, which it holds until its next landing ends.
    pub resolution: Option<Turn>,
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
    /// The work as it was last sealed. It is dropped with the reading.
    work: Option<Work>,
    left_out: LeftOut,
    last_writer: LastWriter,
    artifacts: GateArtifacts,
    /// The untracked files that were there before the command now running, and so are not its artifacts.
    untracked_work: HashSet<String>,
    /// Whether the last agent made commits that stand, as they do without verification.
    has_agent_commits: bool,
}

/// What the files held at the last sealing, and the tree does not.
#[derive(Clone, Default)]
struct LeftOut {
    /// Why no task may leave the files so.
    objection: Option<String>,
    /// What a fixer must know about work that is red in a gate checkout.
    description: String,
    new_ignored: Vec<Entry>,
    /// Edits to files that are marked `assume-unchanged` or `skip-worktree`.
    overlooked: Vec<Entry>,
    /// All files that have such a mark.
    marked: Vec<String>,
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
    fn new(checkout: &Rc<UserCheckout>, home: Home, label: String, repositories: Rc<Repositories>) -> Self {
        let (workflow, base) = (checkout.session.workflow, CommitId::default());
        Self {
            checkout: checkout.clone(),
            home,
            worker: 1,
            assignment: Assignment::new(workflow, String::new(), Task::default(), base, Location::Here),
            origin: Origin::New,
            record: LandingRecord::default(),
            has_leftovers: false,
            label,
            repositories,
            files: FileState::default(),
        }
    }

    pub fn borrowed(checkout: &Rc<UserCheckout>, head: CommitId, artifacts: GateArtifacts) -> Self {
        let mut workspace = Self::new(checkout, Home::Borrowed, String::new(), Rc::default());
        workspace.assignment.base = head;
        workspace.files.artifacts = artifacts;
        workspace
    }

    pub fn private(checkout: &Rc<UserCheckout>, repositories: &Rc<Repositories>, label: String) -> Self {
        Self::new(checkout, Home::Sealed(None), label, repositories.clone())
    }

    /// Sets a worker aside for the next assignment's first call.
    pub fn reserve(&mut self, worker: Turn) {
        if let Home::Sealed(reserved) = &mut self.home {
            self.worker = worker.number;
            *reserved = Some(worker);
        }
    }

    /// The repository that has the files. Sealed work has none until `private::open` checks it out again.
    pub fn git(&self) -> Result<&Git> {
        match &self.home {
            Home::Borrowed => Ok(self.checkout.git()),
            Home::Private(private, _) => Ok(&private.repository.git),
            Home::Sealed(_) => bail!("the files of sealed work were asked for"),
        }
    }

    pub fn session(&self) -> &Session {
        &self.checkout.session
    }

    pub fn task(&self) -> &Task {
        &self.assignment.task
    }

    pub fn is_private(&self) -> bool {
        !matches!(self.home, Home::Borrowed)
    }

    pub fn layout(&self) -> &Layout {
        match &self.home {
            Home::Private(private, _) => &private.repository.layout,
            Home::Borrowed | Home::Sealed(_) => &self.session().repository.layout,
        }
    }

    /// The variables for agents, hooks and commands that run here.
    pub fn environment(&self) -> Vec<(String, OsString)> {
        match &self.home {
            Home::Private(private, _) => private.repository.environment(),
            Home::Borrowed | Home::Sealed(_) => vec![("AGENTIC_WORKER".into(), self.worker.to_string().into())],
        }
    }

    /// How the files differed from the tree at the last sealing, for a fixer. In the user's tree the gates see them all.
    pub fn left_out(&self) -> &str {
        &self.files.left_out.description
    }

    /// What the files held at the last sealing that no task may leave.
    pub fn objection(&self) -> Option<&str> {
        self.files.left_out.objection.as_deref()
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
        self.files.work = None;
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
