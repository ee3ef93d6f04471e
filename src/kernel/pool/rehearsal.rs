//! Before any agent is paid, the set-up, the gates and the commit hooks run on the untouched base, in the surroundings
//! that the night will have. Passes are remembered, so this costs no gate run while nothing has changed.

use std::path::Path;

use anyhow::Result;

use super::{lacking, network};
use crate::ecosystems::project::{self, Project, name_of};
use crate::formats::plain_text::{counted, listed};
use crate::kernel::checkout::private::{PrivateRepository, setup};
use crate::kernel::gate::judging::{Gates, Request};
use crate::kernel::gate::runner::{Candidate, GateRunner};
use crate::kernel::gate::{Gate, GateFailure, HOOK};
use crate::kernel::judge::red_branch::{binding_failure, is_detected_linter};
use crate::kernel::judge::rejection;
use crate::kernel::landing::message::Message;
use crate::kernel::landing::rewording::{self, MessageTrial, SIGN_OFF_ADVICE, Wording};
use crate::kernel::night::blame::Risk;
use crate::kernel::workspace::Workspace;
use crate::model::event::GateSubject;
use crate::model::ids::CommitId;
use crate::proof::test_changes::{checks_left_out, is_ci_file};

/// Returns the failure of a base that is really broken. Whatever no fixer can mend ends the run.
pub(super) async fn rehearse(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
) -> Result<Option<GateFailure>> {
    let session = runner.session();
    if let Some(failure) = failure_despite_ignored_files(runner, workspace, gates).await? {
        if failure.gate == setup::NAME {
            return Err(setup::failed(&failure.output).into());
        }
        // The linter comes last, so it has had no turn. The fixer is not to be held to it unless it was green.
        let linter = Vec::from_iter(gates.iter().filter(|gate| is_detected_linter(session, &gate.name)).cloned());
        binding_failure(runner, workspace, Request::new(&linter, GateSubject::Parent, Risk::Little)).await?;
        return Ok(Some(failure));
    }
    session.caches.borrow_mut().has_setup_passed |= !gates.is_empty();
    say_what_is_left_out(runner, workspace, gates).await?;
    // In a borrowed tree the hooks run as they do for the user.
    if workspace.is_private() {
        try_pre_commit_hook(runner, workspace).await?;
        try_message_hooks(runner, workspace).await?;
    }
    Ok(None)
}

/// Gates the base. A checkout that is red for want of the user's small ignored files gets them, for the whole night.
async fn failure_despite_ignored_files(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
) -> Result<Option<GateFailure>> {
    let request = Request::new(gates, GateSubject::Parent, Risk::Repair);
    let Some(failure) = binding_failure(runner, workspace, request).await? else { return Ok(None) };
    network::halt_if_a_port_is_missed(runner.session(), &failure)?;
    let mut binding = gates.to_vec();
    binding.retain(|gate| !is_detected_linter(runner.session(), &gate.name));
    if workspace.is_private()
        && lacking::bring_what_helps(runner, &workspace.assignment.base, &binding, &failure).await?
    {
        return binding_failure(runner, workspace, request).await;
    }
    Ok(Some(failure))
}

/// A green gate says nothing of the tests that it skips, or of the checks that only CI runs.
async fn say_what_is_left_out(runner: &GateRunner, workspace: &Workspace, gates: &[Gate]) -> Result<()> {
    let session = runner.session();
    let recorded = runner.recorded_tests(gates, &workspace.assignment.base.tree()).await?;
    if let Some(results) = recorded.and_then(|run| run.results).filter(|results| results.skipped > 0) {
        let all = counted(results.passed + results.failed + results.skipped, "test");
        session.warn(format!("the gates skip {} of {all}, so what those cover is not checked", results.skipped));
    }
    let root = runner.checkout.git().file("");
    let files = Project(&root);
    let mut ci_texts = Vec::new();
    for folder in ["", ".github/workflows/", ".gitea/workflows/", ".forgejo/workflows/", ".circleci/"] {
        let paths = project::entries(&root.join(folder)).into_iter().map(|path| format!("{folder}{}", name_of(&path)));
        ci_texts.extend(paths.filter(|path| is_ci_file(path)).filter_map(|path| files.text(path)));
    }
    if ci_texts.is_empty() {
        return Ok(());
    }
    let commands: Vec<String> = Gate::all(session).iter().map(|gate| gate.display(Path::new("."))).collect();
    let checks = checks_left_out(&ci_texts, &commands, &|path| files.text(path));
    if !checks.is_empty() {
        session.warn(format!("CI runs checks that the gates do not: {}; `gates.quality` can add them", listed(checks)));
    }
    Ok(())
}

async fn try_pre_commit_hook(runner: &GateRunner, workspace: &mut Workspace) -> Result<()> {
    let hook = Vec::from_iter(Gate::pre_commit_hook(&runner.session().repository.layout));
    let request = Request::new(&hook, GateSubject::Parent, Risk::Little);
    let Some(failure) = binding_failure(runner, workspace, request).await? else { return Ok(()) };
    // Some hooks refuse an empty commit. Such a one has let the last commit through, so it gets that again.
    let base = workspace.assignment.base.clone();
    runner.checkout.coordinator.forget_failures();
    if let Some(parent) = runner.checkout.git().resolve(&format!("{base}~")).await? {
        let last_commit = Candidate { parent: CommitId::new(parent), tree: base.tree() };
        if Gates::in_checkouts(runner, workspace.scope()).judge(&last_commit, request).await?.failure.is_none() {
            return Ok(());
        }
    }
    if failure.gate == setup::NAME {
        return Err(setup::failed(&failure.output).into());
    }
    if lacking::bring_what_helps(runner, &base, &hook, &failure).await? {
        return Ok(());
    }
    Err(rejection::refuses_every_commit(&format!("your {HOOK} hook"), &failure.output).into())
}

async fn try_message_hooks(runner: &GateRunner, workspace: &Workspace) -> Result<()> {
    const TITLE: &str = "Add an example";
    let (session, base) = (runner.session(), &workspace.assignment.base);
    if !session.repository.layout.has_message_hook() {
        return Ok(());
    }
    let signer = rewording::signer(&session.repository.git, &session.settings).await?;
    let message =
        Message { signer, ..Message::new(format!("{}: task #1: {TITLE}", session.settings.commits.prefix), TITLE) };
    let try_messages = async |place: &PrivateRepository| {
        let (git, layout) = (&place.git.with_environment(place.environment()), &place.layout);
        let file = &layout.git_directory.join("COMMIT_EDITMSG");
        let wording = MessageTrial { git, layout, file, message: &message, step: "example" }.find_wording(None).await?;
        // A hook may want what only a real task has, such as a ticket's number. The last commit had that too.
        let is_particular = matches!(wording, Wording::Refused(_))
            && git.try_message(layout, file, &git.message_of(base).await?).await?.end.succeeded();
        Ok(if is_particular { Wording::Accepted } else { wording })
    };
    let wording = runner.with_hooks(&Candidate::of_commit(base), &workspace.scope(), try_messages).await?;
    let halt = match wording.map_err(|failure| setup::failed(&failure.output))? {
        Wording::Accepted | Wording::Reworded(_) => return Ok(()),
        Wording::NeedsSignOff => rewording::wants_sign_off().hint(SIGN_OFF_ADVICE),
        Wording::Refused(output) => rewording::refuses_every_form(session, &output)
            .hint("mend the hook, or set `git.commitPrefix` to what it wants"),
    };
    Err(halt.into())
}
