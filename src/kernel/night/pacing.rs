//! How much a night takes on at once, by how that has gone of late.

use std::collections::VecDeque;

const SMALLEST: usize = 3;
/// How many of the latest results decide whether failures are common.
const VERDICTS_REMEMBERED: usize = 32;

/// The latest results, each true for a bad one.
#[derive(Default)]
struct Results(VecDeque<bool>);

impl Results {
    fn note(&mut self, is_bad: bool, most: usize) {
        self.0.push_front(is_bad);
        self.0.truncate(most);
    }

    fn bad(&self) -> usize {
        self.0.iter().filter(|is_bad| **is_bad).count()
    }
}

/// Work that comes back from a repair fails at a rate of its own, so the two are counted apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkKind {
    New,
    Repaired,
}

/// How far the merge queue speculates, by how well speculation has paid of late.
pub struct Window {
    /// How many entries the queue may hold.
    size: usize,
    slots: usize,
    /// The latest results of each kind of work.
    results: [Results; 2],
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
        self.results[kind as usize].note(has_failed, VERDICTS_REMEMBERED);
    }

    /// Whether one more gate run for all such work costs less than the runs that its failures would throw away.
    pub fn are_failures_common(&self, kind: WorkKind) -> bool {
        let results = &self.results[kind as usize];
        results.bad() * (self.slots - 1) > results.0.len()
    }
}

/// This many conflicts among the latest `LANDINGS_REMEMBERED` results are too many.
const TOO_MANY: usize = 3;
const LANDINGS_REMEMBERED: usize = 8;
/// After this many landings in a row without one, twice as many tasks may be in hand.
const CLEAN_LANDINGS: usize = 4;

/// Keeps tasks apart while their conflicts keep needing a fixer, since each such conflict costs a call.
#[derive(Default)]
pub struct Spacing {
    /// How many tasks may be in hand. With `None` there is no limit.
    limit: Option<usize>,
    results: Results,
    clean_landings: usize,
}

impl Spacing {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }

    pub fn note_conflict(&mut self) {
        self.clean_landings = 0;
        self.results.note(true, LANDINGS_REMEMBERED);
        let are_too_many = self.results.bad() >= TOO_MANY;
        if are_too_many || self.limit() <= LANDINGS_REMEMBERED {
            self.limit = Some(1);
        }
    }

    pub fn note_clean_landing(&mut self) {
        self.results.note(false, LANDINGS_REMEMBERED);
        self.clean_landings += 1;
        if self.clean_landings.is_multiple_of(CLEAN_LANDINGS) {
            self.limit = self.limit.and_then(|limit| limit.checked_mul(2));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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

    /// `history` has an `x` for each conflict, and a dot for each clean landing.
    fn limit_after(history: &str) -> usize {
        let mut spacing = Spacing::default();
        for result in history.chars() {
            if result == 'x' { spacing.note_conflict() } else { spacing.note_clean_landing() }
        }
        spacing.limit()
    }

    #[test]
    fn rare_conflicts_set_no_limit() {
        assert_eq!(limit_after("x...x...x...x"), usize::MAX);
    }

    #[test]
    fn frequent_conflicts_allow_one_task_and_clean_landings_double_that() {
        assert_eq!(["x.xx", "xxx....", "xxx........", "xxx........x"].map(limit_after), [1, 2, 4, 1]);
    }
}
