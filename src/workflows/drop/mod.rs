//! `drop`: takes a landed task out again, by a revert that is gated and committed like any other work.

mod later_work;
mod order;

use std::rc::Rc;

use anyhow::Result;

pub use self::order::Order;
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::{clip, clip_start, listed, one_line};
use crate::formats::{backlog_edit, reopening};
use crate::git::Replayed;
use crate::kernel::gate::{Gate, closing};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::landing::{Landing, LandingOutcome};
use crate::kernel::pool::{PoolOptions, WorkerPool};
use crate::kernel::session::Session;
use crate::kernel::workspace::{Workspace, ready_made, rollback, sealing};
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::model::task::{Task, TaskState};
use crate::model::workflow::Workflow;
use crate::store::answers::UserAnswer;

/// Ends a drop that cannot be made.
pub fn refusal(task: &Task, why: &str) -> Halt {
    Halt::failed(format!("cannot drop \"{}\", and nothing has changed: {why}", clip(&one_line(&task.title), 120)))
}

/// Ends a drop that other work stands in the way of. `names` describe that work.
pub fn needed_by(task: &Task, why: &str, names: &[String]) -> Halt {
    const MOST_NAMED: usize = 20;
    let mut lines: String = names.iter().take(MOST_NAMED).map(|name| format!("\n  {name}")).collect();
    if names.len() > MOST_NAMED {
        lines += &format!("\n  and {} more", names.len() - MOST_NAMED);
    }
    refusal(task, &format!("{why}{lines}")).hint("drop or change that work first, or add a task that removes this one")
}

/// Returns the commit that took the task out.
pub async fn run(session: Rc<Session>, order: &Order) -> Result<CommitId> {
    let bookkeeping = order.bookkeeping.clone();
    let options = PoolOptions { site: session.settings.verify.site, jobs: 1, bookkeeping, generated: Vec::new() };
    let pool = WorkerPool::open(session.clone(), options).await?;
    // A drop that was killed is not resumed, since making its revert again costs nothing.
    pool.abandon(|_| true).await?;
    // The revert may mend a red branch.
    let was_red = pool.rehearse(&session.settings.checks.whole_matrix()).await?.is_some();
    let mut failure = None;
    let work = async |workspace: &mut Workspace| {
        if let Err(error) = revert_and_land(&pool, workspace, order, was_red).await {
            rollback::restore(workspace).await?;
            failure = Some(error);
        }
        Ok(workspace.assignment.base.clone())
    };
    let commit = pool.work(Task::chore("Drop"), true, work).await?;
    if let Some(error) = failure {
        return Err(error);
    }
    session.store().update_totals(|totals| totals.tasks_dropped += 1)?;
    if order.is_redone && order.workflow != Workflow::Run {
        let answer =
            UserAnswer::new(order.workflow, order.task.clone(), "This task is done anew.".into(), order.redo_note());
        session.store().keep_answer(&answer, session.host().now())?;
    }
    closing::after_without_mending(&pool.runner, Ok(commit)).await
}

async fn revert_and_land(pool: &WorkerPool, workspace: &mut Workspace, order: &Order, was_red: bool) -> Result<()> {
    let session = &pool.checkout.session;
    let git = pool.checkout.git();
    let base = workspace.assignment.base.clone();
    let differences = match order.revert(git, &base).await? {
        Replayed::Clean { tree, .. } => git.differences(&base.tree(), &tree).await?,
        Replayed::Conflicted(paths) => {
            let names = later_work::touching(git, order, &base, &paths).await?;
            return Err(needed_by(&order.task, &format!("later work has changed {}:", listed(&paths)), &names).into());
        }
    };
    if differences.is_empty() {
        return Err(refusal(&order.task, "the branch holds no change of that task's").into());
    }
    let in_the_way = ready_made::in_the_way(workspace, &differences).await?;
    if !in_the_way.is_empty() {
        return Err(refusal(&order.task, &Rejection::UserFiles(in_the_way).summary()).into());
    }

    ready_made::apply(workspace, &differences).await?;
    // Git can make the revert again, so a failed one is not worth parking.
    workspace.assignment.parked = Some(sealing::seal(workspace).await?.tree.into());

    let gates = Gate::all(session);
    let message = || order.message(&session.settings.commits.prefix);
    let rewrite = |_: &str, text: &str| match order.workflow {
        Workflow::Run if order.is_redone => reopening::redo(text, &order.task, &order.redo_note()),
        Workflow::Run => without_entry(text, &order.task),
        _ => text.to_owned(),
    };
    let landing = Landing { rewrite: &rewrite, ..Landing::new(&gates, &message) };
    let LandingOutcome::Rejected(rejection) = pool.lander.land(workspace, &landing).await? else { return Ok(()) };
    rollback::restore(workspace).await?;
    let Rejection::Red(failure) = &rejection else {
        let why = format!("{}\n{}", rejection.summary(), clip_start(rejection.output().trim(), 2000));
        return Err(refusal(&order.task, why.trim_end()).into());
    };
    if was_red {
        let why = format!("{} fails without it, and the branch is red as it is", failure.name());
        return Err(refusal(&order.task, &why).hint("mend the branch first").into());
    }
    let names = later_work::turning_red(pool, order, &base, &failure.gates_needed(&gates)).await?;
    if names.is_empty() {
        return Err(refusal(&order.task, &format!("{} fails without it", failure.name())).into());
    }
    Err(needed_by(&order.task, &format!("{} fails without it. This later work needs it:", failure.name()), &names)
        .into())
}

/// A night on another branch may have left the task open in this backlog. An entry in other words is the user's.
fn without_entry(text: &str, task: &Task) -> String {
    let backlog = Backlog::parse(text);
    match backlog.in_state(TaskState::Open).map(|entry| entry.outline()).find(|open| open.text == task.text) {
        Some(open) => backlog_edit::settle(text, &open, None),
        None => text.to_owned(),
    }
}
