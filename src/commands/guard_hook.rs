//! The hidden subcommand that engines run before each tool call. Exit code 2 blocks the call.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use crate::kernel::agent::guard_hook::Hook;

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
    let (hook, mut call) = (Hook { project, mailbox, is_attended: attended, allow }, Vec::new());
    let judged = io::stdin().read_to_end(&mut call).map_err(Into::into).and_then(|_| hook.judge(&call));
    let refusal =
        judged.unwrap_or_else(|error| Some(format!("agentic-loop's guard could not check this call: {error:#}")));
    let Some(refusal) = refusal else { return 0 };
    let _ = writeln!(io::stderr(), "{refusal}");
    2
}
