//! Moves the user's branch, and the remote's, to a commit that was made away from their checkout.

use anyhow::Result;

use super::joining;
use crate::git::Push;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::fast_forward::{self, FastForward, Moved};
use crate::kernel::checkout::private::PrivateRepository;
use crate::kernel::checkout::remote::{self, OnRefusal, Pushed};
use crate::kernel::checkout::shared_branch::SharedBranch;
use crate::kernel::gate::runner::{Candidate, GateRunner};
use crate::model::event::EventScope;
use crate::model::ids::CommitId;

pub(super) enum Published {
    Moved(Moved),
    /// The remote refused the push, with this output.
    Refused(String),
}

pub(super) async fn publish(runner: &GateRunner, plan: &FastForward<'_>, on_refusal: OnRefusal) -> Result<Published> {
    let (checkout, from, to) = (&runner.checkout, plan.from, plan.to);
    if checkout.branch.tip().await? != *from {
        return Ok(Published::Moved(Moved::Overtaken));
    }
    let pushed = if remote::is_pushed_to(checkout) {
        let in_the_way = files_in_the_way(checkout, from, to).await?;
        if !in_the_way.is_empty() {
            return Ok(Published::Moved(Moved::Blocked(in_the_way)));
        }
        push(runner, from, to, on_refusal).await?
    } else if let Some(shared) = SharedBranch::of(&checkout.session.repository, &checkout.session.settings) {
        try_on_the_remote(runner, &shared, from, to).await?
    } else {
        Pushed::Yes
    };
    match pushed {
        Pushed::Yes => fast_forward::advance(checkout, plan).await.map(Published::Moved),
        Pushed::Overtaken => Ok(Published::Moved(Moved::Overtaken)),
        Pushed::Refused(output) => Ok(Published::Refused(output)),
    }
}

/// Takes in what others have pushed, and then pushes a commit that changes a workflow file before it lands.
///
/// Once such a file was on the branch, every later push could be refused with it. Other trouble can wait.
async fn try_on_the_remote(
    runner: &GateRunner,
    shared: &SharedBranch<'_>,
    from: &CommitId,
    to: &CommitId,
) -> Result<Pushed> {
    let workflows = shared.workflows_changed(from, to).await?;
    let turn = &runner.session().remote_turn;
    // A slow push must not hold up a landing that can do without the remote.
    let Some(_turn) = (if workflows.is_empty() { turn.try_lock().ok() } else { Some(turn.lock().await) }) else {
        return Ok(Pushed::Yes);
    };
    if !workflows.is_empty() {
        // The remote does not look at the files of a push that lacks what others have pushed.
        let _ = shared.fetch().await;
    }
    if joining::take_in_pushed(runner, shared, from).await? {
        return Ok(Pushed::Overtaken);
    }
    if !workflows.is_empty()
        && let Push::Refused(output) = shared.push(to, false).await?
        && workflows.iter().any(|path| output.contains(path))
    {
        return Ok(Pushed::Refused(output));
    }
    Ok(Pushed::Yes)
}

/// In a sandboxed run the `pre-push` hook runs inside, in a gate checkout of the commit.
async fn push(runner: &GateRunner, from: &CommitId, to: &CommitId, on_refusal: OnRefusal) -> Result<Pushed> {
    let (checkout, session) = (&runner.checkout, runner.session());
    if !session.settings.sandbox.is_on || !session.repository.layout.has_hook("pre-push") {
        return remote::push(checkout, checkout.git(), from, to, on_refusal).await;
    }
    let push_from = async |place: &PrivateRepository| {
        remote::push(checkout, &place.git.with_environment(place.environment()), from, to, on_refusal).await
    };
    let pushed = runner.with_hooks(&Candidate::of_commit(to), &EventScope::default(), push_from).await?;
    Ok(pushed.unwrap_or_else(|setup| Pushed::Refused(setup.transcript())))
}

/// A push cannot be taken back, so what would stop the local branch is looked for first.
async fn files_in_the_way(checkout: &UserCheckout, from: &CommitId, to: &CommitId) -> Result<Vec<String>> {
    if !checkout.branch.is_checked_out().await? {
        return Ok(Vec::new());
    }
    let differences = checkout.git().differences(&from.tree(), &to.tree()).await?;
    fast_forward::files_in_the_way(checkout, &differences).await
}
