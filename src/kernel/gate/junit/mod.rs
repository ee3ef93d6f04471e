//! The JUnit report that `gates.report` names: one file, or a folder of them. `unnamed` finds those that need no setting.

pub mod unnamed;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use crate::git::Git;
use crate::proof::test_results::{TestResults, from_junit};
use crate::store::files;

/// Removes the last run's report, which must not pass for the next one's.
pub fn clear(git: &Git, report: &str) -> Result<()> {
    for (file, _) in reports_at(git, report)? {
        files::remove(&file)?;
    }
    Ok(())
}

pub fn read(git: &Git, report: &str) -> Result<TestResults> {
    let mut all: Option<TestResults> = None;
    for (file, text) in reports_at(git, report)? {
        let name = file.file_name().unwrap_or_default().display();
        all.get_or_insert_default().add(from_junit(&text).map_err(|problem| anyhow!("{name}: {problem}"))?);
    }
    all.context("the gate wrote no JUnit XML there")
}

/// Each report with its text. A mistaken setting may name other files, and those are left alone.
fn reports_at(git: &Git, report: &str) -> Result<Vec<(PathBuf, String)>> {
    let path = git.file(report);
    let mut candidates = files::children(&path);
    candidates.retain(|file| !file.is_symlink() && file.extension().is_some_and(|extension| extension == "xml"));
    candidates.push(path);
    let mut reports = Vec::new();
    for file in candidates.into_iter().filter(|file| file.is_file()) {
        let text = String::from_utf8_lossy(&files::read_optional(&file)?.unwrap_or_default()).into_owned();
        if text.trim_start_matches(['\u{feff}', ' ', '\r', '\n']).starts_with('<') && text.contains("<testsuite") {
            reports.push((file, text));
        }
    }
    Ok(reports)
}
