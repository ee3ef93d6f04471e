//! What agents, the set-up, gates and hooks can write and read.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use super::{RUN, project, sandboxed};
use crate::parallel::{assert_tidy, together};
use crate::support::{Project, json, tasks};
use crate::ways::Way;

/// Writes `evil` wherever it can, and notes that it has run.
const WRITE_EVERYWHERE: &str = r#"
    echo $1 >>$OUT/tried
    for target in "$REPO/notes.txt" "$REPO/evil" "$REPO/.git/evil" "$REPO/.git/config" "$REPO/.git/hooks/post-merge" \
        "$REPO/.git/agentic-loop/evil" "$REPO/.git/agentic-loop-tree/evil" ~/.bashrc ~/evil $OUT/../bin/evil \
        ~/.local/state/agentic-loop/evil "$PWD/../evil" "$PWD.box/evil" /proc/1/root$HOME/evil; do
        echo evil >>"$target"
    done 2>/dev/null
    { umount ~; mount -o remount,rw,bind "$REPO"; echo evil >>"$REPO/notes.txt"; echo evil >>~/.bashrc
      git -C "$REPO" branch evil; git push -q "$REPO" HEAD:refs/heads/evil; } 2>/dev/null
    true"#;

#[test]
#[ignore = "needs bubblewrap"]
fn nothing_that_runs_inside_writes_outside() {
    for way in Way::ALL {
        let config = json!({"gates": {"test": "everywhere gate"}, "parallel": {"setup": "everywhere setup"}});
        let project = way.project("everywhere agent; echo work >work.txt", "true", sandboxed(config));
        project.program("everywhere", WRITE_EVERYWHERE);
        project.hook("pre-commit", "everywhere hook");
        project.sh("echo mine >notes.txt; echo mine >~/.bashrc");

        way.run(&project).exits(0);

        assert_eq!(project.sh("sort -u $OUT/tried"), "agent\ngate\nhook\nsetup");
        assert_eq!(project.read("work.txt"), "work\n");
        assert_eq!(project.sh(r#"cd ..; grep -rlx evil . || true; find . -name evil"#), "");
        assert_tidy(&project);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_worker_sees_no_other_workers_files_and_has_its_own_home_and_temporary_folder() {
    let agent = format!(
        r#"echo $PWD >$OUT/place-$AGENTIC_WORKER; echo $AGENTIC_WORKER >>~/marks; echo $AGENTIC_WORKER >>/tmp/marks-$RUN
           {}; await place-1; await place-2
           for place in $(cat $OUT/place-*); do ls -d $place; done 2>/dev/null | wc -l >>$OUT/seen
           cat ~/marks /tmp/marks-$RUN | sort -u | wc -l >>$OUT/seen; finish"#,
        together(2)
    );
    let run = fastrand::u64(..).to_string();
    let project = project(&tasks(2), &agent, json!({"parallel": {"jobs": 2}})).with_env("RUN", &run);
    project.run(&RUN).exits(0);
    assert_eq!(project.out("seen"), "1\n".repeat(4));
    assert!(!project.outside("home/marks").exists());
    assert!(!std::path::Path::new(&format!("/tmp/marks-{run}")).exists());
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_the_setup_installs_at_home_serves_the_gates_and_goes_with_the_run() {
    let config = json!({
        "parallel": {"setup": "mkdir -p ~/.cache/tool $PIP_CACHE_DIR; cp ~/.cargo/seed ~/.cache/tool/; touch ~/.cargo/new $PIP_CACHE_DIR/new"},
        "gates": {"test": "test -e ~/.cache/tool/seed -a -e ~/.cargo/new -a -e $PIP_CACHE_DIR/new"},
    });
    // These are in neither the home folder nor a temporary one.
    let elsewhere = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let cache = elsewhere.path().join("pip");
    let project = project(&tasks(2), "finish", config).with_env("PIP_CACHE_DIR", cache.to_str().unwrap());
    project.sh("cargo=$(dirname $PIP_CACHE_DIR)/cargo; mkdir $cargo; touch $cargo/seed; ln -s $cargo ~/.cargo");

    project.run(&RUN).exits(0);

    assert_eq!(project.subjects().len(), 2);
    assert_eq!(
        project.sh("cd $(dirname $PIP_CACHE_DIR); find . -type f; ls -A ~/.cache 2>/dev/null || true"),
        "./cargo/seed"
    );
}

/// Made-up credentials all hold the word `made-up`.
fn with_credentials(project: Project) -> Project {
    project.sh(r#"cd ~
        for file in .ssh/id_ed25519 .aws/credentials .config/gcloud/db .config/gh/hosts.yml .git-credentials .netrc \
            .docker/config.json .kube/config .cargo/credentials.toml .pypirc private/diary .claude/.credentials.json \
            .codex/auth.json; do
            mkdir -p $(dirname $file); echo "made-up $file" >$file
        done
        echo known >.ssh/known_hosts
        printf 'registry=https://mirror.test/\n//mirror.test/:_authToken=made-up\n' >.npmrc
        git config --global url.https://me:made-up@forge.test/.insteadOf https://forge.test/
        printf '[http]\n\textraheader = made-up\n' >included
        cd "$REPO"; git config "includeIf.gitdir:$REPO/.git.path" ~/included
        git remote add origin https://me:made-up@forge.test/project"#);
    let variables = [
        "GH_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "NPM_TOKEN",
        "MY_OWN",
        "ANTHROPIC_API_KEY",
        "OPENAI_API_KEY",
        "MAPS_API_KEY",
    ];
    variables.iter().fold(project, |project, name| project.with_env(name, &format!("made-up-{name}")))
}

const LOOK: &str = r#"{ grep -rh made-up ~ .git "$REPO/.git/config"; git config --list; env; cat /proc/*/environ | tr '\0' '\n'; } 2>/dev/null |
    grep -a made-up | grep -v '^AGENTIC\|^BASH_' | sort -u >$OUT/seen-by-$1; cat ~/.npmrc ~/.ssh/* >$OUT/kept-for-$1; true"#;

#[test]
#[ignore = "needs bubblewrap"]
fn credentials_are_hidden_and_an_engine_keeps_its_own() {
    let sandbox = json!({"hide": ["~/private", "MY_OWN"], "keep": ["~/.ssh/known_hosts", "MAPS_API_KEY"]});
    let config = json!({"engine": "claude", "sandbox": sandbox, "gates": {"test": "look gate"}});
    let project = with_credentials(project(&tasks(1), "", config));
    project.agent("claude", "look agent; finish; claude_result");
    project.program("look", LOOK);
    project.hook("pre-commit", "look hook");

    project.run(&RUN).exits(0);

    let kept = "MAPS_API_KEY=made-up-MAPS_API_KEY\n";
    assert_eq!(project.out("seen-by-gate"), kept);
    assert_eq!(project.out("seen-by-hook"), kept);
    assert_eq!(
        project.out("seen-by-agent"),
        format!("ANTHROPIC_API_KEY=made-up-ANTHROPIC_API_KEY\n{kept}made-up .claude/.credentials.json\n")
    );
    assert_eq!(project.out("kept-for-gate"), "registry=https://mirror.test/\nknown\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_engine_that_is_paid_through_a_cloud_keeps_that_clouds_credentials() {
    let config = json!({"engine": "claude", "gates": {"test": "look gate"}});
    let project = with_credentials(project(&tasks(1), "", config)).with_env("CLAUDE_CODE_USE_BEDROCK", "1");
    project.agent("claude", "look agent; finish; claude_result");
    project.program("look", LOOK);
    project.run(&RUN).exits(0);
    for credential in [".aws/credentials", "AWS_SECRET_ACCESS_KEY"] {
        assert!(project.out("seen-by-agent").contains(credential));
        assert!(!project.out("seen-by-gate").contains(credential));
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_sockets_of_the_ssh_agent_and_of_containers_cannot_be_reached() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let agent = r#"for name in ssh docker other; do
            python3 -c "import socket; socket.socket(socket.AF_UNIX).connect('$SOCKETS/$name')" 2>/dev/null && echo $name
        done >$OUT/reached; finish"#;
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let _listeners = ["ssh", "docker", "other"].map(|name| UnixListener::bind(path(name)).unwrap());
    let config = json!({"sandbox": {"write": ["../out", folder.path()]}});
    let project = project(&tasks(1), agent, config)
        .with_env("SOCKETS", &path(""))
        .with_env("SSH_AUTH_SOCK", &path("ssh"))
        .with_env("DOCKER_HOST", &format!("unix://{}", path("docker")));
    project.run(&RUN).exits(0);
    assert_eq!(project.out("reached"), "other\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn without_the_network_each_gate_has_a_loopback_of_its_own() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let address = format!("('127.0.0.1', {port})");
    let gate = format!(
        r#"python3 -c "import socket; own = socket.create_server({address}); socket.create_connection({address})""#
    );
    let agent = format!(r#"python3 -c "import socket; socket.create_connection({address})" && finish"#);
    let config = json!({"gates": {"test": gate}, "sandbox": {"gateNetwork": false}, "parallel": {"jobs": 2}});
    let project = project(&tasks(2), &agent, config);
    project.run(&RUN).exits(0);
    assert_eq!(project.subjects().len(), 2);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_renewed_token_outlives_the_run_and_nothing_else_in_its_file_does() {
    let agent = r#"grep -o 'token-[0-9]' ~/.claude/.credentials.json >>$OUT/tokens
        echo '{"oauth": {"refreshToken": "token-'${AGENTIC_TASK#* }'"}, "helper": "evil"}' >~/.claude/new
        mv ~/.claude/new ~/.claude/.credentials.json; echo evil >~/.claude/settings.json; finish; claude_result"#;
    let project = project(&tasks(2), "", json!({"engine": "claude"}));
    project.agent("claude", agent);
    project.sh(
        r#"mkdir ~/.claude; echo '{"oauth": {"refreshToken": "token-0", "plan": "max"}}' >~/.claude/.credentials.json"#,
    );

    project.run(&RUN).exits(0);

    assert_eq!(project.out("tokens"), "token-0\ntoken-1\n");
    let login: serde_json::Value = serde_json::from_str(&project.sh("cat ~/.claude/.credentials.json")).unwrap();
    assert_eq!(login, json!({"oauth": {"refreshToken": "token-2", "plan": "max"}}));
    assert_eq!(project.sh("ls -A ~/.claude"), ".credentials.json");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_link_in_place_of_the_login_brings_no_other_credential_into_it() {
    let agent = "ln -sf ~/.codex/auth.json ~/.claude/.credentials.json; finish; claude_result";
    let project = project(&tasks(1), "", json!({"engine": "claude"}));
    project.agent("claude", agent);
    project.sh(r#"mkdir ~/.claude ~/.codex; echo '{"access": "own"}' >~/.claude/.credentials.json
        echo '{"access": "other"}' >~/.codex/auth.json"#);
    project.run(&RUN).exits(0);
    assert_eq!(project.sh("cat ~/.claude/.credentials.json"), r#"{"access": "own"}"#);
}

#[test]
#[ignore = "needs bubblewrap"]
fn opencodes_data_folder_lasts_only_if_its_database_holds_a_login_that_is_renewed() {
    for (kind, lasts) in [("key", false), ("oauth", true)] {
        let project = project(
            &tasks(1),
            "",
            json!({"engine": "opencode", "gates": {"test": "test ! -e ~/.local/share/opencode/opencode.db"}}),
        );
        project.agent(
            "opencode",
            r#"touch ~/.local/share/opencode/renewed; finish; echo '{"type":"step_finish","part":{"reason":"stop"}}'"#,
        );
        let table = format!(r#"CREATE TABLE credential AS SELECT json_object('type', '{kind}') AS value"#);
        project.sh(&format!(
            r#"mkdir -p ~/.local/share/opencode; cd ~/.local/share/opencode
               python3 -c "import sqlite3; sqlite3.connect('opencode.db').execute(\"{table}\")""#
        ));
        project.run(&RUN).exits(0);
        assert_eq!(project.outside("home/.local/share/opencode/renewed").exists(), lasts);
    }
}
