//! `run --dry-run`: the resolved settings and the commands that would run.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::options::Common;
use crate::config::Settings;
use crate::engines::{self, Request};
use crate::formats::backlog::Backlog;
use crate::formats::duration;
use crate::formats::plain_text::{clip, counted, one_line};
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::gate::Gate;
use crate::kernel::session::repository::Repository;
use crate::model::engine::EngineKind;
use crate::model::role::{Access, Role};
use crate::model::task::TaskState;
use crate::views;
use crate::workflows::own_branch::{opening, stock};
use crate::workflows::run::prompts::RolePrompts;
use crate::workflows::run::{Mode, iteration_cap, schedule};

pub async fn show(
    common: &Common,
    repository: &Repository,
    settings: &Settings,
    backlog: &Backlog<'_>,
    mode: Mode,
    is_cap_stated: bool,
) -> Result<()> {
    let (own_backlog, remembered_focus) = match &settings.commits.branch {
        Some(name) => on_own_branch(repository, settings, name).await?.unzip(),
        None => (None, None),
    };
    let own_backlog = own_backlog.as_deref().map(Backlog::parse);
    // The text is made from the JSON, so that secrets need masking only once.
    let mut preview = preview_json(repository, settings, own_backlog.as_ref().unwrap_or(backlog), mode)?;
    preview["focus"] = json!(settings.focus.clone().or(remembered_focus.flatten()));
    preview["maxIterations"] = json!(iteration_cap(settings, is_cap_stated, preview["focus"].is_string()));
    repository.git.secrets().await?.mask_json(&mut preview);
    views::report_warnings(&settings.warnings);
    if common.json {
        views::say(&preview.to_string());
    } else {
        print_settings(&preview, settings);
        print_commands(&preview);
    }
    Ok(())
}

/// The backlog and the focus of a branch that earlier runs have worked on, as the next run would find them.
async fn on_own_branch(
    repository: &Repository,
    settings: &Settings,
    name: &str,
) -> Result<Option<(String, Option<String>)>> {
    let remembered = opening::remembered(repository, settings, name).await?;
    let earlier = remembered.as_ref().map(|record| &record.branch).or(settings.commits.carries_on.as_ref());
    let own = OwnBacklog::new(repository, earlier.map_or(name, String::as_str), &settings.backlog.path);
    let mut record = match remembered {
        Some(record) => record,
        None if repository.find_tip(&own.branch).await?.is_some() => own.record().await?.record,
        None => return Ok(None),
    };
    let tip = stock::tip_of(repository, settings, &own.branch).await?.or(settings.commits.merged_head.clone());
    stock::survey(repository, settings, &mut record, tip.as_ref()).await?;
    Ok(Some((record.view(own.asked().await?.0).text, record.focus)))
}

fn preview_json(repository: &Repository, settings: &Settings, backlog: &Backlog<'_>, mode: Mode) -> Result<Value> {
    let agents = &settings.agents;
    let seconds = |limit: Option<Duration>| limit.map_or(0, |limit| limit.as_secs());
    let mut agent_commands = Vec::new();
    for role in roles(settings, mode) {
        agent_commands.push(agent_command(repository, settings, role));
    }
    let mut gate_commands = Vec::new();
    for gate in Gate::configured(&settings.checks) {
        gate_commands.push(json!({"gate": gate.name, "entry": gate.entry, "command": gate.display(&settings.root)}));
    }
    Ok(json!({
        "config": settings.file.as_ref().map(|file| file.display().to_string()),
        "engine": agents.engine,
        "plannerModel": agents.choice(Role::Planner).model,
        "executorModel": agents.choice(Role::Executor).model,
        "plannerTimeoutSeconds": seconds(agents.timeouts.planner),
        "executorTimeoutSeconds": seconds(agents.timeouts.executor),
        "failover": agents.failover,
        "mode": mode,
        "verify": settings.verify.enabled,
        "sandbox": settings.sandbox.is_on,
        "jobs": settings.parallel.jobs,
        "budget": {
            "maxCostUsd": settings.budget.cost_usd,
            "maxTokens": settings.budget.tokens,
            "maxDuration": settings.budget.duration.map(duration::words),
            "maxTasks": settings.budget.tasks,
        },
        "branch": settings.commits.branch,
        "base": settings.commits.branch.as_ref().and(settings.commits.base.as_ref()),
        "backlog": settings.backlog.path,
        "tasks": {
            "open": backlog.count(TaskState::Open),
            "blocked": backlog.count(TaskState::Blocked),
            "done": backlog.count(TaskState::Done),
            "next": schedule::next(backlog, settings.shard, &[], &[]).map(|task| task.title),
        },
        "agents": agent_commands,
        "gates": gate_commands,
    }))
}

fn agent_command(repository: &Repository, settings: &Settings, role: Role) -> Value {
    let prompts = RolePrompts::new(settings);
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
        effort: choice.effort.as_deref(),
        options: settings.agents.options(choice.engine),
        directory: &settings.root,
        backlog: &settings.backlog.path,
        role_prompt,
        budget_usd: settings.budget.cost_usd,
        conversation: None,
        guard: None,
        // Asking would start the program, and a dry run starts nothing.
        major_version: Some(2),
        scratch: scratch.strip_prefix(&settings.root).unwrap_or(&scratch),
    });
    json!({"role": role, "engine": choice.engine, "model": choice.model, "command": invocation.spec.display()})
}

fn print_settings(preview: &Value, settings: &Settings) {
    let failover: String = settings.agents.failover.iter().map(|engine| format!(", then {engine}")).collect();
    let model = |key: &str| text_or(&preview[key], "the CLI's default");
    let tasks = &preview["tasks"];
    let counts = format!("{} open, {} blocked, {} done", tasks["open"], tasks["blocked"], tasks["done"]);
    print_row("Dry run", "nothing is started or changed");
    print_row("config", &text_or(&preview["config"], "none; everything below was detected"));
    print_row("engine", &format!("{}{failover}", settings.agents.engine));
    print_row("models", &format!("planner {}, executor {}", model("plannerModel"), model("executorModel")));
    print_row("timeouts", &timeouts(settings));
    print_row("commits", &commit_policy(settings));
    print_row("branch", &branch(preview));
    if let Some(focus) = preview["focus"].as_str() {
        print_row("focus", &clip(&one_line(focus), 200));
    }
    if settings.sandbox.is_on {
        print_row("sandbox", settings.sandbox.wrapper.first().map_or("bubblewrap", String::as_str));
    }
    print_row("iterations", &iterations(preview, settings));
    print_row("budget", &caps(&preview["budget"]));
    print_row("backlog", &format!("{}: {counts}", settings.backlog.path));
    print_row("next task", &clip(&text_or(&tasks["next"], "none"), 200));
}

fn print_commands(preview: &Value) {
    let agents = items(&preview["agents"]);
    for agent in agents {
        print_row(&text_or(&agent["role"], ""), &format!("$ {}", text_or(&agent["command"], "")));
    }
    let kinds: BTreeSet<EngineKind> =
        agents.iter().filter_map(|agent| EngineKind::parse(agent["engine"].as_str()?).ok()).collect();
    for note in kinds.into_iter().filter_map(|kind| engines::engine(kind).preview_note()) {
        print_row("", &format!("({note})"));
    }
    for gate in items(&preview["gates"]) {
        let entry = gate["entry"].as_str().map(|entry| format!("[{entry}] ")).unwrap_or_default();
        print_row(&text_or(&gate["gate"], ""), &format!("{entry}$ {}", text_or(&gate["command"], "")));
    }
}

fn print_row(label: &str, text: &str) {
    views::say(&format!("{label:<10} {text}"));
}

fn branch(preview: &Value) -> String {
    match preview["branch"].as_str() {
        Some(name) => format!("{name}, which follows {}", text_or(&preview["base"], "HEAD")),
        None => "the one that is checked out".into(),
    }
}

fn timeouts(settings: &Settings) -> String {
    let words = |limit: Option<Duration>| limit.map_or("none".into(), duration::words);
    let planner = words(settings.agents.timeouts.planner);
    let executor = words(settings.agents.timeouts.executor);
    let idle = words(settings.agents.idle_timeout);
    format!("planner {planner}, executor {executor}, idle {idle}")
}

fn commit_policy(settings: &Settings) -> String {
    if settings.verify.enabled && settings.checks.is_empty() {
        return format!("there is no gate, so nothing checks them; {} at a time", settings.parallel.jobs);
    }
    if settings.verify.enabled {
        return format!("each task is gated before its commit; {} at a time", settings.parallel.jobs);
    }
    let build = every(settings.cadence.build_every, "task");
    let quality = every(settings.cadence.quality_every, "task");
    format!("not verified; build {build}, quality {quality}")
}

fn iterations(preview: &Value, settings: &Settings) -> String {
    let cadence = &settings.cadence;
    let most = if preview["maxIterations"] == 0 { "unlimited".into() } else { preview["maxIterations"].to_string() };
    let refactor = every(cadence.refactor_every, "iteration");
    let sweep = every(cadence.sweep_every, "iteration");
    format!("{most}; refactor {refactor}, full matrix {sweep}")
}

fn every(count: u64, unit: &str) -> String {
    if count == 0 { "never".into() } else { format!("every {}", counted(count, unit)) }
}

fn caps(budget: &Value) -> String {
    let mut caps = Vec::new();
    for (key, cap) in budget.as_object().into_iter().flatten() {
        match cap {
            Value::Null => {}
            Value::String(text) => caps.push(format!("{key} {}", one_line(text))),
            number => caps.push(format!("{key} {number}")),
        }
    }
    if caps.is_empty() { "none".into() } else { caps.join(", ") }
}

/// Returns a JSON string on one line, or `absent` for a null.
fn text_or(value: &Value, absent: &str) -> String {
    value.as_str().map_or(absent.to_owned(), one_line)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Returns the roles that a run in this mode can call.
pub(super) fn roles(settings: &Settings, mode: Mode) -> Vec<Role> {
    let mut roles = Vec::new();
    if mode != Mode::ExecutorOnly {
        roles.push(Role::Planner);
    }
    if mode != Mode::PlannerOnly {
        roles.extend([Role::Executor, Role::Fixer]);
        if settings.verify.enabled && settings.verify.review {
            roles.push(Role::Reviewer);
        }
    }
    roles
}
