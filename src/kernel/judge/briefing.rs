//! What every agent that edits is told, in any workflow: the checks that will judge it, the standing rules, and how
//! the project words its commits.

use std::path::Path;

use anyhow::Result;

use crate::config::CommitStyle;
use crate::git::drops::{self, Dropped};
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::gate::Gate;
use crate::kernel::session::Session;
use crate::kernel::workspace::Workspace;
use crate::record::Decision;

/// Opens the prompt of a role that edits and has no role prompt to give it the standing rules.
pub fn for_editing(instructions: &str, session: &Session) -> Prompt {
    let rules = include_str!("../../../prompts/roles/standing-rules.md");
    with_way_out(with_checks(Prompt::new(instructions).section("Standing rules", rules).with_project_rules(), session))
}

/// Some models cheat far less when they are offered an honest way to stop.
pub fn with_way_out(prompt: Prompt) -> Prompt {
    prompt.section("An honest way out", include_str!("../../../prompts/roles/way-out.md"))
}

/// Tells a planner what the user has rejected, without the reasons that they have removed since.
pub async fn with_drops(prompt: Prompt, session: &Session, dropped: &[Dropped]) -> Result<Prompt> {
    let (decisions, mut dropped) = (session.repository.decisions().await?, dropped.to_vec());
    dropped.retain(|it| !it.is_foreign || session.may_hear_outsiders());
    let is_untold = |it: &Decision| it.is_removed() || (it.is_foreign && !session.may_hear_outsiders());
    for dropped in &mut dropped {
        if decisions.find(&dropped.decision().id).is_some_and(is_untold) {
            dropped.why.clear();
        }
    }
    let heading = "Work that the user dropped, and why. Plan none of it again, and heed the reasons";
    Ok(prompt.list(heading, drops::reasons(&dropped)))
}

pub fn with_checks(prompt: Prompt, session: &Session) -> Prompt {
    prompt.list("Checks that the loop runs", Gate::all(session).iter().map(describe))
}

fn describe(gate: &Gate) -> String {
    let preset = gate.entry.as_ref().map_or(String::new(), |entry| format!(" (preset {entry})"));
    let remark = if gate.is_advisory { " (it failed before any change, so it only advises)" } else { "" };
    format!("{}{preset}: `{}`{remark}", gate.name, gate.display(Path::new(".")))
}

const MOST_SUBJECTS: usize = 12;

/// Whether commits are worded as the project's own are.
pub fn has_project_style(session: &Session) -> bool {
    match session.settings.commits.style {
        Some(style) => style == CommitStyle::Project,
        None => session.ledger().message_form.is_some(),
    }
}

/// The latest subjects that are worth following: those that people wrote, and no merges.
pub async fn recent_subjects(workspace: &Workspace) -> Result<Vec<String>> {
    let classic = format!("{}: ", workspace.session().settings.commits.prefix);
    let git = workspace.checkout.git();
    let mut subjects = git.subjects_by_people(&workspace.assignment.base, 20 * MOST_SUBJECTS).await?;
    subjects.retain(|subject| !subject.starts_with(&classic) && !subject.starts_with("Merge "));
    subjects.truncate(MOST_SUBJECTS);
    Ok(subjects)
}

pub(super) async fn with_request_for_message(prompt: Prompt, workspace: &Workspace) -> Result<Prompt> {
    if !has_project_style(workspace.session()) || workspace.assignment.remarks.subject.is_some() {
        return Ok(prompt);
    }
    Ok(prompt
        .section("The commit's message", include_str!("../../../prompts/roles/commit-message.md"))
        .quoted("The project's latest subjects", &recent_subjects(workspace).await?.join("\n")))
}
