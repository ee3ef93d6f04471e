//! Has the fixer resolve a conflict between private work and what has landed.
//!
//! The fixer works in an assignment of its own, while the task's work stays on the shelf and on its old base. So no
//! marker can land after a crash: the next process finds the work as it was, and meets the conflict again.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::sync::Notify;

use super::spacing::Spacing;
use crate::formats::conflict_markers::has_markers;
use crate::formats::plain_text::{clip, listed};
use crate::git::Merge;
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::judge::briefing;
use crate::kernel::judge::implement::{FailurePolicy, implement};
use crate::kernel::judge::rejection::RepairReason;
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::{Workspace, aside, private, rollback, snapshot};
use crate::model::event::EventScope;
use crate::model::ids::{CommitId, TreeId};
use crate::model::role::{Access, Role};
use crate::model::task::Task;
use crate::store::files;

const MOST_TASKS_REMEMBERED: usize = 256;
const MOST_TASKS_SHOWN: usize = 5;

/// What the workers share about conflicts.
#[derive(Default)]
pub(super) struct Conflicts {
    pub spacing: RefCell<Spacing>,
    /// The paths in conflict that each workspace has to itself until its work lands, by the workspace's folder.
    claims: RefCell<HashMap<PathBuf, HashSet<String>>>,
    released: Notify,
    /// The text of the task behind each of the latest commits.
    landed: RefCell<VecDeque<(CommitId, String)>>,
}

impl Conflicts {
    pub fn note_landing(&self, workspace: &Workspace) {
        if !self.claims.borrow().contains_key(&workspace.git.directory) {
            self.spacing.borrow_mut().note_clean_landing();
        }
        let mut landed = self.landed.borrow_mut();
        landed.push_back((workspace.assignment.base.clone(), clip(&workspace.task().text, 4000).into_owned()));
        if landed.len() > MOST_TASKS_REMEMBERED {
            landed.pop_front();
        }
    }

    /// Waits until no other resolution of these paths is on its way. Of two against one tip, only one could land.
    pub async fn claim(&self, workspace: &Path, paths: HashSet<String>) {
        loop {
            let released = self.released.notified();
            if self.claims.borrow().values().all(|claimed| claimed.is_disjoint(&paths)) {
                self.claims.borrow_mut().insert(workspace.to_owned(), paths);
                return;
            }
            released.await;
        }
    }

    pub fn release(&self, workspace: &Path) {
        self.claims.borrow_mut().remove(workspace);
        self.released.notify_waiters();
    }

    /// What the commits after `base` that touch these paths were for: the task, or else the commit's message.
    async fn other_tasks(&self, workspace: &Workspace, base: &CommitId, paths: &[String]) -> Result<String> {
        let commits =
            workspace.git.messages_touching(base, &workspace.assignment.base, paths, MOST_TASKS_SHOWN).await?;
        let landed = self.landed.borrow();
        let describe = |(commit, message): &(CommitId, String)| {
            let task = landed.iter().find(|(id, text)| id == commit && !text.is_empty());
            clip(task.map_or(message, |(_, text)| text).trim(), 4000).into_owned()
        };
        Ok(commits.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
    }
}

/// The paths that both the work and the branch have changed since the work's base.
pub(super) async fn shared_paths(workspace: &mut Workspace) -> Result<HashSet<String>> {
    let work = snapshot::snapshot(workspace).await?;
    let base = workspace.assignment.base.tree();
    let tip = workspace.checkout.branch.tip().await?.tree();
    let landed: HashSet<String> = workspace.git.differences(&base, &tip).await?.into_iter().map(|it| it.path).collect();
    let changed = workspace.git.differences(&base, &work).await?;
    Ok(changed.into_iter().map(|difference| difference.path).filter(|path| landed.contains(path)).collect())
}

/// The work that is in conflict, while its workspace is lent to the fixer.
struct Conflicting<'a> {
    task: Task,
    scope: EventScope,
    base: CommitId,
    tree: TreeId,
    role_prompt: Option<&'a str>,
}

/// Says whether the work is now on the tip of the branch. Otherwise it is as it was.
pub(super) async fn resolve(
    conflicts: &Conflicts,
    workspace: &mut Workspace,
    role_prompt: Option<&str>,
) -> Result<bool> {
    let work = Conflicting {
        tree: snapshot::snapshot(workspace).await?,
        task: workspace.task().clone(),
        scope: workspace.scope(),
        base: workspace.assignment.base.clone(),
        role_prompt,
    };
    let mut question = None;
    let merge_with_the_fixer = async |workspace: &mut Workspace| {
        let tip = workspace.assignment.base.clone();
        private::set_files(workspace, &tip.tree()).await?;
        let merged = match workspace.git.merge_trees(&work.base.tree(), &tip.tree(), &work.tree).await? {
            Merge::Clean { tree, .. } => Some(tree),
            Merge::Conflicted(account) => call_fixer(conflicts, workspace, &work, &account).await?,
        };
        question = workspace.assignment.remarks.question.take();
        // The next checkout removes only what is staged, and the fixer's new files must not outlast a failure.
        snapshot::stage_work(workspace).await?;
        Ok(merged.map(|tree| (tip, tree)))
    };
    let is_resolved = aside::to_replace_the_work(workspace, "Resolve a conflict", merge_with_the_fixer).await?;
    workspace.assignment.remarks.question = question;
    Ok(is_resolved)
}

/// Returns the merged tree, unless the fixer has failed, asked, left a marker, done nothing or dropped the whole task.
async fn call_fixer(
    conflicts: &Conflicts,
    workspace: &mut Workspace,
    work: &Conflicting<'_>,
    account: &str,
) -> Result<Option<TreeId>> {
    let paths = workspace.git.unmerged_paths().await?;
    if paths.is_empty() {
        return Ok(None);
    }
    workspace.git.stage_paths(&paths).await?;
    let with_markers = snapshot::key(workspace).await?;
    let instructions = include_str!("../../../prompts/roles/conflict.md");
    let opening = match work.role_prompt {
        Some(_) => briefing::with_way_out(briefing::with_checks(Prompt::new(instructions), workspace.session())),
        None => briefing::for_editing(instructions, workspace.session()),
    };
    let prompt = opening
        .section("This task", if work.task.is_chore() { &work.task.title } else { &work.task.text })
        .quoted("What landed first", &conflicts.other_tasks(workspace, &work.base, &paths).await?)
        .section("Files in conflict", &listed(&paths))
        .quoted("What git says", &clip(account, 3000));
    let mut call = Call {
        role_prompt: work.role_prompt,
        task: Some(work.task.clone()),
        scope: work.scope.clone(),
        ..call_for(workspace, Role::Fixer, Access::Full, prompt)
    };
    call.env.push(RepairReason::Conflict.variable());
    let has_replied = implement(workspace, &call, FailurePolicy::Outage).await?.is_ok()
        && workspace.assignment.remarks.question.is_none();
    let tree = snapshot::snapshot(workspace).await?;
    let key = snapshot::key_of(workspace, &tree).await?;
    let landed = snapshot::key_of(workspace, &workspace.assignment.base.tree()).await?;
    let is_resolved = has_replied && key != with_markers && key != landed && !has_any_markers(workspace, &paths)?;
    if !is_resolved && key != with_markers {
        rollback::park(workspace, "the fixer left it unresolved").await?;
    }
    Ok(is_resolved.then_some(tree))
}

fn has_any_markers(workspace: &Workspace, paths: &[String]) -> Result<bool> {
    for file in paths.iter().map(|path| workspace.git.file(path)).filter(|file| file.is_file()) {
        if has_markers(&String::from_utf8_lossy(&files::read_optional(&file)?.unwrap_or_default())) {
            return Ok(true);
        }
    }
    Ok(false)
}
