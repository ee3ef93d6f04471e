//! Keeps slow work off the loop's one thread.

/// Runs slow file work or a process sweep on another thread, so that `stop` and the other workers do not stall.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // Only a runtime that is shutting down cancels such work, and then nobody waits for it.
        Err(_) => std::future::pending().await,
    }
}
