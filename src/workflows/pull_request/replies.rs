//! Tells reviewers what became of their feedback: the commit, or the question that holds it up.

use anyhow::Result;

use super::Destination;
use crate::formats::backlog::entry_key;
use crate::formats::imported::feedback::{self, FeedbackId, Topic};
use crate::github::comments::{self, Review, Writers};
use crate::github::pulls::PullRequest;
use crate::model::branch_work::{BranchWork, Outcome};

#[derive(Default)]
pub struct Replies {
    pub sent: usize,
    /// GitHub takes no reply to a thread while the login has a review that is not submitted yet.
    pub waiting: usize,
}

/// Sends the replies that the pull request lacks.
pub async fn send(
    destination: &Destination<'_>,
    pull: &PullRequest,
    work: &BranchWork,
    words: impl Fn(&FeedbackId, &Outcome<'_>) -> String,
) -> Result<Replies> {
    let github = &destination.github;
    let done = work.kept().map(|commit| (&commit.task_id, Outcome::Done(commit)));
    let blocked = work.blocked.iter().map(|blocked| (&blocked.task.id, Outcome::Blocked(blocked)));
    let unchanged = work.unchanged.iter().map(|task| (&task.id, Outcome::Unchanged));
    let outcomes = done
        .chain(unchanged)
        .chain(blocked)
        .filter_map(|(id, outcome)| Some((FeedbackId::parse(id.as_ref()?)?, outcome)));
    let outcomes: Vec<(FeedbackId, Outcome<'_>)> = outcomes.filter(|(id, _)| id.pull == pull.number).collect();
    if outcomes.is_empty() {
        return Ok(Replies::default());
    }

    let on_lines = comments::on_lines(github, pull.number).await?;
    let conversation = comments::conversation(github, pull.number).await?;
    let mut replied = Vec::new();
    let mut writers = Writers::default();
    for comment in on_lines.iter().map(|it| &it.comment).chain(&conversation) {
        let Some(subject) = feedback::subject_of(comment.text()) else { continue };
        // Anyone can write such a mark.
        if comment.is_by_an_app() || comment.author() == pull.author() || writers.wrote(github, comment).await? {
            replied.push(subject.to_owned());
        }
    }

    let mut replies = Replies::default();
    for (id, outcome) in &outcomes {
        // The commit is not named, because a rebase would change it.
        let subject = match outcome {
            Outcome::Done(_) | Outcome::Unchanged => format!("{id} done"),
            Outcome::Blocked(blocked) => format!("{id} blocked {}", entry_key(&blocked.reason)),
        };
        if replied.contains(&subject) {
            continue;
        }
        let thread = match id.topic {
            // A thread whose first comment is deleted takes no reply.
            Topic::Thread(first) => on_lines.iter().any(|it| it.comment.id == first).then_some(first),
            _ => None,
        };
        match comments::add(github, pull.number, thread, &feedback::signed(&words(id, outcome), &subject)).await {
            Ok(_) => replies.sent += 1,
            Err(_) if thread.is_some() && has_draft(destination, pull).await => replies.waiting += 1,
            Err(error) => return Err(error),
        }
        replied.push(subject);
    }
    Ok(replies)
}

/// GitHub shows only the login's own.
async fn has_draft(destination: &Destination<'_>, pull: &PullRequest) -> bool {
    comments::reviews(&destination.github, pull.number).await.is_ok_and(|reviews| reviews.iter().any(Review::is_draft))
}
