//! Each branch of the loop's own has its record on a ref: one commit, whose parent is the branch's last known tip.
//!
//! The refs are outside `refs/agentic-loop/`, which people fetch as a whole. A record has no history, so git would
//! refuse that fetch each time it has changed.

use anyhow::{Context, Result};

use super::blobs;
use super::handle::Git;
use super::objects::{Listing, Objects};
use crate::formats::digest::hex_digest;
use crate::model::halt::Halt;
use crate::model::ids::{CommitId, Version};
use crate::record::{BranchRecord, FORMAT};

pub(super) const HERE: &str = "refs/agentic-loop-records/";
const FILE: &str = "record.json";
const LARGEST: usize = 64 << 20;

/// A record, and what it was when it was read.
#[derive(Clone)]
pub struct Stored {
    pub record: BranchRecord,
    /// There is none until the record is first saved.
    pub id: Option<CommitId>,
    before: BranchRecord,
}

/// A digest, since the names of two branches that have had a record may be a folder and a file in it.
pub(super) fn reference(branch: &str) -> String {
    format!("{HERE}{}", hex_digest(branch.as_bytes()))
}

/// The commit of a branch's record. It changes whenever the record does.
pub async fn id_of(git: &Git, branch: &str) -> Result<Option<CommitId>> {
    Ok(Objects::of(git).look_up(&reference(branch), "commit").await?.map(|(id, _)| CommitId::new(id)))
}

pub async fn load(git: &Git, branch: &str) -> Result<Option<Stored>> {
    let Some(id) = id_of(git, branch).await? else { return Ok(None) };
    Stored::read(git, &reference(branch), id).await.map(Some)
}

/// The records of all branches, by their names.
pub async fn all(git: &Git) -> Result<Vec<Stored>> {
    let mut records = Vec::new();
    for (reference, id) in git.references_under(HERE).await? {
        records.push(Stored::read(git, &reference, id).await?);
    }
    records.sort_by(|left, right| left.record.branch.cmp(&right.record.branch));
    Ok(records)
}

pub async fn delete(git: &Git, branch: &str) -> Result<()> {
    git.delete_reference(&reference(branch)).await
}

/// Returns `None` if the commit holds no record.
pub(super) async fn decode(git: &Git, reference: &str, id: &CommitId) -> Result<Option<BranchRecord>> {
    let objects = Objects::of(git);
    let blob = objects.look_up(&format!("{id}:{FILE}"), "blob").await?.filter(|(_, size)| *size <= LARGEST);
    let (Some((blob, _)), Some((tip, _))) = (blob, objects.look_up(&format!("{id}^"), "commit").await?) else {
        return Ok(None);
    };
    let bytes = objects.read(&blob).await?.1;
    let record = serde_json::from_slice::<BranchRecord>(&bytes).ok();
    let stated = || serde_json::from_slice::<serde_json::Value>(&bytes).ok()?["format"].as_u64();
    let format = record.as_ref().map(|record| u64::from(record.format)).or_else(stated);
    if let Some(format) = format.filter(|format| *format > u64::from(FORMAT)) {
        let message = format!("{reference} has format {format}, and this release reads up to {FORMAT}");
        return Err(Halt::bad_input(message).hint("upgrade agentic-loop").into());
    }
    Ok(record.map(|record| BranchRecord { tip: CommitId::new(tip), ..record }))
}

/// Makes the commit for a record, with its secrets masked.
pub(super) async fn encode(git: &Git, record: &BranchRecord) -> Result<CommitId> {
    let mut value = serde_json::to_value(record)?;
    git.secrets().await?.mask_json(&mut value);
    let id = blobs::write(git, &format!("{value}\n")).await?;
    let listing = Listing::from([(FILE.to_owned(), Version { mode: "100644".into(), id })]);
    let tree = Objects::of(git).write_tree(&listing).await?;
    git.commit_aside(&tree, &record.tip, &format!("The record of {}", record.branch)).await
}

impl Stored {
    pub fn new(record: BranchRecord) -> Self {
        Self { before: record.clone(), record, id: None }
    }

    async fn read(git: &Git, reference: &str, id: CommitId) -> Result<Self> {
        let record = decode(git, reference, &id).await?.ok_or_else(|| {
            Halt::bad_input(format!("{reference} holds a record that cannot be read"))
                .hint(format!("`git update-ref -d {reference}` goes on without what it records"))
        })?;
        Ok(Self { id: Some(id), ..Self::new(record) })
    }

    /// Writes the record if it has changed. What another process has written meanwhile is kept too.
    pub async fn save(&mut self, git: &Git) -> Result<()> {
        if self.id.is_some() && self.record == self.before {
            return Ok(());
        }
        self.record.stamp(&self.before);
        loop {
            let new = encode(git, &self.record).await?;
            let old = self.id.as_deref().unwrap_or_default();
            let Err(error) = git.run(&["update-ref", &reference(&self.record.branch), &new, old]).await else {
                (self.id, self.before) = (Some(new), self.record.clone());
                return Ok(());
            };
            let other = load(git, &self.record.branch).await?;
            let id = other.as_ref().and_then(|other| other.id.clone());
            if id == self.id {
                return Err(error).with_context(|| format!("cannot write the record of {}", self.record.branch));
            }
            self.id = id;
            other.iter().for_each(|other| self.record.take_in(&other.record));
        }
    }
}
