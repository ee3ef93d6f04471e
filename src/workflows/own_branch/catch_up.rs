//! Takes in what people did: first to the remote's branch, and then to the base.

use anyhow::Result;

use super::mending::{self, Joining};
use super::series::Series;
use super::stock;
use crate::formats::plain_text::counted;
use crate::git::history::{self, LoopCommit};
use crate::git::holding::Holding;
use crate::git::{Git, shared_records};
use crate::host::process::quote;
use crate::kernel::checkout::base::{self, Base, BaseRemote};
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::checkout::remote::{self, OnRefusal, Pushed};
use crate::kernel::checkout::shared_branch::{News, SharedBranch};
use crate::kernel::landing::joining;
use crate::kernel::pool::WorkerPool;
use crate::model::event::GateSubject;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::record::BranchRecord;

/// How the branch stands to its base.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// Whether the branch has the base's tip, and nothing that the base has lost since.
    is_level: bool,
    has_unmerged: bool,
    /// Whether the branch has commits that are no longer its business: merged ones, or those of a rewritten base.
    has_obsolete: bool,
    /// Whether a remote has commits that the base lacks, and so would have to be forced.
    has_pushed_work: bool,
}

#[derive(Debug, PartialEq)]
enum Move {
    Stay,
    /// The branch starts again at the base, with whatever was not merged.
    StartAfresh,
    Merge,
}

fn decide(facts: Facts) -> Move {
    match facts {
        Facts { is_level: true, .. } => Move::Stay,
        Facts { has_pushed_work: true, .. } => Move::Merge,
        Facts { has_unmerged: false, .. } | Facts { has_obsolete: true, .. } => Move::StartAfresh,
        _ => Move::Merge,
    }
}

struct CatchUp<'a> {
    pool: &'a WorkerPool,
    own: &'a OwnBacklog,
    shared: SharedBranch<'a>,
}

/// A run with `--pr` has fetched everything as it opened, so it fetches only with `is_late`.
pub(super) async fn with_everything(pool: &WorkerPool, own: &OwnBacklog, is_late: bool) -> Result<()> {
    let (repository, settings) = (&pool.checkout.session.repository, &pool.checkout.session.settings);
    let catch_up = CatchUp { pool, own, shared: SharedBranch::new(repository, &settings.commits.remote, &own.branch) };
    let record = own.record().await?.record;
    if base::is_shared(settings, &record)
        && (is_late || !settings.commits.opens_pull_request)
        && let Err(error) = catch_up.fetch(&record).await
    {
        pool.checkout.session.host().interrupt.check()?;
        pool.checkout.session.warn(Halt::of(&error).message);
    }
    if remote::is_pushed_to(&pool.checkout) {
        remote::catch_up(&pool.checkout).await?;
    } else if base::is_shared(settings, &record) {
        catch_up.with_the_remote().await?;
    }
    catch_up.take_stock().await?;
    if catch_up.with_the_base().await? {
        catch_up.take_stock().await?;
    }
    Ok(())
}

impl CatchUp<'_> {
    async fn record(&self) -> Result<BranchRecord> {
        Ok(self.own.record().await?.record)
    }

    async fn base(&self, record: &BranchRecord) -> Result<Base> {
        let session = &self.pool.checkout.session;
        Base::of(&session.repository, &session.settings, record).await
    }

    async fn fetch(&self, record: &BranchRecord) -> Result<()> {
        let session = &self.pool.checkout.session;
        let (git, remote) = (self.pool.checkout.git(), &session.settings.commits.remote);
        if let Some(base) = &record.base
            && git.is_branch_name(base).await?
        {
            BaseRemote::of(&session.repository, &session.settings, record)?.fetch(git, base).await?;
        }
        self.shared.fetch().await?;
        shared_records::fetch(git, remote).await?;
        shared_records::take_in(git, remote, &record.branch, &record.backlog).await
    }

    async fn take_stock(&self) -> Result<()> {
        let (checkout, session) = (&self.pool.checkout, &self.pool.checkout.session);
        let (mut stored, tip) = (self.own.record().await?, checkout.branch.tip().await?);
        let books = checkout.bookkeeping.paths.iter().filter(|path| **path != self.own.path);
        stored.record.books.extend(Vec::from_iter(books.filter(|path| !stored.record.books.contains(path)).cloned()));
        let findings = stock::take(&session.repository, &session.settings, &mut stored, Some(&tip)).await?;
        let unchecked = session.ledger().unchecked.clone();
        if let Some(unchecked) = unchecked
            && !checkout.git().is_ancestor(&unchecked, &tip).await?
        {
            session.update(|checkpoint| checkpoint.ledger.unchecked = None)?;
        }
        findings.tell(checkout, &stored.record);
        stored.save(checkout.git()).await
    }

    /// `is_new` says that `to` is a commit of the loop's making, which the closing check is to see.
    async fn move_to(&self, from: &CommitId, to: &CommitId, is_new: bool) -> Result<()> {
        let checkout = &self.pool.checkout;
        if !matches!(remote::push(checkout, checkout.git(), from, to, OnRefusal::WaitOut).await?, Pushed::Yes) {
            // Another machine was first, and will have made the same merge.
            return Ok(());
        }
        joining::move_branch(checkout, &self.own.branch, from, to).await?;
        checkout.session.update(|checkpoint| {
            if is_new {
                checkpoint.ledger.unchecked = Some(to.clone());
            }
        })
    }

    /// Makes `commits` again on `onto`, and moves the branch there. Says whether they all applied and passed.
    async fn start_at(&self, onto: &CommitId, commits: &[LoopCommit], tip: &CommitId) -> Result<bool> {
        let (git, record) = (self.pool.checkout.git(), self.record().await?);
        let commits: Vec<&LoopCommit> = commits.iter().collect();
        let Some(series) = Series::plan(git, &record, &commits, onto).await? else { return Ok(false) };
        let Some(last) = series.commit(self.pool, GateSubject::Task).await? else { return Ok(false) };
        stock::keep(git, tip, onto).await?;
        self.move_to(tip, &last, last != *onto).await.map(|()| true)
    }

    async fn with_the_remote(&self) -> Result<()> {
        let (checkout, name) = (&self.pool.checkout, &self.own.branch);
        let (git, remote, ours) = (checkout.git(), &checkout.session.settings.commits.remote, self.shared.tip().await?);
        let pull = |options: &str| {
            let command = format!("git pull {options} {} {}", quote(remote), quote(name));
            format!("check that branch out, run `{command}`, switch back and run the same command")
        };
        let (theirs, words) = match self.shared.news(&ours).await? {
            News::Nothing => return Ok(()),
            News::Ahead(theirs) => {
                self.move_to(&ours, &theirs, false).await?;
                (theirs, "took in what others pushed to")
            }
            News::Added { theirs, ancestor } => {
                let (source, subject) =
                    (format!("what others pushed to {name}"), joining::subject_for_pushed(checkout, name));
                let joining = Joining {
                    ours: &ours,
                    theirs: &theirs,
                    ancestor: &ancestor,
                    source,
                    subject,
                    by_hand: pull("--no-rebase"),
                };
                self.move_to(&ours, &mending::merge(self.pool, &self.record().await?, &joining).await?, true).await?;
                (theirs, "merged what others pushed to")
            }
            News::Rewritten { theirs, shared } => {
                let base = self.base(&self.record().await?).await?.tip;
                let pushed = [&shared, &theirs, &base].map(|commit| format!("^{commit}"));
                let revisions = ["--no-merges", "--ignore-missing", &ours, &pushed[0], &pushed[1], &pushed[2]];
                if !self.start_at(&theirs, &history::oldest_first(git, &revisions).await?, &ours).await? {
                    let message =
                        format!("{name} was rewritten on {remote}, and its newer commits here do not hold on that");
                    return Err(Halt::needs_person(message).hint(pull("--rebase")).into());
                }
                (theirs, "took in what others pushed, which rewrites")
            }
        };
        checkout.session.info(format!("{words} {name}"));
        self.shared.note_shared(&theirs)
    }

    /// Says whether the branch has moved.
    async fn with_the_base(&self) -> Result<bool> {
        let (checkout, name) = (&self.pool.checkout, &self.own.branch);
        let (git, record, tip) = (checkout.git(), self.record().await?, checkout.branch.tip().await?);
        let base = self.base(&record).await?;
        let lost = lost_by_the_base(git, &record, &tip, &base.tip).await?;
        let has_the_base = git.is_ancestor(&base.tip, &tip).await?;
        let holding = match has_the_base && lost.is_none() {
            true => Holding::default(),
            false => Holding::of(git, &record, &tip, &base.tip, lost.as_ref()).await?,
        };
        let is_pushed_to = remote::is_pushed_to(checkout);
        let pushed = if is_pushed_to { self.shared.fetched().await? } else { self.shared.shared()? };
        let has_pushed_work = match &pushed {
            Some(pushed) if is_pushed_to => !git.is_ancestor(pushed, &base.tip).await?,
            Some(pushed) if !has_the_base || lost.is_some() => {
                !Holding::of(git, &record, pushed, &base.tip, None).await?.unmerged.is_empty()
            }
            _ => false,
        };
        let facts = Facts {
            is_level: has_the_base && lost.is_none(),
            has_unmerged: !holding.unmerged.is_empty(),
            has_obsolete: !holding.merged.is_empty() || lost.is_some(),
            has_pushed_work,
        };
        let decided = decide(facts);
        if let Some(pushed) = pushed.filter(|_| decided == Move::StartAfresh) {
            self.shared.note_replaceable(&pushed)?;
        }
        if decided == Move::StartAfresh && self.start_at(&base.tip, &holding.unmerged, &tip).await? {
            let kept = if facts.has_unmerged {
                format!(", with {} of its own", counted(holding.unmerged.len(), "commit"))
            } else {
                String::new()
            };
            checkout.session.info(format!("{name} starts afresh at {}{kept}", base.name));
            if facts.has_obsolete {
                checkout.session.update(|checkpoint| checkpoint.ledger.base = Some(base.tip.clone()))?;
            }
        } else if decided != Move::Stay && !has_the_base {
            self.merge(&record, &tip, &base, holding.merged_up_to.as_ref()).await?;
        }
        let note = |record: &mut BranchRecord, _: &_| {
            record.followed = Some(base.tip.clone());
            record.merged_up_to = holding.merged_up_to.or(record.merged_up_to.take());
        };
        self.own.change(note).await?;
        Ok(decided != Move::Stay)
    }

    async fn merge(
        &self,
        record: &BranchRecord,
        tip: &CommitId,
        base: &Base,
        merged_up_to: Option<&CommitId>,
    ) -> Result<()> {
        let (checkout, name) = (&self.pool.checkout, &self.own.branch);
        let fork = history::merge_base(checkout.git(), tip, &base.tip).await?;
        let Some(ancestor) = merged_up_to.or(fork.as_ref()) else {
            let halt = Halt::bad_input(format!("{name} and {} have no commit in common", base.name));
            return Err(halt.hint("name its base with --base; in a shallow clone, run `git fetch --unshallow`").into());
        };
        let by_hand = format!("check {name} out, merge {} into it, switch back and run the same command", base.name);
        let subject = format!("Merge branch '{}' into {name}", base.name);
        let joining = Joining { ours: tip, theirs: &base.tip, ancestor, source: base.name.clone(), subject, by_hand };
        self.move_to(tip, &mending::merge(self.pool, record, &joining).await?, true).await?;
        checkout.session.info(format!("merged {} into {name}", base.name));
        Ok(())
    }
}

/// The newest commit that the branch took from its base, if the base has been rewritten without it since.
pub(super) async fn lost_by_the_base(
    git: &Git,
    record: &BranchRecord,
    tip: &CommitId,
    base: &CommitId,
) -> Result<Option<CommitId>> {
    let Some(followed) = record.followed.as_ref().filter(|followed| *followed != base) else { return Ok(None) };
    let is_lost = !git.is_ancestor(followed, base).await? && git.is_ancestor(followed, tip).await?;
    Ok(is_lost.then(|| followed.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_starts_afresh_only_where_no_pushed_work_would_have_to_be_forced() {
        let working = Facts { has_unmerged: true, ..Facts::default() };
        let partly_merged = Facts { has_obsolete: true, ..working };
        for (facts, wanted) in [
            (Facts { is_level: true, ..working }, Move::Stay),
            (working, Move::Merge),
            (Facts::default(), Move::StartAfresh),
            (partly_merged, Move::StartAfresh),
            (Facts { has_pushed_work: true, ..partly_merged }, Move::Merge),
        ] {
            assert_eq!(decide(facts), wanted);
        }
    }
}
