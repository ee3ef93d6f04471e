//! Configs and backlogs as people save them, and the command lines that come of them.

use crate::support::{CONFIG, Project, Value, json, tasks};

fn with_config(bytes: impl AsRef<[u8]>) -> Project {
    let project = Project::empty();
    project.write(CONFIG, bytes);
    project
}

fn preview(project: &Project, flags: &[&str]) -> Value {
    project.run(&[&["run", "--dry-run", "--json"], flags].concat()).exits(0).json()
}

/// The same text in each ordinary encoding and line ending.
fn savings(text: &str) -> Vec<Vec<u8>> {
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{crlf}").encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    let windows_1252 = crlf.chars().map(|character| character as u8).collect();
    vec![
        text.into(),
        format!("\u{feff}{text}").into(),
        crlf.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        windows_1252,
    ]
}

#[test]
fn a_config_reads_the_same_however_it_was_saved() {
    let text = "{\n // café\n \"ENGINE\": \"Claude\", \"_comment\": 1, \"$schema\": \"x\",\n \"Engines\": {\"Claude\": {\"plannermodel\": \"big\", \"executorModel\": null,},},\n \
                \"models\": {\"executor\": \"small\"}, /* old */ \"intervals\": {\"timeoutSeconds\": 60.0, \"plannerTimeoutSeconds\": 90},\n \
                \"build\": {\"linuxScript\": \".\\\\ci\\build.sh\"}, \"buildMatrix\": {\"_comment\": \"\", \"linux\": []}, \"buildConfigurations\": {\"linux\": [\"todo-app\"]}}\n";
    for bytes in savings(text) {
        let project = with_config(bytes);
        let run = project.run(&["run", "-DryRun", "--json"]).exits(0).never_says("unknown key");
        let seen = ["engine", "plannerModel", "executorModel", "plannerTimeoutSeconds", "executorTimeoutSeconds"]
            .map(|key| run.json()[key].clone());
        assert_eq!(seen, [json!("claude"), json!("big"), json!("small"), json!(90), json!(60)]);
        assert!(
            run.json()["gates"][0]["command"]
                .as_str()
                .unwrap()
                .ends_with("/ci/build.sh' --preset todo-app --build-dir build")
        );
    }
}

#[test]
fn a_section_that_is_written_twice_counts_as_one() {
    let pasted = r#"{"engine": "claude", "gates": {"test": "a"}, "sandbox": {"enabled": true}, "_": 1, "note": 1,
        "Gates": {"build": "b", "test": "a"}, "sandbox": {"hosts": ["a.test"]}, "engine": null, "_": 2, "note": 2}"#;
    let clean = json!({
        "engine": "claude", "gates": {"test": "a", "build": "b"}, "sandbox": {"enabled": true, "hosts": ["a.test"]},
    });
    let project = with_config(pasted);
    let seen = preview(&project, &[]);
    project.write(CONFIG, clean.to_string());
    assert_eq!(seen, preview(&project, &[]));
    assert!(seen["gates"].as_array().unwrap().len() == 2 && !seen["sandbox"].is_null(), "{seen}");
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let project = with_config(r#"{"engine": "claude", "intervals": {"maxIterations": 7}}"#);
    assert_eq!(preview(&project, &[])["plannerModel"], Value::Null);
    let project = project
        .with_env("AGENTIC_ENGINE", "opencode")
        .with_env("AGENTIC_PLANNER_MODEL", "p/m")
        .with_env("AGENTIC_EXECUTOR_MODEL", "");
    let project =
        project.with_env("MAX_ITERATIONS_OVERRIDE", "4").with_env("PLANNER_ONLY", "true").with_env("DRY_RUN", "true");
    let seen = project.run(&["run", "--json", "-MaxIterations", "-1"]).exits(0).json();
    assert_eq!(
        [&seen["engine"], &seen["plannerModel"], &seen["executorModel"], &seen["mode"]],
        ["opencode", "p/m", "opencode-go/deepseek-v4-flash", "planner-only"]
    );
    assert_eq!(seen["maxIterations"], 4);
    let seen = preview(&project, &["-engine", "pi", "-MaxIterations:2", "-ExecutorOnly:$true"]);
    assert_eq!(
        [&seen["engine"], &seen["maxIterations"], &seen["mode"]],
        [&json!("pi"), &json!(2), &json!("executor-only")]
    );
}

#[test]
fn the_config_is_found_in_its_three_places_from_any_folder() {
    let project = Project::empty();
    for (folder, engine) in [("Scripts/AgenticLoop", "pi"), ("scripts/agentic-loop", "codex"), (".", "claude")] {
        project.write(&format!("{folder}/{CONFIG}"), json!({"engine": engine}).to_string());
        assert_eq!(preview(&project, &["--repo-root", "Scripts"])["engine"], engine);
    }
    assert_eq!(preview(&project, &["--config", "Scripts/AgenticLoop/AgenticLoop.config.json"])["engine"], "pi");
    project.run(&["run", "--config", "nowhere.json"]).exits(2).says("nowhere.json does not exist");
}

#[test]
fn bad_input_is_refused_with_the_file_the_key_and_the_fix() {
    for (config, problem, fix) in [
        (r#"{"intervals": {"maxIterations": "3"}}"#, "`intervals.maxIterations` cannot be \"3\"", "a whole number"),
        (r#"{"intervals": {"agentRetries": -1}}"#, "`intervals.agentRetries` cannot be -1", "0 or more"),
        (r#"{"git": {"autoCommit": "no"}}"#, "`git.autoCommit`", "true or false"),
        (r#"{"engine": "gpt"}"#, "`engine` cannot be \"gpt\"", "one of claude, opencode"),
        (r#"{"engine": "command"}"#, "`engines.command.argv` is not set", "name the program"),
        (
            r#"{"buildMatrix": {"linux": [{"sanitizer": "asan"}]}}"#,
            "`buildMatrix.linux[0].name` is missing",
            "name the preset",
        ),
        (
            r#"{"buildMatrix": {"linux": [{"name": "a", "testCommand": "TODO"}]}}"#,
            "`buildMatrix.linux[0].testCommand`",
            "replace each TODO",
        ),
        (
            r#"{"buildMatrix": {"linux": ["TODO-debug"]}, "build": {"windowsTestCommand": "TODO"}}"#,
            "\"TODO-debug\", `build.windowsTestCommand`",
            "replace",
        ),
        (r#"{"budget": {"maxDuration": "long"}}"#, "`budget.maxDuration`", "1h30m"),
        (r#"{"backlog": {"file": "../x.md"}}"#, "`backlog.file` is outside", "below its root"),
        (r#"{"verify": {"enabled": true}, "git": {"autoCommit": false}}"#, "`git.autoCommit` is false", "--no-verify"),
        ("{\n\"build\": {\"linuxScript\": \"a\\z\"}}", "line 2", "backslash"),
        ("[]", "expected a JSON object", "{}"),
        ("", "expected a JSON object", "{}"),
        (r#"{"gates": {"test": "a", "Test": "b"}}"#, "`gates.test` is set twice", "keep one"),
        (r#"{"sandbox": {"hosts": ["a.test"]}, "sandbox": {"hosts": []}}"#, "`sandbox.hosts` is set twice", "one list"),
        (&format!("{{\"gates\": {}", "[".repeat(100_000)), "line 1", "correct the JSON"),
    ] {
        with_config(config).run(&["run"]).exits(2).says(CONFIG).says(problem).says(fix);
    }
    with_config("{}").run(&["run", "--bogus"]).exits(2);
    with_config("{}").run(&["run", "--shard", "5/4"]).exits(2);
    with_config(" ".repeat(2 << 20)).run(&["run"]).exits(2).says("limit of 1 MiB");
    let project = with_config("{}");
    project.write("BACKLOG.md", "x".repeat(17 << 20));
    project.run(&["run"]).exits(2).says("BACKLOG.md: is larger than the limit of 16 MiB");
}

#[test]
fn an_unknown_key_warns_and_suggests_the_nearest() {
    let run =
        with_config(r#"{"intervals": {"maxIteration": 1}, "autoCommit": false}"#).run(&["run", "--dry-run"]).exits(0);
    run.says("did you mean `intervals.maxIterations`?").says("did you mean `git.autoCommit`?");
}

#[test]
fn a_dry_run_starts_nothing_and_changes_nothing() {
    let project = Project::new(
        "- [x] Old\n- [ ] Next\n",
        "finish",
        json!({"engine": "opencode", "gates": {"build": "touch built"}}),
    );
    project.program("opencode", "touch $OUT/started");
    project
        .run(&["run", "--dry-run"])
        .exits(0)
        .says("$ opencode run --agent executor")
        .says("$ touch built")
        .says("1 open, 0 blocked, 1 done");
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
    assert!(
        !project.has_out("started")
            && !project.exists(".git/agentic-loop")
            && !project.exists(".git/agentic-loop-tree")
    );
}

#[test]
fn only_the_finished_entry_changes_in_any_encoding() {
    let kept = "# Café\n\n```\n- [x] example\n```\n<!--\n- [ ] hidden\n-->\n";
    for verify in ["--verify", "--no-verify"] {
        for (before, after) in savings(&format!("{kept}1. [ ] Olé\n   body\n\n+ [B] Stuck"))
            .into_iter()
            .zip(savings(&format!("{kept}+ [B] Stuck")))
        {
            let agent = r#"echo "$AGENTIC_TASK" >title; perl -0777 -i -pe 's/(1\0?\.\0? \0?\[\0?) /$1X/' BACKLOG.md"#;
            let project = Project::new("", agent, json!({}));
            project.write("BACKLOG.md", before);
            assert_eq!(preview(&project, &[])["tasks"], json!({"open": 1, "blocked": 1, "done": 0, "next": "Olé"}));
            project.run(&["run", verify]).exits(0);
            assert_eq!(std::fs::read(project.root.join("BACKLOG.md")).unwrap(), after);
            assert_eq!((project.read("title"), project.status()), ("Olé\n".into(), String::new()));
        }
    }
}

#[test]
fn boxes_under_no_task_are_pointed_out_and_ticks_can_be_kept() {
    let project = Project::new(
        "",
        "cd plan; finish",
        json!({"backlog": {"file": "plan\\BACKLOG.md", "deleteCompletedTasks": false}}),
    );
    project.write("plan/BACKLOG.md", "1. Phase\n   - [ ] Hidden\n- [ ] Real\n");
    project.run(&["run", "--verify"]).exits(0).says("under no task are not tasks; unindent line 2");
    assert_eq!(project.git(&["show", "HEAD:plan/BACKLOG.md"]), "1. Phase\n   - [ ] Hidden\n- [x] Real");
}

#[test]
fn claude_gets_the_original_command_line_with_a_confined_planner() {
    let claude = json!({"plannerModel": "big", "executorModel": "small", "plannerFallbackModel": "other", "extraArgs": "--x  *",
                        "plannerAllowedTools": "Read Edit(BACKLOG.md) Bash(git:*)", "executorPromptOverlayFile": "extra.md"});
    let project =
        Project::new("", "", json!({"engine": "claude", "engines": {"claude": claude}})).with_env("CLAUDECODE", "1");
    project.write("extra.md", "\u{feff}\nOUR RULE\r\n");
    let agent = r#"while [ "$1" != --append-system-prompt-file ]; do shift; done; cp "$2" $OUT/role-$AGENTIC_ROLE; echo "${CLAUDECODE-unset}" >$OUT/nested
                   if is planner; then echo '- [ ] One' >BACKLOG.md; else finish; fi; claude_result"#;
    project.agent("claude", agent);
    project.run(&["run"]).exits(0).says("$0.20");
    let args = |role: &str| {
        project
            .out(&format!("args-{role}"))
            .lines()
            .filter(|arg| !arg.ends_with("role.md"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let common = "--output-format stream-json --verbose --append-system-prompt-file";
    let confined =
        "--allowed-tools Read Edit(BACKLOG.md) Bash(git:*) --permission-mode dontAsk --tools Read,Edit,Write,Bash";
    assert_eq!(args("planner"), format!("-p --model big {common} {confined} --fallback-model other --x *"));
    assert_eq!(args("executor"), format!("-p --model small {common} --dangerously-skip-permissions --x *"));
    assert!(project.out("role-executor").ends_with("\n\n---\n\n<!-- Project overlay: extra.md -->\n\nOUR RULE"));
    assert!(project.out("role-planner").starts_with("# Role: planner"));
    assert_eq!(project.out("nested"), "unset\n");
}

#[test]
fn opencode_gets_the_form_of_its_version_and_hand_written_agents_stay() {
    for (version, standalone) in [("1.19.5", ""), ("opencode v2.2.5", " --standalone")] {
        let project = Project::new(&tasks(1), "", json!({"engine": "opencode"})).with_env("FAKE_VERSION", version);
        project.agent("opencode", r#"finish; echo '{"type":"step_finish","part":{"reason":"stop"}}'"#);
        project.write(".opencode/agents/planner.md", "Mine");
        project.write(".gitignore", "");
        project.commit("Agents");
        project.run(&["run"]).exits(0).says("add .opencode/agents/ to .gitignore");
        let expected =
            format!("run --agent executor --model opencode-go/deepseek-v4-flash{standalone} --auto --format json");
        assert!(project.out("args-executor").replace('\n', " ").starts_with(&expected));
        assert!(project.read(".opencode/agents/executor.md").starts_with("<!-- GENERATED FILE - DO NOT EDIT."));
        assert_eq!((project.read(".opencode/agents/planner.md"), project.files_of("HEAD").len()), ("Mine".into(), 2));
    }
}
