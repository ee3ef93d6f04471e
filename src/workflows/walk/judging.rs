//! Gathers the evidence on a task's work, and has the verifier and the reviewer judge it.

use anyhow::Result;

use super::context::Walk;
use super::decision::{APPROVAL, Verdicts};
use super::{prompts, protect_plan};
use crate::formats::plain_text::listed;
use crate::formats::plan::PlanTask;
use crate::kernel::gate::Gate;
use crate::kernel::gate::execution::failure_of;
use crate::kernel::judge::assess;
use crate::kernel::judge::assess::Evidence;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::verify::Question;
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::agents::call_for;
use crate::model::role::{Access, Role};

/// The reviewer is also shown `summary`, the implementer's own account.
pub(super) async fn judge(walk: &Walk, workspace: &mut Workspace, task: &PlanTask, summary: &str) -> Result<Verdicts> {
    let plan = &walk.options.plan;
    let commands: Vec<Gate> = task.commands.iter().map(|command| Gate::shell("verification", command)).collect();
    let gates = Gate::all(&walk.session);
    let mut evidence = assess::gather_evidence(&walk.pool.runner, workspace, &gates, &commands).await?;
    let failed = evidence.commands.iter().position(|run| !run.passed && task.binding_commands.contains(&run.command));
    if let Some(index) = failed.filter(|_| evidence.rejection.is_none()) {
        let needed = [&gates[..], &commands[index..=index]].concat();
        if walk.pool.bring_files_for(workspace, &needed, "a verification command").await? {
            evidence = assess::gather_evidence(&walk.pool.runner, workspace, &gates, &commands).await?;
        }
    }
    let checks = apply_command_results(workspace, task, &mut evidence);
    let question = Question {
        call: call_for(workspace, Role::Verifier, Access::Inspect, prompts::verifier(plan, task, &evidence)).await?,
        criteria: &task.criteria,
        needs_eval: task.has_eval_criteria,
    };
    let prompt = prompts::reviewer(plan, task, summary, &evidence);
    let reviewer = call_for(workspace, Role::Reviewer, Access::ReadOnly, prompt).await?;
    let review_turn = (walk.session.settings.walk.serial_reviews == Some(true)).then_some(&walk.reviewing);
    let both = async |workspace: &mut Workspace| {
        assess::verify_and_review(workspace, &question, &reviewer, APPROVAL, review_turn).await
    };
    let ((mut verification, review), put_back) = protect_plan::during(walk, workspace, both).await?;
    verification.void_if_changed(&put_back);
    workspace.emit(verification.event());
    if review.was_unable() {
        workspace.warn(format!("{}: the reviewer was unable to review: {}", task.id, listed(review.lines())));
    }
    Ok(Verdicts { key: evidence.key, verification, review, rejection: evidence.rejection, checks })
}

/// Rejects the work if a binding Verification command failed. Returns the binding commands that passed, which
/// run again when the work lands.
fn apply_command_results(workspace: &Workspace, task: &PlanTask, evidence: &mut Evidence) -> Vec<String> {
    let mut checks = Vec::new();
    for (command, run) in task.commands.iter().zip(&evidence.commands) {
        let is_binding = task.binding_commands.contains(command);
        if !run.passed {
            workspace.warn(format!("{}: the verification command `{command}` failed", task.id));
        }
        if is_binding && run.passed {
            checks.push(command.clone());
        } else if is_binding && !run.passed && run.has_run {
            evidence.rejection.get_or_insert(Rejection::Red(failure_of("verification", None, run.clone())));
        }
    }
    checks
}
