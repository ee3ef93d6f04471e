//! Chooses how to log in, for an agent that opens no session until it has been told to.

use agent_client_protocol::v1::schema::AuthMethod;

use crate::formats::plain_text::listed;

#[derive(Default)]
pub(super) struct Login {
    /// The ids of the methods that need no terminal.
    offered: Vec<String>,
    /// The one that the config names.
    wanted: Option<String>,
    pub is_tried: bool,
}

impl Login {
    pub fn new(wanted: Option<String>) -> Self {
        Self { wanted, ..Self::default() }
    }

    pub fn note(&mut self, methods: &[AuthMethod]) {
        let by_itself = methods.iter().filter(|method| matches!(method, AuthMethod::Agent(_)));
        self.offered = by_itself.map(|method| method.id().to_string()).collect();
    }

    /// Of several methods none is guessed. Each may bill another account, and gemini erases its stored login when it
    /// is told to use another.
    pub fn method(&self) -> Option<&str> {
        match (&self.wanted, self.offered.as_slice()) {
            _ if self.is_tried => None,
            (Some(wanted), offered) => offered.contains(wanted).then_some(wanted),
            (None, [only]) => Some(only),
            (None, offered) => offered.iter().find(|id| id.contains("cached")).map(String::as_str),
        }
    }

    /// Says what the user could choose, if that is why no method was tried.
    pub fn advice(&self) -> Option<String> {
        let has_choice = !self.is_tried && !self.offered.is_empty();
        has_choice.then(|| format!("`authMethod` in the engine's section can name one of {}", listed(&self.offered)))
    }
}
