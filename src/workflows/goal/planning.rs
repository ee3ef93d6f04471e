//! The steps before any work: discovery and the plan.

use std::collections::HashMap;

use anyhow::Result;

use super::checking::command_in;
use super::context::Goal;
use super::goal_document::PATH;
use super::job::{Job, Stage};
use super::{hand_off, prompts};
use crate::formats::goal_file::GoalFile;
use crate::formats::goal_plan::GoalPlan;
use crate::formats::plain_text::{clip, clip_start};
use crate::git::drops;
use crate::guard;
use crate::guard::Effect;
use crate::kernel::agent;
use crate::kernel::agent::ask::ask;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::gate::Gate;
use crate::kernel::gate::passes::CachePolicy;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::{briefing, red_branch};
use crate::kernel::session::recap::recap;
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::agents::with_readers;
use crate::model::halt::Halt;
use crate::model::role::{Access, Role};
use crate::model::workflow::Workflow;

const SAMPLE: &str = r#"{"criteria": [<text>], "stop": <text>,
 "steps": [{"action": <text>, "scope": [<path>], "preconditions": <text>, "expected": <text>, "validation": <text>,
   "rollback": <text>, "risk": <text>, "agent": <the role that does it>, "optional": <true or false>,
   "authority": <"none", "deployment", "credentials" or "destruction">}]}"#;
const EARLIER_RUNS: usize = 3;

pub(super) async fn discover(goal: &Goal, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
    let failure =
        red_branch::examine(&goal.pool.runner, workspace, &Gate::all(&goal.session), CachePolicy::Any).await?;
    let gates = match failure {
        Some(failure) => Rejection::Red(failure).account(),
        None if goal.session.settings.checks.is_empty() => "The project has none.".into(),
        None if goal.session.ledger().quality_is_advisory => "The quality gate fails. The others pass.".into(),
        None => "None fails.".into(),
    };
    let prompt = prompts::discoverer(goal, &gates, &earlier_attempts(goal)?);
    let call = goal.call(workspace, Role::Discoverer, Access::ReadOnly, prompt).await?;
    let answer = with_readers(workspace, async |session| agent::call(session, &call).await).await?.result;
    let reply = answer.outcome.map_err(|failure| failure.halt(Role::Discoverer))?;
    job.discovery = clip(reply.text.trim(), 20_000).into_owned();
    Ok(Stage::Plan)
}

fn earlier_attempts(goal: &Goal) -> Result<String> {
    let runs = goal.session.repository.store.runs()?;
    let recent = runs.iter().filter(|run| run.checkpoint.workflow == Workflow::Goal).take(EARLIER_RUNS + 1);
    let mut recaps = recent.map(|run| recap(&run.folder)).collect::<Result<Vec<_>>>()?;
    recaps.reverse();
    Ok(clip_start(&recaps.join("\n"), 8000).into_owned())
}

pub(super) async fn plan(goal: &Goal, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
    let plan = ask_planner(goal, workspace, job).await?;
    if !plan.stages.is_empty() {
        return Ok(Stage::Split(Some(plan)));
    }
    job.plan = plan;
    Ok(Stage::Execute)
}

/// Adds the planner's criteria to the goal file if the user gave none in words.
pub(super) async fn ask_planner(goal: &Goal, workspace: &mut Workspace, job: &Job) -> Result<GoalPlan> {
    let file = goal.document.borrow().file.clone();
    let proposes_criteria = file.due().iter().all(|index| file.criteria[*index].is_bare_command());
    let dropped = drops::in_force(workspace.checkout.git(), &workspace.assignment.base).await?;
    let prompt = briefing::with_drops(prompts::planner(goal, job, proposes_criteria), &goal.session, &dropped).await?;
    let plan = call_planner(goal, workspace, &file, prompt).await?;
    let mut document = goal.document.borrow_mut();
    document.refresh(&goal.session)?;
    if proposes_criteria {
        document.propose(&goal.session, |document| document.add_criteria_to_stage(&plan.criteria))?;
    }
    Ok(plan)
}

async fn call_planner(goal: &Goal, workspace: &mut Workspace, file: &GoalFile, prompt: Prompt) -> Result<GoalPlan> {
    let call = goal.call(workspace, Role::Planner, Access::ReadOnly, prompt).await?;
    let check = |plan: &GoalPlan| check_plan(file, plan);
    let asked = with_readers(workspace, async |session| ask(session, &call, SAMPLE, check).await).await?.result;
    if let Err(failure) = &asked.answer.outcome {
        return Err(failure.halt(Role::Planner).into());
    }
    let plan = asked.data.map_err(|problem| {
        let again = hand_off::command(workspace.session(), &[]);
        Halt::needs_person(format!("the planner gave no usable plan in two tries: {problem}"))
            .hint(format!("make the goal in {PATH} more concrete, or try again with `{again}`"))
    })?;
    Ok(without_nested_stages(file, plan))
}

/// A goal that has stages already is not split again.
fn without_nested_stages(file: &GoalFile, mut plan: GoalPlan) -> GoalPlan {
    if !file.stages.is_empty() {
        plan.stages.clear();
    }
    plan
}

/// The error is shown to the planner, which then gets another try.
fn check_plan(file: &GoalFile, plan: &GoalPlan) -> Result<(), String> {
    let plan = without_nested_stages(file, plan.clone());
    let needs_criteria = file.due().is_empty();
    match plan.flaw(needs_criteria).or_else(|| destructive_check(&plan)) {
        Some(flaw) => Err(format!("the plan is refused: {flaw}")),
        None => Ok(()),
    }
}

/// The loop runs a criterion's command itself, where the guard does not see it.
fn destructive_check(plan: &GoalPlan) -> Option<String> {
    let criteria = plan.criteria.iter().chain(plan.stages.iter().flat_map(|stage| &stage.criteria));
    for command in criteria.filter_map(|criterion| command_in(criterion)) {
        for finding in guard::inspect("bash", &serde_json::json!({"command": command}), HashMap::new()) {
            match finding.effect {
                Effect::Destroys(what) => return Some(format!("the check `{command}` holds {what}")),
                Effect::Writes(_) | Effect::Unlinks(_) => {}
            }
        }
    }
    None
}
