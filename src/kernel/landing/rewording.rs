//! Finds a form of a commit message that the project's hooks accept. No agent can change the message, so none is asked.

use std::path::Path;

use anyhow::Result;

use super::message::{Message, forms_to_try};
use crate::formats::plain_text::{clip_start, printable};
use crate::git::{Git, Layout};
use crate::host::process::End;
use crate::kernel::workspace::Workspace;
use crate::model::halt::Halt;
use crate::model::message_form::{MessageForm, SubjectStyle};

/// How many of the project's subjects are searched for a prefix.
const RECENT_SUBJECTS: usize = 20;

pub enum Wording {
    /// The hooks have nothing against the message as it is.
    Accepted,
    Reworded(MessageForm),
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
        let mut tried = vec![self.message.whole(present, self.step)];
        let first = self.git.try_message(self.layout, self.file, &tried[0]).await?;
        match first.end {
            End::Exited(0) => return Ok(Wording::Accepted),
            End::Exited(_) => {}
            end => return Ok(Wording::Refused(format!("{}\nThe hook {}.", first.output, end.words()))),
        }
        for form in forms_to_try(&self.git.subjects(RECENT_SUBJECTS).await?, &self.git.identity().await?) {
            let text = self.message.whole(Some(&form), self.step);
            if !tried.contains(&text) && self.git.try_message(self.layout, self.file, &text).await?.end.succeeded() {
                return Ok(Wording::Reworded(form));
            }
            tried.push(text);
        }
        Ok(Wording::Refused(first.output))
    }
}

/// Returns another form that the hooks accept, unless their refusal is not about the message.
pub(super) async fn reword(
    workspace: &Workspace,
    message: &Message,
    present: Option<&MessageForm>,
) -> Result<Option<MessageForm>> {
    let session = workspace.session();
    let trial = MessageTrial {
        git: &workspace.git.with_environment(workspace.environment()),
        layout: workspace.layout(),
        // Some linters read this file whatever name they are given.
        file: &workspace.layout().git_directory.join("COMMIT_EDITMSG"),
        message,
        step: &workspace.assignment.step,
    };
    match trial.find_wording(present).await? {
        Wording::Accepted => Ok(None),
        Wording::Reworded(form) => {
            let whole = message.whole(Some(&form), trial.step);
            let subject = whole.lines().next().unwrap_or_default();
            let sign_off = if form.signer.is_some() { ", signed off in your name" } else { "" };
            workspace.info(format!("a git hook refuses the commit message, so it becomes \"{subject}\"{sign_off}"));
            if form.style != SubjectStyle::Neutral {
                session.update(|checkpoint| checkpoint.ledger.message_form = Some(form.clone()))?;
            }
            Ok(Some(form))
        }
        // A hook that has let other tasks through objects to something in this one.
        Wording::Refused(_) if session.ledger().tasks_done > 0 => Ok(None),
        Wording::Refused(output) => {
            let output = printable(&session.secrets.mask(output.trim())).into_owned();
            let message =
                format!("a git hook refuses every form of the commit message:\n{}", clip_start(&output, 1500));
            let hint = "the work is kept; set `git.commitPrefix` to what the hook wants, and check it with \
                        `agentic-loop doctor`";
            Err(Halt::needs_person(message.trim_end()).hint(hint).into())
        }
    }
}
