//! Finds and ends everything that a child started, including the processes that left its session.
//!
//! A process belongs to a child's tree when it has inherited the child's marker variable, when it shares a session
//! with a member, or when its parent is a member. Finding the members takes a sweep of the whole process table, so
//! the async functions here do that on another thread. Only `KillOnDrop` and `is_running_in` block their caller.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::os;
use super::process_table::{self, Identity, Process};
use super::threads::off_thread;

pub const MARKER_PREFIX: &str = "AGENTIC_MARK_";
/// How long a process has to end by itself. It is short, so that the loop is gone within five seconds of a signal.
const GRACE: Duration = Duration::from_secs(2);
const GRACE_POLL: Duration = Duration::from_millis(10);
/// How long to wait for killed processes. One that is stuck in the kernel may never go.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);
const KILL_POLL: Duration = Duration::from_millis(1);

/// A clone stands for the same tree, and shares what the sweeps have learned about it.
#[derive(Clone)]
pub(super) struct ProcessTree {
    /// The text that the environment of a marked process contains.
    marker: String,
    /// The id of the child itself, if the tree has a single root.
    leader: Option<u32>,
    /// How many of the sandbox's processes stand between us and the command, the leader being the first.
    wrappers: usize,
    /// The sessions in which a member has been seen. They are remembered, because a process that dropped the marker
    /// could otherwise be found only while its parent lives.
    sessions: Arc<Mutex<HashSet<u32>>>,
    older_processes: Arc<HashSet<Identity>>,
}

impl ProcessTree {
    /// The tree of the child that was started with the variable `marker` set to `number`.
    pub(super) fn of_child(
        marker: &str,
        number: u64,
        leader: Option<u32>,
        wrappers: usize,
        older_processes: Arc<HashSet<Identity>>,
    ) -> Self {
        // The child leads a session of its own, and that session has the child's id.
        let sessions = Arc::new(Mutex::new(HashSet::from_iter(leader)));
        Self { marker: format!("{marker}={number}\0"), leader, wrappers, sessions, older_processes }
    }

    /// The processor time that the members have used, with or without that of the child itself.
    pub(super) async fn cpu(&self, skips_leader: bool) -> Duration {
        let tree = self.clone();
        let members = off_thread(move || tree.members()).await;
        let skipped = if skips_leader { self.line_to_command(&members) } else { Vec::new() };
        members.iter().filter(|member| !skipped.contains(&member.id)).map(|member| member.cpu).sum()
    }

    /// The ids of the sandbox's processes and of the command. Each is the first child of the one before.
    fn line_to_command(&self, members: &[Process]) -> Vec<u32> {
        let first_child = |parent: &u32| members.iter().filter(|it| it.parent == *parent).map(|it| it.id).min();
        std::iter::successors(self.leader, first_child).take(self.wrappers + 1).collect()
    }

    /// Asks the members to end, and then kills them. Returns when nothing is left, or nothing more can be done.
    pub(super) async fn end(&self) {
        let tree = self.clone();
        off_thread(move || tree.end_blocking()).await;
    }

    fn end_blocking(&self) {
        // Most commands leave nothing behind, and then this is the only sweep.
        // The sandbox's death would kill the command before it has had its time.
        let count = self.signal_members(|id| {
            if self.wrappers == 0 || Some(id) != self.leader {
                os::terminate(id);
            }
        });
        if count == 0 {
            return;
        }
        tracing::debug!(pid = self.leader, count, "asked processes to end");
        let asked = Instant::now();
        while asked.elapsed() < GRACE && !self.members().is_empty() {
            std::thread::sleep(GRACE_POLL);
        }
        self.kill_blocking();
    }

    /// Sweeps until no member is left, because a member can start a process between a sweep and its own death.
    fn kill_blocking(&self) {
        let began = Instant::now();
        while self.signal_members(os::kill) > 0 && began.elapsed() < KILL_TIMEOUT {
            std::thread::sleep(KILL_POLL);
        }
    }

    /// Returns how many members were alive.
    fn signal_members(&self, send: impl Fn(u32)) -> usize {
        let members = self.members();
        for member in &members {
            send(member.id);
        }
        members.len()
    }

    fn members(&self) -> Vec<Process> {
        let mut candidates = process_table::running(&self.older_processes);
        // This program and whatever shares its session, such as the user's shell, are never members.
        let own_id = std::process::id();
        let own_session = os::own_session();
        candidates.retain(|process| process.id != own_id && (own_session.is_none() || process.session != own_session));

        let mut sessions = self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        let mut members: Vec<Process> = Vec::new();
        // Each new member can bring in its session and its children, so the search repeats until it finds no more.
        loop {
            let found: Vec<Process> =
                candidates.extract_if(.., |process| self.is_member(process, &sessions, &members)).collect();
            if found.is_empty() {
                return members;
            }
            sessions.extend(found.iter().filter_map(|process| process.session));
            members.extend(found);
        }
    }

    fn is_member(&self, process: &Process, sessions: &HashSet<u32>, members: &[Process]) -> bool {
        let has_marker = memchr::memmem::find(&process.environment, self.marker.as_bytes()).is_some();
        let shares_session = process.session.is_some_and(|session| sessions.contains(&session));
        // Windows keeps the ids of dead parents and reuses them, so there the job object finds the children.
        let is_child_of_member = cfg!(unix) && members.iter().any(|member| member.id == process.parent);
        has_marker || shares_session || is_child_of_member
    }
}

/// Kills a tree when the future that supervises it is dropped.
///
/// This is the one sweep that stays on the async thread. A destructor cannot await, and the caller may reuse the
/// child's folder as soon as the drop returns, so a kill in the background could let a survivor write into the next
/// piece of work. The drop therefore blocks, and skips the grace period to keep that short: it takes two sweeps as a
/// rule, and `KILL_TIMEOUT` when a process cannot die. A command that ends, times out or is interrupted never pays
/// for this, because its supervisor ends the tree and then disarms the guard.
pub(super) struct KillOnDrop(Option<ProcessTree>);

impl KillOnDrop {
    pub(super) fn new(tree: &ProcessTree) -> Self {
        Self(Some(tree.clone()))
    }

    pub(super) fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if let Some(tree) = &self.0 {
            tree.kill_blocking();
            tracing::debug!(pid = tree.leader, "process killed, because its result is no longer wanted");
        }
    }
}

/// Ends the processes of a loop whose work has ended, but not those that it started with `Host::detached`.
pub async fn end_marked(marker: &str) {
    // A detached host's marker has a suffix, so the `=` leaves it out.
    end_with_detached(&format!("{marker}=")).await;
}

/// Ends all the processes of a loop that is dead, including those that it started with `Host::detached`.
pub async fn end_with_detached(marker: &str) {
    // The marker may come from a damaged file, and the bare prefix would match the processes of every loop.
    let is_valid = marker.len() > MARKER_PREFIX.len() && marker.starts_with(MARKER_PREFIX);
    if !is_valid {
        return;
    }
    let tree = ProcessTree {
        marker: marker.to_owned(),
        leader: None,
        wrappers: 0,
        sessions: Arc::default(),
        older_processes: Arc::default(),
    };
    tree.end().await;
}

/// Whether `program` is running in `directory` or below it. This blocks for a sweep of the process table.
pub fn is_running_in(program: &str, directory: &Path) -> bool {
    process_table::directories_of(program).iter().any(|found| found.starts_with(directory))
}
