//! One piece of work in hand, recorded so that any later process can take it up.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::formats::digest::hex_digest;
use crate::formats::plain_text::{clip, one_line};
use crate::git::{Git, Version};
use crate::model::task::Task;
use crate::model::workflow::Workflow;
use crate::store::values;
use crate::store::{Store, files};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub workflow: Workflow,
    /// Also the `Agentic-Step` trailer of its commit.
    pub step: String,
    pub task: Task,
    /// The commit that the work builds on.
    pub base: String,
    /// Whether the agent's own commits count for nothing, and the commit must be the tree that was judged.
    pub is_verified: bool,
    /// The tree at the start, when earlier work was left uncommitted.
    pub start: Option<String>,
    pub location: Location,
    /// Whether an agent is at work, so that new commits are its own.
    pub has_agent: bool,
    /// The key of the tree that was handed to `git commit`.
    pub judged: Option<String>,
    /// Files of the user's that an agent changed, as it left them.
    pub user_files: Vec<(String, Option<Version>)>,
    /// The workflow's own stage for this task.
    pub stage: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    /// In the user's working tree.
    Here,
    Worktree(PathBuf),
    /// In this tree object; whatever is on disk does not count.
    Shelf(String),
}

impl Assignment {
    fn file(&self, store: &Store, extension: &str) -> PathBuf {
        store.tree.join("assignments").join(format!("{}.{extension}", self.step))
    }

    /// The workflow's stage for this task, unless none has been recorded.
    pub fn stage<S: serde::de::DeserializeOwned>(&self, store: &Store) -> Result<Option<S>> {
        Ok(values::decode_stage(&self.stage, &self.file(store, "jsonl"))?)
    }

    /// A place for the workflow to keep a file as it was before a call.
    pub fn attachment(&self, store: &Store) -> PathBuf {
        self.file(store, "before")
    }

    /// A bookkeeping file as it was when a run ended in mid-task. Any later change to it is the user's.
    pub fn as_left(&self, store: &Store, path: &str) -> PathBuf {
        self.file(store, "left").join(hex_digest(path.as_bytes()))
    }

    /// The first copy stands until the work is taken up again.
    pub(crate) fn keep_as_left(&self, store: &Store, git: &Git, bookkeeping: &[String]) -> Result<()> {
        for path in bookkeeping.iter().filter(|path| !self.as_left(store, path).exists()) {
            if let Ok(bytes) = std::fs::read(git.file(path)) {
                files::replace(&self.as_left(store, path), &bytes)?;
            }
        }
        Ok(())
    }

    pub fn forget_as_left(&self, store: &Store) -> Result<()> {
        files::remove(&self.file(store, "left"))
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        values::save_latest(&self.file(store, "jsonl"), self)
    }

    pub fn remove(&self, store: &Store) -> Result<()> {
        files::remove(&self.file(store, "jsonl"))?;
        self.forget_as_left(store)?;
        files::remove(&self.attachment(store))
    }

    pub fn is_open(store: &Store, step: &str) -> bool {
        store.tree.join("assignments").join(format!("{step}.jsonl")).exists()
    }

    /// For a user who pauses a run in order to edit.
    pub fn caution(store: &Store, workflow: Workflow) -> Result<Option<String>> {
        let here = Self::all(store)?.into_iter().find(|it| it.location == Location::Here && it.workflow == workflow);
        Ok(here.map(|it| {
            let title = clip(&one_line(&it.task.title), 80).into_owned();
            format!(
                "until \"{title}\" has landed, edits in the working tree count as its work; `stop` hands the tree back"
            )
        }))
    }

    /// Those with work in the user's tree come first.
    pub fn all(store: &Store) -> Result<Vec<Self>> {
        let records = files::children(&store.tree.join("assignments")).into_iter();
        let records = records.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        let mut all: Vec<Self> = records.filter_map(|path| values::load(&path).transpose()).collect::<Result<_>>()?;
        all.sort_by_key(|assignment| assignment.location != Location::Here);
        Ok(all)
    }
}
