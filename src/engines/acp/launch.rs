//! Builds the call of an agent that speaks the protocol.

use std::sync::Arc;

use super::choices::Wishes;
use super::client::Client;
use crate::engines::invocation::Invocation;
use crate::engines::request::Request;

/// Starts the command line. The config's `acp` list takes the place of `usual`.
pub fn invocation(usual: &[&str], request: &Request<'_>) -> Invocation {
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
pub fn connect(call: &mut Invocation, request: &Request<'_>, wishes: Wishes) {
    let dialogue = Arc::default();
    call.spec.stdin = Some(Vec::new());
    call.spec.dialogue = Some(Arc::clone(&dialogue));
    call.client = Some(Client::new(request, wishes, dialogue));
}
