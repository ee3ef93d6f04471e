//! Keeps every worker busy until no task can start.

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::WorkerPool;
use crate::kernel::session::{budget, waiting};
use crate::kernel::workspace::Workspace;
use crate::model::halt::Halt;
use crate::model::task::Task;

/// Works on tasks until `next`, which is told those in hand, has no more. Pending tasks are not implied.
///
/// After an error no task is handed out, and those in hand go on as far as they can.
pub async fn drain(
    pool: &WorkerPool,
    is_verified: bool,
    mut next: impl AsyncFnMut(&[Task]) -> Result<Option<Task>>,
    work: impl AsyncFn(&mut Workspace) -> Result<()>,
) -> Result<()> {
    let mut running = FuturesUnordered::new();
    let mut busy: Vec<Task> = Vec::new();
    let mut first_error = None;
    loop {
        while first_error.is_none() && busy.len() < pool.jobs {
            match next_allowed(pool, &busy, &mut next).await {
                Ok(Some(task)) => {
                    busy.push(task.clone());
                    let work = &work;
                    running.push(async move { (task.clone(), pool.work(task, is_verified, work).await) });
                }
                Ok(None) => break,
                Err(error) => first_error = Some(error),
            }
        }
        let Some((ended, result)) = running.next().await else { return first_error.map_or(Ok(()), Err) };
        busy.extract_if(.., |task| *task == ended).next();
        // A cap is the least that can go wrong, so any other error takes its place.
        if let Err(error) = result
            && first_error.as_ref().is_none_or(Halt::is_cap)
        {
            first_error = Some(error);
        }
    }
}

async fn next_allowed(
    pool: &WorkerPool,
    busy: &[Task],
    next: &mut impl AsyncFnMut(&[Task]) -> Result<Option<Task>>,
) -> Result<Option<Task>> {
    let session = &pool.checkout.session;
    if busy.is_empty() {
        waiting::proceed(session).await?;
    }
    let Some(task) = next(busy).await? else { return Ok(None) };
    // Finished work that only has to land needs no budget.
    let is_pending = pool.pending.borrow().iter().any(|assignment| assignment.task.is_same(&task));
    let allowed =
        budget::check_tasks(session, busy.len()).and(if is_pending { Ok(()) } else { budget::check(session) });
    match allowed {
        Ok(()) => Ok(Some(task)),
        Err(cap) if busy.is_empty() => Err(cap.into()),
        // A task in hand may yet fail, and leave room under the cap.
        Err(_) => Ok(None),
    }
}
