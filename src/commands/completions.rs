//! `agentic-loop completions`.

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::cli::Cli;

const EXAMPLES: &str = "\
Examples:
  agentic-loop completions bash > ~/.local/share/bash-completion/completions/agentic-loop
  agentic-loop completions zsh > ~/.zfunc/_agentic-loop
  agentic-loop completions fish > ~/.config/fish/completions/agentic-loop.fish
  agentic-loop completions powershell | Out-String | Invoke-Expression";

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args) -> Result<u8> {
    // The generators offer hidden commands too, and panic when a write fails.
    let cli = Cli::command();
    let visible = cli.get_subcommands().filter(|command| !command.is_hide_set());
    let mut public = clap::Command::new("agentic-loop")
        .version(env!("CARGO_PKG_VERSION"))
        .args(cli.get_arguments())
        .subcommands(visible);
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public, "agentic-loop", &mut script);
    // clap_complete spells a hyphenated program in two ways in its Bash script, and no subcommand's flags match.
    print_verbatim(String::from_utf8(script)?.replace("agentic__subcmd__loop", "agentic__loop").as_bytes())
}

/// `views::say` would alter the lines that look like commands to a CI runner.
pub(super) fn print_verbatim(bytes: &[u8]) -> Result<u8> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(0),
    }
}
