//! `watch`: repeats one task, sleeping between passes, until the agent says that it is done.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engines::Conversation;
use crate::formats::duration;
use crate::formats::plain_text::{clip, counted, one_line};
use crate::kernel::agent::ask::{Asked, ask};
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::lock::fair_queue;
use crate::kernel::session::driver::{Next, drive};
use crate::kernel::session::{Deadline, Session, budget, waiting};
use crate::model::engine::EngineKind;
use crate::model::event::{Event, EventScope};
use crate::model::halt::Halt;
use crate::model::outcome::{FailureKind, Outcome};
use crate::model::role::{Access, Role};
use crate::model::task::Task;
use crate::model::workflow::Workflow;
use crate::store::runs::RunSummary;
use crate::store::{trust, values};

pub const DEFAULT_ITERATIONS: u64 = 25;
pub const DEFAULT_DURATION: Duration = Duration::from_hours(6);
/// This limit ends even a pass in flight, and no setting lifts it.
pub const WATCHDOG: Duration = Duration::from_hours(25);
pub const DEFAULT_CONTEXT_CAP: u8 = 90;
/// The agent chooses its wake-up within these bounds, in seconds.
const SOONEST_WAKE: f64 = 60.0;
const USUAL_WAKE: f64 = 1500.0;
const LATEST_WAKE: f64 = 3600.0;
const MOST_FAILURES_IN_A_ROW: u32 = 3;
const SUMMARIES_KEPT: usize = 25;
const LONGEST_SUMMARY: usize = 400;

/// What the user asked for, with all that `resume` needs to start it again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    pub task: String,
    /// The time between passes. It is `None` when the agent chooses each wake-up.
    pub interval: Option<Duration>,
    pub is_autonomous: bool,
    pub ultracode: bool,
    /// The most passes to make, where 0 means no limit.
    pub max_iterations: u64,
    /// The loop ends once this percentage of the context window is in use.
    #[serde(default = "default_context_cap")]
    pub context_cap: u8,
    pub max_duration: Duration,
    pub max_cost_usd: Option<f64>,
    pub max_tokens: Option<u64>,
    pub reserve_percent: Option<u8>,
    pub engine: Option<EngineKind>,
    pub config: Option<PathBuf>,
    /// Whether the user has passed `--no-sandbox`.
    #[serde(default)]
    pub declines_sandbox: bool,
}

fn default_context_cap() -> u8 {
    DEFAULT_CONTEXT_CAP
}

impl Order {
    /// Returns the order of a stored `watch`, for listing it. `resume` reports one that cannot be read.
    pub fn of(run: &RunSummary) -> Option<Self> {
        Self::stored_in(run).ok().flatten()
    }

    pub fn stored_in(run: &RunSummary) -> Result<Option<Self>, Halt> {
        if run.checkpoint.workflow != Workflow::Watch {
            return Ok(None);
        }
        values::decode(&run.checkpoint.stage["order"], &run.folder.journal())
    }

    pub fn title(&self) -> String {
        clip(&one_line(&self.task), 200).into_owned()
    }

    /// The deadline goes by the wall clock, so pauses and downtime count.
    pub fn deadline(&self, started: Timestamp) -> Deadline {
        let name = if self.max_duration < WATCHDOG {
            format!("the time cap of {}", duration::words(self.max_duration))
        } else {
            "the 25-hour watchdog".into()
        };
        Deadline { at: started.checked_add(self.max_duration.min(WATCHDOG)).unwrap_or(Timestamp::MAX), name }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Watch {
    order: Order,
    stage: Stage,
    #[serde(flatten)]
    past: Past,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Stage {
    Pass,
    Sleep { until: Timestamp },
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Past {
    passes: u64,
    failures_in_a_row: u32,
    summaries: Vec<String>,
    conversation: Option<Conversation>,
    context_used: f64,
    /// Whether the user has been told that the engine does not report its context.
    has_told_of_context: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    done: bool,
    wake_in_seconds: Option<f64>,
    summary: Option<String>,
}

pub async fn run(session: &Session, order: Order) -> Result<String> {
    let past = session.stage::<Watch>()?.map(|watch| watch.past).unwrap_or_default();
    // However many wake-ups a restart has missed, one pass makes up for them.
    let watch = Watch { order, stage: Stage::Pass, past };
    session.keep_stage(&watch)?;
    session.deadline.replace(Some(watch.order.deadline(session.started())));
    check_trust(session, &watch.order)?;
    drive(&mut &*session, watch, async |session, watch: Watch| {
        check_caps(session, &watch)?;
        match watch.stage {
            Stage::Pass => pass(session, watch).await,
            Stage::Sleep { until } => {
                waiting::wait(session, &EventScope::default(), until, "the next pass").await?;
                Ok(Next::Go(Watch { stage: Stage::Pass, ..watch }))
            }
        }
    })
    .await
}

fn check_trust(session: &Session, order: &Order) -> Result<()> {
    if order.is_autonomous && !trust::is_trusted(&session.settings.root)? {
        let trust = session.settings.command_line().command("trust", &[]);
        let halt = Halt::needs_person("this autonomous loop is retired, because the project is no longer trusted");
        return Err(halt.hint(format!("run `{trust}`, then start a new loop")).into());
    }
    Ok(())
}

fn check_caps(session: &Session, Watch { order, past, .. }: &Watch) -> Result<(), Halt> {
    if order.max_iterations > 0 && past.passes >= order.max_iterations {
        let halt = Halt::cap(format!("reached the cap of {}", counted(order.max_iterations, "iteration")));
        return Err(halt.hint("start it again, with a higher --max-iterations if it needs more"));
    }
    if past.context_used >= f64::from(order.context_cap) / 100.0 {
        let halt = Halt::cap(format!("reached the cap of {}% of the context window", order.context_cap));
        return Err(halt.hint("start it again, which opens a new conversation"));
    }
    budget::check(session)
}

/// A crash repeats the pass in flight, and no other.
async fn pass(session: &Session, mut watch: Watch) -> Result<Next<Watch, String>> {
    let Asked { data, answer } = fair_queue::take(session, within_watchdog(session, consult(session, &watch))).await?;
    let past = &mut watch.past;
    past.passes += 1;
    record_outcome(past, &answer.outcome)?;
    let is_context_unknown = answer.outcome.as_ref().is_ok_and(|reply| reply.context_used.is_none());
    if is_context_unknown && !std::mem::replace(&mut past.has_told_of_context, true) {
        session.info("the engine does not report how full its context is, so only an overflow reaches the context cap");
    }
    // A failed call returns no conversation, so one that the engine has lost spoils only one pass.
    past.conversation = answer.conversation;
    let report = data.unwrap_or_else(|problem| Report {
        done: false,
        wake_in_seconds: None,
        summary: Some(format!("no result ({problem})")),
    });
    let summary = clip(&one_line(report.summary.as_deref().unwrap_or("no summary")), LONGEST_SUMMARY).into_owned();
    let line = format!("Pass {}: {summary}", past.passes);
    session.emit(&EventScope::default(), Event::Milestone { text: line.clone() });
    if report.done {
        session.update(|checkpoint| checkpoint.ledger.tasks_done = 1)?;
        return Ok(Next::Done(format!("done after {}: {summary}", counted(past.passes, "iteration"))));
    }
    past.summaries.push(line);
    past.summaries.drain(..past.summaries.len().saturating_sub(SUMMARIES_KEPT));
    let until = match watch.order.interval {
        Some(interval) => next_tick(session.started(), interval, session.host().now()),
        None => {
            let seconds = report.wake_in_seconds.unwrap_or(USUAL_WAKE).clamp(SOONEST_WAKE, LATEST_WAKE);
            session.host().after(Duration::from_secs_f64(seconds))
        }
    };
    let watch = Watch { stage: Stage::Sleep { until }, ..watch };
    // The driver would hold a pause before it came to the caps.
    session.keep_stage(&watch)?;
    check_caps(session, &watch)?;
    Ok(Next::Go(watch))
}

/// Ends the run when too many passes in a row have failed.
fn record_outcome(past: &mut Past, outcome: &Outcome) -> Result<(), Halt> {
    match outcome {
        Ok(reply) => {
            past.failures_in_a_row = 0;
            past.context_used = reply.context_used.unwrap_or_default();
        }
        Err(failure) if failure.kind == FailureKind::Context => past.context_used = 1.0,
        Err(failure) if past.failures_in_a_row + 1 >= MOST_FAILURES_IN_A_ROW => return Err(failure.halt(Role::Watcher)),
        Err(_) => past.failures_in_a_row += 1,
    }
    Ok(())
}

async fn consult(session: &Session, Watch { order, past, .. }: &Watch) -> Result<Asked<Report>> {
    check_trust(session, order)?;
    let iteration = past.passes + 1;
    session.emit(&EventScope::default(), Event::IterationStarted { iteration });
    let call = Call {
        task: Some(Task::chore(order.title())),
        conversation: past.conversation.clone(),
        keeps_conversation: true,
        takes_instructions: true,
        ..Call::new(session, Role::Watcher, Access::Full, prompt(order, iteration, &past.summaries))
    };
    let wake = if order.interval.is_none() { r#""wakeInSeconds": <60 to 3600>, "# } else { "" };
    let sample = format!(r#"{{"done": <true or false>, {wake}"summary": "<what you found and did>"}}"#);
    ask(session, &call, &sample, |_| Ok(())).await
}

fn prompt(order: &Order, iteration: u64, summaries: &[String]) -> Prompt {
    let fixed = order.interval.map(|interval| format!("The loop runs a pass every {}.", duration::words(interval)));
    let most = if order.max_iterations > 0 { format!(" of {}", order.max_iterations) } else { String::new() };
    let only_if = |is_wanted: bool, text| if is_wanted { text } else { "" };
    Prompt::new(include_str!("../../prompts/watch/watcher.md"))
        .section("Cadence", fixed.as_deref().unwrap_or(include_str!("../../prompts/watch/dynamic.md")))
        .section("Autonomy", only_if(order.is_autonomous, include_str!("../../prompts/watch/autonomous.md")))
        .section("Sub-agents", only_if(order.ultracode, include_str!("../../prompts/watch/ultracode.md")))
        .section("Task", &order.task)
        .quoted("Summaries of earlier passes", &summaries.join("\n"))
        .section("This pass", &format!("This is iteration {iteration}{most}."))
}

async fn within_watchdog<T>(session: &Session, work: impl Future<Output = Result<T>>) -> Result<T> {
    // The clock is polled, because timers stand still while a laptop sleeps.
    let expiry = async {
        while session.host().since(session.started()) < WATCHDOG {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    };
    tokio::select! {
        result = work => result,
        () = expiry => Err(Halt::cap("reached the 25-hour watchdog").into()),
    }
}

/// Ticks are counted from the start, so passes never drift. Those that a long pass ran over are skipped.
fn next_tick(started: Timestamp, interval: Duration, now: Timestamp) -> Timestamp {
    let period = interval.as_nanos().max(1);
    let ticks = u128::try_from(now.duration_since(started).as_nanos()).unwrap_or_default() / period + 1;
    started.checked_add(Duration::from_nanos_u128(ticks * period)).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::{Duration, Timestamp, next_tick};

    #[test]
    fn ticks_keep_to_the_schedule_and_skip_what_was_run_over() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let next = |now| next_tick(at(100), Duration::from_secs(60), at(now)).as_second();
        assert_eq!([90, 100, 159, 160, 345].map(next), [160, 160, 160, 220, 400]);
    }
}
