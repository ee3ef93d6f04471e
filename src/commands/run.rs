//! `agentic-loop run`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::launch::{Launch, Resume};
use super::options::{Common, Limits, variable};
use super::run_preview;
use crate::config::{Overrides, Settings, Shard};
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::listed;
use crate::host::terminal;
use crate::kernel::gates::Gate;
use crate::model::halt::Halt;
use crate::model::role::Role;
use crate::model::workflow::Workflow;
use crate::store::{files, trust};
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

/// Turns `-DryRun`, `-MaxIterations:3` and `-SkipBuild:$false` into the flags that clap knows.
pub fn respell_powershell_flags(arguments: Vec<OsString>) -> Vec<OsString> {
    const FLAGS: [&str; 10] = [
        "engine",
        "config",
        "max-iterations",
        "build-config",
        "dry-run",
        "skip-build",
        "skip-tests",
        "skip-quality",
        "planner-only",
        "executor-only",
    ];
    let respell = |argument: OsString| {
        let written = argument.to_str().and_then(|text| text.strip_prefix('-')).unwrap_or_default();
        let (name, value) = written.split_once(':').map_or((written, None), |(name, value)| (name, Some(value)));
        let name = name.to_ascii_lowercase().replace("buildconfigs", "buildconfig");
        let Some(flag) = FLAGS.iter().find(|flag| flag.replace('-', "") == name) else { return Some(argument) };
        match value.map(|value| (value, value.trim_start_matches('$').to_ascii_lowercase())) {
            Some((_, switch)) if switch == "false" => None,
            Some((value, switch)) if switch != "true" => Some(format!("--{flag}={value}").into()),
            _ => Some(format!("--{flag}").into()),
        }
    };
    if arguments.iter().any(|argument| argument == "run") {
        arguments.into_iter().filter_map(respell).collect()
    } else {
        arguments
    }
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
    if let Some(members) = schedule::cycle(&backlog).filter(|_| mode != Mode::PlannerOnly) {
        let halt = Halt::bad_input(format!("{path} has {}", schedule::describe_cycle(&members)));
        return Err(halt.hint("remove one of those `Depends on:` names").into());
    }
    if !backlog.stray_boxes.is_empty() {
        let lines = listed(backlog.stray_boxes.iter().map(usize::to_string));
        settings.warnings.push(format!("{path}: boxes that are indented under no task are not tasks (line {lines}); unindent them to have them done"));
    }
    if settings.checks.is_empty() && mode != Mode::PlannerOnly {
        settings.warnings.push(
            "nothing is being checked: no build, test or quality command is set or left to run (see `gates`)".into(),
        );
    }
    if is_set(args.limits.dry_run, "DRY_RUN") {
        return run_preview::show(common, &repository, &settings, &backlog, mode).await.map(|()| 0);
    }
    drop(text);
    let chosen = settings.file.is_none().then(|| choices(&settings));
    if let Some(chosen) = &chosen {
        ask_for_consent(common, &settings, chosen).await?;
    }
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

/// For the other workflows that commit: says what was detected, and asks before an agent runs without a config.
pub(super) async fn consent(common: &Common, settings: &mut Settings) -> Result<()> {
    if settings.file.is_none() {
        let chosen = choices(settings);
        ask_for_consent(common, settings, &chosen).await?;
        settings.warnings.push(chosen);
    }
    Ok(())
}

fn choices(settings: &Settings) -> String {
    let gates = Gate::of_entries(&settings.checks, &[0]).into_iter().chain(Gate::quality(&settings.checks, false));
    let gates: String = gates.map(|gate| format!(", {} `{}`", gate.name, gate.display(Path::new(".")))).collect();
    format!("no config found; using {} with its own default model{gates}", settings.agents.engine)
}

/// A config is consent to run an agent with full permissions. Without one, the user gives it here.
async fn ask_for_consent(common: &Common, settings: &Settings, chosen: &str) -> Result<()> {
    if common.yes || trust::is_trusted(&settings.root) {
        return Ok(());
    }
    let question = format!(
        "{chosen}.\nThe agent will edit files and run commands in {} without asking. Trust this project?",
        settings.root.display()
    );
    if terminal::confirm(&question, None).await {
        return trust::set_trusted(&settings.root, true);
    }
    let halt = Halt::bad_input(format!("{chosen}. That runs an agent with full permissions, which needs your consent"));
    Err(halt
        .hint(format!(
            "pass --yes, run `agentic-loop trust`, or write {} with `agentic-loop init`",
            crate::config::FILE_NAME
        ))
        .into())
}
