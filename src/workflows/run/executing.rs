//! The executor's call on one task, and what it came to.

use super::claim::{self, Claim};
use super::drain::SetAside;
use super::task::{Job, Stage, Step};
use super::{Run, prompts};
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::{clip_start, counted, listed};
use crate::kernel::agent::call::Call;
use crate::kernel::judge::check::needed_user_files;
use crate::kernel::judge::implement::{FailurePolicy, earlier_edits, implement};
use crate::kernel::session::driver::Next;
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::reconcile::has_work;
use crate::model::outcome::{Failure, FailureKind, Outcome, Reply};
use crate::model::role::{Access, Role};
use anyhow::Result;

impl Run {
    pub(super) async fn execute(&self, workspace: &mut Workspace, job: &mut Job) -> Step {
        let before = self.remember_backlog(workspace).await?;
        let backlog = Backlog::parse(&before.text);
        let Some(task) = backlog.find(workspace.task()).map(|index| backlog.task(&backlog.entries[index])) else {
            return self.withdraw(workspace).await;
        };
        // Its author may have reworded the task since it was assigned.
        workspace.assignment.task = task.clone();
        workspace.keep_stage(&Job { stage: Stage::Executing, ..job.clone() })?;
        let file = workspace.git.file(self.backlog_path());
        let is_settled = || claim::read(&file).is_none_or(|now| Backlog::parse(&now.text).find(&task).is_none());
        let call = Call {
            role_prompt: Some(&self.role_prompts.0.executor),
            takes_instructions: true,
            is_settled: Some(&is_settled),
            ..call_for(workspace, Role::Executor, Access::Full, prompts::executor(&self.session, &task, &job.handover)?)
        };
        let called = implement(workspace, &call, FailurePolicy::CallerDecides).await;
        if called.is_err() && !is_settled() {
            // Whatever happens to the entry from here on is the user's doing, not a claim.
            job.handover = self.after_interruption(workspace).await.unwrap_or_default();
            workspace.keep_stage(job)?;
            if self.is_verified() {
                self.undo_marks(workspace, false).await?;
            }
        }
        let outcome = called?;
        job.report = self.read_report(workspace, &before, false).await?;
        self.classify_claim(workspace, job, Some(outcome)).await
    }

    /// Decides what the executor's call came to. With no outcome, it was interrupted.
    pub(super) async fn classify_claim(
        &self,
        workspace: &mut Workspace,
        job: &mut Job,
        outcome: Option<Outcome>,
    ) -> Step {
        let has_changes = has_work(workspace).await? || workspace.has_agent_commits();
        if outcome.is_none() && !has_changes && job.report.claim == Claim::Done(None) {
            // An entry that went while the loop was down, with nothing to show for it, was withdrawn.
            return Ok(Next::Go(Stage::Execute));
        }
        let needed_files = needed_user_files(workspace);
        let next = match (&job.report.claim, &needed_files, outcome) {
            (_, Some(rejection), _) => Stage::Park(Some(rejection.summary())),
            (Claim::Done(_), _, _) => self.first_check(),
            (Claim::Blocked(_), _, _) => Stage::Park(None),
            _ if !job.report.others_done.is_empty() => Stage::Land,
            (_, _, None) => {
                job.handover = self.after_interruption(workspace).await?;
                Stage::Execute
            }
            (_, _, Some(outcome)) => match self.count_failed_attempt(workspace, job, outcome).await? {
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
        let has_changes = has_work(workspace).await?;
        Ok(if has_changes {
            format!("An earlier attempt was interrupted. {}", self.leftovers(workspace).await?)
        } else {
            String::new()
        })
    }

    async fn leftovers(&self, workspace: &mut Workspace) -> Result<String> {
        Ok(match earlier_edits(workspace).await? {
            None => "It left no changes.".into(),
            Some(paths) => {
                format!("Its unfinished edits are still in the tree: {paths}. Check them and carry on from there.")
            }
        })
    }

    /// The executor left the task open.
    async fn count_failed_attempt(&self, workspace: &mut Workspace, job: &mut Job, outcome: Outcome) -> Step {
        let most = self.session.settings.cadence.max_strikes;
        let has_changes = has_work(workspace).await?;
        let outcome = match outcome {
            Ok(Reply { denied_tools, .. }) if !denied_tools.is_empty() && !has_changes => Err(Failure::new(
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
        let is_progress = outcome.is_ok() && workspace.has_agent_commits() && job.part_commits < most;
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
            Err(failure) if FailurePolicy::OutageOrDenial.ends_the_run(failure.kind) => {
                job.handover = self.after_interruption(workspace).await?;
                workspace.keep_stage(&Job { stage: Stage::Execute, strikes: 0, ..job.clone() })?;
                Err(failure.halt(Role::Executor).into())
            }
            Err(failure) if failure.kind == FailureKind::Unknown && !has_changes => {
                let (task, replies) = (workspace.task().clone(), self.session.ledger().replies);
                workspace.keep_stage(&Job::new(job.entries.clone()))?;
                self.set_aside(SetAside { task, failure, replies }).map(Next::Done)
            }
            _ => Ok(Next::Go(Stage::Park(Some(format!("{what} ({})", counted(job.strikes, "attempt")))))),
        }
    }
}
