//! The role prompts and task messages of `run`.

use std::path::Path;

use anyhow::Result;

use crate::config::{RolePromptSource, Settings};
use crate::engines::opencode;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::gate::Gate;
use crate::kernel::session::Session;
use crate::model::engine::EngineKind;
use crate::model::role::{Role, Tiered};
use crate::model::task::Task;
use crate::store::files;

pub struct RolePrompts(pub Tiered<String>);

impl RolePrompts {
    pub fn new(settings: &Settings) -> Self {
        let compose = |built_in: &str, source: &RolePromptSource| match source {
            RolePromptSource::BuiltIn => built_in.trim().to_owned(),
            RolePromptSource::Overlay { path, text } => {
                format!("{}\n\n---\n\n<!-- Project overlay: {path} -->\n\n{text}", built_in.trim())
            }
            RolePromptSource::Replacement(text) => text.clone(),
        };
        let sources = &settings.agents.role_prompts;
        Self(Tiered {
            planner: compose(include_str!("../../../prompts/roles/planner.md"), &sources.planner),
            executor: compose(include_str!("../../../prompts/roles/executor.md"), &sources.executor),
        })
    }

    /// Returns the files that are ours. Hand-written ones stay as they are, and opencode uses them.
    pub(super) async fn write_opencode_agents(&self, session: &Session) -> Result<Vec<String>> {
        let engines = session.settings.agents.engines_for(&[Role::Planner, Role::Executor, Role::Fixer]);
        if !engines.contains(&EngineKind::Opencode) {
            return Ok(Vec::new());
        }
        let git = &session.repository.git;
        let mut generated = Vec::new();
        for (name, prompt) in [("planner", &self.0.planner), ("executor", &self.0.executor)] {
            let path = format!("{}/{name}.md", opencode::AGENTS_FOLDER);
            let content = opencode::agent_file(prompt);
            if opencode::is_hand_written(&git.file(&path)) {
                session.warn(format!(
                    "{path} is hand-written, so it stays and takes the place of the {name}'s role prompt"
                ));
                continue;
            }
            if files::read_optional(&git.file(&path))?.as_deref() != Some(content.as_bytes()) {
                files::replace(&git.file(&path), content.as_bytes())?;
            }
            generated.push(path);
        }
        let ignores = files::read_optional(&git.file(".gitignore"))?
            .map(|bytes| String::from_utf8_lossy(&bytes).contains(".opencode"));
        if ignores == Some(false) && !generated.is_empty() {
            session.warn(format!("add {}/ to .gitignore: the files there are generated", opencode::AGENTS_FOLDER));
        }
        Ok(generated)
    }
}

/// Every prompt opens with the role's message, and then with what holds for the whole run.
fn opening(session: &Session, custom: Option<&str>, built_in: &str) -> Result<Prompt> {
    let settings = &session.settings;
    let check = |gate: &Gate| {
        let preset = gate.entry.as_ref().map_or(String::new(), |entry| format!(" (preset {entry})"));
        format!("{}{preset}: `{}`", gate.name, gate.display(Path::new(".")))
    };
    Ok(Prompt::new(custom.unwrap_or(built_in))
        .section("Backlog file", &format!("`{}`", settings.backlog.path))
        .list("Checks that the loop runs", Gate::all(session).iter().map(check))
        .list("Notes from earlier agents", session.repository.store.notes()?))
}

pub(super) fn planner(session: &Session, is_refactoring: bool, history: &[String]) -> Result<Prompt> {
    let messages = &session.settings.messages;
    let opening = if is_refactoring {
        opening(session, messages.refactor_planner.as_deref(), include_str!("../../../prompts/run/refactor-planner.md"))
    } else {
        opening(session, messages.planner.as_deref(), include_str!("../../../prompts/run/planner.md"))
    };
    Ok(opening?.quoted("Recent commits, newest first", &history.join("\n")))
}

pub(super) fn executor(session: &Session, task: &Task, handover: &str) -> Result<Prompt> {
    let opening = opening(
        session,
        session.settings.messages.executor.as_deref(),
        include_str!("../../../prompts/run/executor.md"),
    )?;
    Ok(opening.section("Task", &task.text).section("The attempt before yours", handover))
}

pub(super) fn fixer(session: &Session, task: &Task, summary: &str, output: &str) -> Result<Prompt> {
    Ok(opening(session, None, include_str!("../../../prompts/run/fixer.md"))?
        .section("The task whose work is in the tree", &task.text)
        .section("What is wrong", &format!("The work cannot land: {summary}."))
        .quoted("Output", output))
}

pub(super) fn chore_fixer(session: &Session, summary: &str, output: &str) -> Result<Prompt> {
    Ok(opening(session, None, include_str!("../../../prompts/run/chore-fixer.md"))?
        .section("What is wrong", &format!("The commit cannot be made: {summary}."))
        .quoted("Output", output))
}

pub(super) fn reviewer(task: &Task, patch: &str) -> Prompt {
    let patch = if patch.is_empty() { "(no file was changed)" } else { patch };
    Prompt::new(include_str!("../../../prompts/run/reviewer.md")).section("Task", &task.text).quoted("Change", patch)
}
