//! The flags and variables that several commands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::config::{Budget, Overrides, Settings};
use crate::formats::duration;
use crate::kernel::session::repository::Repository;
use crate::model::command_line::CommandLine;
use crate::model::engine::EngineKind;
use crate::model::halt::Halt;
use crate::model::role::Tiered;
use crate::views::Verbosity;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Global options")]
pub struct Common {
    /// The config file [default: AgenticLoop.config.json under the repository's root]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The repository [default: the one around the current folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub repo_root: Option<PathBuf>,
    /// Where journals are kept [default: .git/agentic-loop]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// claude, opencode, codex, pi, gemini, qwen, command or your own [env: AGENTIC_ENGINE]
    #[arg(long, global = true, value_name = "NAME", value_parser = EngineKind::parse)]
    pub engine: Option<EngineKind>,
    /// Print only JSON on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Answer yes instead of asking
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// Show only warnings and the summary
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Show all output of agents and gates
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// The subcommand's own flags that a printed command repeats.
    #[arg(skip)]
    pub repeated: Vec<(String, Option<String>)>,
}

/// The flags of every workflow.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Limits {
    /// Show what would run, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Stop after this many tasks
    #[arg(long, value_name = "N")]
    pub max_tasks: Option<u64>,
    /// Stop once this many US dollars are spent
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    pub max_cost: Option<f64>,
    /// Stop once this many tokens are used
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<u64>,
    /// Start nothing new after this long, such as 8h or 90m
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    pub max_duration: Option<Duration>,
    /// Leave this much of each window of the subscription unspent
    #[arg(long, value_name = "PERCENT", value_parser = parse_reserve)]
    pub reserve: Option<u8>,
}

impl Limits {
    /// Collects what these flags and the global ones lay over the config file.
    pub fn overrides(&self, common: &Common) -> Result<Overrides> {
        let budget = Budget {
            cost_usd: self.max_cost,
            tokens: self.max_tokens,
            duration: self.max_duration,
            tasks: self.max_tasks,
        };
        Ok(Overrides { budget, reserve_percent: self.reserve, ..common.overrides()? })
    }
}

fn parse_reserve(text: &str) -> Result<u8, &'static str> {
    let percent = text.trim().trim_end_matches('%').parse().ok();
    percent.filter(|percent| *percent < 100).ok_or("write a whole number from 0 to 99")
}

fn parse_dollars(text: &str) -> Result<f64, String> {
    match text.trim().trim_start_matches('$').parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount >= 0.0 => Ok(amount),
        _ => Err("write an amount such as 20 or 2.50".into()),
    }
}

/// Reads an environment variable. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let value = value.trim();
    if value.is_empty() { None } else { Some(value.to_owned()) }
}

/// Spells a path from the command line so that it means the same in any folder.
pub fn absolute_text(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).display().to_string()
}

impl Common {
    /// The folder from which the repository is looked for.
    pub fn start_directory(&self) -> std::io::Result<PathBuf> {
        std::path::absolute(self.repo_root.as_deref().unwrap_or(".".as_ref()))
    }

    /// What printed commands are built from where there are no settings.
    pub fn command_line(&self) -> CommandLine {
        let consent = self.yes.then(|| ("yes".to_owned(), None));
        CommandLine {
            repo_root: self.repo_root.as_deref().map(absolute_text),
            config: self.config.as_deref().map(absolute_text),
            state_dir: self.state_dir.as_deref().map(absolute_text),
            engine: self.engine.map(|engine| engine.to_string()),
            others: self.repeated.iter().cloned().chain(consent).collect(),
            ..CommandLine::default()
        }
    }

    pub async fn repository(&self) -> Result<Repository> {
        let directory = self.start_directory()?;
        let state_directory = self.state_dir.as_ref().map(std::path::absolute).transpose()?;
        Repository::open(&directory, state_directory).await
    }

    /// The flag wins over the variable, and then a bad value in the variable is no error.
    fn chosen_engine(&self) -> Result<Option<EngineKind>, Halt> {
        if self.engine.is_some() {
            return Ok(self.engine);
        }
        let Some(name) = variable("AGENTIC_ENGINE") else { return Ok(None) };
        match EngineKind::parse(&name) {
            Ok(engine) => Ok(Some(engine)),
            Err(problem) => Err(Halt::bad_input(format!("AGENTIC_ENGINE: {problem}"))),
        }
    }

    /// Collects what the flags and the environment lay over the config file.
    pub fn overrides(&self) -> Result<Overrides> {
        Ok(Overrides {
            flags: self.command_line(),
            config: self.config.clone(),
            engine: self.chosen_engine()?,
            models: Tiered { planner: variable("AGENTIC_PLANNER_MODEL"), executor: variable("AGENTIC_EXECUTOR_MODEL") },
            ..Overrides::default()
        })
    }

    /// Opens the repository, and resolves its settings.
    pub async fn project(&self, overrides: &Overrides) -> Result<(Repository, Settings)> {
        let repository = self.repository().await?;
        let settings = Settings::resolve(&repository.layout.root, overrides)?;
        Ok((repository, settings))
    }

    /// Opens the repository and resolves its settings for a command that calls no agent, so none has to be installed.
    pub async fn project_without_agent(&self, mut overrides: Overrides) -> Result<(Repository, Settings)> {
        let repository = self.repository().await?;
        let root = &repository.layout.root;
        if overrides.config.is_none() && crate::config::find(root).is_none() {
            overrides.engine = Some(EngineKind::Claude);
        }
        let settings = Settings::resolve(root, &overrides)?;
        Ok((repository, settings))
    }

    pub fn verbosity(&self) -> Verbosity {
        if self.quiet {
            Verbosity::Quiet
        } else if self.verbose {
            Verbosity::Verbose
        } else {
            Verbosity::Normal
        }
    }
}
