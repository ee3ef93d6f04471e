//! What the report says about the grades of a run's commits.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::attention::{Caution, most_frequent_first};
use super::chapter::{Chapter, Fate};
use super::story::Story;
use crate::model::proof::Grade;
use crate::views::proof;
use crate::views::wording::{self, Tone};

#[derive(Serialize)]
pub struct Badge {
    name: &'static str,
    tone: Tone,
}

/// Returns each grade that the chapter's commits have, once.
pub fn badges(chapter: &Chapter) -> Vec<Badge> {
    let mut grades: BTreeSet<Grade> = chapter.proofs().map(|proof| proof.grade).collect();
    // Beside real work, or for a blocked task, a commit that only keeps the books is not worth a mention.
    if !has_changed_nothing(chapter) {
        grades.remove(&Grade::NoChange);
    }
    grades.into_iter().map(|grade| Badge { name: grade.name(), tone: proof::tone(grade) }).collect()
}

/// Whether the chapter's task was ticked with no change but to the bookkeeping.
pub fn has_changed_nothing(chapter: &Chapter) -> bool {
    let unchanged = chapter.proofs().filter(|proof| proof.grade == Grade::NoChange).count();
    chapter.fate == Fate::Done && unchanged > 0 && unchanged == chapter.commits().count()
}

/// Returns what could not be checked, and for how many commits. An unknown test runner leaves the same gap in each.
pub fn unchecked(story: &Story) -> Vec<Caution> {
    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    for proof in story.chapters.iter().flat_map(Chapter::proofs) {
        for gap in &proof.unchecked {
            *counts.entry(wording::brief(gap)).or_default() += 1;
        }
    }
    most_frequent_first(counts)
}
