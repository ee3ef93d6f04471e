//! `goal`: works in a private worktree until every criterion holds, and only then moves the branch.

mod checking;
pub mod goal_document;
mod planning;
mod prompts;
mod replacing;
mod working;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::checking::Passed;
pub use self::checking::command_in;
use self::goal_document::{FOLDER, GoalDocument, Request};
pub use self::replacing::confirm_replacement;
use crate::formats::goal_plan::GoalPlan;
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::agent::retry::Backoff;
use crate::kernel::gate::closing;
use crate::kernel::judge::repair::{Attempts, Stagnation};
use crate::kernel::pool::takeover::Isolation;
use crate::kernel::pool::{PoolOptions, WorkerPool};
use crate::kernel::session::driver::{Next, drive};
use crate::kernel::session::{Session, budget};
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::{Workspace, rollback};
use crate::model::event::Event;
use crate::model::halt::Halt;
use crate::model::role::{Access, Role};

pub const DEFAULT_ITERATIONS: u32 = 12;
const BACKOFF: Backoff =
    Backoff::Exponential { retries: 10, first: Duration::from_secs(10), cap: Duration::from_secs(400) };

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Stage {
    #[default]
    Discover,
    Plan,
    /// The goal is too large for one commit. With the stages that the planner proposed, if it has been asked.
    Split(Option<GoalPlan>),
    Execute,
    Verify,
    Review(Passed),
    Repair,
    Ship(Passed),
}

/// The work toward one commit: the whole goal, or one of its `## Stage` sections.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Job {
    stage: Stage,
    /// How many of the goal's stages came before this one.
    section: usize,
    discovery: String,
    plan: GoalPlan,
    failed: Attempts,
    stagnation: Stagnation,
}

/// How a job ended.
enum End {
    Shipped,
    Replaced,
    /// With the reason that the run ends.
    Closed(String),
}

struct Goal {
    session: Rc<Session>,
    pool: WorkerPool,
    goal_document: RefCell<GoalDocument>,
    replaces_unasked: bool,
    /// Retries after transient errors in this iteration.
    retries: Cell<u32>,
}

pub async fn run(session: Rc<Session>, request: Request) -> Result<String> {
    let pool_options =
        PoolOptions { isolation: Isolation::Private, jobs: 1, bookkeeping: Vec::new(), generated: vec![FOLDER.into()] };
    let pool = WorkerPool::open(session.clone(), pool_options).await?;
    let runner = pool.runner.clone();
    closing::after_without_mending(&runner, pursue(session, pool, request).await).await
}

async fn pursue(session: Rc<Session>, pool: WorkerPool, request: Request) -> Result<String> {
    let Some(goal_document) = GoalDocument::open(&session, &request)? else {
        // The last process got as far as deleting the file, or else the user deleted it.
        let close = async |workspace: &mut Workspace| match workspace.has_landed() {
            true => Ok(None),
            false => rollback::park(workspace, "the goal file is gone").await,
        };
        for assignment in pool.pending() {
            pool.work(assignment.task, true, close).await?;
        }
        return Ok("no goal is left to work on".into());
    };
    let replaces_unasked = request.replaces_unasked;
    let goal =
        Goal { session, pool, goal_document: RefCell::new(goal_document), replaces_unasked, retries: Cell::new(0) };
    loop {
        let task = goal.goal_document.borrow().task();
        goal.pool.abandon(|assignment| assignment.task.text != task.text).await?;
        if goal.pool.pending().is_empty() {
            budget::check_tasks(&goal.session, 0)?;
        }
        match goal.pool.work(task, true, async |workspace| goal.work(workspace).await).await {
            Ok(End::Closed(reason)) => return Ok(reason),
            Ok(End::Shipped | End::Replaced) => {}
            Err(error) if Halt::is_cap(&error) => {
                return Err(Halt::of(&error)
                    .hint("the work is kept; `agentic-loop goal` carries on with fresh budgets")
                    .into());
            }
            Err(error) => return Err(error),
        }
    }
}

impl Goal {
    /// These are the only transitions: each step returns the one that follows it.
    async fn work(&self, workspace: &mut Workspace) -> Result<End> {
        let job =
            workspace.stage()?.unwrap_or(Job { section: self.goal_document.borrow().file.shipped, ..Job::default() });
        workspace.emit(Event::TaskStarted { open: 0 });
        drive(workspace, job, async |workspace, mut job| {
            let is_shipping = matches!(job.stage, Stage::Ship(_));
            if !is_shipping && self.is_replaced_by_instruction(workspace).await? {
                return Ok(Next::Done(End::Replaced));
            }
            if !is_shipping
                && self.goal_document.borrow().file.needs_upgrade
                && !matches!(job.stage, Stage::Discover | Stage::Split(_))
            {
                return Ok(Next::Go(Job { stage: Stage::Split(None), ..job }));
            }
            let next = match job.stage.clone() {
                Stage::Discover => self.discover(workspace, &mut job).await.map(Next::Go),
                Stage::Plan => self.plan(workspace, &mut job).await.map(Next::Go),
                Stage::Split(proposal) => self.split(workspace, &mut job, proposal).await,
                Stage::Execute => self.execute(workspace, &job).await.map(Next::Go),
                Stage::Verify => self.verify(workspace, &mut job).await.map(Next::Go),
                Stage::Review(passed) => self.review(workspace, &mut job, passed).await.map(Next::Go),
                Stage::Repair => self.repair(workspace, &job).await.map(Next::Go),
                Stage::Ship(passed) => self.ship(workspace, &mut job, &passed).await,
            };
            if !matches!(next, Ok(Next::Done(_))) {
                self.goal_document.borrow_mut().update(&self.session, |_| {})?;
            }
            Ok(match next? {
                Next::Go(stage) => Next::Go(Job { stage, ..job }),
                Next::Done(end) => Next::Done(end),
            })
        })
        .await
    }

    fn call(&self, workspace: &Workspace, role: Role, access: Access, prompt: Prompt) -> Call<'_> {
        Call { backoff: BACKOFF, shared_retries: Some(&self.retries), ..call_for(workspace, role, access, prompt) }
    }

    /// Ends the run for a person to decide. Bare `goal` then takes the work up at `resume`, with fresh repairs.
    async fn hand_off(
        &self,
        workspace: &mut Workspace,
        job: &Job,
        resume: Stage,
        why: String,
        advice: &str,
    ) -> Result<Stage> {
        workspace.keep_stage(&Job {
            stage: resume,
            failed: Attempts::default(),
            stagnation: Stagnation::default(),
            ..job.clone()
        })?;
        rollback::park(workspace, "handed off").await?;
        let account = if job.failed.count() > 0 { format!("\n{}", job.failed.account()) } else { String::new() };
        let message = format!("{why}{account}\nYou must decide: {advice}.");
        Err(Halt::needs_person(message).hint("the work is kept; `agentic-loop goal` carries on").into())
    }
}
