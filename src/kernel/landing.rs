//! From work in hand to one commit on the branch. Under verification that commit is the tree that passed.

use anyhow::Result;

use super::branch::{self, Published};
use super::commit::{Attempt, Commit, Reformats};
use super::gates::{Gate, Recall};
pub use super::setback::Setback;
use super::workspace::Workspace;
use crate::formats::plain_text::listed;
use crate::git::Change;
use crate::model::event::Event;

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

impl Workspace {
    /// Judges the work where it is, without landing it. Returns the key of the tree that passed.
    pub async fn check(&mut self, gates: &[Gate]) -> Result<Result<String, Setback>> {
        let mut adopted = false;
        loop {
            if let Some(setback) = self.objection().await? {
                return Ok(Err(setback));
            }
            let (tree, base) = (self.stage_tree().await?, self.assignment.base.clone());
            let key = self.site.key_of(&tree).await?;
            if let Err(failure) = self.run_gates(gates, Recall::Any(&key)).await? {
                return Ok(Err(Setback::Red(failure)));
            }
            let is_changed = self.survey().await?.work.iter().any(|change| change.is_unstaged);
            if self.assignment.base != base {
                continue;
            }
            if is_changed && !std::mem::replace(&mut adopted, true) {
                self.emit(Event::Info { text: "a gate changed files; taking its changes and gating again".into() });
                continue;
            }
            if is_changed {
                // It changes them every time. What passed is the tree that it was given.
                self.revert_to(&tree, "changed again by a gate").await?;
                self.stage_tree().await?;
            }
            return Ok(Ok(key));
        }
    }

    async fn objection(&mut self) -> Result<Option<Setback>> {
        let site = self.site.clone();
        let settings = &site.session.settings;
        let config = settings.config_in_tree();
        let work = &self.survey().await?.work;
        let is_protected =
            |change: &&Change| settings.verify.protect.is_match(&change.path) || Some(&change.path) == config.as_ref();
        let protected: Vec<&str> = work.iter().filter(is_protected).map(|change| change.path.as_str()).collect();
        let setback = match work.iter().find(|change| change.is_dirty_submodule) {
            _ if !protected.is_empty() => Some(format!("it changes {}, which no task may change", listed(protected))),
            Some(change) => Some(format!("it leaves uncommitted changes inside the submodule {}", change.path)),
            None => None,
        };
        Ok(self.needed_user_files().or(setback.map(Setback::Forbidden)))
    }

    pub fn needed_user_files(&self) -> Option<Setback> {
        let paths: Vec<String> = self.assignment.user_files.iter().map(|(path, _)| path.clone()).collect();
        (!paths.is_empty()).then_some(Setback::UserFiles(paths))
    }

    /// Stages the work and nothing else of ours, and returns the tree.
    async fn stage_tree(&mut self) -> Result<String> {
        let (git, site, is_private) = (self.git.clone(), self.site.clone(), self.is_private());
        let survey = self.survey().await?;
        git.stage(&survey.work).await?;
        let is_the_users = |change: &Change| !is_private && site.custody.borrow().user.contains_key(&change.path);
        let (theirs, strays): (Vec<&Change>, Vec<&Change>) =
            survey.rest.iter().filter(|it| it.is_staged()).partition(|it| is_the_users(it));
        git.set_entries(strays.iter().map(|change| (change.path.as_str(), change.in_head.as_ref()))).await?;
        let unstaged: Vec<_> = theirs.iter().map(|change| (change.path.clone(), change.in_head.clone())).collect();
        let tree = git.write_tree().await?;
        if let Some(survey) = &mut self.surveyed {
            survey.work.iter_mut().for_each(|change| change.is_unstaged = false);
        }
        if unstaged.is_empty() { Ok(tree) } else { git.tree_with_entries(&tree, &unstaged).await }
    }

    /// Gates the work, commits it and moves the branch. Returns the commit, if there was anything to commit.
    ///
    /// Safe to repeat: the step's trailer shows when an earlier process got that far.
    pub async fn land(&mut self, landing: &Landing<'_>) -> Result<Result<Option<String>, Setback>> {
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
                    Ok((_, Err(failure))) => return Ok(Err(Setback::Red(failure))),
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
                Attempt::Made(commit) => Some(commit),
                Attempt::NothingToCommit => None,
                Attempt::Reformatted => continue,
                Attempt::Refused(output) => return Ok(Err(Setback::Refused(output))),
            };
            if let Some(commit) = commit.as_ref().filter(|_| self.is_private()) {
                let published = branch::publish(self, &commit.id, &commit.edits, landing.edit).await?;
                if !matches!(published, Published::Landed) {
                    self.git.move_head(&commit.id, &self.assignment.base, "not published").await?;
                    match published {
                        Published::UserFiles(paths) => return Ok(Err(Setback::UserFiles(paths))),
                        _ => continue,
                    }
                }
            }
            let landed = self.announce(landing, commit, false);
            ticket.into_iter().for_each(|ticket| ticket.landed());
            return landed.map(Ok);
        }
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
