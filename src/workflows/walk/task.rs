//! One task: implement, judge, and then commit, try again or stop.

use anyhow::{Context, Result};
use futures_util::future::join;
use serde::{Deserialize, Serialize};

use super::decision::{Decision, Verdicts, decide};
use super::preflight::clear_advice;
use super::record::Record;
use super::{WORK_LOG, Walk, prompts};
use crate::formats::plain_text::{clip_start, counted, listed, one_line};
use crate::formats::plan::{self, PlanTask};
use crate::kernel::gate::{Gate, GateFailure};
use crate::kernel::judge::review::{Review, review};
use crate::kernel::judge::verify::{Attempts, verify};
use crate::kernel::landing::{Landing, Rejection};
use crate::kernel::session::Session;
use crate::kernel::session::driver::{Next, drive};
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::assignment::Assignment;
use crate::model::event::Event;
use crate::model::halt::{Halt, HaltKind};
use crate::model::outcome::FailureKind;
use crate::model::role::{Access, Role};
use crate::model::workflow::Workflow;
use crate::store::Store;

const MOST_ATTEMPTS: usize = 4;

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
                Stage::Shown(verdicts) if verdicts.key != workspace.key().await? => Stage::Judge,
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
        let begun = workspace.stage::<Job>()?.filter(|job| job.is_landing() || job.task.text == task.text);

        if !workspace.has_landed() && workspace.reconcile().await?.work.is_empty() {
            workspace.rebase().await?;
            match self.has_baseline.replace(true) {
                true => {}
                false if workspace.is_private() => drop(self.crew.first_failure(workspace).await?),
                false => workspace.try_detected_linter().await?,
            }
        }
        Ok(begun.unwrap_or(Job { task, ..Job::default() }))
    }

    async fn implement(&self, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
        let earlier = match listed(workspace.reconcile().await?.work.iter().map(|change| &change.path)).as_str() {
            "" => String::new(),
            paths => format!("An earlier attempt's edits are still in the tree: {paths}. Carry on from there."),
        };
        let is_parallel = self.session.settings.parallel.jobs > 1;
        let prompt = prompts::implementer(&self.options.plan, &job.task, is_parallel, job.failed.last(), &earlier);
        let call = workspace.call_for(Role::Executor, Access::Full, prompt);
        let (answer, _put_back) = self.shielded(workspace, async |workspace| workspace.call(&call).await).await?;
        match answer.outcome {
            Ok(reply) => job.summary = clip_start(reply.text.trim(), 6000).into_owned(),
            Err(failure) if failure.kind.is_outage() || failure.kind == FailureKind::Denied => {
                return Err(failure.halt(Role::Executor).into());
            }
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
        let mut evidence = workspace.gather_evidence(&commands).await?;
        for (command, run) in task.commands.iter().zip(&evidence.runs).filter(|(_, run)| !run.passed) {
            workspace.warn(format!("{}: the verification command `{command}` failed", task.id));
            if run.has_run && task.binding_commands.contains(command) {
                let (command, output) = (command.clone(), run.output.clone());
                evidence.setback.get_or_insert(Rejection::Red(GateFailure {
                    gate: "verification".into(),
                    entry: None,
                    command,
                    output,
                }));
            }
        }
        let verifier = workspace.call_for(Role::Verifier, Access::Inspect, prompts::verifier(plan, task, &evidence));
        let prompt = prompts::reviewer(plan, task, &job.summary, &evidence);
        let reviewer = workspace.call_for(Role::Reviewer, Access::ReadOnly, prompt);
        let both = async |session: &Session| {
            let reviewing = async {
                let is_serial = session.settings.walk.serial_reviews == Some(true);
                let _turn = if is_serial { Some(self.reviewing.lock().await) } else { None };
                review(session, &reviewer).await
            };
            let (verified, reviewed) =
                join(verify(session, &verifier, &task.criteria, task.has_eval_criteria), reviewing).await;
            Ok((verified?, reviewed?))
        };
        let (((mut verification, review), changed), put_back) =
            self.shielded(workspace, async |workspace| workspace.with_judges(both).await).await?;
        if !changed.is_empty() || !put_back.is_empty() {
            verification.void(&[changed, put_back].concat());
        }
        workspace.emit(verification.event());
        if review.verdict == Review::UNABLE {
            workspace.warn(format!("{}: the reviewer was unable to review: {}", task.id, listed(review.lines())));
        }
        let passed = task.commands.iter().zip(&evidence.runs).filter(|(_, run)| run.passed);
        let checks =
            passed.map(|(command, _)| command.clone()).filter(|it| task.binding_commands.contains(it)).collect();
        let verdicts = Verdicts { key: evidence.key, verification, review, setback: evidence.setback, checks };
        self.act_on(workspace, job, verdicts, false).await
    }

    async fn act_on(
        &self,
        workspace: &mut Workspace,
        job: &mut Job,
        verdicts: Verdicts,
        is_cleared: bool,
    ) -> Result<Stage> {
        if let Some(setback @ Rejection::UserFiles(_)) = &verdicts.setback {
            return self.escalate(workspace, job, format!("cannot land: {}", setback.summary())).await;
        }
        match decide(&verdicts, is_cleared) {
            Decision::Stop(why) => self.escalate(workspace, job, why).await,
            Decision::AskPerson(items) => {
                let place = match workspace.is_private() {
                    true => workspace.park("waits for a person").await?.map(|parked| parked.reference),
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
        if job.failed.count() < MOST_ATTEMPTS {
            return Ok(Stage::Implement);
        }
        let why = format!("failed after {}.\n{}", counted(job.failed.count(), "attempt"), job.failed.account());
        self.escalate(workspace, job, why).await
    }

    /// Parks the work and stops the walk. The task stays in hand, so that the next walk begins with it.
    async fn escalate(&self, workspace: &mut Workspace, job: &Job, why: String) -> Result<Stage> {
        let parked = workspace.park("the walk stopped").await?;
        workspace.keep_stage(&Job { task: job.task.clone(), ..Job::default() })?;
        workspace.restore().await?;
        let recover = parked.map_or(String::new(), |parked| format!(" `{}` brings the work back.", parked.recover()));
        let (id, why) = (&job.task.id, why.trim_end());
        let message =
            format!("{id} {why}\nYou must decide whether to change the task, do it yourself, or try again.{recover}");
        Err(Halt::needs_person(message).hint("decide, then walk again").into())
    }

    /// The stage to go back to, unless the work has landed.
    async fn land(&self, workspace: &mut Workspace, job: &mut Job, record: &Record) -> Result<Option<Stage>> {
        if !workspace.has_landed() && workspace.key().await? != record.key {
            return Ok(Some(Stage::Judge));
        }
        let edit = |path: &str, text: &str| match path {
            WORK_LOG => record.appended_to(text),
            _ => plan::mark_done(text, &job.task),
        };
        let (mut gates, message) = (Gate::all(&self.session), || record.message.clone());
        if workspace.may_be_merged().await? {
            gates.extend(record.checks.iter().map(|command| Gate::shell("verification", command)));
        }
        match workspace.land(&Landing { gates: &gates, message: &message, edit: &edit, tasks: 1 }).await? {
            Ok(_) => Ok(None),
            Err(setback @ Rejection::UserFiles(_)) => {
                Err(Halt { kind: HaltKind::NeedsPerson, ..setback.halt() }.into())
            }
            Err(setback @ Rejection::Conflict(_)) => {
                let restart = |whereabouts: &str| {
                    job.failed.push(vec![setback.account(), whereabouts.to_owned()]);
                    Job { stage: Stage::Retry, ..job.clone() }
                };
                workspace.begin_again(true, restart).await.map(|job| Some(job.stage))
            }
            Err(setback) => {
                job.failed.push(vec![setback.account()]);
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
