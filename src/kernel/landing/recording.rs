//! What a landing does to the backlog and the record of a branch of the loop's own, which holds only work.

use anyhow::Result;

use crate::formats::backlog_edit;
use crate::kernel::checkout::bookkeeping::{Edit, Rewrite};
use crate::kernel::workspace::Workspace;
use crate::model::ids::CommitId;
use crate::model::task::Task;
use crate::record::Note;

/// The commit's edit to a recorded backlog: finished entries leave it, but only together with work.
pub(super) async fn closing(workspace: &Workspace, task: Option<&Task>, has_work: bool) -> Result<Option<Edit>> {
    let settings = &workspace.session().settings;
    let Some(own) = workspace.checkout.bookkeeping.recorded(&settings.backlog.path) else { return Ok(None) };
    let (before, after) = own.closing(task, &workspace.assignment.step, !settings.backlog.prunes).await?.unzip();
    let close = |_: &str, text: &str| match after.as_ref().filter(|after| has_work && *after != text) {
        Some(after) if settings.lints_markdown => backlog_edit::tidy(after),
        Some(after) => after.clone(),
        None => text.to_owned(),
    };
    Ok(Some(Edit::new(&own.path, before, &close)))
}

/// Notes the task as done, or else does to the recorded backlog what the landing would have done to a file.
/// `work` is the commit, if it changes more than the bookkeeping.
pub(super) async fn landed(
    workspace: &Workspace,
    task: Option<&Task>,
    work: Option<&CommitId>,
    rewrite: Rewrite<'_>,
) -> Result<()> {
    let bookkeeping = &workspace.checkout.bookkeeping;
    let Some(own) = &bookkeeping.own else { return Ok(()) };
    let tip = workspace.checkout.branch.tip().await?;
    own.change(|record, view| {
        record.tip = tip;
        if let Some(task) = task {
            record.note_done(view, Note::on(task), &task.text, &workspace.assignment.step, work);
        } else if bookkeeping.recorded(&own.path).is_some() {
            record.absorb(view, &rewrite(&own.path, &view.text));
        }
    })
    .await
}
