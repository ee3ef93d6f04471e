//! Keeps the branch in step with a remote that other machines push to.

use crate::formats::backlog_edit::Comparison;
use crate::formats::document::Document;
use crate::formats::plain_text::listed;
use crate::git::{Difference, Push};
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::bookkeeping::Edit;
use crate::kernel::checkout::branch::{advance, in_the_way, status_of_branch};
use crate::model::event::EventScope;
use crate::model::halt::Halt;
use anyhow::Result;
use std::time::Duration;

/// A remote that stays out of reach through all of these (about an hour) ends the run.
const NETWORK_RETRIES: u32 = 12;

/// A push that is refused while nobody else has pushed will not get better.
const PUSH_RETRIES: u32 = 3;

/// Refuses a run that could not push, and takes what the remote already has.
pub(crate) async fn check(site: &UserCheckout) -> Result<()> {
    let is_detached = site.custody.borrow().branch.is_none();
    let Some(remote) = &site.session.settings.commits.push_to else {
        if is_detached {
            site.session.warn("HEAD is detached, so the commits will be on no branch");
        }
        return Ok(());
    };
    if is_detached {
        return Err(Halt::bad_input("HEAD is detached, so there is no branch to push")
            .hint("check out a branch")
            .into());
    }
    if !site.session.repository.git.has_remote(remote).await? {
        let halt = Halt::bad_input(format!("there is no git remote named {remote} to push to"));
        return Err(halt.hint("add it with `git remote add`, or correct `git.remote`").into());
    }
    catch_up(site).await.map(drop)
}

/// Takes what other machines have pushed. Says whether there was any.
pub async fn catch_up(site: &UserCheckout) -> Result<bool> {
    let Some((remote, branch)) = remote_branch(site) else { return Ok(false) };
    let _moving = site.moving.lock().await;
    match fetch(site, remote, &branch).await? {
        Some(tip) if !site.session.repository.git.is_ancestor(&tip, "HEAD").await? => {
            take(site, &tip).await.map(|()| true)
        }
        _ => Ok(false),
    }
}

/// A fast-forward push is the compare-and-swap between machines. False when another was first.
pub(crate) async fn push(site: &UserCheckout, base: &str, commit: &str) -> Result<bool> {
    let Some((remote, branch)) = remote_branch(site) else { return Ok(true) };
    let (session, git) = (&site.session, &site.session.repository.git);
    let mut refusals = 0;
    loop {
        let Push::Refused(message) = git.push(remote, commit, &branch).await? else { return Ok(true) };
        match fetch(site, remote, &branch).await? {
            // Only the answer was lost.
            Some(tip) if git.is_ancestor(commit, &tip).await? => return Ok(true),
            Some(tip) if !git.is_ancestor(&tip, base).await? => return take(site, &tip).await.map(|()| false),
            _ if refusals == PUSH_RETRIES => {
                let halt = Halt::needs_person(format!(
                    "{remote} refuses the push to {branch}:\n{}",
                    session.secrets.mask(&message)
                ));
                return Err(halt.hint("the work is kept; allow the push and run the same command to carry on").into());
            }
            _ => refusals += 1,
        }
        session.host().sleep_until(session.host().after(Duration::from_millis(100 << refusals))).await?;
    }
}

fn remote_branch(site: &UserCheckout) -> Option<(&str, String)> {
    Some((site.session.settings.commits.push_to.as_deref()?, site.custody.borrow().branch.clone()?))
}

async fn fetch(site: &UserCheckout, remote: &str, branch: &str) -> Result<Option<String>> {
    let session = &site.session;
    let mut failures = 0;
    loop {
        match session.repository.git.fetch(remote, branch).await {
            // A remote that has never answered is more likely misnamed than down.
            Err(error) if failures < NETWORK_RETRIES && session.ledger().calls > 0 && !error.is::<Halt>() => {
                let delay = Duration::from_secs((5 << failures).min(600));
                session.wait(&EventScope::default(), session.host().after(delay), &format!("{error:#}"), false).await?;
                failures += 1;
            }
            fetched => return fetched,
        }
    }
}

async fn take(site: &UserCheckout, tip: &str) -> Result<()> {
    let git = &site.session.repository.git;
    let status = status_of_branch(site).await?;
    if !git.is_ancestor(&status.head, tip).await? {
        let halt = Halt::needs_person("this branch and the remote's have both gained commits");
        return Err(halt.hint("run `git pull --rebase`, then the same command; the loop never forces a push").into());
    }
    let differences = git.differences(&status.head, tip).await?;
    let in_the_way = in_the_way(site, &status, &differences).await?;
    if !in_the_way.is_empty() {
        let halt = Halt::needs_person(format!(
            "the remote has changed {}, in which you have uncommitted changes",
            listed(in_the_way)
        ));
        return Err(halt.hint("commit or stash them, and run the same command").into());
    }
    let mut edits = Vec::new();
    for Difference { path, .. } in differences.iter().filter(|it| site.committed_bookkeeping.contains(&it.path)) {
        let old = Document::or_empty(git.file_at(&status.head, path).await?);
        let new = Document::or_empty(git.file_at(tip, path).await?);
        let local = site.read(path)?;
        let merged = Comparison::new(&old.text, &local.as_ref().unwrap_or(&old).text).replay(&new.text, true);
        edits.push(Edit {
            path: path.clone(),
            before: local.map(Vec::from),
            after: Some(new.with_text(merged).into()),
        });
    }
    advance(site, &status.head, tip, &differences, &edits).await.map(drop)
}
