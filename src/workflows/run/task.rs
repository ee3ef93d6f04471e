//! One task, from the executor's first call to its commit or its `[b]`.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Run;
use super::claim::{self, Claim, Report};
use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit;
use crate::formats::plain_text::{clip, one_line};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::landing::{Landing, LandingOutcome, Redo};
use crate::kernel::session::driver::{Next, drive};
use crate::kernel::workspace::parked::Parked;
use crate::kernel::workspace::{Workspace, rollback};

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
    pub report: Report,
    /// What the next attempt should know about the last.
    pub handover: String,
    pub strikes: u32,
    /// Calls that committed something and left the task open.
    pub part_commits: u32,
    pub conflicts: u32,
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

pub(super) type Step = Result<Next<Stage, ()>>;

impl Run {
    pub(super) async fn work(&self, workspace: &mut Workspace, job: Job) -> Result<()> {
        if workspace.is_adopted() && !workspace.has_landed() {
            if self.was_closed_by_the_user(workspace) {
                return self.withdraw(workspace).await.map(drop);
            }
            // From here on it may be the agent or the loop that closes the entry.
            workspace.assignment.forget_as_left(workspace.session().store())?;
        }
        // Until an agent has run again, differences in the backlog may be the user's.
        let mut was_interrupted = workspace.is_adopted();
        drive(workspace, job, async |workspace, mut job| {
            let next = match job.stage.clone() {
                Stage::Execute => {
                    was_interrupted = false;
                    self.execute(workspace, &mut job).await?
                }
                Stage::Executing => match claim::read(&workspace.assignment.attachment(workspace.session().store())) {
                    Some(before) => {
                        job.report = self.read_report(workspace, &before, true).await?;
                        self.classify_claim(workspace, &mut job, None).await?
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
                    let parked = rollback::park(workspace, reason.as_deref().unwrap_or("blocked")).await?;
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

    async fn land(&self, workspace: &mut Workspace, job: &mut Job) -> Step {
        let task = workspace.task().clone();
        // Under verification the entry stays open until the commit, so one that is not was the user's doing.
        let may_be_ticked = !self.is_verified() || workspace.assignment.judged.is_some();
        if !may_be_ticked && Backlog::parse(&self.backlog_text().await?).find(&task).is_none() {
            return self.withdraw(workspace).await;
        }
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
            None => self.pruned(text),
        };
        let gates = self.gates_for(&job.entries);
        let landing = Landing { gates: &gates, message: &message, rewrite: &edit, tasks: titles.len() as u64 };
        match self.pool.lander.land(workspace, &landing).await? {
            LandingOutcome::Landed => {
                self.has_pruned.set(false);
                self.session
                    .update(|checkpoint| checkpoint.ledger.tasks_blocked += job.report.others_blocked)
                    .map(Next::Done)
            }
            LandingOutcome::Rejected(Rejection::Conflict(account)) if job.conflicts < MOST_CONFLICTS => {
                self.redo(workspace, job, &account).await.map(Next::Go)
            }
            LandingOutcome::Rejected(rejection) => self.after_rejection(workspace, job, rejection).await.map(Next::Go),
        }
    }

    pub(super) async fn withdraw(&self, workspace: &mut Workspace) -> Step {
        workspace.warn("the task is no longer open in the backlog");
        rollback::park(workspace, "the task was withdrawn").await?;
        rollback::restore(workspace).await.map(Next::Done)
    }

    async fn redo(&self, workspace: &mut Workspace, job: &mut Job, account: &str) -> Result<Stage> {
        workspace.warn("the work conflicts with what landed first; doing the task again on the new tip");
        let restart = |whereabouts: &str| Job {
            handover: format!(
                "An earlier attempt conflicted with work that landed first, and was taken out of the tree. {whereabouts} \
                 Do the task again on the code as it is now.\n{}",
                clip(account, 1500)
            ),
            conflicts: job.conflicts + 1,
            ..Job::new(job.entries.clone())
        };
        let redo = if job.conflicts > 0 { Redo::Alone } else { Redo::BesideOthers };
        *job = self.pool.lander.begin_again(workspace, redo, restart).await?;
        Ok(Stage::Execute)
    }

    pub(super) fn pruned(&self, text: impl AsRef<str> + Into<String>) -> String {
        if self.session.settings.backlog.prunes { backlog_edit::prune(text.as_ref()) } else { text.into() }
    }
}
