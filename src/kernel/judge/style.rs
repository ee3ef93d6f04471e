//! Whether commits are worded as the project's own are, and what an agent is told so that it can propose a subject.

use anyhow::Result;

use crate::config::CommitStyle;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::session::Session;
use crate::kernel::workspace::Workspace;

const MOST_SUBJECTS: usize = 12;

pub fn is_project(session: &Session) -> bool {
    match session.settings.commits.style {
        Some(style) => style == CommitStyle::Project,
        None => session.ledger().message_form.is_some(),
    }
}

/// The latest subjects that are worth following: no merges, and none of the loop's classic ones.
pub async fn recent_subjects(workspace: &Workspace) -> Result<Vec<String>> {
    let classic = format!("{}: ", workspace.session().settings.commits.prefix);
    let mut subjects = workspace.checkout.git().subjects(&workspace.assignment.base, 10 * MOST_SUBJECTS).await?;
    subjects.retain(|subject| !subject.starts_with(&classic) && !subject.starts_with("Merge "));
    subjects.truncate(MOST_SUBJECTS);
    Ok(subjects)
}

pub(super) async fn with_request_for_message(prompt: Prompt, workspace: &Workspace) -> Result<Prompt> {
    if !is_project(workspace.session()) || workspace.assignment.remarks.subject.is_some() {
        return Ok(prompt);
    }
    Ok(prompt
        .section("The commit's message", include_str!("../../../prompts/roles/commit-message.md"))
        .quoted("The project's latest subjects", &recent_subjects(workspace).await?.join("\n")))
}
