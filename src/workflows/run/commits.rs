//! What all of `run`'s commits share: the subject's prefix, and the pruning of the backlog.

use super::context::Run;
use crate::formats::backlog_edit;
use crate::kernel::landing::message::Message;

/// `text` follows the prefix. `summary` says what was done, for a project whose hooks want another form.
pub(super) fn message(run: &Run, text: &str, summary: &str) -> Message {
    Message::new(format!("{}: {text}", run.session.settings.commits.prefix), summary)
}

/// Returns the backlog without its finished tasks, if the settings ask for that.
pub(super) fn pruned(run: &Run, text: impl AsRef<str> + Into<String>) -> String {
    let settings = &run.session.settings;
    let text = if settings.backlog.prunes { backlog_edit::prune(text.as_ref()) } else { text.into() };
    if settings.lints_markdown { backlog_edit::tidy(&text) } else { text }
}
