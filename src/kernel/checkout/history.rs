//! Tells from HEAD's reflog which moves in the user's tree were the user's own.
//!
//! The loop, its agents and its gates run git with a reflog action of ours. A move with no message was made with
//! plumbing, which people hardly use, and so counts as ours too. Every list of moves here is newest first.

use crate::git::{HeadMove, OWN_REFLOG_ACTION};
use crate::model::ids::CommitId;

fn is_the_users(step: &HeadMove) -> bool {
    !step.message.is_empty() && !step.message.starts_with(OWN_REFLOG_ACTION)
}

/// With a reflog action set, git logs a checkout as that action alone.
fn is_our_checkout(step: &HeadMove) -> bool {
    step.message.starts_with(OWN_REFLOG_ACTION) && !step.message.contains(':')
}

fn is_our_reset(step: &HeadMove) -> bool {
    step.message.starts_with(OWN_REFLOG_ACTION) && step.message.ends_with(": updating HEAD")
}

/// The commit to which the user last moved HEAD since it arrived at `base`. Nothing up to it may be undone.
pub fn users_last_commit<'a>(moves: &'a [HeadMove], base: &CommitId) -> Option<&'a CommitId> {
    for (position, step) in moves.iter().enumerate() {
        // An agent that goes back to the base must not hide a commit of the user's before that.
        if step.commit == *base && !is_our_reset(step) && !is_our_checkout(step) {
            return None;
        }
        // `git stash` logs a move that goes nowhere.
        let goes_somewhere = moves.get(position + 1).is_none_or(|before| before.commit != step.commit);
        if is_the_users(step) && goes_somewhere {
            return Some(&step.commit);
        }
    }
    None
}

/// Whether the reflog shows a move of ours after `base`, up to and including `commit`.
pub fn has_own_commit_below(moves: &[HeadMove], base: &CommitId, commit: &CommitId) -> bool {
    let below = moves.iter().skip_while(|step| step.commit != *commit);
    below.take_while(|step| step.commit != *base).any(|step| !is_the_users(step))
}

/// Whether the reflog accounts for where HEAD is. It does not where it is turned off.
pub fn is_known(moves: &[HeadMove], head: &CommitId) -> bool {
    moves.first().is_some_and(|step| step.commit == *head)
}

#[derive(Debug, PartialEq)]
pub enum Switch<'a> {
    ByTheUser,
    /// It holds the commit that was checked out, if the reflog tells.
    ByUs(Option<&'a CommitId>),
}

/// Who took HEAD off its branch.
pub fn last_switch(moves: &[HeadMove]) -> Switch<'_> {
    for step in moves {
        if is_our_checkout(step) {
            return Switch::ByUs(Some(&step.commit));
        }
        if step.message.contains("(start): checkout") && !is_the_users(step) {
            return Switch::ByUs(None);
        }
        if step.message.starts_with("checkout: ") || step.message.contains("(start): checkout") {
            return Switch::ByTheUser;
        }
    }
    Switch::ByUs(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The moves are given oldest first, after a commit of the user's at `base`.
    fn log(moves: &[(&str, &str)]) -> Vec<HeadMove> {
        let all = [("older", "commit: Older"), ("base", "commit: Base")].iter().chain(moves);
        all.rev()
            .map(|(commit, message)| HeadMove { commit: CommitId::new(*commit), message: (*message).into() })
            .collect()
    }

    #[test]
    fn the_users_last_commit_is_found_among_ours() {
        let (agent, user) = (("a", "agentic-loop agent: Work"), ("u", "commit: Mine"));
        let reset = ("base", "agentic-loop agent: updating HEAD");
        for (moves, expected) in [
            (vec![], None),
            (vec![agent], None),
            (vec![("a", "")], None),
            (vec![user], Some("u")),
            (vec![user, agent], Some("u")),
            (vec![agent, user], Some("u")),
            (vec![user, reset, agent], Some("u")),
            (vec![reset, agent], None),
            (vec![agent, ("a", "reset: moving to HEAD")], None),
            (vec![("older", "reset: moving to HEAD~")], Some("older")),
            (vec![("older", "agentic-loop agent: updating HEAD")], None),
            (
                vec![
                    ("s", "checkout: moving from main to side"),
                    ("base", "checkout: moving from side to main"),
                    agent,
                ],
                None,
            ),
        ] {
            let log = log(&moves);
            assert_eq!(users_last_commit(&log, &CommitId::new("base")).map(|it| &**it), expected, "{moves:?}");
        }
    }

    #[test]
    fn a_commit_of_ours_is_seen_only_below_the_users() {
        let (agent, user) = (("a", "agentic-loop agent: Work"), ("u", "commit: Mine"));
        let is_below = |moves: &[_]| has_own_commit_below(&log(moves), &CommitId::new("base"), &CommitId::new("u"));
        assert!(is_below(&[agent, user]));
        assert!(!is_below(&[user, agent]));
    }

    #[test]
    fn the_last_checkout_says_who_switched() {
        let (ours, theirs) = (("s", "agentic-loop agent"), ("t", "checkout: moving from main to side"));
        let commit = ("c", "agentic-loop agent: Work");
        assert_eq!(last_switch(&log(&[ours, theirs, commit])), Switch::ByTheUser);
        assert_eq!(last_switch(&log(&[theirs, ours, commit])), Switch::ByUs(Some(&CommitId::new("s"))));
        assert_eq!(last_switch(&log(&[("r", "pull --rebase (start): checkout r")])), Switch::ByTheUser);
        assert_eq!(last_switch(&[]), Switch::ByUs(None));
    }
}
