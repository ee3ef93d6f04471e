//! The settings of one run, with every default.

use std::path::{Path, PathBuf};
use std::time::Duration;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::agents::{Agents, read_prompt};
use super::checks::Checks;
use super::defaults::{self, Defaults};
use super::file::{self, ConfigFile};
use super::overrides::{Budget, Messages, Overrides, Shard};
use super::sandbox::{self, SandboxSettings};
use super::source::{Source, filled, project_path};
use super::{detect, reader};
use crate::formats::duration;
use crate::host::links::real_path;
use crate::model::command_line::CommandLine;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;

const USUAL_BRANCH: &str = "agentic-loop/{date}";
const MOST_JOBS: u32 = 256;

/// How far a run may go into a subscription.
#[derive(Clone, Copy, Debug)]
pub struct Subscription {
    /// The part of each window to leave unspent.
    pub reserve_percent: u8,
    pub allows_overage: bool,
}

/// A cadence says how often `run` does each periodic job, and when it gives up. An interval of zero turns its job off.
#[derive(Clone, Debug)]
pub struct Cadence {
    pub build_every: u64,
    pub quality_every: u64,
    pub refactor_every: u64,
    pub sweep_every: u64,
    pub max_iterations: u64,
    pub max_strikes: u32,
    pub delay: Duration,
    pub fixes_failures: bool,
    pub max_consecutive_failures: u32,
    pub max_commit_gate_failures: u32,
}

#[derive(Clone, Debug)]
pub struct Verification {
    pub enabled: bool,
    pub max_repairs: u32,
    pub review: bool,
    pub protect: GlobSet,
    pub site: Site,
    pub proof: file::ProofMode,
    /// What counts as a test beside the conventions.
    pub tests: GlobSet,
    /// The files that may hold a key, such as a test fixture.
    pub allow_secrets: GlobSet,
    /// The JUnit report of the test gate, relative to the tree that is gated.
    pub report: Option<String>,
}

impl Verification {
    pub fn grades_commits(&self) -> bool {
        self.enabled && self.proof != file::ProofMode::Off
    }
}

/// Where agents work and gates run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// Each agent has a private repository, and the gates have clean checkouts.
    Private,
    /// Both are in the user's tree, as in the original module.
    Borrowed,
}

#[derive(Clone, Debug)]
pub struct Parallel {
    pub jobs: usize,
    /// How many trees are gated at once.
    pub slots: usize,
    pub setup: Option<String>,
    pub copy: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct CacheSettings {
    pub most_bytes: u64,
    pub paths: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Commits {
    pub enabled: bool,
    pub prefix: String,
    pub signs_off: bool,
    /// The remote that every commit is pushed to.
    pub push_to: Option<String>,
    pub remote: String,
    /// The name of the loop's own branch as it was given, perhaps with `{date}` in it.
    pub branch_pattern: Option<String>,
    /// The branch that this run takes for that pattern. The command that starts the run chooses it.
    pub branch: Option<String>,
    pub opens_pull_request: bool,
    /// The branch that the loop's own follows, and that a pull request is for. If the user has named none, the command
    /// that starts the run chooses it. It has none for a detached HEAD.
    pub base: Option<String>,
    /// The branch of an earlier night that a new dated one starts from. That command chooses it too.
    pub carries_on: Option<String>,
    /// The last commit of the branch's newest pull request, if that is merged.
    pub merged_head: Option<CommitId>,
    /// With none, it is classic until a hook refuses that.
    pub style: Option<file::CommitStyle>,
}

#[derive(Clone, Debug)]
pub struct BacklogSettings {
    /// The path is relative to the root, and spelt as git spells it.
    pub path: String,
    pub skips_planner: bool,
    pub prunes: bool,
}

#[derive(Clone, Debug)]
pub struct Logging {
    pub directory: PathBuf,
    pub to_console: bool,
    pub max_bytes: u64,
    pub keep_runs: usize,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub root: PathBuf,
    /// The config file, or `None` when the project has none and everything was detected.
    pub file: Option<PathBuf>,
    pub defaults: Defaults,
    /// The flags as they were typed. `command_line` completes them.
    pub flags: CommandLine,
    pub agents: Agents,
    pub checks: Checks,
    pub cadence: Cadence,
    pub verify: Verification,
    pub parallel: Parallel,
    pub cache: CacheSettings,
    pub shard: Option<Shard>,
    pub budget: Budget,
    pub subscription: Subscription,
    /// How long an outage is waited out, if the config says.
    pub outage_patience: Option<Duration>,
    pub commits: Commits,
    pub backlog: BacklogSettings,
    /// What `--focus` says, which every role is told.
    pub focus: Option<String>,
    pub lints_markdown: bool,
    pub messages: Messages,
    pub logging: Logging,
    pub walk: file::Walk,
    pub goal: file::Goal,
    pub guard: file::Guard,
    pub github: file::GitHub,
    pub notify: file::Notify,
    pub sandbox: SandboxSettings,
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn resolve(root: &Path, overrides: &Overrides) -> Result<Self, Halt> {
        let path = overrides.config.clone().or_else(|| reader::find(root));
        let mut source = Source { root, file: path.as_deref(), warnings: Vec::new() };
        let (file, defaults) = match &path {
            Some(path) => defaults::complete(root, reader::read(path, &mut source.warnings)?),
            None => defaults::without_file(root, overrides.engine)?,
        };
        let sandbox = sandbox::resolve(&file.sandbox, overrides, &source)?;
        let parallel = parallel(&file, overrides, &source)?;
        let commits = commits(&file, overrides);
        let backlog = backlog(&file, &source)?;
        let agents = Agents::resolve(&file, overrides, &mut source)?;
        let checks = Checks::resolve(&file, overrides, &mut source)?;
        Ok(Self {
            root: root.to_owned(),
            defaults,
            flags: CommandLine { sandbox: overrides.sandbox, ..overrides.flags.clone() },
            agents,
            cadence: cadence(&file.intervals, overrides),
            verify: verification(&file, overrides, &parallel, &commits, &sandbox, defaults, &source)?,
            checks,
            cache: cache(&file.cache, &source)?,
            shard: overrides.shard,
            budget: budget(&file.budget, overrides, &source)?,
            subscription: subscription(&file.budget, overrides, &source)?,
            outage_patience: file.intervals.outage_patience_seconds.map(|seconds| Duration::from_secs(seconds.into())),
            backlog,
            focus: overrides.focus.clone(),
            lints_markdown: detect::lints_markdown(root),
            messages: messages(&file.prompts, &overrides.messages, &source)?,
            logging: logging(&file.logging, root),
            notify: notify(&file.notify, &source)?,
            sandbox,
            parallel,
            commits,
            walk: file.walk,
            goal: file.goal,
            guard: file.guard,
            github: file.github,
            warnings: source.warnings,
            file: path,
        })
    }

    /// What the commands that this run prints are built from.
    pub fn command_line(&self) -> CommandLine {
        CommandLine {
            branch: self.commits.branch.clone(),
            opens_pull_request: self.commits.opens_pull_request,
            sandbox: self.sandbox.is_on.then_some(true).or(self.flags.sandbox),
            ..self.flags.clone()
        }
    }

    /// Spells `path` as git does, if it is in the working tree.
    pub fn in_tree(&self, path: &Path) -> Option<String> {
        relative_to(&self.root, path)
    }

    pub fn config_in_tree(&self) -> Option<String> {
        self.in_tree(self.file.as_ref()?)
    }
}

/// Returns `path` relative to `root` and with forward slashes, or `None` if it is outside `root`.
fn relative_to(root: &Path, path: &Path) -> Option<String> {
    let root = real_path(&std::path::absolute(root).ok()?);
    let path = real_path(&std::path::absolute(path).ok()?);
    let parts: Vec<_> = path.strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy()).collect();
    if parts.iter().any(|part| part == "..") { None } else { Some(parts.join("/")) }
}

fn commits(file: &ConfigFile, overrides: &Overrides) -> Commits {
    let git = &file.git;
    // Shards share their work through the remote, so they push unless the file says otherwise.
    let pushes = git.push.unwrap_or(overrides.shard.is_some());
    let remote = filled(&git.remote).unwrap_or("origin".into());
    let usual_branch = overrides.pull_request.then(|| USUAL_BRANCH.to_owned());
    let branch_pattern = overrides.branch.clone().or(filled(&git.branch)).or(usual_branch);
    Commits {
        enabled: git.auto_commit.unwrap_or(true),
        prefix: filled(&git.commit_prefix).unwrap_or("agentic-loop".into()),
        signs_off: git.sign_off.unwrap_or(false),
        push_to: pushes.then(|| remote.clone()),
        remote,
        style: git.commit_style.or(branch_pattern.as_ref().map(|_| file::CommitStyle::Project)),
        branch_pattern,
        branch: None,
        opens_pull_request: overrides.pull_request,
        base: overrides.base.clone().or(filled(&git.base)),
        carries_on: None,
        merged_head: None,
    }
}

fn backlog(file: &ConfigFile, source: &Source<'_>) -> Result<BacklogSettings, Halt> {
    let written = project_path(&filled(&file.backlog.file).unwrap_or("BACKLOG.md".into()));
    let Some(path) = relative_to(source.root, &source.root.join(written)) else {
        return Err(source.wrong("backlog.file", "is outside the repository", "name a path below its root"));
    };
    Ok(BacklogSettings {
        path,
        skips_planner: file.backlog.skip_planner_when_tasks_pending.unwrap_or(true),
        prunes: file.backlog.delete_completed_tasks.unwrap_or(true),
    })
}

fn cadence(intervals: &file::Intervals, overrides: &Overrides) -> Cadence {
    Cadence {
        build_every: intervals.build_every_n_tasks.unwrap_or(3).into(),
        quality_every: intervals.quality_every_n_tasks.unwrap_or(5).into(),
        refactor_every: intervals.refactor_every_n_iterations.unwrap_or(3).into(),
        sweep_every: intervals.full_matrix_every_n_iterations.unwrap_or(0).into(),
        max_iterations: overrides.max_iterations.or(intervals.max_iterations).unwrap_or(0).into(),
        max_strikes: intervals.max_executor_retries.unwrap_or(3).max(1),
        delay: Duration::from_secs(intervals.loop_delay_seconds.unwrap_or(10).into()),
        fixes_failures: intervals.fix_build_failures.unwrap_or(true),
        max_consecutive_failures: intervals.max_consecutive_build_failures.unwrap_or(3),
        max_commit_gate_failures: intervals.max_consecutive_gate_failures.unwrap_or(3),
    }
}

fn parallel(file: &ConfigFile, overrides: &Overrides, source: &Source<'_>) -> Result<Parallel, Halt> {
    let parallel = &file.parallel;
    let jobs = overrides.jobs.or(parallel.jobs).unwrap_or(1);
    if !(1..=MOST_JOBS).contains(&jobs) {
        let problem = format!("cannot be {jobs}");
        let fix = format!("use 1 to {MOST_JOBS}");
        return Err(match overrides.jobs {
            Some(_) => Halt::bad_input(format!("--jobs {problem}")).hint(fix),
            None => source.wrong("parallel.jobs", &problem, &fix),
        });
    }
    let slots = file.gates.slots.unwrap_or(jobs);
    if !(1..=MOST_JOBS).contains(&slots) {
        return Err(source.wrong("gates.slots", &format!("cannot be {slots}"), &format!("use 1 to {MOST_JOBS}")));
    }
    let copy = paths_below_the_root("parallel.copy", parallel.copy.as_deref().unwrap_or_default(), source)?;
    Ok(Parallel { jobs: jobs as usize, slots: slots as usize, setup: filled(&parallel.setup), copy })
}

fn cache(cache: &file::Cache, source: &Source<'_>) -> Result<CacheSettings, Halt> {
    let gigabytes = cache.max_gigabytes.unwrap_or(20.0);
    let paths = paths_below_the_root("cache.paths", &cache.paths, source)?;
    Ok(CacheSettings { most_bytes: (gigabytes * 1e9) as u64, paths })
}

fn paths_below_the_root(key: &str, written: &[String], source: &Source<'_>) -> Result<Vec<String>, Halt> {
    let paths: Vec<String> = written.iter().map(|path| project_path(path)).collect();
    match paths.iter().find(|path| !is_below_the_root(path)) {
        Some(path) => {
            Err(source.wrong(key, &format!("cannot hold \"{path}\""), "name files below the repository's root"))
        }
        None => Ok(paths),
    }
}

/// A path that the loop writes or deletes in a private repository must stay below the root and out of `.git`.
fn is_below_the_root(path: &str) -> bool {
    let has_special_part = path.split('/').any(|part| matches!(part, ".." | "." | ".git"));
    !path.is_empty() && !Path::new(path).has_root() && !has_special_part
}

fn verification(
    file: &ConfigFile,
    overrides: &Overrides,
    parallel: &Parallel,
    commits: &Commits,
    sandbox: &SandboxSettings,
    defaults: Defaults,
    source: &Source<'_>,
) -> Result<Verification, Halt> {
    if sandbox.is_on && overrides.verify == Some(false) {
        let halt =
            Halt::bad_input("--no-verify cannot be combined with the sandbox, which lands only verified commits");
        return Err(halt.hint("add --no-sandbox, or leave out --no-verify"));
    }
    let is_implied = sandbox.is_on
        || parallel.jobs > 1
        || overrides.shard.is_some()
        || commits.push_to.is_some()
        || commits.branch_pattern.is_some();
    if is_implied && overrides.verify == Some(false) {
        let halt = Halt::bad_input("--no-verify cannot be combined with a branch, several jobs, --shard or `git.push`");
        return Err(halt.hint("they land only verified commits; leave out one or the other"));
    }
    let enabled = is_implied || overrides.verify.or(file.verify.enabled).unwrap_or(true);
    if enabled && !commits.enabled {
        return Err(source.wrong(
            "git.autoCommit",
            "is false, but verification commits each task",
            "remove the key; only `run --no-verify` can work without committing",
        ));
    }
    let globs = |key: &str, patterns: &[String]| {
        path_globs(patterns).map_err(|error| source.wrong(key, &format!("is wrong: {error}"), "correct the glob"))
    };
    let report = filled(&file.gates.report).map(|path| project_path(&path));
    if let Some(path) = report.as_ref().filter(|path| !is_below_the_root(path)) {
        let fix = "name a path below the repository's root";
        return Err(source.wrong("gates.report", &format!("cannot be \"{path}\""), fix));
    }
    // A module's config has a build matrix, whose cold build can take hours.
    let wants_users_tree =
        file.verify.checkout.map_or(defaults == Defaults::Module, |it| it == file::Checkout::InPlace);
    let is_borrowed = !enabled || (wants_users_tree && !is_implied);
    let repairs = file.intervals.fix_build_failures.unwrap_or(true);
    let max_repairs = if repairs { file.verify.max_repairs.unwrap_or(2) } else { 0 };
    Ok(Verification {
        site: if is_borrowed { Site::Borrowed } else { Site::Private },
        enabled,
        max_repairs,
        review: file.verify.review.unwrap_or(false),
        protect: globs("verify.protect", &file.verify.protect)?,
        proof: file.verify.proof.unwrap_or(file::ProofMode::Enforce),
        tests: globs("verify.tests", &file.verify.tests)?,
        allow_secrets: globs("verify.allowSecrets", &file.verify.allow_secrets)?,
        report,
    })
}

/// The patterns read as in `.gitignore`: a folder covers all that is in it, and a bare name matches at any depth.
fn path_globs(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut globs = GlobSetBuilder::new();
    for written in patterns {
        let pattern = project_path(written);
        let is_bare_name = !pattern.trim_end_matches('/').contains('/');
        let prefix = if is_bare_name { "**/" } else { "" };
        let path = pattern.trim_matches('/');
        for glob in [format!("{prefix}{path}"), format!("{prefix}{path}/**")] {
            globs.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
        }
    }
    globs.build()
}

/// A cap of zero means that there is none, so it also lifts a workflow's default.
fn budget(file: &file::Budget, overrides: &Overrides, source: &Source<'_>) -> Result<Budget, Halt> {
    let flags = overrides.budget;
    let default = overrides.default_budget;
    let duration = filled(&file.max_duration).map(|text| duration::parse(&text)).transpose();
    let duration = duration.map_err(|problem| source.wrong("budget.maxDuration", "is wrong", &problem))?;
    Ok(Budget {
        cost_usd: flags.cost_usd.or(file.max_cost_usd).or(default.cost_usd).filter(|cost| *cost > 0.0),
        tokens: flags.tokens.or(file.max_tokens).or(default.tokens).filter(|tokens| *tokens > 0),
        duration: flags.duration.or(duration).or(default.duration),
        tasks: flags.tasks.or(file.max_tasks).or(default.tasks).filter(|tasks| *tasks > 0),
    })
}

fn subscription(file: &file::Budget, overrides: &Overrides, source: &Source<'_>) -> Result<Subscription, Halt> {
    let stated = u8::try_from(file.reserve_percent.unwrap_or(0)).ok().filter(|percent| *percent < 100);
    let stated = stated.ok_or_else(|| {
        source.wrong("budget.reservePercent", "leaves nothing to use", "write a whole number from 0 to 99")
    })?;
    Ok(Subscription {
        reserve_percent: overrides.reserve_percent.unwrap_or(stated),
        allows_overage: file.overage.unwrap_or(false),
    })
}

fn messages(prompts: &file::Prompts, flags: &Messages, source: &Source<'_>) -> Result<Messages, Halt> {
    let planner = read_message("prompts.plannerFile", &prompts.planner_file, source)?;
    let refactor_planner = read_message("prompts.refactorPlannerFile", &prompts.refactor_planner_file, source)?;
    let executor = read_message("prompts.executorFile", &prompts.executor_file, source)?;
    Ok(Messages {
        planner: filled(&flags.planner).or(planner),
        // As in the original, `-PlannerPrompt` also serves the refactoring that has no message of its own.
        refactor_planner: filled(&flags.refactor_planner).or(refactor_planner).or(filled(&flags.planner)),
        executor: filled(&flags.executor).or(executor),
    })
}

fn read_message(key: &str, written_path: &Option<String>, source: &Source<'_>) -> Result<Option<String>, Halt> {
    let Some(path) = filled(written_path).map(|path| project_path(&path)) else { return Ok(None) };
    let Some(text) = read_prompt(source.root, &path)? else {
        let problem = format!("names {path}, which does not exist");
        return Err(source.wrong(key, &problem, "correct the path, which starts at the repository's root"));
    };
    Ok(Some(text))
}

fn logging(logging: &file::Logging, root: &Path) -> Logging {
    let megabytes = logging.max_megabytes.unwrap_or(50);
    let runs = logging.keep_runs.unwrap_or(50);
    Logging {
        directory: root.join(project_path(&filled(&logging.log_dir).unwrap_or("logs/agentic-loop".into()))),
        to_console: logging.log_to_console.unwrap_or(true),
        max_bytes: if megabytes == 0 { u64::MAX } else { u64::from(megabytes) << 20 },
        keep_runs: if runs == 0 { usize::MAX } else { runs as usize },
    }
}

fn notify(notify: &file::Notify, source: &Source<'_>) -> Result<file::Notify, Halt> {
    let webhook = filled(&notify.webhook);
    if webhook.as_ref().is_some_and(|url| !url.starts_with("https://") && !url.starts_with("http://")) {
        return Err(source.wrong("notify.webhook", "is not a URL", "start it with https://"));
    }
    Ok(file::Notify { command: filled(&notify.command), webhook, on: notify.on.clone() })
}
