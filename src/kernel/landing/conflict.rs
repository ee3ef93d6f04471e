//! Has the fixer resolve a conflict between private work and what has landed.
//!
//! The fixer works in an assignment of its own, while the task's work stays sealed on its old base. So no
//! marker can land after a crash: the next process finds the work as it was, and meets the conflict again.

use std::cell::RefCell;
use std::collections::VecDeque;

use anyhow::Result;

use crate::formats::conflict_markers::has_markers;
use crate::formats::plain_text::{clip, listed};
use crate::git::Merge;
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::checkout::work::Work;
use crate::kernel::judge::briefing;
use crate::kernel::judge::implement::{FailurePolicy, Repair, repair};
use crate::kernel::judge::rejection::RepairReason;
use crate::kernel::night::Need;
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::{Workspace, lifecycle, private, rollback, sealing, shelf};
use crate::model::event::EventScope;
use crate::model::ids::CommitId;
use crate::model::role::{Access, Role};
use crate::model::task::Task;
use crate::store::files;

const MOST_TASKS_REMEMBERED: usize = 256;
const MOST_TASKS_SHOWN: usize = 5;

/// The text of the task behind each of the latest commits.
#[derive(Default)]
pub(super) struct LandedTasks(RefCell<VecDeque<(CommitId, String)>>);

impl LandedTasks {
    pub fn note(&self, workspace: &Workspace) {
        let mut landed = self.0.borrow_mut();
        landed.push_back((workspace.assignment.base.clone(), clip(&workspace.task().text, 4000).into_owned()));
        if landed.len() > MOST_TASKS_REMEMBERED {
            landed.pop_front();
        }
    }

    /// What the commits after `base` that touch these paths were for: the task, or else the commit's message.
    async fn other_tasks(&self, workspace: &Workspace, base: &CommitId, paths: &[String]) -> Result<String> {
        let commits =
            workspace.git()?.messages_touching(base, &workspace.assignment.base, paths, MOST_TASKS_SHOWN).await?;
        let landed = self.0.borrow();
        let describe = |(commit, message): &(CommitId, String)| {
            let task = landed.iter().find(|(id, text)| id == commit && !text.is_empty());
            clip(task.map_or(message, |(_, text)| text).trim(), 4000).into_owned()
        };
        Ok(commits.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
    }
}

pub enum Resolution {
    /// The result is new work on the tip of the branch, which must be judged again.
    Merged,
    /// The fixer has asked this, and the work is as it was.
    Asked(String),
    /// The work is parked, and the workspace is empty on the tip of the branch.
    BegunAgain,
}

/// Frees the worker, and waits for the turn to resolve a conflict.
pub(super) async fn take_turn(workspace: &mut Workspace, closes_queue: bool) -> Result<()> {
    private::release(workspace).await?;
    let coordinator = &workspace.checkout.coordinator;
    let were_apart = coordinator.keeps_tasks_apart();
    workspace.record.resolution = Some(coordinator.turn(Need::Resolution { closes_queue }).await);
    if !were_apart && coordinator.keeps_tasks_apart() {
        workspace.session().warn("conflicts keep needing a fixer, so for now tasks start one after another");
    }
    Ok(())
}

/// The work that is in conflict.
struct Conflicting<'a> {
    task: Task,
    scope: EventScope,
    base: CommitId,
    role_prompt: Option<&'a str>,
}

/// Returns `None` if the fixer has failed, with the work as it was.
pub(super) async fn resolve(
    landed: &LandedTasks,
    workspace: &mut Workspace,
    role_prompt: Option<&str>,
) -> Result<Option<Resolution>> {
    let Work { base, tree, .. } = sealing::seal(workspace).await?;
    let work = Conflicting { task: workspace.task().clone(), scope: workspace.scope(), base, role_prompt };
    let merge_with_the_fixer = async |chore: &mut Workspace| {
        let git = private::open(chore).await?;
        let tip = chore.assignment.base.tree();
        private::set_files(chore, &tip).await?;
        // A merge driver that needs the project's files has them here.
        let is_resolved = match git.merge_trees(&work.base.tree(), &tip, &tree).await? {
            Merge::Clean { .. } => true,
            Merge::Conflicted(account) => call_fixer(landed, chore, &work, &account).await?,
        };
        Ok((is_resolved.then_some(sealing::seal(chore).await?), chore.assignment.remarks.question.take()))
    };
    let (merged, question) = shelf::without_the_work(workspace, "Resolve a conflict", merge_with_the_fixer).await?;
    let Some(merged) = merged else { return Ok(question.map(Resolution::Asked)) };
    lifecycle::replace_work(workspace, &merged.base, &merged.tree).await?;
    Ok(Some(Resolution::Merged))
}

/// Says whether the files are merged. They are not if the fixer has failed, asked, left a marker, done nothing or dropped the whole task.
async fn call_fixer(
    landed: &LandedTasks,
    workspace: &mut Workspace,
    work: &Conflicting<'_>,
    account: &str,
) -> Result<bool> {
    let paths = workspace.git()?.unmerged_paths().await?;
    if paths.is_empty() {
        return Ok(false);
    }
    workspace.git()?.stage_paths(&paths).await?;
    let instructions = include_str!("../../../prompts/roles/conflict.md");
    let opening = match work.role_prompt {
        Some(_) => briefing::with_way_out(briefing::with_checks(Prompt::new(instructions), workspace.session())),
        None => briefing::for_editing(instructions, workspace.session()),
    };
    let prompt = opening
        .section("This task", if work.task.is_chore() { &work.task.title } else { &work.task.text })
        .quoted("What landed first", &landed.other_tasks(workspace, &work.base, &paths).await?)
        .section("Files in conflict", &listed(&paths))
        .quoted("What git says", &clip(account, 3000));
    let mut call = Call {
        role_prompt: work.role_prompt,
        task: Some(work.task.clone()),
        scope: work.scope.clone(),
        ..call_for(workspace, Role::Fixer, Access::Full, prompt).await?
    };
    call.env.push(RepairReason::Conflict.variable());
    let Repair { outcome, is_idle } = repair(workspace, &call, FailurePolicy::Outage).await?;
    let has_finished = outcome.is_ok() && !is_idle && workspace.assignment.remarks.question.is_none();
    let is_resolved = has_finished && sealing::has_work(workspace).await? && !has_any_markers(workspace, &paths)?;
    if !is_resolved && !is_idle {
        rollback::park(workspace, "the fixer left it unresolved").await?;
    }
    Ok(is_resolved)
}

fn has_any_markers(workspace: &Workspace, paths: &[String]) -> Result<bool> {
    let git = workspace.git()?;
    for file in paths.iter().map(|path| git.file(path)).filter(|file| file.is_file()) {
        if has_markers(&String::from_utf8_lossy(&files::read_optional(&file)?.unwrap_or_default())) {
            return Ok(true);
        }
    }
    Ok(false)
}
