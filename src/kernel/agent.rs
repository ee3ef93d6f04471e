//! An agent call: retries, waits for limits, failover and budgets around single attempts.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::attempt;
use super::prompt::Prompt;
use super::session::Session;
use crate::config::Choice;
use crate::engines::{self, Conversation};
use crate::formats::plain_text::listed;
use crate::model::event::{Event, Place};
use crate::model::halt::Halt;
use crate::model::ledger::Outage;
use crate::model::outcome::{Failure, FailureKind, Outcome};
use crate::model::role::{Access, Role};
use crate::model::task::Task;

/// Waits for a usage limit that one call gets without spending a retry.
const FREE_WAITS: u32 = 10;
/// How long to wait on a limit that names no time.
const BLIND_WAIT: Duration = Duration::from_secs(1800);
/// How long another engine takes over after an outage that names no time.
const OUTAGE_REST: Duration = Duration::from_secs(300);
/// How long to wait when the stated reset is already past. It doubles with each wait.
const OVERDUE_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(32 * 86_400);

#[derive(Clone, Copy, Debug)]
pub enum Backoff {
    /// `agentRetries`, each waiting one `agentRetryDelaySeconds` longer.
    Linear,
    Exponential {
        retries: u32,
        first: Duration,
        cap: Duration,
    },
}

#[derive(Clone)]
pub struct Call<'a> {
    pub role: Role,
    pub access: Access,
    pub prompt: Prompt,
    pub role_prompt: Option<&'a str>,
    pub directory: PathBuf,
    pub place: Place,
    pub task: Option<Task>,
    /// The role whose engine and model to use.
    pub model_of: Role,
    pub reply_tag: Option<String>,
    pub conversation: Option<Conversation>,
    /// Whether asking again for a reply block continues the conversation, so that the work is not done twice.
    pub keeps_conversation: bool,
    pub env: Vec<(String, String)>,
    pub backoff: Backoff,
    /// Retries that several calls count together. Without it, each call has its own.
    pub shared_retries: Option<&'a Cell<u32>>,
    /// Whether what the user sent with `tell` goes into this prompt.
    pub takes_instructions: bool,
    pub records_commands: bool,
    /// Asked after a failed attempt: true when there is nothing left to retry for.
    pub is_settled: Option<&'a dyn Fn() -> bool>,
}

impl Call<'_> {
    /// A call in the user's working tree. `Workspace::call_for` makes one for a task.
    pub fn new(session: &Session, role: Role, access: Access, prompt: Prompt) -> Self {
        Self {
            role,
            access,
            prompt,
            role_prompt: None,
            directory: session.settings.root.clone(),
            place: Place::default(),
            task: None,
            model_of: role,
            reply_tag: None,
            conversation: None,
            keeps_conversation: false,
            env: Vec::new(),
            backoff: Backoff::Linear,
            shared_retries: None,
            takes_instructions: false,
            records_commands: false,
            is_settled: None,
        }
    }
}

pub struct Answer {
    /// A failure here is one that retries did not mend. Those that end the run are errors instead.
    pub outcome: Outcome,
    /// What to pass to a later call that continues this one.
    pub conversation: Option<Conversation>,
}

impl Failure {
    /// Ends the run, for a caller that cannot go on without a reply.
    pub fn halt(&self, role: Role) -> Halt {
        let halt = Halt::failed(format!("the {role} cannot work ({}): {}", self.kind.words(), self.message));
        match self.kind {
            FailureKind::Denied => {
                halt.hint("allow that tool in the agent's own settings; the loop never widens permissions")
            }
            _ => halt.hint("the work is kept; run the same command again once this is mended"),
        }
    }
}

#[derive(Default)]
struct Tries {
    retries: u32,
    waits: u32,
    failovers: u32,
    overflows: u32,
}

pub async fn call(session: &Session, call: &Call<'_>) -> Result<Answer> {
    let chain = session.settings.agents.chain(call.model_of);
    let mut tries = Tries { retries: call.shared_retries.map_or(0, Cell::get), ..Tries::default() };
    loop {
        let choice = available(session, call, &chain).await?;
        let answer = attempt::run(session, call, choice).await?;
        let failure = match &answer.outcome {
            Ok(reply) => {
                if !reply.denied_tools.is_empty() {
                    let text = format!("the {} was denied {}", call.role, listed(&reply.denied_tools));
                    session.emit(&call.place, Event::Warning { text });
                }
                return Ok(answer);
            }
            Err(failure) => failure,
        };
        let is_out = mark_outage(session, &chain, choice, failure, &tries)?;
        if call.is_settled.is_some_and(|is_settled| is_settled()) {
            return Ok(answer);
        }
        if is_out && let Some(next) = first_free(session, &chain) {
            let reason = failure.kind.words().to_owned();
            session.emit(&call.place, Event::Failover { from: choice.engine, to: next.engine, reason });
            tries.failovers += 1;
            continue;
        }
        if !try_again(session, call, &chain, (failure, is_out), &mut tries).await? {
            return Ok(answer);
        }
    }
}

/// Says whether the engine is now out, so that the next call goes elsewhere or waits.
fn mark_outage(session: &Session, chain: &[Choice], choice: &Choice, failure: &Failure, tries: &Tries) -> Result<bool> {
    let (agents, host) = (&session.settings.agents, session.host());
    let has_failover = chain.len() > 1;
    let until = match failure.kind {
        FailureKind::Auth | FailureKind::Misconfigured if *choice == chain[0] => {
            return Err(permanent(choice, failure).into());
        }
        FailureKind::Auth | FailureKind::Misconfigured | FailureKind::Credit => None,
        FailureKind::UsageLimit if (agents.waits_for_limits && tries.waits < FREE_WAITS) || has_failover => {
            let reset = failure.resets_at.and_then(|at| at.checked_add(agents.limit_margin).ok());
            let overdue = OVERDUE_WAIT * (1 << (tries.waits + tries.failovers).min(FREE_WAITS));
            let reset = reset.map(|at| if at > host.now() { at } else { host.after(overdue) });
            Some(reset.unwrap_or(host.after(BLIND_WAIT)))
        }
        kind if kind.is_outage() && has_failover => {
            Some(failure.resets_at.filter(|at| *at > host.now()).unwrap_or(host.after(OUTAGE_REST)))
        }
        FailureKind::EngineCap => return session.check_budget().map(|()| false).map_err(Into::into),
        _ => return Ok(false),
    };
    let outage = Outage { kind: failure.kind, message: failure.message.clone(), until };
    session.update(|checkpoint| drop(checkpoint.ledger.outages.insert(choice.engine, outage)))?;
    Ok(true)
}

/// Waits as long as the failure calls for, and says whether to try again.
async fn try_again(
    session: &Session,
    call: &Call<'_>,
    chain: &[Choice],
    (failure, is_out): (&Failure, bool),
    tries: &mut Tries,
) -> Result<bool> {
    let agents = &session.settings.agents;
    let is_passing = |outage: &Outage| outage.kind.is_outage() && outage.kind != FailureKind::UsageLimit;
    let has_passing_outage =
        || chain.iter().any(|choice| session.ledger().outages.get(&choice.engine).is_some_and(is_passing));
    match failure.kind {
        FailureKind::Denied | FailureKind::EngineCap => return Ok(false),
        FailureKind::Context => {
            tries.overflows += 1;
            return Ok(tries.overflows == 1);
        }
        // `available` does the waiting, or ends the run when no engine will come back.
        _ if is_out
            && !has_passing_outage()
            && (!failure.kind.is_outage() || (agents.waits_for_limits && tries.waits < FREE_WAITS)) =>
        {
            tries.waits += 1;
            return Ok(true);
        }
        _ => tries.retries += 1,
    }
    call.shared_retries.inspect(|shared| shared.set(tries.retries));
    let (most, delay) = match call.backoff {
        Backoff::Linear => (agents.retries, agents.retry_delay.saturating_mul(tries.retries)),
        Backoff::Exponential { retries, first, cap } => {
            (retries, first.saturating_mul(2u32.saturating_pow(tries.retries - 1)).min(cap))
        }
    };
    // With every engine out, an outage of unknown length is tried again after the back-off.
    let retried =
        |outage: &Outage| is_passing(outage) || (outage.kind == FailureKind::UsageLimit && !agents.waits_for_limits);
    session.update(|checkpoint| checkpoint.ledger.outages.retain(|_, outage| !retried(outage)))?;
    if tries.retries > most {
        return Ok(false);
    }
    let stated = failure
        .resets_at
        .filter(|at| failure.kind != FailureKind::UsageLimit && *at < session.host().after(LONGEST_WAIT));
    let until = session.host().after(delay).max(stated.unwrap_or_default());
    let reason = format!("{}; retry {} of {most}", failure.kind.words(), tries.retries);
    session.wait(&call.place, until, &reason, false).await?;
    Ok(true)
}

fn first_free<'a>(session: &Session, chain: &'a [Choice]) -> Option<&'a Choice> {
    let (ledger, now) = (session.ledger(), session.host().now());
    chain.iter().find(|choice| {
        ledger.outages.get(&choice.engine).is_none_or(|outage| outage.until.is_some_and(|until| until <= now))
    })
}

/// The first engine that is not out. When all are, it sleeps until the earliest reset.
async fn available<'a>(session: &Session, call: &Call<'_>, chain: &'a [Choice]) -> Result<&'a Choice> {
    loop {
        session.proceed().await?;
        session.check_budget()?;
        if let Some(choice) = first_free(session, chain) {
            return Ok(choice);
        }
        let outages =
            chain.iter().filter_map(|choice| Some((choice, session.ledger().outages.get(&choice.engine)?.clone())));
        let Some((choice, outage)) = outages.min_by_key(|(_, outage)| outage.until.unwrap_or(jiff::Timestamp::MAX))
        else {
            continue;
        };
        let Some(until) = outage.until else {
            return Err(permanent(choice, &Failure::new(outage.kind, outage.message)).into());
        };
        let reason = format!("{} of {}: {}", outage.kind.words(), choice.engine, outage.message);
        if until > session.host().after(LONGEST_WAIT) && session.time_left().is_none() {
            let halt = Halt::needs_person(format!("{reason}; it lasts until {until:.0}, more than 32 days from now"));
            return Err(halt.hint("raise the limit, or name another engine in `failover`").into());
        }
        session.wait(&call.place, until, &reason, true).await?;
    }
}

fn permanent(choice: &Choice, failure: &Failure) -> Halt {
    let message = format!("{}: {}: {}", choice.engine, failure.kind.words(), failure.message);
    match failure.kind {
        FailureKind::Auth => Halt::needs_person(message).hint(engines::engine(choice.engine).login_advice()),
        FailureKind::Credit => Halt::needs_person(message).hint("add credit, or name another engine in `failover`"),
        _ if failure.message.contains("with root") => Halt::failed(message)
            .hint("run as another user, or set IS_SANDBOX=1 in a container that you can afford to lose"),
        _ => Halt::failed(message).hint("check the engine and its models with `agentic-loop doctor`"),
    }
}
