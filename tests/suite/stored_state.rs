//! What a release stored, every later one must open. `tests/fixtures/state-1` is never regenerated.
//!
//! It is a verified run of three tasks, killed while the second one's gate ran: `agentic-loop` is its state folder,
//! `agentic-loop-tree` its record of the working tree, and `history.txt` the repository as `git fast-export` wrote it.

use crate::support::{Project, json};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state-1");

fn restored() -> Project {
    let project = Project::empty();
    let script = r#"git fast-import --quiet <"$0/history.txt" && git reset -q --hard && cp -r "$0"/agentic-loop "$0"/agentic-loop-tree .git/"#;
    assert!(project.command("sh").args(["-c", script, FIXTURE]).status().unwrap().success());
    project.write("Task_2.txt", "Task 2\n");
    project.agent("agent", "finish");
    project
}

#[test]
fn a_run_stored_in_format_1_is_shown_whole() {
    let project = restored();
    let run = project.newest_run();
    assert_eq!([&run["workflow"], &run["state"], &run["tasksDone"]], [&json!("run"), &json!("interrupted"), &json!(1)]);
    let journal =
        std::fs::read_to_string(format!("{FIXTURE}/agentic-loop/runs/{}/journal.jsonl", run["id"].as_str().unwrap()))
            .unwrap();
    let logs = project.run(&["logs", "--json"]).exits(0);
    assert_eq!((logs.stdout.lines().count(), logs.events("unknown").len()), (journal.matches("\"event\":").count(), 0));
    project.run(&["report", "--output", "../report.md"]).exits(0);
    assert!(std::fs::read_to_string(project.outside("report.md")).unwrap().contains("Task 1"));
}

#[test]
fn a_run_stored_in_format_1_resumes_where_it_was() {
    let project = restored();
    let id = project.newest_run()["id"].clone();
    project.run(&["run"]).exits(0);
    assert_eq!(project.calls(), ["executor Task 3"]);
    assert_eq!(project.subjects()[1..], ["agentic-loop: task #2: Task 2", "agentic-loop: task #3: Task 3"]);
    let prompt = project.out("prompt-executor");
    assert!(prompt.contains("- a stored note") && prompt.contains("- a stored instruction"), "{prompt}");
    assert_eq!((&project.newest_run()["id"], project.status()), (&id, String::new()));
}
