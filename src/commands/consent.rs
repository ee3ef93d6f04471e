//! To start a workflow with a config is consent to run an agent with full permissions. Without one, it is asked for,
//! unless it was given beforehand with `agentic-loop trust`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::options::Common;
use crate::config::{Defaults, FILE_NAME, Settings};
use crate::host::terminal;
use crate::kernel::gate::Gate;
use crate::model::halt::Halt;
use crate::store::trust;
use crate::views;

/// Fails unless the user consents. It returns a line on what was detected, if the user has not chosen it.
pub async fn obtain(common: &Common, settings: &Settings) -> Result<Option<String>> {
    let describe = |gate: &Gate| format!(", {} `{}`", gate.name, gate.display(Path::new(".")));
    let gates: String = Gate::configured(&settings.checks).iter().map(describe).collect();
    if let Some(file) = &settings.file {
        // The record only lets `doctor` check more, so a home folder that cannot be written must not stop the run.
        let _ = trust::note_run(&settings.root, file);
        let detected = gates.strip_prefix(", ").filter(|_| settings.defaults == Defaults::Detected);
        return Ok(detected.map(|gates| format!("the config has no `gates`; using {gates}")));
    }
    let chosen = format!("no config found; using {} with its own default model{gates}", settings.agents.engine);
    if !is_given(common, settings)? {
        ask(settings, &chosen).await?;
    }
    Ok(Some(chosen))
}

/// Whether the user has agreed, now or earlier, that what this project names may be started.
pub fn is_given(common: &Common, settings: &Settings) -> Result<bool> {
    let has_run = settings.file.as_ref().is_some_and(|file| trust::has_run(&settings.root, file));
    Ok(common.yes || has_run || trust::is_trusted(&settings.root)?)
}

async fn ask(settings: &Settings, chosen: &str) -> Result<()> {
    let question = format!(
        "{chosen}.\nThe agent will edit files and run commands in {} without asking. Trust this project?",
        settings.root.display()
    );
    if terminal::confirm(&question, None).await {
        return trust::set_trusted(&settings.root, true);
    }
    let message = format!("{chosen}. That runs an agent with full permissions, which needs your consent");
    let [trust, init] = ["trust", "init"].map(|verb| settings.command_line().command(verb, &[]));
    let hint = format!("pass --yes, run `{trust}`, or write {FILE_NAME} with `{init}`");
    Err(Halt::bad_input(message).hint(hint).into())
}

/// Let agents work in this repository without a config, a question or --yes
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  agentic-loop trust\n  agentic-loop trust --revoke")]
pub struct TrustArgs {
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

pub async fn trust(common: &Common, args: &TrustArgs) -> Result<u8> {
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
