//! What an agent says in the backlog, found by comparing the file before and after its call.

use std::path::Path;

use anyhow::Result;

use super::context::Run;
use super::job::{Claim, Report};
use crate::formats::backlog::{Backlog, BacklogEntry};
use crate::formats::backlog_edit::Comparison;
use crate::formats::document::{Document, readable};
use crate::formats::markdown::splice;
use crate::formats::plain_text::listed;
use crate::kernel::workspace::sealing::has_work;
use crate::kernel::workspace::{Workspace, private, rollback};
use crate::model::halt::Halt;
use crate::model::role::Role;
use crate::model::task::TaskState;
use crate::secrets;
use crate::store::assignment::Location;
use crate::store::files;

/// How the agent's call ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallEnd {
    Finished,
    /// The loop was down for a while, so the user may have edited the backlog too.
    Interrupted,
}

/// Which entries of the backlog are put back as they were.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Undo {
    OwnEntry,
    AllEntries,
}

/// Returns `None` when the file is missing or no longer text.
pub(super) fn read(file: &Path) -> Option<Document> {
    files::read_document(file, files::TASK_FILE_LIMIT).ok().flatten()
}

/// Gives the workspace the present backlog, and keeps a copy to compare with.
pub(super) async fn remember_backlog(run: &Run, workspace: &mut Workspace) -> Result<Document> {
    private::open(workspace).await?;
    private::copy_bookkeeping(workspace, run.backlog_path()).await?;
    let before =
        files::read_document(&workspace.git()?.file(run.backlog_path()), files::TASK_FILE_LIMIT)?.unwrap_or_default();
    files::replace(&workspace.assignment.attachment(workspace.session().store()), &before.encode())?;
    Ok(before)
}

pub(super) fn put_backlog_back(run: &Run, workspace: &Workspace, before: &Document) -> Result<()> {
    if workspace.is_private() {
        return private::write_bookkeeping(workspace, run.backlog_path(), Some(&before.encode()));
    }
    let file = workspace.git()?.file(run.backlog_path());
    if file.is_dir() {
        files::remove(&file)?;
    }
    files::replace(&file, &before.encode())
}

/// Reads the backlog as an agent has left it. The backlog is committed, so any secret that it added is masked first.
fn read_after_agent(run: &Run, workspace: &Workspace, before: &Document) -> Result<Option<Document>> {
    let file = workspace.git()?.file(run.backlog_path());
    let Some(after) = read(&file) else { return Ok(None) };
    let leaks = run.session.secrets.added(&before.text, &after.text);
    if leaks.is_empty() || run.session.secrets.allowed_files.is_match(run.backlog_path()) {
        return Ok(Some(after));
    }
    let masked = after.with_text(secrets::without(&after.text, &leaks).into_owned());
    files::replace(&file, &masked.encode())?;
    workspace.warn(format!("a secret was added to {}, and has been masked", run.backlog_path()));
    Ok(Some(masked))
}

/// Lets all that an agent did to the backlog count, unless it emptied the file. Returns the agent's version.
pub(super) async fn take_edits(run: &Run, workspace: &Workspace, before: &Document, role: Role) -> Result<Document> {
    let after = read_after_agent(run, workspace, before)?.unwrap_or_default();
    if after.text.trim().is_empty() && !before.text.trim().is_empty() {
        put_backlog_back(run, workspace, before)?;
        return Err(Halt::failed(format!("the {role} emptied {}; it was restored", run.backlog_path())).into());
    }
    if workspace.is_private() {
        let comparison = Comparison::new(&before.text, &after.text);
        let merge = |now: &str| if now == before.text { after.text.clone() } else { comparison.replay(now, true) };
        run.pool.checkout.bookkeeping.edit(run.backlog_path(), merge).await?;
    }
    Ok(after)
}

/// An agent may have deleted the backlog just before the loop died.
pub(super) fn recover_backlog(run: &Run) -> Result<()> {
    let file = run.session.repository.git.file(run.backlog_path());
    for assignment in run.pool.pending() {
        let could_reach_backlog =
            assignment.location == Location::Here || (run.pool.is_private() && !run.pool.checkout.branch.is_own);
        if !assignment.has_agent || !could_reach_backlog {
            continue;
        }
        let Some(before) = read(&assignment.attachment(&run.session.repository.store)) else { continue };
        if !before.text.is_empty() && read(&file).is_none() {
            run.session.warn(format!("{} was missing; it was restored", run.backlog_path()));
            files::replace(&file, &before.encode())?;
        }
    }
    Ok(())
}

/// Whether the entry was open when the last run ended and no longer is. A power cut leaves no way to tell.
pub(super) fn was_closed_by_the_user(run: &Run, workspace: &Workspace) -> bool {
    let is_open = |file: &Path| read(file).map(|it| Backlog::parse(&it.text).find(workspace.task()).is_some());
    !workspace.checkout.branch.is_own
        && is_open(&workspace.assignment.as_left(workspace.session().store(), run.backlog_path())) == Some(true)
        && is_open(&run.session.repository.git.file(run.backlog_path())) == Some(false)
}

/// Whether the agent has something to show: edits in the files, or commits of its own that stand.
pub(super) async fn has_changes(workspace: &mut Workspace) -> Result<bool> {
    Ok(has_work(workspace).await? || workspace.has_agent_commits())
}

/// Reads the claim, and restores a damaged backlog. After an interruption the user may have edited the
/// file too, so then only the task's own entry is read. `parsed` is the backlog of `before`.
pub(super) async fn read_report(
    run: &Run,
    workspace: &mut Workspace,
    before: &Document,
    parsed: Backlog<'_>,
    call_end: CallEnd,
) -> Result<Report> {
    let has_changes = has_changes(workspace).await?;
    let after = read_after_agent(run, workspace, before)?;
    let comparison = Comparison::with_parsed(parsed, after.as_ref().map_or("", |after| &after.text));
    let own = comparison.before.find(workspace.task());
    let change = BacklogChange { before, after: after.as_ref(), comparison: &comparison, own };
    if change.is_damage(has_changes, call_end) {
        workspace.warn(format!("{} was deleted or cut short; it was restored", run.backlog_path()));
        put_backlog_back(run, workspace, before)?;
        return Ok(Report { claim: Claim::Damage, ..Report::default() });
    }
    let mut report = Report { claim: change.claim(), ..Report::default() };
    if call_end == CallEnd::Interrupted {
        return Ok(report);
    }
    for index in change.other_open_entries() {
        match comparison.new_state(index) {
            TaskState::Done => report.others_done.push(readable(comparison.before.entries[index].title).into_owned()),
            TaskState::Blocked => report.others_blocked += 1,
            TaskState::Open | TaskState::OtherMark => {}
        }
    }
    Ok(report)
}

/// The backlog before and after an agent's call. Entries are known by their index in the earlier version.
struct BacklogChange<'a> {
    before: &'a Document,
    after: Option<&'a Document>,
    comparison: &'a Comparison<'a>,
    /// The entry of the task that the agent was given.
    own: Option<usize>,
}

impl BacklogChange<'_> {
    /// Returns the other tasks' entries that were open and have changed.
    fn other_open_entries(&self) -> Vec<usize> {
        let entries = &self.comparison.before.entries;
        self.comparison
            .changed()
            .filter(|index| Some(*index) != self.own && entries[*index].state == TaskState::Open)
            .collect()
    }

    /// An agent may finish a task by deleting its entry, so not every loss of text is damage.
    fn is_damage(&self, has_changes: bool, call_end: CallEnd) -> bool {
        let Self { before, after, comparison, own } = *self;
        let Some(after) = after else { return !before.text.is_empty() };
        let others = self.other_open_entries();
        if after.text.trim().is_empty() {
            let own_text = own.map_or("", |own| comparison.before.entries[own].body);
            let held_more = own_text.trim() != before.text.trim();
            return held_more && (!others.is_empty() || !has_changes);
        }
        let has_lost_others = others.iter().any(|index| comparison.successor(*index).is_none());
        let is_cut_short = before.text.starts_with(after.text.trim_end());
        let is_own_open = own.is_none_or(|own| comparison.new_state(own) == TaskState::Open);
        has_lost_others && is_cut_short && (is_own_open || !has_changes) && call_end == CallEnd::Finished
    }

    fn claim(&self) -> Claim {
        let Some(own) = self.own else { return Claim::Nothing };
        let body = self.comparison.successor(own).map(|entry| entry.body.to_owned());
        match self.comparison.new_state(own) {
            TaskState::Done => Claim::Done(body),
            TaskState::Blocked => Claim::Blocked(body.unwrap_or_default()),
            TaskState::OtherMark => Claim::OtherMark,
            TaskState::Open => Claim::Nothing,
        }
    }
}

/// Opens the entries that the agent finished, for unverified work that is given up after all. Safe to repeat.
pub(super) async fn untick(run: &Run, report: &Report) -> Result<()> {
    let own = if let Claim::Done(Some(entry)) = &report.claim { entry.as_str() } else { "" };
    let is_claimed =
        |entry: &&BacklogEntry<'_>| entry.body == own || report.others_done.contains(&readable(entry.title).into());
    let edit = |text: &str| {
        let backlog = Backlog::parse(text);
        let ticked = backlog.in_state(TaskState::Done).filter(is_claimed);
        splice(text, ticked.map(|entry| (entry.mark.clone(), " ".to_owned())).collect())
    };
    run.pool.checkout.bookkeeping.edit(run.backlog_path(), edit).await?;
    Ok(())
}

/// Makes the agent's marks count for nothing until the work lands, and keeps the tasks that it added. Safe to repeat.
pub(super) async fn undo_marks(run: &Run, workspace: &Workspace, undo: Undo) -> Result<()> {
    let Some(before) = read(&workspace.assignment.attachment(workspace.session().store())) else { return Ok(()) };
    let Some(after) = read_after_agent(run, workspace, &before)?.filter(|after| !after.text.trim().is_empty()) else {
        return if before.text.is_empty() { Ok(()) } else { put_backlog_back(run, workspace, &before) };
    };
    let comparison = Comparison::new(&before.text, &after.text);
    let own = comparison.before.find(workspace.task());
    let tampered = comparison.changed().filter(|old| Some(*old) != own && undo == Undo::AllEntries);
    let tampered: Vec<_> =
        tampered.map(|old| format!("\"{}\"", readable(comparison.before.entries[old].title))).collect();
    if !tampered.is_empty() {
        // In the user's tree the edits may be the user's own.
        let kept = run.session.repository.kept().with_extension("md");
        files::replace(&kept, &after.encode())?;
        workspace.warn(format!(
            "the agent edited other tasks' entries, which was undone: {}; that version is in {}",
            listed(tampered),
            kept.display()
        ));
    }
    let edit = |now: &str| {
        let restored =
            || Comparison::new(&before.text, now).restored(|old| undo == Undo::AllEntries || Some(old) == own);
        if !workspace.is_private() {
            return restored();
        }
        match undo {
            Undo::AllEntries => comparison.replay(now, false),
            // The work may have begun in the user's tree, and left its tick there.
            Undo::OwnEntry => comparison.replay(&restored(), false),
        }
    };
    run.pool.checkout.bookkeeping.edit(run.backlog_path(), edit).await?;
    Ok(())
}

/// Parks the work on a task that the user has closed or removed.
pub(super) async fn withdraw(workspace: &mut Workspace) -> Result<()> {
    workspace.warn("the task is no longer open in the backlog");
    rollback::give_up(workspace, "the task was withdrawn").await.map(drop)
}
