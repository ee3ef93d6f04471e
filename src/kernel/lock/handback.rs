//! Hands the working tree back to the user.
//!
//! The loop does this as it ends, the reaper when the loop is killed, and the next run when both were. The steps:
//!
//! 1. Finish a move of the branch that was cut short.
//! 2. Put each assignment's private work on its shelf ref, and only then put the private repositories away or remove them.
//! 3. In the user's tree, take back the commits that must not stand, and put back the user's stash, files and index.
//! 4. Record the fingerprints of the unfinished work there, and that the tree is no longer held.
//!
//! Each step is safe to repeat, so a crash in here leaves the rest to whoever comes next.

use anyhow::Result;

use crate::formats::plain_text::listed;
use crate::git::Status;
use crate::kernel::checkout::artifacts::GateArtifacts;
use crate::kernel::checkout::foreign::{self, ForeignVersions};
use crate::kernel::checkout::keys::key_of;
use crate::kernel::checkout::ownership::{FileOwnership, Owner};
use crate::kernel::checkout::private::{HELD_REFERENCES, registry};
use crate::kernel::checkout::sandbox;
use crate::kernel::checkout::{absence, fast_forward, history, user_files};
use crate::kernel::session::repository::Repository;
use crate::kernel::workspace::changes::Changes;
use crate::kernel::workspace::own_commits::OwnCommits;
use crate::kernel::workspace::parked::Parked;
use crate::kernel::workspace::rescue;
use crate::store::assignment::{Assignment, Location};
use crate::store::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// The run finished. What it left uncommitted on purpose is the user's from now on.
    Finished,
    Interrupted,
    /// The loop was killed a moment ago. Nobody hears of it until the next run.
    Killed,
    /// The loop died some time ago, so the user may have changed things too.
    Late,
}

/// Returns what the user should be told.
pub(super) async fn hand_back(repository: &Repository, moment: Moment) -> Result<Vec<String>> {
    sandbox::recall(repository)?;
    let mut notes = Vec::from_iter(fast_forward::finish_interrupted(repository, moment == Moment::Late).await?);
    let ownership = FileOwnership::load(&repository.store)?;
    let mut assignments = Assignment::all(&repository.store)?;
    for path in &ownership.bookkeeping {
        files::remove(&repository.git.file(&format!("{path}{}", files::TEMPORARY_SUFFIX)))?;
    }
    for assignment in &mut assignments {
        if moment != Moment::Late {
            keep_bookkeeping_as_left(repository, &ownership, assignment).await?;
        }
        notes.extend(rescue::shelve_work(repository, &ownership, assignment, moment == Moment::Late).await?);
    }
    if !registry::registered(repository)?.is_empty() {
        notes.extend(rescue::keep_all_ignored_files(repository, &ownership.bookkeeping).await?);
        repository.git.delete_references_under(HELD_REFERENCES).await?;
        // After a power cut, any of their files may be torn.
        if moment != Moment::Late {
            registry::put_away(repository).await?;
        }
        notes.extend(registry::remove_all(repository).await?);
        notes.extend(registry::trim_cache(repository).await);
    }
    sandbox::end(repository)?;
    if ownership.is_held {
        let may_have_work = matches!(moment, Moment::Interrupted | Moment::Killed)
            && (ownership.leaves_work || !assignments.is_empty());
        let in_hand = assignments.into_iter().find(|assignment| assignment.location == Location::Here);
        let has_work = may_have_work || in_hand.is_some();
        let mut tree = UsersTree { repository, moment, ownership, in_hand, notes: &mut notes };
        tree.end_wait().await?;
        tree.put_back().await?;
        tree.release(has_work).await?;
    }
    Ok(notes)
}

/// The first copy stands until the work is taken up again.
async fn keep_bookkeeping_as_left(
    repository: &Repository,
    ownership: &FileOwnership,
    assignment: &Assignment,
) -> Result<()> {
    if repository.current_branch().await? != ownership.branch {
        return Ok(());
    }
    for path in &ownership.bookkeeping {
        let copy = assignment.as_left(&repository.store, path);
        if !copy.exists()
            && let Ok(bytes) = std::fs::read(repository.git.file(path))
        {
            files::replace(&copy, &bytes)?;
        }
    }
    Ok(())
}

/// The user's tree after a run in place.
struct UsersTree<'a> {
    repository: &'a Repository,
    moment: Moment,
    ownership: FileOwnership,
    /// The assignment whose work is in it.
    in_hand: Option<Assignment>,
    notes: &'a mut Vec<String>,
}

impl UsersTree<'_> {
    /// If the loop died while it waited, no agent has run since the wait began.
    async fn end_wait(&mut self) -> Result<()> {
        if self.ownership.before_wait.is_none() {
            return Ok(());
        }
        let git = &self.repository.git;
        let Status { head, changes, .. } = git.status().await?;
        let end_wait = absence::end_wait(git, changes, self.in_hand.is_some());
        let shared = user_files::off_thread(self.repository, &mut self.ownership, end_wait).await?;
        if let Some(assignment) = self.in_hand.as_mut().filter(|_| !shared.is_empty()) {
            assignment.user_files.extend(git.versions_on_disk(&head.tree(), &shared).await?);
            assignment.save(&self.repository.store)?;
        }
        Ok(())
    }

    async fn put_back(&mut self) -> Result<()> {
        if let Some(assignment) = self.in_hand.clone() {
            let status = self.repository.git.status().await?;
            if status.branch == self.ownership.branch {
                self.take_back_commits(&assignment, &status).await?;
                self.put_stash_back(&status).await?;
            }
        }
        self.put_files_back().await?;
        let note =
            user_files::off_thread(self.repository, &mut self.ownership, user_files::UserFiles::accept_hidden).await?;
        self.notes.extend(note);
        Ok(())
    }

    /// No commit of ours stays that the gates have not judged, that holds a secret or a user's file, or that drops history.
    async fn take_back_commits(&self, assignment: &Assignment, status: &Status) -> Result<()> {
        let git = &self.repository.git;
        let head = &status.head;
        if *head == assignment.base {
            return Ok(());
        }
        let moves = git.head_moves().await?;
        let mut own = OwnCommits::among(&moves, &assignment.base, head);
        let mut landed = None;
        if assignment.has_begun_to_commit() {
            landed = git.find_step(&assignment.base, head, &assignment.step).await?;
        }
        let must_go = if let Some(landed) = landed {
            let key = key_of(git, &head.tree(), &self.ownership.bookkeeping).await?;
            // An earlier release logged its own commit like one of the user's.
            if landed.id == own.floor {
                own.floor = assignment.base.clone();
            }
            assignment.is_verified && Some(key) != assignment.judged
        } else if !history::is_known(&moves, head) && (self.moment == Moment::Late || !assignment.has_agent) {
            // Between calls, and after the loop died, a commit may as well be the user's.
            false
        } else {
            let is_the_users = |path: &str, is_committed| {
                GateArtifacts::default().owner(&self.ownership, git, path, is_committed) == Owner::User
            };
            assignment.is_verified || !own.are_harmless(git, is_the_users).await?
        };
        if must_go && own.floor != *head {
            own.take_back(git).await?;
        }
        Ok(())
    }

    async fn put_stash_back(&mut self, status: &Status) -> Result<()> {
        let Repository { git, layout, store, .. } = self.repository;
        // Some time after the loop died, an entry that is gone was more likely the user's own doing.
        let Some(assignment) = self.in_hand.as_mut().filter(|it| it.has_agent && self.moment != Moment::Late) else {
            return Ok(());
        };
        let stashed = foreign::put_stash_back(git, layout, &self.ownership.stash, status).await?;
        if !stashed.is_empty() {
            let mixed = ForeignVersions::new(stashed, &self.ownership).undo(git, &assignment.base).await?;
            assignment.user_files.extend(mixed);
            assignment.save(store)?;
            self.notes.push("an entry of your stash was taken out during the agent's call; it is put back".into());
        }
        Ok(())
    }

    async fn put_files_back(&mut self) -> Result<()> {
        let repository = self.repository;
        let git = &repository.git;
        let changed =
            user_files::off_thread(repository, &mut self.ownership, |it, ownership| it.changed(ownership)).await;
        if changed.is_empty() {
            return Ok(());
        }
        let names = listed(&changed);
        if self.moment == Moment::Late {
            let keep = move |it: &user_files::UserFiles, _: &mut FileOwnership| {
                it.keep_copies(&changed).map(|()| it.kept.clone())
            };
            let kept = user_files::off_thread(repository, &mut self.ownership, keep).await?;
            let kept = kept.display();
            self.notes
                .push(format!("{names} changed while or since the loop died; your earlier versions are in {kept}"));
            return Ok(());
        }
        let head = git.head().await?;
        let versions = git.versions_on_disk(&head.tree(), &changed).await?;
        if let Some(assignment) = &mut self.in_hand {
            assignment.user_files.extend(versions);
            assignment.save(&repository.store)?;
        } else {
            let tree = git.tree_with_entries(&head.tree(), &versions).await?;
            Parked::new(git, git, &tree, &head, "Parked: changes to the user's files").await?;
        }
        user_files::off_thread(repository, &mut self.ownership, move |it, ownership| it.restore(ownership, &changed))
            .await?;
        Ok(())
    }

    /// `has_work` says that the changes which are not the user's are the run's, and are to be taken up again.
    async fn release(&mut self, has_work: bool) -> Result<()> {
        let Repository { git, store, .. } = self.repository;
        let status = git.status().await?;
        if self.moment != Moment::Late {
            git.set_entries(&self.ownership.index_repairs(&status.changes, |path| files::modified(&git.file(path))))
                .await?;
        }
        let mut changes = Changes::sort(status, git, &self.ownership, &GateArtifacts::load(store, None)?);
        if !has_work {
            changes.work.clear();
        }
        if let Some(idle) = self.in_hand.as_ref().filter(|it| self.moment == Moment::Late && !it.has_agent) {
            // No agent was running when the loop died, so what was written since is the user's.
            let last_sign = idle.recorded_at(store);
            changes.work.retain(|change| change.is_staged() || files::modified(&git.entry(&change.path)) <= last_sign);
        }
        if !changes.work.is_empty() {
            self.tell_of(&changes).await?;
        }
        let left = changes.work.iter().map(|change| (change.path.clone(), files::fingerprint(&git.file(&change.path))));
        let left = left.collect();
        user_files::off_thread(self.repository, &mut self.ownership, |it, ownership| it.release(ownership, left)).await
    }

    async fn tell_of(&mut self, changes: &Changes) -> Result<()> {
        let git = &self.repository.git;
        let names = changes.work_in_words();
        match self.moment {
            Moment::Killed => {}
            Moment::Finished | Moment::Interrupted => {
                self.notes.push(format!("unfinished work is in {names}; the next run takes it up"));
            }
            Moment::Late => {
                let tree = changes.tree(git).await?;
                let parked =
                    Parked::new(git, git, &tree, &changes.head, "Parked: uncommitted when the loop died").await?;
                let copy = parked.map_or(String::new(), |parked| format!("; a copy is on {}", parked.reference));
                self.notes.push(format!(
                    "the loop died without a snapshot, so the changes in {names} are taken as its own{copy}"
                ));
            }
        }
        Ok(())
    }
}
