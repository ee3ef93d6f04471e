//! Takes stock of a record: which work is merged, what people took out, and which entries have left the backlog.

use anyhow::Result;

use super::whereabouts::Whereabouts;
use crate::config::Settings;
use crate::formats::backlog_edit::Comparison;
use crate::formats::document::Document;
use crate::formats::pattern;
use crate::formats::plain_text::{listed, one_line};
use crate::git::history::{self, LoopCommit};
use crate::git::holding::Holding;
use crate::git::records::{self, Stored};
use crate::git::{Git, STEP_TRAILER, drops, short};
use crate::kernel::checkout::base::Base;
use crate::kernel::checkout::bookkeeping::Bookkeeping;
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::checkout::{UserCheckout, branch};
use crate::kernel::pool::WorkerPool;
use crate::kernel::session::repository::Repository;
use crate::model::ids::CommitId;
use crate::model::workflow::Workflow;
use crate::record::{BranchRecord, Note, NoteState, View};
use crate::store::assignment::Assignment;
use crate::store::files;

/// What has changed, by the titles of the tasks.
#[derive(Default)]
pub struct Findings {
    /// A person took their commits off the branch.
    taken_out: Vec<String>,
    /// Their branch is gone, unmerged.
    lost: Vec<String>,
    /// They are merged, and have now left the user's file.
    closed: Vec<String>,
}

impl Findings {
    pub fn sentences(&self, record: &BranchRecord) -> Vec<String> {
        let quoted = |titles: &[String]| listed(titles.iter().map(|title| format!("\"{}\"", one_line(title))));
        let found = [
            (format!("a person took this off {}, so it counts as dropped", record.branch), &self.taken_out),
            (format!("nothing holds this work of {} any more, so it is open again", record.branch), &self.lost),
            (format!("taken out of {}, as done already and merged", record.backlog), &self.closed),
        ];
        let found = found.into_iter().filter(|(_, titles)| !titles.is_empty());
        found.map(|(words, titles)| format!("{words}: {}", quoted(titles))).collect()
    }

    pub fn tell(&self, checkout: &UserCheckout, record: &BranchRecord) {
        self.sentences(record).into_iter().for_each(|sentence| checkout.session.info(sentence));
    }
}

/// The branch's tip, here or else on the remote.
pub async fn tip_of(repository: &Repository, settings: &Settings, name: &str) -> Result<Option<CommitId>> {
    Ok(match repository.find_tip(name).await? {
        None => repository.fetched_tip(&settings.commits.remote, name).await?,
        tip => tip,
    })
}

/// A branch that this run does not work on may have been merged, and its tasks are still in the user's backlog.
pub(super) async fn of_other_branches(checkout: &UserCheckout) -> Result<()> {
    let (repository, settings) = (&checkout.session.repository, &checkout.session.settings);
    for mut stored in records::all(&repository.git).await? {
        let name = stored.record.branch.clone();
        if checkout.branch.name().as_ref() == Some(&name) && checkout.branch.is_own
            || !stored.record.has_unsettled_work()
        {
            continue;
        }
        let tip = tip_of(repository, settings, &name).await?;
        take(repository, settings, &mut stored, tip.as_ref()).await?.tell(checkout, &stored.record);
        if tip.is_none() && !checkout.branch.is_own && checkout.session.workflow == Workflow::Run {
            hand_over(checkout, &mut stored.record).await?;
        }
        stored.save(&repository.git).await?;
    }
    Ok(())
}

/// The user's branch keeps its plans, questions and answers in the file. So those of a branch that is gone go there.
async fn hand_over(checkout: &UserCheckout, record: &mut BranchRecord) -> Result<()> {
    let is_handed_over = |note: &Note| note.state == NoteState::Waiting && !note.is_foreign;
    if !checkout.bookkeeping.holds(&record.backlog) || record.is_pushed {
        return Ok(());
    }
    let (asked, _) = OwnBacklog::new(&checkout.session.repository, &record.branch, &record.backlog).asked().await?;
    let waiting = BranchRecord {
        notes: record.notes.iter().filter(|it| is_handed_over(it)).cloned().collect(),
        ..BranchRecord::default()
    };
    let (before, view) = (asked.text.clone(), waiting.view(asked));
    let edit = |text: &str| {
        if text == before { view.text.clone() } else { Comparison::new(&before, &view.text).replay(text, true) }
    };
    checkout.bookkeeping.edit(&record.backlog, edit).await?;
    record.notes.iter_mut().filter(|note| is_handed_over(note)).for_each(|note| note.has_left = true);
    Ok(())
}

/// A kill can come between a commit and the record's word of it, and a person may take that commit off the branch
/// before the next run. Then only the reflog tells of it.
pub(super) async fn note_unrecorded(pool: &WorkerPool, own: &OwnBacklog) -> Result<()> {
    for Assignment { step, task, .. } in
        pool.pending().into_iter().filter(|it| it.has_begun_to_commit() && !it.task.is_chore())
    {
        let (wanted, reference) = (format!("--grep={step}"), branch::reference(Some(&own.branch)));
        let commits =
            history::loop_commits(pool.checkout.git(), &["--walk-reflogs", "--all-match", &wanted, &reference]).await?;
        let Some(commit) = commits.into_iter().find(|commit| commit.task().is_some()) else { continue };
        let note = |record: &mut BranchRecord, view: &View| {
            if record.note_of_step(&step).is_none() {
                record.note_done(view, Note::on(&task), &task.text, &step, Some(&commit.id));
                record.tip = commit.id;
            }
        };
        own.change(note).await?;
    }
    Ok(())
}

/// `tip` is the branch's, unless that is gone or given up. The caller saves the record.
pub async fn take(
    repository: &Repository,
    settings: &Settings,
    stored: &mut Stored,
    tip: Option<&CommitId>,
) -> Result<Findings> {
    let (git, record) = (&repository.git, &mut stored.record);
    let base = Base::find(repository, settings, record).await?.map_or(repository.head().await?, |base| base.tip);
    let mut findings = survey(repository, settings, record, tip).await?;
    findings.closed = close_merged_entries(repository, record, &base).await?;
    // The record has been all that held the commits which the branch has lost.
    if tip != Some(&record.tip) && !git.is_ancestor(&record.tip, tip.unwrap_or(&base)).await? {
        keep(git, &record.tip, &base).await?;
    }
    if let Some(tip) = tip {
        record.tip = tip.clone();
    }
    Ok(findings)
}

/// Notes in the record what has become of each task's work. No ref and no file of the user's is changed.
pub async fn survey(
    repository: &Repository,
    settings: &Settings,
    record: &mut BranchRecord,
    tip: Option<&CommitId>,
) -> Result<Findings> {
    let git = &repository.git;
    let head = repository.head().await?;
    let base = Base::find(repository, settings, record).await?.map_or(head.clone(), |base| base.tip);
    let own = OwnBacklog::new(repository, &record.branch, &record.backlog);
    let mut findings = Findings::default();

    follow_base_backlog(git, record, &base).await?;
    let holding = match tip {
        Some(tip) => Holding::of(git, record, tip, &base, None).await?,
        None => Holding::default(),
    };
    let commits = [holding.merged.as_slice(), &holding.unmerged].concat();
    OwnBacklog::note_commits(record, &own.asked().await?.0, &commits);
    note_drops(git, record, &commits, &base, tip).await?;

    // The user may have merged it into another branch than the base, or not have pushed that merge.
    let is_elsewhere = head != base && repository.current_branch().await?.as_ref() != Some(&record.branch);
    let mut holders = vec![base.clone()];
    holders.extend(is_elsewhere.then_some(head));
    let is_this_runs = settings.commits.branch.as_ref() == Some(&record.branch);
    let whereabouts = Whereabouts::find(git, record, tip, &holding, &holders, is_this_runs).await?;
    let mut has_merged = false;
    for (position, whereabout) in whereabouts {
        let note = &mut record.notes[position];
        match whereabout {
            Whereabouts::OnTheBranch(commit) => note.commit = Some(commit),
            Whereabouts::Merged => (note.is_merged, has_merged) = (true, true),
            Whereabouts::TakenOut => {
                (note.state, note.commit) = (NoteState::Dropped, None);
                note.why = "a person took its commit off the branch".into();
                findings.taken_out.push(note.title.clone());
            }
            Whereabouts::Lost => {
                note.reopen();
                findings.lost.push(note.title.clone());
            }
        }
    }
    if !findings.lost.is_empty() && tip.is_none() {
        record.give_up_plan();
    }
    if has_merged && record.notes.iter().all(|note| !note.awaits_merge()) {
        record.note_merged();
    }
    Ok(findings)
}

/// The ref that keeps a tip which the branch has left.
pub(super) fn earlier_reference(tip: &CommitId) -> String {
    format!("refs/agentic-loop/earlier/{}", short(tip))
}

/// Keeps a tip that the branch has left, unless the base has it.
pub(super) async fn keep(git: &Git, tip: &CommitId, base: &CommitId) -> Result<()> {
    if git.is_ancestor(tip, base).await? { Ok(()) } else { git.set_reference(&earlier_reference(tip), tip).await }
}

/// Notes what `drop` or `git revert` has taken out on the branch.
async fn note_drops(
    git: &Git,
    record: &mut BranchRecord,
    commits: &[LoopCommit],
    base: &CommitId,
    tip: Option<&CommitId>,
) -> Result<()> {
    let Some(tip) = tip.filter(|_| !commits.is_empty()) else { return Ok(()) };
    let (drops, reverted) = (drops::among(commits), history::reverted(git, base, tip).await?);
    for note in record.notes.iter_mut().filter(|note| note.state == NoteState::Done) {
        if let Some(dropped) = drops.iter().find(|dropped| note.step.as_ref() == Some(&dropped.step)) {
            (note.state, note.why, note.is_redone) = (NoteState::Dropped, dropped.why.clone(), dropped.is_redone);
        } else if note.commit.as_ref().is_some_and(|commit| reverted.contains(commit)) {
            (note.state, note.why) = (NoteState::Dropped, "it was reverted".into());
        }
    }
    Ok(())
}

/// Reads what the base's commits have done to its backlog since the last time.
async fn follow_base_backlog(git: &Git, record: &mut BranchRecord, base: &CommitId) -> Result<()> {
    let seen = record.base_seen.replace(base.clone());
    let Some(seen) = seen.filter(|seen| seen != base && !record.notes.is_empty()) else { return Ok(()) };
    // A local base may be behind the one that was read.
    if git.is_ancestor(base, &seen).await? {
        record.base_seen = Some(seen);
        return Ok(());
    }
    if !git.has_commit(&seen).await? {
        return Ok(());
    }
    for commit in history::changing(git, &record.backlog, &seen, base).await? {
        let Some(parent) = commit.parents.first() else { continue };
        let before = Document::or_empty(git.file_at(parent, &record.backlog).await?).text;
        let after = Document::or_empty(git.file_at(&commit.id, &record.backlog).await?).text;
        // GitHub's own button reverts through a branch that it names `revert-`.
        let says_revert =
            pattern!(r#"(?m)^This reverts commit |^Revert "|^Merge pull request .*/revert-"#).is_match(&commit.message);
        record.follow_backlog(&before, &after, says_revert && commit.trailers(STEP_TRAILER).next().is_none());
    }
    Ok(())
}

/// Takes the entries of merged tasks out of the user's file, and notes all that have left. Returns the former's titles.
pub(super) async fn close_merged_entries(
    repository: &Repository,
    record: &mut BranchRecord,
    base: &CommitId,
) -> Result<Vec<String>> {
    let (git, path) = (&repository.git, record.backlog.clone());
    if !record.has_unsettled_work() {
        return Ok(Vec::new());
    }
    let users = || anyhow::Ok(files::read_document(&git.file(&path), files::TASK_FILE_LIMIT)?.unwrap_or_default().text);
    let on_the_base = Document::or_empty(git.file_at(base, &path).await?).text;
    // Until the user pulls, their committed backlog lists what the base has closed. An edit would be in the pull's way.
    let head = repository.head().await?;
    let mut titles = record.close_entries(&users()?, false, |note| note.is_merged).1;
    if !titles.is_empty() && head != *base && git.is_ancestor(&head, base).await? {
        titles.clear();
    }
    if !titles.is_empty() {
        let close = |text: &str| record.close_entries(text, false, |note| note.is_merged).0;
        Bookkeeping::of_user(repository, &path).await?.edit(&path, close).await?;
    }
    let mut texts = vec![users()?, on_the_base];
    // The stash holds the user's edits to a file that git tracks, and in its third parent a file that it does not.
    for stash in git.stash(&repository.layout).await? {
        for revision in [stash.commit.to_string(), format!("{}^3", stash.commit)] {
            if let Some(commit) = git.resolve(&revision).await? {
                texts.push(Document::or_empty(git.file_at(&CommitId::new(commit), &path).await?).text);
            }
        }
    }
    let lister = OwnBacklog::new(repository, &record.branch, &path).asked().await?.0.lister;
    record.note_departures(&lister, &texts[..2], &texts[2..]);
    Ok(titles)
}
