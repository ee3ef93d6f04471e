//! The sentence for each event, shared by the console, the log, `logs` and the report.

use super::wording::{
    LONGEST_MESSAGE, TIME_MARGIN, Tone, agent, blocker, brief, clock, dollars, gate_name, gate_subject, moment,
    shows_several_workers, tokens, worker_tag,
};
use super::{proof, summary};
use crate::formats::duration::seconds_in_words;
use crate::formats::plain_text::{clip, one_line, printable, without_size};
use crate::git;
use crate::model::event::{Event, Record};
use crate::model::workflow::Workflow;

const GATE_LINES_SHOWN: usize = 20;
const FINDINGS_SHOWN: usize = 10;

/// What an event says, safe to print. `text` may have several lines, and each of `details` is one line.
pub struct Sentence {
    pub tone: Tone,
    pub text: String,
    pub details: Vec<String>,
}

impl Sentence {
    /// Returns the text with each detail indented below it.
    pub(super) fn with_details(&self) -> String {
        let mut text = self.text.clone();
        for detail in &self.details {
            text += "\n  ";
            text += detail;
        }
        text
    }
}

/// Returns an event as plain text with its time, or `None` when it has nothing to say.
pub fn line(record: &Record) -> Option<String> {
    let sentence = sentence(record)?;
    let text = match &record.event {
        Event::RunFinished(ending) => summary::lines(ending, None).join("\n"),
        _ => sentence.with_details(),
    };
    let text = text.replace('\n', &format!("\n{TIME_MARGIN}"));
    let worker = worker_tag(&record.place, shows_several_workers(record));
    Some(format!("{} {worker}{text}", clock(record.time)))
}

pub(super) fn sentence(record: &Record) -> Option<Sentence> {
    let (tone, text) = headline(record)?;
    let details = printable(&details(&record.event).join("\n")).lines().map(str::to_owned).collect();
    Some(Sentence { tone, text: printable(text.trim_end()).into_owned(), details })
}

fn headline(record: &Record) -> Option<(Tone, String)> {
    let task = record.place.task.as_deref().map_or("the task".into(), |task| brief(&without_size(task)));
    Some(match &record.event {
        Event::RunStarted {
            workflow,
            name,
            engine,
            resumed,
            verify,
            has_no_gates,
            module_config,
            jobs,
            max_cost_usd,
            ..
        } => {
            if matches!(workflow, Workflow::Drop | Workflow::Merge) {
                return None;
            }
            let mut facts = vec![format!("engine {engine}")];
            if *module_config {
                facts.push("a module's config".into());
            }
            if *verify {
                facts.push(if *has_no_gates { "no gates" } else { "verified commits" }.into());
            } else if *workflow == Workflow::Run {
                facts.push("not verified".into());
            }
            if *jobs > 1 {
                facts.push(format!("{jobs} jobs"));
            }
            if let Some(cost) = max_cost_usd {
                facts.push(format!("budget {}", dollars(*cost)));
            }
            let name = if name.is_empty() { String::new() } else { format!(": {}", brief(name)) };
            let verb = if *resumed { "Resuming" } else { "Starting" };
            (Tone::Heading, format!("{verb} {workflow} {}{name} ({})", record.run, facts.join(", ")))
        }
        Event::IterationStarted { iteration } => (Tone::Heading, format!("Iteration {iteration}")),
        Event::TaskStarted { open: 0, .. } => (Tone::Heading, format!("Task: {task}")),
        Event::TaskStarted { open, .. } => (Tone::Heading, format!("Task: {task} ({open} open)")),
        Event::AgentStarted { role, engine, model, .. } => {
            (Tone::Plain, format!("{role} started ({})", agent(*engine, model.as_deref())))
        }
        Event::AgentFinished { role, failure: Some(failure), message, seconds, .. } => {
            let after = seconds_in_words(*seconds);
            (Tone::Warning, format!("{role} stopped after {after} ({}): {}", failure.words(), brief(message)))
        }
        Event::AgentFinished { role, seconds, tokens: used, cost_usd, .. } => {
            let mut facts = vec![seconds_in_words(*seconds)];
            if let Some(cost) = cost_usd {
                facts.push(dollars(*cost));
            }
            if *used > 0 {
                facts.push(tokens(*used));
            }
            (Tone::Plain, format!("{role} finished in {}", facts.join(", ")))
        }
        Event::CommandRun { tool, detail } => (Tone::Detail, format!("ran {tool}: {detail}")),
        Event::GateStarted { gate, entry, command } => {
            let command = if command.is_empty() { String::new() } else { format!(": {}", one_line(command)) };
            (Tone::Detail, format!("{} started{command}", gate_name(gate, entry)))
        }
        Event::GateFinished { gate, entry, passed, seconds, subject, .. } if subject.is_variant() => {
            let result = proof::evidence(&gate_name(gate, entry), *subject, *passed);
            (Tone::Plain, format!("{result} ({})", seconds_in_words(*seconds)))
        }
        Event::GateFinished { gate, entry, passed, advisory, seconds, subject, .. } => {
            let name = gate_name(gate, entry);
            let subject = gate_subject(*subject);
            let took = seconds_in_words(*seconds);
            if *passed {
                (Tone::Good, format!("{name} passed{subject} in {took}"))
            } else if *advisory {
                (Tone::Warning, format!("{name} failed{subject} in {took} (advisory)"))
            } else {
                (Tone::Bad, format!("{name} failed{subject} in {took}"))
            }
        }
        Event::GateFlaky { gate, entry } => {
            (Tone::Warning, format!("{} is flaky: it failed, then passed on the same files", gate_name(gate, entry)))
        }
        Event::Verdict { role, passed, summary, .. } => {
            let tone = if *passed { Tone::Good } else { Tone::Warning };
            (tone, format!("{role}: {}", brief(summary)))
        }
        Event::Committed { commit, subject, proof, .. } => {
            let text = format!("Committed {} {}", git::short(commit), brief(subject));
            match proof {
                Some(proof) => (proof::tone(proof.grade), format!("{text} ({})", proof.grade)),
                None => (Tone::Good, text),
            }
        }
        Event::TaskStopped { .. } => return None,
        Event::TaskDone { tasks_done, .. } => (Tone::Good, format!("Done: {task} ({tasks_done} so far)")),
        Event::TaskBlocked { reason, given_up: true, .. } => {
            (Tone::Bad, format!("Gave up on {task}: {}", brief(reason)))
        }
        Event::TaskBlocked { reason, .. } => (Tone::Warning, format!("Blocked: {task}: {}", blocker(reason))),
        Event::Parked { reference, .. } => (Tone::Warning, format!("Parked unfinished work at {reference}")),
        Event::Waiting { until, reason, limit } => {
            let length = seconds_in_words(until.duration_since(record.time).as_secs_f64().round());
            let text = format!("Waiting until {} ({length}): {}", moment(*until, record.time), brief(reason));
            let tone = if *limit { Tone::Warning } else { Tone::Plain };
            (tone, text)
        }
        Event::WaitJoined { until, .. } => {
            (Tone::Detail, format!("Waiting too, until {}", moment(*until, record.time)))
        }
        Event::WaitEnded => (Tone::Detail, "The wait is over".into()),
        Event::Failover { from, to, reason } => {
            (Tone::Warning, format!("Switching from {from} to {to}: {}", brief(reason)))
        }
        Event::Paused => (Tone::Warning, "Paused until it is resumed".into()),
        Event::Resumed => (Tone::Plain, "Resumed".into()),
        Event::Milestone { text } => (Tone::Heading, text.clone()),
        Event::Info { text } => (Tone::Plain, text.clone()),
        Event::Warning { text } => (Tone::Warning, format!("warning: {text}")),
        Event::RunFinished(ending) => {
            let (_, tone) = summary::verdict(ending.exit_code);
            (tone, summary::headline(ending))
        }
        Event::Output { .. } | Event::Unknown => return None,
    })
}

fn details(event: &Event) -> Vec<String> {
    match event {
        Event::GateFinished { passed: false, output: Some(output), subject, .. } if !subject.is_variant() => {
            let lines: Vec<&str> = output.trim_end().lines().collect();
            let last = &lines[lines.len().saturating_sub(GATE_LINES_SHOWN)..];
            last.iter().map(|line| clip(line, LONGEST_MESSAGE).into_owned()).collect()
        }
        // What could not be checked has had an event of its own.
        Event::Committed { proof: Some(proof), .. } => proof::first_few(&proof.findings, FINDINGS_SHOWN),
        Event::Verdict { details, .. } => details.iter().map(|detail| brief(detail)).collect(),
        Event::Parked { recover, .. } => {
            vec![format!("to get the work back: {recover}")]
        }
        _ => Vec::new(),
    }
}
