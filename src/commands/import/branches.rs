//! The loop's own branches, as far as an import concerns them.
//!
//! A branch's record may hold a task that the user's backlog no longer lists, or never did, as after a night in CI.

use std::collections::HashMap;

use anyhow::Result;

use crate::config::Settings;
use crate::formats::imported::following::{Changes, Follower, Standing};
use crate::formats::imported::known::Known;
use crate::formats::imported::{Item, State};
use crate::git::records::{self, Stored};
use crate::git::{history, shared_records};
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::session::repository::Repository;
use crate::record::{BranchRecord, Note, NoteState};

#[derive(Default)]
pub struct Branches {
    /// Each record, with what the remote's version adds to it, and the backlog that a run on its branch would see.
    own: Vec<(Stored, String)>,
    /// These are for another backlog, or for a branch of the remote's that only shares its name with one here.
    others: Vec<BranchRecord>,
}

impl Branches {
    pub async fn open(repository: &Repository, settings: &Settings, is_online: bool) -> Result<Self> {
        let (git, path, remote) = (&repository.git, &settings.backlog.path, &settings.commits.remote);
        let mut branches = Self::default();
        if git.resolve("HEAD").await?.is_none() {
            return Ok(branches);
        }
        let is_shared = async || anyhow::Ok(!history::loop_commits(git, &["--remotes", "^HEAD"]).await?.is_empty());
        // A run fetches them too, and leaves out what is done. So a remote that is out of reach is no reason to stop.
        if git.has_remote(remote).await? && (is_online || is_shared().await?) {
            let _ = shared_records::fetch(git, remote).await;
        }
        let mut all = records::all(git).await?;
        for theirs in shared_records::fetched(git, remote, path).await? {
            let is_its_own =
                |it: &&mut Stored| it.record.branch == theirs.branch || it.record.earlier.contains(&theirs.branch);
            match all.iter_mut().find(is_its_own) {
                Some(ours) if ours.record.is_pushed => ours.record.take_in(&theirs),
                Some(_) => branches.others.push(theirs),
                None => all.push(Stored::new(theirs)),
            }
        }
        for stored in all {
            if stored.record.backlog == *path {
                let (asked, _) = OwnBacklog::new(repository, &stored.record.branch, path).asked().await?;
                let backlog = stored.record.view(asked).text;
                branches.own.push((stored, backlog));
            } else {
                branches.others.push(stored.record);
            }
        }
        Ok(branches)
    }

    fn records(&self) -> impl Iterator<Item = &BranchRecord> {
        self.own.iter().map(|(stored, _)| &stored.record).chain(&self.others)
    }

    pub fn backlogs(&self) -> impl Iterator<Item = &str> {
        self.own.iter().map(|(_, backlog)| backlog.as_str())
    }

    /// Each task whose work is only on a branch, with that branch's name.
    pub fn unmerged(&self) -> impl Iterator<Item = (&str, &Note)> {
        let all = self.records().flat_map(|record| record.notes.iter().map(|note| (record.branch.as_str(), note)));
        all.filter(|(_, note)| note.awaits_merge())
    }

    /// A squash may have kept no trailer, so only a record may tell that a task is done.
    pub fn add_to(&self, known: &mut Known) {
        self.records().flat_map(BranchRecord::traces).for_each(|trace| known.add(trace));
        self.backlogs().for_each(|backlog| known.add_backlog(backlog));
    }

    /// Tells how far each task has come on a branch.
    pub fn tell(&self, follower: &mut Follower<'_>) {
        self.backlogs().for_each(|backlog| follower.note_backlog(backlog));
        let done = self.records().flat_map(|record| &record.notes).filter(|note| note.state == NoteState::Done);
        done.filter_map(|note| note.id.as_ref()).for_each(|id| follower.note(id, Standing::Done));
    }

    /// The id and the branch of each task whose work awaits a merge, although its issue was closed as not wanted.
    pub fn cancelled_work(&self, items: &[Item]) -> Vec<(String, String)> {
        let branches: HashMap<&String, &str> =
            self.unmerged().filter_map(|(branch, note)| Some((note.id.as_ref()?, branch))).collect();
        let cancelled = items.iter().filter(|item| item.state == State::Cancelled);
        cancelled.filter_map(|item| Some((item.id.clone(), (*branches.get(&item.id)?).to_owned()))).collect()
    }

    /// Makes in each record the changes that the user's backlog, which has had them, does not pass on.
    ///
    /// The next run with `--pr` pushes them. A record that needs none is not written.
    pub async fn follow(&mut self, repository: &Repository, follower: &Follower<'_>) -> Result<()> {
        for (stored, _) in &mut self.own {
            let record = &mut stored.record;
            let before = record.notes.clone();
            for note in record.notes.iter_mut().filter(|note| note.state == NoteState::Waiting && !note.has_left) {
                let import = note.id.as_ref().zip(note.source.as_ref());
                // It counts as taken out by a person, and so can come back.
                note.has_left = import.is_some_and(|(id, source)| follower.withdraws(id, source));
            }
            let view = record.view(OwnBacklog::new(repository, &record.branch, &record.backlog).asked().await?.0);
            record.absorb(&view, &follower.follow(&view.text, &mut Changes::new()));
            if record.notes != before {
                // The remote may have this very version of a note, which would then be as good as ours.
                let changed = record.notes.iter_mut().zip(&before).filter(|(note, old)| *note != *old);
                changed.for_each(|(note, _)| note.version = note.version.saturating_add(1));
                stored.save(&repository.git).await?;
            }
        }
        Ok(())
    }
}
