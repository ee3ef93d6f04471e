//! When a run's network closes, and what the rehearsal adds to the hosts that may be reached.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::config::sandbox::Hosts;
use crate::formats::imported::has_open_github_task;
use crate::formats::pattern;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::sandbox::network;
use crate::kernel::gate::runner::{Candidate, GateRunner};
use crate::kernel::gate::{Gate, GateFailure};
use crate::kernel::session::{Session, refusals};
use crate::model::event::EventScope;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;

const FOR_GITHUB: &str = "the sandbox's network is closed, since this run has words from GitHub";

/// Closes it if the config or the run's tasks call for that, before any agent's code has run.
///
/// Returns the untouched base, whose set-up, gates and hook have shown which hosts they need.
pub(super) async fn settle(runner: &GateRunner) -> Result<Option<CommitId>> {
    let (checkout, session) = (&runner.checkout, runner.session());
    let wanted = &session.settings.sandbox;
    match wanted.hosts {
        Hosts::Listed(_) if wanted.is_on => session.info("the sandbox's network is closed"),
        Hosts::Listed(_) if session.settings.flags.sandbox.is_none() && !wanted.is_declined => {
            session.warn("`sandbox.hosts` has no effect, since the sandbox is off; pass --sandbox");
            return Ok(None);
        }
        _ if is_due(checkout).await? => session.info(FOR_GITHUB),
        _ => return Ok(None),
    }
    let Some(base) = network::close(checkout).await? else { return Ok(None) };
    let (gates, hook) = (Gate::all(session), Gate::pre_commit_hook(&session.repository.layout));
    let try_each = async {
        // The rehearsal says what a failure means.
        if gates.is_empty() && session.settings.parallel.setup.is_some() {
            let _ = runner.with_hooks(&Candidate::of_commit(&base), &EventScope::default(), async |_| Ok(())).await?;
        }
        for gates in [gates, Vec::from_iter(hook)] {
            runner.is_green(&Candidate::of_commit(&base), &gates).await?;
        }
        Ok(())
    };
    network::learning_from(session, try_each).await?;
    checkout.coordinator.forget_failures();
    Ok(Some(base))
}

/// Closes it if words from GitHub have arrived during the run. Agents' code may be running, so no gate teaches.
pub async fn close_if_due(checkout: &UserCheckout) -> Result<()> {
    if is_due(checkout).await? {
        checkout.session.info(FOR_GITHUB);
        network::close(checkout).await?;
    }
    Ok(())
}

/// Whether it is open by default, and agents are to read what GitHub or another clone wrote.
async fn is_due(checkout: &UserCheckout) -> Result<bool> {
    let (session, bookkeeping) = (&checkout.session, &checkout.bookkeeping);
    let (wanted, backlog) = (&session.settings.sandbox, &session.settings.backlog.path);
    let is_open_by_default = wanted.is_on && wanted.hosts == Hosts::Unstated && !session.host().is_network_closed();
    if !is_open_by_default || !session.workflow.is_night() {
        return Ok(false);
    }
    let was_closed = session.ledger().is_network_closed;
    if was_closed || session.repository.decisions().await?.in_force().any(|decision| decision.is_foreign) {
        return Ok(true);
    }
    if let Some(own) = &bookkeeping.own
        && own.foreign_text(bookkeeping.holds(&own.path)).await?.is_some()
    {
        return Ok(true);
    }
    Ok(bookkeeping.holds(backlog) && has_open_github_task(&bookkeeping.read(backlog).await?.unwrap_or_default().text))
}

/// Ends the run if the base seems to fail for want of a service on this machine, such as a database.
///
/// A connection to the command's own loopback never comes to the tunnel, so only its output can tell.
pub(super) fn halt_if_a_port_is_missed(session: &Session, failure: &GateFailure) -> Result<(), Halt> {
    if !session.host().is_network_closed() || !session.settings.sandbox.gates_have_network {
        return Ok(());
    }
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| std::fs::read_to_string(table).unwrap_or_default());
    let (listening, listed) = (listening_ports(&tables.concat()), session.host().network.policy().local_ports());
    let missed =
        ports_in(&failure.transcript()).into_iter().filter(|it| listening.contains(it) && !listed.contains(it));
    let hosts = Vec::from_iter(missed.map(|port| format!("localhost:{port}")));
    refusals::name_once(session, &hosts);
    if hosts.is_empty() { Ok(()) } else { Err(refusals::halt(&failure.name(), &hosts)) }
}

/// The ports of the loopback that a text names, if it speaks of a connection that failed.
fn ports_in(output: &str) -> BTreeSet<u16> {
    if !pattern!(r"(?i)connection refused|ECONNREFUSED|(?:couldn't|could not|can't|failed to) connect").is_match(output)
    {
        return BTreeSet::new();
    }
    let address = pattern!(r"(?:localhost|127\.0\.0\.1|::1)[^0-9\n]{1,12}([0-9]{4,5})\b");
    address.captures_iter(output).filter_map(|found| found[1].parse().ok()).collect()
}

/// Reads the kernel's table of TCP sockets, in which `0A` is the state of one that listens.
fn listening_ports(table: &str) -> BTreeSet<u16> {
    let rows = pattern!(r"(?m)^ *[0-9]+: \w+:(\w{4}) \w+:\w{4} 0A ").captures_iter(table);
    rows.filter_map(|row| u16::from_str_radix(&row[1], 16).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_counts_only_where_a_connection_failed() {
        for output in [
            r#"connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused"#,
            "Error: connect ECONNREFUSED ::1:5432",
            "dial tcp [::1]:5432: connect: connection refused",
        ] {
            assert_eq!(ports_in(output), [5432].into(), "{output}");
        }
        assert!(ports_in("expected http://localhost:5432/a").is_empty());
    }
}
