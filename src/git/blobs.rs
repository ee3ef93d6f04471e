//! The contents of files in the object store, many at a time.

use std::collections::HashMap;

use anyhow::Result;

use super::handle::{Git, No};
use super::objects::Objects;
use crate::formats::document::decode_lossless;
use crate::model::ids::Treeish;

/// Sizes in bytes.
pub struct BlobLimits {
    pub each: usize,
    pub total: usize,
}

/// The text of each blob that is within the limits, by its id.
pub async fn read(git: &Git, ids: &[&str], limits: &BlobLimits) -> Result<HashMap<String, String>> {
    let objects = Objects::of(git);
    let mut blobs = Vec::new();
    for name in ids {
        blobs.extend(objects.look_up(name, "blob").await?);
    }
    blobs.sort_by_key(|(_, size)| *size);
    let mut texts = HashMap::new();
    let mut total = 0;
    for (id, size) in blobs {
        total += size;
        if size <= limits.each && total <= limits.total {
            texts.insert(id.clone(), decode_lossless(&objects.read(&id).await?.1).into_owned());
        }
    }
    Ok(texts)
}

/// Stores the bytes as git would store a file at `path` that holds them, and returns their id.
pub async fn write_as(git: &Git, path: &str, bytes: &[u8]) -> Result<String> {
    let args = ["hash-object", "-w", "--stdin", &format!("--path={path}")];
    Ok(git.feed(&args, Some(&decode_lossless(bytes))).await?.trim_end().to_owned())
}

/// Stores the text as it is, and returns its id.
pub async fn write(git: &Git, text: &str) -> Result<String> {
    Ok(git.feed(&["hash-object", "-w", "--stdin"], Some(text)).await?.trim_end().to_owned())
}

/// Whether any file of the tree holds this one-line text. It goes through a pipe, where no other process sees it.
pub async fn is_anywhere_in(git: &Git, tree: &Treeish, text: &str) -> Result<bool> {
    let args = ["grep", "--quiet", "--fixed-strings", "-f", "-", tree, "--"];
    Ok(git.ask_about(&args, Some(text), No::Quietly).await?.is_some())
}
