//! The shared branch on a remote. Nothing here forces a push.

use std::time::Duration;

use anyhow::{Result, bail};

use super::{Git, No, network};
use crate::host::process::End;
use crate::model::ids::CommitId;

const NETWORK_TIMEOUT: Option<Duration> = Some(Duration::from_secs(600));
/// The exit code of `git ls-remote --exit-code` when nothing matches.
const NO_SUCH_REF: i32 = 2;

pub enum Push {
    Accepted,
    /// This holds git's message. Only a fetch tells whether someone else was first.
    Refused(String),
}

impl Git {
    pub async fn has_remote(&self, remote: &str) -> Result<bool> {
        Ok(self.ask(&["remote", "get-url", "--", remote], No::Saying(&["No such remote"])).await?.is_some())
    }

    /// The remote's address as the config spells it.
    pub async fn address_of(&self, remote: &str) -> Result<Option<String>> {
        self.ask(&["config", "--get", &format!("remote.{remote}.url")], No::Quietly).await
    }

    /// The local branches, and those that were fetched from `remote`, each as its name and its tip.
    pub async fn branches_here_and_on(&self, remote: &str) -> Result<Vec<(String, CommitId)>> {
        let mut branches = Vec::new();
        for prefix in ["refs/heads/".to_owned(), format!("refs/remotes/{remote}/")] {
            let listing = self.read(&["for-each-ref", "--format=%(refname) %(objectname)", &prefix]).await?;
            let found = listing.lines().filter_map(|line| line.strip_prefix(&prefix)?.split_once(' '));
            branches.extend(found.map(|(name, tip)| (name.to_owned(), CommitId::new(tip))));
        }
        Ok(branches)
    }

    /// Returns the remote's tip of `branch`, or `None` while the remote has no such branch.
    pub async fn fetch(&self, remote: &str, branch: &str) -> Result<Option<CommitId>> {
        let tracking = format!("refs/remotes/{remote}/{branch}");
        let mapping = format!("+refs/heads/{branch}:{tracking}");
        let connected = network::connect(self).await?;
        let fetched = connected
            .git
            .supervise(&["fetch", "--quiet", "--no-tags", "--", remote, &mapping], None, NETWORK_TIMEOUT)
            .await?;
        if fetched.end.succeeded() {
            return Ok(self.resolve(&tracking).await?.map(CommitId::new));
        }
        // A failed fetch does not say whether the branch is missing or the remote is out of reach.
        let probe = ["ls-remote", "--exit-code", "--heads", "--", remote, branch];
        if connected.git.supervise(&probe, None, NETWORK_TIMEOUT).await?.end == End::Exited(NO_SUCH_REF) {
            return Ok(None);
        }
        bail!("cannot fetch {branch} from {remote}: {}", fetched.output.trim())
    }

    pub async fn push(&self, remote: &str, commit: &CommitId, branch: &str) -> Result<Push> {
        let mapping = format!("{commit}:refs/heads/{branch}");
        if let Err(error) = super::lfs::push(self, remote, commit).await {
            return if error.is::<crate::model::halt::Halt>() {
                Err(error)
            } else {
                Ok(Push::Refused(error.to_string()))
            };
        }
        let connected = network::connect(self).await?;
        let pushed = connected
            .git
            .supervise(&["push", "--quiet", "--no-follow-tags", "--", remote, &mapping], None, NETWORK_TIMEOUT)
            .await?;
        Ok(if pushed.end.succeeded() { Push::Accepted } else { Push::Refused(pushed.output) })
    }
}
