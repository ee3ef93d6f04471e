//! Moves the user's branch, and the remote's, to a commit that was made in a private repository.

use anyhow::Result;

use super::commit::Commit;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::bookkeeping::Rewrite;
use crate::kernel::checkout::fast_forward::{self, FastForward, Moved};
use crate::kernel::checkout::remote::{self, OnRefusal, Pushed};
use crate::kernel::checkout::shared_branch::SharedBranch;
use crate::kernel::workspace::{Home, Workspace};
use crate::model::ids::CommitId;

pub(super) enum Published {
    Moved(Moved),
    /// The remote refused the push, with this output.
    Refused(String),
}

/// With no commit, as when git ignores the backlog, only the user's bookkeeping is brought up to date.
pub(super) async fn publish(
    workspace: &Workspace,
    commit: Option<&Commit>,
    rewrite: Rewrite<'_>,
    on_refusal: OnRefusal,
) -> Result<Published> {
    let checkout = &workspace.checkout;
    let (Some(commit), Home::Private(private)) = (commit, &workspace.home) else {
        for path in &checkout.bookkeeping.paths {
            checkout.bookkeeping.edit(path, |text| rewrite(path, text)).await?;
        }
        return Ok(Published::Moved(Moved::Yes));
    };
    let from = &workspace.assignment.base;
    let to = &commit.step.id;
    if checkout.branch.tip().await? != *from {
        return Ok(Published::Moved(Moved::Overtaken));
    }
    private.repository.send_commit_home(to, from, "commit").await?;
    let pushed = if remote::is_pushed_to(checkout) {
        let in_the_way = files_in_the_way(checkout, from, to).await?;
        if !in_the_way.is_empty() {
            return Ok(Published::Moved(Moved::Blocked(in_the_way)));
        }
        remote::push(checkout, &workspace.git.with_environment(workspace.environment()), from, to, on_refusal).await?
    } else if let Some(shared) = SharedBranch::of(&checkout.session.repository, &checkout.session.settings) {
        shared.try_workflows(from, to).await?
    } else {
        Pushed::Yes
    };
    match pushed {
        Pushed::Yes => {}
        Pushed::Overtaken => return Ok(Published::Moved(Moved::Overtaken)),
        Pushed::Refused(output) => return Ok(Published::Refused(output)),
    }
    let plan = FastForward { from, to, edits: &commit.edits, rewrite, was_checked_out: commit.was_checked_out };
    fast_forward::advance(checkout, &plan).await.map(Published::Moved)
}

/// A push cannot be taken back, so what would stop the local branch is looked for first.
async fn files_in_the_way(checkout: &UserCheckout, from: &CommitId, to: &CommitId) -> Result<Vec<String>> {
    if !checkout.branch.is_checked_out().await? {
        return Ok(Vec::new());
    }
    let differences = checkout.git().differences(&from.tree(), &to.tree()).await?;
    fast_forward::files_in_the_way(checkout, &differences).await
}
