//! What a workflow asks to have landed, and what its commit needs in either site: bookkeeping, a message, and sense
//! made of a refusal.

use anyhow::Result;

use super::message::Message;
use super::project_style::{Material, restyled};
use super::rewording::Phrasing;
use crate::formats::backlog::entry_key;
use crate::formats::imported;
use crate::formats::plain_text::printable;
use crate::git::{self, StepCommit};
use crate::host::process::{Captured, End};
use crate::kernel::checkout::bookkeeping::{Edit, Rewrite};
use crate::kernel::checkout::remote::OnRefusal;
use crate::kernel::gate::Gate;
use crate::kernel::judge::{briefing, secrets};
use crate::kernel::session::refusals;
use crate::kernel::workspace::Workspace;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::secrets::{Leak, without};

const MOST_REFORMATS: u32 = 2;
pub(super) const ENDLESS_HOOK: &str = "The hook changes the files every time that it runs.";

pub struct Landing<'a> {
    /// What a verified commit must pass. One that completes no task and has only bookkeeping needs none of them.
    pub gates: &'a [Gate],
    /// It is asked at the last moment, since a subject may hold a running number.
    pub message: &'a dyn Fn() -> Message,
    pub rewrite: Rewrite<'a>,
    /// How many tasks this completes.
    pub tasks: u64,
    /// Whether the work is still wanted once the branch has moved. If not, that counts as a conflict.
    pub may_be_merged: bool,
    pub on_refused_push: OnRefusal,
}

impl<'a> Landing<'a> {
    /// A landing that completes no task, and takes the bookkeeping as it stands.
    pub fn new(gates: &'a [Gate], message: &'a dyn Fn() -> Message) -> Self {
        let rewrite = &|_: &str, text: &str| text.to_owned();
        Self { gates, message, rewrite, tasks: 0, may_be_merged: true, on_refused_push: OnRefusal::WaitOut }
    }
}

pub(super) struct Landed {
    /// There is none if there was nothing to commit.
    pub commit: Option<Commit>,
    pub tip: CommitId,
}

impl Landed {
    pub fn new(commit: Option<Commit>, parent: &CommitId) -> Self {
        Self { tip: commit.as_ref().map_or(parent, |commit| &commit.step.id).clone(), commit }
    }
}

pub(super) struct Commit {
    pub step: StepCommit,
    /// Whether it changes more than the bookkeeping.
    pub has_work: bool,
}

impl Commit {
    pub fn new(id: CommitId, message: &str, has_work: bool) -> Self {
        Self { step: StepCommit { id, subject: message.lines().next().unwrap_or_default().to_owned() }, has_work }
    }
}

/// The attempts to commit one piece of work.
pub(super) struct Committer<'a> {
    message: &'a dyn Fn() -> Message,
    rewrite: Rewrite<'a>,
    /// The secrets that the bookkeeping would have held.
    leaks: Vec<Leak>,
    reformats: u32,
    /// What hooks have made of the bookkeeping as we wrote it.
    pub hooked: Vec<Edit>,
}

impl<'a> Committer<'a> {
    pub fn new(message: &'a dyn Fn() -> Message, rewrite: Rewrite<'a>) -> Self {
        Self { message, rewrite, leaks: Vec::new(), reformats: 0, hooked: Vec::new() }
    }

    /// The new text of a bookkeeping file.
    pub fn rewrite(&self, path: &str, text: &str) -> String {
        without(&(self.rewrite)(path, text), &self.leaks).into_owned()
    }

    /// What a commit on top of `parent` does to the bookkeeping files that count, which are the user's.
    /// `recorded` is its edit to a backlog whose changes otherwise go into a record.
    pub async fn edits(
        &mut self,
        workspace: &Workspace,
        parent: &CommitId,
        recorded: Option<Edit>,
    ) -> Result<Vec<Edit>> {
        let bookkeeping = &workspace.checkout.bookkeeping;
        let mut edits = bookkeeping.edits(self.rewrite).await?;
        self.leaks = secrets::in_bookkeeping(workspace, parent, &edits).await?;
        if !self.leaks.is_empty() {
            edits = bookkeeping.edits(&|path, text| self.rewrite(path, text)).await?;
        }
        edits.extend(recorded);
        for edit in &mut edits {
            for hooked in &self.hooked {
                if hooked.path == edit.path && hooked.before == edit.after {
                    edit.after.clone_from(&hooked.after);
                }
            }
        }
        Ok(edits)
    }

    /// Counts a change that a hook has made to the files, and says whether the commit is worth another attempt.
    pub fn may_reformat(&mut self) -> bool {
        self.reformats += 1;
        self.reformats <= MOST_REFORMATS
    }

    pub async fn message(&self, workspace: &Workspace, has_work: bool) -> Result<Phrasing> {
        let session = workspace.session();
        let mut message = (self.message)();
        // A later import tells by these that the task is done.
        let source = imported::source_of(&workspace.task().text).filter(|_| message.entry_title.is_some());
        let has_project_style = briefing::has_project_style(session);
        if has_project_style || workspace.checkout.branch.is_own || source.is_some() {
            message.entry = message.entry_title.as_deref().map(entry_key);
        }
        if has_project_style {
            let subjects = briefing::recent_subjects(workspace).await?;
            let remarks = (has_work || message.entry_title.is_some()).then_some(&workspace.assignment.remarks);
            message = restyled(message, &Material { task: workspace.task(), remarks, subjects: &subjects });
        } else if let Some(source) = source {
            message.text = format!("{}\n\nSource: {source}", message.text.trim_end());
        }
        message.text = session.secrets.mask(&message.text).into_owned();
        message.summary = session.secrets.mask(&message.summary).into_owned();
        message.grade = workspace.assignment.proof.as_ref().map(|proof| proof.grade);
        Ok(Phrasing::new(session, message))
    }
}

/// What a hook has against a commit that was not made. It is an error if no hook is the reason.
pub(super) fn refusal(workspace: &Workspace, ran: &Captured, has_hooks: bool) -> Result<String, Halt> {
    let session = workspace.session();
    let output = printable(&session.secrets.mask(ran.output.trim())).into_owned();
    if !ran.missed_hosts.is_empty() {
        return Err(refusals::halt("a commit hook", &ran.missed_hosts));
    }
    // A hook that has let other tasks through, and hangs now, most likely runs tests that this work hangs.
    let may_hang_by_the_work = workspace.assignment.is_verified && session.ledger().tasks_done > 0;
    match ran.end {
        End::Exited(_) if has_hooks && !is_gits_own_failure(&output) => Ok(output),
        End::TimedOut(_) | End::Silent(_) if has_hooks && may_hang_by_the_work => {
            Ok(format!("{output}\n`git commit` {}.", ran.end.words()))
        }
        _ => Err(Halt::failed(format!("nothing was committed: `git commit` {}\n{output}", ran.end.words()).trim_end())
            .hint("the work is kept; mend this and run the same command again")),
    }
}

/// No fixer can mend these. Git gives them the same exit code as a hook's refusal, so only its words tell.
fn is_gits_own_failure(output: &str) -> bool {
    let wordings = ["failed to sign", "failed to write commit object", "No space left", "cannot lock ref"];
    git::is_lock_message(output) || wordings.iter().any(|words| output.contains(words))
}
