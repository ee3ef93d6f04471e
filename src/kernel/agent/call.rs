//! What an agent is asked, and what comes back.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use super::prompt::Prompt;
use super::retry::Backoff;
use crate::engines::Conversation;
use crate::kernel::session::Session;
use crate::model::event::EventScope;
use crate::model::outcome::Outcome;
use crate::model::role::{Access, Role};
use crate::model::task::Task;

#[derive(Clone)]
pub struct Call<'a> {
    pub role: Role,
    pub access: Access,
    pub prompt: Prompt,
    pub role_prompt: Option<&'a str>,
    pub directory: PathBuf,
    pub scope: EventScope,
    pub task: Option<Task>,
    /// The role whose engine and model to use.
    pub model_of: Role,
    /// How often each role has had its turn at this work already. That picks the effort from a list.
    pub earlier_calls: BTreeMap<Role, usize>,
    pub reply_tag: Option<String>,
    pub conversation: Option<Conversation>,
    /// Whether asking again for a reply block continues the conversation, so that the work is not done twice.
    pub keeps_conversation: bool,
    pub env: Vec<(String, OsString)>,
    pub backoff: Backoff,
    /// Retries that several calls count together. Without it, each call has its own.
    pub shared_retries: Option<&'a Cell<u32>>,
    /// Whether what the user sent with `tell` goes into this prompt.
    pub takes_instructions: bool,
    /// Whether each tool call goes into the journal.
    pub records_commands: bool,
    /// It is asked after a failed attempt, and is true when there is nothing left to retry for.
    pub is_settled: Option<&'a dyn Fn() -> bool>,
}

impl Call<'_> {
    /// A call in the user's working tree. `workspace::agents::call_for` makes one for a task.
    pub fn new(session: &Session, role: Role, access: Access, prompt: Prompt) -> Self {
        Self {
            role,
            access,
            prompt,
            role_prompt: None,
            directory: session.settings.root.clone(),
            scope: EventScope::default(),
            task: None,
            model_of: role,
            earlier_calls: BTreeMap::new(),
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

    pub(super) fn is_settled(&self) -> bool {
        self.is_settled.is_some_and(|is_settled| is_settled())
    }
}

pub struct Answer {
    /// A failure here is one that retries did not mend. Those that end the run are errors instead.
    pub outcome: Outcome,
    /// What to pass to a later call that continues this one.
    pub conversation: Option<Conversation>,
}
