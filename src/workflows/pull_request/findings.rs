//! What a pull request's checks or comments ask for, and which blocked task a comment answers.

use crate::formats::imported::feedback::{FeedbackId, Topic};
use crate::formats::plain_text::one_line;
use crate::formats::reopening;
use crate::model::remarks::BlockReason;
use crate::model::task::Task;
use crate::record::Decision;

/// So many letters of a question, quoted, name its task.
const QUOTED: usize = 30;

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
        self.as_answer.as_ref().map_or(Vec::new(), |it| answered_by(&it.text, blocked, it.may_be_bare))
    }
}

/// Only the letters and digits, since the description and GitHub's quoting both add marks.
fn words(text: &str) -> String {
    let plain =
        text.replace('\u{2060}', "").to_lowercase().replace(|character: char| !character.is_alphanumeric(), " ");
    format!(" {} ", one_line(&plain))
}

fn reason_of(task: &Task) -> Option<BlockReason> {
    reopening::split_at_blocker(&task.text).1.map(|reason| BlockReason::read(&reason))
}

/// The tasks that `comment` names by title or id, or whose question it quotes. With `may_be_bare`, a comment that
/// names none answers the only question that there is.
fn answered_by<'a>(comment: &str, blocked: &'a [Task], may_be_bare: bool) -> Vec<&'a Task> {
    let comment = words(comment);
    let is_named = |task: &&Task| {
        let quote = match reason_of(task) {
            Some(BlockReason::Question(question)) => Some(words(&question).chars().take(QUOTED).collect()),
            _ => None,
        };
        let mut names = [Some(words(&task.title)), task.id.as_deref().map(words), quote].into_iter().flatten();
        names.any(|name| !name.trim().is_empty() && comment.contains(&name))
    };
    let named: Vec<&Task> = blocked.iter().filter(is_named).collect();
    // A question about feedback is asked, and answered, where that feedback is.
    let is_in_the_description = |task: &&Task| task.id.as_deref().and_then(FeedbackId::parse).is_none();
    let is_question = |task: &&Task| reason_of(task).is_some_and(|reason| reason.is_question());
    let questions: Vec<&Task> = blocked.iter().filter(is_in_the_description).filter(is_question).collect();
    if named.is_empty() && may_be_bare && questions.len() == 1 { questions } else { named }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_answers_the_task_that_it_names_or_the_only_question() {
        let task = |title: &str, id: &str, note: &str| Task {
            title: title.into(),
            id: Some(id.into()),
            text: format!("- [b] {title}\n  Blocked: {note}"),
            ..Task::default()
        };
        let blocked = [
            task("CSV export", "GH-1", "QUESTION: Commas or semicolons?"),
            task("Themes", "GH-12", "the test gate fails"),
            task("Login", "GH-3", "QUESTION: Which provider?"),
        ];
        let titles = |comment, blocked| -> Vec<String> {
            answered_by(comment, blocked, true).iter().map(|task| task.title.clone()).collect()
        };
        assert_eq!(titles("> Commas or *semicolons*?\n\nCommas.", &blocked), ["CSV export"]);
        assert_eq!(titles("GH-12: try the other library", &blocked), ["Themes"]);
        assert_eq!(titles("Commas.", &blocked[..2]), ["CSV export"]);
        assert!(titles("Commas.", &blocked).is_empty());
    }
}
