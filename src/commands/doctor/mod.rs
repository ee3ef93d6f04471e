//! `agentic-loop doctor`: all that can spoil a night and can be known without a model call.

mod acp;
mod check;
mod engines;
mod gates;
mod message;
mod reach;
mod rehearsal;
mod sandbox;

use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use self::check::Check;
use self::reach::Reach;
use crate::commands::confinement::Confinement;
use crate::commands::consent;
use crate::commands::options::Common;
use crate::config::{Overrides, Settings};
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::counted;
use crate::git::Git;
use crate::host::Host;
use crate::model::task::TaskState;
use crate::model::workflow::Workflow;
use crate::store::files;
use crate::views;
use crate::workflows::run::schedule;

/// Check git, the config, the backlog, the agents and the gates' programs, without calling a model
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  agentic-loop doctor\n  agentic-loop doctor --gates\n  agentic-loop doctor --engine codex --json\n\nExits with 1 when a check fails."
)]
pub struct Args {
    /// Also run the set-up, the gates and the commit hooks, as a run does before its first agent
    #[arg(long)]
    gates: bool,
    #[command(flatten)]
    confinement: Confinement,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    let checks = examine(common, args).await?;
    let failed = checks.iter().filter(|check| !check.ok).count();
    if common.json {
        views::say(&serde_json::json!({"checks": checks}).to_string());
    } else {
        print_table(&checks);
        let run = common.command_line().again(Workflow::Run, &[]);
        if failed > 0 {
            views::say(&format!("\n{} failed.", counted(failed, "check")));
        } else if checks.iter().any(|check| check.is_left_out) {
            views::say("\nNo check failed, but some wait for your trust.");
        } else if checks.iter().any(|check| check.name == gates::NONE) {
            views::say(&format!("\n`{run}` can start, but would commit work that nothing has checked."));
        } else {
            views::say(&format!("\nReady for `{run}`."));
        }
    }
    Ok(if failed == 0 { 0 } else { 1 })
}

fn print_table(checks: &[Check]) {
    let name_width = checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
    for check in checks {
        let opening = format!("{:<4}  {:<name_width$}  ", check.mark(), check.name);
        let mut text = check.detail.clone();
        if let Some(fix) = &check.fix {
            text += &format!("\nfix: {fix}");
        }
        let indented = text.replace('\n', &format!("\n{}", " ".repeat(opening.len())));
        views::say(&format!("{opening}{indented}"));
    }
}

/// Makes every check. It goes on after a failure wherever the later checks can do without.
async fn examine(common: &Common, args: &Args) -> Result<Vec<Check>> {
    let host = Rc::new(Host::new());
    // These two stand in for the repository's own when it cannot be opened.
    let mut root = common.start_directory()?;
    let mut git = Git::new(host.clone(), Path::new("."));
    let mut checks = vec![Check::of("git", git.version().await)];
    let has_git = checks[0].ok;
    let mut opened = None;
    if has_git {
        match common.repository().await {
            Ok(repository) => {
                git = repository.git.clone();
                root = repository.layout.root.clone();
                let readiness = git.check_ready(&repository.layout).await;
                checks.push(Check::of("repository", readiness.map(|()| root.display().to_string())));
                opened = Some(repository);
            }
            Err(error) => checks.push(Check::of_error("repository", &error)),
        }
        checks.push(Check::of("identity", git.identity().await));
    }
    let can_commit = checks.iter().all(|check| check.ok);
    let settings = match resolve_settings(common, args, &root) {
        Ok(settings) => settings,
        Err(error) => {
            checks.push(Check::of_error("config", &error));
            return Ok(checks);
        }
    };
    if args.gates && can_commit {
        consent::obtain(common, &settings).await?;
    }
    let reach = Reach::of(common, &settings)?;
    checks.extend(config(&settings));
    checks.push(backlog(&settings).unwrap_or_else(|error| Check::of_error("backlog", &error)));
    if has_git && let Some(name) = &settings.commits.push_to {
        checks.push(remote(&git, name).await);
    }
    if let Some(repository) = &opened {
        checks.push(sandbox::examine(repository, &settings, &reach).await);
    }
    let layout = opened.as_ref().map(|repository| &repository.layout);
    if let Some(layout) = layout.filter(|layout| settings.commits.enabled && layout.has_message_hook()) {
        let examined = message::examine(&git, layout, &settings).await;
        checks.push(examined.unwrap_or_else(|error| Check::of_error("commit message", &error)));
    }
    checks.extend(engines::examine(&host, &settings, &reach).await?);
    checks.extend(gates::examine(&host, &settings, &reach).await?);
    match opened.filter(|_| can_commit) {
        _ if !args.gates => {}
        Some(repository) => {
            if !common.json && !common.quiet {
                views::say("Rehearsing a run; this takes as long as the gates do.\n");
            }
            checks.extend(rehearsal::examine(repository, settings).await?);
        }
        None => checks.push(Check::noted(rehearsal::NAME, "not tried", "correct what fails above")),
    }
    Ok(checks)
}

fn resolve_settings(common: &Common, args: &Args, root: &Path) -> Result<Settings> {
    let overrides = Overrides { sandbox: args.confinement.choice(), ..common.overrides()? };
    Ok(Settings::resolve(root, &overrides)?)
}

fn config(settings: &Settings) -> Vec<Check> {
    let detail = match &settings.file {
        Some(file) => settings.in_tree(file).unwrap_or(file.display().to_string()),
        None => "none, so the agent and the gates are detected".into(),
    };
    let mut checks = vec![Check::passed("config", detail)];
    for warning in &settings.warnings {
        checks.push(Check::noted("config", warning, "correct or remove that setting"));
    }
    checks
}

async fn remote(git: &Git, name: &str) -> Check {
    if git.has_remote(name).await.unwrap_or(false) {
        return Check::passed("remote", name);
    }
    let fix = "add it with `git remote add`, or correct `git.remote`";
    Check::failed("remote", format!("there is no remote named {name}"), fix)
}

fn backlog(settings: &Settings) -> Result<Check> {
    let path = &settings.backlog.path;
    let Some(document) = files::read_document(&settings.root.join(path), files::TASK_FILE_LIMIT)? else {
        return Ok(Check::passed("backlog", format!("{path} does not exist yet; the planner will write it")));
    };
    let backlog = Backlog::parse(&document.text);
    schedule::refuse_cycle(path, &backlog)?;
    let open = backlog.count(TaskState::Open);
    let blocked = backlog.count(TaskState::Blocked);
    let done = backlog.count(TaskState::Done);
    let detail = format!("{path}: {open} open, {blocked} blocked, {done} done");
    let warnings = backlog.warnings();
    Ok(Check { fix: (!warnings.is_empty()).then(|| warnings.join("\n")), ..Check::passed("backlog", detail) })
}
