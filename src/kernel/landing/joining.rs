//! Gates and commits a tree that joins the loop's branch with what people did. It is no task's work, so no hook sees it.

use anyhow::Result;

use super::rewording;
use crate::git::Replayed;
use crate::git::book_merge::Sides;
use crate::git::signing::{CommitRules, PlainCommit};
use crate::kernel::checkout::shared_branch::{News, SharedBranch};
use crate::kernel::checkout::{UserCheckout, branch};
use crate::kernel::gate::judging::{Gates, Passed, Request};
use crate::kernel::gate::runner::{Candidate, GateRunner};
use crate::kernel::gate::{Gate, GateFailure};
use crate::kernel::judge::red_branch;
use crate::kernel::night::blame::Risk;
use crate::model::event::{EventScope, GateSubject};
use crate::model::halt::Halt;
use crate::model::ids::CommitId;

/// `persons` is what people have committed. A detected linter that fails there already only advises from now on.
pub async fn gate(
    runner: &GateRunner,
    candidate: &Candidate,
    persons: &CommitId,
    subject: GateSubject,
) -> Result<Result<Passed, GateFailure>> {
    let (session, mut gates) = (runner.session(), Gates::in_checkouts(runner, EventScope::default()));
    let (all, risk) = (Gate::all(session), if subject == GateSubject::Final { Risk::Ending } else { Risk::Repair });
    let verdict = gates.pass(candidate, Request::new(&all, subject, risk)).await?;
    if !verdict.as_ref().is_err_and(|failure| red_branch::is_detected_linter(session, &failure.gate)) {
        return Ok(verdict);
    }
    let linter = Vec::from_iter(Gate::quality(&session.settings.checks, false));
    if runner.is_green(&Candidate::of_commit(persons), &linter).await? {
        return Ok(verdict);
    }
    red_branch::demote_linter(session)?;
    gates.pass(candidate, Request::new(&Gate::all(session), subject, risk)).await
}

/// `trailers` follow the user's sign-off.
pub async fn commit(
    checkout: &UserCheckout,
    passed: &Passed,
    parents: &[&CommitId],
    subject: &str,
    trailers: &[String],
) -> Result<CommitId> {
    let (git, settings) = (checkout.git(), &checkout.session.settings);
    let signer = rewording::signer(git, settings).await?.map(|signer| format!("Signed-off-by: {signer}"));
    let trailers: Vec<&str> = signer.iter().chain(trailers).map(String::as_str).collect();
    let message = format!("{subject}\n\n{}", trailers.join("\n")).trim_end().to_owned() + "\n";
    let signs = CommitRules::read(git).await?.signs;
    PlainCommit { tree: passed.tree(), parents, message: &message, signs }.make(git, settings.checks.timeout).await
}

/// Moves a branch of the loop's own, which nobody may have checked out.
pub async fn move_branch(checkout: &UserCheckout, name: &str, from: &CommitId, to: &CommitId) -> Result<()> {
    branch::check_own(&checkout.session.repository, name).await?;
    if checkout.git().move_reference(&branch::reference(Some(name)), from, to, "catch up").await? {
        return Ok(());
    }
    Err(Halt::failed(format!("the branch {name} has just moved")).hint("run the same command").into())
}

pub fn subject_for_pushed(checkout: &UserCheckout, name: &str) -> String {
    format!("Merge branch '{name}' of {} into {name}", checkout.session.settings.commits.remote)
}

/// Takes in what others have pushed, as far as it was fetched and needs no fixer. Says whether the branch has moved.
pub(super) async fn take_in_pushed(runner: &GateRunner, shared: &SharedBranch<'_>, ours: &CommitId) -> Result<bool> {
    let checkout = &runner.checkout;
    let Some(own) = checkout.bookkeeping.own.as_ref() else { return Ok(false) };
    let (theirs, tip) = match shared.news(ours).await? {
        _ if checkout.branch.is_checked_out().await? => return Ok(false),
        News::Ahead(theirs) => (theirs.clone(), theirs),
        News::Added { theirs, ancestor } if checkout.unmergeable.borrow().as_ref() != Some(&theirs) => {
            checkout.unmergeable.replace(Some(theirs.clone()));
            let sides = Sides { ancestor: ancestor.tree(), branchs: ours.tree(), persons: theirs.tree() };
            let merged = sides.merge(checkout.git(), &own.record().await?.record).await?;
            let Replayed::Clean { tree, .. } = merged.result else { return Ok(false) };
            let Ok(passed) =
                gate(runner, &Candidate { parent: ours.clone(), tree: tree.into() }, &theirs, GateSubject::Task)
                    .await?
            else {
                return Ok(false);
            };
            let merge =
                commit(checkout, &passed, &[ours, &theirs], &subject_for_pushed(checkout, shared.name), &[]).await?;
            (theirs, merge)
        }
        _ => return Ok(false),
    };
    move_branch(checkout, shared.name, ours, &tip).await?;
    checkout.session.info(format!("merged what others pushed to {}", shared.name));
    shared.note_shared(&theirs).map(|()| true)
}
