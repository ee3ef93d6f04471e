//! Adapters for the agent CLIs, one in each file.
//!
//! An adapter is an `Engine` and a `Decoder`. It turns a `Request` into a command line, and reports each event that the CLI
//! prints to a `Transcript`, which decides how the call ended. No adapter starts a process.

pub mod acp;
mod adapter;
mod catalog;
mod claude;
mod codex;
mod command;
mod fields;
mod gemini;
mod guard_wiring;
pub mod hosts;
mod invocation;
pub mod logins;
mod named;
mod opencode;
mod opencode_errors;
mod own_edit;
mod pi;
pub mod project_trust;
mod qwen;
#[cfg(test)]
mod recorded;
mod records;
mod request;
pub mod subscription;
mod transcript;

pub use self::adapter::RoleFiles;
pub use self::catalog::{engine, version_in};
pub use self::invocation::Invocation;
pub use self::own_edit::OwnEdit;
pub use self::request::{Conversation, Request, program};
pub use self::transcript::{Activity, Transcript};
