//! The contents of files in the object store, many at a time.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::{Git, No};
use crate::formats::document::decode_lossless;
use crate::model::ids::TreeId;

/// Sizes in bytes.
pub struct BlobLimits {
    pub each: usize,
    pub total: usize,
}

/// The text of each blob that is within the limits, by its id.
pub async fn read(git: &Git, ids: &[&str], limits: &BlobLimits) -> Result<HashMap<String, String>> {
    let mut texts = HashMap::new();
    if ids.is_empty() {
        return Ok(texts);
    }
    let headers = git.feed(&["cat-file", "--batch-check"], Some(&(ids.join("\n") + "\n"))).await?;
    let mut blobs: Vec<(&str, usize)> = headers.lines().filter_map(blob_header).collect();
    blobs.sort_by_key(|(_, size)| *size);
    let mut total = 0;
    blobs.retain(|(_, size)| {
        total += size;
        *size <= limits.each && total <= limits.total
    });
    let wanted: String = blobs.iter().map(|(id, _)| format!("{id}\n")).collect();
    let output = git.output(&["cat-file", "--batch"], Some(&wanted)).await?;
    if !output.status.success() {
        return Err(super::failure(&["cat-file"], &output));
    }
    let mut rest = output.stdout.as_slice();
    for (id, size) in blobs {
        let start = format!("{id} blob {size}\n").len();
        let content = rest.get(start..start + size).context("`git cat-file` ended early")?;
        texts.insert(id.to_owned(), decode_lossless(content).into_owned());
        rest = rest.get(start + size + 1..).unwrap_or_default();
    }
    Ok(texts)
}

/// Reads `ID blob SIZE`.
fn blob_header(line: &str) -> Option<(&str, usize)> {
    let (id, size) = line.split_once(" blob ")?;
    Some((id, size.parse().ok()?))
}

/// Stores the text as it is, and returns its id.
pub async fn write(git: &Git, text: &str) -> Result<String> {
    Ok(git.feed(&["hash-object", "-w", "--stdin"], Some(text)).await?.trim_end().to_owned())
}

/// Whether any file of the tree holds this one-line text. It goes through a pipe, where no other process sees it.
pub async fn is_anywhere_in(git: &Git, tree: &TreeId, text: &str) -> Result<bool> {
    let args = ["grep", "--quiet", "--fixed-strings", "-f", "-", tree, "--"];
    Ok(git.ask_about(&args, Some(text), No::Quietly).await?.is_some())
}
