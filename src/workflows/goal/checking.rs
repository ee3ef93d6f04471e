//! The steps that judge: verify and review, and whether a failure is worth another repair.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::sheet::PATH;
use super::{Goal, Job, Stage, prompts};
use crate::formats::digest::hex_digest;
use crate::formats::goal_file::{Criterion, command_of};
use crate::formats::pattern;
use crate::formats::plain_text::{clip_start, counted, listed};
use crate::formats::verification::Mark;
use crate::kernel::gate::Gate;
use crate::kernel::judge::review::{Review, review};
use crate::kernel::judge::verify::verify;
use crate::kernel::landing::Rejection;
use crate::kernel::workspace::Workspace;
use crate::model::role::{Access, Role};

/// These criteria passed on the tree with this key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Passed {
    key: String,
    pub criteria: Vec<String>,
    evidence: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stagnation {
    passing: usize,
    failure: String,
    /// How many verdicts in a row have shown both signals.
    streak: u32,
}

impl Stagnation {
    /// Whether, twice running, no more criteria pass and the failure is the same.
    fn observe(&mut self, passing: usize, failures: &[String]) -> bool {
        let noise = pattern!(
            r"[0-9]+(?:\.[0-9]+)? ?(?:[mµn]?s|secs?|seconds)\b|[0-9]{2}:[0-9]{2}:[0-9.]+|0x[0-9a-f]+|/tmp/\S+"
        );
        let failure = hex_digest(noise.replace_all(&failures.join("\n"), "").as_bytes());
        let streak = if passing <= self.passing && failure == self.failure { self.streak + 1 } else { 0 };
        *self = Self { passing, failure, streak };
        streak >= 2
    }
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
        let file = &self.sheet.borrow().file;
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
        Ok(workspace.key().await? == passed.key && self.due().iter().all(|due| passed.criteria.contains(&due.text)))
    }

    pub(super) async fn verify(&self, workspace: &mut Workspace, job: &mut Job) -> Result<Stage> {
        let due = self.due();
        if due.is_empty() {
            return Ok(Stage::Plan);
        }
        workspace.rebase().await?;
        let criteria: Vec<String> = due.iter().map(|due| due.text.clone()).collect();
        let evidence = workspace.gather_evidence(&checks(&due)).await?;
        let call =
            self.call(workspace, Role::Verifier, Access::Inspect, prompts::verifier(&self.sheet.borrow(), &evidence));
        let (mut verification, changed) =
            workspace.with_judges(async |session| verify(session, &call, &criteria, false).await).await?;
        if !changed.is_empty() {
            verification.void(&changed);
        }
        // What the loop saw outranks what a model says, either way.
        let checked = verification.judged.iter_mut().zip(&due).filter(|(_, due)| due.command.is_some());
        for ((judged, _), run) in checked.zip(&evidence.runs) {
            (judged.mark, judged.evidence) = match run.passed {
                true => (Mark::Pass, "the loop ran the command, and it succeeded".into()),
                false => (
                    Mark::Fail,
                    format!("the loop ran the command, and it failed\n{}", clip_start(run.output.trim(), 4000)),
                ),
            };
        }
        workspace.emit(verification.event());
        self.sheet.borrow_mut().update(&self.session, |file| {
            for criterion in &mut file.criteria {
                let judged = verification.judged.iter().find(|judged| judged.criterion == criterion.text);
                criterion.is_ticked = judged.map_or(criterion.is_ticked, |judged| judged.mark == Mark::Pass);
            }
        })?;

        let mut failures = verification.lines(&[Mark::Fail]);
        failures.extend(evidence.setback.iter().map(Rejection::account));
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
        let patch = workspace.patch().await?;
        let prompt = prompts::reviewer(&self.sheet.borrow(), job, &passed.evidence, &patch);
        let call = self.call(workspace, Role::Reviewer, Access::ReadOnly, prompt);
        let (review, changed) = workspace.with_judges(async |session| review(session, &call).await).await?;
        let gap = match changed.is_empty() {
            false => format!("the reviewer changed {}, which voids its verdict", listed(changed)),
            true if review.is_clean() => return Ok(Stage::Ship(passed)),
            true if review.verdict == Review::UNABLE => {
                format!("the reviewer was unable to review: {}", listed(review.lines()))
            }
            true => {
                let findings = [review.summary()].into_iter().chain(review.lines());
                return self.after_failure(workspace, job, findings.collect(), passed.criteria.len()).await;
            }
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
        let is_stagnant = job.stagnation.observe(passing, &failures);
        job.failed.push(failures);
        let why = match job.failed.count() - 1 {
            _ if is_stagnant => {
                "stagnation: two repairs in a row left the same failure, and no more criteria pass".into()
            }
            repairs if repairs >= self.most_repairs() => {
                format!("the goal is not met after {}", counted(repairs, "repair"))
            }
            _ => return Ok(Stage::Repair),
        };
        let advice = format!(
            "change the goal or its criteria in {PATH}, send a hint with `agentic-loop tell`, or let it try again"
        );
        self.hand_off(workspace, job, Stage::Verify, why, &advice).await
    }
}
