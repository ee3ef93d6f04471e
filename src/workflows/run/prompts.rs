//! The role prompts and task messages of `run`.

use anyhow::Result;

use super::job::{Fault, Job};
use crate::config::{RolePromptSource, Settings, Site};
use crate::engines;
use crate::engines::RoleFiles;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::judge::briefing;
use crate::kernel::judge::red_branch::MENDING;
use crate::kernel::judge::rejection::RepairReason;
use crate::kernel::session::Session;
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

    /// Writes the prompts into the project, for each engine that keeps them there, and returns the files that are ours.
    pub(super) fn write_role_files(&self, session: &Session) -> Result<Vec<String>> {
        let mut generated = Vec::new();
        for engine in session.settings.agents.engines_for(&[Role::Planner, Role::Executor, Role::Fixer]) {
            if let Some(role_files) = engines::engine(engine).role_files() {
                generated.extend(self.write_as(&role_files, session)?);
            }
        }
        Ok(generated)
    }

    /// Hand-written files stay as they are, and the engine uses them.
    fn write_as(&self, role_files: &RoleFiles, session: &Session) -> Result<Vec<String>> {
        let folder = role_files.folder;
        let git = &session.repository.git;
        let mut generated = Vec::new();
        for (name, prompt) in [("planner", &self.0.planner), ("executor", &self.0.executor)] {
            let path = format!("{folder}/{name}.md");
            let content = (role_files.content)(prompt);
            if (role_files.is_hand_written)(&git.file(&path)) {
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
        let top_folder = folder.split('/').next().unwrap_or(folder);
        let ignores = files::read_optional(&git.file(".gitignore"))?
            .map(|bytes| String::from_utf8_lossy(&bytes).contains(top_folder));
        if ignores == Some(false) && !generated.is_empty() {
            session.warn(format!("add {folder}/ to .gitignore: the files there are generated"));
        }
        Ok(generated)
    }
}

/// Every prompt opens with the role's message, and then with what holds for the whole run.
fn opening(session: &Session, custom: Option<&str>, built_in: &str) -> Result<Prompt> {
    let backlog = format!("`{}`", session.settings.backlog.path);
    let prompt = Prompt::new(custom.unwrap_or(built_in)).section("Backlog file", &backlog);
    Ok(briefing::with_checks(prompt, session).list("Notes from earlier agents", session.repository.store.notes()?))
}

/// What a planner plans toward.
pub(super) enum Aim {
    /// Whatever the project needs most.
    Open,
    Upkeep,
    Focus {
        landed: String,
        /// Whether the round before this one landed nothing.
        was_idle: bool,
    },
}

pub(super) fn planner(session: &Session, aim: &Aim, history: &[String]) -> Result<Prompt> {
    let messages = &session.settings.messages;
    let opening = if let Aim::Upkeep = aim {
        opening(session, messages.refactor_planner.as_deref(), include_str!("../../../prompts/run/refactor-planner.md"))
    } else {
        opening(session, messages.planner.as_deref(), include_str!("../../../prompts/run/planner.md"))
    };
    let presets: Vec<&str> = session.settings.checks.entries.iter().filter_map(|entry| entry.name.as_deref()).collect();
    let preset_line = match presets.join(", ").as_str() {
        "" => String::new(),
        names => format!("End each task with a line `Preset:` that names the one to build it with: {names}."),
    };
    let prompt = opening?.section("Presets", &preset_line);
    let prompt = match aim {
        Aim::Open | Aim::Upkeep => prompt.section("What to plan", include_str!("../../../prompts/run/no-focus.md")),
        Aim::Focus { landed, was_idle } => prompt
            .section("What to plan", include_str!("../../../prompts/run/focus.md"))
            .section("The last round", if *was_idle { include_str!("../../../prompts/run/idle-round.md") } else { "" })
            .quoted("What the loop has landed, newest first, and what its agents assumed", landed),
    };
    Ok(prompt.quoted("Recent commits, newest first", &history.join("\n")))
}

pub(super) fn executor(session: &Session, task: &Task, handover: &str) -> Result<Prompt> {
    let opening = opening(
        session,
        session.settings.messages.executor.as_deref(),
        include_str!("../../../prompts/run/executor.md"),
    )?;
    Ok(briefing::with_way_out(opening).section("Task", &task.text).section("The attempt before yours", handover))
}

pub(super) fn fixer(session: &Session, task: &Task, fault: &Fault, executors_reply: &str) -> Result<Prompt> {
    let cause = match fault.reason {
        RepairReason::Gate if !fault.output.is_empty() => include_str!("../../../prompts/run/fixer-check.md"),
        RepairReason::Hook => include_str!("../../../prompts/run/fixer-hook.md"),
        _ => include_str!("../../../prompts/run/fixer-objection.md"),
    };
    let instructions = format!("{cause}\n{}", include_str!("../../../prompts/run/fixer.md"));
    let prompt = opening(session, None, &instructions)?;
    if task.is_same(&Task::chore(MENDING)) {
        let is_clean = session.settings.verify.site == Site::Private;
        let place = if is_clean { include_str!("../../../prompts/run/fixer-clean-checkout.md") } else { "" };
        return Ok(briefing::with_way_out(prompt)
            .section("The branch is red", include_str!("../../../prompts/run/fixer-branch.md"))
            .section("Where the checks run", place)
            .section("What is wrong", &format!("The branch is not green: {}.", fault.summary))
            .quoted("Output", &fault.output));
    }
    Ok(briefing::with_way_out(prompt)
        .section("The task whose work is in the tree, and must be kept", &task.text)
        .quoted("What its executor said", executors_reply)
        .section("What is wrong", &format!("The work cannot land: {}.", fault.summary))
        .quoted("Output", &fault.output))
}

pub(super) fn chore_fixer(session: &Session, summary: &str, output: &str) -> Result<Prompt> {
    Ok(briefing::with_way_out(opening(session, None, include_str!("../../../prompts/run/chore-fixer.md"))?)
        .section("What is wrong", &format!("The commit cannot be made: {summary}."))
        .quoted("Output", output))
}

pub(super) fn reviewer(task: &Task, job: &Job, patch: &str) -> Prompt {
    let patch = if patch.is_empty() { "(no file was changed)" } else { patch };
    Prompt::new(include_str!("../../../prompts/run/reviewer.md"))
        .with_project_rules()
        .section("Task", &task.text)
        .quoted("What its executor said", &job.executors_reply)
        .quoted("What the last review found; check that it is mended", &job.findings)
        .quoted("What the fixer said", &job.fixers_reply)
        .quoted("Change", patch)
}
