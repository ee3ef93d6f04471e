//! `walk`: takes a plan from task to task, up to the next thing that only a person can decide.

mod context;
mod decision;
mod job;
mod judging;
mod options;
mod preflight;
mod progress;
mod prompts;
mod protect_plan;
mod record;
pub mod route;
mod schedule;
mod task;
mod until;
pub mod work_log;

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use self::context::Walk;
pub use self::options::Options;
pub use self::preflight::unable_to_dispatch;
use self::route::Route;
use crate::kernel::gate::closing;
use crate::kernel::pool::{PoolOptions, WorkerPool};
use crate::kernel::session::Session;
use crate::model::halt::Halt;
use crate::model::task::Task;
use crate::workflows::{decisions, own_branch};

pub async fn run(session: Rc<Session>, mut options: Options) -> Result<String> {
    // The run's stage is its stop condition, so that a resumed walk keeps it unless it is given a new one.
    if options.until.is_none() {
        options.until = session.stage()?;
    }
    session.keep_stage(&options.until)?;
    let mut bookkeeping = Vec::new();
    if options.is_plan_in_tree {
        bookkeeping.push(options.plan.clone());
    }
    bookkeeping.push(work_log::PATH.into());
    let jobs = session.settings.parallel.jobs;
    protect_plan::after_crash(&session, &options.plan)?;
    let pool_options = PoolOptions { site: session.settings.verify.site, jobs, bookkeeping, generated: Vec::new() };
    let pool = WorkerPool::open(session.clone(), pool_options).await?;
    own_branch::begin(&pool).await?;
    decisions::prepare(&pool.checkout).await?;
    // A resumed run has been past its `--from` already.
    let may_repeat = session.ledger().tasks_done == 0;
    let route = Route::find(&session.repository, &options, may_repeat).await?;
    if options.branch.is_some() && options.is_plan_in_tree {
        pool.checkout.bookkeeping.edit(&options.plan, |_| route.text.clone()).await?;
    }
    pool.abandon(|assignment| !route.holds(assignment)).await?;
    let walk = Walk {
        session,
        pool,
        options,
        route: RefCell::new(route),
        phase: RefCell::default(),
        stop: RefCell::default(),
        reviewing: tokio::sync::Mutex::default(),
    };
    progress::announce(&walk);
    // A walk may begin on a red branch.
    let next = async |busy: &[Task]| {
        let task = schedule::next(&walk, busy)?;
        if task.is_some() {
            walk.pool.rehearse(&walk.session.settings.checks.whole_matrix()).await?;
        }
        Ok(task)
    };
    let walked = walk.pool.drain(true, next, async |workspace| task::work(&walk, workspace).await).await;
    let walked = own_branch::end(&walk.pool, walked).await;
    let walked = closing::after_without_mending(&walk.pool.runner, walked).await;
    progress::close(&walk, walked.err().map(|error| Halt::of(&error)))
}
