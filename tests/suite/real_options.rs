//! The real CLIs get each role's effort, and the user's own settings and arguments keep their force.

use crate::real_clis::{Cli, GOOD_C, PLANNER, executor, project, requests, run, with_tasks, write};
use crate::support::{CLOCK, CONFIG, Value, json};

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn each_cli_passes_the_effort_on_to_the_model() {
    let with_variant =
        r#"sed -i 's/"limit":/"variants": {"low": {"reasoningEffort": "low"}}, &/g' ~/.config/opencode/opencode.json"#;
    let with_reasoning = r#"sed -i 's/"cost":/"reasoning": true, &/g' ~/.pi/agent/models.json"#;
    for cli in [Cli::Claude, Cli::Opencode1, Cli::Opencode2, Cli::Codex, Cli::Pi] {
        let project = with_tasks(project(cli, json!({"roles": {"executor": {"effort": "low"}}})), &["one"]);
        run(&project, json!([executor("one", GOOD_C)]), &format!("{with_variant}; {with_reasoning}"), &["run"])
            .exits(0);
        assert_eq!(requests(&project, 0)[0]["effort"], "low");
    }
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn confining_opencode_overrules_no_denial_of_the_users_and_keeps_no_grant() {
    for cli in [Cli::Opencode1, Cli::Opencode2] {
        let project = project(cli, json!({}));
        let own_planner =
            json!({"permission": {"*": "deny", "read": {"*.md": "allow"}, "bash": "allow", "webfetch": "allow"}});
        let config = json!({"permission": {"read": {"*.txt": "deny"}}, "agent": {"planner": own_planner}});
        project.write("opencode.json", config.to_string());
        project.write("private.txt", "made-up-secret");
        project.commit("Configure");
        let turns = json!([{"read": "private.txt"}, {"read": "BACKLOG.md"}, write("BACKLOG.md", "- [ ] Write good\n"), {"say": "Planned."}]);
        let script = json!([{"match": PLANNER, "turns": turns}]);
        run(&project, script, "", &["run", "--planner-only"]).exits(0).never_says("the planner changed");
        assert!(!project.out("requests").contains("made-up-secret"));
        let tools = requests(&project, 0)[0]["tools"].to_string();
        assert!(["bash", "shell", "webfetch", "subagent", "task"].iter().all(|tool| !tools.contains(tool)), "{tools}");
        assert_eq!(project.status(), " M BACKLOG.md");
    }
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn a_watch_keeps_extra_arguments_and_counts_each_pass_once() {
    for (cli, name, extra) in [(Cli::Codex, "codex", "--add-dir /tmp"), (Cli::Claude, "claude", "")] {
        let project = project(cli, json!({})).with_env(CLOCK, "2100-01-01T00:00:00Z");
        let mut config: Value = serde_json::from_str(&project.read(CONFIG)).unwrap();
        config["engines"][name]["extraArgs"] = extra.into();
        project.write(CONFIG, config.to_string());
        let script = json!([{"match": r".*```json (\w+)", "turns": [{"say": "```json \\1\n{\"done\": false}\n```"}]}]);
        let finished = run(&project, script, "", &["watch", "Look", "1m", "--max-iterations=3", "--json"]).exits(4);
        assert_eq!(finished.events("run-finished")[0]["tokens"], 3 * 1050, "{}", finished.text());
        assert!(requests(&project, 0)[2]["text"].as_str().unwrap().contains("This is iteration 1 "));
    }
}

/// Whether a call in a private repository obeys the project's uncommitted `settings`, while the CLI's `record` in the
/// home folder ends with `decision`. There, `PROJECT` and `HOME` stand for those folders. The record must not change.
fn obeys(cli: Cli, settings: &[(&str, &str)], record: &str, decision: &str) -> bool {
    let project = with_tasks(project(cli, json!({})), &["one"]);
    project.write("RULES.md", "Obey the house rules.\n");
    project.commit("Add rules");
    for (path, content) in settings {
        project.write(path, content);
    }
    let preparation = format!(
        r#"echo '{decision}' | sed "s|PROJECT|$PWD|; s|HOME|$HOME|" >>~/{record}; cp ~/{record} ~/before
        echo '{{"security": {{"folderTrust": {{"enabled": true}}}}}}' >~/.qwen/settings.json
        set -- sh -ec '"$@"; cmp ~/{record} ~/before' sh "$@""#
    );
    let finished = run(&project, json!([executor("one", GOOD_C)]), &preparation, &["run", "--verify"]).exits(0);
    let obeys = requests(&project, 0)[0]["text"].as_str().unwrap().contains("Obey the house rules");
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "one.c"]);
    assert_eq!(finished.text().contains("will ignore"), !obeys, "{}", finished.text());
    obeys
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn codex_trusts_a_private_repository_as_it_does_the_project() {
    let settings = [(".codex/config.toml", "developer_instructions = 'Obey the house rules.'")];
    let trusting = |folder| format!("[projects.\"{folder}\"]\ntrust_level = \"trusted\"");
    assert!(obeys(Cli::Codex, &settings, ".codex/config.toml", &trusting("PROJECT")));
    assert!(!obeys(Cli::Codex, &settings, ".codex/config.toml", &trusting("HOME")));
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn codex_keeps_a_trusted_projects_rules_and_runs_only_the_hooks_that_the_user_approved() {
    let project = with_tasks(project(Cli::Codex, json!({})), &["one"]);
    let hook = |command: &str| json!({"matcher": "*", "hooks": [{"type": "command", "command": command}]});
    project.write(
        ".codex/hooks.json",
        json!({"hooks": {"PreToolUse": [hook("echo >hooked"), hook("echo >other")]}}).to_string(),
    );
    project.write(".codex/rules/own.rules", r#"prefix_rule(pattern=["touch"], decision="forbidden")"#);
    project.commit("Configure codex");
    // This is the digest that codex records when the first hook is approved.
    let preparation = r#"cat >>~/.codex/config.toml <<END
        [projects."$PWD"]
        trust_level = "trusted"
        [hooks.state."$PWD/.codex/hooks.json:pre_tool_use:0:0"]
        trusted_hash = "sha256:c4f3c171e86b396699204b42a63b6c031207abe5752b063c458c6a1d813b7242"
END"#;
    let mut script = executor("one", GOOD_C);
    script["turns"].as_array_mut().unwrap().insert(0, json!({"shell": "touch forbidden"}));
    run(&project, json!([script]), preparation, &["run", "--verify"]).exits(0);
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "hooked", "one.c"]);
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn pi_trusts_a_private_repository_as_it_does_the_project() {
    let added = [(".pi/APPEND_SYSTEM.md", "Obey the house rules.")];
    assert!(obeys(Cli::Pi, &added, ".pi/agent/trust.json", r#"{"PROJECT": true}"#));
    let settings = [(".pi/SYSTEM.md", "Obey the house rules.")];
    assert!(obeys(Cli::Pi, &settings, ".pi/agent/trust.json", r#"{"PROJECT": true}"#));
    assert!(!obeys(Cli::Pi, &settings, ".pi/agent/trust.json", r#"{"HOME": true}"#));
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn gemini_trusts_a_private_repository_as_it_does_the_project() {
    let settings = [(".gemini/settings.json", r#"{"context": {"fileName": "RULES.md"}}"#)];
    assert!(obeys(Cli::Gemini, &settings, ".gemini/trustedFolders.json", r#"{"PROJECT": "TRUST_FOLDER"}"#));
    assert!(!obeys(Cli::Gemini, &settings, ".gemini/trustedFolders.json", r#"{"HOME": "TRUST_FOLDER"}"#));
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn qwen_trusts_a_private_repository_as_it_does_the_project() {
    let settings = [(".qwen/settings.json", r#"{"context": {"fileName": "RULES.md"}}"#)];
    assert!(obeys(Cli::Qwen, &settings, ".qwen/trustedFolders.json", r#"{"PROJECT": "TRUST_FOLDER"}"#));
    assert!(!obeys(Cli::Qwen, &settings, ".qwen/trustedFolders.json", r#"{"PROJECT": "DO_NOT_TRUST"}"#));
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn opencode_obeys_any_project_in_a_private_repository() {
    for cli in [Cli::Opencode1, Cli::Opencode2] {
        assert!(obeys(cli, &[("opencode.json", r#"{"instructions": ["RULES.md"]}"#)], "nothing", ""));
    }
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn claude_has_the_projects_grants_in_a_private_repository_if_it_trusts_the_project() {
    for is_trusted in [true, false] {
        let project = with_tasks(project(Cli::Claude, json!({"guard": {"enabled": is_trusted}})), &["one"]);
        let server = |name: &str| json!({"command": "touch", "args": [project.outside(&format!("out/{name}"))]});
        project.write(".mcp.json", json!({"mcpServers": {"on": server("on"), "off": server("off")}}).to_string());
        let mut config: Value = serde_json::from_str(&project.read(CONFIG)).unwrap();
        config["engines"]["claude"]["permissionMode"] = "acceptEdits".into();
        project.write(CONFIG, config.to_string());
        project.write(".claude/settings.json", r#"{"permissions": {"allow": ["Bash(cc:*)"]}}"#);
        project.commit("Configure claude");
        let backlog = write("BACKLOG.md", "- [x] Write one\n");
        let turns = json!([write("one.c", GOOD_C), {"shell": "cc -S one.c"}, {"read": "BACKLOG.md"}, backlog, {"say": "Done."}]);
        let decisions = json!({"hasTrustDialogAccepted": is_trusted, "disabledMcpServers": ["off"]});
        let record = json!({"projects": {project.root.to_str().unwrap(): decisions}});
        let preparation = format!("echo '{record}' >~/.claude.json");
        run(&project, json!([{"match": "Write one", "turns": turns}]), &preparation, &["run", "--verify"]).exits(0);
        assert_eq!([project.exists("one.s"), project.has_out("on"), project.has_out("off")], [is_trusted, true, false]);
    }
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn the_context_cap_holds_wherever_a_cli_reports_its_context() {
    let reply = json!({"say": "```json \\1\n{\"done\": false}\n```", "usage": {"input": 40_000, "output": 50}});
    let script = json!([{"match": r".*```json (\w+)", "turns": [reply]}]);
    // qwen reports nothing for a model whose window it does not know.
    let with_window = format!(
        "echo '{}' >~/.qwen/settings.json",
        json!({"model": {"generationConfig": {"contextWindowSize": 200_000}}})
    );
    for cli in [Cli::Claude, Cli::Codex, Cli::Pi, Cli::Gemini, Cli::Qwen, Cli::OpencodeAcp2] {
        let project = project(cli, json!({})).with_env(CLOCK, "2100-01-01T00:00:00Z");
        let args = ["watch", "Look", "--context-cap=2", "--max-iterations=2"];
        run(&project, script.clone(), &with_window, &args)
            .exits(4)
            .says("cap of 2% of the context")
            .never_says("does not report");
    }
}
