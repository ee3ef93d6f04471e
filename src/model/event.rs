//! Everything the kernel has to say. The console, the log, the journal, `--json` and the report all read this.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::branch_work::Standing;
use super::engine::EngineKind;
use super::focus::FocusState;
use super::outcome::FailureKind;
use super::proof::{Grades, Proof};
use super::quota::WindowUse;
use super::role::Role;
use super::task::Task;
use super::workflow::Workflow;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub time: Timestamp,
    pub run: String,
    #[serde(flatten)]
    pub event: Event,
    #[serde(flatten)]
    pub place: EventScope,
}

/// Which worker and task an event concerns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EventScope {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// The id of the piece of work, as in the `Agentic-Step` trailer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Event {
    RunStarted {
        workflow: Workflow,
        name: String,
        engine: EngineKind,
        resumed: bool,
        verify: bool,
        /// Whether there is no gate at all, so that verification checks nothing.
        #[serde(default)]
        has_no_gates: bool,
        /// Whether the config is one of the original module, and so has its defaults.
        #[serde(default)]
        module_config: bool,
        jobs: usize,
        max_cost_usd: Option<f64>,
        log: Option<String>,
    },
    IterationStarted {
        iteration: u64,
    },
    TaskStarted {
        /// How many tasks are open, this one included.
        open: usize,
        asked: Option<Task>,
    },
    AgentStarted {
        role: Role,
        engine: EngineKind,
        model: Option<String>,
        prompt_bytes: usize,
    },
    AgentFinished {
        role: Role,
        engine: EngineKind,
        model: Option<String>,
        failure: Option<FailureKind>,
        /// The end of the reply, or the error.
        message: String,
        seconds: f64,
        tokens: u64,
        cost_usd: Option<f64>,
        /// The engine's own id of the conversation.
        session: Option<String>,
        /// The path of the call's transcript.
        transcript: Option<String>,
    },
    /// A tool call of an agent that must leave a record of its commands.
    CommandRun {
        tool: String,
        detail: String,
    },
    GateStarted {
        gate: String,
        entry: Option<String>,
        #[serde(default)]
        command: String,
    },
    GateFinished {
        gate: String,
        entry: Option<String>,
        passed: bool,
        advisory: bool,
        seconds: f64,
        /// The end of the output of a gate that failed.
        output: Option<String>,
        #[serde(default)]
        subject: GateSubject,
        #[serde(default)]
        command: String,
        /// There is none when a signal or a time limit ended it.
        exit_code: Option<i32>,
    },
    GateFlaky {
        gate: String,
        entry: Option<String>,
    },
    Verdict {
        role: Role,
        passed: bool,
        summary: String,
        details: Vec<String>,
    },
    Committed {
        commit: String,
        subject: String,
        /// There is none unless the commit is verified and proof is on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        proof: Option<Proof>,
        /// What the agents said that they assumed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        assumed: Vec<String>,
    },
    TaskDone {
        tasks_done: u64,
        /// Without verification, an agent may have committed some of the work itself. These are oldest first.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        agent_commits: Vec<String>,
    },
    /// A task of `walk` or `goal` waits for an answer, and the run ends with the same reason.
    TaskStopped {
        reason: String,
        /// The ref of its parked work.
        draft: Option<String>,
    },
    TaskBlocked {
        reason: String,
        /// This is true when the loop gave up, and false when an agent reported a blocker.
        given_up: bool,
        recover: Option<String>,
    },
    Parked {
        reference: String,
        recover: String,
    },
    Waiting {
        until: Timestamp,
        reason: String,
        /// This is false for back-off and for the pauses that a workflow plans.
        limit: bool,
    },
    /// A worker takes part in a wait that another has announced.
    WaitJoined {
        until: Timestamp,
        reason: String,
    },
    WaitEnded,
    Failover {
        from: EngineKind,
        to: EngineKind,
        reason: String,
    },
    Paused,
    Resumed,
    /// A line that is shown even when a workflow keeps the console quiet.
    Milestone {
        text: String,
    },
    Info {
        text: String,
    },
    Warning {
        text: String,
    },
    /// Live output of an agent or a command. It is logged, but not journalled.
    Output {
        kind: OutputKind,
        text: String,
    },
    RunFinished(Box<Ending>),
    /// A later release wrote this event, and this one does not know it.
    #[serde(other)]
    Unknown,
}

impl Event {
    /// What a reviewer has noted on work that it let through.
    pub fn reviewer_notes(&self) -> &[String] {
        match self {
            Self::Verdict { role: Role::Reviewer, passed: true, details, .. } => details,
            _ => &[],
        }
    }
}

/// Which tree a gate ran on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateSubject {
    /// The work in hand.
    #[default]
    Task,
    /// The branch without that work.
    Parent,
    /// A commit of this run, in the closing check.
    Final,
    /// The work's code with the parent's tests.
    EarlierTests,
    /// The parent's code with the work's tests. A failure is the hoped-for result.
    NewTests,
}

impl GateSubject {
    /// Whether the tree is a variant of the work that is gated only for evidence.
    pub fn is_variant(self) -> bool {
        matches!(self, Self::EarlierTests | Self::NewTests)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OutputKind {
    Text,
    Tool,
    Gate,
    Diagnostic,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ending {
    pub exit_code: u8,
    pub reason: String,
    pub hint: Option<String>,
    /// There is none if the run has no focus, or nobody judges it.
    pub focus: Option<FocusState>,
    /// The start of the focus, on one line.
    pub focus_text: Option<String>,
    /// Why the planner holds it to be met.
    pub focus_evidence: Option<String>,
    pub tasks_done: u64,
    /// How many of those changed nothing but the bookkeeping.
    pub tasks_unchanged: u64,
    pub grades: Grades,
    /// The loop's own branch, if it worked on one.
    pub branch: Option<String>,
    /// How that branch stands to its base.
    pub base: Option<Box<Standing>>,
    /// The command that merges it, if it has work and no pull request.
    pub merge_command: Option<String>,
    /// The address of that branch's pull request.
    pub pull_request: Option<String>,
    /// How many of its comments have led to no task.
    pub comments_left_out: u64,
    pub tasks_blocked: u64,
    pub tasks_given_up: u64,
    /// A sentence on each task that could not be started.
    pub not_started: Vec<String>,
    /// The first few blocked tasks, by names that `answer` takes.
    pub unanswered: Vec<String>,
    /// The command that answers each of those.
    pub answer_commands: Vec<String>,
    /// What agents have asked, and no later attempt has taken up.
    pub questions: Vec<Said>,
    /// What reviewers have noted on work that they approved.
    pub reviewer_notes: Vec<Said>,
    /// The first hosts that the sandbox has refused, each as `sandbox.hosts` would list it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused_hosts: Vec<String>,
    pub cost_usd: Option<f64>,
    pub calls_without_cost: u64,
    pub tokens: u64,
    /// Some call has spent more than its engine tells.
    pub is_lower_bound: bool,
    /// The windows of the subscriptions that the run has used.
    pub quota: Vec<WindowUse>,
    pub seconds: f64,
    /// The commits of this run, as a git range.
    pub range: Option<String>,
    /// A workflow's own closing lines, shown in place of the usual summary.
    pub closing: Vec<String>,
}

/// An agent's words about a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Said {
    pub task: String,
    pub text: String,
}
