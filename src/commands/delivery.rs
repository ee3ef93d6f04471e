//! The flags of `run`, `walk` and `goal` that say where the work goes and what it is about.

use std::path::Path;

use anyhow::Result;

use super::confinement::Confinement;
use super::options::{Common, Limits, absolute_text};
use super::pull_request;
use crate::config::{Overrides, Settings};
use crate::formats::document::readable_lines;
use crate::kernel::checkout::branch;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::workflow::Workflow;
use crate::store::files;

/// The focus goes into every prompt.
const LONGEST_FOCUS: u64 = 100 << 10;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Delivery {
    /// Work on this branch, new or continued, and leave your checkout alone; implies --verify
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Push the branch, and open or update one pull request
    #[arg(long)]
    pr: bool,
    /// What the run is about, for every role; @FILE reads a specification
    #[arg(long, value_name = "TEXT|@FILE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    focus: Option<String>,
    #[command(flatten)]
    confinement: Confinement,
}

impl Delivery {
    /// Collects what these flags and the shared ones lay over the config file.
    pub fn overrides(&self, common: &Common, limits: &Limits) -> Result<Overrides> {
        let mut shared = common.overrides(limits)?;
        shared.flags.focus = self.focus.as_ref().map(|focus| match focus.strip_prefix('@') {
            Some(path) => format!("@{}", absolute_text(Path::new(path))),
            None => focus.clone(),
        });
        Ok(Overrides {
            branch: self.branch.clone(),
            pull_request: self.pr,
            sandbox: self.confinement.choice(),
            focus: self.focus.as_deref().map(read_focus).transpose()?,
            ..shared
        })
    }
}

fn read_focus(argument: &str) -> Result<String, Halt> {
    let Some(path) = argument.strip_prefix('@') else { return Ok(argument.to_owned()) };
    let text = files::read_document(Path::new(path), LONGEST_FOCUS)?.map(|document| readable_lines(&document.text));
    text.filter(|text| !text.trim().is_empty()).ok_or_else(|| {
        Halt::bad_input(format!("--focus: {path} is missing or empty"))
            .hint("name a file after @, or give the text itself")
    })
}

/// Settles which branch the run lands on, if it has one of its own. Nothing is changed yet.
pub async fn choose_branch(repository: &Repository, settings: &mut Settings, workflow: Workflow) -> Result<()> {
    let Some(pattern) = settings.commits.branch_pattern.clone() else { return Ok(()) };
    let name = match interrupted_branch(repository, workflow, &pattern)? {
        Some(name) => name,
        None => pattern.replace("{date}", &repository.host.local_now().date().to_string()),
    };
    let name = if settings.commits.opens_pull_request {
        pull_request::choose_branch(repository, settings, &pattern, &name).await?
    } else {
        name
    };
    branch::check_own(repository, &name).await?;
    settings.commits.branch = Some(name);
    Ok(())
}

/// A run that is resumed after midnight stays on its branch.
fn interrupted_branch(repository: &Repository, workflow: Workflow, pattern: &str) -> Result<Option<String>> {
    let latest = repository.store.runs()?.into_iter().find(|run| run.checkpoint.workflow == workflow);
    let ledger = latest.filter(|run| run.is_resumable()).map(|run| run.checkpoint.ledger);
    Ok(ledger.filter(|ledger| ledger.branch_pattern.as_deref() == Some(pattern)).and_then(|ledger| ledger.branch))
}
