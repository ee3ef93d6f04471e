//! What GitHub has to say about a pull request: the checks that fail, and the comments of people with write access.

use std::collections::BTreeMap;

use anyhow::Result;

use super::answers;
use crate::formats::imported::feedback::{self, Topic};
use crate::formats::imported::{issues, visible};
use crate::formats::plain_text::{clip, clip_start, fenced, one_line};
use crate::git::short;
use crate::github::GitHub;
use crate::github::checks::{self, Check};
use crate::github::comments::{self, Comment, LineComment, Writers};
use crate::github::pulls::PullRequest;
use crate::model::task::Task;
use crate::record::Decision;
use crate::secrets::Secrets;

const LONGEST_SUMMARY: usize = 4000;
const LONGEST_HUNK: usize = 1500;

/// The latest state of one topic.
pub(super) struct TopicState {
    pub topic: Topic,
    /// See `FeedbackId::occasion`.
    pub occasion: String,
    pub title: String,
    pub source: String,
    pub text: String,
    /// What people have said, oldest first.
    pub comments: Vec<Decision>,
}

impl TopicState {
    /// Those of the blocked tasks that it answers. A comment on the diff is about the code.
    pub fn answers<'a>(&self, blocked: &'a [Task]) -> Vec<&'a Task> {
        match self.topic {
            Topic::Comment(_) => answers::answered_by(&self.text, blocked, true),
            Topic::Review(_) => answers::answered_by(&self.text, blocked, false),
            Topic::Check(_) | Topic::Thread(_) => Vec::new(),
        }
    }
}

pub(super) async fn of_check(github: &GitHub, pull: &PullRequest, check: &Check, secrets: &Secrets) -> TopicState {
    let commit = short(&pull.head.sha);
    let mut paragraphs = vec!["This check fails on the pull request. Find the cause and fix it.".to_owned()];
    paragraphs.push(clip(&secrets.mask(&visible::text(&check.summary)), LONGEST_SUMMARY).into_owned());
    match checks::log(github, check).await {
        Ok(Some(log)) => {
            paragraphs.push(format!("The end of its log:\n\n{}", fenced(&feedback::end_of_log(&secrets.mask(&log)))))
        }
        Ok(None) => {}
        // A log expires, and the failure is worth a task without it.
        Err(error) => paragraphs.push(format!("Its log cannot be read: {error:#}")),
    }
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    TopicState {
        topic: Topic::of_check(&check.name),
        occasion: commit.to_owned(),
        title: format!("Fix the check \"{}\", which fails on {commit}", clip(&one_line(&check.name), 80)),
        source: format!("{}/checks", pull.html_url),
        text: paragraphs.join("\n\n"),
        comments: Vec::new(),
    }
}

pub(super) async fn of_comments(github: &GitHub, pull: &PullRequest, secrets: &Secrets) -> Result<Vec<TopicState>> {
    let mut writers = Writers::default();
    let mut counts = async |comment: &Comment| -> Result<bool> {
        let says_something =
            feedback::subject_of(comment.text()).is_none() && !visible::text(comment.text()).is_empty();
        Ok(says_something && writers.wrote(github, comment).await?)
    };

    let mut findings = Vec::new();
    let reviews = comments::reviews(github, pull.number).await?;
    for review in &reviews {
        if review.asks_for_something() && counts(&review.comment).await? {
            findings.push(of_comment(
                pull,
                Topic::Review(review.comment.id),
                "pullrequestreview",
                &review.comment,
                secrets,
            ));
        }
    }

    let on_lines = comments::on_lines(github, pull.number).await?;
    let mut threads: BTreeMap<u64, Vec<&LineComment>> = BTreeMap::new();
    for on_line in &on_lines {
        let is_draft = reviews.iter().any(|it| it.is_draft() && Some(it.comment.id) == on_line.pull_request_review_id);
        if !is_draft && counts(&on_line.comment).await? {
            threads.entry(on_line.in_reply_to_id.unwrap_or(on_line.comment.id)).or_default().push(on_line);
        }
    }
    findings.extend(threads.iter().filter_map(|(first, thread)| of_thread(pull, *first, thread, secrets)));

    for comment in &comments::conversation(github, pull.number).await? {
        if counts(comment).await? {
            findings.push(of_comment(pull, Topic::Comment(comment.id), "issuecomment", comment, secrets));
        }
    }
    Ok(findings)
}

/// `anchor` is GitHub's word for this kind of comment in an address.
fn of_comment(pull: &PullRequest, topic: Topic, anchor: &str, comment: &Comment, secrets: &Secrets) -> TopicState {
    TopicState {
        topic,
        occasion: String::new(),
        title: format!("Address the comment: {}", gist(comment, secrets)),
        source: format!("{}#{anchor}-{}", pull.html_url, comment.id),
        text: issues::comment(comment.author(), comment.text()).unwrap_or_default(),
        comments: vec![decision(anchor, "the pull request", comment, secrets)],
    }
}

fn of_thread(pull: &PullRequest, first: u64, thread: &[&LineComment], secrets: &Secrets) -> Option<TopicState> {
    let latest = thread.last()?;
    let line = latest.line.map_or(String::new(), |line| format!(", line {line}"));
    let hunk = fenced(&clip_start(&latest.diff_hunk, LONGEST_HUNK));
    let mut paragraphs = vec![format!("A reviewer has commented on {}{line}.", one_line(&latest.path)), hunk];
    paragraphs.extend(thread.iter().filter_map(|it| issues::comment(it.comment.author(), it.comment.text())));
    if thread.len() > 1 {
        paragraphs.push("Earlier commits may have dealt with all but the last of these comments.".into());
    }
    Some(TopicState {
        topic: Topic::Thread(first),
        occasion: latest.comment.id.to_string(),
        title: format!("Address the comment on {}: {}", latest.path, gist(&latest.comment, secrets)),
        source: format!("{}#discussion_r{}", pull.html_url, latest.comment.id),
        text: paragraphs.join("\n\n"),
        comments: thread.iter().map(|it| decision("discussion", &it.path, &it.comment, secrets)).collect(),
    })
}

/// GitHub numbers each `kind` of comment apart.
fn decision(kind: &str, place: &str, comment: &Comment, secrets: &Secrets) -> Decision {
    let place = format!("{place} by {}", comment.author());
    Decision::comment(&format!("{kind}-{}", comment.id), &place, &secrets.mask(&visible::text(comment.text())))
}

/// The comment's first words of its own, for a title. A secret is masked before it can be cut in two.
fn gist(comment: &Comment, secrets: &Secrets) -> String {
    let text = visible::text(comment.text());
    let text = secrets.mask(&text);
    let own_lines: Vec<&str> = text.lines().filter(|line| !line.starts_with('>') && !line.starts_with("```")).collect();
    clip(&one_line(&own_lines.join(" ")), 60).into_owned()
}
