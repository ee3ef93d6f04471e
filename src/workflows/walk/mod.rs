//! `walk`: takes a plan from task to task, up to the next thing that only a person can decide.

mod decision;
mod preflight;
mod prompts;
mod protect_plan;
mod record;
pub mod route;
mod task;
mod until;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;

pub use self::preflight::unable_to_dispatch;
use self::route::Route;
use self::task::Job;
use crate::formats::plain_text::{clip, counted, listed, one_line};
use crate::formats::plan::{Phase, PlanTask};
use crate::kernel::gate::closing;
use crate::kernel::pool::drain::drain;
use crate::kernel::pool::takeover::Isolation;
use crate::kernel::pool::{PoolOptions, WorkerPool};
use crate::kernel::session::{Session, budget};
use crate::model::event::{Event, EventScope};
use crate::model::halt::{Halt, HaltKind};
use crate::model::task::Task;

pub const WORK_LOG: &str = "docs/work-log.md";
/// Up to this many open tasks, the walk starts without a word.
const FEW_TASKS: usize = 10;

pub struct Options {
    /// As git spells it, or absolute for a plan outside the repository.
    pub plan: String,
    pub is_plan_in_tree: bool,
    pub from: Option<String>,
    pub cleared_gates: Vec<String>,
    pub needs_foundation: bool,
    pub until: Option<String>,
}

struct Walk {
    session: Rc<Session>,
    pool: WorkerPool,
    options: Options,
    route: RefCell<Route>,
    /// Of the task that was handed out last.
    phase: RefCell<Option<Phase>>,
    /// Why no more tasks are handed out, once the evaluator has said so.
    stop: RefCell<Option<Halt>>,
    has_baseline: Cell<bool>,
    /// Held during a review, if `walk.serialReviews` is set.
    reviewing: tokio::sync::Mutex<()>,
}

pub async fn run(session: Rc<Session>, options: Options) -> Result<String> {
    let bookkeeping =
        options.is_plan_in_tree.then(|| options.plan.clone()).into_iter().chain([WORK_LOG.into()]).collect();
    let jobs = session.settings.parallel.jobs;
    protect_plan::after_crash(&session, &options.plan)?;
    let pool_options = PoolOptions { isolation: Isolation::AsNeeded, jobs, bookkeeping, generated: Vec::new() };
    let pool = WorkerPool::open(session.clone(), pool_options).await?;
    // A resumed run has been past its `--from` already.
    let may_repeat = session.ledger().tasks_done == 0;
    let route = Route::find(&session.repository, &options, may_repeat).await?;
    pool.abandon(|assignment| !route.holds(assignment)).await?;
    route.warnings.iter().for_each(|warning| session.warn(warning));
    let (phase, stop, has_baseline, reviewing) = Default::default();
    let walk = Walk { session, pool, options, route: RefCell::new(route), phase, stop, has_baseline, reviewing };
    walk.announce();
    let walked =
        drain(&walk.pool, true, async |busy| walk.next(busy), async |workspace| walk.work(workspace).await).await;
    let walked = closing::after_without_mending(&walk.pool.runner, walked).await;
    walk.close(walked.err().map(|error| Halt::of(&error)))
}

impl Walk {
    fn say(&self, text: String) {
        self.session.emit(&EventScope::default(), Event::Milestone { text });
    }

    fn announce(&self) {
        let open = self.route.borrow().ahead().count();
        if open > FEW_TASKS {
            self.say(format!("{open} open tasks in {}", self.options.plan));
        }
        self.session.info(match &self.options.until {
            Some(condition) => format!("an evaluator ends this walk once this holds: {condition}"),
            None => "this walk is self-stop only: no --until condition was given".into(),
        });
    }

    /// Tasks start in the plan's order. One that cannot start beside those in hand waits for them.
    fn next(&self, busy: &[Task]) -> Result<Option<Task>> {
        let route = self.route.borrow();
        let is_busy = |id: &str| busy.iter().any(|task| task.id.as_deref() == Some(id));
        let Some(task) = route.ahead().find(|task| !is_busy(&task.id)) else { return Ok(None) };
        let (outline, begun) = (task.outline(), self.begun(task)?);
        let is_apart = |other: &Task| !other.scope.is_empty() && !outline.scope.is_empty() && !other.overlaps(&outline);
        let cleared = self.stop.borrow().clone().map_or(budget::check_tasks(&self.session, busy.len()), Err);
        let cleared = cleared.and_then(|()| self.preflight(&route, task, begun.as_ref()));
        if !busy.is_empty() && (cleared.is_err() || self.has_instructions()? || !busy.iter().all(is_apart)) {
            return Ok(None);
        }
        cleared?;
        self.show_instructions()?;
        Ok(Some(outline))
    }

    /// How far an earlier process got with this task.
    fn begun(&self, task: &PlanTask) -> Result<Option<Job>> {
        let unfinished = Job::unfinished(&self.pool.pending(), &self.session.repository.store)?;
        Ok(unfinished.into_iter().find(|job| job.task.id == task.id))
    }

    fn enter_phase(&self, task: &PlanTask) {
        let before = self.phase.replace(task.phase.clone()).or_else(|| self.route.borrow().phase_before(task));
        if let Some(phase) = task.phase.as_ref().filter(|phase| Some(*phase) != before.as_ref()) {
            self.say(format!("Entering {phase}"));
        }
    }

    /// The closing report has four lines at most, so a longer reason is shown before it.
    fn close(&self, halt: Option<Halt>) -> Result<String> {
        let halt = halt.map(unable_to_dispatch).or(self.stop.take().filter(|stop| stop.kind != HaltKind::Cap));
        let route = self.route.borrow();
        let (done, all) = route.progress();
        let why = halt.as_ref().map(|halt| {
            let hint = halt.hint.as_ref().map_or(String::new(), |hint| format!("; {hint}"));
            let (first, rest) = halt.message.split_once('\n').unwrap_or((&halt.message, ""));
            if !rest.is_empty() {
                self.say(halt.message.clone());
            }
            one_line(&format!("{}{hint}", first.trim_end_matches([':', '.'])))
        });
        let next = match (route.ahead().next(), why) {
            (Some(task), Some(why)) => format!("{} — {}. Stopped: {why}", task.id, clip(&one_line(&task.title), 80)),
            (_, Some(why)) => format!("none. Stopped: {why}"),
            _ if done < all => format!("none. Passed over: {}", listed(route.passed_over())),
            _ => "none. The plan is complete".into(),
        };
        self.session.closing.replace(vec![
            format!(
                "Completed: {} in this run, {done} of {all} in all",
                counted(self.session.ledger().tasks_done, "task")
            ),
            format!("Remaining: {}", counted(all - done, "task")),
            format!("Next: {next}"),
            format!("Log: {WORK_LOG}, and `agentic-loop logs {}`", self.session.run.id),
        ]);
        halt.map_or(Ok(format!("{done} of {} done", counted(all, "task"))), |halt| Err(halt.into()))
    }
}
