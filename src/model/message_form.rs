//! A form for commit messages that a project's hooks accept, where they refuse the loop's usual one.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageForm {
    pub style: SubjectStyle,
    /// The most characters that a subject may have.
    pub longest_subject: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SubjectStyle {
    /// It is the usual subject, cut to length.
    Usual,
    /// It follows Conventional Commits, as in `feat: add an export`.
    Conventional,
    /// It begins as a recent commit of the project does.
    Prefixed(String),
    /// It is the task's title alone.
    Plain,
    /// It has no word of the task, for a hook that objects to one. It serves one commit only.
    Neutral,
}
