//! Marks a task `[b]`, with the reason and the way back to its work.

use super::Run;
use super::claim::Claim;
use super::task::Job;
use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit;
use crate::formats::document;
use crate::formats::plain_text::clip_start;
use crate::formats::plain_text::{clip, one_line};
use crate::kernel::gate::baseline::SETUP_ADVICE;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::landing::{Landing, LandingOutcome};
use crate::kernel::workspace::parked::Parked;
use crate::kernel::workspace::{Workspace, lifecycle};
use crate::model::event::Event;
use crate::model::halt::Halt;
use crate::model::task::TaskState;
use anyhow::Result;

impl Run {
    /// Safe to repeat: the work is parked already.
    pub(super) async fn block(
        &self,
        workspace: &mut Workspace,
        job: &Job,
        reason: Option<String>,
        parked: Option<Parked>,
    ) -> Result<()> {
        lifecycle::start_over(workspace).await?;
        let (task, recover) = (workspace.task().clone(), parked.map(|parked| parked.recover()));
        let agents_entry = if let Claim::Blocked(entry) = &job.report.claim { entry.as_str() } else { "" };
        let reason = reason.map(|reason| clip(&self.session.secrets.mask(&one_line(&reason)), 400).into_owned());
        let note = |reason: &str| match &recover {
            Some(recover) => format!("{reason}. Recover the work with `{recover}`."),
            None => format!("{reason}."),
        };
        let edit = |_: &str, text: &str| {
            let backlog = Backlog::parse(text);
            let is_listed = backlog.find(&task).is_some()
                || backlog.in_state(TaskState::Blocked).any(|entry| document::readable(entry.title) == task.title);
            self.pruned(match &reason {
                Some(reason) if is_listed => backlog_edit::block(text, &task, &note(reason)),
                // Its entry went while the work was in flight, and the way to the parked work must not go with it.
                Some(reason) => backlog_edit::block(
                    &backlog_edit::Comparison::new("", &task.text).replay(text, false),
                    &task,
                    &note(reason),
                ),
                None if self.is_verified() => backlog_edit::settle(text, &task, Some(agents_entry)),
                None => text.to_owned(),
            })
        };
        let message = || self.subject(&format!("blocked: {}", one_line(&task.title)));
        let gates = self.gates_for(&self.entries_in_turn(false));
        let landed =
            self.pool.lander.land(workspace, &Landing { rewrite: &edit, ..Landing::new(&gates, &message) }).await?;
        if let LandingOutcome::Rejected(Rejection::Refused(output)) = &landed
            && workspace.is_private()
        {
            // It refuses the backlog alone, so no task is to blame.
            workspace.keep_stage(&Job::new(job.entries.clone()))?;
            let message = format!("a git hook refuses every commit in a new checkout:\n{}", clip_start(output, 1500));
            return Err(Halt::needs_person(message).hint(SETUP_ADVICE).into());
        }
        let given_up = reason.is_some();
        if workspace.count_once(|ledger| {
            *(if given_up { &mut ledger.tasks_given_up } else { &mut ledger.tasks_blocked }) += 1
        })? {
            let reason = reason.clone().unwrap_or_else(|| agents_reason(&task.text, agents_entry));
            workspace.emit(Event::TaskBlocked { reason, given_up, recover: recover.clone() });
        }
        if let LandingOutcome::Rejected(rejection) = landed {
            self.pool.checkout.bookkeeping.edit(self.backlog_path(), |text| edit("", text)).await?;
            return Err(rejection.halt().into());
        }
        Ok(())
    }
}

/// What the agent added to the entry when it marked it blocked.
fn agents_reason(before: &str, after: &str) -> String {
    let after = document::readable_lines(after);
    let is_new = |line: &&str| {
        before.lines().all(|old| old != *line && old.replacen("[ ]", "[b]", 1).to_lowercase() != line.to_lowercase())
    };
    let added = one_line(&after.lines().filter(is_new).collect::<Vec<_>>().join(" "));
    if added.is_empty() { "the agent gave no reason".into() } else { clip(&added, 400).into_owned() }
}
