//! Which repository on GitHub a clone's issues come from, and which one gets its pull requests.
//!
//! `gh` takes any remote called `upstream` for the project, also in a private copy. Here the remote that is pushed to
//! comes first, and another repository counts only if GitHub says that the two are forks of one project.

use anyhow::Result;

use crate::config::Settings;
use crate::formats::pattern;
use crate::formats::plain_text::one_line;
use crate::github::{Address, Client, GitHub};
use crate::kernel::checkout::base::BaseRemote;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;

/// `gh` prefers the remotes of these names, in this order.
const USUAL_REMOTES: [&str; 3] = ["upstream", "github", "origin"];

pub(super) struct Found {
    pub github: GitHub,
    /// Where the base is, unless the remote that is pushed to has it.
    pub upstream: Option<BaseRemote>,
    /// Why it is not the repository that the user may expect.
    pub remark: Option<String>,
}

/// A remote that is on GitHub.
struct Place {
    remote: String,
    address: Address,
    /// The address as git has it.
    text: String,
}

#[derive(Default)]
struct Remotes {
    has_the_remote: bool,
    pushed_to: Option<Place>,
    /// The host that is pushed to, if `gh` does not know it.
    unknown_host: Option<String>,
    /// They are in `gh`'s order.
    fetched_from: Vec<Place>,
    /// What `GH_REPO` names.
    named: Option<Address>,
    /// What `gh repo set-default` has chosen.
    default: Option<Address>,
}

impl Remotes {
    async fn read(repository: &Repository, settings: &Settings) -> Result<Self> {
        let mut all = repository.git.remotes().await?;
        all.sort_by_key(|remote| USUAL_REMOTES.iter().position(|name| *name == remote.name).unwrap_or(usize::MAX));
        let mut remotes = Self::default();
        for remote in &all {
            if remote.name == settings.commits.remote {
                remotes.has_the_remote = true;
                match locate(repository, &remote.name, &remote.pushes_to).await {
                    Ok(place) => remotes.pushed_to = Some(place),
                    Err(host) => remotes.unknown_host = host,
                }
            }
            let Ok(place) = locate(repository, &remote.name, &remote.fetches_from).await else { continue };
            if let Some(chosen) = remote.gh_default.as_deref().filter(|_| remotes.default.is_none()) {
                let mut default = place.address.clone();
                default.name = Address::of_choice(chosen).map_or(default.name, |other| other.name);
                remotes.default = Some(default);
            }
            remotes.fetched_from.push(place);
        }
        if let Some(text) = std::env::var("GH_REPO").ok().filter(|text| !text.is_empty()) {
            let wrong = || Halt::bad_input(format!("GH_REPO is {}", one_line(&text))).hint("set it to OWNER/NAME");
            let mut named = Address::of_choice(&text).ok_or_else(wrong)?;
            named.host = named.host.map(|host| host.to_lowercase()).or_else(|| {
                let own = remotes.pushed_to.as_ref().and_then(|place| place.address.host.clone());
                std::env::var("GH_HOST").ok().filter(|host| !host.is_empty()).or(own)
            });
            remotes.named = Some(named);
        }
        Ok(remotes)
    }

    fn chosen(&self) -> Option<&Address> {
        self.named.as_ref().or(self.default.as_ref())
    }

    /// `home` is the remote that is pushed to.
    async fn project_of(&self, home: &Place, client: Client) -> Result<Found> {
        let github = GitHub::at(client, &home.address).await?;
        let own = &github.repository;
        let usual = self.fetched_from.first().filter(|place| USUAL_REMOTES.contains(&place.remote.as_str()));
        let wish = self.chosen().or(usual.map(|place| &place.address)).filter(|wish| !wish.is_same(&home.address));
        let Some(wish) = wish else {
            let remark = own.parent.as_ref().filter(|_| self.chosen().is_none()).map(|parent| {
                let (own, parent) = (&own.full_name, &parent.full_name);
                format!("the pull request stays in {own}; to send it to {parent}, add that as the remote upstream")
            });
            return Ok(Found { github, upstream: None, remark });
        };
        let may_be_related = wish.host == home.address.host && (own.parent.is_some() || self.chosen().is_some());
        let other = if may_be_related { github.neighbour(&wish.name).await? } else { None };
        Ok(match other {
            // One of the two addresses is from before a renaming.
            Some(other) if other.full_name == own.full_name => Found { github, upstream: None, remark: None },
            Some(other) if own.is_fork_of(&other) || (self.chosen().is_some() && own.is_related_to(&other)) => {
                let upstream = match self.fetched_from.iter().find(|place| place.address.is_same(wish)) {
                    Some(place) => BaseRemote::named(&place.remote),
                    None => BaseRemote::at(address_beside(&home.text, &home.address.name, &other.full_name)),
                };
                Found { github: github.into_fork_of(other), upstream: Some(upstream), remark: None }
            }
            _ => {
                let remark = format!("the pull request stays in {}, which is no fork of {}", own.full_name, wish.name);
                Found { github, upstream: None, remark: Some(remark) }
            }
        })
    }

    fn not_on_github(&self, remote: &str, problem: &str) -> Halt {
        match &self.unknown_host {
            Some(host) => Halt::needs_person(format!("gh is not logged in to {host}, where the remote {remote} is"))
                .hint(format!(
                    "run `gh auth login --hostname {host}` or set GH_HOST; if that is not GitHub, set `git.remote`"
                )),
            None => {
                Halt::bad_input(problem).hint("name a remote on GitHub in `git.remote`, or set GH_REPO to OWNER/NAME")
            }
        }
    }
}

/// The error is the remote's host, unless it is a folder.
async fn locate(repository: &Repository, remote: &str, addresses: &[String]) -> Result<Place, Option<String>> {
    let mut unknown_host = None;
    for text in addresses {
        let Some(written) = Address::of_remote(text) else { continue };
        match written.on_github(&repository.host, &repository.layout.root).await {
            Ok(address) => return Ok(Place { remote: remote.to_owned(), address, text: text.clone() }),
            Err(host) => unknown_host = unknown_host.or(Some(host)),
        }
    }
    Err(unknown_host)
}

/// The address of the repository `other`, by the same way as that of `own`, and without a password.
fn address_beside(address: &str, own: &str, other: &str) -> String {
    let (start, end) = address.rsplit_once(own).unwrap_or((address, ""));
    format!("{}{other}{end}", pattern!("^(https?://)[^/]*@").replace(start, "$1"))
}

pub(super) async fn pull_requests(repository: &Repository, settings: &Settings, client: Client) -> Result<Found> {
    let (remotes, remote) = (Remotes::read(repository, settings).await?, &settings.commits.remote);
    if !remotes.has_the_remote {
        let halt = Halt::bad_input(format!("there is no git remote named {remote} to push to"));
        return Err(halt.hint("add it with `git remote add`, or correct `git.remote`").into());
    }
    match (&remotes.pushed_to, &remotes.named) {
        (Some(home), _) => remotes.project_of(home, client).await,
        // The remote may be a proxy or a mirror of it.
        (None, Some(named)) => Ok(Found { github: GitHub::at(client, named).await?, upstream: None, remark: None }),
        (None, None) => Err(remotes.not_on_github(remote, &format!("the remote {remote} is not on GitHub")).into()),
    }
}

/// The user may choose any repository for its issues, since it is only read.
pub async fn issues(repository: &Repository, settings: &Settings, client: Client) -> Result<GitHub> {
    let remotes = Remotes::read(repository, settings).await?;
    if let Some(home) = remotes.pushed_to.as_ref().filter(|_| remotes.chosen().is_none()) {
        let mut github = remotes.project_of(home, client).await?.github;
        // Those who may write to a fork have no say in the project's issues.
        github.fork = None;
        return Ok(github);
    }
    // Nothing shows that a remote called `upstream` is this project, if it is pushed to a place outside GitHub.
    let mirror = remotes.fetched_from.iter().find(|place| place.remote != "upstream" || !remotes.has_the_remote);
    let Some(address) = remotes.chosen().or(mirror.map(|place| &place.address)) else {
        let problem = "gh finds no GitHub repository among this project's remotes";
        return Err(remotes.not_on_github(&settings.commits.remote, problem).into());
    };
    GitHub::at(client, address).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_upstream_is_reached_as_the_fork_is_but_without_its_password() {
        assert_eq!(address_beside("git@work:me/notes.git", "me/notes", "acme/n"), "git@work:acme/n.git");
        assert_eq!(address_beside("https://x:key@a.test/me/notes", "me/notes", "acme/n"), "https://a.test/acme/n");
    }
}
