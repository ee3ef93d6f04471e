//! What becomes of a goal that is too large for one commit: a delegate takes it over, or it goes in stages.

use anyhow::Result;

use super::context::Goal;
use super::goal_document::PATH;
use super::job::{End, Job, Stage};
use super::{hand_off, planning};
use crate::formats::goal_plan::{GoalPlan, ProposedStage};
use crate::formats::plain_text::{clip, clip_start};
use crate::host::process;
use crate::host::process::Spec;
use crate::kernel::judge::repair::{Attempts, Stagnation};
use crate::kernel::session::budget;
use crate::kernel::session::driver::Next;
use crate::kernel::workspace::{Workspace, rollback};
use crate::model::event::{Event, OutputKind};
use crate::model::halt::Halt;

/// The shell's exit code for a program that it cannot find.
const NOT_FOUND: i32 = 127;

/// Hands a coarse goal to the delegate, or else writes its stages into the goal file.
pub(super) async fn split(
    goal: &Goal,
    workspace: &mut Workspace,
    job: &mut Job,
    proposal: Option<GoalPlan>,
) -> Result<Next<Stage, End>> {
    if let Some(reason) = delegate(goal, workspace).await? {
        return Ok(Next::Done(End::Closed(reason)));
    }
    let has_stages = !goal.document.borrow().file.stages.is_empty();
    let mut stages = match proposal {
        _ if has_stages => Vec::new(),
        Some(plan) => plan.stages,
        None => planning::ask_planner(goal, workspace, job).await?.stages,
    };
    let mut document = goal.document.borrow_mut();
    if stages.is_empty() && !has_stages {
        // The user asked for stages and the planner saw none, so each criterion becomes a stage.
        let alone = |text: &String| ProposedStage { title: clip(text, 60).into_owned(), criteria: vec![text.clone()] };
        stages = document.file.criteria.iter().map(|criterion| alone(&criterion.text)).collect();
    }
    document.file.needs_upgrade = false;
    document.propose(&goal.session, |document| {
        for (stage, number) in stages.iter().zip(1..) {
            document.add_section(&format!("Stage {number}: {}", stage.title), &stage.criteria)?;
        }
        Ok(())
    })?;
    job.failed = Attempts::default();
    job.stagnation = Stagnation::default();
    Ok(Next::Go(Stage::Plan))
}

/// Returns why the run ends, if `goal.delegate` has taken the goal over.
async fn delegate(goal: &Goal, workspace: &mut Workspace) -> Result<Option<String>> {
    let session = &goal.session;
    let goal_text = goal.document.borrow().file.text.clone();
    let Some(command) = session.settings.goal.delegate.as_deref().filter(|it| !it.trim().is_empty()) else {
        return Ok(None);
    };
    if session.settings.sandbox.is_on {
        workspace
            .warn(format!("`{command}` would work in your checkout, outside the sandbox, so the goal goes in stages"));
        return Ok(None);
    }
    workspace.emit(Event::Info { text: format!("the goal is too large for one commit; handing it to `{command}`") });
    let mut spec = Spec {
        stdin: Some(goal_text.into_bytes()),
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
        let message = format!("`{command}` {}:\n{}", captured.end.words(), clip_start(captured.output.trim(), 1500));
        return Err(Halt::needs_person(message.trim_end())
            .hint(format!("mend `goal.delegate` or remove it, and run `{}`", hand_off::command(session, &[])))
            .into());
    }
    rollback::park(workspace, "the goal was delegated").await?;
    if session.repository.git.file(PATH).exists() {
        session.info(format!("the goal file is now {}", session.repository.keep_copy(PATH)?.display()));
    }
    goal.document.borrow().delete(session)?;
    Ok(Some(format!("`{command}` took the goal over; the loop has not verified its work")))
}
