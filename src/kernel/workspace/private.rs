//! A worker has one private repository. An assignment takes it for an agent's call, and gives it back once sealed.

use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use super::changes::park_inside_submodules;
use super::parked::park_stash;
use super::reconcile::{before_command, reconcile};
use super::rescue::keep_ignored_files;
use super::sealing::seal;
use super::{Home, LastWriter, LeftOut, Private, Repositories, Workspace};
use crate::git::{Difference, Git};
use crate::kernel::checkout::private::{Purpose, hold, registry, setup, warmth};
use crate::kernel::checkout::work::Work;
use crate::kernel::night::Need;
use crate::kernel::session::patience::Patience;
use crate::kernel::session::refusals;
use crate::model::event::GateSubject;
use crate::model::ids::{CommitId, Entry, Treeish};
use crate::places::sifting::CLOCK_LAG;
use crate::store::assignment::Location;
use crate::store::files;

impl Drop for Repositories {
    /// Those that are idle when the run ends are kept for the next.
    fn drop(&mut self) {
        for private in self.idle.get_mut().values() {
            if let Some(mut label) = private.repository.label() {
                label.copied.extend(private.rule_files.iter().map(|path| path.trim_end_matches('/').to_owned()));
                private.repository.keep(&label);
            }
        }
    }
}

/// Returns the repository that has the files. Sealed work waits for a worker, and is checked out there.
pub async fn open(workspace: &mut Workspace) -> Result<Git> {
    if let Home::Sealed(_) = workspace.home {
        let work = seal(workspace).await?;
        open_with(workspace, Some(&*work.tree).filter(|_| !work.is_empty()), &[]).await?;
    }
    workspace.git().cloned()
}

/// Checks `tree` out on the base, with the user's copy of all bookkeeping but the `kept` files.
pub(super) async fn open_with(workspace: &mut Workspace, tree: Option<&Treeish>, kept: &[String]) -> Result<()> {
    take_a_worker(workspace).await?;
    if let Some(tree) = tree {
        set_files(workspace, tree).await?;
    }
    let checkout = workspace.checkout.clone();
    for path in checkout.bookkeeping.paths.iter().filter(|path| !kept.contains(path)) {
        copy_bookkeeping(workspace, path).await?;
    }
    let private = parts(workspace)?;
    let prepared_at = files::modified(&registry::prepared_marker(&private.repository.git.directory));
    private.opened_at = prepared_at.unwrap_or(SystemTime::UNIX_EPOCH).max(SystemTime::now() - CLOCK_LAG);
    put_back_what_was_left_out(workspace).await?;
    workspace.assignment.location = Location::Private(workspace.git()?.directory.clone());
    workspace.save()
}

/// Leaves the workspace in a worker's repository, which is set up and has the files of the base.
async fn take_a_worker(workspace: &mut Workspace) -> Result<()> {
    let (checkout, base) = (workspace.checkout.clone(), workspace.assignment.base.clone());
    let Home::Sealed(reserved) = &mut workspace.home else { bail!("the work has a workspace already") };
    let need = Need::Worker { preferred: Some(workspace.worker), is_for_new_task: false };
    let turn = if let Some(turn) = reserved.take() { turn } else { checkout.coordinator.turn(need).await };
    workspace.worker = turn.number;
    let used = workspace.repositories.idle.borrow_mut().remove(&turn.number);
    let is_new = used.is_none();
    let mut private = match used {
        Some(private) => private,
        None => {
            workspace.repositories.made.update(|count| count + 1);
            let purpose = Purpose::Workspace { number: workspace.repositories.made.get(), worker: turn.number };
            let (repository, _) = warmth::open(&checkout, purpose, &base, &base.tree()).await?;
            let opened_at = SystemTime::now();
            Box::new(Private { repository, rule_files: Vec::new(), opened_at, artifacts: Default::default() })
        }
    };
    private.repository.point_at(&base)?;
    workspace.files.artifacts = std::mem::take(&mut private.artifacts);
    workspace.home = Home::Private(private, turn);
    set_files(workspace, &base.tree()).await?;
    if is_new {
        furnish(workspace).await?;
    }
    if prepare(workspace).await? || is_new {
        let marker = registry::prepared_marker(&workspace.git()?.directory);
        files::remove(&marker)?;
        files::replace(&marker, b"")?;
    }
    parts(workspace)?.repository.restore_config()
}

async fn furnish(workspace: &mut Workspace) -> Result<()> {
    let private = parts(workspace)?;
    private.repository.isolate().await?;
    setup::bring_files(&mut private.repository).await?;
    private.rule_files = private.repository.copy_rule_files().await?;
    // Rule files and warm folders that git does not ignore are no more work than what a command makes.
    workspace.files.last_writer = LastWriter::Command;
    reconcile(workspace).await?;
    workspace.forget_changes();
    Ok(())
}

fn parts(workspace: &mut Workspace) -> Result<&mut Private> {
    let private = if let Home::Private(private, _) = &mut workspace.home { Some(&mut **private) } else { None };
    private.context("the work is in no private repository")
}

/// Runs the set-up if it is due for the base, which must be checked out. Says whether it was.
async fn prepare(workspace: &mut Workspace) -> Result<bool> {
    let Some(due) = setup::due(&parts(workspace)?.repository).await? else { return Ok(false) };
    before_command(workspace).await?;
    let session = workspace.checkout.session.clone();
    // From here on, what agents have written could not be told from what the set-up makes.
    let bookkeeping = &workspace.checkout.bookkeeping.paths;
    if let Some(note) = keep_ignored_files(&session.repository, bookkeeping, &workspace.git()?.directory).await? {
        session.warn(note);
    }
    let scope = workspace.scope();
    let mut patience = Patience::of(&session);
    while let Some(run) = setup::run(&mut parts(workspace)?.repository, &due, &scope, GateSubject::Task).await? {
        if !run.missed_hosts.is_empty() {
            return Err(refusals::halt("`parallel.setup`", &run.missed_hosts).into());
        }
        // A command that has worked before most likely lacks only its registry.
        let may_recover = session.caches.borrow().has_setup_passed;
        if !may_recover || !patience.pause(&session, &scope, "`parallel.setup` fails").await? {
            return Err(setup::failed(&run.output).into());
        }
    }
    reconcile(workspace).await?;
    // What the set-up did to tracked files is no part of any task.
    set_files(workspace, &workspace.assignment.base.tree()).await?;
    Ok(true)
}

/// The next agent finds the files as the last one left them, with all that git does not see.
async fn put_back_what_was_left_out(workspace: &Workspace) -> Result<()> {
    let (git, LeftOut { new_ignored, overlooked, .. }) = (workspace.git()?, &workspace.files.left_out);
    let Location::Shelf(tree) = &workspace.assignment.location else { return Ok(()) };
    let mut written = Vec::new();
    let mut staged: Vec<Entry> = Vec::new();
    for (path, version) in new_ignored.iter().chain(overlooked).cloned() {
        staged.push((path.clone(), git.version_in(tree, &path).await?));
        written.push(Difference { path, from: None, to: version });
    }
    git.apply(&written).await?;
    git.set_entries(&staged).await?;
    git.overlook(staged.iter().filter(|(_, version)| version.is_some()).map(|(path, _)| path)).await
}

/// Seals the work, and frees the worker. This comes before every wait for anything but an agent.
pub async fn release(workspace: &mut Workspace) -> Result<()> {
    if let Home::Private(..) = workspace.home {
        let work = seal(workspace).await?;
        let (user, git) = (workspace.checkout.git(), workspace.git()?);
        let mut notes = park_inside_submodules(user, git, git.dirty_submodules().await?).await?;
        notes.extend(park_stash(user, git, workspace.layout(), &work.base).await?);
        notes.into_iter().for_each(|note| workspace.warn(note));
        // An edit that was hidden from git would outlast the next checkout.
        git.stop_overlooking(&workspace.files.left_out.marked).await?;
        workspace.assignment.location = Location::Shelf(work.tree.into());
        workspace.save()?;
    }
    if workspace.is_private()
        && let Home::Private(mut private, turn) = std::mem::replace(&mut workspace.home, Home::Sealed(None))
    {
        workspace.files.changes = None;
        private.artifacts = std::mem::take(&mut workspace.files.artifacts);
        workspace.repositories.idle.borrow_mut().insert(turn.number, private);
    }
    Ok(())
}

/// Makes `tree` on top of `base` the sealed work, in the place of what was there. The user's repository has both.
pub(super) async fn replace_work(workspace: &mut Workspace, base: &CommitId, tree: &Treeish) -> Result<()> {
    if let Home::Private(..) = workspace.home {
        release(workspace).await?;
    }
    let work = Work::new(&workspace.checkout, base, tree).await?;
    if !work.is_empty() {
        hold(workspace.checkout.git(), &work.tree, base, &workspace.label).await?;
    }
    workspace.assignment.base = base.clone();
    workspace.assignment.location = Location::Shelf(work.tree.clone().into());
    workspace.files.work = Some(work);
    Ok(())
}

/// Brings a private workspace's copy of a bookkeeping file up to date. In the user's tree there is only the one.
pub async fn copy_bookkeeping(workspace: &Workspace, path: &str) -> Result<()> {
    if !workspace.is_private() {
        return Ok(());
    }
    let document = workspace.checkout.bookkeeping.read(path).await?;
    write_bookkeeping(workspace, path, document.map(Vec::from).as_deref())
}

/// A private copy never counts, so it need not survive a power cut.
pub fn write_bookkeeping(workspace: &Workspace, path: &str, content: Option<&[u8]>) -> Result<()> {
    let file = workspace.git()?.entry(path);
    let leads_out = file != workspace.git()?.file(path);
    if file.is_dir() || leads_out || content.is_none() {
        files::remove(&file)?;
    }
    match content {
        Some(bytes) => files::overwrite(&file, bytes),
        None => Ok(()),
    }
}

/// Makes the files match `tree`. What they held must be sealed or parked.
pub async fn set_files(workspace: &mut Workspace, tree: &Treeish) -> Result<()> {
    workspace.forget_changes();
    parts(workspace)?.repository.set_files(tree).await
}
