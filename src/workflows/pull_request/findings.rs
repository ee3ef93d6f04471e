//! What a pull request's checks or comments ask for.

use super::answers;
use crate::formats::imported::feedback::Topic;
use crate::model::task::Task;
use crate::record::Decision;

/// The latest state of one topic.
pub(super) struct Finding {
    pub topic: Topic,
    /// See `FeedbackId::occasion`.
    pub occasion: String,
    pub title: String,
    pub source: String,
    pub text: String,
    /// Whether it asks for something that still stands. If not, it can only be an answer.
    pub is_request: bool,
    /// A comment on the diff is about the code, and so is never one.
    pub as_answer: Option<AsAnswer>,
    /// What people with write access have said, oldest first.
    pub comments: Vec<Decision>,
}

/// A comment as the answer to a blocked task.
pub(super) struct AsAnswer {
    /// The comment alone, with its author.
    pub text: String,
    /// Whether it answers the only question that there is, even without naming it.
    pub may_be_bare: bool,
}

impl Finding {
    /// Those of the blocked tasks that it answers.
    pub fn answers<'a>(&self, blocked: &'a [Task]) -> Vec<&'a Task> {
        self.as_answer.as_ref().map_or(Vec::new(), |it| answers::answered_by(&it.text, blocked, it.may_be_bare))
    }
}
