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
