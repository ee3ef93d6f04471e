//! Engines that the config defines, with a scripted agent that speaks the Agent Client Protocol, well or badly.

use std::fs;

use crate::support::{CLOCK, Project, Value, json, tasks};

/// One task, and the engine `mine`. `behaviour` is Python that changes support/acp_agent.py.
fn project(behaviour: &str, mut config: Value) -> Project {
    if config["engine"].is_null() {
        config["engine"] = "mine".into();
    }
    config["engines"]["mine"]["acp"] = json!(["my-agent", "--acp"]);
    let project = Project::new(&tasks(1), "finish", config);
    let script = format!("{}\n{behaviour}\nserve()\n", include_str!("support/acp_agent.py"));
    fs::write(project.outside("out/agent.py"), script).unwrap();
    project.use_system_python();
    project.program("my-agent", r#"exec python3 "$OUT/agent.py""#);
    project
}

fn received(project: &Project) -> Vec<Value> {
    project.out("received").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn methods(project: &Project) -> Vec<String> {
    received(project).iter().filter_map(|message| Some(message["method"].as_str()?.to_owned())).collect()
}

fn no_retries() -> Value {
    json!({"intervals": {"agentRetries": 0, "idleTimeoutSeconds": 3}})
}

#[test]
fn lands_a_task_and_counts_what_the_agent_reports() {
    let behaviour = r#"
def on_prompt(text):
    shell("expr 6000 + 789")
    finish()
    update("usage_update", used=10, size=100, cost={"amount": 0.25, "currency": "USD"})
    return {"stopReason": "end_turn", "usage": {"totalTokens": 70, "inputTokens": 60, "outputTokens": 10}}"#;
    let project = project(behaviour, json!({}));
    let run = project.run(&["run", "--json"]).exits(0);
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "work.txt"]);
    let call = &run.events("agent-finished")[0];
    assert_eq!([&call["engine"], &call["message"]], ["mine", "Done."]);
    assert_eq!((&call["tokens"], &call["costUsd"]), (&json!(70), &json!(0.25)));
    let transcript = fs::read_to_string(call["transcript"].as_str().unwrap()).unwrap();
    assert!(transcript.contains("expr 6000 + 789") && transcript.contains("6789"), "{transcript}");
    assert_eq!(methods(&project), ["initialize", "session/new", "session/prompt"]);
    let messages = received(&project);
    let offered = &messages[0]["params"]["clientCapabilities"];
    assert_eq!([&offered["fs"]["readTextFile"], &offered["fs"]["writeTextFile"], &offered["terminal"]], [false; 3]);
    let prompt = messages[2]["params"]["prompt"][0]["text"].as_str().unwrap();
    assert!(prompt.contains("# Role: executor") && prompt.contains("Task 1"), "{prompt}");
}

#[test]
fn takes_over_in_a_failover_and_serves_one_role() {
    let failover = project("", json!({"engine": "command", "failover": ["mine"]}));
    failover.agent("agent", "echo 'Usage limit reached' >&2; exit 1");
    let role = project("", json!({"engine": "command", "roles": {"executor": {"engine": "Mine"}}}));
    for project in [failover, role] {
        let run = project.run(&["run", "--json"]).exits(0);
        assert_eq!(run.events("agent-finished").last().unwrap()["engine"], "mine");
        assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "work.txt"]);
    }
}

#[test]
fn garbage_is_passed_over_and_every_request_gets_an_answer() {
    let behaviour = r#"
print("Welcome!", flush=True)
def on_prompt(text):
    os.write(1, b'\xff\xfe\n{"half": \n[1, 2]\n{}\n\n')
    send(id=99, result={"stopReason": "refusal"})
    update("something_new")
    send(method="_vendor/news")
    request("fs/write_text_file", path=str(OUT / "written"), content="x")
    request("terminal/create", command="touch", args=[str(OUT / "written")])
    request("session/request_permission", toolCall=7)
    request("session/request_permission", toolCall={"toolCallId": "1", "title": "x" * 3_000_000}, options=OPTIONS)
    finish()"#;
    let project = project(behaviour, no_retries());
    project.run(&["run"]).exits(0);
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "work.txt"]);
    let codes: Vec<i64> = received(&project).iter().filter_map(|message| message["error"]["code"].as_i64()).collect();
    assert_eq!(codes, [-32601, -32601, -32602, -32600]);
    assert!(!project.has_out("written"));
}

#[test]
fn an_agent_that_breaks_off_or_breaks_the_protocol_fails_its_call() {
    let cases = [
        ("sys.exit('unknown option --acp')", "misconfigured", "unknown option --acp"),
        ("def on_initialize(): return {'protocolVersion': 9}", "misconfigured", "speaks version 9"),
        ("def on_initialize(): hang()", "not-started", "did not answer `initialize`"),
        ("def on_session(): return {}", "not-started", "answer to session/new breaks the protocol"),
        ("sys.exit('cannot read my settings')", "not-started", "cannot read my settings"),
        ("def on_session(): raise Refusal(-32000, 'Who are you?')", "auth", "Who are you?"),
        ("def on_prompt(text): say('Usage limit reached'); sys.exit()", "unknown", "exited with status 0"),
        ("def on_prompt(text): return {'stopReason': 'max_tokens'}", "truncated", "output limit"),
        ("def on_prompt(text): hang()", "timed-out", "silent and idle"),
    ];
    for (behaviour, kind, words) in cases {
        let project = project(behaviour, no_retries());
        let run = project.run(&["run", "--json"]);
        let call = &run.events("agent-finished")[0];
        assert_eq!(call["failure"], kind, "{behaviour}: {call}");
        assert!(call["message"].as_str().unwrap().contains(words), "{behaviour}: {call}");
        assert!(!project.read("BACKLOG.md").contains("[x]") && project.read("BACKLOG.md").contains("Task 1"));
        assert_eq!(project.processes().len(), 0, "{behaviour}");
    }
}

#[test]
fn a_call_is_cancelled_before_any_signal_and_a_late_reply_does_not_count() {
    let behaviour = r#"
def on_prompt(text):
    (OUT / "hanging").touch()
    receive()
    shell("touch late.txt")
    return {"stopReason": "end_turn"}"#;
    let timed_out = project(behaviour, no_retries());
    assert_eq!(timed_out.run(&["run", "--json"]).events("agent-finished")[0]["failure"], "timed-out");
    let interrupted = project(behaviour, json!({}));
    let run = interrupted.start_until_hanging(&["run"]);
    run.signal("TERM");
    run.finish().exits(143);
    for project in [timed_out, interrupted] {
        assert_eq!(methods(&project)[3], "session/cancel");
        assert_eq!(received(&project)[4]["result"]["outcome"]["outcome"], "cancelled");
        assert_eq!((project.exists("late.txt"), project.processes().len()), (false, 0));
    }
}

#[test]
fn after_a_limit_the_session_goes_on_where_the_agent_can_and_starts_afresh_where_not() {
    let limited = r#"
def on_prompt(text):
    if once("limited"):
        say("Starting.")
        raise Refusal(-32603, "Usage limit reached. It will reset in 2 hours.")
    finish()"#;
    let forgets = r#"
capabilities = {"loadSession": True}
def on_session():
    if (OUT / "limited").exists() and once("lost"):
        raise Refusal(-32002, "No such session")
    return {"sessionId": SESSION}"#;
    let cases = [
        ("capabilities = {'sessionCapabilities': {'resume': {}}}", "session/resume", false),
        ("capabilities = {'loadSession': True}", "session/load", false),
        ("", "session/new", true),
        (forgets, "session/new", true),
    ];
    for (ability, method, is_afresh) in cases {
        let project = project(&format!("{limited}\n{ability}"), json!({})).with_env(CLOCK, "2100-01-01T00:00:00Z");
        let run = project.run(&["run", "--json"]).exits(0);
        assert_eq!(run.events("agent-finished")[0]["failure"], "usage-limit");
        assert_eq!(methods(&project).iter().rev().nth(1).unwrap(), method);
        let prompt = received(&project).into_iter().rfind(|message| message["method"] == "session/prompt").unwrap();
        assert_eq!(prompt.to_string().contains("Task 1"), is_afresh, "{ability}");
        assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "work.txt"]);
    }
}

#[test]
fn a_limit_that_ends_in_a_refusal_is_failed_over_after_one_prompt() {
    let behaviour = "def on_prompt(text): say('Your daily limit has been reached.'); return {'stopReason': 'refusal'}";
    let project = project(behaviour, json!({"failover": ["command"]}));
    let run = project.run(&["run", "--json"]).exits(0);
    assert_eq!(run.events("agent-finished")[0]["failure"], "usage-limit");
    assert_eq!(methods(&project), ["initialize", "session/new", "session/prompt"]);
    assert_eq!(project.subjects().len(), 1);
}

#[test]
fn an_agent_that_wants_a_login_gets_one_by_the_method_that_the_config_names() {
    let behaviour = r#"
def on_initialize():
    return {"protocolVersion": 1, "authMethods": [{"id": name, "name": name} for name in ("browser", "key")]}
def on_session():
    if '"authenticate"' not in (OUT / "received").read_text():
        raise Refusal(-32000, "Authentication required")
    return {"sessionId": SESSION}"#;
    let undecided = project(behaviour, json!({}));
    undecided.run(&["run"]).exits(3).says("`authMethod` in the engine's section can name one of browser, key");
    assert_eq!(methods(&undecided), ["initialize", "session/new"]);

    let project = project(behaviour, json!({"engines": {"mine": {"authMethod": "key"}}}));
    project.run(&["run"]).exits(0);
    assert_eq!(methods(&project), ["initialize", "session/new", "authenticate", "session/new", "session/prompt"]);
    assert_eq!(received(&project)[2]["params"]["methodId"], "key");
}

#[test]
fn an_agent_that_never_opens_its_session_ends_the_run_and_blames_no_task() {
    let project = project("def on_session(): hang()", no_retries());
    let backlog = project.read("BACKLOG.md");
    let run = project.run(&["run", "--verify", "--json"]).exits(1).says("agent did not start");
    assert_eq!((run.events("agent-finished").len(), project.read("BACKLOG.md")), (1, backlog));
}

#[test]
fn an_agent_that_has_worked_and_then_does_not_start_is_waited_for() {
    let behaviour = r#"
def on_session():
    if not once("first") and (once("second") or once("third") or once("fourth")):
        raise Refusal(-32603, "The database is locked")
    return {"sessionId": SESSION}
def on_prompt(text):
    shell(r"echo done >>work.txt; sed -i '0,/\[ \]/s//[x]/' BACKLOG.md")"#;
    let project = project(behaviour, json!({"intervals": {"agentRetries": 0}})).with_env(CLOCK, "2100-01-01T00:00:00Z");
    project.write("BACKLOG.md", tasks(2));
    project.commit("Plan more");
    let run = project.run(&["run", "--executor-only", "--json"]).exits(0);
    assert_eq!((run.events("waiting").len(), project.read("work.txt").as_str()), (3, "done\ndone\n"));
}

#[test]
fn the_guard_answers_and_an_agent_that_stops_at_that_is_told_why() {
    let behaviour = r#"
def on_prompt(text):
    if once("tried"):
        shell("rm -rf precious")
    else:
        (OUT / "told").write_text(text)
        finish()"#;
    let project = project(behaviour, json!({"guard": {"enabled": true}}));
    project.prepare("mkdir precious; echo kept >precious/file");
    project.run(&["run"]).exits(0).says("the guard blocked a recursive delete (`rm -rf precious`)");
    assert_eq!(project.read("precious/file"), "kept\n");
    assert!(project.out("told").contains("guard blocked a recursive delete"));
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "work.txt"]);
}

#[test]
fn a_person_at_the_terminal_can_overrule_the_guard() {
    let project = project("def on_prompt(text): shell('rm -rf old'); finish()", json!({"guard": {"enabled": true}}));
    project.write("old/file", "x");
    project.commit("Add a folder");
    project.start_at_terminal("y", &["run"]).finish().exits(0).says("you allowed a recursive delete");
    assert!(!project.exists("old"));
}

#[test]
fn an_agent_that_does_not_ask_ends_the_run_at_the_first_call_that_the_guard_would_have_blocked() {
    let behaviour = "def on_prompt(text): shell('ls', asks=False); shell('rm -rf nothing', asks=False); finish()";
    let project = project(behaviour, json!({"guard": {"enabled": true}}));
    let run = project.run(&["run"]).exits(1).never_says("the guard blocked");
    run.says("did not ask first, so the guard could not block a recursive delete (`rm -rf nothing`)");
    assert_eq!(project.subjects().len(), 0);
}

#[test]
fn doctor_opens_a_session_for_each_model_and_sends_no_prompt() {
    let offers = r#"
offers = {"configOptions": [{"id": "m", "name": "Model", "category": "model", "type": "select", "currentValue": "small",
                             "options": [{"value": "small", "name": "S"}, {"value": "large", "name": "L"}]}]}"#;
    let good = project(offers, json!({"engines": {"mine": {"plannerModel": "large"}}}));
    good.run(&["doctor", "--yes"]).exits(0).says("mine session");
    assert!(methods(&good).contains(&"session/set_config_option".to_owned()));
    assert!(!methods(&good).contains(&"session/prompt".to_owned()));
    let bad = project(offers, json!({"engines": {"mine": {"executorModel": "huge"}}}));
    bad.run(&["doctor", "--yes"]).exits(1).says("the agent has no model `huge`; it offers small, large");
}

#[test]
fn a_config_that_names_an_engine_wrongly_is_refused_with_the_key() {
    let cases = [
        (json!({"engine": "mnie"}), "`engine` cannot be \"mnie\""),
        (json!({"failover": ["other"]}), "`failover[0]` cannot be \"other\""),
        (json!({"roles": {"reviewer": {"engine": "other"}}}), "`roles.reviewer.engine` cannot be \"other\""),
        (json!({"engines": {"other": {"acp": []}}}), "`engines.other.acp` names no program"),
        (json!({"engines": {"claude": {"acp": ["x"]}}}), "`claude` is a built-in engine"),
        (json!({"engines": {"qwen": {"argv": ["x"]}}}), "`engines.qwen.argv` is only for the `command` engine"),
        (json!({"engines": {"a/b": {"acp": ["x"]}}}), "is not an engine's name"),
    ];
    for (config, words) in cases {
        project("", config).run(&["run"]).exits(2).says(words);
    }
    project("", json!({})).run(&["run", "--engine", "other"]).exits(2).says("command, mine");
}

#[test]
fn a_run_warns_of_what_gemini_may_do_without_asking() {
    let cases = [
        (".gemini/settings.json", r#"{"tools": {"allowed": ["read_file"]}}"#, false),
        (".gemini/settings.json", r#"{"tools": {"allowed": ["run_shell_command(git)"]}}"#, true),
        (".gemini/policies/mine.toml", "[[rule]]\ndecision = \"deny\"", false),
        (".gemini/policies/mine.toml", "[[rule]]\ndecision = \"allow\"", true),
    ];
    for (file, content, warns) in cases {
        let engines = json!({"gemini": {"acp": ["my-agent"]}});
        let project = project("", json!({"engine": "gemini", "engines": engines, "guard": {"enabled": true}}));
        project.write(file, content);
        project.commit("Configure gemini");
        let run = project.run(&["run"]).exits(0);
        assert_eq!(run.text().contains(&format!("{file} allows without asking the guard")), warns, "{content}");
    }
}
