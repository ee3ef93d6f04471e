//! The planner's turn.

use anyhow::Result;

use super::{Mode, Run, Stage, State, falls_on, prompts};
use crate::formats::backlog_edit::Comparison;
use crate::formats::plain_text::{counted, listed};
use crate::kernel::agent::{self, call::Call};
use crate::kernel::session::budget;
use crate::kernel::workspace::agents::{Reading, call_for, with_readers};
use crate::kernel::workspace::{Workspace, rollback};
use crate::model::halt::Halt;
use crate::model::role::{Access, Role};
use crate::model::task::Task;

const PLANNING: &str = "Plan";

impl Run {
    pub(super) async fn plan(&self, state: &mut State) -> Result<Stage> {
        let settings = &self.session.settings;
        let is_only = state.mode == Mode::PlannerOnly;
        let is_needed =
            is_only || state.is_planning_forced || !settings.backlog.skips_planner || self.open_tasks().await? == 0;
        let is_our_turn = is_only || settings.shard.is_none_or(|shard| shard.number == 1);
        let was_interrupted =
            self.pool.pending().iter().any(|assignment| assignment.task.is_same(&Task::chore(PLANNING)));
        if is_needed && !is_only {
            budget::check_tasks(&self.session, 0)?;
        }
        if (is_needed && is_our_turn) || was_interrupted {
            let is_refactoring = falls_on(state.iteration, settings.cadence.refactor_every);
            let planning = async |workspace: &mut Workspace| {
                if workspace.is_adopted() {
                    rollback::park(workspace, "changes by the planner").await?;
                    rollback::restore(workspace).await?;
                }
                let added = if is_needed { self.call_planner(workspace, is_refactoring).await? } else { None };
                let subject = added.map_or("plan".into(), |added| format!("plan: {} added", counted(added, "task")));
                if !is_only && (added.is_some() || was_interrupted) {
                    self.commit_chore(workspace, &subject).await?;
                }
                Ok(added.unwrap_or(0))
            };
            let added = self.pool.work(Task::chore(PLANNING), self.is_verified() && !is_only, planning).await?;
            if is_only {
                return Ok(Stage::Close(format!("the planner added {}", counted(added, "task"))));
            }
        }
        state.has_planned = is_needed && (is_our_turn || state.is_planning_forced);
        Ok(Stage::Baseline)
    }

    /// Returns how many tasks it added; `None` if it left the backlog as it was.
    async fn call_planner(&self, workspace: &mut Workspace, is_refactoring: bool) -> Result<Option<usize>> {
        let before = self.remember_backlog(workspace).await?;
        let history = workspace.git.subjects(Some(15)).await?;
        let prompt = prompts::planner(&self.session, is_refactoring, &history)?;
        let file = workspace.git.file(self.backlog_path());
        let has_added = || {
            super::claim::read(&file)
                .is_some_and(|now| Comparison::new(&before.text, &now.text).added().next().is_some())
        };
        let call = Call {
            role_prompt: Some(&self.role_prompts.0.planner),
            takes_instructions: true,
            is_settled: Some(&has_added),
            ..call_for(workspace, Role::Planner, Access::Backlog, prompt)
        };
        let Reading { result: answer, changed: strayed } =
            with_readers(workspace, async |session| agent::call(session, &call).await).await?;
        if !strayed.is_empty() {
            workspace.warn(format!("the planner changed {}; that was parked and undone", listed(strayed)));
        }
        let after = super::claim::read(&file).unwrap_or_default();
        if after.text.trim().is_empty() && !before.text.trim().is_empty() {
            self.put_backlog_back(workspace, &before)?;
            return Err(Halt::failed(format!("the planner emptied {}; it was restored", self.backlog_path())).into());
        }
        let comparison = Comparison::new(&before.text, &after.text);
        let added = comparison.added().count();
        match &answer.outcome {
            Err(failure) if added == 0 => return Err(failure.halt(Role::Planner).into()),
            Ok(reply)
                if after == before
                    && reply
                        .denied_tools
                        .iter()
                        .any(|tool| matches!(tool.to_lowercase().as_str(), "edit" | "write")) =>
            {
                let halt =
                    Halt::failed(format!("the planner was denied {} and added nothing", listed(&reply.denied_tools)));
                return Err(halt
                    .hint(format!(
                        "allow it to edit {}, as in `engines.claude.plannerAllowedTools`",
                        self.backlog_path()
                    ))
                    .into());
            }
            _ => self.session.info(format!("the planner added {}", counted(added, "task"))),
        }
        if workspace.is_private() {
            let merge = |now: &str| if now == before.text { after.text.clone() } else { comparison.replay(now, true) };
            self.pool.checkout.bookkeeping.edit(self.backlog_path(), merge).await?;
        }
        Ok((after.text != before.text).then_some(added))
    }
}
