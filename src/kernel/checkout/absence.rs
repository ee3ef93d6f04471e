//! While the loop waits or is paused, none of its agents or gates runs. What changes in a borrowed tree then is the
//! user's doing, and stays theirs.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use anyhow::Result;
use futures_util::future::LocalBoxFuture;

use super::UserCheckout;
use super::ownership::{Facts, Owner};
use crate::git::Change;
use crate::kernel::session::Onlooker;
use crate::store::assignment::{Assignment, Location};
use crate::store::files;

struct Absence {
    checkout: Weak<UserCheckout>,
    /// How each uncommitted file was when the wait began.
    before: RefCell<HashMap<String, Option<String>>>,
}

/// From here on, the session tells the checkout of each wait.
pub fn watch(checkout: &Rc<UserCheckout>) {
    let absence = Absence { checkout: Rc::downgrade(checkout), before: RefCell::default() };
    checkout.session.onlooker.get_or_init(|| Box::new(absence));
}

impl Onlooker for Absence {
    fn before_waiting(&self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async {
            let Some(checkout) = self.checkout.upgrade() else { return Ok(()) };
            let git = checkout.git();
            let stamp = |change: Change| (change.path.clone(), files::stamp(&git.entry(&change.path)));
            self.before.replace(git.status().await?.changes.into_iter().map(stamp).collect());
            Ok(())
        })
    }

    fn after_waiting(&self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async {
            let Some(checkout) = self.checkout.upgrade() else { return Ok(()) };
            take_as_the_users(&checkout, self.before.take()).await
        })
    }
}

async fn take_as_the_users(checkout: &UserCheckout, before: HashMap<String, Option<String>>) -> Result<()> {
    let (git, session) = (checkout.git(), &checkout.session);
    let status = git.status().await?;
    let has_work = Assignment::all(session.store())?.iter().any(|it| it.location == Location::Here);
    if !has_work && status.branch != checkout.branch.name() {
        checkout.branch.change_to(status.branch.clone());
        checkout.ownership.borrow_mut().branch.clone_from(&status.branch);
        session.update(|checkpoint| checkpoint.ledger.branch.clone_from(&status.branch))?;
    }
    let mut touched = status.changes.clone();
    touched.retain(|Change { path, .. }| {
        let owner = checkout.ownership.borrow().owner(path, Facts::default());
        let is_changed = before.get(path) != Some(&files::stamp(&git.entry(path)));
        if has_work && is_changed && owner == Owner::Work && before.contains_key(path) {
            checkout.shared.borrow_mut().push(path.clone());
        }
        owner != Owner::Loop && (is_changed || (owner == Owner::User && !has_work))
    });
    let uncommitted = status.changes.into_iter().map(|change| change.path).collect();
    checkout.with_user_files(move |user_files, ownership| user_files.accept(ownership, &touched, &uncommitted)).await
}
