//! `agentic-loop run`.

use anyhow::Result;

use super::consent;
use super::delivery::{self, Delivery};
use super::launch::{Launch, Resume};
use super::options::{Common, Limits, variable};
use super::powershell::ModuleParameters;
use super::run_preview::{self, roles};
use crate::config::{Overrides, Shard};
use crate::formats::backlog::Backlog;
use crate::model::halt::Halt;
use crate::model::workflow::Workflow;
use crate::store::files;
use crate::workflows::run::{self, Mode, schedule};

const EXAMPLES: &str = "\
Examples:
  agentic-loop run --dry-run                   show the settings and the commands
  agentic-loop run --max-duration 8h           work until the morning
  agentic-loop run --executor-only --jobs 4    drain the backlog with four agents

The PowerShell spellings (-Engine, -MaxIterations, -DryRun, -SkipBuild, …) work too.";

/// Plan tasks into BACKLOG.md, carry them out, check them and commit them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// Commit a task only when the gates pass on its tree [default, except in a module's config]
    #[arg(long, overrides_with = "no_verify")]
    verify: bool,
    /// Commit first and build every few tasks
    #[arg(long)]
    no_verify: bool,
    /// Run this many agents at once; implies --verify
    #[arg(short, long, value_name = "N")]
    jobs: Option<u32>,
    /// Take the Kth of N parts of the backlog and push each commit; implies --verify
    #[arg(long, value_name = "K/N", value_parser = parse_shard)]
    shard: Option<Shard>,
    /// Use only this entry of the build matrix; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    build_config: Vec<String>,
    /// Stop after this many rounds of planning and draining; 0 is unlimited [env: MAX_ITERATIONS_OVERRIDE]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = clap::value_parser!(i32).range(-1..))]
    max_iterations: Option<i32>,
    /// Run no builds and no tests [env: SKIP_BUILD]
    #[arg(long)]
    skip_build: bool,
    /// Run no tests [env: SKIP_TESTS]
    #[arg(long)]
    skip_tests: bool,
    /// Run no quality gate [env: SKIP_QUALITY]
    #[arg(long)]
    skip_quality: bool,
    /// Plan once, and commit nothing [env: PLANNER_ONLY]
    #[arg(long, conflicts_with_all = ["branch", "base", "pr"])]
    planner_only: bool,
    /// Drain the backlog without planning [env: EXECUTOR_ONLY]
    #[arg(long)]
    executor_only: bool,
    #[command(flatten)]
    module: ModuleParameters,
    #[command(flatten)]
    delivery: Delivery,
    #[command(flatten)]
    limits: Limits,
}

fn parse_shard(text: &str) -> Result<Shard, String> {
    if let Some((number, count)) = text.split_once('/')
        && let Ok(number) = number.parse()
        && let Ok(count) = count.parse()
        && (1..=count).contains(&number)
    {
        return Ok(Shard { number, count });
    }
    Err("write K/N with K from 1 to N, such as 2/4".into())
}

fn is_variable_true(name: &str) -> bool {
    variable(name).is_some_and(|value| value == "true")
}

impl Args {
    /// A negative number, in the flag or in the variable, means that it is not set.
    fn stated_iterations(&self) -> Result<Option<i32>, Halt> {
        const VARIABLE: &str = "MAX_ITERATIONS_OVERRIDE";
        if self.max_iterations.is_some_and(|count| count >= 0) {
            return Ok(self.max_iterations);
        }
        let Some(text) = variable(VARIABLE) else { return Ok(None) };
        match text.parse() {
            Ok(count) => Ok(Some(count)),
            Err(_) => {
                Err(Halt::bad_input(format!("{VARIABLE} cannot be \"{text}\"")).hint("set a whole number, or unset it"))
            }
        }
    }

    fn overrides(&self, common: &Common) -> Result<Overrides> {
        Ok(Overrides {
            max_iterations: self.stated_iterations()?.and_then(|count| count.try_into().ok()),
            verify: (self.verify || self.no_verify).then_some(self.verify),
            jobs: self.jobs,
            shard: self.shard,
            build_configs: self.build_config.clone(),
            on_windows: self.module.on_windows,
            messages: self.module.messages(),
            skip_build: self.skip_build || is_variable_true("SKIP_BUILD"),
            skip_tests: self.skip_tests || is_variable_true("SKIP_TESTS"),
            skip_quality: self.skip_quality || is_variable_true("SKIP_QUALITY"),
            ..self.delivery.overrides(common, &self.limits)?
        })
    }

    /// Either flag wins over both variables.
    fn mode(&self) -> Mode {
        if self.planner_only {
            Mode::PlannerOnly
        } else if self.executor_only {
            Mode::ExecutorOnly
        } else if is_variable_true("PLANNER_ONLY") {
            Mode::PlannerOnly
        } else if is_variable_true("EXECUTOR_ONLY") {
            Mode::ExecutorOnly
        } else {
            Mode::Loop
        }
    }
}

pub async fn run(common: &Common, args: Args) -> Result<u8> {
    let overrides = args.overrides(common)?;
    let (repository, mut settings) = common.project(&overrides).await?;
    let (mode, is_cap_stated) = (args.mode(), overrides.max_iterations.is_some());
    if mode == Mode::PlannerOnly {
        // It commits nothing, so the plan goes into the user's backlog.
        settings.commits.branch_pattern = None;
        settings.commits.opens_pull_request = false;
    }
    delivery::choose_branch(&repository, &mut settings, Workflow::Run).await?;
    let path = settings.backlog.path.clone();
    let text = files::read_document(&repository.git.file(&path), files::TASK_FILE_LIMIT)?.unwrap_or_default().text;
    let backlog = Backlog::parse(&text);
    if mode != Mode::PlannerOnly {
        schedule::refuse_cycle(&path, &backlog)?;
    }
    settings.warnings.extend(backlog.warnings().iter().map(|warning| format!("{path}: {warning}")));
    if settings.checks.is_empty() && mode != Mode::PlannerOnly {
        settings.warnings.push(
            "nothing is being checked: no build, test or quality command is set or left to run (see `gates`)".into(),
        );
    }
    if !settings.verify.enabled && (settings.verify.review || !settings.verify.protect.is_empty()) {
        settings.warnings.push("`verify.protect` and `verify.review` apply only with `verify.enabled`".into());
    }
    if args.limits.dry_run || is_variable_true("DRY_RUN") {
        run_preview::show(common, &repository, &settings, &backlog, mode, is_cap_stated).await?;
        return Ok(0);
    }
    // The run reads the backlog afresh, and this copy would otherwise stay in memory all night.
    drop(text);
    let chosen = consent::obtain(common, &settings).await?;
    let roles = roles(&settings, mode);
    let launch = Launch { common, repository, settings, workflow: Workflow::Run, roles, resume: Resume::Latest };
    launch
        .run(async |session| {
            if let Some(chosen) = chosen {
                session.info(chosen);
            }
            run::run(session, mode, is_cap_stated).await
        })
        .await
}
