//! Tells the user of the hosts that the sandbox has refused, once each.

use super::Session;
use crate::host::sandbox::network::policy::MOST_NAMED;
use crate::model::halt::Halt;
use crate::model::refusal;

/// Announces and records what the proxy has refused meanwhile.
pub fn announce(session: &Session) {
    let refused = session.host().network.policy().take_refused();
    name_once(session, &refused);
}

pub fn name_once(session: &Session, hosts: &[String]) {
    for host in hosts.iter().map(|host| session.secrets.mask(host).into_owned()) {
        let named = session.ledger().refused_hosts.clone();
        if named.len() < MOST_NAMED && !named.contains(&host) {
            session.warn(refusal::in_words(std::slice::from_ref(&host)));
            // The workflow's own next checkpoint reports a journal that cannot be written.
            let _ = session.update(|checkpoint| checkpoint.ledger.refused_hosts.push(host));
        }
    }
}

/// Ends a run in which `what` fails for want of hosts. No fixer and no wait can mend that.
pub fn halt(what: &str, hosts: &[String]) -> Halt {
    Halt::needs_person(format!("{what} fails, and {}", refusal::in_words(hosts)))
        .hint("no task was blamed, and the work is kept; run the same command again once that is allowed")
}
