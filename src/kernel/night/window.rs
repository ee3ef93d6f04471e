//! How far the merge queue speculates, by how well speculation has paid of late.

use std::collections::VecDeque;

const SMALLEST: usize = 3;
/// How many of the latest results decide whether failures are common.
const REMEMBERED: usize = 32;

/// Work that comes back from a repair fails at a rate of its own, so the two are counted apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkKind {
    New,
    Repaired,
}

pub struct Window {
    /// How many entries the queue may hold.
    size: usize,
    slots: usize,
    /// The latest results of each kind of work, each true for a failure.
    results: [VecDeque<bool>; 2],
}

impl Window {
    pub fn new(slots: usize) -> Self {
        Self { size: slots.max(SMALLEST), slots, results: Default::default() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn grow(&mut self) {
        self.size = (self.size + 1).min(2 * self.slots).max(SMALLEST);
    }

    pub fn shrink(&mut self) {
        self.size = (self.size / 2).max(SMALLEST);
    }

    pub fn note_result(&mut self, kind: WorkKind, has_failed: bool) {
        let results = &mut self.results[kind as usize];
        results.push_back(has_failed);
        if results.len() > REMEMBERED {
            results.pop_front();
        }
    }

    /// Whether one more gate run for all such work costs less than the runs that its failures would throw away.
    pub fn are_failures_common(&self, kind: WorkKind) -> bool {
        let results = &self.results[kind as usize];
        let failures = results.iter().filter(|has_failed| **has_failed).count();
        failures * (self.slots - 1) > results.len()
    }
}

#[cfg(test)]
mod tests {
    use super::{Window, WorkKind};

    #[test]
    fn it_shrinks_by_half_and_grows_by_one_within_bounds() {
        let mut window = Window::new(16);
        let mut sizes = vec![window.size()];
        for _ in 0..3 {
            window.shrink();
            sizes.push(window.size());
        }
        window.grow();
        sizes.push(window.size());
        (0..100).for_each(|_| window.grow());
        sizes.push(window.size());
        assert_eq!(sizes, [16, 8, 4, 3, 4, 32]);
    }

    #[test]
    fn failures_are_common_only_while_they_would_throw_away_more_than_a_run_each() {
        for (slots, every, expected) in [(8, 4, true), (8, 16, false), (2, 2, false), (1, 1, false), (32, 16, true)] {
            let mut window = Window::new(slots);
            for task in 1..=64 {
                window.note_result(WorkKind::New, task % every == 0);
            }
            assert_eq!(window.are_failures_common(WorkKind::New), expected, "{slots} slots, one in {every}");
            assert!(!window.are_failures_common(WorkKind::Repaired));
        }
    }
}
