//! How far `doctor` may go. A fresh clone is somebody else's code until the user has trusted it or run its config.

use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::check::Check;
use crate::commands::consent;
use crate::commands::options::Common;
use crate::config::Settings;

pub(super) enum Reach {
    Trusted,
    /// No program that the config names is started. The others start in an empty folder, since an agent CLI, cargo
    /// and Python each run what the settings in their folder name.
    Untrusted {
        empty_folder: TempDir,
        trust_command: String,
    },
}

impl Reach {
    pub fn of(common: &Common, settings: &Settings) -> Result<Self> {
        if consent::is_given(common, settings)? {
            return Ok(Self::Trusted);
        }
        let empty_folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        Ok(Self::Untrusted { empty_folder, trust_command: settings.command_line().command("trust", &[]) })
    }

    pub fn is_trusted(&self) -> bool {
        matches!(self, Self::Trusted)
    }

    /// Where programs are started.
    pub fn folder<'a>(&'a self, root: &'a Path) -> &'a Path {
        match self {
            Self::Trusted => root,
            Self::Untrusted { empty_folder, .. } => empty_folder.path(),
        }
    }

    /// Returns what stands in for a check that would start a program of the config's, unless that may be done.
    pub fn left_out(&self, name: &str) -> Option<Check> {
        let Self::Untrusted { trust_command, .. } = self else { return None };
        let detail = "not tried, since that would start what the config names, and you have not trusted or run it";
        let check = Check::noted(name, detail, format!("read the config, and then run `{trust_command}`"));
        Some(Check { is_left_out: true, ..check })
    }

    /// Adds to a failed check of an agent that the project's own settings for it were out of sight.
    pub fn explained(&self, mut check: Check) -> Check {
        if let (Self::Untrusted { trust_command, .. }, Some(fix)) = (self, &mut check.fix) {
            *fix += &format!("\nthe agent's settings in this project count only after `{trust_command}`");
        }
        check
    }
}
