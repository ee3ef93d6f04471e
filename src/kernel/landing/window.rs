//! How far the merge queue speculates, by how well speculation has paid of late.

use std::collections::VecDeque;

const SMALLEST: usize = 3;
/// How many of the latest results decide whether failures are common.
const REMEMBERED: usize = 32;

pub struct Window {
    /// How many entries the queue may hold. It grows by one with each landing, and halves with each failure in it.
    size: usize,
    slots: usize,
    /// The latest results, each true for a failure.
    results: VecDeque<bool>,
}

impl Window {
    pub fn new(slots: usize) -> Self {
        Self { size: slots.max(SMALLEST), slots, results: VecDeque::new() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn note_landing(&mut self) {
        self.size = (self.size + 1).min(2 * self.slots).max(SMALLEST);
        self.remember(false);
    }

    pub fn note_failure_in_queue(&mut self) {
        self.size = (self.size / 2).max(SMALLEST);
        self.remember(true);
    }

    /// Such a failure has thrown nobody out, so the size stays.
    pub fn note_failure_outside(&mut self) {
        self.remember(true);
    }

    fn remember(&mut self, has_failed: bool) {
        self.results.push_back(has_failed);
        if self.results.len() > REMEMBERED {
            self.results.pop_front();
        }
    }

    /// Whether one more gate run for each task costs less than the runs that its failure would throw away.
    pub fn are_failures_common(&self) -> bool {
        let failures = self.results.iter().filter(|has_failed| **has_failed).count();
        failures * (self.slots - 1) > self.results.len()
    }
}

#[cfg(test)]
mod tests {
    use super::Window;

    #[test]
    fn it_halves_with_failures_and_grows_with_landings_within_bounds() {
        let mut window = Window::new(16);
        let mut sizes = vec![window.size()];
        for _ in 0..3 {
            window.note_failure_in_queue();
            sizes.push(window.size());
        }
        window.note_landing();
        sizes.push(window.size());
        (0..100).for_each(|_| window.note_landing());
        sizes.push(window.size());
        assert_eq!(sizes, [16, 8, 4, 3, 4, 32]);
    }

    #[test]
    fn failures_are_common_only_while_they_would_throw_away_more_than_a_run_each() {
        for (slots, every, expected) in [(8, 4, true), (8, 16, false), (2, 2, false), (1, 1, false), (32, 16, true)] {
            let mut window = Window::new(slots);
            for task in 1..=64 {
                if task % every == 0 { window.note_failure_outside() } else { window.note_landing() }
            }
            assert_eq!(window.are_failures_common(), expected, "{slots} slots, one in {every}");
        }
    }
}
