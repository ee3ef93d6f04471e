//! What `run`, `walk` and `goal` do with a branch of the loop's own, so that every night is as good as the first.
//!
//! `opening` makes the branch and its record. `catch_up` takes in what people did to the remote's branch and to the
//! base, before the first task and after the last. `stock` tells from that what has become of each task.

mod catch_up;
mod mending;
pub mod merge;
pub mod opening;
mod series;
pub mod stock;
mod whereabouts;

use anyhow::Result;

use crate::formats::backlog_edit::Comparison;
use crate::formats::plain_text::{clip, listed, one_line};
use crate::kernel::checkout::UserCheckout;
use crate::kernel::pool::{WorkerPool, network};
use crate::model::halt::{Halt, HaltKind};
use crate::record::{BranchRecord, Note, NoteState};

/// Comes before any agent is paid. On the user's branch it only takes stock of the loop's other branches.
pub async fn begin(pool: &WorkerPool) -> Result<()> {
    let (checkout, session) = (&pool.checkout, &pool.checkout.session);
    stock::of_other_branches(checkout).await?;
    let Some(own) = &checkout.bookkeeping.own else { return Ok(()) };
    let mut has_caught_up = session.remote_turn.lock().await;
    pool.abandon(|assignment| assignment.task.is_chore() && assignment.task.title == mending::TITLE).await?;
    stock::note_unrecorded(pool, own).await?;
    catch_up::with_everything(pool, own, false).await?;
    *has_caught_up = true;
    let tip = checkout.branch.tip().await?;
    let stated = session.ledger().focus.clone().filter(|_| session.settings.focus.is_some());
    let remember = |record: &mut BranchRecord, _: &_| {
        if stated.is_some() {
            (record.focus, record.is_focus_foreign) = (stated, false);
        }
        record.focus.clone()
    };
    let focus = own.change(remember).await?;
    if let Some(focus) = focus.as_ref().filter(|_| session.settings.focus.is_none()) {
        session.info(format!("the branch's focus still holds: {}", clip(&one_line(focus), 120)));
    }
    session.update(|checkpoint| {
        checkpoint.ledger.focus = focus;
        if checkpoint.ledger.tasks_done == 0 {
            checkpoint.ledger.base = Some(tip);
        }
    })?;
    let record = own.record().await?.record;
    // A kill came between a commit and the end of its assignment, and the work has been merged or taken out since.
    let is_over = |note: &Note| note.state == NoteState::Dropped || note.is_merged;
    pool.abandon(|assignment| record.note_of_step(&assignment.step).is_some_and(is_over)).await?;
    if checkout.bookkeeping.holds(&own.path) {
        let (_, done) = record
            .close_entries(&own.asked().await?.1.unwrap_or_default().text, false, |it| it.state == NoteState::Done);
        if !done.is_empty() {
            let titles = listed(done.iter().map(|title| format!("\"{}\"", one_line(title))));
            session.info(format!("left out of {}, as done already on {}: {titles}", own.path, own.branch));
        }
    }
    if session.settings.shard.is_some() && checkout.bookkeeping.holds(&own.path) {
        let asked = own.read().await?.unwrap_or_default().text;
        checkout.bookkeeping.edit(&own.path, |text| Comparison::new(text, &asked).replay(text, false)).await?;
    }
    Ok(check_foreign_text(checkout).await??)
}

/// Catches up once more after a workflow that ended with `outcome`, and returns how the run ends.
pub async fn end<T>(pool: &WorkerPool, outcome: Result<T>) -> Result<T> {
    let (checkout, session) = (&pool.checkout, &pool.checkout.session);
    let Some(own) = &checkout.bookkeeping.own else { return outcome };
    if session.host().interrupt.check().is_err() || checkout.branch.is_checked_out().await? {
        return outcome;
    }
    let _turn = session.remote_turn.lock().await;
    let Err(error) = catch_up::with_everything(pool, own, true).await else { return outcome };
    match outcome.as_ref().map_err(Halt::of) {
        // The time cap has stopped it. Whether the branch still merges is looked at after that.
        _ if Halt::is_cap(&error) => return outcome,
        Err(earlier) if earlier.kind != HaltKind::Cap => session.warn(earlier.message),
        _ => {}
    }
    Err(error)
}

/// The focus is met, so the branch forgets it.
pub async fn end_focus(checkout: &UserCheckout) -> Result<()> {
    match &checkout.bookkeeping.own {
        Some(own) => own.change(|record, _| record.focus = None).await,
        None => Ok(()),
    }
}

/// Anyone who can push can write a record, so what another clone wrote there counts as from GitHub.
///
/// In the sandbox, such words close the network. Without it they end the run.
pub async fn check_foreign_text(checkout: &UserCheckout) -> Result<Result<(), Halt>> {
    network::close_if_due(checkout).await?;
    let Some(own) = checkout.bookkeeping.own.as_ref().filter(|_| !checkout.session.may_hear_outsiders()) else {
        return Ok(Ok(()));
    };
    let Some(what) = own.foreign_text(checkout.bookkeeping.holds(&own.path)).await? else { return Ok(Ok(())) };
    Ok(Err(unconfined(&format!("the branch {} has {what} from GitHub", own.branch))))
}

/// Ends a run whose agents would read other people's words with the user's rights. `found` says where those are.
pub fn unconfined(found: &str) -> Halt {
    let hint =
        r#"pass --sandbox; to give agents your rights all the same, put "sandbox": {"enabled": false} in the config"#;
    Halt::bad_input(format!("{found}, which other people wrote, and the sandbox is off")).hint(hint)
}
