//! One run while its process lives: its settings, its ledger, and the stream of its events.

pub mod budget;
pub mod command;
pub mod driver;
pub mod lifetime;
pub mod patience;
pub mod quota;
pub mod recap;
pub mod refusals;
pub mod repository;
pub mod waiting;

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::repository::Repository;
use crate::config::Settings;
use crate::engines::logins;
use crate::host::Host;
use crate::model::engine::EngineKind;
use crate::model::event::{Event, EventScope, Record};
use crate::model::halt::{Halt, HaltKind};
use crate::model::ids::CommitId;
use crate::model::ledger::Ledger;
use crate::model::outcome::Usage;
use crate::model::role::Role;
use crate::model::workflow::{RunState, Workflow};
use crate::secrets::Secrets;
use crate::store::journal::{Checkpoint, Journal};
use crate::store::lock::{self, Lock};
use crate::store::runs::{RunFolder, RunSummary};
use crate::store::{Store, files, values};

/// Receives every event, for the console, the log and the other views.
pub type Sink = Box<dyn FnMut(&Record)>;

pub struct Session {
    pub repository: Repository,
    pub settings: Settings,
    pub run: RunFolder,
    pub workflow: Workflow,
    pub is_resumed: bool,
    pub secrets: Rc<Secrets>,
    /// The variables that each engine's settings name, which its agents keep in the sandbox. They are read before any
    /// agent's work can land in those settings.
    pub variables_of_engines: HashMap<EngineKind, Vec<String>>,
    pub deadline: RefCell<Option<Deadline>>,
    /// A workflow's own closing lines, which are shown however it ends.
    pub closing: RefCell<Vec<String>>,
    pub caches: RefCell<Caches>,
    /// It is held while a branch of the loop's own is pushed, or takes in what others have pushed. Its value says
    /// whether the branch has caught up since the process began.
    pub remote_turn: tokio::sync::Mutex<bool>,
    /// When the process was last seen to be running, and for how long it has not been.
    last_awake: Cell<(Timestamp, Duration)>,
    pub onlooker: OnceCell<Box<dyn Onlooker>>,
    /// Whether an outage has outlasted the patience.
    is_out_of_patience: Cell<bool>,
    /// When each wait that is under way ends.
    waits: RefCell<Vec<Timestamp>>,
    checkpoint: RefCell<Checkpoint>,
    /// When the time spent was last added up. It is `None` during a pause.
    active_since: Cell<Option<Timestamp>>,
    journal: RefCell<Journal>,
    sink: RefCell<Sink>,
    _alive: Lock,
}

/// One who must know when the run waits or pauses, since the user may be at work then.
pub trait Onlooker {
    fn before_waiting(&self) -> LocalBoxFuture<'_, Result<()>>;
    fn after_waiting(&self) -> LocalBoxFuture<'_, Result<()>>;
}

/// An end by the wall clock. Unlike the budget's duration, it counts pauses and downtime.
pub struct Deadline {
    pub at: Timestamp,
    /// Its name for people, such as "the time cap of 6h".
    pub name: String,
}

/// What agent calls and commands learn while the process lives.
#[derive(Default)]
pub struct Caches {
    pub versions: HashMap<EngineKind, KnownVersion>,
    /// The instructions that a call in flight has in its prompt.
    pub instructions_in_use: HashSet<PathBuf>,
    pub config_fingerprint: Option<String>,
    /// Whether `parallel.setup` has succeeded, so that a failure of it may be the network's.
    pub has_setup_passed: bool,
    /// The longest time that a gate or the set-up has taken to pass.
    pub longest_pass: Option<Duration>,
    /// What each conversation that was continued has spent in all, by its id.
    pub spent_in_conversation: HashMap<String, Usage>,
    /// How much room the run's transcripts take, once that has been measured.
    pub transcript_bytes: Option<u64>,
    /// What is said only once.
    said: HashSet<String>,
}

pub struct KnownVersion {
    /// The stamp of the program that reported the version.
    pub stamp: Option<String>,
    pub major: Option<u32>,
}

/// Adds what the settings say to the repository's secrets, also for the steps that have no session.
async fn secrets_of(repository: &Repository, settings: &Settings) -> Result<Rc<Secrets>> {
    let mut secrets = Rc::unwrap_or_clone(repository.git.secrets().await?);
    secrets.add("notify.webhook", settings.notify.webhook.as_deref().unwrap_or_default());
    secrets.allowed_files = settings.verify.allow_secrets.clone();
    Ok(repository.host.secrets.borrow_mut().insert(Rc::new(secrets)).clone())
}

impl Session {
    pub async fn open(
        repository: Repository,
        settings: Settings,
        workflow: Workflow,
        resumed: Option<RunSummary>,
        sink: Sink,
    ) -> Result<Self> {
        let now = repository.host.local_now();
        repository.host.idle_timeout.set(settings.agents.idle_timeout);
        let secrets = secrets_of(&repository, &settings).await?;
        repository.store.close_to_others();
        let is_resumed = resumed.is_some();
        let (run, mut checkpoint) = match resumed {
            Some(run) => (run.folder, run.checkpoint),
            None => (repository.store.new_run(&now), Checkpoint::new(workflow, now.timestamp())),
        };
        let alive = Lock::acquire(&run.alive_lock(), lock::A_MOMENT).await?;
        let alive = alive.ok_or_else(|| Halt::new(HaltKind::Busy, format!("run {} is already going", run.id)))?;
        run.set_asked_to_stop(false)?;
        checkpoint.state = RunState::Running;
        checkpoint.ledger.waiting_until = None;
        // The user may have logged in or paid since.
        checkpoint.ledger.outages.retain(|_, outage| outage.until.is_some());
        if let Some(branch) = &settings.commits.branch {
            checkpoint.ledger.branch = Some(branch.clone());
            checkpoint.ledger.branch_pattern.clone_from(&settings.commits.branch_pattern);
        }
        if checkpoint.ledger.base.is_none() {
            // `watch` needs no commit to begin with.
            let branch = settings.commits.branch.as_ref().map_or("HEAD".into(), |name| format!("refs/heads/{name}"));
            checkpoint.ledger.base = repository.git.resolve(&branch).await?.map(CommitId::new);
        }
        if let Some(focus) = &settings.focus {
            checkpoint.ledger.focus = Some(secrets.mask(focus).into_owned());
        }
        checkpoint.ledger.is_sandboxed = settings.sandbox.is_on;
        let config_fingerprint = settings.file.as_deref().and_then(files::fingerprint);
        let confined = settings.agents.engines_for(&Role::ALL).into_iter().filter(|_| settings.sandbox.is_on);
        let named = |engine| (engine, logins::variables_named(engine, settings.agents.options(engine), &settings.root));
        let session = Self {
            variables_of_engines: confined.map(named).collect(),
            caches: RefCell::new(Caches { config_fingerprint, ..Caches::default() }),
            remote_turn: tokio::sync::Mutex::default(),
            last_awake: Cell::new((Timestamp::now(), Duration::ZERO)),
            onlooker: OnceCell::new(),
            is_out_of_patience: Cell::new(false),
            waits: RefCell::default(),
            journal: RefCell::new(Journal::open(&run.journal())?),
            checkpoint: RefCell::new(checkpoint),
            active_since: Cell::new(Some(now.timestamp())),
            sink: RefCell::new(sink),
            deadline: RefCell::default(),
            closing: RefCell::default(),
            _alive: alive,
            repository,
            settings,
            run,
            workflow,
            is_resumed,
            secrets,
        };
        session.update(|_| {})?;
        Ok(session)
    }

    pub fn host(&self) -> &Host {
        &self.repository.host
    }

    pub fn store(&self) -> &Store {
        &self.repository.store
    }

    /// Whether agents may read what GitHub or another clone wrote: they are confined, or the config declines that.
    pub fn may_hear_outsiders(&self) -> bool {
        self.settings.sandbox.is_on || self.settings.sandbox.is_declined
    }

    pub fn emit(&self, scope: &EventScope, event: Event) {
        let is_output = matches!(event, Event::Output { .. });
        let mut record = Record { time: self.host().now(), run: self.run.id.clone(), event, place: scope.clone() };
        // Output is masked where it is read, before it is shortened.
        if !is_output {
            if let Ok(mut value) = serde_json::to_value(&record)
                && self.secrets.mask_json(&mut value)
                && let Ok(masked) = serde_json::from_value(value)
            {
                record = masked;
            }
            // A journal that cannot be written ends the run at the next checkpoint.
            let _ = self.journal.borrow_mut().record(&record);
        }
        (self.sink.borrow_mut())(&record);
    }

    pub fn info(&self, text: impl Into<String>) {
        self.emit(&EventScope::default(), Event::Info { text: text.into() });
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.emit(&EventScope::default(), Event::Warning { text: text.into() });
    }

    /// Whether this process asks about these words for the first time.
    pub fn is_first_time(&self, words: &str) -> bool {
        self.caches.borrow_mut().said.insert(words.to_owned())
    }

    /// The prefixes of the logs and the state, where they are inside the working tree.
    pub fn own_files(&self) -> Vec<String> {
        let mut prefixes = Vec::new();
        prefixes.extend(self.settings.in_tree(&self.settings.logging.directory.join("agentic-loop_")));
        if let Some(state) = self.settings.in_tree(&self.store().state)
            && !state.starts_with(".git/")
            && !state.is_empty()
        {
            prefixes.push(state + "/");
        }
        prefixes
    }

    pub fn ledger(&self) -> Ref<'_, Ledger> {
        Ref::map(self.checkpoint.borrow(), |checkpoint| &checkpoint.ledger)
    }

    pub fn started(&self) -> Timestamp {
        self.checkpoint.borrow().started
    }

    /// The time spent running, across resumes and without pauses.
    pub fn active_time(&self) -> Duration {
        let since = self.active_since.get().map(|since| self.host().since(since));
        Duration::from_millis(self.ledger().active_ms) + since.unwrap_or_default()
    }

    /// How long the machine has slept in this process's time. `lifetime::attend` asks often, so a gap is a sleep.
    fn time_asleep(&self) -> Duration {
        const SHORTEST_SLEEP: Duration = Duration::from_secs(2);
        // A test's clock leaps over waits, so this reads the real one.
        let (now, (then, mut asleep)) = (Timestamp::now(), self.last_awake.get());
        asleep +=
            Duration::try_from(now.duration_since(then)).ok().filter(|gap| *gap > SHORTEST_SLEEP).unwrap_or_default();
        self.last_awake.set((now, asleep));
        asleep
    }

    /// Changes the checkpoint and records it.
    pub fn update(&self, change: impl FnOnce(&mut Checkpoint)) -> Result<()> {
        let active = self.active_time();
        let now = self.host().now();
        let mut checkpoint = self.checkpoint.borrow_mut();
        change(&mut checkpoint);
        checkpoint.time = now;
        checkpoint.ledger.active_ms = (active.as_secs_f64() * 1000.0).round() as u64;
        self.active_since.set((checkpoint.state != RunState::Paused).then_some(now));
        self.journal.borrow_mut().checkpoint(&checkpoint)
    }

    fn state(&self) -> RunState {
        self.checkpoint.borrow().state
    }

    /// Where an earlier process of this run left the workflow.
    pub fn stage<S: DeserializeOwned>(&self) -> Result<Option<S>, Halt> {
        values::decode(&self.checkpoint.borrow().stage, &self.run.journal())
    }

    pub fn keep_stage(&self, stage: &impl Serialize) -> Result<()> {
        let mut stage = serde_json::to_value(stage)?;
        self.secrets.mask_json(&mut stage);
        self.update(|checkpoint| checkpoint.stage = stage)
    }
}
