//! Whatever the loop would mask is hidden inside, and a `pre-push` hook is obeyed there.

use super::{RUN, project};
use crate::support::{CLOCK, Config, Project, json, tasks};

/// Writes which of the made-up secrets can be read. Each is `made-up-` and a name.
const LOOK: &str = r#"{ grep -rhs made-up- ~ "$REPO" . --exclude-dir=worktrees; env; } |
    grep -ao 'made-up-[a-z]*' | cut -c9- | sort -u | xargs >$OUT/seen-by-$1"#;

fn with_secrets(project: Project) -> Project {
    project.program("look", LOOK);
    project.sh(r#"put() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; }
        printf '%s\n' .env '.env.*' /deploy/ .bundle/ auth.json token.txt >>.git/info/exclude
        put .env DB_PASSWORD=made-up-env; put .env.local API_TOKEN=made-up-local; put deploy/prod.env PASS=made-up-deploy
        put token.txt 'It is made-up-env or made-up-beside'
        put auth.json made-up-project; put .bundle/config 'BUNDLE_GEMS__A__TEST: "me:made-up-project"'
        put .git/agentic-loop-tree/kept/1/.env DB_PASSWORD=made-up-kept
        cd ~
        put .config/agentic-loop/environment KEY=made-up-systemd
        put .m2/settings.xml '<settings><mirrors/><servers><server><password>made-up-maven</password></server></servers></settings>'
        put .nuget/NuGet/NuGet.Config '<c><packageSourceCredentials><add value="made-up-nuget"/></packageSourceCredentials></c>'
        put .bundle/config 'BUNDLE_GEMS__A__TEST: "me:made-up-bundler"'
        put .config/composer/auth.json made-up-composer
        put moved/.gemini/oauth_creds.json made-up-gemini; put .gemini/oauth_creds.json made-up-left
        put qwen/oauth_creds.json made-up-qwen"#);
    let [gemini, qwen] = ["home/moved", "home/qwen"].map(|path| project.outside(path).display().to_string());
    project
        .with_env("GEMINI_CLI_HOME", &gemini)
        .with_env("QWEN_HOME", &qwen)
        .with_env("STRIPE_SECRET_KEY", "made-up-stripe")
        .with_env("DB_PASSWORD", "made-up-db")
        .with_env("DATABASE_URL", "postgres://app:made-up-url@db/app")
        .with_env("AUTH_BACKEND", "database")
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_would_be_masked_is_hidden_under_every_config() {
    for config in Config::ALL {
        let agent =
            r#"{ look agent; cat ~/.m2/settings.xml; echo $AUTH_BACKEND; } >seen; cat $OUT/seen-by-agent >>seen; tick"#;
        // The agent reports through its work, so its `$OUT` may be a layer that is thrown away.
        let project = with_secrets(config.project(&tasks(1), agent));
        project.run(&["run", "--executor-only", "--sandbox"]).exits(0);
        assert_eq!(project.read("seen"), "<settings><mirrors/></settings>\ndatabase\n\n");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_the_user_names_is_there() {
    let config = json!({
        "gates": {"test": "look gate"},
        "sandbox": {"keep": ["DB_PASSWORD", "deploy"]},
        "parallel": {"copy": [".env.local"]},
    });
    let project = with_secrets(project(&tasks(1), "finish", config));
    project.run(&RUN).exits(0);
    assert_eq!(project.out("seen-by-gate"), "db deploy local\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_agent_keeps_the_variables_that_its_engines_settings_named_when_the_run_began() {
    let config = json!({"engine": "opencode", "gates": {"test": "look gate"}});
    let mut project = project(&tasks(2), "", config);
    let agent = r#"look agent; echo '{"x": "{env:STRIPE_API_KEY}"}' >opencode.json; finish
        echo '{"type":"step_finish","part":{"reason":"stop"}}'"#;
    project.agent("opencode", agent);
    project.program("look", LOOK);
    project.sh(
        r#"mkdir -p ~/.config/opencode; echo '{"apiKey": "{env:GATEWAY_TOKEN}"}' >~/.config/opencode/opencode.json"#,
    );
    for (name, value) in [("GATEWAY_TOKEN", "gateway"), ("OPENAI_API_KEY", "openai"), ("STRIPE_API_KEY", "stripe")] {
        project = project.with_env(name, &format!("made-up-{value}"));
    }

    project.run(&RUN).exits(0);

    assert_eq!(project.out("seen-by-agent"), "gateway openai\n");
    assert_eq!(project.out("seen-by-gate"), "\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_pre_push_hook_runs_inside_and_is_obeyed() {
    for config in Config::ALL {
        let project = config.project(&tasks(1), "finish").with_env(CLOCK, "2030-01-01T00:00:00Z");
        project.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git");
        let pushed = || project.git(&["-C", "../remote.git", "rev-list", "--count", "main"]);
        let args = ["run", "--executor-only", "--shard=1/1", "--sandbox"];
        let as_git_calls_it = r#"read -r _ ours name theirs; [ "$1 $2 $name" = "origin ../remote.git refs/heads/main" ] &&
            [ "$ours $theirs" = "$(git rev-parse HEAD HEAD~ | xargs)" ]"#;

        project.hook("pre-push", "touch ~/escaped; echo 'not tonight'; exit 1");
        project.run(&args).exits(3).says("not tonight");
        assert_eq!(pushed(), "1");

        project.hook("pre-push", as_git_calls_it);
        project.run(&args).exits(0);
        assert_eq!(pushed(), "2");
        assert!(!project.outside("home/escaped").exists());
    }
}
