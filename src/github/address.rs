//! The repository that an address names, and whether `gh` knows its host.

use std::path::Path;
use std::time::Duration;

use crate::formats::pattern;
use crate::host::process::Spec;
use crate::host::{Host, Queried, github_login};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// With none, it is `gh`'s default.
    pub host: Option<String>,
    /// This is `owner/name`.
    pub name: String,
    is_ssh: bool,
}

impl Address {
    /// Reads the address of a git remote, unless that is a folder.
    pub fn of_remote(text: &str) -> Option<Self> {
        let address = pattern!(
            r"(?x-u)^(?: (?<scheme>[a-z+]+):// (?:(?u:[^/])*@)? (?<host>\w[\w.-]*) (?::[0-9]*)? /
                       | (?:[\w.-]+@)? (?<alias>\w[\w.-]+) :/? )
                (?<name>[\w.-]+/[\w.-]+?) (?:\.git)? /? $"
        );
        let found = address.captures(text)?;
        let scheme = found.name("scheme").map_or("ssh", |scheme| scheme.as_str());
        let host = found.name("host").or(found.name("alias"))?.as_str().to_owned();
        (scheme != "file").then(|| Self {
            host: Some(host),
            name: found["name"].into(),
            is_ssh: scheme.contains("ssh"),
        })
    }

    /// Reads `[HOST/]OWNER/NAME` or a remote's address, as `GH_REPO` holds them.
    pub fn of_choice(text: &str) -> Option<Self> {
        let Some(found) = pattern!(r"(?-u)^(?:(\w[\w.-]*)/)?([\w.-]+/[\w.-]+)$").captures(text) else {
            return Self::of_remote(text);
        };
        Some(Self { host: found.get(1).map(|host| host.as_str().to_owned()), name: found[2].into(), is_ssh: false })
    }

    /// The same repository under the host's name for `gh`. The error is the host, if that is not known to be GitHub.
    ///
    /// `gh` sends `GH_ENTERPRISE_TOKEN` to any host that it is given. So a remote's counts only if the user has named it.
    pub async fn on_github(&self, host: &Host, directory: &Path) -> Result<Self, String> {
        let mut name = self.host.clone().unwrap_or_default();
        let mut known = known_name(host, directory, &name).await;
        // People with two accounts give the host an alias in ssh's config.
        if known.is_none()
            && self.is_ssh
            && let Some(config) = output_of(host, Spec::new("ssh", directory).args(["-G", &name])).await
            && let Some(real) = config.lines().find_map(|line| line.strip_prefix("hostname "))
        {
            name = real.to_owned();
            known = known_name(host, directory, real).await;
        }
        Ok(Self { host: Some(known.ok_or(name)?), name: self.name.clone(), is_ssh: false })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.host == other.host && self.name.eq_ignore_ascii_case(&other.name)
    }
}

async fn known_name(host: &Host, directory: &Path, name: &str) -> Option<String> {
    let name = name.to_lowercase();
    if let Some(own) = pattern!(r"(?:^|\.)(github\.com|github\.localhost|[\w-]+\.ghe\.com)$").captures(&name) {
        return Some(own[1].to_owned());
    }
    // GitHub Actions sets the second.
    let mut named = ["GH_HOST", "GITHUB_SERVER_URL"].into_iter().filter_map(|variable| std::env::var(variable).ok());
    if named.any(|value| value.trim_start_matches("https://").trim_end_matches('/').eq_ignore_ascii_case(&name)) {
        return Some(name);
    }
    let mut stored_login = Spec::new("gh", directory);
    stored_login.args(["auth", "token", "--hostname", &name]).needs_github_login = true;
    stored_login.env.extend(github_login::TOKEN_VARIABLES.map(|variable| (variable.to_owned(), None)));
    output_of(host, &mut stored_login).await.map(|_| name)
}

/// There is none if the program is missing, fails or hangs.
async fn output_of(host: &Host, spec: &mut Spec) -> Option<String> {
    spec.timeout = Some(TIMEOUT);
    let Queried::Answered(output) = host.query(&spec.locate().ok()?, spec).await.ok()? else { return None };
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remotes_address_names_its_host_and_repository() {
        for (text, is_ssh) in [
            ("https://example.com/a/b.c", false),
            ("https://me:p@ss@example.com:8443/a/b.c.git", false),
            ("git@example.com:a/b.c.git", true),
            ("example.com:/a/b.c", true),
            ("git+ssh://git@example.com:22/a/b.c.git/", true),
        ] {
            let wanted = Address { host: Some("example.com".into()), name: "a/b.c".into(), is_ssh };
            assert_eq!(Address::of_remote(text), Some(wanted), "{text}");
        }
        for other in ["/srv/a/b.git", "../a/b", "C:/a/b", "file:///a/b", "file://host/a/b", "-oProxyCommand:a/b"] {
            assert_eq!(Address::of_remote(other), None, "{other}");
        }
    }

    #[test]
    fn a_choice_may_name_its_host() {
        let read = |text| Address::of_choice(text).map(|address| (address.host.unwrap_or_default(), address.name));
        assert_eq!(read("a/b"), Some((String::new(), "a/b".into())));
        assert_eq!(read("example.com/a/b"), Some(("example.com".into(), "a/b".into())));
        assert_eq!(read("https://example.com/a/b.git"), Some(("example.com".into(), "a/b".into())));
        assert_eq!(read("b"), None);
    }
}
