//! `agentic-loop answer`.

use std::rc::Rc;

use anyhow::Result;
use serde_json::json;

use super::known::{Known, Target};
use crate::commands::options::Common;
use crate::formats::plain_text::one_line;
use crate::formats::reopening;
use crate::host::{menu, terminal};
use crate::kernel::checkout::bookkeeping::Bookkeeping;
use crate::kernel::checkout::branch::Branch;
use crate::model::halt::Halt;
use crate::model::workflow::Workflow;
use crate::store::answers::UserAnswer;
use crate::store::runs::RunSummary;
use crate::views;
use crate::views::tasks::{State, TaskRecord, page};

const EXAMPLES: &str = "\
Examples:
  agentic-loop answer \"CSV export\" \"Use semicolons\"
  agentic-loop answer GH-7      shows the question at a terminal, and asks";

/// Reopen a blocked task, with your answer and its parked draft
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The answer; without one the task is only tried again
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    let (known, record) = Known::find(common, &args.target, &[&[State::Blocked], &[State::Answered]]).await?;
    if !matches!(record.state, State::Blocked | State::Answered) {
        let message =
            format!("\"{}\" is {}, and waits for no answer", one_line(&record.task.title), record.state.name());
        return Err(Halt::bad_input(message)
            .hint(format!(
                "`{}` puts an instruction into the next prompt",
                common.command_line().command("tell", &["TEXT"])
            ))
            .into());
    }
    let text = match &args.text {
        Some(text) => text.clone(),
        None if terminal::is_attended() && !common.yes => {
            views::warn(&known.secrets.mask(&page::overview(&record, &[])));
            menu::Menu::open()?.read_line("Your answer (empty to only try again)").await?
        }
        None => String::new(),
    };
    let message = reopen(&known, &record, &text).await?;
    if common.json {
        views::say(&json!({"title": record.task.title, "branch": record.branch, "message": message}).to_string());
    } else {
        views::say(&message);
    }
    Ok(0)
}

/// Reopens a blocked task, and returns what the user should be told.
pub(super) async fn reopen(known: &Known, record: &TaskRecord, text: &str) -> Result<String> {
    let repository = &known.repository;
    let blocker = record.blocker.clone().unwrap_or_default();
    let text = if text.trim().is_empty() { "try again".into() } else { known.remark(text)? };
    let mut answer = UserAnswer::new(record.workflow, record.task.clone(), blocker.reason, text);
    answer.run = record.runs.last().cloned();
    answer.was_given_up = blocker.is_given_up;
    if let Some(draft) = blocker.draft
        && repository.git.resolve(&draft).await?.is_some()
    {
        answer.draft = Some(draft);
    }
    // A second answer to the same question takes the place of the first.
    for earlier in repository.store.answers(record.workflow)? {
        if earlier.task == answer.task && earlier.question == answer.question {
            earlier.forget()?;
        }
    }

    let branch = record.branch.clone().or(repository.current_branch().await?);
    let is_on_the_branch = |run: &RunSummary| run.is_alive && run.checkpoint.ledger.branch == branch;
    let going = repository.store.runs()?.into_iter().find(is_on_the_branch);
    // A run would take an edit to its backlog for an agent's, so it makes the edit itself.
    if record.workflow == Workflow::Run && record.branch.is_none() && going.is_none() {
        edit_users_backlog(known, &answer).await?;
    } else {
        repository.store.keep_answer(&answer, repository.host.now())?;
    }

    let draft = if answer.draft.is_some() { ", with its draft" } else { "" };
    let taker = match going.filter(|run| run.checkpoint.workflow == Workflow::Run && record.workflow == Workflow::Run) {
        Some(run) => format!("Run {} takes it up when a worker is free", run.folder.id),
        None => format!("`{}` takes it up", known.command_line(record)?.again(record.workflow, &[])),
    };
    Ok(format!("Reopened \"{}\"{draft}. {taker}.", one_line(&record.task.title)))
}

async fn edit_users_backlog(known: &Known, answer: &UserAnswer) -> Result<()> {
    let branch = Rc::new(Branch::open(&known.repository, None).await?);
    let bookkeeping = Bookkeeping::open(&known.repository, branch, vec![known.backlog.clone()]).await?;
    let reopen = |text: &str| {
        let reopened = reopening::answer(text, &answer.task.text, &answer.text, answer.draft.as_deref());
        reopened.unwrap_or_else(|| text.to_owned())
    };
    if bookkeeping.edit(&known.backlog, reopen).await? {
        return Ok(());
    }
    Err(Halt::failed(format!("the task's entry in {} has changed meanwhile", known.backlog))
        .hint("answer again")
        .into())
}
