//! The gates that have passed, by a digest of tree, entry and command.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use super::{FORMAT, Store, files};

const MOST_REMEMBERED: usize = 5000;

/// This is only a cache: when it cannot be read or written, gates run again.
pub struct Passes {
    path: PathBuf,
    /// The passes that earlier processes recorded.
    earlier: HashSet<String>,
    /// The passes that this process saw.
    fresh: HashSet<String>,
}

impl Passes {
    pub fn load(store: &Store) -> Self {
        let path = store.state.join(format!("passes-{FORMAT}.txt"));
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let lines: Vec<&str> = text.lines().collect();
        let kept = &lines[lines.len().saturating_sub(MOST_REMEMBERED)..];
        if lines.len() > 2 * MOST_REMEMBERED {
            let _ = files::replace(&path, (kept.join("\n") + "\n").as_bytes());
        }
        Self { earlier: kept.iter().map(|key| (*key).to_owned()).collect(), fresh: HashSet::new(), path }
    }

    /// With `only_fresh`, a pass from before this process does not count: the machine may have changed since.
    pub fn contains(&self, key: &str, only_fresh: bool) -> bool {
        self.fresh.contains(key) || (!only_fresh && self.earlier.contains(key))
    }

    pub fn insert(&mut self, key: String) {
        let _ = files::open_for_append(&self.path).and_then(|mut file| file.write_all(format!("{key}\n").as_bytes()));
        self.fresh.insert(key);
    }

    pub fn forget(&mut self, key: &str) {
        let was_earlier = self.earlier.remove(key);
        let was_fresh = self.fresh.remove(key);
        if was_earlier || was_fresh {
            let known: String = self.earlier.iter().chain(&self.fresh).flat_map(|key| [key, "\n"]).collect();
            let _ = files::replace(&self.path, known.as_bytes());
        }
    }
}
