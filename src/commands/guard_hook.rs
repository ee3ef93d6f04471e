//! The hidden subcommand that engines run before each tool call. Exit code 2 blocks the call.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::kernel::agent::guard_hook::Hook;

const ALLOW: u8 = 0;
const BLOCK: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    project: PathBuf,
    mailbox: PathBuf,
    #[arg(long)]
    attended: bool,
    #[arg(long)]
    allow: Vec<String>,
}

pub fn run(Args { project, mailbox, attended, allow }: Args) -> u8 {
    let hook = Hook { project, mailbox, is_attended: attended, allow };
    let refusal = match judge_stdin(hook) {
        Ok(None) => return ALLOW,
        Ok(Some(refusal)) => refusal,
        // A call that cannot be checked might be destructive, so it is blocked too.
        Err(error) => format!("agentic-loop's guard could not check this call: {error:#}"),
    };
    let _ = writeln!(io::stderr(), "{refusal}");
    BLOCK
}

/// Reads the tool call from stdin, and returns the reason to refuse it, if there is one.
fn judge_stdin(hook: Hook) -> Result<Option<String>> {
    let mut call = Vec::new();
    io::stdin().read_to_end(&mut call)?;
    hook.judge(&call)
}
