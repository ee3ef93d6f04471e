//! Turns the findings on the open pull request into tasks at the top of the branch's backlog, each once.

use anyhow::Result;

use super::discussion::{self, Discussion, Heard};
use super::findings::{AsAnswer, Finding};
use super::work::Range;
use super::{Destination, failures};
use crate::formats::backlog::Backlog;
use crate::formats::imported::feedback::{FeedbackId, Topic};
use crate::formats::imported::known::Known;
use crate::formats::imported::{self, Item, State, selection};
use crate::formats::plain_text::{counted, listed};
use crate::formats::{markdown, reopening};
use crate::git::{known_tasks, short};
use crate::github::checks::{self, Check, Conclusion};
use crate::github::pulls::PullRequest;
use crate::model::halt::Halt;
use crate::model::task::{Task, TaskState};
use crate::record::{BranchRecord, Decision, Stage, View};
use crate::secrets::Secrets;

const MOST_ROUNDS: usize = 3;
pub const QUESTION: &str = "QUESTION: Three attempts have not settled this. What should be done?";

/// What is new on the pull request.
#[derive(Default)]
pub struct Feedback {
    pub tasks: Vec<Item>,
    /// The waiting tasks that leave the backlog: one of `tasks` takes their place, or nothing is asked for any more.
    obsolete: Vec<FeedbackId>,
    pub answers: Vec<Answer>,
    /// The comments, for every later agent to know.
    decisions: Vec<Decision>,
    /// The earlier ones among them that have been taken back.
    retracted: Vec<Decision>,
    /// How many comments no task shows to an agent.
    pub left_out: usize,
    /// Why they are left out.
    pub notes: Vec<String>,
    /// The titles of the tasks that nothing asks for any more.
    pub withdrawn: Vec<String>,
    /// What could not be read, and trouble of the service. The run goes on without it.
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
    waiting: Vec<Waiting>,
    /// All tasks that the loop has blocked, whatever they came from.
    questions: Vec<Task>,
}

/// A task for feedback that is open or blocked.
struct Waiting {
    id: FeedbackId,
    title: String,
    /// Why it is blocked, if it is.
    blocker: Option<String>,
    /// Whether the user has answered it, or ordered it done again. Then it is theirs, whatever happens on GitHub.
    is_reopened: bool,
}

impl Earlier {
    async fn read(destination: &Destination<'_>, branch: &str, range: &Range) -> Result<Self> {
        let (git, path) = (&destination.repository.git, &destination.settings.backlog.path);
        let own = destination.backlog_of(branch);
        let (text, record) = (own.read().await?.unwrap_or_default().text, own.record().await?.record);
        let mut known = known_tasks::find(git, &[&range.tip], &range.tip, path, &Default::default()).await?;
        known.add_backlog(&text);
        record.traces().for_each(|trace| known.add(trace));

        let backlog = Backlog::parse(&text);
        let mut waiting = Vec::new();
        for state in [TaskState::Open, TaskState::Blocked] {
            for task in backlog.in_state(state).map(|entry| entry.outline()) {
                let Some(id) = task.id.as_deref().and_then(FeedbackId::parse) else { continue };
                let blocker = reopening::split_at_blocker(&task.text).1.unwrap_or_default();
                let blocker = (state == TaskState::Blocked).then_some(blocker);
                waiting.push(Waiting {
                    id,
                    blocker,
                    is_reopened: reopening::is_reopened(&task.text),
                    title: task.title,
                });
            }
        }
        // A task that needed no change has no commit, and still was a round.
        let done = record.notes.iter().rev().filter(|note| note.step.is_some()).filter_map(|note| note.id.as_deref());
        let questions = own.pending().await?.into_iter().filter(|pending| pending.stage == Stage::Blocked);
        Ok(Self {
            ids: known.ids().chain(record.heard.iter().map(String::as_str)).filter_map(FeedbackId::parse).collect(),
            done: done.filter_map(FeedbackId::parse).collect(),
            questions: questions.map(|pending| pending.task).collect(),
            waiting,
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

    fn waiting_for(&self, pull: u64, topic: &Topic) -> Option<&Waiting> {
        self.waiting.iter().find(|task| task.id.is_about(pull, topic))
    }

    /// The earliest of the last three attempts, if there have been that many since a person last had a say.
    fn first_of_three_rounds(&self, pull: u64, topic: &Topic) -> Option<&FeedbackId> {
        let mut rounds = self.done.iter().filter(|id| id.is_about(pull, topic)).take_while(|id| !id.is_asked);
        rounds.nth(MOST_ROUNDS - 1)
    }
}

pub async fn read(destination: &Destination<'_>, branch: &str, pull: &PullRequest, range: &Range) -> Result<Feedback> {
    let secrets = destination.repository.git.secrets().await?;
    let earlier = Earlier::read(destination, branch, range).await?;
    let mut intake = Intake { destination, pull, secrets: &secrets, earlier, feedback: Feedback::default() };
    intake.take_checks().await?;
    let discussion = discussion::read(&destination.github, pull, &destination.settings.github.trust, &secrets).await;
    if let Some(discussion) = intake.or_warn("comments", discussion) {
        intake.take_comments(discussion);
    }

    let Intake { mut earlier, mut feedback, .. } = intake;
    for item in &mut feedback.tasks {
        item.text = secrets.mask(&item.text).into_owned();
        *item = selection::admit(item.clone(), &mut earlier.known);
    }
    Ok(feedback)
}

/// Compares what GitHub says now with what the branch has had tasks for.
struct Intake<'a> {
    destination: &'a Destination<'a>,
    pull: &'a PullRequest,
    secrets: &'a Secrets,
    earlier: Earlier,
    feedback: Feedback,
}

impl Intake<'_> {
    fn or_warn<T>(&mut self, what: &str, read: Result<T>) -> Option<T> {
        let warn = |error| {
            self.feedback.warnings.push(format!("cannot read the pull request's {what}: {}", Halt::of(&error).message));
        };
        read.map_err(warn).ok()
    }

    /// Takes the waiting tasks out whose topics no longer ask for anything.
    fn withdraw(&mut self, is_settled: impl Fn(&Topic) -> bool) {
        let is_void =
            |task: &mut Waiting| task.id.pull == self.pull.number && !task.is_reopened && is_settled(&task.id.topic);
        for task in self.earlier.waiting.extract_if(.., is_void) {
            self.feedback.withdrawn.push(task.title);
            self.feedback.obsolete.push(task.id);
        }
    }

    async fn take_checks(&mut self) -> Result<()> {
        let (github, pull) = (&self.destination.github, self.pull);
        let mut all = self.or_warn("check runs", checks::runs(github, &pull.head.sha).await).unwrap_or_default();
        all.extend(self.or_warn("commit statuses", checks::statuses(github, &pull.head.sha).await).unwrap_or_default());
        self.withdraw(|topic| passes(&all, topic));

        let earlier = &self.earlier;
        let is_known = |name: &str| {
            let topic = Topic::of_check(name);
            earlier.waiting_for(pull.number, &topic).is_some()
                || earlier.covers(pull.number, &topic, short(&pull.head.sha))
        };
        if all.iter().all(|check| !check.conclusion.is_trouble() || is_known(&check.name)) {
            return Ok(());
        }
        let sorted = failures::sort(github, &all, self.secrets).await;
        self.feedback.warnings.extend(sorted.warnings());
        for group in sorted.groups.iter().filter(|group| !group.names().into_iter().any(is_known)) {
            // The rounds are counted under one name, also when other checks join the group.
            let names = group.names();
            let has_had_a_task =
                |name: &&&str| earlier.done.iter().any(|id| id.is_about(pull.number, &Topic::of_check(name)));
            let finding = group.finding(pull, names.iter().find(has_had_a_task).unwrap_or(&names[0]));
            let is_asked = match earlier.first_of_three_rounds(pull.number, &finding.topic) {
                Some(first) => !has_passed_since(self.destination, &finding.topic, &first.occasion, pull).await?,
                None => false,
            };
            self.feedback.tasks.push(task(pull, finding, is_asked));
        }
        Ok(())
    }

    fn take_comments(&mut self, discussion: Discussion) {
        let Discussion { findings, comments, retracted, warning } = discussion;
        self.feedback.warnings.extend(warning);
        self.feedback.retracted = retracted;
        let stands = |topic: &Topic| findings.iter().any(|finding| finding.is_request && finding.topic == *topic);
        self.withdraw(|topic| !matches!(topic, Topic::Check(_)) && !stands(topic));

        let mut taken = Vec::new();
        for finding in findings {
            let topic = finding.topic.clone();
            if !self.earlier.covers(self.pull.number, &topic, &finding.occasion) && self.take_comment(finding) {
                taken.push(topic);
            }
        }
        let is_shown =
            |it: &&Heard| taken.contains(&it.topic) || self.earlier.covers(self.pull.number, &it.topic, &it.occasion);
        let left_out: Vec<&Heard> = comments.iter().filter(|heard| !is_shown(heard)).collect();
        self.feedback.left_out = left_out.len();
        self.feedback.notes.extend(reasons_for(&left_out));
    }

    /// Says whether it has become a task or an answer.
    fn take_comment(&mut self, mut finding: Finding) -> bool {
        let Self { pull, earlier, feedback, .. } = self;
        let waiting =
            earlier.waiting_for(pull.number, &finding.topic).filter(|it| it.blocker.is_some() || !it.is_reopened);
        let answered = finding.answers(&earlier.questions);
        if answered.is_empty() && !finding.is_request {
            return false;
        }
        if let [task] = answered[..] {
            let question = reopening::split_at_blocker(&task.text).1.unwrap_or_default();
            let occasion = Decision::answer(&task.title, &question, "").occasion;
            finding.comments.iter_mut().for_each(|comment| comment.occasion.clone_from(&occasion));
        }
        feedback.decisions.append(&mut finding.comments);
        if let Some(waiting) = waiting {
            // The new task has the whole thread.
            if let Some(reason) = &waiting.blocker {
                finding.text += &format!("\n\nA reviewer's last comment answers this: {reason}");
            }
            let is_asked = waiting.blocker.is_some() || waiting.id.is_asked;
            feedback.tasks.push(Item { state: State::Open, ..task(pull, finding, is_asked) });
            feedback.obsolete.push(waiting.id.clone());
        } else if let Some(AsAnswer { text, .. }) = finding.as_answer.take().filter(|_| !answered.is_empty()) {
            let id = task(pull, finding, false).id;
            let answer = |task: &&Task| Answer { task: (*task).clone(), text: text.clone(), id: id.clone() };
            feedback.answers.extend(answered.iter().map(answer));
        } else {
            let is_asked = earlier.first_of_three_rounds(pull.number, &finding.topic).is_some();
            feedback.tasks.push(task(pull, finding, is_asked));
        }
        true
    }
}

fn reasons_for(left_out: &[&Heard]) -> Vec<String> {
    let mut strangers: Vec<&str> = left_out.iter().filter_map(|heard| heard.stranger.as_deref()).collect();
    let (by_strangers, idle) = (strangers.len(), left_out.len() - strangers.len());
    strangers.sort_unstable();
    strangers.dedup();
    let logins = listed(strangers.iter().map(|login| if login.is_empty() { "a deleted account" } else { login }));
    let reasons = [
        (by_strangers, format!("by {logins}, without write access or a place in `github.trust`")),
        (idle, "with no request that still stands".into()),
    ];
    let given = reasons.into_iter().filter(|(count, _)| *count > 0);
    given.map(|(count, reason)| format!("left out {} {reason}", counted(count, "comment"))).collect()
}

fn task(pull: &PullRequest, finding: Finding, is_asked: bool) -> Item {
    let Finding { topic, occasion, title, source, text, .. } = finding;
    let id = FeedbackId { pull: pull.number, topic, occasion, is_asked }.to_string();
    let state = if is_asked { State::Blocked(QUESTION) } else { State::Open };
    Item { id, title, source, text, state, ..Item::default() }
}

/// Whether there are checks of this topic, and all of them have passed.
fn passes(checks: &[Check], topic: &Topic) -> bool {
    let mut own = checks.iter().filter(|check| Topic::of_check(&check.name) == *topic).peekable();
    own.peek().is_some() && own.all(|check| check.conclusion == Conclusion::Passed)
}

/// A check that has passed in between fails for a new reason, which deserves attempts of its own.
async fn has_passed_since(
    destination: &Destination<'_>,
    topic: &Topic,
    commit: &str,
    pull: &PullRequest,
) -> Result<bool> {
    for later in destination.repository.git.commits_in(&format!("{commit}..{}", pull.head.sha)).await? {
        // A failure to read these has been told already.
        let mut all = checks::runs(&destination.github, &later).await.unwrap_or_default();
        all.extend(checks::statuses(&destination.github, &later).await.unwrap_or_default());
        if passes(&all, topic) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Feedback {
    /// Adds each comment to the branch's decisions once, so that one which the user has removed stays out.
    pub async fn keep_decisions(&self, destination: &Destination<'_>, branch: &str) -> Result<()> {
        let now = destination.repository.host.now().as_microsecond();
        let keep = |record: &mut BranchRecord, _: &View| {
            for decision in &self.decisions {
                if record.decisions.find(&decision.id).is_none() {
                    record.decisions.take([&record.decisions.dated(decision.clone(), now)]);
                }
            }
            for decision in &self.retracted {
                if record.decisions.find(&decision.id).is_some_and(|kept| !kept.is_removed()) {
                    record.decisions.take([&record.decisions.dated(decision.removed(), now)]);
                }
            }
        };
        destination.backlog_of(branch).change(keep).await
    }

    pub async fn add_to_backlog(&self, destination: &Destination<'_>, branch: &str) -> Result<()> {
        let edit = |text: &str| {
            let backlog = Backlog::parse(text);
            let is_obsolete = |id: String| FeedbackId::parse(&id).is_some_and(|id| self.obsolete.contains(&id));
            let obsolete = backlog.entries.iter().filter(|entry| entry.outline().id.is_some_and(is_obsolete));
            let removals = obsolete.map(|entry| (entry.span.clone(), String::new())).collect();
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
