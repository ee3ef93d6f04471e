//! Keeps tasks apart while their conflicts keep needing a fixer, since each such conflict costs a call.

use std::collections::VecDeque;

/// This many conflicts among the latest `REMEMBERED` results are too many.
const TOO_MANY: usize = 3;
const REMEMBERED: usize = 8;
/// After this many landings in a row without one, twice as many tasks may be in hand.
const CLEAN_LANDINGS: usize = 4;

#[derive(Default)]
pub struct Spacing {
    /// How many tasks may be in hand. With `None` there is no limit.
    limit: Option<usize>,
    /// The latest results, each true for a conflict.
    results: VecDeque<bool>,
    clean_landings: usize,
}

impl Spacing {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }

    pub fn note_conflict(&mut self) {
        self.clean_landings = 0;
        self.remember(true);
        let are_too_many = self.results.iter().filter(|is_conflict| **is_conflict).count() >= TOO_MANY;
        if are_too_many || self.limit() <= REMEMBERED {
            self.limit = Some(1);
        }
    }

    pub fn note_clean_landing(&mut self) {
        self.remember(false);
        self.clean_landings += 1;
        if self.clean_landings.is_multiple_of(CLEAN_LANDINGS) {
            self.limit = self.limit.and_then(|limit| limit.checked_mul(2));
        }
    }

    fn remember(&mut self, is_conflict: bool) {
        self.results.push_back(is_conflict);
        if self.results.len() > REMEMBERED {
            self.results.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Spacing;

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
