//! `agentic-loop report`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::options::Common;
use super::which::Which;
use crate::model::halt::Halt;
use crate::store::files;
use crate::views;
use crate::views::report::{self, Format};

const EXAMPLES: &str = "\
Examples:
  agentic-loop report                      a page for the newest run; prints where it is
  agentic-loop report --output night.md    Markdown for a pull request";

/// Write a page on what a run landed, what needs you, and what it cost
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// The file to write [default: report.html beside the run's journal]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: markdown for a file that ends in .md, otherwise html]
    #[arg(long)]
    format: Option<Format>,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    let repository = common.repository().await?;
    let mut run = args.which.newest(common, &repository.store)?;
    run.checkpoint.ledger.flags = run.checkpoint.ledger.command_line().found_with(&common.command_line());
    let format = args.format.unwrap_or_else(|| args.output.as_deref().map_or(Format::Html, format_of));
    let path = args.output.clone().unwrap_or_else(|| run.folder.path.join(format.file_name()));
    let path = std::path::absolute(path)?;
    // The journal is masked already, but a diff can hold a secret too.
    let secrets = repository.git.secrets().await?;
    let text = report::render(&run, &repository, &secrets, format).await?;
    // The file is written in place and not by a rename, because it may be a pipe, or one that a CI runner holds open.
    files::create(&path, |path| std::fs::write(path, &text)).map_err(|error| {
        Halt::bad_input(format!("cannot write {}: {error}", path.display())).hint("name another file with --output")
    })?;
    let path = path.display().to_string();
    if common.json {
        views::say(&json!({"run": run.folder.id, "path": path}).to_string());
    } else {
        views::say(&path);
    }
    Ok(0)
}

fn format_of(path: &Path) -> Format {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension == "md" || extension == "markdown" { Format::Markdown } else { Format::Html }
}
