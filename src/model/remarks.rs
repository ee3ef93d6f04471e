//! What the agents that edited one piece of work have said about it.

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

/// Opens the reason of a task that an agent's question has blocked.
pub const QUESTION: &str = "QUESTION: ";

impl Remarks {
    /// The question as the reason why the work stops.
    pub fn question_as_reason(&self) -> Option<String> {
        self.question.as_ref().map(|question| format!("{QUESTION}{question}"))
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
