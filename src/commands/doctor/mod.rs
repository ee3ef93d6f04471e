//! `agentic-loop doctor`: all that can spoil a night and can be known without a model call.

mod engines;
mod gates;

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::options::{Common, Limits};
use crate::config::Settings;
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::counted;
use crate::git::Git;
use crate::host::Host;
use crate::host::process::{Captured, Spec};
use crate::model::halt::Halt;
use crate::model::task::TaskState;
use crate::store::files;
use crate::views;
use crate::workflows::run::schedule;

/// Check git, the config, the backlog, the agents and the gates' programs, without calling a model
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  agentic-loop doctor\n  agentic-loop doctor --engine codex --json\n\nExits with 1 when a check fails."
)]
pub struct Args {}

#[derive(Serialize)]
struct Check {
    name: String,
    ok: bool,
    detail: String,
    /// On a check that passed, this is advice.
    fix: Option<String>,
}

impl Check {
    fn passed(name: &str, detail: impl Into<String>) -> Self {
        Self { name: name.into(), ok: true, detail: detail.into(), fix: None }
    }

    fn noted(name: &str, detail: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { fix: Some(advice.into()), ..Self::passed(name, detail) }
    }

    fn failed(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { ok: false, ..Self::noted(name, detail, fix) }
    }

    fn of(name: &str, result: Result<String>) -> Self {
        match result.map_err(|error| Halt::of(&error)) {
            Ok(detail) => Self::passed(name, detail),
            Err(halt) => Self::failed(name, halt.message, halt.hint.unwrap_or("correct that, and check again".into())),
        }
    }
}

pub async fn run(common: &Common) -> Result<u8> {
    let checks = examine(common).await?;
    let failed = checks.iter().filter(|check| !check.ok).count();
    if common.json {
        views::say(&serde_json::json!({"checks": checks}).to_string());
        return Ok((failed > 0).into());
    }
    let width = checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
    for Check { name, ok, detail, fix } in &checks {
        let mark = if !ok {
            "FAIL"
        } else if fix.is_some() {
            "note"
        } else {
            "ok"
        };
        let fix = fix.as_ref().map(|fix| format!("\nfix: {fix}")).unwrap_or_default();
        let text = format!("{detail}{fix}").replace('\n', &format!("\n{:1$}", "", width + 8));
        views::say(&format!("{mark:<4}  {name:<width$}  {text}"));
    }
    views::say(&match failed {
        0 => "\nReady for `agentic-loop run`.".into(),
        _ => format!("\n{} failed.", counted(failed, "check")),
    });
    Ok((failed > 0).into())
}

/// Goes on after a failure wherever the later checks can do without.
async fn examine(common: &Common) -> Result<Vec<Check>> {
    let host = Rc::new(Host::new());
    let (mut root, here) = (std::path::absolute(common.repo_root.as_deref().unwrap_or(".".as_ref()))?, Path::new("."));
    let mut git = Git::new(host.clone(), here);
    let mut checks = vec![Check::of("git", git.version().await)];
    let has_git = checks[0].ok;
    if has_git {
        let readiness = async {
            let repository = common.repository().await?;
            (git, root) = (repository.git, repository.layout.root.clone());
            git.check_ready(&repository.layout).await.map(|()| root.display().to_string())
        };
        checks.push(Check::of("repository", readiness.await));
        checks.push(Check::of("identity", git.identity().await));
    }
    let settings =
        match common.overrides(&Limits::default()).and_then(|overrides| Ok(Settings::resolve(&root, &overrides)?)) {
            Ok(settings) => settings,
            Err(error) => return Ok(checks.into_iter().chain([Check::of("config", Err(error))]).collect()),
        };
    let file = settings.file.as_ref().map(|file| settings.in_tree(file).unwrap_or(file.display().to_string()));
    checks.push(Check::passed("config", file.unwrap_or("none, so the agent and the gates are detected".into())));
    checks.extend(
        settings.warnings.iter().map(|warning| Check::noted("config", warning, "correct or remove that setting")),
    );
    checks.push(backlog(&settings).unwrap_or_else(|error| Check::of("backlog", Err(error))));
    if let Some(remote) = settings.commits.push_to.as_ref().filter(|_| has_git) {
        checks.push(match git.has_remote(remote).await {
            Ok(true) => Check::passed("remote", remote),
            _ => Check::failed(
                "remote",
                format!("there is no remote named {remote}"),
                "add it with `git remote add`, or correct `git.remote`",
            ),
        });
    }
    checks.extend(engines::examine(&host, &settings).await?);
    checks.extend(gates::examine(&host, &settings).await?);
    Ok(checks)
}

fn backlog(settings: &Settings) -> Result<Check> {
    let path = &settings.backlog.path;
    let Some(document) = files::read_document(&settings.root.join(path), files::TASK_FILE_LIMIT)? else {
        return Ok(Check::passed("backlog", format!("{path} does not exist yet; the planner will write it")));
    };
    let backlog = Backlog::parse(&document.text);
    schedule::refuse_cycle(path, &backlog)?;
    let [open, blocked, done] =
        [TaskState::Open, TaskState::Blocked, TaskState::Done].map(|state| backlog.count(state));
    let detail = format!("{path}: {open} open, {blocked} blocked, {done} done");
    Ok(Check { fix: backlog.stray_advice(), ..Check::passed("backlog", detail) })
}

/// Runs a command that only answers a question, and keeps all of the answer.
async fn probe(host: &Host, spec: Spec) -> Result<Captured> {
    const MOST_BYTES: usize = 1 << 20;
    let mut output = String::new();
    let keep = |line: &str| {
        if output.len() < MOST_BYTES {
            output.extend([line, "\n"]);
        }
    };
    let captured = host.capture(&Spec { timeout: Some(Duration::from_secs(60)), ..spec }, keep).await?;
    Ok(if output.is_empty() { captured } else { Captured { output, ..captured } })
}
