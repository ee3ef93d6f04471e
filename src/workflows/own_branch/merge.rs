//! `merge`: puts the kept tasks of the loop's branch on the user's, which moves once, and only to what has passed.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::Result;

use super::series::{self, Series};
use super::{catch_up, stock};
use crate::config::Site;
use crate::formats::book_merge;
use crate::formats::document::Document;
use crate::formats::plain_text::{clip_start, counted, listed};
use crate::git::book_merge::{Sides, rewritten};
use crate::git::history::{self, LoopCommit};
use crate::git::holding::Holding;
use crate::git::{Replayed, drops};
use crate::kernel::checkout::bookkeeping::Edit;
use crate::kernel::checkout::branch;
use crate::kernel::checkout::fast_forward::{self, FastForward, Moved};
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::gate::runner::Candidate;
use crate::kernel::landing::joining;
use crate::kernel::pool::{PoolOptions, WorkerPool};
use crate::kernel::session::Session;
use crate::model::command_line::CommandLine;
use crate::model::event::GateSubject;
use crate::model::halt::Halt;
use crate::model::ids::{CommitId, TreeId, Treeish};
use crate::model::workflow::Workflow;
use crate::record::BranchRecord;
use crate::store::files;

struct Merge<'a> {
    pool: WorkerPool,
    /// The record as it will be once the branch is merged.
    record: BranchRecord,
    head: CommitId,
    tip: &'a CommitId,
    /// The user's branch, in words.
    target: String,
}

/// Returns what the user should be told.
pub async fn run(session: Rc<Session>, name: &str) -> Result<String> {
    let (repository, settings, git) = (&session.repository, &session.settings, &session.repository.git);
    let tip = repository.tip_of(Some(name)).await?;
    let own = OwnBacklog::new(repository, name, &settings.backlog.path);
    let mut stored = own.record().await?;
    let options =
        PoolOptions { site: Site::Private, jobs: 1, bookkeeping: stored.record.bookkeeping(), generated: Vec::new() };
    let pool = WorkerPool::open(session.clone(), options).await?;
    stock::take(repository, settings, &mut stored, Some(&tip)).await?.tell(&pool.checkout, &stored.record);
    stored.save(git).await?;
    stored.record.note_merged();
    let target = repository.current_branch().await?.unwrap_or("HEAD".into());
    let merge = Merge { pool, record: stored.record.clone(), head: repository.head().await?, tip: &tip, target };
    let (to, how) = merge.commits().await?;
    merge.move_users_branch(&to).await?;

    stock::close_merged_entries(repository, &mut stored.record, &to).await?;
    let kept = stock::earlier_reference(&tip);
    git.set_reference(&kept, &tip).await?;
    stored.save(git).await?;
    for branch in stored.record.earlier.iter().map(String::as_str).chain([name]) {
        let is_part_of_it = match repository.find_tip(branch).await? {
            Some(other) => git.is_ancestor(&other, &tip).await? && git.worktree_on(branch).await?.is_none(),
            None => false,
        };
        if is_part_of_it {
            git.delete_reference(&branch::reference(Some(branch))).await?;
        }
    }
    let waiting = own.pending().await?.iter().filter(|pending| pending.is_news()).count();
    let waiting = if waiting == 0 {
        String::new()
    } else {
        format!(" Still planned, blocked or answered: {}.", counted(waiting, "task"))
    };
    Ok(format!("{how} The branch {name} is deleted, and its tip is kept at {kept}.{waiting}"))
}

impl Merge<'_> {
    fn refusal(&self, why: &str) -> Halt {
        let (name, target) = (&self.record.branch, &self.target);
        Halt::failed(format!("cannot merge {name} into {target}, and nothing has changed: {why}").trim_end())
    }

    fn mending_hint(&self) -> String {
        let flags = CommandLine {
            branch: Some(self.record.branch.clone()),
            ..self.pool.checkout.session.settings.command_line()
        };
        let base: &[&str] =
            if self.record.base.as_ref() == Some(&self.target) { &[] } else { &["--base", &self.target] };
        format!("`{}` has the fixer mend that", flags.instead(Workflow::Run, &[&["--executor-only"], base].concat()))
    }

    /// Returns the commit that the user's branch is to move to, and a sentence on it.
    async fn commits(&self) -> Result<(CommitId, String)> {
        let (git, name, target) = (self.pool.checkout.git(), &self.record.branch, &self.target);
        let is_the_base = self.record.base.as_ref() == Some(target);
        let lost = catch_up::lost_by_the_base(git, &self.record, self.tip, &self.head)
            .await?
            .filter(|_| is_the_base && !self.record.is_pushed);
        let known = BranchRecord {
            merged_up_to: self.record.merged_up_to.clone().filter(|_| is_the_base && !self.record.is_pushed),
            ..self.record.clone()
        };
        let holding = Holding::of(git, &known, self.tip, &self.head, lost.as_ref()).await?;
        if holding.unmerged.is_empty() {
            return Ok((self.head.clone(), format!("{target} has all the work of {name} already.")));
        }
        let Some(fork) = history::merge_base(git, self.tip, &self.head).await? else {
            return Err(self.refusal("they have no commit in common").into());
        };
        let ancestor = holding.merged_up_to.as_ref().unwrap_or(&fork);
        let whole = self.merged(lost.as_ref().unwrap_or(ancestor)).await?;
        if let Ok(whole) = &whole
            && let Some(mut series) = Series::plan(git, &self.record, &kept(&holding.unmerged), &self.head).await?
            && git
                .differences(&series.tree, whole)
                .await?
                .iter()
                .all(|it| self.pool.checkout.bookkeeping.holds(&it.path))
        {
            let count = series.steps.len();
            if count == 0 && series.tree == git.tree_of(&self.head).await? {
                return Ok((self.head.clone(), format!("{name} has no work that was kept.")));
            }
            series.tree = whole.clone();
            if let Some(last) = series.commit(&self.pool, GateSubject::Final).await? {
                return Ok((last, format!("Put {} of {name} on {target}.", counted(count, "commit"))));
            }
        }
        let whole = if lost.is_some() { self.merged(ancestor).await? } else { whole };
        let whole = whole
            .map_err(|paths| self.refusal(&format!("both have changed {}", listed(paths))).hint(self.mending_hint()))?;
        let candidate = Candidate { parent: self.head.clone(), tree: whole.into() };
        let passed =
            series::gate(&self.pool, &candidate, &self.head, GateSubject::Final).await?.map_err(|failure| {
                let why = format!("{} fails on the merge\n{}", failure.name(), clip_start(failure.output.trim(), 1500));
                self.refusal(&why).hint(self.mending_hint())
            })?;
        let subject = format!("Merge branch '{name}'");
        let merge = joining::commit(&self.pool.checkout, &passed, &[&self.head, self.tip], &subject, &[]).await?;
        Ok((merge, format!("Merged {name} into {target} as a whole, since its commits do not pass there one by one.")))
    }

    /// The tree of a plain merge without the finished entries, or else the paths in conflict.
    async fn merged(&self, ancestor: &CommitId) -> Result<Result<TreeId, Vec<String>>> {
        let (git, path) = (self.pool.checkout.git(), &self.record.backlog);
        let sides = Sides { ancestor: ancestor.tree(), branchs: self.tip.tree(), persons: self.head.tree() };
        Ok(match sides.merge(git, &self.record).await?.result {
            Replayed::Clean { tree, .. } => Ok(rewritten(git, &tree, path, |text| self.closed(path, text)).await?),
            Replayed::Conflicted(paths) => Err(paths),
        })
    }

    fn closed(&self, path: &str, text: &str) -> String {
        if path != self.record.backlog {
            return self.record.tick(text, |_| true);
        }
        self.record.close_entries(text, !self.pool.checkout.session.settings.backlog.prunes, |_| true).0
    }

    /// The user's uncommitted edits to the bookkeeping are merged by entry, and all others are left alone.
    async fn move_users_branch(&self, to: &CommitId) -> Result<()> {
        let (checkout, git) = (&self.pool.checkout, self.pool.checkout.git());
        let text_in = async |tree: Treeish, path: &str| anyhow::Ok(Document::or_empty(git.file_in(&tree, path).await?));
        let mut versions = Vec::new();
        for path in &checkout.bookkeeping.paths {
            versions.push((path, text_in(self.head.tree(), path).await?.text, text_in(to.tree(), path).await?));
        }
        let rewrite = |path: &str, users: &str| {
            let Some((_, old, new)) = versions.iter().find(|(own, ..)| *own == path) else { return users.to_owned() };
            self.closed(
                path,
                &match users {
                    _ if *old == new.text => users.to_owned(),
                    _ if users == old || users.is_empty() => new.text.clone(),
                    _ if path == self.record.backlog => book_merge::backlog(old, &new.text, users),
                    _ => book_merge::plan_or_log(old, &new.text, users),
                },
            )
        };
        let mut edits = Vec::new();
        for path in &checkout.bookkeeping.paths {
            edits.push(Edit::new(path, files::read_document(&git.file(path), files::TASK_FILE_LIMIT)?, &rewrite));
        }
        let plan = FastForward { from: &self.head, to, edits: &edits, rewrite: &rewrite, was_checked_out: true };
        match fast_forward::advance(checkout, &plan).await? {
            Moved::Yes => Ok(()),
            Moved::Overtaken => {
                Err(self.refusal(&format!("{} has just moved", self.target)).hint("merge again").into())
            }
            Moved::Blocked(paths) => Err(self
                .refusal(&format!("it changes {}, in which you have uncommitted changes", listed(paths)))
                .hint("commit or stash them, and merge again")
                .into()),
        }
    }
}

/// The commits without the work that was dropped among them, and without its reverts.
fn kept(commits: &[LoopCommit]) -> Vec<&LoopCommit> {
    let mut left_out = HashSet::new();
    for dropped in drops::among(commits) {
        if let Some(work) =
            commits.iter().find(|commit| commit.step() == Some(&dropped.step) && commit.messages().len() == 1)
        {
            left_out.extend(dropped.commit.into_iter().chain([work.id.clone()]));
        }
    }
    commits.iter().filter(|commit| !left_out.contains(&commit.id)).collect()
}
