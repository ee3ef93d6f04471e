//! Runs one of the project's commands, a gate or the set-up, and reports it as events.

use std::time::Duration;

use anyhow::Result;

use super::{Session, refusals};
use crate::ecosystems;
use crate::formats::plain_text::{clip, clip_start, printable};
use crate::git::OWN_REFLOG_ACTION;
use crate::host::process::{End, Spec};
use crate::model::event::{Event, EventScope, GateSubject, OutputKind};
use crate::proof::test_results::{OutputReader, TestResults};

/// What the events call a command.
pub struct Label<'a> {
    pub name: &'a str,
    /// The entry of the build matrix that it belongs to.
    pub entry: Option<&'a String>,
    /// The command as a person would type it.
    pub command: String,
    pub is_advisory: bool,
    pub subject: GateSubject,
    /// Whether its output is read for the results of tests.
    pub runs_tests: bool,
}

/// How a command ended, with the end of its output whether or not it passed.
#[derive(Clone, Debug, Default)]
pub struct CommandRun {
    pub command: String,
    pub passed: bool,
    /// It is false when the shell found no such program, so that the text may not be a command at all.
    pub has_run: bool,
    pub is_silent: bool,
    pub output: String,
    /// The tests that it ran, if it was read for them and they are known.
    pub tests: Option<TestResults>,
    /// The hosts that the sandbox refused it, if it may have failed for that reason.
    pub missed_hosts: Vec<String>,
}

impl CommandRun {
    /// Stands for a command that was not started, since the set-up failed with this output.
    pub fn not_made(output: String) -> Self {
        Self { output, ..Self::default() }
    }
}

/// The test for a mended endless loop never ends on the parent's code, and no person would have run it there.
fn variant_timeout(stated: Option<Duration>, longest_pass: Option<Duration>) -> Duration {
    const TIMES_AS_LONG: u32 = 4;
    const MARGIN: Duration = Duration::from_secs(60);
    const WITH_NOTHING_TO_GO_BY: Duration = Duration::from_secs(3600);
    let expected = longest_pass.map(|longest| longest * TIMES_AS_LONG + MARGIN);
    stated.into_iter().chain(expected).min().unwrap_or(WITH_NOTHING_TO_GO_BY)
}

pub async fn run(session: &Session, scope: &EventScope, label: Label<'_>, mut spec: Spec) -> Result<CommandRun> {
    let command = session.secrets.mask(&label.command).into_owned();
    let started = Event::GateStarted { gate: label.name.into(), entry: label.entry.cloned(), command: command.clone() };
    session.emit(scope, started);
    spec.timeout = session.settings.checks.timeout;
    if label.subject.is_variant() {
        spec.timeout = Some(variant_timeout(spec.timeout, session.caches.borrow().longest_pass));
    }
    spec.idle_timeout = session.settings.agents.idle_timeout;
    spec.env("GIT_REFLOG_ACTION", format!("{OWN_REFLOG_ACTION} gate"));
    let began = session.host().now();
    let mut tests = OutputReader::default();
    let show = |line: &str| {
        if label.runs_tests {
            tests.read(&session.secrets.mask(line));
            if ecosystems::is_added_progress(line) {
                return false;
            }
        }
        // A variant's failures would read as the work's. The end of its output is in the closing event.
        if !label.subject.is_variant() {
            let text = clip(&session.secrets.mask(line), 8000).into_owned();
            session.emit(scope, Event::Output { kind: OutputKind::Gate, text });
        }
        true
    };
    let captured = session.host().capture_chosen(&spec, show).await?;
    let passed = captured.end.succeeded();
    if passed {
        let longest = &mut session.caches.borrow_mut().longest_pass;
        *longest = Some(session.host().since(began)).max(*longest);
    }
    let mut output = printable(&session.secrets.mask(&captured.output)).into_owned();
    let is_silent = output.trim().is_empty();
    if !matches!(captured.end, End::Exited(_)) || (!passed && is_silent) {
        output += &format!("\nThe command {}.", captured.end.words());
    }
    let finished = Event::GateFinished {
        gate: label.name.into(),
        entry: label.entry.cloned(),
        passed,
        advisory: label.is_advisory,
        seconds: session.host().since(began).as_secs_f64(),
        output: (!passed).then(|| clip_start(output.trim(), 6000).into_owned()),
        subject: label.subject,
        command: command.clone(),
        exit_code: if let End::Exited(code) = captured.end { Some(code) } else { None },
    };
    session.emit(scope, finished);
    refusals::announce(session);
    let missed_hosts = captured.missed_hosts;
    let has_run = !matches!(captured.end, End::Exited(126 | 127));
    Ok(CommandRun { command, passed, has_run, is_silent, output, tests: tests.finish(), missed_hosts })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variant_always_has_a_time_limit_and_never_a_longer_one_than_the_gates() {
        let limit = |stated: Option<u64>, longest: Option<u64>| {
            variant_timeout(stated.map(Duration::from_secs), longest.map(Duration::from_secs)).as_secs()
        };
        assert_eq!(limit(None, Some(10)), 100);
        assert_eq!(limit(Some(30), Some(10)), 30);
        assert_eq!(limit(Some(7200), None), 7200);
        assert_eq!(limit(None, None), 3600);
    }
}
