//! `agentic-loop answer`.

use anyhow::Result;

use super::decisions;
use super::known::{Known, Target};
use crate::commands::options::Common;
use crate::formats::plain_text::one_line;
use crate::formats::reopening;
use crate::git::short;
use crate::host::{menu, terminal};
use crate::kernel::checkout::bookkeeping::Bookkeeping;
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::model::halt::Halt;
use crate::model::workflow::Workflow;
use crate::record::Decision;
use crate::store::answers::UserAnswer;
use crate::store::runs::RunSummary;
use crate::views;
use crate::views::tasks::{State, TaskRecord, page};

const EXAMPLES: &str = "\
Examples:
  agentic-loop answer \"CSV export\" \"Use semicolons\"
  agentic-loop answer 4be1c07 \"Keep it, and name the flag --quote\"
  agentic-loop answer GH-7      shows the question at a terminal, and asks";

/// Reopen a blocked task with your answer and its parked draft, or have a landed one changed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The answer; without one a blocked task is only tried again
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    let find =
        async || Known::find(common, &args.target, &[&[State::Blocked], &[State::Answered], &[State::Done]]).await;
    let mut found = find().await;
    // A night that ran elsewhere may have blocked it.
    if found.as_ref().map_or(true, |(_, record)| record.state == State::Open) && Known::fetch_blocked(common).await? {
        found = find().await;
    }
    let (known, record) = found?;
    let title = one_line(&record.task.title);
    // A task that a person took off the branch has no entry that could be blocked, and answered.
    let is_taken_out =
        record.dropped.as_ref().is_some_and(|it| it.commit.is_none()) && record.workflow == Workflow::Run;
    if !matches!(record.state, State::Blocked | State::Answered | State::Done) && !is_taken_out {
        let tell = common.command_line().command("tell", &["TEXT"]);
        let halt = Halt::bad_input(format!("\"{title}\" is {}, and waits for no answer", record.state.name()));
        return Err(halt.hint(format!("`{tell}` puts an instruction into the next prompt")).into());
    }
    let has_landed = record.state == State::Done;
    let text = match &args.text {
        Some(text) => text.clone(),
        None if terminal::is_attended() && !common.yes => {
            views::warn(&known.secrets.mask(&page::overview(&record, &[])));
            let question = if has_landed { "What should change" } else { "Your answer (empty to only try again)" };
            menu::Menu::open()?.read_line(question).await?
        }
        None => String::new(),
    };
    if has_landed && text.trim().is_empty() {
        let halt = Halt::bad_input(format!("\"{title}\" is done, and waits for no answer"));
        return Err(halt.hint("to keep it and have it changed, say what should change").into());
    }
    let message =
        if has_landed { amend(&known, &record, &text).await? } else { reopen(&known, &record, &text).await? };
    Known::tell(common, &record, &message)
}

/// Has the next run change a landed task's work, and returns what the user should be told.
pub(super) async fn amend(known: &Known, record: &TaskRecord, text: &str) -> Result<String> {
    let (text, commit) = (known.remark(text)?, record.commit.as_ref().map(|commit| short(commit)));
    let (flags, title) = (known.command_line(record)?, one_line(&record.task.title));
    let decision = Decision::note(&title, &text);
    if let Some(id) = record.task.id.as_ref().filter(|_| record.workflow == Workflow::Walk) {
        let question =
            format!("This task has landed{}. Keep its work.", commit.map_or(String::new(), |it| format!(" as {it}")));
        let answer = UserAnswer::new(record.workflow, record.task.clone(), question, format!("Change this: {text}"));
        known.repository.store.keep_answer(&answer, known.repository.host.now())?;
        decisions::share(known, record, decision).await?;
        return Ok(format!("\"{title}\" stays. `{}` changes it.", flags.again(Workflow::Walk, &["--from", id])));
    }
    let amend = |backlog: &str| Some(reopening::amend(backlog, &record.task, commit, &text));
    edit_backlog(known, record.branch.as_deref(), amend).await?;
    let shared = decisions::share(known, record, decision).await?;
    let command = match record.workflow {
        Workflow::Run => flags.again(Workflow::Run, &[]),
        _ => flags.instead(Workflow::Run, &["--executor-only"]),
    };
    Ok(format!("\"{title}\" stays, and your change is a task now.{shared} `{command}` takes it up."))
}

/// Reopens a blocked task, and returns what the user should be told.
pub(super) async fn reopen(known: &Known, record: &TaskRecord, text: &str) -> Result<String> {
    let repository = &known.repository;
    let blocker = record.blocker.clone().unwrap_or_default();
    let text = known.remark(text)?;
    let decision = Decision::answer(&record.task.title, &blocker.reason, &text);
    let text = if text.is_empty() { "try again".into() } else { text };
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
    let own = record.branch.as_ref();
    let branch = own.cloned().or(repository.current_branch().await?);
    let runs = repository.store.runs()?;
    let going = runs.iter().find(|run| run.is_alive && run.checkpoint.ledger.branch == branch);
    // A run in the user's tree would take an edit to its backlog for an agent's, so it makes the edit itself.
    answer.is_recorded = record.workflow == Workflow::Run && (own.is_some() || going.is_none());
    if answer.is_recorded {
        let reopen = |text: &str| match record.state {
            State::Dropped => Some(reopening::redo(text, &answer.task, &answer.text)),
            _ => reopening::answer(text, &answer.task, &answer.text, answer.draft.as_deref())
                .or_else(|| reopening::answer_anew(text, &answer.task, &answer.text)),
        };
        edit_backlog(known, own.map(String::as_str), reopen).await?;
    }
    let shared = decisions::share(known, record, decision).await?;
    // Any other answer reopens its task only in this clone.
    let shared = if answer.is_recorded { &shared } else { "" };
    let goes_on =
        |run: &RunSummary| Some(&run.folder.id) == answer.run.as_ref() && (run.is_alive || run.is_resumable());
    if !answer.is_recorded || (own.is_some() && record.state == State::Blocked && runs.iter().any(goes_on)) {
        repository.store.keep_answer(&answer, repository.host.now())?;
    }

    let draft = if answer.draft.is_some() { ", with its draft" } else { "" };
    let taker = match going.filter(|run| run.checkpoint.workflow == Workflow::Run && record.workflow == Workflow::Run) {
        Some(run) => format!("Run {} takes it up when a worker is free", run.folder.id),
        None => format!("`{}` takes it up", known.command_line(record)?.again(record.workflow, &[])),
    };
    Ok(format!("Reopened \"{}\"{draft}.{shared} {taker}.", one_line(&record.task.title)))
}

/// Edits the backlog of a branch of the loop's own, or else the user's.
async fn edit_backlog(known: &Known, own: Option<&str>, edit: impl Fn(&str) -> Option<String>) -> Result<()> {
    let (repository, path) = (&known.repository, &known.backlog);
    let edit = |text: &str| edit(text).unwrap_or_else(|| text.to_owned());
    let has_changed = match own {
        Some(branch) => OwnBacklog::new(repository, branch, path).edit(edit).await?,
        None => Bookkeeping::of_user(repository, path).await?.edit(path, edit).await?,
    };
    if has_changed {
        return Ok(());
    }
    Err(Halt::failed(format!("the task's entry in {path} has changed meanwhile, or has this answer"))
        .hint("look at it with `show`, and answer again")
        .into())
}
