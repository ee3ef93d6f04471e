//! One task: implement, judge, and then commit, try again or stop.

use anyhow::{Context, Result};

use super::context::Walk;
use super::decision::{Clearance, Decision, Verdicts, decide};
use super::job::{Job, Stage};
use super::record::Record;
use super::{judging, preflight, progress, prompts, protect_plan, until, work_log};
use crate::formats::plain_text::{clip_start, counted, one_line};
use crate::formats::plan;
use crate::formats::plan::PlanTask;
use crate::kernel::gate::Gate;
use crate::kernel::judge::implement::{FailurePolicy, earlier_edits, implement};
use crate::kernel::judge::red_branch::is_excused;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::repair::{RepairDecision, RepairPolicy};
use crate::kernel::landing::message::Message;
use crate::kernel::landing::{Landing, LandingOutcome, Redo, Resolution};
use crate::kernel::session::driver::{Next, drive};
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::sealing::has_work;
use crate::kernel::workspace::{Workspace, ready_made, rollback, sealing};
use crate::model::event::Event;
use crate::model::halt::{Halt, HaltKind};
use crate::model::role::{Access, Role};
use crate::model::workflow::Workflow;

/// Each repair is a fresh implementer, who may succeed where the last changed nothing.
const REPAIRS: RepairPolicy = RepairPolicy { most_repairs: 3, most_idle_repairs: None };

pub(super) async fn work(walk: &Walk, workspace: &mut Workspace) -> Result<()> {
    let job = take_up(walk, workspace).await?;
    drive(workspace, job, async |workspace, mut job| {
        job.stage = match job.stage.clone() {
            Stage::Implement => call_implementer(walk, workspace, &mut job).await?,
            Stage::Judge => {
                let verdicts = judging::judge(walk, workspace, &job.task, &job.summary).await?;
                act_on(walk, workspace, &mut job, verdicts, Clearance::NotGiven).await?
            }
            Stage::Shown(verdicts) if verdicts.key != sealing::key(workspace).await? => Stage::Judge,
            Stage::Shown(verdicts) => {
                let clearance =
                    if preflight::is_cleared(walk, &job.task) { Clearance::Given } else { Clearance::NotGiven };
                act_on(walk, workspace, &mut job, *verdicts, clearance).await?
            }
            Stage::Retry => retry(walk, workspace, &job).await?,
            Stage::Land(record) => match land(walk, workspace, &mut job, &record).await? {
                Some(stage) => stage,
                None => return finish(walk, workspace, &job.task).await.map(Next::Done),
            },
        };
        Ok(Next::Go(job))
    })
    .await
}

/// A task that was reworded since it was begun starts its attempts again, with the work so far.
async fn take_up(walk: &Walk, workspace: &mut Workspace) -> Result<Job> {
    let task = walk.route.borrow().ahead().find(|task| workspace.task().id.as_ref() == Some(&task.id)).cloned();
    let task = task.context("the task has left the plan")?;
    progress::enter_phase(walk, &task);
    workspace.announce_start(walk.route.borrow().ahead().count());
    let begun = workspace.stage::<Job>()?.filter(|job| job.is_landing() || job.task.text == task.text);
    Ok(begun.unwrap_or(Job { task, ..Job::default() }))
}

async fn call_implementer(walk: &Walk, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
    let earlier = earlier_edits(workspace).await?.map_or(String::new(), |paths| {
        format!("An earlier attempt's edits are still in the tree: {paths}. Carry on from there.")
    });
    let draft = if job.failed.count() == 0 { ready_made::take_up_draft(workspace).await? } else { None };
    let earlier = draft.unwrap_or(earlier);
    let prompt = prompts::implementer(walk, &job.task, job.failed.last(), &earlier);
    let call = call_for(workspace, Role::Executor, Access::Full, prompt).await?;
    let step = async |workspace: &mut Workspace| implement(workspace, &call, FailurePolicy::OutageOrDenial).await;
    let (outcome, _put_back) = protect_plan::during(walk, workspace, step).await?;
    match outcome {
        Ok(reply) => job.summary = clip_start(reply.text.trim(), 6000).into_owned(),
        Err(failure) => {
            job.failed.push(vec![format!("the implementer stopped ({}): {}", failure.kind.words(), failure.message)]);
            return Ok(Stage::Retry);
        }
    }
    if let Some(question) = workspace.assignment.remarks.question.take() {
        return stop_for_question(workspace, job, &question).await;
    }
    if workspace.assignment.remarks.no_change.is_none() && !has_work(workspace).await? {
        job.failed.push(vec!["the implementer changed nothing and gave no `NO CHANGE:`".into()]);
        return Ok(Stage::Retry);
    }
    Ok(Stage::Judge)
}

async fn stop_for_question(workspace: &mut Workspace, job: &Job, question: &str) -> Result<Stage> {
    escalate(workspace, job, format!("has a question: {question}")).await
}

async fn act_on(
    walk: &Walk,
    workspace: &mut Workspace,
    job: &mut Job,
    verdicts: Verdicts,
    clearance: Clearance,
) -> Result<Stage> {
    if let Some(rejection @ Rejection::UserFiles(_)) = &verdicts.rejection {
        return escalate(workspace, job, format!("cannot land: {}", rejection.summary())).await;
    }
    match decide(&verdicts, clearance) {
        Decision::Stop(why) => escalate(workspace, job, why).await,
        Decision::AskPerson(items) => ask_person(workspace, job, verdicts, &items).await,
        Decision::Retry(items) => {
            job.failed.push(items);
            Ok(Stage::Retry)
        }
        Decision::Commit => {
            Ok(Stage::Land(Record::new(&walk.session, walk.options.until.as_deref(), &job.task, &verdicts)))
        }
    }
}

/// Stops the walk so that a person can judge `items`. The verdicts are kept for the walk that clears the gate.
async fn ask_person(workspace: &mut Workspace, job: &Job, verdicts: Verdicts, items: &[String]) -> Result<Stage> {
    // The user cannot see into a private repository, so work there is parked where git can show it.
    let parked = if workspace.is_private() { rollback::park(workspace, "waits for a person").await? } else { None };
    let place = match parked {
        Some(parked) => format!("at `git show {}`", parked.reference),
        None => "in the working tree".into(),
    };
    let message = format!("{} needs a person's judgement:\n{}\nThe work is {place}.", job.task.id, items.join("\n"));
    workspace.keep_stage(&Job { stage: Stage::Shown(verdicts.into()), ..job.clone() })?;
    Err(Halt::needs_person(message).hint(preflight::clear_advice(workspace.session(), &job.task)).into())
}

async fn retry(walk: &Walk, workspace: &mut Workspace, job: &Job) -> Result<Stage> {
    if let Some(met) = until::evaluate(walk, workspace).await? {
        workspace.keep_stage(&Job { stage: Stage::Implement, ..job.clone() })?;
        return Err(met.into());
    }
    if REPAIRS.decide(job.failed.repairs(), 0) == RepairDecision::Repair {
        return Ok(Stage::Implement);
    }
    let why = format!("failed after {}.\n{}", counted(job.failed.count(), "attempt"), job.failed.account());
    escalate(workspace, job, why).await
}

/// Parks the work and stops the walk. The task stays in hand, so that the next walk begins with it.
async fn escalate(workspace: &mut Workspace, job: &Job, why: String) -> Result<Stage> {
    let parked = rollback::park(workspace, "the walk stopped").await?;
    workspace.keep_stage(&Job { task: job.task.clone(), ..Job::default() })?;
    rollback::restore(workspace).await?;
    let draft = parked.as_ref().map(|parked| parked.reference.clone());
    workspace.emit(Event::TaskStopped { reason: format!("{} {}", job.task.id, why.trim_end()), draft });
    let recover = parked.map_or(String::new(), |parked| format!(" `{}` brings the work back.", parked.recover()));
    let id = &job.task.id;
    let why = why.trim_end();
    let message =
        format!("{id} {why}\nYou must decide whether to change the task, do it yourself, or try again.{recover}");
    let command_line = workspace.session().settings.command_line();
    let (answer, again) = (command_line.on_task("answer", id), command_line.again(Workflow::Walk, &[]));
    Err(Halt::needs_person(message).hint(format!("decide or `{answer}`, then walk again: `{again}`")).into())
}

/// Returns the stage to go back to, or `None` once the work has landed.
async fn land(walk: &Walk, workspace: &mut Workspace, job: &mut Job, record: &Record) -> Result<Option<Stage>> {
    if !workspace.has_landed() && sealing::key(workspace).await? != record.key {
        return Ok(Some(Stage::Judge));
    }
    let edit = |path: &str, text: &str| match path {
        work_log::PATH => work_log::with_line(text, &record.log_line, walk.session.settings.lints_markdown),
        _ => plan::mark_done(text, &job.task),
    };
    let message = || Message { task_id: Some(job.task.id.clone()), ..Message::new(&record.message, &job.task.title) };
    let mut gates = Gate::all(&walk.session);
    // These have passed on the judged tree, so they run again only if the work lands on another.
    gates.extend(record.checks.iter().map(|command| Gate::shell("verification", command)));
    let landing = Landing { rewrite: &edit, tasks: 1, ..Landing::new(&gates, &message) };
    let LandingOutcome::Rejected(rejection) = walk.pool.lander.land(workspace, &landing).await? else {
        return Ok(None);
    };
    match rejection {
        Rejection::UserFiles(_) => Err(Halt { kind: HaltKind::NeedsPerson, ..rejection.halt() }.into()),
        Rejection::Red(_) if is_excused(&walk.pool.runner, workspace, &gates, &rejection).await? => {
            Ok(Some(Stage::Land(record.clone())))
        }
        Rejection::Conflict(_) => {
            let restart = |job: &mut Job, whereabouts: &str| {
                job.failed.push(vec![rejection.account(), whereabouts.to_owned()]);
                job.stage = Stage::Retry;
            };
            match walk.pool.lander.resolve(workspace, Redo::Alone, None, job, restart).await? {
                Resolution::Merged => Ok(Some(Stage::Judge)),
                Resolution::Asked(question) => stop_for_question(workspace, job, &question).await.map(Some),
                Resolution::BegunAgain => Ok(Some(Stage::Retry)),
            }
        }
        _ => {
            job.failed.push(vec![rejection.account()]);
            Ok(Some(Stage::Retry))
        }
    }
}

/// The task is done whatever becomes of the evaluator, whose trouble only stops the next.
async fn finish(walk: &Walk, workspace: &mut Workspace, task: &PlanTask) -> Result<()> {
    walk.route.borrow_mut().finish(&task.id);
    let (done, all) = walk.route.borrow().progress();
    walk.say(format!("{} done — {}. Progress: {done}/{all}.", task.id, one_line(&task.title).trim_end_matches('.')));
    match until::evaluate(walk, workspace).await {
        Ok(None) => {}
        Ok(Some(met)) => *walk.stop.borrow_mut() = Some(met),
        Err(error) => *walk.stop.borrow_mut() = Some(Halt::of(&error)),
    }
    Ok(())
}
