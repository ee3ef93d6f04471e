//! Works out what a tool call would destroy or write, as far as its text tells. Nothing is run.
//!
//! `script` turns shell text into simple commands, and `rules` says what each of them does. When a command only runs
//! another, as `sudo` and `sh -c` do, `wrappers` takes that one out, and it is inspected in the same way.

mod allow;
mod arguments;
mod effect;
mod inspection;
#[cfg(test)]
mod invariants;
#[cfg(test)]
mod properties;
mod rules;
mod script;
#[cfg(test)]
mod tests;
mod wrappers;

pub use self::allow::matches;
pub use self::effect::{CommandEffect, Effect};
pub use self::inspection::inspect;
