//! Which tests ran on the latest trees, by a digest of tree and gate.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{FORMAT, Store, files, values};
use crate::proof::test_results::TestResults;

const MOST_REMEMBERED: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestRun {
    pub passed: bool,
    /// There are none when the runner is unknown.
    pub results: Option<TestResults>,
}

/// This is only a cache: when it cannot be read or written, the tests run again.
pub struct TestRuns {
    folder: PathBuf,
}

impl TestRuns {
    /// Forgets all but the latest runs.
    pub fn open(store: &Store) -> Self {
        let folder = store.state.join(format!("tests-{FORMAT}"));
        let mut runs = files::children(&folder);
        runs.sort_by_cached_key(|run| std::cmp::Reverse(files::modified(run)));
        for old in runs.iter().skip(MOST_REMEMBERED) {
            let _ = files::remove(old);
        }
        Self { folder }
    }

    pub fn get(&self, key: &str) -> Option<TestRun> {
        values::load(&self.folder.join(key)).ok().flatten()
    }

    pub fn insert(&self, key: &str, run: &TestRun) {
        let _ = values::save_latest(&self.folder.join(key), run);
    }
}
