//! The keys of trees. Two trees have the same key when they differ only in bookkeeping.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;

use crate::formats::digest::hex_digest;
use crate::git::Git;
use crate::model::ids::{TreeId, TreeKey};

const MOST_REMEMBERED: usize = 1024;

pub struct TreeKeys {
    bookkeeping: Vec<String>,
    known: RefCell<HashMap<TreeId, TreeKey>>,
}

impl TreeKeys {
    pub fn new(bookkeeping: Vec<String>) -> Self {
        Self { bookkeeping, known: RefCell::default() }
    }

    /// `git` is any repository that has the tree.
    pub async fn of(&self, git: &Git, tree: &TreeId) -> Result<TreeKey> {
        if let Some(key) = self.known.borrow().get(tree) {
            return Ok(key.clone());
        }
        let listing = git.listing_without(tree, &self.bookkeeping).await?;
        let key = TreeKey::new(hex_digest(listing.as_bytes()));
        let mut known = self.known.borrow_mut();
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        known.insert(tree.clone(), key.clone());
        Ok(key)
    }
}
