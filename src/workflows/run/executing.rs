//! The executor's call on one task, and what it came to.

use super::claim::{self, Claim};
use super::drain::SetAside;
use super::task::{Job, Stage, Step};
use super::{Run, prompts};
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::{clip_start, counted, listed};
use crate::formats::reply;
use crate::kernel::agent::Call;
use crate::kernel::session::driver::Next;
use crate::kernel::workspace::Workspace;
use crate::model::outcome::{Failure, FailureKind, Outcome, Reply};
use crate::model::role::{Access, Role};
use anyhow::Result;

impl Run {
    pub(super) async fn execute(&self, workspace: &mut Workspace, job: &mut Job) -> Step {
        let before = self.remember_backlog(workspace)?;
        let backlog = Backlog::parse(&before.text);
        let Some(task) = backlog.find(workspace.task()).map(|index| backlog.task(&backlog.entries[index])) else {
            return self.withdraw(workspace).await;
        };
        workspace.reword(task.clone());
        workspace.keep_stage(&Job { stage: Stage::Executing, ..job.clone() })?;
        let file = workspace.git.file(self.backlog_path());
        let is_settled = || claim::read(&file).is_none_or(|now| Backlog::parse(&now.text).find(&task).is_none());
        let call = Call {
            role_prompt: Some(&self.role_prompts.0.executor),
            takes_instructions: true,
            is_settled: Some(&is_settled),
            ..workspace.call_for(Role::Executor, Access::Full, prompts::executor(&self.session, &task, &job.handover)?)
        };
        let called = workspace.call(&call).await;
        if called.is_err() && !is_settled() {
            // Whatever happens to the entry from here on is the user's doing, not a claim.
            job.handover = self.after_interruption(workspace).await.unwrap_or_default();
            workspace.keep_stage(job)?;
            if self.is_verified() {
                self.undo_marks(workspace, false).await?;
            }
        }
        let outcome = called?.outcome;
        self.keep_notes(&outcome)?;
        job.report = self.read_report(workspace, &before, false).await?;
        self.weigh(workspace, job, Some(outcome)).await
    }

    pub(super) fn keep_notes(&self, outcome: &Outcome) -> Result<()> {
        self.session.repository.store.add_notes(outcome.iter().flat_map(|reply| reply::notes(&reply.text)))
    }

    /// Decides what the executor's call came to. With no outcome, it was interrupted.
    pub(super) async fn weigh(&self, workspace: &mut Workspace, job: &mut Job, outcome: Option<Outcome>) -> Step {
        let has_work = !workspace.reconcile().await?.work.is_empty() || workspace.has_accepted_commits();
        if outcome.is_none() && !has_work && job.report.claim == Claim::Done(None) {
            // An entry that went while the loop was down, with nothing to show for it, was withdrawn.
            return Ok(Next::Go(Stage::Execute));
        }
        let needed_files = workspace.needed_user_files();
        let next = match (&job.report.claim, &needed_files, outcome) {
            (_, Some(setback), _) => Stage::Park(Some(setback.summary())),
            (Claim::Done(_), _, _) => self.first_check(),
            (Claim::Blocked(_), _, _) => Stage::Park(None),
            _ if !job.report.others_done.is_empty() => Stage::Land,
            (_, _, None) => {
                job.handover = self.after_interruption(workspace).await?;
                Stage::Execute
            }
            (_, _, Some(outcome)) => match self.strike(workspace, job, outcome).await? {
                Next::Go(stage) => stage,
                Next::Done(()) => return Ok(Next::Done(())),
            },
        };
        Ok(Next::Go(if needed_files.is_some() {
            Stage::UndoMarks(next.into())
        } else {
            self.after_undoing_marks(next)
        }))
    }

    fn after_undoing_marks(&self, next: Stage) -> Stage {
        if self.is_verified() { Stage::UndoMarks(next.into()) } else { next }
    }

    async fn after_interruption(&self, workspace: &mut Workspace) -> Result<String> {
        let has_work = !workspace.reconcile().await?.work.is_empty();
        Ok(if has_work {
            format!("An earlier attempt was interrupted. {}", self.leftovers(workspace).await?)
        } else {
            String::new()
        })
    }

    async fn leftovers(&self, workspace: &mut Workspace) -> Result<String> {
        let work = &workspace.reconcile().await?.work;
        Ok(match work.is_empty() {
            true => "It left no changes.".into(),
            false => format!(
                "Its unfinished edits are still in the tree: {}. Check them and carry on from there.",
                listed(work.iter().map(|it| &it.path))
            ),
        })
    }

    /// The executor left the task open.
    async fn strike(&self, workspace: &mut Workspace, job: &mut Job, outcome: Outcome) -> Step {
        let most = self.session.settings.cadence.max_strikes;
        let has_work = !workspace.reconcile().await?.work.is_empty();
        let outcome = match outcome {
            Ok(Reply { denied_tools, .. }) if !denied_tools.is_empty() && !has_work => Err(Failure::new(
                FailureKind::Denied,
                format!("it was denied {} and changed nothing", listed(denied_tools)),
            )),
            other => other,
        };
        let what = match (&job.report.claim, &outcome) {
            (Claim::Damage, _) => "the executor deleted or cut short the backlog".into(),
            (_, Ok(_)) => "the executor left the task open".into(),
            (_, Err(failure)) => failure.message.clone(),
        };
        let is_progress = outcome.is_ok() && workspace.has_accepted_commits() && job.part_commits < most;
        *(if is_progress { &mut job.part_commits } else { &mut job.strikes }) += 1;
        if job.strikes < most && !outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Context) {
            workspace.warn(format!("{what}; trying again"));
            let last_words = outcome
                .map_or(String::new(), |reply| format!("\nIt ended with: {}", clip_start(reply.text.trim(), 600)));
            job.handover =
                format!("An earlier attempt did not finish: {what}. {}{last_words}", self.leftovers(workspace).await?);
            return Ok(Next::Go(Stage::Execute));
        }
        match outcome {
            Err(failure) if failure.kind.is_outage() || failure.kind == FailureKind::Denied => {
                job.handover = self.after_interruption(workspace).await?;
                workspace.keep_stage(&Job { stage: Stage::Execute, strikes: 0, ..job.clone() })?;
                Err(failure.halt(Role::Executor).into())
            }
            Err(failure) if failure.kind == FailureKind::Unknown && !has_work => {
                let (task, replies) = (workspace.task().clone(), self.session.ledger().replies);
                workspace.keep_stage(&Job::new(job.entries.clone()))?;
                self.set_aside(SetAside { task, failure, replies }).map(Next::Done)
            }
            _ => Ok(Next::Go(Stage::Park(Some(format!("{what} ({})", counted(job.strikes, "attempt")))))),
        }
    }
}
