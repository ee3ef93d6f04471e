//! Which run a command is about, and the line by which a person tells runs apart.

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::options::Common;
use crate::formats::plain_text::{clip, counted};
use crate::model::halt::Halt;
use crate::model::proof::Grade;
use crate::model::workflow::Workflow;
use crate::store::Store;
use crate::store::runs::RunSummary;
use crate::workflows::watch::Order;

#[derive(clap::Args)]
pub struct Which {
    /// A run's id, or enough of its start or end
    pub id: Option<String>,
    /// When it is set, the runs of other workflows do not count.
    #[arg(skip)]
    pub workflow: Option<Workflow>,
}

impl Which {
    /// Returns the runs that match the id, newest first. An id that matches none is an error.
    pub fn runs(&self, common: &Common, store: &Store) -> Result<Vec<RunSummary>> {
        let mut runs = store.runs()?;
        runs.retain(|run| self.workflow.is_none_or(|workflow| run.checkpoint.workflow == workflow));
        // A drop or a rehearsal that was killed has left a journal, but nothing to report or resume.
        runs.retain(|run| run.checkpoint.workflow.is_night() || run.is_alive);
        if let Some(id) = &self.id {
            runs.retain(|run| run.folder.id.starts_with(id) || run.folder.id.ends_with(id));
            if runs.is_empty() {
                return Err(Halt::bad_input(format!("there is no run {id}"))
                    .hint(format!("list them with `{}`", common.command_line().command("status", &[])))
                    .into());
            }
        }
        Ok(runs)
    }

    pub fn newest(&self, common: &Common, store: &Store) -> Result<RunSummary> {
        let start = common.command_line().command("run", &[]);
        let none = || Halt::bad_input("this repository has no run yet").hint(format!("start one with `{start}`"));
        Ok(self.runs(common, store)?.into_iter().next().ok_or_else(none)?)
    }

    /// Returns the one run that the command `verb` can mean.
    ///
    /// `kinds` is in order of preference, and only the first kind that has any run counts. If it has several, the
    /// user must name one.
    pub fn candidate(
        &self,
        common: &Common,
        store: &Store,
        verb: &str,
        kinds: &[fn(&RunSummary) -> bool],
    ) -> Result<RunSummary> {
        let mut runs = self.runs(common, store)?;
        let Some(is_of_kind) = kinds.iter().find(|is_of_kind| runs.iter().any(is_of_kind)) else {
            return Err(no_run_to(common, verb).into());
        };
        runs.retain(is_of_kind);
        if runs.len() > 1 {
            let choices: Vec<String> = runs.iter().map(row).collect();
            let halt = Halt::bad_input(format!("there are several runs to {verb}:\n{}", choices.join("\n")));
            return Err(halt.hint(format!("name one: {}", common.command_line().command(verb, &["ID"]))).into());
        }
        // The list can be empty after all, if another terminal has paused or resumed the run meanwhile.
        Ok(runs.pop().ok_or_else(|| no_run_to(common, verb))?)
    }
}

fn no_run_to(common: &Common, verb: &str) -> Halt {
    let status = common.command_line().command("status", &[]);
    let hint = format!("see `{status}`; an interrupted run carries on when you run its command again");
    Halt::failed(format!("there is no run to {verb}")).hint(hint)
}

/// Describes a run on one line.
pub fn row(run: &RunSummary) -> String {
    let ledger = &run.checkpoint.ledger;
    let unchanged = ledger.tasks_only_ticked;
    let tasks = counted(ledger.tasks_done.saturating_sub(unchanged), "task");
    let mut row = format!("{}  {:<5}  {:<11}  {tasks} done", run.folder.id, run.checkpoint.workflow, run.state());
    if unchanged > 0 {
        row += &format!(", {unchanged} ticked with no change");
    }
    if let Some(flagged) = ledger.grades.get(&Grade::Flagged) {
        row += &format!(", {} flagged", counted(*flagged, "commit"));
    }
    let blocked = ledger.tasks_blocked + ledger.tasks_given_up;
    if blocked > 0 {
        row += &format!(", {blocked} blocked");
    }
    match ledger.usage.cost_usd {
        Some(cost) => row += &format!(", ${cost:.2}"),
        None => row += ", cost not reported",
    }
    if let Some(until) = waiting_until(run) {
        row += &format!(", until {}", until.to_zoned_datetime(TimeZone::system()).strftime("%a %H:%M:%S"));
    }
    if let Some(order) = Order::of(run) {
        row += &format!("  {}", clip(&order.title(), 60));
    }
    row
}

/// A run that died during a wait still has the time in its ledger, but it is not waiting.
pub(super) fn waiting_until(run: &RunSummary) -> Option<Timestamp> {
    if run.is_alive { run.checkpoint.ledger.waiting_until } else { None }
}
