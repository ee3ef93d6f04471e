//! The branch that the loop's own follows, and how the two stand to each other.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::Settings;
use crate::formats::plain_text::listed;
use crate::git::{Git, Replayed, history, records};
use crate::kernel::session::repository::Repository;
use crate::model::branch_work::Standing;
use crate::model::halt::{Halt, HaltKind};
use crate::model::ids::CommitId;
use crate::record::BranchRecord;
use crate::store::{files, values};

pub struct Base {
    pub name: String,
    pub tip: CommitId,
}

/// Where a base is fetched from.
///
/// A fork's copy of the base is not kept up to date, so a pull request from a fork follows the repository that it is for.
/// A run with `--pr` notes that one, and the commands that do not ask GitHub go by the note.
#[derive(Clone, Serialize, Deserialize)]
pub struct BaseRemote {
    /// The name of a remote, or an address.
    pub source: String,
    /// The refs below this hold its branches.
    prefix: String,
}

impl BaseRemote {
    pub fn named(remote: &str) -> Self {
        Self { source: remote.to_owned(), prefix: format!("refs/remotes/{remote}") }
    }

    pub fn at(address: String) -> Self {
        Self { source: address, prefix: "refs/agentic-loop-upstream".into() }
    }

    pub fn of_pull_requests(repository: &Repository, settings: &Settings) -> Result<Self> {
        Ok(values::load(&Self::file(repository))?.unwrap_or_else(|| Self::named(&settings.commits.remote)))
    }

    pub fn of(repository: &Repository, settings: &Settings, record: &BranchRecord) -> Result<Self> {
        let is_this_runs = settings.commits.branch.as_ref() == Some(&record.branch);
        if record.is_pushed || (is_this_runs && settings.commits.opens_pull_request) {
            Self::of_pull_requests(repository, settings)
        } else {
            Ok(Self::named(&settings.commits.remote))
        }
    }

    /// With no `upstream`, pull requests are for the remote that gets their branches.
    pub fn note(repository: &Repository, upstream: Option<&Self>) -> Result<()> {
        match upstream {
            Some(upstream) => values::save(&Self::file(repository), upstream),
            None => files::remove(&Self::file(repository)),
        }
    }

    fn file(repository: &Repository) -> PathBuf {
        repository.store.tree.join("upstream.json")
    }

    fn reference(&self, branch: &str) -> String {
        format!("{}/{branch}", self.prefix)
    }

    pub async fn fetch(&self, git: &Git, branch: &str) -> Result<()> {
        git.fetch_into(&self.source, branch, &self.reference(branch)).await.map(drop)
    }

    /// The commit that a branch was on when it was last fetched.
    pub async fn tip(&self, git: &Git, branch: &str) -> Result<Option<CommitId>> {
        Ok(git.resolve(&self.reference(branch)).await?.map(CommitId::new))
    }
}

/// Whether the branch follows the remote's base, so that the user's unpushed commits never go out with it.
pub fn is_shared(settings: &Settings, record: &BranchRecord) -> bool {
    let is_this_runs = settings.commits.branch.as_ref() == Some(&record.branch);
    record.is_pushed || (is_this_runs && (settings.commits.opens_pull_request || settings.commits.push_to.is_some()))
}

impl Base {
    /// The base as it was last fetched. There is none if it has been deleted.
    pub async fn find(repository: &Repository, settings: &Settings, record: &BranchRecord) -> Result<Option<Self>> {
        let Some(name) = &record.base else {
            return Ok(Some(Self { name: "HEAD".into(), tip: repository.head().await? }));
        };
        if !repository.git.is_branch_name(name).await? {
            return Ok(None);
        }
        let fetched = BaseRemote::of(repository, settings, record)?.reference(name);
        let mut references = [format!("refs/heads/{name}"), fetched, format!("refs/remotes/{name}")];
        if is_shared(settings, record) {
            references.swap(0, 1);
        }
        for reference in references {
            if let Some(tip) = repository.git.resolve(&reference).await? {
                return Ok(Some(Self { name: name.clone(), tip: CommitId::new(tip) }));
            }
        }
        Ok(None)
    }

    pub async fn of(repository: &Repository, settings: &Settings, record: &BranchRecord) -> Result<Self> {
        Self::find(repository, settings, record).await?.ok_or_else(|| {
            let name = record.base.as_deref().unwrap_or_default();
            Halt::bad_input(format!("there is no branch {name} for {} to follow", record.branch))
                .hint("name its base with --base")
                .into()
        })
    }
}

/// How the run's own branch stands to its base, by git's own merge.
pub async fn standing(repository: &Repository, settings: &Settings) -> Result<Option<Standing>> {
    let (git, Some(name)) = (&repository.git, &settings.commits.branch) else { return Ok(None) };
    let Some((stored, tip)) = records::load(git, name).await?.zip(repository.find_tip(name).await?) else {
        return Ok(None);
    };
    let Some(base) = Base::find(repository, settings, &stored.record).await? else { return Ok(None) };
    let behind = git.commits_in(&format!("{tip}..{}", base.tip)).await?.len();
    let fork = history::merge_base(git, &tip, &base.tip).await?;
    let mut conflicts = Vec::new();
    if let Some(fork) = fork.as_ref().filter(|_| behind > 0) {
        // Git does not join lists.
        let (Replayed::Clean { joined: paths, .. } | Replayed::Conflicted(paths)) =
            git.replay(&fork.tree(), &tip.tree(), &base.tip.tree(), &[]).await?;
        conflicts = paths;
    }
    Ok(Some(Standing { name: base.name, behind, conflicts, has_work: fork != Some(tip) }))
}

/// How a run that came to `result` ends, if its branch stands so.
pub fn ending(result: Result<String>, branch: &str, standing: &Standing) -> Result<String> {
    let earlier = result.as_ref().err().map(Halt::of);
    let says_so =
        |halt: &Halt| halt.kind == HaltKind::NeedsPerson && halt.message.contains(&listed(&standing.conflicts));
    if standing.conflicts.is_empty() || earlier.as_ref().is_some_and(says_so) {
        return result;
    }
    let earlier = earlier.map_or(String::new(), |halt| format!("; {}", halt.message));
    let message = format!("{branch} conflicts with {} in {}{earlier}", standing.name, listed(&standing.conflicts));
    Err(Halt::needs_person(message).hint("run the same command again, which has the fixer merge them").into())
}
