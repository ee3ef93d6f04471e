//! The running processes: straight from `/proc` on Linux, where this runs after every command.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

/// A process id, and something that tells it from a later process with the same id.
pub type Identity = (u32, u64);

pub struct Process {
    pub id: u32,
    pub parent: u32,
    pub session: Option<u32>,
    pub cpu: Duration,
    /// `NAME=value` pairs, each ended by a NUL.
    pub environment: Vec<u8>,
}

pub use platform::{directories_of, identities, running};

#[cfg(target_os = "linux")]
mod platform {
    use std::fs;
    use std::os::unix::fs::DirEntryExt;

    use super::{Duration, HashSet, Identity, PathBuf, Process};

    fn listing() -> impl Iterator<Item = Identity> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.ino())))
    }

    pub fn identities() -> HashSet<Identity> {
        listing().collect()
    }

    pub fn running(except: &HashSet<Identity>) -> Vec<Process> {
        listing().filter(|identity| !except.contains(identity)).filter_map(|(id, _)| read(id)).collect()
    }

    fn read(id: u32) -> Option<Process> {
        const MILLISECONDS_PER_TICK: u64 = 10;
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        let after_name = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
        let fields: Vec<&str> = after_name.split_whitespace().collect();
        const KERNEL_THREAD: u32 = 0x0020_0000;
        if matches!(*fields.first()?, "Z" | "X") || fields.get(6)?.parse::<u32>().ok()? & KERNEL_THREAD != 0 {
            return None;
        }
        let ticks: u64 = fields.get(11..15)?.iter().filter_map(|field| field.parse::<u64>().ok()).sum();
        Some(Process {
            id,
            parent: fields[1].parse().ok()?,
            session: fields[3].parse().ok(),
            cpu: Duration::from_millis(ticks * MILLISECONDS_PER_TICK),
            environment: fs::read(format!("/proc/{id}/environ")).unwrap_or_default(),
        })
    }

    /// The working directories of the processes that run `program`.
    pub fn directories_of(program: &str) -> Vec<PathBuf> {
        let runs_it =
            |id: &u32| fs::read_to_string(format!("/proc/{id}/comm")).is_ok_and(|name| name.trim() == program);
        listing()
            .map(|(id, _)| id)
            .filter(runs_it)
            .filter_map(|id| fs::read_link(format!("/proc/{id}/cwd")).ok())
            .collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

    use super::{Duration, HashSet, Identity, PathBuf, Process};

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
