//! Finds and ends everything that a child started, also what left its session.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::os;
use super::process_table::{self, Identity, Process};

pub const MARKER_PREFIX: &str = "AGENTIC_MARK_";
/// Short enough that the loop is gone within five seconds of a signal.
const GRACE: Duration = Duration::from_secs(2);
const KILL_PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

pub struct ProcessTree<'a> {
    needle: String,
    leader: Option<u32>,
    /// Remembered, because a process that dropped the marker is found only while its parent lives.
    sessions: HashSet<u32>,
    strangers: &'a HashSet<Identity>,
}

impl<'a> ProcessTree<'a> {
    pub(super) fn of_child(marker: &str, number: u64, leader: Option<u32>, strangers: &'a HashSet<Identity>) -> Self {
        Self { needle: format!("{marker}={number}\0"), leader, sessions: leader.into_iter().collect(), strangers }
    }

    fn members(&mut self) -> Vec<Process> {
        let mut others = process_table::running(self.strangers);
        let own_session = os::own_session();
        others.retain(|process| {
            process.id != std::process::id() && (own_session.is_none() || process.session != own_session)
        });
        let mut members: Vec<Process> = Vec::new();
        loop {
            let belongs = |process: &mut Process| {
                memchr::memmem::find(&process.environment, self.needle.as_bytes()).is_some()
                    || process.session.is_some_and(|session| self.sessions.contains(&session))
                    // Windows keeps the ids of dead parents and reuses them; there the job object does this.
                    || (cfg!(unix) && members.iter().any(|member| member.id == process.parent))
            };
            let found: Vec<Process> = others.extract_if(.., belongs).collect();
            if found.is_empty() {
                return members;
            }
            self.sessions.extend(found.iter().filter_map(|process| process.session));
            members.extend(found);
        }
    }

    /// The processor time of the descendants. The child's own says little: idle runtimes tick too.
    pub(super) fn descendants_cpu(&mut self) -> Duration {
        let leader = self.leader;
        self.members().iter().filter(|member| Some(member.id) != leader).map(|member| member.cpu).sum()
    }

    /// Says whether any member was alive.
    fn signal(&mut self, send: fn(u32)) -> bool {
        self.members().iter().map(|member| send(member.id)).count() > 0
    }

    /// Asks first, then kills. Returns when nothing is left, or nothing more can be done.
    pub(super) async fn end(&mut self) {
        if !self.signal(os::terminate) {
            return;
        }
        let asked = Instant::now();
        while asked.elapsed() < GRACE && !self.members().is_empty() {
            tokio::time::sleep(POLL).await;
        }
        self.kill();
    }

    pub(super) fn kill(&mut self) {
        let began = Instant::now();
        while self.signal(os::kill) && began.elapsed() < KILL_PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Ends every process that carries `marker`, which belongs to a loop whose work has ended.
pub async fn end_marked(marker: &str) {
    end_with_detached(&format!("{marker}=")).await;
}

/// The same with its errands, for a loop that is dead.
pub async fn end_with_detached(marker: &str) {
    if marker.len() > MARKER_PREFIX.len() && marker.starts_with(MARKER_PREFIX) {
        let strangers = HashSet::new();
        ProcessTree { needle: marker.to_owned(), leader: None, sessions: HashSet::new(), strangers: &strangers }
            .end()
            .await;
    }
}

pub fn is_running_in(program: &str, directory: &Path) -> bool {
    process_table::directories_of(program).iter().any(|found| found.starts_with(directory))
}
