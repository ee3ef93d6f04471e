//! `agentic-loop walk`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::consent;
use super::delivery::{self, Delivery};
use super::launch::{self, Launch, Resume};
use super::options::{Common, Limits};
use crate::config::{Overrides, Settings};
use crate::formats::plain_text::one_line;
use crate::formats::plan::{PlanEntry, Style};
use crate::host::terminal;
use crate::model::halt::Halt;
use crate::model::role::Role;
use crate::model::task::TaskState;
use crate::model::workflow::Workflow;
use crate::views;
use crate::workflows::walk::route::Route;
use crate::workflows::walk::{self, Options};

const DEFAULT_PLAN: &str = "docs/05-IMPLEMENTATION-PLAN.md";
const DEFAULT_IMPLEMENTERS: u32 = 4;
/// The user must confirm a walk of more open tasks than this.
const MANY_TASKS: usize = 50;

const EXAMPLES: &str = "\
Examples:
  agentic-loop walk --dry-run                  list the tasks, and say which is next
  agentic-loop walk --plan specs/tasks.md      walk another tool's plan
  agentic-loop walk --clear-gate TASK-007      go on past a human gate";

/// Take a plan from task to task, verifying and reviewing each, up to the next human gate
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// The plan [default: docs/05-IMPLEMENTATION-PLAN.md]
    #[arg(long, value_name = "PATH")]
    plan: Option<PathBuf>,
    /// Start at this task, whatever the history says
    #[arg(long, value_name = "ID")]
    from: Option<String>,
    /// Approve this task's human gate, or the HUMAN criteria that you were shown; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    clear_gate: Vec<String>,
    /// Do not ask for a README and settled decisions
    #[arg(long)]
    no_foundation: bool,
    /// Work on tasks with disjoint scopes at the same time: `parallel.jobs` of them, or else 4
    #[arg(long)]
    parallel_implementers: bool,
    /// End the walk once an evaluator finds that this holds
    #[arg(long, value_name = "CONDITION", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    until: Option<String>,
    #[command(flatten)]
    delivery: Delivery,
    #[command(flatten)]
    limits: Limits,
}

impl Args {
    /// `--plan` is read from the current folder when it exists there, and otherwise from the repository's root.
    /// From outside the repository, the root comes first.
    fn plan_path(&self, settings: &Settings) -> Result<PathBuf> {
        let Some(path) = &self.plan else { return Ok(settings.root.join(DEFAULT_PLAN)) };
        let from_root = settings.root.join(path);
        let is_started_inside = settings.in_tree(Path::new(".")).is_some();
        if path.exists() && (is_started_inside || !from_root.exists()) {
            return Ok(std::path::absolute(path)?);
        }
        Ok(from_root)
    }

    fn options(&self, settings: &Settings) -> Result<Options> {
        let path = self.plan_path(settings)?;
        let path = dunce::canonicalize(&path).unwrap_or(path);
        let in_tree = settings.in_tree(&path);
        Ok(Options {
            is_plan_in_tree: in_tree.is_some(),
            plan: in_tree.unwrap_or(path.display().to_string()),
            branch: settings.commits.branch.clone(),
            from: self.from.clone(),
            cleared_gates: self.clear_gate.clone(),
            needs_foundation: !self.no_foundation,
            until: self.until.clone(),
        })
    }
}

pub async fn run(common: &Common, args: Args) -> Result<u8> {
    let overrides = Overrides { verify: Some(true), ..args.delivery.overrides(common, &args.limits)? };
    let (repository, mut settings) = common.project(&overrides).await?;
    if args.parallel_implementers && settings.parallel.jobs == 1 {
        settings = Settings::resolve(&settings.root, &Overrides { jobs: Some(DEFAULT_IMPLEMENTERS), ..overrides })?;
    }
    delivery::choose_branch(&repository, &mut settings, Workflow::Walk).await?;
    let options = args.options(&settings)?;
    settings.flags.others.extend(args.plan.is_some().then(|| ("plan".to_owned(), Some(options.plan.clone()))));
    let route = Route::find(&repository, &options, true).await?;
    if args.limits.dry_run {
        preview(common, &options, &route);
        return Ok(0);
    }
    if !options.is_plan_in_tree && route.plan.style != Style::Template {
        let halt = Halt::bad_input(format!("{} is outside the repository, so no commit can tick it", options.plan));
        return Err(halt.hint("copy it into the repository").into());
    }
    confirm_length(common, route.ahead().count()).await?;
    let chosen = consent::obtain(common, &settings).await?;
    settings.warnings.extend(chosen);
    // A walk never pushes, and takes one task at a time unless it is asked. Its site is still the one that `run` has.
    settings.commits.push_to = None;
    if !args.parallel_implementers {
        settings.parallel.jobs = 1;
    }
    let mut roles = vec![Role::Executor, Role::Verifier, Role::Reviewer];
    // A resumed walk keeps its condition, which is stored as the run's stage.
    let inherits_until = launch::interrupted(&repository.store.runs()?, &settings, Workflow::Walk)
        .is_some_and(|run| !run.checkpoint.stage.is_null());
    if options.until.is_some() || inherits_until {
        roles.push(Role::Evaluator);
    }
    let launch = Launch { common, repository, settings, workflow: Workflow::Walk, roles, resume: Resume::Latest };
    let ended = launch.run(async |session| walk::run(session, options).await).await;
    ended.map_err(|error| walk::unable_to_dispatch(Halt::of(&error)).into())
}

async fn confirm_length(common: &Common, open: usize) -> Result<(), Halt> {
    if open <= MANY_TASKS || common.yes || terminal::confirm(&format!("Walk all {open} open tasks?"), None).await {
        return Ok(());
    }
    Err(Halt::bad_input(format!("the plan has {open} open tasks, and more than {MANY_TASKS} need your word"))
        .hint("pass --yes, perhaps with --max-tasks or --max-cost"))
}

fn preview(common: &Common, options: &Options, route: &Route) {
    let entries = &route.plan.entries;
    let next = route.ahead().next().map(|task| &task.id);
    views::report_warnings(&route.warnings);
    if common.json {
        let tasks: Value = entries.iter().map(|entry| task_json(entry, route)).collect();
        let preview = json!({"plan": options.plan, "style": route.plan.style, "tasks": tasks, "next": next});
        views::say(&preview.to_string());
        return;
    }
    for entry in entries {
        let task = &entry.task;
        let mark = if route.is_done(&task.id) {
            "x"
        } else if entry.state == TaskState::Blocked {
            "b"
        } else {
            " "
        };
        let gate = if task.human_gate.is_some() { " (human gate)" } else { "" };
        views::say(&format!("[{mark}] {}: {}{gate}", task.id, one_line(&task.title)));
    }
    let (done, all) = route.progress();
    views::say(&format!("{done} of {all} done in {}. Next: {}", options.plan, next.map_or("none", String::as_str)));
}

fn task_json(entry: &PlanEntry, route: &Route) -> Value {
    let task = &entry.task;
    json!({
        "id": task.id,
        "title": task.title,
        "done": route.is_done(&task.id),
        "dependsOn": task.depends_on,
        "blocked": entry.state == TaskState::Blocked,
        "line": entry.line,
        "phase": task.phase.as_ref().map(ToString::to_string),
        "humanGate": task.human_gate,
        "scope": task.scope,
        "criteria": task.criteria,
        "commands": task.commands,
    })
}
