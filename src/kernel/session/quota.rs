//! Keeps the run out of the reserve of a subscription, and off paid extra usage.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::Session;
use crate::engines::subscription;
use crate::formats::digest::hex_digest;
use crate::model::engine::EngineKind;
use crate::model::ledger::Outage;
use crate::model::outcome::FailureKind;
use crate::model::quota::{Overage, Quota, Reading};
use crate::model::role::Role;
use crate::store::runs::RunSummary;

/// How long to rest when requests are still billed after the stated reset. Each try costs money.
const OVERDUE_REST: SignedDuration = SignedDuration::from_mins(30);
pub const ALLOW_OVERAGE: &str = "to pay for extra usage, set `budget.overage` to true in the config";

/// Takes over what `runs` last knew of each subscription that `roles` use, so that no call is spent on finding out.
pub fn recall(session: &Session, roles: &[Role], runs: &[RunSummary]) -> Result<()> {
    let agents = &session.settings.agents;
    let mut all = BTreeMap::new();
    for engine in agents.engines_for(roles) {
        if !subscription::is_reported(engine, agents.options(engine)) {
            warn_of_no_windows(session, engine);
            continue;
        }
        let account = account(session, engine);
        let own = session.ledger().quota.get(&engine).filter(|own| own.account == account).cloned();
        let mut quota = own.unwrap_or_else(|| Quota::of(account));
        let earlier = runs.iter().filter_map(|run| run.checkpoint.ledger.quota.get(&engine));
        if let Some(latest) = earlier.filter(|it| it.account == quota.account).max_by_key(|it| it.changed) {
            quota.carry_over(latest, session.host().now());
        }
        all.insert(engine, quota);
    }
    session.update(|checkpoint| checkpoint.ledger.quota = all)
}

/// Some windows count only some models, so the models are part of it.
fn account(session: &Session, engine: EngineKind) -> String {
    let choices = Role::ALL.into_iter().flat_map(|role| session.settings.agents.chain(role));
    let models: Vec<String> = choices.filter(|it| it.engine == engine).filter_map(|it| it.model).collect();
    let text = format!("{}\n{}", subscription::login(engine), models.join("\n"));
    // So little of it tells nothing of a key.
    hex_digest(text.as_bytes()).split_off(24)
}

pub fn note(session: &Session, engine: EngineKind, mut reading: Reading) {
    let now = session.host().now();
    if let Some(Overage::Until(reset)) = &mut reading.overage
        && *reset <= now
    {
        *reset = now.checked_add(OVERDUE_REST).unwrap_or(Timestamp::MAX);
    }
    if reading.overage.is_some() && session.settings.subscription.allows_overage {
        warn_once(session, format!("{engine} goes on with paid extra usage, as `budget.overage` allows"));
    }
    // The workflow's own next checkpoint reports a journal that cannot be written.
    let _ = session.update(|checkpoint| checkpoint.ledger.quota.entry(engine).or_default().note(reading, now));
}

/// An engine that can report windows has none with an API key, which shows only once it has replied.
pub fn after_reply(session: &Session, engine: EngineKind) {
    if !session.ledger().quota.get(&engine).is_some_and(Quota::has_fresh_windows) {
        warn_of_no_windows(session, engine);
    }
}

fn warn_of_no_windows(session: &Session, engine: EngineKind) {
    if session.settings.subscription.reserve_percent > 0 {
        warn_once(session, format!("{engine} reports no subscription windows, so the reserve cannot hold for it"));
    }
}

fn warn_once(session: &Session, warning: String) {
    if session.is_first_time(&warning) {
        session.warn(warning);
    }
}

/// The engines that would answer, but must not be called for now.
pub fn holds(session: &Session) -> BTreeMap<EngineKind, Outage> {
    let now = session.host().now();
    let ledger = session.ledger();
    let holds = ledger.quota.iter().filter_map(|(engine, quota)| Some((*engine, hold(session, quota)?)));
    holds.filter(|(_, hold)| hold.end() > now).collect()
}

fn hold(session: &Session, quota: &Quota) -> Option<Outage> {
    let allowed = session.settings.subscription;
    let until = |reset: Option<Timestamp>, message: String| Outage {
        kind: FailureKind::UsageLimit,
        message,
        until: reset.map(|reset| reset.checked_add(session.settings.agents.limit_margin).unwrap_or(reset)),
    };
    let overage = quota.overage.filter(|_| !allowed.allows_overage).map(|overage| match overage {
        Overage::Until(reset) => until(Some(reset), "the subscription is spent, and `budget.overage` is off".into()),
        Overage::Always => until(None, "its calls are paid extra usage, which no reset ends".into()),
    });
    let reserve = allowed.reserve_percent;
    let in_reserve = quota.in_reserve(reserve).filter(|_| reserve > 0).map(|window| {
        let message =
            format!("the {} window is {:.0}% used, and {reserve}% is reserved", window.name, window.used_percent);
        until(Some(window.resets_at), message)
    });
    in_reserve.into_iter().chain(overage).max_by_key(Outage::end)
}
