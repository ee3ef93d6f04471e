//! `agentic-loop trust`.

use anyhow::Result;
use serde_json::json;

use super::options::Common;
use crate::store::trust;
use crate::views;

/// Let agents work in this repository without a config, a question or --yes
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  agentic-loop trust\n  agentic-loop trust --revoke")]
pub struct Args {
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    let root = common.repository().await?.layout.root;
    trust::set_trusted(&root, !args.revoke)?;
    let place = root.display().to_string();
    views::say(&match (common.json, args.revoke) {
        (true, _) => json!({"root": place, "trusted": !args.revoke}).to_string(),
        (_, true) => format!("{place} is not trusted."),
        _ => format!(
            "{place} is trusted: agents may edit files and run commands there without asking.\nUndo this with `agentic-loop trust --revoke`."
        ),
    });
    Ok(0)
}
