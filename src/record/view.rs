//! The backlog as a run on the branch sees it: what people ask for, with the record's notes laid over it.
//!
//! Whatever the run does to that text is turned back into notes.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;

use super::branch_record::BranchRecord;
use super::note::{Listing, Note, NoteState, Pending, Stage};
use crate::formats::backlog::{Backlog, BacklogEntry, entry_key};
use crate::formats::backlog_edit::Comparison;
use crate::formats::digest::hex_digest;
use crate::formats::document::{readable, readable_lines};
use crate::formats::markdown::{line_ending, splice};
use crate::formats::plain_text::one_line;
use crate::formats::{imported, reopening};
use crate::model::ids::CommitId;
use crate::model::task::{Task, TaskState};

/// What people ask for.
#[derive(Clone, Debug, Default)]
pub struct Asked {
    pub text: String,
    /// The backlog that the branch has committed, which every clone sees.
    pub committed: String,
    /// The name of this clone and of the branch that it has checked out.
    pub lister: String,
}

pub struct View {
    pub text: String,
    /// Where each entry of the text comes from.
    origins: Vec<Origin>,
    asked: Asked,
    /// The keys of the committed entries, once they are needed.
    committed: OnceCell<HashSet<String>>,
}

#[derive(Clone, Default)]
struct Origin {
    /// The position of the note on it.
    note: Option<usize>,
    /// The entry as a person has listed it.
    listed: Option<String>,
}

fn key_of(entry: &BacklogEntry<'_>) -> String {
    entry_key(&readable(entry.title))
}

/// A formatter may wrap an entry's lines anew, which changes nothing.
fn digest_of(body: &str) -> String {
    hex_digest(one_line(&readable_lines(body)).as_bytes())
}

fn indent_of(body: &str) -> &str {
    &body[..body.len() - body.trim_start_matches(' ').len()]
}

fn without_indent(body: &str) -> String {
    let body = readable_lines(body);
    let lines: Vec<&str> = body.lines().map(|line| line.strip_prefix(indent_of(&body)).unwrap_or(line)).collect();
    lines.join("\n")
}

fn with_indent(entry: &str, indent: &str, ending: &str) -> String {
    entry.lines().map(|line| format!("{indent}{line}")).collect::<Vec<_>>().join(ending)
}

/// The keys of the titles that a backlog lists as unfinished.
fn keys_in(text: &str) -> HashSet<String> {
    Backlog::parse(text).entries.iter().filter(|entry| entry.state != TaskState::Done).map(key_of).collect()
}

impl BranchRecord {
    /// Gives each entry the position of the note that is about it. A note is about one entry at most.
    fn notes_on(&self, backlog: &Backlog<'_>) -> Vec<Option<usize>> {
        let entries = &backlog.entries;
        let mut found = vec![None; entries.len()];
        let mut by_key: HashMap<String, Vec<usize>> = HashMap::new();
        let mut by_import: HashMap<(Option<String>, Option<String>), Vec<usize>> = HashMap::new();
        let is_candidate = |(_, entry): &(usize, &BacklogEntry<'_>)| entry.state != TaskState::Done;
        for (at, entry) in entries.iter().enumerate().filter(is_candidate).filter(|_| !self.notes.is_empty()) {
            by_key.entry(key_of(entry)).or_default().push(at);
            if let Some(source) = imported::source_of(entry.body) {
                by_import.entry((entry.outline().id, Some(source.to_owned()))).or_default().push(at);
            }
        }
        let (waiting, finished): (Vec<_>, Vec<_>) =
            self.notes.iter().enumerate().partition(|(_, note)| note.state == NoteState::Waiting);
        for (position, note) in finished.into_iter().chain(waiting) {
            let is_waiting = note.state == NoteState::Waiting;
            // An imported task is the same under any title, and however often it is imported.
            let is_remembered = note.id.is_some() && !(is_waiting && note.has_left);
            let as_import = by_import.get(&(note.id.clone(), note.source.clone())).filter(|_| is_remembered);
            let Some(candidates) = as_import.or(by_key.get(&note.key).filter(|_| !note.has_left)) else { continue };
            let mut candidates: Vec<(usize, String)> = candidates
                .iter()
                .filter(|at| found[**at].is_none())
                .map(|at| (*at, digest_of(entries[*at].body)))
                .collect();
            for namesake in &note.namesakes {
                if let Some(other) = candidates.iter().rposition(|(_, digest)| digest == namesake) {
                    candidates.remove(other);
                }
            }
            let reopenings = note.listing.as_ref().map_or(0, |listing| listing.reopenings);
            candidates.retain(|(at, _)| is_waiting || reopening::count(entries[*at].body) <= reopenings);
            let same =
                candidates.iter().find(|(_, digest)| note.listing.as_ref().is_some_and(|it| it.digest == *digest));
            if let Some((at, _)) = same.or(candidates.first()) {
                found[*at] = Some(position);
            }
        }
        found
    }

    pub fn view(&self, asked: Asked) -> View {
        let backlog = Backlog::parse(&asked.text);
        let ending = line_ending(&asked.text);
        let notes = self.notes_on(&backlog);
        let mut edits = Vec::new();
        let mut origins: HashMap<String, VecDeque<Origin>> = HashMap::new();
        let mut note_origin = |body: &str, origin| origins.entry(body.to_owned()).or_default().push_back(origin);
        for (entry, note) in backlog.entries.iter().zip(&notes) {
            let origin = Origin { note: *note, listed: Some(entry.body.to_owned()) };
            match note.map(|note| &self.notes[note]) {
                None => note_origin(entry.body, origin),
                Some(note) if note.state == NoteState::Waiting => {
                    let body = with_indent(&shown(note, entry), indent_of(entry.body), ending);
                    note_origin(&body, origin);
                    edits.push((entry.body_range(), body));
                }
                Some(_) => edits.push((entry.span.clone(), String::new())),
            }
        }
        let listed: HashSet<usize> = notes.into_iter().flatten().collect();
        let (mut above, mut below) = (String::new(), String::new());
        for (position, note) in self.notes.iter().enumerate().filter(|(position, _)| !listed.contains(position)) {
            // A person has taken it out, unless it is in a file that this clone cannot see.
            let is_elsewhere = |listing: &Listing| listing.lister.as_ref().is_some_and(|it| *it != asked.lister);
            if note.state == NoteState::Waiting && !note.has_left && note.listing.as_ref().is_none_or(is_elsewhere) {
                let neighbour = if note.is_first { backlog.entries.first() } else { backlog.entries.last() };
                let body = with_indent(&note.entry, neighbour.map_or("", |it| indent_of(it.body)), ending);
                note_origin(&body, Origin { note: Some(position), listed: None });
                *(if note.is_first { &mut above } else { &mut below }) += &format!("{body}{ending}");
            }
        }
        let text = with_entries(&backlog, edits, &above, &below);
        let mut origin_of = |entry: &BacklogEntry<'_>| origins.get_mut(entry.body).and_then(VecDeque::pop_front);
        let origins = Backlog::parse(&text).entries.iter().map(|entry| origin_of(entry).unwrap_or_default()).collect();
        View { text, origins, asked, committed: OnceCell::new() }
    }

    /// Takes in what has been done to the text of `view`, which this record gave.
    pub fn absorb(&mut self, view: &View, after: &str) {
        let comparison = Comparison::new(&view.text, after);
        for old in comparison.changed().filter(|old| comparison.before.entries[*old].state != TaskState::Done) {
            let position = self.note_on(view, &comparison.before, old);
            let note = &mut self.notes[position];
            match comparison.successor(old).filter(|entry| entry.state != TaskState::Done) {
                Some(entry) => view.write(note, old, entry.body),
                None if note.listing.is_some() => note.state = NoteState::Withdrawn,
                None => note.has_left = true,
            }
        }
        let first_kept =
            (0..comparison.before.entries.len()).filter_map(|old| comparison.successor(old)).min_by_key(|it| it.line);
        let mut firsts = 0;
        for entry in comparison.added().filter(|entry| entry.state != TaskState::Done) {
            let is_first = first_kept.is_some_and(|kept| entry.line < kept.line);
            self.add(Note { entry: without_indent(entry.body), is_first, ..Note::on(&entry.outline()) });
            firsts += usize::from(is_first);
        }
        // The newest of the tasks that go first are above the others. They were added before the rest.
        let end = self.notes.len() - (comparison.added().filter(|it| it.state != TaskState::Done).count() - firsts);
        self.notes[..end].rotate_right(firsts);
    }

    /// The position of the note on an entry of the view, which is made if there is none.
    fn note_on(&mut self, view: &View, shown: &Backlog<'_>, at: usize) -> usize {
        let entry = &shown.entries[at];
        let position = view.origins[at].note.unwrap_or_else(|| self.add(Note::on(&entry.outline())));
        view.write(&mut self.notes[position], at, entry.body);
        position
    }

    /// Notes that this step has done a task, and returns the note's position. Safe to repeat.
    pub fn note_done(
        &mut self,
        view: &View,
        unlisted: Note,
        text: &str,
        step: &str,
        commit: Option<&CommitId>,
    ) -> usize {
        let known = self.notes.iter().position(|note| note.step.as_deref() == Some(step));
        let position = known.unwrap_or_else(|| self.finish(view, unlisted, text, NoteState::Done));
        let note = &mut self.notes[position];
        (note.step, note.commit) = (Some(step.to_owned()), commit.cloned().or(note.commit.take()));
        position
    }

    /// Takes the task with this text out of `view`, which this record gave, and returns the position of the note on it.
    ///
    /// `unlisted` is that note if the view has no entry for it.
    pub fn finish(&mut self, view: &View, unlisted: Note, text: &str, state: NoteState) -> usize {
        let shown = Backlog::parse(&view.text);
        let has_the_key = |at: &usize| {
            let key = view.origins[*at].note.map(|note| &self.notes[note].key);
            shown.entries[*at].state != TaskState::Done
                && (key == Some(&unlisted.key) || key_of(&shown.entries[*at]) == unlisted.key)
        };
        let mut namesakes: Vec<usize> = (0..shown.entries.len()).filter(has_the_key).collect();
        let same = namesakes.iter().position(|at| readable_lines(shown.entries[*at].body) == text);
        let own = (!namesakes.is_empty()).then(|| namesakes.remove(same.unwrap_or(0)));
        let position = match own {
            Some(at) => self.note_on(view, &shown, at),
            None => self.add(unlisted),
        };
        let note = &mut self.notes[position];
        note.state = state;
        note.namesakes = namesakes.iter().filter_map(|at| view.origins[*at].listed.as_deref()).map(digest_of).collect();
        position
    }

    /// Returns a backlog without the entries of the finished tasks that `is_chosen` picks, and their titles.
    ///
    /// With `ticks` they are ticked instead.
    pub fn close_entries(&self, text: &str, ticks: bool, is_chosen: impl Fn(&Note) -> bool) -> (String, Vec<String>) {
        let backlog = Backlog::parse(text);
        let (mut edits, mut titles) = (Vec::new(), Vec::new());
        for (entry, note) in backlog.entries.iter().zip(self.notes_on(&backlog)) {
            if note.map(|note| &self.notes[note]).is_some_and(|it| it.state != NoteState::Waiting && is_chosen(it)) {
                edits.push(if ticks { (entry.mark.clone(), "x".into()) } else { (entry.span.clone(), String::new()) });
                titles.push(readable(entry.title).into_owned());
            }
        }
        (splice(text, edits), titles)
    }

    /// Notes the tasks that one commit of the base took out of its backlog, or that a revert there brought back.
    pub fn follow_backlog(&mut self, before: &str, after: &str, is_revert: bool) {
        let (had, has) = (keys_in(before), keys_in(after));
        for note in &mut self.notes {
            note.has_left |= had.contains(&note.key) && !has.contains(&note.key);
        }
        for entry in Backlog::parse(after).entries.iter().filter(|entry| is_revert && !had.contains(&key_of(entry))) {
            let key = key_of(entry);
            if let Some(note) = self.notes.iter_mut().rfind(|note| note.key == key && note.state == NoteState::Done) {
                let listing = Listing { reopenings: reopening::count(entry.body), ..Listing::default() };
                (note.state, note.why) = (NoteState::Dropped, "it was reverted".into());
                (note.listing, note.commit, note.has_left, note.is_merged) = (Some(listing), None, false, false);
            }
        }
    }

    /// Notes the tasks that are in none of the `current` backlogs, as far as `lister` can tell.
    ///
    /// One that is in a `stashed` version may come back.
    pub fn note_departures(&mut self, lister: &str, current: &[String], stashed: &[String]) {
        let keys = |texts: &[String]| -> HashSet<String> { texts.iter().flat_map(|text| keys_in(text)).collect() };
        let (listed, stashed) = (keys(current), keys(stashed));
        for note in self.notes.iter_mut().filter(|note| !listed.contains(&note.key) && !stashed.contains(&note.key)) {
            let listed_by = note.listing.as_ref().and_then(|listing| listing.lister.as_deref());
            note.has_left |= listed_by.map_or(note.is_merged, |other| other == lister);
        }
    }

    /// The tasks of `view`, which this record gave, that it has planned, blocked or answered.
    pub fn pending(&self, view: &View) -> Vec<Pending> {
        let shown = Backlog::parse(&view.text);
        let pending = |(entry, origin): (&BacklogEntry<'_>, &Origin)| {
            let is_foreign = self.notes[origin.note?].is_foreign;
            let stage = Stage::of(entry.state, entry.body)?;
            Some(Pending { task: shown.task(entry), stage, is_listed: origin.listed.is_some(), is_foreign })
        };
        shown.entries.iter().zip(&view.origins).filter_map(pending).collect()
    }

    /// Marks the note on a task of `view`, which this record gave, as holding words from GitHub.
    pub fn distrust(&mut self, view: &View, task: &Task) {
        let shown = Backlog::parse(&view.text);
        let its_own = shown.entries.iter().zip(&view.origins).filter(|(entry, _)| readable(entry.title) == task.title);
        its_own.filter_map(|(_, origin)| origin.note).for_each(|note| self.notes[note].is_foreign = true);
    }
}

impl View {
    /// Makes `body` the note's version of the entry at this position.
    fn write(&self, note: &mut Note, at: usize, body: &str) {
        note.entry = without_indent(body);
        let as_listed = self.origins[at].listed.as_deref();
        if let Some(listed) = as_listed {
            let committed = self.committed.get_or_init(|| keys_in(&self.asked.committed));
            let lister = (!committed.contains(&note.key)).then(|| self.asked.lister.clone());
            let (digest, reopenings) = (digest_of(listed), reopening::count(listed));
            note.listing = Some(Listing { digest, lister, reopenings, additions: Vec::new() });
        }
        let theirs = without_indent(as_listed.unwrap_or_default());
        if let Some(listing) = &mut note.listing {
            let added = note.entry.lines().skip(1).filter(|line| theirs.lines().all(|other| other != *line));
            listing.additions = added.map(str::to_owned).collect();
        }
    }
}

/// The loop's version of an entry. One that a person has edited since is theirs, open again, with the loop's lines.
fn shown(note: &Note, listed: &BacklogEntry<'_>) -> String {
    match &note.listing {
        Some(listing) if listing.digest != digest_of(listed.body) => {
            reopening::with_lines(&without_indent(listed.body), &listing.additions)
        }
        _ => note.entry.clone(),
    }
}

/// Applies the edits, and adds entries above the first and below the last.
fn with_entries(backlog: &Backlog<'_>, mut edits: Vec<(Range<usize>, String)>, above: &str, below: &str) -> String {
    let text = backlog.text;
    let start = backlog.entries.first().map_or(text.len(), |entry| entry.span.start);
    let end = backlog.entries.last().map_or(text.len(), |entry| entry.span.end);
    let (head, tail) = (&text[..start], &text[end..]);
    edits.iter_mut().for_each(|(range, _)| *range = range.start - start..range.end - start);
    let mut whole = head.to_owned();
    for part in [above, &splice(&text[start..end], edits), below].into_iter().filter(|part| !part.is_empty()) {
        if !whole.is_empty() && !whole.ends_with(['\n', '\r']) {
            whole += line_ending(text);
        }
        whole += part;
    }
    whole + tail
}
