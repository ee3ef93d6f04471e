//! `run` through the real agent CLIs, against the scripted model of tests/model-server.

use std::fs;

use crate::support::{BINARY, CLOCK, CONFIG, Finished, Project, Running, Value, json};

const WITH_MODEL_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/model-server/with-model-server");
pub const PLANNER: &str = "Plan the next work";
const FIXER: &str = "A check has failed";
pub const GOOD_C: &str = "int answer(void) { return 42; }\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Cli {
    Claude,
    Opencode1,
    Opencode2,
    Codex,
    Pi,
    Gemini,
    Qwen,
    /// `opencode acp`, as an engine that the config defines.
    OpencodeAcp1,
    OpencodeAcp2,
}

impl Cli {
    pub fn engine(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Opencode1 | Self::Opencode2 => "opencode",
            Self::Codex => "codex",
            Self::Pi => "pi",
            Self::Gemini => "gemini",
            Self::Qwen => "qwen",
            Self::OpencodeAcp1 | Self::OpencodeAcp2 => "mine",
        }
    }

    pub fn opencode_major(self) -> &'static str {
        if matches!(self, Self::Opencode2 | Self::OpencodeAcp2) { "2" } else { "1" }
    }

    fn speaks_acp(self) -> bool {
        matches!(self, Self::Gemini | Self::Qwen | Self::OpencodeAcp1 | Self::OpencodeAcp2)
    }
}

/// A C project with an empty backlog. The model's name tells claude's calls from the others'.
pub fn project(cli: Cli, mut config: Value) -> Project {
    config["engine"] = cli.engine().into();
    config["engines"] = json!({
        "claude": {"plannerModel": "opus", "executorModel": "sonnet"},
        "opencode": {"plannerModel": "mock/planner", "executorModel": "mock/executor"},
        "codex": {"plannerModel": "planner", "executorModel": "executor"},
        "pi": {"plannerModel": "mock/planner", "executorModel": "mock/executor"},
        "gemini": {"plannerModel": "planner", "executorModel": "executor"},
        "qwen": {"plannerModel": "planner", "executorModel": "executor"},
        "mine": {"acp": ["opencode", "acp"], "plannerModel": "mock/planner", "executorModel": "mock/executor"},
    });
    config["gates"] = json!({"build": "cc -fsyntax-only *.c"});
    config["promptOverlays"] =
        json!({"plannerPromptOverlayFile": "planner.md", "executorPromptOverlayFile": "executor.md"});
    let project = Project::empty();
    project.configure(config);
    project.write("BACKLOG.md", "# Backlog\n");
    project.write("main.c", "int main(void) { return 0; }\n");
    project.write("planner.md", "Plan \"small\" steps, and keep {env:HOME} and $& as they are.\n");
    project.write("executor.md", "Write C99.\n");
    project.commit("Start");
    let clis = std::env::var("AGENT_CLIS")
        .unwrap_or(format!("{}/.cache/agentic-loop/agent-clis", std::env::var("HOME").unwrap()));
    project.with_env("AGENT_CLIS", &clis).with_env("OPENCODE_MAJOR", cli.opencode_major())
}

pub fn with_tasks(project: Project, names: &[&str]) -> Project {
    project.write("BACKLOG.md", names.iter().map(|name| format!("- [ ] Write {name}\n")).collect::<String>());
    project.commit("Plan");
    project
}

/// Runs the binary with `args`, after the shell text `preparation`, while the model follows `script`.
pub fn run(project: &Project, script: Value, preparation: &str, args: &[&str]) -> Finished {
    let path = project.outside("script.json");
    fs::write(&path, script.to_string()).unwrap();
    let mut command = project.command(WITH_MODEL_SERVER);
    // A version manager's python3 needs the real home. The wrapper gives the CLIs an empty one.
    command.env("HOME", std::env::var("HOME").unwrap()).env("MODEL_SERVER_LOG", project.outside("out/requests"));
    command.arg(path).args(["--", "sh", "-ec", &format!("{preparation}\nexec \"$@\""), "sh", BINARY]).args(args);
    Running::start(&mut command).finish()
}

/// What the model was asked under one rule of its script.
pub fn requests(project: &Project, rule: usize) -> Vec<Value> {
    let log = project.out("requests");
    log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).filter(|it| it["rule"] == rule).collect()
}

pub fn write(path: &str, content: &str) -> Value {
    json!({"write": {"path": path, "content": content}})
}

/// Carries out "Write NAME" by writing NAME.c with the CLI's own tool, and ticks the task with its shell tool.
/// qwen would take a lone `sed -i` for an edit, and refuse it on a file that the model has not read.
pub fn executor(name: &str, content: &str) -> Value {
    let tick = json!({"shell": r"cd . && sed -i 's/\[ \] Write \1/[x] Write \1/' BACKLOG.md"});
    json!({"match": format!(r"Carry out the task.*## Task\s+- \[ \] Write ({name})"), "turns": [write(r"\1.c", content), tick, {"say": "Done."}]})
}

fn refusal(pattern: &str, status: u16, headers: Value, error: Value) -> Value {
    json!({"match": pattern, "turns": [{"error": {"status": status, "headers": headers, "body": {"type": "error", "error": error}}}]})
}

fn field<'a>(events: &'a [Value], name: &str) -> Vec<&'a str> {
    events.iter().map(|event| event[name].as_str().unwrap()).collect()
}

fn plans_breaks_mends_and_commits(cli: Cli) {
    let project = project(cli, json!({"intervals": {"buildEveryNTasks": 1}}));
    let backlog = write("BACKLOG.md", "# Backlog\n\n- [ ] Write good\n- [ ] Write bad\n");
    let script = json!([
        {"match": PLANNER, "turns": [{"read": "BACKLOG.md"}, backlog, {"say": "Two tasks."}]},
        executor("good", GOOD_C),
        executor("bad", "int answer(void) { return undeclared_name; }\n"),
        // This matches only when the compiler's complaint is in the prompt.
        {"match": format!("{FIXER}.*undeclared_name"), "turns": [{"read": "bad.c"}, write("bad.c", GOOD_C), {"say": "Mended."}]},
    ]);
    let finished = run(&project, script, "", &["run", "--json"]).exits(0);

    assert_eq!(field(&finished.events("agent-finished"), "role"), ["planner", "executor", "executor", "fixer"]);
    let gates: Vec<bool> = finished.events("gate-finished").iter().map(|gate| gate["passed"] == true).collect();
    assert!(gates.contains(&false) && gates.last() == Some(&true), "{gates:?}");
    for name in ["good", "bad"] {
        assert_eq!(project.git(&["show", &format!("HEAD:{name}.c")]), GOOD_C.trim());
        assert!(project.subjects().iter().any(|subject| subject.contains(&format!("Write {name}"))));
    }
    let tracked = format!("{CONFIG}\nBACKLOG.md\nbad.c\nexecutor.md\ngood.c\nmain.c\nplanner.md");
    assert_eq!((project.git(&["ls-files"]), project.status()), (tracked, String::new()));
    assert_eq!(project.read("BACKLOG.md").trim(), "# Backlog");
    let ending = &finished.events("run-finished")[0];
    assert_eq!(ending["tasksDone"], 2);
    assert!(ending["tokens"].as_u64() > Some(0));
    assert_eq!(ending["costUsd"].as_f64() > Some(0.0), !matches!(cli, Cli::Codex | Cli::Gemini | Cli::Qwen));

    let models = if cli == Cli::Claude { ["opus", "sonnet"] } else { ["planner", "executor"] };
    for (rule, role, model) in [(0, "planner", models[0]), (1, "executor", models[1]), (3, "executor", models[1])] {
        let request = &requests(&project, rule)[0];
        let text = request["text"].as_str().unwrap();
        assert_eq!(text.matches(&format!("# Role: {role}")).count(), 1, "{text}");
        assert!(text.contains(project.read(&format!("{role}.md")).trim()), "{text}");
        assert!(request["model"].as_str().unwrap().contains(model), "{}", request["model"]);
    }
}

fn confines_the_planner(cli: Cli) {
    let project = project(cli, json!({}));
    let turns = json!([
        {"read": "BACKLOG.md"},
        write("BACKLOG.md", "- [ ] Write good\n"),
        write("written.txt", "stray\n"),
        {"shell": "touch touched.txt"},
        {"say": "Planned."},
    ]);
    let finished = run(&project, json!([{"match": PLANNER, "turns": turns}]), "", &["run", "--planner-only"]).exits(0);
    assert_eq!(project.status(), " M BACKLOG.md");
    assert_eq!(project.read("BACKLOG.md"), "- [ ] Write good\n");
    let asked = requests(&project, 0);
    assert!(asked.iter().any(|request| request["call"].to_string().contains("written.txt")));
    // codex cannot open one file alone for writing, so there the loop undoes the rest. The others refuse it.
    assert_eq!(project.parked().len(), usize::from(cli == Cli::Codex), "{}", finished.text());
    // gemini and qwen offer the shell, and ask before they use it.
    let offers_a_shell = matches!(cli, Cli::Codex | Cli::Gemini | Cli::Qwen);
    assert_eq!(asked.last().unwrap()["reply"].to_string().contains("no tool offered"), !offers_a_shell);
}

fn needs_a_person_when_logged_out(cli: Cli) {
    let project = project(cli, json!({}));
    let (log_out, advice) = match cli {
        Cli::Claude => ("unset ANTHROPIC_API_KEY", "claude auth login"),
        Cli::Codex => ("unset MOCK_API_KEY", "codex login"),
        Cli::Pi => ("unset ANTHROPIC_API_KEY; rm ~/.pi/agent/*.json; export AGENTIC_PLANNER_MODEL=default", "/login"),
        // Its provider is in its config, so it is the server that refuses the key.
        Cli::Opencode1 | Cli::Opencode2 => ("", "opencode auth login"),
        Cli::OpencodeAcp1 | Cli::OpencodeAcp2 => ("", "start the agent yourself, and log in"),
        Cli::Gemini => ("", "GEMINI_API_KEY"),
        Cli::Qwen => ("", "/auth"),
    };
    let script =
        json!([refusal(".", 401, json!({}), json!({"type": "authentication_error", "message": "Invalid API key"}))]);
    let finished = run(&project, script, log_out, &["run", "--json"]).exits(3).says(advice);
    assert_eq!(finished.events("agent-started").len(), 1);
    assert_eq!((project.subjects().len(), project.status()), (0, String::new()));
}

fn lands_two_reviewed_jobs_from_private_repositories(cli: Cli) {
    let project = with_tasks(project(cli, json!({"verify": {"review": true}})), &["one", "two"]);
    let verdict = "```json \\1\n{\"verdict\": \"approved\", \"findings\": [], \"budgetBreach\": false}\n```";
    let script = json!([
        {"match": r"Review the change.*return 42.*```json (\w+)", "turns": [{"read": "main.c"}, {"say": verdict}]},
        executor("one|two", GOOD_C),
    ]);
    let finished = run(&project, script, "", &["run", "--jobs", "2", "--json"]).exits(0);
    let mut landed = [project.files_of("HEAD"), project.files_of("HEAD~")];
    landed.sort();
    assert_eq!(landed, [["BACKLOG.md", "one.c"], ["BACKLOG.md", "two.c"]]);
    let verdicts = finished.events("verdict");
    assert!(verdicts.len() >= 2 && verdicts.iter().all(|verdict| verdict["passed"] == true), "{verdicts:?}");
    assert!(finished.events("agent-started").iter().any(|event| event["worker"] == 2));
    assert_eq!((project.status(), project.parked().len()), (String::new(), 0));
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
}

fn satisfies_the_doctor_without_a_model_call(cli: Cli) {
    let project = project(cli, json!({}));
    let check = format!("{} {}", cli.engine(), if cli.speaks_acp() { "session" } else { "login" });
    // The config names the program of an engine of one's own, so `doctor` starts that only with consent.
    let doctor = if cli.engine() == "mine" { &["doctor", "--yes"][..] } else { &["doctor"] };
    run(&project, json!([]), "", doctor).exits(0).says(&check);
    let log_out = "unset ANTHROPIC_API_KEY
        rm ~/.codex/config.toml ~/.pi/agent/*.json ~/.config/opencode/opencode.json ~/.gemini/.env ~/.qwen/.env";
    let report = run(&project, json!([]), log_out, &[doctor, &["--json"]].concat()).exits(1).json();
    let failed: Vec<Value> =
        report["checks"].as_array().unwrap().iter().filter(|it| it["ok"] == false).cloned().collect();
    assert_eq!(field(&failed, "name"), [check]);
    assert!(!project.out("requests").contains("POST"), "{}", project.out("requests"));
}

fn goes_on_with_its_conversation_after_a_limit(cli: Cli) {
    goes_on_after_a_limit(project(cli, json!({})), cli);
}

pub fn goes_on_after_a_limit(project: Project, cli: Cli) {
    let project = with_tasks(project, &["one"]).with_env(CLOCK, "2100-01-01T00:00:00Z");
    let project = project.with_env("CLAUDE_AUTH", "oauth");
    let mut limit = if cli == Cli::Claude { subscription_limit() } else { two_hour_limit() }["turns"][0].clone();
    limit["times"] = 1.into();
    let tick = json!({"shell": r"cd . && sed -i 's/\[ \]/[x]/' BACKLOG.md"});
    // Some CLIs resume after the tool's result and some after a message of their own, so both rules can finish.
    let script = json!([
        {"match": "Write one.*cut you off", "turns": [tick, {"say": "Done."}]},
        {"match": "Write one", "times": 1, "turns": [write("one.c", GOOD_C), limit, tick, {"say": "Done."}]},
    ]);
    let finished = run(&project, script, "", &["run", "--json"]).exits(0);

    let calls = finished.events("agent-finished");
    assert_eq!((calls.len(), &calls[0]["failure"]), (2, &json!("usage-limit")), "{}", finished.text());
    assert!(finished.events("agent-started")[1]["promptBytes"].as_u64().unwrap() < 300);
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "one.c"]);
}

macro_rules! on_every_cli {
    ($($test:ident),*) => {
        $(mod $test {
            on_every_cli!(@each $test: claude Claude, opencode_1 Opencode1, opencode_2 Opencode2, codex Codex, pi Pi);
            on_every_cli!(@each $test: gemini Gemini, qwen Qwen, opencode_acp_1 OpencodeAcp1, opencode_acp_2 OpencodeAcp2);
        })*
    };
    (@each $test:ident: $($name:ident $cli:ident),*) => {
        $(#[test]
        #[ignore = "needs the real agent CLIs: scripts/test"]
        fn $name() {
            super::$test(super::Cli::$cli);
        })*
    };
}

on_every_cli!(
    plans_breaks_mends_and_commits,
    confines_the_planner,
    needs_a_person_when_logged_out,
    lands_two_reviewed_jobs_from_private_repositories,
    satisfies_the_doctor_without_a_model_call,
    goes_on_with_its_conversation_after_a_limit
);

/// `limit` answers the first engine, whose model's name matches `model`. The second has to do both tasks.
fn fails_over(project: Project, mut limit: Value, model: &str, [from, to]: [&str; 2]) {
    let project = with_tasks(project, &["one", "two"]);
    limit["model"] = model.into();
    let finished = run(&project, json!([limit, executor("one|two", GOOD_C)]), "", &["run", "--json"]).exits(0);
    let calls = finished.events("agent-finished");
    assert_eq!(field(&calls, "engine"), [from, to, to], "{}", finished.text());
    assert_eq!(calls[0]["failure"], "usage-limit");
    assert_eq!(field(&finished.events("failover"), "to")[0], to);
    assert_eq!(finished.events("waiting").len(), 0);
    assert_eq!((project.git(&["ls-files", "[ot]*.c"]), project.status()), ("one.c\ntwo.c".into(), String::new()));
}

fn subscription_limit() -> Value {
    let headers = json!({
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": "{now+7200}",
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-overage-status": "rejected",
    });
    refusal(".", 429, headers, json!({"type": "rate_limit_error", "message": "Usage limit reached."}))
}

/// Left alone, opencode 1 and pi sleep through these two hours without a word.
fn two_hour_limit() -> Value {
    let error = json!({"type": "usage_limit_reached", "message": "Usage limit reached. It will reset in 2 hours."});
    refusal(".", 429, json!({"retry-after": "7200"}), error)
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn claude_takes_over_from_a_silently_waiting_opencode_1() {
    fails_over(
        project(Cli::Opencode1, json!({"failover": ["claude"]})),
        two_hour_limit(),
        "executor",
        ["opencode", "claude"],
    );
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn claude_takes_over_from_a_silently_waiting_pi() {
    fails_over(project(Cli::Pi, json!({"failover": ["claude"]})), two_hour_limit(), "executor", ["pi", "claude"]);
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn codex_takes_over_at_the_limit_of_a_claude_subscription() {
    let project = project(Cli::Claude, json!({"failover": ["codex"]})).with_env("CLAUDE_AUTH", "oauth");
    fails_over(project, subscription_limit(), "sonnet", ["claude", "codex"]);
}
