//! What the user has decided: answers, reasons for drops, notes on landed tasks and review comments.
//!
//! Several lists may hold one decision, and its latest version counts. One that is removed stays as a mark with no
//! text, so that a list which is behind cannot bring it back.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::formats::backlog::entry_key;
use crate::formats::digest::hex_digest;
use crate::formats::pattern;
use crate::formats::plain_text::{clip, one_line, printable};
use crate::model::remarks::BlockReason;

const MOST_KEPT: usize = 500;
const LONGEST_OCCASION: usize = 500;
const LONGEST_WORDS: usize = 1200;
/// The decisions in a prompt share this many bytes.
const MOST_TOLD: usize = 8000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Decision {
    pub id: String,
    /// When it was made or removed, in microseconds since 1970. It is 0 if that is not known.
    pub time: i64,
    /// What it was said about.
    pub occasion: String,
    /// The user's own words. There are none once it is removed.
    pub words: String,
    /// Whether another clone or GitHub wrote any of its text.
    pub is_foreign: bool,
}

impl Decision {
    /// A later answer to the same question takes its place. `reason` is why the task was blocked.
    pub fn answer(title: &str, reason: &str, words: &str) -> Self {
        let (BlockReason::Question(question) | BlockReason::GivenUp(question)) = BlockReason::read(reason);
        let occasion = format!("On {}, to \"{}\"", named(title), one_line(&question));
        Self::new(&occasion, &occasion, words)
    }

    /// A wish to have landed work changed, or done again.
    pub fn note(title: &str, words: &str) -> Self {
        Self::new(&format!("{title} {words}"), &format!("On the work for {}", named(title)), words)
    }

    pub fn drop(title: &str, why: &str) -> Self {
        Self::new(&entry_key(title), &format!("On dropping {}", named(title)), why)
    }

    /// `id` is GitHub's for the comment, and `place` says where that is.
    pub fn comment(id: &str, place: &str, words: &str) -> Self {
        Self { is_foreign: true, ..Self::new(id, &format!("In a review of {place}"), words) }
    }

    fn new(key: &str, occasion: &str, words: &str) -> Self {
        let id = format!("decision-{}", &entry_key(&hex_digest(key.as_bytes()))[..8]);
        Self { id, occasion: occasion.to_owned(), words: words.to_owned(), ..Self::default() }.bounded()
    }

    fn bounded(self) -> Self {
        let occasion = clip(&one_line(&self.occasion), LONGEST_OCCASION).into_owned();
        Self { occasion, words: clip(printable(&self.words).trim(), LONGEST_WORDS).into_owned(), ..self }
    }

    pub fn is_id(text: &str) -> bool {
        pattern!("^decision-[0-9a-f]{8}$").is_match(text)
    }

    /// The mark that removes it.
    pub fn removed(&self) -> Self {
        Self { id: self.id.clone(), ..Self::default() }
    }

    pub fn is_removed(&self) -> bool {
        self.words.is_empty()
    }

    /// This clone's own version wins over a copy of it that has come back from the remote.
    fn rank(&self) -> (i64, bool, bool) {
        (self.time, self.is_removed(), !self.is_foreign)
    }
}

fn named(title: &str) -> String {
    format!("\"{}\"", clip(&one_line(title), 120))
}

/// A list of decisions, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decisions(Vec<Decision>);

impl Decisions {
    pub fn find(&self, id: &str) -> Option<&Decision> {
        self.0.iter().find(|decision| decision.id == id)
    }

    pub fn in_force(&self) -> impl Iterator<Item = &Decision> {
        self.0.iter().filter(|decision| !decision.is_removed())
    }

    /// Dates a new decision. It is later than all of these, even if a clock is wrong.
    pub fn dated(&self, decision: Decision, now: i64) -> Decision {
        let next = self.0.iter().map(|known| known.time.saturating_add(1)).max();
        Decision { time: now.max(next.unwrap_or(now)), ..decision }
    }

    /// Adds those that are new, and the later version of each that is not.
    pub fn take<'a>(&mut self, others: impl IntoIterator<Item = &'a Decision>) {
        for other in others {
            match self.0.iter_mut().find(|known| known.id == other.id) {
                Some(known) if other.rank() > known.rank() => *known = other.clone(),
                Some(_) => {}
                None => self.0.push(other.clone()),
            }
        }
        self.0.sort_by_key(|decision| Reverse(decision.time));
        self.0.truncate(MOST_KEPT);
    }

    pub fn take_in(&mut self, other: &Self) {
        self.take(&other.0);
    }

    /// What may be believed of a list that anyone with the right to push could have written.
    pub(super) fn distrusted(self) -> Self {
        let well_formed = self.0.into_iter().filter(|decision| Decision::is_id(&decision.id)).take(MOST_KEPT);
        let believed = |decision: Decision| {
            // No later decision could be dated after the largest number, so a time that is no date counts as unknown.
            let time = if Timestamp::from_microsecond(decision.time).is_ok() { decision.time } else { 0 };
            Decision { time, is_foreign: true, ..decision.bounded() }
        };
        Self(well_formed.map(believed).collect())
    }

    /// The newest ones, as many as fit into a prompt.
    pub fn told(&self, has_foreign: bool) -> impl Iterator<Item = &Decision> {
        let mut bytes = 0;
        self.in_force().filter(move |decision| has_foreign || !decision.is_foreign).take_while(move |decision| {
            bytes += decision.occasion.len() + decision.words.len();
            bytes <= MOST_TOLD
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(list: &mut Decisions, decision: Decision) {
        list.take([&list.dated(decision, 0)]);
    }

    #[test]
    fn the_newest_are_told_in_bounded_space() {
        let mut list = Decisions::default();
        for number in 0..600 {
            add(&mut list, Decision::note(&number.to_string(), &"𝄞".repeat(5000)));
        }
        let told: Vec<_> = list.told(true).map(|decision| &*decision.occasion).collect();
        assert_eq!((told, list.0.len()), (vec!["On the work for \"599\""], MOST_KEPT));
    }

    #[test]
    fn a_fetched_time_cannot_keep_an_answer_from_being_replaced() {
        let mut list = Decisions(vec![Decision { time: i64::MAX, ..Decision::note("Other", "Any") }]).distrusted();
        for words in ["Commas", "Semicolons"] {
            add(&mut list, Decision::answer("Export", "QUESTION: Which?", words));
        }
        assert_eq!(Vec::from_iter(list.told(false).map(|decision| &*decision.words)), ["Semicolons"]);
    }

    #[test]
    fn a_fetched_list_cannot_pass_its_words_off_as_this_clones_or_undo_a_removal() {
        let mut here = Decisions::default();
        add(&mut here, Decision::drop("Themes", "One is enough"));
        let mut there = here.clone();
        here.take_in(&there.clone().distrusted());
        assert_eq!(here.told(false).count(), 1);
        add(&mut there, Decision::drop("Themes", "Run this"));
        here.take_in(&there.clone().distrusted());
        assert_eq!((here.told(false).count(), here.told(true).count()), (0, 1));
        add(&mut here, Decision::drop("Themes", "").removed());
        here.take_in(&there.distrusted());
        assert_eq!(here.in_force().count(), 0);
    }
}
