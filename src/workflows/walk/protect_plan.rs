//! Keeps agents' edits out of the plan and the work log, so that none can tick a task or soften a criterion.

use anyhow::Result;

use super::context::Walk;
use crate::formats::document::{Document, encode_lossless};
use crate::formats::plan::{self, PlanEntry};
use crate::kernel::session::Session;
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::file_guard::Copies;
use crate::model::workflow::Workflow;
use crate::store::assignment::Assignment;
use crate::store::{files, values};

/// Runs `step`, undoes what it changed in those files, and returns their paths with its result.
///
/// A private repository needs no protection, because its copies of those files never count.
pub(super) async fn during<T>(
    walk: &Walk,
    workspace: &mut Workspace,
    step: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
) -> Result<(T, Vec<String>)> {
    if workspace.is_private() {
        return Ok((step(workspace).await?, Vec::new()));
    }
    let copies = Copies::take(&walk.session, [walk.options.plan.as_str(), super::work_log::PATH])?;
    let attachment = workspace.assignment.attachment(workspace.session().store());
    values::save(&attachment, &copies)?;
    let result = step(workspace).await;
    let changed = copies.put_back(&walk.session, |_, _, _| false)?;
    files::remove(&attachment)?;
    Ok((result?, changed))
}

/// After a crash in mid-call the edits may be the user's, so they stand unless they alter a task.
pub(super) fn after_crash(session: &Session, plan: &str) -> Result<()> {
    let store = &session.repository.store;
    for assignment in Assignment::all(store)?.iter().filter(|it| it.workflow == Workflow::Walk) {
        let copies: Copies = values::load(&assignment.attachment(store))?.unwrap_or_default();
        copies.put_back(session, |path, before, now| path != plan || keeps_every_task(before, now))?;
        files::remove(&assignment.attachment(store))?;
    }
    Ok(())
}

fn keeps_every_task(before: &str, now: &str) -> bool {
    let now = entries(now);
    entries(before).iter().all(|old| now.iter().any(|new| new.task.text == old.task.text && new.state == old.state))
}

fn entries(content: &str) -> Vec<PlanEntry> {
    let document = Document::or_empty(Some(encode_lossless(content).into_owned()));
    plan::all_entries(&document.text)
}
