//! The client's side of the Agent Client Protocol, for every engine that speaks it.
//!
//! `Host` runs the agent like any other, and a `Client` answers each line that it prints. One call is one process:
//! `initialize`, a `login` if the agent asks for one, a new or an earlier session, its `choices`, one prompt, and the
//! end of input. The client offers no file system and no terminal, so all that an agent does happens in its own processes.

mod choices;
pub(super) mod client;
mod complaints;
mod launch;
mod login;
mod permission;
#[cfg(test)]
mod tests;
mod turn;
mod wire;

pub use self::choices::Wishes;
pub use self::client::Client;
pub(super) use self::launch::{connect, invocation};
pub use self::permission::GuardQuestion;
