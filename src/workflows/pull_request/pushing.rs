//! The pushes during a run, and at its end.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::config::Settings;
use crate::formats::plain_text::{clip_start, printable};
use crate::git::{Push, history, records, shared_records};
use crate::host::process::quote;
use crate::kernel::checkout::base::BaseRemote;
use crate::kernel::checkout::shared_branch::SharedBranch;
use crate::kernel::session::Session;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::record::BranchRecord;

/// They are for a remote that is away for a moment.
const PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];

/// Each push may start the project's CI.
const BETWEEN_PUSHES: Duration = Duration::from_secs(180);
const LOOK_AGAIN: Duration = Duration::from_millis(500);

pub struct Pushed {
    /// The branch's last commit that the remote now has from this push.
    pub tip: Option<CommitId>,
    /// Why that is not the branch's tip.
    pub failure: Option<Halt>,
}

/// Whether the branch has a commit of the loop's that the base lacked when it was last fetched.
pub async fn has_unmerged_work(
    repository: &Repository,
    settings: &Settings,
    branch: &SharedBranch<'_>,
) -> Result<bool> {
    let name = settings.commits.base.as_deref().unwrap_or("HEAD");
    let base = BaseRemote::of_pull_requests(repository, settings)?.tip(&repository.git, name).await?;
    let base = base.as_deref().unwrap_or("HEAD");
    Ok(!history::loop_commits(&repository.git, &[&branch.tip().await?, &format!("^{base}")]).await?.is_empty())
}

/// `start` is a commit below the run's work.
pub async fn push(
    repository: &Repository,
    settings: &Settings,
    branch: &SharedBranch<'_>,
    start: &CommitId,
) -> Result<Pushed> {
    let tip = branch.tip().await?;
    let mut pauses = PAUSES.iter();
    let output = loop {
        let Push::Refused(output) = branch.push(&tip, true).await? else {
            return Ok(Pushed { tip: Some(tip), failure: None });
        };
        // A remote that has answered with a refusal would only repeat it.
        match pauses.next().filter(|_| !output.contains("rejected]")) {
            Some(pause) => repository.host.sleep_until(repository.host.after(*pause)).await?,
            None => break output,
        }
    };

    // Some servers take branches and no other refs.
    if output.contains("[remote rejected]") || output.contains("--atomic") {
        let is_only_the_record = matches!(branch.push(&tip, false).await?, Push::Accepted);
        if is_only_the_record {
            let halt = Halt::needs_person(format!(
                "{} is pushed, but the remote refuses its record:\n{}",
                branch.name,
                said_in(&output)
            ));
            let hint =
                "let it take refs under refs/agentic-loop-records/, or a new clone will ask the same questions again";
            return Ok(Pushed { tip: Some(tip), failure: Some(halt.hint(hint)) });
        }
    }
    let mut pushed = Pushed { tip: None, failure: Some(refusal(settings, branch.name, &output)) };
    if let Some(part) = branch.before_first_workflow(start).await?
        && let Push::Accepted = branch.push(&part, false).await?
    {
        pushed.tip = Some(part);
    }
    Ok(pushed)
}

fn refusal(settings: &Settings, name: &str, output: &str) -> Halt {
    let remote = &settings.commits.remote;
    let command = format!("git push {} {}", quote(remote), quote(name));
    Halt::needs_person(format!("cannot push {name} to {remote}:\n{}", said_in(output)))
        .hint(format!("the commits are kept on that branch; push them with `{command}`, or run the same command again"))
}

fn said_in(output: &str) -> String {
    let said: Vec<&str> = output.lines().filter(|line| !line.starts_with("hint:")).collect();
    clip_start(&printable(said.join("\n").trim()), 1000).into_owned()
}

/// A night with no commit may still have planned, or asked a question.
pub async fn push_record(repository: &Repository, settings: &Settings, branch: &SharedBranch<'_>) -> Result<()> {
    let (git, remote) = (&repository.git, &settings.commits.remote);
    let has_news = |record: &BranchRecord| record.is_pushed || record.focus.is_some() || !record.notes.is_empty();
    if records::load(git, branch.name).await?.is_some_and(|stored| has_news(&stored.record))
        && let Push::Refused(output) = shared_records::push(git, remote, branch.name, None).await?
    {
        let message = format!("cannot push the record of {} to {remote}:\n{}", branch.name, said_in(&output));
        return Err(Halt::needs_person(message).hint("it is kept here; run the same command again").into());
    }
    Ok(())
}

/// Pushes what lands during a run, so that the night survives its machine. The last push tells of any trouble.
pub async fn as_work_lands(session: &Session) -> Infallible {
    let Some(branch) = SharedBranch::of(&session.repository, &session.settings) else {
        return std::future::pending().await;
    };
    let (mut commits, mut record) = (Pace::default(), Pace::default());
    let mut has_warned = false;
    loop {
        tokio::time::sleep(LOOK_AGAIN).await;
        let Some(_turn) = session.remote_turn.try_lock().ok().filter(|has_caught_up| **has_caught_up) else { continue };
        if let Err(error) = push_if_due(session, &branch, &mut commits, &mut record).await
            && session.host().interrupt.check().is_ok()
            && !std::mem::replace(&mut has_warned, true)
        {
            session.warn(format!("{}\nThe run goes on, and tries again.", Halt::of(&error).message));
        }
    }
}

/// What was last looked at, and when a push was last tried.
#[derive(Default)]
struct Pace {
    seen: Option<CommitId>,
    tried: Option<Timestamp>,
}

impl Pace {
    fn is_due(&self, session: &Session, now: Option<&CommitId>) -> bool {
        self.seen.as_ref() != now && self.tried.is_none_or(|tried| session.host().since(tried) >= BETWEEN_PUSHES)
    }
}

async fn push_if_due(
    session: &Session,
    branch: &SharedBranch<'_>,
    commits: &mut Pace,
    record: &mut Pace,
) -> Result<()> {
    let (repository, settings, tip) = (&session.repository, &session.settings, branch.tip().await?);
    let stored = records::id_of(&repository.git, branch.name).await?;
    if record.seen.is_none() {
        record.seen.clone_from(&stored);
    }
    // The merge that a night begins with is not worth holding its first task back for.
    if session.ledger().base.as_ref() != Some(&tip) && commits.is_due(session, Some(&tip)) {
        commits.tried = Some(session.host().now());
        if has_unmerged_work(repository, settings, branch).await?
            && let Push::Refused(output) = branch.push(&tip, true).await?
        {
            return Err(refusal(settings, branch.name, &output).into());
        }
        commits.seen = Some(tip);
    } else if record.is_due(session, stored.as_ref()) && branch.shared()?.or(session.ledger().base.clone()) == Some(tip)
    {
        record.tried = Some(session.host().now());
        push_record(repository, settings, branch).await?;
    } else {
        return Ok(());
    }
    record.seen = records::id_of(&repository.git, branch.name).await?;
    Ok(())
}
