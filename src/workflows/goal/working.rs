//! The steps that change things: execute, repair and ship.

use anyhow::Result;

use super::checking::{Passed, checks};
use super::goal_document::PATH;
use super::{DEFAULT_ITERATIONS, End, Goal, Job, Stage, prompts};
use crate::formats::plain_text::{clip, counted, one_line};
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::gate::Gate;
use crate::kernel::judge::implement::{FailurePolicy, implement};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::landing::{Landing, LandingOutcome, Redo};
use crate::kernel::session::driver::Next;
use crate::kernel::workspace::Workspace;
use crate::model::event::Event;
use crate::model::halt::Halt;
use crate::model::role::{Access, Role};

const DEFAULT_REPAIRS: u32 = 4;

impl Goal {
    pub(super) fn most_repairs(&self) -> usize {
        self.session.settings.goal.max_repairs.unwrap_or(DEFAULT_REPAIRS) as usize
    }

    pub(super) async fn execute(&self, workspace: &mut Workspace, job: &Job) -> Result<Stage> {
        let allowed = self.goal_document.borrow().file.allow.clone();
        let needs = job.plan.required().filter_map(|step| Some((step, step.needed_authority()?)));
        if let Some((step, authority)) = needs.into_iter().find(|(_, needed)| allowed.iter().all(|it| it != needed)) {
            let why =
                format!("a step needs an authority that you did not give ({authority}): {}", one_line(&step.action));
            let advice = format!("give it with `agentic-loop goal --allow {authority}`, or reword the goal in {PATH}");
            return self.hand_off(workspace, job, Stage::Execute, why, &advice).await;
        }
        let prompt = prompts::executor(&self.goal_document.borrow(), job, &workspace.assignment.step);
        self.iterate(workspace, Role::Executor, prompt).await
    }

    pub(super) async fn repair(&self, workspace: &mut Workspace, job: &Job) -> Result<Stage> {
        let prompt =
            prompts::repairer(&self.goal_document.borrow(), job, &workspace.assignment.step, self.most_repairs());
        self.iterate(workspace, Role::Repairer, prompt).await
    }

    /// The run's own record is its count of iterations. One that is interrupted does not count.
    async fn iterate(&self, workspace: &mut Workspace, role: Role, prompt: Prompt) -> Result<Stage> {
        let done: u32 = self.session.stage()?.unwrap_or(0);
        let most = self.session.settings.goal.max_iterations.unwrap_or(DEFAULT_ITERATIONS);
        if most > 0 && done >= most {
            return Err(Halt::cap(format!(
                "reached the cap of {} before the goal was met",
                counted(most, "iteration")
            ))
            .into());
        }
        workspace.emit(Event::IterationStarted { iteration: self.goal_document.borrow().file.iteration + 1 });
        self.retries.set(0);
        let mut call = Call {
            takes_instructions: true,
            records_commands: true,
            ..self.call(workspace, role, Access::Full, prompt)
        };
        call.env.push(("AGENTIC_IDEMPOTENCY_KEY".into(), workspace.assignment.step.clone().into()));
        // The verifier judges what is there, whether or not the call ended with a reply.
        let _outcome = implement(workspace, &call, FailurePolicy::AllButRunningOut).await?;
        self.session.keep_stage(&(done + 1))?;
        self.goal_document.borrow_mut().update(&self.session, |file| file.iteration += 1)?;
        Ok(Stage::Verify)
    }

    /// Safe to repeat: landing is, and the goal file is told which stage has shipped and not that one more has.
    pub(super) async fn ship(
        &self,
        workspace: &mut Workspace,
        job: &mut Job,
        passed: &Passed,
    ) -> Result<Next<Stage, End>> {
        let file = self.goal_document.borrow().file.clone();
        if file.shipped > job.section {
            return Ok(Next::Done(End::Shipped));
        }
        if !workspace.has_landed() && !self.still_holds(workspace, passed).await? {
            return Ok(Next::Go(Stage::Verify));
        }
        // An instruction that came too late for the last call is still about this goal.
        if !workspace.has_landed() && !workspace.session().store().instructions()?.is_empty() {
            return Ok(Next::Go(Stage::Execute));
        }
        let mut gates = Gate::all(&self.session);
        // These have passed on the verified tree, so they run again only if the work lands on another.
        gates.extend(checks(&self.due()));
        let message = || self.message(passed);
        match self.pool.lander.land(workspace, &Landing { tasks: 1, ..Landing::new(&gates, &message) }).await? {
            LandingOutcome::Landed if file.is_last_stage() => {
                self.goal_document.borrow().delete(&self.session)?;
                Ok(Next::Done(End::Closed(format!("the goal is met: {}", workspace.task().title))))
            }
            LandingOutcome::Landed => {
                self.goal_document.borrow_mut().update(&self.session, |file| file.shipped = job.section + 1)?;
                Ok(Next::Done(End::Shipped))
            }
            LandingOutcome::Rejected(rejection @ Rejection::UserFiles(_)) => {
                let why = format!("every criterion passes, but {}", rejection.summary());
                job.failed = Default::default();
                self.hand_off(workspace, job, Stage::Ship(passed.clone()), why, "commit or stash those changes")
                    .await
                    .map(Next::Go)
            }
            LandingOutcome::Rejected(rejection @ Rejection::Conflict(_)) => {
                let restart = |whereabouts: &str| {
                    job.failed.push(vec![rejection.account(), whereabouts.to_owned()]);
                    Job { stage: Stage::Execute, ..job.clone() }
                };
                self.pool
                    .lander
                    .begin_again(workspace, Redo::BesideOthers, restart)
                    .await
                    .map(|job| Next::Go(job.stage))
            }
            LandingOutcome::Rejected(rejection) => {
                self.after_failure(workspace, job, vec![rejection.account()], passed.criteria.len()).await.map(Next::Go)
            }
        }
    }

    fn message(&self, passed: &Passed) -> String {
        let goal_document = self.goal_document.borrow();
        let subject = match goal_document.file.stage() {
            Some(stage) => format!("goal, stage {}: {stage}", goal_document.file.shipped + 1),
            None => format!("goal: {}", goal_document.title()),
        };
        let criteria: String =
            passed.criteria.iter().map(|text| format!("- {}\n", clip(&one_line(text), 400))).collect();
        let (prefix, goal) = (&self.session.settings.commits.prefix, one_line(&goal_document.file.goal));
        format!("{prefix}: {subject}\n\n{}\n\nVerified:\n{criteria}", clip(&goal, 2000))
    }
}
