//! `agentic-loop run`.

use anyhow::Result;

use super::launch::{Launch, Resume};
use super::options::{Common, Limits, variable};
use super::{consent, run_preview};
use crate::config::{Overrides, Settings, Shard};
use crate::formats::backlog::Backlog;
use crate::model::halt::Halt;
use crate::model::role::Role;
use crate::model::workflow::Workflow;
use crate::store::files;
use crate::workflows::run::{self, Mode, schedule};

const EXAMPLES: &str = "\
Examples:
  agentic-loop run --dry-run                   show the settings and the commands
  agentic-loop run --verify --max-duration 8h  commit only what passes the gates
  agentic-loop run --executor-only --jobs 4    drain the backlog with four agents

The PowerShell spellings (-Engine, -MaxIterations, -DryRun, -SkipBuild, …) work too.";

/// Plan tasks into BACKLOG.md, carry them out, check them and commit them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// Commit a task only when the gates pass on its tree
    #[arg(long, overrides_with = "no_verify")]
    verify: bool,
    /// Commit first and build every few tasks
    #[arg(long)]
    no_verify: bool,
    /// Run this many agents at once; implies --verify
    #[arg(short, long, value_name = "N")]
    jobs: Option<u32>,
    /// Take the Kth of N parts of the backlog and push each commit; implies --verify
    #[arg(long, value_name = "K/N", value_parser = shard)]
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
    #[arg(long)]
    planner_only: bool,
    /// Drain the backlog without planning [env: EXECUTOR_ONLY]
    #[arg(long)]
    executor_only: bool,
    #[command(flatten)]
    limits: Limits,
}

fn shard(text: &str) -> Result<Shard, String> {
    let numbers = text
        .split_once('/')
        .and_then(|(number, count)| Some(Shard { number: number.parse().ok()?, count: count.parse().ok()? }));
    numbers
        .filter(|shard| (1..=shard.count).contains(&shard.number))
        .ok_or_else(|| "write K/N with K from 1 to N, such as 2/4".into())
}

fn is_set(flag: bool, name: &str) -> bool {
    flag || variable(name).is_some_and(|value| value == "true")
}

impl Args {
    fn overrides(&self, common: &Common) -> Result<Overrides> {
        const VARIABLE: &str = "MAX_ITERATIONS_OVERRIDE";
        let wrong =
            |text| Halt::bad_input(format!("{VARIABLE} cannot be \"{text}\"")).hint("set a whole number, or unset it");
        let iterations = match self.max_iterations.filter(|it| *it >= 0) {
            None => variable(VARIABLE).map(|text| text.parse::<i32>().map_err(|_| wrong(text))).transpose()?,
            stated => stated,
        };
        Ok(Overrides {
            max_iterations: iterations.and_then(|it| it.try_into().ok()),
            verify: (self.verify || self.no_verify).then_some(self.verify),
            jobs: self.jobs,
            shard: self.shard,
            build_configs: self.build_config.clone(),
            skip_build: is_set(self.skip_build, "SKIP_BUILD"),
            skip_tests: is_set(self.skip_tests, "SKIP_TESTS"),
            skip_quality: is_set(self.skip_quality, "SKIP_QUALITY"),
            ..common.overrides(&self.limits)?
        })
    }

    fn mode(&self) -> Mode {
        match (self.planner_only, self.executor_only) {
            (true, _) => Mode::PlannerOnly,
            (_, true) => Mode::ExecutorOnly,
            _ if is_set(false, "PLANNER_ONLY") => Mode::PlannerOnly,
            _ if is_set(false, "EXECUTOR_ONLY") => Mode::ExecutorOnly,
            _ => Mode::Loop,
        }
    }
}

pub async fn run(common: &Common, args: Args) -> Result<u8> {
    let (repository, mut settings) = common.project(&args.overrides(common)?).await?;
    let (mode, path) = (args.mode(), settings.backlog.path.clone());
    let text = files::read_document(&repository.git.file(&path), files::TASK_FILE_LIMIT)?.unwrap_or_default().text;
    let backlog = Backlog::parse(&text);
    if mode != Mode::PlannerOnly {
        schedule::refuse_cycle(&path, &backlog)?;
    }
    settings.warnings.extend(backlog.stray_advice().map(|advice| format!("{path}: {advice}")));
    if settings.checks.is_empty() && mode != Mode::PlannerOnly {
        settings.warnings.push(
            "nothing is being checked: no build, test or quality command is set or left to run (see `gates`)".into(),
        );
    }
    if is_set(args.limits.dry_run, "DRY_RUN") {
        return run_preview::show(common, &repository, &settings, &backlog, mode).await.map(|()| 0);
    }
    drop(text);
    let chosen = consent::obtain(common, &settings).await?;
    let roles = roles(&settings, mode);
    let launch = Launch {
        common,
        repository,
        settings,
        workflow: Workflow::Run,
        roles,
        resume: Resume::Latest,
        holds_tree: true,
    };
    launch
        .run(async |session| {
            chosen.into_iter().for_each(|chosen| session.info(chosen));
            run::run(session, mode).await
        })
        .await
}

pub(super) fn roles(settings: &Settings, mode: Mode) -> Vec<Role> {
    let reviewer = (settings.verify.enabled && settings.verify.review).then_some(Role::Reviewer);
    let planner = (mode != Mode::ExecutorOnly).then_some(Role::Planner);
    let workers = [Some(Role::Executor), Some(Role::Fixer), reviewer].into_iter().filter(|_| mode != Mode::PlannerOnly);
    planner.into_iter().chain(workers.flatten()).collect()
}
