//! Keeps every worker busy until no task can start.

use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::WorkerPool;
use super::workers::Workers;
use crate::kernel::session::{budget, waiting};
use crate::kernel::workspace::Workspace;
use crate::model::halt::Halt;
use crate::model::task::Task;

/// How often an idle worker looks for tasks that were added meanwhile.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// Works on tasks until `next`, which is told those in hand, has no more. Pending tasks are not implied.
///
/// After an error no task is handed out, and those in hand go on as far as they can. They also go on while `next` is
/// asked, since it may need a lock that one of them holds.
pub async fn drain(
    pool: &WorkerPool,
    is_verified: bool,
    mut next: impl AsyncFnMut(&[Task]) -> Result<Option<Task>>,
    work: impl AsyncFn(&mut Workspace) -> Result<()>,
) -> Result<()> {
    let mut workers = Workers::new(pool.jobs);
    let mut running = FuturesUnordered::new();
    let mut busy: Vec<Task> = Vec::new();
    let mut first_error = None;
    loop {
        let mut has_idle_worker = false;
        let mut ended_meanwhile = Vec::new();
        while first_error.is_none()
            && ended_meanwhile.is_empty()
            && busy.len() < pool.lander.most_in_hand()
            && let Some((worker, seat)) = workers.free()
        {
            let chosen = {
                let mut choosing = pin!(next_allowed(pool, &busy, &mut next));
                loop {
                    tokio::select! {
                        biased;
                        chosen = &mut choosing => break chosen,
                        Some(ended) = running.next() => ended_meanwhile.push(ended),
                    }
                }
            };
            match chosen {
                // The choice was made on facts that no longer hold.
                Ok(_) if !ended_meanwhile.is_empty() => {}
                Ok(Some(task)) => {
                    busy.push(task.clone());
                    workers.note_begun(worker);
                    let working = pool.work_as(worker, seat, task.clone(), is_verified, &work);
                    running.push(async move { (worker, task, working.await) });
                }
                Ok(None) => {
                    has_idle_worker = true;
                    break;
                }
                Err(error) => first_error = Some(error),
            }
        }
        if ended_meanwhile.is_empty() {
            let ended = tokio::select! {
                biased;
                ended = running.next() => ended,
                () = workers.until_a_seat_is_left() => continue,
                () = tokio::time::sleep(LOOK_AGAIN), if has_idle_worker => continue,
            };
            let Some(ended) = ended else { return first_error.map_or(Ok(()), Err) };
            ended_meanwhile.push(ended);
        }
        for (worker, ended, result) in ended_meanwhile {
            workers.note_ended(worker);
            busy.extract_if(.., |task| *task == ended).next();
            // A cap is the least that can go wrong, so any other error takes its place.
            if let Err(error) = result
                && first_error.as_ref().is_none_or(Halt::is_cap)
            {
                first_error = Some(error);
            }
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
