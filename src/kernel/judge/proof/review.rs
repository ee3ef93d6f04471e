//! Asks an independent reviewer one question about flagged work: does the task call for this?

use anyhow::Result;

use super::Doubt;
use crate::formats::pattern;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::judge::assess;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::review::Approval;
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::file_guard::Copies;
use crate::kernel::workspace::{Workspace, sealing};
use crate::model::proof::Finding;
use crate::model::role::{Access, Role};

const NO_TASK: &str = "There is no task: the project's checks were failing, and this is to mend them.";

/// Returns the rejection, or records the approval in the assignment.
pub async fn ask(workspace: &mut Workspace, doubt: &Doubt) -> Result<Option<Rejection>> {
    workspace.info(
        "the work changes earlier tests or loosens a gate; the reviewer is asked whether the task calls for that",
    );
    let patch = sealing::patch(workspace).await?;
    let task = workspace.task();
    let findings = doubt.lines.join("\n");
    // Every review is given the assumptions in a section of their own.
    let replies = workspace.assignment.remarks.replies.join("\n\n");
    let said = pattern!(r"(?m)^\W*ASSUMED\W*:.*\n?").replace_all(&replies, "");
    let prompt = Prompt::new(include_str!("../../../../prompts/roles/proof-reviewer.md"))
        .with_project_rules()
        .section("Task", if task.is_chore() { NO_TASK } else { &task.text })
        .quoted("What the loop found", &findings)
        .quoted("The gate as it was, run on the new code", &doubt.output)
        .quoted("What the agent said", &said)
        .quoted("The change", &patch);
    let call = call_for(workspace, Role::Reviewer, Access::ReadOnly, prompt).await?;
    let within_reach = workspace.checkout.bookkeeping.paths.iter().filter(|_| !workspace.is_private());
    let copies = Copies::take(workspace.session(), within_reach.map(String::as_str))?;
    let review = assess::review(workspace, &call, Approval::NoMajorFinding).await;
    // Text that was added at the end stays, since that is how the user adds a task.
    copies.put_back(workspace.session(), |_, before, now| now.starts_with(before))?;
    let review = review?;
    if review.passes(Approval::NoMajorFinding) {
        workspace.assignment.approved.extend(doubt.findings.iter().map(Finding::identity));
        workspace.save()?;
        return Ok(None);
    }
    let parts = [findings, format!("{}\n{}", review.summary(), review.lines().join("\n")), doubt.output.clone()];
    Ok(Some(Rejection::Unproven {
        summary: "it changes earlier tests or loosens a gate in a way that the task does not call for".into(),
        details: parts.map(|part| part.trim_end().to_owned()).join("\n\n"),
    }))
}
