//! Takes a stage to the next and records each, so that a restart carries on from there.

use anyhow::Result;
use serde::Serialize;

use super::{Session, waiting};

/// What follows a step: another stage, or the result.
pub enum Next<S, T> {
    Go(S),
    Done(T),
}

/// Where stages are recorded: the journal for a workflow, and the assignment for one task.
pub trait StageStore {
    /// Records the stage, and returns once it may run.
    async fn enter(&mut self, stage: &impl Serialize) -> Result<()>;
}

impl StageStore for &Session {
    async fn enter(&mut self, stage: &impl Serialize) -> Result<()> {
        self.keep_stage(stage)?;
        waiting::proceed(self).await
    }
}

/// Every step must be safe to repeat: a crash can come between its effect and the next record.
pub async fn drive<K: StageStore, S: Serialize, T>(
    store: &mut K,
    mut stage: S,
    mut step: impl AsyncFnMut(&mut K, S) -> Result<Next<S, T>>,
) -> Result<T> {
    loop {
        store.enter(&stage).await?;
        match step(store, stage).await? {
            Next::Go(next) => stage = next,
            Next::Done(result) => return Ok(result),
        }
    }
}
