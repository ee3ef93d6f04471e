//! Lists the running processes. This happens after every command, so on Linux it reads only what it needs from `/proc`.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

/// A process id, and something that tells it from a later process with the same id.
pub type Identity = (u32, u64);

pub struct Process {
    pub id: u32,
    pub parent: u32,
    pub session: Option<u32>,
    /// The processor time that it has used.
    pub cpu: Duration,
    /// The environment is a row of `NAME=value` pairs, each ended by a NUL.
    pub environment: Vec<u8>,
}

pub use platform::{directories_of, identities, running};

#[cfg(target_os = "linux")]
mod platform {
    use std::fs;
    use std::os::unix::fs::DirEntryExt;

    use super::{Duration, HashSet, Identity, PathBuf, Process};

    // These are positions in `/proc/ID/stat`, counted from the field after the program's name. See proc_pid_stat(5).
    const STATE: usize = 0;
    const PARENT: usize = 1;
    const SESSION: usize = 3;
    const FLAGS: usize = 6;
    /// The user and system time of the process, and of the children that it has waited for.
    const CPU_TICKS: std::ops::Range<usize> = 11..15;

    const KERNEL_THREAD_FLAG: u32 = 0x0020_0000;
    const MILLISECONDS_PER_TICK: u64 = 10;

    /// A later process with the same id gets a folder with another inode, which the listing gives at no cost.
    fn listing() -> Vec<Identity> {
        let Ok(entries) = fs::read_dir("/proc") else { return Vec::new() };
        entries.flatten().filter_map(|entry| identity(&entry)).collect()
    }

    fn identity(entry: &fs::DirEntry) -> Option<Identity> {
        let id = entry.file_name().to_str()?.parse().ok()?;
        Some((id, entry.ino()))
    }

    pub fn identities() -> HashSet<Identity> {
        HashSet::from_iter(listing())
    }

    pub fn running(except: &HashSet<Identity>) -> Vec<Process> {
        let mut identities = listing();
        identities.retain(|identity| !except.contains(identity));
        identities.iter().filter_map(|(id, _)| read(*id)).collect()
    }

    /// Returns `None` for a kernel thread, and for a process that has ended.
    fn read(id: u32) -> Option<Process> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name is in parentheses, and can itself hold spaces, parentheses and bytes that are not UTF-8.
        let name_end = memchr::memrchr(b')', &stat)?;
        let fields: Vec<&str> = str::from_utf8(&stat[name_end + 1..]).ok()?.split_whitespace().collect();
        let is_dead = matches!(*fields.get(STATE)?, "Z" | "X");
        let flags: u32 = fields.get(FLAGS)?.parse().ok()?;
        if is_dead || flags & KERNEL_THREAD_FLAG != 0 {
            return None;
        }
        let ticks: u64 = fields.get(CPU_TICKS)?.iter().filter_map(|field| field.parse::<u64>().ok()).sum();
        Some(Process {
            id,
            parent: fields[PARENT].parse().ok()?,
            session: fields[SESSION].parse().ok(),
            cpu: Duration::from_millis(ticks * MILLISECONDS_PER_TICK),
            environment: fs::read(format!("/proc/{id}/environ")).unwrap_or_default(),
        })
    }

    /// The working directories of the processes that run `program`.
    pub fn directories_of(program: &str) -> Vec<PathBuf> {
        let mut directories = Vec::new();
        for (id, _) in listing() {
            let runs_it = fs::read_to_string(format!("/proc/{id}/comm")).is_ok_and(|name| name.trim() == program);
            if runs_it && let Ok(directory) = fs::read_link(format!("/proc/{id}/cwd")) {
                directories.push(directory);
            }
        }
        directories
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

    use super::{Duration, HashSet, Identity, PathBuf, Process};

    /// Loads `details` of every live process, and collects what `read` makes of each.
    fn each<T>(details: ProcessRefreshKind, read: impl Fn(&sysinfo::Process) -> Option<T>) -> Vec<T> {
        let Ok(mut system) = System::new() else { return Vec::new() };
        let _ = system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        system
            .processes()
            .values()
            .filter(|process| process.status() != ProcessStatus::Zombie)
            .filter_map(read)
            .collect()
    }

    fn identity(process: &sysinfo::Process) -> Identity {
        (process.pid().as_u32(), process.start_time())
    }

    pub fn identities() -> HashSet<Identity> {
        each(ProcessRefreshKind::nothing(), |process| Some(identity(process))).into_iter().collect()
    }

    pub fn running(except: &HashSet<Identity>) -> Vec<Process> {
        each(ProcessRefreshKind::nothing().with_cpu().with_environ(UpdateKind::Always), |process| {
            (!except.contains(&identity(process))).then(|| Process {
                id: process.pid().as_u32(),
                parent: process.parent().map_or(0, |parent| parent.as_u32()),
                // A Windows session is a whole login, not a process tree.
                session: process.session_id().filter(|_| cfg!(unix)).map(|session| session.as_u32()),
                cpu: Duration::from_millis(process.accumulated_cpu_time()),
                environment: process
                    .environ()
                    .iter()
                    .flat_map(|pair| [pair.as_encoded_bytes(), b"\0"].concat())
                    .collect(),
            })
        })
    }

    /// The working directories of the processes that run `program`.
    pub fn directories_of(program: &str) -> Vec<PathBuf> {
        each(ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always), |process| {
            let runs_it = std::path::Path::new(process.name()).file_stem().is_some_and(|name| name == program);
            process.cwd().filter(|_| runs_it).map(PathBuf::from)
        })
    }
}
