//! Keeps the branch in step with a remote that other machines push to.

use std::time::Duration;

use anyhow::Result;

use super::UserCheckout;
use super::bookkeeping::Edit;
use super::fast_forward::{self, FastForward, Moved};
use crate::formats::backlog_edit::Comparison;
use crate::formats::document::Document;
use crate::formats::plain_text::listed;
use crate::git::Push;
use crate::kernel::session::waiting;
use crate::model::event::EventScope;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;

/// A remote that stays out of reach through all of these (about an hour) ends the run.
const NETWORK_RETRIES: u32 = 12;

/// A push that is refused while nobody else has pushed will not get better.
const PUSH_RETRIES: u32 = 3;

/// The branch on the remote that every commit is pushed to.
struct RemoteBranch<'a> {
    remote: &'a str,
    name: String,
}

fn remote_branch(checkout: &UserCheckout) -> Option<RemoteBranch<'_>> {
    Some(RemoteBranch { remote: checkout.session.settings.commits.push_to.as_deref()?, name: checkout.branch.name()? })
}

/// Refuses a run that could not push, and takes what the remote already has.
pub async fn check(checkout: &UserCheckout) -> Result<()> {
    let is_detached = checkout.branch.name().is_none();
    let Some(remote) = &checkout.session.settings.commits.push_to else {
        if is_detached {
            checkout.session.warn("HEAD is detached, so the commits will be on no branch");
        }
        return Ok(());
    };
    if is_detached {
        let halt = Halt::bad_input("HEAD is detached, so there is no branch to push");
        return Err(halt.hint("check out a branch").into());
    }
    if !checkout.git().has_remote(remote).await? {
        let halt = Halt::bad_input(format!("there is no git remote named {remote} to push to"));
        return Err(halt.hint("add it with `git remote add`, or correct `git.remote`").into());
    }
    catch_up(checkout).await?;
    Ok(())
}

/// Takes what other machines have pushed, and says whether there was any.
pub async fn catch_up(checkout: &UserCheckout) -> Result<bool> {
    let Some(branch) = remote_branch(checkout) else { return Ok(false) };
    let Some(theirs) = fetch(checkout, &branch).await? else { return Ok(false) };
    if checkout.git().is_ancestor(&theirs, &checkout.branch.tip().await?).await? {
        return Ok(false);
    }
    take(checkout, &theirs).await?;
    Ok(true)
}

pub fn is_pushed_to(checkout: &UserCheckout) -> bool {
    remote_branch(checkout).is_some()
}

/// A fast-forward push is the compare-and-swap between machines. It returns false when another was first.
pub async fn push(checkout: &UserCheckout, base: &CommitId, commit: &CommitId) -> Result<bool> {
    let Some(branch) = remote_branch(checkout) else { return Ok(true) };
    let session = &checkout.session;
    let git = checkout.git();
    let mut refusals = 0;
    loop {
        let Push::Refused(message) = git.push(branch.remote, commit, &branch.name).await? else { return Ok(true) };
        if let Some(theirs) = fetch(checkout, &branch).await? {
            if git.is_ancestor(commit, &theirs).await? {
                // Only the answer was lost.
                return Ok(true);
            }
            if !git.is_ancestor(&theirs, base).await? {
                take(checkout, &theirs).await?;
                return Ok(false);
            }
        }
        if refusals == PUSH_RETRIES {
            let message = session.secrets.mask(&message);
            let halt = Halt::needs_person(format!("{} refuses the push to {}:\n{message}", branch.remote, branch.name));
            return Err(halt.hint("the work is kept; allow the push and run the same command to carry on").into());
        }
        refusals += 1;
        session.host().sleep_until(session.host().after(Duration::from_millis(100 << refusals))).await?;
    }
}

/// The remote's tip, unless it has no such branch yet.
async fn fetch(checkout: &UserCheckout, branch: &RemoteBranch<'_>) -> Result<Option<CommitId>> {
    let session = &checkout.session;
    let mut failures = 0;
    loop {
        match checkout.git().fetch(branch.remote, &branch.name).await {
            // A remote that has never answered is more likely misnamed than down.
            Err(error) if failures < NETWORK_RETRIES && session.ledger().calls > 0 && !error.is::<Halt>() => {
                let until = session.host().after(Duration::from_secs((5 << failures).min(600)));
                waiting::wait(session, &EventScope::default(), until, &format!("{error:#}")).await?;
                failures += 1;
            }
            fetched => return fetched,
        }
    }
}

/// Fast-forwards the branch to the remote's tip, and keeps the user's uncommitted edits to the bookkeeping.
async fn take(checkout: &UserCheckout, theirs: &CommitId) -> Result<()> {
    let git = checkout.git();
    let ours = checkout.branch.tip().await?;
    if !git.is_ancestor(&ours, theirs).await? {
        let halt = Halt::needs_person("this branch and the remote's have both gained commits");
        return Err(halt.hint("run `git pull --rebase`, then the same command; the loop never forces a push").into());
    }
    let was_checked_out = checkout.branch.is_checked_out().await?;
    let mut changed = Vec::new();
    for path in &checkout.bookkeeping.committed {
        let old = Document::or_empty(git.file_at(&ours, path).await?);
        let new = Document::or_empty(git.file_at(theirs, path).await?);
        if old != new {
            changed.push((path, old, new));
        }
    }
    let rewrite = |path: &str, local: &str| match changed.iter().find(|(own, ..)| *own == path) {
        Some((_, old, new)) => Comparison::new(&old.text, local).replay(&new.text, true),
        None => local.to_owned(),
    };
    let mut edits = Vec::new();
    for (path, old, new) in &changed {
        let local = checkout.bookkeeping.read(path).await?;
        let after = new.with_text(rewrite(path, &local.as_ref().unwrap_or(old).text));
        edits.push(Edit { path: (*path).clone(), before: local.map(Vec::from), after: Some(after.into()) });
    }
    let plan = FastForward { from: &ours, to: theirs, edits: &edits, rewrite: &rewrite, was_checked_out };
    let Moved::Blocked(paths) = fast_forward::advance(checkout, &plan).await? else { return Ok(()) };
    let message = format!("the remote has changed {}, in which you have uncommitted changes", listed(paths));
    Err(Halt::needs_person(message).hint("commit or stash them, and run the same command").into())
}
