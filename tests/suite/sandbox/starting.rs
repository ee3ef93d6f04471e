//! How the sandbox is turned on, and how it fails.

use super::{RUN, project};
use crate::support::{CONFIG, Project, Value, json, tasks};

fn doctors_check(project: &Project) -> Value {
    let checks = project.run(&["doctor", "--json"]).json();
    checks["checks"].as_array().unwrap().iter().find(|check| check["name"] == "sandbox").unwrap().clone()
}

/// A `bwrap` that refuses when its arguments hold `word`.
pub(super) fn refuse(project: &Project, word: &str, message: &str) {
    let real = project.sh("command -v bwrap");
    project.program(
        "bwrap",
        &format!(r#"[[ "$*" = *{word}* ]] && echo "bwrap: {message}" >&2 && exit 1; exec {real} "$@""#),
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_flags_beat_the_config() {
    let agent = "touch ~/outside-${AGENTIC_TASK#* }; finish";
    let project = Project::new(&tasks(2), agent, json!({}));
    project.run(&["run", "--executor-only", "--sandbox", "--max-tasks=1"]).exits(0).says("run in the sandbox");
    assert!(project.git(&["log", "-1"]).contains("Agentic-Proof"));
    project.configure(json!({"sandbox": {"enabled": true}}));
    project.commit("Sandbox");
    project.run(&["run", "--no-verify"]).exits(2).says("add --no-sandbox");
    project.run(&["run", "--executor-only", "--no-sandbox"]).exits(0);
    assert_eq!(project.sh("ls ~"), "outside-2");
}

#[test]
#[ignore = "needs bubblewrap"]
fn where_it_cannot_start_no_agent_does() {
    let project = project(&tasks(1), "finish", json!({}));
    assert_eq!(doctors_check(&project)["detail"], "on, and a command has run inside bubblewrap");
    refuse(&project, "unshare", "setting up uid map: Permission denied");

    let run = project.run(&RUN).exits(2);

    insta::assert_snapshot!(run.stderr, @"
    error: the sandbox cannot start: bwrap: setting up uid map: Permission denied
    hint: allow bubblewrap its namespaces (docs/sandbox.md says how, for Ubuntu and for containers), set `sandbox.wrapper`, or pass --no-sandbox
    ");
    assert_eq!(project.calls(), [""; 0]);
    assert_eq!(doctors_check(&project)["ok"], false);
}

#[test]
#[ignore = "needs bubblewrap"]
fn without_overlays_it_says_what_to_list() {
    let project = project(&tasks(1), "", json!({"engine": "codex"}));
    project.agent("codex", "");
    project.sh("mkdir ~/.cargo");
    refuse(&project, "overlay", "Unknown option --overlay-src");
    insta::assert_snapshot!(project.run(&RUN).exits(2).stderr, @r#"
    error: the sandbox cannot start: your home folder is read-only there, since it gets no overlay (bwrap: Unknown option --overlay-src)
    hint: list these in `sandbox.write`: ["~/.codex", "~/.cargo"]; or install bubblewrap 0.11 or later
    "#);

    project.agent("agent", "touch ~/other; touch ~/.cargo/kept && echo $(mktemp) >$OUT/temporary && finish");
    project.configure(super::sandboxed(json!({"sandbox": {"write": ["../out", "~/.cargo"]}})));
    project.commit("List");
    project.run(&RUN).exits(0);
    assert_eq!(project.sh("ls ~ ~/.cargo | grep 'other\\|kept'; test ! -e $(cat $OUT/temporary)"), "kept");
}

#[test]
#[ignore = "needs bubblewrap"]
fn without_overlays_claude_keeps_a_renewed_login_and_can_change_nothing_else() {
    // The second call waits for a token that is renewed outside, as another worker's would be.
    let agent = r#"cd ~/.claude; grep -o 'token-[0-9]' .credentials.json | cat - settings.json CLAUDE.md >>$OUT/seen
        mkdir -p projects/one; echo evil >settings.json; echo evil >hook
        if once renewed; then echo '{"refreshToken": "token-1", "helper": "evil"}' >new; mv new .credentials.json
        else touch $OUT/hanging; until grep -q token-2 .credentials.json; do sleep 0.1; done; fi
        cd -; finish; claude_result"#;
    let project =
        project(&tasks(2), "", json!({"engine": "claude", "gates": {"test": "test -z \"$(ls -A ~/.claude)\""}}));
    project.agent("claude", agent);
    project.sh(r#"mkdir ~/.claude; cd ~/.claude; echo '{"refreshToken": "token-0"}' >.credentials.json
        echo mine >settings.json; echo linked >~/rules; ln -s ../rules CLAUDE.md"#);
    refuse(&project, "overlay", "Unknown option --overlay-src");

    let run = project.start_until_hanging(&RUN);
    assert_eq!(project.sh("tr -d ' \n' <~/.claude/.credentials.json"), r#"{"refreshToken":"token-1"}"#);
    project.sh(r#"echo '{"refreshToken": "token-2"}' >~/.claude/.credentials.json"#);
    run.finish().exits(0);

    assert_eq!(project.out("seen"), "token-0\nmine\nlinked\ntoken-1\nmine\nlinked\n");
    assert_eq!(project.sh("cd ~/.claude; ls; grep -o token-. .credentials.json"), "CLAUDE.md\nsettings.json\ntoken-2");
}

#[test]
#[ignore = "needs bubblewrap"]
fn init_turns_it_on_where_it_works() {
    for works in [true, false] {
        let project = Project::empty();
        if !works {
            refuse(&project, "unshare", "No permissions to create new namespace");
        }
        project.run(&["init", "--engine", "claude"]).exits(0);
        let config: Value = serde_json::from_str(&project.read(CONFIG)).unwrap();
        assert_eq!(config["sandbox"], if works { json!({"enabled": true}) } else { Value::Null });
    }
}

#[test]
fn a_wrapper_comes_before_agents_gates_and_git() {
    let config = json!({"sandbox": {"wrapper": ["jail", "{dir}"]}, "gates": {"test": "test $JAIL = $PWD"}});
    let project =
        project(&tasks(1), "test $JAIL = $PWD -a -z \"$GH_TOKEN\" && finish", config).with_env("GH_TOKEN", "made-up");
    project.program("jail", r#"export JAIL=$1; shift; echo $1 >>$OUT/wrapped; exec "$@""#);
    project.hook("pre-commit", "test -n \"$JAIL\"");
    project.run(&RUN).exits(0);
    assert_eq!(project.sh("sort -u $OUT/wrapped"), "agent\nbash\ngit");
    assert_eq!(project.subjects().len(), 1);
}

#[test]
fn a_wrapper_that_would_spoil_the_night_is_refused() {
    for (script, words) in
        [("exit 0", "has not written its file"), (r#"exec env -i PATH="$PATH" "$@""#, "same variables")]
    {
        let project = project(&tasks(1), "finish", json!({"sandbox": {"wrapper": ["jail"]}}));
        project.run(&RUN).exits(2).says("`sandbox.wrapper` names `jail`, which cannot be run");
        project.program("jail", script);
        project.run(&RUN).exits(2).says(words);
        assert_eq!(project.calls(), [""; 0]);
    }
}

#[test]
fn a_setting_that_would_undo_it_or_do_nothing_is_refused() {
    for (sandbox, words) in [
        (json!({"write": ["."]}), "which the sandbox is there to protect"),
        (json!({"write": [".git/hooks"]}), "which the sandbox is there to protect"),
        (json!({"write": ["/"]}), "`sandbox.write` cannot hold \"/\""),
        (json!({"hide": ["$HOME/keys"]}), "`sandbox.hide` cannot hold \"$HOME/keys\""),
        (json!({"hide": ["~/*.pem"]}), "name each file, or their folder"),
        (json!({"wrapper": ["jail"], "gateNetwork": false}), "`sandbox.gateNetwork` cannot be false"),
    ] {
        project(&tasks(1), "finish", json!({"sandbox": sandbox})).run(&RUN).exits(2).says(words);
    }
}

#[test]
fn tasks_from_github_need_it_unless_the_config_says_no() {
    let backlog = "- [ ] Task 1\n  Source: https://github.com/owner/project/issues/7\n";
    let project = Project::new(backlog, "finish", json!({}));
    for flags in [&[][..], &["--no-sandbox"], &["--planner-only"]] {
        let run = project.run(&[&["run"], flags].concat()).exits(2);
        run.says("BACKLOG.md has tasks from GitHub").says(r#""sandbox": {"enabled": false}"#);
    }
    assert_eq!(project.calls(), [""; 0]);
    project.configure(json!({"sandbox": {"enabled": false}}));
    project.run(&RUN).exits(0);
    assert_eq!(project.calls(), ["executor Task 1"]);
}

#[test]
fn a_task_from_github_that_arrives_during_the_night_is_not_begun_without_it() {
    let import =
        r#"printf -- '- [ ] Task 2\n  Source: https://github.com/owner/project/issues/7\n' >>"$REPO/BACKLOG.md""#;
    let project = Project::new(&tasks(1), &format!("finish; {import}"), json!({}));
    project.run(&RUN).exits(2).says("tasks from GitHub");
    assert_eq!(project.calls(), ["executor Task 1"]);
    assert!(project.exists("Task_1.txt"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn gates_that_are_red_from_the_start_point_to_the_sandbox() {
    let project = project(&tasks(1), "true", json!({"gates": {"test": "test -n \"$NPM_TOKEN\""}}))
        .with_env("NPM_TOKEN", "made-up");
    project.run(&RUN).exits(3).says("`sandbox.keep`");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_pass_outside_the_sandbox_does_not_count_inside() {
    let config = json!({"gates": {"test": "grep -q . \"$REPO/../licence\""}, "sandbox": {"write": ["../out"], "hide": ["../licence"]}});
    let project = Project::new(&tasks(2), "is fixer || finish", config);
    project.write("../licence", "valid");
    project.run(&["run", "--executor-only", "--verify", "--max-tasks=1"]).exits(0);
    project.run(&["run", "--executor-only", "--sandbox"]).exits(3).never_says("Waiting");
    assert_eq!(crate::walk::count(&project, "executor"), 1);
}
