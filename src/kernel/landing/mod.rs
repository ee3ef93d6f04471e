//! From work in hand to one commit on the branch. Under verification that commit is the tree that passed.

pub mod commit;
pub mod queue;
pub mod rejection;

use anyhow::Result;

use crate::kernel::checkout::bookkeeping;
use crate::kernel::checkout::bookkeeping::Edit;
use crate::kernel::checkout::branch::{advance, in_the_way, status_of_branch};
use crate::kernel::checkout::remote;
use crate::kernel::gate::Gate;
use crate::kernel::landing::commit::{Commit, HookOutcome, Reformats};
pub use crate::kernel::landing::rejection::Rejection;
use crate::kernel::workspace::Workspace;
use crate::model::event::Event;
use crate::store::files;

pub struct Landing<'a> {
    pub gates: &'a [Gate],
    /// Asked at the last moment, since a subject may hold a running number.
    pub message: &'a dyn Fn() -> String,
    /// Given a bookkeeping file's path and text, returns its new text. It may be called more than once.
    pub edit: &'a dyn Fn(&str, &str) -> String,
    /// How many tasks this completes.
    pub tasks: u64,
}

impl Landing<'_> {
    /// Only the bookkeeping as it stands, which needs no gates.
    pub fn of_bookkeeping<'a>(message: &'a dyn Fn() -> String) -> Landing<'a> {
        Landing { gates: &[], message, edit: &|_, text| text.to_owned(), tasks: 0 }
    }
}

enum Published {
    Landed,
    /// Someone else was first.
    Overtaken,
    UserFiles(Vec<String>),
}

impl Workspace {
    /// Gates the work, commits it and moves the branch. Returns the commit, if there was anything to commit.
    ///
    /// Safe to repeat: the step's trailer shows when an earlier process got that far.
    pub async fn land(&mut self, landing: &Landing<'_>) -> Result<Result<Option<String>, Rejection>> {
        let site = self.site.clone();
        if let Some((id, subject)) = self.landed.take() {
            return self.announce(landing, Some(Commit { id, subject, edits: Vec::new() }), true).map(Ok);
        }
        let mut reformats = Reformats::default();
        loop {
            let mut ticket = None;
            if self.is_private() {
                if let Some(setback) = self.objection().await? {
                    return Ok(Err(setback));
                }
                let work = self.stage_tree().await?;
                match site.queue.reach_front(self, &work, landing.gates).await? {
                    Ok((front, Ok(()))) => ticket = Some(front),
                    Ok((_, Err(failure))) => return Ok(Err(Rejection::Red(failure))),
                    Err(conflict) => return Ok(Err(conflict)),
                }
            }
            let key = match self.assignment.is_verified {
                true => self.check(landing.gates).await?,
                false => self.needed_user_files().map_or(Ok(String::new()), Err),
            };
            let key = match key {
                Ok(key) => key,
                Err(setback) => return Ok(Err(setback)),
            };
            let commit = match self.commit(landing, key, &mut reformats).await? {
                Ok(commit) => commit,
                Err(HookOutcome::Reformatted) => continue,
                Err(HookOutcome::Refused(output)) => return Ok(Err(Rejection::Refused(output))),
            };
            if let Some(commit) = commit.as_ref().filter(|_| self.is_private()) {
                let published = self.publish(commit, landing).await?;
                if !matches!(published, Published::Landed) {
                    self.git.move_head(&commit.id, &self.assignment.base, "not published").await?;
                    match published {
                        Published::UserFiles(paths) => return Ok(Err(Rejection::UserFiles(paths))),
                        _ => continue,
                    }
                }
            }
            if commit.is_none() && self.is_private() {
                bookkeeping::apply(&site, landing.edit).await?;
            }
            let landed = self.announce(landing, commit, false);
            ticket.into_iter().for_each(|ticket| ticket.landed());
            return landed.map(Ok);
        }
    }

    /// Moves the user's branch, and the remote's, to a commit that was made in a worktree.
    async fn publish(&self, commit: &Commit, landing: &Landing<'_>) -> Result<Published> {
        let (site, base, git) = (&self.site, &self.assignment.base, &self.session().repository.git);
        let _moving = site.moving.lock().await;
        let status = status_of_branch(site).await?;
        if status.head != *base {
            return Ok(Published::Overtaken);
        }
        let differences = git.differences(base, &commit.id).await?;
        let in_the_way = in_the_way(site, &status, &differences).await?;
        if !in_the_way.is_empty() {
            return Ok(Published::UserFiles(in_the_way));
        }
        if !remote::push(site, base, &commit.id).await? {
            return Ok(Published::Overtaken);
        }
        // The user may have edited the file while the commit was being made.
        let is_current = |edit: &Edit| files::read_optional(&git.file(&edit.path)).is_ok_and(|now| now == edit.before);
        let edits =
            if commit.edits.iter().all(is_current) { &commit.edits } else { &bookkeeping::edits(site, landing.edit)? };
        let moved = advance(site, base, &commit.id, &differences, edits).await?;
        Ok(if moved { Published::Landed } else { Published::Overtaken })
    }

    fn announce(&mut self, landing: &Landing<'_>, commit: Option<Commit>, is_repeat: bool) -> Result<Option<String>> {
        let is_new = landing.tasks > 0 && self.count(|ledger| ledger.tasks_done += landing.tasks)?;
        if let Some(Commit { id, subject, .. }) = commit.as_ref().filter(|_| is_new || !is_repeat) {
            self.emit(Event::Committed { commit: id.clone(), subject: subject.clone() });
            self.assignment.base.clone_from(id);
        }
        if is_new {
            let tasks_done = self.session().ledger().tasks_done;
            self.emit(Event::TaskDone { tasks_done });
        }
        Ok(commit.map(|commit| commit.id))
    }
}
