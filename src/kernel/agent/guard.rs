//! The loop's end of the destructive-action guard: it installs the hook, and answers and reports its objections.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::call::Call;
use crate::config::Settings;
use crate::engines;
use crate::formats::digest::hex_digest;
use crate::formats::plain_text::one_line;
use crate::host::{os, terminal};
use crate::kernel::session::Session;
use crate::model::engine::EngineKind;
use crate::model::event::Event;
use crate::model::workflow::Workflow;
use crate::store::files;
use crate::store::values;

pub const HOOK_COMMAND: &str = "__guard";
pub(super) const POLL: Duration = Duration::from_millis(100);
/// How much longer than the question the hook waits, so that an answer in time is never too late.
pub(super) const SLACK: Duration = Duration::from_secs(2);

pub fn is_on(settings: &Settings, workflow: Workflow) -> bool {
    settings.guard.enabled.unwrap_or(matches!(workflow, Workflow::Goal | Workflow::Watch))
}

/// Why a guard that is on would not run with this engine.
pub fn obstacle(settings: &Settings, workflow: Workflow, kind: EngineKind) -> Option<String> {
    let obstacle = engines::engine(kind).guard_obstacle(settings.agents.options(kind), &settings.root);
    obstacle.filter(|_| is_on(settings, workflow)).map(|obstacle| format!("the {kind} engine {obstacle}"))
}

/// Answers are kept beside the mailbox, where an agent in the sandbox cannot write one for itself.
pub(super) fn answer_to(objection: &Path) -> PathBuf {
    let mailbox = objection.parent().unwrap_or(objection);
    mailbox.with_extension("answers").join(objection.file_name().unwrap_or_default())
}

/// The guard of one agent call.
pub(super) struct Guard<'a> {
    session: &'a Session,
    call: &'a Call<'a>,
    /// The folder in which the hook leaves its objections. There is none while the guard is off.
    pub mailbox: Option<PathBuf>,
}

impl<'a> Guard<'a> {
    pub fn open(session: &'a Session, call: &'a Call<'a>) -> Result<Self> {
        let name = format!("guard-{}", &hex_digest(call.directory.as_os_str().as_encoded_bytes())[..12]);
        let mailbox = is_on(&session.settings, session.workflow).then(|| session.run.scratch().join(name));
        mailbox.iter().try_for_each(std::fs::create_dir_all)?;
        Ok(Self { session, call, mailbox })
    }

    /// A program that an upgrade has replaced is found only through `/proc`, of which the sandbox has its own.
    fn own_program(&self) -> Result<PathBuf> {
        let program = os::own_program()?;
        if self.session.host().sandbox().is_none() || !program.starts_with("/proc") {
            return Ok(program);
        }
        let copy = self.session.run.scratch().join("agentic-loop");
        if !copy.exists() {
            files::create(&copy, |copy| std::fs::copy(&program, copy))?;
        }
        Ok(copy)
    }

    /// The rules travel as arguments, out of reach of an agent that edits files.
    pub fn hook_command(&self) -> Result<Option<Vec<String>>> {
        let Some(mailbox) = &self.mailbox else { return Ok(None) };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut words =
            vec![text(&self.own_program()?), HOOK_COMMAND.into(), text(&self.call.directory), text(mailbox)];
        if terminal::is_attended() {
            words.push("--attended".into());
        }
        words.extend(self.session.settings.guard.allow.iter().map(|entry| format!("--allow={entry}")));
        Ok(Some(words))
    }

    /// Runs beside the agent, and settles its objections as they come.
    pub async fn attend(&self) -> Infallible {
        while self.mailbox.is_some() {
            tokio::time::sleep(POLL).await;
            self.settle(terminal::BRIEFLY).await;
        }
        std::future::pending().await
    }

    /// Reports each objection, after asking about it for at most `patience` from when it was raised.
    pub async fn settle(&self, patience: Duration) {
        let letters = self.mailbox.as_deref().map(files::children).unwrap_or_default();
        for path in letters.iter().filter(|path| path.extension().is_some_and(|it| it == "json")) {
            if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
                continue;
            }
            let age = path.metadata().and_then(|it| it.modified()).ok().and_then(|at| at.elapsed().ok());
            let Ok(Some(objection)) = values::load::<String>(path) else { continue };
            let _ = files::remove(path);
            let is_allowed = self.decide(&objection, patience.saturating_sub(age.unwrap_or_default())).await;
            if terminal::is_attended() {
                let _ = values::save(&answer_to(path), &is_allowed);
            }
        }
    }

    /// Reports an objection, and says whether a person has overruled it within `patience`.
    pub async fn decide(&self, objection: &str, patience: Duration) -> bool {
        let objection = one_line(&self.session.secrets.mask(objection));
        let question = format!("The guard is holding {objection}\nLet the {} do it?", self.call.role);
        let is_allowed = patience > SLACK && terminal::confirm(&question, Some(patience)).await;
        let text = format!("{} {objection}", if is_allowed { "you allowed" } else { "the guard blocked" });
        self.session.emit(&self.call.scope, Event::Warning { text });
        is_allowed
    }
}
