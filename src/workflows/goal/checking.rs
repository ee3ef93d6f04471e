//! The steps that judge: verify and review, and whether a failure is worth another repair.

use anyhow::Result;

use super::context::Goal;
use super::goal_document::PATH;
use super::job::{Job, Stage, Verified};
use super::{hand_off, prompts, working};
use crate::formats::goal_file::{Criterion, command_of};
use crate::formats::plain_text::{clip_start, counted, listed};
use crate::formats::verification::Mark;
use crate::kernel::gate::Gate;
use crate::kernel::judge::assess;
use crate::kernel::judge::assess::Evidence;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::repair::{RepairDecision, RepairPolicy};
use crate::kernel::judge::review::Approval;
use crate::kernel::judge::verify::{Question, Verification};
use crate::kernel::workspace::{Workspace, lifecycle, sealing};
use crate::model::role::{Access, Role};

/// A criterion that the next commit must meet.
pub(super) struct Due {
    pub text: String,
    pub command: Option<String>,
    /// Whether the planner wrote it, and not the user.
    is_proposed: bool,
}

pub(super) fn checks(due: &[Due]) -> Vec<Gate> {
    due.iter().filter_map(|due| Some(Gate::shell("check", due.command.as_ref()?))).collect()
}

pub fn command_in(criterion: &str) -> Option<&str> {
    let is_program = |word: &str| matches!(word, "[" | "[[" | "!" | "cd" | "test") || which::which(word).is_ok();
    command_of(criterion, is_program)
}

/// Returns this stage's criteria in words, then its bare commands. Earlier stages' commands follow,
/// to catch regressions.
pub(super) fn due(goal: &Goal) -> Vec<Due> {
    let file = &goal.document.borrow().file;
    let mut criteria: Vec<&Criterion> = file.due().into_iter().map(|index| &file.criteria[index]).collect();
    criteria.sort_by_key(|criterion| criterion.is_bare_command());
    let is_shipped = |criterion: &&Criterion| criterion.stage.is_some_and(|stage| stage < file.shipped);
    criteria.extend(file.criteria.iter().filter(is_shipped).filter(|it| command_in(&it.text).is_some()));
    let mut due: Vec<Due> = Vec::new();
    for criterion @ Criterion { text, .. } in criteria {
        if due.iter().all(|earlier| earlier.text != *text) {
            let command = command_in(text).map(str::to_owned);
            due.push(Due { text: text.clone(), command, is_proposed: file.is_proposed(criterion) });
        }
    }
    due
}

/// A verdict lapses when the files change or a criterion is added.
pub(super) async fn still_holds(goal: &Goal, workspace: &mut Workspace, verified: &Verified) -> Result<bool> {
    Ok(sealing::key(workspace).await? == verified.key
        && due(goal).iter().all(|due| verified.criteria.contains(&due.text)))
}

pub(super) async fn verify(goal: &Goal, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
    let due = due(goal);
    if due.is_empty() {
        return Ok(Stage::Plan);
    }
    lifecycle::rebase(workspace).await?;
    let criteria: Vec<String> = due.iter().map(|due| due.text.clone()).collect();
    let evidence =
        assess::gather_evidence(&goal.pool.runner, workspace, &Gate::all(&goal.session), &checks(&due)).await?;
    let prompt = prompts::verifier(&goal.document.borrow(), &evidence);
    let call = goal.call(workspace, Role::Verifier, Access::Inspect, prompt).await?;
    let mut verification =
        assess::verify(workspace, &Question { call, criteria: &criteria, needs_eval: false }).await?;
    apply_command_results(&mut verification, &due, &evidence);
    workspace.emit(verification.event());
    tick_criteria(goal, &verification)?;

    let mut failures = verification.lines(&[Mark::Fail]);
    failures.extend(evidence.rejection.iter().map(Rejection::account));
    if !failures.is_empty() {
        return after_failure(goal, workspace, job, failures, verification.count(Mark::Pass)).await;
    }
    let open = verification.lines(&[Mark::Inconclusive, Mark::Human]);
    if !open.is_empty() {
        job.failed.push(open);
        let advice = format!("make it checkable in {PATH}, best with a command, or check it yourself and remove it");
        return hand_off::to_person(workspace, job, Stage::Verify, "a criterion is inconclusive".into(), &advice).await;
    }
    Ok(Stage::Review(Verified { key: evidence.key, criteria, evidence: verification.lines(&[Mark::Pass]) }))
}

/// Where the loop ran a criterion's command, the result outranks what the verifier says, for better or worse.
///
/// The planner's own command may check nothing, so its success does not outrank a `FAIL`.
fn apply_command_results(verification: &mut Verification, due: &[Due], evidence: &Evidence) {
    let with_command = verification.judged.iter_mut().zip(due).filter(|(_, due)| due.command.is_some());
    for ((judged, due), result) in with_command.zip(&evidence.commands) {
        if result.passed && due.is_proposed && judged.mark == Mark::Fail {
            continue;
        }
        if result.passed {
            judged.mark = Mark::Pass;
            judged.evidence = "the loop ran the command, and it succeeded".into();
        } else {
            let output = clip_start(result.output.trim(), 4000);
            judged.mark = Mark::Fail;
            judged.evidence = format!("the loop ran the command, and it failed\n{output}");
        }
    }
}

/// Records the verdicts in the goal file. A criterion that was not judged keeps its mark.
fn tick_criteria(goal: &Goal, verification: &Verification) -> Result<()> {
    goal.document.borrow_mut().update(&goal.session, |file| {
        for criterion in &mut file.criteria {
            if let Some(judged) = verification.judged.iter().find(|judged| judged.criterion == criterion.text) {
                criterion.is_ticked = judged.mark == Mark::Pass;
            }
        }
    })
}

pub(super) async fn review(goal: &Goal, workspace: &mut Workspace, job: &mut Job, verified: Verified) -> Result<Stage> {
    if !still_holds(goal, workspace, &verified).await? {
        return Ok(Stage::Verify);
    }
    let patch = sealing::patch(workspace).await?;
    let prompt = prompts::reviewer(&goal.document.borrow(), job, &verified.evidence, &patch);
    let call = goal.call(workspace, Role::Reviewer, Access::ReadOnly, prompt).await?;
    let review = assess::review(workspace, &call, Approval::NoMajorFinding).await?;
    if review.passes(Approval::NoMajorFinding) {
        return Ok(Stage::Ship(verified));
    }
    let gap = if !review.changed.is_empty() {
        review.summary()
    } else if review.was_unable() {
        format!("the reviewer was unable to review: {}", listed(review.lines()))
    } else {
        let findings = [review.summary()].into_iter().chain(review.lines());
        return after_failure(goal, workspace, job, findings.collect(), verified.criteria.len()).await;
    };
    job.failed.push(vec![gap]);
    let advice = "have it reviewed again, perhaps by another `roles.reviewer`";
    hand_off::to_person(workspace, job, Stage::Review(verified), "the work has no review".into(), advice).await
}

pub(super) async fn after_failure(
    goal: &Goal,
    workspace: &mut Workspace,
    job: &mut Job,
    failures: Vec<String>,
    passing: usize,
) -> Result<Stage> {
    let idle_repairs = job.stagnation.observe(passing, &failures);
    job.failed.push(failures);
    let policy = RepairPolicy { most_repairs: working::most_repairs(goal), most_idle_repairs: Some(2) };
    let why = match policy.decide(job.failed.repairs(), idle_repairs) {
        RepairDecision::Repair => return Ok(Stage::Repair),
        RepairDecision::Stagnant => {
            "stagnation: two repairs in a row left the same failure, and no more criteria pass".into()
        }
        RepairDecision::UsedUp => format!("the goal is not met after {}", counted(job.failed.repairs(), "repair")),
    };
    let tell = workspace.session().settings.command_line().command("tell", &["TEXT"]);
    let advice = format!("change the goal or its criteria in {PATH}, send a hint with `{tell}`, or let it try again");
    hand_off::to_person(workspace, job, Stage::Verify, why, &advice).await
}
