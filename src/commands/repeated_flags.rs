//! Finds the flags of a workflow that a command which carries it on must repeat.

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

/// These are for one start only. A goal keeps the last three in its file.
const ONE_TIME: [&str; 6] = ["dry-run", "from", "clear-gate", "criterion", "check", "allow"];
/// `CommandLine` has these as the run settled them, and `walk` adds its plan.
const SETTLED: [&str; 6] = ["branch", "pr", "sandbox", "no-sandbox", "focus", "plan"];

/// Returns each flag's name and perhaps a value. `cli` is the definition that `matches` came from, as yet unbuilt, so
/// that its subcommands lack the global flags.
pub fn repeated_flags(cli: &Command, matches: &ArgMatches) -> Vec<(String, Option<String>)> {
    let mut flags = Vec::new();
    let Some((verb, matches)) = matches.subcommand() else { return flags };
    for argument in cli.find_subcommand(verb).into_iter().flat_map(Command::get_arguments) {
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
