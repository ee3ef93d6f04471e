//! What `drop` and `merge` share: they run the project's gates with no agent, and are no night.

use std::rc::Rc;

use anyhow::Result;

use crate::commands::confinement::{Confinement, has_had_sandboxed_night};
use crate::commands::launch::{Launch, Resume, forget_runs};
use crate::commands::options::Common;
use crate::config::{Overrides, ProofMode};
use crate::git::records;
use crate::kernel::checkout::branch;
use crate::kernel::session::Session;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::workflow::Workflow;

pub(super) struct Errand<'a> {
    pub common: &'a Common,
    pub repository: &'a Repository,
    pub workflow: Workflow,
    /// The branch of the loop's own that it commits on, if it is not the user's.
    pub branch: Option<String>,
    pub confinement: Confinement,
}

impl Errand<'_> {
    /// `body` returns the one line that tells of its success. This returns the exit code.
    pub async fn run(self, body: impl AsyncFnOnce(Rc<Session>) -> Result<String>) -> Result<u8> {
        let Self { common, workflow, branch, .. } = self;
        // The gates are about to run a night's code, which may be harmful.
        let is_remembered = records::all(&self.repository.git).await?.iter().any(|stored| stored.record.is_sandboxed);
        let was_confined = is_remembered || has_had_sandboxed_night(&self.repository.store)?;
        let sandbox = self.confinement.choice().or(was_confined.then_some(true));
        let shared = common.overrides()?;
        let overrides = Overrides { verify: Some(true), sandbox, branch: branch.clone(), ..shared };
        let (repository, mut settings) = common.project_without_agent(overrides).await?;
        if let Some(name) = &branch {
            branch::check_own(&repository, name).await?;
        }
        settings.commits.branch_pattern.clone_from(&branch);
        settings.commits.branch = branch;
        settings.commits.opens_pull_request = false;
        if workflow == Workflow::Merge {
            settings.commits.push_to = None;
        }
        // A dropped task's own tests go with it, which the user has asked for. The gates still run all others.
        settings.verify.proof = ProofMode::Off;
        // It must not push a night's records out, and nobody needs to be told of it.
        settings.logging.keep_runs = usize::MAX;
        settings.notify.command = None;
        settings.notify.webhook = None;

        let launch = Launch { common, repository, settings, workflow, roles: Vec::new(), resume: Resume::Never };
        let code = launch
            .run(async |session| {
                let outcome = body(session.clone()).await;
                session.closing.replace(match outcome.as_ref().map_err(Halt::of) {
                    Ok(words) => vec![words.clone()],
                    Err(Halt { message, hint: Some(hint), .. }) => {
                        vec![format!("error: {message}"), format!("hint: {hint}")]
                    }
                    Err(Halt { message, .. }) => vec![format!("error: {message}")],
                });
                outcome
            })
            .await;
        // The commits are its record.
        forget_runs(&self.repository.store, workflow)?;
        code
    }
}
