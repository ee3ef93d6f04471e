//! An agent call: attempts, until one replies or trying again is no use.

pub mod ask;
mod attempt;
pub mod call;
mod confinement;
pub mod credentials;
pub mod guard;
pub mod guard_hook;
mod meter;
mod permissions;
mod preparation;
pub mod program;
pub mod prompt;
mod recorder;
pub mod retry;
mod supervision;

use anyhow::Result;

use self::attempt::Attempt;
use self::call::{Answer, Call};
use self::retry::{AfterFailure, Availability, Limits, RetryState};
use super::session::patience::Patience;
use super::session::{Session, budget, quota, waiting};
use crate::config::Choice;
use crate::engines::{self, Conversation};
use crate::formats::plain_text::{fenced, listed};
use crate::model::event::Event;
use crate::model::halt::Halt;
use crate::model::ledger::Outage;
use crate::model::outcome::{Failure, FailureKind};
use crate::model::workflow::Workflow;
use crate::record::Decision;

pub async fn call(session: &Session, call: &Call<'_>) -> Result<Answer> {
    let preface = include_str!("../../../prompts/roles/focus.md");
    let focus = session.ledger().focus.as_ref().map_or(String::new(), |focus| format!("{preface}\n{focus}"));
    let prompt = call.prompt.clone().section("The focus of this run", &focus);
    let prompt = prompt.section("What the user has decided", &decisions(session).await?);
    let prompt = prompt.section("What the user has said about this task", &answers(session, call)?);
    let call = &Call { prompt, ..call.clone() };
    let agents = &session.settings.agents;
    let limits = Limits {
        backoff: call.backoff,
        retries: agents.retries,
        retry_delay: agents.retry_delay,
        waits_for_limits: agents.waits_for_limits,
        limit_margin: agents.limit_margin,
    };
    let retries_spent = call.shared_retries.map_or(0, |shared| shared.get());
    let mut state = RetryState::new(limits, agents.chain(call.model_of), retries_spent);
    let mut patience = Patience::of(session);
    // This is the conversation that a limit or an outage has cut short.
    let mut unfinished: Option<Conversation> = None;
    let mut failures = 0;
    loop {
        let choice = available_engine(session, call, &mut state).await?;
        let choice = with_effort(session, call, choice, failures);
        let resumed = unfinished.take().filter(|conversation| conversation.engine == choice.engine);
        let Attempt { answer, cut_short } = attempt::run(session, call, &choice, resumed.as_ref()).await?;
        unfinished = cut_short;
        state.holds = quota::holds(session);
        match &answer.outcome {
            Ok(reply) => {
                quota::after_reply(session, choice.engine);
                if !reply.denied_tools.is_empty() {
                    let text = format!("the {} was denied {}", call.role, listed(&reply.denied_tools));
                    session.emit(&call.scope, Event::Warning { text });
                }
            }
            Err(failure) if resumed.is_some() && may_have_lost_the_conversation(failure) => continue,
            // The hold says how long this lasts, so it takes no retry and leaves no outage.
            Err(failure) if failure.kind == FailureKind::UsageLimit && state.holds.contains_key(&choice.engine) => {
                if !call.is_settled() {
                    continue;
                }
            }
            Err(failure) if try_again(session, call, &mut state, &mut patience, &choice, failure).await? => {
                failures += usize::from(may_be_for_want_of_effort(failure));
                continue;
            }
            Err(_) => {}
        }
        return Ok(answer);
    }
}

/// Gives the role's own engine the effort that is next in its list, after this call's `failures` and the task's.
fn with_effort(session: &Session, call: &Call<'_>, choice: Choice, failures: usize) -> Choice {
    let agents = &session.settings.agents;
    if choice.engine != agents.choice(call.model_of).engine {
        return choice;
    }
    let effort = agents.effort(call.role, call.model_of, &call.earlier_calls, failures);
    if let Some(effort) = effort.as_ref().filter(|_| effort != choice.effort) {
        let text = format!("the {} works with effort {effort} this time", call.role);
        session.emit(&call.scope, Event::Info { text });
    }
    Choice { effort, ..choice }
}

/// It is read for each call, so that an answer during a run reaches the very next one.
async fn decisions(session: &Session) -> Result<String> {
    if session.workflow == Workflow::Watch {
        return Ok(String::new());
    }
    let decisions = session.repository.decisions().await?;
    let item = |it: &Decision| format!("- {}: {}\n", it.occasion, it.words.replace('\n', "\n  "));
    let list: String = decisions.told(session.may_hear_outsiders()).map(item).collect();
    let preface = include_str!("../../../prompts/roles/decisions.md");
    Ok(if list.is_empty() { list } else { format!("{preface}\n{}", fenced(&list)) })
}

/// Judges are told too, or they would hold the work to the task as it was first written.
fn answers(session: &Session, call: &Call<'_>) -> Result<String> {
    let Some(task) = &call.task else { return Ok(String::new()) };
    let answers = session.store().answers_about(session.workflow, task)?;
    Ok(answers.iter().map(|answer| format!("{}\nThe user says: {}\n\n", answer.question, answer.text)).collect())
}

/// Engines word a conversation that they cannot find in many ways. A fresh attempt shows whether it was that.
fn may_have_lost_the_conversation(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Unknown | FailureKind::Misconfigured)
}

/// Trouble with the provider or the account says nothing of how hard the task is.
fn may_be_for_want_of_effort(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Unknown | FailureKind::TimedOut | FailureKind::Truncated | FailureKind::Context)
}

/// The first engine that is not out. When all are, it sleeps until the earliest reset.
async fn available_engine(session: &Session, call: &Call<'_>, state: &mut RetryState) -> Result<Choice> {
    loop {
        waiting::proceed(session).await?;
        budget::check(session)?;
        state.holds = quota::holds(session);
        let availability = state.availability(&session.ledger().outages, session.host().now());
        let (choice, outage) = match availability {
            Availability::Free(choice) => {
                announce_holds(session, call, state, &choice);
                return Ok(choice);
            }
            Availability::AllOut { first_back, outage } => (first_back, outage),
        };
        let is_held = state.holds.get(&choice.engine) == Some(&outage);
        let Outage { kind, message, until } = outage;
        let Some(until) = until else { return Err(permanent(session, &choice, &Failure::new(kind, message)).into()) };
        let reason = format!("{} of {}: {message}", kind.words(), choice.engine);
        if is_held && !session.settings.agents.waits_for_limits {
            return Err(Halt::cap(format!("{reason}; it lasts until {until:.0}")).into());
        }
        if until > session.host().after(retry::LONGEST_WAIT) && budget::time_left(session).is_none() {
            let halt = Halt::needs_person(format!("{reason}; it lasts until {until:.0}, more than 32 days from now"));
            return Err(halt.hint("raise the limit, or name another engine in `failover`").into());
        }
        waiting::wait_for_limit(session, &call.scope, until, &reason).await?;
    }
}

/// Says once for each hold that the work goes to `chosen` because of it.
fn announce_holds(session: &Session, call: &Call<'_>, state: &RetryState, chosen: &Choice) {
    let engines = session.settings.agents.chain(call.model_of).into_iter().map(|choice| choice.engine);
    for from in engines.take_while(|engine| *engine != chosen.engine) {
        if let Some(hold) = state.holds.get(&from)
            && session.is_first_time(&format!("{from} is held until {}", hold.end()))
        {
            session.emit(&call.scope, Event::Failover { from, to: chosen.engine, reason: hold.message.clone() });
        }
    }
}

/// Carries out what `retry` decides, and says whether another attempt should follow.
async fn try_again(
    session: &Session,
    call: &Call<'_>,
    state: &mut RetryState,
    patience: &mut Patience,
    choice: &Choice,
    failure: &Failure,
) -> Result<bool> {
    if failure.kind == FailureKind::EngineCap {
        budget::check(session)?;
    }
    let mut outages = session.ledger().outages.clone();
    let decision = state.after_failure(choice, failure, call.is_settled(), &mut outages, session.host().now());
    tracing::debug!(role = %call.role, engine = %choice.engine, kind = ?failure.kind, ?decision, "retry");
    session.update(|checkpoint| checkpoint.ledger.outages = outages)?;
    if let Some(shared) = call.shared_retries {
        shared.set(state.retries());
    }
    match decision {
        AfterFailure::EndTheRun => return Err(permanent(session, choice, failure).into()),
        AfterFailure::GiveUp => return Ok(false),
        AfterFailure::TryAgain => {}
        AfterFailure::WaitOut if patience.is_turned_off() => return Ok(false),
        // With no reply in the whole run, it is the set-up that is wrong, and no wait will mend that.
        AfterFailure::WaitOut if failure.kind == FailureKind::NotStarted && session.ledger().replies == 0 => {
            return Err(permanent(session, choice, failure).into());
        }
        AfterFailure::WaitOut => {
            if !patience.pause(session, &call.scope, failure.kind.words()).await? {
                return Err(failure.halt(call.role).into());
            }
        }
        AfterFailure::FailOver(to) => {
            let reason = failure.kind.words().to_owned();
            session.emit(&call.scope, Event::Failover { from: choice.engine, to, reason });
        }
        AfterFailure::BackOff { until, most } => {
            let reason = format!("{}; retry {} of {most}", failure.kind.words(), state.retries());
            waiting::wait(session, &call.scope, until, &reason).await?;
        }
    }
    Ok(true)
}

/// Words a failure that no wait will mend.
fn permanent(session: &Session, choice: &Choice, failure: &Failure) -> Halt {
    let message = format!("{}: {}: {}", choice.engine, failure.kind.words(), failure.message);
    match failure.kind {
        FailureKind::Auth => Halt::needs_person(message).hint(engines::engine(choice.engine).login_advice()),
        FailureKind::UsageLimit => Halt::needs_person(message).hint(quota::ALLOW_OVERAGE),
        FailureKind::Credit => Halt::needs_person(message).hint("add credit, or name another engine in `failover`"),
        _ if failure.message.contains("with root") => Halt::failed(message)
            .hint("run as another user, or set IS_SANDBOX=1 in a container that you can afford to lose"),
        _ => {
            let doctor = session.settings.command_line().doctor();
            Halt::failed(message).hint(format!("check the engine and its models with `{doctor}`"))
        }
    }
}
