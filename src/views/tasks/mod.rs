//! Every task that is known in this repository, and what has become of it.
//!
//! Four sources are read, each of which may be missing. The journals tell of calls, cost and evidence. The history
//! tells what has landed or been dropped, and on which branch. The backlogs tell what is blocked or open now, and the
//! records of the loop's own branches what no commit or file shows.

mod backlogs;
mod history;
mod journals;
pub mod lookup;
mod notes;
pub mod page;
mod record;

use anyhow::Result;

use self::history::OtherBranch;
pub use self::history::recover_text;
pub use self::record::{State, TaskRecord};
use crate::git::records;
use crate::kernel::session::repository::Repository;
use crate::record::BranchRecord;

/// Returns the tasks, roughly oldest first. `branch` names a branch to look at beside those that runs have used.
pub async fn read(repository: &Repository, backlog: &str, branch: Option<&str>) -> Result<Vec<TaskRecord>> {
    let runs = repository.store.runs()?;
    let of_branches: Vec<BranchRecord> = records::all(&repository.git).await?.into_iter().map(|it| it.record).collect();
    let used = runs.iter().filter_map(|run| run.checkpoint.ledger.branch.as_deref());
    let branches = history::others(repository, backlog, &of_branches, branch.into_iter().chain(used)).await?;
    let mut records = journals::read(&repository.store, &runs)?;
    for record in &mut records {
        let is_its_own = |other: &&OtherBranch| record.branch.as_ref().is_some_and(|name| other.is_or_follows(name));
        record.branch =
            branches.iter().filter(|other| other.has_work()).find(is_its_own).map(|other| other.name.clone());
    }
    history::add(&repository.git, &branches, &mut records).await?;
    notes::add_finished(&of_branches, &branches, &mut records);
    backlogs::add(repository, backlog, &branches, &mut records).await?;
    notes::add_pending(repository, backlog, &of_branches, &mut records).await?;
    Ok(records)
}
