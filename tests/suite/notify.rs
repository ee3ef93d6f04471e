//! Notifications by command and by webhook.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use crate::support::{CLOCK, Project, Value, json, tasks};

const RECORD: &str = r#"cat >>"$OUT/notices"; echo "$AGENTIC_NOTIFY_OCCASION" >>"$OUT/occasions""#;

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hook/private-part", listener.local_addr().unwrap());
    (listener, url)
}

/// Answers one request with `status`, and gives its JSON body.
fn answer_once(listener: TcpListener, status: u16) -> JoinHandle<Value> {
    std::thread::spawn(move || {
        let mut reader = BufReader::new(listener.accept().unwrap().0);
        let head = reader.by_ref().lines().map(|line| line.unwrap().to_lowercase());
        let head: Vec<String> = head.take_while(|line| !line.is_empty()).collect();
        assert!(head[0].starts_with("post /hook/") && head.contains(&"content-type: application/json".into()));
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        reader.read_exact(&mut body).unwrap();
        write!(
            reader.get_mut(),
            "HTTP/1.1 {status} Status\r\nconnection: close\r\nretry-after: 0\r\ncontent-length: 0\r\n\r\n"
        )
        .unwrap();
        serde_json::from_slice(&body).unwrap()
    })
}

/// A `claude` whose first call fails with `error`.
fn failing_once(error: &str, notify: Value) -> Project {
    let project = Project::new(&tasks(1), "", json!({"engine": "claude", "notify": notify}));
    let failure = json!({"type": "result", "is_error": true, "result": error});
    project.agent("claude", &format!("if once fail; then echo '{failure}'; exit 1; fi; finish; claude_result"));
    project.with_env(CLOCK, "2030-01-01T00:00:00Z")
}

#[test]
fn a_command_hears_of_a_limit_and_of_the_end() {
    let project = failing_once("Claude AI usage limit reached|1893466800", json!({"command": RECORD}));
    project.run(&["run"]).exits(0).never_says("notify.command");
    let notices: Vec<Value> = project.out("notices").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let of = |occasion: &str| notices.iter().find(|notice| notice["occasion"] == occasion).unwrap();
    assert_eq!((notices.len(), &of("finished")["tasksDone"]), (2, &json!(1)));
    assert!(of("waiting")["text"].as_str().unwrap().starts_with("agentic-loop in my repo: Waiting until 03:0"));
}

#[test]
fn only_the_occasions_asked_for_are_sent_and_each_end_once() {
    let cases = [(json!(null), "needs-person\n"), (json!(["finished"]), "finished\n"), (json!(["waiting"]), "")];
    for (on, expected) in cases {
        let project = failing_once("Not logged in · Please run /login", json!({"command": RECORD, "on": on}));
        project.run(&["run"]).exits(3);
        assert_eq!(project.out("occasions"), expected);
    }
}

#[test]
fn a_webhook_gets_what_slack_and_discord_read_and_no_mention() {
    let (listener, url) = listen();
    let request = answer_once(listener, 204);
    let project = failing_once("Not logged in <!channel> · Please run /login", json!({"webhook": url}));
    project.run(&["run"]).exits(3).never_says("notify.webhook");
    let body = request.join().unwrap();
    assert!(body["text"].as_str().unwrap().contains("&lt;!channel&gt;"), "{body}");
    assert!(body["content"].as_str().unwrap().starts_with("agentic-loop in my repo: Needs you: "), "{body}");
    assert_eq!((&body["allowed_mentions"], &body["exitCode"]), (&json!({"parse": []}), &json!(3)));
}

#[test]
fn failures_are_warnings_that_keep_the_address_private() {
    let (listener, url) = listen();
    answer_once(listener, 404);
    let project = Project::new(&tasks(1), "finish", json!({"notify": {"webhook": url, "command": "exit 7"}}));
    let run = project.run(&["run", "--json"]).exits(0).never_says("private-part");
    let run = run.says("`notify.webhook` failed: the server answered 404").says("exited with status 7");
    assert!(run.stdout.lines().last().unwrap().contains("run-finished"));
}

#[test]
fn an_endpoint_and_a_command_that_never_answer_hold_nothing_up() {
    let (_silent, url) = listen();
    let notify = json!({"webhook": url, "command": "sleep 9999"});
    let project = failing_once("Claude AI usage limit reached|1893466800", notify);
    let run = project.run(&["run"]).exits(0).says("1 task done");
    run.says("`notify.webhook` did not finish").says("`notify.command` did not finish");
    crate::support::until("the command is gone", || project.processes().is_empty());
}

#[test]
fn a_webhook_that_is_busy_is_asked_again() {
    let (listener, url) = listen();
    let requests = std::thread::spawn(move || {
        [429, 200].map(|status| answer_once(listener.try_clone().unwrap(), status).join().unwrap())
    });
    Project::new(&tasks(1), "finish", json!({"notify": {"webhook": url}}))
        .run(&["run"])
        .exits(0)
        .never_says("notify.webhook");
    let [first, second] = requests.join().unwrap();
    assert_eq!(first, second);
}

#[test]
fn a_proxy_that_cannot_be_used_is_not_bypassed() {
    for (name, proxy) in [("ALL_PROXY", "socks5://127.0.0.1"), ("http_proxy", "not a proxy")] {
        let (listener, url) = listen();
        let project = Project::new(&tasks(1), "finish", json!({"notify": {"webhook": url}})).with_env(name, proxy);
        project.run(&["run"]).exits(0).says(&format!("{name} names no HTTP proxy"));
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
}
