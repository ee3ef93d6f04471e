//! The two versions of a file, and quoting its code in a finding.

use crate::formats::plain_text::{clip, one_line};

/// A file that the task changed. A version is `None` where the file is absent, and empty where it was not read.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl ChangedFile {
    pub(super) fn old(&self) -> &str {
        self.before.as_deref().unwrap_or_default()
    }

    pub(super) fn new_text(&self) -> &str {
        self.after.as_deref().unwrap_or_default()
    }
}

/// What a path holds in one of the two trees.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    OfParent,
    OfTask,
    Text(String),
}

/// A line of someone's code, fit for a finding.
pub(super) fn quoted(code: &str) -> String {
    format!("`{}`", clip(&one_line(code), 160))
}
