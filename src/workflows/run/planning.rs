//! The planner's turn.

use anyhow::Result;

use super::context::Run;
use super::prompts::Aim;
use super::state::{Mode, Stage, State, falls_on};
use super::{chores, claim, dropped, focus, landed, planner_question, prompts};
use crate::engines;
use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit::Comparison;
use crate::formats::document::Document;
use crate::formats::plain_text::{counted, listed};
use crate::formats::reply;
use crate::kernel::agent;
use crate::kernel::agent::call::Call;
use crate::kernel::judge::briefing;
use crate::kernel::pool::network;
use crate::kernel::session::budget;
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::agents::{Reading, with_readers};
use crate::kernel::workspace::{Workspace, rollback};
use crate::model::halt::Halt;
use crate::model::outcome::Outcome;
use crate::model::role::{Access, Role};
use crate::model::task::Task;

const PLANNING: &str = "Plan";

/// Calls the planner if the backlog needs it. Among shards, only the first one plans.
pub(super) async fn plan(run: &Run, state: &mut State) -> Result<Stage> {
    let settings = &run.session.settings;
    let is_planner_only = state.mode == Mode::PlannerOnly;
    // The waiting tasks were not planned with this run's focus in mind.
    let is_stated = settings.focus.is_some() || !run.pool.checkout.branch.is_own;
    let has_new_focus = state.iteration == 1 && run.session.ledger().focus.is_some() && is_stated;
    let is_needed = is_planner_only
        || has_new_focus
        || state.is_planning_forced
        || !settings.backlog.skips_planner
        || run.open_tasks().await? == 0
        || planner_question::is_answered(&Backlog::parse(&run.backlog_text().await?));
    let is_our_turn = is_planner_only || settings.shard.is_none_or(|shard| shard.number == 1);
    let was_interrupted = run.pool.pending().iter().any(|assignment| assignment.task.is_same(&Task::chore(PLANNING)));
    if is_needed && !is_planner_only {
        budget::check_tasks(&run.session, 0)?;
    }
    if (is_needed && is_our_turn) || was_interrupted {
        if !is_planner_only {
            run.rehearse().await?;
        }
        let planning = async |workspace: &mut Workspace| {
            discard_interrupted_plan(workspace).await?;
            let added = if is_needed { call_planner(run, workspace, state).await? } else { None };
            if !is_planner_only && (added.is_some() || was_interrupted) {
                commit_plan(run, workspace, added).await?;
            }
            Ok(added.unwrap_or(0))
        };
        let added = run.pool.work(Task::chore(PLANNING), run.is_verified() && !is_planner_only, planning).await?;
        if is_planner_only {
            return Ok(Stage::Close(format!("the planner added {}", counted(added, "task"))));
        }
    }
    state.has_planned = is_needed && (is_our_turn || state.is_planning_forced);
    Ok(Stage::Baseline)
}

/// A planner may change only the backlog, so whatever else an interrupted one left is parked.
async fn discard_interrupted_plan(workspace: &mut Workspace) -> Result<()> {
    if workspace.is_adopted() {
        rollback::give_up(workspace, "changes by the planner").await?;
    }
    Ok(())
}

async fn commit_plan(run: &Run, workspace: &mut Workspace, added: Option<usize>) -> Result<()> {
    let subject = match added {
        Some(added) => format!("plan: {} added", counted(added, "task")),
        None => "plan".into(),
    };
    chores::commit(run, workspace, &subject).await
}

/// Returns how many tasks the planner added, or `None` if it left the backlog as it was.
async fn call_planner(run: &Run, workspace: &mut Workspace, state: &mut State) -> Result<Option<usize>> {
    let before = claim::remember_backlog(run, workspace).await?;
    run.check_outside_tasks(&before.text)?;
    network::close_if_due(&run.pool.checkout).await?;
    let outcome = ask_for_tasks(run, workspace, &before, state).await?;
    let after = claim::take_edits(run, workspace, &before, Role::Planner).await?;
    let planned = Comparison::new(&before.text, &after.text);
    let added = planned.added().count() - dropped::remove_planned(run, &planned).await?;
    match &outcome {
        Err(failure) if added == 0 => return Err(failure.halt(Role::Planner).into()),
        Ok(reply) if after == before => refuse_denied_edit(run, &reply.denied_tools)?,
        _ => {}
    }
    run.session.info(format!("the planner added {}", counted(added, "task")));
    let said = outcome.map(|reply| run.session.secrets.mask(&reply.text).into_owned()).unwrap_or_default();
    if let Some(question) = reply::question(&said) {
        planner_question::ask(run, &question, &workspace.assignment.step).await?;
        state.has_asked = true;
    } else if let Some(evidence) = reply::met(&said).filter(|_| added == 0 && run.session.ledger().focus.is_some()) {
        focus::meet(run, &evidence).await?;
    }
    Ok((after.text != before.text || state.has_asked).then_some(added))
}

/// The planner may change only the backlog. Its other changes are undone.
async fn ask_for_tasks(run: &Run, workspace: &mut Workspace, before: &Document, state: &State) -> Result<Outcome> {
    let base = &workspace.assignment.base;
    let aim = if run.session.ledger().focus.is_some() {
        Aim::Focus { landed: landed::account(run, base).await?, was_idle: state.idle_rounds > 0 }
    } else if falls_on(state.iteration, run.session.settings.cadence.refactor_every) {
        Aim::Upkeep
    } else {
        Aim::Open
    };
    let prompt = prompts::planner(&run.session, &aim, &workspace.checkout.git().subjects(base, 15).await?)?;
    let prompt = briefing::with_drops(prompt, &run.session, &run.dropped).await?;
    let file = workspace.git()?.file(run.backlog_path());
    let has_added =
        || claim::read(&file).is_some_and(|now| Comparison::new(&before.text, &now.text).added().next().is_some());
    let call = Call {
        role_prompt: Some(&run.role_prompts.0.planner),
        takes_instructions: true,
        is_settled: Some(&has_added),
        ..call_for(workspace, Role::Planner, Access::Backlog, prompt).await?
    };
    let Reading { result: answer, changed: strayed } =
        with_readers(workspace, async |session| agent::call(session, &call).await).await?;
    if !strayed.is_empty() {
        workspace.warn(format!("the planner changed {}; that was parked and undone", listed(strayed)));
    }
    Ok(answer.outcome)
}

/// A planner that may not edit would add nothing in every iteration, so the run ends.
fn refuse_denied_edit(run: &Run, denied_tools: &[String]) -> Result<(), Halt> {
    let is_editing_tool = |tool: &String| matches!(tool.to_lowercase().as_str(), "edit" | "write");
    if !denied_tools.iter().any(is_editing_tool) {
        return Ok(());
    }
    let message = format!("the planner was denied {} and added nothing", listed(denied_tools));
    let engine = run.session.settings.agents.choice(Role::Planner).engine;
    let place = match engines::engine(engine).planner_tools_key() {
        Some(key) => format!("`{key}` or {engine}'s own settings"),
        None => format!("the permissions in {engine}'s own settings"),
    };
    let hint = format!("allow it to edit {}, in {place}", run.backlog_path());
    Err(Halt::failed(message).hint(hint))
}
