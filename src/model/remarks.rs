//! What the agents that edited one piece of work have said about it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Remarks {
    /// The end of the first reply, and of the latest if there has been another.
    pub replies: Vec<String>,
    /// The `QUESTION:` of the latest reply.
    pub question: Option<String>,
    /// The `NO CHANGE:` of the latest reply.
    pub no_change: Option<String>,
    /// The first `COMMIT:`, since a later reply is about a repair.
    pub subject: Option<String>,
    /// The first `WHY:`.
    pub why: Option<String>,
    pub assumed: Vec<String>,
}

const MOST_ASSUMPTIONS: usize = 10;

const QUESTION: &str = "QUESTION: ";

/// Why a task is marked `[b]`. It is stored, and written into the backlog, as text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum BlockReason {
    /// An agent has asked this, and the task waits for the answer.
    Question(String),
    /// The loop gave the task up, which makes the run fail.
    GivenUp(String),
}

impl BlockReason {
    pub fn read(text: &str) -> Self {
        match text.strip_prefix(QUESTION) {
            Some(question) => Self::Question(question.to_owned()),
            None => Self::GivenUp(text.to_owned()),
        }
    }

    pub fn is_question(&self) -> bool {
        matches!(self, Self::Question(_))
    }
}

impl fmt::Display for BlockReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Question(question) => write!(formatter, "{QUESTION}{question}"),
            Self::GivenUp(reason) => formatter.write_str(reason),
        }
    }
}

impl From<String> for BlockReason {
    fn from(text: String) -> Self {
        Self::read(&text)
    }
}

impl From<BlockReason> for String {
    fn from(reason: BlockReason) -> Self {
        reason.to_string()
    }
}

impl Remarks {
    /// The question as the reason why the work stops.
    pub fn question_as_reason(&self) -> Option<BlockReason> {
        self.question.clone().map(BlockReason::Question)
    }

    /// Takes in the remarks of one more reply.
    pub fn add(&mut self, later: Self) {
        self.replies.truncate(1);
        self.replies.extend(later.replies);
        self.question = later.question;
        self.no_change = later.no_change;
        self.subject = self.subject.take().or(later.subject);
        self.why = self.why.take().or(later.why);
        for assumption in later.assumed {
            if self.assumed.len() < MOST_ASSUMPTIONS && !self.assumed.contains(&assumption) {
                self.assumed.push(assumption);
            }
        }
    }
}
