//! Taking the working tree over from the user, and from the run before. `leaving` is the other half.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;

use crate::formats::plain_text::listed;
use crate::git::Git;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::ownership;
use crate::kernel::pool::Isolation;
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::assignment::{Assignment, Location};
use crate::store::values;

pub(crate) struct Takeover {
    /// `None` when work is to happen in private worktrees, and the tree stays the user's.
    pub here: Option<Workspace>,
    /// This workflow's unfinished assignments.
    pub pending: Vec<Assignment>,
}

pub(crate) async fn take_over(site: &Rc<UserCheckout>, isolation: Isolation) -> Result<Takeover> {
    let (session, repository) = (&site.session, &site.session.repository);
    let (was_left, known) = (site.custody.borrow().left.clone(), site.custody.borrow().user.clone());
    let mut here = sort_users_tree(site).await?;
    let config = session.settings.config_in_tree();
    let dirty: Vec<String> =
        site.custody.borrow().user.keys().filter(|path| Some(*path) != config.as_ref()).cloned().collect();
    let is_private = isolation == Isolation::Private || (isolation == Isolation::AsNeeded && !dirty.is_empty());
    if dirty.iter().any(|path| !known.contains_key(path)) {
        let handling = if is_private { "work happens in a private worktree" } else { "they stay out of every commit" };
        session.info(format!("you have uncommitted changes in {}; {handling}", listed(&dirty)));
    }

    let mut pending = Assignment::all(&repository.store)?;
    let has_left = !site.custody.borrow().left.is_empty();
    match pending.iter_mut().find(|assignment| assignment.location == Location::Here) {
        Some(assignment) => {
            if !has_left && is_discarded(&repository.git, assignment, &was_left, &dirty).await? {
                session.info(format!(
                    "the unfinished work on \"{}\" is gone, so that begins again",
                    assignment.task.title
                ));
                assignment.stage = serde_json::Value::Null;
            }
            // A file that holds both the agent's edits and the user's later ones can be neither committed nor left out.
            let shared: Vec<String> = dirty.into_iter().filter(|path| was_left.contains_key(path)).collect();
            assignment.user_files.extend(repository.git.versions_on_disk("HEAD", &shared).await?);
            assignment.save(&repository.store)?;
            if is_private || assignment.workflow != session.workflow {
                here.adopt(assignment.clone()).await?;
                *assignment = here.suspend().await?;
            }
        }
        None if isolation == Isolation::InPlace => here.has_leftovers = has_left,
        None if has_left => here.revert_to_head("left by an interrupted run").await?,
        None => {}
    }
    pending.retain(|assignment| assignment.workflow == session.workflow);
    if is_private {
        site.custody.borrow_mut().release(&repository.store, BTreeMap::new())?;
    } else {
        site.custody.borrow_mut().hold(repository)?;
    }
    Ok(Takeover { here: (!is_private).then_some(here), pending })
}

/// Whether the user put back all that the last run left, and neither edited nor committed any of it.
async fn is_discarded(
    git: &Git,
    assignment: &Assignment,
    left: &BTreeMap<String, Option<String>>,
    dirty: &[String],
) -> Result<bool> {
    if left.is_empty() {
        return Ok(false);
    }
    let committed = git.differences(&assignment.base, "HEAD").await?;
    let mut kept = dirty.iter().chain(committed.iter().map(|difference| &difference.path));
    Ok(!kept.any(|path| left.contains_key(path)))
}

/// Lets commands run in the user's tree while work is private, and undoes what they change there.
pub(crate) async fn borrow_users_tree<T>(
    site: &Rc<UserCheckout>,
    commands: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
) -> Result<T> {
    let repository = &site.session.repository;
    let _moving = site.moving.lock().await;
    let mut here = sort_users_tree(site).await?;
    site.custody.borrow_mut().hold(repository)?;
    let result = commands(&mut here).await;
    here.revert_to_head("changed by a gate").await?;
    site.custody.borrow_mut().release(&repository.store, BTreeMap::new())?;
    result
}

async fn sort_users_tree(site: &Rc<UserCheckout>) -> Result<Workspace> {
    let (repository, settings) = (&site.session.repository, &site.session.settings);
    let products = values::load(&ownership::products_file(&repository.store, None))?.unwrap_or_default();
    let status = repository.git.status().await?;
    let ignored = repository.git.ignored().await?;
    site.custody.borrow_mut().ignored = ignored.into_iter().collect();
    // An ignored config never shows as a change, and still must not be rewritten.
    let ignored_config = match settings.config_in_tree() {
        Some(path) if repository.git.is_ignored(&path).await? => Some(path),
        _ => None,
    };
    site.custody.borrow_mut().sort(&repository.git, &status, &products, ignored_config);
    let mut here = Workspace::new(site.clone(), repository.git.clone(), repository.layout.clone(), 1, products);
    here.assignment.base = status.head;
    Ok(here)
}

impl Workspace {
    async fn revert_to_head(&mut self, why: &str) -> Result<()> {
        let head = self.reconcile().await?.head.clone();
        self.revert_to(&head, why).await.map(drop)
    }
}
