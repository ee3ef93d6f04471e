//! Hosts, and the rules that admit them. Nothing here touches the network.

use std::net::IpAddr;

use crate::formats::pattern;

pub const LOCALHOST: &str = "localhost";
const WEB_PORTS: [u16; 2] = [80, 443];
/// Only root can listen on a lower port, and inside nobody has that right.
const LOWEST_LOCAL_PORT: u16 = 1024;
const LONGEST_NAME: usize = 253;

/// What a command asks to be connected to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    /// A name in lower case, or an address without brackets.
    pub name: String,
    pub port: u16,
}

impl Destination {
    pub fn new(name: &str, port: u16) -> Option<Self> {
        Some(Self { name: plain_name(name)?, port }).filter(|_| port > 0)
    }

    /// The host of each web address in the text.
    pub fn all_in(text: &str) -> Vec<Self> {
        let address =
            pattern!(r#"(?i-u)(?:http|ws)(s?)\\?://(?:[\w.~%!$&*+=:-]*@)?([\w.-]+|\[[0-9a-f:]+\])(?::(\d+))?"#);
        let read = |found: regex::Captures<'_>| {
            let usual = if found[1].is_empty() { 80 } else { 443 };
            Self::new(&found[2], found.get(3).map_or(Some(usual), |port| port.as_str().parse().ok())?)
        };
        address.captures_iter(text).filter_map(read).collect()
    }

    pub fn is_localhost(&self) -> bool {
        self.name == LOCALHOST
    }

    /// Its name and port, as in a URL.
    pub fn authority(&self) -> String {
        format!("{}:{}", self.host(), self.port)
    }

    /// How `sandbox.hosts` would list it.
    pub fn entry(&self) -> String {
        if WEB_PORTS.contains(&self.port) && !self.is_localhost() { self.host() } else { self.authority() }
    }

    fn host(&self) -> String {
        if self.name.contains(':') { format!("[{}]", self.name) } else { self.name.clone() }
    }
}

/// One spelling for each host. There is none if the text names no host.
fn plain_name(text: &str) -> Option<String> {
    let text = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let in_brackets = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    match in_brackets.unwrap_or(&text).parse::<IpAddr>().map(|address| address.to_canonical().to_string()) {
        Ok(address) if ["127.0.0.1", "0.0.0.0", "::1"].contains(&address.as_str()) => Some(LOCALHOST.into()),
        Ok(address) => Some(address),
        Err(_) => {
            let is_name = text.len() <= LONGEST_NAME && pattern!(r"^[a-z0-9_-]+(?:\.[a-z0-9_-]+)*$").is_match(&text);
            is_name.then_some(text)
        }
    }
}

/// Who has named a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A project's file, a CLI's code or a wildcard. Such a name must lead to a public address.
    Elsewhere,
    /// The user's own settings, which may name this machine or one on a private network.
    User,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    /// It may begin with `*.`, or hold `{region}`.
    name: String,
    /// With none, it admits the two ports of the web.
    port: Option<u16>,
    origin: Origin,
}

impl Rule {
    /// Reads an entry of `sandbox.hosts`. The error says how to mend it.
    pub fn parse(entry: &str, origin: Origin) -> Result<Self, &'static str> {
        const FORMS: &str = r#"write a host as "example.com", "*.example.com" or "localhost:5432", or "*" for all"#;
        let entry = entry.trim();
        let parts = pattern!(r"^(\*\.)?([^:/\[]+|\[[^\]]+\])(?::([0-9]+))?$").captures(entry).ok_or(FORMS)?;
        let name =
            plain_name(&parts[2]).ok_or(if entry.is_ascii() { FORMS } else { "write the name in its xn-- form" })?;
        let port = parts.get(3).map(|port| port.as_str().parse().ok().filter(|port| *port > 0));
        let port = port.map(|port| port.ok_or("a port is a number from 1 to 65535")).transpose()?;
        if parts.get(1).is_some() {
            return Ok(Self { name: format!("*.{name}"), port, origin: Origin::Elsewhere });
        }
        if name == LOCALHOST && port.is_none_or(|port| port < LOWEST_LOCAL_PORT) {
            return Err(r#"name a port of this machine from 1024 on, as in "localhost:5432""#);
        }
        Ok(Self { name, port, origin })
    }

    /// There is none for a port of this machine that no entry could list.
    pub fn of(destination: &Destination, origin: Origin) -> Option<Self> {
        Self::parse(&destination.entry(), origin).ok()
    }

    /// For a name in the loop's own lists.
    pub fn built_in(name: &str) -> Self {
        Self { name: name.to_ascii_lowercase(), port: None, origin: Origin::Elsewhere }
    }

    fn matches(&self, Destination { name, port }: &Destination) -> bool {
        let is_named = if let Some(domain) = self.name.strip_prefix('*') {
            name.ends_with(domain)
        } else if let Some((before, after)) = self.name.split_once("{region}") {
            // Any other word there could be a service in which anyone may make a name, such as `s3`.
            let region = name.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
            region.is_some_and(|region| pattern!(r"^[a-z]+(?:-[a-z]+)+-?[0-9]+$").is_match(region))
        } else {
            *name == self.name
        };
        is_named && self.port.map_or(WEB_PORTS.contains(port), |own| own == *port)
    }

    /// The port of this machine that it makes appear inside.
    pub(super) fn local_port(&self) -> Option<u16> {
        self.port.filter(|_| self.name == LOCALHOST && self.origin == Origin::User)
    }
}

/// Who has named the destination, if any of the rules admits it.
pub(super) fn admission<'a>(rules: impl IntoIterator<Item = &'a Rule>, to: &Destination) -> Option<Origin> {
    rules.into_iter().filter(|rule| rule.matches(to)).map(|rule| rule.origin).max()
}

/// Whether the address is in a range of the public internet.
pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_reserved = matches!(address.octets(), [0 | 224..=255, ..] | [100, 64..128, ..] | [192, 0, 0, _]);
            !(is_reserved || address.is_loopback() || address.is_private() || address.is_link_local())
        }
        IpAddr::V6(address) => match address.segments() {
            // These two carry an IPv4 address: NAT64 and 6to4.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(IpAddr::V4(((u32::from(high) << 16) | u32::from(low)).into()))
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(rule: &Rule, authority: &str) -> bool {
        let (name, port) = authority.rsplit_once(':').unwrap();
        rule.matches(&Destination::new(name, port.parse().unwrap()).unwrap())
    }

    #[test]
    fn an_entry_admits_what_it_names_and_nothing_that_looks_like_it() {
        for (entry, admitted, refused) in [
            ("example.com", "EXAMPLE.com.:443 example.com:80", "a.example.com:443 example.com:22 myexample.com:443"),
            (" Example.COM. ", "example.com:443", "example.com.a.test:443"),
            ("*.example.com", "a.example.com:443 a.b.example.com:80", "example.com:443 myexample.com:443"),
            ("example.com:8443", "example.com:8443", "example.com:443"),
            ("127.0.0.1:5432", "localhost:5432 [::1]:5432 [::ffff:127.0.0.1]:5432", "localhost:5433"),
            ("[2001:DB8::1]", "[2001:db8:0::1]:443", "[2001:db8::2]:443"),
        ] {
            let rule = Rule::parse(entry, Origin::User).unwrap();
            assert!(admitted.split(' ').all(|it| admits(&rule, it)), "{entry}");
            assert!(!refused.split(' ').any(|it| admits(&rule, it)), "{entry}");
        }
    }

    #[test]
    fn what_is_no_entry_is_an_error() {
        let entries = "|https://a.test|a.test/path|a b|a..test|*a.test|a.*.test|a.test:0|a.test:70000|a.test:|localhost|\
                       localhost:80|bücher.test|me@a.test|::1";
        for entry in entries.split('|') {
            assert!(Rule::parse(entry, Origin::User).is_err(), "{entry}");
        }
    }

    #[test]
    fn a_wildcard_does_not_vouch_for_a_private_address() {
        let rules = ["*.a.test", "db.a.test"].map(|entry| Rule::parse(entry, Origin::User).unwrap());
        let origin = |name| admission(&rules, &Destination::new(name, 443).unwrap());
        assert_eq!(
            ["db.a.test", "x.a.test", "b.test"].map(origin),
            [Some(Origin::User), Some(Origin::Elsewhere), None]
        );
    }

    #[test]
    fn only_a_region_stands_for_one() {
        let rule = Rule::built_in("models.{region}.cloud.test");
        let has = |word: &str| admits(&rule, &format!("models.{word}.cloud.test:443"));
        assert!(["us-east-1", "us-gov-west-1", "europe-west4"].into_iter().all(has));
        assert!(!["s3", "s3-us-west-2", "s3.us-east-1"].into_iter().any(has));
    }

    #[test]
    fn addresses_are_found_in_what_tools_print() {
        let text = r#"registry = "sparse+https://me:p%40ss@A.test/index/" http://b.test:8080,direct https\://c.test/x
            http://127.0.0.1:4873 https://${HOST}/ ssh://git@d.test "https://e.test","me@f.test""#;
        let entries = Vec::from_iter(Destination::all_in(text).iter().map(Destination::entry));
        assert_eq!(entries, ["a.test", "b.test:8080", "c.test", "localhost:4873", "e.test"]);
    }

    #[test]
    fn private_ranges_are_not_public_in_any_spelling() {
        let private = "0.0.0.0 127.0.0.2 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 :: ::1 \
                       fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
        for (addresses, expected) in [(private, false), ("203.0.113.7 172.32.0.1 2001:db8::1 64:ff9b::cb00:7107", true)]
        {
            for address in addresses.split(' ') {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
