//! Reads and writes objects through git processes that answer many questions, since starting git costs more than most.
//!
//! Those of the user's repository last as long as the run. Those of a private one, whose config and objects are the
//! agent's, last for one operation.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::handle::{Batches, Git};
use crate::formats::document::{decode_lossless, encode_lossless};
use crate::host::batch::{Answer, Batch, Length};
use crate::model::ids::{TreeId, Version};

pub(super) const FOLDER: &str = "040000";

/// What one tree holds. A folder's name ends in `/`, which gives git's own order.
pub(super) type Listing = BTreeMap<String, Version>;

pub(super) struct Objects<'a> {
    git: &'a Git,
    batches: Rc<Batches>,
}

/// Reads `ID TYPE SIZE`.
fn header(line: &str) -> Option<(&str, &str, usize)> {
    let mut words = line.split(' ');
    let id = words.next().filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    Some((id, words.next()?, words.next()?.parse().ok()?))
}

impl<'a> Objects<'a> {
    pub fn of(git: &'a Git) -> Self {
        Self { git, batches: git.batches.clone().unwrap_or_default() }
    }

    async fn ask(&self, batch: &Batch, args: &[&str], question: &str, length: Length) -> Result<Answer> {
        let spec = || {
            let mut spec = self.git.spec(args, None);
            // A git that runs in the user's tree is taken for the holder of any lock there.
            if let Some(folder) = &self.batches.git_directory {
                spec.env("GIT_DIR", folder);
                spec.directory = folder.ancestors().last().unwrap_or(folder).to_owned();
            }
            spec
        };
        let answer = batch.ask(&self.git.host, spec, &encode_lossless(question), length).await;
        answer.with_context(|| format!("`git {}` failed in {}", args[0], self.git.directory.display()))
    }

    /// The id and the size of the object with this name, if there is one of this kind.
    pub async fn look_up(&self, name: &str, kind: &str) -> Result<Option<(String, usize)>> {
        // A name takes one line.
        if name.contains('\n') {
            return Ok(None);
        }
        let args = ["cat-file", "--batch-check"];
        let answer = self.ask(&self.batches.headers, &args, &format!("{name}\n"), |_| None).await?;
        Ok(header(&answer.line).filter(|(_, found, _)| *found == kind).map(|(id, _, size)| (id.to_owned(), size)))
    }

    /// The object's id and its content.
    pub async fn read(&self, name: &str) -> Result<(String, Vec<u8>)> {
        let length: Length = |line| header(line).map(|(.., size)| size);
        let answer = self.ask(&self.batches.contents, &["cat-file", "--batch"], &format!("{name}\n"), length).await?;
        let (id, ..) = header(&answer.line).with_context(|| format!("git has no object {name}"))?;
        Ok((id.to_owned(), answer.content))
    }

    /// With no tree, the listing is empty.
    pub async fn listing(&self, tree: Option<&str>) -> Result<Listing> {
        let Some(tree) = tree else { return Ok(Listing::new()) };
        let (id, content) = self.read(&format!("{tree}^{{tree}}")).await?;
        let mut rest = content.as_slice();
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let (entry, after) =
                parse_entry(rest, id.len() / 2).with_context(|| format!("the tree {id} is damaged"))?;
            entries.push(entry);
            rest = after;
        }
        Ok(entries.into_iter().collect())
    }

    pub async fn write_tree(&self, listing: &Listing) -> Result<TreeId> {
        let mut question: String = listing.iter().map(|(name, version)| line_of(name, version)).collect();
        question.push('\0');
        let args = ["mktree", "-z", "--missing", "--batch"];
        let id = self.ask(&self.batches.trees, &args, &question, |_| None).await?.line;
        ensure!(id.len() >= 40, "`git mktree` answered \"{id}\"");
        Ok(TreeId::from_git(id))
    }
}

/// A tree holds each entry as `MODE NAME`, a NUL byte, and the id in binary.
fn parse_entry(bytes: &[u8], id_length: usize) -> Option<((String, Version), &[u8])> {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let end = memchr::memchr(0, bytes)?;
    let (id, rest) = bytes[end + 1..].split_at_checked(id_length)?;
    let text = decode_lossless(&bytes[..end]);
    let (mode, name) = text.split_once(' ')?;
    let id = id.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| char::from(DIGITS[usize::from(digit)]));
    let (mode, name) = match mode {
        "40000" | FOLDER => (FOLDER, format!("{name}/")),
        // Early versions of git stored the group's right to write.
        "100664" => ("100644", name.to_owned()),
        mode => (mode, name.to_owned()),
    };
    Some(((name, Version { mode: mode.into(), id: id.collect() }), rest))
}

/// An entry as `git ls-tree -z` prints it.
pub(super) fn line_of(path: &str, version: &Version) -> String {
    let kind = match version.mode.as_str() {
        FOLDER => "tree",
        _ if version.is_gitlink() => "commit",
        _ => "blob",
    };
    format!("{} {kind} {}\t{}\0", version.mode, version.id, path.trim_end_matches('/'))
}
