//! One run while its process lives: its settings, its ledger, and the stream of its events.

pub mod budget;
pub mod driver;
pub mod recap;
pub mod repository;
pub mod waiting;

use std::cell::{Cell, Ref, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::Settings;
use crate::formats::secrets::Secrets;
use crate::host::{Host, SIGINT};
use crate::kernel::session::budget::Deadline;
use crate::kernel::session::repository::Repository;
use crate::model::engine::EngineKind;
use crate::model::event::{Ending, Event, EventScope, Record};
use crate::model::halt::{Halt, HaltKind};
use crate::model::ledger::Ledger;
use crate::model::workflow::{RunState, Workflow};
use crate::store::journal::{Checkpoint, Journal};
use crate::store::lock::{self, Lock};
use crate::store::passes::Passes;
use crate::store::runs::{RunFolder, RunSummary};
use crate::store::values;

pub type Sink = Box<dyn FnMut(&Record)>;

pub struct Session {
    pub repository: Repository,
    pub settings: Settings,
    pub run: RunFolder,
    pub workflow: Workflow,
    pub is_resumed: bool,
    pub secrets: Secrets,
    pub deadline: RefCell<Option<Deadline>>,
    /// A workflow's own closing lines, however it ends.
    pub closing: RefCell<Vec<String>>,
    pub(crate) memory: RefCell<Caches>,
    checkpoint: RefCell<Checkpoint>,
    /// `None` while paused.
    active_since: Cell<Option<Timestamp>>,
    journal: RefCell<Journal>,
    sink: RefCell<Sink>,
    _alive: Lock,
}

/// What the kernel learns while the process lives.
pub(crate) struct Caches {
    pub passes: Passes,
    /// Gates that failed, by the same key as `passes`.
    pub failures: HashSet<String>,

    /// Each engine's major version, with the stamp of the program that reported it.
    pub versions: HashMap<EngineKind, (Option<String>, Option<u32>)>,
    /// Instructions that a call in flight has in its prompt.
    pub instructions_in_use: HashSet<PathBuf>,
    pub waits: Vec<Timestamp>,
    /// Whether the run has paused or waited since the user's files were last looked at.
    pub has_idled: bool,
    config_stamp: Option<String>,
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
        let is_resumed = resumed.is_some();
        let (run, mut checkpoint) = resumed.map(|run| (run.folder, run.checkpoint)).unwrap_or_else(|| {
            let (started, stage, ledger) = (now.timestamp(), serde_json::Value::Null, Ledger::default());
            let checkpoint = Checkpoint { workflow, state: RunState::Running, started, time: started, stage, ledger };
            (repository.store.new_run(&now), checkpoint)
        });
        let alive = Lock::acquire(&run.alive_lock(), lock::A_MOMENT).await?;
        let alive = alive.ok_or_else(|| Halt::new(HaltKind::Busy, format!("run {} is already going", run.id)))?;
        run.set_asked_to_stop(false)?;
        (checkpoint.state, checkpoint.ledger.waiting_until) = (RunState::Running, None);
        // The user may have logged in or paid since.
        checkpoint.ledger.outages.retain(|_, outage| outage.until.is_some());
        if checkpoint.ledger.base.is_none() {
            checkpoint.ledger.base = repository.head().await.ok();
        }
        let mut secrets = Secrets::from_environment();
        secrets.add(settings.notify.webhook.as_deref().unwrap_or_default());
        let session = Self {
            memory: RefCell::new(Caches {
                passes: Passes::load(&repository.store),
                failures: HashSet::new(),

                versions: HashMap::new(),
                instructions_in_use: HashSet::new(),
                waits: Vec::new(),
                has_idled: false,
                config_stamp: settings.file.as_deref().and_then(crate::kernel::checkout::ownership::fingerprint),
            }),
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

    pub fn emit(&self, place: &EventScope, event: Event) {
        let is_output = matches!(event, Event::Output { .. });
        let mut record = Record { time: self.host().now(), run: self.run.id.clone(), event, place: place.clone() };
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

    /// The config is read once, so that no agent can change the rules in mid-run.
    pub(crate) fn report_config_change(&self) {
        let Some(file) = &self.settings.file else { return };
        let stamp = crate::kernel::checkout::ownership::fingerprint(file);
        if std::mem::replace(&mut self.memory.borrow_mut().config_stamp, stamp.clone()) != stamp {
            self.warn(format!("{} has changed; this run keeps the settings that it started with", file.display()));
        }
    }

    /// Prefixes of the logs and the state, where they are inside the working tree.
    pub fn own_files(&self) -> Vec<String> {
        let logs = self.settings.in_tree(&self.settings.logging.directory.join("agentic-loop_"));
        let state = self
            .settings
            .in_tree(&self.repository.store.state)
            .filter(|path| !path.starts_with(".git/") && !path.is_empty());
        logs.into_iter().chain(state.map(|path| path + "/")).collect()
    }

    pub fn ledger(&self) -> Ref<'_, Ledger> {
        Ref::map(self.checkpoint.borrow(), |checkpoint| &checkpoint.ledger)
    }

    pub fn started(&self) -> Timestamp {
        self.checkpoint.borrow().started
    }

    /// Time spent running, across resumes and without pauses.
    pub fn active_time(&self) -> Duration {
        let since = self.active_since.get().map(|since| self.host().since(since));
        Duration::from_millis(self.ledger().active_ms) + since.unwrap_or_default()
    }

    /// Changes the checkpoint and records it.
    pub fn update(&self, change: impl FnOnce(&mut Checkpoint)) -> Result<()> {
        let (active, now) = (self.active_time(), self.host().now());
        let mut checkpoint = self.checkpoint.borrow_mut();
        change(&mut checkpoint);
        (checkpoint.time, checkpoint.ledger.active_ms) = (now, (active.as_secs_f64() * 1000.0).round() as u64);
        self.active_since.set((checkpoint.state != RunState::Paused).then_some(now));
        self.journal.borrow_mut().checkpoint(&checkpoint)
    }

    pub(crate) fn state(&self) -> RunState {
        self.checkpoint.borrow().state
    }

    /// Where an earlier process of this run left the workflow.
    pub fn stage<S: DeserializeOwned>(&self) -> Result<Option<S>, Halt> {
        values::decode_stage(&self.checkpoint.borrow().stage, &self.run.journal())
    }

    pub fn keep_stage(&self, stage: &impl Serialize) -> Result<()> {
        let mut stage = serde_json::to_value(stage)?;
        self.secrets.mask_json(&mut stage);
        self.update(|checkpoint| checkpoint.stage = stage)
    }

    pub(crate) fn obey_stop(&self) {
        if self.run.is_asked_to_stop() {
            self.host().interrupt.raise(SIGINT, "stopped on request");
        }
    }

    /// Runs beside the workflow: obeys `stop`, and keeps the time spent and the journal on disk.
    pub async fn attend(&self) -> std::convert::Infallible {
        const TICK: Duration = Duration::from_millis(400);
        let mut ticks: u64 = 0;
        loop {
            tokio::time::sleep(TICK).await;
            ticks += 1;
            self.obey_stop();
            if ticks.is_multiple_of(if self.state() == RunState::Running { 10 } else { 150 }) {
                let _ = self.update(|_| {});
            }
            // A flush holds up the whole file system for a moment, and a lagging journal loses no work.
            if ticks.is_multiple_of(10)
                && let Some(file) = self.journal.borrow_mut().unsynced()
            {
                tokio::task::spawn_blocking(move || file.sync_data());
            }
        }
    }

    /// Records and announces how the run ended, and returns the exit code.
    pub async fn finish(&self, result: Result<String>) -> u8 {
        let (exit_code, state, reason, hint) = match result.map_err(|error| Halt::of(&error)) {
            Ok(reason) => (0, RunState::Finished, reason, None),
            Err(Halt { kind, message, hint }) => match kind {
                HaltKind::Cap if self.workflow.cap_is_success() => (0, RunState::Finished, message, hint),
                HaltKind::Cap => (kind.exit_code(), RunState::Finished, message, hint),
                HaltKind::Interrupted(_) => (kind.exit_code(), RunState::Interrupted, message, hint),
                _ => (kind.exit_code(), RunState::Failed, message, hint),
            },
        };
        let head = self.repository.head().await.ok();
        let ledger = self.ledger().clone();
        let range = ledger.base.zip(head).filter(|(base, head)| base != head);
        let ending = Ending {
            exit_code,
            reason,
            hint,
            tasks_done: ledger.tasks_done,
            tasks_blocked: ledger.tasks_blocked,
            tasks_given_up: ledger.tasks_given_up,
            cost_usd: ledger.usage.cost_usd,
            calls_without_cost: ledger.calls_without_cost,
            tokens: ledger.usage.tokens,
            seconds: self.active_time().as_secs_f64(),
            range: range.map(|(base, head)| format!("{}..{}", crate::git::short(&base), crate::git::short(&head))),
            closing: self.closing.take(),
        };
        self.emit(&EventScope::default(), Event::RunFinished(ending));
        let _ = self.update(|checkpoint| (checkpoint.state, checkpoint.ledger.waiting_until) = (state, None));
        let _ = crate::store::files::remove(&self.run.scratch());
        exit_code
    }
}
