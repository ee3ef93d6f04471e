//! What the loop has landed, for a planner that must judge whether the parts fit together.

use std::collections::HashMap;

use anyhow::Result;

use super::context::Run;
use crate::formats::plain_text::{clip, one_line};
use crate::git::history::{self, LoopCommit};
use crate::git::short;
use crate::model::event::Event;
use crate::model::ids::CommitId;
use crate::store::journal::read_records;

const MOST_COMMITS: usize = 100;
const MOST_BYTES: usize = 12_000;

/// The tasks up to `tip` that were not dropped, newest first, each with what its agents assumed.
pub(super) async fn account(run: &Run, tip: &CommitId) -> Result<String> {
    // A message in the classic style has no assumptions.
    let mut assumed_tonight = HashMap::new();
    read_records(&run.session.run.journal(), 0, |record| {
        if let Event::Committed { commit, assumed, .. } = record.event {
            assumed_tonight.insert(commit, assumed);
        }
    })?;
    let commits = history::loop_commits(run.pool.checkout.git(), &[&format!("-{MOST_COMMITS}"), tip]).await?;
    let is_kept = |message: &LoopCommit| run.dropped.iter().all(|dropped| message.step() != Some(&dropped.step));
    let mut account = String::new();
    for message in commits.iter().flat_map(LoopCommit::messages).filter(is_kept) {
        let Some((_, task)) = message.task() else { continue };
        let mut lines = format!("{} {}\n", short(&message.id), clip(&task.title, 200));
        for assumption in assumed_tonight.remove(&*message.id).unwrap_or_else(|| message.assumptions()) {
            lines += &format!("  assumed: {}\n", clip(&one_line(&assumption), 500));
        }
        if account.len() + lines.len() > MOST_BYTES {
            account += "(`git log` has the earlier ones)";
            break;
        }
        account += &lines;
    }
    Ok(account)
}
