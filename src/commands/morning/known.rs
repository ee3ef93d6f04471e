//! The tasks that the morning's commands act on, and how a command line names one.

use anyhow::Result;
use serde_json::json;

use crate::commands::confinement::has_had_sandboxed_night;
use crate::commands::options::Common;
use crate::config::Settings;
use crate::formats::plain_text::printable;
use crate::git::records::{self, Stored};
use crate::git::{Push, shared_records};
use crate::kernel::session::repository::Repository;
use crate::model::command_line::CommandLine;
use crate::model::halt::Halt;
use crate::record::{NoteState, family};
use crate::secrets::Secrets;
use crate::views;
use crate::views::tasks::{self, State, TaskRecord, lookup};
use crate::workflows::own_branch::opening;

/// An answer or a reason goes into the backlog or a commit, and from there into prompts.
const LONGEST_REMARK: usize = 16 << 10;

#[derive(clap::Args)]
pub struct Target {
    /// A commit, a task's id, or a part of its title that fits only one
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(super) task: String,
    /// Look on this branch too; those that runs in this clone have used need no naming
    #[arg(long, value_name = "NAME")]
    pub(super) branch: Option<String>,
}

pub struct Known {
    pub repository: Repository,
    pub backlog: String,
    pub secrets: Secrets,
    pub tasks: Vec<TaskRecord>,
    /// The flags of the command that is running.
    flags: CommandLine,
    checked_out: Option<String>,
    remote: String,
}

impl Known {
    pub async fn read(common: &Common, named: Option<&str>) -> Result<Self> {
        let (repository, settings) = common.project_without_agent(common.overrides()?).await?;
        if let Some(name) = named {
            take_from_remote(&repository, name, &settings).await?;
        }
        let backlog = settings.backlog.path.clone();
        let tasks = tasks::read(&repository, &backlog, named.or(settings.commits.branch_pattern.as_deref())).await?;
        let mut secrets = Secrets::clone(&*repository.git.secrets().await?);
        secrets.add("notify.webhook", settings.notify.webhook.as_deref().unwrap_or_default());
        let checked_out = repository.current_branch().await?;
        Ok(Self {
            repository,
            backlog,
            secrets,
            tasks,
            flags: common.command_line(),
            checked_out,
            remote: settings.commits.remote,
        })
    }

    /// Takes in each record of the remote's that has a task waiting. Says whether there is one.
    pub async fn fetch_blocked(common: &Common) -> Result<bool> {
        let (repository, settings) = common.project_without_agent(common.overrides()?).await?;
        let (git, remote, path) = (&repository.git, &settings.commits.remote, &settings.backlog.path);
        if !git.has_remote(remote).await? || shared_records::fetch(git, remote).await.is_err() {
            return Ok(false);
        }
        let mut fetched = shared_records::fetched(git, remote, path).await?;
        fetched.retain(|record| record.notes.iter().any(|note| note.state == NoteState::Waiting && !note.has_left));
        for record in &fetched {
            shared_records::take_in(git, remote, &record.branch, path).await?;
        }
        Ok(!fetched.is_empty())
    }

    /// Among tasks of the same name, those in the earliest group of `preferred` count.
    pub async fn find(common: &Common, target: &Target, preferred: &[&[State]]) -> Result<(Self, TaskRecord)> {
        let known = Self::read(common, target.branch.as_deref()).await?;
        let git = &known.repository.git;
        let mut record = known.tasks[lookup::find(git, &known.tasks, &target.task, preferred).await?].clone();
        tasks::recover_text(git, &known.backlog, &mut record).await?;
        Ok((known, record))
    }

    /// The flags of the run that last worked on the task, for the commands that are printed about it.
    pub fn command_line(&self, record: &TaskRecord) -> Result<CommandLine> {
        let store = &self.repository.store;
        let flags = match store.runs()?.into_iter().find(|run| record.runs.last() == Some(&run.folder.id)) {
            Some(run) => run.checkpoint.ledger.command_line(),
            None => CommandLine { sandbox: has_had_sandboxed_night(store)?.then_some(true), ..CommandLine::default() },
        };
        // Work that has landed is acted on where it is now. The rest still belongs on the run's branch, also while that
        // has no commit of its own.
        let intended =
            flags.branch.clone().filter(|name| !record.is_in_history && Some(name) != self.checked_out.as_ref());
        let is_pushed = record.pending.as_ref().is_some_and(|pending| pending.is_pushed) && record.runs.is_empty();
        let opens_pull_request = flags.opens_pull_request || is_pushed;
        Ok(CommandLine {
            branch: record.branch.clone().or(intended),
            opens_pull_request,
            ..flags.found_with(&self.flags)
        })
    }

    /// Pushes a record that a remote has, so that the next night finds the change wherever it runs. Returns words on that.
    pub async fn share_record(&self, branch: &str) -> Result<String> {
        let (git, remote) = (&self.repository.git, &self.remote);
        if !records::load(git, branch).await?.is_some_and(|stored| stored.record.is_pushed) {
            return Ok(String::new());
        }
        Ok(match shared_records::push(git, remote, branch, None).await? {
            Push::Accepted => format!(" That is pushed to {remote}."),
            Push::Refused(output) => {
                views::warn(&self.secrets.mask(&format!("cannot push to {remote}:\n{}", printable(output.trim()))));
                " Only this clone knows that until its next run with --pr.".into()
            }
        })
    }

    /// Prints what a command has done to a task, and returns the exit code.
    pub fn tell(common: &Common, record: &TaskRecord, message: &str) -> Result<u8> {
        if common.json {
            views::say(&json!({"title": record.task.title, "branch": record.branch, "message": message}).to_string());
        } else {
            views::say(message);
        }
        Ok(0)
    }

    /// Makes what the user typed fit to be stored.
    pub fn remark(&self, text: &str) -> Result<String, Halt> {
        if text.len() > LONGEST_REMARK {
            return Err(
                Halt::bad_input("the text is longer than 16 KiB").hint("put long material in a file and name it")
            );
        }
        Ok(self.secrets.mask(text.trim()).into_owned())
    }
}

/// A night that ran elsewhere has its record on the remote, and its branch is made here as `run --branch` would make it.
async fn take_from_remote(repository: &Repository, name: &str, settings: &Settings) -> Result<()> {
    let (git, remote) = (&repository.git, &settings.commits.remote);
    let was_used = repository.store.runs()?.iter().any(|run| run.checkpoint.ledger.own_branch() == Some(name));
    let is_pushed = records::load(git, name).await?.map_or(!was_used, |stored| stored.record.is_pushed);
    if is_pushed && git.has_remote(remote).await? {
        // What was fetched earlier serves while the remote is out of reach.
        if let Err(error) = shared_records::fetch(git, remote).await {
            views::warn(&git.secrets().await?.mask(&format!("{error:#}")));
        }
        shared_records::take_in(git, remote, name, &settings.backlog.path).await?;
    }
    let is_of_its_family = |stored: &Stored| family(&stored.record.branch) == family(name);
    // A report names its branch in every command, also once that has been merged and deleted.
    if opening::make_from_remote(repository, remote, name).await?
        || was_used
        || records::all(git).await?.iter().any(is_of_its_family)
    {
        return Ok(());
    }
    Err(Halt::bad_input(format!("there is no branch {name}")).hint("check its name, or run `git fetch`").into())
}
