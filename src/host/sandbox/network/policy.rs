//! What a run admits, and what it has refused.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::rules::{Destination, Origin, Rule, admission};
use crate::model::engine::EngineKind;

/// A command can ask for any number of names, and a person reads only a few.
pub const MOST_NAMED: usize = 20;
const MOST_LEARNED: usize = 500;

/// What the untouched base has shown, as entries of `sandbox.hosts`. It is stored, since a pass is too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lessons {
    /// The public hosts that it reached.
    pub reached: BTreeSet<String>,
    /// Those that it asked for in vain, and passed without.
    pub needless: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct Policy {
    /// What every command may reach.
    pub rules: BTreeSet<Rule>,
    /// What each engine's settings name. They are read before any agent's work can land in those.
    pub of_engines: BTreeMap<EngineKind, Vec<Rule>>,
    /// The variables that lead tools to the proxy, besides the usual ones.
    pub variables: Vec<(String, String)>,
    /// While the untouched base runs, it may reach any public host.
    pub is_learning: bool,
    pub lessons: Lessons,
    /// The hosts that were refused since `take_refused`.
    refused: Tries,
    /// The hosts without which a command has succeeded, each with whether that was an agent.
    spared: BTreeSet<(bool, String)>,
}

/// The policy, which the loop shares with its tunnels.
#[derive(Debug, Default)]
pub struct Network(Mutex<Policy>);

impl Network {
    pub fn policy(&self) -> MutexGuard<'_, Policy> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One command's own part of the policy, and what became of its connections.
#[derive(Debug, Default)]
pub struct Traffic {
    is_agent: bool,
    rules: Vec<Rule>,
    /// These are refused without a word to the user.
    unmentioned: Vec<Rule>,
    setbacks: Mutex<Setbacks>,
    has_got_through: AtomicBool,
}

#[derive(Debug, Default)]
struct Setbacks {
    refused: Tries,
    /// The hosts that were admitted, and did not answer.
    unreachable: Tries,
}

/// The first hosts that were asked for, each with how often.
#[derive(Debug, Default)]
struct Tries(Vec<(String, usize)>);

impl Tries {
    fn add(&mut self, destination: &Destination) {
        let entry = destination.entry();
        if let Some((_, count)) = self.0.iter_mut().find(|(host, _)| *host == entry) {
            *count += 1;
        } else if self.0.len() < MOST_NAMED {
            self.0.push((entry, 1));
        }
    }

    fn hosts(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(host, _)| host.clone())
    }
}

impl Traffic {
    pub fn of_agent(rules: Vec<Rule>, unmentioned: Vec<Rule>) -> Self {
        Self { is_agent: true, rules, unmentioned, ..Self::default() }
    }

    fn setbacks(&self) -> MutexGuard<'_, Setbacks> {
        self.setbacks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn refused(&self) -> Vec<String> {
        self.setbacks().refused.hosts().collect()
    }

    pub fn has_got_through(&self) -> bool {
        self.has_got_through.load(Ordering::Relaxed)
    }

    /// Whether it asked for one of these refused hosts more often than for any that is down.
    /// An engine tries its provider again and again, and other hosts only at its start.
    pub fn has_insisted_on(&self, hosts: &[String]) -> bool {
        let Setbacks { refused, unreachable } = &*self.setbacks();
        let most_in_vain = unreachable.0.iter().map(|(_, count)| *count).max().unwrap_or(0);
        refused.0.iter().any(|(host, count)| hosts.contains(host) && *count > most_in_vain)
    }

    pub(super) fn local_ports(&self) -> impl Iterator<Item = u16> {
        self.rules.iter().filter_map(Rule::local_port)
    }

    pub(super) fn note_unreachable(&self, destination: &Destination) {
        self.setbacks().unreachable.add(destination);
    }
}

impl Policy {
    fn learns_from(&self, traffic: &Traffic) -> bool {
        self.is_learning && !traffic.is_agent
    }

    /// Who has named the destination, if this command may reach it.
    pub(super) fn admission(&self, traffic: &Traffic, to: &Destination) -> Option<Origin> {
        let is_learned = self.learns_from(traffic) || self.lessons.reached.contains(&to.entry());
        admission(self.rules.iter().chain(&traffic.rules), to).or(is_learned.then_some(Origin::Elsewhere))
    }

    /// The ports of this machine that every command has.
    pub fn local_ports(&self) -> BTreeSet<u16> {
        self.rules.iter().filter_map(Rule::local_port).collect()
    }

    pub(super) fn note_reached(&mut self, traffic: &Traffic, to: &Destination) {
        traffic.has_got_through.store(true, Ordering::Relaxed);
        let is_new = admission(&self.rules, to).is_none() && self.lessons.reached.len() < MOST_LEARNED;
        if self.learns_from(traffic) && is_new {
            self.lessons.reached.insert(to.entry());
        }
    }

    pub(super) fn note_refused(&mut self, traffic: &Traffic, to: &Destination) {
        if admission(&traffic.unmentioned, to).is_none() {
            traffic.setbacks().refused.add(to);
            self.refused.add(to);
        }
    }

    pub fn take_refused(&mut self) -> Vec<String> {
        std::mem::take(&mut self.refused).hosts().collect()
    }

    /// The command has succeeded, so what it was refused explains no later failure of its kind.
    pub fn note_success(&mut self, traffic: &Traffic) {
        let Setbacks { refused, unreachable } = &*traffic.setbacks();
        self.spared.extend(refused.hosts().map(|host| (traffic.is_agent, host)));
        if self.learns_from(traffic) && self.lessons.needless.len() < MOST_LEARNED {
            self.lessons.needless.extend(refused.hosts().chain(unreachable.hosts()));
        }
    }

    /// The refused hosts for want of which the command may have failed.
    pub fn missed_by(&self, traffic: &Traffic) -> Vec<String> {
        let is_needless = |host: &String| {
            self.spared.contains(&(traffic.is_agent, host.clone()))
                || (!traffic.is_agent && self.lessons.needless.contains(host))
        };
        traffic.refused().into_iter().filter(|host| !is_needless(host)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(name: &str) -> Destination {
        Destination::new(name, 443).unwrap()
    }

    #[test]
    fn only_the_projects_commands_teach_and_everything_profits() {
        let (gate, agent) = (Traffic::default(), Traffic::of_agent(Vec::new(), Vec::new()));
        let mut policy = Policy { is_learning: true, ..Policy::default() };
        assert_eq!(policy.admission(&agent, &host("a.test")), None);
        assert_eq!(policy.admission(&gate, &host("a.test")), Some(Origin::Elsewhere));
        policy.note_reached(&gate, &host("a.test"));
        policy.note_reached(&agent, &host("model.test"));
        policy.is_learning = false;
        assert_eq!(policy.admission(&agent, &host("a.test")), Some(Origin::Elsewhere));
        assert_eq!(["b.test", "model.test"].map(|name| policy.admission(&gate, &host(name))), [None, None]);
    }

    #[test]
    fn a_host_that_a_success_did_without_explains_no_failure_of_the_same_kind() {
        let mut policy = Policy::default();
        let [gate, agent] = [Traffic::default(), Traffic::of_agent(Vec::new(), vec![Rule::built_in("stats.test")])];
        for traffic in [&gate, &agent] {
            policy.note_refused(traffic, &host("a.test"));
        }
        policy.note_refused(&agent, &host("stats.test"));
        assert_eq!(policy.take_refused(), ["a.test"]);
        assert_eq!(policy.missed_by(&agent), ["a.test"]);
        policy.note_success(&agent);
        assert_eq!((policy.missed_by(&agent), policy.missed_by(&gate)), (vec![], vec!["a.test".to_owned()]));
    }
}
