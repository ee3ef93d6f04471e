//! `agentic-loop completions` and `man`, which describe the command line to a shell and to a reader.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clap_complete::Shell;

use crate::model::halt::Halt;
use crate::views;

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  agentic-loop completions bash > ~/.local/share/bash-completion/completions/agentic-loop
  agentic-loop completions zsh > ~/.zfunc/_agentic-loop
  agentic-loop completions fish > ~/.config/fish/completions/agentic-loop.fish
  agentic-loop completions powershell | Out-String | Invoke-Expression";

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = COMPLETIONS_EXAMPLES)]
pub struct CompletionsArgs {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn completions(args: &CompletionsArgs, cli: &clap::Command) -> Result<u8> {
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

/// Print the man page, or write one for each command into a folder
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  agentic-loop man | man -l -\n  agentic-loop man ~/.local/share/man/man1")]
pub struct ManArgs {
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub fn man(args: &ManArgs, cli: clap::Command) -> Result<u8> {
    let command = cli.disable_help_subcommand(true);
    let Some(folder) = &args.folder else {
        let mut page = Vec::new();
        clap_mangen::Man::new(command).render(&mut page)?;
        views::print_verbatim(&page)?;
        return Ok(0);
    };
    let cannot_write = |error: std::io::Error| {
        Halt::bad_input(format!("cannot write into {}: {error}", folder.display()))
            .hint("name a folder that you can write to")
    };
    fs::create_dir_all(folder).map_err(cannot_write)?;
    clap_mangen::generate_to(command, folder).map_err(cannot_write)?;
    views::warn(&format!("Wrote the man pages into {}.", folder.display()));
    Ok(0)
}
