//! Starts a `watch` loop in this process, whether it is new or stored.

use anyhow::Result;

use super::launch::{Launch, Resume};
use super::options::{Common, Limits};
use crate::config::Settings;
use crate::formats::duration;
use crate::host::terminal;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::role::Role;
use crate::model::workflow::Workflow;
use crate::store::runs::RunSummary;
use crate::store::trust;
use crate::workflows::watch::{self, Order};

/// Starts a stored loop in this process, as it was first started. Flags that are given now win.
pub async fn restart(common: &Common, run: RunSummary, order: Order) -> Result<u8> {
    let common = Common {
        engine: common.engine.or(order.engine),
        config: common.config.clone().or(order.config.clone()),
        ..common.clone()
    };
    let limits = Limits {
        max_cost: order.max_cost_usd,
        max_tokens: order.max_tokens,
        reserve: order.reserve_percent,
        ..Limits::default()
    };
    let (repository, mut settings) = common.project(&limits.overrides(&common)?).await?;
    leave_sandbox(&mut settings, &order)?;
    run.folder.set_paused(false)?;
    launch(&common, repository, settings, order, Some(run)).await
}

/// A watch works in the user's checkout, where no sandbox confines it. If the config asks for one, the user decides.
pub(super) fn leave_sandbox(settings: &mut Settings, order: &Order) -> Result<(), Halt> {
    if std::mem::take(&mut settings.sandbox.is_on) && !order.declines_sandbox {
        let halt = Halt::bad_input("the config turns the sandbox on, but `watch` works in your checkout, outside it");
        return Err(halt.hint("to give its agent your rights, start the watch with --no-sandbox"));
    }
    Ok(())
}

pub(super) async fn launch(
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
    let launch = Launch { common, repository, settings, workflow: Workflow::Watch, roles: vec![Role::Watcher], resume };
    launch.run(async |session| watch::run(&session, order).await).await
}

/// The command that started an interrupted loop carries it on, unless its time is up.
pub(super) fn is_same_loop(run: &RunSummary, order: &Order, masked_task: &str, repository: &Repository) -> bool {
    if !run.is_resumable() || order.deadline(run.checkpoint.started).at <= repository.host.now() {
        return false;
    }
    let Some(stored) = Order::of(run) else { return false };
    // The stored task has had its secrets masked.
    stored.task == masked_task && stored.interval == order.interval && stored.is_autonomous == order.is_autonomous
}

/// Warns of a loop that will end sooner than the user may expect.
pub(super) fn duration_warnings(order: &Order) -> Vec<String> {
    let mut warnings = Vec::new();
    if order.interval.is_some_and(|interval| interval >= order.max_duration) {
        let duration = duration::words(order.max_duration);
        warnings.push(format!("the loop ends after {duration}, before its second pass; raise --max-duration"));
    }
    if order.max_duration > watch::WATCHDOG {
        warnings.push("the watchdog ends every loop after 25 hours".into());
    }
    warnings
}

/// `--auto` needs both a trusted project and a person at the terminal.
pub(super) async fn confirm_auto(common: &Common, settings: &Settings, order: &Order) -> Result<()> {
    let root = settings.root.display();
    if !trust::is_trusted(&settings.root)? {
        return Err(Halt::bad_input(format!("--auto needs a trusted project, and {root} is not one"))
            .hint(format!("run `{}`", settings.command_line().command("trust", &[])))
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
