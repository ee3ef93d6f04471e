//! Turns the findings on the open pull request into tasks at the top of the branch's backlog, each once.

use anyhow::Result;

use super::Destination;
use super::findings::{self, TopicState};
use super::work::Range;
use crate::formats::backlog::Backlog;
use crate::formats::imported::feedback::{FeedbackId, Topic};
use crate::formats::imported::known::Known;
use crate::formats::imported::{self, Item, State, selection};
use crate::formats::{markdown, reopening};
use crate::git::{known_tasks, short};
use crate::github::checks::{self, Check};
use crate::github::pulls::PullRequest;
use crate::model::halt::Halt;
use crate::model::task::{Task, TaskState};
use crate::record::{BranchRecord, Decision, Stage, View};

const MOST_ROUNDS: usize = 3;
pub const QUESTION: &str = "QUESTION: Three attempts have not settled this. What should be done?";

/// What is new on the pull request.
#[derive(Default)]
pub struct Feedback {
    pub tasks: Vec<Item>,
    /// The ids of blocked tasks whose thread has a reply. One of `tasks` takes the place of each.
    answered: Vec<FeedbackId>,
    pub answers: Vec<Answer>,
    /// The comments, for every later agent to know.
    decisions: Vec<Decision>,
    /// What could not be read. The run goes on without it.
    pub warnings: Vec<String>,
}

/// A comment that answers a blocked task.
pub struct Answer {
    pub task: Task,
    text: String,
    /// The id that the comment would have had as a task.
    id: String,
}

/// The feedback that the branch has had tasks for.
struct Earlier {
    known: Known,
    ids: Vec<FeedbackId>,
    /// They are newest first.
    done: Vec<FeedbackId>,
    open: Vec<FeedbackId>,
    /// Each has the reason why it is blocked.
    blocked: Vec<(FeedbackId, String)>,
    /// All tasks that the loop has blocked, whatever they came from.
    questions: Vec<Task>,
}

impl Earlier {
    async fn read(destination: &Destination<'_>, branch: &str, range: &Range) -> Result<Self> {
        let (git, path) = (&destination.repository.git, &destination.settings.backlog.path);
        let own = destination.backlog_of(branch);
        let (text, record) = (own.read().await?.unwrap_or_default().text, own.record().await?.record);
        let mut known = known_tasks::find(git, &[&range.tip], &range.tip, path).await?;
        known.add_backlog(&text);
        record.traces().for_each(|trace| known.add(trace));

        let backlog = Backlog::parse(&text);
        let in_state = |state| {
            let tasks = backlog.in_state(state).map(|entry| entry.outline());
            tasks.filter_map(|task| {
                Some((
                    FeedbackId::parse(task.id.as_ref()?)?,
                    reopening::split_at_blocker(&task.text).1.unwrap_or_default(),
                ))
            })
        };
        // A task that needed no change has no commit, and still was a round.
        let done = record.notes.iter().rev().filter(|note| note.step.is_some()).filter_map(|note| note.id.as_deref());
        let questions = own.pending().await?.into_iter().filter(|pending| pending.stage == Stage::Blocked);
        Ok(Self {
            ids: known.ids().chain(record.heard.iter().map(String::as_str)).filter_map(FeedbackId::parse).collect(),
            done: done.filter_map(FeedbackId::parse).collect(),
            questions: questions.map(|pending| pending.task).collect(),
            open: in_state(TaskState::Open).map(|(id, _)| id).collect(),
            blocked: in_state(TaskState::Blocked).collect(),
            known,
        })
    }

    /// Whether a task has covered this occasion. A thread's latest comment may have been deleted since.
    fn covers(&self, pull: u64, topic: &Topic, occasion: &str) -> bool {
        let is_covered = |id: &FeedbackId| match topic {
            Topic::Thread(_) => id.occasion.parse::<u64>().ok() >= occasion.parse().ok(),
            _ => id.occasion == occasion,
        };
        self.ids.iter().any(|id| id.is_about(pull, topic) && is_covered(id))
    }

    fn is_listed(&self, pull: u64, topic: &Topic) -> bool {
        self.open.iter().chain(self.blocked.iter().map(|(id, _)| id)).any(|id| id.is_about(pull, topic))
    }

    /// The earliest of the last three attempts, if there have been that many since a person last had a say.
    fn first_of_three_rounds(&self, pull: u64, topic: &Topic) -> Option<&FeedbackId> {
        let mut rounds = self.done.iter().filter(|id| id.is_about(pull, topic)).take_while(|id| !id.is_asked);
        rounds.nth(MOST_ROUNDS - 1)
    }
}

pub async fn read(destination: &Destination<'_>, branch: &str, pull: &PullRequest, range: &Range) -> Result<Feedback> {
    let github = &destination.github;
    let secrets = destination.repository.git.secrets().await?;
    let mut earlier = Earlier::read(destination, branch, range).await?;
    let mut feedback = Feedback::default();

    let mut checks = feedback.or_warn("check runs", checks::runs(github, &pull.head.sha).await);
    checks.extend(feedback.or_warn("commit statuses", checks::statuses(github, &pull.head.sha).await));
    let mut seen = Vec::new();
    for check in checks.iter().filter(|check| !check.has_passed) {
        let topic = Topic::of_check(&check.name);
        // A workflow that runs for both the push and the pull request gives two checks of one name.
        let is_known = seen.contains(&topic) || earlier.is_listed(pull.number, &topic);
        if is_known || earlier.covers(pull.number, &topic, short(&pull.head.sha)) {
            continue;
        }
        let is_asked = match earlier.first_of_three_rounds(pull.number, &topic) {
            Some(first) => !has_passed_since(destination, check, &first.occasion, pull).await?,
            None => false,
        };
        let finding = findings::of_check(github, pull, check, &secrets).await;
        feedback.tasks.push(task(pull, finding, is_asked));
        seen.push(topic);
    }

    for mut finding in feedback.or_warn("comments", findings::of_comments(github, pull, &secrets).await) {
        if earlier.covers(pull.number, &finding.topic, &finding.occasion) {
            continue;
        }
        if let [task] = finding.answers(&earlier.questions)[..] {
            let question = reopening::split_at_blocker(&task.text).1.unwrap_or_default();
            let occasion = Decision::answer(&task.title, &question, "").occasion;
            finding.comments.iter_mut().for_each(|comment| comment.occasion.clone_from(&occasion));
        }
        feedback.decisions.append(&mut finding.comments);
        if let Some((blocked, reason)) = earlier.blocked.iter().find(|(id, _)| id.is_about(pull.number, &finding.topic))
        {
            let text = format!("{}\n\nThe last comment answers this: {reason}", finding.text);
            feedback.tasks.push(Item { state: State::Open, ..task(pull, TopicState { text, ..finding }, true) });
            feedback.answered.push(blocked.clone());
        } else if let answered @ [_, ..] = &finding.answers(&earlier.questions)[..] {
            let (text, id) = (secrets.mask(&finding.text).into_owned(), task(pull, finding, false).id);
            let answer = |task: &&Task| Answer { task: (*task).clone(), text: text.clone(), id: id.clone() };
            feedback.answers.extend(answered.iter().map(answer));
        } else {
            let is_asked = earlier.first_of_three_rounds(pull.number, &finding.topic).is_some();
            feedback.tasks.push(task(pull, finding, is_asked));
        }
    }

    for item in &mut feedback.tasks {
        item.text = secrets.mask(&item.text).into_owned();
        *item = selection::admit(item.clone(), &mut earlier.known);
    }
    Ok(feedback)
}

fn task(pull: &PullRequest, finding: TopicState, is_asked: bool) -> Item {
    let TopicState { topic, occasion, title, source, text, .. } = finding;
    let id = FeedbackId { pull: pull.number, topic, occasion, is_asked }.to_string();
    let state = if is_asked { State::Blocked(QUESTION) } else { State::Open };
    Item { id, title, source, text, state, ..Item::default() }
}

/// A check that has passed in between fails for a new reason, which deserves attempts of its own.
async fn has_passed_since(
    destination: &Destination<'_>,
    check: &Check,
    commit: &str,
    pull: &PullRequest,
) -> Result<bool> {
    for later in destination.repository.git.commits_in(&format!("{commit}..{}", pull.head.sha)).await? {
        // A failure to read these has been told already.
        let runs = checks::runs(&destination.github, &later).await.unwrap_or_default();
        let statuses = checks::statuses(&destination.github, &later).await.unwrap_or_default();
        let namesakes: Vec<&Check> = runs.iter().chain(&statuses).filter(|other| other.name == check.name).collect();
        if !namesakes.is_empty() && namesakes.iter().all(|other| other.has_passed) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Feedback {
    fn or_warn<T>(&mut self, what: &str, read: Result<Vec<T>>) -> Vec<T> {
        read.unwrap_or_else(|error| {
            self.warnings.push(format!("cannot read the pull request's {what}: {}", Halt::of(&error).message));
            Vec::new()
        })
    }

    /// Adds each comment to the branch's decisions once, so that one which the user has removed stays out.
    pub async fn keep_decisions(&self, destination: &Destination<'_>, branch: &str) -> Result<()> {
        let now = destination.repository.host.now().as_microsecond();
        let keep = |record: &mut BranchRecord, _: &View| {
            for decision in &self.decisions {
                if record.decisions.find(&decision.id).is_none() {
                    record.decisions.take([&record.decisions.dated(decision.clone(), now)]);
                }
            }
        };
        destination.backlog_of(branch).change(keep).await
    }

    pub async fn add_to_backlog(&self, destination: &Destination<'_>, branch: &str) -> Result<()> {
        let edit = |text: &str| {
            let backlog = Backlog::parse(text);
            let is_answered = |id: String| FeedbackId::parse(&id).is_some_and(|id| self.answered.contains(&id));
            let answered = backlog.entries.iter().filter(|entry| entry.outline().id.is_some_and(is_answered));
            let removals = answered.map(|entry| (entry.span.clone(), String::new())).collect();
            let mut text = markdown::splice(text, removals);
            for Answer { task, text: words, .. } in &self.answers {
                let draft = reopening::parked_work(&task.text);
                let reopened = reopening::answer(&text, task, words, draft.as_deref());
                text = reopened.or_else(|| reopening::add_answer(&text, task, words)).unwrap_or(text);
            }
            if self.tasks.is_empty() { text } else { imported::prepend(&text, &self.tasks) }
        };
        let take_in = |record: &mut BranchRecord, view: &View| {
            self.answers.iter().for_each(|answer| record.distrust(view, &answer.task));
            record.heard.extend(self.answers.iter().map(|answer| answer.id.clone()));
            record.absorb(view, &edit(&view.text));
        };
        destination.backlog_of(branch).change(take_in).await
    }
}
