//! What an agent says in the backlog, found by comparing the file before and after its call.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Run;
use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit::Comparison;
use crate::formats::document::{Document, readable};
use crate::formats::plain_text::listed;
use crate::kernel::workspace::reconcile::has_work;
use crate::kernel::workspace::{Workspace, private};
use crate::model::task::TaskState;
use crate::store::assignment::Location;
use crate::store::files;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Claim {
    #[default]
    Nothing,
    /// With the entry as the agent left it, unless it deleted it.
    Done(Option<String>),
    Blocked(String),
    /// The backlog was deleted or cut short, and has been put back.
    Damage,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    pub claim: Claim,
    /// Without verification, other tasks that the agent finished or blocked count too.
    pub others_done: Vec<String>,
    pub others_blocked: u64,
}

/// `None` when it is missing or no longer text.
pub(super) fn read(file: &Path) -> Option<Document> {
    files::read_document(file, files::TASK_FILE_LIMIT).ok().flatten()
}

impl Run {
    /// Gives the workspace the present backlog, and keeps a copy to compare with.
    pub(super) async fn remember_backlog(&self, workspace: &Workspace) -> Result<Document> {
        private::copy_bookkeeping(workspace, self.backlog_path()).await?;
        let before =
            files::read_document(&workspace.git.file(self.backlog_path()), files::TASK_FILE_LIMIT)?.unwrap_or_default();
        files::replace(&workspace.assignment.attachment(workspace.session().store()), &before.encode())?;
        Ok(before)
    }

    pub(super) fn put_backlog_back(&self, workspace: &Workspace, before: &Document) -> Result<()> {
        let file = workspace.git.file(self.backlog_path());
        if file.is_dir() {
            files::remove(&file)?;
        }
        files::replace(&file, &before.encode())
    }

    /// An agent may have deleted the backlog just before the loop died.
    pub(super) fn recover_backlog(&self) -> Result<()> {
        let (file, store) = (self.session.repository.git.file(self.backlog_path()), &self.session.repository.store);
        let was_here = self
            .pool
            .pending()
            .into_iter()
            .filter(|it| it.has_agent && (it.location == Location::Here || self.pool.is_private()));
        for before in
            was_here.filter_map(|assignment| read(&assignment.attachment(store))).filter(|it| !it.text.is_empty())
        {
            if read(&file).is_none() {
                self.session.warn(format!("{} was missing; it was restored", self.backlog_path()));
                files::replace(&file, &before.encode())?;
            }
        }
        Ok(())
    }

    /// Whether the entry was open when the last run ended and no longer is. A power cut leaves no way to tell.
    pub(super) fn was_closed_by_the_user(&self, workspace: &Workspace) -> bool {
        let is_open = |file: &Path| read(file).map(|it| Backlog::parse(&it.text).find(workspace.task()).is_some());
        is_open(&workspace.assignment.as_left(workspace.session().store(), self.backlog_path())) == Some(true)
            && is_open(&self.session.repository.git.file(self.backlog_path())) == Some(false)
    }

    /// Reads the claim, and restores a damaged backlog. After an interruption the user may have edited the
    /// file too, so then only the task's own entry is read.
    pub(super) async fn read_report(
        &self,
        workspace: &mut Workspace,
        before: &Document,
        was_interrupted: bool,
    ) -> Result<Report> {
        let has_changes = has_work(workspace).await? || workspace.has_agent_commits();
        let after = read(&workspace.git.file(self.backlog_path()));
        let comparison = Comparison::new(&before.text, after.as_ref().map_or("", |after| &after.text));
        let own = comparison.before.find(workspace.task());
        let entries = &comparison.before.entries;
        let others: Vec<usize> =
            comparison.changed().filter(|old| Some(*old) != own && entries[*old].state == TaskState::Open).collect();
        let is_damaged = match &after {
            None => !before.text.is_empty(),
            Some(after) if after.text.trim().is_empty() => {
                own.map_or("", |own| entries[own].body).trim() != before.text.trim()
                    && (!others.is_empty() || !has_changes)
            }
            Some(after) => {
                let has_lost_others = others.iter().any(|old| comparison.successor(*old).is_none());
                let is_cut_short = before.text.starts_with(after.text.trim_end());
                let is_own_open = own.is_none_or(|own| comparison.new_state(own) == TaskState::Open);
                has_lost_others && is_cut_short && (is_own_open || !has_changes) && !was_interrupted
            }
        };
        if is_damaged {
            workspace.warn(format!("{} was deleted or cut short; it was restored", self.backlog_path()));
            self.put_backlog_back(workspace, before)?;
            return Ok(Report { claim: Claim::Damage, ..Report::default() });
        }
        let body = own.and_then(|own| comparison.successor(own)).map(|entry| entry.body.to_owned());
        let claim = match own.map(|own| comparison.new_state(own)) {
            Some(TaskState::Done) => Claim::Done(body),
            Some(TaskState::Blocked) => Claim::Blocked(body.unwrap_or_default()),
            _ => Claim::Nothing,
        };
        let others = if self.is_verified() || was_interrupted { Vec::new() } else { others };
        let now_in =
            |state: TaskState| others.iter().filter(|old| comparison.new_state(**old) == state).collect::<Vec<_>>();
        Ok(Report {
            claim,
            others_done: now_in(TaskState::Done)
                .into_iter()
                .map(|old| readable(entries[*old].title).into_owned())
                .collect(),
            others_blocked: now_in(TaskState::Blocked).len() as u64,
        })
    }

    /// Makes the agent's marks count for nothing until the work lands, and keeps the tasks that it added. Safe to repeat.
    pub(super) async fn undo_marks(&self, workspace: &Workspace, only_its_own: bool) -> Result<()> {
        let Some(before) = read(&workspace.assignment.attachment(workspace.session().store())) else { return Ok(()) };
        let Some(after) = read(&workspace.git.file(self.backlog_path())).filter(|after| !after.text.trim().is_empty())
        else {
            return if before.text.is_empty() { Ok(()) } else { self.put_backlog_back(workspace, &before) };
        };
        let comparison = Comparison::new(&before.text, &after.text);
        let own = comparison.before.find(workspace.task());
        let tampered = comparison.changed().filter(|old| Some(*old) != own && !only_its_own);
        let tampered: Vec<_> =
            tampered.map(|old| format!("\"{}\"", readable(comparison.before.entries[old].title))).collect();
        if !tampered.is_empty() {
            // In the user's tree the edits may be the user's own.
            let kept = self.session.repository.kept().with_extension("md");
            files::replace(&kept, &after.encode())?;
            workspace.warn(format!(
                "the agent edited other tasks' entries, which was undone: {}; that version is in {}",
                listed(tampered),
                kept.display()
            ));
        }
        let undo = |now: &str| match (workspace.is_private(), only_its_own) {
            (false, _) => Comparison::new(&before.text, now).restored(|old| !only_its_own || Some(old) == own),
            (true, false) => comparison.replay(now, false),
            // The work may have begun in the user's tree, and left its tick there.
            (true, true) => {
                comparison.replay(&Comparison::new(&before.text, now).restored(|old| Some(old) == own), false)
            }
        };
        self.pool.checkout.bookkeeping.edit(self.backlog_path(), undo).await.map(drop)
    }
}
