//! `agentic-loop clean`.

use anyhow::Result;
use serde_json::json;

use super::options::Common;
use crate::host::off_thread;
use crate::kernel::checkout::private::registry;
use crate::kernel::lock::tree_lock::TreeLock;
use crate::views::{self, wording};

pub async fn run(common: &Common) -> Result<u8> {
    let repository = common.repository().await?;
    // Taking the lock saves the work of a run that died. The cache itself never holds any.
    let lock = TreeLock::acquire(&repository, &common.command_line()).await?;
    let mut notes = lock.notes.clone();
    let cache = registry::cache(&repository);
    let remove = move || {
        let own = cache.bytes();
        cache.empty().and(cache.remove_abandoned()).map(|others| own + others)
    };
    let freed = off_thread(remove).await;
    notes.extend(lock.release(true).await?);
    notes.iter().for_each(|note| views::warn(&format!("warning: {note}")));
    let freed = freed?;
    views::say(&if common.json {
        json!({"freedBytes": freed}).to_string()
    } else {
        format!("Freed {}.", wording::size(freed))
    });
    Ok(0)
}
