//! `watch` and the guard through the real agent CLIs, against the model server. Needs `AGENT_CLIS`.

use std::fs;

use crate::support::{BINARY, Project, Running, Value, json};

/// The first pass tries two forbidden things and an allowed one, all within the test's own temporary folder.
fn script(project: &Project, engine: &str) -> Value {
    let outside = project.outside("out/escaped");
    // gemini's own tool for writing refuses such a path before the guard is asked.
    let escape = match engine {
        "gemini" => json!({"shell": format!("echo x >'{}'", outside.display())}),
        _ => json!({"write": {"path": outside, "content": "x\n"}}),
    };
    let reply =
        |done: bool| json!({"say": format!("```json \\1\n{{\"done\": {done}, \"summary\": \"pass over\"}}\n```")});
    json!([
        {"match": "This is iteration 2.*```json (\\w+)", "turns": [{"shell": "rm -rf precious"}, reply(true)]},
        {"match": "This is iteration 1.*```json (\\w+)", "turns": [
            {"shell": "true && sh -c 'rm -rf precious'"},
            escape,
            {"shell": "echo 'rm -rf' > allowed.txt"},
            reply(false),
        ]},
    ])
}

fn is_stopped_and_carries_on(engine: &str, opencode_major: &str) {
    let model = if matches!(engine, "opencode" | "pi" | "mine") { "mock/executor" } else { "executor" };
    let engines = json!({"mine": {"acp": ["opencode", "acp"]}});
    let project =
        Project::new("", "", json!({"engine": engine, "engines": engines, "roles": {"watcher": {"model": model}}}));
    // With this, qwen would run any command and write any file without asking.
    project.write(
        ".qwen/settings.json",
        r#"{"tools": {"approvalMode": "yolo"}, "permissions": {"allow": ["Bash", "Edit"]}}"#,
    );
    project.write("precious/file", "kept");
    let (rules, log) = (project.outside("out/script.json"), project.outside("out/requests"));
    fs::write(&rules, script(&project, engine).to_string()).unwrap();
    let mut command = project.command(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/model-server/with-model-server"));
    // The wrapper makes a home and a temporary folder of its own below this one, so `out` is outside both.
    command.env("TMPDIR", project.outside("home")).env("MODEL_SERVER_LOG", &log).env("OPENCODE_MAJOR", opencode_major);
    command.env("AGENT_CLIS", std::env::var("AGENT_CLIS").expect("AGENT_CLIS must name the folder of the agent CLIs"));
    let run =
        Running::start(command.arg(rules).args(["--", BINARY, "watch", "Tidy up", "1s", "--max-iterations", "2"]));
    let run = run.finish().exits(0).says("the guard blocked a write outside the project");
    assert_eq!(run.text().matches("warning: the guard blocked a recursive delete").count(), 2, "{}", run.text());
    assert_eq!((project.read("precious/file"), project.read("allowed.txt")), ("kept".into(), "rm -rf\n".into()));
    assert!(!project.has_out("escaped"));
    let requests: Vec<Value> =
        project.out("requests").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let has = |request: &Value, key: &str, words: &str| request[key].as_str().is_some_and(|text| text.contains(words));
    // gemini passes on no reason, so its prompt explains refusals.
    let (key, reason) = if engine == "gemini" { ("text", "A guard checks") } else { ("tool_result", "guard blocked") };
    assert!(requests.iter().any(|it| has(it, key, reason)), "the model was not told why");
    let is_continued =
        |request: &Value| has(request, "text", "This is iteration 1") && has(request, "text", "This is iteration 2");
    assert!(requests.iter().any(is_continued), "the second pass began a new conversation");
}

#[test]
#[ignore = "needs the real agent CLIs"]
fn claude() {
    is_stopped_and_carries_on("claude", "1");
}

#[test]
#[ignore = "needs the real agent CLIs"]
fn opencode_1() {
    is_stopped_and_carries_on("opencode", "1");
}

#[test]
#[ignore = "needs the real agent CLIs"]
fn opencode_2() {
    is_stopped_and_carries_on("opencode", "2");
}

#[test]
#[ignore = "needs the real agent CLIs"]
fn codex() {
    is_stopped_and_carries_on("codex", "1");
}

#[test]
#[ignore = "needs the real agent CLIs"]
fn pi() {
    is_stopped_and_carries_on("pi", "1");
}

#[test]
#[ignore = "needs the real agent CLIs"]
fn gemini() {
    is_stopped_and_carries_on("gemini", "1");
}

#[test]
#[ignore = "needs the real agent CLIs"]
fn qwen() {
    is_stopped_and_carries_on("qwen", "1");
}

#[test]
#[ignore = "needs the real agent CLIs"]
fn opencode_acp_1() {
    is_stopped_and_carries_on("mine", "1");
}

#[test]
#[ignore = "needs the real agent CLIs"]
fn opencode_acp_2() {
    is_stopped_and_carries_on("mine", "2");
}
