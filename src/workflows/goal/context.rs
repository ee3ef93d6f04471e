//! What every step toward one goal shares.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;

use super::goal_document::GoalDocument;
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::agent::retry::Backoff;
use crate::kernel::pool::WorkerPool;
use crate::kernel::session::Session;
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::agents::call_for;
use crate::model::role::{Access, Role};

const BACKOFF: Backoff =
    Backoff::Exponential { retries: 10, first: Duration::from_secs(10), cap: Duration::from_secs(400) };

pub(super) struct Goal {
    pub session: Rc<Session>,
    pub pool: Rc<WorkerPool>,
    pub document: RefCell<GoalDocument>,
    pub replaces_unasked: bool,
    /// How many retries after transient errors this iteration has had.
    pub retries: Cell<u32>,
}

impl Goal {
    pub async fn call(
        &self,
        workspace: &mut Workspace,
        role: Role,
        access: Access,
        prompt: Prompt,
    ) -> Result<Call<'_>> {
        Ok(Call {
            backoff: BACKOFF,
            shared_retries: Some(&self.retries),
            ..call_for(workspace, role, access, prompt).await?
        })
    }
}
