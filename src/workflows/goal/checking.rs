//! The steps that judge: verify and review, and whether a failure is worth another repair.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::goal_document::PATH;
use super::{Goal, Job, Stage, prompts};
use crate::formats::goal_file::{Criterion, command_of};
use crate::formats::plain_text::{clip_start, counted, listed};
use crate::formats::verification::Mark;
use crate::kernel::gate::Gate;
use crate::kernel::judge::assess;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::repair::{RepairDecision, RepairPolicy};
use crate::kernel::judge::review::Approval;
use crate::kernel::judge::verify::Question;
use crate::kernel::workspace::{Workspace, lifecycle, snapshot};
use crate::model::ids::TreeKey;
use crate::model::role::{Access, Role};

/// These criteria passed on the tree with this key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Passed {
    key: TreeKey,
    pub criteria: Vec<String>,
    evidence: Vec<String>,
}

/// A criterion that the next commit must meet.
pub(super) struct Due {
    pub text: String,
    pub command: Option<String>,
}

pub(super) fn checks(due: &[Due]) -> Vec<Gate> {
    due.iter().filter_map(|due| Some(Gate::shell("check", due.command.as_ref()?))).collect()
}

pub fn command_in(criterion: &str) -> Option<&str> {
    let is_program = |word: &str| matches!(word, "[" | "[[" | "!" | "cd" | "test") || which::which(word).is_ok();
    command_of(criterion, is_program)
}

impl Goal {
    /// This stage's criteria in words, its bare checks, and then the commands of earlier stages, against regressions.
    pub(super) fn due(&self) -> Vec<Due> {
        let file = &self.goal_document.borrow().file;
        let mut criteria: Vec<&Criterion> = file.due().into_iter().map(|index| &file.criteria[index]).collect();
        criteria.sort_by_key(|criterion| criterion.is_bare_command());
        let is_shipped = |criterion: &&Criterion| criterion.stage.is_some_and(|stage| stage < file.shipped);
        criteria.extend(file.criteria.iter().filter(is_shipped).filter(|it| command_in(&it.text).is_some()));
        let mut due: Vec<Due> = Vec::new();
        for Criterion { text, .. } in criteria {
            if due.iter().all(|earlier| earlier.text != *text) {
                due.push(Due { text: text.clone(), command: command_in(text).map(str::to_owned) });
            }
        }
        due
    }

    pub(super) async fn still_holds(&self, workspace: &mut Workspace, passed: &Passed) -> Result<bool> {
        Ok(snapshot::key(workspace).await? == passed.key
            && self.due().iter().all(|due| passed.criteria.contains(&due.text)))
    }

    pub(super) async fn verify(&self, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
        let due = self.due();
        if due.is_empty() {
            return Ok(Stage::Plan);
        }
        lifecycle::rebase(workspace).await?;
        let criteria: Vec<String> = due.iter().map(|due| due.text.clone()).collect();
        let evidence =
            assess::gather_evidence(&self.pool.runner, workspace, &Gate::all(&self.session), &checks(&due)).await?;
        let call = self.call(
            workspace,
            Role::Verifier,
            Access::Inspect,
            prompts::verifier(&self.goal_document.borrow(), &evidence),
        );
        let mut verification =
            assess::verify(workspace, &Question { call, criteria: &criteria, needs_eval: false }).await?;
        // What the loop saw outranks what a model says, either way.
        let checked = verification.judged.iter_mut().zip(&due).filter(|(_, due)| due.command.is_some());
        for ((judged, _), run) in checked.zip(evidence.commands.iter().map(|result| &result.run)) {
            (judged.mark, judged.evidence) = match run.passed {
                true => (Mark::Pass, "the loop ran the command, and it succeeded".into()),
                false => (
                    Mark::Fail,
                    format!("the loop ran the command, and it failed\n{}", clip_start(run.output.trim(), 4000)),
                ),
            };
        }
        workspace.emit(verification.event());
        self.goal_document.borrow_mut().update(&self.session, |file| {
            for criterion in &mut file.criteria {
                let judged = verification.judged.iter().find(|judged| judged.criterion == criterion.text);
                criterion.is_ticked = judged.map_or(criterion.is_ticked, |judged| judged.mark == Mark::Pass);
            }
        })?;

        let mut failures = verification.lines(&[Mark::Fail]);
        failures.extend(evidence.rejection.iter().map(Rejection::account));
        if !failures.is_empty() {
            return self.after_failure(workspace, job, failures, verification.count(Mark::Pass)).await;
        }
        let open = verification.lines(&[Mark::Inconclusive, Mark::Human]);
        if !open.is_empty() {
            job.failed.push(open);
            let advice =
                format!("make it checkable in {PATH}, best with a command, or check it yourself and remove it");
            return self.hand_off(workspace, job, Stage::Verify, "a criterion is inconclusive".into(), &advice).await;
        }
        Ok(Stage::Review(Passed { key: evidence.key, criteria, evidence: verification.lines(&[Mark::Pass]) }))
    }

    pub(super) async fn review(&self, workspace: &mut Workspace, job: &mut Job, passed: Passed) -> Result<Stage> {
        if !self.still_holds(workspace, &passed).await? {
            return Ok(Stage::Verify);
        }
        let patch = snapshot::patch(workspace).await?;
        let prompt = prompts::reviewer(&self.goal_document.borrow(), job, &passed.evidence, &patch);
        let call = self.call(workspace, Role::Reviewer, Access::ReadOnly, prompt);
        let review = assess::review(workspace, &call, Approval::NoMajorFinding).await?;
        if review.passes(Approval::NoMajorFinding) {
            return Ok(Stage::Ship(passed));
        }
        let gap = if !review.changed.is_empty() {
            review.summary()
        } else if review.was_unable() {
            format!("the reviewer was unable to review: {}", listed(review.lines()))
        } else {
            let findings = [review.summary()].into_iter().chain(review.lines());
            return self.after_failure(workspace, job, findings.collect(), passed.criteria.len()).await;
        };
        job.failed.push(vec![gap]);
        let advice = "have it reviewed again, perhaps by another `roles.reviewer`";
        self.hand_off(workspace, job, Stage::Review(passed), "the work has no review".into(), advice).await
    }

    pub(super) async fn after_failure(
        &self,
        workspace: &mut Workspace,
        job: &mut Job,
        failures: Vec<String>,
        passing: usize,
    ) -> Result<Stage> {
        let idle_repairs = job.stagnation.observe(passing, &failures);
        job.failed.push(failures);
        let policy = RepairPolicy { most_repairs: self.most_repairs(), most_idle_repairs: Some(2) };
        let why = match policy.decide(job.failed.repairs(), idle_repairs) {
            RepairDecision::Repair => return Ok(Stage::Repair),
            RepairDecision::Stagnant => {
                "stagnation: two repairs in a row left the same failure, and no more criteria pass".into()
            }
            RepairDecision::UsedUp => format!("the goal is not met after {}", counted(job.failed.repairs(), "repair")),
        };
        let advice = format!(
            "change the goal or its criteria in {PATH}, send a hint with `agentic-loop tell`, or let it try again"
        );
        self.hand_off(workspace, job, Stage::Verify, why, &advice).await
    }
}
