//! Gates that are red before a task are not that task's fault, and are mended first.

use anyhow::Result;

use crate::formats::plain_text::clip_start;
use crate::kernel::gate::{CachePolicy, Gate, GateFailure};
use crate::kernel::pool::WorkerPool;
use crate::kernel::workspace::Workspace;
use crate::model::halt::Halt;
use crate::model::task::Task;

pub const MENDING: &str = "Make the gates pass";
pub const SETUP_ADVICE: &str = "a worktree has no ignored or uncommitted files: prepare it with `parallel.setup` and \
                                `parallel.copy`, or commit what is missing";

impl Workspace {
    /// Whether these gates pass without the work in hand, and if not, runs `mend` on the bare branch.
    /// Returns whether they had to be mended.
    pub async fn mend_parent(
        &mut self,
        gates: &[Gate],
        mend: impl AsyncFnOnce(&mut Self, GateFailure) -> Result<()>,
    ) -> Result<bool> {
        let site = self.site.clone();
        let has_passed = |workspace: &Self, key: &str| {
            gates.iter().all(|it| it.is_advisory || workspace.has_passed(it, CachePolicy::Fresh(key)))
        };
        let parent = site.key_of(&self.assignment.base).await?;
        if has_passed(self, &parent) {
            return Ok(false);
        }
        self.right_of_way = None;
        let _mending = site.mending.lock().await;
        let suspended = self.suspend().await?;
        self.begin(Task::chore(MENDING), true).await?;
        let tip = site.key_of(&self.assignment.base).await?;
        let verdict = self.run_gates(gates, CachePolicy::Fresh(&tip)).await?;
        // Another worker may have mended them meanwhile.
        let was_red = verdict.is_err() || (tip != parent && self.has_failed(gates, &parent));
        self.restore().await?;
        match verdict {
            Err(failure) if failure.gate == "quality" && site.session.settings.checks.quality_is_detected => {
                self.demote_linter()?
            }
            Err(failure) => mend(self, failure).await?,
            Ok(()) => {}
        }
        self.close().await?;
        self.adopt(suspended).await?;
        Ok(was_red)
    }

    /// A linter that nobody chose must not hold up the night for warnings that were there already.
    pub async fn try_detected_linter(&mut self) -> Result<()> {
        let checks = &self.session().settings.checks;
        let Some(gate) = Gate::quality(checks, true).filter(|_| checks.quality_is_detected) else { return Ok(()) };
        let key = self.site.key_of(&self.assignment.base).await?;
        let _advisory = self.run_gates(std::slice::from_ref(&gate), CachePolicy::Any(&key)).await?;
        if !self.has_passed(&gate, CachePolicy::Any(&key)) {
            self.demote_linter()?;
        }
        Ok(())
    }

    fn demote_linter(&self) -> Result<()> {
        self.warn("the detected linter fails before any change, so it only advises in this run");
        self.session().update(|checkpoint| checkpoint.ledger.quality_is_advisory = true)
    }
}

impl WorkerPool {
    /// How the gates fail before any work, if they do and a fresh worktree is not the cause.
    pub async fn first_failure(&self, workspace: &mut Workspace) -> Result<Option<GateFailure>> {
        workspace.try_detected_linter().await?;
        let (gates, key) = (Gate::all(workspace.session()), workspace.key().await?);
        let Err(failure) = workspace.run_gates(&gates, CachePolicy::Any(&key)).await? else { return Ok(None) };
        self.blame_worktree(&gates, &failure).await?;
        Ok(Some(failure))
    }

    /// Ends the run when gates that fail in a private worktree pass in the user's tree: no fixer can mend that.
    pub async fn blame_worktree(&self, gates: &[Gate], failure: &GateFailure) -> Result<()> {
        let passes = async |here: &mut Workspace| Ok(here.run_gates(gates, CachePolicy::Nothing).await?.is_ok());
        if !self.is_private() || !crate::kernel::pool::takeover::borrow_users_tree(&self.site, passes).await? {
            return Ok(());
        }
        let message = format!(
            "{} passes in your working tree but fails in a fresh worktree:\n{}",
            failure.name(),
            clip_start(&failure.output, 1500)
        );
        Err(Halt::needs_person(message).hint(SETUP_ADVICE).into())
    }
}
