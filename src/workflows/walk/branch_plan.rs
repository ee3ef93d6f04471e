//! The plan that a walk on a branch of the loop's own follows.

use anyhow::Result;

use crate::formats::document::Document;
use crate::formats::plan;
use crate::git::history;
use crate::kernel::session::repository::Repository;
use crate::model::ids::CommitId;
use crate::model::task::TaskState;

/// It is the branch's plan, unless the user has changed theirs. Then it is theirs, with the branch's ticks.
pub(super) async fn plan_text(
    repository: &Repository,
    tip: &CommitId,
    path: &str,
    users: Option<String>,
) -> Result<Option<String>> {
    let git = &repository.git;
    let text_at = async |commit: &CommitId| -> Result<Option<String>> {
        Ok(git.file_at(commit, path).await?.map(|bytes| Document::or_empty(Some(bytes)).text))
    };
    let Some(ours) = text_at(tip).await? else { return Ok(users) };
    let shared = match history::merge_base(git, &git.head().await?, tip).await? {
        Some(base) => text_at(&base).await?,
        None => None,
    };
    let Some(users) = users.filter(|users| Some(users) != shared.as_ref()) else { return Ok(Some(ours)) };
    let entries = plan::all_entries(&ours);
    let done = entries.iter().filter(|entry| entry.state == TaskState::Done);
    Ok(Some(done.fold(users, |text, entry| plan::mark_done(&text, &entry.task))))
}
