//! One task, from the executor's first call to its commit or its `[b]`.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::claim::{self, Claim, Report};
use super::drain::SetAside;
use super::{Run, prompts};
use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit;
use crate::formats::plain_text::{clip, clip_start, counted, listed, one_line};
use crate::formats::{document, reply};
use crate::kernel::agent::Call;
use crate::kernel::driver::{Next, drive};
use crate::kernel::gates::Gate;
use crate::kernel::landing::{Landing, Setback};
use crate::kernel::rollback::Parked;
use crate::kernel::workspace::Workspace;
use crate::model::event::Event;
use crate::model::outcome::{Failure, FailureKind, Outcome, Reply};
use crate::model::role::{Access, Role};
use crate::model::task::TaskState;

/// From the second conflict on, a task is redone with the queue to itself, so only other machines can cause more.
const MOST_CONFLICTS: u32 = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Stage {
    #[default]
    Execute,
    /// The executor is at work. A process that starts here was interrupted.
    Executing,
    UndoMarks(Box<Stage>),
    Review,
    Land,
    Repair {
        summary: String,
        output: String,
    },
    /// With the reason, unless it was the agent that marked the task blocked.
    Park(Option<String>),
    Block {
        reason: Option<String>,
        parked: Option<Parked>,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Job {
    pub stage: Stage,
    /// The matrix entries that judge it.
    pub entries: Vec<usize>,
    report: Report,
    /// What the next attempt should know about the last.
    handover: String,
    strikes: u32,
    /// Calls that committed something and left the task open.
    part_commits: u32,
    conflicts: u32,
    pub repairs: u32,
    /// The last failure and the tree that had it.
    pub last_failure: Option<String>,
}

impl Job {
    pub fn new(entries: Vec<usize>) -> Self {
        Self { entries, ..Self::default() }
    }

    pub fn given_up(reason: String) -> Self {
        Self { stage: Stage::Block { reason: Some(reason), parked: None }, ..Self::default() }
    }
}

type Step = Result<Next<Stage, ()>>;

impl Run {
    pub(super) async fn work(&self, workspace: &mut Workspace, job: Job) -> Result<()> {
        // Until an agent has run again, differences in the backlog may be the user's.
        let mut was_interrupted = workspace.is_adopted;
        drive(workspace, job, async |workspace, mut job| {
            let next = match job.stage.clone() {
                Stage::Execute => {
                    was_interrupted = false;
                    self.execute(workspace, &mut job).await?
                }
                Stage::Executing => match claim::read(&workspace.assignment().attachment(workspace.store())) {
                    Some(before) => {
                        job.report = self.read_report(workspace, &before, Backlog::parse(&before.text), true).await?;
                        self.weigh(workspace, &mut job, None).await?
                    }
                    None => Next::Go(Stage::Execute),
                },
                Stage::UndoMarks(next) => self
                    .undo_marks(workspace, was_interrupted || !self.is_verified())
                    .await
                    .map(|()| Next::Go(*next))?,
                Stage::Review => self.review(workspace, &mut job).await.map(Next::Go)?,
                Stage::Land => self.land(workspace, &mut job).await?,
                Stage::Repair { summary, output } => {
                    self.call_fixer(workspace, &summary, &output, job.repairs).await?;
                    Next::Go(self.first_check())
                }
                Stage::Park(reason) => {
                    let parked = workspace.park(reason.as_deref().unwrap_or("blocked")).await?;
                    Next::Go(Stage::Block { reason, parked })
                }
                Stage::Block { reason, parked } => self.block(workspace, &job, reason, parked).await.map(Next::Done)?,
            };
            Ok(match next {
                Next::Go(stage) => Next::Go(Job { stage, ..job }),
                Next::Done(()) => Next::Done(()),
            })
        })
        .await
    }

    pub(super) fn first_check(&self) -> Stage {
        if self.is_verified() && self.session.settings.verify.review { Stage::Review } else { Stage::Land }
    }

    async fn execute(&self, workspace: &mut Workspace, job: &mut Job) -> Step {
        let before = self.remember_backlog(workspace)?;
        let backlog = Backlog::parse(&before.text);
        let Some(task) = backlog.find(workspace.task()).map(|index| backlog.task(&backlog.entries[index])) else {
            workspace.warn("the task is no longer open in the backlog");
            workspace.park("the task was withdrawn").await?;
            return workspace.restore().await.map(Next::Done);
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
        job.report = self.read_report(workspace, &before, backlog, false).await?;
        self.weigh(workspace, job, Some(outcome)).await
    }

    pub(super) fn keep_notes(&self, outcome: &Outcome) -> Result<()> {
        self.session.repository.store.add_notes(outcome.iter().flat_map(|reply| reply::notes(&reply.text)))
    }

    /// Decides what the executor's call came to. With no outcome, it was interrupted.
    async fn weigh(&self, workspace: &mut Workspace, job: &mut Job, outcome: Option<Outcome>) -> Step {
        let has_work = !workspace.survey().await?.work.is_empty() || workspace.has_accepted_commits();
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
        let has_work = !workspace.survey().await?.work.is_empty();
        Ok(if has_work {
            format!("An earlier attempt was interrupted. {}", self.leftovers(workspace).await?)
        } else {
            String::new()
        })
    }

    async fn leftovers(&self, workspace: &mut Workspace) -> Result<String> {
        let work = &workspace.survey().await?.work;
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
        let has_work = !workspace.survey().await?.work.is_empty();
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

    async fn land(&self, workspace: &mut Workspace, job: &mut Job) -> Step {
        let task = workspace.task().clone();
        let own = if let Claim::Done(entry) = &job.report.claim { Some(entry.as_deref()) } else { None };
        let titles: Vec<&String> = own.map(|_| &task.title).into_iter().chain(&job.report.others_done).collect();
        let message = || {
            let number = self.session.ledger().tasks_done + titles.len() as u64;
            let others: String =
                titles.iter().skip(1).map(|title| format!("Also done: {}\n", one_line(title))).collect();
            self.subject(&format!(
                "task #{number}: {}\n\n{others}",
                titles.first().map_or(String::new(), |title| one_line(title))
            ))
        };
        let edit = |_: &str, text: &str| match own.filter(|_| self.is_verified()) {
            Some(entry) => self.pruned(backlog_edit::settle(text, &task, entry)),
            None => self.pruned(text.to_owned()),
        };
        let gates = if self.is_verified() { Gate::of_project(&self.session, &job.entries) } else { Vec::new() };
        match workspace
            .land(&Landing { gates: &gates, message: &message, edit: &edit, tasks: titles.len() as u64 })
            .await?
        {
            Ok(_) => {
                self.has_pruned.set(false);
                self.session
                    .update(|checkpoint| checkpoint.ledger.tasks_blocked += job.report.others_blocked)
                    .map(Next::Done)
            }
            Err(Setback::Conflict(account)) if job.conflicts < MOST_CONFLICTS => {
                self.redo(workspace, job, &account).await.map(Next::Go)
            }
            Err(setback) => self.after_setback(workspace, job, setback).await.map(Next::Go),
        }
    }

    async fn redo(&self, workspace: &mut Workspace, job: &mut Job, account: &str) -> Result<Stage> {
        workspace.warn("the work conflicts with what landed first; doing the task again on the new tip");
        let earlier = workspace
            .park("conflict")
            .await?
            .map(|parked| format!(" You can read it with `git show {}`.", parked.reference));
        let handover = format!(
            "An earlier attempt conflicted with work that landed first, and was taken out of the tree.{} Do the task again on the code as it is now.\n{}",
            earlier.unwrap_or_default(),
            clip(account, 1500)
        );
        *job = Job { handover, conflicts: job.conflicts + 1, ..Job::new(job.entries.clone()) };
        workspace.keep_stage(job)?;
        workspace.start_over(job.conflicts > 1).await?;
        Ok(Stage::Execute)
    }

    /// Safe to repeat: the work is parked already.
    async fn block(
        &self,
        workspace: &mut Workspace,
        job: &Job,
        reason: Option<String>,
        parked: Option<Parked>,
    ) -> Result<()> {
        workspace.start_over(false).await?;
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
        let landed = workspace.land(&Landing { gates: &[], message: &message, edit: &edit, tasks: 0 }).await?;
        let given_up = reason.is_some();
        if workspace
            .count(|ledger| *(if given_up { &mut ledger.tasks_given_up } else { &mut ledger.tasks_blocked }) += 1)?
        {
            let reason = reason.clone().unwrap_or_else(|| agents_reason(&task.text, agents_entry));
            workspace.emit(Event::TaskBlocked { reason, given_up, recover: recover.clone() });
        }
        if let Err(setback) = landed {
            self.crew.site.edit(self.backlog_path(), |text| edit("", text)).await?;
            return Err(setback.halt().into());
        }
        Ok(())
    }

    fn pruned(&self, text: String) -> String {
        if self.session.settings.backlog.prunes { backlog_edit::prune(&text) } else { text }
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
