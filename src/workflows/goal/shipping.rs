//! Lands verified work on the user's branch, and records in the goal file that the stage has shipped.

use anyhow::Result;

use super::context::Goal;
use super::job::{End, Job, Stage, Verified};
use super::{checking, hand_off};
use crate::formats::plain_text::{clip, one_line};
use crate::kernel::gate::Gate;
use crate::kernel::judge::red_branch::is_excused;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::repair::Attempts;
use crate::kernel::landing::message::Message;
use crate::kernel::landing::{Landing, LandingOutcome, Redo, Resolution};
use crate::kernel::session::driver::Next;
use crate::kernel::workspace::Workspace;

/// This is safe to repeat: landing is, and the goal file records which stage has shipped rather than counting up.
pub(super) async fn ship(
    goal: &Goal,
    workspace: &mut Workspace,
    job: &mut Job,
    verified: &Verified,
) -> Result<Next<Stage, End>> {
    let file = goal.document.borrow().file.clone();
    if file.shipped > job.section {
        return Ok(Next::Done(End::Shipped));
    }
    if !workspace.has_landed() && !checking::still_holds(goal, workspace, verified).await? {
        return Ok(Next::Go(Stage::Verify));
    }
    // An instruction that came too late for the last call is still about this goal.
    if !workspace.has_landed() && !workspace.session().store().instructions()?.is_empty() {
        return Ok(Next::Go(Stage::Execute));
    }
    let mut gates = Gate::all(&goal.session);
    // These have passed on the verified tree, so they run again only if the work lands on another.
    gates.extend(checking::checks(&checking::due(goal)));
    let message = || commit_message(goal, verified);
    match goal.pool.lander.land(workspace, &Landing { tasks: 1, ..Landing::new(&gates, &message) }).await? {
        LandingOutcome::Landed if file.is_last_stage() => {
            goal.document.borrow().delete(&goal.session)?;
            Ok(Next::Done(End::Closed(format!("the goal is met: {}", workspace.task().title))))
        }
        LandingOutcome::Landed => {
            goal.document.borrow_mut().update(&goal.session, |file| file.shipped = job.section + 1)?;
            Ok(Next::Done(End::Shipped))
        }
        LandingOutcome::Rejected(rejection) if is_excused(&goal.pool.runner, workspace, &gates, &rejection).await? => {
            Ok(Next::Go(Stage::Ship(verified.clone())))
        }
        LandingOutcome::Rejected(rejection) => {
            after_rejection(goal, workspace, job, verified, &rejection).await.map(Next::Go)
        }
    }
}

async fn after_rejection(
    goal: &Goal,
    workspace: &mut Workspace,
    job: &mut Job,
    verified: &Verified,
    rejection: &Rejection,
) -> Result<Stage> {
    match rejection {
        Rejection::UserFiles(_) => {
            let why = format!("every criterion passes, but {}", rejection.summary());
            job.failed = Attempts::default();
            hand_off::to_person(workspace, job, Stage::Ship(verified.clone()), why, "commit or stash those changes")
                .await
        }
        Rejection::Conflict(_) => {
            let restart = |job: &mut Job, whereabouts: &str| {
                job.failed.push(vec![rejection.account(), whereabouts.to_owned()]);
                job.stage = Stage::Execute;
            };
            match goal.pool.lander.resolve(workspace, Redo::BesideOthers, None, job, restart).await? {
                Resolution::Merged => Ok(Stage::Verify),
                Resolution::Asked(question) => hand_off::with_question(workspace, job, &question).await,
                Resolution::BegunAgain => Ok(Stage::Execute),
            }
        }
        _ => checking::after_failure(goal, workspace, job, vec![rejection.account()], verified.criteria.len()).await,
    }
}

fn commit_message(goal: &Goal, verified: &Verified) -> Message {
    let document = goal.document.borrow();
    let subject = match document.file.stage() {
        Some(stage) => format!("goal, stage {}: {stage}", document.file.shipped + 1),
        None => format!("goal: {}", document.title()),
    };
    let criteria: String = verified.criteria.iter().map(|text| format!("- {}\n", clip(&one_line(text), 400))).collect();
    let prefix = &goal.session.settings.commits.prefix;
    let statement = one_line(&document.file.goal);
    let text = format!("{prefix}: {subject}\n\n{}\n\nVerified:\n{criteria}", clip(&statement, 2000));
    Message::new(text, document.file.stage().map_or(document.title(), |stage| stage.to_string()))
}
