//! Before any work: discovery, the plan, and what becomes of a goal that is too large for one commit.

use std::collections::HashMap;

use anyhow::Result;

use super::checking::command_in;
use super::goal_document::PATH;
use super::{End, Goal, Job, Stage, prompts};
use crate::formats::goal_plan::{GoalPlan, ProposedStage};
use crate::formats::plain_text::{clip, clip_start};
use crate::formats::shell_guard::{self, Effect};
use crate::host::process::{self, Spec};
use crate::kernel::agent::{self, ask::ask};
use crate::kernel::gate::baseline;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::session::budget;
use crate::kernel::session::driver::Next;
use crate::kernel::session::recap::recap;
use crate::kernel::workspace::agents::with_readers;
use crate::kernel::workspace::{Workspace, rollback};
use crate::model::event::{Event, OutputKind};
use crate::model::halt::Halt;
use crate::model::role::{Access, Role};
use crate::model::workflow::Workflow;

const SAMPLE: &str = r#"{"criteria": [<text>], "stop": <text>,
 "steps": [{"action": <text>, "scope": [<path>], "preconditions": <text>, "expected": <text>, "validation": <text>,
   "rollback": <text>, "risk": <text>, "agent": <the role that does it>, "optional": <true or false>,
   "authority": <"none", "deployment", "credentials" or "destruction">}]}"#;
const EARLIER_RUNS: usize = 3;
/// The shell's exit code for a program that it cannot find.
const NOT_FOUND: i32 = 127;

impl Goal {
    pub(super) async fn discover(&self, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
        let failure = baseline::survey(&self.pool.runner, workspace).await?;
        let gates = failure.map_or("None fails.".into(), |failure| Rejection::Red(failure).account());
        let prompt = prompts::discoverer(&self.goal_document.borrow(), &gates, &self.earlier_attempts()?);
        let call = self.call(workspace, Role::Discoverer, Access::ReadOnly, prompt);
        let answer = with_readers(workspace, async |session| agent::call(session, &call).await).await?.result;
        let reply = answer.outcome.map_err(|failure| failure.halt(Role::Discoverer))?;
        job.discovery = clip(reply.text.trim(), 20_000).into_owned();
        Ok(Stage::Plan)
    }

    fn earlier_attempts(&self) -> Result<String> {
        let runs = self.session.repository.store.runs()?;
        let recent = runs.iter().filter(|run| run.checkpoint.workflow == Workflow::Goal).take(EARLIER_RUNS + 1);
        let mut recaps = recent.map(|run| recap(&run.folder)).collect::<Result<Vec<_>>>()?;
        recaps.reverse();
        Ok(clip_start(&recaps.join("\n"), 8000).into_owned())
    }

    pub(super) async fn plan(&self, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
        let plan = self.ask_planner(workspace, job).await?;
        if !plan.stages.is_empty() {
            return Ok(Stage::Split(Some(plan)));
        }
        job.plan = plan;
        Ok(Stage::Execute)
    }

    /// Adds the planner's criteria to the goal file if the user gave none in words.
    async fn ask_planner(&self, workspace: &mut Workspace, job: &Job) -> Result<GoalPlan> {
        let file = self.goal_document.borrow().file.clone();
        let due = file.due();
        let proposes = due.iter().all(|index| file.criteria[*index].is_bare_command());
        // A stage is not split again.
        let within_bounds = |plan: &GoalPlan| GoalPlan {
            stages: if file.stages.is_empty() { plan.stages.clone() } else { Vec::new() },
            ..plan.clone()
        };
        let check = |plan: &GoalPlan| {
            let plan = within_bounds(plan);
            plan.flaw(due.is_empty())
                .or_else(|| destructive_check(&plan))
                .map_or(Ok(()), |flaw| Err(format!("the plan is refused: {flaw}")))
        };
        let prompt = prompts::planner(&self.goal_document.borrow(), job, proposes);
        let call = self.call(workspace, Role::Planner, Access::ReadOnly, prompt);
        let asked = with_readers(workspace, async |session| ask(session, &call, SAMPLE, check).await).await?.result;
        if let Err(failure) = &asked.answer.outcome {
            return Err(failure.halt(Role::Planner).into());
        }
        let plan = within_bounds(&asked.data.map_err(|problem| {
            Halt::needs_person(format!("the planner gave no usable plan in two tries: {problem}"))
                .hint(format!("make the goal in {PATH} more concrete, or try again with `agentic-loop goal`"))
        })?);
        let mut goal_document = self.goal_document.borrow_mut();
        goal_document.update(&self.session, |_| {})?;
        if proposes {
            goal_document.add_criteria_to_stage(&plan.criteria)?;
            goal_document.write(&self.session)?;
        }
        Ok(plan)
    }

    /// Hands a coarse goal to the delegate, or else writes its stages into the goal file.
    pub(super) async fn split(
        &self,
        workspace: &mut Workspace,
        job: &mut Job,
        proposal: Option<GoalPlan>,
    ) -> Result<Next<Stage, End>> {
        if let Some(reason) = self.delegate(workspace).await? {
            return Ok(Next::Done(End::Closed(reason)));
        }
        let has_stages = !self.goal_document.borrow().file.stages.is_empty();
        let mut stages = match proposal {
            _ if has_stages => Vec::new(),
            Some(plan) => plan.stages,
            None => self.ask_planner(workspace, job).await?.stages,
        };
        let mut goal_document = self.goal_document.borrow_mut();
        if stages.is_empty() && !has_stages {
            // The user asked for stages and the planner saw none: one criterion at a time, then.
            let alone =
                |text: &String| ProposedStage { title: clip(text, 60).into_owned(), criteria: vec![text.clone()] };
            stages = goal_document.file.criteria.iter().map(|criterion| alone(&criterion.text)).collect();
        }
        for (stage, number) in stages.iter().zip(1..) {
            goal_document.add_section(&format!("Stage {number}: {}", stage.title), &stage.criteria)?;
        }
        goal_document.file.needs_upgrade = false;
        goal_document.write(&self.session)?;
        (job.failed, job.stagnation) = Default::default();
        Ok(Next::Go(Stage::Plan))
    }

    /// Why the run ends, if `goal.delegate` has taken the goal over.
    async fn delegate(&self, workspace: &mut Workspace) -> Result<Option<String>> {
        let (session, goal) = (&self.session, self.goal_document.borrow().file.clone());
        let Some(command) = session.settings.goal.delegate.as_deref().filter(|it| !it.trim().is_empty()) else {
            return Ok(None);
        };
        workspace
            .emit(Event::Info { text: format!("the goal is too large for one commit; handing it to `{command}`") });
        let mut spec = Spec {
            stdin: Some(goal.text.into_bytes()),
            timeout: budget::time_left(session),
            ..Spec::shell(command, &session.settings.root)
        };
        spec.env("AGENTIC_RUN_ID", &session.run.id)
            .env("AGENTIC_TASK", &workspace.task().title)
            .env("AGENTIC_GOAL_FILE", session.repository.git.file(PATH));
        let show = |line: &str| {
            workspace.emit(Event::Output { kind: OutputKind::Gate, text: session.secrets.mask(line).into_owned() })
        };
        let captured = session.host().capture(&spec, show).await?;
        if matches!(captured.end, process::End::Exited(NOT_FOUND)) {
            workspace.warn(format!("`{command}` is not available, so the goal goes in stages"));
            return Ok(None);
        }
        if !captured.end.succeeded() {
            let message =
                format!("`{command}` {}:\n{}", captured.end.words(), clip_start(captured.output.trim(), 1500));
            return Err(Halt::needs_person(message.trim_end())
                .hint("mend `goal.delegate` or remove it, and run `agentic-loop goal`")
                .into());
        }
        rollback::park(workspace, "the goal was delegated").await?;
        if session.repository.git.file(PATH).exists() {
            session.info(format!("the goal file is now {}", session.repository.keep_copy(PATH)?.display()));
        }
        self.goal_document.borrow().delete(session)?;
        Ok(Some(format!("`{command}` took the goal over; the loop has not verified its work")))
    }
}

/// The loop runs a criterion's command itself, where the guard does not see it.
fn destructive_check(plan: &GoalPlan) -> Option<String> {
    let criteria = plan.criteria.iter().chain(plan.stages.iter().flat_map(|stage| &stage.criteria));
    criteria.filter_map(|criterion| command_in(criterion)).find_map(|command| {
        let findings = shell_guard::inspect("bash", &serde_json::json!({"command": command}), HashMap::new());
        findings.into_iter().find_map(|finding| match finding.effect {
            Effect::Destroys(what) => Some(format!("the check `{command}` holds {what}")),
            Effect::Writes(_) | Effect::Unlinks(_) => None,
        })
    })
}
