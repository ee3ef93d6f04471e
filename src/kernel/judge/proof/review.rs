//! Asks an independent reviewer one question about flagged work: does the task call for this?

use anyhow::Result;

use super::Doubt;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::judge::assess;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::review::Approval;
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::{Workspace, sealing};
use crate::model::proof::Finding;
use crate::model::role::{Access, Role};
use crate::store::files;

const NO_TASK: &str = "There is no task: the project's checks were failing, and this is to mend them.";

/// Returns the rejection, or records the approval in the assignment.
pub async fn ask(workspace: &mut Workspace, doubt: &Doubt) -> Result<Option<Rejection>> {
    workspace.info("the work changes earlier tests; the reviewer is asked whether the task calls for that");
    let patch = sealing::patch(workspace).await?;
    let task = workspace.task();
    let findings = doubt.lines.join("\n");
    let prompt = Prompt::new(include_str!("../../../../prompts/roles/proof-reviewer.md"))
        .with_project_rules()
        .section("Task", if task.is_chore() { NO_TASK } else { &task.text })
        .quoted("What the loop found", &findings)
        .quoted("The earlier tests, run on the new code", &doubt.output)
        .quoted("What the agent said", &workspace.assignment.remarks.replies.join("\n\n"))
        .quoted("The change", &patch);
    let call = call_for(workspace, Role::Reviewer, Access::ReadOnly, prompt).await?;
    let bookkeeping = Bookkeeping::read(workspace).await?;
    let review = assess::review(workspace, &call, Approval::NoMajorFinding).await;
    bookkeeping.put_back(workspace).await?;
    let review = review?;
    if review.passes(Approval::NoMajorFinding) {
        workspace.assignment.approved.extend(doubt.findings.iter().map(Finding::identity));
        workspace.save()?;
        return Ok(None);
    }
    let parts = [findings, format!("{}\n{}", review.summary(), review.lines().join("\n")), doubt.output.clone()];
    Ok(Some(Rejection::Unproven {
        summary: "it changes earlier tests in a way that the task does not call for".into(),
        details: parts.map(|part| part.trim_end().to_owned()).join("\n\n"),
    }))
}

/// The backlog or the plan, which a reviewer in the user's tree could tick.
struct Bookkeeping(Vec<(String, String)>);

impl Bookkeeping {
    async fn read(workspace: &Workspace) -> Result<Self> {
        let bookkeeping = &workspace.checkout.bookkeeping;
        let mut texts = Vec::new();
        for path in bookkeeping.paths.iter().filter(|_| !workspace.is_private()) {
            texts.extend(bookkeeping.read(path).await?.map(|document| (path.clone(), document.text)));
        }
        Ok(Self(texts))
    }

    /// Text that was added at the end stays, since that is how the user adds a task.
    async fn put_back(self, workspace: &Workspace) -> Result<()> {
        let bookkeeping = &workspace.checkout.bookkeeping;
        for (path, before) in self.0 {
            let now = bookkeeping.read(&path).await?.unwrap_or_default();
            if !now.text.starts_with(&before) {
                let kept = workspace.session().repository.kept().with_extension("md");
                files::replace(&kept, &now.encode())?;
                bookkeeping.edit(&path, |_| before.clone()).await?;
                let kept = kept.display();
                workspace
                    .warn(format!("{path} changed during the review, which was undone; that version is in {kept}"));
            }
        }
        Ok(())
    }
}
