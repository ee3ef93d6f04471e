//! The command line as a whole.

use std::ffi::OsString;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::options::Common;
use super::which::Which;
use super::{
    clean, consent, control, diagnostics, doctor, goal, guard_hook, import, init, logs, manuals, morning, powershell,
    report, run, status, walk, watch,
};
use crate::host::sandbox::network::entrance;
use crate::kernel::lock::tree_lock;
use crate::model::halt::Halt;

/// A shell exits with this code when it cannot run a command that it has found.
const CANNOT_RUN_CODE: u8 = 126;

const EXAMPLES: &str = "\
Examples:
  agentic-loop run                                  plan and work through BACKLOG.md
  agentic-loop run --jobs 4 --max-cost 20           four agents, at most $20
  agentic-loop status                               from another terminal
  agentic-loop review                               in the morning
  agentic-loop merge                                put the night's branch on yours

Exit codes:
  0 done   1 failed   2 bad input   3 needs a person   4 a cap cut a goal, focus or watch short
  5 another run has this working tree   130, 143 interrupted";

/// Drives coding-agent CLIs overnight: no bad commit, no lost work, no wasted night.
#[derive(Parser)]
#[command(name = "agentic-loop", version, after_help = EXAMPLES, max_term_width = 110, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Walk(walk::Args),
    Goal(goal::Args),
    Watch(watch::Args),
    Import(import::Args),
    /// Show the runs of this repository, newest first
    Status(Which),
    /// Let calls in flight finish, and start no more until `resume`
    Pause(Which),
    /// Carry on after `pause`, or start an interrupted `watch` again
    Resume(Which),
    /// End a run now; the command that started it carries on from there
    Stop(Which),
    Tell(control::TellArgs),
    Logs(logs::Args),
    Report(report::Args),
    Review(morning::review::Args),
    Show(morning::show::Args),
    Answer(morning::answer::Args),
    Drop(morning::drop::Args),
    Merge(morning::merge::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Trust(consent::TrustArgs),
    /// Delete the warm checkouts that runs have kept, and say how much that freed
    Clean,
    Completions(manuals::CompletionsArgs),
    Man(manuals::ManArgs),
    #[command(name = crate::kernel::agent::guard::HOOK_COMMAND, hide = true)]
    Guard(guard_hook::Args),
    #[command(name = tree_lock::REAPER_COMMAND, hide = true)]
    Reap {
        marker: String,
    },
}

impl Command {
    /// Whether this program starts the command itself. An engine shows the hook's stderr to its model, and the
    /// reaper outlives the run, so neither may print diagnostics.
    fn is_internal(&self) -> bool {
        matches!(self, Self::Guard(_) | Self::Reap { .. })
    }
}

async fn dispatch(Cli { command, common }: Cli) -> Result<u8> {
    match command {
        Command::Run(args) => run::run(&common, args).await,
        Command::Watch(args) => watch::run(&common, args).await,
        Command::Walk(args) => walk::run(&common, args).await,
        Command::Goal(args) => goal::run(&common, args).await,
        Command::Import(args) => import::run(&common, &args).await,
        Command::Status(which) => status::run(&common, &which).await,
        Command::Pause(which) => control::pause(&common, &which).await,
        Command::Resume(which) => control::resume(&common, &which).await,
        Command::Stop(which) => control::stop(&common, &which).await,
        Command::Tell(args) => control::tell(&common, &args).await,
        Command::Logs(args) => logs::run(&common, &args).await,
        Command::Report(args) => report::run(&common, &args).await,
        Command::Review(args) => morning::review::run(&common, &args).await,
        Command::Show(args) => morning::show::run(&common, &args).await,
        Command::Answer(args) => morning::answer::run(&common, &args).await,
        Command::Drop(args) => morning::drop::run(&common, &args).await,
        Command::Merge(args) => morning::merge::run(&common, &args).await,
        Command::Init(args) => init::run(&common, &args).await,
        Command::Doctor(args) => doctor::run(&common, &args).await,
        Command::Clean => clean::run(&common).await,
        Command::Trust(args) => consent::trust(&common, &args).await,
        Command::Completions(args) => manuals::completions(&args, &Cli::command()),
        Command::Man(args) => manuals::man(&args, Cli::command()),
        Command::Guard(args) => Ok(guard_hook::run(args)),
        Command::Reap { marker } => {
            tree_lock::reap(&marker).await?;
            Ok(0)
        }
    }
}

fn parse(arguments: Vec<OsString>) -> Result<Cli, clap::Error> {
    let definition = Cli::command();
    let matches = definition.clone().try_get_matches_from(powershell::respell_flags(arguments))?;
    let mut cli = Cli::from_arg_matches(&matches)?;
    if matches!(cli.command, Command::Run(_) | Command::Walk(_) | Command::Goal(_)) {
        cli.common.repeated = repeated_flags(&definition, &matches);
    }
    Ok(cli)
}

/// Runs the command that `arguments` name, prints its error if it has one, and returns the exit code.
pub async fn main(arguments: Vec<OsString>) -> u8 {
    // This starts before each command in a closed network, so it is spared the cost of the parser.
    if arguments.get(1).is_some_and(|word| word == entrance::COMMAND) {
        let error = entrance::enter(&arguments[2..]);
        crate::views::report_error(&Halt::failed(format!("cannot start a command in the sandbox: {error}")));
        return CANNOT_RUN_CODE;
    }
    let cli = match parse(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            // clap returns `--help` and `--version` as errors too, and prints those on stdout.
            let _ = error.print();
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
    if !cli.command.is_internal() {
        diagnostics::install();
    }
    // The future holds the state of a whole workflow, so it is kept off the stack.
    match Box::pin(dispatch(cli)).await {
        Ok(code) => code,
        Err(error) => {
            let halt = Halt::of(&error);
            crate::views::report_error(&halt);
            halt.kind.exit_code()
        }
    }
}

/// These flags are for one start only. A goal keeps the last three in its file.
const ONE_TIME: [&str; 6] = ["dry-run", "from", "clear-gate", "criterion", "check", "allow"];

/// `CommandLine` has these as the run settled them, and `walk` adds its plan.
const SETTLED: [&str; 6] = ["branch", "pr", "sandbox", "no-sandbox", "focus", "plan"];

/// Finds the flags that a command which carries a workflow on must repeat, each with its value if it has one.
/// `cli` is the definition that `matches` came from, as yet unbuilt, so that its subcommands lack the global flags.
fn repeated_flags(cli: &clap::Command, matches: &ArgMatches) -> Vec<(String, Option<String>)> {
    let mut flags = Vec::new();
    let Some((verb, matches)) = matches.subcommand() else { return flags };
    for argument in cli.find_subcommand(verb).into_iter().flat_map(clap::Command::get_arguments) {
        let id = argument.get_id().as_str();
        let Some(name) = argument.get_long().filter(|name| !ONE_TIME.contains(name) && !SETTLED.contains(name)) else {
            continue;
        };
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        if argument.get_action().takes_values() {
            let values = matches.get_raw(id).into_iter().flatten();
            flags.extend(values.map(|value| (name.to_owned(), Some(value.to_string_lossy().into_owned()))));
        } else {
            flags.push((name.to_owned(), None));
        }
    }
    flags
}
