//! Keeps the branch in step with a remote that other machines push to.

use std::time::Duration;

use anyhow::Result;

use super::UserCheckout;
use super::bookkeeping::Edit;
use super::fast_forward::{self, FastForward, Moved};
use crate::formats::backlog_edit::Comparison;
use crate::formats::document::Document;
use crate::formats::plain_text::{listed, printable};
use crate::git::{Git, Push};
use crate::kernel::session::patience::Patience;
use crate::model::event::EventScope;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;

/// A lock on the remote that another push holds is gone after these, which take a second.
const QUICK_RETRIES: u32 = 3;

/// What follows when the remote keeps refusing a push, and does not name a file of it.
#[derive(Clone, Copy, Debug)]
pub enum OnRefusal {
    /// The loop waits as it does for any outage, and then ends the run.
    WaitOut,
    /// The loop waits for this long at most, and then tells the caller.
    ReportAfter(Duration),
}

pub enum Pushed {
    Yes,
    /// Another machine was first, and the branch now has its commits.
    Overtaken,
    /// It holds what git printed.
    Refused(String),
}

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

/// A fast-forward push is the compare-and-swap between machines. `made_in` has the commit checked out.
pub async fn push(
    checkout: &UserCheckout,
    made_in: &Git,
    base: &CommitId,
    commit: &CommitId,
    on_refusal: OnRefusal,
) -> Result<Pushed> {
    let Some(branch) = remote_branch(checkout) else { return Ok(Pushed::Yes) };
    let session = &checkout.session;
    let mut patience = match on_refusal {
        OnRefusal::WaitOut => Patience::of(session),
        OnRefusal::ReportAfter(most) => Patience::at_most(session, most),
    };
    let reason = format!("{} refuses the push to {}", branch.remote, branch.name);
    let mut refusals = 0;
    loop {
        let output = match push_once(checkout, made_in, &branch, base, commit).await? {
            Pushed::Refused(output) => printable(&session.secrets.mask(&output)).into_owned(),
            pushed => return Ok(pushed),
        };
        refusals += 1;
        if refusals <= QUICK_RETRIES {
            session.host().sleep_until(session.host().after(Duration::from_millis(100 << refusals))).await?;
            continue;
        }
        let mut work = checkout.git().differences(&base.tree(), &commit.tree()).await?;
        work.retain(|difference| !checkout.bookkeeping.holds(&difference.path));
        if work.iter().any(|difference| names_path(&output, &difference.path)) {
            return Ok(Pushed::Refused(output));
        }
        // The user's own hook has no reason to change its mind about the backlog.
        let is_final = work.is_empty() && !output.contains("[remote rejected]");
        if !is_final && patience.pause(session, &EventScope::default(), &reason).await? {
            continue;
        }
        let OnRefusal::WaitOut = on_refusal else { return Ok(Pushed::Refused(output)) };
        let halt = Halt::needs_person(format!("{reason}:\n{output}"));
        return Err(halt.hint("the work is kept; allow the push and run the same command to carry on").into());
    }
}

async fn push_once(
    checkout: &UserCheckout,
    made_in: &Git,
    branch: &RemoteBranch<'_>,
    base: &CommitId,
    commit: &CommitId,
) -> Result<Pushed> {
    let git = checkout.git();
    let layout = &checkout.session.repository.layout;
    let pushed = match git.objection_of_skipped_hook(made_in, layout, branch.remote, commit, &branch.name).await? {
        Some(objection) => Push::Refused(objection),
        None => git.push(branch.remote, commit, &branch.name).await?,
    };
    let Push::Refused(output) = pushed else { return Ok(Pushed::Yes) };
    if let Some(theirs) = fetch(checkout, branch).await? {
        if git.is_ancestor(commit, &theirs).await? {
            // Only the answer was lost.
            return Ok(Pushed::Yes);
        }
        if !git.is_ancestor(&theirs, base).await? {
            take(checkout, &theirs).await?;
            return Ok(Pushed::Overtaken);
        }
    }
    Ok(Pushed::Refused(output))
}

/// Whether the path stands in the output as a word. One with no dot or slash could be any word of a sentence.
fn names_path(output: &str, path: &str) -> bool {
    let is_inside_a_name = |character: char| character.is_alphanumeric() || "/_-".contains(character);
    let stands_alone = |(at, _): (usize, &str)| {
        !output[..at].ends_with(is_inside_a_name) && !output[at + path.len()..].starts_with(is_inside_a_name)
    };
    path.contains(['.', '/']) && output.match_indices(path).any(stands_alone)
}

/// The remote's tip, unless it has no such branch yet.
async fn fetch(checkout: &UserCheckout, branch: &RemoteBranch<'_>) -> Result<Option<CommitId>> {
    let session = &checkout.session;
    let mut patience = Patience::of(session);
    loop {
        let error = match checkout.git().fetch(branch.remote, &branch.name).await {
            // A remote that has never answered is more likely misnamed than down.
            Err(error) if session.ledger().calls > 0 && !error.is::<Halt>() => error,
            fetched => return fetched,
        };
        if !patience.pause(session, &EventScope::default(), &format!("{error:#}")).await? {
            return Err(error);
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

#[cfg(test)]
mod tests {
    use super::names_path;

    #[test]
    fn a_refusal_names_a_path_only_as_a_word_of_its_own() {
        let output = "remote: error: File data/big.bin is 120 MB; the limit is 100.\nremote: see docs.md.";
        for (path, expected) in [("data/big.bin", true), ("docs.md", true), ("big.bin", false), ("limit", false)] {
            assert_eq!(names_path(output, path), expected, "{path}");
        }
    }
}
