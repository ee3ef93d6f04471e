//! The flags of `run`, `walk` and `goal` that say where the work goes and what it is about.

use std::path::Path;

use anyhow::Result;

use super::confinement::Confinement;
use super::options::{Common, Limits, absolute_text};
use super::pull_request;
use crate::config::{Overrides, Settings};
use crate::formats::document::readable_lines;
use crate::kernel::checkout::base::Base;
use crate::kernel::checkout::branch;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::workflow::Workflow;
use crate::record::BranchRecord;
use crate::store::files;
use crate::workflows::own_branch::{opening, stock};

/// The focus goes into every prompt.
const LONGEST_FOCUS: u64 = 100 << 10;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Delivery {
    /// Work on this branch, new or continued, and leave your checkout alone; the work is then verified
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The branch that it follows [default: the one that was checked out when it was made]
    #[arg(long, value_name = "BRANCH", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    base: Option<String>,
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
        let mut shared = limits.overrides(common)?;
        shared.flags.focus = self.focus.as_ref().map(|focus| match focus.strip_prefix('@') {
            Some(path) => format!("@{}", absolute_text(Path::new(path))),
            None => focus.clone(),
        });
        Ok(Overrides {
            branch: self.branch.clone(),
            base: self.base.clone(),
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

/// Settles which branch the run lands on, if it has one of its own, and what that remembers. Nothing is changed yet.
pub async fn choose_branch(repository: &Repository, settings: &mut Settings, workflow: Workflow) -> Result<()> {
    let Some(pattern) = settings.commits.branch_pattern.clone() else {
        if settings.flags.others.iter().any(|(flag, _)| flag == "base") {
            return Err(Halt::bad_input("--base is for a branch of the loop's own")
                .hint("add --branch or --pr")
                .into());
        }
        return Ok(());
    };
    let name = match interrupted_branch(repository, workflow, &pattern)? {
        Some(name) => name,
        None => pattern.replace("{date}", &repository.host.local_now().date().to_string()),
    };
    let stated_base = settings.commits.base.clone();
    let (name, remembered) = if settings.commits.opens_pull_request {
        pull_request::choose_branch(repository, settings, &pattern, &name).await?
    } else {
        let remembered = opening::remembered(repository, settings, &name).await?;
        settings.commits.carries_on = opening::last_night(repository, settings, &name, remembered.as_ref()).await?;
        let goes_on =
            settings.commits.carries_on.is_some() || stock::tip_of(repository, settings, &name).await?.is_some();
        settings.commits.base = match remembered.as_ref().filter(|_| goes_on) {
            _ if stated_base.is_some() => stated_base.clone(),
            Some(record) => record.base.clone(),
            None => repository.current_branch().await?,
        };
        (name, remembered)
    };
    branch::check_own(repository, &name).await?;
    if let Some(base) = stated_base.as_ref().filter(|_| !settings.commits.opens_pull_request) {
        let record = BranchRecord { branch: name.clone(), base: Some(base.clone()), ..BranchRecord::default() };
        Base::of(repository, settings, &record).await?;
    }
    if settings.commits.base.as_ref() == Some(&name) {
        return Err(Halt::bad_input(format!("the branch {name} cannot be its own base"))
            .hint("name another with --base")
            .into());
    }
    if let Some(record) = remembered {
        // Its code has only ever run in the sandbox.
        settings.sandbox.is_on |= record.is_sandboxed && settings.command_line().sandbox != Some(false);
        settings.commits.carries_on.take_if(|_| record.base != settings.commits.base);
    }
    settings.commits.branch = Some(name);
    Ok(())
}

/// A run that is resumed after midnight stays on its branch.
fn interrupted_branch(repository: &Repository, workflow: Workflow, pattern: &str) -> Result<Option<String>> {
    let latest = repository.store.runs()?.into_iter().find(|run| run.checkpoint.workflow == workflow);
    let ledger = latest.filter(|run| run.is_resumable()).map(|run| run.checkpoint.ledger);
    Ok(ledger.filter(|ledger| ledger.branch_pattern.as_deref() == Some(pattern)).and_then(|ledger| ledger.branch))
}
