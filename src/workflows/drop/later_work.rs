//! Names the later commits that need the work which is to be dropped.

use anyhow::Result;

use super::order::Order;
use crate::formats::plain_text::{clip, one_line};
use crate::git::{Git, Replayed, StepCommit, short};
use crate::kernel::gate::Gate;
use crate::kernel::gate::judging::{Gates, Request};
use crate::kernel::gate::runner::Candidate;
use crate::kernel::night::blame::Risk;
use crate::kernel::pool::WorkerPool;
use crate::model::event::{EventScope, GateSubject};
use crate::model::ids::CommitId;

const MOST_COMMITS: usize = 100;

fn name(order: &Order, commit: &CommitId, subject: &str) -> String {
    let title = order.titles.iter().find(|(id, _)| id == commit).map_or(subject, |(_, title)| title);
    format!("{} {}", short(commit), clip(&one_line(title), 120))
}

/// The commits up to `tip` that have changed these paths since, newest first.
pub(super) async fn touching(git: &Git, order: &Order, tip: &CommitId, paths: &[String]) -> Result<Vec<String>> {
    let Some(own) = order.commits.last() else { return Ok(Vec::new()) };
    let commits = git.messages_touching(own, tip, paths, MOST_COMMITS).await?;
    Ok(commits.iter().map(|(id, message)| name(order, id, message.lines().next().unwrap_or_default())).collect())
}

/// Bisects for the first commit on which the revert fails these gates, as it does on `tip`.
///
/// Where the gates can run only in the user's tree, every later commit is named.
pub(super) async fn turning_red(
    pool: &WorkerPool,
    order: &Order,
    tip: &CommitId,
    gates: &[Gate],
) -> Result<Vec<String>> {
    let git = pool.checkout.git();
    let Some(own) = order.commits.last() else { return Ok(Vec::new()) };
    let mut suspects = Vec::new();
    for commit in git.line_of_commits(own, tip).await? {
        let differences = git.differences(&*git.tree_of(&format!("{}~", commit.id)).await?, &commit.id.tree()).await?;
        if differences.iter().any(|difference| !order.bookkeeping.contains(&difference.path)) {
            suspects.push(commit);
        }
    }
    while suspects.len() > 1 && pool.is_private() {
        let middle = (suspects.len() - 1) / 2;
        if is_red_without_the_task(pool, order, &suspects[middle], gates).await? {
            suspects.truncate(middle + 1);
        } else {
            suspects.drain(..=middle);
        }
    }
    Ok(suspects.iter().rev().map(|commit| name(order, &commit.id, &commit.subject)).collect())
}

async fn is_red_without_the_task(
    pool: &WorkerPool,
    order: &Order,
    commit: &StepCommit,
    gates: &[Gate],
) -> Result<bool> {
    let git = pool.checkout.git();
    let Replayed::Clean { tree, .. } = order.revert(git, &commit.id).await? else { return Ok(true) };
    pool.checkout
        .session
        .info(format!("trying the revert on {}, to find the work that needs the task", short(&commit.id)));
    let candidate = Candidate { parent: commit.id.clone(), tree: tree.into() };
    let request = Request::new(gates, GateSubject::Task, Risk::Little);
    Ok(Gates::in_checkouts(&pool.runner, EventScope::default()).judge(&candidate, request).await?.failure.is_some())
}
