//! The guard's hook, which an engine runs before each tool call.
//!
//! It has no terminal and no journal, so it leaves each objection in a mailbox folder for the loop.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

use super::guard::answer_to;
use super::guard::{POLL, SLACK};
use crate::formats::plain_text::{clip, listed};
use crate::guard::{self, CommandEffect, Effect};
use crate::host::links::real_path;
use crate::host::terminal;
use crate::store::values;

pub struct Hook {
    pub project: PathBuf,
    pub mailbox: PathBuf,
    pub is_attended: bool,
    pub allow: Vec<String>,
}

impl Hook {
    /// What to tell the agent, if the call must not run.
    pub fn judge(&self, call: &[u8]) -> Result<Option<String>> {
        let call: Value = serde_json::from_slice(call).context("the engine did not describe the call in JSON")?;
        let objection = self.objection_to(&call)?;
        Ok(objection.filter(|objection| !self.is_approved(objection)).map(|objection| refusal(&objection)))
    }

    /// Names what is wrong with a call, if anything is.
    pub(super) fn objection_to(&self, call: &Value) -> Result<Option<String>> {
        let tool = call["tool_name"].as_str().context("the engine did not name the tool")?;
        let directory = self.project.join(call["cwd"].as_str().unwrap_or_default());
        let environment: HashMap<String, String> = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let findings = guard::inspect(tool, &call["tool_input"], environment);
        let mut objections: Vec<(&str, String)> =
            findings.iter().filter_map(|it| Some((it.command.as_str(), self.objection(it, &directory)?))).collect();
        objections.dedup_by_key(|(command, _)| *command);
        let objection = listed(objections.iter().map(|(command, what)| format!("{what} (`{}`)", clip(command, 400))));
        Ok((!objections.is_empty()).then_some(objection))
    }

    fn objection(&self, finding: &CommandEffect, directory: &Path) -> Option<String> {
        if self.allow.iter().any(|entry| guard::matches(entry.trim(), &finding.command)) {
            return None;
        }
        let path = match &finding.effect {
            Effect::Destroys(what) => return Some((*what).to_owned()),
            Effect::Writes(path) => real_path(&directory.join(path)),
            Effect::Unlinks(path) => {
                let path = directory.join(path);
                // Removing a link does not touch what it leads to.
                match path.parent().zip(path.file_name()) {
                    Some((folder, name)) => real_path(folder).join(name),
                    None => real_path(&path),
                }
            }
        };
        (!self.may_write(&path)).then(|| format!("a write outside the project, to {}", path.display()))
    }

    fn may_write(&self, path: &Path) -> bool {
        let temporary = real_path(&std::env::temp_dir());
        // Agents write to /tmp whatever TMPDIR says. One that was set inside it is meant to narrow it.
        let usual = Some(real_path("/tmp".as_ref())).filter(|usual| !temporary.starts_with(usual));
        let is_allowed = |entry: &String| {
            let in_home = entry.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            let pattern = real_path(&in_home.unwrap_or_else(|| self.project.join(entry)));
            path.ancestors().any(|it| guard::matches(&pattern.to_string_lossy(), &it.to_string_lossy()))
        };
        [real_path(&self.project), temporary].iter().chain(&usual).any(|folder| path.starts_with(folder))
            || self.allow.iter().any(is_allowed)
    }

    fn is_approved(&self, objection: &str) -> bool {
        let name = format!("{}-{}.json", jiff::Timestamp::now().as_microsecond(), crate::host::random_tag());
        let path = self.mailbox.join(name);
        let began = Instant::now();
        let is_asked = values::save(&path, &objection).is_ok() && self.is_attended;
        while is_asked && began.elapsed() < terminal::BRIEFLY + SLACK {
            if let Ok(Some(is_allowed)) = values::load(&answer_to(&path)) {
                return is_allowed;
            }
            std::thread::sleep(POLL);
        }
        false
    }
}

/// Words an objection for the agent.
pub(super) fn refusal(objection: &str) -> String {
    format!(
        "agentic-loop's guard blocked {objection}. Nothing in this call was run. Do not look for another way \
         to do the same; carry on without it, or say in your reply that a person must do it or add it to `guard.allow`."
    )
}
