//! One loop for each working tree: the lock, the reaper, and handing the tree back.

pub mod fair_queue;
mod handback;
pub mod tree_lock;
