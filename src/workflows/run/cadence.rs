//! Without verification, tasks are committed first and built every few tasks, since a build can take an hour.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Run, Stage, State, falls_on};
use crate::formats::plain_text::{counted, listed};
use crate::git::short;
use crate::kernel::gate::execution::GateFolder;
use crate::kernel::gate::{Gate, GateFailure};
use crate::kernel::judge::check::needed_user_files;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::session::{Session, budget};
use crate::kernel::workspace::reconcile::has_work;
use crate::kernel::workspace::{Workspace, rollback};
use crate::model::event::GateSubject;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::model::task::Task;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Builds {
    /// How many tasks were done at the last build.
    built_at: u64,
    quality_at: u64,
    cursor: usize,
    /// The matrix entries whose last build failed, by name.
    red: BTreeMap<String, Red>,
    last_green: Option<CommitId>,
    is_quality_red: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Red {
    what: String,
    in_a_row: u32,
    commit: CommitId,
}

/// Several tasks can finish in one call, so a multiple may be passed without being met.
fn has_passed_multiple(then: u64, now: u64, every: u64) -> bool {
    every > 0 && now / every > then / every
}

impl Builds {
    fn is_build_due(&self, session: &Session) -> bool {
        has_passed_multiple(self.built_at, session.ledger().tasks_done, session.settings.cadence.build_every)
    }

    fn is_quality_due(&self, session: &Session) -> bool {
        has_passed_multiple(self.quality_at, session.ledger().tasks_done, session.settings.cadence.quality_every)
    }

    pub fn is_due(&self, session: &Session) -> bool {
        !session.settings.checks.is_empty() && (self.is_build_due(session) || self.is_quality_due(session))
    }

    fn ending(&self, session: &Session, message: String) -> Halt {
        let hint = match (&self.last_green, &session.ledger().base) {
            (Some(commit), _) => format!("the last green commit is {}", short(commit)),
            (None, Some(base)) => format!("no commit of this run was green; it began at {}", short(base)),
            (None, None) => "no commit of this run was green".into(),
        };
        Halt::failed(message).hint(hint)
    }
}

impl Run {
    pub(super) async fn check(&self, state: &mut State) -> Result<Stage> {
        if state.builds.is_build_due(&self.session) {
            self.build_step(state, true).await?;
            return Ok(Stage::Check);
        }
        if state.builds.is_quality_due(&self.session) {
            if let Some(gate) = Gate::quality(&self.session.settings.checks, true) {
                let quality = async |workspace: &mut Workspace| {
                    let passed = GateFolder::of_workspace(workspace, GateSubject::Task)
                        .await?
                        .run(&self.session, &gate)
                        .await?
                        .passed;
                    self.commit_fix(workspace, "changes by the quality gate").await.map(|()| passed)
                };
                state.builds.is_quality_red = !self.pool.work(Task::chore("Quality"), false, quality).await?;
            }
            state.builds.quality_at = self.session.ledger().tasks_done;
        }
        Ok(Stage::Drain)
    }

    /// Builds the entry whose turn it is, or all of them in a sweep.
    async fn build_step(&self, state: &mut State, stops_at_threshold: bool) -> Result<()> {
        let settings = &self.session.settings;
        let is_sweep = falls_on(state.iteration, settings.cadence.sweep_every);
        for entry in settings.checks.in_turn(state.builds.cursor, is_sweep) {
            self.build(&mut state.builds, entry).await?;
        }
        state.builds.cursor += usize::from(!is_sweep);
        state.builds.built_at = self.session.ledger().tasks_done;
        let most = settings.cadence.max_consecutive_failures;
        match state.builds.red.values().find(|red| stops_at_threshold && most > 0 && red.in_a_row >= most) {
            Some(red) => Err(state
                .builds
                .ending(&self.session, format!("{} failed {} in a row", red.what, counted(red.in_a_row, "time")))
                .into()),
            None => Ok(()),
        }
    }

    /// Builds and tests one entry. On failure it calls the fixer and tries once more.
    async fn build(&self, builds: &mut Builds, entry: usize) -> Result<()> {
        let settings = &self.session.settings;
        let gates = Gate::of_entries(&settings.checks, &[entry]);
        if gates.is_empty() {
            return Ok(());
        }
        let name = settings.checks.entries[entry].name.clone().unwrap_or_default();
        let building = async |workspace: &mut Workspace| {
            let mut verdict = self.run_in_place(workspace, &gates).await?;
            let mut what = "changes by the build".to_owned();
            if let Some(failure) = verdict.clone()
                && settings.cadence.fixes_failures
                && budget::check(&self.session).is_ok()
            {
                what = format!("fix {}", failure.name());
                let rejection = Rejection::Red(failure);
                match self.call_fixer(workspace, &rejection.summary(), &rejection.output(), 1).await {
                    Err(cap) if Halt::is_cap(&cap) => {}
                    called => called?,
                }
                if let Some(rejection) = needed_user_files(workspace) {
                    workspace.warn(format!("the fix is not kept: {}", rejection.summary()));
                    rollback::park(workspace, &rejection.summary()).await?;
                    rollback::restore(workspace).await?;
                }
                verdict = self.run_in_place(workspace, &gates).await?;
            }
            self.commit_fix(workspace, if workspace.is_adopted() { "fix the build" } else { &what })
                .await
                .map(|()| verdict)
        };
        let verdict = self.pool.work(Task::chore("Build"), false, building).await?;
        let commit = self.session.repository.head().await?;
        match verdict {
            None => {
                builds.red.remove(&name);
                builds.last_green = builds.red.is_empty().then_some(commit).or(builds.last_green.take());
            }
            Some(failure) => {
                let red = builds.red.entry(name).or_default();
                *red = Red { what: failure.name(), in_a_row: red.in_a_row + 1, commit };
            }
        }
        Ok(())
    }

    /// Without verification, gates run on the files as they are, and no pass is remembered.
    async fn run_in_place(&self, workspace: &mut Workspace, gates: &[Gate]) -> Result<Option<GateFailure>> {
        let folder = GateFolder::of_workspace(workspace, GateSubject::Task).await?;
        Ok(folder.run_gates(&self.session, gates).await?.failure)
    }

    async fn commit_fix(&self, workspace: &mut Workspace, what: &str) -> Result<()> {
        if !has_work(workspace).await? {
            return Ok(());
        }
        self.commit_chore(workspace, what).await
    }

    async fn has_room(&self) -> Result<bool> {
        Ok(self.pending_tasks().is_empty() || self.pool.make_room().await?)
    }

    /// Builds what no build has covered, gives red entries another chance, and fails if one stays red.
    pub(super) async fn closing_build(&self, state: &mut State) -> Result<()> {
        let settings = &self.session.settings;
        let unbuilt = self.session.ledger().tasks_done - state.builds.built_at.min(self.session.ledger().tasks_done);
        if unbuilt > 0 && settings.cadence.build_every > 0 && !settings.checks.is_empty() {
            match self.has_room().await? {
                true => self.build_step(state, false).await?,
                false => self.session.warn(format!(
                    "the last {} not built, since unfinished work is in the tree",
                    counted(unbuilt, "task")
                )),
            }
        }
        for (index, entry) in settings.checks.entries.iter().enumerate() {
            let head = self.session.repository.head().await?;
            if state.builds.red.get(entry.name.as_deref().unwrap_or_default()).is_some_and(|red| red.commit != head)
                && self.has_room().await?
            {
                self.build(&mut state.builds, index).await?;
            }
        }
        if state.builds.is_quality_red {
            self.session.warn("the quality gate failed when it last ran; it only advises");
        }
        if state.builds.red.is_empty() {
            return Ok(());
        }
        let red = listed(state.builds.red.values().map(|red| &red.what));
        Err(state.builds.ending(&self.session, format!("the run ends red: {red} fails")).into())
    }
}
