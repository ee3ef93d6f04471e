//! The tasks that the morning's commands act on, and how a command line names one.

use anyhow::Result;

use crate::commands::confinement::has_had_sandboxed_night;
use crate::commands::options::{Common, Limits};
use crate::kernel::checkout::branch;
use crate::kernel::session::repository::Repository;
use crate::model::command_line::CommandLine;
use crate::model::halt::Halt;
use crate::secrets::Secrets;
use crate::views::tasks::{self, State, TaskRecord, lookup};

/// An answer or a reason goes into the backlog or a commit, and from there into prompts.
const LONGEST_REMARK: usize = 16 << 10;

#[derive(clap::Args)]
pub struct Target {
    /// A commit, a task's id, or a part of its title that fits only one
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    task: String,
    /// Look on this branch too; those that runs in this clone have used need no naming
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

pub struct Known {
    pub repository: Repository,
    pub backlog: String,
    pub secrets: Secrets,
    pub tasks: Vec<TaskRecord>,
    /// The flags of the command that is running.
    flags: CommandLine,
    checked_out: Option<String>,
}

impl Known {
    pub async fn read(common: &Common, named: Option<&str>) -> Result<Self> {
        let (repository, settings) = common.project_without_agent(common.overrides(&Limits::default())?).await?;
        if let Some(name) = named {
            take_from_remote(&repository, name, &settings.commits.remote).await?;
        }
        let backlog = settings.backlog.path;
        let tasks = tasks::read(&repository, &backlog, named.or(settings.commits.branch_pattern.as_deref())).await?;
        let mut secrets = Secrets::clone(&*repository.git.secrets().await?);
        secrets.add("notify.webhook", settings.notify.webhook.as_deref().unwrap_or_default());
        let checked_out = repository.current_branch().await?;
        Ok(Self { repository, backlog, secrets, tasks, flags: common.command_line(), checked_out })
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
        Ok(CommandLine { branch: record.branch.clone().or(intended), ..flags.found_with(&self.flags) })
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

/// A night that ran elsewhere has only been fetched, so its branch is made here as `run --branch` would make it.
async fn take_from_remote(repository: &Repository, name: &str, remote: &str) -> Result<()> {
    let git = &repository.git;
    let exists = async |reference: String| anyhow::Ok(git.resolve(&reference).await?.is_some());
    if !exists(branch::reference(Some(name))).await? && !exists(format!("refs/remotes/{remote}/{name}")).await? {
        // A report names its branch in every command, also once that has been merged and deleted.
        if repository.store.runs()?.iter().any(|run| run.checkpoint.ledger.own_branch() == Some(name)) {
            return Ok(());
        }
        return Err(Halt::bad_input(format!("there is no branch {name}"))
            .hint("check its name, or run `git fetch`")
            .into());
    }
    branch::create_own(repository, name, remote).await
}
