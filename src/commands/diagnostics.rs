//! Diagnostics on stderr, for someone who is debugging this program and has set `RUST_LOG`.

use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::options::variable;
use crate::views;

const OWN_TARGET: &str = env!("CARGO_CRATE_NAME");

/// Installs a subscriber if `RUST_LOG` asks for one. Without it, a diagnostic costs one comparison.
pub fn install() {
    let Some(value) = variable("RUST_LOG") else { return };
    match value.parse::<Targets>() {
        Ok(targets) if concerns_this_program(&targets) => {
            // The layer would report a failed write with `eprintln!`, which panics when stderr is closed.
            let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
            let subscriber = tracing_subscriber::registry().with(layer).with(targets);
            let _ = tracing::subscriber::set_global_default(subscriber);
        }
        Err(error) if value.contains(OWN_TARGET) => views::warn(&format!("warning: RUST_LOG is ignored: {error}")),
        // The variable is often set for the project that the agents work on.
        _ => {}
    }
}

fn concerns_this_program(targets: &Targets) -> bool {
    let has_bare_level = targets.default_level().is_some();
    has_bare_level || targets.iter().any(|(target, _)| target.split("::").next() == Some(OWN_TARGET))
}

#[cfg(test)]
mod tests {
    use super::concerns_this_program;

    #[test]
    fn a_bare_level_or_the_name_of_this_program_turns_diagnostics_on() {
        for value in ["debug", "agentic_loop", "agentic_loop=debug", "hyper=info,agentic_loop::git=trace"] {
            assert!(concerns_this_program(&value.parse().unwrap()), "{value}");
        }
    }

    #[test]
    fn the_name_of_another_program_does_not() {
        for value in ["hyper=debug", "agentic=debug", "agentic_loop_two=debug"] {
            assert!(!concerns_this_program(&value.parse().unwrap()), "{value}");
        }
    }
}
