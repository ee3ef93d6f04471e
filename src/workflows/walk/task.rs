//! One task: implement, judge, and then commit, try again or stop.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::decision::{APPROVAL, Decision, Verdicts, decide};
use super::preflight::clear_advice;
use super::record::Record;
use super::{WORK_LOG, Walk, prompts};
use crate::formats::plain_text::{clip_start, counted, listed, one_line};
use crate::formats::plan::{self, PlanTask};
use crate::kernel::gate::execution::failure_of;
use crate::kernel::gate::{Gate, baseline};
use crate::kernel::judge::assess::{self, CommandResult};
use crate::kernel::judge::implement::{FailurePolicy, earlier_edits, implement};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::repair::{Attempts, RepairDecision, RepairPolicy};
use crate::kernel::judge::verify::Question;
use crate::kernel::landing::{Landing, LandingOutcome, Redo};
use crate::kernel::session::driver::{Next, drive};
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::reconcile::has_work;
use crate::kernel::workspace::{Workspace, lifecycle, rollback, snapshot};
use crate::model::event::Event;
use crate::model::halt::{Halt, HaltKind};
use crate::model::role::{Access, Role};
use crate::model::workflow::Workflow;
use crate::store::Store;
use crate::store::assignment::Assignment;

/// Each repair is a fresh implementer, who may succeed where the last changed nothing.
const REPAIRS: RepairPolicy = RepairPolicy { most_repairs: 3, most_idle_repairs: None };

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Stage {
    #[default]
    Implement,
    Judge,
    /// A person has been shown the `HUMAN` criteria among these verdicts.
    Shown(Box<Verdicts>),
    /// The attempt failed. Another follows unless the walk ends here.
    Retry,
    Land(Record),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Job {
    pub task: PlanTask,
    stage: Stage,
    /// The last implementer's own account.
    summary: String,
    failed: Attempts,
}

impl Job {
    /// The jobs that earlier processes of `walk` left unfinished.
    pub fn unfinished(assignments: &[Assignment], store: &Store) -> Result<Vec<Self>> {
        let of_walk = assignments.iter().filter(|assignment| assignment.workflow == Workflow::Walk);
        of_walk.filter_map(|assignment| assignment.stage(store).transpose()).collect()
    }

    /// The plan and git may call such a task done before the loop has finished with it.
    pub fn is_landing(&self) -> bool {
        matches!(self.stage, Stage::Land(_))
    }
}

impl Walk {
    pub(super) async fn work(&self, workspace: &mut Workspace) -> Result<()> {
        let job = self.take_up(workspace).await?;
        drive(workspace, job, async |workspace, mut job| {
            job.stage = match job.stage.clone() {
                Stage::Implement => self.implement(workspace, &mut job).await?,
                Stage::Judge => self.judge(workspace, &mut job).await?,
                Stage::Shown(verdicts) if verdicts.key != snapshot::key(workspace).await? => Stage::Judge,
                Stage::Shown(verdicts) => {
                    let is_cleared = self.is_cleared(&job.task);
                    self.act_on(workspace, &mut job, *verdicts, is_cleared).await?
                }
                Stage::Retry => self.retry(workspace, &job).await?,
                Stage::Land(record) => match self.land(workspace, &mut job, &record).await? {
                    Some(stage) => stage,
                    None => return self.finish(workspace, &job.task).await.map(Next::Done),
                },
            };
            Ok(Next::Go(job))
        })
        .await
    }

    /// A task that was reworded since it was begun starts its attempts again, with the work so far.
    async fn take_up(&self, workspace: &mut Workspace) -> Result<Job> {
        let task = self.route.borrow().ahead().find(|task| workspace.task().id.as_ref() == Some(&task.id)).cloned();
        let task = task.context("the task has left the plan")?;
        self.enter_phase(&task);
        workspace.emit(Event::TaskStarted { open: self.route.borrow().ahead().count() });
        if !workspace.has_landed() && !has_work(workspace).await? {
            lifecycle::rebase(workspace).await?;
        }
        // A walk may begin on a red branch. This finds out where the gates can run, and whether the linter binds.
        if !workspace.has_landed() && !self.has_baseline.replace(true) {
            baseline::survey(&self.pool.runner, workspace).await?;
        }
        let begun = workspace.stage::<Job>()?.filter(|job| job.is_landing() || job.task.text == task.text);
        Ok(begun.unwrap_or(Job { task, ..Job::default() }))
    }

    async fn implement(&self, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
        let earlier = earlier_edits(workspace).await?.map_or(String::new(), |paths| {
            format!("An earlier attempt's edits are still in the tree: {paths}. Carry on from there.")
        });
        let is_parallel = self.session.settings.parallel.jobs > 1;
        let prompt = prompts::implementer(&self.options.plan, &job.task, is_parallel, job.failed.last(), &earlier);
        let call = call_for(workspace, Role::Executor, Access::Full, prompt);
        let step = async |workspace: &mut Workspace| implement(workspace, &call, FailurePolicy::OutageOrDenial).await;
        let (outcome, _put_back) = self.with_plan_protected(workspace, step).await?;
        match outcome {
            Ok(reply) => job.summary = clip_start(reply.text.trim(), 6000).into_owned(),
            Err(failure) => {
                job.failed.push(vec![format!(
                    "the implementer stopped ({}): {}",
                    failure.kind.words(),
                    failure.message
                )]);
                return Ok(Stage::Retry);
            }
        }
        Ok(Stage::Judge)
    }

    async fn judge(&self, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
        let (task, plan) = (&job.task, &self.options.plan);
        let commands: Vec<Gate> = task.commands.iter().map(|command| Gate::shell("verification", command)).collect();
        let mut evidence =
            assess::gather_evidence(&self.pool.runner, workspace, &Gate::all(&self.session), &commands).await?;
        let mut checks = Vec::new();
        for (command, CommandResult { run, needs_users_tree }) in task.commands.iter().zip(&evidence.commands) {
            let is_binding = task.binding_commands.contains(command);
            if !run.passed {
                workspace.warn(format!("{}: the verification command `{command}` failed", task.id));
            }
            if is_binding && run.passed && !needs_users_tree {
                checks.push(command.clone());
            } else if is_binding && !run.passed && run.has_run {
                evidence.rejection.get_or_insert(Rejection::Red(failure_of("verification", None, run.clone())));
            }
        }
        let question = Question {
            call: call_for(workspace, Role::Verifier, Access::Inspect, prompts::verifier(plan, task, &evidence)),
            criteria: &task.criteria,
            needs_eval: task.has_eval_criteria,
        };
        let prompt = prompts::reviewer(plan, task, &job.summary, &evidence);
        let reviewer = call_for(workspace, Role::Reviewer, Access::ReadOnly, prompt);
        let review_turn = (self.session.settings.walk.serial_reviews == Some(true)).then_some(&self.reviewing);
        let both = async |workspace: &mut Workspace| {
            assess::verify_and_review(workspace, &question, &reviewer, APPROVAL, review_turn).await
        };
        let ((mut verification, review), put_back) = self.with_plan_protected(workspace, both).await?;
        verification.void_if_changed(&put_back);
        workspace.emit(verification.event());
        if review.was_unable() {
            workspace.warn(format!("{}: the reviewer was unable to review: {}", task.id, listed(review.lines())));
        }
        let verdicts = Verdicts { key: evidence.key, verification, review, rejection: evidence.rejection, checks };
        self.act_on(workspace, job, verdicts, false).await
    }

    async fn act_on(
        &self,
        workspace: &mut Workspace,
        job: &mut Job,
        verdicts: Verdicts,
        is_cleared: bool,
    ) -> Result<Stage> {
        if let Some(rejection @ Rejection::UserFiles(_)) = &verdicts.rejection {
            return self.escalate(workspace, job, format!("cannot land: {}", rejection.summary())).await;
        }
        match decide(&verdicts, is_cleared) {
            Decision::Stop(why) => self.escalate(workspace, job, why).await,
            Decision::AskPerson(items) => {
                let place = match workspace.is_private() {
                    true => rollback::park(workspace, "waits for a person").await?.map(|parked| parked.reference),
                    false => None,
                };
                let place =
                    place.map_or("in the working tree".into(), |reference| format!("at `git show {reference}`"));
                let message =
                    format!("{} needs a person's judgement:\n{}\nThe work is {place}.", job.task.id, items.join("\n"));
                workspace.keep_stage(&Job { stage: Stage::Shown(verdicts.into()), ..job.clone() })?;
                Err(Halt::needs_person(message).hint(clear_advice(&job.task)).into())
            }
            Decision::Retry(items) => {
                job.failed.push(items);
                Ok(Stage::Retry)
            }
            Decision::Commit => Ok(Stage::Land(Record::new(&self.session, &job.task, &verdicts))),
        }
    }

    async fn retry(&self, workspace: &mut Workspace, job: &Job) -> Result<Stage> {
        if let Some(met) = self.evaluate(workspace).await? {
            workspace.keep_stage(&Job { stage: Stage::Implement, ..job.clone() })?;
            return Err(met.into());
        }
        if REPAIRS.decide(job.failed.repairs(), 0) == RepairDecision::Repair {
            return Ok(Stage::Implement);
        }
        let why = format!("failed after {}.\n{}", counted(job.failed.count(), "attempt"), job.failed.account());
        self.escalate(workspace, job, why).await
    }

    /// Parks the work and stops the walk. The task stays in hand, so that the next walk begins with it.
    async fn escalate(&self, workspace: &mut Workspace, job: &Job, why: String) -> Result<Stage> {
        let parked = rollback::park(workspace, "the walk stopped").await?;
        workspace.keep_stage(&Job { task: job.task.clone(), ..Job::default() })?;
        rollback::restore(workspace).await?;
        let recover = parked.map_or(String::new(), |parked| format!(" `{}` brings the work back.", parked.recover()));
        let (id, why) = (&job.task.id, why.trim_end());
        let message =
            format!("{id} {why}\nYou must decide whether to change the task, do it yourself, or try again.{recover}");
        Err(Halt::needs_person(message).hint("decide, then walk again").into())
    }

    /// The stage to go back to, unless the work has landed.
    async fn land(&self, workspace: &mut Workspace, job: &mut Job, record: &Record) -> Result<Option<Stage>> {
        if !workspace.has_landed() && snapshot::key(workspace).await? != record.key {
            return Ok(Some(Stage::Judge));
        }
        let edit = |path: &str, text: &str| match path {
            WORK_LOG => record.appended_to(text),
            _ => plan::mark_done(text, &job.task),
        };
        let (mut gates, message) = (Gate::all(&self.session), || record.message.clone());
        // These have passed on the judged tree, so they run again only if the work lands on another.
        gates.extend(record.checks.iter().map(|command| Gate::shell("verification", command)));
        let landing = Landing { gates: &gates, message: &message, rewrite: &edit, tasks: 1 };
        let LandingOutcome::Rejected(rejection) = self.pool.lander.land(workspace, &landing).await? else {
            return Ok(None);
        };
        match rejection {
            Rejection::UserFiles(_) => Err(Halt { kind: HaltKind::NeedsPerson, ..rejection.halt() }.into()),
            Rejection::Conflict(_) => {
                let restart = |whereabouts: &str| {
                    job.failed.push(vec![rejection.account(), whereabouts.to_owned()]);
                    Job { stage: Stage::Retry, ..job.clone() }
                };
                self.pool.lander.begin_again(workspace, Redo::Alone, restart).await.map(|job| Some(job.stage))
            }
            _ => {
                job.failed.push(vec![rejection.account()]);
                Ok(Some(Stage::Retry))
            }
        }
    }

    /// The task is done whatever becomes of the evaluator, whose trouble only stops the next.
    async fn finish(&self, workspace: &mut Workspace, task: &PlanTask) -> Result<()> {
        self.route.borrow_mut().finish(&task.id);
        let (done, all) = self.route.borrow().progress();
        self.say(format!(
            "{} done — {}. Progress: {done}/{all}.",
            task.id,
            one_line(&task.title).trim_end_matches('.')
        ));
        if let Some(stop) = self.evaluate(workspace).await.unwrap_or_else(|error| Some(Halt::of(&error))) {
            self.stop.replace(Some(stop));
        }
        Ok(())
    }
}
