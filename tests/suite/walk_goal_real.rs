//! `walk` and `goal` through real agent CLIs, against the scripted model of tests/model-server.

use crate::goal::with_roles;
use crate::support::{BINARY, Finished, Project, Running, Value, json};
use crate::walk::{task, with_plan};

fn answers(role: &str, before: &[Value], block: Value) -> Value {
    let turns = [before, &[json!({"say": format!("```json \\1\n{block}\n```")})]].concat();
    json!({"match": format!(r"You are the {role}.*```json (\w+)"), "turns": turns})
}

/// The first attempt is wrong, and the model's verifier passes it all the same.
fn through_the_model_server(project: &Project, args: &[&str]) -> Finished {
    let step = json!({
        "action": "Write it", "scope": ["greeting.txt"], "preconditions": "none", "expected": "a file", "validation": "read it",
        "rollback": "delete it", "risk": "low", "agent": "executor", "optional": false,
    });
    let writes = |text: &str| json!([{"shell": format!("echo {text} > greeting.txt")}, {"say": "Written."}]);
    let script = json!([
        {"match": "You are the discoverer", "turns": [{"say": "There is no greeting."}]},
        answers("planner", &[], json!({"criteria": ["It greets"], "stop": "it greets", "steps": [step]})),
        answers("verifier", &[json!({"shell": "sed s/^/seen-/ greeting.txt"})], json!({"criteria": [{"id": 1, "result": "PASS", "evidence": "read"}]})),
        answers("reviewer", &[], json!({"verdict": "approved", "findings": []})),
        {"match": "the test gate fails", "turns": writes("hello")},
        {"match": "You are the (implementer|executor)", "turns": writes("helo")},
    ]);
    std::fs::write(project.outside("out/script.json"), script.to_string()).unwrap();
    let mut command = project.command(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/model-server/with-model-server"));
    command.env("AGENT_CLIS", std::env::var("AGENT_CLIS").expect("AGENT_CLIS must name the folder of the agent CLIs"));
    command.env("MODEL_SERVER_LOG", project.outside("out/requests"));
    // The wrapper's home folder has no git identity.
    project.git(&["config", "user.name", "Test"]);
    project.git(&["config", "user.email", "test@example.com"]);
    let run = Running::start(command.arg(project.outside("out/script.json")).args(["--", BINARY]).args(args))
        .finish()
        .exits(0);
    assert_eq!(
        (project.subjects().len(), project.read("greeting.txt"), project.status()),
        (1, "hello\n".into(), String::new())
    );
    assert!(project.out("requests").contains("seen-hello"), "the verifier had no shell");
    run
}

fn config(engine: &str) -> Value {
    let model = if matches!(engine, "opencode" | "pi") { "mock/model" } else { "model" };
    let gates = json!({"test": "test ! -e greeting.txt || grep -x hello greeting.txt"});
    json!({"engine": engine, "engines": {engine: {"plannerModel": model, "executorModel": model}}, "gates": gates})
}

#[test]
#[ignore = "needs the real agent CLIs"]
fn walk() {
    for engine in ["claude", "pi"] {
        through_the_model_server(&with_plan(&task(1, ""), "", config(engine)), &["walk"]).says("TASK-001 done");
    }
}

#[test]
#[ignore = "needs the real agent CLIs"]
fn goal() {
    for engine in ["claude", "pi"] {
        let run = through_the_model_server(&with_roles("", config(engine)), &["goal", "Greet", "--json"]);
        let commands: Vec<Value> = run.events("command-run").iter().map(|event| event["detail"].clone()).collect();
        assert_eq!(commands, ["echo helo > greeting.txt", "echo hello > greeting.txt"]);
    }
}
