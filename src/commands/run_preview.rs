//! `run --dry-run`: the resolved settings and the commands that would run.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::options::Common;
use crate::config::Settings;
use crate::engines::{self, Request};
use crate::formats::backlog::Backlog;
use crate::formats::duration;
use crate::formats::plain_text::{clip, one_line};
use crate::formats::secrets::Secrets;
use crate::kernel::gate::Gate;
use crate::kernel::session::repository::Repository;
use crate::model::role::{Access, Role};
use crate::model::task::TaskState;
use crate::views;
use crate::workflows::run::prompts::RolePrompts;
use crate::workflows::run::{Mode, schedule};

pub async fn show(
    common: &Common,
    repository: &Repository,
    settings: &Settings,
    backlog: &Backlog<'_>,
    mode: Mode,
) -> Result<()> {
    let (agents, cadence, checks) = (&settings.agents, &settings.cadence, &settings.checks);
    let gates = Gate::configured(checks).into_iter();
    let seconds = |limit: Option<Duration>| limit.map_or(0, |limit| limit.as_secs());
    let mut preview = json!({
        "config": settings.file.as_ref().map(|file| file.display().to_string()),
        "engine": agents.engine,
        "plannerModel": agents.choice(Role::Planner).model,
        "executorModel": agents.choice(Role::Executor).model,
        "plannerTimeoutSeconds": seconds(agents.timeouts.planner),
        "executorTimeoutSeconds": seconds(agents.timeouts.executor),
        "failover": agents.failover,
        "mode": mode,
        "verify": settings.verify.enabled,
        "jobs": settings.parallel.jobs,
        "maxIterations": cadence.max_iterations,
        "budget": {
            "maxCostUsd": settings.budget.cost_usd,
            "maxTokens": settings.budget.tokens,
            "maxDuration": settings.budget.duration.map(duration::words),
            "maxTasks": settings.budget.tasks,
        },
        "backlog": settings.backlog.path,
        "tasks": {
            "open": backlog.count(TaskState::Open),
            "blocked": backlog.count(TaskState::Blocked),
            "done": backlog.count(TaskState::Done),
            "next": schedule::next(backlog, settings.shard, &[], &[]).map(|task| task.title),
        },
        "agents": agent_commands(repository, settings, mode)?,
        "gates": gates.map(|gate| json!({"gate": gate.name, "entry": gate.entry, "command": gate.display(&settings.root)})).collect::<Value>(),
    });
    Secrets::from_environment().mask_json(&mut preview);
    views::report_warnings(&settings.warnings);
    if common.json {
        views::say(&preview.to_string());
    } else {
        lines(&preview, settings).iter().for_each(|(label, text)| views::say(&format!("{label:<10} {text}")));
    }
    Ok(())
}

fn agent_commands(repository: &Repository, settings: &Settings, mode: Mode) -> Result<Vec<Value>> {
    let prompts = RolePrompts::new(settings);
    let command = |role: Role| {
        let choice = settings.agents.choice(role);
        let (access, role_prompt) = match role {
            Role::Planner => (Access::Backlog, Some(prompts.0.planner.as_str())),
            Role::Reviewer => (Access::ReadOnly, None),
            _ => (Access::Full, Some(prompts.0.executor.as_str())),
        };
        let scratch = repository.store.run("RUN").scratch();
        let engine = engines::engine(choice.engine);
        let invocation = engine.invocation(&Request {
            role,
            access,
            model: choice.model.as_deref(),
            options: settings.agents.options(choice.engine),
            directory: &settings.root,
            backlog: &settings.backlog.path,
            role_prompt,
            budget_usd: settings.budget.cost_usd,
            conversation: None,
            guard: None,
            // Asking would start the program, and a dry run starts nothing.
            major_version: Some(2),
            scratch: scratch.strip_prefix(&settings.root).unwrap_or(Path::new(&scratch)),
        })?;
        Ok(json!({"role": role, "engine": choice.engine, "model": choice.model, "command": invocation.spec.display()}))
    };
    super::run::roles(settings, mode).into_iter().map(command).collect()
}

fn lines(preview: &Value, settings: &Settings) -> Vec<(String, String)> {
    let text = |value: &Value, absent: &str| value.as_str().map_or(absent.to_owned(), one_line);
    let list = |key: &str| preview[key].as_array().into_iter().flatten();
    let every = |count: u64, unit: &str| {
        if count == 0 { "never".into() } else { format!("every {}", crate::formats::plain_text::counted(count, unit)) }
    };
    let limit = |limit: Option<Duration>| limit.map_or("none".into(), duration::words);
    let (tasks, cadence, agents) = (&preview["tasks"], &settings.cadence, &settings.agents);
    let checking = match settings.verify.enabled {
        true => format!("each task is gated before its commit; {} at a time", settings.parallel.jobs),
        false => format!(
            "not verified; build {}, quality {}",
            every(cadence.build_every, "task"),
            every(cadence.quality_every, "task")
        ),
    };
    let iterations = if cadence.max_iterations == 0 { "unlimited".into() } else { cadence.max_iterations.to_string() };
    let caps = preview["budget"].as_object().into_iter().flatten().filter(|(_, cap)| !cap.is_null());
    let caps: Vec<String> = caps.map(|(key, cap)| format!("{key} {}", text(cap, &cap.to_string()))).collect();
    let failover: String = agents.failover.iter().map(|engine| format!(", then {engine}")).collect();
    let model = |key: &str| text(&preview[key], "the CLI's default");
    let mut lines: Vec<(String, String)> = [
        ("Dry run", "nothing is started or changed".to_owned()),
        ("config", text(&preview["config"], "none; everything below was detected")),
        ("engine", format!("{}{failover}", agents.engine)),
        ("models", format!("planner {}, executor {}", model("plannerModel"), model("executorModel"))),
        (
            "timeouts",
            format!(
                "planner {}, executor {}, idle {}",
                limit(agents.timeouts.planner),
                limit(agents.timeouts.executor),
                limit(agents.idle_timeout)
            ),
        ),
        ("commits", checking),
        (
            "iterations",
            format!(
                "{iterations}; refactor {}, full matrix {}",
                every(cadence.refactor_every, "iteration"),
                every(cadence.sweep_every, "iteration")
            ),
        ),
        ("budget", if caps.is_empty() { "none".into() } else { caps.join(", ") }),
        (
            "backlog",
            format!(
                "{}: {} open, {} blocked, {} done",
                settings.backlog.path, tasks["open"], tasks["blocked"], tasks["done"]
            ),
        ),
        ("next task", clip(&text(&tasks["next"], "none"), 200).into_owned()),
    ]
    .map(|(label, text)| (label.to_owned(), text))
    .into();
    lines.extend(list("agents").map(|agent| (text(&agent["role"], ""), format!("$ {}", text(&agent["command"], "")))));
    if list("agents").any(|agent| agent["engine"] == "opencode") {
        lines.push((String::new(), "(opencode 1 gets no --standalone)".into()));
    }
    let entry = |gate: &Value| gate["entry"].as_str().map_or(String::new(), |entry| format!("[{entry}] "));
    lines.extend(
        list("gates").map(|gate| (text(&gate["gate"], ""), format!("{}$ {}", entry(gate), text(&gate["command"], "")))),
    );
    lines
}
