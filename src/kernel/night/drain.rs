//! Keeps every worker busy until no task can start.

use std::pin::pin;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::coordinator::{Coordinator, Turn};
use super::turns::Need;
use crate::model::halt::Halt;

/// Works on tasks until `next`, which is told those in hand, has no more. `work` is given each with a worker.
///
/// An idle worker asks again after each `pause`, since the user may add or answer a task at any time. After an error no
/// task is handed out, and those in hand go on as far as they can.
pub async fn drain<T: Clone + PartialEq>(
    coordinator: &Coordinator,
    mut next: impl AsyncFnMut(&[T]) -> Result<Option<T>>,
    work: impl AsyncFn(T, Turn) -> Result<()>,
    pause: impl AsyncFn(),
) -> Result<()> {
    let mut in_hand = InHand { running: FuturesUnordered::new(), tasks: Vec::new(), ended: 0, error: None };
    while in_hand.error.is_none() {
        let room = in_hand.meanwhile(coordinator.turn(Need::Room)).await;
        let worker = in_hand.meanwhile(coordinator.turn(Need::Worker { preferred: None, is_for_new_task: true })).await;
        if in_hand.error.is_some() {
            break;
        }
        let (tasks, ended) = (in_hand.tasks.clone(), in_hand.ended);
        match in_hand.meanwhile(next(&tasks)).await {
            Err(error) => in_hand.note(error),
            // The choice was made on facts that no longer hold.
            Ok(_) if in_hand.ended != ended => {}
            Ok(Some(task)) => {
                in_hand.tasks.push(task.clone());
                let working = work(task.clone(), worker);
                in_hand.running.push(async move { (task, working.await, room) });
            }
            Ok(None) if tasks.is_empty() => break,
            Ok(None) => {
                drop((room, worker));
                in_hand.until_one_ends(pause()).await;
            }
        }
    }
    while !in_hand.tasks.is_empty() {
        in_hand.until_one_ends(std::future::pending::<()>()).await;
    }
    in_hand.error.map_or(Ok(()), Err)
}

struct InHand<T, F> {
    running: FuturesUnordered<F>,
    tasks: Vec<T>,
    ended: u64,
    error: Option<anyhow::Error>,
}

impl<T: PartialEq, F: Future<Output = (T, Result<()>, Turn)>> InHand<T, F> {
    /// The tasks go on while `other` is awaited, since it may need a turn that one of them holds.
    async fn meanwhile<R>(&mut self, other: impl Future<Output = R>) -> R {
        let mut other = pin!(other);
        loop {
            if let Some(result) = self.until_one_ends(other.as_mut()).await {
                return result;
            }
        }
    }

    /// Returns what `other` gives, if that comes first.
    async fn until_one_ends<R>(&mut self, other: impl Future<Output = R>) -> Option<R> {
        let (task, result, _room) = tokio::select! {
            biased;
            Some(ended) = self.running.next() => ended,
            result = other => return Some(result),
        };
        self.tasks.extract_if(.., |other| *other == task).next();
        self.ended += 1;
        if let Err(error) = result {
            self.note(error);
        }
        None
    }

    /// A cap is the least that can go wrong, so any other error takes its place.
    fn note(&mut self, error: anyhow::Error) {
        if self.error.as_ref().is_none_or(Halt::is_cap) {
            self.error = Some(error);
        }
    }
}
