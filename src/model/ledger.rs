//! What a run has done and spent, across all of its resumes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::branch_work::Standing;
use super::command_line::CommandLine;
use super::engine::EngineKind;
use super::focus::{FocusState, FocusVerdict};
use super::ids::CommitId;
use super::message_form::MessageForm;
use super::outcome::{FailureKind, Usage};
use super::proof::Grades;
use super::quota::{Quota, WindowUse};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ledger {
    pub tasks_done: u64,
    /// How many of those changed nothing but the bookkeeping.
    pub tasks_only_ticked: u64,
    pub grades: Grades,
    /// How many tasks an agent marked blocked.
    pub tasks_blocked: u64,
    pub tasks_given_up: u64,
    /// A sentence on each task that could not be started, once the run has closed.
    pub not_started: Vec<String>,
    /// The first few blocked tasks, by names that `answer` takes.
    pub unanswered: Vec<String>,
    pub usage: Usage,
    /// Some call has spent more than its engine tells.
    pub is_usage_lower_bound: bool,
    pub calls: u64,
    pub replies: u64,
    pub calls_without_cost: u64,
    /// The time spent running, without pauses and downtime.
    pub active_ms: u64,
    pub outages: BTreeMap<EngineKind, Outage>,
    pub quota: BTreeMap<EngineKind, Quota>,
    pub waiting_until: Option<Timestamp>,
    /// The open assignments that are counted above, so that a repeated step is not counted twice.
    pub counted: Vec<String>,
    /// The linter was detected, not chosen, and was red before any change.
    pub quality_is_advisory: bool,
    /// The files that the loop keeps its own books in, such as the backlog.
    pub bookkeeping: Vec<String>,
    /// The commit on which the run began.
    pub base: Option<CommitId>,
    /// The branch that the run lands on, unless HEAD is detached.
    pub branch: Option<String>,
    /// If that is a branch of the loop's own, this is its name as it was given.
    pub branch_pattern: Option<String>,
    /// How that branch stood to its base when the run ended.
    pub standing: Option<Standing>,
    /// The address of that branch's pull request.
    pub pull_request: Option<String>,
    /// How many of its comments have led to no task.
    pub comments_left_out: u64,
    pub focus: Option<String>,
    /// There is none if nobody judges the focus.
    pub focus_verdict: Option<FocusVerdict>,
    pub is_sandboxed: bool,
    /// Once the sandbox's network is closed, it stays so for the whole run.
    pub is_network_closed: bool,
    /// The first hosts that the sandbox has refused.
    pub refused_hosts: Vec<String>,
    /// The flags of the command that last started the run. `command_line` completes them.
    pub flags: CommandLine,
    /// The run's last verified commit, until the closing check has passed on it.
    pub unchecked: Option<CommitId>,
    /// Set only in runs of an earlier release, whose gates could move to the user's tree. Their reports say so.
    pub gates_fell_back_in_place: bool,
    /// The form that commit messages take, since a hook has refused the usual one.
    pub message_form: Option<MessageForm>,
}

impl Ledger {
    /// What the commands that are printed about this run are built from.
    pub fn command_line(&self) -> CommandLine {
        CommandLine {
            branch: self.own_branch().map(str::to_owned),
            opens_pull_request: self.flags.opens_pull_request || self.pull_request.is_some(),
            sandbox: self.is_sandboxed.then_some(true).or(self.flags.sandbox),
            ..self.flags.clone()
        }
    }

    pub fn windows(&self, now: Timestamp) -> Vec<WindowUse> {
        self.quota.iter().flat_map(|(engine, quota)| quota.uses(*engine, now)).collect()
    }

    pub fn focus_state(&self) -> Option<FocusState> {
        self.focus_verdict.as_ref().map(|verdict| verdict.state)
    }

    /// Counts a task that now waits for the user. `name` is one that `answer` takes.
    pub fn count_blocked(&mut self, name: String, is_given_up: bool) {
        const MOST_NAMED: usize = 3;
        *(if is_given_up { &mut self.tasks_given_up } else { &mut self.tasks_blocked }) += 1;
        if self.unanswered.len() < MOST_NAMED {
            self.unanswered.push(name);
        }
    }

    /// The run's branch, unless it worked on the one that the user had checked out.
    pub fn own_branch(&self) -> Option<&str> {
        self.branch_pattern.as_ref().and(self.branch.as_deref())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    pub kind: FailureKind,
    pub message: String,
    /// This is `None` when waiting will not help.
    pub until: Option<Timestamp>,
}

impl Outage {
    pub fn end(&self) -> Timestamp {
        self.until.unwrap_or(Timestamp::MAX)
    }
}
