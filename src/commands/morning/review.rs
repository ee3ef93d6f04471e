//! `agentic-loop review`: takes a person through a run's tasks, one decision at a time.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::answer;
use super::drop;
use super::known::Known;
use super::merge;
use crate::commands::confinement::Confinement;
use crate::commands::options::Common;
use crate::commands::which::{self, Which};
use crate::formats::plain_text::counted;
use crate::host::menu::Menu;
use crate::host::terminal;
use crate::kernel::session::repository::Repository;
use crate::model::halt::{Halt, HaltKind};
use crate::model::proof::Grade;
use crate::model::remarks::BlockReason;
use crate::record::family;
use crate::store::values;
use crate::views;
use crate::views::tasks::{self, State, TaskRecord, page};

/// Go through a run's tasks at the terminal: keep, drop, redo or answer each, and then merge
#[derive(clap::Args)]
#[command(after_help = "Questions and flagged commits come first. Leave with q; the same command goes on from there.")]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Keep,
    Answer,
    LeaveBlocked,
    Drop,
    Redo,
    Amend,
    Withdraw,
    Diff,
    Transcript,
    Later,
    Quit,
}

impl Choice {
    fn label(self) -> &'static str {
        match self {
            Self::Keep => "Keep",
            Self::Answer => "Answer",
            Self::LeaveBlocked => "Leave it blocked",
            Self::Drop => "Drop",
            Self::Redo => "Redo with a note",
            Self::Amend => "Keep, and change this",
            Self::Withdraw => "Withdraw",
            Self::Diff => "Show the diff",
            Self::Transcript => "Show the transcript",
            Self::Later => "Decide later",
            Self::Quit => "Quit",
        }
    }
}

/// How the user left one task.
enum Verdict {
    Decided,
    PutOff,
    Quit,
}

struct Review<'a> {
    common: &'a Common,
    menu: Menu,
    run: String,
    /// The run's own branch.
    branch: Option<String>,
    /// The keys of the tasks that the user has decided on. Drops and answers would show without this, but keeping changes nothing.
    decided: BTreeSet<String>,
    record: PathBuf,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    if !terminal::is_attended() || common.json {
        let report = common.command_line().command("report", &[]);
        let hint = format!("a script can use `{report}`, and `show`, `answer` and `drop` for each task");
        return Err(Halt::bad_input("`review` asks questions, so it needs a terminal and has no JSON")
            .hint(hint)
            .into());
    }
    let known = Known::read(common, None).await?;
    // A later run that found nothing to do is not the night that the user means.
    let runs = args.which.runs(common, &known.repository.store)?;
    let run = match runs.into_iter().find(|run| known.tasks.iter().any(|task| task.runs.contains(&run.folder.id))) {
        Some(run) => run,
        None => args.which.newest(common, &known.repository.store)?,
    };
    views::say(&which::row(&run));
    let record = run.folder.path.join("reviewed.json");
    let decided = values::load(&record)?.unwrap_or_default();
    let branch = run.checkpoint.ledger.own_branch().map(str::to_owned);
    let has_pull_request = run.checkpoint.ledger.command_line().opens_pull_request;
    let mut review = Review { common, menu: Menu::open()?, run: run.folder.id, branch, decided, record };
    let repository = known.repository.clone();
    if review.go_through(known).await? && !has_pull_request { review.offer_merge(&repository).await } else { Ok(0) }
}

impl Review<'_> {
    /// Says whether every task has been decided on.
    async fn go_through(&mut self, mut known: Known) -> Result<bool> {
        let waiting = self.waiting(&known);
        for (index, earlier) in waiting.iter().enumerate() {
            // Another terminal or a run may have settled the task since.
            let Some(mut task) = self.waiting(&known).into_iter().find(|task| key(task) == key(earlier)) else {
                continue;
            };
            tasks::recover_text(&known.repository.git, &known.backlog, &mut task).await?;
            match self.decide(&known, &task, &format!("[{}/{}]", index + 1, waiting.len())).await? {
                Verdict::Decided => {
                    self.decided.insert(key(&task));
                    values::save(&self.record, &self.decided)?;
                }
                Verdict::PutOff => {}
                Verdict::Quit => break,
            }
            known = Known::read(self.common, None).await?;
        }
        views::say(&format!("\n{}", self.closing(&known)));
        Ok(self.waiting(&known).is_empty())
    }

    /// Returns the exit code.
    async fn offer_merge(&mut self, repository: &Repository) -> Result<u8> {
        let is_the_runs = |name: &String| self.branch.as_ref().is_some_and(|branch| family(branch) == family(name));
        let Some(name) = merge::with_work(repository).await?.into_iter().find(is_the_runs) else { return Ok(0) };
        let Some(target) = repository.current_branch().await?.filter(|target| *target != name) else { return Ok(0) };
        // Enter takes the first choice, and must not move the user's branch for one who presses it once too often.
        let labels = vec!["Not now".to_owned(), format!("Merge {name} into {target}")];
        if self.menu.choose("Merge the kept tasks", labels).await? == Some(1) {
            return merge::merge_branch(self.common, Some(&name), Confinement::default()).await;
        }
        views::say(&format!("`{}` does that later.", self.common.command_line().command("merge", &[&name])));
        Ok(0)
    }

    fn of_the_run<'a>(&self, known: &'a Known) -> impl Iterator<Item = &'a TaskRecord> {
        let waits_on_its_branch =
            |task: &TaskRecord| task.pending.as_ref().is_some_and(|it| Some(&it.branch) == self.branch.as_ref());
        known.tasks.iter().filter(move |task| task.runs.contains(&self.run) || waits_on_its_branch(task))
    }

    fn is_decided(&self, task: &TaskRecord) -> bool {
        self.decided.contains(&key(task))
    }

    /// The tasks that need a decision, the most pressing first.
    fn waiting(&self, known: &Known) -> Vec<TaskRecord> {
        let needs_decision = |task: &&TaskRecord| {
            (matches!(task.state, State::Done | State::Blocked) || task.is_planned()) && !self.is_decided(task)
        };
        let mut waiting: Vec<TaskRecord> = self.of_the_run(known).filter(needs_decision).cloned().collect();
        waiting.sort_by_key(urgency);
        waiting
    }

    fn closing(&self, known: &Known) -> String {
        let count = |state| self.of_the_run(known).filter(|task| task.state == state).count();
        let kept = self.of_the_run(known).filter(|task| task.state == State::Done && self.is_decided(task)).count();
        let planned = self.of_the_run(known).filter(|task| task.is_planned()).count();
        let is_reopened =
            |task: &&TaskRecord| matches!(task.state, State::Answered | State::Open) && !task.runs.is_empty();
        let reopened = self.of_the_run(known).filter(is_reopened).count();
        let tally = format!(
            "{kept} kept, {} dropped, {reopened} reopened, {} blocked",
            count(State::Dropped),
            count(State::Blocked)
        );
        let tally = if planned > 0 { format!("{tally}, {planned} planned") } else { tally };
        match self.waiting(known).len() {
            0 => format!("Nothing is left to review: {tally}."),
            left => format!(
                "{} left to review ({tally}). Go on with `{}`.",
                counted(left, "task"),
                self.common.command_line().command("review", &[&self.run])
            ),
        }
    }

    async fn decide(&mut self, known: &Known, task: &TaskRecord, counter: &str) -> Result<Verdict> {
        let say = |text: &str| views::say(&known.secrets.mask(text));
        let patches = page::patches(&known.repository.git, task).await?;
        say(&format!("\n{counter} {}\n", page::overview(task, &patches)));
        let choices = choices(task, !patches.is_empty());
        loop {
            let labels = choices.iter().map(|choice| choice.label().to_owned()).collect();
            let chosen = self.menu.choose(&format!("{counter} Your decision"), labels).await?;
            match chosen.map_or(Choice::Quit, |index| choices[index]) {
                Choice::Keep | Choice::LeaveBlocked => return Ok(Verdict::Decided),
                Choice::Later => return Ok(Verdict::PutOff),
                Choice::Quit => return Ok(Verdict::Quit),
                Choice::Diff => say(&format!("{}\n", page::diff(&patches))),
                Choice::Transcript => say(&format!("{}\n", page::transcripts(task)?)),
                change => match self.change(known, task, change).await.map_err(|error| Halt::of(&error)) {
                    Ok(true) => return Ok(Verdict::Decided),
                    Ok(false) => {}
                    Err(halt) if matches!(halt.kind, HaltKind::Interrupted(_)) => return Err(halt.into()),
                    Err(halt) => views::report_error(&halt),
                },
            }
        }
    }

    /// Answers, drops or redoes the task. Says whether that has happened.
    async fn change(&mut self, known: &Known, task: &TaskRecord, choice: Choice) -> Result<bool> {
        let question = match choice {
            Choice::Answer => "Your answer",
            Choice::Redo | Choice::Amend => "What should be different",
            _ => "Your reason",
        };
        let text = self.menu.read_line(&format!("{question} (empty to go back)")).await?;
        if text.trim().is_empty() {
            return Ok(false);
        }
        let told = match (choice, task.planned_on()) {
            (Choice::Answer, _) => Some(answer::reopen(known, task, &text).await?),
            (Choice::Amend, _) => Some(answer::amend(known, task, &text).await?),
            (Choice::Withdraw, Some(branch)) => Some(drop::withdraw(known, task, branch, &text).await?),
            _ => None,
        };
        if let Some(told) = told {
            views::say(&told);
            return Ok(true);
        }
        Ok(drop::take_out(self.common, known, task, &text, choice == Choice::Redo, Confinement::default()).await? == 0)
    }
}

/// In `walk` and `goal` a task keeps its step from its question to its commit, and each needs a decision.
fn key(task: &TaskRecord) -> String {
    format!("{} {}", task.step.as_deref().unwrap_or(&task.task.title), task.state.name())
}

fn urgency(task: &TaskRecord) -> u8 {
    let is_question = task.blocker.as_ref().is_some_and(|blocker| BlockReason::read(&blocker.reason).is_question());
    match (task.state, task.grade()) {
        (State::Blocked, _) if is_question => 0,
        (_, Some(Grade::Flagged)) => 1,
        (State::Blocked, _) => 2,
        (State::Open, _) => 4,
        _ => 3,
    }
}

/// The first choice is the one that Enter takes, so it never undoes work.
fn choices(task: &TaskRecord, has_diff: bool) -> Vec<Choice> {
    let is_blocked = task.state == State::Blocked;
    let has_work = !is_blocked && has_diff && task.grade() != Some(Grade::NoChange);
    let offers = [
        (Choice::Answer, is_blocked),
        (Choice::LeaveBlocked, is_blocked),
        (Choice::Keep, !is_blocked),
        (Choice::Drop, has_work),
        (Choice::Redo, has_work && drop::can_be_redone(task)),
        (Choice::Amend, task.state == State::Done),
        (Choice::Withdraw, task.planned_on().is_some()),
        (Choice::Diff, has_diff),
        (Choice::Transcript, !task.calls.is_empty()),
        (Choice::Later, true),
        (Choice::Quit, true),
    ];
    offers.into_iter().filter(|(_, is_offered)| *is_offered).map(|(choice, _)| choice).collect()
}
