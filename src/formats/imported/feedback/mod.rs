//! The words for feedback on a pull request: the ids of its tasks, and the marks on the loop's replies.
//!
//! An id says all that is needed to reply and to count rounds, so the loop keeps no other record of feedback.

pub mod intent;
pub mod job_log;

use std::fmt;

use crate::formats::backlog::entry_key;
use crate::formats::pattern;

/// One finding, which may come up several times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topic {
    /// It holds a key for the check's name.
    Check(String),
    /// It holds the id of the thread's first comment.
    Thread(u64),
    Review(u64),
    Comment(u64),
}

impl Topic {
    pub fn of_check(name: &str) -> Self {
        Self::Check(entry_key(name)[..6].to_owned())
    }
}

/// It is written as `PR-3-thread-81-95`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeedbackId {
    pub pull: u64,
    pub topic: Topic,
    /// The commit that a check fails on, or the id of a thread's latest comment. A single comment has none.
    pub occasion: String,
    /// Whether a person is asked before this task, which starts the count of rounds afresh.
    pub is_asked: bool,
}

impl FeedbackId {
    pub fn parse(id: &str) -> Option<Self> {
        let found = pattern!(r"^(?i:PR)-([0-9]+)-([a-z]+)-([0-9a-f]+)(?:-([0-9a-f]+))?(-asked)?$").captures(id)?;
        let topic = match &found[2] {
            "check" => Topic::Check(found[3].to_owned()),
            "thread" => Topic::Thread(found[3].parse().ok()?),
            "review" => Topic::Review(found[3].parse().ok()?),
            "comment" => Topic::Comment(found[3].parse().ok()?),
            _ => return None,
        };
        let occasion = found.get(4).map_or("", |occasion| occasion.as_str()).to_owned();
        Some(Self { pull: found[1].parse().ok()?, topic, occasion, is_asked: found.get(5).is_some() })
    }

    pub fn is_about(&self, pull: u64, topic: &Topic) -> bool {
        self.pull == pull && self.topic == *topic
    }
}

impl fmt::Display for FeedbackId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let topic = match &self.topic {
            Topic::Check(key) => format!("check-{key}"),
            Topic::Thread(id) => format!("thread-{id}"),
            Topic::Review(id) => format!("review-{id}"),
            Topic::Comment(id) => format!("comment-{id}"),
        };
        let dash = if self.occasion.is_empty() { "" } else { "-" };
        let asked = if self.is_asked { "-asked" } else { "" };
        write!(formatter, "PR-{}-{topic}{dash}{}{asked}", self.pull, self.occasion)
    }
}

/// Ends a reply with a hidden line that says what it is about. The loop may write under the login of a reviewer.
pub fn signed(reply: &str, subject: &str) -> String {
    format!("{reply}\n\n<!-- agentic-loop: {subject} -->")
}

/// The subject of one of the loop's own replies. A person's quotation of one is not such a reply.
pub fn subject_of(comment: &str) -> Option<&str> {
    comment.trim_end().lines().last()?.strip_prefix("<!-- agentic-loop: ")?.strip_suffix(" -->")
}

/// Whether the reply with this subject asks a question, or says what has stopped the work.
pub fn is_question(subject: &str) -> bool {
    subject.split(' ').nth(1) == Some("blocked")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_reads_back_as_it_was_written() {
        for id in ["PR-3-check-0a1b2c-9f8e7d6c5", "PR-3-thread-81-95-asked", "PR-3-review-7", "PR-3-comment-8"] {
            assert_eq!(FeedbackId::parse(id).unwrap().to_string(), id);
        }
        assert_eq!(FeedbackId::parse("PR-3"), None);
    }

    #[test]
    fn a_quoted_reply_is_not_the_loops_own() {
        let reply = signed("Done.", "PR-3-review-7 done");
        assert_eq!(subject_of(&reply), Some("PR-3-review-7 done"));
        assert_eq!(subject_of(&format!("{reply}\n\nNot quite.")), None);
    }
}
