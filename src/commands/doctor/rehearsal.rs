//! `doctor --gates`: what a run tries before its first agent, with no night around it.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use super::check::Check;
use crate::commands::delivery;
use crate::commands::launch::forget_runs;
use crate::config::{Settings, Site};
use crate::formats::plain_text::{clip_start, listed, printable};
use crate::host::os;
use crate::kernel::checkout::ownership::FileOwnership;
use crate::kernel::checkout::sandbox;
use crate::kernel::gate::{Gate, GateFailure, QUALITY};
use crate::kernel::lock::tree_lock::TreeLock;
use crate::kernel::pool::{PoolOptions, WorkerPool};
use crate::kernel::session::repository::Repository;
use crate::kernel::session::{Session, Sink, lifetime};
use crate::model::event::Event;
use crate::model::halt::{Halt, HaltKind};
use crate::model::workflow::Workflow;
use crate::store::assignment::{Assignment, Location};
use crate::store::files;

pub(super) const NAME: &str = "rehearsal";

/// Whatever would end a run is a check that fails. Only an interruption is an error.
pub(super) async fn examine(repository: Repository, settings: Settings) -> Result<Vec<Check>> {
    let (host, signals) = (repository.host.clone(), os::Signals::new()?);
    let warnings = Rc::default();
    let found = tokio::select! {
        () = host.interrupt.listen(signals) => Err(Halt::failed("the rehearsal was cut short").into()),
        found = Box::pin(with_the_tree(&repository, settings, &warnings)) => found,
    };
    let mut checks = match found {
        Ok(checks) => checks,
        Err(error) if matches!(Halt::of(&error).kind, HaltKind::Interrupted(_)) => return Err(error),
        Err(error) => vec![Check::of_error(NAME, &error)],
    };
    checks.extend(warnings.take().into_iter().map(|text| Check::passed(NAME, text)));
    let secrets = host.secrets.borrow().clone().unwrap_or_default();
    for check in &mut checks {
        check.detail = printable(&secrets.mask(&check.detail)).into_owned();
    }
    Ok(checks)
}

async fn with_the_tree(
    repository: &Repository,
    mut settings: Settings,
    warnings: &Rc<RefCell<Vec<String>>>,
) -> Result<Vec<Check>> {
    aim_at_the_base(repository, &mut settings).await?;
    let tree_lock = TreeLock::acquire(repository, &settings.command_line()).await?;
    warnings.borrow_mut().extend(tree_lock.notes.iter().cloned());
    let heard = warnings.clone();
    let sink: Sink = Box::new(move |record| {
        if let Event::Warning { text } = &record.event {
            heard.borrow_mut().push(text.clone());
        }
    });
    let found = in_a_session(repository, settings, sink).await;
    let notes = tree_lock.release(found.is_ok()).await?;
    warnings.borrow_mut().extend(notes);
    leave_no_record(repository).await?;
    found
}

/// Chooses the commit that a run would begin on, without making a branch or taking anything from the remote.
async fn aim_at_the_base(repository: &Repository, settings: &mut Settings) -> Result<()> {
    settings.commits.opens_pull_request = false;
    settings.commits.push_to = None;
    delivery::choose_branch(repository, settings, Workflow::Run).await?;
    if let Some(name) = &settings.commits.branch
        && repository.find_tip(name).await?.is_none()
    {
        settings.commits.branch = None;
    }
    Ok(())
}

async fn in_a_session(repository: &Repository, settings: Settings, sink: Sink) -> Result<Vec<Check>> {
    let ownership = FileOwnership::load(&repository.store)?;
    // A branch of the loop's own is rehearsed without a look at the user's tree.
    if settings.commits.branch.is_none() && has_unfinished_work(repository, &ownership)? {
        let detail = "not tried, since an earlier run's unfinished work is in your working tree";
        return Ok(vec![Check::failed(NAME, detail, "let that run finish first")]);
    }
    if settings.sandbox.is_on {
        // The sandbox's own check has told of its warnings.
        sandbox::start(repository, &settings).await?;
    }
    let session = Rc::new(Session::open(repository.clone(), settings, Workflow::Doctor, None, sink).await?);
    tokio::select! {
        never = lifetime::attend(&session) => match never {},
        found = Box::pin(rehearse(&session, ownership.generated)) => found,
    }
}

/// Taking the tree over would shelve or park such work.
fn has_unfinished_work(repository: &Repository, ownership: &FileOwnership) -> Result<bool> {
    if let Some(here) = Assignment::all(&repository.store)?.iter().find(|it| it.location == Location::Here) {
        return Ok(here.workflow != Workflow::Doctor);
    }
    Ok(ownership.left.iter().any(|(path, fingerprint)| *fingerprint == files::fingerprint(&repository.git.file(path))))
}

/// `generated` names the files that the last run wrote, which must not pass for the user's.
async fn rehearse(session: &Rc<Session>, mut generated: Vec<String>) -> Result<Vec<Check>> {
    let settings = &session.settings;
    let own_files = session.own_files();
    generated.retain(|prefix| !own_files.contains(prefix));
    // With a run's bookkeeping the passes get a run's keys, so they spare it the gates.
    let bookkeeping = vec![settings.backlog.path.clone()];
    // Only a verified run in place has the user's leave to gate in their tree.
    let site = if settings.verify.enabled { settings.verify.site } else { Site::Private };
    let options = PoolOptions { site, jobs: 1, bookkeeping, generated };
    let pool = WorkerPool::open(session.clone(), options).await?;
    // These are rehearsals too: one that was killed, and then this one if it fails in the user's tree.
    pool.abandon(|_| true).await?;
    let rehearsed = pool.rehearse(&settings.checks.whole_matrix()).await;
    let tidied = pool.abandon(|_| true).await;

    let mut checks = Vec::new();
    let brought = pool.checkout.brought.borrow().clone();
    if !brought.is_empty() {
        checks.push(Check::passed(NAME, format!("each checkout gets a copy of your ignored {}", listed(&brought))));
    }
    checks.push(match rehearsed {
        Ok(None) => green(session, pool.is_private()),
        Ok(Some(failure)) => red(&failure),
        Err(error) if session.host().interrupt.check().is_err() => return Err(error),
        Err(error) => Check::of_error(NAME, &error),
    });
    tidied.map(|()| checks)
}

fn green(session: &Session, is_private: bool) -> Check {
    let gates = Gate::all(session);
    if gates.is_empty() {
        return Check::passed(NAME, "there are no gates to run");
    }
    let is_linter_red = session.ledger().quality_is_advisory;
    let mut names: Vec<&str> = Vec::new();
    for gate in gates.iter().filter(|gate| !(is_linter_red && gate.name == QUALITY)) {
        if !names.contains(&gate.name.as_str()) {
            names.push(&gate.name);
        }
    }
    if names.is_empty() {
        return Check::noted(NAME, "the only gate is a linter that fails", "set `gates.test` in the config");
    }
    let place = if is_private { "a new checkout" } else { "your working tree" };
    Check::passed(NAME, format!("the gates pass in {place}: {}", names.join(", ")))
}

fn red(failure: &GateFailure) -> Check {
    let detail = format!("{} fails before any task:\n{}", failure.name(), clip_start(failure.output.trim(), 1500));
    Check::failed(NAME, detail.trim_end(), "make it pass and commit that, or a verified run has an agent try first")
}

/// A rehearsal holds no work.
async fn leave_no_record(repository: &Repository) -> Result<()> {
    let store = &repository.store;
    for assignment in Assignment::all(store)? {
        // The next process still has to put the user's tree back after one that was cut short there.
        if assignment.workflow == Workflow::Doctor && assignment.location != Location::Here {
            assignment.remove(store)?;
            repository.git.delete_reference(&assignment.shelf_reference()).await?;
        }
    }
    forget_runs(store, Workflow::Doctor)
}
