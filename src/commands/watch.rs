//! `agentic-loop watch`.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::options::{Common, Limits};
use super::watch_launch::{confirm_auto, duration_warnings, is_same_loop, launch, leave_sandbox};
use super::watch_words::{self, Control, Wish};
use super::which::Which;
use super::{consent, control, status};
use crate::config::Settings;
use crate::formats::duration;
use crate::kernel::agent::guard;
use crate::model::halt::Halt;
use crate::model::role::Role;
use crate::model::workflow::Workflow;
use crate::store::trust;
use crate::views;
use crate::workflows::watch::{self, Order};

const EXAMPLES: &str = "\
Examples:
  agentic-loop watch \"Check CI on this branch and fix what fails\"   the agent chooses each wake-up
  agentic-loop watch \"Tell me when the import has finished\" 10m     a pass every ten minutes
  agentic-loop watch --auto \"Bring the linter's warnings to zero\"   the agent chooses its own steps
  agentic-loop watch stop                                           also status, pause and resume, with or without an id

A loop ends after 6 hours by the wall clock unless --max-duration says otherwise, and always after 25 hours.";

/// Repeat a task until the agent says that it is done
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What each pass should do, and then the time between passes, from 1s to 24h [default: the agent chooses]
    #[arg(required = true, value_name = "TASK")]
    words: Vec<String>,
    /// Take TASK as an objective, and let the agent choose its steps; needs `trust` and a terminal
    #[arg(long)]
    auto: bool,
    /// Encourage sub-agent workflows where they earn their cost
    #[arg(long, visible_alias = "uc")]
    ultracode: bool,
    /// Stop after this many passes; 0 is unlimited
    #[arg(long, value_name = "N", default_value_t = watch::DEFAULT_ITERATIONS)]
    max_iterations: u64,
    /// Stop once this share of the model's context window is in use
    #[arg(long, value_name = "PERCENT", default_value_t = watch::DEFAULT_CONTEXT_CAP, value_parser = parse_percent)]
    context_cap: u8,
    /// Work with your own rights although the config turns the sandbox on, which cannot confine a watch
    #[arg(long)]
    no_sandbox: bool,
    #[command(flatten)]
    limits: Limits,
}

fn parse_percent(text: &str) -> Result<u8, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent.filter(|percent| (1..=100).contains(percent)).ok_or("write a whole number from 1 to 100")
}

pub async fn run(common: &Common, args: Args) -> Result<u8> {
    match watch_words::read(&args.words)? {
        Wish::Task(task, interval) => start(common, args, task, interval).await,
        Wish::Objective(task, interval) => start(common, Args { auto: true, ..args }, task, interval).await,
        Wish::Control(..) if args.limits.dry_run => {
            Err(Halt::bad_input("--dry-run is for a task, not a command").into())
        }
        Wish::Control(command, id) => {
            let which = Which { id, workflow: Some(Workflow::Watch) };
            match command {
                Control::Status => status::run(common, &which).await,
                Control::Pause => control::pause(common, &which).await,
                Control::Resume => control::resume(common, &which).await,
                Control::Stop => control::stop(common, &which).await,
            }
        }
    }
}

async fn start(common: &Common, args: Args, task: String, interval: Option<Duration>) -> Result<u8> {
    let overrides = args.limits.overrides(common)?;
    let (repository, mut settings) = common.project(&overrides).await?;
    let order = Order {
        task,
        interval,
        context_cap: args.context_cap,
        is_autonomous: args.auto,
        ultracode: args.ultracode,
        max_iterations: args.max_iterations,
        max_duration: settings.budget.duration.unwrap_or(watch::DEFAULT_DURATION),
        max_cost_usd: args.limits.max_cost,
        max_tokens: args.limits.max_tokens,
        reserve_percent: args.limits.reserve,
        engine: overrides.engine,
        config: common.config.as_ref().map(std::path::absolute).transpose()?,
        declines_sandbox: args.no_sandbox,
    };
    leave_sandbox(&mut settings, &order)?;
    settings.warnings.extend(duration_warnings(&order));
    if args.limits.max_tasks.is_some() {
        settings.warnings.push("--max-tasks has no effect on a watch; --max-iterations limits its passes".into());
    }
    let masked_task = repository.git.secrets().await?.mask(&order.task).into_owned();
    if args.limits.dry_run {
        preview(common, &settings, &order, masked_task);
        return Ok(0);
    }
    let stored = repository.store.runs()?.into_iter().find(|run| is_same_loop(run, &order, &masked_task, &repository));
    // A stored loop that has lost its trust is started only to be retired.
    if order.is_autonomous && (stored.is_none() || trust::is_trusted(&settings.root)?) {
        confirm_auto(common, &settings, &order).await?;
    } else if stored.is_none() {
        let chosen = consent::obtain(common, &settings).await?;
        settings.warnings.extend(chosen);
    }
    launch(common, repository, settings, order, stored).await
}

fn preview(common: &Common, settings: &Settings, order: &Order, task: String) {
    let choice = settings.agents.choice(Role::Watcher);
    let longest = order.max_duration.min(watch::WATCHDOG);
    let is_guarded = guard::is_on(settings, Workflow::Watch);
    let obstacle = guard::obstacle(settings, Workflow::Watch, choice.engine);
    views::report_warnings(&settings.warnings);
    if common.json {
        let preview = json!({
            "task": task,
            "engine": choice.engine,
            "model": choice.model,
            "intervalSeconds": order.interval.map(|interval| interval.as_secs_f64()),
            "auto": order.is_autonomous,
            "ultracode": order.ultracode,
            "maxIterations": order.max_iterations,
            "contextCap": order.context_cap,
            "maxDurationSeconds": longest.as_secs(),
            "guard": is_guarded && obstacle.is_none(),
        });
        views::say(&preview.to_string());
        return;
    }
    let iterations = if order.max_iterations == 0 { "unlimited".into() } else { order.max_iterations.to_string() };
    let cadence = match order.interval {
        Some(interval) => format!("every {}", duration::words(interval)),
        None => "the agent chooses".into(),
    };
    let guard = match obstacle {
        Some(obstacle) => format!("none: {obstacle}"),
        None if is_guarded => "on".into(),
        None => "off".into(),
    };
    let task_label = if order.is_autonomous { "Objective" } else { "Task" };
    let rows = [
        (task_label, task),
        ("Agent", format!("{}, {}", choice.engine, choice.model.as_deref().unwrap_or("its default model"))),
        ("Cadence", cadence),
        (
            "Caps",
            format!(
                "{iterations} iterations, {}, {}% of the context window",
                duration::words(longest),
                order.context_cap
            ),
        ),
        ("Guard", guard),
    ];
    for (label, text) in rows {
        views::say(&format!("{label:<10} {text}"));
    }
}
