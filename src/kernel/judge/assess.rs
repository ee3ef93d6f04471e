//! The assess step: the evidence that the loop gathers itself, and then the verdicts of the read-only roles.

use anyhow::Result;
use futures_util::future::join;
use tokio::sync::Mutex;

use super::check::{Checked, check_and_log};
use super::excuse::is_excused;
use super::rejection::Rejection;
use super::review::{Approval, Review, ask_reviewer};
use super::verify::{Question, Verification, ask_verifier};
use crate::formats::plain_text::clip_start;
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::gate::Gate;
use crate::kernel::gate::passes::CachePolicy;
use crate::kernel::gate::runner::{GateRunner, Placement, commands_in_workspace};
use crate::kernel::session::Session;
use crate::kernel::session::command::CommandRun;
use crate::kernel::workspace::agents::with_readers;
use crate::kernel::workspace::{Workspace, left_out, snapshot};
use crate::model::ids::{TreeId, TreeKey};

pub struct Evidence {
    /// The key of the tree that this is about.
    pub key: TreeKey,
    /// A red project gate, or another reason why the work cannot land.
    pub rejection: Option<Rejection>,
    /// There is one for each command that was asked for.
    pub commands: Vec<CommandResult>,
    pub patch: String,
    report: String,
}

pub struct CommandResult {
    pub run: CommandRun,
    /// Whether it passed only among the user's ignored files, and so cannot be run again in a gate checkout.
    pub needs_users_tree: bool,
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
    let mut log = Vec::new();
    let rejection = loop {
        match check_and_log(runner, workspace, gates, cache, &mut log).await? {
            Checked::Passed { .. } => break None,
            Checked::Rejected(rejection) if is_excused(runner, workspace, gates, &rejection).await? => log.clear(),
            Checked::Rejected(rejection) => break Some(rejection),
        }
    };
    let tree = snapshot::stage_work(workspace).await?;
    let mut results = Vec::new();
    for (command, run) in commands.iter().zip(runner.run_commands(workspace, &tree, gates, commands).await?) {
        results.push(give_second_chance(runner, workspace, &tree, command, run).await?);
    }
    let mut report: String = log.iter().chain(results.iter().map(|result| &result.run)).map(describe).collect();
    report += &match &rejection {
        Some(rejection) => format!("This cannot be committed: {}.", rejection.summary()),
        None if gates.is_empty() => "The project has no gates.".into(),
        None => "The project's gates pass.".into(),
    };
    Ok(Evidence {
        key: snapshot::key_of(workspace, &tree).await?,
        rejection,
        commands: results,
        patch: snapshot::patch(workspace).await?,
        report: workspace.session().secrets.mask(&report).into_owned(),
    })
}

/// A task's own command cannot be tried before the task, so only now does it show that it needs the user's ignored
/// files. In place it is run among them, unless the work itself has something that git leaves out.
async fn give_second_chance(
    runner: &GateRunner,
    workspace: &mut Workspace,
    tree: &TreeId,
    command: &Gate,
    mut run: CommandRun,
) -> Result<CommandResult> {
    if run.passed || runner.placement() == Placement::Workspace {
        return Ok(CommandResult { run, needs_users_tree: false });
    }
    if runner.may_gate_in_place(workspace) && left_out::hidden_work(workspace).await?.paths().is_empty() {
        let in_place = commands_in_workspace(workspace, tree, std::slice::from_ref(command), 1).await?.pop();
        if let Some(run) = in_place.filter(|run| run.passed) {
            workspace.warn(format!(
                "`{}` passes only in your working tree; prepare a clean checkout with `parallel.setup` and `parallel.copy`",
                run.command
            ));
            return Ok(CommandResult { run, needs_users_tree: true });
        }
    }
    run.output = format!("{}\n\n{}", run.output.trim_end(), left_out::describe(workspace).await?);
    Ok(CommandResult { run, needs_users_tree: false })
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

fn with_assumptions<'a>(call: &Call<'a>, workspace: &Workspace) -> Call<'a> {
    let assumed = workspace.assignment.remarks.assumed.join("\n");
    Call { prompt: call.prompt.clone().quoted("What the agent assumed", &assumed), ..call.clone() }
}
