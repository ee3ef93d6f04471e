//! The assess step: the evidence that the loop gathers itself, and then the verdicts of the read-only roles.

use anyhow::Result;
use futures_util::future::join;
use tokio::sync::Mutex;

use super::check::{Checked, check_and_log};
use super::red_branch::is_excused;
use super::rejection::Rejection;
use super::review::{Approval, Review, ask_reviewer};
use super::verify::{Question, Verification, ask_verifier};
use crate::formats::plain_text::clip_start;
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::gate::Gate;
use crate::kernel::gate::passes::CachePolicy;
use crate::kernel::gate::runner::{Candidate, GateRunner};
use crate::kernel::session::Session;
use crate::kernel::session::command::CommandRun;
use crate::kernel::workspace::agents::with_readers;
use crate::kernel::workspace::gating::with_gates;
use crate::kernel::workspace::{Workspace, lifecycle, sealing};
use crate::model::ids::TreeKey;

pub struct Evidence {
    /// The key of the tree that this is about.
    pub key: TreeKey,
    /// A red project gate, or another reason why the work cannot land.
    pub rejection: Option<Rejection>,
    /// There is one for each command that was asked for.
    pub commands: Vec<CommandRun>,
    pub patch: String,
    report: String,
}

impl Evidence {
    pub fn add_to(&self, prompt: Prompt) -> Prompt {
        let patch = if self.patch.is_empty() { "No file was changed." } else { &self.patch };
        prompt.quoted("What the loop ran on this tree", &self.report).quoted("The change", patch)
    }
}

/// Stages the work, and runs `gates` on it and then `commands`, which check the task's own criteria.
pub async fn gather_evidence(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    commands: &[Gate],
) -> Result<Evidence> {
    // A command may use what the gates build, so they are not spared.
    let cache = if commands.is_empty() { CachePolicy::Any } else { CachePolicy::Never };
    let (rejection, log) = loop {
        match check_and_log(runner, workspace, gates, cache).await? {
            (Checked::Passed(_), log) => break (None, log),
            (Checked::Rejected(rejection), _) if is_excused(runner, workspace, gates, &rejection).await? => {}
            (Checked::Rejected(rejection), log) => break (Some(rejection), log),
        }
    };
    let (work, mut results) = with_gates(runner, workspace, async |runs, work| {
        Ok((work.clone(), runs.run_commands(&Candidate::of_work(work), gates, commands).await?))
    })
    .await?;
    if sealing::key(workspace).await? != work.key {
        lifecycle::replace_work(workspace, &work.base, &work.tree).await?;
    }
    for run in results.iter_mut().filter(|run| !run.passed) {
        run.output = format!("{}\n\n{}", run.output.trim_end(), workspace.left_out()).trim_end().to_owned();
    }
    let mut report: String = log.iter().chain(&results).map(describe).collect();
    report += &match &rejection {
        Some(rejection) => format!("This cannot be committed: {}.", rejection.summary()),
        None if gates.is_empty() => "The project has no gates.".into(),
        None => "The project's gates pass.".into(),
    };
    Ok(Evidence {
        key: work.key.clone(),
        rejection,
        commands: results,
        patch: work.patch(&workspace.checkout).await?,
        report: workspace.session().secrets.mask(&report).into_owned(),
    })
}

fn describe(run: &CommandRun) -> String {
    let (result, most) = if run.passed { ("succeeded", 2000) } else { ("FAILED", 6000) };
    format!("$ {}\n{}\n[{result}]\n\n", run.command, clip_start(run.output.trim_end(), most))
}

pub async fn review(workspace: &mut Workspace, call: &Call<'_>, approval: Approval) -> Result<Review> {
    let call = &with_assumptions(call, workspace);
    let reading = with_readers(workspace, async |session| ask_reviewer(session, call, approval).await).await?;
    Ok(Review { changed: reading.changed, ..reading.result })
}

pub async fn verify(workspace: &mut Workspace, question: &Question<'_>) -> Result<Verification> {
    let mut reading = with_readers(workspace, async |session| ask_verifier(session, question).await).await?;
    reading.result.void_if_changed(&reading.changed);
    Ok(reading.result)
}

/// Asks both roles at once. With `review_turn`, no two reviews run at the same time.
pub async fn verify_and_review(
    workspace: &mut Workspace,
    question: &Question<'_>,
    reviewer: &Call<'_>,
    approval: Approval,
    review_turn: Option<&Mutex<()>>,
) -> Result<(Verification, Review)> {
    let reviewer = &with_assumptions(reviewer, workspace);
    let both = async |session: &Session| {
        let reviewing = async {
            let _turn = match review_turn {
                Some(turn) => Some(turn.lock().await),
                None => None,
            };
            ask_reviewer(session, reviewer, approval).await
        };
        let (verified, reviewed) = join(ask_verifier(session, question), reviewing).await;
        Ok((verified?, reviewed?))
    };
    let reading = with_readers(workspace, both).await?;
    let (mut verification, review) = reading.result;
    // Nothing tells which of the two made a change, and a void verification is enough to stop the commit.
    verification.void_if_changed(&reading.changed);
    Ok((verification, review))
}

/// Adds those that the prompt does not quote already, as part of the agent's reply.
fn with_assumptions<'a>(call: &Call<'a>, workspace: &Workspace) -> Call<'a> {
    let mut assumed = workspace.assignment.remarks.assumed.clone();
    let told = call.prompt.text();
    assumed.retain(|assumption| !told.contains(&format!("ASSUMED: {assumption}")));
    Call { prompt: call.prompt.clone().quoted("What the agent assumed", &assumed.join("\n")), ..call.clone() }
}
