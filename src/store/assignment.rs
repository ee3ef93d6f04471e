//! One piece of work in hand, recorded so that any later process can take it up.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Store, files, values};
use crate::formats::digest::hex_digest;
use crate::formats::plain_text::{clip, one_line};
use crate::model::ids::{CommitId, Entry, TreeKey, Treeish};
use crate::model::proof::Proof;
use crate::model::remarks::Remarks;
use crate::model::role::Role;
use crate::model::task::Task;
use crate::model::workflow::Workflow;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub workflow: Workflow,
    /// The id of this piece of work, which is also the `Agentic-Step` trailer of its commit.
    pub step: String,
    pub task: Task,
    /// The commit that the work builds on.
    pub base: CommitId,
    /// Whether the agent's own commits count for nothing, and the commit must be the tree that was judged.
    pub is_verified: bool,
    /// The tree at the start, when earlier work was left uncommitted.
    pub start: Option<Treeish>,
    pub location: Location,
    /// Whether an agent is at work.
    pub has_agent: bool,
    /// The key of the verified tree that is being committed.
    pub judged: Option<TreeKey>,
    /// Whether work that is not verified has been handed to `git commit`.
    #[serde(default)]
    pub is_committing: bool,
    /// Files of the user's that an agent changed, as it left them.
    pub user_files: Vec<Entry>,
    /// The workflow's own stage for this task.
    pub stage: serde_json::Value,
    /// When the work began in its present workspace. Ignored files that are newer are part of it.
    #[serde(default)]
    pub began: Option<SystemTime>,
    /// The name, as it was given, of the loop's own branch that the work is for. Runs on other branches leave it alone.
    #[serde(default)]
    pub branch_pattern: Option<String>,
    #[serde(default)]
    pub remarks: Remarks,
    /// The changes to earlier tests that a reviewer has found the task to call for, by `Finding::identity`.
    #[serde(default)]
    pub approved: Vec<String>,
    /// The proof of the tree that was handed to `git commit`.
    #[serde(default)]
    pub proof: Option<Proof>,
    /// The commits that agents have made themselves and that stand, oldest first.
    #[serde(default)]
    pub agent_commits: Vec<CommitId>,
    /// Whether a red gate was put down to the work, and no agent has changed it since. It holds on any base.
    #[serde(default)]
    pub is_blamed: bool,
    /// The tree that was last parked. A rollback saves whatever the files hold beyond it.
    #[serde(default)]
    pub parked: Option<Treeish>,
    /// How many calls each role that changes files has finished on this work.
    #[serde(default)]
    pub finished_calls: BTreeMap<Role, usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    /// The work is in the user's working tree.
    Here,
    /// The work is in this private repository, or in the linked worktree that an earlier version had in its place.
    #[serde(rename = "worktree")]
    Private(PathBuf),
    /// The work is this tree, and whatever is on disk does not count.
    Shelf(Treeish),
}

impl Assignment {
    pub fn new(workflow: Workflow, step: String, task: Task, base: CommitId, location: Location) -> Self {
        Self {
            workflow,
            step,
            task,
            base,
            is_verified: true,
            start: None,
            location,
            has_agent: false,
            judged: None,
            is_committing: false,
            user_files: Vec::new(),
            stage: serde_json::Value::Null,
            began: Some(SystemTime::now()),
            branch_pattern: None,
            remarks: Remarks::default(),
            approved: Vec::new(),
            proof: None,
            agent_commits: Vec::new(),
            is_blamed: false,
            parked: None,
            finished_calls: BTreeMap::new(),
        }
    }

    /// From then on the work may be on the branch, whatever else has been recorded.
    pub fn has_begun_to_commit(&self) -> bool {
        self.judged.is_some() || self.is_committing
    }

    fn file(&self, store: &Store, extension: &str) -> PathBuf {
        store.tree.join("assignments").join(format!("{}.{extension}", self.step))
    }

    /// The workflow's stage for this task, unless none has been recorded.
    pub fn stage<S: DeserializeOwned>(&self, store: &Store) -> Result<Option<S>> {
        Ok(values::decode(&self.stage, &self.file(store, "jsonl"))?)
    }

    /// The ref that keeps shelved work from git's garbage collection.
    pub fn shelf_reference(&self) -> String {
        format!("refs/agentic-loop/shelf/{}", self.step)
    }

    /// A place for the workflow to keep a file as it was before a call.
    pub fn attachment(&self, store: &Store) -> PathBuf {
        self.file(store, "before")
    }

    /// A bookkeeping file as it was when a run ended in mid-task. Any later change to it is the user's.
    pub fn as_left(&self, store: &Store, path: &str) -> PathBuf {
        self.file(store, "left").join(hex_digest(path.as_bytes()))
    }

    pub fn forget_as_left(&self, store: &Store) -> Result<()> {
        files::remove(&self.file(store, "left"))
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        values::save_latest(&self.file(store, "jsonl"), self)
    }

    pub fn recorded_at(&self, store: &Store) -> Option<SystemTime> {
        files::modified(&self.file(store, "jsonl"))
    }

    pub fn remove(&self, store: &Store) -> Result<()> {
        files::remove(&self.file(store, "jsonl"))?;
        self.forget_as_left(store)?;
        files::remove(&self.attachment(store))
    }

    pub fn is_open(store: &Store, step: &str) -> bool {
        store.tree.join("assignments").join(format!("{step}.jsonl")).exists()
    }

    /// What a user who pauses a run in order to edit must know, if a task is at work in their tree.
    pub fn caution(store: &Store, workflow: Workflow) -> Result<Option<String>> {
        let all = Self::all(store)?;
        let here = all.iter().find(|it| it.location == Location::Here && it.workflow == workflow);
        let Some(here) = here else { return Ok(None) };
        let title = one_line(&here.task.title);
        Ok(Some(format!(
            "until \"{}\" has landed, edits in the working tree count as its work; `stop` hands the tree back",
            clip(&title, 80)
        )))
    }

    /// Every open assignment. Those with work in the user's tree come first.
    pub fn all(store: &Store) -> Result<Vec<Self>> {
        let stored = values::load_each(&store.tree.join("assignments"), "jsonl")?;
        let mut all: Vec<Self> = stored.into_iter().map(|(_, assignment)| assignment).collect();
        for assignment in &mut all {
            // Earlier versions stored this as an empty key.
            assignment.is_committing |= assignment.judged.take_if(|key| key.is_empty()).is_some();
        }
        all.sort_by_key(|assignment| assignment.location != Location::Here);
        Ok(all)
    }
}
