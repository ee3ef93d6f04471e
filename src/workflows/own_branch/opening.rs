//! Makes the branch and its record, before a run has a session. The working tree's lock is held.

use anyhow::Result;

use super::stock;
use crate::config::Settings;
use crate::git::records::{self, Stored};
use crate::git::{history, shared_records};
use crate::kernel::checkout::base::Base;
use crate::kernel::checkout::branch;
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::checkout::shared_branch::{News, SharedBranch};
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::record::{BranchRecord, family};
use crate::store::files;

/// What a run on this branch goes on from: its record, or else that of the last night of its family.
///
/// A fetched record counts too, and nothing is changed.
pub async fn remembered(repository: &Repository, settings: &Settings, name: &str) -> Result<Option<BranchRecord>> {
    let (git, commits) = (&repository.git, &settings.commits);
    let mut known: Vec<BranchRecord> = records::all(git).await?.into_iter().map(|stored| stored.record).collect();
    if commits.opens_pull_request || repository.find_tip(name).await?.is_none() {
        for theirs in shared_records::fetched(git, &commits.remote, &settings.backlog.path).await? {
            match known.iter_mut().find(|ours| ours.branch == theirs.branch || ours.earlier.contains(&theirs.branch)) {
                Some(ours) => ours.take_in(&theirs),
                None => known.push(theirs),
            }
        }
    }
    known.retain(|record| family(&record.branch) == family(name) && record.branch.as_str() <= name);
    Ok(known.into_iter().max_by(|left, right| left.branch.cmp(&right.branch)))
}

/// The branch of the last night before `name` in its family, if it is still there.
pub async fn last_night(
    repository: &Repository,
    settings: &Settings,
    name: &str,
    remembered: Option<&BranchRecord>,
) -> Result<Option<String>> {
    let mut branches = repository.git.branches_here_and_on(&settings.commits.remote).await?;
    branches.retain(|(other, _)| family(other) == family(name) && other.as_str() < name);
    if let Some(record) = remembered {
        return Ok(branches.into_iter().map(|(other, _)| other).find(|other| *other == record.branch));
    }
    // Only its commits tell that a branch with no record is the loop's.
    let Some((newest, tip)) = branches.into_iter().max_by(|left, right| left.0.cmp(&right.0)) else { return Ok(None) };
    Ok((!history::loop_commits(&repository.git, &[&tip, "^HEAD"]).await?.is_empty()).then_some(newest))
}

/// Returns what the user should be told.
pub async fn open(repository: &Repository, settings: &Settings, name: &str) -> Result<Vec<String>> {
    let (git, commits, path) = (&repository.git, &settings.commits, &settings.backlog.path);
    let shared = SharedBranch::new(repository, &commits.remote, name);
    let mut notes = Vec::new();
    if commits.opens_pull_request || repository.find_tip(name).await?.is_none() {
        shared_records::take_in(git, &commits.remote, name, path).await?;
    }
    let is_new = !make_from_remote(repository, &commits.remote, name).await?;
    // The feedback on a pull request is read against the branch, before the run catches up.
    if !is_new
        && let (true, ours) = (commits.opens_pull_request, shared.tip().await?)
        && let News::Ahead(theirs) = shared.news(&ours).await?
        && git.move_reference(&branch::reference(Some(name)), &ours, &theirs, "catch up").await?
    {
        shared.note_shared(&theirs)?;
        notes.push(format!("took in what others pushed to {name}"));
    }
    // People may have changed a pull request before they merged and deleted it.
    if let (Some(ours), None) = (repository.find_tip(name).await?, shared.fetched().await?)
        && let Some(theirs) = shared.last_word(commits.merged_head.as_ref()).await?
    {
        git.move_reference(&branch::reference(Some(name)), &ours, &theirs, "catch up").await?;
    }
    let mut stored = OwnBacklog::new(repository, name, path).record().await?;
    let carried_on = commits.carries_on.as_deref().filter(|_| is_new);
    let mut superseded = Vec::new();
    stored.record.merged_up_to = commits.merged_head.clone().or(stored.record.merged_up_to);
    if is_new {
        notes.extend(
            stock::take(repository, settings, &mut stored, commits.merged_head.as_ref())
                .await?
                .sentences(&stored.record),
        );
        superseded = inherit(repository, settings, &mut stored, carried_on, &mut notes).await?;
    }
    let record = &mut stored.record;
    if record.base != commits.base || (is_new && carried_on.is_none()) {
        (record.base, record.followed) = (commits.base.clone(), None);
    }
    (record.backlog, record.is_sandboxed) = (path.clone(), settings.sandbox.is_on);
    if is_new {
        record.is_pushed &= commits.opens_pull_request;
        let earlier = match carried_on {
            Some(earlier) => {
                SharedBranch::new(repository, &commits.remote, earlier).last_word(commits.merged_head.as_ref()).await?
            }
            None => None,
        };
        if earlier.is_none() {
            record.tip = Base::of(repository, settings, record).await?.tip;
        }
        make(repository, name, earlier.as_ref().unwrap_or(&record.tip)).await?;
        notes.extend(carried_on.map(|earlier| format!("carrying on from {earlier}")));
    }
    stored.save(git).await?;
    for earlier in superseded {
        records::delete(git, &earlier).await?;
        files::remove(&branch::records_of(repository, &earlier))?;
    }
    Ok(notes)
}

/// Gives a new branch the notes of the night that it carries on from, and of branches that are gone. Returns their names.
async fn inherit(
    repository: &Repository,
    settings: &Settings,
    heir: &mut Stored,
    carried_on: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<Vec<String>> {
    const MOST_EARLIER: usize = 60;
    let (name, path) = (heir.record.branch.clone(), &settings.backlog.path);
    let mut others = records::all(&repository.git).await?;
    if let Some(earlier) = carried_on.filter(|earlier| others.iter().all(|other| other.record.branch != *earlier)) {
        others.push(OwnBacklog::new(repository, earlier, path).record().await?);
    }
    let mut names = Vec::new();
    for mut other in others.into_iter().filter(|other| other.record.branch != name && other.record.backlog == *path) {
        let branch = other.record.branch.clone();
        let is_earlier_night = family(&branch) == family(&name) && branch < name;
        // What was never pushed does not go out with a pull request of another name.
        let may_be_told = other.record.is_pushed == settings.commits.opens_pull_request;
        let is_carried_on = carried_on == Some(&branch);
        if !is_carried_on {
            let is_gone = stock::tip_of(repository, settings, &branch).await?.is_none();
            let is_over = is_gone || (is_earlier_night && other.record.is_pushed && may_be_told);
            if !is_over || other.record.base != settings.commits.base || !(is_earlier_night || may_be_told) {
                continue;
            }
            let last = settings.commits.merged_head.as_ref().filter(|_| is_earlier_night);
            other.record.merged_up_to = last.cloned().or(other.record.merged_up_to);
            notes.extend(stock::take(repository, settings, &mut other, last).await?.sentences(&other.record));
        }
        let (record, other) = (&mut heir.record, other.record);
        record.take_notes(&other);
        if is_carried_on {
            // What a person has taken off that night's branch shows against this.
            record.tip = other.tip;
        }
        record.base_seen = other.base_seen.or(record.base_seen.take());
        record.earlier.extend(other.earlier.into_iter().chain([branch.clone()]));
        if is_earlier_night {
            (record.focus, record.is_focus_foreign, record.books) = (other.focus, other.is_focus_foreign, other.books);
            (record.base, record.followed) = (other.base, other.followed);
            record.merged_up_to = record.merged_up_to.take().or(other.merged_up_to);
        }
        names.push(branch);
    }
    let earlier = &mut heir.record.earlier;
    earlier.retain(|other| *other != name);
    earlier.drain(..earlier.len().saturating_sub(MOST_EARLIER));
    Ok(names)
}

/// Makes the branch from the remote's of that name, if git knows one. Says whether there is such a branch now.
pub async fn make_from_remote(repository: &Repository, remote: &str, name: &str) -> Result<bool> {
    if repository.find_tip(name).await?.is_some() {
        return Ok(true);
    }
    let shared = SharedBranch::new(repository, remote, name);
    let Some(pushed) = shared.fetched().await? else { return Ok(false) };
    make(repository, name, &pushed).await?;
    shared.note_shared(&pushed).map(|()| true)
}

async fn make(repository: &Repository, name: &str, start: &CommitId) -> Result<()> {
    // These are about an earlier branch of this name.
    files::remove(&branch::records_of(repository, name))?;
    repository.git.set_reference(&branch::reference(Some(name)), start).await.map_err(|error| {
        Halt::bad_input(format!("cannot make the branch {name}: {error:#}")).hint("choose another name").into()
    })
}
