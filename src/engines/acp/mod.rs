//! Drives any agent that speaks the Agent Client Protocol.

use anyhow::{Result, bail};

use super::{Engine, Invocation, Request, Transcript};

pub struct Acp;

impl Engine for Acp {
    fn invocation(&self, _: &Request<'_>) -> Result<Invocation> {
        bail!("this build cannot drive an agent through the Agent Client Protocol")
    }

    fn decode(&self, _: &serde_json::Value, _: &mut Transcript) {}

    fn login_advice(&self) -> &'static str {
        "start the agent yourself, and log in"
    }

    fn install_advice(&self) -> &'static str {
        "correct the engine's `acp` list, and check that the file is executable"
    }

    fn author(&self) -> &'static str {
        "agentic-loop <agentic-loop@localhost>"
    }
}
