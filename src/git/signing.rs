//! Signs a commit that was made in the sandbox, where there is no key.

use std::time::Duration;

use anyhow::{Context, Result};

use super::{Git, No};
use crate::host::Queried;
use crate::host::process::Spec;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;

/// Whether the user's config asks for signed commits.
pub async fn is_wanted(user: &Git) -> Result<bool> {
    Ok(user.ask(&["config", "--type=bool", "commit.gpgSign"], No::Quietly).await?.as_deref() == Some("true"))
}

/// Makes the same commit again in the user's name, with their signature.
pub async fn signed(user: &Git, commit: &CommitId, parent: &CommitId, timeout: Option<Duration>) -> Result<CommitId> {
    let object = user.feed(&["cat-file", "commit", commit], None).await?;
    let (_, message) = object.split_once("\n\n").unwrap_or_default();
    let tree = format!("{commit}^{{tree}}");
    let spec = Spec { timeout, ..user.spec(&["commit-tree", "--gpg-sign", "-p", parent, &tree], Some(message)) };
    let problem = match user.host.query(spec.program.as_ref(), &spec).await.context("cannot run git")? {
        Queried::Answered(output) if output.status.success() => {
            return Ok(CommitId::new(String::from_utf8_lossy(&output.stdout).trim()));
        }
        Queried::Answered(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Queried::Hung(end) => format!("the signer {}", end.words()),
    };
    user.host.interrupt.check()?;
    let halt = Halt::failed(format!("nothing was committed: git cannot sign\n{problem}"));
    Err(halt.hint("the work is kept; mend this and run the same command again").into())
}
