//! Why work did not land, in words for people and for the fixer.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::formats::plain_text::{clip_start, listed};
use crate::kernel::gate::GateFailure;
use crate::model::halt::Halt;

/// The work is still in the workspace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Rejection {
    Red(GateFailure),
    /// A commit hook refused it, with this output.
    Refused(String),
    /// It conflicts with the branch, by this account of git's.
    Conflict(String),
    /// It changes these files, in which the user has uncommitted changes.
    UserFiles(Vec<String>),
    /// It changes something that no task may, as this sentence says.
    Forbidden(String),
    /// The remote refused the push, with this output.
    Unpushed(String),
    /// The gates pass, but that does not show what it should.
    Unproven {
        summary: String,
        details: String,
    },
}

/// Why the fixer is called.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RepairReason {
    #[default]
    Gate,
    Hook,
    Review,
    Proof,
    Conflict,
}

impl RepairReason {
    pub fn variable(self) -> (String, OsString) {
        let value = match self {
            Self::Gate => "gate",
            Self::Hook => "hook",
            Self::Review => "review",
            Self::Proof => "proof",
            Self::Conflict => "conflict",
        };
        ("AGENTIC_REASON".into(), value.into())
    }
}

impl Rejection {
    pub fn summary(&self) -> String {
        match self {
            Self::Red(failure) => format!("{} fails", failure.name()),
            Self::Refused(_) => "a git hook refuses the commit".into(),
            Self::Conflict(_) => "it conflicts with work that landed first".into(),
            Self::UserFiles(paths) => format!("it needs {}, in which you have uncommitted changes", listed(paths)),
            Self::Forbidden(sentence) | Self::Unproven { summary: sentence, .. } => sentence.clone(),
            Self::Unpushed(_) => "the remote refuses it".into(),
        }
    }

    pub fn reason(&self) -> RepairReason {
        match self {
            Self::Red(_) | Self::UserFiles(_) | Self::Forbidden(_) => RepairReason::Gate,
            Self::Refused(_) | Self::Unpushed(_) => RepairReason::Hook,
            Self::Conflict(_) => RepairReason::Conflict,
            Self::Unproven { .. } => RepairReason::Proof,
        }
    }

    /// What the command printed.
    pub fn output(&self) -> String {
        match self {
            Self::Red(failure) => failure.transcript(),
            Self::Refused(output) | Self::Conflict(output) | Self::Unpushed(output) => output.clone(),
            Self::Unproven { details, .. } => details.clone(),
            Self::UserFiles(_) | Self::Forbidden(_) => String::new(),
        }
    }

    /// The output, and what else an agent needs in order to mend the work.
    pub fn details(&self) -> String {
        match self {
            Self::Red(failure) if !failure.surroundings.is_empty() => {
                format!("{}\n\n{}", self.output().trim_end(), failure.surroundings)
            }
            _ => self.output(),
        }
    }

    /// The summary, and under it the end of the details.
    pub fn account(&self) -> String {
        format!("{}\n{}", self.summary(), clip_start(self.details().trim(), 6000)).trim_end().to_owned()
    }

    /// Ends the run, for a caller that has no remedy.
    pub fn halt(&self) -> Halt {
        let message = format!("nothing was committed: {}\n{}", self.summary(), clip_start(self.output().trim(), 2000));
        Halt::failed(message.trim_end())
            .hint("the work is kept; commit it yourself, or remove the cause and run the same command again")
    }
}

/// Ends the run for a hook that fails with no task's work, so that no fixer can satisfy it.
pub fn refuses_every_commit(hook: &str, output: &str) -> Halt {
    Halt::needs_person(format!("{hook} refuses every commit in a new checkout:\n{}", clip_start(output.trim(), 1500)))
        .hint("mend the hook; if it needs something installed, put that in `parallel.setup`")
}
