//! Tasks that fail alike, one after another, point to a cause that they share. The loop then stops blaming them.

use std::collections::HashMap;

use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::repair::fingerprint;
use crate::kernel::session::patience::Patience;

/// The task that would make a row this long is not blocked.
pub(super) const LONGEST_ROW: usize = 3;

/// Tasks are in a row by the order in which they began, since those that fail also end last.
#[derive(Default)]
pub(super) struct FailureStreak {
    begun: u64,
    /// The place in that order of each task in hand, by its step.
    places: HashMap<String, u64>,
    /// The latest place of a task that has landed.
    last_landed: u64,
    /// The place and the failure's fingerprint of each task that was given up after that one.
    given_up: Vec<(u64, String)>,
    /// The waiting of each task that was one too many, by its step.
    pub waits: HashMap<String, Patience>,
}

impl FailureStreak {
    pub fn note_begun(&mut self, step: &str) {
        self.begun += 1;
        self.places.insert(step.to_owned(), self.begun);
    }

    pub fn note_landed(&mut self, step: &str) {
        self.last_landed = self.places.remove(step).unwrap_or_default().max(self.last_landed);
        self.given_up.retain(|(place, _)| *place > self.last_landed);
    }

    pub fn note_given_up(&mut self, step: &str, rejection: &Rejection) {
        let place = self.places.remove(step).filter(|place| *place > self.last_landed);
        self.given_up.extend(place.zip(likeness(rejection)));
    }

    /// Whether giving this task up would make too long a row.
    pub fn is_one_too_many(&self, step: &str, rejection: &Rejection) -> bool {
        let is_in_the_row = self.places.get(step).is_some_and(|place| *place > self.last_landed);
        let Some(likeness) = likeness(rejection).filter(|_| is_in_the_row) else { return false };
        self.given_up.iter().filter(|(_, other)| *other == likeness).count() + 1 >= LONGEST_ROW
    }
}

/// A command that prints nothing fails alike whatever the cause, so that shows nothing.
fn likeness(rejection: &Rejection) -> Option<String> {
    let has_printed = match rejection {
        Rejection::Red(failure) => !failure.is_silent,
        Rejection::Refused(output) => !output.trim().is_empty(),
        _ => false,
    };
    has_printed.then(|| fingerprint(&rejection.output()))
}

#[cfg(test)]
mod tests {
    use super::{FailureStreak, Rejection};

    /// Begins tasks a to f, and ends them as told: `+` lands one, and any other sign is what it fails with.
    fn is_one_too_many(endings: &[(&str, &str)], last: (&str, &str)) -> bool {
        let mut streak = FailureStreak::default();
        ["a", "b", "c", "d", "e", "f"].iter().for_each(|step| streak.note_begun(step));
        for (step, ending) in endings {
            match *ending {
                "+" => streak.note_landed(step),
                output => streak.note_given_up(step, &Rejection::Refused(output.into())),
            }
        }
        streak.is_one_too_many(last.0, &Rejection::Refused(last.1.into()))
    }

    #[test]
    fn the_third_alike_is_too_many_in_whatever_order_they_end() {
        assert!(is_one_too_many(&[("d", "no db, 1.2s"), ("a", "+"), ("b", "no db, 3s")], ("c", "no db, 9ms")));
    }

    #[test]
    fn other_words_no_words_or_a_later_task_that_lands_break_the_row() {
        assert!(!is_one_too_many(&[("a", "x"), ("b", "y")], ("c", "x")));
        assert!(!is_one_too_many(&[("a", ""), ("b", "")], ("c", "")));
        assert!(!is_one_too_many(&[("b", "+"), ("a", "x"), ("c", "x")], ("d", "x")));
        assert!(!is_one_too_many(&[("c", "x"), ("d", "x"), ("b", "+")], ("a", "x")));
    }
}
