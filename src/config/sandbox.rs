//! The settings of the sandbox.

use std::path::PathBuf;

use super::file;
use super::overrides::Overrides;
use super::source::Source;
use crate::formats::pattern;
use crate::host::links::real_path;
use crate::host::sandbox::network::rules::{Origin, Rule};
use crate::model::halt::Halt;

#[derive(Clone, Debug)]
pub struct SandboxSettings {
    pub is_on: bool,
    /// Whether the config file itself says no, which lets tasks from GitHub run without it.
    pub is_declined: bool,
    pub write: Vec<PathBuf>,
    pub hide: Names,
    pub keep: Names,
    pub hosts: Hosts,
    pub gates_have_network: bool,
    pub wrapper: Vec<String>,
}

/// What `sandbox.hosts` says of the network.
#[derive(Clone, Debug, PartialEq)]
pub enum Hosts {
    /// It is closed when the run has words from GitHub.
    Unstated,
    /// It is closed, but for these and what the loop learns.
    Listed(Vec<Rule>),
    All,
}

/// A list of paths and variables. An entry such as `TOKEN` may be either, so it counts as both.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub paths: Vec<PathBuf>,
    pub variables: Vec<String>,
}

pub(super) fn resolve(
    file: &file::Sandbox,
    overrides: &Overrides,
    source: &Source<'_>,
) -> Result<SandboxSettings, Halt> {
    let write = paths("sandbox.write", &file.write, source)?;
    let root = real_path(source.root);
    if let Some(path) = write.iter().find(|path| **path == root || path.starts_with(root.join(".git"))) {
        let problem = format!("cannot hold {}, which the sandbox is there to protect", path.display());
        return Err(source.wrong("sandbox.write", &problem, "name the caches or folders that the work needs"));
    }
    if file.wrapper.first().is_some_and(|program| program.trim().is_empty()) {
        return Err(source.wrong("sandbox.wrapper", "has no program", "write it as [\"program\", \"argument\"]"));
    }
    if !file.wrapper.is_empty() && file.gate_network == Some(false) {
        let fix = "remove it, and turn the network off in the wrapper's own arguments";
        return Err(source.wrong("sandbox.gateNetwork", "cannot be false with `sandbox.wrapper`", fix));
    }
    Ok(SandboxSettings {
        is_on: overrides.sandbox.or(file.enabled).unwrap_or(!file.wrapper.is_empty()),
        is_declined: file.enabled == Some(false),
        write,
        hide: names("sandbox.hide", &file.hide, source)?,
        keep: names("sandbox.keep", &file.keep, source)?,
        hosts: hosts(file, source)?,
        gates_have_network: file.gate_network.unwrap_or(true),
        wrapper: file.wrapper.clone(),
    })
}

fn hosts(file: &file::Sandbox, source: &Source<'_>) -> Result<Hosts, Halt> {
    const KEY: &str = "sandbox.hosts";
    // With a wrapper, the network is that tool's matter.
    let unstated = if file.wrapper.is_empty() { Hosts::Unstated } else { Hosts::All };
    let Some(entries) = &file.hosts else { return Ok(unstated) };
    let (all, named): (Vec<&String>, Vec<&String>) = entries.iter().partition(|entry| entry.trim() == "*");
    let read = |entry: &String| {
        Rule::parse(entry, Origin::User).map_err(|fix| source.wrong(KEY, &format!("cannot hold {entry:?}"), fix))
    };
    let rules = named.into_iter().map(read).collect::<Result<_, _>>()?;
    if !all.is_empty() {
        return Ok(Hosts::All);
    }
    if !file.wrapper.is_empty() {
        let fix = "remove it, and close the network in the wrapper's own arguments";
        return Err(source.wrong(KEY, "cannot close the network with `sandbox.wrapper`", fix));
    }
    Ok(Hosts::Listed(rules))
}

fn names(key: &str, entries: &[String], source: &Source<'_>) -> Result<Names, Halt> {
    let is_variable = |entry: &&String| pattern!(r"^[\w*]+$").is_match(entry);
    let (variables, paths_only): (Vec<&String>, Vec<&String>) = entries.iter().partition(is_variable);
    if let Some(entry) = paths_only.iter().find(|entry| entry.contains('*')) {
        return Err(source.wrong(key, &format!("cannot hold \"{entry}\""), "name each file, or their folder"));
    }
    Ok(Names { paths: paths(key, entries, source)?, variables: variables.into_iter().cloned().collect() })
}

/// A path starts at the home folder with `~`, and otherwise at the repository's root.
fn paths(key: &str, entries: &[String], source: &Source<'_>) -> Result<Vec<PathBuf>, Halt> {
    let resolve = |entry: &String| {
        let in_home = entry.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let path = match in_home {
            Some(rest) => std::env::home_dir().map(|home| home.join(rest.trim_start_matches('/'))),
            None => {
                Some(source.root.join(entry)).filter(|_| !entry.trim().is_empty() && !entry.starts_with(['~', '$']))
            }
        };
        let path = path.map(|path| real_path(&path)).filter(|path| path.parent().is_some());
        let fix = "write a path that starts with ~/, with /, or at the repository's root";
        path.ok_or_else(|| source.wrong(key, &format!("cannot hold \"{entry}\""), fix))
    };
    entries.iter().map(resolve).collect()
}
