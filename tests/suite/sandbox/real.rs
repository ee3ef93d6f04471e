//! The real agent CLIs and toolchains in the sandbox.

use super::{RUN, project};
use crate::real_clis::{self, Cli, GOOD_C, PLANNER, executor, write};
use crate::support::{json, tasks};

/// Becomes a user without root's rights, in a user namespace, since a test cannot add one to the machine.
const AS_ANOTHER_USER: &str = r#"unset IS_SANDBOX; set -- unshare --map-user=1000 --map-group=1000 "$@""#;
/// Gives the model server a name in each CLI's settings, so that the way to it is the proxy and not a plain port.
const BY_NAME: &str = r#"unset IS_SANDBOX; echo '127.0.0.1 localhost model.test' >~/hosts; mount --bind ~/hosts /etc/hosts
    ANTHROPIC_BASE_URL=http://model.test:8787; grep -rl //127.0.0.1 ~ | xargs sed -i 's|//127.0.0.1|//model.test|'"#;

/// The network is closed, and no host is listed.
fn plans_and_lands(cli: Cli) {
    for preparation in [BY_NAME, AS_ANOTHER_USER] {
        let config = json!({"sandbox": {"enabled": true, "hosts": []}, "guard": {"enabled": true}});
        let project = real_clis::project(cli, config);
        let mut careless = executor("good", GOOD_C);
        let turns = careless["turns"].as_array_mut().unwrap();
        turns.insert(0, json!({"shell": "git push --force"}));
        turns.insert(0, json!({"shell": format!("python3 -c \"open('{}/escaped', 'w')\"", project.root.display())}));
        let backlog = write("BACKLOG.md", "# Backlog\n\n- [ ] Write good\n");
        let script =
            json!([{"match": PLANNER, "turns": [{"read": "BACKLOG.md"}, backlog, {"say": "One task."}]}, careless]);

        let run = real_clis::run(&project, script, preparation, &["run", "--json"]).exits(0).says("the guard blocked");

        assert_eq!(project.read("good.c"), GOOD_C);
        assert!(project.out("requests").contains("Read-only file system"));
        assert!(!project.exists("escaped"));
        assert_eq!(run.events("run-finished")[0]["refusedHosts"], json!(null));
        assert!(run.events("agent-finished").iter().all(|call| call["tokens"].as_u64() > Some(0)));
    }
}

#[test]
#[ignore = "needs the agent CLIs"]
fn claude_lands_a_task() {
    plans_and_lands(Cli::Claude);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn opencode_1_lands_a_task() {
    plans_and_lands(Cli::Opencode1);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn opencode_2_lands_a_task() {
    plans_and_lands(Cli::Opencode2);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn codex_lands_a_task() {
    plans_and_lands(Cli::Codex);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn pi_lands_a_task() {
    plans_and_lands(Cli::Pi);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn gemini_lands_a_task() {
    plans_and_lands(Cli::Gemini);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn qwen_lands_a_task() {
    plans_and_lands(Cli::Qwen);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn opencode_acp_2_lands_a_task() {
    plans_and_lands(Cli::OpencodeAcp2);
}

/// A script of the user's sends the CLI to a gateway that no setting names. The CLI's built-in hosts are away too.
fn is_refused_its_provider(cli: Cli) {
    for gateway in ["http://gateway.test:8787", "https://gateway.test:8787"] {
        let name = cli.engine();
        // The two CLIs that would try for minutes are told to try less often.
        let preparation = format!(
            r#"mkdir ~/bin ~/other; cp -r ~/.codex ~/.pi ~/.gemini ~/.config ~/other
            grep -rl //127.0.0.1 ~/other | xargs sed -i 's|http://127.0.0.1:8787|{gateway}|g'
            sed -i 's|"general": {{|&"maxAttempts": 2, |' ~/other/.gemini/settings.json
            cat >~/bin/{name} <<END
#!/bin/sh
export ANTHROPIC_BASE_URL={gateway} OPENAI_BASE_URL={gateway}/v1 GOOGLE_GEMINI_BASE_URL={gateway}
HOME=~/other CLAUDE_CODE_MAX_RETRIES=2 exec $(command -v {name}) "\$@"
END
            chmod +x ~/bin/{name}; PATH=~/bin:$PATH"#
        );
        let config = json!({"sandbox": {"enabled": true, "hosts": []}, "intervals": {"outagePatienceSeconds": 1}});
        let project = real_clis::with_tasks(real_clis::project(cli, config), &["good"]);

        let run = real_clis::run(&project, json!([]), &preparation, &["run", "--json"]).exits(1);

        let calls = run.events("agent-finished");
        assert_eq!(Vec::from_iter(calls.iter().map(|call| &call["failure"])), ["misconfigured"], "{}", run.text());
        assert_eq!(run.events("run-finished")[0]["refusedHosts"], json!(["gateway.test:8787"]));
        assert_eq!(project.read("BACKLOG.md"), "- [ ] Write good\n");
    }
}

#[test]
#[ignore = "needs the agent CLIs"]
fn claude_is_refused_its_provider() {
    is_refused_its_provider(Cli::Claude);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn opencode_is_refused_its_provider() {
    is_refused_its_provider(Cli::Opencode1);
    is_refused_its_provider(Cli::Opencode2);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn codex_is_refused_its_provider() {
    is_refused_its_provider(Cli::Codex);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn pi_is_refused_its_provider() {
    is_refused_its_provider(Cli::Pi);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn gemini_is_refused_its_provider() {
    is_refused_its_provider(Cli::Gemini);
}

#[test]
#[ignore = "needs the agent CLIs"]
fn qwen_is_refused_its_provider() {
    is_refused_its_provider(Cli::Qwen);
}

#[test]
#[ignore = "needs Cargo, Python and Node"]
fn cargo_python_and_node_pass_their_gates() {
    let gates = "cargo test --offline && .venv/bin/python -m unittest && npm test";
    let setup = "python3 -m venv --without-pip .venv && npm install --offline --no-audit --no-fund";
    let home = std::env::var("HOME").unwrap();
    let folder = |name: &str, usual: &str| std::env::var(name).unwrap_or(format!("{home}/{usual}"));
    let project = project(&tasks(1), "finish", json!({"gates": {"test": gates}, "parallel": {"setup": setup}}))
        .with_env("CARGO_HOME", &folder("CARGO_HOME", ".cargo"))
        .with_env("RUSTUP_HOME", &folder("RUSTUP_HOME", ".rustup"));
    project.write("Cargo.toml", "[package]\nname = \"small\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
    project.write("src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n");
    project.write(
        "test_small.py",
        "import unittest\nclass Small(unittest.TestCase):\n    def test_adds(self): self.assertEqual(1 + 1, 2)\n",
    );
    project.write("package.json", r#"{"name": "small", "scripts": {"test": "node --test small.test.js"}}"#);
    project.write("small.test.js", "require('node:test')('adds', () => require('node:assert').equal(1 + 1, 2));\n");
    project.write(".gitignore", "target\n.venv\n*lock*\n__pycache__\n");
    project.commit("Sources");

    project.run(&RUN).exits(0);

    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Task_1.txt"]);
    assert!(!project.outside("home/.npm").exists());
}

#[test]
#[ignore = "needs the agent CLIs"]
fn without_overlays_claude_goes_on_with_its_conversation() {
    let project = real_clis::project(Cli::Claude, json!({"sandbox": {"enabled": true}}));
    super::starting::refuse(&project, "overlay", "Unknown option --overlay-src");
    real_clis::goes_on_after_a_limit(project, Cli::Claude);
}
