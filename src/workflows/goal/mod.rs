//! `goal`: works in a private repository until every criterion holds, and only then moves the branch.

mod checking;
mod context;
pub mod goal_document;
mod hand_off;
mod job;
mod planning;
mod prompts;
mod replacing;
mod shipping;
mod splitting;
mod working;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;

pub use self::checking::command_in;
use self::context::Goal;
use self::goal_document::{FOLDER, GoalDocument, Request};
use self::job::{End, Job, Stage};
pub use self::replacing::confirm_replacement;
pub use self::working::DEFAULT_ITERATIONS;
use crate::config::Site;
use crate::kernel::gate::closing;
use crate::kernel::pool::{PoolOptions, WorkerPool};
use crate::kernel::session::driver::{Next, drive};
use crate::kernel::session::{Session, budget};
use crate::kernel::workspace::{Workspace, rollback};
use crate::model::halt::Halt;
use crate::workflows::{decisions, own_branch};

pub async fn run(session: Rc<Session>, request: Request) -> Result<String> {
    let pool_options =
        PoolOptions { site: Site::Private, jobs: 1, bookkeeping: Vec::new(), generated: vec![FOLDER.into()] };
    let pool = WorkerPool::open(session.clone(), pool_options).await?;
    own_branch::begin(&pool).await?;
    decisions::prepare(&pool.checkout).await?;
    let pool = Rc::new(pool);
    let pursued = own_branch::end(&pool, pursue(session, pool.clone(), request).await).await;
    closing::after_without_mending(&pool.runner, pursued).await
}

async fn pursue(session: Rc<Session>, pool: Rc<WorkerPool>, request: Request) -> Result<String> {
    let Some(document) = GoalDocument::open(&session, &request)? else {
        close_unfinished_work(&pool).await?;
        return Ok("no goal is left to work on".into());
    };
    let replaces_unasked = request.replaces_unasked;
    let goal = Goal { session, pool, document: RefCell::new(document), replaces_unasked, retries: Cell::new(0) };
    loop {
        let task = goal.document.borrow().task();
        goal.pool.abandon(|assignment| assignment.task.text != task.text).await?;
        if goal.pool.pending().is_empty() {
            budget::check_tasks(&goal.session, 0)?;
        }
        goal.pool.rehearse(&goal.session.settings.checks.whole_matrix()).await?;
        match goal.pool.work(task, true, async |workspace| work(&goal, workspace).await).await {
            Ok(End::Closed(reason)) => return Ok(reason),
            Ok(End::Shipped | End::Replaced) => {}
            Err(error) if Halt::is_cap(&error) => {
                let again = hand_off::command(&goal.session, &[]);
                return Err(Halt::of(&error)
                    .hint(format!("the work is kept; `{again}` carries on with fresh budgets"))
                    .into());
            }
            Err(error) => return Err(error),
        }
    }
}

/// The goal file is gone: either the last process got as far as deleting it, or the user deleted it.
async fn close_unfinished_work(pool: &WorkerPool) -> Result<()> {
    let close = async |workspace: &mut Workspace| {
        if !workspace.has_landed() {
            rollback::park(workspace, "the goal file is gone").await?;
        }
        Ok(())
    };
    for assignment in pool.pending() {
        pool.work(assignment.task, true, close).await?;
    }
    Ok(())
}

/// These are the only transitions: each step returns the one that follows it.
async fn work(goal: &Goal, workspace: &mut Workspace) -> Result<End> {
    let job = workspace.stage()?.unwrap_or(Job { section: goal.document.borrow().file.shipped, ..Job::default() });
    workspace.announce_start(0);
    drive(workspace, job, async |workspace, mut job| {
        let is_shipping = matches!(job.stage, Stage::Ship(_));
        if !is_shipping && replacing::is_replaced_by_instruction(goal, workspace).await? {
            return Ok(Next::Done(End::Replaced));
        }
        if !is_shipping
            && goal.document.borrow().file.needs_upgrade
            && !matches!(job.stage, Stage::Discover | Stage::Split(_))
        {
            return Ok(Next::Go(Job { stage: Stage::Split(None), ..job }));
        }
        let next = match job.stage.clone() {
            Stage::Discover => planning::discover(goal, workspace, &mut job).await.map(Next::Go),
            Stage::Plan => planning::plan(goal, workspace, &mut job).await.map(Next::Go),
            Stage::Split(proposal) => splitting::split(goal, workspace, &mut job, proposal).await,
            Stage::Execute => working::execute(goal, workspace, &job).await.map(Next::Go),
            Stage::Verify => checking::verify(goal, workspace, &mut job).await.map(Next::Go),
            Stage::Review(verified) => checking::review(goal, workspace, &mut job, verified).await.map(Next::Go),
            Stage::Repair => working::repair(goal, workspace, &job).await.map(Next::Go),
            Stage::Ship(verified) => shipping::ship(goal, workspace, &mut job, &verified).await,
        };
        if !matches!(next, Ok(Next::Done(_))) {
            goal.document.borrow_mut().refresh(&goal.session)?;
        }
        Ok(match next? {
            Next::Go(stage) => Next::Go(Job { stage, ..job }),
            Next::Done(end) => Next::Done(end),
        })
    })
    .await
}
