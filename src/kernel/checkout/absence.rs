//! While the loop waits or is paused, none of its agents or gates runs. What changes in a borrowed tree then is the
//! user's doing, and stays theirs.

use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use tokio::sync::Mutex;

use super::UserCheckout;
use super::ownership::{Facts, FileOwnership, Owner};
use super::user_files::UserFiles;
use crate::git::{Change, Git};
use crate::kernel::session::Onlooker;
use crate::store::assignment::{Assignment, Location};
use crate::store::files;

struct Absence {
    checkout: Weak<UserCheckout>,
    /// Two judges may wait at once, and only one at a time can have the record of the user's files.
    turn: Mutex<()>,
}

/// From here on, the session tells the checkout of each wait.
pub fn watch(checkout: &Rc<UserCheckout>) {
    let absence = Absence { checkout: Rc::downgrade(checkout), turn: Mutex::default() };
    checkout.session.onlooker.get_or_init(|| Box::new(absence));
}

impl Onlooker for Absence {
    fn before_waiting(&self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async {
            let Some(checkout) = self.checkout.upgrade() else { return Ok(()) };
            let _turn = self.turn.lock().await;
            let git = checkout.git();
            let before = stamps(git, &git.status().await?.changes);
            let store = checkout.session.store().clone();
            // It is stored, since the loop may die while it waits.
            let note = move |_: &UserFiles, ownership: &mut FileOwnership| {
                ownership.before_wait = Some(before);
                ownership.save(&store)
            };
            checkout.with_user_files(note).await
        })
    }

    fn after_waiting(&self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async {
            let Some(checkout) = self.checkout.upgrade() else { return Ok(()) };
            let _turn = self.turn.lock().await;
            take_as_the_users(&checkout).await
        })
    }
}

async fn take_as_the_users(checkout: &UserCheckout) -> Result<()> {
    let (git, session) = (checkout.git(), &checkout.session);
    let status = git.status().await?;
    let has_work = Assignment::all(session.store())?.iter().any(|it| it.location == Location::Here);
    if !has_work && status.branch != checkout.branch.name() {
        checkout.branch.change_to(status.branch.clone());
        checkout.ownership.borrow_mut().branch.clone_from(&status.branch);
        session.update(|checkpoint| checkpoint.ledger.branch.clone_from(&status.branch))?;
    }
    let shared = checkout.with_user_files(end_wait(git, status.changes, has_work)).await?;
    checkout.shared.borrow_mut().extend(shared);
    Ok(())
}

/// Makes the step that takes what has changed since the wait began as the user's.
///
/// That step returns the files which now hold both the work in hand and the user's edits.
pub fn end_wait(
    git: &Git,
    mut changes: Vec<Change>,
    has_work: bool,
) -> impl FnOnce(&UserFiles, &mut FileOwnership) -> Result<Vec<String>> + use<> {
    let now = stamps(git, &changes);
    move |user_files, ownership| {
        let mut shared = Vec::new();
        let Some(before) = ownership.before_wait.take() else { return Ok(shared) };
        changes.retain(|Change { path, .. }| {
            let owner = ownership.owner(path, Facts::default());
            let is_changed = before.get(path) != now.get(path);
            if has_work && is_changed && owner == Owner::Work && before.contains_key(path) {
                shared.push(path.clone());
            }
            owner != Owner::Loop && (is_changed || (owner == Owner::User && !has_work))
        });
        user_files.accept(ownership, &changes, &now.into_keys().collect())?;
        Ok(shared)
    }
}

fn stamps(git: &Git, changes: &[Change]) -> BTreeMap<String, Option<String>> {
    changes.iter().map(|change| (change.path.clone(), files::stamp(&git.entry(&change.path)))).collect()
}
