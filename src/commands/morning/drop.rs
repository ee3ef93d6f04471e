//! `agentic-loop drop`.

use anyhow::Result;

use super::decisions;
use super::errand::Errand;
use super::known::{Known, Target};
use crate::commands::confinement::Confinement;
use crate::commands::options::Common;
use crate::formats::document::Document;
use crate::formats::plain_text::one_line;
use crate::formats::plan::{self, Plan, PlanEntry};
use crate::formats::task_graph::Names;
use crate::git::short;
use crate::host::{menu, terminal};
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::model::command_line::CommandLine;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::model::task::{Task, TaskState};
use crate::model::workflow::Workflow;
use crate::record::{BranchRecord, Decision, Note, NoteState, View};
use crate::store::{files, task_master};
use crate::views::tasks::{self, State, TaskRecord, lookup};
use crate::workflows::drop::{self, Order};
use crate::workflows::walk::work_log;

const EXAMPLES: &str = "\
Examples:
  agentic-loop drop \"colour themes\" --why \"We keep one theme\"
  agentic-loop drop 4be1c07 --redo --why \"Use the parser that we have\"
  agentic-loop drop decision-5c1f0e9a    agents are no longer told it; `status` lists them";

/// Revert a landed task or withdraw a planned one, and keep it from coming back
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The reason, which agents are told from now on
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    why: Option<String>,
    /// Have the task done again, with the reason as a note
    #[arg(long)]
    redo: bool,
    #[command(flatten)]
    confinement: Confinement,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    if Decision::is_id(&args.target.task) {
        let known = Known::read(common, args.target.branch.as_deref()).await?;
        return decisions::remove(common, &known, &args.target.task).await;
    }
    let (known, record) = Known::find(
        common,
        &args.target,
        &[&[State::Done], &[State::Open, State::Blocked, State::Answered], &[State::Dropped]],
    )
    .await?;
    let title = one_line(&record.task.title);
    if let Some(dropped) = &record.dropped {
        let by = dropped.commit.as_ref().map_or(String::new(), |commit| format!(", by {}", short(commit)));
        return Err(Halt::bad_input(format!("\"{title}\" was dropped already{by}")).into());
    }
    let planned_on = record.planned_on().filter(|_| !args.redo);
    if record.state != State::Done && planned_on.is_none() {
        let message = format!("\"{title}\" is {}, so nothing of it has landed", record.state.name());
        return Err(Halt::bad_input(message).hint("to be rid of it, delete its entry").into());
    }
    let why = match &args.why {
        Some(why) => why.clone(),
        None if terminal::is_attended() && !common.yes => {
            menu::Menu::open()?.read_line(&format!("Your reason to drop \"{title}\"")).await?
        }
        None => String::new(),
    };
    if let Some(branch) = planned_on {
        return Known::tell(common, &record, &withdraw(&known, &record, branch, &why).await?);
    }
    take_out(common, &known, &record, &why, args.redo, args.confinement).await
}

/// A goal's file is deleted once it is met, so there is nothing to open again.
pub(super) fn can_be_redone(record: &TaskRecord) -> bool {
    matches!(record.workflow, Workflow::Run | Workflow::Walk)
}

/// Drops a task that is done, and returns the exit code.
pub(super) async fn take_out(
    common: &Common,
    known: &Known,
    record: &TaskRecord,
    why: &str,
    is_redone: bool,
    confinement: Confinement,
) -> Result<u8> {
    if is_redone && !can_be_redone(record) {
        return Err(Halt::bad_input("a goal cannot be redone").hint("drop it, and set the goal again").into());
    }
    let order = order(known, record, known.remark(why)?, is_redone).await?;
    let command_line = known.command_line(record)?;
    let errand = Errand {
        common,
        repository: &known.repository,
        workflow: Workflow::Drop,
        branch: record.branch.clone(),
        confinement,
    };
    errand
        .run(async |session| {
            let commit = drop::run(session, &order).await?;
            let decision = if is_redone { Decision::note } else { Decision::drop };
            decisions::keep(known, record, decision(&record.task.title, &order.why)).await?;
            Ok(success(record, &commit, is_redone, &command_line))
        })
        .await
}

/// Takes a task out of the plan that no backlog lists, and returns what the user should be told.
pub(super) async fn withdraw(known: &Known, record: &TaskRecord, branch: &str, why: &str) -> Result<String> {
    let why = known.remark(why)?;
    let decision = Decision::drop(&record.task.title, &why);
    let withdraw = |branch_record: &mut BranchRecord, view: &View| {
        let position = branch_record.finish(view, Note::on(&record.task), &record.task.text, NoteState::Dropped);
        branch_record.notes[position].why = why;
    };
    OwnBacklog::new(&known.repository, branch, &known.backlog).change(withdraw).await?;
    let shared = decisions::share(known, record, decision).await?;
    Ok(format!("Withdrew \"{}\" from the plan of {branch}.{shared}", one_line(&record.task.title)))
}

fn success(record: &TaskRecord, commit: &CommitId, is_redone: bool, command_line: &CommandLine) -> String {
    let place = record.branch.as_ref().map_or(String::new(), |branch| format!(" on {branch}"));
    let command = match &record.task.id {
        Some(id) if record.workflow == Workflow::Walk => command_line.again(record.workflow, &["--from", id]),
        _ => command_line.again(record.workflow, &[]),
    };
    let next = if is_redone { format!(" `{command}` does it again.") } else { String::new() };
    format!("Dropped \"{}\" by {}{place}.{next}", one_line(&record.task.title), short(commit))
}

/// Refuses what can be refused without a revert.
async fn order(known: &Known, record: &TaskRecord, why: String, is_redone: bool) -> Result<Order> {
    let git = &known.repository.git;
    let commits = record.commits();
    let (Some(last), Some(step)) = (commits.last(), record.step.clone()) else {
        return Err(drop::refusal(&record.task, "it made no commit").into());
    };
    let tip = known.repository.tip_of(record.branch.as_deref()).await?;
    if !record.is_in_history && !git.is_ancestor(last, &tip).await? {
        return Err(drop::refusal(&record.task, &format!("its commit {} is not on the branch", short(last))).into());
    }
    if git.resolve(&format!("{last}~")).await?.is_none() {
        let why = format!("this clone lacks its commit {} or the one before", short(last));
        return Err(drop::refusal(&record.task, &why).hint("fetch the whole history").into());
    }
    let bookkeeping = bookkeeping(known, record, last).await?;
    let dependents = dependents(known, record, &tip, &bookkeeping, is_redone).await?;
    if !dependents.is_empty() {
        return Err(drop::needed_by(&record.task, "other tasks depend on it:", &dependents).into());
    }
    let titles =
        known.tasks.iter().filter_map(|other| Some((other.commit.clone()?, other.task.title.clone()))).collect();
    Ok(Order {
        task: record.task.clone(),
        workflow: record.workflow,
        step,
        commits,
        bookkeeping,
        why,
        is_redone,
        titles,
    })
}

/// With no journal to name a walk's plan, that is the file in the task's commit which lists the task.
async fn bookkeeping(known: &Known, record: &TaskRecord, commit: &CommitId) -> Result<Vec<String>> {
    if let Some(paths) = record.bookkeeping.clone().filter(|paths| !paths.is_empty()) {
        return Ok(paths);
    }
    let mut paths = Vec::new();
    match record.workflow {
        Workflow::Run => paths.push(known.backlog.clone()),
        Workflow::Walk => {
            let git = &known.repository.git;
            for difference in git.differences(&*git.tree_of(&format!("{commit}~")).await?, &commit.tree()).await? {
                let text = Document::or_empty(git.file_at(commit, &difference.path).await?).text;
                let is_the_task = |entry: &PlanEntry| Some(&entry.task.id) == record.task.id.as_ref();
                if difference.path == work_log::PATH
                    || (difference.from.is_some() && plan::all_entries(&text).iter().any(is_the_task))
                {
                    paths.push(difference.path);
                }
            }
        }
        _ => {}
    }
    Ok(paths)
}

/// Describes the tasks that name this one as a dependency. Those that have not landed can wait for a redo.
async fn dependents(
    known: &Known,
    record: &TaskRecord,
    tip: &CommitId,
    bookkeeping: &[String],
    is_redone: bool,
) -> Result<Vec<String>> {
    let git = &known.repository.git;
    let mut names = Names::default();
    names.add(0, &record.task.title, record.task.id.as_deref());
    let needs_it = |task: &Task| task.depends_on.iter().any(|value| !names.resolve(value).0.is_empty());
    let later = git.commits_in(&format!("{}..{tip}", record.commits()[0])).await?;

    let mut rows = Vec::new();
    let mut landed_ids = Vec::new();
    for other in known.tasks.iter().filter(|other| other.workflow == record.workflow) {
        if matches!(other.state, State::Done | State::Dropped) {
            landed_ids.push(&other.task.id);
        }
        let counts = match other.state {
            State::Done => {
                other.step != record.step && other.commits().iter().any(|commit| later.contains(&commit.to_string()))
            }
            State::Dropped | State::Withdrawn => false,
            _ => !is_redone && record.workflow == Workflow::Run,
        };
        if counts {
            let mut other = other.clone();
            tasks::recover_text(git, &known.backlog, &mut other).await?;
            rows.extend(needs_it(&other.task).then(|| lookup::row(&other).trim_start().to_owned()));
        }
    }
    if record.workflow == Workflow::Walk && !is_redone {
        for path in bookkeeping.iter().filter(|path| *path != work_log::PATH) {
            let users = files::read_optional(&git.file(path))?;
            let bytes = if record.branch.is_some() { git.file_at(tip, path).await?.or(users) } else { users };
            let (text, tag) = (Document::or_empty(bytes).text, task_master::current_tag(&git.file(path)));
            let entries = Plan::parse_tag(&text, tag.as_deref()).map(|plan| plan.entries).unwrap_or_default();
            let open = entries.iter().filter(|entry| entry.state != TaskState::Done).map(|entry| entry.task.outline());
            let waiting = open.filter(|task| !landed_ids.contains(&&task.id) && needs_it(task));
            rows.extend(
                waiting.map(|task| format!("{} {} (in {path})", task.id.unwrap_or_default(), one_line(&task.title))),
            );
        }
    }
    Ok(rows)
}
