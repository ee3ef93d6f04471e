//! Every task that is known in this repository, and what has become of it.
//!
//! Three sources are read, each of which may be missing. The journals tell of calls, cost and evidence. The history
//! tells what has landed or been dropped, and on which branch. The backlogs tell what is blocked or open now.

mod backlogs;
mod history;
mod journals;
pub mod lookup;
pub mod page;
mod record;

use anyhow::Result;

pub use self::history::recover_text;
pub use self::record::{State, TaskRecord};
use crate::kernel::session::repository::Repository;

/// Returns the tasks, roughly oldest first. `branch` names a branch to look at beside those that runs have used.
pub async fn read(repository: &Repository, backlog: &str, branch: Option<&str>) -> Result<Vec<TaskRecord>> {
    let runs = repository.store.runs()?;
    let used = runs.iter().filter_map(|run| run.checkpoint.ledger.branch.as_deref());
    let branches = history::unmerged(repository, branch.into_iter().chain(used)).await?;
    let mut records = journals::read(&repository.store, &runs)?;
    for record in &mut records {
        record.branch.take_if(|name| branches.iter().all(|branch| branch.name != *name));
    }
    history::add(&repository.git, &branches, &mut records).await?;
    backlogs::add(repository, backlog, &branches, &mut records).await?;
    Ok(records)
}
