//! Puts work that no agent has to do into a workspace: a revert, or the parked draft of a task that the user has answered.

use anyhow::Result;

use super::{Workspace, agents, private, reconcile, sealing};
use crate::formats::reopening;
use crate::git::{Difference, Replayed};
use crate::model::ids::{CommitId, Entry};

/// The paths among these changes to the base at which the user's tree has something else, such as an ignored file.
pub async fn in_the_way(workspace: &Workspace, differences: &[Difference]) -> Result<Vec<String>> {
    if workspace.is_private() {
        return Ok(Vec::new());
    }
    let files = differences.iter().filter(|it| !it.from.as_ref().is_some_and(|version| version.is_gitlink()));
    let (paths, expected): (Vec<String>, Vec<_>) = files.map(|it| (it.path.clone(), it.from.clone())).unzip();
    let on_disk = workspace.git()?.versions_on_disk(&workspace.assignment.base.tree(), &paths).await?;
    let others = on_disk.into_iter().zip(expected).filter(|((_, found), expected)| found != expected);
    Ok(others.map(|((path, _), _)| path).collect())
}

/// Makes and stages the changes, which then count as an agent's would.
pub async fn apply(workspace: &mut Workspace, differences: &[Difference]) -> Result<()> {
    let git = private::open(workspace).await?;
    agents::with_writers(workspace, async |_| {
        git.apply(differences).await?;
        git.follow_gitlinks(differences).await
    })
    .await
}

/// The refs of the task's drafts, oldest first.
fn drafts(workspace: &Workspace) -> Result<Vec<String>> {
    let session = workspace.session();
    let mut references = reopening::drafts(&workspace.task().text);
    let answers = session.store().answers_about(session.workflow, workspace.task())?;
    references.extend(answers.into_iter().filter_map(|answer| answer.draft));
    Ok(references)
}

/// Puts the newest draft into a workspace that holds no work yet. Returns what the agent should be told, if anything.
pub async fn take_up_draft(workspace: &mut Workspace) -> Result<Option<String>> {
    let Some(reference) = drafts(workspace)?.pop() else { return Ok(None) };
    // Another clone has the backlog, but not the ref.
    let Some(draft) = workspace.checkout.git().resolve(&reference).await? else { return Ok(None) };
    if sealing::has_work(workspace).await? {
        return Ok(None);
    }
    let opening = "An earlier attempt stopped, and the user has answered.";
    Ok(Some(if put_in(workspace, &CommitId::new(&draft)).await? {
        workspace.info("going on from the parked draft");
        format!("{opening} Its draft is in the tree. Check it against the answer, and carry on from there.")
    } else {
        workspace.info("the parked draft no longer fits the files, so the agent is only told where it is");
        format!("{opening} Its draft no longer fits the files. You can read it with `git show {draft}`.")
    }))
}

/// Says whether the draft fits. If not, nothing is changed.
async fn put_in(workspace: &mut Workspace, draft: &CommitId) -> Result<bool> {
    let checkout = workspace.checkout.clone();
    let git = checkout.git();
    let base = workspace.assignment.base.tree();
    let parent = git.tree_of(&format!("{draft}~")).await?;
    let Replayed::Clean { tree, .. } = git.replay(&parent, &draft.tree(), &base, &checkout.bookkeeping.paths).await?
    else {
        return Ok(false);
    };
    let differences = git.differences(&base, &tree).await?;
    // A draft of such a file may hold the user's own edits, which must stay out of the commit.
    let uncommitted = if checkout.branch.is_own { Vec::new() } else { git.status().await?.changes };
    let needs_user_file = differences.iter().any(|it| uncommitted.iter().any(|change| change.path == it.path));
    if needs_user_file || !in_the_way(workspace, &differences).await?.is_empty() {
        return Ok(false);
    }
    apply(workspace, &differences).await?;
    // Parked work includes files that git ignores. Once they are unstaged, it ignores them again.
    let added: Vec<Entry> = differences.into_iter().filter(|it| it.from.is_none()).map(|it| (it.path, None)).collect();
    workspace.git()?.set_entries(&added).await?;
    workspace.files.last_writer = super::LastWriter::Agent;
    workspace.forget_changes();
    reconcile::reconcile(workspace).await?;
    Ok(true)
}

/// The task has landed, so its drafts and answers have served. Safe to repeat.
pub async fn discard_drafts(workspace: &Workspace) -> Result<()> {
    for reference in drafts(workspace)? {
        workspace.checkout.git().delete_reference(&reference).await?;
    }
    let session = workspace.session();
    session.store().answers_about(session.workflow, workspace.task())?.iter().try_for_each(|answer| answer.forget())
}
