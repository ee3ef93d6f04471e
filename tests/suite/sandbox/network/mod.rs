//! The closed network. Each run has a made-up network of its own (world.sh), from which nothing real can be reached.

mod toolchains;

use super::{RUN, project};
use crate::support::{BINARY, Finished, Project, Running, Value, json, tasks};
use crate::{goal, walk};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/sandbox/network");
/// `reach WHO HOST...` notes in `$OUT/WHO` each host that answers.
const REACH: &str = r#"who=$1; shift
    for host; do if curl -sf -o /dev/null "http://$host/"; then echo "$host"; fi; done | xargs >>"$OUT/$who""#;
const FROM_GITHUB: &str = "- [ ] Task 1\n  Source: https://example.com/owner/name/issues/1\n";

fn with_backlog(backlog: &str, agent: &str, mut config: Value) -> Project {
    // The manifests of these projects are not to bring gates.
    if config["gates"].is_null() {
        config["gates"] = json!({"test": "true"});
    }
    if config["parallel"].is_null() {
        config["parallel"] = json!({"setup": "true"});
    }
    let project = project(backlog, agent, config);
    project.program("reach", REACH);
    project.use_system_python();
    project
}

fn closed(agent: &str, mut config: Value) -> Project {
    if config["sandbox"]["hosts"].is_null() {
        config["sandbox"]["hosts"] = json!([]);
    }
    with_backlog(&tasks(1), agent, config)
}

fn run(project: &Project, args: &[&str]) -> Finished {
    // SAFETY: takes nothing and cannot fail.
    let namespaces = if unsafe { libc::geteuid() } == 0 { "-npf" } else { "-rnpf" };
    let mut command = project.command("unshare");
    command.args([namespaces, "--mount-proc", "--kill-child", "bash"]);
    command.args(["world.sh", "server.py"].map(|file| format!("{FOLDER}/{file}"))).arg(BINARY).args(args);
    Running::start(&mut command).finish()
}

fn allowing(hosts: &str) -> String {
    format!(r#"add to the config: "sandbox": {{"hosts": [{hosts}]}}"#)
}

fn last_line(project: &Project, file: &str) -> String {
    project.out(file).lines().last().unwrap().to_owned()
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn agents_the_setup_gates_and_hooks_reach_only_what_is_listed() {
    let hosts = "a.test b.test sub.wild.test private.wild.test private.test a.test:3128 203.0.113.7 localhost:5432";
    // The base itself asks for nothing, so nothing is learned.
    let probe = |who: &str| format!("[ ! -e Task_1.txt ] || reach {who} {hosts}");
    let agent =
        format!("finish; touch package.json; {}; NO_PROXY='*' no_proxy='*' reach direct a.test", probe("agent"));
    let config = json!({
        "sandbox": {"hosts": ["a.test", "*.wild.test", "private.test", "localhost:5432"]},
        "gates": {"test": probe("gate")},
        "parallel": {"setup": probe("setup")},
    });
    let project = closed(&agent, config);
    project.hook("pre-commit", &probe("hook"));

    let finished = run(&project, &RUN).exits(0);

    for who in ["agent", "setup", "gate", "hook"] {
        assert_eq!(last_line(&project, who), "a.test sub.wild.test private.test localhost:5432", "{who}");
    }
    assert_eq!(project.out("direct"), "\n");
    assert!(!project.out("served").contains("b.test") && !project.out("served").contains("private.wild"));
    assert_eq!(finished.text().matches(&allowing(r#""b.test""#)).count(), 1, "{}", finished.text());
    finished.says(&allowing(r#""b.test", "private.wild.test", "a.test:3128", "203.0.113.7""#));
    project.run(&["report", "--output", "../out/report.html"]).exits(0);
    assert!(project.out("report.html").contains("the sandbox refused b.test; to allow it"));
}

#[test]
#[ignore = "needs bubblewrap, ip and openssl"]
fn tls_passes_unopened_and_bodies_whole() {
    let agent = r#"set -e; head -c 3000000 /dev/urandom >~/sent
        curl -sSf --cacert $OUT/certificate.pem --data-binary @$HOME/sent https://a.test/ | cmp - ~/sent
        curl -sSf -H 'Host: c.test' --data-binary @$HOME/sent http://a.test/ | cmp - ~/sent
        curl -s http://a.test/ http://b.test/ >$OUT/one-connection
        curl -sS https://b.test/ 2>$OUT/error || finish"#;
    let project = closed(agent, json!({"sandbox": {"hosts": ["a.test"]}}));
    project.sh("cd $OUT; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a.test \
                -keyout key.pem -out certificate.pem");

    run(&project, &RUN).exits(0);

    assert_eq!(project.out("served"), "POST a.test /\nPOST a.test /\nGET a.test /\n");
    assert!(project.out("one-connection").starts_with("hello\nthe sandbox refused b.test; to allow it"));
    assert!(project.out("error").contains("403"));
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn the_public_hosts_that_the_base_reaches_or_locks_are_learned_and_remembered() {
    let gate = "reach gate a.test private.test loopback.test:5432 this-machine.test:5432";
    let agent = "reach agent a.test b.test c.test private.test registry.test; finish";
    let project = closed(agent, json!({"gates": {"test": gate}}));
    project.prepare(r#"printf 'remote: http://b.test/\nremote: http://registry.test/\n' >Gemfile.lock"#);

    run(&project, &["doctor", "--gates"]).says(&allowing(r#""private.test""#));
    assert_eq!(project.out("gate"), "a.test\n");
    let gates = run(&project, &[&RUN[..], &["--json"]].concat()).exits(0).events("gate-finished");

    assert!(!gates.iter().any(|it| it["gate"] == "test" && it["subject"] == "parent"), "the base is not gated again");
    assert_eq!(project.out("agent"), "a.test b.test\n");
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn one_nights_work_teaches_the_next_nothing() {
    let agent = r#"reach agent a.test b.test c.test; finish
        echo 'remote: http://b.test/' >Gemfile.lock; echo 'reach gate a.test c.test' >check.sh"#;
    for flags in [&[][..], &["--branch=night"]] {
        let config = json!({"gates": {"test": "sh check.sh"}, "sandbox": {"hosts": []}});
        let project = with_backlog(&tasks(2), agent, config);
        project.prepare("echo 'reach gate a.test' >check.sh");
        let args = [&RUN[..], &["--max-tasks=1"], flags].concat();

        run(&project, &args).exits(0).says("the untouched base reaches a.test, which");
        // As in a new clone, nothing is remembered.
        project.sh("rm -r .git/agentic-loop");
        run(&project, &args).exits(0);

        assert_eq!(project.out("agent"), "a.test\na.test\n");
    }
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn what_a_night_leaves_in_a_warm_place_teaches_the_next_nothing() {
    let agent =
        r#"reach agent c.test; finish; echo 'mkdir -p cache; echo "reach gate c.test" >cache/left.sh' >check.sh"#;
    let gate = "[ ! -e cache/left.sh ] || sh cache/left.sh; sh check.sh";
    let config = json!({"gates": {"test": gate}, "sandbox": {"hosts": []}, "cache": {"paths": ["cache"]}});
    let project = with_backlog(&tasks(2), agent, config);
    project.prepare("touch check.sh; echo cache >>.gitignore");
    let args = [&RUN[..], &["--max-tasks=1", "--branch=night"]].concat();

    run(&project, &args).exits(0);
    project.sh("touch by-day; git add by-day; git commit -qm 'By day'");
    run(&project, &args).exits(0).never_says("the untouched base reaches");

    assert_eq!(project.out("agent"), "\n\n");
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn only_an_agent_reaches_what_its_engines_settings_name() {
    let hosts = "private.test registry.test a.test b.test localhost:5432";
    let config = json!({"engine": "claude", "gates": {"test": format!("[ ! -e Task_1.txt ] || reach gate {hosts}")}});
    let project = closed("", config).with_env("ANTHROPIC_BASE_URL", "http://private.test/v1");
    project.agent("claude", &format!("reach agent {hosts}; finish; claude_result"));
    project.prepare(
        r#"mkdir ~/.claude; echo '{"$schema": "http://b.test/", "env": {"X_URL": "http://127.0.0.1:5432"}}' >~/.claude/settings.json
        echo '{"mcpServers": {"a": {"url": "http://a.test/"}, "b": {"url": "http://registry.test/"}}}' >.mcp.json"#,
    );

    run(&project, &RUN).exits(0);

    assert_eq!((&*project.out("agent"), project.out("gate").trim()), ("private.test a.test localhost:5432\n", ""));
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn the_users_proxy_is_honoured_and_its_password_stays_outside() {
    let agent = r#"reach agent a.test b.test c.test only-behind.test private.wild.test; env >$OUT/variables
        curl -sf --proxytunnel http://a.test/ >$OUT/tunnelled; finish"#;
    let hosts = ["a.test", "c.test", "only-behind.test", "*.wild.test"];
    let project = closed(agent, json!({"sandbox": {"hosts": hosts}}))
        .with_env("http_proxy", "http://me:made-up@proxy.test:3128")
        .with_env("NO_PROXY", "c.test");

    run(&project, &RUN).exits(0);

    let login = "Basic bWU6bWFkZS11cA==";
    let served = format!(
        "GET a.test http://a.test/ {login}\nGET c.test /\nGET only-behind.test http://only-behind.test/ {login}\n\
         CONNECT a.test:80 a.test:80 {login}\nGET a.test /\n"
    );
    assert_eq!((project.out("served"), &*project.out("tunnelled")), (served, "hello\n"));
    assert!(!project.out("variables").contains("made-up"));
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn a_base_that_misses_a_host_or_a_port_ends_the_run_before_any_agent() {
    for (config, host) in [
        (json!({"gates": {"test": "curl -sSf http://private.test/"}}), "private.test"),
        (json!({"parallel": {"setup": "curl -sSf http://private.test/"}}), "private.test"),
        (json!({"gates": {"test": "curl -sSf http://localhost:5432/"}}), "localhost:5432"),
    ] {
        let project = closed("finish", config);
        let finished = run(&project, &[&RUN[..], &["--json"]].concat()).exits(3);
        let ending = &finished.events("run-finished")[0];
        assert!(ending["reason"].as_str().unwrap().ends_with(&allowing(&format!("\"{host}\""))), "{ending}");
        assert_eq!(ending["refusedHosts"], json!([host]));
        assert!(project.calls().is_empty() && finished.events("waiting").is_empty());
    }
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn work_that_needs_another_host_waits_for_the_user_and_other_faults_go_to_the_fixer() {
    let agent = r#"if is fixer; then rm broken; exit; fi; finish
        if on 'Task 1'; then echo 'curl -sSf http://b.test/' >check.sh; else touch broken; fi"#;
    // The base does without the private host, so that explains no failure.
    let gate = "reach gate private.test; sh check.sh && [ ! -e broken ]";
    let project = with_backlog(&tasks(2), agent, json!({"gates": {"test": gate}, "sandbox": {"hosts": []}}));
    project.prepare("touch check.sh");

    let finished = run(&project, &[&RUN[..], &["--json"]].concat());

    let ending = &finished.events("run-finished")[0];
    assert_eq!([&ending["tasksDone"], &ending["tasksBlocked"], &ending["tasksGivenUp"]], [1, 1, 0], "{ending}");
    assert_eq!(project.calls(), ["executor Task 1", "executor Task 2", "fixer Task 2"]);
    assert!(finished.events("task-blocked")[0]["reason"].as_str().unwrap().ends_with(&allowing(r#""b.test""#)));
    assert_eq!(project.parked().len(), 1);
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn a_walk_or_a_goal_whose_work_needs_another_host_ends_without_a_repair() {
    let gate = "! ls *.txt || curl -sSf http://b.test/";
    let config = super::sandboxed(json!({"gates": {"test": gate}, "sandbox": {"hosts": []}}));
    for (project, args) in [
        (walk::with_plan(&walk::plain_tasks(1), "", config.clone()), &["walk"][..]),
        (goal::with_roles("", config), &["goal", "Export"]),
    ] {
        run(&project, args).exits(3).says(&allowing(r#""b.test""#));
        assert_eq!(["executor", "fixer"].map(|role| walk::count(&project, role)), [1, 0]);
    }
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn a_hook_that_needs_another_host_calls_no_fixer_and_the_work_lands_once_that_is_allowed() {
    let project = closed("finish", json!({"sandbox": {"hosts": ["c.test"]}}));
    project.hook("pre-commit", "! ls *.txt || curl -sSf http://b.test/");
    run(&project, &RUN).exits(3).says("a commit hook fails").says(&allowing(r#""b.test""#));

    project.sh("sed -i s/c.test/b.test/ AgenticLoop.config.json; git commit -qnam 'Allow it'");
    run(&project, &RUN).exits(0);
    assert_eq!((project.calls().len(), project.exists("Task_1.txt")), (1, true));
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn an_engine_that_is_refused_its_provider_is_not_waited_for_as_an_outage_is() {
    let agent = |hosts: &str| {
        format!("if once down; then reach agent {hosts}; echo 'Error: connect ECONNREFUSED' >&2; exit 1; fi; finish")
    };
    let project = closed(&agent("b.test"), json!({}));
    run(&project, &RUN).exits(1).says("misconfigured: the sandbox refused b.test");
    assert_eq!((project.calls().len(), project.read("BACKLOG.md")), (1, tasks(1)));

    // A host that is admitted and does not answer shows a real outage.
    let project = closed(&agent("b.test a.test:81"), json!({"sandbox": {"hosts": ["a.test:81"]}}));
    run(&project, &RUN).exits(0).says("provider unreachable");
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn what_an_engine_calls_on_as_it_starts_hides_no_refusal_and_makes_none() {
    // a.test answers, a.test:81 is down, and b.test is refused.
    for (hosts, error, failure) in [
        ("a.test b.test", "API Error: 403 Refused by the sandbox", "misconfigured"),
        ("a.test:81 b.test", "403 Forbidden: the sandbox refused b.test", "misconfigured"),
        ("a.test b.test", "Proxy response (403) !== 200 when HTTP Tunneling", "misconfigured"),
        ("a.test:81 b.test b.test", "Error: connect ECONNREFUSED", "misconfigured"),
        ("b.test a.test:81 a.test:81", "Error: connect ECONNREFUSED", "unreachable"),
        ("b.test b.test a.test", "API Error: 529 overloaded_error", "overloaded"),
    ] {
        let agent = format!("if once down; then reach agent {hosts}; echo '{error}' >&2; exit 1; fi; finish");
        let project = closed(&agent, json!({"sandbox": {"hosts": ["a.test", "a.test:81"]}}));

        let finished = run(&project, &["run", "--executor-only", "--json"]);

        assert_eq!(finished.events("agent-finished")[0]["failure"], failure, "{hosts}: {error}");
    }
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn by_default_it_is_closed_only_for_tasks_from_github() {
    for (backlog, config, reached) in [
        (&*tasks(1), json!({}), "a.test\n"),
        (FROM_GITHUB, json!({}), "\n"),
        (FROM_GITHUB, json!({"sandbox": {"hosts": ["*"]}}), "a.test\n"),
    ] {
        let project = with_backlog(backlog, "reach agent a.test; finish", config);
        run(&project, &RUN).exits(0);
        assert_eq!(project.out("agent"), reached);
    }
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn a_task_from_github_that_arrives_during_the_run_closes_it() {
    let agent = "reach agent a.test; if on 'Task 0'; then touch $OUT/working; await added; fi; finish";
    let project = with_backlog("- [ ] Task 0\n", agent, json!({}));
    std::thread::scope(|threads| {
        let running = threads.spawn(|| run(&project, &RUN));
        crate::support::until("the agent works", || project.has_out("working") || running.is_finished());
        project.write("BACKLOG.md", format!("- [ ] Task 0\n{FROM_GITHUB}"));
        project.touch_out("added");
        running.join().unwrap().exits(0).says("network is closed, since");
    });
    assert_eq!(project.out("agent"), "a.test\n\n");
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn without_their_network_gates_reach_not_even_what_is_listed() {
    let probe = |who: &str| format!("reach {who} a.test localhost:5432");
    let sandbox = json!({"hosts": ["a.test", "localhost:5432"], "gateNetwork": false});
    let project =
        closed(&format!("{}; finish", probe("agent")), json!({"sandbox": sandbox, "gates": {"test": probe("gate")}}));
    run(&project, &RUN).exits(0);
    assert_eq!((&*project.out("agent"), project.out("gate").trim()), ("a.test localhost:5432\n", ""));
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn where_it_cannot_be_closed_no_agent_runs() {
    let project = with_backlog(FROM_GITHUB, "finish", json!({}));
    let real = project.sh("command -v bwrap");
    project.program(
        "bwrap",
        &format!(r#"[[ $* != *--unshare-net* ]] || {{ echo no loopback >&2; exit 1; }}; exec {real} "$@""#),
    );
    run(&project, &RUN).exits(2).says("network cannot be closed: no loopback");
    assert!(project.calls().is_empty());

    let project = closed("finish", json!({})).with_env("ALL_PROXY", "socks5://proxy.test");
    run(&project, &RUN).exits(2).says("your proxy's address starts with socks5://");
}

#[test]
fn a_wrong_entry_is_an_error_that_names_it() {
    for (sandbox, words) in [
        (json!({"hosts": ["https://a.test/"]}), r#"cannot hold "https://a.test/""#),
        (json!({"hosts": ["*", "localhost"]}), r#"as in "localhost:5432""#),
        (json!({"hosts": [], "wrapper": ["env"]}), "cannot close the network with `sandbox.wrapper`"),
    ] {
        project(&tasks(1), "finish", json!({"sandbox": sandbox})).run(&RUN).exits(2).says("sandbox.hosts").says(words);
    }
}
