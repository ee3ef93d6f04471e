//! `agentic-loop watch`.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::consent;
use super::launch::{Launch, Resume};
use super::options::{Common, Limits};
use crate::config::Settings;
use crate::formats::duration;
use crate::formats::secrets::Secrets;
use crate::host::terminal;
use crate::kernel::agent::guard;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::role::Role;
use crate::model::workflow::Workflow;
use crate::store::runs::RunSummary;
use crate::store::trust;
use crate::views;
use crate::workflows::watch::{self, Order};

const EXAMPLES: &str = "\
Examples:
  agentic-loop watch \"Check CI on this branch and fix what fails\"   the agent chooses each wake-up
  agentic-loop watch \"Tell me when the import has finished\" 10m     a pass every ten minutes
  agentic-loop watch --auto \"Bring the linter's warnings to zero\"   the agent chooses its own steps

A loop ends after 6 hours by the wall clock unless --max-duration says otherwise, and always after 25 hours.";

/// Repeat a task until the agent says that it is done
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What each pass should do, in quotes
    task: String,
    /// The time between passes, from 1s to 24h [default: the agent chooses]
    #[arg(value_parser = interval)]
    interval: Option<Duration>,
    /// Take TASK as an objective, and let the agent choose its steps; needs `trust` and a terminal
    #[arg(long)]
    auto: bool,
    /// Encourage sub-agent workflows where they earn their cost
    #[arg(long, visible_alias = "uc")]
    ultracode: bool,
    /// Stop after this many passes; 0 is unlimited
    #[arg(long, value_name = "N", default_value_t = watch::DEFAULT_ITERATIONS)]
    max_iterations: u64,
    #[command(flatten)]
    limits: Limits,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval =
        duration::parse(text).map_err(|problem| format!("{problem}. A task of several words needs quotes"))?;
    let is_in_range = (Duration::from_secs(1)..=Duration::from_hours(24)).contains(&interval);
    is_in_range.then_some(interval).ok_or_else(|| "an interval must be from 1s to 24h".into())
}

pub async fn run(common: &Common, args: Args) -> Result<u8> {
    if args.task.trim().is_empty() {
        return Err(Halt::bad_input("the task is empty")
            .hint("say what to do: agentic-loop watch \"Check CI\"")
            .into());
    }
    let overrides = common.overrides(&args.limits)?;
    let (repository, mut settings) = common.project(&overrides).await?;
    let order = Order {
        task: args.task.trim().to_owned(),
        interval: args.interval,
        is_autonomous: args.auto,
        ultracode: args.ultracode,
        max_iterations: args.max_iterations,
        max_duration: settings.budget.duration.unwrap_or(watch::DEFAULT_DURATION),
        max_cost_usd: args.limits.max_cost,
        max_tokens: args.limits.max_tokens,
        engine: overrides.engine,
        config: common.config.as_ref().map(std::path::absolute).transpose()?,
    };
    settings.warnings.extend(surprises(&order));
    if args.limits.dry_run {
        preview(common, &settings, &order);
        return Ok(0);
    }
    let stored = repository.store.runs()?.into_iter().find(|run| is_same_loop(run, &order, &repository));
    // A stored loop that has lost its trust is started only to be retired.
    if order.is_autonomous && (stored.is_none() || trust::is_trusted(&settings.root)?) {
        ask_for_consent(common, &settings, &order).await?;
    } else if stored.is_none() {
        let chosen = consent::obtain(common, &settings).await?;
        settings.warnings.extend(chosen);
    }
    launch(common, repository, settings, order, stored).await
}

/// Starts a stored loop in this process, as it was first started. Flags that are given now win.
pub async fn restart(common: &Common, run: RunSummary, order: Order) -> Result<u8> {
    let common = Common {
        engine: common.engine.or(order.engine),
        config: common.config.clone().or(order.config.clone()),
        ..common.clone()
    };
    let limits = Limits { max_cost: order.max_cost_usd, max_tokens: order.max_tokens, ..Limits::default() };
    let (repository, settings) = common.project(&common.overrides(&limits)?).await?;
    run.folder.set_paused(false)?;
    launch(&common, repository, settings, order, Some(run)).await
}

async fn launch(
    common: &Common,
    repository: Repository,
    mut settings: Settings,
    order: Order,
    stored: Option<RunSummary>,
) -> Result<u8> {
    // The order's deadline takes the place of the cap on time spent running.
    settings.budget.duration = None;
    settings.verify.enabled = false;
    settings.parallel.jobs = 1;
    let resume = stored.map_or(Resume::Never, |run| Resume::This(Box::new(run)));
    let (workflow, roles) = (Workflow::Watch, vec![Role::Watcher]);
    let launch = Launch { common, repository, settings, workflow, roles, resume, holds_tree: false };
    launch.run(async |session| watch::run(&session, order).await).await
}

/// The command that started an interrupted loop carries it on, unless its time is up.
fn is_same_loop(run: &RunSummary, order: &Order, repository: &Repository) -> bool {
    let task = Secrets::from_environment().mask(&order.task).into_owned();
    let is_same = |stored: Order| {
        (stored.task, stored.interval, stored.is_autonomous) == (task, order.interval, order.is_autonomous)
    };
    run.is_resumable()
        && order.deadline(run.checkpoint.started).at > repository.host.now()
        && Order::of(run).is_some_and(is_same)
}

fn surprises(order: &Order) -> impl Iterator<Item = String> {
    let never_again = order.interval.is_some_and(|interval| interval >= order.max_duration).then(|| {
        format!(
            "the loop ends after {}, before its second pass; raise --max-duration",
            duration::words(order.max_duration)
        )
    });
    let too_long = (order.max_duration > watch::WATCHDOG).then(|| "the watchdog ends every loop after 25 hours".into());
    never_again.into_iter().chain(too_long)
}

async fn ask_for_consent(common: &Common, settings: &Settings, order: &Order) -> Result<()> {
    let root = settings.root.display();
    if !trust::is_trusted(&settings.root)? {
        return Err(Halt::bad_input(format!("--auto needs a trusted project, and {root} is not one"))
            .hint("run `agentic-loop trust` there")
            .into());
    }
    if !terminal::is_attended() {
        return Err(Halt::bad_input("--auto needs a confirmation at a terminal, and there is none")
            .hint("start it from a terminal, or leave out --auto")
            .into());
    }
    let question = format!(
        "The agent will choose its own steps toward \"{}\", editing files and running commands in {root} for up to {}. Start?",
        order.title(),
        duration::words(order.max_duration.min(watch::WATCHDOG))
    );
    if common.yes || terminal::confirm(&question, None).await {
        return Ok(());
    }
    Err(Halt::bad_input("--auto was not confirmed, so nothing was started").into())
}

fn preview(common: &Common, settings: &Settings, order: &Order) {
    let (choice, most) = (settings.agents.choice(Role::Watcher), order.max_duration.min(watch::WATCHDOG));
    let (task, is_guarded) =
        (Secrets::from_environment().mask(&order.task).into_owned(), guard::is_on(settings, Workflow::Watch));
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
            "maxDurationSeconds": most.as_secs(),
            "guard": is_guarded && obstacle.is_none(),
        });
        return views::say(&preview.to_string());
    }
    let iterations = if order.max_iterations == 0 { "unlimited".into() } else { order.max_iterations.to_string() };
    let rows = [
        (if order.is_autonomous { "Objective" } else { "Task" }, task),
        ("Agent", format!("{}, {}", choice.engine, choice.model.as_deref().unwrap_or("its default model"))),
        ("Cadence", order.interval.map_or("the agent chooses".into(), |it| format!("every {}", duration::words(it)))),
        ("Caps", format!("{iterations} iterations, {}, 90% of the context window", duration::words(most))),
        ("Guard", obstacle.map_or(if is_guarded { "on" } else { "off" }.into(), |it| format!("none: {it}"))),
    ];
    rows.iter().for_each(|(label, text)| views::say(&format!("{label:<10} {text}")));
}
