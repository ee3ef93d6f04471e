//! Finds a form of a commit message that the project's hooks accept. No agent can change the message, so none is asked.

use std::path::Path;

use anyhow::Result;

use super::message::{Message, forms_to_try};
use crate::config::Settings;
use crate::formats::plain_text::{clip_start, printable};
use crate::git::{Git, Layout};
use crate::host::process::End;
use crate::kernel::session::Session;
use crate::kernel::workspace::Workspace;
use crate::model::halt::Halt;
use crate::model::message_form::{MessageForm, SubjectStyle};

/// How many of the project's subjects are searched for a prefix.
const RECENT_SUBJECTS: usize = 20;

/// A sign-off is a legal statement in the user's name, so only they can allow it.
pub const SIGN_OFF_ADVICE: &str = "if the loop may sign off in your name, set `git.signOff` to true in the config";

pub enum Wording {
    /// The hooks have nothing against the message as it is.
    Accepted,
    Reworded(MessageForm),
    /// They accept the message only with a `Signed-off-by` trailer.
    NeedsSignOff,
    /// They refuse every form. This holds what they printed about the first.
    Refused(String),
}

/// One message, and where to try it.
pub struct MessageTrial<'a> {
    pub git: &'a Git,
    pub layout: &'a Layout,
    /// The file that the hooks are given.
    pub file: &'a Path,
    pub message: &'a Message,
    pub step: &'a str,
}

impl MessageTrial<'_> {
    /// Tries the `present` form, and then each of the others.
    pub async fn find_wording(&self, present: Option<&MessageForm>) -> Result<Wording> {
        if !self.layout.has_message_hook() {
            return Ok(Wording::Accepted);
        }
        let first = self.git.try_message(self.layout, self.file, &self.message.whole(present, self.step)).await?;
        match first.end {
            End::Exited(0) => return Ok(Wording::Accepted),
            End::Exited(_) => {}
            end => return Ok(Wording::Refused(format!("{}\nThe hook {}.", first.output, end.words()))),
        }
        let forms = forms_to_try(&self.git.subjects("HEAD", RECENT_SUBJECTS).await?);
        if let Some(form) = self.first_accepted(self.message, &forms).await? {
            return Ok(Wording::Reworded(form));
        }
        if self.message.signer.is_none() {
            let signed = Message { signer: Some(self.git.identity().await?), ..self.message.clone() };
            if self.first_accepted(&signed, &forms).await?.is_some() {
                return Ok(Wording::NeedsSignOff);
            }
        }
        Ok(Wording::Refused(first.output))
    }

    async fn first_accepted(&self, message: &Message, forms: &[MessageForm]) -> Result<Option<MessageForm>> {
        let mut tried = Vec::new();
        for form in forms {
            let text = message.whole(Some(form), self.step);
            if !tried.contains(&text) && self.git.try_message(self.layout, self.file, &text).await?.end.succeeded() {
                return Ok(Some(form.clone()));
            }
            tried.push(text);
        }
        Ok(None)
    }
}

/// The name and address to sign off with, if the settings ask for that.
pub async fn signer(git: &Git, settings: &Settings) -> Result<Option<String>> {
    Ok(if settings.commits.signs_off { Some(git.identity().await?) } else { None })
}

pub fn wants_sign_off() -> Halt {
    Halt::needs_person("a git hook wants `Signed-off-by` in the commit message")
}

pub fn refuses_every_form(session: &Session, output: &str) -> Halt {
    let output = printable(&session.secrets.mask(output.trim())).into_owned();
    let message = format!("a git hook refuses every form of the commit message:\n{}", clip_start(&output, 1500));
    Halt::needs_person(message.trim_end())
}

/// The words of one commit. They get one other form if it is the message that a hook refuses.
pub(super) struct Phrasing {
    message: Message,
    form: Option<MessageForm>,
    is_reworded: bool,
}

impl Phrasing {
    pub fn new(session: &Session, message: Message) -> Self {
        Self { message, form: session.ledger().message_form.clone(), is_reworded: false }
    }

    pub fn text(&self, workspace: &Workspace) -> String {
        self.message.whole(self.form.as_ref(), &workspace.assignment.step)
    }

    /// After a refusal, takes another form that the hooks accept. Says whether the commit is worth another attempt.
    pub async fn reword(&mut self, workspace: &Workspace, git: &Git, layout: &Layout) -> Result<bool> {
        if std::mem::replace(&mut self.is_reworded, true) {
            return Ok(false);
        }
        let session = workspace.session();
        // Some linters read this file whatever name they are given.
        let file = &layout.git_directory.join("COMMIT_EDITMSG");
        let trial = MessageTrial { git, layout, file, message: &self.message, step: &workspace.assignment.step };
        let form = match trial.find_wording(self.form.as_ref()).await? {
            Wording::Reworded(form) => form,
            Wording::Accepted => return Ok(false),
            // A hook that has let other tasks through objects to something in this one.
            Wording::Refused(_) if session.ledger().tasks_done > 0 => return Ok(false),
            Wording::Refused(output) => {
                let doctor = session.settings.command_line().doctor();
                let hint = format!(
                    "the work is kept; set `git.commitPrefix` to what the hook wants, and check it with `{doctor}`"
                );
                return Err(refuses_every_form(session, &output).hint(hint).into());
            }
            Wording::NeedsSignOff => {
                return Err(wants_sign_off().hint(format!("the work is kept; {SIGN_OFF_ADVICE}")).into());
            }
        };
        if form.style != SubjectStyle::Neutral {
            session.update(|checkpoint| checkpoint.ledger.message_form = Some(form.clone()))?;
        }
        self.form = Some(form);
        let text = self.text(workspace);
        let subject = text.lines().next().unwrap_or_default();
        workspace.info(format!("a git hook refuses the commit message, so it becomes \"{subject}\""));
        Ok(true)
    }
}
