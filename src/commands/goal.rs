//! `agentic-loop goal`.

use std::time::Duration;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};

use super::consent;
use super::delivery::{self, Delivery};
use super::launch::{Launch, Resume};
use super::options::{Common, Limits};
use crate::config::{Budget, Overrides, Settings};
use crate::formats::document::readable_lines;
use crate::formats::duration;
use crate::formats::goal_file::{Criterion, check_criterion};
use crate::formats::goal_plan::AUTHORITIES;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::role::Role;
use crate::model::workflow::Workflow;
use crate::views;
use crate::workflows::goal::goal_document::{self, GoalDocument, Request};
use crate::workflows::goal::{self, DEFAULT_ITERATIONS, command_in};

const DEFAULT_COST_USD: f64 = 25.0;
const DEFAULT_DURATION: Duration = Duration::from_secs(2 * 3600);
const ROLES: [Role; 6] =
    [Role::Discoverer, Role::Planner, Role::Executor, Role::Verifier, Role::Reviewer, Role::Repairer];

const EXAMPLES: &str = "\
Examples:
  agentic-loop goal \"Export notes as CSV\" --criterion \"Commas are quoted\" --check \"cargo test csv\"
  agentic-loop goal     continue the goal in .agents/goal/GOAL.md";

/// Work in a private repository until a goal's acceptance criteria hold, then commit
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// The goal; without it, the one in .agents/goal/GOAL.md continues
    #[arg(value_parser = parse_text)]
    text: Option<String>,
    /// Something that must hold, judged by the verifier; may be repeated
    #[arg(long, value_name = "TEXT", value_parser = parse_text)]
    criterion: Vec<String>,
    /// A command that must succeed, run by the loop itself; may be repeated
    #[arg(long, value_name = "COMMAND", value_parser = parse_command)]
    check: Vec<String>,
    /// Let the plan's steps do this; may be repeated
    #[arg(long, value_name = "AUTHORITY", value_delimiter = ',', value_parser = PossibleValuesParser::new(AUTHORITIES))]
    allow: Vec<String>,
    /// Stop after this many executions and repairs; 0 is unlimited [default: 12]
    #[arg(long, value_name = "N")]
    max_iterations: Option<u32>,
    #[command(flatten)]
    delivery: Delivery,
    #[command(flatten)]
    limits: Limits,
}

fn parse_text(text: &str) -> Result<String, &'static str> {
    let text = readable_lines(text.trim());
    if text.is_empty() {
        return Err("it is empty");
    }
    Ok(text)
}

fn parse_command(text: &str) -> Result<String, &'static str> {
    let command = parse_text(text)?;
    if command.contains('\n') {
        return Err("write it on one line, or put it in a script");
    }
    Ok(command)
}

pub async fn run(common: &Common, args: Args) -> Result<u8> {
    let default_budget =
        Budget { cost_usd: Some(DEFAULT_COST_USD), duration: Some(DEFAULT_DURATION), ..Budget::default() };
    let overrides = Overrides { verify: Some(true), default_budget, ..args.delivery.overrides(common, &args.limits)? };
    let (repository, mut settings) = common.project(&overrides).await?;
    delivery::choose_branch(&repository, &mut settings, Workflow::Goal).await?;
    settings.goal.max_iterations = args.max_iterations.or(settings.goal.max_iterations);
    settings.parallel.jobs = 1;
    let request = request(common, &repository, &mut settings, &args).await?;
    match GoalDocument::draft(&repository, &request)? {
        Some(document) if args.limits.dry_run => {
            preview(common, &settings, &document);
            return Ok(0);
        }
        None if args.limits.dry_run || !was_cut_short_at_the_end(&repository)? => {
            let hint = format!(
                "state one, as in `{}`, or write {}",
                settings.command_line().again(Workflow::Goal, &["Export notes as CSV"]),
                goal_document::PATH
            );
            return Err(Halt::bad_input("there is no goal to continue").hint(hint).into());
        }
        _ => {}
    }
    let chosen = consent::obtain(common, &settings).await?;
    settings.warnings.extend(chosen);
    let resume = if request.goal.is_some() { Resume::Never } else { Resume::Latest };
    let launch = Launch { common, repository, settings, workflow: Workflow::Goal, roles: ROLES.into(), resume };
    launch.run(async |session| goal::run(session, request).await).await
}

/// Settles whether the goal on the command line starts, or the active one continues.
async fn request(common: &Common, repository: &Repository, settings: &mut Settings, args: &Args) -> Result<Request> {
    let mut criteria: Vec<String> = args.criterion.iter().map(|text| text.replace('\n', " ")).collect();
    criteria.extend(args.check.iter().map(|command| check_criterion(command)));
    let asked = Request { goal: args.text.clone(), criteria, allow: args.allow.clone(), replaces_unasked: common.yes };
    let Some(new) = &args.text else { return Ok(asked) };
    let active = match GoalDocument::read(repository) {
        // `--yes` replaces even a goal file that cannot be read.
        Err(_) if common.yes => None,
        read => read?,
    };
    let Some(active) = active else { return Ok(asked) };
    if active.file.goal == *new {
        return Ok(Request { goal: None, ..asked });
    }
    if common.yes || (!args.limits.dry_run && goal::confirm_replacement(&active.title(), new).await) {
        return Ok(asked);
    }
    settings.warnings.push(format!("continuing the existing goal \"{}\"; --yes replaces it", active.title()));
    Ok(Request::default())
}

/// Whether a run shipped the goal, deleted its file, and died before it could say so.
fn was_cut_short_at_the_end(repository: &Repository) -> Result<bool> {
    let latest = repository.store.runs()?.into_iter().find(|run| run.checkpoint.workflow == Workflow::Goal);
    Ok(latest.is_some_and(|run| run.is_resumable() && run.checkpoint.ledger.tasks_done > 0))
}

fn preview(common: &Common, settings: &Settings, document: &GoalDocument) {
    let iterations = settings.goal.max_iterations.unwrap_or(DEFAULT_ITERATIONS);
    let cost = settings.budget.cost_usd;
    let time = duration::words(settings.budget.duration.unwrap_or_default());
    let file = &document.file;
    views::report_warnings(&settings.warnings);
    if common.json {
        let preview = json!({
            "goal": file.goal,
            "criteria": file.criteria.iter().map(criterion_json).collect::<Value>(),
            "stages": file.stages,
            "shipped": file.shipped,
            "maxIterations": iterations,
            "budget": {"maxCostUsd": cost.unwrap_or_default(), "maxDuration": time},
        });
        views::say(&preview.to_string());
        return;
    }
    views::say(&format!("Goal: {}", file.goal));
    for criterion in &file.criteria {
        views::say(&criterion_line(criterion));
    }
    if file.criteria.iter().all(Criterion::is_bare_command) {
        views::say("The planner will propose criteria.");
    }
    let cost = cost.map_or("no cost cap".into(), |cost| format!("${cost}"));
    let iterations = if iterations == 0 { "unlimited".into() } else { iterations.to_string() };
    views::say(&format!("Limits: {iterations} iterations, {cost}, {time}"));
}

fn criterion_json(criterion: &Criterion) -> Value {
    json!({
        "text": criterion.text,
        "command": command_in(&criterion.text),
        "stage": criterion.stage.map(|stage| stage + 1),
        "passing": criterion.is_ticked,
    })
}

fn criterion_line(criterion: &Criterion) -> String {
    let mark = if criterion.is_ticked { "x" } else { " " };
    let stage = criterion.stage.map(|stage| format!("stage {}, ", stage + 1)).unwrap_or_default();
    let judge = if command_in(&criterion.text).is_some() { "run by the loop" } else { "judged by the verifier" };
    format!("[{mark}] {} ({stage}{judge})", criterion.text)
}
