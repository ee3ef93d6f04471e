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
    let is_trusted = !args.revoke;
    trust::set_trusted(&root, is_trusted)?;
    let root = root.display().to_string();
    if common.json {
        views::say(&json!({"root": root, "trusted": is_trusted}).to_string());
    } else if is_trusted {
        views::say(&format!(
            "{root} is trusted: agents may edit files and run commands there without asking.\n\
             Undo this with `{}`.",
            common.command_line().command("trust", &["--revoke"])
        ));
    } else {
        views::say(&format!("{root} is not trusted."));
    }
    Ok(0)
}
