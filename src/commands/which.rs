//! Which run a command is about.

use super::status::row;
use crate::model::halt::Halt;
use crate::store::Store;
use crate::store::runs::RunSummary;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Which {
    /// A run's id, or enough of its start or end
    pub id: Option<String>,
}

impl Which {
    /// Newest first. An id that matches none is an error.
    pub fn runs(&self, store: &Store) -> Result<Vec<RunSummary>> {
        let mut runs = store.runs()?;
        if let Some(id) = &self.id {
            runs.retain(|run| run.folder.id.starts_with(id) || run.folder.id.ends_with(id));
            if runs.is_empty() {
                return Err(Halt::bad_input(format!("there is no run {id}"))
                    .hint("list them with `agentic-loop status`")
                    .into());
            }
        }
        Ok(runs)
    }

    pub fn newest(&self, store: &Store) -> Result<RunSummary> {
        let none = || Halt::bad_input("this repository has no run yet").hint("start one with `agentic-loop run`");
        Ok(self.runs(store)?.into_iter().next().ok_or_else(none)?)
    }

    /// The one run that the command can mean, among those of the first kind that there are any of.
    pub fn candidate(&self, store: &Store, verb: &str, kinds: &[fn(&RunSummary) -> bool]) -> Result<RunSummary> {
        let mut runs = self.runs(store)?;
        let kind = kinds.iter().find(|is_of_kind| runs.iter().any(is_of_kind));
        runs.retain(|run| kind.is_some_and(|is_of_kind| is_of_kind(run)));
        match <[RunSummary; 1]>::try_from(runs) {
            Ok([run]) => Ok(run),
            Err(runs) if runs.is_empty() => {
                let hint = "see `agentic-loop status`; an interrupted run carries on when you run its command again";
                Err(Halt::failed(format!("there is no run to {verb}")).hint(hint).into())
            }
            Err(runs) => {
                let choices: Vec<String> = runs.iter().map(row).collect();
                let halt = Halt::bad_input(format!("there are several runs to {verb}:\n{}", choices.join("\n")));
                Err(halt.hint(format!("name one: agentic-loop {verb} ID")).into())
            }
        }
    }
}
