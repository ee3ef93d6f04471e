//! `--pr`: the steps that go before a run and after it.

use std::rc::Rc;

use anyhow::{Context, Result};

use crate::config::Settings;
use crate::formats::imported::State;
use crate::formats::plain_text::{counted, one_line};
use crate::git::{Git, shared_records};
use crate::github::pulls::{self, PullRequest};
use crate::host::{Host, github_login};
use crate::kernel::checkout::base::BaseRemote;
use crate::kernel::checkout::shared_branch::{News, SharedBranch};
use crate::kernel::session::repository::Repository;
use crate::kernel::session::{Session, lifetime};
use crate::model::branch_work::BranchWork;
use crate::model::event::{Event, EventScope};
use crate::model::halt::{Halt, HaltKind};
use crate::model::ids::CommitId;
use crate::model::workflow::Workflow;
use crate::record::BranchRecord;
use crate::views;
use crate::views::report::pull_request::{Night, describe, reply};
use crate::workflows::pull_request::feedback::{self, Feedback};
use crate::workflows::pull_request::replies::Replies;
use crate::workflows::pull_request::work::{self, Range};
use crate::workflows::pull_request::{Destination, naming, pushing, replies};

/// Returns the branch to work on and what it remembers, and settles its base. This is where a missing or logged-out
/// `gh` is found.
pub async fn choose_branch(
    repository: &Repository,
    settings: &mut Settings,
    pattern: &str,
    usual: &str,
) -> Result<(String, Option<BranchRecord>)> {
    withhold_login(repository);
    if repository.layout.common_directory.join("shallow").exists() {
        let warning =
            "this clone is shallow, so the loop cannot tell all that is done or merged; run `git fetch --unshallow`";
        settings.warnings.push(warning.into());
    }
    let destination = Destination::find(repository, settings, views::warn).await?;
    BaseRemote::note(repository, destination.upstream.as_ref())?;
    shared_records::fetch(&repository.git, &settings.commits.remote).await.map_err(unreachable_remote)?;
    let naming::Chosen { name, base, carries_on, merged_head, remembered } =
        naming::choose(&destination, pattern, usual).await?;
    if let Some(stated) = settings.commits.base.clone().filter(|stated| *stated != base) {
        settings.warnings.push(format!("the open pull request is for {base}, so {name} follows that and not {stated}"));
    }
    let commits = &mut settings.commits;
    (commits.base, commits.carries_on, commits.merged_head) = (Some(base), carries_on, merged_head);
    Ok((name, remembered))
}

fn unreachable_remote(error: anyhow::Error) -> Halt {
    let hint = "check that `git fetch` works without asking for a password; `gh auth setup-git` can arrange that";
    Halt::needs_person(Halt::of(&error).message).hint(hint)
}

fn withhold_login(repository: &Repository) {
    repository.host.withheld.get_or_init(|| github_login::withheld(&repository.store.tree.join("no-login")));
}

/// Fetches the branch and its base, so that a new clone continues it and does not make it afresh.
pub async fn fetch(repository: &Repository, settings: &Settings) -> Result<()> {
    let Some(branch) = SharedBranch::of(repository, settings) else { return Ok(()) };
    let remote = &settings.commits.remote;
    branch.fetch().await.map_err(unreachable_remote)?;
    if let Some(earlier) = &settings.commits.carries_on {
        SharedBranch::new(repository, remote, earlier).fetch().await.map_err(unreachable_remote)?;
    }
    if let Some(base) = &settings.commits.base {
        let source = BaseRemote::of_pull_requests(repository, settings)?;
        source.fetch(&repository.git, base).await.map_err(unreachable_remote)?;
    }
    Ok(())
}

/// What was done before the run had a session to tell of it.
#[derive(Default)]
pub struct Opening {
    address: Option<String>,
    notes: Vec<String>,
    feedback: Feedback,
}

/// Takes in the feedback. The working tree's lock must be held.
pub async fn open(repository: &Repository, settings: &Settings, workflow: Workflow) -> Result<Opening> {
    let mut opening = Opening::default();
    let Some(branch) = SharedBranch::of(repository, settings) else { return Ok(opening) };
    let destination = Destination::find(repository, settings, views::warn).await?;
    let pulls = destination.pulls_of(branch.name).await?;
    let range = Range::of(&destination, branch.tip().await?, &pulls).await?;
    let Some(pull) = pulls.iter().find(|pull| pull.is_open()) else {
        opening.notes.extend(destination.remark.clone());
        let unpushed = range.commits_of_the_user(&repository.git).await?;
        if unpushed > 0 {
            let warning =
                format!("the pull request will also hold {} of yours that its base lacks", counted(unpushed, "commit"));
            opening.feedback.warnings.push(warning);
        }
        return Ok(opening);
    };
    opening.address = Some(pull.html_url.clone());
    opening.notes.push(format!("continuing {}", pull.html_url));
    opening.feedback = feedback::read(&destination, branch.name, pull, &range).await?;
    opening.notes.append(&mut opening.feedback.notes);
    opening.feedback.keep_decisions(&destination, branch.name).await?;
    if workflow == Workflow::Run {
        opening.feedback.add_to_backlog(&destination, branch.name).await?;
        let withdrawn = opening.feedback.withdrawn.iter().map(|title| one_line(title));
        opening.notes.extend(withdrawn.map(|title| format!("withdrawn, as settled on the pull request: {title}")));
        let answered = opening.feedback.answers.iter().map(|answer| one_line(&answer.task.title));
        opening.notes.extend(answered.map(|title| format!("reopened with the reply on the pull request: {title}")));
    } else if let new @ 1.. = std::mem::take(&mut opening.feedback.tasks).len() + opening.feedback.answers.len() {
        // Only `run` works from the backlog.
        let findings = counted(new, "new finding");
        let command = settings.command_line().instead(Workflow::Run, &["--executor-only"]);
        opening.feedback.warnings.push(format!("the pull request has {findings}, which `{command}` works on"));
    }
    Ok(opening)
}

impl Opening {
    pub fn announce(self, session: &Session) -> Result<()> {
        for note in self.notes {
            session.info(note);
        }
        for warning in self.feedback.warnings {
            session.warn(warning);
        }
        let mut questions = 0;
        for item in self.feedback.tasks {
            let State::Blocked(reason) = item.state else {
                session.info(format!("new from the pull request: {}", item.plain_title()));
                continue;
            };
            let scope = EventScope { task: Some(item.plain_title()), ..EventScope::default() };
            session.emit(&scope, Event::TaskBlocked { reason: reason.into(), given_up: false, recover: None });
            questions += 1;
        }
        session.update(|checkpoint| {
            let ledger = &mut checkpoint.ledger;
            ledger.tasks_blocked += questions;
            ledger.pull_request = self.address;
            ledger.comments_left_out = self.feedback.left_out as u64;
        })
    }
}

/// The time cap stops every command of the run's own host, and the run's last steps must be taken all the same.
pub fn past_the_time_cap(session: &Session) -> Repository {
    if session.host().interrupt.check().is_ok() && !session.settings.commits.opens_pull_request {
        return session.repository.clone();
    }
    let host = Rc::new(Host::detached());
    host.secrets.replace(Some(session.secrets.clone()));
    let git = Git::of_user(host.clone(), &session.repository.layout.root, &session.repository.layout.git_directory);
    let repository = Repository { host, git, ..session.repository.clone() };
    withhold_login(&repository);
    repository
}

/// Pushes and describes the work of a run that ended with `result`, and returns how the run ends now.
pub async fn deliver(session: &Rc<Session>, result: Result<String>) -> Result<String> {
    let earlier_halt = result.as_ref().err().map(Halt::of);
    let is_interrupted = earlier_halt.as_ref().is_some_and(|halt| matches!(halt.kind, HaltKind::Interrupted(_)));
    if !session.settings.commits.opens_pull_request || is_interrupted {
        return result;
    }
    let repository = past_the_time_cap(session);
    let interrupt = &session.host().interrupt;
    let delivery = push_and_describe(session, &repository, &result);
    let delivered = if interrupt.check().is_ok() { interrupt.guard(delivery).await? } else { delivery.await };
    let Err(error) = delivered else { return result };

    let halt = Halt::of(&error);
    let halt = match earlier_halt.filter(|earlier| earlier.kind != HaltKind::Cap) {
        Some(earlier) => {
            Halt { kind: earlier.kind, message: format!("{}; {}", earlier.message, halt.message), hint: halt.hint }
        }
        None => halt,
    };
    // A workflow's own closing lines take the place of the usual ones, which would say this.
    let mut closing = session.closing.borrow_mut();
    if !closing.is_empty() {
        closing.push(Halt::of(&error).message);
        closing.extend(halt.hint.clone());
    }
    Err(halt.into())
}

async fn push_and_describe(session: &Rc<Session>, repository: &Repository, result: &Result<String>) -> Result<()> {
    let settings = &session.settings;
    let Some(branch) = SharedBranch::of(repository, settings) else { return Ok(()) };
    let start = session.ledger().base.clone().context("the run has no first commit")?;
    if !pushing::has_unmerged_work(repository, settings, &branch).await? {
        session.info("nothing has landed, so there is nothing to push");
        return pushing::push_record(repository, settings, &branch).await;
    }

    if branch.news(&branch.tip().await?).await? != News::Nothing {
        // The catch-up has failed, and says why.
        let halt =
            Halt::needs_person(format!("nothing is pushed, since {} lacks what others have pushed", branch.name));
        let earlier =
            result.as_ref().err().map(Halt::of).filter(|it| it.kind == HaltKind::NeedsPerson).and_then(|it| it.hint);
        return Err(halt
            .hint(earlier.unwrap_or("the commits are kept on that branch; run the same command again".into()))
            .into());
    }
    // The push comes first, so that the work is safe even if GitHub's API is away.
    let pushed = pushing::push(repository, settings, &branch, &start).await?;
    if let Some(tip) = pushed.tip {
        let published = publish(session, repository, branch.name, tip, result).await;
        published.map_err(|error| {
            let Halt { kind, message, hint } = Halt::of(&error);
            Halt::new(kind, format!("{} is pushed, but its pull request is not up to date: {message}", branch.name))
                .hint(hint.unwrap_or("run the same command again".into()))
        })?;
    }
    pushed.failure.map_or(Ok(()), |halt| Err(halt.into()))
}

/// Opens or updates the pull request, and replies to its feedback. `tip` is what has been pushed.
async fn publish(
    session: &Rc<Session>,
    repository: &Repository,
    branch: &str,
    tip: CommitId,
    result: &Result<String>,
) -> Result<()> {
    let listener = session.clone();
    let destination = Destination::find(repository, &session.settings, move |wait| listener.info(wait)).await?;
    let pulls = destination.pulls_of(branch).await?;
    let open = pulls.iter().find(|pull| pull.is_open());
    if let Some(closed) = pulls.iter().find(|pull| open.is_none() && *pull.head.sha == *tip) {
        session.info(format!("{} is closed, and the branch has nothing new", closed.html_url));
        return Ok(());
    }

    let work = work::read(&destination, branch, &Range::of(&destination, tip, &pulls).await?).await?;
    let words = description(session, repository, &work, open, result).await?;
    let pull = match open {
        Some(pull) => pulls::update(&destination.github, pull.number, &words).await?,
        None => {
            let base = session.settings.commits.base.as_deref().context("the pull request has no base")?;
            pulls::open(&destination.github, branch, base, &words).await?
        }
    };
    session.update(|checkpoint| checkpoint.ledger.pull_request = Some(pull.html_url.clone()))?;
    session.info(format!("{} {}", if open.is_some() { "updated" } else { "opened" }, pull.html_url));

    let command_line = session.settings.command_line().for_another_clone(&session.settings.root);
    let Replies { sent, waiting } = replies::send(&destination, &pull, &work, |id, outcome| {
        session.secrets.mask(&reply(&pull, id, outcome, &command_line)).into_owned()
    })
    .await?;
    if sent > 0 {
        session.info(format!("replied to {}", counted(sent, "finding")));
    }
    if waiting > 0 {
        let threads = counted(waiting, "thread");
        session.warn(format!(
            "no reply to {threads} yet: submit or discard your pending review, and the next run replies"
        ));
    }
    Ok(())
}

async fn description(
    session: &Session,
    repository: &Repository,
    work: &BranchWork,
    open: Option<&PullRequest>,
    result: &Result<String>,
) -> Result<pulls::Description> {
    session.update(|_| {})?;
    let (ending, _) = lifetime::ending(session, result).await;
    // Unlike the journal, the ending has not been masked.
    let mut ending = serde_json::to_value(ending)?;
    session.secrets.mask_json(&mut ending);
    let ending = serde_json::from_value(ending)?;

    let runs = session.store().runs()?;
    let mut run = runs.into_iter().find(|run| run.folder.id == session.run.id).context("the run's journal is gone")?;
    let ledger = &mut run.checkpoint.ledger;
    ledger.flags = ledger.command_line().for_another_clone(&session.settings.root);
    let command_line = ledger.command_line();
    let now = session.host().now();
    let report = views::report::render_at_end(&run, &ending, &repository.git, &session.secrets, now).await?;
    let date = session.started().to_zoned_datetime(jiff::tz::TimeZone::system()).date().to_string();
    Ok(describe(work, &Night { run: &run.folder.id, command_line, date, ending: &ending, report: &report }, open))
}
