//! One `git commit` of the work and the bookkeeping, in the workspace and with the user's hooks.

use std::collections::HashSet;

use anyhow::Result;

use super::inspection::{HookOutcome, changed_since_written, inspect};
use super::message::Message;
use super::project_style::{Material, restyled};
use super::rewording::reword;
use crate::formats::backlog::entry_key;
use crate::formats::imported;
use crate::formats::plain_text::listed;
use crate::git::signing;
use crate::git::{Change, Git, StepCommit};
use crate::host::process::Captured;
use crate::kernel::checkout::bookkeeping::{Edit, Rewrite};
use crate::kernel::judge::{secrets, style};
use crate::kernel::workspace::changes::Changes;
use crate::kernel::workspace::reconcile::reconcile;
use crate::kernel::workspace::{Home, Workspace, private};
use crate::model::ids::CommitId;
use crate::model::ids::{Entry, TreeKey};
use crate::secrets::without;
use crate::store::files;

const LARGEST_NEW_FILE: u64 = 500 << 10;
const MOST_REFORMATS: u32 = 2;

pub(super) struct Commit {
    pub step: StepCommit,
    /// Whether it changes more than the bookkeeping.
    pub has_work: bool,
    /// What it does to the bookkeeping files that count, which are the user's.
    pub edits: Vec<Edit>,
    /// Whether the user had the branch checked out when those were read.
    pub was_checked_out: bool,
}

pub(super) enum CommitOutcome {
    Made(Commit),
    /// There was nothing to commit, or commits are turned off.
    NotNeeded,
    /// A hook changed the files, so they must be judged again.
    Reformatted,
    /// It holds what the hook printed.
    Refused(String),
}

/// The attempts to commit one piece of work.
pub(super) struct Committer<'a> {
    message: &'a dyn Fn() -> Message,
    rewrite: Rewrite<'a>,
    reformats: u32,
    /// What hooks have made of the bookkeeping as we wrote it.
    hooked: Vec<Edit>,
}

impl<'a> Committer<'a> {
    pub fn new(message: &'a dyn Fn() -> Message, rewrite: Rewrite<'a>) -> Self {
        Self { message, rewrite, reformats: 0, hooked: Vec::new() }
    }

    /// Under verification, `judged` is the key of the staged tree, which the commit must have.
    pub async fn commit(&mut self, workspace: &mut Workspace, judged: TreeKey) -> Result<CommitOutcome> {
        let checkout = workspace.checkout.clone();
        let mut changes = reconcile(workspace).await?.clone();
        workspace.forget_changes();
        workspace.assignment.judged = Some(judged);
        workspace.save()?;
        let was_checked_out = checkout.branch.is_checked_out().await?;
        let edits = self.write_bookkeeping(workspace).await?;
        if let Home::InPlace(in_place) = &mut workspace.home
            && !checkout.session.settings.commits.enabled
        {
            in_place.has_leftovers = true;
            return Ok(CommitOutcome::NotNeeded);
        }
        if !workspace.assignment.is_verified {
            leave_out_odd_files(workspace, &mut changes.work);
        }
        warn_of_revealed_files(workspace, &changes);
        if changes.work.is_empty() && !has_bookkeeping_to_commit(workspace, &edits).await? {
            return Ok(CommitOutcome::NotNeeded);
        }
        let outcome = match commit_in_accepted_words(workspace, &changes, &edits, (self.message)()).await {
            Ok((HookOutcome::Committed(id), message)) => {
                let id = sign_outside(workspace, id).await?;
                let step = StepCommit { id, subject: message.lines().next().unwrap_or_default().to_owned() };
                return Ok(CommitOutcome::Made(Commit {
                    step,
                    has_work: !changes.work.is_empty(),
                    edits,
                    was_checked_out,
                }));
            }
            Ok((HookOutcome::Reformatted, _)) => self.count_reformat(workspace).await,
            Ok((HookOutcome::Refused(output), _)) => Ok(CommitOutcome::Refused(output)),
            Err(error) => Err(error),
        };
        self.take_bookkeeping_back(workspace, &edits, matches!(outcome, Ok(CommitOutcome::Reformatted))).await?;
        outcome
    }

    async fn count_reformat(&mut self, workspace: &Workspace) -> Result<CommitOutcome> {
        let is_overtaken =
            !workspace.is_private() && workspace.checkout.branch.tip().await? != workspace.assignment.base;
        self.reformats += u32::from(!is_overtaken);
        if self.reformats > MOST_REFORMATS {
            return Ok(CommitOutcome::Refused("The hook changes the files every time that it runs.".into()));
        }
        Ok(CommitOutcome::Reformatted)
    }

    async fn write_bookkeeping(&self, workspace: &Workspace) -> Result<Vec<Edit>> {
        let bookkeeping = &workspace.checkout.bookkeeping;
        let mut edits = bookkeeping.edits(self.rewrite).await?;
        let leaks = secrets::in_bookkeeping(workspace, &edits).await?;
        let rewrite = |path: &str, text: &str| without(&(self.rewrite)(path, text), &leaks).into_owned();
        let rewrite: Rewrite<'_> = if leaks.is_empty() { self.rewrite } else { &rewrite };
        if !leaks.is_empty() {
            edits = bookkeeping.edits(rewrite).await?;
        }
        let mut written = Vec::new();
        for mut edit in edits {
            for hooked in &self.hooked {
                if hooked.path == edit.path && hooked.before == edit.after {
                    edit.after.clone_from(&hooked.after);
                }
            }
            match workspace.home {
                Home::InPlace(_) => edit = bookkeeping.write(edit, rewrite).await?,
                Home::Private(_) => private::write_bookkeeping(workspace, &edit.path, edit.after.as_deref())?,
            }
            written.push(edit);
        }
        Ok(written)
    }

    /// Without a commit, the task must not look done. `is_tried_again` says that another attempt follows.
    async fn take_bookkeeping_back(
        &mut self,
        workspace: &Workspace,
        edits: &[Edit],
        is_tried_again: bool,
    ) -> Result<()> {
        let hooked = changed_since_written(workspace, edits)?;
        if !workspace.is_private() && workspace.checkout.branch.tip().await? == workspace.assignment.base {
            for edit in edits {
                // A change that no further attempt takes along may be a task that the user added while the hook ran.
                let present = hooked.iter().find(|it| is_tried_again && it.path == edit.path).unwrap_or(edit);
                let back = Edit { before: present.after.clone(), ..edit.reversed() };
                workspace.checkout.bookkeeping.write_if_unchanged(back).await?;
            }
        }
        self.hooked.extend(hooked);
        Ok(())
    }
}

/// Commits, and once more in other words if it is the message that a hook refuses. Returns the message too.
async fn commit_in_accepted_words(
    workspace: &mut Workspace,
    changes: &Changes,
    edits: &[Edit],
    mut message: Message,
) -> Result<(HookOutcome, String)> {
    let session = workspace.checkout.session.clone();
    // A later import tells by these that the task is done.
    let source = imported::source_of(&workspace.task().text).filter(|_| message.entry_title.is_some());
    if let Some(source) = source.filter(|_| !style::is_project(&session)) {
        message.text = format!("{}\n\nSource: {source}", message.text.trim_end());
    }
    if style::is_project(&session) || workspace.checkout.branch.is_own || source.is_some() {
        message.entry = message.entry_title.as_deref().map(entry_key);
    }
    if style::is_project(&session) {
        let subjects = style::recent_subjects(workspace).await?;
        let is_the_agents = !changes.work.is_empty() || message.entry_title.is_some();
        let remarks = is_the_agents.then_some(&workspace.assignment.remarks);
        message = restyled(message, &Material { task: workspace.task(), remarks, subjects: &subjects });
    }
    message.text = session.secrets.mask(&message.text).into_owned();
    message.summary = session.secrets.mask(&message.summary).into_owned();
    message.grade = workspace.assignment.proof.as_ref().map(|proof| proof.grade);
    let mut form = session.ledger().message_form.clone();
    let mut is_reworded = false;
    loop {
        let text = message.whole(form.as_ref(), &workspace.assignment.step);
        let ran = run_git_commit(workspace, changes, &text).await?;
        let outcome = inspect(workspace, ran, edits, &changes.work).await?;
        if !is_reworded
            && let HookOutcome::Refused(_) = outcome
            && let Some(accepted) = reword(workspace, &message, form.as_ref()).await?
        {
            form = Some(accepted);
            is_reworded = true;
            continue;
        }
        return Ok((outcome, text));
    }
}

/// The sandbox has no keys, so a commit from there gets its signature in the user's repository.
async fn sign_outside(workspace: &mut Workspace, commit: CommitId) -> Result<CommitId> {
    let checkout = workspace.checkout.clone();
    let Home::Private(private) = &workspace.home else { return Ok(commit) };
    if !workspace.git.is_sandboxed() || !signing::is_wanted(checkout.git()).await? {
        return Ok(commit);
    }
    let base = workspace.assignment.base.clone();
    private.repository.send_commit_home(&commit, &base, "commit").await?;
    let signed = signing::signed(checkout.git(), &commit, &base, checkout.session.settings.checks.timeout).await;
    // Without a signature the commit is taken back, and its files are unfinished work again.
    private::point_at(workspace, signed.as_ref().unwrap_or(&base))?;
    signed
}

async fn has_bookkeeping_to_commit(workspace: &Workspace, edits: &[Edit]) -> Result<bool> {
    for edit in edits.iter().filter(|edit| workspace.checkout.bookkeeping.is_committed(&edit.path)) {
        if edit.changes_something() {
            return Ok(true);
        }
        let is_uncommitted = match workspace.home {
            Home::InPlace(_) => workspace.git.status().await?.changes.iter().any(|change| change.path == edit.path),
            Home::Private(_) => workspace.git.file_at(&workspace.assignment.base, &edit.path).await? != edit.after,
        };
        if is_uncommitted {
            return Ok(true);
        }
    }
    Ok(false)
}

fn warn_of_revealed_files(workspace: &Workspace, changes: &Changes) {
    if !changes.work.iter().any(|change| change.path.ends_with(".gitignore")) {
        return;
    }
    let ownership = workspace.checkout.ownership.borrow();
    let was_ignored = |path: &&String| ownership.was_ignored(path, files::modified(&workspace.git.file(path)));
    let revealed = listed(changes.rest.iter().map(|change| &change.path).filter(was_ignored));
    if !revealed.is_empty() {
        workspace.warn(format!("git no longer ignores your {revealed}; the loop still keeps that out of its commits"));
    }
}

/// Without verification, new links, large files and binary files stay out, as they did in the original module.
fn leave_out_odd_files(workspace: &mut Workspace, work: &mut Vec<Change>) {
    let Home::InPlace(in_place) = &mut workspace.home else { return };
    let odd = work.extract_if(.., |change| change.is_untracked() && is_odd(&workspace.git, &change.path));
    let odd: Vec<String> = odd.map(|change| change.path).collect();
    in_place.has_leftovers = !odd.is_empty();
    let unmentioned = listed(odd.into_iter().filter(|path| in_place.passed_over.insert(path.clone())));
    if !unmentioned.is_empty() {
        workspace.warn(format!(
            "left {unmentioned} uncommitted: without verification, new links, binary files and files over 500 KiB stay out"
        ));
    }
}

fn is_odd(git: &Git, path: &str) -> bool {
    let file = git.file(path);
    std::fs::symlink_metadata(&file)
        .is_ok_and(|it| it.is_symlink() || it.len() > LARGEST_NEW_FILE || files::is_binary(&file))
}

async fn run_git_commit(workspace: &Workspace, changes: &Changes, message: &str) -> Result<Captured> {
    if let Home::Private(private) = &workspace.home {
        private.repository.restore_config()?;
    }
    let git = workspace.git.with_environment(workspace.environment());
    let committed = &workspace.checkout.bookkeeping.committed;
    let bookkeeping: Vec<Change> =
        committed.iter().map(|path| Change { path: path.clone(), is_unstaged: true, ..Change::default() }).collect();
    git.stage(changes.work.iter().chain(&bookkeeping)).await?;
    let settings = &workspace.session().settings;
    let timeout = settings.checks.timeout.or(settings.agents.idle_timeout);
    let others = changes.rest.iter().chain(&changes.bookkeeping);
    let foreign: Vec<&Change> = others.filter(|it| it.is_staged() && !committed.contains(&it.path)).collect();
    if foreign.is_empty() {
        return git.commit(message, timeout).await;
    }
    // What the user has staged stays staged, and out of this commit.
    let apart = git.copy_of_index(workspace.layout()).await?;
    apart.git.unstage(foreign.iter().copied()).await?;
    let ran = apart.git.commit(message, timeout).await?;
    if ran.end.succeeded() {
        let differences = git.differences(&workspace.assignment.base.tree(), &git.head().await?.tree()).await?;
        let foreign: HashSet<&String> = foreign.iter().map(|change| &change.path).collect();
        let ours = differences.into_iter().filter(|difference| !foreign.contains(&difference.path));
        git.set_entries(&ours.map(|it| (it.path, it.to)).collect::<Vec<Entry>>()).await?;
    }
    Ok(ran)
}
