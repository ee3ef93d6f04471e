//! The client's side of the Agent Client Protocol, for every engine that speaks it.
//!
//! `Host` runs the agent like any other, and a `Client` answers each line that it prints. One call is one process:
//! `initialize`, a new or an earlier session, its `choices`, one prompt, and the end of input. The client offers no
//! file system and no terminal, so all that an agent does happens in the agent's own processes.

mod choices;
mod client;
mod permission;
#[cfg(test)]
mod tests;
mod turn;
mod wire;

use std::sync::Arc;

pub use self::choices::Wishes;
pub use self::client::Client;
pub use self::permission::GuardQuestion;
use super::{Invocation, Request};

/// Starts the command line. The config's `acp` list takes the place of `usual`.
pub(super) fn invocation(usual: &[&str], request: &Request<'_>) -> Invocation {
    let configured: Vec<&str> = request.options.argv.iter().map(String::as_str).collect();
    let mut words = if configured.is_empty() { usual } else { &configured }.iter();
    let mut call = Invocation::new(words.next().unwrap_or(&""), request);
    call.spec.args(words).args(&request.options.extra_args);
    // The protocol has no place for the reason of a refusal, so the agent is told beforehand.
    let guard_note = request.guard.map(|_| include_str!("../../../prompts/roles/guarded.md"));
    let parts: Vec<&str> = request.role_prompt.into_iter().chain(guard_note).map(str::trim_end).collect();
    call.preamble = (!parts.is_empty()).then(|| parts.join("\n\n"));
    call
}

/// Gives the call the client that will talk to its process.
pub(super) fn connect(call: &mut Invocation, request: &Request<'_>, wishes: Wishes) {
    let dialogue = Arc::default();
    call.spec.stdin = Some(Vec::new());
    call.spec.dialogue = Some(Arc::clone(&dialogue));
    call.client = Some(Client::new(request, wishes, dialogue));
}
