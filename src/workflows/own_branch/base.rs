//! The branch that the loop's own follows, and how the two stand to each other.

use anyhow::Result;

use crate::config::Settings;
use crate::formats::plain_text::listed;
use crate::git::{Replayed, history, records};
use crate::kernel::session::repository::Repository;
use crate::model::branch_work::Standing;
use crate::model::halt::{Halt, HaltKind};
use crate::model::ids::CommitId;
use crate::record::BranchRecord;

pub struct Base {
    pub name: String,
    pub tip: CommitId,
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
        let remote = &settings.commits.remote;
        let mut references = [format!("heads/{name}"), format!("remotes/{remote}/{name}"), format!("remotes/{name}")];
        if is_shared(settings, record) {
            references.swap(0, 1);
        }
        for reference in references {
            if let Some(tip) = repository.git.resolve(&format!("refs/{reference}")).await? {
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
