//! Tells the user of the hosts that the sandbox has refused, once each.

use crate::model::halt::Halt;
use crate::model::refusal;

/// Ends a run in which `what` fails for want of hosts. No fixer and no wait can mend that.
pub fn halt(what: &str, hosts: &[String]) -> Halt {
    Halt::needs_person(format!("{what} fails, and {}", refusal::in_words(hosts)))
        .hint("no task was blamed, and the work is kept; run the same command again once that is allowed")
}
