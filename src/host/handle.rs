//! The `Host`, which the rest of the program holds to reach the outside world.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};

use super::interrupt::Interrupt;
use super::sandbox::network::policy::Network;
use super::sandbox::{self, Sandbox};
use super::{clock, links, process_table, process_tree};
use crate::model::halt::Halt;
use crate::secrets::Secrets;

pub const USUAL_IDLE_TIMEOUT: Duration = Duration::from_secs(1800);

static MARKER: LazyLock<String> = LazyLock::new(|| format!("{}{}", process_tree::MARKER_PREFIX, random_tag()));

/// Tells the time, starts children, and knows whether the run has been asked to stop.
pub struct Host {
    clock: clock::Clock,
    pub interrupt: Interrupt,
    /// How long a git command may be silent and idle. A run sets it from its settings.
    pub idle_timeout: Cell<Option<Duration>>,
    /// The name of the variable that every process we start inherits. It is unique to this process,
    /// so a loop that an agent starts carries both its own marker and ours.
    pub marker: String,
    sandbox: RefCell<Option<Rc<Sandbox>>>,
    /// What may pass when the sandbox's network is closed.
    pub network: Arc<Network>,
    /// What `Git::secrets` has found. A run adds what its settings say.
    pub secrets: RefCell<Option<Rc<Secrets>>>,
    /// Changes to the environment of each child that does not have `Spec::needs_github_login`.
    pub withheld: OnceCell<Vec<(String, Option<OsString>)>>,
    /// Each child's number is the value of its marker, which tells its descendants from those of other children.
    pub(super) children_started: Cell<u64>,
    /// These processes were running before this host existed, so a search for its descendants skips them.
    pub(super) older_processes: Arc<HashSet<process_table::Identity>>,
}

impl Host {
    pub fn new() -> Self {
        Self {
            clock: clock::Clock::from_environment(),
            interrupt: Interrupt::default(),
            idle_timeout: Cell::new(Some(USUAL_IDLE_TIMEOUT)),
            marker: MARKER.clone(),
            sandbox: RefCell::default(),
            network: Arc::default(),
            secrets: RefCell::default(),
            withheld: OnceCell::new(),
            children_started: Cell::new(0),
            older_processes: Arc::new(process_table::identities()),
        }
    }

    /// A host for commands, such as notifications, that go on after an interrupt and after the work has ended.
    /// Its marker differs, so `process_tree::end_marked` spares them. They are still ended when the loop dies.
    pub fn detached() -> Self {
        Self { marker: format!("{}_{}", *MARKER, random_tag()), ..Self::new() }
    }

    pub fn sandbox(&self) -> Option<Rc<Sandbox>> {
        self.sandbox.borrow().clone()
    }

    pub fn is_network_closed(&self) -> bool {
        self.sandbox().is_some_and(|sandbox| sandbox.is_network_closed())
    }

    pub fn set_sandbox(&self, sandbox: Option<Sandbox>) {
        self.sandbox.replace(sandbox.map(Rc::new));
    }

    /// Returns `path` for the loop to open. In the sandbox, a path of a private repository counts as missing if `part`
    /// of it leads out of that repository: a place in its box is returned instead.
    pub fn reachable(&self, path: &Path, part: &Path) -> PathBuf {
        match self.sandbox().and_then(|sandbox| sandbox.repository_of(path)) {
            Some(root) if path != root && !links::stays_inside(root, part) => {
                sandbox::box_of(root).join("refused").join(random_tag())
            }
            _ => path.to_owned(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn local_now(&self) -> ZonedDateTime {
        self.now().to_zoned_datetime(jiff::tz::TimeZone::system())
    }

    pub fn after(&self, duration: Duration) -> Timestamp {
        self.now().checked_add(duration).unwrap_or(Timestamp::MAX)
    }

    pub fn since(&self, earlier: Timestamp) -> Duration {
        self.now().duration_since(earlier).try_into().unwrap_or_default()
    }

    /// Fails as soon as the run is interrupted.
    pub async fn sleep_until(&self, until: Timestamp) -> Result<(), Halt> {
        self.interrupt.guard(self.clock.sleep_until(until)).await
    }
}

/// Returns twelve random hexadecimal digits.
pub fn random_tag() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}
