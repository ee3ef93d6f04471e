//! The keys of trees. Two trees have the same key when they differ only in bookkeeping.

use anyhow::Result;

use crate::formats::digest::hex_digest;
use crate::git::Git;
use crate::model::ids::{TreeKey, Treeish};

pub async fn key_of(git: &Git, tree: &Treeish, bookkeeping: &[String]) -> Result<TreeKey> {
    Ok(TreeKey::new(hex_digest(git.listing_without(tree, bookkeeping).await?.as_bytes())))
}
