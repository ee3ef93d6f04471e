//! Takes the working tree over from the user, and from the run before. `lock::handback` is the other half.
//!
//! By now the hand-back has put all unfinished private work on the shelf, and noted the fingerprint of each file that
//! the last run left unfinished in the user's tree. A file that still has it is that run's work, and every other
//! uncommitted file is the user's. Nothing is recorded as held until the user's files are copied, so a crash in here
//! only means that the next process sorts them again.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;

use crate::config::Site;
use crate::formats::plain_text::listed;
use crate::git::{Change, Git};
use crate::kernel::checkout::artifacts::GateArtifacts;
use crate::kernel::checkout::ownership::{FileOwnership, Owner};
use crate::kernel::checkout::{UserCheckout, ignored};
use crate::kernel::session::Session;
use crate::kernel::workspace::{Workspace, rollback, shelf};
use crate::store::assignment::{Assignment, Location};
use crate::store::files;

pub(super) struct Takeover {
    /// It is `None` when the work is to happen in private repositories, and the tree stays the user's.
    pub here: Option<Workspace>,
    /// This workflow's unfinished assignments.
    pub pending: Vec<Assignment>,
}

type Fingerprints = BTreeMap<String, Option<String>>;

pub(super) async fn take_over(checkout: &Rc<UserCheckout>, site: Site) -> Result<Takeover> {
    let session = &checkout.session;
    if checkout.branch.is_own {
        // The hand-back needs to know which files are the loop's.
        checkout.ownership.borrow().save(session.store())?;
        let mut pending = Assignment::all(session.store())?;
        pending.retain(|assignment| belongs_to(session, assignment));
        return Ok(Takeover { here: None, pending });
    }
    let before = checkout.ownership.borrow().clone();
    let mut here = sort_users_tree(checkout).await?;
    let config = session.settings.config_in_tree();
    let mut dirty: Vec<String> = checkout.ownership.borrow().user.keys().cloned().collect();
    dirty.retain(|path| Some(path) != config.as_ref());
    // Gates among the user's uncommitted files would judge another tree than the one that is committed.
    let is_verified = session.settings.verify.enabled;
    let is_private = site == Site::Private || (is_verified && !dirty.is_empty());
    if !dirty.is_empty() {
        let handling =
            if is_private { "work happens in a private repository" } else { "they stay out of every commit" };
        session.info(format!("you have uncommitted changes in {}; {handling}", listed(&dirty)));
    }

    let mut pending = Assignment::all(session.store())?;
    let has_left = !checkout.ownership.borrow().left.is_empty();
    match pending.iter_mut().find(|assignment| assignment.location == Location::Here) {
        Some(assignment) => {
            review_unfinished_work(checkout, assignment, &before.left, &dirty).await?;
            if is_private || assignment.workflow != session.workflow {
                shelf::adopt(&mut here, assignment.clone()).await?;
                *assignment = shelf::suspend(&mut here).await?;
            }
        }
        None if !is_verified && !is_private => here.has_leftovers = has_left,
        None if has_left => {
            let head = here.assignment.base.tree();
            rollback::revert_to(&mut here, &head, "left by an interrupted run").await?;
        }
        None => {}
    }
    pending.retain(|assignment| belongs_to(session, assignment));

    if is_private {
        checkout.with_user_files(|user_files, ownership| user_files.release(ownership, BTreeMap::new())).await?;
        return Ok(Takeover { here: None, pending });
    }
    let hidden = hidden_files(checkout).await?;
    let uncopied = checkout.with_user_files(|user_files, ownership| user_files.hold(ownership, hidden)).await?;
    if !uncopied.is_empty() {
        let names = listed(uncopied);
        session
            .warn(format!("your untracked {names} would take too much room to copy, so no change to it can be undone"));
    }
    Ok(Takeover { here: Some(here), pending })
}

fn belongs_to(session: &Session, assignment: &Assignment) -> bool {
    assignment.workflow == session.workflow && assignment.branch_pattern == session.ledger().branch_pattern
}

/// Sorts what is uncommitted into the last run's leftovers and the user's files, and returns the tree as a workspace.
async fn sort_users_tree(checkout: &Rc<UserCheckout>) -> Result<Workspace> {
    let session = &checkout.session;
    let git = checkout.git();
    let artifacts = GateArtifacts::load(session.store(), None)?;
    let (status, ignored) = tokio::try_join!(git.status(), git.ignored())?;
    let mut ownership =
        FileOwnership { user: BTreeMap::new(), ignored: Default::default(), ..checkout.ownership.take() };
    ownership.left.retain(|path, fingerprint| *fingerprint == files::fingerprint(&git.file(path)));
    let mut users = status.changes;
    users.retain(|change| {
        artifacts.owner(&ownership, git, &change.path, false) == Owner::Work
            && !ownership.left.contains_key(&change.path)
    });
    ownership.ignored = ignored.into_iter().collect();
    ownership.branch.clone_from(&status.branch);
    checkout.ownership.replace(ownership);
    // An ignored config never shows as a change, and still must not be rewritten.
    if let Some(path) = session.settings.config_in_tree()
        && git.is_ignored(&path).await?
    {
        users.push(Change { path, ..Change::default() });
    }
    checkout.with_user_files(move |user_files, ownership| user_files.note(ownership, &users)).await;
    checkout.branch.change_to(status.branch.clone());
    session.update(|checkpoint| checkpoint.ledger.branch = status.branch)?;
    Ok(Workspace::borrowed(checkout, status.head, artifacts))
}

/// The user's files of which git has no copy and shows no change.
async fn hidden_files(checkout: &UserCheckout) -> Result<Vec<String>> {
    let entries = checkout.ownership.borrow().ignored.iter().cloned().collect();
    let mut paths = ignored::small_text_files(checkout.git(), entries).await;
    paths.extend(checkout.git().overlooked().await?);
    let ownership = checkout.ownership.borrow();
    paths.retain(|path| !ownership.is_the_loops(path));
    Ok(paths)
}

/// Brings the assignment in the user's tree up to date with what the user has done to its files, which were `left`.
async fn review_unfinished_work(
    checkout: &UserCheckout,
    assignment: &mut Assignment,
    left: &Fingerprints,
    dirty: &[String],
) -> Result<()> {
    let git = checkout.git();
    let is_any_untouched = !checkout.ownership.borrow().left.is_empty();
    if !left.is_empty() && !is_any_untouched && is_discarded(git, assignment, left, dirty).await? {
        let title = &assignment.task.title;
        checkout.session.info(format!("the unfinished work on \"{title}\" is gone, so that begins again"));
        assignment.stage = serde_json::Value::Null;
    }
    // A file that holds both the agent's edits and the user's later ones can be neither committed nor left out.
    let shared: Vec<String> = dirty.iter().filter(|path| left.contains_key(*path)).cloned().collect();
    assignment.user_files.extend(git.versions_on_disk(&git.head().await?.tree(), &shared).await?);
    assignment.save(checkout.session.store())
}

/// Whether the user neither edited nor committed any of the files that the last run left.
async fn is_discarded(git: &Git, assignment: &Assignment, left: &Fingerprints, dirty: &[String]) -> Result<bool> {
    let committed = git.differences(&assignment.base.tree(), &git.head().await?.tree()).await?;
    let mut kept = dirty.iter().chain(committed.iter().map(|difference| &difference.path));
    Ok(!kept.any(|path| left.contains_key(path)))
}
