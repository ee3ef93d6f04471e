//! Records on a remote. A clone merges the remote's record into its own, and replaces only the one that it has merged.

use anyhow::Result;

use super::handle::Git;
use super::records::{self, HERE, Stored};
use super::remote::Push;
use crate::model::ids::CommitId;
use crate::record::{BranchRecord, family};

/// Other clones may push their records this often while ours is on its way.
const MOST_RACES: u32 = 5;

/// A branch that goes to the remote together with its record.
#[derive(Clone, Copy)]
pub struct BranchPush<'a> {
    pub commit: &'a CommitId,
    /// The commit that the remote's branch must be on. With one, the push need not be a fast-forward.
    pub replaces: Option<&'a CommitId>,
}

impl BranchPush<'_> {
    /// The options and the mappings for `git push`.
    fn arguments(self, branch: &str) -> (Vec<String>, Vec<String>) {
        let reference = format!("refs/heads/{branch}");
        let options = Vec::from_iter(self.replaces.map(|old| lease(&reference, Some(old))));
        (options, vec![format!("{}:{reference}", self.commit)])
    }
}

/// With no `id`, the remote must lack the ref.
fn lease(reference: &str, id: Option<&CommitId>) -> String {
    format!("--force-with-lease={reference}:{}", id.map_or("", |id| id))
}

fn prefix(remote: &str) -> String {
    format!("refs/agentic-loop-fetched/{remote}/")
}

/// The name under which the remote's record of a branch is kept here.
fn tracking(remote: &str, branch: &str) -> String {
    records::reference(branch).replacen(HERE, &prefix(remote), 1)
}

pub async fn fetch(git: &Git, remote: &str) -> Result<()> {
    git.fetch_mapping(remote, &format!("+{HERE}*:{}*", prefix(remote))).await
}

/// The records that the remote had at the last fetch, as far as they may be believed.
pub async fn fetched(git: &Git, remote: &str, backlog: &str) -> Result<Vec<BranchRecord>> {
    let mut found = Vec::new();
    for (reference, id) in git.references_under(&prefix(remote)).await? {
        let Some(record) = records::decode(git, &reference, &id).await? else { continue };
        if tracking(remote, &record.branch) == reference && git.is_branch_name(&record.branch).await? {
            found.push(record.distrusted(backlog));
        }
    }
    Ok(found)
}

/// Merges the fetched records of this branch, and of other nights of its family, into this clone's.
pub async fn take_in(git: &Git, remote: &str, branch: &str, backlog: &str) -> Result<()> {
    let ours = records::all(git).await?;
    for theirs in fetched(git, remote, backlog).await?.into_iter().filter(|it| family(&it.branch) == family(branch)) {
        let is_its_heir = |stored: &&Stored| stored.record.earlier.contains(&theirs.branch);
        let own = ours.iter().find(|stored| stored.record.branch == theirs.branch).or(ours.iter().find(is_its_heir));
        let mut stored = own.cloned().unwrap_or_else(|| Stored::new(theirs.clone()));
        stored.record.take_in(&theirs);
        stored.save(git).await?;
    }
    Ok(())
}

/// Pushes a branch's record, and with it the branch if one is given: both or neither.
pub async fn push(git: &Git, remote: &str, branch: &str, work: Option<BranchPush<'_>>) -> Result<Push> {
    let mut races = 0;
    loop {
        let Some(mut stored) = records::load(git, branch).await? else { return Ok(Push::Accepted) };
        let known = git.references_under(&prefix(remote)).await?;
        let Push::Refused(output) = push_once(git, remote, &stored.record, work, &known).await? else {
            stored.record.is_pushed = true;
            return stored.save(git).await.map(|()| Push::Accepted);
        };
        races += 1;
        let is_behind = fetch(git, remote).await.is_ok() && git.references_under(&prefix(remote)).await? != known;
        if !is_behind || races > MOST_RACES {
            return Ok(Push::Refused(output));
        }
        take_in(git, remote, branch, &stored.record.backlog).await?;
    }
}

pub async fn push_alone(git: &Git, remote: &str, branch: &str, work: BranchPush<'_>) -> Result<Push> {
    let (options, mappings) = work.arguments(branch);
    git.push_mappings(remote, Some(work.commit), &options, &mappings).await
}

async fn push_once(
    git: &Git,
    remote: &str,
    record: &BranchRecord,
    work: Option<BranchPush<'_>>,
    known: &[(String, CommitId)],
) -> Result<Push> {
    let branch = &record.branch;
    let known_id = |branch: &str| known.iter().find(|(name, _)| *name == tracking(remote, branch)).map(|(_, id)| id);
    // A record takes its parent along, so one that goes alone gets a parent that the remote has.
    let base = record.base.as_deref().unwrap_or("HEAD");
    let mut tip = work.map(|work| work.commit.clone());
    for name in [
        format!("refs/remotes/{remote}/{branch}"),
        format!("refs/remotes/{remote}/{base}"),
        format!("{}^", tracking(remote, branch)),
    ] {
        if tip.is_none() {
            tip = git.resolve(&name).await?.map(CommitId::new);
        }
    }
    let Some(tip) = tip else { return Ok(Push::Refused(format!("{remote} has neither {branch} nor {base}"))) };
    let id = records::encode(git, &BranchRecord { tip, ..record.clone() }).await?;

    let (mut options, mut mappings) = work.map(|work| work.arguments(branch)).unwrap_or_default();
    options.push("--atomic".to_owned());
    options.push(lease(&records::reference(branch), known_id(branch)));
    mappings.push(format!("{id}:{}", records::reference(branch)));
    let superseded: Vec<&String> = record.earlier.iter().filter(|name| known_id(name).is_some()).collect();
    for name in &superseded {
        options.push(lease(&records::reference(name), known_id(name)));
        mappings.push(format!(":{}", records::reference(name)));
    }
    let pushed = git.push_mappings(remote, work.map(|work| work.commit), &options, &mappings).await?;
    if let Push::Accepted = pushed {
        git.set_reference(&tracking(remote, branch), &id).await?;
        for name in superseded {
            git.delete_reference(&tracking(remote, name)).await?;
        }
    }
    Ok(pushed)
}
