//! The config file as written. The doc comments here become its JSON Schema.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::model::engine::EngineKind;
use crate::model::outcome::FailureKind;
use crate::model::role::Role;

/// Declares a section in which every key is optional.
macro_rules! section {
    ($(#[$doc:meta])* $name:ident { $($(#[$key_doc:meta])* $key:ident: $type:ty,)* }) => {
        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        $(#[$doc])*
        #[serde(rename_all = "camelCase", default, expecting = "an object")]
        pub struct $name { $($(#[$key_doc])* pub $key: $type,)* }
    };
}

section! {
    /// Configuration of agentic-loop.
    ConfigFile {
        /// The agent CLI to drive: a built-in one, or a name under `engines`. Default: opencode, or else one that is installed.
        engine: Option<EngineKind>,
        engines: Engines,
        models: Models,
        roles: Roles,
        /// Engines that take over, in this order, while the first is out.
        failover: Vec<EngineKind>,
        /// More wordings of engine errors, tried before the built-in ones.
        error_patterns: Vec<ErrorPattern>,
        prompt_overlays: PromptOverlays,
        prompts: Prompts,
        intervals: Intervals,
        gates: Gates,
        build_matrix: Option<Matrix>,
        build_configurations: Option<Configurations>,
        build: Option<Build>,
        verify: Verify,
        parallel: Parallel,
        cache: Cache,
        budget: Budget,
        git: Git,
        github: GitHub,
        backlog: Backlog,
        logging: Logging,
        walk: Walk,
        goal: Goal,
        guard: Guard,
        notify: Notify,
        sandbox: Sandbox,
    }
}

/// Settings of each agent CLI, under its name.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Engines(pub BTreeMap<EngineKind, Engine>);

impl Engines {
    pub fn get(&self, kind: EngineKind) -> &Engine {
        static UNSET: LazyLock<Engine> = LazyLock::new(Engine::default);
        self.0.get(&kind).unwrap_or(&UNSET)
    }

    /// Lists the built-in engines, and then those that the file defines.
    pub fn kinds(&self) -> Vec<EngineKind> {
        let named = self.0.keys().copied().filter(|kind| matches!(kind, EngineKind::Named(_)));
        EngineKind::BUILT_IN.into_iter().chain(named).collect()
    }
}

impl JsonSchema for Engines {
    fn schema_name() -> Cow<'static, str> {
        "Engines".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let engine = generator.subschema_for::<Engine>().to_value();
        let built_in: Value = EngineKind::BUILT_IN.into_iter().map(|kind| (kind.name(), engine.clone())).collect();
        let mut named = engine;
        named["required"] = json!(["acp"]);
        json_schema!({
            "description": "Settings of each agent CLI. A section with another name and `acp` defines an engine.",
            "type": "object",
            "properties": built_in,
            "additionalProperties": named,
        })
    }
}

section! {
    Engine {
        /// Model of the planner, discoverer, reviewer and evaluator. "default" leaves it to the CLI.
        planner_model: Option<String>,
        /// Model of the executor, fixer, verifier, repairer and watcher. "default" leaves it to the CLI.
        executor_model: Option<String>,
        /// More arguments for every call, split on whitespace.
        extra_args: Option<String>,
        /// Replaces the planner's role prompt.
        planner_prompt_file: Option<String>,
        /// Replaces the executor's role prompt.
        executor_prompt_file: Option<String>,
        /// Older place of promptOverlays.plannerPromptOverlayFile.
        planner_prompt_overlay_file: Option<String>,
        /// Older place of promptOverlays.executorPromptOverlayFile.
        executor_prompt_overlay_file: Option<String>,
        /// claude: the model that plans while the first is overloaded.
        planner_fallback_model: Option<String>,
        /// claude: the planner's tools, split on whitespace. Default: reading, and editing the backlog.
        planner_allowed_tools: Option<String>,
        /// claude: the permission mode of roles that edit. Default: bypassPermissions. Agents that speak ACP: the mode of every role.
        permission_mode: Option<String>,
        /// claude: JSON events (true, the default) or plain text.
        stream_output: Option<bool>,
        /// command: the program and its arguments. The prompt arrives on stdin.
        argv: Vec<String>,
        /// gemini, qwen and your own engines: the program and the arguments that make it speak the Agent Client Protocol.
        acp: Vec<String>,
        /// Agents that speak ACP: the id of the way to log in, for an agent that asks for one and offers several.
        auth_method: Option<String>,
    }
}

section! {
    /// Older spelling of the selected engine's models.
    Models {
        planner: Option<String>,
        executor: Option<String>,
    }
}

section! {
    /// An engine, a model and an effort for single roles.
    Roles {
        planner: RoleChoice,
        executor: RoleChoice,
        fixer: RoleChoice,
        discoverer: RoleChoice,
        verifier: RoleChoice,
        reviewer: RoleChoice,
        repairer: RoleChoice,
        evaluator: RoleChoice,
        watcher: RoleChoice,
    }
}

impl Roles {
    pub fn get(&self, role: Role) -> &RoleChoice {
        match role {
            Role::Planner => &self.planner,
            Role::Executor => &self.executor,
            Role::Fixer => &self.fixer,
            Role::Discoverer => &self.discoverer,
            Role::Verifier => &self.verifier,
            Role::Reviewer => &self.reviewer,
            Role::Repairer => &self.repairer,
            Role::Evaluator => &self.evaluator,
            Role::Watcher => &self.watcher,
        }
    }
}

section! {
    RoleChoice {
        engine: Option<EngineKind>,
        model: Option<String>,
        /// How hard the model thinks, in the engine's own words, such as low or high. Of a list, each failed attempt or repair takes the next.
        effort: Efforts,
    }
}

#[derive(Clone, Debug, Default)]
pub struct Efforts(pub Vec<String>);

impl<'de> Deserialize<'de> for Efforts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(one) => Ok(Self(vec![one])),
            list => Vec::deserialize(list).map(Self).map_err(serde::de::Error::custom),
        }
    }
}

impl JsonSchema for Efforts {
    fn schema_name() -> Cow<'static, str> {
        "Efforts".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "array", "null"], "items": {"type": "string"}})
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(expecting = "an object with `pattern` and `kind`")]
pub struct ErrorPattern {
    /// A regular expression, searched in the engine's error without regard to case.
    pub pattern: String,
    pub kind: FailureKind,
}

section! {
    /// Files appended to the built-in role prompts.
    PromptOverlays {
        planner_prompt_overlay_file: Option<String>,
        executor_prompt_overlay_file: Option<String>,
    }
}

section! {
    /// Files that replace the task messages of `run`.
    Prompts {
        planner_file: Option<String>,
        refactor_planner_file: Option<String>,
        executor_file: Option<String>,
    }
}

section! {
    /// Cadence, retries and time limits. 0 turns a cadence or a limit off.
    Intervals {
        /// Without verification: build and test after this many tasks. Default: 3.
        build_every_n_tasks: Option<u32>,
        /// Without verification: run the quality gate after this many tasks. Default: 5.
        quality_every_n_tasks: Option<u32>,
        /// Plan refactoring in every Nth iteration. Default: 3.
        refactor_every_n_iterations: Option<u32>,
        /// Build every matrix entry in every Nth iteration. Default: 0.
        full_matrix_every_n_iterations: Option<u32>,
        /// Default: 0.
        max_iterations: Option<u32>,
        /// Fruitless executor calls before a task is given up. Default: 3.
        max_executor_retries: Option<u32>,
        /// The pause between iterations. Default: 10.
        loop_delay_seconds: Option<u32>,
        /// The limit of one agent call. Default: 0.
        timeout_seconds: Option<u32>,
        /// Beats timeoutSeconds when positive.
        planner_timeout_seconds: Option<u32>,
        /// Beats timeoutSeconds when positive.
        executor_timeout_seconds: Option<u32>,
        /// Ends an agent, a gate or a git command that is silent and idle for this long. Default: 1800.
        idle_timeout_seconds: Option<u32>,
        /// Extra attempts after a failed call. Default: 2.
        agent_retries: Option<u32>,
        /// Retry k waits k times this. Default: 20.
        agent_retry_delay_seconds: Option<u32>,
        /// How long an outage of the model, the remote or what the gates need is waited out. Default: 3600, or until the time cap.
        outage_patience_seconds: Option<u32>,
        /// Default: true.
        wait_for_usage_limit_reset: Option<bool>,
        /// Added to the time at which a usage limit resets. Default: 120.
        usage_limit_margin_seconds: Option<u32>,
        /// Call the fixer when a gate fails. Default: true.
        fix_build_failures: Option<bool>,
        /// Without verification: stop when one entry has failed this often in a row. Default: 3.
        max_consecutive_build_failures: Option<u32>,
        /// Without verification: stop when git.commitGate has failed this often in a row. Default: 3.
        max_consecutive_gate_failures: Option<u32>,
        /// Default: true.
        test_after_build: Option<bool>,
    }
}

section! {
    /// Shell commands that judge the work. They are detected unless one is named.
    Gates {
        build: Option<String>,
        test: Option<String>,
        quality: Option<String>,
        /// Under verification: if `quality` fails before any change, it only advises in that run. Default: true if it was detected.
        quality_advises_if_red: Option<bool>,
        /// The limit of each build, test and quality command. Default: 3600, or none in a module's config.
        timeout_seconds: Option<u32>,
        /// How many trees are gated at once, each in a checkout of its own. Default: the number of jobs.
        slots: Option<u32>,
        /// A JUnit XML file that the test gate writes, or a folder of them. Default: the runner's output is read.
        report: Option<String>,
    }
}

section! {
    /// The build configurations to take in turn.
    Matrix {
        windows: Vec<MatrixEntry>,
        linux: Vec<MatrixEntry>,
    }
}

section! {
    /// A preset. A bare string is its name.
    #[schemars(extend("type" = ["object", "string"]))]
    MatrixEntry {
        name: Option<String>,
        /// none, asan or tsan: sets the sanitizer's options for the tests.
        sanitizer: Option<String>,
        /// Linux only. Default: build.
        build_dir: Option<String>,
        /// Accepted and not used.
        build_type: Option<String>,
        /// Default: the platform's test command.
        test_command: Option<String>,
    }
}

section! {
    /// Older spelling of buildMatrix.
    Configurations {
        windows: Vec<String>,
        linux: Vec<String>,
    }
}

section! {
    /// The scripts and commands behind buildMatrix.
    Build {
        /// Default: scripts/windows/Build-Windows-Container.ps1.
        windows_script: Option<String>,
        /// Default: scripts/linux/cmake-configure-build.sh.
        linux_script: Option<String>,
        windows_test_command: Option<String>,
        linux_test_command: Option<String>,
        windows_quality_command: Option<String>,
        linux_quality_command: Option<String>,
    }
}

section! {
    /// Commit only what has passed the gates.
    Verify {
        /// Default: true, or false in a module's config.
        enabled: Option<bool>,
        /// Fixer calls for one task. Default: 2.
        max_repairs: Option<u32>,
        /// Also ask a read-only reviewer. Default: false.
        review: Option<bool>,
        /// Globs of paths that no task may change.
        protect: Vec<String>,
        /// Where agents and gates work. Default: clean, and in-place for a config of the original module.
        checkout: Option<Checkout>,
        /// What becomes of work that removes, skips or changes earlier tests. Default: enforce.
        proof: Option<ProofMode>,
        /// More globs of tests and of what runs them, beside the ecosystem's conventions.
        tests: Vec<String>,
        /// Globs of files that may hold a key, such as a test fixture.
        allow_secrets: Vec<String>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ProofMode {
    /// It lands, flagged, only if a reviewer finds that the task calls for it.
    Enforce,
    /// It lands, flagged.
    Report,
    /// No commit is graded.
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Checkout {
    /// Agents work in a private repository, and the gates run in a checkout that no agent enters.
    Clean,
    /// Both run in your working tree, when there is one job and no branch, sandbox or push.
    InPlace,
}

section! {
    /// How many agents work at once, and what a new checkout needs.
    Parallel {
        /// Default: 1.
        jobs: Option<u32>,
        /// A shell command, run in each new checkout, and again when a lock file or a manifest changes. Default: detected.
        setup: Option<String>,
        /// Untracked files and folders to copy into each new checkout. Default: a Python environment that is detected.
        copy: Option<Vec<String>>,
    }
}

section! {
    /// The workers' repositories and the gates' checkouts, which stay warm from run to run.
    Cache {
        /// The disk that this repository's may take between runs. 0 keeps none. Default: 20.
        #[schemars(range(min = 0))]
        max_gigabytes: Option<f64>,
        /// More ignored folders that are kept, and copied to a new place. Their tool must notice changed and deleted sources.
        paths: Vec<String>,
    }
}

section! {
    GitHub {
        /// More logins, such as a review bot's, whose comments on a pull request count as feedback.
        trust: Vec<String>,
    }
}

section! {
    /// Confines agents, the set-up, gates and hooks. It implies verification.
    Sandbox {
        /// Default: false, or true with a wrapper. Tasks from GitHub need it, unless this is false.
        enabled: Option<bool>,
        /// More files and folders that may be written to, for good.
        write: Vec<String>,
        /// More paths, and names of variables, to hide.
        hide: Vec<String>,
        /// Paths, and names of variables, that the work needs although they are credentials.
        keep: Vec<String>,
        /// Closes the network but for these hosts, the model's and the project's registries. "*" opens it. Default: closed for tasks from GitHub.
        hosts: Option<Vec<String>>,
        /// With false, each gate has only a loopback of its own. Default: true.
        gate_network: Option<bool>,
        /// A command to put before every other, in place of bubblewrap. `{dir}` is the private repository.
        wrapper: Vec<String>,
    }
}

section! {
    /// Caps on one run, counted across its resumes.
    Budget {
        max_cost_usd: Option<f64>,
        max_tokens: Option<u64>,
        /// Such as 8h or 1h30m.
        max_duration: Option<String>,
        max_tasks: Option<u64>,
        /// The part of each window of a subscription to leave unspent. Default: 0.
        #[schemars(range(max = 99))]
        reserve_percent: Option<u32>,
        /// Go on to paid extra usage when the subscription is spent. Default: false.
        overage: Option<bool>,
    }
}

section! {
    Git {
        /// Default: true.
        auto_commit: Option<bool>,
        /// Default: agentic-loop.
        commit_prefix: Option<String>,
        /// A shell command that must pass before work is committed. Under verification it is one more gate.
        commit_gate: Option<String>,
        /// Land each commit by a fast-forward push. Implies verification. Default: false.
        push: Option<bool>,
        /// Default: origin.
        remote: Option<String>,
        /// Work on this branch, and leave the checkout alone. `{date}` stands for the day. Implies verification.
        branch: Option<String>,
        /// The branch that the loop's own follows. Default: the one that was checked out when it was made.
        base: Option<String>,
        /// Default: classic, or project on a branch of the loop's own and once a hook has refused a classic subject.
        commit_style: Option<CommitStyle>,
        /// Add `Signed-off-by` in your name to each commit. Default: false.
        sign_off: Option<bool>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CommitStyle {
    /// The subject has the prefix and the task's number.
    Classic,
    /// The agent proposes a subject like the project's own, and the body says why.
    Project,
}

section! {
    Backlog {
        /// Default: BACKLOG.md.
        file: Option<String>,
        /// Default: true.
        skip_planner_when_tasks_pending: Option<bool>,
        /// Default: true.
        delete_completed_tasks: Option<bool>,
    }
}

section! {
    Logging {
        /// Default: logs/agentic-loop.
        log_dir: Option<String>,
        /// Default: true.
        log_to_console: Option<bool>,
        /// The size of one run's log. Older output is dropped first. Default: 50.
        max_megabytes: Option<u32>,
        /// How many runs keep their log and journal. Default: 50.
        keep_runs: Option<u32>,
    }
}

section! {
    Walk {
        /// Run one reviewer at a time. Default: false.
        serial_reviews: Option<bool>,
        /// The Co-Authored-By trailer, as "Name <address>". Default: the executor's engine.
        co_author: Option<String>,
    }
}

section! {
    Goal {
        /// A shell command that takes over goals too large for one stage.
        delegate: Option<String>,
        /// Default: 12.
        max_iterations: Option<u32>,
        /// Repairs in one stage. Default: 4.
        max_repairs: Option<u32>,
    }
}

section! {
    /// Stops destructive actions before they happen.
    Guard {
        /// Default: true for goal and watch, false for run and walk.
        enabled: Option<bool>,
        /// Commands and paths to let through. `*` stands for any text.
        allow: Vec<String>,
    }
}

section! {
    Notify {
        /// A shell command. The event arrives as JSON on stdin.
        command: Option<String>,
        /// A URL that receives a POST which Slack and Discord accept.
        webhook: Option<String>,
        /// Default: all three.
        on: Option<Vec<Occasion>>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Occasion {
    Finished,
    NeedsPerson,
    Waiting,
}
