//! An agent call: attempts, until one replies or trying again is no use.

pub mod ask;
pub mod attempt;
pub mod guard;
pub mod guard_hook;
pub mod program;
pub mod prompt;
pub mod retry;

use std::cell::Cell;
use std::path::PathBuf;

use anyhow::Result;

use crate::engines::Conversation;
use crate::formats::plain_text::listed;
use crate::kernel::agent::prompt::Prompt;
pub use crate::kernel::agent::retry::Backoff;
use crate::kernel::agent::retry::Tries;
use crate::kernel::session::Session;
use crate::model::event::{Event, EventScope};
use crate::model::halt::Halt;
use crate::model::outcome::{Failure, FailureKind, Outcome};
use crate::model::role::{Access, Role};
use crate::model::task::Task;

#[derive(Clone)]
pub struct Call<'a> {
    pub role: Role,
    pub access: Access,
    pub prompt: Prompt,
    pub role_prompt: Option<&'a str>,
    pub directory: PathBuf,
    pub place: EventScope,
    pub task: Option<Task>,
    /// The role whose engine and model to use.
    pub model_of: Role,
    pub reply_tag: Option<String>,
    pub conversation: Option<Conversation>,
    /// Whether asking again for a reply block continues the conversation, so that the work is not done twice.
    pub keeps_conversation: bool,
    pub env: Vec<(String, String)>,
    pub backoff: Backoff,
    /// Retries that several calls count together. Without it, each call has its own.
    pub shared_retries: Option<&'a Cell<u32>>,
    /// Whether what the user sent with `tell` goes into this prompt.
    pub takes_instructions: bool,
    pub records_commands: bool,
    /// Asked after a failed attempt: true when there is nothing left to retry for.
    pub is_settled: Option<&'a dyn Fn() -> bool>,
}

impl Call<'_> {
    /// A call in the user's working tree. `Workspace::call_for` makes one for a task.
    pub fn new(session: &Session, role: Role, access: Access, prompt: Prompt) -> Self {
        Self {
            role,
            access,
            prompt,
            role_prompt: None,
            directory: session.settings.root.clone(),
            place: EventScope::default(),
            task: None,
            model_of: role,
            reply_tag: None,
            conversation: None,
            keeps_conversation: false,
            env: Vec::new(),
            backoff: Backoff::Linear,
            shared_retries: None,
            takes_instructions: false,
            records_commands: false,
            is_settled: None,
        }
    }
}

pub struct Answer {
    /// A failure here is one that retries did not mend. Those that end the run are errors instead.
    pub outcome: Outcome,
    /// What to pass to a later call that continues this one.
    pub conversation: Option<Conversation>,
}

impl Failure {
    /// Ends the run, for a caller that cannot go on without a reply.
    pub fn halt(&self, role: Role) -> Halt {
        let halt = Halt::failed(format!("the {role} cannot work ({}): {}", self.kind.words(), self.message));
        match self.kind {
            FailureKind::Denied => {
                halt.hint("allow that tool in the agent's own settings; the loop never widens permissions")
            }
            _ => halt.hint("the work is kept; run the same command again once this is mended"),
        }
    }
}

pub async fn call(session: &Session, call: &Call<'_>) -> Result<Answer> {
    let mut tries = Tries::new(session, call);
    loop {
        let choice = tries.available().await?;
        let answer = attempt::run(session, call, &choice).await?;
        match &answer.outcome {
            Err(failure) if tries.try_again(&choice, failure).await? => continue,
            Ok(reply) if !reply.denied_tools.is_empty() => {
                let text = format!("the {} was denied {}", call.role, listed(&reply.denied_tools));
                session.emit(&call.place, Event::Warning { text });
            }
            _ => {}
        }
        return Ok(answer);
    }
}
