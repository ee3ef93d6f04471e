//! `agentic-loop man`.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::model::halt::Halt;
use crate::views;

/// Print the man page, or write one for each command into a folder
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  agentic-loop man | man -l -\n  agentic-loop man ~/.local/share/man/man1")]
pub struct Args {
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub fn run(args: &Args, cli: clap::Command) -> Result<u8> {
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
