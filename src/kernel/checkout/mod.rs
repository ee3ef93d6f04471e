//! What all workspaces of a run share: the branch, the user's files and the merge queue.

pub mod bookkeeping;
pub mod branch;
pub mod ownership;
pub mod remote;
pub mod worktree;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use crate::formats::digest::hex_digest;
use crate::formats::document::Document;
use crate::kernel::checkout::ownership::FileOwnership;
use crate::kernel::landing::queue::Queue;
use crate::kernel::session::Session;
use crate::store::files;

pub struct UserCheckout {
    pub session: Rc<Session>,
    pub(crate) custody: RefCell<FileOwnership>,
    /// The bookkeeping files that git does not ignore.
    pub(crate) committed_bookkeeping: Vec<String>,
    pub(crate) queue: Queue,
    /// Held while the branch or the bookkeeping of the user's tree changes.
    pub(crate) moving: tokio::sync::Mutex<()>,
    /// Held while someone mends gates that were red before their task.
    pub(crate) mending: tokio::sync::Mutex<()>,
    keys: RefCell<HashMap<String, String>>,
}

impl UserCheckout {
    pub(crate) async fn new(session: Rc<Session>, custody: FileOwnership) -> Result<Self> {
        let mut committed_bookkeeping = Vec::new();
        for path in &custody.bookkeeping {
            if !session.repository.git.is_ignored(path).await? {
                committed_bookkeeping.push(path.clone());
            }
        }
        let (queue, moving, mending, keys) = Default::default();
        Ok(Self { session, custody: RefCell::new(custody), committed_bookkeeping, queue, moving, mending, keys })
    }

    /// Equal for trees and commits that differ only in bookkeeping. Verdicts are bound to it.
    pub async fn key_of(&self, tree: &str) -> Result<String> {
        const MOST_REMEMBERED: usize = 1024;
        if let Some(key) = self.keys.borrow().get(tree) {
            return Ok(key.clone());
        }
        let bookkeeping = self.custody.borrow().bookkeeping.clone();
        let key = key_of(&self.session.repository.git, tree, &bookkeeping).await?;
        let mut keys = self.keys.borrow_mut();
        if keys.len() >= MOST_REMEMBERED {
            keys.clear();
        }
        keys.insert(tree.to_owned(), key.clone());
        Ok(key)
    }

    /// A bookkeeping file as it is in the user's tree, which is the copy that counts.
    pub fn read(&self, path: &str) -> Result<Option<Document>> {
        Ok(files::read_document(&self.session.repository.git.file(path), files::TASK_FILE_LIMIT)?)
    }

    /// Edits a bookkeeping file in the user's tree; the next commit takes it along. Says whether it changed.
    pub async fn edit(&self, path: &str, edit: impl FnOnce(&str) -> String) -> Result<bool> {
        let _moving = self.moving.lock().await;
        let before = self.read(path)?.unwrap_or_default();
        let after = before.with_text(edit(&before.text));
        if after != before {
            files::replace(&self.session.repository.git.file(path), &after.encode())?;
        }
        Ok(after != before)
    }
}

pub(crate) async fn key_of(git: &crate::git::Git, tree: &str, bookkeeping: &[String]) -> Result<String> {
    Ok(hex_digest(git.listing_without(tree, bookkeeping).await?.as_bytes()))
}
