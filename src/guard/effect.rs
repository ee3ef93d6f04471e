//! What a tool call does that the guard cares about.

use crate::formats::pattern;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandEffect {
    pub effect: Effect,
    /// The simple command that has the effect, without its quotes and wrappers; or the tool's name.
    pub command: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The call does something destructive. The text names it, such as "a force push".
    Destroys(&'static str),
    /// The call writes to this path. A relative path starts in the directory where the call does.
    Writes(String),
    /// The call removes or replaces this name itself, so a link there is not followed.
    Unlinks(String),
}

/// Yields the files that a patch in codex's format names.
pub(super) fn patched_paths(patch: &str) -> impl Iterator<Item = &str> {
    let header = pattern!(r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)");
    header.captures_iter(patch).filter_map(|found| Some(found.get(1)?.as_str().trim()))
}
