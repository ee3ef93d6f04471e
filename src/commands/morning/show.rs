//! `agentic-loop show`.

use anyhow::Result;

use super::known::{Known, Target};
use crate::commands::options::Common;
use crate::views;
use crate::views::tasks::{State, page};

const EXAMPLES: &str = "\
Examples:
  agentic-loop show \"CSV export\"
  agentic-loop show 4be1c07 --transcript | less";

/// Show a task: what was asked, its grade and evidence, its cost and its diff
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Add every prompt, tool call and result
    #[arg(long)]
    transcript: bool,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    let current = [State::Done, State::Blocked, State::Answered, State::Unfinished];
    let (known, record) = Known::find(common, &args.target, &[&current, &[State::Dropped]]).await?;
    let patches = page::patches(&known.repository.git, &record).await?;
    if common.json {
        let mut value = page::json(&record, &patches, args.transcript)?;
        known.secrets.mask_json(&mut value);
        views::say(&value.to_string());
        return Ok(0);
    }
    let mut overview = page::overview(&record, &patches);
    overview.extend(page::next_command(&record, &known.command_line(&record)?).map(|line| format!("\n{line}")));
    let mut parts = vec![overview, page::diff(&patches)];
    if args.transcript {
        parts.push(page::transcripts(&record)?);
    }
    parts.retain(|part| !part.is_empty());
    views::say(&known.secrets.mask(&parts.join("\n\n")));
    Ok(0)
}
