//! Keeps agents' edits out of the plan and the work log, so that none can tick a task or soften a criterion.

use anyhow::Result;

use super::context::Walk;
use crate::formats::document::{Document, decode_lossless, encode_lossless};
use crate::formats::plan::{Plan, PlanEntry};
use crate::kernel::session::Session;
use crate::kernel::workspace::Workspace;
use crate::model::workflow::Workflow;
use crate::store::assignment::Assignment;
use crate::store::{files, values};

/// Each file's path, and its content unless it is missing.
type Copies = Vec<(String, Option<String>)>;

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
    let mut copies = Copies::new();
    for path in [walk.options.plan.as_str(), super::work_log::PATH] {
        copies.push((path.to_owned(), read(&walk.session, path)?));
    }
    let attachment = workspace.assignment.attachment(workspace.session().store());
    values::save(&attachment, &copies)?;
    let result = step(workspace).await;
    let changed = put_back(&walk.session, &copies)?;
    files::remove(&attachment)?;
    Ok((result?, changed))
}

/// After a crash in mid-call the edits may be the user's, so they stand unless they alter a task.
pub(super) fn after_crash(session: &Session, plan: &str) -> Result<()> {
    let store = &session.repository.store;
    for assignment in Assignment::all(store)?.iter().filter(|it| it.workflow == Workflow::Walk) {
        let mut copies: Copies = values::load(&assignment.attachment(store))?.unwrap_or_default();
        let now = entries(read(session, plan)?.as_deref());
        let is_kept = |old: &PlanEntry| now.iter().any(|new| new.task.text == old.task.text && new.state == old.state);
        copies.retain(|(path, before)| path == plan && !entries(before.as_deref()).iter().all(is_kept));
        put_back(session, &copies)?;
        files::remove(&assignment.attachment(store))?;
    }
    Ok(())
}

fn entries(content: Option<&str>) -> Vec<PlanEntry> {
    let document = Document::or_empty(content.map(|text| encode_lossless(text).into_owned()));
    Plan::parse(&document.text).map(|plan| plan.entries).unwrap_or_default()
}

fn read(session: &Session, path: &str) -> Result<Option<String>> {
    Ok(files::read_optional(&session.repository.git.file(path))?.map(|bytes| decode_lossless(&bytes).into_owned()))
}

fn put_back(session: &Session, copies: &Copies) -> Result<Vec<String>> {
    let mut changed = Vec::new();
    for (path, before) in copies {
        let file = session.repository.git.file(path);
        let now = read(session, path)?;
        if now == *before {
            continue;
        }
        let copy = now.map(|_| session.repository.keep_copy(path)).transpose()?;
        match before {
            Some(text) => files::replace(&file, &encode_lossless(text))?,
            None => files::remove(&file)?,
        }
        let copy = copy.map_or(String::new(), |copy| format!("; the changed version is {}", copy.display()));
        session.warn(format!("{path} changed while an agent was at work, and was put back{copy}"));
        changed.push(path.clone());
    }
    Ok(changed)
}
