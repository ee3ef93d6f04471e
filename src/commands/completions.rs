//! `agentic-loop completions`.

use anyhow::Result;
use clap_complete::Shell;

use crate::views;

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

pub fn run(args: &Args, cli: &clap::Command) -> Result<u8> {
    // The generators offer hidden commands too, so they get a copy without those.
    let visible = cli.get_subcommands().filter(|command| !command.is_hide_set());
    let mut public = clap::Command::new("agentic-loop")
        .version(env!("CARGO_PKG_VERSION"))
        .args(cli.get_arguments())
        .subcommands(visible);
    // They panic when a write fails, so they write into memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public, "agentic-loop", &mut script);
    // clap_complete spells a hyphenated program in two ways in its Bash script, and no subcommand's flags match.
    let script = String::from_utf8(script)?.replace("agentic__subcmd__loop", "agentic__loop");
    views::print_verbatim(script.as_bytes())?;
    Ok(0)
}
