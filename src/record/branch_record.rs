//! The record as a whole, and how two clones' versions of it merge.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::decisions::Decisions;
use super::note::{Note, NoteState};
use crate::formats::backlog::entry_key;
use crate::formats::imported::Trace;
use crate::formats::markdown::splice;
use crate::formats::plan::{self, PlanTask};
use crate::formats::{pattern, reopening};
use crate::model::ids::CommitId;

/// A record of a higher format is refused.
pub const FORMAT: u32 = 1;
/// So many closed notes are kept, the newest first, so that a clone that is behind cannot bring their tasks back.
pub(super) const MOST_CLOSED: usize = 500;
/// An import or a plan may offer a task that has an id for years.
const MOST_CLOSED_WITH_AN_ID: usize = 5000;
const MOST_HEARD: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BranchRecord {
    pub format: u32,
    pub branch: String,
    /// The branch's last known commit. Git stores it as the record's parent, which keeps it from `git gc`.
    #[serde(skip)]
    pub tip: CommitId,
    /// It counts the changes to the base and the focus.
    pub version: u64,
    /// The branch that this one follows. With none, it follows HEAD.
    pub base: Option<String>,
    pub focus: Option<String>,
    /// Whether another clone wrote the focus.
    pub is_focus_foreign: bool,
    pub is_sandboxed: bool,
    /// Whether a remote has the record.
    pub is_pushed: bool,
    /// The path of the backlog.
    pub backlog: String,
    /// The other files in which workflows keep their books on the branch, such as a plan.
    pub books: Vec<String>,
    /// The base's commit that the branch last caught up with.
    pub followed: Option<CommitId>,
    /// The base's commit up to which its backlog has been read.
    pub base_seen: Option<CommitId>,
    /// A commit whose work the base holds, although the history of the two does not show it.
    pub merged_up_to: Option<CommitId>,
    /// The branches of earlier nights that this one carries on from.
    pub earlier: Vec<String>,
    /// The ids of the comments that were taken as answers.
    pub heard: Vec<String>,
    pub notes: Vec<Note>,
    /// What the user has decided about its tasks. They are here to reach other clones.
    pub decisions: Decisions,
}

impl BranchRecord {
    pub fn new(branch: &str, tip: CommitId, backlog: &str) -> Self {
        Self { format: FORMAT, branch: branch.to_owned(), tip, backlog: backlog.to_owned(), ..Self::default() }
    }

    /// The backlog and the other books.
    pub fn bookkeeping(&self) -> Vec<String> {
        [std::slice::from_ref(&self.backlog), &self.books].concat()
    }

    /// Adds a note, with a number that no other of its title has. Returns its position.
    pub fn add(&mut self, mut note: Note) -> usize {
        let numbers = self.notes.iter().filter(|other| other.key == note.key).map(|other| other.number);
        note.number = numbers.max().map_or(0, |highest| highest.saturating_add(1));
        self.notes.push(note);
        self.notes.len() - 1
    }

    pub fn note_of_step(&self, step: &str) -> Option<&Note> {
        self.notes.iter().find(|note| note.step.as_deref() == Some(step))
    }

    /// Returns a plan with the ticks of the finished tasks that `is_chosen` picks.
    pub fn tick(&self, text: &str, is_chosen: impl Fn(&Note) -> bool) -> String {
        let entries = plan::all_entries(text);
        let done = entries.iter().filter(|entry| self.has_finished(&entry.task, &is_chosen));
        splice(text, done.flat_map(|entry| entry.ticks.clone()).collect())
    }

    /// Whether one of the notes that `is_chosen` picks says that this task of a plan has landed.
    pub fn has_finished(&self, task: &PlanTask, is_chosen: impl Fn(&Note) -> bool) -> bool {
        let is_about_it = |note: &&Note| note.id.as_ref() == Some(&task.id) && note.key == entry_key(&task.title);
        self.notes.iter().filter(is_about_it).any(|note| note.step.is_some() && is_chosen(note))
    }

    /// The branch is merged, and with it all that was finished with no work of its own. That ends the focus.
    pub fn note_merged(&mut self) {
        self.notes.iter_mut().filter(|note| note.state != NoteState::Waiting).for_each(|note| note.is_merged = true);
        self.focus = None;
    }

    /// The branch was deleted with its work, so what the planner made of the backlog goes too. Answers stay.
    pub fn give_up_plan(&mut self) {
        let is_of_the_plan = |note: &Note| match note.state {
            NoteState::Waiting => note.listing.is_none() && !reopening::is_reopened(&note.entry),
            NoteState::Withdrawn => !note.is_merged,
            NoteState::Done | NoteState::Dropped => false,
        };
        self.notes.iter_mut().filter(|note| is_of_the_plan(note)).for_each(|note| note.has_left = true);
        self.focus = None;
    }

    /// The imported tasks that it knows, so that none is imported again.
    pub fn traces(&self) -> impl Iterator<Item = Trace> {
        let is_known = |note: &&Note| note.source.is_some() && (note.state != NoteState::Waiting || !note.has_left);
        self.notes.iter().filter(is_known).map(|note| Trace {
            id: note.id.clone(),
            title_key: Some(note.key.clone()),
            source: note.source.clone(),
        })
    }

    /// Whether any task may still have to leave a backlog, or be opened again.
    pub fn has_unsettled_work(&self) -> bool {
        self.notes.iter().any(|note| !note.is_closed())
    }

    /// Counts up the version of all that differs from `before`, and forgets what has long been closed.
    pub fn stamp(&mut self, before: &Self) {
        if (&self.base, &self.focus) != (&before.base, &before.focus) {
            self.version = self.version.saturating_add(1);
        }
        let earlier: HashMap<_, &Note> = before.notes.iter().map(|note| (note.identity(), note)).collect();
        for note in &mut self.notes {
            if note.is_closed() {
                note.shed_text();
            }
            // A note that has come from another record has its version already.
            if earlier.get(&note.identity()).is_some_and(|old| *old != note && old.version == note.version) {
                note.version = note.version.saturating_add(1);
            }
        }
        self.forget_oldest(MOST_CLOSED, |note| note.id.is_none());
        self.forget_oldest(MOST_CLOSED_WITH_AN_ID, |note| note.id.is_some());
        self.heard.drain(..self.heard.len().saturating_sub(MOST_HEARD));
    }

    fn forget_oldest(&mut self, most: usize, is_of_the_kind: impl Fn(&Note) -> bool) {
        // After `merge`, no commit tells of a drop.
        let may_go = |note: &Note| note.is_closed() && note.state != NoteState::Dropped && is_of_the_kind(note);
        let mut excess = self.notes.iter().filter(|note| may_go(note)).count().saturating_sub(most);
        self.notes.retain(|note| {
            let goes = excess > 0 && may_go(note);
            excess -= usize::from(goes);
            !goes
        });
    }

    /// Takes the later of each pair of notes, and the notes that only `other` has. Says whether it took any.
    pub fn take_notes(&mut self, other: &Self) -> bool {
        let places: HashMap<_, usize> = self.notes.iter().enumerate().map(|(at, note)| (note.identity(), at)).collect();
        let mut has_taken = false;
        for theirs in &other.notes {
            match places.get(&theirs.identity()).map(|at| &mut self.notes[*at]) {
                Some(ours) if !theirs.is_later_than(ours) => continue,
                Some(ours) => {
                    let is_foreign = if theirs.has_text_of(ours) { ours.is_foreign } else { theirs.is_foreign };
                    *ours = Note { is_foreign, ..theirs.clone() };
                }
                None => self.notes.push(theirs.clone()),
            }
            has_taken = true;
        }
        let unheard: Vec<String> = other.heard.iter().filter(|id| !self.heard.contains(id)).cloned().collect();
        self.heard.extend(unheard);
        self.decisions.take_in(&other.decisions);
        has_taken
    }

    /// Merges another version of this record into it. That can only tighten the sandbox.
    pub fn take_in(&mut self, other: &Self) {
        if self.take_notes(other) {
            // An earlier reading of the base would apply old removals to new notes.
            self.base_seen = other.base_seen.clone().or(self.base_seen.take());
        }
        if other.version > self.version {
            if other.focus != self.focus {
                (self.focus, self.is_focus_foreign) = (other.focus.clone(), other.is_focus_foreign);
            }
            (self.base, self.version) = (other.base.clone(), other.version);
        }
        self.is_sandboxed |= other.is_sandboxed;
        self.is_pushed |= other.is_pushed;
    }

    /// What may be believed of a record that anyone with the right to push could have written.
    pub fn distrusted(self, backlog: &str) -> Self {
        let is_id = |commit: &CommitId| pattern!("^[0-9a-f]{40,64}$").is_match(commit);
        let mut notes = self.notes;
        notes.retain(|note| note.commit.iter().all(is_id) && note.is_well_formed());
        notes.iter_mut().for_each(|note| note.is_foreign = true);
        Self {
            version: self.version,
            base: self.base,
            focus: self.focus,
            is_focus_foreign: true,
            is_sandboxed: self.is_sandboxed,
            is_pushed: true,
            base_seen: self.base_seen.filter(is_id),
            heard: self.heard,
            decisions: self.decisions.distrusted(),
            notes,
            ..Self::new(&self.branch, self.tip, backlog)
        }
    }
}

/// The name without its dates. Each night of a dated name carries on from the one before it with the same family.
pub fn family(branch: &str) -> String {
    let undated = pattern!("[0-9]{4}-[0-9]{2}-[0-9]{2}").replace_all(branch, "{date}");
    // A day's second pull request gets a number.
    if undated.contains("{date}") { pattern!("-[0-9]+$").replace(&undated, "").into_owned() } else { branch.to_owned() }
}
