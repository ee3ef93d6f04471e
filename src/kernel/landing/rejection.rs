//! Why work did not land, in words for people and for the fixer.

use crate::formats::plain_text::{clip_start, listed};
use crate::kernel::gate::GateFailure;
use crate::model::halt::Halt;

/// The work is still in the workspace.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Rejection {
    Red(GateFailure),
    /// With the output of the commit hook.
    Refused(String),
    /// With git's account of it.
    Conflict(String),
    /// It changes files in which the user has uncommitted changes.
    UserFiles(Vec<String>),
    /// It changes something that no task may; with the whole sentence.
    Forbidden(String),
}

impl Rejection {
    pub fn summary(&self) -> String {
        match self {
            Self::Red(failure) => format!("{} fails", failure.name()),
            Self::Refused(_) => "a git hook refuses the commit".into(),
            Self::Conflict(_) => "it conflicts with work that landed first".into(),
            Self::UserFiles(paths) => format!("it needs {}, in which you have uncommitted changes", listed(paths)),
            Self::Forbidden(sentence) => sentence.clone(),
        }
    }

    pub fn output(&self) -> String {
        match self {
            Self::Red(failure) => format!("$ {}\n{}", failure.command, failure.output),
            Self::Refused(output) | Self::Conflict(output) => output.clone(),
            Self::UserFiles(_) | Self::Forbidden(_) => String::new(),
        }
    }

    /// The summary, and under it the end of the output.
    pub fn account(&self) -> String {
        format!("{}\n{}", self.summary(), clip_start(self.output().trim(), 6000)).trim_end().to_owned()
    }

    /// Ends the run, for a caller that has no remedy.
    pub fn halt(&self) -> Halt {
        Halt::failed(
            format!("nothing was committed: {}\n{}", self.summary(), clip_start(self.output().trim(), 2000)).trim_end(),
        )
        .hint("the work is kept; commit it yourself, or remove the cause and run the same command again")
    }
}
