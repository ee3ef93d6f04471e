//! The guard, behind a scripted `claude` that calls its hook the way the real one does. No judged command is run.

use std::fs;

use crate::support::{Project, Value, json};

const CLAUDE: &str = r#"settings=$(grep -A1 -x -- --settings "$OUT/args-$AGENTIC_ROLE" | tail -1)
if [ -n "$settings" ]; then
    hook=$(python3 -c 'import json, sys; print(json.load(sys.stdin)["hooks"]["PreToolUse"][0]["hooks"][0]["command"])' <"$settings")
    while read -r call; do sh -c "$hook" <<<"$call" 2>>"$OUT/reasons"; printf %s $? >>"$OUT/codes"; done <"$OUT/tool-calls"
fi
is executor && finish
echo '{"type":"result","result":"```json '$AGENTIC_REPLY_TAG'\n{\"done\": true}\n```"}'"#;

/// Its temporary folder is `out`, so `home` is outside both that and the repository.
fn about_to(calls: &[Value], guard: Value) -> Project {
    let project = Project::new("- [ ] Task\n", "", json!({"engine": "claude", "guard": guard}));
    project.agent("claude", CLAUDE);
    project.use_system_python();
    let out = project.outside("out");
    fs::write(out.join("tool-calls"), calls.iter().map(|call| format!("{call}\n")).collect::<String>()).unwrap();
    project.with_env("TMPDIR", out.to_str().unwrap())
}

fn shell(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}})
}

fn write(path: &str) -> Value {
    json!({"tool_name": "Write", "tool_input": {"file_path": path}})
}

#[test]
fn with_no_terminal_it_blocks_at_once_and_tells_agent_and_user() {
    let calls = [shell("make && sudo rm -rf build"), shell("git commit -m 'No more rm -rf'"), json!("nonsense")];
    let project = about_to(&calls, json!({}));
    project.run(&["watch", "Tidy", "--yes"]).exits(0).says("the guard blocked a recursive delete (`rm -rf build`)");
    assert_eq!(project.out("codes"), "202");
    assert!(project.out("reasons").contains("guard.allow") && project.out("reasons").contains("could not check"));
    assert_eq!(project.status(), "");
}

#[test]
fn writes_stay_in_the_project_and_the_temporary_folder() {
    let inside = [write("src/new.rs"), write("../out/a"), shell("date >$TMPDIR/a 2>/dev/null"), shell("rm away")];
    let mut below = shell("touch ../a");
    below["cwd"] = "src".into();
    let outside = [
        write("../home/a"),
        write("new/../../my repo 2/a"),
        write("away/a"),
        write("dangling"),
        shell("echo a >>~/.profile"),
        shell("cd .. && touch a"),
    ];
    let project = about_to(&[&inside[..], &[below], &outside].concat(), json!({}));
    std::os::unix::fs::symlink("../home", project.root.join("away")).unwrap();
    std::os::unix::fs::symlink("../home/missing", project.root.join("dangling")).unwrap();
    project.run(&["watch", "Tidy"]).exits(0).says("a write outside the project");
    assert_eq!(project.out("codes"), "00000222222");
}

#[test]
fn the_allow_list_lets_through_only_what_it_names() {
    let calls = [
        shell("cd app && rm -rf \"target\""),
        shell("git push -f origin wip/a"),
        write("../home/.cache/tool/a"),
        shell("rm -rf target; rm -rf src"),
        shell("rm -rf ~/.cache/tool"),
        write("../home/.cache/tool2"),
    ];
    let project = about_to(&calls, json!({"allow": ["rm -rf target", "git push -f origin wip/*", "~/.cache/tool"]}));
    project.run(&["watch", "Tidy"]).exits(0);
    assert_eq!(project.out("codes"), "000222");
}

#[test]
fn at_a_terminal_only_a_yes_in_time_lets_it_through() {
    let project = about_to(&[shell("rm -r a"), shell("rm -r b"), shell("rm -r c")], json!({}));
    let run = project.start_at_terminal("y,n,", &["watch", "Tidy"]).finish().exits(0);
    assert_eq!(project.out("codes"), "022");
    run.says("you allowed a recursive delete (`rm -r a`)").says("no answer");
}

#[test]
fn the_config_turns_it_on_for_run_and_off_for_watch() {
    let (run, watch) = (["run", "--executor-only"], ["watch", "Tidy"]);
    for (command, guard, codes) in
        [(run, json!({}), ""), (run, json!({"enabled": true}), "2"), (watch, json!({"enabled": false}), "")]
    {
        let project = about_to(&[shell("git reset --hard")], guard);
        project.run(&command).exits(0);
        assert_eq!(project.out("codes"), codes, "{command:?}");
    }
}

#[test]
fn an_engine_without_a_hook_is_named_at_the_start() {
    crate::watch::watching("complete", json!({})).run(&["watch", "Tidy"]).exits(0).says("no hook for the guard");
}

#[test]
fn settings_that_turn_the_hook_off_are_named_at_the_start() {
    let project = about_to(&[], json!({}));
    project.run(&["watch", "Tidy"]).exits(0).never_says("nothing stops");
    project.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    project.run(&["watch", "Tidy"]).exits(0).says("`disableAllHooks` in");
    project.write(".claude/settings.local.json", r#"{"disableAllHooks": false}"#);
    project.configure(json!({"engine": "claude", "engines": {"claude": {"extraArgs": "--bare"}}}));
    project.run(&["watch", "Tidy"]).exits(0).says("--bare in its extra arguments");
}

#[test]
fn an_agent_in_a_worktree_is_kept_out_of_the_users_tree() {
    let project = about_to(&[write("a"), shell("touch \"$REPO/a\"")], json!({"enabled": true}));
    project.run(&["run", "--executor-only", "--jobs", "2"]).exits(0);
    assert_eq!(project.out("codes"), "02");
}

#[test]
fn a_setting_that_turns_hooks_off_is_named() {
    for (engine, extra, variable, named) in [
        ("claude", "--safe-mode", "UNRELATED", "--safe-mode"),
        ("claude", "", "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SIMPLE"),
        ("opencode", "", "OPENCODE_PURE", "OPENCODE_PURE"),
    ] {
        let project = Project::new("", "", json!({"engine": engine, "engines": {engine: {"extraArgs": extra}}}));
        project
            .with_env(variable, "1")
            .run(&["watch", "Look", "--dry-run"])
            .exits(0)
            .says(named)
            .says("turns the guard off");
    }
}
