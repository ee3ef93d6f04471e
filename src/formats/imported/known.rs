//! The tasks that a project has or has had, so that none is added twice.

use std::collections::{HashMap, HashSet};

use super::in_backlog::source_of;
use crate::formats::backlog::{Backlog, entry_key};

/// What a backlog or a commit tells of one task.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    pub id: Option<String>,
    /// The `entry_key` of its title.
    pub title_key: Option<String>,
    pub source: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Known {
    /// The ids are in lower case, as a dependency matches them in any case.
    by_id: HashMap<String, Vec<Trace>>,
    title_keys: HashSet<String>,
}

impl Known {
    pub fn add(&mut self, trace: Trace) {
        self.title_keys.extend(trace.title_key.clone());
        if let Some(id) = &trace.id {
            self.by_id.entry(id.to_lowercase()).or_default().push(trace);
        }
    }

    pub fn add_backlog(&mut self, text: &str) {
        for entry in &Backlog::parse(text).entries {
            self.add(Trace {
                id: entry.outline().id,
                title_key: Some(entry_key(entry.title)),
                source: source_of(entry.body).map(str::to_owned),
            });
        }
    }

    /// Adds the imported entries of an earlier backlog, except those whose ids are `withdrawn`, in lower case.
    ///
    /// Titles that people wrote there are free again.
    pub fn add_earlier_backlog(&mut self, text: &str, withdrawn: &HashSet<String>) {
        for entry in Backlog::parse(text).entries.iter().filter(|entry| source_of(entry.body).is_some()) {
            if entry.outline().id.is_none_or(|id| !withdrawn.contains(&id.to_lowercase())) {
                self.add_backlog(entry.body);
            }
        }
    }

    pub fn with_id(&self, id: &str) -> &[Trace] {
        self.by_id.get(&id.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// Yields each id, in lower case.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.by_id.keys().map(String::as_str)
    }

    pub fn has_title(&self, title: &str) -> bool {
        self.title_keys.contains(&entry_key(title))
    }
}
